"""Modules' parameters and buffers as inputs: lent for one call, and then put back."""

import contextlib
from collections.abc import Iterable, Iterator

import torch

from ulpgate.checking import CannotRun
from ulpgate.reference import nests
from ulpgate.target import arguments


def tensors_of(module: torch.nn.Module | None, prefix: str = "") -> dict[str, torch.Tensor]:
    named = {} if module is None else arguments.tensors_of(module)
    return {prefix + name: tensor for name, tensor in named.items()}


def counterparts(ours: dict[str, torch.Tensor], theirs: dict[str, torch.Tensor]) -> dict[str, str]:
    """For each of the reference's tensors, the kernel's: of that name, or else of those values."""
    found = {name: name for name in ours if name in theirs}
    for name in found:
        if (ours[name].shape, ours[name].dtype) != (theirs[name].shape, theirs[name].dtype):
            raise CannotRun(
                f"{name} is {tuple(theirs[name].shape)} {theirs[name].dtype} in the kernel, and "
                f"{tuple(ours[name].shape)} {ours[name].dtype} in the reference: make them alike"
            )
    spare = [name for name in theirs if name not in found]
    for name in (name for name in ours if name not in found):
        if twin := next((s for s in spare if nests.same_bits(ours[name], theirs[s])), None):
            found[name] = twin
            spare.remove(twin)
    return found


@contextlib.contextmanager
def lent(modules: Iterable[torch.nn.Module]) -> Iterator[dict[int, torch.Tensor]]:
    """Undoes whatever is done to the modules meanwhile. Gives each tensor's old values, by id.

    They keep their own tensors, so that whatever else holds those sees the same.
    """
    parts = {id(part): part for module in modules for part in module.modules()}.values()
    tables = [vars(part) for part in parts]
    tables += [t for part in parts for t in (part._parameters, part._buffers) if type(t) is dict]
    entries = [(table, dict(table)) for table in tables]
    tensors = {id(t): t for part in parts for t in (*part.parameters(False), *part.buffers(False))}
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
