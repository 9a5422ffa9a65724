"""A leaky ReLU and a hard swish, over a flat array."""

import torch
import triton
import triton.language as tl
from torch import nn

batch_size = 16
dim = 256


class Model(nn.Module):
    def forward(self, x):
        return nn.functional.hardswish(nn.functional.leaky_relu(x, 0.2))


def get_inputs():
    return [torch.randn(batch_size, dim)]


def get_init_inputs():
    return []


# The solution.


@triton.jit
def kernel(x_ptr, y_ptr, n, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    x = tl.load(x_ptr + at, mask=at < n, other=0.0)
    x = tl.where(x >= 0.0, x, x * 0.2)
    gate = tl.minimum(tl.maximum(x + 3.0, 0.0), 6.0)
    tl.store(y_ptr + at, x * gate / 6.0, mask=at < n)


class ModelNew(nn.Module):
    def forward(self, x):
        y = torch.empty_like(x)
        kernel[(triton.cdiv(x.numel(), 2048),)](x, y, x.numel(), 2048)
        return y
