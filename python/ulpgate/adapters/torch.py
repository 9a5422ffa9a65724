"""The `torch` target: each op in eager PyTorch, by torch.nn.functional where it has the op."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

import ulpgate

__version__ = torch.__version__


@ulpgate.kernel("rms_norm")
def rms_norm(x: Tensor, weight: Tensor, *, eps: float, offset: float) -> Tensor:
    return F.rms_norm(x, list(weight.shape), weight + offset if offset else weight, eps)


@ulpgate.kernel("layer_norm")
def layer_norm(x: Tensor, weight: Tensor, bias: Tensor, *, eps: float) -> Tensor:
    return F.layer_norm(x, weight.shape, weight, bias, eps)


@ulpgate.kernel("swiglu")
def swiglu(gate: Tensor, up: Tensor) -> Tensor:
    return F.silu(gate) * up


@ulpgate.kernel("geglu")
def geglu(gate: Tensor, up: Tensor, *, approximate: str) -> Tensor:
    return F.gelu(gate, approximate=approximate) * up


@ulpgate.kernel("rope")
def rope(q: Tensor, k: Tensor, cos: Tensor, sin: Tensor) -> tuple[Tensor, Tensor]:
    def rotated(heads: Tensor) -> Tensor:  # (batch, heads, seq, dim)
        front, back = heads.chunk(2, dim=-1)
        return heads * cos[:, None] + torch.cat((-back, front), dim=-1) * sin[:, None]

    return rotated(q), rotated(k)


@ulpgate.kernel("softmax")
def softmax(x: Tensor) -> Tensor:
    return F.softmax(x, dim=-1)


@ulpgate.kernel("cross_entropy")
def cross_entropy(
    logits: Tensor,
    target: Tensor,
    *,
    ignore_index: int,
    reduction: str,
    label_smoothing: float,
    softcap: float | None,
    z_loss: float,
    class_weight: Tensor | None,
) -> Tensor:
    if softcap is not None:
        logits = softcap * torch.tanh(logits / softcap)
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
    counted = target != ignore_index
    penalty = z_loss * torch.where(counted, logits.float().logsumexp(dim=-1), 0.0).square()
    if reduction == "none":
        return loss + penalty
    return loss + penalty.sum() / (counted.sum().clamp_min(1) if reduction == "mean" else 1)


@ulpgate.kernel("linear_cross_entropy")
def linear_cross_entropy(
    x: Tensor, weight: Tensor, target: Tensor, *, bias: Tensor | None, **options: Any
) -> Tensor:
    return cross_entropy(F.linear(x, weight, bias), target, **options)
