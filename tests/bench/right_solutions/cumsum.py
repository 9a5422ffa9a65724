"""A cumulative sum, with a carry between blocks."""

import torch
import triton
import triton.language as tl
from torch import nn

batch_size = 32
dim = 512


class Model(nn.Module):
    def forward(self, x):
        return x.cumsum(-1)


def get_inputs():
    return [torch.randn(batch_size, dim)]


def get_init_inputs():
    return []


# The solution.


@triton.jit
def kernel(x_ptr, y_ptr, M, N, ROWS: tl.constexpr, BLOCK: tl.constexpr):
    rows = tl.program_id(0) * ROWS + tl.arange(0, ROWS)[:, None]
    carry = tl.zeros((ROWS, 1), tl.float32)
    for block in range(tl.cdiv(N, BLOCK)):
        cols = block * BLOCK + tl.arange(0, BLOCK)[None, :]
        inside = (rows < M) & (cols < N)
        x = tl.load(x_ptr + rows * N + cols, mask=inside, other=0.0)
        y = tl.cumsum(x, 1) + carry
        tl.store(y_ptr + rows * N + cols, y, mask=inside)
        carry += tl.sum(x, 1)[:, None]


class ModelNew(nn.Module):
    def forward(self, x):
        M, N = x.shape
        y = torch.empty_like(x)
        kernel[(triton.cdiv(M, 32),)](x, y, M, N, 32, 256)
        return y
