"""Shows the gradients that come back to some tensors, and changes nothing else."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from ulpgate.wire import Tensors


class _Tap(torch.autograd.Function):
    """Passes tensors on in the same memory, and shows their gradients as they come back."""

    @staticmethod
    def forward(ctx: Any, show: Callable[..., None], *tensors: Tensor) -> tuple[Tensor, ...]:
        ctx.show = show
        ctx.set_materialize_grads(False)
        return tuple(tensor.detach() for tensor in tensors)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor | None) -> tuple[Tensor | None, ...]:
        ctx.show(gradients)
        return None, *gradients


def tapped(tensors: Tensors, show: Callable[[Tensors], None]) -> Tensors:
    """Those that need gradients. One that gets none is shown as zeros."""
    live = {name: each for name, each in tensors.items() if each.requires_grad}
    forms = {name: (each.shape, each.dtype) for name, each in live.items()}

    def arrive(gradients: Sequence[Tensor | None]) -> None:
        arrived = {name: g for name, g in zip(forms, gradients, strict=True) if g is not None}
        absent = {n: torch.zeros(s, dtype=d) for n, (s, d) in forms.items() if n not in arrived}
        show(arrived | absent)

    if not live or not torch.is_grad_enabled():
        return {}
    return dict(zip(live, _Tap.apply(arrive, *live.values()), strict=True))
