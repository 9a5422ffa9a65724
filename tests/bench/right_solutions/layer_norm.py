"""Layer norm, with its weight and bias."""

import torch
import triton
import triton.language as tl
from torch import nn

batch_size = 64
dim = 128


class Model(nn.Module):
    def __init__(self, dim):
        super().__init__()
        self.norm = nn.LayerNorm(dim)

    def forward(self, x):
        return self.norm(x)


def get_inputs():
    return [torch.randn(batch_size, dim)]


def get_init_inputs():
    return [dim]


# The solution.


@triton.jit
def kernel(x_ptr, w_ptr, b_ptr, y_ptr, M, N, ROWS: tl.constexpr, BLOCK: tl.constexpr):
    rows = tl.program_id(0) * ROWS + tl.arange(0, ROWS)[:, None]
    cols = tl.arange(0, BLOCK)[None, :]
    inside = (rows < M) & (cols < N)
    x = tl.load(x_ptr + rows * N + cols, mask=inside, other=0.0)
    mean = tl.sum(x, 1)[:, None] / N
    x = tl.where(inside, x - mean, 0.0)
    variance = tl.sum(x * x, 1)[:, None] / N
    y = x * tl.rsqrt(variance + 1e-5)
    y *= tl.load(w_ptr + cols, mask=cols < N, other=0.0)
    y += tl.load(b_ptr + cols, mask=cols < N, other=0.0)
    tl.store(y_ptr + rows * N + cols, y, mask=inside)


class ModelNew(nn.Module):
    def __init__(self, dim):
        super().__init__()
        self.norm = nn.LayerNorm(dim)

    def forward(self, x):
        M, N = x.shape
        y = torch.empty_like(x)
        kernel[(triton.cdiv(M, 32),)](
            x, self.norm.weight, self.norm.bias, y, M, N, 32, triton.next_power_of_2(N)
        )
        return y
