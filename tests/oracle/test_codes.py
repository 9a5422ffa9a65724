"""Ops that are defined in C take and give codes, and fp8 products have the tiers of hardware."""

from pathlib import Path

import pytest
from oracle.gpu.test_oracles import A_GPU
from support.command import BUILD, SOAK

CODES = BUILD / "tests/codes.so"
HOPPER = Path(__file__).with_name("hopper.py")
FAULTS = [
    ("to_mxfp4", "swapped_nibbles", "codes"),
    ("to_mxfp4", "towards_zero", "codes"),
    ("from_nvfp4", "swapped_nibbles", "y"),
    ("ragged_product", "unsigned_nibbles", "sums"),
    ("ragged_product", "never_empty", "sums"),
    ("ragged_product", "no_saturation", "y"),
]


def test_right_kernels_of_codes_are_fused(ulpgate):
    run = ulpgate("fuzz", "--target", CODES, "--runs", 300_000 if SOAK else 4000, "--seed", 1)
    assert run.status == 0 and list(run.tiers.values()) == ["fused"] * 3, run


@pytest.mark.parametrize(("op", "fault", "tensor"), FAULTS[:: 1 if SOAK else 2])
def test_a_mistake_with_codes_is_found_and_reproduced(ulpgate, op, fault, tensor):
    run = ulpgate("fuzz", op, "--target", CODES, "--runs", 300, "--seed", 1, CODES_FAULT=fault)
    finding = next(finding for finding in run.findings if tensor in finding["tensors"])
    assert finding["tier"] == "wrong", run
    assert ulpgate.reproduce(finding, CODES_FAULT=fault).status == 1
    assert ulpgate.reproduce(finding).status == 0


def test_the_gpu_judges_codes_as_the_cpu_does(ulpgate):
    ulpgate("fuzz", "--target", CODES, "--runs", 200, "--seed", 1, "--corpus", "cases")
    for fault, wrong in [("", 0), ("swapped_nibbles", 2), ("no_saturation", 1)]:
        here, there = (
            ulpgate(
                "replay", "cases", "--target", CODES, **A_GPU, ULPGATE_ORACLE=o, CODES_FAULT=fault
            )
            for o in ("cpu", "gpu")
        )
        assert there.report["judged_by"] == "gpu" and here.tiers == there.tiers, there
        assert here.total("failed") == there.total("failed")
        assert list(there.tiers.values()).count("wrong") == wrong, there


@pytest.mark.parametrize(("unpromoted", "tier"), [("", "eager"), ("1", "lossy")])
def test_an_fp8_product_is_eager_only_if_it_promotes_its_sums(ulpgate, unpromoted, tier):
    positive = {name: {"values": "uniform", "scale": 100, "mean": 100} for name in ("x", "weight")}
    cases = [("fp32", 1024, positive), ("bf16", 1024, positive)] + [("fp16", 8192, {})] * SOAK
    for dtype, width, tensors in cases:
        case = {"op": "fp8_scaled_mm", "dtype": dtype, "tensors": tensors}
        sizes = {"rows": 32, "outputs": 32, "width": width}
        ulpgate.write_case(f"cases/{dtype}.json", **case, sizes=sizes)
    run = ulpgate("replay", "cases", "--target", HOPPER, "--device", "cpu", UNPROMOTED=unpromoted)
    assert list(run.tiers.values()) == [tier] * len(cases), run


@pytest.mark.soak  # emulating tensor cores is slow
def test_promoted_fp8_products_raise_no_alarm(ulpgate):
    words = ["--time", 120, "--seed", 1, "--memory", 16, "--timeout", 600]
    run = ulpgate("fuzz", "--target", HOPPER, "--device", "cpu", *words)
    assert run.status == 0 and set(run.tiers.values()) == {"eager"}, run
