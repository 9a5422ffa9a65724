"""SwiGLU in fp16."""

import torch
import triton
import triton.language as tl
from torch import nn

batch_size = 8
dim = 512


class Model(nn.Module):
    def forward(self, a, b):
        return nn.functional.silu(a) * b


def get_inputs():
    return [torch.randn(batch_size, dim).half(), torch.randn(batch_size, dim).half()]


def get_init_inputs():
    return []


# The solution.


@triton.jit
def kernel(a_ptr, b_ptr, y_ptr, n, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    a = tl.load(a_ptr + at, mask=at < n, other=0.0).to(tl.float32)
    b = tl.load(b_ptr + at, mask=at < n, other=0.0).to(tl.float32)
    y = a / (1.0 + tl.exp(-a)) * b
    tl.store(y_ptr + at, y, mask=at < n)


class ModelNew(nn.Module):
    def forward(self, a, b):
        y = torch.empty_like(a)
        kernel[(triton.cdiv(a.numel(), 2048),)](a, b, y, a.numel(), 2048)
        return y
