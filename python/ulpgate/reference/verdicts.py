"""Takes results through the tiers, with as few samples as C asks for, and says how each stands."""

import dataclasses
import math
from collections.abc import Callable, Container, Iterable, Mapping
from typing import NamedTuple

import torch

from ulpgate.checking import CannotRun
from ulpgate.reference import native
from ulpgate.reference.replay import Unfinished

FUSED, EAGER, LOSSY, WRONG = range(4)


class Sampler(NamedTuple):
    describe: Callable[[int, int], native.Sample]  # from a tier and an index
    run: Callable[[native.Sample], Callable[[str], torch.Tensor | None]]  # gives each result once
    run_plainly: Callable[
        [], Callable[[str], torch.Tensor | None]
    ]  # the reference, in plain.py's way


@dataclasses.dataclass
class Breach:
    """How a result leaves the `eager` budgets."""

    standing: native.Standing
    shape: tuple[int, ...]  # with a last axis for the parts of complex numbers and long integers
    index: tuple[int, ...]  # of the worst element
    got: float
    exact: float
    budget: float
    box: list[tuple[int, int]]  # along each axis, the first and last index that is over budget
    of_copies: bool = False  # whether these are elements that the reference leaves alone, or copies


@dataclasses.dataclass
class Verdict:
    tier: int
    shape: tuple[int, ...] = ()
    standing: native.Standing | None = None  # in that tier; None if no values were compared
    breach: Breach | None = None
    remark: str | None = None  # a fault that is not one of values, or why nothing was decided
    is_zero: bool = False  # whether the exact result is all zeros

    @property
    def is_evidence(self) -> bool:
        """Whether the result could be told from zeros, in its tier."""
        return self.tier == WRONG or bool(self.standing and self.standing.evidence)


def award(
    spreads: Mapping[str, native.Spread],
    sampler: Sampler,
    beside: Mapping[str, float],
    put_off: Container[str],
    hasty: bool,
) -> dict[str, Verdict]:
    """`beside` has the gradients, as for ug_spread_open(). Those `put_off` try `eager` first, and
    in haste all do, since they are likely to fail it."""

    def try_tier(tier: int, names: Iterable[str]) -> None:
        tried = {name: spreads[name] for name in names}
        for name, spread in tried.items():
            spread.open(tier, beside.get(name, 0))
        sample(tier, tried, sampler)
        passed.update((n, s.copy_standing()) for n, s in tried.items() if s.has_passed)

    passed = {name: s.copy_standing() for name, s in spreads.items() if s.has_passed}
    rounded = [name for name in spreads if name not in passed]
    try_tier(FUSED, [] if hasty else [name for name in rounded if name not in put_off])
    try_tier(EAGER, spreads.keys() - passed.keys())
    again = [name for name in rounded if name in passed and (hasty or name in put_off)]
    try_tier(FUSED, [name for name in again if name not in put_off or passed[name].blind > 0.25])
    breaches = {name: breach_of(spread) for name, spread in spreads.items() if name not in passed}
    as_pytorch = _pass_with_pytorch({name: spreads[name] for name in breaches}, sampler)
    try_tier(LOSSY, breaches)
    for name in as_pytorch.keys() & passed.keys():  # past `lossy`, PyTorch's own may be a fault
        passed[name] = as_pytorch[name]
        del breaches[name]
    verdicts = {}
    for name, spread in spreads.items():
        standing = passed.get(name) or spread.copy_standing()
        tier = standing.tier if name in passed else WRONG
        verdicts[name] = Verdict(tier, tuple(spread.exact.shape), standing, breaches.get(name))
        verdicts[name].is_zero = standing.size == 0 and not standing.undecided
    return verdicts


def _pass_with_pytorch(
    spreads: Mapping[str, native.Spread], sampler: Sampler
) -> dict[str, native.Standing]:
    """Takes the reference's own run in float32 as the last sample of `eager`. That is right by
    definition, and no noise foresees every algorithm, such as a pivot's or a long sum's."""
    result_of = sampler.run_plainly() if spreads else None
    for name, spread in spreads.items():
        if result_of and (values := result_of(name)) is not None:
            spread.observe_real(values)
    return {name: spread.copy_standing() for name, spread in spreads.items() if spread.has_passed}


def sample(tier: int, spreads: Mapping[str, native.Spread], sampler: Sampler) -> None:
    """Until each has passed or failed."""
    index, failure = 0, None
    while any(spread.standing.state == native.OPEN for spread in spreads.values()):
        which, result_of = sampler.describe(tier, index), None
        try:
            result_of = sampler.run(which)
        except Unfinished as error:  # the noise took an operand out of its domain
            failure = error
        for name, spread in spreads.items():
            if not spread.has_passed:
                spread.observe(which, result_of(name) if result_of else None)
        index += 1
    if tier == EAGER and any(
        s.standing.state == native.FAILED and s.standing.samples < index / 4
        for s in spreads.values()
    ):
        raise CannotRun(
            "no budget can be sampled, since rounding makes the reference fail or change "
            f"its shapes{f': {failure}' if failure else ''}"
        )


def of_copies(spread: native.Spread, spoilt: torch.Tensor) -> Verdict:
    """For elements that should have kept their bits, and have not."""
    exact, shape = spread.exact, tuple(spread.exact.shape)
    strict = native.Spread(spread.got.where(spoilt, exact), exact, torch.int64, needs_nan=True)
    if strict.has_passed:
        first = tuple(spoilt.nonzero()[0].tolist())
        remark = f"the reference leaves {list(first)} alone or copies it, and the kernel changes "
        return Verdict(WRONG, shape, remark=remark + "the sign of its 0 or the bits of its NaN")
    breach = dataclasses.replace(breach_of(strict), of_copies=True)
    return Verdict(WRONG, shape, breach.standing, breach)


def breach_of(spread: native.Spread) -> Breach:
    budgets, scores = spread.explain()
    shape, place = tuple(scores.shape), int(scores.argmax())
    index = tuple(place // math.prod(shape[axis + 1 :]) % size for axis, size in enumerate(shape))
    over, box = scores > 1, []
    for axis in range(over.dim() if spread.standing.outside else 0):
        places = over.movedim(axis, 0).reshape(shape[axis], -1).any(1).nonzero()
        box.append((int(places[0]), int(places[-1])))
    got, exact, budget = (float(tensor[index]) for tensor in (spread.got, spread.exact, budgets))
    return Breach(spread.copy_standing(), shape, index, got, exact, budget, box)
