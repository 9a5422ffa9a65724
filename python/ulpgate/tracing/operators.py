"""ATen's operators in terms of values and nodes. Each rule takes the operator's own arguments."""

import functools
import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch

from ulpgate.tracing import nodes as n
from ulpgate.tracing.dims import Dims
from ulpgate.tracing.nodes import Node, select
from ulpgate.tracing.refusal import Refusal
from ulpgate.tracing.sizes import ONE, Formula, Size
from ulpgate.tracing.values import Axis, Value, common_axes

Number = Size | Formula | float
Axes = int | Sequence[int] | None


@dataclass(frozen=True)
class Call:
    """What the operator returned when the reference ran."""

    dims: Dims
    shapes: list[list[Size]]
    dtype: torch.dtype

    @property
    def shape(self) -> list[Size]:
        return self.shapes[0]

    def filled(self, number: Number | Value) -> Value:
        node = number.node if isinstance(number, Value) else self.dims.node(number)
        return Value.filled(self.dims, self.shape, node)


# A result that is None cannot be traced, which matters only if it is used.
Rule = Callable[..., Value | Sequence[Value | None]]
RULES: dict[str, Rule] = {}


def rule(names: str) -> Callable[[Rule], Rule]:
    def register(function: Rule) -> Rule:
        RULES.update(dict.fromkeys(names.split(), function))
        return function

    return register


def unsupported(what: str) -> Refusal:
    return Refusal(f"{what} cannot be traced", final=True)


# ---- Element by element ----


def pointwise(formula: Callable[..., Node], call: Call, *arguments: Any, **keywords: Any) -> Value:
    """Broadcasts the tensors, and gives them and the numbers to `formula` as nodes."""
    values = [each for each in (*arguments, *keywords.values()) if isinstance(each, Value)]
    axes = common_axes(values) if values else ()

    def node(each: Any) -> Any:
        if isinstance(each, Value):
            return each.at(axes)
        return call.dims.node(each) if isinstance(each, Number | int) else each

    result = formula(*map(node, arguments), **{key: node(each) for key, each in keywords.items()})
    return Value(result, axes, call.dims)


def _divide(a: Node, b: Node, rounding_mode: str | None = None) -> Node:
    if rounding_mode:
        raise unsupported("a division that rounds to an integer")
    return a / b


def _clamp(x: Node, low: Node | None = None, high: Node | None = None) -> Node:
    x = x if low is None else select(x < low, low, x)
    return x if high is None else select(x > high, high, x)


def _softplus(x: Node, beta: Node | float = 1, threshold: Node | float = 20) -> Node:
    smooth = n.softplus(x * beta) / beta
    # From 20 on, the two sides differ by less than a float32 can show.
    return (
        smooth if (n.lift(threshold).value or 0) >= 20 else select(x * beta > threshold, x, smooth)
    )


def _logit(x: Node, eps: Node | None = None) -> Node:
    x = x if eps is None else _clamp(x, eps, -eps + 1.0)
    return n.log(x / (-x + 1.0))


def _elu(x: Node, alpha: float = 1, scale: float = 1, input_scale: float = 1) -> Node:
    return select(x > 0, x, (n.exp(n.minimum(x, 0) * input_scale) - 1.0) * alpha) * scale


def _huber(difference: Node, delta: Node | float) -> Node:
    size = n.absolute(difference)
    return select(size < delta, difference * difference * 0.5, (size - n.lift(delta) * 0.5) * delta)


def _bits(formula: Callable[..., Node], call: Call, *arguments: Any) -> Value:
    if call.dtype != torch.bool:
        raise unsupported("a bitwise operator on integers")
    return pointwise(lambda *masks: formula(*map(n.truth, masks)), call, *arguments)


_FORMULAS: dict[str, Callable[..., Node]] = {
    "add": lambda a, b, alpha=1: a + b * alpha,
    "sub": lambda a, b, alpha=1: a - b * alpha,
    "rsub": lambda a, b, alpha=1: b - a * alpha,
    "mul": lambda a, b: a * b,
    "div": _divide,
    "neg": lambda x: -x,
    "reciprocal": n.recip,
    "pow": n.power,
    "sqrt": n.sqrt,
    "rsqrt": n.rsqrt,
    "exp": n.exp,
    "exp2": lambda x: n.exp(x * math.log(2)),
    "expm1": lambda x: n.exp(x) - 1.0,
    "log": n.log,
    "log2": lambda x: n.log(x) / math.log(2),
    "log10": lambda x: n.log(x) / math.log(10),
    "log1p": lambda x: n.log(x + 1.0),
    "xlogy": lambda x, y: select(n.equal(x, 0), 0, x * n.log(y)),
    "logaddexp": lambda a, b: n.maximum(a, b) + n.log(n.exp(-n.absolute(a - b)) + 1.0),
    "sigmoid": n.sigmoid,
    "logit": _logit,
    "tanh": n.tanh,
    "sinh": lambda x: (n.exp(x) - n.exp(-x)) * 0.5,
    "cosh": lambda x: (n.exp(x) + n.exp(-x)) * 0.5,
    "erf": n.erf,
    "erfc": lambda x: -n.erf(x) + 1.0,
    "abs": n.absolute,
    "sign sgn": lambda x: (x > 0) - (x < 0),
    "maximum": n.maximum,
    "minimum": n.minimum,
    "clamp": _clamp,
    "clamp_min": _clamp,
    "clamp_max": lambda x, high: _clamp(x, None, high),
    "hardtanh": lambda x, low=-1, high=1: _clamp(x, low, high),
    "relu": lambda x: n.maximum(x, 0),
    "leaky_relu": lambda x, slope=0.01: select(x > 0, x, x * slope),
    "_prelu_kernel": lambda x, slope: select(x > 0, x, x * slope),
    "threshold": lambda x, threshold, value: select(x > threshold, x, value),
    "hardsigmoid": lambda x: n.minimum(n.maximum(x + 3.0, 0), 6) / 6,
    "hardswish": lambda x: x * n.minimum(n.maximum(x + 3.0, 0), 6) / 6,
    "elu": _elu,
    "celu": lambda x, alpha=1: _elu(x / alpha) * alpha,
    "silu": lambda x: x * n.sigmoid(x),
    "gelu": n.gelu,
    "mish": lambda x: x * n.tanh(n.softplus(x)),
    "softplus": _softplus,
    "log_sigmoid_forward": lambda x: -n.softplus(-x),
    "lerp": lambda a, b, weight: a + (b - a) * weight,
    "addcmul": lambda x, a, b, value=1: x + a * b * value,
    "addcdiv": lambda x, a, b, value=1: x + a / b * value,
    "lt": lambda a, b: a < b,
    "gt": lambda a, b: a > b,
    "le": lambda a, b: ~(a > b),
    "ge": lambda a, b: ~(a < b),
    "eq": n.equal,
    "ne": lambda a, b: ~n.equal(a, b),
    "isneginf": lambda x: n.equal(x, -math.inf),
    "isinf": lambda x: n.equal(n.absolute(x), math.inf),
    "where": select,
    "masked_fill": lambda x, mask, value: select(mask, value, x),
    "detach": n.detach,
    "alias clone lift_fresh lift_fresh_copy _to_copy": lambda x: x,
}
_LOGIC: dict[str, Callable[..., Node]] = {
    "not": lambda a: ~a,
    "and": lambda a, b: a * b,
    "or": lambda a, b: ~(~a * ~b),
    "xor": lambda a, b: ~n.equal(a, b),
}
for _names, _formula in _FORMULAS.items():
    rule(_names)(functools.partial(pointwise, _formula))
for _name, _formula in _LOGIC.items():
    rule(f"logical_{_name} bitwise_{_name}")(functools.partial(_bits, _formula))


@rule("copy fill")
def _copy(call: Call, x: Value, source: Value | Number, _non_blocking: bool = False) -> Value:
    return pointwise(lambda _, new: new, call, x, source)


@rule("index_put")
def _index_put(
    call: Call, x: Value, indices: list[Value | None], new: Value, add: bool = False
) -> Value:
    *skipped, mask = indices
    if any(skipped) or mask is None or not mask.node.is_mask or new.names or add:
        raise unsupported("assigning through indices")
    for _ in range(len(x.axes) - len(skipped) - len(mask.axes)):
        mask = mask.unsqueeze(-1)
    return pointwise(select, call, mask, new, x)


# ---- New tensors ----

rule("zeros zeros_like new_zeros zero")(lambda call, *_: call.filled(0))
rule("empty empty_like new_empty empty_strided")(lambda call, *_: call.filled(0))
rule("ones ones_like new_ones")(lambda call, *_: call.filled(1))
rule("full full_like new_full scalar_tensor")(lambda call, *given: call.filled(given[-1]))


@rule("arange")
def _arange(call: Call, *bounds: Number) -> Value:
    start, step = bounds[0] if len(bounds) > 1 else 0, bounds[2] if len(bounds) > 2 else 1
    line = call.filled(0)
    return line.like(line.position(0) * call.dims.node(step) + call.dims.node(start))


@rule("eye")
def _eye(call: Call, *_: Number) -> Value:
    square = call.filled(0)
    return square.like(n.equal(square.position(0), square.position(1)))


@rule("tril")
def _tril(call: Call, x: Value, diagonal: Number = 0) -> Value:
    return x.like(select(x.position(-1) - x.position(-2) > call.dims.node(diagonal), 0, x.node))


@rule("triu")
def _triu(call: Call, x: Value, diagonal: Number = 0) -> Value:
    return x.like(select(x.position(-1) - x.position(-2) < call.dims.node(diagonal), 0, x.node))


# ---- Rearranging ----

rule("view _unsafe_view squeeze unsqueeze")(lambda call, x, *_: x.reshape(call.shape))
rule("expand")(lambda call, x, *_, implicit=False: x.expand(call.shape))
rule("permute")(lambda call, x, order: x.permute(order))


@rule("transpose t")
def _transpose(call: Call, x: Value, a: int = 0, b: int = -1) -> Value:
    order = list(range(len(x.axes)))
    if order:
        order[a], order[b] = order[b], order[a]
    return x.permute(order)


def start_of(x: Value, axis: int, start: Size | int | None) -> Node:
    """A position that counts from the end if it is negative."""
    start = Size.of(start or 0)
    return x.dims.node(start + x.shape[axis] if x.dims.is_negative(start) else start)


def _stretch(x: Value, axis: int, start: Node, length: Size, step: Node | int = 1) -> Value:
    result = x.resized(axis, length)
    return result.like(x.along(axis, result.position(axis) * step + start, result))


@rule("slice")
def _slice(
    call: Call, x: Value, axis: int = 0, start: Any = 0, _end: Any = None, step: Number = 1
) -> Value:
    if call.shape == x.shape:
        return x
    return _stretch(x, axis, start_of(x, axis, start), call.shape[axis], call.dims.node(step))


@rule("select")
def _select(call: Call, x: Value, axis: int, place: Size | int) -> Value:
    axes = list(x.axes)
    del axes[axis]
    return x.like(x.along(axis, start_of(x, axis, place), x), axes)


@rule("diagonal")
def _diagonal(call: Call, x: Value, offset: int = 0, a: int = 0, b: int = 1) -> Value:
    if offset or x.shape[a] != x.shape[b]:
        raise unsupported("a diagonal other than that of a square")
    others = [axis for i, axis in enumerate(x.axes) if i not in (a % len(x.axes), b % len(x.axes))]
    return x.like(x.along(b, x.position(a), x), [*others, x.axes[a]])


@rule("unbind")
def _unbind(call: Call, x: Value, axis: int = 0) -> Any:
    return [_select(call, x, axis, place) for place in range(len(call.shapes))]


@rule("split split_with_sizes unsafe_split")
def _split(call: Call, x: Value, _sizes: object, axis: int = 0) -> list[Value]:
    lengths = [shape[axis] for shape in call.shapes]
    starts = itertools.accumulate(lengths, initial=Size.of(0))
    return [_stretch(x, axis, x.dims.node(a), b) for a, b in zip(starts, lengths, strict=False)]


@rule("glu")
def _glu(call: Call, x: Value, axis: int = -1) -> Value:
    half = call.shape[axis]
    a, b = (_stretch(x, axis, x.dims.node(start), half) for start in (0, half))
    return a.like(a.node * n.sigmoid(b.node))


@rule("cat")
def _cat(call: Call, parts: list[Value], axis: int = 0) -> Value:
    others = common_axes([part.resized(axis, ONE) for part in parts])
    result = parts[0].like(parts[0].node, others).expand(call.shape)
    at, start, node = result.position(axis), Size.of(0), None
    for part in parts:
        piece = part.along(axis, at - call.dims.node(start), result)
        node = piece if node is None else select(at < call.dims.node(start), node, piece)
        start += part.shape[axis]
    assert node is not None
    return result.like(node)


@rule("stack")
def _stack(call: Call, parts: list[Value], axis: int = 0) -> Value:
    first = parts[0].like(parts[0].node, common_axes(parts))
    result = first.unsqueeze(axis).expand(call.shape)
    node = parts[0].at(first.axes)
    for place, part in enumerate(parts[1:], 1):
        node = select(n.equal(result.position(axis), place), part.at(first.axes), node)
    return result.like(node)


@rule("repeat")
def _repeat(call: Call, x: Value, counts: list[Size | int]) -> Value:
    x = x.expand([ONE] * (len(counts) - len(x.axes)) + x.shape)
    apart = x.like(x.node, (axis for own in x.axes for axis in ((), own)))
    sizes = [size for pair in zip(map(Size.of, counts), x.shape, strict=True) for size in pair]
    return apart.expand(sizes).reshape(call.shape)


@rule("flip")
def _flip(call: Call, x: Value, axes: list[int]) -> Value:
    for axis in axes:
        x = _stretch(x, axis, x.dims.node(x.shape[axis] - 1), x.shape[axis], -1)
    return x


@rule("roll")
def _roll(call: Call, x: Value, shifts: list[Size | int], axes: Sequence[int] = ()) -> Value:
    if not axes:
        raise unsupported("a roll without dims")
    for shift, axis in zip(shifts, axes, strict=True):
        at, size = x.position(axis) - x.dims.node(shift), x.dims.node(x.shape[axis])
        x = x.like(x.along(axis, select(at < 0, at + size, select(at < size, at, at - size)), x))
    return x


@rule("constant_pad_nd")
def _pad(call: Call, x: Value, pads: list[Size | int], value: Number = 0) -> Value:
    for axis, (before, after) in enumerate(zip(pads[::2], pads[1::2], strict=True), 1):
        if before or after:
            size, start = x.dims.node(x.shape[-axis]), -x.dims.node(before)
            x = _stretch(x, -axis, start, call.shape[-axis])
            at = x.position(-axis) + start
            x = x.like(select(~(at < 0) * (at < size), x.node, x.dims.node(value)))
    return x


def overwrite(x: Value, axis: int, start: Node, new: Value) -> Value:
    """x with `new` in place of a stretch of one axis."""
    at = x.position(axis) - start
    inside = ~(at < 0) * (at < x.dims.node(new.shape[axis]))
    return x.like(select(inside, new.along(axis, at, x), x.node))


def overwrite_every(x: Value, axis: int, start: int, step: int, new: Value) -> Value:
    """The same for x[start::step], where the axis is a whole number of steps."""
    axis %= len(x.axes)
    shape = x.shape
    if start >= step or new.shape[axis] * step != shape[axis]:
        raise Refusal("this assignment to a slice with a step cannot be traced")
    apart = x.reshape([*shape[:axis], new.shape[axis], Size.of(step), *shape[axis + 1 :]])
    return overwrite(apart, axis + 1, n.lift(start), new.unsqueeze(axis + 1)).reshape(shape)


# ---- Indexing ----


@rule("gather")
def _gather(call: Call, x: Value, axis: int, index: Value, sparse_grad: bool = False) -> Value:
    return index.like(x.along(axis, index.node, index))


@rule("index")
def _index(call: Call, x: Value, indices: list[Value | None]) -> Value:
    given = {axis: index for axis, index in enumerate(indices) if index is not None}
    kept = [axis for i, axis in enumerate(x.axes) if i not in given]
    chosen = common_axes(list(given.values()), [name for axis in kept for name in axis])
    places: list[Axis | Node] = list(x.axes)
    for axis, index in given.items():
        at = index.at(chosen)
        places[axis] = select(at < 0, at + x.dims.node(x.shape[axis]), at)
    first = min(given) if max(given) - min(given) < len(given) else 0  # NumPy's rule
    return x.like(x.at(places), (*kept[:first], *chosen, *kept[first:]))


@rule("index_select")
def _index_select(call: Call, x: Value, axis: int, index: Value) -> Any:
    return _index(call, x, [*[None] * (axis % len(x.axes)), index.reshape([call.shape[axis]])])


@rule("embedding")
def _embedding(call: Call, table: Value, index: Value, padding: int = -1, *_: bool) -> Any:
    if padding >= 0:
        table = table.like(
            select(n.equal(table.position(0), padding), n.detach(table.node), table.node)
        )
    return _index(call, table, [index])


# ---- Reductions ----


def _over(x: Value, axes: Axes) -> list[str]:
    """The dimensions of those axes; none stands for all."""
    listed = [axes] if isinstance(axes, int) else axes
    return [name for axis in listed for name in x.axes[axis]] if listed and x.axes else x.names


def _reduce(
    formula: Callable[[Node, list[str]], Node], call: Call, x: Value, axes: Axes = None, *_: bool
) -> Value:
    over = _over(x, axes)
    left = (axis for axis in x.axes if not set(axis) & set(over))
    return x.like(formula(x.node, over), left).reshape(call.shape)


def _variance(x: Node, over: list[str], correction: Node | float = 0) -> Node:
    centred = x - n.mean(x, over)
    return n.total(centred * centred, over) / (n.count(over) - correction)


def _spread(
    finish: Callable[[Node], Node], call: Call, x: Value, axes: Axes = None, **how: Any
) -> Any:
    correction = call.dims.node(1 if how.get("correction") is None else how["correction"])
    spread = _reduce(lambda x, over: finish(_variance(x, over, correction)), call, x, axes)
    return [spread, _reduce(n.mean, call, x, axes)]


def _extreme(formula: Callable[..., Node], call: Call, x: Value, *how: Any) -> Any:
    return [_reduce(formula, call, x, *how), None]


def _smallest(x: Node, over: list[str]) -> Node:
    return -n.largest(-x, over)


_REDUCTIONS: dict[str, Callable[[Node, list[str]], Node]] = {
    "sum": n.total,
    "mean": n.mean,
    "amax": n.largest,
    "amin": _smallest,
    "logsumexp": functools.partial(n.whole_function, "logsumexp"),
    "any": lambda x, over: n.total(n.truth(x), over) > 0,
    "all": lambda x, over: ~n.total(~x, over),
}
for _name, _formula in _REDUCTIONS.items():
    rule(_name)(functools.partial(_reduce, _formula))
rule("max")(functools.partial(_extreme, n.largest))
rule("min")(functools.partial(_extreme, _smallest))
rule("var var_mean")(functools.partial(_spread, lambda variance: variance))
rule("std std_mean")(functools.partial(_spread, n.sqrt))


@rule("linalg_vector_norm norm")
def _norm(call: Call, x: Value, order: float | None = 2, axes: Axes = None, *_: bool) -> Value:
    def norm(x: Node, over: list[str]) -> Node:
        p = 2 if order is None else order
        if math.isinf(p):
            return (n.largest if p > 0 else _smallest)(n.absolute(x), over)
        if p == 0:
            return n.total(n.truth(x), over)
        return n.power(n.total(n.power(n.absolute(x) if p % 2 else x, p), over), 1 / p)

    return _reduce(norm, call, x, axes)


@rule("cumsum")
def _cumsum(call: Call, x: Value, axis: int) -> Value:
    others = x.dims.of(x.shape[axis], x.names)
    terms = select(n.index(others) > x.position(axis), 0, x.along(axis, n.index(others), x))
    return x.like(n.total(terms, [others]))


@rule("_softmax _safe_softmax")
def _softmax(call: Call, x: Value, axis: int, *_: object) -> Value:
    return x.like(n.whole_function("softmax", x.node, _over(x, axis)))


@rule("_log_softmax")
def _log_softmax(call: Call, x: Value, axis: int, *_: object) -> Value:
    return x.like(n.whole_function("log_softmax", x.node, _over(x, axis)))


# ---- Products ----


@rule("mm bmm mv dot")
def _product(call: Call, a: Value, b: Value) -> Value:
    if len(b.axes) > 1:  # as (..., m, 1, k) and (..., 1, n, k)
        a, b = a.unsqueeze(-2), b.permute([*range(len(b.axes) - 2), -1, -2]).unsqueeze(-3)
    axes = common_axes([a, b])

    def spread(x: Value) -> Node:
        """The gradient of an expanded operand is rounded for each copy, before it is summed."""
        own = zip(reversed(axes), reversed(x.axes), strict=False)
        return n.expand(x.at(axes), [name for axis, held in own if held for name in axis])

    return a.like(n.dot(spread(a), spread(b), axes[-1]), axes[:-1])


@rule("addmm baddbmm addmv")
def _add_product(call: Call, x: Value, a: Value, b: Value, beta: Any = 1, alpha: Any = 1) -> Value:
    def combine(product: Node, alpha: Node, x: Node, beta: Node) -> Node:
        return product * alpha if beta.value == 0 else product * alpha + x * beta

    return pointwise(combine, call, _product(call, a, b), alpha, x, beta)


# ---- Layers and losses ----


def _normalise(x: Value, first: int, eps: Number, centre: bool = True) -> Value:
    over = _over(x, range(first, len(x.axes)))
    node = x.node - n.mean(x.node, over) if centre else x.node
    return x.like(node * n.rsqrt(n.mean(node * node, over) + x.dims.node(eps)))


def _affine(call: Call, x: Value, weight: Value | None, bias: Value | None) -> Any:
    return [pointwise(lambda x, a, b: x * a + b, call, x, weight or 1, bias or 0), None, None]


@rule("native_layer_norm")
def _layer_norm(call: Call, x: Value, shape: list[object], weight: Any, bias: Any, eps: Any) -> Any:
    return _affine(call, _normalise(x, len(x.axes) - len(shape), eps), weight, bias)


@rule("_fused_rms_norm")
def _rms_norm(call: Call, x: Value, shape: list[object], weight: Any, eps: Any) -> Any:
    eps = torch.finfo(torch.float32).eps if eps is None else eps
    return _affine(call, _normalise(x, len(x.axes) - len(shape), eps, centre=False), weight, None)


@rule("native_group_norm")
def _group_norm(call: Call, x: Value, weight: Any, bias: Any, *sizes_and_eps: Any) -> Any:
    *_, groups, eps = sizes_and_eps
    batch, channels, *rest = x.shape
    if not (each := channels.over(Size.of(groups))):
        raise Refusal(f"{groups} groups do not divide {channels} channels in every case")
    normal = _normalise(x.reshape([batch, Size.of(groups), each, *rest]), 2, eps).reshape(x.shape)
    column = [channels, *[ONE] * len(rest)]
    return _affine(call, normal, weight and weight.reshape(column), bias and bias.reshape(column))


@rule("native_batch_norm")
def _batch_norm(call: Call, x: Value, weight: Any, bias: Any, *rest: Any) -> Any:
    running_mean, _, training, _, eps = rest
    if running_mean or not training:
        raise unsupported("a batch norm with running statistics")
    swap = [1, 0, *range(2, len(x.axes))]
    normal = _normalise(x.permute(swap), 1, eps).permute(swap)
    column = [x.shape[1], *[ONE] * len(swap[2:])]
    return _affine(call, normal, weight and weight.reshape(column), bias and bias.reshape(column))


def _reduce_loss(terms: Value, reduction: int) -> Value:
    """ATen numbers the reductions none, mean and sum."""
    if not reduction:
        return terms
    return terms.like((n.mean if reduction == 1 else n.total)(terms.node, terms.names), ())


@rule("nll_loss_forward nll_loss2d_forward")
def _nll_loss(call: Call, x: Value, target: Value, weight: Any, reduction: int, ignore: int) -> Any:
    axis = min(1, len(x.axes) - 1)
    counted = ~n.equal(target.node, ignore)
    share = weight.at([target.node]) if weight else n.lift(1)
    terms = select(counted, -x.along(axis, target.node, target.unsqueeze(axis)) * share, 0)
    shares = target.like(n.total(select(counted, share, 0), target.names), ())
    loss = _reduce_loss(target.like(terms), reduction and 2)
    return [loss.like(loss.node / shares.node) if reduction == 1 else loss, shares]


@rule("mse_loss")
def _mse_loss(call: Call, a: Value, b: Value, reduction: int = 1) -> Value:
    return _reduce_loss(pointwise(lambda a, b: n.power(a - b, 2), call, a, b), reduction)


@rule("huber_loss")
def _huber_loss(call: Call, a: Value, b: Value, reduction: int = 1, delta: float = 1) -> Value:
    return _reduce_loss(pointwise(lambda a, b: _huber(a - b, delta), call, a, b), reduction)


@rule("smooth_l1_loss")
def _smooth_l1_loss(call: Call, a: Value, b: Value, reduction: int = 1, beta: float = 1) -> Value:
    return _reduce_loss(pointwise(lambda a, b: _huber(a - b, beta) / beta, call, a, b), reduction)


@rule("binary_cross_entropy_with_logits")
def _binary_cross_entropy(
    call: Call, x: Value, p: Value, weight: Any = None, positive: Any = None, reduction: int = 1
) -> Value:
    def terms(x: Node, p: Node, weight: Node, positive: Node) -> Node:
        scale = n.lift(1) if positive.value == 1 else (positive - 1.0) * p + 1.0
        return ((-p + 1.0) * x + n.softplus(-x) * scale) * weight

    return _reduce_loss(pointwise(terms, call, x, p, weight or 1, positive or 1), reduction)
