"""Matrix units that flush subnormals, as AMD's MI200 has, are `lossy` at worst."""

from pathlib import Path

import pytest
from support.command import SOAK

MI200 = Path(__file__).with_name("mi200.py")
PRODUCTS = [
    "attention",
    "geglu_mlp",
    "linear_cross_entropy",
    "linear_jsd",
    "lora_linear",
    "lora_merge",
    "moe",
    "multi_token_attention",
    "swiglu_mlp",
]
if not SOAK:  # each finding takes seconds to shrink
    PRODUCTS = ["linear_cross_entropy", "lora_merge"]


@pytest.mark.soak
def test_flushing_makes_every_op_with_a_product_lossy_in_fp16_and_none_in_bf16(ulpgate):
    words = ["--dtype", "fp16,bf16", "--runs", 40_000 if SOAK else 500, "--seed", 1, "--jobs", 1]
    run = ulpgate("fuzz", *PRODUCTS, "--target", MI200, "--device", "cpu", *words)
    assert {(f["dtype"], f["tier"]) for f in run.findings} == {("fp16", "lossy")}, run
    assert {run.tiers[op, "fp16"] for op in PRODUCTS} == {"lossy"}, run
