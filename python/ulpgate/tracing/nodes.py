"""The oracle's primitives and formulas as Python expressions, after <ulpgate/op.h>.

Every float that depends on an input is left at the `stored` precision, whatever the reference casts
it to. So a kernel may round after any step, or after none.
"""

from __future__ import annotations

import json
import math
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from typing import Any

EXACT, SCALAR, STORED = range(3)


@dataclass(frozen=True, eq=False, repr=False)
class Node:
    primitive: str
    operands: tuple[Node, ...]
    dims: frozenset[str]
    precision: int
    fields: dict[str, Any] = field(default_factory=dict)
    is_mask: bool = False  # holds only 0 and 1
    value: float | None = None  # of a constant

    def __add__(self, other: Node | float) -> Node:
        other = lift(other)
        if self.value is not None and other.value is not None:
            return lift(self.value + other.value)
        if self.value == 0 or other.value == 0:
            return other if self.value == 0 else self
        plain = apply("add", *_meet(self, other))
        for product, bias in ((self, other), (other, self)):
            if product.primitive == "dot" and bias.precision == STORED and bias.dims < product.dims:
                # A product may be accumulated onto its bias, which then rounds with every term.
                return apply(
                    "either", plain, apply("add", product, mean(bias, product.fields["over"]))
                )
        return plain

    def __mul__(self, other: Node | float) -> Node:
        other = lift(other)
        if self.value is not None and other.value is not None:
            return lift(self.value * other.value)
        if self.value == 1 or other.value == 1:
            return other if self.value == 1 else self
        return apply("mul", *_meet(self, other), is_mask=self.is_mask and other.is_mask)

    def __neg__(self) -> Node:
        return apply("neg", self) if self.value is None else lift(-self.value)

    def __sub__(self, other: Node | float) -> Node:
        return self + -lift(other)

    def __truediv__(self, other: Node | float) -> Node:
        return self * recip(lift(other))

    def __lt__(self, other: Node | float) -> Node:
        return apply("less", self, lift(other), precision=EXACT, is_mask=True)

    def __gt__(self, other: Node | float) -> Node:
        return lift(other) < self

    def __invert__(self) -> Node:
        return equal(self, 0)


def lift(value: Node | float) -> Node:
    if isinstance(value, Node):
        return value
    exact = isinstance(value, int)
    fields = {
        "value": float(value) if math.isfinite(value) else str(value),
        "precision": "exact" if exact else "scalar",
    }
    precision = EXACT if exact else SCALAR
    return Node("constant", (), frozenset(), precision, fields, value in (0, 1), value)


def apply(
    primitive: str,
    *operands: Node,
    dims: Iterable[str] | None = None,
    precision: int | None = None,
    is_mask: bool = False,
    **lists: Iterable[str],
) -> Node:
    if dims is None:
        dims = (dim for operand in operands for dim in operand.dims)
    if precision is None:
        precision = max((operand.precision for operand in operands), default=EXACT)
    fields = {key: sorted(names) for key, names in lists.items()}
    return Node(primitive, operands, frozenset(dims), precision, fields, is_mask)


def _meet(a: Node, b: Node) -> tuple[Node, Node]:
    """A table made from positions may be rounded to the storage dtype where it meets the data."""

    def stored(x: Node, other: Node) -> Node:
        if other.precision == STORED and x.precision < STORED and x.dims and not x.is_mask:
            return Node("cast", (x,), x.dims, STORED, {"precision": "stored"})
        return x

    return stored(a, b), stored(b, a)


def _function(primitive: str, x: Node) -> Node:
    return apply(primitive, x, precision=max(x.precision, SCALAR))


def exp(x: Node) -> Node:
    return _function("exp", x)


def log(x: Node) -> Node:
    return lift(math.log(x.value)) if x.value and x.value > 0 else _function("log", x)


def sigmoid(x: Node) -> Node:
    return _function("sigmoid", x)


def tanh(x: Node) -> Node:
    return _function("tanh", x)


def erf(x: Node) -> Node:
    return _function("erf", x)


def sqrt(x: Node) -> Node:
    return _function("sqrt", x)


def rsqrt(x: Node) -> Node:
    return _function("rsqrt", x)


def recip(x: Node) -> Node:
    return lift(1 / x.value) if x.value else _function("recip", x)


def detach(x: Node) -> Node:
    return apply("detach", x) if x.precision == STORED else x


def index(dim: str) -> Node:
    return apply("index", dims=[dim], over=[dim])


def size(dim: str) -> Node:
    return apply("size", over=[dim])


def equal(a: Node, b: Node | float) -> Node:
    return apply("equal", a, lift(b), precision=EXACT, is_mask=True)


def truth(x: Node) -> Node:
    return x if x.is_mask and x.precision == EXACT else ~~x


def select(mask: Node, yes: Node | float, no: Node | float) -> Node:
    yes, no = _meet(lift(yes), lift(no))
    if mask.value is not None:
        return yes if mask.value else no
    return apply("select", truth(mask), yes, no, is_mask=yes.is_mask and no.is_mask)


def expand(x: Node, dims: Iterable[str]) -> Node:
    missing = set(dims) - x.dims
    if not missing:
        return x
    return apply("expand", x, dims=x.dims | missing, is_mask=x.is_mask, over=missing)


def gather(x: Node, dim: str, at: Node) -> Node:
    return apply("gather", x, at, dims=x.dims - {dim} | at.dims, is_mask=x.is_mask, over=[dim])


def scatter(x: Node, dim: str, at: Node) -> Node:
    """For an index that reaches each position once."""
    keeps = x.dims - at.dims
    return apply("scatter", x, at, dims=keeps | {dim}, is_mask=x.is_mask, over=[dim], keeps=keeps)


def _reduce(primitive: str, x: Node, dims: Collection[str]) -> Node:
    return apply(primitive, expand(x, dims), dims=x.dims - set(dims), over=dims) if dims else x


def total(x: Node, dims: Collection[str]) -> Node:
    return _reduce("sum", x, dims)


def peak(x: Node, dims: Collection[str]) -> Node:
    return _reduce("peak", x, dims) if dims else detach(x)


def dot(a: Node, b: Node, dims: Collection[str]) -> Node:
    a, b = _meet(a, b)
    if not dims or not set(dims) <= a.dims & b.dims or min(a.precision, b.precision) < STORED:
        return total(a * b, dims)
    return apply("dot", a, b, dims=(a.dims | b.dims) - set(dims), over=dims)


# ---- Formulas ----


def count(dims: Iterable[str]) -> Node:
    return math.prod(map(size, dims), start=lift(1))


def mean(x: Node, dims: Collection[str]) -> Node:
    return total(x, dims) / count(dims)


def maximum(a: Node, b: Node | float) -> Node:
    return select(a > b, a, b)


def minimum(a: Node, b: Node | float) -> Node:
    return select(a < b, a, b)


def absolute(x: Node) -> Node:
    return maximum(x, -x)


def power(x: Node, exponent: Node | float) -> Node:
    p = lift(exponent).value
    if p is None or p * 4 % 1 or abs(p) > 64:
        return exp(log(x) * exponent)
    if p in (0, 1):
        return x if p else lift(1)
    if p < 0:
        return rsqrt(power(x, -2 * p)) if p in (-0.5, -0.25) else recip(power(x, -p))
    if p % 1:
        return power(x, p // 1) * power(sqrt(x), p % 1 * 2)
    half = power(x, p // 2)
    return half * half * power(x, p % 2)


def softplus(x: Node) -> Node:
    return maximum(x, 0) + log(exp(-absolute(x)) + 1.0)


def gelu(x: Node, approximate: str = "none") -> Node:
    if approximate == "tanh":
        curve = tanh((x + x * 0.044715 * x * x) * math.sqrt(2 / math.pi))
    else:
        curve = erf(x * math.sqrt(0.5))
    return x * 0.5 * (curve + 1.0)


def whole_function(primitive: str, x: Node, dims: Collection[str]) -> Node:
    """softmax, log_softmax or logsumexp, which the oracle differentiates from their results."""
    x = expand(x, dims)
    top = peak(x, dims)
    weights = exp(x - top)
    if primitive == "softmax":
        value = weights / total(weights, dims)
    elif primitive == "log_softmax":
        value = x - top - log(total(weights, dims))
    else:
        value = top + log(total(weights, dims))
    return apply(primitive, value, x, dims=value.dims, over=dims) if dims else value


def largest(x: Node, dims: Collection[str]) -> Node:
    """The maximum with its error and its gradient, neither of which a peak has.

    The leader is compared with the runner-up and the others with the leader, never an element with
    itself. So the gradient is in doubt only where rounding could change the order.
    """
    for dim in sorted(x.dims & set(dims)):
        top, at = peak(x, [dim]), index(dim)
        if x.precision == EXACT:
            x = top + total(maximum(x - top, 0), [dim])
            continue
        leads = equal(at, -peak(-select(x < top, size(dim), at), [dim]))
        runner_up = peak(select(leads, -math.inf, x), [dim])
        doubted_top = detach(top + total(select(x < top, 0, x - top), [dim]))
        chosen = select(leads, ~(doubted_top < runner_up), doubted_top < x)
        x = top + total(select(chosen, x - top, 0), [dim])
    return x


def listed(roots: Iterable[Node]) -> tuple[list[dict[str, Any]], dict[Node, int]]:
    """The JSON of all that the roots need, operands first and each once; and their places."""
    entries: list[dict[str, Any]] = []
    places: dict[Node, int] = {}
    known: dict[str, int] = {}
    pending = list(roots)[::-1]
    while pending:
        node = pending[-1]
        if missing := [operand for operand in node.operands if operand not in places]:
            pending += missing[::-1]
            continue
        entry = {"is": node.primitive, **node.fields}
        if node.operands:
            entry["of"] = [places[operand] for operand in node.operands]
        places[pending.pop()] = place = known.setdefault(json.dumps(entry), len(entries))
        if place == len(entries):
            entries.append(entry)
    return entries, places
