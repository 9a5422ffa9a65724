"""Makes replays take the kernel's choices: the codes and indices that it returns.

A kernel that picks another of two nearly equal experts, or rounds to the next code, is right if
rounding could do that. What it computes next must then be right for the choice that it made. So a
replay goes on from the kernel's choice, and gives its own as that result, to judge the kernel's by.
"""

import dataclasses
import math
from collections.abc import Mapping
from typing import Any

import torch

from ulpgate.reference import codes, native, nests
from ulpgate.reference.origins import Copies, Origins, Source
from ulpgate.reference.replay import Replay
from ulpgate.reference.tape import Step, Tape, Trait, View, is_code

# Each gives indices along one axis, of the elements that have certain ranks there.
_RANKING = ("topk", "sort", "max", "min", "argmax", "argmin", "kthvalue", "median", "nanmedian")
# A sample that closes this much of the gap between two scores shows that rounding could close it.
_NEARLY = 0.8


def names_in(tape: Tape) -> list[str]:
    """The results that are choices, if following them could make a difference."""
    views = {n: v for n, v in tape.results.items() if isinstance(v, View)}
    after = {n: v for n, v in views.items() if v.storage.traits & Trait.AFTER_CHOICE}
    names = [name for name, view in after.items() if is_code(view.dtype)]
    return (
        names
        if len(after) > 1 or any(after[n].storage.traits & Trait.PLACES for n in names)
        else []
    )


@dataclasses.dataclass
class _Choice:
    """One output of one step."""

    source: Source
    step: Step
    taken: torch.Tensor  # by the kernel, as flat float64
    is_given: torch.Tensor  # whether the kernel returns each
    gaps: torch.Tensor | None = None  # in the exact replay, from each rank's score to the taken one
    rivals: torch.Tensor | None = None  # the index that has each rank there
    exact: torch.Tensor | None = None

    @property
    def ranks(self) -> bool:
        """Whether it is the indices of a selection, and their ranks are known."""
        step, source = self.step, self.source
        if step.operator.name not in _RANKING or not step.operands[0].shape:
            return False
        is_indices = codes.gives_places(step, step.outputs()[step.outputs().index(source.view)])
        return is_indices and (not source.is_shuffled or bool(self.is_given.all()))


class Choices:
    """Of one kernel. `given` has its results, where the replays' are and in their shapes."""

    def __init__(self, tape: Tape, origins: Origins, given: Mapping[str, torch.Tensor]) -> None:
        self._at: dict[int, list[_Choice]] = {}
        self._copies: dict[str, list[tuple[Copies, _Choice]]] = {}
        self.places: set[str] = set()  # the results whose every index is judged by its score
        for name, values in given.items():
            found = [(c, n) for c in origins.copies_in(name) if (n := c.source.number) is not None]
            pairs = [(c, self._choice(c.source, tape.steps[n], n, values)) for c, n in found]
            for copies, choice in pairs:
                choice.taken[copies.of] = values.flatten()[copies.to].double()
                choice.is_given[copies.of] = True
            self._copies[name] = pairs
        for name, pairs in self._copies.items():
            if pairs and all(choice.ranks for _, choice in pairs):
                self.places.add(name)

    def _choice(self, source: Source, step: Step, number: int, like: torch.Tensor) -> _Choice:
        choices = self._at.setdefault(number, [])
        if not any(choice.source is source for choice in choices):
            taken = like.new_zeros(math.prod(source.view.shape), dtype=torch.float64)
            choices.append(_Choice(source, step, taken, taken.bool()))
        return next(choice for choice in choices if choice.source is source)

    def following(self, is_exact: bool) -> "Following":
        """For one replay. The exact one comes first."""
        return Following(self._at, self._copies, is_exact)


class Following:
    def __init__(
        self,
        at: Mapping[int, list[_Choice]],
        copies: Mapping[str, list[tuple[Copies, _Choice]]],
        is_exact: bool,
    ) -> None:
        self._at, self._copies, self._is_exact = at, copies, is_exact
        self._own: dict[int, tuple[torch.Tensor, torch.Tensor]] = {}  # and where they differ

    def __call__(self, replay: Replay, step: Step, number: int) -> None:
        for choice in self._at.get(number, ()):
            place = choice.step.outputs().index(choice.source.view)
            if step.op is not choice.step.op:  # a value reached Python, and led elsewhere
                continue
            values = replay.read(step.outputs()[place])
            if values.shape != choice.source.view.shape:
                continue
            if choice.ranks:
                own = self._rank(replay, step, choice)
            elif choice.source.view.storage.traits & Trait.PLACES:
                continue  # nothing says what range they have
            else:
                own = values.flatten().to(torch.float64, copy=True)
                taken = choice.taken.where(choice.is_given, own).view(values.shape)
                nests.write(values, taken)
            self._own[id(choice)] = own, own != choice.taken

    def _rank(self, replay: Replay, step: Step, choice: _Choice) -> torch.Tensor:
        """Takes the kernel's indices. Gives them back where this replay could have chosen them."""
        named, outputs = step.named(), [replay.read(view) for view in step.outputs()]
        scores, axis = replay.read(step.operands[0]).double(), named.get("dim", -1)
        if step.operator.name.startswith("arg") and named.get("dim") is None:
            scores, axis = scores.flatten(), 0
        shape = list(scores.shape)
        shape[axis] = outputs[-1].shape[axis] if step.operator.name in ("topk", "sort") else 1
        own, wanted = outputs[-1].reshape(shape).clone(), choice.taken.view(shape)
        taken = wanted.clamp(0, scores.shape[axis] - 1).long()
        if not choice.is_given.all():
            is_given = choice.is_given.view(shape)
            taken = _completed(taken, is_given, own, scores, axis)
            wanted = wanted.where(is_given, taken)
        is_valid = (taken == wanted) & ~_repeated(taken, axis)

        order, in_place = None, own
        if choice.source.is_shuffled or named.get("sorted") is False:
            falls = named.get("largest", True) if "k" in named else named.get("descending", False)
            order = scores.gather(axis, taken).argsort(dim=axis, descending=falls, stable=True)
            own = _paired(taken, own, scores, axis, falls)
        theirs, ours = scores.gather(axis, taken), scores.gather(axis, own)
        gaps = (theirs - ours).masked_fill_((theirs == ours) | (theirs.isnan() & ours.isnan()), 0)

        if self._is_exact:
            choice.gaps, choice.rivals = gaps, own
            could = (gaps == 0) & (not named.get("stable"))
        else:
            could = _closes(gaps, choice.gaps, bool(named.get("stable")))
            if choice.gaps is not None and choice.rivals is not None:
                could |= _is_in_noise(theirs - scores.gather(axis, choice.rivals), choice.gaps)
        right = in_place if choice.source.is_shuffled else own.where(is_valid, in_place)
        could |= own == taken
        judged = wanted.where(could & is_valid, right if choice.exact is None else choice.exact)
        choice.exact = judged if self._is_exact else choice.exact

        if order is not None and named.get("sorted") is not False:
            taken, theirs = taken.gather(axis, order), theirs.gather(axis, order)
        for output, values in zip(outputs[::-1], (taken, theirs), strict=False):
            output.copy_(values.reshape(output.shape))
        return judged.flatten()

    def finish(self, results: dict[str, Any]) -> dict[str, Any]:
        """Puts the replay's own choices in place of the kernel's."""
        for name, pairs in self._copies.items():
            if not torch.is_tensor(results.get(name)):
                continue
            values = results[name].view(native.as_bytes(results[name].dtype))
            values = values.clone(memory_format=torch.contiguous_format)
            for copies, choice in pairs:
                if id(choice) in self._own and values.numel() > copies.to.max():
                    own, differs = (each[copies.of] for each in self._own[id(choice)])
                    values.view(-1)[copies.to[differs]] = own[differs].to(values.dtype)
            results[name] = values
        return results


def _completed(
    taken: torch.Tensor, is_given: torch.Tensor, own: torch.Tensor, scores: torch.Tensor, axis: int
) -> torch.Tensor:
    """Fills the ranks that the kernel does not return with our own other indices, in order."""
    uses = torch.zeros_like(scores).scatter_add_(axis, taken, is_given.double())
    others = own.gather(axis, uses.gather(axis, own).clamp(max=1).argsort(dim=axis, stable=True))
    return taken.where(is_given, others.gather(axis, ((~is_given).cumsum(axis) - 1).clamp(min=0)))


def _paired(
    taken: torch.Tensor, own: torch.Tensor, scores: torch.Tensor, axis: int, falls: bool
) -> torch.Tensor:
    """For indices in any order: each one itself if we have it too, and otherwise one of ours that
    they lack, the best for the best. By rank, one wrong index would put the blame on right ones."""

    def unshared_first(indices: torch.Tensor, others: torch.Tensor) -> list[torch.Tensor]:
        is_shared = torch.zeros_like(scores, dtype=torch.bool).scatter_(axis, others, True)
        is_shared = is_shared.gather(axis, indices)
        order = scores.gather(axis, indices).argsort(dim=axis, descending=falls, stable=True)
        order = order.gather(axis, is_shared.gather(axis, order).argsort(dim=axis, stable=True))
        return [order, is_shared]

    (theirs, is_shared), (ours, _) = unshared_first(taken, own), unshared_first(own, taken)
    return taken.where(is_shared, own.scatter(axis, theirs, own.gather(axis, ours)))


def _repeated(indices: torch.Tensor, axis: int) -> torch.Tensor:
    if indices.shape[axis] == 1:
        return torch.zeros_like(indices, dtype=torch.bool)
    rising, order = indices.movedim(axis, -1).sort()
    same = rising[..., 1:] == rising[..., :-1]
    pad = torch.nn.functional.pad
    found = pad(same, (1, 0)) | pad(same, (0, 1))
    return found.scatter(-1, order, found).movedim(-1, axis)


def _closes(gaps: torch.Tensor, exact: torch.Tensor | None, is_stable: bool) -> torch.Tensor:
    """Whether a sample's gaps show that the exact ones are within rounding. One that is infinite is
    that of a score which an earlier choice has masked."""
    if exact is None:
        return gaps == 0
    closed = gaps * exact.sign() <= (1 - _NEARLY) * exact.abs()
    at_tie = gaps != 0 if is_stable else torch.ones_like(closed)  # where only noise breaks one
    return at_tie.where(exact == 0, closed.where(exact.isfinite(), gaps.isfinite()))


def _is_in_noise(gaps: torch.Tensor, exact: torch.Tensor) -> torch.Tensor:
    """Whether the gap between the same two scores has moved by nearly its own size. Among many
    scores that are all within rounding, a given one may never come first in any sample."""
    moved = (gaps - exact).abs()
    return moved.isfinite() & (exact != 0) & (moved >= _NEARLY * exact.abs())
