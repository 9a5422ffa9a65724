"""Holds a graph's JSON against the reference, in float64, at sizes that it was not traced at."""

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

import torch

from ulpgate.tracing import tape
from ulpgate.tracing.outline import Choice, Outline
from ulpgate.tracing.refusal import Refusal
from ulpgate.tracing.sizes import Size, describe

TOLERANCE = 1e-5  # of a result's largest element: float32 constants are in both
LARGE_SIZES = (66001, 4201, 1051, 263, 67)  # past the block sizes that code may branch on
MAX_ELEMENTS = 150_000

Graph = Mapping[str, Any]


def verify(
    outline: Outline,
    options: Mapping[str, Choice],
    graph: Graph,
    volumes: Collection[Size],
    thorough: bool,
) -> None:
    least = dict.fromkeys(outline.kinds, 1)
    for dim in graph["dims"]:
        if dim["kind"] == "part":
            least[dim["a"]] = math.lcm(least[dim["a"]], dim["factor"])
    middling = {name: size * (2 + (5 - 2 * i) % 7) for i, (name, size) in enumerate(least.items())}
    _compare(outline, options, graph, middling)
    _compare(outline, options, graph, least, degenerate=True)
    for sizes in _large(graph, volumes, least) if thorough else ():
        _compare(outline, options, graph, sizes)


def _large(
    graph: Graph, volumes: Collection[Size], least: Mapping[str, int]
) -> Iterator[dict[str, int]]:
    """Each dimension in turn as large as is cheap."""
    small = {name: max(size, 2) for name, size in least.items()}
    spans: list[set[str]] = []
    for node in graph["nodes"]:
        over = set(node.get("over", ()))
        span = set(node.get("shape", ())).union(*(spans[i] for i in node.get("of", ())))
        if node["is"] in ("index", "expand", "scatter"):
            span = over | set(node.get("keeps", span))
        elif node["is"] in ("sum", "peak", "dot", "logsumexp", "gather"):
            span = span - over | (spans[node["of"][1]] if node["is"] == "gather" else set())
        spans.append(span)
    for name, unit in least.items():
        for size in LARGE_SIZES:
            sizes = small | {name: -(-size // unit) * unit}
            derived = _derive(graph, sizes)
            held = [math.prod(derived[dim] for dim in span) for span in spans]
            if max(*held, *(int(volume.at(sizes)) for volume in volumes), 0) <= MAX_ELEMENTS:
                yield sizes
                break


class _Widening(tape.Dispatching):  # type: ignore[no-untyped-call]
    """Makes every float a float64, as the graph takes no notice of casts."""

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        def wide(given: Any) -> Any:
            if isinstance(given, list | tuple):
                return [wide(each) for each in given]
            if isinstance(given, torch.dtype) and given.is_floating_point:
                return torch.float64
            return given.double() if torch.is_tensor(given) and given.is_floating_point() else given

        return func(*wide(args), **{key: wide(each) for key, each in (kwargs or {}).items()})


def _compare(
    outline: Outline,
    options: Mapping[str, Choice],
    graph: Graph,
    sizes: Mapping[str, int],
    degenerate: bool = False,
) -> None:
    inputs = tape.sample(outline, options, sizes, torch.float64)
    pairs = zip(outline.inputs, inputs, strict=True)
    leaves = {f"grad_{each.name}": x.requires_grad_() for each, x in pairs if each.gradient}
    default = torch.get_default_dtype()
    try:
        torch.set_default_dtype(torch.float64)
        with tape.running(sizes), _Widening():
            copies = [x.clone() for x in inputs]
            expected = tape.outputs_of(outline.call(copies, options, sizes))
            expected += _gradients(expected, list(leaves.values()))
    except Refusal as refusal:
        if degenerate and "Expected more than 1" in str(refusal):  # torch's own caution, in norms
            return
        raise
    finally:
        torch.set_default_dtype(default)
    with torch.enable_grad():
        traced = evaluate(graph, sizes, inputs)
        same_shapes = all(a.shape == b.shape for a, b in zip(traced, expected, strict=False))
        traced += _gradients(traced, list(leaves.values())) if same_shapes else []

    names = [port["name"] for port in graph["outputs"]] + list(leaves)
    for name, got, wanted in zip(names, traced, expected, strict=False):
        if got.shape != wanted.shape:
            difference = f"has the shape {tuple(wanted.shape)}, and {tuple(got.shape)} in the trace"
        else:
            scale = max(float(wanted.detach().nan_to_num(0, 0, 0).abs().max()), 0.1)
            right = torch.isclose(got, wanted, rtol=0, atol=TOLERANCE * scale) | wanted.isnan()
            if degenerate or name in leaves:  # the oracle leaves these undecided
                right |= ~got.isfinite()
            if right.all():
                continue
            first = f"{wanted[~right][0].item():.6g}, and {got[~right][0].item():.6g}"
            difference = f"has an element that is {first} in the trace"
        raise Refusal(
            f"its trace does not agree with it: at {describe(sizes)}, {name} {difference}. It may "
            "branch on a size, slice by a constant that some sizes do not reach (declare the axis "
            'as "rest+16"), squeeze without a dim, keep state, or have a backward of its own'
        )


def _gradients(outputs: list[torch.Tensor], leaves: list[torch.Tensor]) -> list[torch.Tensor]:
    generator = torch.Generator().manual_seed(1)
    upstream = [torch.randn(y.shape, generator=generator, dtype=torch.float64) for y in outputs]
    live = [(y, g) for y, g in zip(outputs, upstream, strict=True) if y.requires_grad]
    if not live or not leaves:
        return [torch.zeros_like(leaf) for leaf in leaves]
    total = torch.stack([(y * g).sum() for y, g in live]).sum()
    return list(torch.autograd.grad(total, leaves, allow_unused=True, materialize_grads=True))


# ---- The primitives, on tensors that have an axis for every dimension ----

_ELEMENTWISE: dict[str, Any] = {
    **{name: getattr(torch, name) for name in ("add", "mul", "neg", "exp", "log", "sigmoid")},
    **{name: getattr(torch, name) for name in ("tanh", "erf", "sqrt", "rsqrt", "detach")},
    "recip": torch.reciprocal,
    "less": lambda a, b: (a < b).double(),
    "equal": lambda a, b: (a == b).double(),
    "select": lambda mask, yes, no: torch.where(mask != 0, yes, no),
    **dict.fromkeys(("cast", "either", "softmax", "log_softmax", "logsumexp"), lambda x, *_: x),
}


def _derive(graph: Graph, chosen: Mapping[str, int]) -> dict[str, int]:
    sizes: dict[str, int] = {}
    for dim in graph["dims"]:
        a, b = sizes.get(dim.get("a"), 1), sizes.get(dim.get("b"), dim.get("factor", 1))
        derived = {"part": a // b, "sum": a + b}.get(dim["kind"], a * b)
        sizes[dim["name"]] = chosen.get(dim["name"], derived)
    return sizes


def evaluate(
    graph: Graph, chosen: Mapping[str, int], inputs: Sequence[torch.Tensor]
) -> list[torch.Tensor]:
    sizes = _derive(graph, chosen)
    order, given = list(sizes), iter(inputs)

    def spread(x: torch.Tensor, shape: Sequence[str]) -> torch.Tensor:
        x = x.double().permute(sorted(range(len(shape)), key=lambda i: order.index(shape[i])))
        return x.reshape([sizes[name] if name in shape else 1 for name in order])

    def number(value: float | str) -> torch.Tensor:
        return spread(torch.tensor(float(value), dtype=torch.float64), [])

    values: list[torch.Tensor] = []
    for node in graph["nodes"]:
        primitive, over = node["is"], node.get("over", [])
        operands, axes = [values[i] for i in node.get("of", ())], list(map(order.index, over))
        if primitive in _ELEMENTWISE:
            value = _ELEMENTWISE[primitive](*operands)
        elif primitive == "input":
            value = spread(next(given), node["shape"])
        elif primitive in ("constant", "size"):
            value = number(sizes[over[0]] if over else node["value"])
        elif primitive == "index":
            value = spread(torch.arange(sizes[over[0]]), over)
        elif primitive == "expand":
            value = operands[0].expand([sizes[name] if name in over else -1 for name in order])
        elif primitive in ("sum", "peak"):
            x = operands[0]
            value = x.sum(axes, keepdim=True) if primitive == "sum" else x.detach().amax(axes, True)
        elif primitive == "dot":
            every, kept = list(range(len(order))), [i for i in range(len(order)) if i not in axes]
            value = torch.einsum(operands[0], every, operands[1], every, kept)
            for axis in sorted(axes):
                value = value.unsqueeze(axis)
        elif primitive == "gather":
            x, at = operands
            inside = (at >= 0) & (at < x.shape[axes[0]])
            flat = torch.arange(x.numel()).view(x.shape)
            places = flat.narrow(axes[0], 0, 1) + (at * inside).long() * flat.stride(axes[0])
            value = torch.where(inside, x.take(places), 0)
        else:
            x, at = operands
            x, at = x + 0 * at, at + torch.zeros_like(x)
            keeps = sorted(node["keeps"], key=order.index)
            front, shape = list(map(order.index, keeps)), [sizes[name] for name in keeps]
            x, at = (t.movedim(front, [*range(len(front))]).reshape(*shape, -1) for t in (x, at))
            value = x.new_zeros(*shape, sizes[over[0]]).scatter_add(-1, at.long(), x)
            value = spread(value, keeps + over)
        values.append(value)

    outputs = []
    for port in graph["outputs"]:
        axes = list(map(order.index, port["shape"]))
        value = values[port["node"]].movedim(axes, [*range(len(axes))])
        outputs.append(value.reshape([sizes[name] for name in port["shape"]]))
    return outputs
