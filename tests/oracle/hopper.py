"""The catalogue's fp8 product, with the bits of Hopper's tensor cores. Their sums are promoted to
float32 every 128 terms, or with UNPROMOTED set never."""

import os
import sys
from pathlib import Path

import ulpgate

sys.path.insert(0, str(Path(__file__).parents[1]))

from support import tensor_cores


@ulpgate.kernel("fp8_scaled_mm")
def fp8_scaled_mm(x, weight, x_scales, weight_scales, bias):
    sums = tensor_cores.product(x, weight.T, None if os.environ.get("UNPROMOTED") else 128)
    return (sums * x_scales[:, None] * weight_scales + bias).to(bias.dtype)
