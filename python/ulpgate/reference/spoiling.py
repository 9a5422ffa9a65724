"""A kernel's torch.empty() would often get the memory that held the reference's result, and pass
without writing it. This fills such memory first."""

import contextlib
import ctypes
from collections.abc import Iterable, Iterator

import torch

_M_PERTURB = -6  # of mallopt(3)
_SMALL, _IN_A_BIN = 8192, 8  # bytes, and blocks
_mallopt = ctypes.CDLL(None).mallopt


@contextlib.contextmanager
def fresh_heap() -> Iterator[None]:
    """What malloc gives meanwhile is bytes of 0xFF: a NaN, which a factor of 0 does not hide."""
    _mallopt(_M_PERTURB, 0x100)  # it takes the low byte's complement, and 0 would turn it off
    try:
        yield
    finally:
        _mallopt(_M_PERTURB, 0)


def spoil_cached(blocks: Iterable[tuple[int, torch.device]], pattern: int = -1) -> None:
    """A GPU's allocator and malloc's small bins reuse the blocks that fit best, as they are. This
    leaves a free one for each size in bytes, filled with those 16 bits."""
    held = [
        torch.full(((size + 1) // 2,), pattern, dtype=torch.int16, device=device)
        for size, device in blocks
        for _ in range(_IN_A_BIN if device.type == "cpu" and size <= _SMALL else 1)
    ]
    held.clear()  # only now, so that each was another block
