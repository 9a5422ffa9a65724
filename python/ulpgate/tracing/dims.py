"""The named dimensions that an op's graphs share: the chosen ones, and those derived on demand."""

import math
from collections.abc import Collection, Iterable, Mapping
from typing import Any

from ulpgate.tracing import nodes
from ulpgate.tracing.nodes import Node
from ulpgate.tracing.outline import KINDS, Outline
from ulpgate.tracing.refusal import Refusal
from ulpgate.tracing.sizes import ONE, Formula, Size

MAX_DIMS, MAX_FACTOR, MAX_NAME = 16, 1024, 31


class Dims:
    def __init__(self, outline: Outline, multiples: Mapping[str, int]) -> None:
        """`multiples` are what the chosen sizes may be assumed to be multiples of."""
        self._multiples = multiples
        self.sizes = {name: Size.of(name) for name in outline.kinds}
        self.volumes: set[Size] = set()  # of the reference's own tensors, in elements
        self._entries: dict[str, dict[str, Any]] = {}
        for name, kind in outline.kinds.items():
            self._entries[name] = {"name": name, "kind": kind}
            if name in outline.passed:
                self._entries[name]["passed"] = True

    def of(self, size: Size, avoid: Collection[str] = ()) -> str:
        """A dimension of that size: a twin, if all that there are must be avoided."""
        same = [name for name, known in self.sizes.items() if known == size]
        for name in same:
            if name not in avoid:
                return name
        entry = {"kind": "times", "a": same[0], "factor": 1} if same else self._derive(size)
        stem = str(size).replace("*", "_x_").replace("+", "_plus_").replace("/", "_over_")
        name = stem = (f"n_{stem}" if stem[0].isdigit() else stem)[: MAX_NAME - 3]
        for number in range(2, len(self.sizes) + 3):
            if name in self.sizes:
                name = f"{stem}_{number}"
        self.sizes[name], self._entries[name] = size, {"name": name, **entry}
        return name

    def product(self, names: Iterable[str]) -> Size:
        return math.prod((self.sizes[name] for name in names), start=ONE)

    def is_whole(self, size: Size) -> bool:
        """Whether it is a positive integer in every case."""
        return bool(size.terms) and all(
            c > 0 and (c.denominator == 1 or self._divided(names, c.denominator))
            for names, c in size.terms
        )

    def is_negative(self, size: Size) -> bool:
        return size.at({name: 1000 * each for name, each in self._multiples.items()}) < 0

    def node(self, number: Size | Formula | Node | float) -> Node:
        if isinstance(number, Formula):
            powers = (nodes.power(self.node(size), power) for size, power in number.powers)
            product = math.prod(powers, start=nodes.lift(1))
            return (nodes.log(product) if number.logarithm else product) * number.coefficient
        if not isinstance(number, Size):
            return nodes.lift(number)
        total = nodes.lift(0)
        for names, c in number.terms:
            if c.denominator == 1:
                total += math.prod(map(nodes.size, names), start=nodes.lift(int(c)))
            else:
                total += nodes.size(self.of(Size(((names, abs(c)),)))) * (1 if c > 0 else -1)
        return total

    def declarations(self, used: Iterable[str]) -> list[dict[str, Any]]:
        """The chosen and the used ones, outer ones first, each after those it follows from."""
        places: dict[str, tuple[int, ...]] = {}
        order = list(self._entries)

        def place(name: str) -> tuple[int, ...]:
            entry = self._entries[name]
            if entry["kind"] in KINDS:
                # Names were met from the last axis to the first.
                places[name] = (KINDS.index(entry["kind"]), -order.index(name))
            else:
                after = max((place(entry[key]) for key in "ab" if key in entry), default=(1,))
                places[name] = (*after, order.index(name))
            return places[name]

        for name in [*self._multiples, *used]:
            place(name)
        if len(places) > MAX_DIMS:
            raise Refusal(
                f"it needs {len(places)} dimensions, and an op has at most {MAX_DIMS}: "
                + ", ".join(sorted(places)),
                final=True,
            )
        return [self._entries[name] for name in sorted(places, key=places.__getitem__)]

    def _divided(self, names: tuple[str, ...], parts: int) -> str | None:
        return next((name for name in names if self._multiples[name] % parts == 0), None)

    def _derive(self, size: Size) -> dict[str, Any]:
        if not self.is_whole(size):
            raise Refusal(
                f"an axis here has the size {size}, which some cases would leave empty or "
                'fractional. Put what it needs into shapes, as in "seq+1" or "2*half"'
            )
        if len(size.terms) > 1:
            first, rest = Size(size.terms[:1]), Size(size.terms[1:])
            return {"kind": "sum", "a": self.of(first), "b": self.of(rest)}
        ((names, c),) = size.terms
        if not names and c <= MAX_FACTOR:
            return {"kind": "fixed", "factor": int(c)}
        if c.numerator > 1:
            factor = max(f for f in range(1, MAX_FACTOR + 1) if c.numerator % f == 0)
            if factor == 1:  # a large prime
                unit = Size(((names, c / c.numerator),))
                return {"kind": "sum", "a": self.of(size - unit), "b": self.of(unit)}
            return {"kind": "times", "a": self.of(Size(((names, c / factor),))), "factor": factor}
        name = self._divided(names, c.denominator)
        assert name is not None
        if len(names) == 1:
            return {"kind": "part", "a": name, "factor": c.denominator}
        part = Size.of(name) * c
        others = size.over(part)
        assert others is not None
        return {"kind": "product", "a": self.of(others), "b": self.of(part)}
