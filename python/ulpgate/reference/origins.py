"""Which elements of a reference's results are copies, and of what.

Beside an exact replay, every element of a source gets a tag, and the steps that only copy are run
on the tags. A source is an input, or an output of a step that decides on codes or indices.
"""

import bisect
import dataclasses
import math
from collections.abc import Iterator

import torch

from ulpgate.reference import nests
from ulpgate.reference.replay import Replay, Shared
from ulpgate.reference.tape import Step, Storage, Tape, Trait, View, flat_results

_FIRST_TAG = 2.0**40 + 0.25  # no constant of a reference's is a tag


@dataclasses.dataclass
class Source:
    view: View  # its elements are tagged in their order
    number: int | None  # of the step that gives it; None for the whole storage of an input
    is_shuffled: bool = False  # whether its elements have since been sorted


@dataclasses.dataclass
class Copies:
    """Of one source in one result, both taken as flat."""

    source: Source
    to: torch.Tensor
    of: torch.Tensor


class Origins:
    """Raises what a replay raises."""

    def __init__(self, tape: Tape, shared: Shared) -> None:
        self._tape, self._sources, self._starts = tape, list[Source](), [0]
        self._tags: dict[Storage, torch.Tensor] = {}  # flat; NaN for what is no copy
        self._replay = Replay(None, shared, self._follow)
        self._replay.play(tape)

    def copies_in(self, name: str) -> Iterator[Copies]:
        view = self._tape.results[name]
        places = (self._read(view) - _FIRST_TAG).flatten()
        to = ((places >= 0) & (places.frac() == 0)).nonzero()[:, 0]
        places, order = places[to].long().sort()
        start = 0
        while start < len(places):
            index = bisect.bisect_right(self._starts, int(places[start])) - 1
            first, after = self._starts[index : index + 2]
            end = int(torch.searchsorted(places, after))
            yield Copies(self._sources[index], to[order[start:end]], places[start:end] - first)
            start = end

    def first_bits(self, name: str) -> tuple[torch.Tensor, torch.Tensor]:
        """Which elements of a result are copies of an input's, and the bits that those had."""
        view = self._tape.results[name]
        is_copy = self._read(view).new_zeros(math.prod(view.shape), dtype=torch.bool)
        bits = nests.bits_of(is_copy.new_zeros(len(is_copy), dtype=view.dtype))
        for copies in self.copies_in(name):
            first = copies.source.view.storage.source
            if copies.source.number is None and first is not None:
                is_copy[copies.to] = True
                bits[copies.to] = nests.bits_of(first).to(bits.device)[copies.of]
        return is_copy.view(view.shape), bits.view(view.shape)

    def kept_in(self, name: str) -> torch.Tensor:
        """Which elements of a result are those that an input of its shape had in their places."""
        view = self._tape.results[name]
        kept = self._read(view).new_zeros(math.prod(view.shape), dtype=torch.bool)
        for copies in self.copies_in(name):
            for given in self._tape.inputs.values():
                if (given.storage, given.shape) == (copies.source.view.storage, view.shape):
                    places = torch.arange(given.storage.size, device=kept.device)
                    places = places.as_strided(given.shape, given.strides, given.offset).flatten()
                    kept[copies.to] |= places[copies.to] == copies.of
        return kept.view(view.shape)

    def _new_tags(self, source: Source) -> torch.Tensor:
        count, device = math.prod(source.view.shape), self._replay.place(source.view.storage.device)
        tags = torch.arange(count, dtype=torch.float64, device=device) + self._starts[-1]
        self._sources.append(source)
        self._starts.append(self._starts[-1] + count)
        return (tags + _FIRST_TAG).view(source.view.shape)

    def _read(self, view: View) -> torch.Tensor:
        """To be written too."""
        storage, device = view.storage, self._replay.place(view.storage.device)
        if storage not in self._tags and storage.source is not None:
            whole = View(storage, storage.dtype, (len(storage.source),), (1,), 0, False, False)
            self._tags[storage] = self._new_tags(Source(whole, None))
        tags = self._tags.get(storage)
        if tags is None or len(tags) < storage.size:
            tags = torch.full((storage.size,), math.nan, dtype=torch.float64, device=device)
            self._tags[storage] = tags
        if view.dtype.itemsize != storage.dtype.itemsize or view.conjugated or view.negated:
            return torch.full(view.shape, math.nan, dtype=torch.float64, device=device)
        return tags.as_strided(view.shape, view.strides, view.offset)

    def _follow(self, replay: Replay, step: Step, number: int) -> None:
        outputs, copied = step.outputs(), self._copied(replay, step)
        for i, view in enumerate(outputs):
            tags = self._read(view)
            if i < len(copied):
                new = copied[i].expand(view.shape)
            elif view.storage.traits & Trait.DISCRETE:
                new = self._new_tags(Source(view, number))
            else:
                new = tags.new_full((), math.nan).expand(view.shape)
            nests.write(tags, new)
            if view.dtype.itemsize != view.storage.dtype.itemsize:
                self._tags[view.storage].fill_(math.nan)
        for view in (*step.operands, *outputs):
            if view.storage.last_use == number:
                self._tags.pop(view.storage, None)

    def _copied(self, replay: Replay, step: Step) -> list[torch.Tensor]:
        """The tags of the step's first outputs, if those are copies."""
        operator, operands, selectors = step.operator, step.operands, step.selectors()
        if operator.casts and not step.quantises:
            source, target = operands[-1], step.outputs()[0]
            device = replay.place(target.storage.device)
            keeps = source.dtype == target.dtype or (
                source.storage.traits & Trait.DISCRETE
                and (replay.read(source).to(device) == replay.read(target)).all()
            )
            alone = len(step.outputs()) == 1
            return [self._read(source).to(device, copy=True)] if keeps and alone else []
        if operator.name == "sort" and operands[0].storage.traits & Trait.PLACES:
            return [self._sorted(replay, step)]
        moves = operator.copies or (operator.kind == "scatter" and not step.rounds)
        if not moves or _combines(step):
            return []
        if any(operands[i].storage.traits & Trait.AFTER_CHOICE for i in selectors):
            return []  # rounding could have put another element there
        given = [
            replay.read(view) if i in selectors else self._read(view).clone()
            for i, view in enumerate(operands)
        ]
        return flat_results(replay.call(step, given))

    def _sorted(self, replay: Replay, step: Step) -> torch.Tensor:
        tags = self._read(step.operands[0])
        places = (tags[tags >= _FIRST_TAG] - _FIRST_TAG).long()
        starts = torch.tensor(self._starts, device=places.device)
        for index in torch.unique(torch.searchsorted(starts, places, right=True)).tolist():
            self._sources[index - 1].is_shuffled = True
        return tags.gather(step.named().get("dim", -1), replay.read(step.outputs()[1]))


def _combines(step: Step) -> bool:
    """As a scatter that adds integers does, or keeps the largest."""
    named = step.named()
    return "add" in step.operator.name or bool(named.get("accumulate") or named.get("reduce"))
