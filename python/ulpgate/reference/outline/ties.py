"""Finds dimensions: axes of equal size are tried apart, and tied if the reference then fails.

Every axis that has no declared size starts as a dimension of its own, as does every whole number
among the arguments. Only the reference is asked, and always in the same order.
"""

import itertools
import re
from collections.abc import Iterable, Iterator

from ulpgate.reference.outline.probing import Prober, Sizes, are_same
from ulpgate.reference.outline.sizes import Size

Names = tuple[str, ...]

_SMALL = 16  # sizes above this are lowered, so that each try is quick
_MOST_TRIES = 400  # to split one set of axes
_MOST_DIMS = 12  # which leaves room for derived ones
TUNING = re.compile("block|chunk|tile|warp|stage|split|group", re.IGNORECASE)


def _grouped(sizes: Sizes) -> list[Names]:
    """By size, the largest first."""
    order = sorted(set(sizes.values()), reverse=True)
    return [tuple(name for name in sizes if sizes[name] == size) for size in order]


class Ties:
    """`sizes` are some at which the reference runs, and `meanings` what each name has become."""

    def __init__(self, prober: Prober, sizes: Sizes, declared: Iterable[str]) -> None:
        self._prober, self.sizes, self._declared = prober, dict(sizes), set(declared)
        self._numbers = set(prober.draft.numbers) - self._declared
        self._given, self._groups = sizes, _grouped(sizes)
        self._axes = {
            size.names[0]: (each.name, axis - len(each.shape))
            for each in prober.draft.inputs
            for axis, size in enumerate(each.shape)
            if len(size.names) == 1
        }
        self.meanings: dict[str, Size] = {}
        self._bases: set[Names] = set()  # of multiples
        self.free: dict[str, Names] = {}  # each dimension, with all that has its size

    def _runs(self, names: Iterable[str], size: int) -> bool:
        return self._prober.runs(self.sizes | dict.fromkeys(names, size))

    def _grows(self, names: Names) -> bool:
        return self._runs(names, 2 * self.sizes[names[0]])

    def _shrinks(self, names: Names) -> bool:
        """A loop over one tensor's length runs with another that is longer, but not shorter."""
        size = self.sizes[names[0]]
        return size < 3 or any(self._runs(names, less) for less in {size - 1, max(size // 2, 2)})

    def _with_numbers(self, group: Names) -> Iterator[Names]:
        axes = tuple(name for name in group if name not in self._numbers)
        more = [(), *((name,) for name in group if name in self._numbers)] if axes else []
        return (axes + each for each in more)

    def _can_lower(self, less: Sizes) -> bool:
        """Not only to where a single block is broadcast."""
        times = 3 if any(2 * size == self.sizes[name] for name, size in less.items()) else 2
        more = {name: times * size for name, size in less.items()}
        return all(self._prober.runs({**self.sizes, **sizes}) for sizes in (less, more))

    def lower(self) -> None:
        groups = [g for g in self._groups if self.sizes[g[0]] > _SMALL]
        groups = [g for g in groups if not self._numbers.issuperset(g)]
        unused = (n for n in itertools.count(6) if n not in self.sizes.values())
        small = dict(zip(groups, unused, strict=False))
        at_once = {n: small[g] for g in groups for n in next(self._with_numbers(g))}
        if not self._numbers & {n for g in groups for n in g} and self._can_lower(at_once):
            self.sizes |= at_once
            return
        for group in groups:
            size = self.sizes[group[0]]
            wanted = [small[group], *(n for n in (16, 32, 64, 128) if n < size and size % n == 0)]
            for less, names in itertools.product(wanted, self._with_numbers(group)):
                if self._can_lower(dict.fromkeys(names, less)):
                    self.sizes |= dict.fromkeys(names, less)
                    break

    def find(self) -> None:
        stuck: list[Names] = []
        parts: list[Names] = []
        for group in self._groups:
            numbers = tuple(name for name in group if name in self._numbers)
            group = self._grown(group) if self.sizes[group[0]] == 1 else group
            if not group or self._numbers.issuperset(group):
                continue
            size = next(self.sizes[name] for name in group if name not in self._numbers)
            group = tuple(name for name in group if self.sizes[name] == size)
            whole = next(filter(self._grows, self._with_numbers(group)), None)
            found = self._split(whole) if whole else self._pick(group)
            if left := tuple(n for n in group if n not in sum(found, ()) + numbers):
                stuck.append(left)
            parts += self._with_idle_numbers(found, numbers)
        one_way = [part for part in parts if not self._shrinks(part)]
        related = self._relate(sorted(stuck + one_way, key=lambda part: self.sizes[part[0]]))
        # One that is as long as it can be, such as a table of positions allows, may still shrink.
        parts += [part for part in stuck if self.sizes[part[0]] > 2 and self._shrinks(part)]
        parts = self._with_multiples([part for part in parts if part[0] not in related])
        for part in parts:
            self._adopt(part)
        for name in self.sizes:
            if name in self._declared:
                self.free.setdefault(name, (name,))
            if name not in self.meanings:
                self.meanings[name] = Size.of(name if name in self._declared else self._given[name])

    def _grown(self, ones: Names) -> Names:
        """Axes of size 1 broadcast, so they are first made longer, as many as can be."""
        size = next(n for n in itertools.count(2) if n not in self.sizes.values())
        axes, grown = tuple(n for n in ones if n not in self._numbers), list[str]()
        for names in [axes, *self._subsets(axes)] if axes else []:
            if not set(names) & set(grown) and all(self._runs(names, n) for n in (size, 2 * size)):
                self.sizes |= dict.fromkeys(names, size)
                grown += names
        return tuple(name for name in ones if name in grown)

    def _subsets(self, names: Names) -> Iterator[Names]:
        """Some but not all. The likely ones come first: single axes, and those in one place."""
        places = {name: self._axes.get(name, (name, 0)) for name in names}
        ends = dict.fromkeys(place for _, place in places.values())
        aligned = [tuple(name for name in names if places[name][1] == end) for end in ends]
        any_few = (c for n in range(2, len(names)) for c in itertools.combinations(names, n))
        every = itertools.chain(((name,) for name in names), aligned, any_few)
        proper = (each for each in every if len(each) < len(names))
        return itertools.islice(proper, _MOST_TRIES)

    def _split(self, names: Names) -> list[Names]:
        """Of a set that can change as a whole."""
        for some in self._subsets(names):
            rest = tuple(name for name in names if name not in some)
            if self._grows(some) and self._grows(rest):
                return self._split(some) + self._split(rest)
        return [names]

    def _pick(self, names: Names) -> list[Names]:
        """The parts that can change, of a set that cannot."""
        for some in self._subsets(names):
            if not self._numbers.issuperset(some) and self._grows(some) and self._shrinks(some):
                return self._split(some) + self._pick(tuple(n for n in names if n not in some))
        return []

    def _is_multiple(self, names: Names, of: Names) -> bool:
        """As query heads are of key heads: any whole number of times as many, and no other."""
        size, base = self.sizes[names[0]], self.sizes[of[0]]
        outer = all(n in self._axes and self._axes[n][1] < -1 for n in names)
        if not outer or self._declared & {*names, *of} or base < 2 or size % base:
            return False
        moved = dict.fromkeys(of, base + 1) | dict.fromkeys(names, size // base * (base + 1))
        return (
            self._runs(names, size + base)
            and not self._runs(names, size + 1)
            and self._prober.runs(self.sizes | moved)
        )

    def _with_multiples(self, parts: list[Names]) -> list[Names]:
        """Leaves out what is a multiple of another part, or of the rest of its own. It gets a
        dimension for how many times."""
        for part in list(parts):
            alone = [
                ((name,), tuple(n for n in part if n != name)) for name in part if len(part) > 1
            ]
            pairs = [*((part, other) for other in parts if other is not part), *alone[:4]]
            found = next((pair for pair in pairs if self._is_multiple(*pair)), None)
            if found is None or part in self._bases or len(parts) + len(self.free) > _MOST_DIMS - 2:
                continue
            names, of = found
            parts = [each for each in parts if each not in (part, of)] + [of]
            times = f"{self._name_of(names)}_times"
            self.sizes[times], self.free[times] = (
                self.sizes[names[0]] // self.sizes[of[0]],
                (times,),
            )
            self.meanings |= dict.fromkeys(names, Size.of(self._name_of(of)) * Size.of(times))
            self.meanings[times] = Size.of(times)
            self._bases.add(of)
        return parts

    def _with_idle_numbers(self, parts: list[Names], numbers: Names) -> list[Names]:
        """A number that equals a size, and that the reference has no use for, is there to tell the
        kernel that size."""
        parts = [part for part in parts if not self._numbers.issuperset(part)]
        parts.sort(key=lambda part: -max(self._axes.get(name, ("", -99))[1] for name in part))
        for number in (n for n in numbers if n not in sum(parts, ()) and not TUNING.search(n)):
            at = next((i for i, part in enumerate(parts) if not self._numbers & set(part)), None)
            size, usual = self.sizes[number], self._prober.results(self.sizes)
            others = (self._prober.results(self.sizes | {number: n}) for n in (2 * size, size // 2))
            is_idle = size > 2 and all(are_same(usual, results) for results in others)
            if at is not None and is_idle:
                self.sizes[number] = self.sizes[parts[at][0]]
                parts[at] += (number,)
        return parts

    def _relate(self, parts: list[Names]) -> set[str]:
        """Finds sizes that follow a smaller one, as twice it or one more. Gives their names."""
        related: set[str] = set()
        for base in parts:
            size, name = self.sizes[base[0]], self._name_of(base)
            ways = {
                part: way
                for part in parts
                if part is not base and not {part[0], base[0]} & related
                if not self._declared & set(part)
                if (way := _way(Size.of(name), size, self.sizes[part[0]]))
            }
            few = (c for n in (1, 2, 3) for c in itertools.combinations(ways, n))
            for chosen in itertools.islice(few, _MOST_TRIES // 10):
                meanings = {n: ways[part] for part in chosen for n in part}
                meanings |= dict.fromkeys(base, Size.of(name))
                moved = {n: int(way.at({name: 2 * size})) for n, way in meanings.items()}
                if self._prober.runs(self.sizes | moved) and self._adopt(base):
                    self.meanings |= meanings
                    related |= meanings.keys()
                    break
        return related

    def _name_of(self, part: Names) -> str:
        order = list(self._axes)
        return min(
            part,
            key=lambda n: (
                n not in self._declared,
                n not in self._numbers,
                n in order and order.index(n),
            ),
        )

    def _adopt(self, part: Names) -> bool:
        name = self._name_of(part)
        if len(self.free) >= _MOST_DIMS and name not in self._declared:
            return False
        self.free[name] = part
        self.meanings |= {n: Size.of(name) for n in part if n not in self._declared}
        return True


def _way(name: Size, size: int, other: int) -> Size | None:
    if other % size == 0 and other > size > 1:
        return name * (other // size)
    return name + (other - size) if 0 < other - size <= 2 else None
