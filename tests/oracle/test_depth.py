"""Ops whose worst case decides nothing are decided by their samples."""

import pytest
from support.command import BUILD, SOAK

DEEP = BUILD / "tests/deep.so"
FAULTS = [("relu", "fp32"), ("scale", "bf16"), ("relu", "bf16"), ("scale", "fp32")]


def replay(ulpgate, op, dtype, **environment):
    sizes = {"rows": 4, "width": 1024} | ({"hidden": 1024} if op == "two_blocks" else {})
    case = ulpgate.write_case(op=op, dtype=dtype, sizes=sizes, gradients=[])
    return ulpgate("replay", case, "--target", DEEP, **environment)


@pytest.mark.parametrize("dtype", ["fp32", "bf16"])
def test_two_wide_blocks_pass_with_evidence(ulpgate, dtype):
    run = replay(ulpgate, "two_blocks", dtype, DEEP_ROUNDS=1)
    assert run.status == 0 and run.tiers["two_blocks", dtype] in ("fused", "eager"), run
    assert run.report["results"][0]["outputs"]["y"]["undecided"] == 0


@pytest.mark.parametrize(("fault", "dtype"), FAULTS if SOAK else FAULTS[:1])
def test_another_activation_or_scale_in_two_wide_blocks_is_wrong(ulpgate, dtype, fault):
    run = replay(ulpgate, "two_blocks", dtype, DEEP_FAULT=fault)
    assert run.status == 1 and run.tiers == {("two_blocks", dtype): "wrong"}, run


def test_three_layers_are_eager_if_they_round_in_between_and_else_fused(ulpgate):
    rounded = replay(ulpgate, "three_layers", "bf16", DEEP_ROUNDS=1)
    plain = replay(ulpgate, "three_layers", "bf16")
    assert [run.tiers["three_layers", "bf16"] for run in (rounded, plain)] == ["eager", "fused"]


@pytest.mark.soak
def test_zeros_at_large_widths_are_found_and_reproduced(ulpgate):
    words = "--target", DEEP, "--dtype", "fp32", "--runs", 10_000, "--seed", 1
    run = ulpgate("fuzz", "two_blocks", *words, DEEP_FAULT="zeros")
    assert [finding["tier"] for finding in run.findings] == ["wrong"], run
    assert ulpgate.reproduce(run.findings[0], DEEP_FAULT="zeros").status == 1
    assert ulpgate.reproduce(run.findings[0]).status == 0


def test_right_deep_kernels_raise_no_alarm(ulpgate):
    run = ulpgate("fuzz", "--target", DEEP, "--runs", 3000, "--seed", 1, DEEP_ROUNDS=1)
    assert run.status == 0 and len(run.tiers) == 4, run


def test_terms_that_cancel_in_an_op_with_no_product_decide_nothing(ulpgate):
    """In a constant row, the error of the mean reaches the usual formula as its square."""
    large = {"values": "normal", "scale": 10, "mean": 1024}
    tensors = {"x": large | {"layout": "broadcast"}, "weight": large}
    tensors["grad_y"] = {"values": "spread", "scale": 0.001, "layout": "broadcast"}
    case = {"op": "layer_norm", "tensors": tensors, "gradients": ["x"]}
    for seed in range(50):
        sizes = {"rows": 2, "width": 20 + seed}
        ulpgate.write_case(f"cases/{seed}.json", **case, sizes=sizes, seed=seed)
    run = ulpgate("replay", "cases", "--target", "cpu")
    assert run.status == 3 and not run.findings, run
