"""Modules' parameters and buffers as inputs: lent for one call, and then put back."""

import contextlib
from collections.abc import Iterable, Iterator

import torch

from ulpgate.reference import nests
from ulpgate.target import arguments


def tensors_of(module: torch.nn.Module | None, prefix: str = "") -> dict[str, torch.Tensor]:
    named = {} if module is None else arguments.tensors_of(module)
    return {prefix + name: tensor for name, tensor in named.items()}


@contextlib.contextmanager
def lent(
    modules: Iterable[torch.nn.Module], more: Iterable[torch.Tensor]
) -> Iterator[dict[int, torch.Tensor]]:
    """Undoes whatever is done to them meanwhile. Gives each tensor's old values, by id.

    They keep their own tensors, so that whatever else holds those sees the same.
    """
    parts = {id(part): part for module in modules for part in module.modules()}.values()
    tables = [vars(part) for part in parts]
    tables += [t for part in parts for t in (part._parameters, part._buffers) if type(t) is dict]
    entries = [(table, dict(table)) for table in tables]
    tensors = {id(t): t for part in parts for t in (*part.parameters(False), *part.buffers(False))}
    tensors |= {id(tensor): tensor for tensor in more}
    kept = [(t, t.data, t.grad if t.is_leaf else None) for t in tensors.values()]
    values = {id(tensor): data.clone() for tensor, data, _ in kept}
    for tensor, _, grad in kept:
        if grad is not None:
            tensor.grad = grad.clone()
    try:
        yield values
    finally:
        for table, old in entries:
            table.clear()
            table.update(old)
        for tensor, data, grad in kept:
            if not nests.same_bits(data, values[id(tensor)]):
                data.copy_(values[id(tensor)])
            tensor.data = data
            if tensor.is_leaf:
                tensor.grad = grad
