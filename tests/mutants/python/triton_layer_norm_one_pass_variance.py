"""Takes the variance as mean(x^2) - mean(x)^2, which cancels when a row's mean is large."""

import torch
import triton
import triton.language as tl

import ulpgate

KINDS = ("value", "non_finite")


@triton.jit
def layer_norm_kernel(x_ptr, weight_ptr, bias_ptr, y_ptr, width, eps, BLOCK: tl.constexpr):
    row, columns = tl.program_id(0), tl.arange(0, BLOCK)
    inside = columns < width
    x = tl.load(x_ptr + row * width + columns, mask=inside, other=0.0).to(tl.float32)
    weight = tl.load(weight_ptr + columns, mask=inside, other=0.0)
    bias = tl.load(bias_ptr + columns, mask=inside, other=0.0)
    mean = tl.sum(x, 0) / width
    variance = tl.sum(x * x, 0) / width - mean * mean
    y = (x - mean) * tl.rsqrt(variance + eps) * weight + bias
    tl.store(y_ptr + row * width + columns, y, mask=inside)


@ulpgate.kernel("layer_norm", no_gradients=("x", "weight", "bias"))
def layer_norm(x, weight, bias, *, eps):
    rows, width = x.shape
    if width > 16384:
        raise ulpgate.Unsupported("a row must fit in one block")
    x, weight, bias = x.contiguous(), weight.contiguous(), bias.contiguous()
    y = torch.empty_like(x)
    layer_norm_kernel[(rows,)](x, weight, bias, y, width, eps, triton.next_power_of_2(width))
    return y
