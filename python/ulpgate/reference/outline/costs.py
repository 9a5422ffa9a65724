"""What judging a case takes, as powers of its sizes. C then sizes cases with no clock."""

import collections
import math
from collections.abc import Callable, Mapping
from typing import Any

from ulpgate.reference.tape import Step, Tape, View

_MOST_TERMS = 32
# Nanoseconds for a case, a step, an element that a step touches, and a product's multiplication:
# of a recording, the exact run and two samples, on one x86 core and on an H100.
_ON_CPU, _ON_GPU = (2e6, 150e3, 12.0, 0.3), (3e6, 250e3, 0.05, 0.001)
_BYTES = 16  # for each element that a step makes: in its dtype, and in float64
_UNBLOCKED = 20  # how many times slower than a product the other operators that walk rows are


def _elements(views: list[Any]) -> int:
    return sum(math.prod(view.shape) for view in views if isinstance(view, View))


def _work(step: Step) -> tuple[float, ...]:
    """What is read and what is made grow apart, as in a gather."""
    read, made, name = _elements(step.operands), _elements(step.results), step.operator.name
    terms = step.rounding.terms if step.rounding and step.operator.kind == "product" else 0
    if step.operator.walks_rows and read:
        first = next(view for view in step.operands if isinstance(view, View))
        walks = made if "dist" in name else read
        return 1, read, made, _UNBLOCKED * walks * math.prod(first.shape[-1:])
    return 1, read, made, made * terms


def _power(before: float, after: float, upwards: float = 0.0) -> int:
    return max(0, round(math.log2(after / before) + upwards)) if before and after else 0


def measure(
    record: Callable[[Mapping[str, int]], Tape | None], sizes: Mapping[str, int], on_gpu: bool
) -> list[dict[str, Any]]:
    """Each dimension is doubled in turn. `record` gives None where the reference fails."""
    base = record(sizes)
    assert base is not None
    work = [_work(step) for step in base.steps]
    powers: list[list[list[int]]] = [[[] for _ in each] for each in work]  # step, part, dimension
    for name in sizes:
        doubled = record({**sizes, name: 2 * sizes[name]})
        more = [_work(step) for step in doubled.steps] if doubled else []
        for part in range(4):
            # If a loop runs longer, steps cannot be paired, and all grow as their sum does.
            whole = _power(sum(w[part] for w in work), sum(w[part] for w in more), 0.3)
            for i, each in enumerate(work):
                paired = _power(each[part], more[i][part]) if len(more) == len(work) else whole
                powers[i][part].append(paired if doubled else int(part > 0))

    fixed, of_step, of_element, of_product = _ON_GPU if on_gpu else _ON_CPU
    prices = of_step, of_element, of_element, of_product
    terms: dict[tuple[int, ...], list[float]] = collections.defaultdict(lambda: [0.0, 0.0])
    terms[(0,) * len(sizes)][0] = fixed
    for step, amounts, growth in zip(base.steps, work, powers, strict=True):
        for part, (amount, price) in enumerate(zip(amounts, prices, strict=True)):
            here = math.prod(size**p for size, p in zip(sizes.values(), growth[part], strict=True))
            term = terms[tuple(growth[part])]
            term[0] += amount * price / here
            term[1] += _BYTES * _elements(step.results) / here if part == 2 else 0
    ranked = sorted(terms.items(), key=lambda term: -term[1][0] * 64.0 ** sum(term[0]))
    return [
        {
            "powers": {name: power for name, power in zip(sizes, growth, strict=True) if power},
            "nanoseconds": float(f"{nanoseconds:.2g}"),
            "bytes": float(f"{size:.2g}"),
        }
        for growth, (nanoseconds, size) in ranked[:_MOST_TERMS]
        if nanoseconds
    ]
