"""Infers what an input of floats may hold, from its examples' values."""

import math
from collections.abc import Iterable, Sequence

import torch

from ulpgate.reference.outline.declared import Domain
from ulpgate.reference.outline.probing import plain
from ulpgate.reference.outline.sizes import Size

Tensors = Sequence[torch.Tensor]


def _rows(tensor: torch.Tensor) -> torch.Tensor:
    """Enough of it to tell."""
    rows = plain(tensor).reshape(-1, tensor.shape[-1] if tensor.dim() else 1)
    return rows[:: 1 + rows.numel() // 2**20].double().cpu()


def _are_ones(values: torch.Tensor, tensor: torch.Tensor) -> bool:
    room = 4 * max(torch.finfo(tensor.dtype).eps, 1e-5)
    return tensor.dim() > 0 and tensor.shape[-1] > 1 and bool(((values - 1).abs() < room).all())


def of_floats(tensors: Tensors, beside: Iterable[Tensors], is_parameter: bool) -> Domain:
    """`beside` are the other inputs' examples, among which a table of angles has its partner."""
    pairs = [(_rows(tensor), tensor) for tensor in tensors]
    values = torch.cat([rows.flatten() for rows, _ in pairs])
    values = values[~values.isnan()]
    if tensors[0].itemsize == 1:  # codes, or their scales
        return Domain("positive" if values.any() and (values >= 0).all() else "any")
    if values.isneginf().any():
        return Domain("logits")
    if not values.any() or (is_parameter and values.min() == values.max()):
        return Domain("any")  # as a module was initialised
    if ((values == 0) | (values == 1)).all() and not values.all():
        return Domain("any") if tensors[0].requires_grad else Domain("integers", Size.of(2))
    if all(_are_ones(rows.norm(dim=1), tensor) for rows, tensor in pairs):
        return Domain("unit_norm")
    if table := _table(tensors[0], beside):
        return Domain(table)
    if (values <= 0).all():
        normalised = all(_are_ones(rows.exp().sum(1), tensor) for rows, tensor in pairs)
        return Domain("log_probabilities" if normalised else "negative")
    if not (values >= 0).all():
        return Domain("any")
    if all(_are_ones(rows.sum(1), tensor) for rows, tensor in pairs):
        return Domain("probabilities")
    return Domain("fractions" if values.max() <= 1 and values.min() < 1 else "positive")


def _table(tensor: torch.Tensor, beside: Iterable[Tensors]) -> str | None:
    """Of rotations, whose two halves are equal. Which is which does not matter."""
    rows = _rows(tensor)
    if rows.shape[1] % 2 or rows.min() == rows.max() or not torch.equal(*rows.chunk(2, 1)):
        return None
    later = False
    for other, *_ in beside:
        later |= other is tensor
        alike = (
            other is not tensor
            and other.shape == tensor.shape
            and other.is_floating_point()
            and other.itemsize > 1
        )
        if alike and _are_ones(rows.square() + _rows(other).square(), tensor):
            return "cosines" if later else "sines"
    return None


def plain_values(tensors: Tensors, domain: Domain) -> dict[str, float]:
    """The scale and mean that make a recipe's plain values like the examples', in round numbers."""
    if domain.kind not in ("any", "logits", "positive", "negative"):
        return {}
    values = torch.cat([_rows(tensor).flatten() for tensor in tensors])
    values = values[values.abs() < (2**13 if tensors[0].itemsize > 1 else math.inf)]
    values = values.abs() if domain.kind == "negative" else values
    if not values.any():
        return {"scale": 0.25}
    mean, spread = float(values.mean()), float(values.std(correction=0))
    if abs(mean) < 2 * spread:
        mean, spread = 0, float(values.square().mean().sqrt())
    scale = 2.0 ** round(math.log2(max(spread or abs(mean) / 4, 2**-20)))
    return {"scale": 1 if not mean and 0.5 <= scale <= 2 else scale, "mean": float(f"{mean:.2g}")}
