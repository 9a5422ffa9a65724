"""A padded max pool along rows."""

import torch
import triton
import triton.language as tl
from torch import nn

batch_size = 16
dim = 128


class Model(nn.Module):
    def forward(self, x):
        return nn.functional.max_pool1d(x, 3, 2, 1)


def get_inputs():
    return [torch.randn(batch_size, dim)]


def get_init_inputs():
    return []


# The solution.


@triton.jit
def kernel(x_ptr, y_ptr, M, N, L, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    row = at // L
    best = tl.full((BLOCK,), -float("inf"), tl.float32)
    for tap in range(3):
        col = at % L * 2 - 1 + tap
        inside = (row < M) & (col >= 0) & (col < N)
        x = tl.load(x_ptr + row * N + col, mask=inside, other=-float("inf"))
        best = tl.maximum(best, x)
    tl.store(y_ptr + at, best, mask=row < M)


class ModelNew(nn.Module):
    def forward(self, x):
        M, N = x.shape
        L = (N - 1) // 2 + 1
        y = x.new_empty(M, L)
        kernel[(triton.cdiv(M * L, 1024),)](x, y, M, N, L, 1024)
        return y
