"""Mish, with softplus's threshold."""

import torch
from torch import nn

batch_size = 16
dim = 256


class Model(nn.Module):
    def forward(self, x):
        return nn.functional.mish(x)


def get_inputs():
    return [torch.randn(batch_size, dim)]


def get_init_inputs():
    return []


# The solution.


class ModelNew(nn.Module):
    def forward(self, x):
        soft = x.clamp_max(20.0).exp().log1p()
        soft = torch.where(x > 20.0, x, soft)
        return x * soft.tanh()
