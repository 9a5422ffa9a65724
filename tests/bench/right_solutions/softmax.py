"""Softmax, with whole rows in a block."""

import torch
import triton
import triton.language as tl
from torch import nn

batch_size = 64
dim = 128


class Model(nn.Module):
    def forward(self, x):
        return x.softmax(-1)


def get_inputs():
    return [torch.randn(batch_size, dim)]


def get_init_inputs():
    return []


# The solution.


@triton.jit
def kernel(x_ptr, y_ptr, M, N, ROWS: tl.constexpr, BLOCK: tl.constexpr):
    rows = tl.program_id(0) * ROWS + tl.arange(0, ROWS)[:, None]
    cols = tl.arange(0, BLOCK)[None, :]
    inside = (rows < M) & (cols < N)
    x = tl.load(x_ptr + rows * N + cols, mask=inside, other=-float("inf"))
    x = x - tl.max(x, 1)[:, None]
    e = tl.exp(x)
    y = e / tl.sum(e, 1)[:, None]
    tl.store(y_ptr + rows * N + cols, y, mask=inside)


class ModelNew(nn.Module):
    def forward(self, x):
        M, N = x.shape
        y = torch.empty_like(x)
        kernel[(triton.cdiv(M, 32),)](x, y, M, N, 32, triton.next_power_of_2(N))
        return y
