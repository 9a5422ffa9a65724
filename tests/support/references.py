"""Each op in plain PyTorch, with the kernels' signature. Given float64, they are the reference."""

import math

import torch
import torch.nn.functional as F


def rms_norm(x, weight, *, eps=1e-6, offset=0.0):
    return F.rms_norm(x, weight.shape, weight + offset, eps)


def layer_norm(x, weight, bias, *, eps=1e-5):
    return F.layer_norm(x, weight.shape, weight, bias, eps)


def swiglu(gate, up):
    return F.silu(gate) * up


def geglu(gate, up, *, approximate="tanh"):
    return F.gelu(gate, approximate=approximate) * up


def rope(q, k, cos, sin):
    def turn(t):
        front, back = t.chunk(2, -1)
        return t * cos[:, None] + torch.cat((-back, front), -1) * sin[:, None]

    return turn(q), turn(k)


def softmax(x):
    return torch.softmax(x, -1)


def cross_entropy(
    logits,
    target,
    *,
    class_weight=None,
    ignore_index=-100,
    reduction="mean",
    label_smoothing=0.0,
    softcap=None,
    z_loss=0.0,
):
    if softcap:
        logits = softcap * torch.tanh(logits / softcap)
    counted = target != ignore_index
    if reduction == "mean" and not counted.any():
        return logits[counted].sum() + math.nan  # undecided, with gradients of 0
    loss = F.cross_entropy(
        logits,
        target,
        class_weight,
        ignore_index=ignore_index,
        reduction=reduction,
        label_smoothing=label_smoothing,
    )
    if not z_loss:
        return loss
    z = torch.where(counted, z_loss * logits.logsumexp(-1) ** 2, 0.0)
    if reduction == "none":
        return loss + z
    return loss + z.sum() / (counted.sum() if reduction == "mean" else 1)


def linear_cross_entropy(x, weight, target, *, bias=None, **options):
    return cross_entropy(F.linear(x, weight, bias), target, **options)


REFERENCES = {
    op.__name__: op
    for op in (
        rms_norm,
        layer_norm,
        swiglu,
        geglu,
        rope,
        softmax,
        cross_entropy,
        linear_cross_entropy,
    )
}
