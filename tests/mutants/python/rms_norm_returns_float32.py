"""Computes in float32 and forgets to cast the result back."""

import torch

import ulpgate

KINDS = ("shape",)


@ulpgate.kernel("rms_norm")
def rms_norm(x, weight, *, eps):
    wide = x.float()
    return wide * torch.rsqrt(wide.square().mean(1, keepdim=True) + eps) * weight
