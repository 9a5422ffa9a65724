"""repro.py: short, a pytest test, and right both ways in a Python that cannot import ulpgate."""

import json
import multiprocessing
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from python_host import OPS, ROOT, Target, isolated, reference, sample, write_target
from support.command import Ulpgate, need_gpu
from support.releases import install

from ulpgate.target import abi

MUTANTS = ROOT / "tests/mutants/python"
KERNELS = ROOT / "tests/python/reproduced_kernels.py"

AS_A_SCRIPT = """
import os, runpy, sys
os.dup2(os.open(output, os.O_WRONLY | os.O_CREAT | os.O_TRUNC), 1)
os.dup2(1, 2)
os.chdir("/")
os.environ.pop("TRITON_INTERPRET", None)
os.environ.update(environment)
theirs = [each for each in sys.path if not each.startswith(root) or ".venv" in each]
sys.path[:] = [os.path.dirname(script), *path, *theirs]
sys.dont_write_bytecode = True  # or an edit within the same second could be missed
sys.argv = [script]
assert "ulpgate" not in sys.modules
runpy.run_path(script, run_name="__main__")
"""


def reproduce(folder, *path, **environment):
    """Its exit status and output. It is forked, since to start PyTorch takes seconds."""
    script, output = Path(folder, "repro.py"), Path(folder, "output.txt")
    assert len(script.read_text().splitlines()) <= 25, script.read_text()
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["torch", "torch.fx.experimental.symbolic_shapes", "pytest"])
    given = {"script": str(script), "output": str(output), "root": str(ROOT)}
    given |= {"path": list(map(str, path)), "environment": environment}
    child = context.Process(target=exec, args=(AS_A_SCRIPT, given))
    child.start()
    child.join()
    return child.exitcode, output.read_text()


# ---- Findings of a real run ----

ACCOUNTS = {
    "layer_norm": "y is wrong",
    "swiglu": "grad_y was overwritten",
    "dyt": "grad_beta is missing",
    "softmax": "torch.float32",
    "relu_squared": "memory outside x was written",
    "ignores_strides": "y is wrong",
    "needs_alignment": "y is wrong",
    "reads_too_far": "got nan",
    "counts_on_zeros": "got nan, exact 0.0",
    "raises": "RuntimeError: an odd length",
    "leaks_a_gradient": "grad_w is wrong",
    "doubles_in_place": "grad_x is wrong",
    "replaces_an_entry": "state_m_1_after is wrong",
    "miscounts": "y1 is wrong",
    "says_another_word": "'columns'",
    "shares_a_table": "y is wrong",
    "flushes_fp8": "got 0.0",
    "halves_fp8": "y is wrong",
    "takes_an_object": "y is wrong",
    "a_module": "running_mean_after is wrong",
    "uses_a_module": "y is wrong",
    "has_no_name": "y is wrong",
    "caches_by_pointer": "y is wrong",
    "wraps_its_offsets": "y is wrong",
    "picks_between_ties": "y is wrong: got 1, exact ",
    "weighs_another_tie": "is wrong",
    "rounds_a_tie_away": "] is wrong: got ",
    "drops_a_low_bit": "y is wrong",
}
NEED_THEIR_FOLDER = {"says_another_word", "takes_an_object", "uses_a_module", "has_no_name"}
NEED_THEIR_FOLDER |= {"wraps_its_offsets", "weighs_another_tie"}
QUICK = ["layer_norm", "ignores_strides", "doubles_in_place", "takes_an_object"]
QUICK += ["picks_between_ties"]


def find(folder, ops, *words):
    """The folder of each op's first finding. The cases of the corpus run first."""
    ulpgate = Ulpgate(folder)
    for op, case in {
        "layer_norm": {"dtype": "bf16", "sizes": {"rows": 1, "width": 2}},
        "ignores_strides": {"tensors": {"x": {"layout": "transposed"}}},
        "needs_alignment": {"tensors": {"x": {"layout": "misaligned"}}},
        "wraps_its_offsets": {"tensors": {"x": {"layout": "vast"}}},
        "caches_by_pointer": {"order": "same_buffers"},
        "reads_too_far": {"sizes": {"x_0": 3}},
        "raises": {"sizes": {"x_0": 3}},
    }.items():
        if op in ops:
            ulpgate.write_case(f"corpus/{op}.json", op=op, **{"sizes": {}} | case)
    words = ["--runs", 8 * len(ops), "--seed", 1, "--corpus", "corpus", "--seeds", "none", *words]
    run = ulpgate("fuzz", *ops, "--target", KERNELS, "--jobs", 1, *words)
    found = {each["name"]: folder / each["folder"] for each in reversed(run.findings)}
    assert found.keys() == set(ops), run
    return found


def show_until_fixed(found, elsewhere, device="cpu"):
    """A GPU's script has a line more, for which a helper may have to leave it."""
    elsewhere.mkdir()
    for op, folder in found.items():
        if op not in NEED_THEIR_FOLDER and device == "cpu":
            assert [path.name for path in folder.glob("*.p[yt]")] == ["repro.py"], op
            folder = Path(shutil.copy(folder / "repro.py", elsewhere)).parent
        status, output = reproduce(folder)
        assert status == 1 and ACCOUNTS[op] in output.splitlines()[-1], f"{op}: {output}"
        assert reproduce(folder, FIXED="1") == (0, "The fault does not show.\n"), op


def test_a_finding_shows_until_it_is_fixed_as_a_script_and_pasted_among_tests(tmp_path):
    found = find(tmp_path, QUICK, "--device", "cpu")
    show_until_fixed(found, tmp_path / "elsewhere")
    text = (found["layer_norm"] / "repro.py").read_text()
    assert "x = torch.tensor([[" in text and "y = unbiased(x, weight, bias, eps=" in text
    status, output = reproduce(found["ignores_strides"], DECLINES="1")
    assert status == 0 and "declines" in output, output

    pasted = found["takes_an_object"]
    scripts = [(found[op] / "repro.py").read_text() for op in QUICK]
    (pasted / "test_all.py").write_text("".join(scripts))
    run = f"import pytest; raise SystemExit(pytest.main(['-q', {str(pasted / 'test_all.py')!r}]))"
    (tmp_path / "repro.py").write_text(run)
    assert "5 failed" in reproduce(tmp_path)[1] and "5 passed" in reproduce(tmp_path, FIXED="1")[1]


@pytest.mark.soak  # each finding takes a second
@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_every_kind_of_finding_argument_and_result_has_its_reproducer(tmp_path, device):
    ops = list(ACCOUNTS)
    if device == "cuda":  # less those that take their tensors for the host's memory
        need_gpu()
        on_host = {"relu_squared", "ignores_strides", "reads_too_far", "uses_a_module"}
        ops = [op for op in ops if op not in on_host]
    found = find(tmp_path, ops, "--device", device)
    show_until_fixed(found, tmp_path / "elsewhere", device)
    assert reproduce(found["softmax"], DECLINES="1")[0] == 0
    assert reproduce(found["swiglu"], CLOBBERS="grad_y")[0] == 0
    assert reproduce(found["swiglu"], CLOBBERS="up")[0] == 1
    assert reproduce(found["dyt"], NO_GRADIENTS="beta")[0] == 0


# ---- Cases that are written here ----


def write_case(folder, op, inputs, upstream, clobbered=(), **changes):
    """tensors.json as C writes it, in fp32, with room for any right kernel."""
    stored = bytearray()

    def array(tensor):
        values = tensor.double().flatten()
        if len(values) <= 64:
            return [value if abs(value) < 1e308 else str(value) for value in values.tolist()]
        stored.extend(values.numpy().tobytes())
        return {"file": "tensors.bin", "offset": len(stored) - values.nbytes, "count": len(values)}

    exact = reference(op, inputs, upstream or [torch.ones_like(next(iter(inputs.values())))])

    def tensor(name, value):
        return {
            "name": name,
            "dtype": "fp32" if value.is_floating_point() else "int64",
            "shape": value.shape,
            "strides": value.stride(),
            "offset": value.storage_offset(),
            "needs_gradient": bool(upstream) and f"grad_{name}" in exact,
            "optional": name in OPS[op][1],
            "clobbered": name in clobbered,
            "values": array(value),
        }

    def result(name, value):
        return {
            "name": name,
            "role": "output" if name in OPS[op][2] else "gradient",
            "dtypes": ["fp32"],
            "shape": value.shape,
            "exact": array(value),
            "allowed": array(torch.full_like(value, 1e-4)),
        }

    case = {
        "format": 1,
        "op": op,
        "kind": "value",
        "timeout": 60.0,
        "options": {k: v for k, v in OPS[op][1].items() if k not in ("bias", "class_weight")},
        "inputs": [tensor(*each) for each in inputs.items()],
        "upstream": [tensor(f"grad_{y}", g) for y, g in zip(OPS[op][2], upstream, strict=False)],
        "results": [result(*each) for each in exact.items() if upstream or each[0] in OPS[op][2]],
    }
    (folder / "tensors.json").write_text(json.dumps(case | changes))
    (folder / "tensors.bin").write_bytes(stored)


def render(target, op, folder):
    target = target if isinstance(target, Target) else Target(target)
    assert target.write_reproducer(op, folder) == (abi.DONE, "repro.py")
    for name in ("tensors.json", "tensors.bin"):
        (folder / name).unlink()
    return (folder / "repro.py").read_text()


def rendered(folder, target, op):
    """In a process of its own, since opening a target changes torch for good."""
    _render(folder=folder, target=target, op=op)
    return (folder / "repro.py").read_text()


@isolated
def _render(folder, target, op):
    render(target, op, folder)


@pytest.mark.soak
def test_ligers_padding_bug_shows_in_its_release_only(tmp_path, monkeypatch):
    old, new = install("liger-kernel", "0.5.3"), install("liger-kernel", "0.6.4")
    x = torch.tensor([[1.0, 1.0, 2.0]])
    inputs = {"x": x, "weight": torch.ones(3), "bias": torch.zeros(3)}
    write_case(tmp_path, "layer_norm", inputs, [x - 1.5], tensors=["y"])
    monkeypatch.syspath_prepend(old)
    assert "x = torch.tensor([[1.0, 1.0, 2.0]]" in rendered(tmp_path, "liger", "layer_norm")
    monkeypatch.undo()

    status, output = reproduce(tmp_path, old)
    assert status == 1 and "got -0.369" in output and "exact -0.707" in output, output
    assert reproduce(tmp_path, new)[0] == 0
    status, output = reproduce(tmp_path, install("liger-kernel", "0.1.1"))
    assert status == 3 and "0.1.1 has no LigerLayerNormFunction" in output, output


def test_a_right_kernel_passes_with_odd_layouts_and_large_and_optional_tensors(tmp_path):
    folder = tmp_path / "a \"b' é"
    folder.mkdir()
    inputs, upstream = sample("linear_cross_entropy", torch.float32)
    inputs["x"] = torch.randn(16, 7)[:, 1::2].T
    inputs["bias"] = torch.ones(1).expand(16)
    write_case(folder, "linear_cross_entropy", inputs, upstream)
    rendered(folder, "torch", "linear_cross_entropy")
    assert reproduce(folder) == (0, "The fault does not show.\n")
    (folder / "tensors.pt").unlink()
    assert reproduce(folder)[0] == 3


@pytest.mark.parametrize(
    ("mutant", "op", "kind", "account"),
    [
        ("triton_swiglu_unmasked_store", "swiglu", "out_of_bounds", "outside gate was written"),
        ("triton_swiglu_grid_rounds_down", "swiglu", "unwritten", "in 44 element(s): got nan"),
        ("rope_assumes_equal_heads", "rope", "exception", "RuntimeError: stack expects"),
    ],
)
def test_each_kind_of_fault_gets_its_account(tmp_path, mutant, op, kind, account):
    write_case(tmp_path, op, *sample(op, torch.float32, width=100), kind=kind)
    rendered(tmp_path, MUTANTS / f"{mutant}.py", op)
    status, output = reproduce(tmp_path)
    assert status == 1 and account in output, output


SOFTMAX = "calls = iter(range(999))\n@ulpgate.kernel('softmax')\ndef mine(x):\n    {}\n"


@pytest.mark.parametrize(
    ("body", "changes", "account"),
    [
        ("return x.softmax(1)[:1]", {}, "y is (torch.Size([1, 16]), torch.float32)"),
        ("return x.softmax(1) + (next(calls) == 50)", {"flaky": True}, "y is wrong"),
        ("raise SystemExit(0)", {"kind": "exception", "message": "SystemExit: 0"}, "SystemExit"),
        ("open('/none')", {"kind": "exception", "message": "FileNotFoundError: /none"}, "/none"),
    ],
)
def test_a_users_file_is_run_as_it_is_now(tmp_path, body, changes, account):
    write_case(tmp_path, "softmax", sample("softmax", torch.float32)[0], [], **changes)
    rendered(tmp_path, write_target(tmp_path, SOFTMAX.format("return x.softmax(1)")), "softmax")
    assert reproduce(tmp_path)[0] == 0
    write_target(tmp_path, SOFTMAX.format(body))
    status, output = reproduce(tmp_path)
    assert status == 1 and account in output, output


@pytest.mark.soak
@pytest.mark.parametrize(
    ("body", "changes", "account"),
    [
        ("import os; os._exit(0)", {"kind": "crash"}, "terminated abruptly"),
        ("while True: pass", {"kind": "hang", "timeout": 1}, "Timeout"),
        ("return x.softmax(1)", {"kind": "hang"}, ""),
    ],
)
def test_a_crash_or_a_hang_fails_its_test_and_leaves_pytest_running(
    tmp_path, body, changes, account
):
    write_case(tmp_path, "softmax", sample("softmax", torch.float32, 1, 2)[0], [], **changes)
    text = rendered(tmp_path, write_target(tmp_path, SOFTMAX.format(body)), "softmax")
    command = [sys.executable, "-m", "pytest", "repro.py"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert ("1 failed" if account else "1 passed") in done.stdout and account in done.stdout, done
    assert len(text.splitlines()) <= 25


RULE = [  # got, exact, allowed, excused, and whether it passes
    (1.5, 1, 0.5, 0, True),
    (1.5, 1, 0.4999, 1, False),
    ("nan", 1, 0.5, 0, False),
    ("nan", 1, 0.5, 1, True),
    ("nan", 1, "inf", 0, False),
    ("nan", 1, "inf", 1, True),
    ("inf", 1, "inf", 0, True),
    (7, "nan", 0, 0, True),
    (7, "nan", -1, 0, False),
    ("nan", "nan", -1, 0, True),
    ("inf", "inf", 0, 0, True),
    ("inf", 65500, 8, 0, True),
    ("inf", 65000, 8, 0, False),
    ("-inf", 70000, 8, 0, False),
    (-65504, -70000, 8, 0, True),
]


def passes(target, folder, values, result, **changes):
    """Whether the script accepts a kernel that returns these values, in fp16."""
    given = {"name": "x", "dtype": "fp16", "shape": [1, len(values)], "strides": [len(values), 1]}
    given |= {"offset": 0, "needs_gradient": False, "optional": False, "clobbered": False}
    result = {"name": "y", "role": "output", "dtypes": ["fp16"], "shape": given["shape"]} | result
    given |= {"values": values, "repeats": result.get("repeats", 1)}
    case = {"format": 1, "op": "softmax", "kind": "value", "timeout": 1, "options": {}}
    case |= {"inputs": [given], "upstream": [], "results": [result]} | changes
    (folder / "tensors.json").write_text(json.dumps(case))
    (folder / "tensors.bin").touch()
    script = {"__name__": "repro", "__file__": str(folder / "repro.py")}
    exec(render(target, "softmax", folder), script)
    try:
        script["test_softmax_finding"]()
    except AssertionError as error:
        assert "y is wrong" in str(error)
        return False
    return True


@isolated
def test_a_result_is_judged_by_the_stated_rule(tmp_path):
    spoils = "x[-1, 0] += len(x) == 7; return x.clone()"
    target = Target(write_target(tmp_path, SOFTMAX.format(spoils)))
    for got, exact, allowed, excused, is_right in RULE:
        result = {"exact": [exact], "allowed": [allowed]} | ({"excused": [1]} if excused else {})
        assert passes(target, tmp_path, [got], result) == is_right, (got, exact, allowed)

    # Rounded for reading, a budget still lets in what it did, and keeps out the worst element.
    for score in (1.002, 1.05, 1.5, 1000):
        allowed = 0.123456789 / score
        result, worst = {"exact": [1.123456789], "allowed": [allowed]}, {"score": score}
        assert not passes(target, tmp_path, [1], result, worst=worst)
        assert passes(target, tmp_path, [1], result | {"allowed": [0.12345679]}, worst=worst)

    # The verdict had fewer samples, and a narrower budget.
    wide, worst = (
        {"exact": [1, 2], "allowed": [1, 1]},
        {"score": 0.25, "got": 2.25, "index": [0, 1]},
    )
    assert not passes(target, tmp_path, [1, 2.25], wide, worst=worst, worst_in="y")
    assert passes(target, tmp_path, [1.5, 2.125], wide, worst=worst, worst_in="y")

    whole = {"exact": [1] * 4, "allowed": [1] * 4, "mean_allowed": 0.3, "scale_allowed": 0.1}
    assert passes(target, tmp_path, [1.25, 0.75] * 2, whole)
    assert not passes(target, tmp_path, [1.5, 0.5] * 2, whole)
    assert not passes(target, tmp_path, [1.25] * 4, whole)

    repeated = {"exact": [1, 2], "allowed": [0.1] * 2}
    assert passes(target, tmp_path, [1, 2], repeated | {"repeats": 5})
    assert not passes(target, tmp_path, [1, 2], repeated | {"repeats": 7})


@pytest.mark.parametrize("name", ["float32", "bfloat16", "float16", "float8_e5m2", "int32", "bool"])
def test_a_literal_has_its_tensors_bits(name):
    from ulpgate.target.reproducer import text

    dtype, values = getattr(torch, name), torch.randn(2, 40) * 10.0 ** torch.randint(-9, 5, (2, 40))
    if dtype.is_floating_point:
        info = torch.finfo(dtype)
        values[0, :5] = torch.tensor([-0.0, -torch.inf, info.max, info.tiny / 2, 0.0])
    values[1, 3:30] = 1
    tensor = values.to(dtype)
    literal = text.nested(text.words_for(tensor.double(), dtype), tensor.shape)
    read = torch.tensor(eval(literal), dtype=dtype)
    assert torch.equal(read.view(torch.uint8), tensor.view(torch.uint8)) and "] * " in literal


TUNED = """
import os, triton, triton.language as tl

def prune(configs, *_, **__):
    return configs[:1] if os.environ.get("PRUNED") else configs

@triton.autotune([triton.Config({"B": b}) for b in (4, 8)], [], {"early_config_prune": prune})
@triton.jit
def add(x, y, B: tl.constexpr):
    tl.store(y, tl.load(y) + tl.load(x) + (B == 8))

@ulpgate.kernel("softmax")
def mine(x):
    y = torch.zeros_like(x)
    add[(1,)](torch.ones_like(x), y)
    return y
"""


@pytest.mark.parametrize(("size", "tunes", "status"), [(8, False, 1), (4, False, 0), (4, True, 1)])
def test_an_autotuner_is_held_to_the_findings_configuration(tmp_path, size, tunes, status):
    import triton

    configurations = {"add": str(triton.Config({"B": size}))}
    inputs = {"x": torch.ones(1, 1)}
    write_case(tmp_path, "softmax", inputs, [], configurations=configurations, tunes=tunes)
    rendered(tmp_path, write_target(tmp_path, TUNED), "softmax")
    shown, output = reproduce(tmp_path)
    assert (shown, "y is wrong" in output) == (status, status == 1), output
    if size == 8:
        assert reproduce(tmp_path, PRUNED="1")[0] == 0


@isolated
def test_a_missing_case_file_is_a_failure_with_a_message(tmp_path):
    status, message = Target("torch").write_reproducer("softmax", tmp_path)
    assert status == abi.FAILED and "tensors.json" in message
