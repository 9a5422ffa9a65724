"""Log-sum-exp, online over blocks of a row."""

import torch
import triton
import triton.language as tl
from torch import nn

batch_size = 32
dim = 512


class Model(nn.Module):
    def forward(self, x):
        return x.logsumexp(-1)


def get_inputs():
    return [torch.randn(batch_size, dim)]


def get_init_inputs():
    return []


# The solution.


@triton.jit
def kernel(x_ptr, y_ptr, M, N, ROWS: tl.constexpr, BLOCK: tl.constexpr):
    rows = tl.program_id(0) * ROWS + tl.arange(0, ROWS)
    top = tl.full((ROWS,), -float("inf"), tl.float32)
    total = tl.zeros((ROWS,), tl.float32)
    for start in range(0, N, BLOCK):
        cols = start + tl.arange(0, BLOCK)[None, :]
        inside = (rows[:, None] < M) & (cols < N)
        x = tl.load(x_ptr + rows[:, None] * N + cols, mask=inside, other=-float("inf"))
        new_top = tl.maximum(top, tl.max(x, 1))
        total *= tl.exp(top - new_top)
        total += tl.sum(tl.exp(x - new_top[:, None]), 1)
        top = new_top
    tl.store(y_ptr + rows, top + tl.log(total), mask=rows < M)


class ModelNew(nn.Module):
    def forward(self, x):
        M, N = x.shape
        y = x.new_empty(M)
        kernel[(triton.cdiv(M, 32),)](x, y, M, N, 32, 256)
        return y
