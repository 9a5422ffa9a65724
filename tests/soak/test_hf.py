"""Hugging Face models at length: every planted bug, and a right patch on many seeds."""

import pytest
from ci.converge.hf.bugs import BUGS, PLANTED, assert_caught, config_with

TEXT = ["llama", "qwen2", "qwen2_vl_text", "phi3", "mistral", "mixtral"]
TEXT += ["gemma1", "gemma1.1", "gemma2", "gemma3_text"]
MODELS = [f"hf:{name}" for name in [*TEXT, "mllama", "llama4", "qwen2_vl", "gemma3"]]


@pytest.mark.parametrize("variant", ["logits", "fused_loss"])
def test_every_planted_bug_is_caught_in_both_dtypes(ulpgate, variant):
    planted = {
        config_with(ulpgate.folder, name): bug
        for name, bug in BUGS.items()
        if bug.variant == variant
    }
    run = ulpgate("converge", *planted, "--target", PLANTED, "--variant", variant)
    assert len(run.report["results"]) == 2 * len(planted), run
    for result in run.report["results"]:
        assert_caught(result, planted[result["name"]])


def test_a_right_fused_loss_raises_no_alarm(ulpgate):
    run = ulpgate(
        "converge", "hf:llama", "hf:gemma2", "--target", PLANTED, "--variant", "fused_loss"
    )
    assert run.status == 0, run
    assert all(each["kernels"]["linear_cross_entropy"]["judged"] for each in run.report["results"])


@pytest.mark.parametrize("seed", range(100, 120))
def test_a_right_patch_raises_no_alarm(ulpgate, seed):
    """Each seed takes the next four models."""
    models = [MODELS[(4 * seed + i) % len(MODELS)] for i in range(4)]
    run = ulpgate("converge", *models, "--target", PLANTED, "--variant", "logits", "--seed", seed)
    assert run.status == 0, run
    assert not any("note" in result for result in run.report["results"])  # images were given
    assert set(run.tiers.values()) <= {"fused", "eager"}
