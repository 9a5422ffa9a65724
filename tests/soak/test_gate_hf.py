"""A Hugging Face model and its checkpoints under ci, gate and accept."""

from support.library import Library, changes, kinds

TARGET = """
import os

import torch
import torch.distributed as dist

import ulpgate

FAULT = os.environ.get("FAULT")


@ulpgate.kernel("rms_norm")
def rms_norm(x, weight, *, eps):
    y = torch.nn.functional.rms_norm(x.float(), weight.shape, weight.float(), eps).to(x.dtype)
    if FAULT == "rank" and dist.is_initialized() and dist.get_rank() == 1:
        y.register_hook(torch.zeros_like)
    return y


class Norm(torch.nn.Module):
    def forward(self, x):
        return rms_norm(x, self.weight, eps=1.0 if FAULT == "eps" else self.variance_epsilon)


@ulpgate.patch("rms_norm")
def patch(model):
    if FAULT != "unpatched":
        model.model.norm.__class__ = Norm
"""


def test_a_model_and_its_checkpoints_are_held(tmp_path):
    def blocked():
        decided = library.gate()
        return kinds(decided), {r.get("variant") for r in decided.report["results"] if r["blocks"]}

    library = Library.create(tmp_path / "library")
    (library.folder / "kernels.py").write_text(TARGET)
    keys = {"targets": "kernels.py", "models": "hf:llama", "checkpoints": True, "dtypes": "bf16"}
    library.configure(**keys, fuzz_runs=None, fuzz_time=0)
    library.adopt()
    held = {(entry["kind"], entry.get("variant")) for entry in library.ledger["series"]}
    assert held >= {("model", "logits"), ("checkpoint", "full"), ("checkpoint", "lora")}
    run = library.ci("--seed", 2)
    assert run.status == 0 and "up to date" in library.accept().out, run

    assert library.ci(FAULT="eps").status == 1
    assert blocked()[1] == {"logits"} and "tier" in blocked()[0]

    assert library.ci(FAULT="unpatched").status == 1
    assert blocked() == ({"error", "missing"}, {"logits", "full", "lora"})

    run = library.ci(FAULT="rank")
    assert run.status == 1 and blocked() == ({"finding", "tier"}, {"full", "lora"}), run
    assert all(finding["rerun"] == {"runs": 1, "failed": 1} for finding in run.findings)
    assert library.accept().status == 2 and library.accept("--reason", "one GPU").status == 0
    assert changes(decided := library.gate(), "known") and decided.status == 0, decided

    (hidden := tmp_path / "hidden").mkdir()
    (hidden / "peft.py").write_text("raise ImportError('gone')")
    run = library.ci(PYTHONPATH=hidden)
    assert run.status == 3 and blocked() == ({"error"}, {"full", "lora"}), run
