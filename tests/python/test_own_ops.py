"""Ops that a target defines, by a reference or in C, through the `ulpgate` command."""

import json
import os
import shutil
import subprocess

import pytest
from support.command import BUILD, ROOT, Ulpgate
from user_references import REFERENCES

HERE = ROOT / "tests/python"
KERNELS = HERE / "own_kernels.py"
OPS = {"gated_norm", "bias_gelu_residual", "capped_scores", "own_swiglu", "z_loss", "head_norm"}


def fuzz(ulpgate, target, runs, *words, **environment):
    return ulpgate("fuzz", "--target", target, "--runs", runs, "--seed", 1, *words, **environment)


@pytest.fixture(scope="module")
def wrong(tmp_path_factory):
    ulpgate = Ulpgate(tmp_path_factory.mktemp("wrong"))
    return ulpgate, fuzz(ulpgate, KERNELS, 120, "--dtype", "fp32", WRONG=1)


@pytest.mark.soak
def test_right_kernels_pass_wherever_they_round(ulpgate):
    run = fuzz(ulpgate, KERNELS, 500)
    assert run.status == 0, run
    assert set(run.tiers) == {(op, dtype) for op in OPS for dtype in ("fp32", "bf16", "fp16")}
    assert set(run.tiers.values()) <= {"fused", "eager"}, run


@pytest.mark.soak
def test_each_wrong_kernel_is_found(wrong):
    _, run = wrong
    assert run.status == 1 and {f["name"] for f in run.findings if f["tier"] == "wrong"} == OPS, run
    by_op = {finding["name"]: finding for finding in run.findings}
    assert by_op["z_loss"]["tensors"] == ["grad_logits"]
    assert "eps" in by_op["gated_norm"]["fails_when"]
    assert "causal" in by_op["capped_scores"]["fails_when"]


@pytest.mark.soak
@pytest.mark.parametrize(("op", "fault"), [("capped_scores", "1"), ("own_swiglu", "")])
def test_a_reproducer_shows_the_fault_until_it_is_fixed(wrong, op, fault):
    ulpgate, run = wrong
    shown = ulpgate.reproduce(next(f for f in run.findings if f["name"] == op), WRONG=fault)
    assert (shown.status, "is wrong in" in shown.out) == ((1, True) if fault else (0, False)), shown


@pytest.mark.soak
def test_cases_replay_on_the_same_target_and_on_another_that_defines_the_ops(wrong):
    ulpgate, _ = wrong
    same = ulpgate("replay", ".ulpgate/findings", "--target", KERNELS, WRONG=1)
    assert same.status == 1 and {finding["name"] for finding in same.findings} == OPS, same
    fixed = shutil.copy(KERNELS, ulpgate.folder / "fixed.py")
    other = ulpgate("replay", ".ulpgate/findings", ".ulpgate/corpus", "--target", fixed)
    assert other.status == 0 and {op for op, _ in other.tiers} == OPS, other


@pytest.mark.soak
@pytest.mark.parametrize("half", [0, 1])
def test_every_reference_passes_as_a_kernel_that_runs_in_float64(ulpgate, half):
    # The first overflows float32, and the second has another eps in float64.
    names = [name for name in REFERENCES if name not in ("powers", "default_eps")][half::2]
    (ulpgate.folder / "many.py").write_text(f"""
import torch, ulpgate
from user_references import arguments

def declare(name, reference, **how):
    def wide(*tensors, **options):
        y = reference(*(x.double() if x.is_floating_point() else x for x in tensors), **options)
        return [each.float() for each in y] if isinstance(y, tuple) else y.float()
    ulpgate.kernel("my_" + name, reference=reference, dtypes="fp32", **how)(wide)

for name in {names}:
    declare(name, **arguments(name))
""")
    run = fuzz(ulpgate, "many.py", 600, PYTHONPATH=HERE)
    assert run.status == 0 and len(run.tiers) == len(names), run


def test_an_op_that_does_not_load_stops_no_other_and_does_not_pass(ulpgate):
    (ulpgate.folder / "mine.py").write_text("""import os, ulpgate
def bad(x):
    return x.no_such_method()
ulpgate.kernel(reference=bad, shapes="n")(bad)
ulpgate.kernel("good", reference=lambda x: x.sort().values, shapes="n")(lambda x: x.msort())
ulpgate.kernel("swiglu")(lambda gate: gate)
ulpgate.kernel("aborts", reference=lambda x: os.abort(), shapes="n")(bad)
""")
    run = fuzz(ulpgate, "mine.py", 20, "--dtype", "fp32")
    assert run.status == 3 and run.tiers == {("good", "fp32"): "fused"}, run
    reasons = {result["name"]: result.get("reason") for result in run.report["results"]}
    assert "mine.py:3 in bad" in reasons["bad"] and "takes 1 of the op's 2" in reasons["swiglu"]
    assert "aborts does not load: its worker ended with signal SIGABRT" in reasons["aborts"]


def test_a_file_may_have_dozens_of_ops_and_a_corpus_of_their_old_references(ulpgate):
    (ulpgate.folder / "mine.py").write_text("""import os, ulpgate
for n in range(36):
    shifted = (lambda by: lambda x: x + by)(n + int(os.environ["SHIFT"]))
    ulpgate.kernel(f"op{n}", reference=shifted, shapes=["8"], dtypes="fp32")(shifted)
""")
    for shift in (1, 50):
        run = fuzz(ulpgate, "mine.py", 200, SHIFT=shift)
        assert run.status == 0 and len(run.tiers) == 36, run
    assert run.report["corpus"]["loaded"] >= 36


def test_a_finding_of_a_traced_reference_replays(ulpgate):
    """Release 0.1 stored the reference's graph with each case."""
    stored = HERE / "traced_finding.json"
    wrong = ulpgate("replay", stored, "--target", KERNELS, WRONG=1)
    [then], [now] = (
        [f["evidence"]["worst"][0] for f in fs]
        for fs in ([json.loads(stored.read_text())], wrong.findings)
    )
    assert (now["index"], now["got"]) == (then["index"], then["got"])
    assert now["exact"] == pytest.approx(then["exact"], rel=1e-12)
    assert ulpgate("replay", stored, "--target", KERNELS).status == 0


@pytest.mark.soak
def test_the_python_example_has_its_bug_found(ulpgate):
    run = fuzz(ulpgate, ROOT / "examples/python/gated_norm.py", 50, "--dtype", "fp32")
    assert run.status == 1 and run.findings[0]["name"] == "gated_norm", run


def test_a_c_plug_in_defines_its_own_op(ulpgate):
    right = BUILD / "examples/own_op.so"
    run = fuzz(ulpgate, right, 300)
    assert run.status == 0 and run.tiers == {("swish_bias", "fp32"): "fused"}, run

    includes = [f"-I{ROOT / folder}/include" for folder in ("kernels", "oracle")]
    build = ["-shared", "-fPIC", "-DWITH_BUG", ROOT / "examples/c/own_op.c", "-o", "bug.so", "-lm"]
    subprocess.run([os.environ.get("CC", "cc"), *includes, *build], cwd=ulpgate.folder, check=True)
    (finding,) = fuzz(ulpgate, "./bug.so", 300).findings
    assert finding["tensors"] == ["grad_x"] and "slope" in finding["fails_when"]
    assert ulpgate.reproduce(finding).status == 1
    assert ulpgate("replay", ".ulpgate/findings", "--target", "./bug.so").status == 1
    assert ulpgate("replay", ".ulpgate/findings", "--target", right).status == 0
