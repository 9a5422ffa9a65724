"""The mean cross entropy of logits and classes."""

import torch
import triton
import triton.language as tl
from torch import nn

batch_size = 64
dim = 128


class Model(nn.Module):
    def forward(self, x, target):
        return nn.functional.cross_entropy(x, target)


def get_inputs():
    return [torch.randn(batch_size, dim), torch.randint(0, dim, (batch_size,))]


def get_init_inputs():
    return []


# The solution.


@triton.jit
def kernel(x_ptr, t_ptr, y_ptr, M, N, ROWS: tl.constexpr, BLOCK: tl.constexpr):
    rows = tl.program_id(0) * ROWS + tl.arange(0, ROWS)[:, None]
    cols = tl.arange(0, BLOCK)[None, :]
    inside = (rows < M) & (cols < N)
    x = tl.load(x_ptr + rows * N + cols, mask=inside, other=-float("inf"))
    target = tl.load(t_ptr + rows, mask=rows < M, other=0)
    x -= tl.max(x, 1)[:, None]
    chosen = tl.sum(tl.where(cols == target, x, 0.0), 1)
    loss = tl.log(tl.sum(tl.exp(x), 1)) - chosen
    tl.store(y_ptr + rows, loss[:, None], mask=rows < M)


class ModelNew(nn.Module):
    def forward(self, x, target):
        M, N = x.shape
        y = x.new_empty(M)
        kernel[(triton.cdiv(M, 32),)](x, target, y, M, N, 32, triton.next_power_of_2(N))
        return y.sum() / M
