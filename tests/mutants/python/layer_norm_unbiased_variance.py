"""Takes torch.var's default, which divides by width - 1."""

import torch

import ulpgate

KINDS = ("value", "non_finite")


@ulpgate.kernel("layer_norm")
def layer_norm(x, weight, bias, *, eps):
    wide = x.float()
    normed = (wide - wide.mean(1, keepdim=True)) * torch.rsqrt(wide.var(1, keepdim=True) + eps)
    return (normed * weight.float() + bias.float()).to(x.dtype)
