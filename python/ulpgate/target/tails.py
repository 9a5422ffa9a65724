"""Guard bytes after the tensors that a kernel allocates, so that a write past their end shows.

A storage is grown by a tail, and then told its old size again. So PyTorch, the kernel and Triton's
interpreter see the storage that was asked for, and nothing but a stray pointer reaches the tail.

Reproducers get a copy of this file, so it imports nothing of ulpgate's.
"""

import contextlib
import ctypes
import functools
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from types import ModuleType
from typing import Any

import torch
from torch.utils._device import _device_constructors

Allocate = Callable[..., torch.Tensor]

EMPTY = ("empty", "empty_like", "empty_strided", "new_empty", "new_empty_strided")
_ZEROS = ("zeros", "zeros_like", "new_zeros")
_TAIL = 4096  # bytes
_LARGEST = 1 << 28  # bytes of a storage: it is held twice while it grows
# By the parity of a storage's size. The first is a NaN that even adding to it changes.
_PATTERNS = (torch.int16, 0x7FA5), (torch.uint8, 0x7F)

_empty, _resize = torch.empty, torch.UntypedStorage.resize_
_PLAIN = {name: getattr(torch, name) for name in EMPTY + _ZEROS if not name.startswith("new_")}
_is_lent = False


def install(is_paused: Callable[[], bool] = lambda: False) -> None:
    """Call it before the kernel's module imports torch's functions by name."""
    wrap(EMPTY, functools.partial(_guarding, is_paused, False))
    wrap(_ZEROS, functools.partial(_guarding, is_paused, True))
    torch.UntypedStorage.resize_ = _resize_  # type: ignore[method-assign, assignment]


@contextlib.contextmanager
def for_a_while() -> Iterator[None]:
    """As install(), in a process that is the user's: afterwards PyTorch is as it was."""
    global _is_lent
    places = [(_owner_of(name), name) for name in EMPTY + _ZEROS]
    before = [(o, n, vars(o).get(n)) for o, n in [*places, (torch.UntypedStorage, "resize_")]]
    imported = _imported_by_name(len(sys.modules), len(vars(sys.modules["__main__"])))
    imported = [(m, alias, n) for m, alias, n in imported if vars(m).get(alias) is _PLAIN[n]]
    before += [(module, alias, _PLAIN[name]) for module, alias, name in imported]
    was_lent, _is_lent = _is_lent, True
    try:
        install(_is_given_back)
        for module, alias, name in imported:
            setattr(module, alias, getattr(torch, name))
        yield
    finally:
        _is_lent = was_lent
        for owner, name, function in before:
            if function:
                setattr(owner, name, function)
            elif name in vars(owner):
                delattr(owner, name)


def empty_bytes(size: int, device: torch.device) -> torch.Tensor:
    """With a tail, and without the copy that adding one takes."""
    tensor = _empty(0, dtype=torch.uint8, device=device)
    if size and _is_plain(tensor):
        _grow(tensor.untyped_storage(), size)
        return tensor.set_(tensor.untyped_storage())
    return tensor.resize_(size)


def wrap(names: Iterable[str], wrapper: Callable[[Allocate], Allocate]) -> None:
    """Replaces those of torch's allocating functions and methods."""
    # A default device knows the real functions by identity, from a list that is made only once.
    _device_constructors()
    for name in names:
        owner = _owner_of(name)
        setattr(owner, name, wrapper(getattr(owner, name)))
        # TorchScript, where torch still has it, knows its operators by identity.
        if owner is torch and (script := sys.modules.get("torch.jit._builtins")):
            script._register_builtin(getattr(torch, name), f"aten::{name}")


def overrun(results: Mapping[str, object]) -> list[str]:
    """The names of those whose tails were written. It waits for a GPU, if any has a tail."""
    tails = {}
    for name, result in results.items():
        if isinstance(result, torch.Tensor) and _is_plain(result):
            storage = result.untyped_storage()
            if (at := getattr(storage, "tail_at", None)) and at == _extent(storage):
                tails[name] = _tail(storage)
    # A copy that did not block would be to pinned memory, whose release aborts if the GPU is lost.
    copies = {name: tail.cpu() for name, (tail, _) in tails.items()}
    names = [name for name, copy in copies.items() if not torch.equal(copy, _intact(copy.dtype))]
    for tail, pattern in map(tails.__getitem__, names):
        tail.fill_(pattern)  # the kernel may keep the tensor for its next call
    return names


@functools.lru_cache(maxsize=1)
def _imported_by_name(*_counts: int) -> list[tuple[ModuleType, str, str]]:
    """Each module that has one of torch's functions, with its name there and in torch."""
    names = {id(function): name for name, function in _PLAIN.items()}
    return [
        (module, alias, names[id(value)])
        for path, module in list(sys.modules.items())
        if type(module) is ModuleType and path.partition(".")[0] not in {"torch", "ulpgate"}
        for alias, value in list(vars(module).items())
        if id(value) in names
    ]


def _is_given_back() -> bool:
    return not _is_lent


def _owner_of(name: str) -> Any:
    return torch.Tensor if name.startswith("new_") else torch


def _resize_(storage: Any, size: int) -> Any:
    storage.tail_at = None  # it may come back to the same place and size, without a tail
    return _resize(storage, size)


@functools.cache  # torch.compile and TorchScript know a function by its identity
def _guarding(is_paused: Callable[[], bool], zeroes: bool, allocate: Allocate) -> Allocate:
    @functools.wraps(allocate)
    def guarded(*arguments: Any, **keywords: Any) -> torch.Tensor:
        tensor = allocate(*arguments, **keywords)
        if torch.compiler.is_compiling() or is_paused() or _is_traced():
            return tensor
        if keywords.get("out") is None and not keywords.get("pin_memory") and _is_plain(tensor):
            _add_tail(tensor.untyped_storage(), zeroes)
        return tensor

    return guarded


def _add_tail(storage: Any, zeroes: bool) -> None:
    if not 0 < (size := storage.nbytes()) <= _LARGEST:
        return
    if zeroes:  # its old block is freed, and an extension's at::empty must not find zeros there
        storage.fill_(0xFF)
    _grow(storage, size)
    if zeroes:
        storage.fill_(0)


def _grow(storage: Any, size: int) -> None:
    _resize(storage, size + _TAIL)
    ctypes.c_int64.from_address(storage._cdata + _place_of_size()).value = size
    tail, pattern = _tail(storage)
    tail.fill_(pattern)
    storage.tail_at = _extent(storage)  # PyTorch keeps this object for as long as the storage


@functools.cache
def _place_of_size() -> int:
    """In a c10::StorageImpl. PyTorch has no call that shrinks a storage and keeps its memory."""
    probe = _empty(12345, dtype=torch.uint8, device="cpu").untyped_storage()
    return 8 * list((ctypes.c_int64 * 10).from_address(probe._cdata)).index(probe.nbytes())


def _extent(storage: Any) -> tuple[int, int]:
    return storage.data_ptr(), storage.nbytes()


def _tail(storage: Any) -> tuple[torch.Tensor, int]:
    """A tensor over it, which owns nothing; and what its elements should be."""
    (start, size), device = _extent(storage), storage.device
    memory = torch._C._construct_storage_from_data_pointer(start + size, device, _TAIL)
    dtype, pattern = _PATTERNS[size % 2]
    return _empty(0, dtype=dtype, device=device).set_(memory), pattern


@functools.cache
def _intact(dtype: torch.dtype) -> torch.Tensor:
    return torch.full((_TAIL // dtype.itemsize,), dict(_PATTERNS)[dtype], dtype=dtype, device="cpu")


def _is_plain(tensor: torch.Tensor) -> bool:
    is_dense = type(tensor) is torch.Tensor and tensor.layout == torch.strided
    return is_dense and (tensor.is_cpu or tensor.is_cuda or tensor.is_xpu)


def _is_traced() -> bool:
    """Whether the making of a tail would be recorded or transformed as a part of the kernel."""
    modes = torch._C._len_torch_dispatch_stack() or torch._C._are_functorch_transforms_active()
    return bool(modes or torch._C._get_tracing_state())
