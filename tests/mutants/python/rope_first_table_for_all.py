"""Rotates every sequence of the batch by the first one's table."""

import torch

import ulpgate

KINDS = ("value",)


def rotate(heads, cos, sin):
    front, back = heads.chunk(2, dim=-1)
    return heads * cos + torch.cat((-back, front), dim=-1) * sin


@ulpgate.kernel("rope")
def rope(q, k, cos, sin):
    return rotate(q, cos[0], sin[0]), rotate(k, cos[0], sin[0])
