"""Fills uninitialised tensors with UG_POISON, so that an unwritten element shows on every run."""

import contextlib
import functools
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import torch

from ulpgate.reference import spoiling
from ulpgate.target import abi, dlpack, tails

_HALF = abi.POISON - (1 << 16)  # as signed integers
_WORD = abi.POISON * 0x10001 - (1 << 32)
_LONG = abi.POISON * 0x1000100010001 - (1 << 64)
_BY_SIZE = {1: (torch.uint8, abi.POISON_BYTE), 2: (torch.int16, _HALF), 4: (torch.int32, _WORD)}
_BY_SIZE[8] = torch.int64, _LONG
_PATTERNS = {dtype: _BY_SIZE[dtype.itemsize] for dtype in dlpack.DTYPES if not dtype.is_complex}
_PATTERNS[torch.bool] = torch.uint8, 1  # PyTorch takes no other byte for one
_MOST_PRIMED = 1 << 28  # elements; a second copy of a larger tensor may not fit

plain_empty = torch.empty
filled: set[torch.dtype] = set()  # those of the tensors that have been poisoned
_paused = False


def install(with_tails: bool = False) -> None:
    """Wraps torch's allocating functions. Call it before the target imports them by name."""
    if with_tails:
        tails.install(lambda: _paused)
    tails.wrap(tails.EMPTY, _poisoning)


@contextlib.contextmanager
def paused(pause: bool = True) -> Iterator[None]:
    """For a reference, where the filling would be taken for a part of the reference."""
    global _paused
    old, _paused = _paused, pause
    try:
        yield
    finally:
        _paused = old


def count(tensor: torch.Tensor) -> int:
    """How many of its elements were never written. A byte is too short to tell."""
    if tensor.dtype not in _PATTERNS or tensor.itemsize == 1:
        return 0
    integers, pattern = _PATTERNS[tensor.dtype]
    return int((tensor.view(integers) == pattern).sum())


def prime_cache(inputs: Iterable[torch.Tensor]) -> None:
    """For C++ extensions, whose at::empty is not wrapped: leaves poisoned blocks in a GPU's cache.

    Results mostly have the sizes of inputs, and the allocator reuses the block that fits best.
    """
    floats = (t for t in inputs if t.is_floating_point() and t.numel() <= _MOST_PRIMED)
    spoiling.spoil_cached(((tensor.nbytes, tensor.device) for tensor in floats), _HALF)


def _poisoning(allocate: Callable[..., torch.Tensor]) -> Callable[..., torch.Tensor]:
    @functools.wraps(allocate)
    def poisoned(*arguments: Any, **keywords: Any) -> torch.Tensor:
        tensor = allocate(*arguments, **keywords)
        if torch.compiler.is_compiling() or type(tensor) is not torch.Tensor or _paused:
            return tensor
        if torch._C._get_tracing_state():  # torch.jit.trace fails on a view as another dtype
            return tensor
        if tensor.dtype in _PATTERNS and tensor.layout == torch.strided:
            integers, pattern = _PATTERNS[tensor.dtype]
            tensor.data.view(integers).fill_(pattern)
            filled.add(tensor.dtype)
        return tensor

    return poisoned
