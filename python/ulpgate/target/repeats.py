"""A case whose rows repeat, for an op with a reference, which could not run on 2^31 elements.

The reference runs on one period and on two, which shows how each result grows with the copies. The
kernel's results are then brought back to one period, and judged as those of any case.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import torch

from ulpgate.reference import nests
from ulpgate.reference.exact import as_tensor

Tensors = Mapping[str, torch.Tensor]


class Growth(NamedTuple):
    repeated: (
        bool  # along its first axis; otherwise it keeps its shape, as a sum over the rows does
    )
    power: float  # its values are those of one period times the number of copies to this power


def numbers_of(result: Any) -> torch.Tensor | None:
    tensor = as_tensor(result)
    if tensor is not None and tensor.dtype == torch.float4_e2m1fn_x2:
        tensor = tensor.view(torch.uint8)
    return None if tensor is None else tensor.detach().double()


def are_close(a: torch.Tensor, b: torch.Tensor, share: float) -> bool:
    room = share * float(b.nan_to_num(0, 0, 0).abs().mean()) if b.numel() else 0
    return a.shape == b.shape and torch.allclose(a, b, share, room, equal_nan=True)


def growth_of(once: torch.Tensor, twice: torch.Tensor, share: float) -> Growth | None:
    """None if it follows no such rule, as where a row depends on its position."""
    repeated = once.shape != twice.shape and once.dim() > 0
    once = torch.cat([once, once]) if repeated else once
    powers = (p for p in (0, 1, -1, 0.5, -0.5) if are_close(twice, once * 2.0**p, share))
    return next((Growth(repeated, power) for power in powers), None)


class Repeats:
    """`exact` are one period's results. A sum over all copies may be off by `share` of itself."""

    def __init__(
        self, count: int, share: float, exact: Tensors, growths: Mapping[str, Growth]
    ) -> None:
        self._count, self._share, self._exact, self.growths = count, share, exact, growths

    def factor(self, name: str) -> float:
        return float(self._count ** self.growths[name].power)

    def slack(self, name: str, dtype: torch.dtype) -> torch.Tensor:
        """What the copies add to a period's budgets: long sums, and a smaller or larger range."""
        size, growth = self._exact[name].abs() * self.factor(name), self.growths[name]
        if growth == (True, 0) or not dtype.is_floating_point:
            return torch.zeros_like(size)
        info, share = torch.finfo(dtype), 0 if growth.repeated else self._share
        slack = size.nan_to_num(0, 0, 0) * (share + info.eps) + (
            info.tiny if growth.power < 0 else 0
        )
        return slack.masked_fill(size + slack > info.max, torch.inf)

    def is_blind(self, name: str, dtype: torch.dtype) -> bool:
        """Whether zeros would mostly pass for that alone."""
        size = self._exact[name].nan_to_num(0, 0, 0).abs() * self.factor(name)
        return bool(size[self.slack(name, dtype) >= size].sum() > size.sum() / 2)

    def folded(self, name: str, result: Any) -> Any:
        """One period, with the worst of each element's copies. One of the wrong shape stays."""
        if name not in self.growths or (tensor := as_tensor(result)) is None:
            return result
        growth, exact = self.growths[name], self._exact[name].to(tensor.device)
        shape = (len(exact) * self._count, *exact.shape[1:]) if growth.repeated else exact.shape
        if tensor.shape != shape:
            return result
        tensor, wanted = tensor.detach(), exact * self.factor(name)
        worst = self._worst(tensor, wanted) if growth.repeated else tensor.clone()
        if growth != (True, 0):
            error, slack = worst.double() - wanted, self.slack(name, tensor.dtype).to(exact.device)
            error = torch.where(
                slack.isinf() | (worst == wanted), 0, error - error.clamp(-slack, slack)
            )
            scaled = exact + error / self.factor(name)
            worst = (scaled if tensor.is_floating_point() else scaled.round()).to(tensor.dtype)
        return worst if torch.is_tensor(result) else worst.item()

    def _worst(self, tensor: torch.Tensor, wanted: torch.Tensor) -> torch.Tensor:
        def errors(copy: torch.Tensor) -> torch.Tensor:
            values = numbers_of(copy)
            assert values is not None
            return torch.where(values == wanted, 0, (values - wanted).abs().nan_to_num(torch.inf))

        first, *others = tensor.split(len(wanted))  # type: ignore[no-untyped-call]
        worst, last = first.clone(), first
        for copy in others:
            if not nests.same_bits(copy, last):
                bits = torch.where(
                    errors(copy) > errors(worst), nests.bits_of(copy), nests.bits_of(worst)
                )
                worst, last = bits.view(tensor.dtype), copy
        return worst  # type: ignore[no-any-return]
