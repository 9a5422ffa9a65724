"""Holds results against one case's reference: with samples that solutions share, and in pieces of
rows where float64 would not fit."""

import contextlib
import dataclasses
import itertools
from collections.abc import Callable, Iterator
from typing import Any

import torch

from ulpgate.checking import CannotRun
from ulpgate.reference import choices, native
from ulpgate.reference.calls import Outcome
from ulpgate.reference.engine import EAGER, WRONG, Reference, Verdict
from ulpgate.reference.verdicts import breach_of
from ulpgate.verifier.problem import Named

Verdicts = dict[str, Verdict]
Cut = dict[str, int]  # for each argument that has the results' rows, along which axis
_MOST_CUTS = 16  # that are tried


class Room:
    """Bytes for what is kept between solutions. Every solution meets the cases in one order, so
    nothing is evicted. One thing may take half of what is left."""

    def __init__(self, size: float) -> None:
        self._left = size

    def take(self, size: float) -> bool:
        fits = size <= self._left / 2
        self._left -= size * fits
        return fits


class Whole(Reference):
    """`function` takes the arguments by name, and names its results."""

    def __init__(
        self,
        function: Callable[[Named], Named],
        model: torch.nn.Module | None,
        arguments: Named,
        room: Room,
    ) -> None:
        def reference(**given: Any) -> list[Any]:
            returned = function(given)
            self._returned = list(returned)
            return list(returned.values())

        self._room = room
        self._kept: dict[bytes, dict[str, Any]] = {}
        super().__init__(reference, (), arguments, kernel=model)
        # A model's own state, such as a norm's running mean, is not asked of a solution.
        self._written = {n: t for n, t in self.call.arguments.items() if n in self.in_place}
        self._names = dict(zip(self._returned, self.tape.results, strict=False))
        self._names |= {name: name for name in self._written}
        self.require_all_seen(with_evidence=True)

    def evaluate(
        self, sample: native.Sample | None, taken: choices.Choices | None = None
    ) -> dict[str, Any]:
        if sample is None or taken is not None:
            return super().evaluate(sample, taken)
        if (results := self._kept.get(bytes(sample))) is None:
            results = super().evaluate(sample)
            if self._room.take(sum(r.nbytes for r in results.values() if torch.is_tensor(r))):
                self._kept[bytes(sample)] = results
        return dict(results)

    def verdicts(self, results: Named, retyped: dict[str, torch.dtype]) -> Verdicts:
        """`results` has what was returned, and the arguments that were changed."""
        given = self._written | results
        theirs = {inner: given[name] for name, inner in self._names.items() if name in given}
        dtypes = {self._names[name]: dtype for name, dtype in retyped.items()}
        found = self.judge(Outcome(theirs, [], {}, []), set(self._names.values()), dtypes)
        return {name: found[inner] for name, inner in self._names.items() if inner in found}


class Infinities:
    """A reference on arguments that have an infinity. Right formulas differ there, as x * (x > 0)
    is NaN where relu(x) is 0. So only the reference's infinities are asked for, and NaN will do:
    a number, or the other sign, would hide an overflow from whoever looks for one."""

    def __init__(self, shipped: Named) -> None:
        self._shipped = shipped

    def verdicts(self, results: Named, retyped: dict[str, torch.dtype]) -> Verdicts:
        found = {}
        for name, wanted in self._shipped.items():
            got = results.get(name)
            if not torch.is_tensor(got) or got.shape != wanted.shape:
                found[name] = Verdict(
                    WRONG, remark=f"it is not a tensor of shape {tuple(wanted.shape)}"
                )
            elif (hidden := wanted.isinf() & ~got.isnan() & (got != wanted)).any():
                ours, exact = (t.where(hidden, 0).double().contiguous() for t in (got, wanted))
                spread = native.Spread(ours, exact, wanted.dtype, needs_nan=False)
                found[name] = Verdict(WRONG, tuple(wanted.shape), breach=breach_of(spread))
            else:
                found[name] = Verdict(EAGER)  # which is no evidence of a tier
        return found


def _rows(values: Named, cut: Cut, start: int, count: int) -> Named:
    return values | {n: values[n].narrow(axis, start, count).clone() for n, axis in cut.items()}


def _cuts(arguments: Named, rows: int) -> Iterator[Cut]:
    shapes = {name: value.shape for name, value in arguments.items() if torch.is_tensor(value)}
    batched = [name for name, shape in shapes.items() if shape[:1] == (rows,)]
    for count in range(len(batched), 0, -1):
        yield from (dict.fromkeys(names, 0) for names in itertools.combinations(batched, count))
    for name, shape in shapes.items():
        yield from ({name: axis} for axis, size in enumerate(shape) if axis and size == rows)


def _moved(verdict: Verdict, start: int, count: int, rows: int) -> Verdict:
    """A piece's verdict, with the indices of the whole."""
    if not (breach := verdict.breach):
        return verdict
    box = [(first + start, last + start) for first, last in breach.box[:1]] + breach.box[1:]
    index, shape = (breach.index[0] + start, *breach.index[1:]), (rows, *breach.shape[1:])
    breach = dataclasses.replace(breach, index=index, box=box, shape=shape)
    return dataclasses.replace(verdict, breach=breach, remark=f"in rows {start}:{start + count}")


class Pieces:
    """A reference whose results' rows do not depend on each other."""

    def __init__(
        self, open_: Callable[[Named], Whole], arguments: Named, shipped: Named, share: float
    ) -> None:
        """`shipped` has the results of a plain run of it all, of which `share` fits at once.
        Raises CannotRun if there is no way to cut it."""
        self._open, self._arguments, self._shipped = open_, arguments, shipped
        lengths = {tuple(getattr(value, "shape", ()))[:1] for value in shipped.values()}
        self._length = max(lengths.pop(), default=0) if len(lengths) == 1 else 0
        self._step = max(int(self._length * share), 1)
        self.count = -(-self._length // self._step)
        cuts = itertools.islice(_cuts(arguments, self._length), _MOST_CUTS * (self._length > 1))
        if not (cut := next(filter(self._is_sound, cuts), None)):
            raise CannotRun("its rows cannot be judged apart")
        self._cut = cut

    def _is_sound(self, cut: Cut) -> bool:
        """Whether the first and the last rows of the whole run are right for those rows alone."""
        count = min(2, self._length // 2)
        with contextlib.suppress(CannotRun):
            for start in (0, self._length - count):
                piece = self._open(_rows(self._arguments, cut, start, count))
                results = _rows(self._shipped, dict.fromkeys(self._shipped, 0), start, count)
                tier = max(verdict.tier for verdict in piece.verdicts(results, {}).values())
                if tier == WRONG or tier > max(EAGER, self._tier_alone(piece, tier)):
                    return False
            return True
        return False

    @staticmethod
    def _tier_alone(piece: Whole, beside: int) -> int:
        if beside <= EAGER:
            return beside
        return max(verdict.tier for verdict in piece.judge(piece.run_as_shipped()).values())

    def verdicts(self, results: Named, retyped: dict[str, torch.dtype]) -> Verdicts:
        """Each result's worst piece, or else one that decided something."""
        found = {
            name: Verdict(WRONG, remark=f"it is not a tensor of shape {tuple(wanted.shape)}")
            for name, wanted in self._shipped.items()
            if getattr(results.get(name), "shape", None) != wanted.shape
        }
        for start in range(0, self._length, self._step):
            if any(verdict.tier == WRONG for verdict in found.values()):
                break
            count = min(self._step, self._length - start)
            given = {name: results[name][start : start + count] for name in self._shipped}
            piece = self._open(_rows(self._arguments, self._cut, start, count))
            for name, verdict in piece.verdicts(given, retyped).items():
                rivals = [
                    _moved(verdict, start, count, self._length),
                    *filter(None, [found.get(name)]),
                ]
                found[name] = max(rivals, key=lambda each: (each.tier, each.is_evidence))
            del piece
        return found
