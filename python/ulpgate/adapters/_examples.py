"""Declares an op with a reference from a table of its inputs, of which its examples are made."""

import functools
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

import ulpgate

Function = Callable[..., Any]
Arguments = dict[str, Any]
Options = dict[str, Any]  # each with its choices


class Input(NamedTuple):
    """`shape` and `domain` are in the words of @ulpgate.kernel."""

    shape: str
    domain: str = "any"
    dtype: torch.dtype | None = None  # by default the case's, or int64
    optional: bool = False
    gradient: bool = True
    scale: float = 1.0  # of the example's values
    beside: str = ""  # an optional input, without which this one is None too


def wide(shape: str, domain: str = "any", **more: Any) -> Input:
    """One that is float32 in every case."""
    return Input(shape, domain, torch.float32, **more)


_FLOATS: dict[str, Callable[[Tensor], Tensor]] = {  # from normal values
    "any": lambda x: x,
    "logits": lambda x: x,
    "positive": F.softplus,
    "negative": F.logsigmoid,
    "fractions": torch.sigmoid,
    "unit_norm": lambda x: F.normalize(x, dim=-1),
    "probabilities": lambda x: x.softmax(-1),
    "log_probabilities": lambda x: x.log_softmax(-1),
}
MASK = "integers from 0 to 1"


def _size(text: str, usual: Mapping[str, int]) -> int:
    terms = (term.split("*") for term in text.split("+"))
    return sum(math.prod(int(f) if f.isdigit() else usual[f] for f in term) for term in terms)


def _draw(each: Input, usual: Mapping[str, int]) -> Tensor:
    shape = [_size(size, usual) for size in each.shape.split()]
    if each.domain in _FLOATS:
        values = _FLOATS[each.domain](torch.randn(shape)) * each.scale
        return values.to(each.dtype or torch.bfloat16).requires_grad_(each.gradient)
    if each.domain == MASK:
        return (torch.arange(math.prod(shape)).view(shape) % 4 != 1).to(each.dtype or torch.int64)
    kind, _, size = each.domain.partition(" or ")[0].rpartition(" ")
    count = _size(size, usual)
    if kind == "offsets into":  # of unequal lengths
        return (torch.linspace(0, 1, *shape).square() * count).ceil().long()
    if kind == "rows of distinct labels of":
        return torch.rand(*shape[:-1], count).argsort()[..., : shape[-1]].contiguous()
    return torch.randint(count, shape)


def declare(
    op: str,
    kernel: Function,
    reference: Function,
    inputs: Mapping[str, Input],
    usual: Mapping[str, int],
    options: Options,
    *,
    prepare: Callable[[Arguments], Arguments] = dict,
    dtypes: Sequence[str] = ("fp32", "bf16", "fp16"),
    **declared: Any,
) -> None:
    """Both functions take the inputs and options by keyword, as `prepare` leaves them.

    usual: the examples' size of each dimension. One has every input, and one no optional input.
    declared: more for @ulpgate.kernel. Its `sizes` and `dims` may name dimensions of other ops.
    """

    def example(full: bool) -> Arguments:
        tensors = {
            n: _draw(i, usual) if full or not i.optional else None for n, i in inputs.items()
        }
        return tensors | {name: choices[0] for name, choices in options.items()}

    def prepared(function: Function) -> Function:
        def call(**given: Any) -> Any:
            given |= {n: None for n, i in inputs.items() if i.beside and given[i.beside] is None}
            return function(**prepare(given))

        call.__name__ = op
        return call

    words = " ".join(each.shape for each in inputs.values()).replace("*", " ").replace("+", " ")
    for argument in ("sizes", "dims"):
        declared[argument] = {
            n: v for n, v in declared.get(argument, {}).items() if n in words.split()
        }
    kinds = [True, False] if any(each.optional for each in inputs.values()) else [True]
    ulpgate.kernel(
        op,
        reference=prepared(reference),
        example=[functools.partial(example, full) for full in kinds],
        shapes={name: each.shape for name, each in inputs.items()},
        domains={name: each.domain for name, each in inputs.items()},
        options=options,
        dtypes=dtypes,
        **declared,
    )(prepared(kernel))
