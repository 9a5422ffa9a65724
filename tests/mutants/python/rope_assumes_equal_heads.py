"""Stacks q and k to rotate them in one pass, which grouped-query attention does not allow."""

import torch

import ulpgate

KINDS = ("exception",)


@ulpgate.kernel("rope")
def rope(q, k, cos, sin):
    both = torch.stack((q, k))
    front, back = both.chunk(2, dim=-1)
    return (both * cos[:, None] + torch.cat((-back, front), dim=-1) * sin[:, None]).unbind()
