"""Loads the block's padding as 0 in place of -inf, so that it enters the sum."""

import torch
import triton
import triton.language as tl

import ulpgate

KINDS = ("value",)


@triton.jit
def softmax_kernel(x_ptr, y_ptr, width, BLOCK: tl.constexpr):
    row, columns = tl.program_id(0), tl.arange(0, BLOCK)
    x = tl.load(x_ptr + row * width + columns, mask=columns < width, other=0.0).to(tl.float32)
    powers = tl.exp(x - tl.max(x, 0))
    tl.store(y_ptr + row * width + columns, powers / tl.sum(powers, 0), mask=columns < width)


@ulpgate.kernel("softmax", no_gradients="x", supports=lambda x: x.shape[1] <= 16384)
def softmax(x):
    x = x.contiguous()
    y = torch.empty_like(x)
    softmax_kernel[(len(x),)](x, y, x.shape[1], triton.next_power_of_2(x.shape[1]))
    return y
