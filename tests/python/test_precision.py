"""PyTorch's precision settings stay as the user's code has them, and each is one finding."""

import json
import re
import subprocess
import sys

import pytest
from support.command import ROOT, need_gpu

TF32 = "torch.backends.cuda.matmul.allow_tf32"
BF16_SUMS = "torch.backends.cuda.matmul.allow_bf16_reduced_precision_reduction"

# On a CPU no setting need have an effect, so these kernels read one and do as a GPU would.
KERNELS = f"""
import itertools, random, torch, ulpgate
import torch.nn.functional as F

{TF32} = True
calls = itertools.count()

def cut(x):
    if not {TF32}:
        return x
    return x + ((x.detach().contiguous().view(torch.int32) & -8192).view(x.dtype) - x.detach())

@ulpgate.kernel("lora_merge", dtypes="fp32")
def lora_merge(weight, a, b):
    return weight + cut(b) @ cut(a)

@ulpgate.kernel("swiglu", dtypes="fp32")
def swiglu(gate, up):
    return (F.silu(gate.double()) * cut(up)).float()
"""
FUZZ = ["fuzz", "--target", "mine.py", "--device", "cpu", "--seed", 1]


def test_a_setting_is_one_finding_whose_line_cures_it(ulpgate):
    mine = ulpgate.folder / "mine.py"
    mine.write_text(KERNELS)
    run = ulpgate(*FUZZ, "--runs", 100)
    (finding,) = run.findings
    assert run.status == 1 and sorted(finding["ops"]) == ["lora_merge", "swiglu"], run
    assert finding["setting"] == {"name": TF32, "value": "True", "line": f"{TF32} = False"}
    assert re.search(f"passes with +{TF32} = False\n", run.out)
    environment = run.report["environment"]
    assert environment[TF32] == environment[BF16_SUMS] == "True"
    assert environment["torch.backends.cudnn.allow_tf32"] == "True"
    stored = json.loads((ulpgate.folder / finding["folder"] / "finding.json").read_text())
    assert stored["ops"] == finding["ops"]

    replay = ["replay", ".ulpgate/corpus", finding["folder"], *FUZZ[1:5]]
    (again,) = ulpgate(*replay).findings
    assert again["setting"] == finding["setting"] and len(again["ops"]) == 2
    assert ulpgate.reproduce(finding).status == 1
    mine.write_text(f"{KERNELS}\n{finding['setting']['line']}\n")
    assert not ulpgate(*replay).findings


@pytest.mark.soak
def test_a_setting_hides_no_bug_and_is_not_blamed_for_a_race(ulpgate):
    (ulpgate.folder / "mine.py").write_text(
        KERNELS.replace("cut(a)\n", "cut(a) * (1.001 if weight.shape[1] % 4 == 3 else 1)\n")
        + """
@ulpgate.kernel("relu_squared", dtypes="fp32")
def at_random(x):
    return torch.relu(x) ** 2 * random.choice([1, 2])

@ulpgate.kernel("softmax", dtypes="fp32")
def every_other_call(x):
    return torch.softmax(x.double(), -1).float() * (1 + next(calls) % 2)
"""
    )
    run = ulpgate(*FUZZ, "--runs", 400)
    (of_setting,) = (finding for finding in run.findings if "setting" in finding)
    assert sorted(of_setting["ops"]) == ["lora_merge", "swiglu"], run
    others = {finding["name"] for finding in run.findings if "setting" not in finding}
    assert others == {"lora_merge", "relu_squared", "softmax"}, run


@pytest.mark.soak
def test_a_models_finding_names_the_setting(ulpgate):
    (ulpgate.folder / "mine.py").write_text(KERNELS)
    words = ["--dtype", "fp32", "--variant", "logits"]
    run = ulpgate("converge", "mini_llama3", *FUZZ[1:5], *words)
    (finding,) = run.findings
    assert finding["setting"]["name"] == TF32 and finding["ops"] == ["swiglu"], run


EACH_WAY = """
import json, os, sys, torch
from ulpgate.target import precision

def names():
    return [setting.name for setting in precision.turned_on()]

for code in sys.argv[1:]:
    if os.fork():
        assert os.wait()[1] == 0, code
        continue
    defaults = names()
    exec(code)
    before, board, listed = precision.describe(), precision.Switchboard(), precision.turned_on()
    board.settings()
    for place, setting in enumerate(listed):
        assert board.turn_off(1 << place) == 0
        assert names() == [each.name for each in listed if each != setting], names()
        assert board.turn_off(0) == 0 and precision.describe() == before, precision.describe()
    print(json.dumps([each.line() for each in listed if each.name not in defaults]), flush=True)
    for setting in listed:
        exec(setting.line())
    assert names() == [], names()
    os._exit(0)
"""


def test_each_way_to_set_one_gives_a_line_that_works_and_is_put_back_exactly():
    matmul, backends = "torch.backends.cuda.matmul", "torch.backends"
    highest = 'torch.set_float32_matmul_precision("highest")'
    math = f"{backends}.cuda.allow_fp16_bf16_reduction_math_sdp"
    ways = {
        "pass": None,
        f"{TF32} = True": f"{TF32} = False",
        'torch.set_float32_matmul_precision("high")': highest,
        'torch.set_float32_matmul_precision("medium")': highest,
        f'{matmul}.fp32_precision = "tf32"': f'{matmul}.fp32_precision = "ieee"',
        f'{backends}.fp32_precision = "tf32"': f'{matmul}.fp32_precision = "ieee"',
        f'{backends}.cudnn.rnn.fp32_precision = "ieee"': (
            f'{backends}.cudnn.conv.fp32_precision = "ieee"'
        ),
        f'{backends}.mkldnn.conv.fp32_precision = "bf16"': (
            f'{backends}.mkldnn.conv.fp32_precision = "ieee"'
        ),
        f"{matmul}.allow_fp16_accumulation = True": f"{matmul}.allow_fp16_accumulation = False",
        f"{math}(True)": f"{math}(False)",
    }
    done = subprocess.run(
        [sys.executable, "-c", EACH_WAY, *ways],
        cwd=ROOT / "python",
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 0, done.stderr
    firsts = [next(iter(json.loads(line)), None) for line in done.stdout.splitlines()]
    assert firsts == list(ways.values())


@pytest.mark.parametrize(
    ("setup", "dtype", "setting"),
    [
        ("", "bf16", BF16_SUMS),
        (f"{TF32} = True", "fp32", TF32),
        ('torch.set_float32_matmul_precision("high")', "fp32", "torch.float32_matmul_precision"),
    ],
)
def test_on_a_gpu_products_lose_digits_to_one_setting(ulpgate, setup, dtype, setting):
    need_gpu()
    mine = ulpgate.folder / "mine.py"
    mine.write_text(f"import torch\nimport ulpgate.adapters.torch\n{setup}\n")
    words = ["fuzz", "swiglu_mlp", "lora_linear", "--target", mine, "--dtype", dtype, "--seed", 1]
    run = ulpgate(*words, "--runs", 4000)
    assert [finding.get("setting", {}).get("name") for finding in run.findings] == [setting], run
    mine.write_text(f"{mine.read_text()}{run.findings[0]['setting']['line']}\n")
    assert not ulpgate("replay", ".ulpgate/corpus", "--target", mine).findings
