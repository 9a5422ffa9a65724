"""Causal attention, online over blocks of keys."""

import torch
from torch import nn

batch_size = 2
length = 64
dim = 16


class Model(nn.Module):
    def forward(self, q, k, v):
        return nn.functional.scaled_dot_product_attention(q, k, v, is_causal=True)


def get_inputs():
    return [torch.randn(batch_size, length, dim) for _ in range(3)]


def get_init_inputs():
    return []


# The solution.


class ModelNew(nn.Module):
    def forward(self, q, k, v):
        L, D = q.shape[1:]
        top = torch.full_like(q[..., :1], -float("inf"))
        total = torch.zeros_like(top)
        y = torch.zeros_like(q)
        at = torch.arange(L, device=q.device)
        for start in range(0, L, 32):
            keys = slice(start, start + 32)
            scores = q @ k[:, keys].mT * D**-0.5
            scores = scores.masked_fill(at[keys] > at[:, None], -float("inf"))
            new_top = torch.maximum(top, scores.amax(-1, True))
            weights = (scores - new_top).exp()
            fading = (top - new_top).exp()
            total = total * fading + weights.sum(-1, True)
            y = y * fading + weights @ v[:, keys]
            top = new_top
        return y / total
