"""Widens a domain of floats beyond the examples' values, where the reference shows that it is."""

import dataclasses
import math
import re
from collections.abc import Callable
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

from ulpgate.reference.outline.declared import Domain
from ulpgate.reference.outline.drafts import Input
from ulpgate.reference.outline.probing import Prober, Sizes, are_same, count_of, not_finite, plain
from ulpgate.target import arguments

_MOST_PROBED = 16  # inputs; each takes a few runs of the reference
_ADDING = {"add", "__add__", "__radd__", "add_", "__iadd__", "sub", "__sub__", "__rsub__"}
_CARRYING = {
    "to",
    "float",
    "double",
    "half",
    "bfloat16",
    "type_as",
    "contiguous",
    "clone",
    "detach",
}
_CARRYING |= {"view", "reshape", "unsqueeze", "unflatten", "flatten", "__getitem__"}
_CARRYING |= {"t", "transpose", "permute", "__get__"}  # the last is for .T
_PRODUCTS = {"matmul", "__matmul__", "__rmatmul__", "mm", "bmm", "mv", "addmm", "baddbmm", "linear"}
# The functions whose first argument is an activation, which has either sign.
_LAYER = re.compile(
    r"(leaky_|p|r)?relu6?|[cgs]?elu|silu|mish|glu|soft(plus|sign)|(log)?sigmoid|tanh|(hard|soft)shrink"
    r"|hard(tanh|swish|sigmoid)|abs|sign|(log_)?softmax|logsumexp|cross_entropy|a?(max|min)"
    r"|clamp(_min)?|clip|maximum"
    r"|(layer|rms|group|batch|instance)_norm|(adaptive_)?max_pool\dd|conv(_transpose)?\dd"
)


def widen(prober: Prober, sizes: Sizes, inputs: list[Input]) -> None:
    """`inputs` are floats whose domains were taken from their values."""
    usual = prober.results(sizes)
    if usual is None:
        return
    for each in inputs:
        assert each.domain is not None
        also = tuple(word for word in ("nan", "inf") if _passes_on(prober, sizes, each, word))
        each.domain = dataclasses.replace(each.domain, also=also)
    inputs = [each for each in inputs if each.name not in prober.draft.held][:_MOST_PROBED]
    inputs = [each for each in inputs if prober.draft.tensors(each)[0].itemsize > 1]

    for each in _of_kind(inputs, "fractions", "positive"):
        if _is_signed(prober, sizes, each, usual, _as_bias):
            _set_kind(each, "any")
    absorbed = [each for each in _of_kind(inputs, "any") if _absorbs(prober, sizes, each, usual)]
    for group in [absorbed, *([each] for each in absorbed if len(absorbed) > 1)]:
        if group and _only_differences_count(prober, sizes, group, usual):
            for each in group:
                _set_kind(each, "logits")
    # Last, since on positive values a ReLU would pass for a function of logits.
    for each in _of_kind(inputs, "fractions"):
        if _is_signed(prober, sizes, each, usual, _as_activation):
            _set_kind(each, "any")


def _of_kind(inputs: list[Input], *kinds: str) -> list[Input]:
    return [each for each in inputs if each.domain and each.domain.kind in kinds]


def _set_kind(each: Input, kind: str) -> None:
    each.domain = Domain(kind, also=each.domain.also if each.domain else ())


def _passes_on(prober: Prober, sizes: Sizes, each: Input, word: str) -> bool:
    """Whether an example has such a value, and not just in padding or in a buffer for results."""
    find = torch.isnan if word == "nan" else torch.isposinf
    if not any(find(plain(tensor)).any() for tensor in prober.draft.tensors(each)):
        return False
    first = prober.first.get(each.name)
    if first is None or not find(plain(first)).any():
        return True
    given = prober.values(sizes)[each.name]
    if not find(plain(given)).any():  # the small sizes left it out
        given, sizes = (
            first.detach().to(given, copy=True),
            {**sizes, **(prober.draft.sizes_in(prober.draft.examples[0]) or {})},
        )
    places = find(plain(given))
    tensors = [given, plain(given).masked_fill(places, 0).to(given.dtype)]
    results = [prober.results(sizes, **{each.name: tensor}) for tensor in tensors]
    left = [{"": plain(tensor).masked_fill(places, 0)} for tensor in tensors]
    return not (are_same(*results) and are_same(*left))


class _Uses(TorchFunctionMode):
    """What is done with a tensor: it is a "bias" of a larger one, a "layer"'s input, or "other"."""

    def __init__(self, tensor: torch.Tensor) -> None:
        super().__init__()
        self._same, self.uses = [tensor], set[str]()

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        returned, name = func(*args, **(kwargs or {})), getattr(func, "__name__", "")
        given = arguments.leaves([args, kwargs or {}]).values()
        ours = [t for t in given if any(t is each for each in self._same)]
        if ours and torch.is_tensor(returned) and name in _CARRYING and args[0] is ours[0]:
            self._same.append(returned)
        elif ours and any(map(torch.is_tensor, arguments.leaves(returned).values())):
            if name in _ADDING and returned.numel() > ours[0].numel():
                self.uses.add("bias")
            elif name in _PRODUCTS or (
                args and args[0] is ours[0] and _LAYER.fullmatch(name.removesuffix("_"))
            ):
                self.uses.add("layer")
            else:
                self.uses.add("other")
        return returned


def _as_bias(uses: set[str]) -> bool:
    return uses == {"bias"}


def _as_activation(uses: set[str]) -> bool:
    return "layer" in uses


def _is_signed(
    prober: Prober,
    sizes: Sizes,
    each: Input,
    usual: dict[str, Any],
    is_used: Callable[[set[str]], bool],
) -> bool:
    """A bias or an activation has either sign, even if the example's was made by torch.rand."""
    values = prober.values(sizes)
    lowered = values[each.name] - 100
    with _Uses(values[each.name]) as uses:
        prober.results(sizes, **values)
    results = prober.results(sizes, **{each.name: lowered}) if is_used(uses.uses) else None
    return results is not None and count_of(results, not_finite) <= count_of(usual, not_finite)


def _absorbs(prober: Prober, sizes: Sizes, each: Input, usual: dict[str, Any]) -> bool:
    """Whether an element of -inf changes the results, and leaves them finite."""
    changed = False
    for place in (0, -1):
        tensor = prober.values(sizes)[each.name]
        tensor[(place,) * tensor.dim()] = -math.inf
        results = prober.results(sizes, **{each.name: tensor})
        if results is None or count_of(results, not_finite) > count_of(usual, not_finite):
            return False
        changed |= not are_same(results, usual)
    return changed


def _only_differences_count(
    prober: Prober, sizes: Sizes, group: list[Input], usual: dict[str, Any]
) -> bool:
    """As for logits: adding a constant to them moves each result by a multiple of it, if at all."""
    values, moves = prober.values(sizes), []
    for shift in (1, 8):
        results = prober.results(sizes, **{each.name: values[each.name] + shift for each in group})
        if results is None:
            return False
        moved = {n: y for n, y in results.items() if torch.is_tensor(y) and y.numel()}
        if any(getattr(usual.get(n), "shape", None) != y.shape for n, y in moved.items()):
            return False
        moves.append(
            {n: (plain(y).double() - plain(usual[n]).double()) / shift for n, y in moved.items()}
        )
    room = max(16 * torch.finfo(prober.dtype).eps, 1e-3)
    for name, move in moves[0].items():
        both = torch.cat([move.flatten(), moves[1][name].flatten()]).nan_to_num(0)
        if both.max() - both.min() > room * float(
            plain(usual[name]).double().nan_to_num(0, 0, 0).abs().max()
        ):
            return False
    return True
