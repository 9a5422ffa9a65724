"""The README's first example, which has a bug: ulpgate fuzz --target examples/softmax.py"""

import torch
import triton
import triton.language as tl

import ulpgate


@triton.jit
def softmax_row(x: tl.tensor, y: tl.tensor, width: int, BLOCK: tl.constexpr) -> None:
    at, inside = tl.program_id(0) * width + tl.arange(0, BLOCK), tl.arange(0, BLOCK) < width
    row = tl.load(x + at, mask=inside, other=0.0)  # THE BUG: the padding must be -inf
    e = tl.exp(row - tl.max(row, 0))
    tl.store(y + at, e / tl.sum(e, 0), mask=inside)


@ulpgate.kernel(reference=lambda x: x.softmax(-1), example=(torch.randn(4, 64),))
def my_softmax(x: torch.Tensor) -> torch.Tensor:
    y, (rows, width) = x.new_empty(x.shape), x.shape
    softmax_row[(rows,)](x.contiguous(), y, width, triton.next_power_of_2(width))
    return y
