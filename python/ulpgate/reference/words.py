"""Words for arguments and for what is wrong with a result, as findings print them."""

import functools
import math

import torch

from ulpgate.reference.verdicts import Breach, Verdict

_SHORT = {"float64": "fp64", "float32": "fp32", "bfloat16": "bf16", "float16": "fp16"}
LISTED = 8  # names or arguments in a line


def of_dtype(dtype: torch.dtype) -> str:
    name = str(dtype).removeprefix("torch.")
    return _SHORT.get(name, name)


def of_function(function: object) -> str:
    while isinstance(function, functools.partial):
        function = function.func
    return str(getattr(function, "__name__", type(function).__name__))


def listed(words: list[str]) -> str:
    more = [f"and {len(words) - LISTED} more"] if len(words) > LISTED else []
    return ", ".join(words[:LISTED] + more)


def of_argument(name: str, value: object) -> str:
    if not isinstance(value, torch.Tensor):
        return f"{name} = {value!r:.40}".replace("\n", " ")
    strides = "" if value.is_contiguous() else f" with strides {value.stride()}"
    return f"{name} {tuple(value.shape)} {of_dtype(value.dtype)}{strides}"


def row(label: str, text: str) -> str:
    return f"  {label:<15} {text}"


def number(value: float) -> float | str:
    """JSON has no infinity."""
    return value if math.isfinite(value) else str(value)


def _worst_element(name: str, breach: Breach) -> str:
    label = f"{name}[{', '.join(map(str, breach.index))}]" if breach.index else name
    ratio = abs(breach.exact) / (abs(breach.got - breach.exact) or math.inf)
    digits = min(max(5, 2 + int(math.log10(ratio))), 17) if 1 < ratio < math.inf else 5
    values = f"got {breach.got:.{digits}g}   exact {breach.exact:.{digits}g}"
    has_room = math.isfinite(breach.exact) and breach.budget > 2**-199
    return row(label, values + (f"   allowed ±{breach.budget:.2g}" if has_room else ""))


def symptoms(name: str, verdict: Verdict) -> list[str]:
    rows = [row(name, verdict.remark)] if verdict.remark else []
    if not (breach := verdict.breach):
        return rows
    standing, count = breach.standing, math.prod(breach.shape)
    rows.append(_worst_element(name, breach))
    if standing.outside and count > 1:
        spans = [
            ":"
            if (first, last) == (0, size - 1)
            else f"{first}"
            if first == last
            else f"{first}:{last + 1}"
            for (first, last), size in zip(breach.box, breach.shape, strict=True)
        ]
        where = "" if set(spans) == {":"} else f", all in {name}[{', '.join(spans)}]"
        rows.append(row("over budget", f"{standing.outside:,} of {count:,} elements{where}"))
    if breach.of_copies:
        return [*rows, row("allowed", "nothing: the reference leaves these alone, or copies them")]
    unexplained = abs(breach.got - breach.exact * (1 + standing.scale))
    if standing.slope > 1 and count > 1 and (unexplained <= breach.budget or not standing.outside):
        digits = 3 - min(0, math.floor(math.log10(abs(standing.scale))))
        rows.append(
            row("as a whole", f"it is {1 + standing.scale:.{digits}g} times the exact value")
        )
    elif standing.bulk > 1 and not standing.outside:
        rows.append(row("as a whole", f"its mean error is {standing.bulk:.2g} times the budget"))
    return rows
