"""RMSNorm in Triton, forward and backward: `ulpgate fuzz --target examples/python/rms_norm.py`."""

from typing import Any

import torch
import triton
import triton.language as tl

import ulpgate


@triton.jit
def forward_kernel(
    x_ptr: tl.tensor,  # (rows, width)
    weight_ptr: tl.tensor,  # (width)
    y_ptr: tl.tensor,  # (rows, width)
    scale_ptr: tl.tensor,  # (rows), float32
    width: int,
    eps: float,
    BLOCK: tl.constexpr,
) -> None:
    row, columns = tl.program_id(0).to(tl.int64), tl.arange(0, BLOCK)
    inside, at = columns < width, row * width + columns
    x = tl.load(x_ptr + at, mask=inside, other=0.0).to(tl.float32)
    weight = tl.load(weight_ptr + columns, mask=inside, other=0.0).to(tl.float32)

    scale = tl.rsqrt(tl.sum(x * x, 0) / width + eps)
    tl.store(scale_ptr + row, scale)
    tl.store(y_ptr + at, x * scale * weight, mask=inside)


@triton.jit
def backward_kernel(
    x_ptr: tl.tensor,
    weight_ptr: tl.tensor,
    scale_ptr: tl.tensor,
    grad_y_ptr: tl.tensor,  # (rows, width)
    grad_x_ptr: tl.tensor,  # (rows, width)
    terms_ptr: tl.tensor,  # (rows, width), float32: each row's share of the weight's gradient
    width: int,
    BLOCK: tl.constexpr,
) -> None:
    row, columns = tl.program_id(0).to(tl.int64), tl.arange(0, BLOCK)
    inside, at = columns < width, row * width + columns
    x = tl.load(x_ptr + at, mask=inside, other=0.0).to(tl.float32)
    weight = tl.load(weight_ptr + columns, mask=inside, other=0.0).to(tl.float32)
    grad_y = tl.load(grad_y_ptr + at, mask=inside, other=0.0).to(tl.float32)
    scale = tl.load(scale_ptr + row)

    normed, grad_normed = x * scale, grad_y * weight
    along = tl.sum(grad_normed * normed, 0) / width
    tl.store(grad_x_ptr + at, scale * (grad_normed - normed * along), mask=inside)
    tl.store(terms_ptr + at, grad_y * normed, mask=inside)


class RMSNorm(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: torch.Tensor, weight: torch.Tensor, eps: float) -> torch.Tensor:
        x, weight = x.contiguous(), weight.contiguous()
        rows, width = x.shape
        y, scale = torch.empty_like(x), x.new_empty(rows, dtype=torch.float32)
        forward_kernel[(rows,)](x, weight, y, scale, width, eps, triton.next_power_of_2(width))
        ctx.save_for_backward(x, weight, scale)
        return y

    @staticmethod
    def backward(ctx: Any, grad_y: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor, None]:
        x, weight, scale = ctx.saved_tensors
        rows, width = x.shape
        grad_x, terms = torch.empty_like(x), torch.empty_like(x, dtype=torch.float32)
        block = triton.next_power_of_2(width)
        backward_kernel[(rows,)](x, weight, scale, grad_y.contiguous(), grad_x, terms, width, block)
        return grad_x, terms.sum(0).to(weight.dtype), None


@ulpgate.kernel("rms_norm")
def rms_norm(x: torch.Tensor, weight: torch.Tensor, *, eps: float) -> torch.Tensor:
    if x.shape[1] > 16384:
        raise ulpgate.Unsupported("a row must fit in one block of 16,384")
    return RMSNorm.apply(x, weight, eps)
