"""PyTorch as the tier `eager` describes it: each operator is float32 inside, and rounds once.

As it is shipped, some operators add in 16 bits, and some products are TF32.
"""

import contextlib
from collections.abc import Iterator
from typing import Any

import torch
from torch.utils._pytree import tree_leaves, tree_map, tree_map_only

from ulpgate.reference import operators
from ulpgate.reference.recording import Operators, uncompiled
from ulpgate.target import precision

_SHORT = (torch.bfloat16, torch.float16)


def _widened(value: object) -> object:
    if isinstance(value, torch.dtype) and value in _SHORT:
        return torch.float32
    return value.float() if isinstance(value, torch.Tensor) and value.dtype in _SHORT else value


def rounding_once(op: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    operator = operators.describe(op)
    named = dict(zip(operator.arguments, args, strict=False))
    stays = operator.only_views or operator.seeded or operator.kind is None or op._schema.is_mutable
    if stays or op.namespace != "aten" or named.get("half_to_float"):
        return op(*args, **kwargs)
    wide = tree_map(_widened, (args, kwargs))
    if all(a is b for a, b in zip(*map(tree_leaves, ((args, kwargs), wide)), strict=True)):
        return op(*args, **kwargs)
    # Only the operator itself knows its results' dtypes, and a batch norm updates its statistics.
    if operators.written_by(operator, named | kwargs):
        wide = tree_map_only(torch.Tensor, torch.clone, wide)
    results = op(*args, **kwargs), op(*wide[0], **wide[1])
    return tree_map(lambda a, b: a.copy_(b) if _fits(a, b) else a, *results)


def _fits(a: object, b: object) -> bool:
    return isinstance(a, torch.Tensor) and isinstance(b, torch.Tensor) and a.shape == b.shape


@contextlib.contextmanager
def arithmetic() -> Iterator[None]:
    settings = precision.Switchboard()
    settings.settings()
    try:
        settings.turn_off(~0)
        with (
            uncompiled(),
            Operators(rounding_once),
            torch.autograd.set_multithreading_enabled(False),
        ):
            yield
    finally:
        settings.turn_off(0)
