"""A target that compiles as it goes: each variant once, and time for those that are compiled."""

import collections

import pytest

# Its compiler takes 0.3 s for each dtype and power of two, and has a cache that workers share.
TARGET = """
import os, pathlib, time, torch, torch.nn.functional as F, ulpgate

loaded, state = set(), {{"half_done": False, "calls": 0}}

def launch(name, x):
    variant = "-".join(map(str, [name, x.dtype, *((size - 1).bit_length() for size in x.shape)]))
    if variant not in loaded:
        with ulpgate.compiling(variant):
            if not os.path.exists(variant):
                with open("compiled", "a") as log:
                    print(variant, file=log)
                time.sleep(0.3)
                pathlib.Path(variant).touch()
        loaded.add(variant)

@ulpgate.kernel("softmax")
def first(x):
    spoilt, state["half_done"] = state["half_done"], {keeps_state}
    launch("softmax", x)
    state["half_done"] = False
    if spoilt:
        pathlib.Path("spoilt").touch()
    return x.softmax(-1) * (2 if spoilt else 1)

@ulpgate.kernel("swiglu")
def second(gate, up):
    launch("swiglu", gate)
    state["calls"] += 1
    wrong = gate.flatten()[0].item() == {rare} or state["calls"] % {period} == 0
    return (F.silu(gate.float()) * up.float()).to(gate.dtype) * (2 if wrong else 1)
"""
ONE = {"rows": 1, "width": 1}


def fuzz(ulpgate, *words, keeps_state=False, period=10**9, rare=None, seconds=6):
    source = TARGET.format(keeps_state=keeps_state, period=period, rare=rare)
    (ulpgate.folder / "mine.py").write_text(source)
    run = ulpgate("fuzz", "--target", "mine.py", "--time", seconds, "--seed", 1, *words)
    return run, (ulpgate.folder / "compiled").read_text().split()


def test_each_variant_is_compiled_once_and_every_op_and_dtype_comes_first(ulpgate):
    run, compiled = fuzz(ulpgate, "--jobs", 2)
    assert run.status == 0 and run.total("declined") == 0, run
    assert collections.Counter(compiled).most_common(1)[0][1] == 1
    assert len({tuple(name.split("-")[:2]) for name in compiled[:8]}) == 6
    assert abs(run.report["time"]["variants"] - len(compiled)) <= 2  # those cut short at the end


def test_state_that_a_case_which_was_put_off_has_left_is_no_finding(ulpgate):
    run, _ = fuzz(ulpgate, "softmax", "--jobs", 1, keeps_state=True)
    assert run.status == 0 and (ulpgate.folder / "spoilt").exists(), run


@pytest.mark.soak
def test_a_true_fault_of_state_is_not_laid_to_the_cases_that_were_put_off(ulpgate):
    run, _ = fuzz(ulpgate, "swiglu", "--jobs", 1, period=97)
    assert run.status == 1, run


@pytest.mark.soak
def test_the_corpus_runs_before_compilations_can_use_up_its_share(ulpgate):
    tensors = {"gate": {"values": [1.234375]}}
    ulpgate.write_case(".ulpgate/corpus/mine/swiglu/kept.json", sizes=ONE, tensors=tensors)
    run, compiled = fuzz(ulpgate, "swiglu", "--jobs", 1, rare=1.234375, seconds=3)
    assert compiled[0].endswith("-0-0") and run.status == 1, run


def test_a_finding_does_not_wait_for_a_wide_row_to_compile(ulpgate):
    source = TARGET.format(keeps_state=False, period=10**9, rare=None)
    source = source.replace("sleep(0.3)", "sleep(10**4 * (max(x.shape) > 4096))")
    source = source.replace("2 if spoilt else 1", "2 if x.shape[1] > 2 else 1")
    (ulpgate.folder / "mine.py").write_text(source)
    ulpgate.write_case(".ulpgate/corpus/mine/softmax/kept.json", op="softmax")
    words = "softmax", "--target", "mine.py", "--dtype", "fp32", "--time", 1, "--jobs", 1
    run = ulpgate("fuzz", *words, "--seed", 1)
    assert [finding["kind"] for finding in run.findings] == ["value"], run
    assert run.findings[0]["fails_when"].startswith("width is at least 3"), run


# One worker shrinks a fault of softmax. The other meets it too, and then a slow compiler.
SLOW_BESIDE_A_FAULT = """
import pathlib, time, torch.nn.functional as F, ulpgate

failed = []

@ulpgate.kernel("softmax")
def first(x):
    failed.append(time.sleep(0.02))
    return 2 * x.softmax(-1)

@ulpgate.kernel("swiglu")
def second(gate, up):
    if 0 < len(failed) < 20:
        with ulpgate.compiling("slow"):
            pathlib.Path("begun").touch()
            time.sleep(100)
            pathlib.Path("compiled").touch()
    return (F.silu(gate.float()) * up.float()).to(gate.dtype)
"""


def test_a_worker_that_holds_a_failure_is_not_left_to_compile_past_the_end(ulpgate):
    (ulpgate.folder / "mine.py").write_text(SLOW_BESIDE_A_FAULT)
    run = ulpgate("fuzz", "--target", "mine.py", "--time", 4, "--overtime", 0, "--jobs", 2)
    assert [finding["name"] for finding in run.findings] == ["softmax"], run
    assert (ulpgate.folder / "begun").exists() and not (ulpgate.folder / "compiled").exists()


SLOW_EXAMPLE = """
import time, torch, ulpgate

EXAMPLE, compiled = torch.randn(4321), []

@ulpgate.kernel(reference=lambda x: 2 * x, example=EXAMPLE, dtypes="fp32", no_gradients="x")
def doubled(x):
    if torch.equal(x, EXAMPLE) and not compiled:
        with ulpgate.compiling():
            compiled.append(time.sleep(3))
    return x * (3 if torch.equal(x, EXAMPLE) else 2)
"""


def test_an_example_that_compiles_past_the_end_is_still_judged(ulpgate):
    (ulpgate.folder / "mine.py").write_text(SLOW_EXAMPLE)
    run = ulpgate("fuzz", "--target", "mine.py", "--time", 0.5, "--jobs", 2, "--seed", 1)
    assert run.status == 1 and run.findings[0]["on_example"], run


# It follows PyTorch's setting, for which it compiles anew.
SLOW_WITHOUT_TF32 = """
import time, torch, ulpgate

torch.backends.cuda.matmul.allow_tf32, compiled = True, []

@ulpgate.kernel("softmax", dtypes="fp32", no_gradients="x")
def kernel(x):
    if not torch.backends.cuda.matmul.allow_tf32 and not compiled:
        with ulpgate.compiling():
            compiled.append(time.sleep(3))
    return x.softmax(-1) * (2 if x.shape[1] > 100 else 1)
"""


def test_a_failure_is_kept_if_trying_it_with_other_settings_compiles_past_the_end(ulpgate):
    (ulpgate.folder / "mine.py").write_text(SLOW_WITHOUT_TF32)
    run = ulpgate("fuzz", "--target", "mine.py", "--time", 1, "--jobs", 1, "--seed", 1)
    assert run.status == 1, run
