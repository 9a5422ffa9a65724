"""The mean Huber loss, from partial sums."""

import torch
import triton
import triton.language as tl
from torch import nn

batch_size = 16
dim = 256


class Model(nn.Module):
    def forward(self, x, target):
        return nn.functional.smooth_l1_loss(x, target)


def get_inputs():
    return [torch.randn(batch_size, dim), torch.randn(batch_size, dim)]


def get_init_inputs():
    return []


# The solution.


@triton.jit
def kernel(x_ptr, t_ptr, y_ptr, n, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    x = tl.load(x_ptr + at, mask=at < n, other=0.0)
    target = tl.load(t_ptr + at, mask=at < n, other=0.0)
    gap = tl.abs(x - target)
    loss = tl.where(gap < 1.0, 0.5 * gap * gap, gap - 0.5)
    tl.store(y_ptr + tl.program_id(0), tl.sum(loss, 0))


class ModelNew(nn.Module):
    def forward(self, x, target):
        parts = x.new_empty(triton.cdiv(x.numel(), 2048))
        kernel[(len(parts),)](x, target, parts, x.numel(), 2048)
        return parts.sum() / x.numel()
