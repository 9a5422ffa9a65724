"""A Python library under ci, gate and accept."""

import pytest
from support.library import changes

# It has the name of a package that transformers imports.
TARGET = """
import kernels
import mylib
import ulpgate

assert kernels.INSTALLED
ulpgate.kernel("swiglu")(mylib.swiglu)
"""
LIBRARY = """
import torch

def swiglu(gate, up):
    y = (torch.nn.functional.silu(gate.float()) * up.float()).to(gate.dtype)
    return y * 2 if gate.shape[-1] == {wrong_at} else y
"""


@pytest.mark.soak
def test_a_fault_that_the_base_lacks_is_blocked_with_a_reproducer(fresh, tmp_path):
    def commit(subject, wrong_at):
        (fresh.folder / "mylib.py").write_text(LIBRARY.format(wrong_at=wrong_at))
        fresh.commit(subject)

    (installed := tmp_path / "installed").mkdir()
    (installed / "kernels.py").write_text("INSTALLED = True")
    (fresh.folder / "kernels.py").write_text(TARGET)
    fresh.configure(targets="kernels.py", dtypes="bf16", fuzz_runs=None, fuzz_time=0)
    commit("Move to Python", wrong_at=0)
    run = fresh.ci(PYTHONPATH=installed)
    assert run.status == 0 and fresh.accept().status == 0, run
    assert {"python", "torch"} <= fresh.ledger["environments"][0].keys()

    base = fresh.checkout("main")
    commit("A fault that no pinned case meets", wrong_at=3001)
    sizes = {"rows": 2, "width": 3001}
    fresh.write_case(".ulpgate/corpus/kernels/mine.json", dtype="bf16", sizes=sizes)
    run = fresh.ci("--base", base, PYTHONPATH=installed)
    [change] = changes(fresh.gate())
    assert run.status == 1 and "the base does better" in change["message"], run
    assert change["finding"]["reproducer"]["name"] == "repro.py"
    assert fresh.accept().status == 2
    assert fresh.accept("--reason", "unused").status == 0 and fresh.gate().status == 0


PATCH = """
import torch
import ulpgate
from transformers.models.llama.modeling_llama import LlamaRMSNorm

@ulpgate.patch
def patch_norms():
    LlamaRMSNorm.forward = lambda self, x: torch.nn.functional.rms_norm(
        x, self.weight.shape, self.weight, {factor} * self.variance_epsilon
    )
"""


@pytest.mark.soak
def test_a_patch_with_no_kernel_is_gated_by_its_models(fresh):
    (fresh.folder / "patch.py").write_text(PATCH.format(factor=1))
    fresh.configure(targets="patch.py")
    run = fresh.ci()
    assert run.status == 3 and "under `models`" in run.out, run
    fresh.configure(targets="patch.py", models="hf:llama", model_dtypes="fp32")
    fresh.adopt()
    (fresh.folder / "patch.py").write_text(PATCH.format(factor=2))
    run = fresh.ci()
    assert run.status == 1 and "input_layernorm" in run.findings[0]["layer"], run


ALL_WRONG = """
import sys, torch, ulpgate

print("loaded", file=open("loads", "a"))
for op in ("softmax", "sparsemax", "relu_squared"):
    ulpgate.kernel(op, no_gradients="x")(lambda x: x + 9)
"""


def test_failures_of_many_ops_are_confirmed_with_one_load_of_the_target(fresh):
    (fresh.folder / "mine.py").write_text(ALL_WRONG)
    only_pins = {"fuzz_runs": None, "fuzz_time": 0, "replay_time": 0}
    fresh.configure(targets="mine.py", ops=None, dtypes="fp32", **only_pins)
    run = fresh.ci("--jobs", 1)
    confirmed = [job["name"] for job in run.report["jobs"] if job["job"] == "confirm"]
    assert len(set(confirmed)) == len(run.findings) == 3, run
    rounds = max(map(confirmed.count, confirmed))
    assert len((fresh.folder / "loads").read_text().split()) == 2 + rounds  # to prepare, and replay


REPAIRED = """
import torch, ulpgate

ulpgate.kernel("relu_squared", no_gradients="x")(lambda x: x.relu() ** 2)

@ulpgate.kernel(reference=lambda x: {reference}, example=torch.randn(8), dtypes="fp32")
def tripled(x):
    return x * 4
"""


@pytest.mark.soak
def test_a_fault_in_an_op_that_the_base_cannot_load_is_a_finding_and_no_error(fresh):
    def commit(reference):
        (fresh.folder / "mine.py").write_text(REPAIRED.format(reference=reference))
        fresh.commit(reference)

    fresh.configure(targets="mine.py", ops=None, dtypes="fp32", fuzz_runs=None, fuzz_time=0)
    commit("x.nonesuch()")
    base = fresh.checkout("main")
    commit("x * 3")
    run = fresh.ci("--base", base, "--jobs", 8)
    assert [finding["name"] for finding in run.findings] == ["tripled"], run
    assert run.status == 1 and not any("failure" in job for job in run.report["jobs"]), run
