"""A product of square matrices, in tiles."""

import torch
import triton
import triton.language as tl
from torch import nn

size = 128


class Model(nn.Module):
    def forward(self, a, b):
        return a @ b


def get_inputs():
    return [torch.randn(size, size), torch.randn(size, size)]


def get_init_inputs():
    return []


# The solution.


@triton.jit
def kernel(a_ptr, b_ptr, c_ptr, M, N, K, stride_am, stride_bk, stride_bn, BLOCK: tl.constexpr):
    rows = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)[:, None]
    cols = tl.program_id(1) * BLOCK + tl.arange(0, BLOCK)[None, :]
    total = tl.zeros((BLOCK, BLOCK), tl.float32)
    for start in range(0, K, BLOCK):
        k = start + tl.arange(0, BLOCK)
        a_inside = (rows < M) & (k[None, :] < K)
        b_inside = (k[:, None] < K) & (cols < N)
        a = tl.load(a_ptr + rows * stride_am + k[None, :], mask=a_inside, other=0.0)
        b = tl.load(b_ptr + k[:, None] * stride_bk + cols * stride_bn, mask=b_inside, other=0.0)
        total += tl.dot(a, b, input_precision="ieee")
    tl.store(c_ptr + rows * N + cols, total, mask=(rows < M) & (cols < N))


class ModelNew(nn.Module):
    def forward(self, a, b):
        (M, K), N = a.shape, b.shape[1]
        c = a.new_empty(M, N)
        grid = triton.cdiv(M, 64), triton.cdiv(N, 64)
        kernel[grid](a, b, c, M, N, K, a.stride(0), b.stride(0), b.stride(1), 64)
        return c
