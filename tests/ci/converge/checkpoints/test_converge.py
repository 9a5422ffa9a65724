"""`converge --checkpoints`, with the real transformers, PEFT and FSDP."""

import shlex
from pathlib import Path

import pytest
from support.checkpoints import DTYPES, tiers
from support.command import EXAMPLE

FAULTY = Path(__file__).with_name("faulty_patch.py")


def by_run(entries):
    return {(each["variant"], each["dtype"]): each for each in entries}


@pytest.mark.soak
def test_right_code_passes_every_check_and_an_unknown_model_does_not(ulpgate, tmp_path):
    run = ulpgate("converge", "hf:llama", "hf:lama", "--checkpoints", "--target", "cpu")
    results = by_run(r for r in run.report["results"] if r["name"] == "hf:llama")
    assert not run.findings and len(results) == 6, run
    exact = dict.fromkeys(["keys", "dtype", "values", "resume"], "fused") | {"world_size": "eager"}
    for dtype in DTYPES:
        full, lora = results["full", dtype], results["lora", dtype]
        assert tiers(full) == exact and full["kernels"] == {} and not full["patched"]
        assert (
            tiers(lora).items() >= (exact | {"adapter": "fused", "merge_kernel": "fused"}).items()
        )
        assert tiers(lora)["merge"] in ("fused", "eager")
        assert lora["kernels"] == {"lora_merge": {"forward": 14, "backward": 0}}
    assert "none of its kernels ran" in run.out

    unknown = [r for r in run.report["results"] if r["name"] == "hf:lama"]
    assert {(r["status"], r["tier"]) for r in unknown} == {("skipped", None)}
    assert run.status == 3 and "the nearest is llama" in run.err
    assert not [path for path in (tmp_path / ".ulpgate").rglob("[!.]*") if path.is_file()]


PLANTED = {
    "fp32": {"full": {"resume value"}, "lora": {"resume value", "merge value"}},
    "bf16": {"full": {"world_size value"}, "lora": {"world_size value", "merge_kernel value"}},
    "fp16": {
        "full": {"world_size value", "keys missing", "dtype dtype", "values value"},
        "lora": {"world_size exception", "keys extra"},
    },
}


@pytest.mark.parametrize(
    "dtype", ["fp16", *(pytest.param(each, marks=pytest.mark.soak) for each in ("fp32", "bf16"))]
)
def test_each_check_fails_on_its_planted_fault_and_says_how_to_see_it_again(ulpgate, dtype):
    run = ulpgate("converge", "--checkpoints", "--target", FAULTY, "--dtype", dtype)
    assert run.status == 1, run
    found = {result["variant"]: set() for result in run.report["results"]}
    for finding in run.findings:
        found[finding["variant"]].add(f"{finding['check']} {finding['kind']}")
    # The state that breaks resuming also tells one rank from two, by about as much as rounding.
    for checks in found.values() if dtype == "fp32" else ():
        checks.discard("world_size value")
    assert found == PLANTED[dtype], run
    for result in run.report["results"]:
        assert result["patched"] and result["kernels"]["rms_norm"] == {"forward": 1, "backward": 1}
    raised = "training under FSDP: RuntimeError: a frozen weight is not where it was" in run.out
    assert raised == (dtype == "fp16")

    for finding in run.findings:
        if finding["kind"] != "exception":
            again = ulpgate(*shlex.split(finding["reproduce"])[1:])
            assert again.status == 1 and ("case" in finding or finding["tensor"] in again.out), (
                again
            )


@pytest.mark.soak
def test_repeats_that_agree_by_luck_do_not_hold_a_resumed_run_to_their_bits(ulpgate):
    lucky = FAULTY.with_name("lucky_patch.py")
    run = ulpgate("converge", "--checkpoints", "--target", lucky, "--dtype", "fp32")
    assert run.status == 0, run
    assert tiers(by_run(run.report["results"])["full", "fp32"])["resume"] == "eager"


@pytest.mark.soak
def test_a_patch_that_does_nothing_has_not_passed(ulpgate, tmp_path):
    (tmp_path / "idle.py").write_text("import ulpgate\nulpgate.patch(lambda: None)")
    run = ulpgate("converge", "--checkpoints", "--target", "idle.py", "--dtype", "fp32")
    assert run.status == 3 and "none of the patch's kernels ran" in run.err, run
    assert [(r["status"], r["tier"]) for r in run.report["results"]] == [("undecided", None)] * 2


@pytest.mark.soak
def test_a_run_that_is_skipped_under_a_patch_does_not_pass(ulpgate):
    patch = FAULTY.with_name("skipping_patch.py")
    run = ulpgate("converge", "--checkpoints", "--target", patch, "--dtype", "bf16,fp16")
    results = by_run(run.report["results"])
    assert run.status == 3 and results["full", "bf16"]["status"] == "skipped", run
    assert "was not judged in bf16" in run.err and "needs a GPU" in run.err
    result = results["full", "fp16"]
    assert result["status"] == "undecided" and "no sharding" in result["reason"], run
    assert tiers(result)["resume"] == "fused" and tiers(result)["world_size"] is None


DECLINING = """
import torch, ulpgate
def decline(*tensors, **options):
    raise ulpgate.Unsupported("not this one")
@ulpgate.kernel("lora_merge")
def lora_merge(weight, lora_a, lora_b, *, scaling):
    decline()
@ulpgate.patch
def patch(model):
    if model.dtype == torch.float16:
        decline()
    type(model.model.norm).forward = decline
"""


@pytest.mark.soak
def test_a_kernel_that_declines_what_it_offers_does_not_pass(ulpgate, tmp_path):
    (tmp_path / "patch.py").write_text(DECLINING)
    run = ulpgate("converge", "--checkpoints", "--target", "patch.py")
    assert run.status == 3 and "was not judged in fp32: a call declined" in run.err, run
    assert by_run(run.report["results"])["full", "fp16"]["reason"] == "not this one"

    (tmp_path / "merge.py").write_text(DECLINING.partition("@ulpgate.patch")[0])
    run = ulpgate("converge", "--checkpoints", "--target", "merge.py", "--dtype", "fp32")
    result = by_run(run.report["results"])["lora", "fp32"]
    assert result["status"] == "undecided" and "declined every weight" in result["reason"], run


def test_a_target_with_no_part_in_a_checkpoint_is_refused_before_python_starts(ulpgate):
    run = ulpgate("converge", "--checkpoints", "--target", EXAMPLE, ULPGATE_PYTHON="false")
    assert run.status == 3 and "neither a patch nor a kernel for lora_merge" in run.err, run


def test_a_python_that_cannot_train_is_named(ulpgate, tmp_path):
    (tmp_path / "torch.py").write_text("raise ImportError('not here')")
    words = ["converge", "--checkpoints", "--target", "cpu"]
    run = ulpgate(*words, PYTHONPATH=tmp_path)
    assert run.status == 3 and "cannot import (not here)" in run.err, run
    run = ulpgate(*words, ULPGATE_PYTHON="false")
    assert run.status == 3 and "the Python process that trains has ended" in run.err, run
