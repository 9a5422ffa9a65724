"""Group norm and a SiLU."""

import torch
from torch import nn

batch_size = 4
channels = 16
length = 32


class Model(nn.Module):
    def __init__(self, channels):
        super().__init__()
        self.norm = nn.GroupNorm(4, channels)

    def forward(self, x):
        return nn.functional.silu(self.norm(x))


def get_inputs():
    return [torch.randn(batch_size, channels, length)]


def get_init_inputs():
    return [channels]


# The solution.


class ModelNew(nn.Module):
    def __init__(self, channels):
        super().__init__()
        self.norm = nn.GroupNorm(4, channels)

    def forward(self, x):
        groups = x.reshape(len(x), 4, -1)
        groups = groups - groups.mean(-1, True)
        variance = (groups * groups).sum(-1, True) / groups.shape[-1]
        y = (groups * (variance + 1e-5).rsqrt()).reshape(x.shape)
        y *= self.norm.weight[:, None]
        y += self.norm.bias[:, None]
        return y * y.sigmoid()
