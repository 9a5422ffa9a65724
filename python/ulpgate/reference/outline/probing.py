"""Runs a draft's reference at any sizes, on values like its example's."""

import contextlib
import time
import warnings
from collections.abc import Callable, Mapping
from typing import Any

import torch

from ulpgate import patience
from ulpgate.reference.outline.declared import CUTS, Domain
from ulpgate.reference.outline.drafts import Draft, Input
from ulpgate.target.arguments import Form

CPU = torch.device("cpu")
Sizes = Mapping[str, int]

# Seconds: for any run of the reference; for a probe before one has ended; and the least after that.
_LONGEST_RUN, _LONGEST_FIRST_PROBE, _LEAST_PATIENCE = 120, 20, 2


def _unpacked(dtype: torch.dtype) -> torch.dtype:
    return torch.uint8 if dtype == torch.float4_e2m1fn_x2 else dtype


def plain(tensor: torch.Tensor) -> torch.Tensor:
    """In a dtype that all operators take: packed codes as their bytes, and 8-bit floats widened."""
    tensor = tensor.detach().view(_unpacked(tensor.dtype))
    return tensor.float() if tensor.is_floating_point() and tensor.itemsize == 1 else tensor


def cut(domain: Domain, sizes: Sizes, shape: list[int], empty: bool = False) -> torch.Tensor:
    """Into stretches of about one length. With `empty`, the second takes over the first."""
    assert domain.of is not None
    count = shape[-1] - (domain.kind == "offsets")
    offsets = torch.linspace(0, int(domain.of.at(sizes)), count + 1).round()
    offsets[1 : 1 + (empty and count > 1)] = 0
    return {"ends": offsets[1:], "counts": offsets.diff()}.get(domain.kind, offsets).expand(shape)


class Prober:
    """It works on the CPU if the reference can, where an index out of range only raises."""

    def __init__(self, draft: Draft) -> None:
        reference = draft.declared.reference
        self.draft, self.form = draft, Form(reference, reference, draft.calls, draft.plan)
        self.device, self.dtype = CPU, torch.float32
        self.first = draft.examples[0].values if draft.examples else dict(draft.held)
        # For integers whose domain is still unknown: the dimensions that they could index.
        self.above: dict[str, list[str]] = {}
        self._slowest = 0.0  # of the probes that have ended

    def values(self, sizes: Sizes, dtype: torch.dtype | None = None) -> dict[str, Any]:
        draft = self.draft
        values = {name: self.first.get(name, each[0]) for name, each in draft.options.items()}
        values |= {name: sizes[name] for name in draft.numbers}
        for each in draft.inputs:
            tensor, wanted = self._tensor(each, sizes), each.dtype or dtype or self.dtype
            tensor = tensor.mT.contiguous().mT if each.by_columns else tensor
            values[each.name] = (
                tensor.to(self.device, _unpacked(wanted), copy=True).view(wanted).detach()
            )
        return values

    def call(
        self,
        values: Mapping[str, Any],
        device: torch.device | None = None,
        seconds: float = _LONGEST_RUN,
    ) -> dict[str, Any]:
        try:
            with warnings.catch_warnings(), patience.limit(seconds):
                warnings.simplefilter("ignore")  # about sizes that the user never chose
                return self.form(values, device or self.device)
        except patience.TooLong as error:
            raise TimeoutError(*error.args) from None

    def results(self, sizes: Sizes, /, **changed: Any) -> dict[str, Any] | None:
        """With what the reference leaves in its arguments. None if it raises, or does not end."""
        seconds = (
            max(_LEAST_PATIENCE, 30 * self._slowest) if self._slowest else _LONGEST_FIRST_PROBE
        )
        with contextlib.suppress(Exception):
            values, start = self.values(sizes) | changed, time.process_time()
            shapes = {name: getattr(value, "shape", None) for name, value in values.items()}
            results = self.call(values, None, seconds)
            if any(shape != getattr(values[name], "shape", None) for name, shape in shapes.items()):
                return None  # PyTorch resizes an out= that does not fit, and no kernel would
            self._slowest = max(self._slowest, time.process_time() - start, 1e-6)
            return results | {n: v for n, v in values.items() if n not in changed}
        return None

    def runs(self, sizes: Sizes) -> bool:
        return self.results(sizes) is not None

    def _tensor(self, each: Input, sizes: Sizes) -> torch.Tensor:
        shape, domain = [int(size.at(sizes)) for size in each.shape], each.domain
        if (tensor := self.first.get(each.name)) is None:
            tensor = torch.rand(shape, generator=torch.Generator().manual_seed(len(each.name)))
            tensor = tensor * 0.8 + 0.1
            if domain and domain.kind in ("negative", "log_probabilities"):
                tensor = -tensor
            if domain and domain.of:
                tensor = torch.arange(tensor.numel()).view(shape) + domain.first
        tensor = plain(tensor)
        for axis, size in enumerate(shape):
            if size != tensor.shape[axis]:
                places = torch.arange(size, device=tensor.device) % tensor.shape[axis]
                tensor = tensor.index_select(axis, places)
        if domain and domain.kind in CUTS:
            return cut(domain, sizes, shape)
        if domain and domain.kind == "integers" and each.name in self.first:
            return tensor
        if domain and domain.of and tensor.dtype != torch.bool:
            count, first = int(domain.of.at(sizes)), domain.first
        elif above := self.above.get(each.name):
            count, first = min(sizes[name] for name in above), 0
        else:
            return tensor
        whole = tensor.long()
        return torch.where(whole < first + count, whole, first + (whole - first) % count)


def are_same(a: Mapping[str, Any] | None, b: Mapping[str, Any] | None) -> bool:
    """Of two sets of results."""
    if a is None or b is None:
        return False
    tensors = [(x, b.get(name)) for name, x in a.items() if isinstance(x, torch.Tensor)]
    return all(
        isinstance(y, torch.Tensor)
        and x.shape == y.shape
        and torch.allclose(plain(x).double(), plain(y).double(), 0, 0, equal_nan=True)
        for x, y in tensors
    )


def count_of(results: Mapping[str, Any], test: Callable[[torch.Tensor], torch.Tensor]) -> int:
    """The elements, such as NaNs, for which `test` holds."""
    return sum(int(test(plain(y)).sum()) for y in results.values() if isinstance(y, torch.Tensor))


def not_finite(tensor: torch.Tensor) -> torch.Tensor:
    return ~tensor.isfinite()
