"""The variance of rows in bf16, summed in blocks."""

import torch
from torch import nn

batch_size = 32
dim = 512


class Model(nn.Module):
    def forward(self, x):
        return x.var(-1)


def get_inputs():
    return [torch.randn(batch_size, dim).bfloat16()]


def get_init_inputs():
    return []


# The solution.


class ModelNew(nn.Module):
    def forward(self, x):
        M, N = x.shape
        wide = x.to(torch.float32)
        wide = wide - wide.mean(-1, True)
        total = torch.zeros(M, dtype=torch.float32, device=x.device)
        for start in range(0, N, 64):
            block = wide[:, start : start + 64]
            total += (block * block).sum(-1)
        return (total / (N - 1)).to(x.dtype)
