"""Squares before it widens, so that an fp16 value above 256 overflows and its row becomes 0."""

import torch
import triton
import triton.language as tl

import ulpgate

KINDS = ("value",)


@triton.jit
def rms_norm_kernel(x_ptr, weight_ptr, y_ptr, width, eps, BLOCK: tl.constexpr):
    row, columns = tl.program_id(0), tl.arange(0, BLOCK)
    inside = columns < width
    x = tl.load(x_ptr + row * width + columns, mask=inside, other=0.0)
    weight = tl.load(weight_ptr + columns, mask=inside, other=0.0)
    scale = tl.rsqrt(tl.sum((x * x).to(tl.float32), 0) / width + eps)
    tl.store(y_ptr + row * width + columns, x * scale * weight, mask=inside)


@ulpgate.kernel("rms_norm", no_gradients=("x", "weight"))
def rms_norm(x, weight, *, eps):
    rows, width = x.shape
    if width > 16384:
        raise ulpgate.Unsupported("a row must fit in one block")
    x, weight = x.contiguous(), weight.contiguous()
    y = torch.empty_like(x)
    rms_norm_kernel[(rows,)](x, weight, y, width, eps, triton.next_power_of_2(width))
    return y
