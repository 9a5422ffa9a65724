"""A linear layer and a ReLU, in tiles."""

import torch
import triton
import triton.language as tl
from torch import nn

batch_size = 32
features = 128
outputs = 64


class Model(nn.Module):
    def __init__(self, features, outputs):
        super().__init__()
        self.linear = nn.Linear(features, outputs)

    def forward(self, x):
        return self.linear(x).relu()


def get_inputs():
    return [torch.randn(batch_size, features)]


def get_init_inputs():
    return [features, outputs]


# The solution.


@triton.jit
def kernel(
    a_ptr, b_ptr, bias_ptr, c_ptr, M, N, K, stride_am, stride_bk, stride_bn, BLOCK: tl.constexpr
):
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
    total += tl.load(bias_ptr + cols, mask=cols < N, other=0.0)
    total = tl.maximum(total, 0.0)
    tl.store(c_ptr + rows * N + cols, total, mask=(rows < M) & (cols < N))


class ModelNew(nn.Module):
    def __init__(self, features, outputs):
        super().__init__()
        self.linear = nn.Linear(features, outputs)

    def forward(self, x):
        w, bias = self.linear.weight, self.linear.bias
        (M, K), N = x.shape, len(w)
        y = x.new_empty(M, N)
        grid = triton.cdiv(M, 64), triton.cdiv(N, 64)
        kernel[grid](x, w, bias, y, M, N, K, x.stride(0), w.stride(1), w.stride(0), 64)
        return y
