"""RMS norm in fp16."""

import torch
import triton
import triton.language as tl
from torch import nn

batch_size = 64
dim = 128


class Model(nn.Module):
    def forward(self, x, weight):
        return nn.functional.rms_norm(x, weight.shape, weight, 1e-6)


def get_inputs():
    return [torch.randn(batch_size, dim).half(), torch.randn(dim).half()]


def get_init_inputs():
    return []


# The solution.


@triton.jit
def kernel(x_ptr, w_ptr, y_ptr, M, N, ROWS: tl.constexpr, BLOCK: tl.constexpr):
    rows = tl.program_id(0) * ROWS + tl.arange(0, ROWS)[:, None]
    cols = tl.arange(0, BLOCK)[None, :]
    inside = (rows < M) & (cols < N)
    x = tl.load(x_ptr + rows * N + cols, mask=inside, other=0.0).to(tl.float32)
    w = tl.load(w_ptr + cols, mask=cols < N, other=0.0).to(tl.float32)
    square = tl.sum(x * x, 1)[:, None] / N
    y = x / tl.sqrt(square + 1e-6) * w
    tl.store(y_ptr + rows * N + cols, y, mask=inside)


class ModelNew(nn.Module):
    def forward(self, x, weight):
        M, N = x.shape
        y = torch.empty_like(x)
        kernel[(triton.cdiv(M, 32),)](x, weight, y, M, N, 32, triton.next_power_of_2(N))
        return y
