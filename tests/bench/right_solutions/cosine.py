"""The cosine of pairs of rows."""

import torch
from torch import nn

batch_size = 32
dim = 128


class Model(nn.Module):
    def forward(self, a, b):
        return nn.functional.cosine_similarity(a, b)


def get_inputs():
    return [torch.randn(batch_size, dim), torch.randn(batch_size, dim)]


def get_init_inputs():
    return []


# The solution.


class ModelNew(nn.Module):
    def forward(self, a, b):
        a_norm = (a * a).sum(1).sqrt()
        b_norm = (b * b).sum(1).sqrt()
        a_norm = a_norm.clamp_min(1e-8)
        b_norm = b_norm.clamp_min(1e-8)
        product = (a * b).sum(1)
        return product / (a_norm * b_norm)
