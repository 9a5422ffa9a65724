"""Infers what an input of integers may hold: from its values, and from asking the reference."""

import dataclasses
import itertools
import math
from collections.abc import Iterable, Sequence
from typing import Any, Literal

import torch

from ulpgate.reference.outline.declared import CUTS, Domain
from ulpgate.reference.outline.drafts import Input
from ulpgate.reference.outline.probing import Prober, Sizes, are_same, count_of, cut, plain
from ulpgate.reference.outline.sizes import ONE, Size
from ulpgate.reference.tape import Tape, View

Tensors = Sequence[torch.Tensor]
Scattering = Literal["in rows", "anywhere"] | None  # where the reference overwrites by index

_IGNORED = (-100, -1)
# For each comparison, how far past its number the answer changes.
_THRESHOLDS = {"ge": 0, "lt": 0, "eq": 0, "ne": 0, "remainder": 0, "fmod": 0, "gt": 1, "le": 1}
_FARTHEST = 2**20
_UNLIKELY = math.log(100)  # against chance, as a logarithm


def extent(tensors: Tensors) -> tuple[int, int, int | None]:
    """The least and the greatest value, apart from one that marks elements to ignore."""
    values = torch.cat([plain(tensor).flatten().cpu().long() for tensor in tensors])
    low, rest = int(values.min()), values[values != values.min()]
    if low in _IGNORED and len(rest) and rest.min() >= 0 and tensors[0].itemsize > 1:
        return int(rest.min()), int(rest.max()), low
    return low, int(values.max()), None


def in_range(tensors: Tensors) -> Domain:
    """Of integers that index nothing. Codes fill their bits, if chance could have hidden that."""
    low, high, ignored = extent(tensors)
    low, count = min(low, ignored or low), sum(tensor.numel() for tensor in tensors)
    if tensors[0].dtype == torch.float4_e2m1fn_x2:
        low, high = 0, 255
    elif low == high and low in (0, 1) and count > 1:  # a mask that hides nothing, or all
        low, high = 0, 1
    elif low == high > 0 and tensors[0].itemsize > 1:  # such as counts of steps
        low, high = 1, min(2 * high + 1, torch.iinfo(tensors[0].dtype).max, 2**31 - 1)
    elif tensors[0].itemsize == 1 or high - low > 2**24:
        unseen = (high - low) * 2 * _UNLIKELY / count
        top, bottom = (
            2 ** max(high, 0).bit_length() - 1,
            -(2 ** (-low - 1).bit_length()) * (low < 0),
        )
        low, high = bottom if low - bottom <= unseen else low, top if top - high <= unseen else high
    return Domain("integers", Size.of(high - low + 1), low)


def up_to_thresholds(domain: Domain, counter: View, tape: Tape) -> Domain:
    """A counter that the reference advances in place comes in time to the numbers that it is
    compared with, such as a loss scaler's interval. Its last value is then the one that does."""
    assert domain.of is not None
    top = domain.first + int(domain.of.at({})) - 1
    ahead = {counter.storage: 0}  # what has been added to it, in each storage that holds it
    reached, advances = top, False
    for step in tape.steps:
        held = [ahead[view.storage] for view in step.operands if view.storage in ahead]
        numbers, operator = [a for a in step.args[1:] if type(a) is int], step.operator
        if held and numbers and operator.name in _THRESHOLDS and numbers[0] <= _FARTHEST:
            reached = max(reached, numbers[0] - held[-1] + _THRESHOLDS[operator.name])
        if held and (operator.name == "add" or operator.copies or operator.casts):
            added = held[-1] + (sum(numbers[:1]) if operator.name == "add" else 0)
            ahead |= {view.storage: added for view in step.outputs()}
            advances |= added > 0 and bool(step.written)
    top = reached if advances else top
    return dataclasses.replace(domain, of=Size.of(top - domain.first + 1))


def _cut_of(tensor: torch.Tensor, size: int) -> str | None:
    if tensor.dim() != 1 or len(tensor) < 2 or tensor.itemsize == 1 or tensor.min() < 0:
        return None
    if tensor[-1] == size and (tensor.diff() >= 0).all():
        return "offsets" if tensor[0] == 0 else "ends"
    return "counts" if tensor.sum() == size else None


def order_of(tensors: Tensors, classes: int, scattering: Scattering) -> str:
    """Labels are distinct, or sorted, if chance would hardly have made them so. Where the reference
    writes to them, a repeat would leave the result open, and any distinct ones count."""

    def are_distinct(rows: torch.Tensor) -> bool:
        odds = rows.numel() * (rows.shape[1] - 1) / 2 / classes
        unlikely = odds > _UNLIKELY or rows.shape[1] == classes > 3
        return bool((rows.sort().values.diff() > 0).all()) and bool(unlikely or scattering)

    def along(axis: int) -> bool:
        rows = [t.long().movedim(axis, -1).flatten(0, -2) for t in tensors if t.dim() > 1]
        return bool(rows) and all(each.shape[1] > 1 and are_distinct(each) for each in rows)

    if all(are_distinct(tensor[tensor >= 0].long().reshape(1, -1)) for tensor in tensors):
        return "distinct"
    if along(-1):
        return "distinct_in_rows"
    if scattering == "anywhere" and any(map(along, range(tensors[0].dim() - 1))):
        return "distinct"  # which is so along every axis
    steps = [t.long().diff() for t in tensors if t.dim() and t.min() >= 0]
    rising = len(steps) == len(tensors) and all((s >= 0).all() and s.any() for s in steps)
    return "sorted" if rising and sum(s.numel() for s in steps) > 4 else "labels"


class Bounds:
    """Asks the reference what bounds an integer input. `sizes` are some at which it runs."""

    def __init__(self, prober: Prober, each: Input, sizes: Sizes) -> None:
        self._prober, self._input, self._sizes = prober, each, sizes
        self._tensors = prober.draft.tensors(each)

    def _results(self, sizes: Sizes, value: int) -> dict[str, Any] | None:
        name = self._input.name
        tensor = self._prober.values(sizes)[name]
        if value > torch.iinfo(tensor.dtype).max:
            return {}
        return self._prober.results(sizes, **{name: torch.full_like(tensor, value)})

    def kind_at(self, size: int, sizes: Sizes | None = None) -> str | None:
        """An index fails at the size of its axis. A length past that size does no more, and nor
        does a position at it."""
        sizes = sizes or self._sizes
        below, at, past = (self._results(sizes, size + i) for i in (-1, 0, 1))
        if below is not None and at is None:
            return "labels"
        if at and (past is None or (are_same(at, past) and not are_same(below, at))):
            return "lengths"
        is_last = at and size > 1 and are_same(below, at) and are_same(at, past)
        return "labels" if is_last and not are_same(self._results(sizes, size - 2), at) else None

    def as_cut(self, given: Sequence[Sizes]) -> Domain | None:
        """Whether it cuts an axis into sequences. `given` are the sizes of each of its examples."""
        others = [each for each in self._prober.draft.inputs if each is not self._input]
        for other, axis in ((each, axis) for each in others for axis in range(len(each.shape))):
            size, pairs = other.shape[axis], zip(self._tensors, given, strict=True)
            if not all(name in sizes for name in size.names for sizes in given) or not size.names:
                continue
            kind, *more = {_cut_of(tensor, int(size.at(sizes))) for tensor, sizes in pairs}
            if not kind or more:
                continue
            # Lengths may rise to the padded size, and indices add up to one, by chance.
            shape = [int(each.at(self._sizes)) for each in other.shape]
            is_packed = math.prod(shape[:axis]) == 1 and len(self._tensors[0]) not in shape[1:2] * (
                len(shape) > 2
            )
            if kind == "offsets" or (is_packed and self.kind_at(shape[axis]) != "labels"):
                return Domain(kind, size)
        return None

    def as_index(self, singles: Sequence[Size], scattering: Scattering) -> Domain | None:
        """Of one of those sizes; or of a product, as a slot is of pages and their size."""
        draft, (_, high, ignored) = self._prober.draft, extent(self._tensors)
        usual = (draft.sizes_in(draft.examples[0]) or {}) if draft.examples else {}
        axes = [
            Size.of(name)
            for name, size in self._sizes.items()
            if size > 1 and name not in draft.numbers
        ]
        products = [a * b for a, b in itertools.combinations(axes, 2) if (a * b).at(usual) >= high]
        candidates = [*singles, *(products if self._tensors[0].itemsize > 1 else ())]
        by_size = {int(c.at(self._sizes)): c for c in reversed(candidates)}
        for size, of in sorted(by_size.items()):
            if not (kind := self.kind_at(size)):
                continue
            # Lengths of 8 that fail at 9 look like labels of 9, until the sizes change.
            if (
                kind == "lengths"
                and size + 1 in by_size
                and self.kind_at(size + 1) == "labels"
                and not self._follows(of)
            ):
                continue
            # Python takes -1 for the last, so it may only pad what is never read.
            marked = ignored and self._results(self._sizes, ignored)
            if not marked or (
                ignored and are_same(marked, self._results(self._sizes, size + ignored))
            ):
                ignored = None
            if kind == "labels":
                kind = order_of(self._tensors, int(of.at(usual)), scattering)
            return Domain(kind, of, int(kind == "lengths"), ignored)
        return None

    def _doubled(self, names: Iterable[str]) -> dict[str, int]:
        return {**self._sizes, **{name: 2 * self._sizes[name] for name in names}}

    def _follows(self, of: Size) -> bool:
        """Whether the bound moves with that size and its equals."""
        size = self._sizes[of.names[0]] if of.names else 0
        sizes = self._doubled(name for name in self._sizes if self._sizes[name] == size)
        return bool(size and self.kind_at(int(of.at(sizes)), sizes))

    def settled(self, domain: Domain) -> tuple[Domain, list[list[str]]]:
        """Sizes may be equal by chance. The dimensions that bound it are those that move it. Also
        gives those that do so only together, such as the pages of keys and those of values."""
        assert domain.of is not None
        size = int(domain.of.at(self._sizes))
        grown = [self._doubled([n]) for n in self._sizes if self._prober.runs(self._doubled([n]))]
        if all(self.kind_at(int(domain.of.at(sizes)), sizes) for sizes in grown):
            return domain, []

        def moves(names: list[str]) -> bool:
            return bool(names and self.kind_at(2 * size, self._doubled(names)))

        factors = [[name] for name in self._sizes if moves([name])]
        for value in sorted(set(self._sizes.values())):
            equals = [n for n in self._sizes if self._sizes[n] == value and [n] not in factors]
            if len(equals) > 1 and moves(equals):
                for name in list(equals):
                    fewer = [each for each in equals if each != name]
                    equals = fewer if moves(fewer) else equals
                factors.append(equals)
        of = math.prod((Size.of(names[0]) for names in factors), start=ONE)
        rest = size / of.at(self._sizes)
        of = of * rest if rest.denominator == 1 else Size.of(size)
        return dataclasses.replace(domain, of=of), [names for names in factors if len(names) > 1]

    def may_be_empty(self, domain: Domain) -> bool:
        """Whether an example has an empty sequence, or the reference gives numbers for one."""
        assert domain.of is not None
        name, is_cut = self._input.name, domain.kind in CUTS
        rises = domain.kind in ("offsets", "ends")
        if any((t.diff() if rises else t).eq(0).any() for t in self._tensors):
            return True
        usual, tensor = self._prober.results(self._sizes), self._prober.values(self._sizes)[name]
        if is_cut:
            emptied = cut(domain, self._sizes, list(tensor.shape), empty=True).to(tensor, copy=True)
            results = (
                None
                if torch.equal(emptied, tensor)
                else self._prober.results(self._sizes, **{name: emptied})
            )
        else:  # x[n - 1] takes a length of 0 for the whole
            results = self._results(self._sizes, 0)
            results = (
                None
                if are_same(results, self._results(self._sizes, int(domain.of.at(self._sizes))))
                else results
            )
        return bool(usual and results) and count_of(results or {}, torch.isnan) <= count_of(
            usual or {}, torch.isnan
        )
