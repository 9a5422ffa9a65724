"""A kernel's torch.empty() would often get the memory that held the reference's result, and pass
without writing it. This fills such memory first."""

import contextlib
import ctypes
from collections.abc import Iterable, Iterator

import torch

from ulpgate.reference import nests
from ulpgate.reference.tape import View

_M_PERTURB = -6  # of mallopt(3)
_mallopt = ctypes.CDLL(None).mallopt


@contextlib.contextmanager
def fresh_heap() -> Iterator[None]:
    """What malloc gives meanwhile is bytes of 0xFF: a NaN, which a factor of 0 does not hide."""
    _mallopt(_M_PERTURB, 0x100)  # it takes the low byte's complement, and 0 would turn it off
    try:
        yield
    finally:
        _mallopt(_M_PERTURB, 0)


def spoil_cached(results: Iterable[object]) -> None:
    """A GPU's allocator and malloc's small bins reuse the blocks that fit best, as they are."""
    blocks = [
        torch.empty(view.shape, dtype=view.dtype, device=view.storage.device)
        for view in results
        if isinstance(view, View)
        for _ in range(8 if view.storage.size <= 1024 else 2)
    ]
    for block in blocks:
        nests.whole_storage(block, torch.uint8).fill_(0xFF)
