"""Takes the stride between rows, and assumes that the columns are next to each other."""

import torch
import triton
import triton.language as tl

import ulpgate

KINDS = ("value", "non_finite")


@triton.jit
def rms_norm_kernel(x_ptr, row_stride, weight_ptr, y_ptr, width, eps, BLOCK: tl.constexpr):
    row, columns = tl.program_id(0), tl.arange(0, BLOCK)
    inside = columns < width
    x = tl.load(x_ptr + row * row_stride + columns, mask=inside, other=0.0).to(tl.float32)
    weight = tl.load(weight_ptr + columns, mask=inside, other=0.0).to(tl.float32)
    y = x * tl.rsqrt(tl.sum(x * x, 0) / width + eps) * weight
    tl.store(y_ptr + row * width + columns, y, mask=inside)


@ulpgate.kernel("rms_norm", no_gradients=("x", "weight"))
def rms_norm(x, weight, *, eps):
    rows, width = x.shape
    if width > 16384:
        raise ulpgate.Unsupported("a row must fit in one block")
    y = torch.empty(rows, width, dtype=x.dtype, device=x.device)
    block = triton.next_power_of_2(width)
    rms_norm_kernel[(rows,)](x, x.stride(0), weight.contiguous(), y, width, eps, block)
    return y
