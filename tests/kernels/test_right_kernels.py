"""Right kernels raise no alarm. tests/soak does the same at length."""

import pytest
from support.command import ROOT, need_gpu


@pytest.mark.soak
def test_pytorch_passes_in_fp32(ulpgate):
    words = "--device", "cpu", "--dtype", "fp32"  # on a GPU its attention has a real fault
    run = ulpgate("fuzz", "--target", "torch", *words, "--runs", 3000, "--seed", 1)
    assert run.status == 0, run
    assert len(run.tiers) >= 8 and set(run.tiers.values()) <= {"fused", "eager"}


def test_pytorch_in_16_bits_is_eager_where_it_rounds_between_steps(ulpgate):
    run = ulpgate(
        "fuzz",
        "swiglu",
        "rope",
        "--target",
        "torch",
        "--dtype",
        "bf16,fp16",
        "--runs",
        1000,
        "--seed",
        1,
    )
    assert run.status == 0 and set(run.tiers.values()) == {"eager"}, run


def test_an_expert_that_wins_a_tie_may_overflow_with_its_whole_share(ulpgate):
    """Half of the upstream gradient overflows in the down projection, and a 64th would not."""
    constants = {"x": 1, "router_logits": 0, "gate_weight": 0, "up_weight": 0}
    constants |= {"down_weight": 100, "grad_y": 2000}
    case = ulpgate.write_case(
        op="moe",
        dtype="fp16",
        sizes={"rows": 1, "experts": 64, "hidden": 1, "width": 1},
        tensors={name: {"values": "constant", "mean": mean} for name, mean in constants.items()},
        gradients=["up_weight"],
    )
    run = ulpgate("replay", case, "--target", "torch", "--device", "cpu")
    assert run.total("cases") == 1 and run.findings == [], run


def test_the_triton_example_is_fused(ulpgate):
    example = ROOT / "examples/python/rms_norm.py"
    run = ulpgate("fuzz", "--target", example, "--runs", 150, "--seed", 1)
    assert run.status == 0 and list(run.tiers.values()) == ["fused"] * 3, run


def test_our_cuda_kernels_are_fused(ulpgate):
    need_gpu()
    run = ulpgate("fuzz", "--target", "cuda", "--runs", 10_000, "--seed", 1)
    assert run.status == 0 and set(run.tiers.values()) == {"fused"}, run
    assert "NVIDIA" in run.report["environment"]["device"]
