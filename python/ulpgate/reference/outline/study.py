"""Settles a draft: its dimensions, its inputs' domains, and where and how its reference can run."""

import contextlib
import dataclasses
import itertools
import math
from collections.abc import Iterator, Mapping, Sequence

import torch

from ulpgate.errors import LoadError, describe
from ulpgate.reference import calls, recording
from ulpgate.reference.outline import declared, domains, integers, numbers, widening
from ulpgate.reference.outline.declared import CUTS, Domain
from ulpgate.reference.outline.drafts import Draft, Input
from ulpgate.reference.outline.probing import CPU, Prober, Sizes
from ulpgate.reference.outline.sizes import Size
from ulpgate.reference.outline.ties import Ties
from ulpgate.reference.tape import Tape

_LARGEST = 2**31 - 1
_OVERWRITING = ("index_put", "_index_put_impl", "scatter", "index_copy", "put")


class Study:
    """Afterwards `sizes` has every dimension, at a small size at which the reference runs."""

    def __init__(self, draft: Draft, device: torch.device) -> None:
        self.draft, self.prober, self._device = draft, Prober(draft), device
        self.bounds: dict[str, Sequence[int]] = dict(draft.declared.sizes)
        shapes = [size for shape in draft.declared.shapes.values() for size in shape]
        shapes += [domain.of for domain in draft.declared.domains.values() if domain.of]
        self._declared = list(dict.fromkeys(name for size in shapes for name in size.names))
        self._units = dict.fromkeys(self._declared, 1)
        for names, c in (term for size in shapes for term in size.terms if term[0]):
            self._units[names[-1]] = math.lcm(self._units[names[-1]], c.denominator)
        self._tapes: dict[frozenset[tuple[str, int]], Tape] = {}  # by their sizes
        self._unknown = [each for each in draft.inputs if each.domain is None]
        self.sizes = self._from_examples() if draft.examples else self._from_shapes()
        for each in self._unknown:
            each.domain = each.domain or self._integers(each, {})
        declared.expect("sizes", self.bounds, self.sizes)
        declared.expect("dims", draft.declared.kinds, self.sizes)
        for name in self.sizes:
            self.bounds.setdefault(name, self._steps(name))
        if draft.examples:
            floats = [each for each in self._unknown if each.domain and not each.domain.of]
            widening.widen(self.prober, self.sizes, floats)
            numbers.vary(self.prober, self.sizes)

    def record(self, sizes: Sizes, backward: bool = True, for_costs: bool = False) -> Tape:
        values, recorder = self.prober.values(sizes), recording.Recorder(for_costs=for_costs)
        tensors = {each.name: values[each.name] for each in self.draft.inputs}
        for each in self.draft.inputs:
            tensors[each.name].requires_grad_(each.gradient and backward)

        def reference(given: dict[str, torch.Tensor]) -> object:
            return self.prober.call(values | {name: t.clone() for name, t in given.items()})

        calls.Call(reference, [tensors], None, None).record(recorder)
        return recorder.tape

    # ---- With shapes alone ----

    def _first_guesses(self) -> Iterator[dict[str, int]]:
        """A reference that halves an axis, or cuts it into blocks, needs a multiple."""
        draft, names = self.draft, self._declared
        widest = max(sum(len(size.names) for size in each.shape) for each in draft.inputs)
        small = dict.fromkeys(names, 8 if widest < 6 else 4 if widest < 9 else 2)
        choices = [n for each in draft.options.values() for n in each if type(n) is int]
        wanted = [math.lcm(8, *(n for n in choices if 0 < n <= 128)) % 1024 or 8, 12, 40, 128]
        wanted += [size for tensor in draft.held.values() for size in tensor.shape]
        yield small
        for size in dict.fromkeys(wanted):
            yield from (small | {name: size} for name in names)
        pairs = itertools.product(dict.fromkeys(wanted), repeat=2)
        for (a, b), two in itertools.product(pairs, itertools.combinations(names, 2)):
            yield small | dict(zip(two, (a, b), strict=True))

    def _fitted(self, sizes: Sizes) -> dict[str, int]:
        fitted = {name: math.lcm(size, self._units[name]) for name, size in sizes.items()}
        for name, allowed in self.bounds.items():
            fitted[name] = next((n for n in allowed if n >= fitted[name]), allowed[-1])
        return fitted

    def _from_shapes(self) -> dict[str, int]:
        self._infer_floats()
        guesses = list(map(self._fitted, itertools.islice(self._first_guesses(), 200)))
        for device in dict.fromkeys([CPU, self._device]):
            self.prober.device = device
            for sizes in filter(self.prober.runs, guesses):
                return sizes
        raise self._refusal(guesses[0])

    def _refusal(self, sizes: Sizes) -> LoadError:
        at = ", ".join(f"{name}={size}" for name, size in sizes.items())
        where = "on its example" if self.draft.examples else f"at every size tried, as at {at}"
        try:
            self.prober.call(self.prober.values(sizes))
        except Exception as error:
            return LoadError(f"the reference raises {where}: {describe(error)}")
        return LoadError(f"the reference raises now and then {where}")

    # ---- With examples ----

    def _from_examples(self) -> dict[str, int]:
        draft, prober = self.draft, self.prober
        given = [draft.sizes_in(example) for example in draft.examples]
        first = given[0]
        if first is None or (lacking := set(self._declared) - first.keys()):
            why = f"say what {', '.join(sorted(lacking))} are" if first else "have the shapes given"
            raise LoadError(f"the example does not {why}")
        self._infer_floats()
        for each in (each for each in self._unknown if each.domain is None):
            present = [
                s or {}
                for s, e in zip(given, draft.examples, strict=True)
                if e.values[each.name] is not None
            ]
            axes = [
                n for i in draft.inputs if i is not each for size in i.shape for n in size.names
            ]
            each.domain = integers.Bounds(prober, each, first).as_cut(present)
            high = integers.extent(self.draft.tensors(each))[1]
            prober.above[each.name] = [n for n in dict.fromkeys(axes) if first[n] >= max(high, 2)]
        numbers.follow_longest(draft)

        ties = self._lowered(draft.sizes_in(draft.examples[0]) or first)
        sizes = dict(ties.sizes)
        for each in (each for each in self._unknown if each.domain is None):
            each.domain = self._integers(each, sizes)
        ties.find()
        self._adopt(ties)
        chosen = {name: ties.sizes[name] for name in ties.free}
        for each in self._unknown:
            self._settle_integers(each, chosen)
        return chosen

    def _lowered(self, sizes: Sizes) -> Ties:
        prober, own = self.prober, self.draft.examples[0].dtype
        for prober.device, prober.dtype in itertools.product(
            [CPU, self._device], [torch.float32, own]
        ):
            ties = Ties(prober, sizes, self._declared)
            if prober.device == CPU or not any(prober.above.values()):
                ties.lower()
            if prober.runs(ties.sizes):
                return ties
        raise self._refusal(sizes)

    def _infer_floats(self) -> None:
        beside = [tensors for tensors in map(self.draft.tensors, self.draft.inputs) if tensors]
        for each in self._unknown:
            tensors = self.draft.tensors(each)
            if tensors[0].dtype == torch.float4_e2m1fn_x2:
                each.domain = integers.in_range(tensors)
            elif tensors[0].is_floating_point():
                is_parameter = isinstance(tensors[0], torch.nn.Parameter)
                each.domain = domains.of_floats(tensors, beside, is_parameter)
            elif tensors[0].dtype == torch.bool:
                each.domain = Domain("integers", Size.of(2))

    def _integers(self, each: Input, sizes: Sizes) -> Domain:
        tensors, above = self.draft.tensors(each), self.prober.above.get(each.name, [])
        low, high, _ = integers.extent(tensors)
        fixed = {n for tensor in self.draft.held.values() for n in tensor.shape if n > high}
        found = None
        if self.prober.device != CPU:  # where an index out of range would stop the device
            for name in above:
                self.bounds.setdefault(name, range(min(high + 1, sizes[name]), _LARGEST))
        elif low >= 0 and sizes and each.name not in self.draft.held:
            singles = [*map(Size.of, above), *map(Size.of, fixed)]
            found = integers.Bounds(self.prober, each, sizes).as_index(
                singles, self._scatters(sizes)
            )
        return found or integers.in_range(tensors)

    def _forward(self, sizes: Sizes) -> Tape | None:
        """One tape serves every input of integers."""
        if (key := frozenset(sizes.items())) not in self._tapes:
            with contextlib.suppress(Exception):
                self._tapes[key] = self.record(sizes, backward=False)
        return self._tapes.get(key)

    def _scatters(self, sizes: Sizes) -> integers.Scattering:
        steps = tape.steps if (tape := self._forward(sizes)) else []
        steps = [s for s in steps if s.operator.name in _OVERWRITING and True not in s.args[3:]]
        in_rows = all(
            s.operator.name == "scatter" and s.args[1] in (-1, len(s.operands[0].shape) - 1)
            for s in steps
        )
        return None if not steps else "in rows" if in_rows else "anywhere"

    def _rename(self, meanings: Mapping[str, Size]) -> None:
        for each in self.draft.inputs:
            each.shape = tuple(size.meaning(meanings) for size in each.shape)
            if each.domain and each.domain.of:
                each.domain = dataclasses.replace(each.domain, of=each.domain.of.meaning(meanings))

    def _adopt(self, ties: Ties) -> None:
        """Numbers that turn out to be no sizes go back to being options, or to being constants."""
        draft = self.draft
        self._rename(ties.meanings)
        self.prober.above.clear()
        self.bounds = {
            name: allowed
            for old, allowed in self.bounds.items()
            for name in ([old] if old in draft.declared.sizes else ties.meanings[old].names)
        }
        for name in list(draft.numbers):
            if name in ties.free:
                draft.options.pop(name, None)
                continue
            draft.numbers.remove(name)
            if name not in draft.options:
                del draft.plan["places"][name]

    def _settle_integers(self, each: Input, sizes: dict[str, int]) -> None:
        domain, bounds = each.domain, integers.Bounds(self.prober, each, sizes)
        if not (domain and domain.of):
            return
        if domain.kind == "integers":
            if each.dtype in (torch.int32, torch.int64) and (tape := self._forward(sizes)):
                counter = list(tape.inputs.values())[self.draft.inputs.index(each)]
                each.domain = integers.up_to_thresholds(domain, counter, tape)
            return
        if domain.of.names and domain.kind not in CUTS:
            domain, together = bounds.settled(domain)
            each.domain, named = domain, {*self._declared, *self.draft.numbers, *self.bounds}
            for first, *others in together:
                for name in (name for name in others if name not in named):
                    self._rename({name: Size.of(first)})
                    del sizes[name]
        if domain.kind in (*CUTS, "lengths") and bounds.may_be_empty(domain):
            each.domain = dataclasses.replace(domain, also=("empty",))

    def _steps(self, name: str) -> Sequence[int]:
        """The multiples of the least step at which the reference still runs."""
        size, unit = self.sizes[name], self._units.get(name, 1)
        given = [(self.draft.sizes_in(e) or {}).get(name, 0) for e in self.draft.examples]
        steps = [step for step in range(unit, size + 1, unit) if size % step == 0]
        for way, end in ((1, _LARGEST), (-1, max(size, *given, 0) + 1)):
            for step in steps if way > 0 else steps[:-1]:
                if self.prober.runs(self.sizes | {name: size + way * step}):
                    step = math.gcd(step, *given)
                    return range(step, end, step)
        return sorted({size, *given} - {0})
