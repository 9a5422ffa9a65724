"""Sizes as polynomials in the named dimensions, and numbers recognised as formulas of them.

A reference is run on real tensors, so `math.sqrt(x.shape[-1])` reaches the trace as a plain number.
It is run at several sizes, and a number that changes with them is given the formula that fits.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction

from ulpgate.tracing.refusal import Refusal

Term = tuple[tuple[str, ...], Fraction]  # the names that are multiplied, and a coefficient


@dataclass(frozen=True)
class Size:
    terms: tuple[Term, ...]

    @staticmethod
    def of(value: Size | str | int | Fraction) -> Size:
        if isinstance(value, Size):
            return value
        if isinstance(value, str):
            return Size((((value,), Fraction(1)),))
        return _collect([((), Fraction(value))])

    def __add__(self, other: Size | int) -> Size:
        return _collect(self.terms + Size.of(other).terms)

    def __mul__(self, other: Size | int | Fraction) -> Size:
        return _collect((a + b, c * d) for a, c in self.terms for b, d in Size.of(other).terms)

    def __sub__(self, other: Size | int) -> Size:
        return self + Size.of(other) * -1

    def over(self, other: Size) -> Size | None:
        """The quotient, if long division leaves nothing."""
        quotient, rest = Size(()), self
        while rest.terms:
            (names, top), (divisors, bottom) = rest.terms[0], other.terms[0]
            if Counter(divisors) - Counter(names):
                return None
            step = _collect(
                [(tuple((Counter(names) - Counter(divisors)).elements()), top / bottom)]
            )
            quotient, rest = quotient + step, rest - step * other
        return quotient

    def at(self, sizes: Mapping[str, int]) -> Fraction:
        return sum((c * math.prod(sizes[n] for n in names) for names, c in self.terms), Fraction())

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys(name for names, _ in self.terms for name in names))

    def __str__(self) -> str:
        texts = []
        for names, c in self.terms:
            factors = [str(abs(c.numerator))] if abs(c.numerator) != 1 or not names else []
            below = f"/{c.denominator}" if c.denominator > 1 else ""
            texts.append("+-"[c < 0] + "*".join([*factors, *names]) + below)
        return "".join(texts).removeprefix("+") or "0"


ONE = Size((((), Fraction(1)),))


def _collect(terms: Iterable[Term]) -> Size:
    totals: dict[tuple[str, ...], Fraction] = {}
    for names, coefficient in terms:
        key = tuple(sorted(names))
        totals[key] = totals.get(key, Fraction()) + coefficient
    order = sorted(totals, key=lambda names: (-len(names), names))
    return Size(tuple((names, totals[names]) for names in order if totals[names]))


@dataclass(frozen=True)
class Formula:
    """A coefficient times powers of sizes, or times the logarithm of those."""

    coefficient: float
    powers: tuple[tuple[Size, float], ...]
    logarithm: bool = False

    def at(self, sizes: Mapping[str, int]) -> float:
        product = math.prod(float(size.at(sizes)) ** power for size, power in self.powers)
        return float(self.coefficient * (math.log(product) if self.logarithm else product))


class Fitter:
    """`runs` are the sizes to trace at: a base, each dimension changed alone, and two checks."""

    def __init__(self, multiples: Mapping[str, int]) -> None:
        self._names, count = list(multiples), len(multiples)
        base = {name: 3 + i for i, name in enumerate(multiples)}
        runs = [base, *(base | {name: base[name] + 3} for name in multiples)]
        runs.append({name: 2 + count - i + (2 * i == count - 1) for i, name in enumerate(base)})
        runs.append({name: size + 5 - i % 2 for i, (name, size) in enumerate(base.items())})
        self.runs = [{name: size * multiples[name] for name, size in run.items()} for run in runs]
        self._sums: dict[Size, None] = {}  # those seen so far, which may be factors of others
        self._known: dict[tuple[int, ...], Size] = {}

    def size(self, values: Sequence[int]) -> Size:
        key = tuple(values)
        if key not in self._known:
            for size in self._polynomials(values):
                if all(size.at(run) == value for run, value in zip(self.runs, values, strict=True)):
                    break
            else:
                raise self._unknown(values)
            self._known[key] = size
            if len(size.terms) > 1:
                self._sums[size] = None
        return self._known[key]

    def formula(self, values: Sequence[float]) -> Formula:
        if all(value and math.isfinite(value) for value in values):
            for shape in self._formulas(values):
                found = Formula(values[0] / shape.at(self.runs[0]), shape.powers, shape.logarithm)
                pairs = zip(self.runs, values, strict=True)
                errors = [abs(found.at(run) / value - 1) for run, value in pairs]
                if max(errors) < 3e-7:  # the number may have been through a float32
                    return found
        raise self._unknown(values)

    def _polynomials(self, values: Sequence[int]) -> Iterator[Size]:
        base, linear = self.runs[0], Size.of(values[0])
        for name, run, value in zip(self._names, self.runs[1:], values[1:], strict=False):
            slope = Fraction(value - values[0], run[name] - base[name])
            linear += (Size.of(name) - base[name]) * slope
        yield linear
        for factor in [ONE, *self._sums] if all(values) else []:
            if all(divisors := [factor.at(run) for run in self.runs]):
                rest = [float(value / d) for value, d in zip(values, divisors, strict=True)]
                for size, power in self._powers(rest):
                    for _ in range(round(power)):
                        factor *= size
                yield factor * (values[0] / factor.at(base))

    def _formulas(self, values: Sequence[float]) -> Iterator[Formula]:
        yield Formula(1, tuple(self._powers(values)))
        named = [Size.of(name) for name in self._names]
        for size in [*self._sums, *(name + step for name in named for step in (-1, 1))]:
            if all(size.at(run) > 0 for run in self.runs):
                for power in (1, -1, 0.5, -0.5):
                    pairs = zip(self.runs, values, strict=True)
                    rest = [value / float(size.at(run)) ** power for run, value in pairs]
                    yield Formula(1, ((size, power), *self._powers(rest)))
        for size in named:
            yield Formula(1, ((size, 1),), logarithm=True)

    def _powers(self, values: Sequence[float]) -> Iterator[tuple[Size, float]]:
        for name, run, value in zip(self._names, self.runs[1:], values[1:], strict=False):
            power = math.log(abs(value / values[0])) / math.log(run[name] / self.runs[0][name])
            if rounded := round(power * 12) / 12:
                yield Size.of(name), rounded

    def _unknown(self, values: Sequence[float]) -> Refusal:
        return Refusal(
            f"a number here follows the sizes by no formula that can be traced: it is {values[0]} "
            f"at {describe(self.runs[0])} and {values[-1]} at {describe(self.runs[-1])}"
        )


def describe(sizes: Mapping[str, int]) -> str:
    return ", ".join(f"{name}={size}" for name, size in sizes.items())
