"""An op of your own, from a reference: ulpgate fuzz --target examples/python/gated_norm.py"""

import torch
import torch.nn.functional as F
from torch import Tensor

import ulpgate


def reference(x: Tensor, gate: Tensor, weight: Tensor, eps: float = 1e-6) -> Tensor:
    return F.rms_norm(x * F.silu(gate), weight.shape, weight, eps)


@ulpgate.kernel(reference=reference, shapes=["rows width", "rows width", "width"])
def gated_norm(x: Tensor, gate: Tensor, weight: Tensor, eps: float) -> Tensor:
    h = x.float() * F.silu(gate.float())
    # THE BUG: eps belongs under the root, which shows only where a row is very small.
    return (h / (torch.sqrt(h.square().mean(-1, keepdim=True)) + eps) * weight).to(x.dtype)
