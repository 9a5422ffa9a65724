"""Nested arguments and results: their leaves by name, and copies that keep strides and aliases."""

import copy
import dataclasses
import types
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import torch

from ulpgate.checking import CannotRun
from ulpgate.target import tails

_ALIGNMENT = 256  # bytes; a copy is as misaligned as its original
_CLOSED = (type, types.ModuleType, torch.Tensor, torch.nn.Module)
_DEEPEST = 4  # objects within objects
_SMALL = 1 << 20  # a storage of fewer bytes is copied whole
_VAST = 1 << 28  # a longer span that is mostly gaps is not read between its elements


def _attributes(value: object, within: tuple[object, ...]) -> dict[str, Any] | None:
    """Of a dataclass, or of another object that holds tensors, such as a cache."""
    if isinstance(value, _CLOSED) or any(value is each for each in within):
        return None
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    held = getattr(value, "__dict__", None)
    if not held or callable(value) or len(within) >= _DEEPEST:
        return None
    found = leaves(held, "", (*within, value)).values()
    return dict(held) if any(map(torch.is_tensor, found)) else None


def leaves(value: Any, name: str, within: tuple[object, ...] = ()) -> dict[str, Any]:
    """`leaves({"a": [x]}, "state")` is `{"state['a'][0]": x}`."""
    if isinstance(value, Mapping):
        parts = [(f"{name}[{key!r}]", each) for key, each in value.items()]
    elif isinstance(value, list | tuple):
        parts = [(f"{name}[{index}]", each) for index, each in enumerate(value)]
    elif (attributes := _attributes(value, within)) is not None:
        parts, within = [(f"{name}.{n}", each) for n, each in attributes.items()], (*within, value)
    else:
        return {name: value}
    return {p: leaf for inner, each in parts for p, leaf in leaves(each, inner, within).items()}


def mapped(
    change: Callable[[torch.Tensor], Any], value: Any, within: tuple[object, ...] = ()
) -> Any:
    """New containers, with each tensor changed."""
    if isinstance(value, torch.Tensor):
        return change(value)
    if isinstance(value, dict):
        value = copy.copy(value)
        value.update({key: mapped(change, each, within) for key, each in value.items()})
    elif isinstance(value, Mapping):
        value = {key: mapped(change, each, within) for key, each in value.items()}
    elif isinstance(value, list | tuple):
        parts = [mapped(change, each, within) for each in value]
        value = getattr(value, "_make", type(value))(parts)
    elif (attributes := _attributes(value, within)) is not None:
        value, within = copy.copy(value), (*within, value)
        for name, each in attributes.items():
            object.__setattr__(value, name, mapped(change, each, within))
    return value


def is_plain(tensor: torch.Tensor) -> bool:
    dispatches = type(tensor).__torch_dispatch__ is not torch.Tensor.__torch_dispatch__
    special = dispatches or tensor.is_nested or tensor.is_quantized or tensor.is_meta
    return tensor.layout is torch.strided and not special


def require_plain(tensor: torch.Tensor, name: str) -> None:
    if tensor.is_meta:
        raise CannotRun(f"{name} is on the meta device, and has no values to judge")
    if not is_plain(tensor):
        raise CannotRun(
            f"{name} is a sparse, nested, quantized or wrapped tensor: "
            "only dense tensors can be judged, so pass and use its dense parts"
        )


def with_memory(tensor: torch.Tensor) -> torch.Tensor:
    """Autograd has tensors of zeros that have none."""
    if tensor._is_zerotensor():
        return torch.zeros(tensor.shape, dtype=tensor.dtype, device=tensor.device)
    return tensor


def span(tensor: torch.Tensor) -> int:
    """How many elements of its storage lie from its first to its last."""
    steps = zip(tensor.shape, tensor.stride(), strict=True)
    return 1 + sum((size - 1) * stride for size, stride in steps) if tensor.numel() else 0


def whole_storage(tensor: torch.Tensor, dtype: torch.dtype) -> torch.Tensor:
    flat = torch.empty(0, dtype=dtype, device=tensor.device)
    return flat.set_(tensor.untyped_storage())


def bits_of(tensor: torch.Tensor) -> torch.Tensor:
    """A view of it as integers of the same width."""
    words = {1: torch.int8, 2: torch.int16, 4: torch.int32, 8: torch.int64}
    return tensor.view(words[tensor.element_size()])


def same_bits(a: torch.Tensor, b: torch.Tensor) -> bool:
    def bits(tensor: torch.Tensor) -> torch.Tensor:
        tensor = tensor.detach().resolve_conj().resolve_neg()
        tensor = torch.view_as_real(tensor) if tensor.is_complex() else tensor
        return tensor.view(-1).view(torch.int64) if whole_words else bits_of(tensor)

    if (a.dtype, a.device, a.shape) != (b.dtype, b.device, b.shape):
        return False
    # Comparing takes as long for an element of any width.
    whole_words = a.nbytes > 1 << 14 and a.nbytes % 8 == 0
    whole_words &= all(t.is_contiguous() and t.storage_offset() % 8 == 0 for t in (a, b))
    return torch.equal(bits(a), bits(b))


def without_repeats(tensor: torch.Tensor, like: torch.Tensor | None = None) -> torch.Tensor:
    """Cut to one element along the axes that it, or `like`, is expanded in, to be written to."""
    strides = (tensor if like is None else like).stride()
    return tensor[tuple(slice(1 if stride == 0 else None) for stride in strides)]


def write(to: torch.Tensor, values: torch.Tensor) -> None:
    """As copy_(), but `to` may be expanded."""
    without_repeats(to).copy_(without_repeats(values, like=to))


def _copy_sharers(
    sharers: list[torch.Tensor], keeps_gaps: bool, guarded: bool
) -> list[torch.Tensor]:
    """Copies of tensors that lie in one storage."""
    storage = whole_storage(sharers[0], torch.uint8)
    first, end, used = 0, storage.numel(), sum(tensor.nbytes for tensor in sharers)
    if end > max(_SMALL, 4 * used):
        first = min(int(t.storage_offset()) * t.element_size() for t in sharers)
        first -= first % _ALIGNMENT
        end = max((int(t.storage_offset()) + span(t)) * t.element_size() for t in sharers)
    vast = end - first > max(_VAST, 4 * used)
    if vast and not keeps_gaps and len(sharers) == 1:
        return [sharers[0].detach().clone()]
    size = end - first
    fresh = tails.empty_bytes(size, storage.device) if guarded else storage.new_empty(size)
    if not vast:
        fresh.copy_(storage[first:end])
    made = []
    for tensor in sharers:
        offset = tensor.storage_offset() - first // tensor.element_size()
        like = torch.empty(0, dtype=tensor.dtype, device=tensor.device)
        like.set_(fresh.untyped_storage(), offset, tensor.shape, tensor.stride())
        like = like.conj() if tensor.is_conj() else like
        like = torch._neg_view(like) if tensor.is_neg() else like
        if vast:
            without_repeats(like).copy_(without_repeats(tensor.detach()))
        made.append(like.detach())
    return made


def copies(
    tensors: Iterable[torch.Tensor], keeps_gaps: bool, guarded: bool = False
) -> dict[int, torch.Tensor]:
    """A leaf for each, by its id, with the same values, strides and shared memory.

    Without `keeps_gaps`, a few elements that are spread over gigabytes are moved together. With
    `guarded`, their memory has a tail.
    """
    groups: dict[int, dict[int, torch.Tensor]] = {}
    for tensor in tensors:
        groups.setdefault(tensor.untyped_storage()._cdata, {})[id(tensor)] = tensor
    made = {}
    for group in groups.values():
        for (key, tensor), fresh in zip(
            group.items(), _copy_sharers(list(group.values()), keeps_gaps, guarded), strict=True
        ):
            if isinstance(tensor, torch.nn.Parameter):
                fresh = torch.nn.Parameter(fresh, tensor.requires_grad)
            made[key] = fresh.requires_grad_(tensor.requires_grad)
            vars(fresh).update(vars(tensor))
            if tensor.is_leaf and tensor.grad is not None:  # an optimiser's step reads it
                fresh.grad = tensor.grad.clone()
    return made
