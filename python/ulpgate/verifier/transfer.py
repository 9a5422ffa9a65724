"""Moves values between the judge and a solution's process: JSON, and bytes in a shared file.

Nothing is pickled or mapped, so what a solution sends is only ever data.
"""

import ctypes
import dataclasses
import functools
import os
from collections.abc import Iterator
from typing import Any

import torch

from ulpgate.reference import nests

_CHUNK_ON_CPU, _CHUNK_ON_GPU = 1 << 20, 1 << 26  # bytes
_SLACK = 1 << 30  # bytes of a GPU that the allocator may keep from the other process
_CLOSE_ON_EXEC = 1  # MFD_CLOEXEC
_libc = ctypes.CDLL(None, use_errno=True)
_memcmp = _libc.memcmp
_memcmp.argtypes = ctypes.c_void_p, ctypes.c_void_p, ctypes.c_size_t


@dataclasses.dataclass(repr=False)
class Foreign:
    """Stands for a value that cannot be sent."""

    kind: str

    def __repr__(self) -> str:
        return f"of type {self.kind}"


def dtype_named(name: str) -> torch.dtype:
    dtype = vars(torch).get(name)
    if not isinstance(dtype, torch.dtype):
        raise ValueError(f'"{name}" is not a dtype of this PyTorch')
    return dtype


def layout_of(tensor: torch.Tensor) -> dict[str, Any]:
    dtype = str(tensor.dtype).removeprefix("torch.")
    return {"dtype": dtype, "shape": list(tensor.shape), "strides": list(tensor.stride())}


def bytes_of(tensor: torch.Tensor) -> torch.Tensor:
    """From its first element to its last."""
    plain = tensor.detach().resolve_conj().resolve_neg()
    return plain.as_strided((nests.span(plain),), (1,)).view(torch.uint8)


def laid_over(flat: torch.Tensor, place: dict[str, Any]) -> torch.Tensor:
    """A new tensor, with no history, in the memory of those bytes."""
    tensor = torch.empty(0, dtype=dtype_named(place["dtype"]), device=flat.device)
    return tensor.set_(flat.untyped_storage()).as_strided(place["shape"], place["strides"]).data


@functools.cache
def _staging(pinned: bool, _which: int = 0) -> torch.Tensor:
    size = _CHUNK_ON_GPU if pinned else _CHUNK_ON_CPU
    return torch.empty(size, dtype=torch.uint8, device="cpu", pin_memory=pinned)


def _memory(host: torch.Tensor) -> Any:
    return (ctypes.c_char * host.numel()).from_address(host.data_ptr())


def _chunks(flat: torch.Tensor) -> Iterator[tuple[int, torch.Tensor]]:
    size = _CHUNK_ON_CPU if flat.is_cpu else _CHUNK_ON_GPU
    return ((at, flat[at : at + size]) for at in range(0, flat.numel(), size))


def _on_host(chunk: torch.Tensor) -> torch.Tensor:
    return chunk if chunk.is_cpu else _staging(True)[: chunk.numel()].copy_(chunk)


class Store:
    """A file in memory, which forks inherit. One process writes it, and another reads it."""

    def __init__(self, name: str) -> None:
        # conda's Python is built without os.memfd_create.
        self._file, self._end = _libc.memfd_create(name.encode(), _CLOSE_ON_EXEC), 0
        if self._file < 0:
            raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))

    def rewind(self) -> None:
        self._end = 0

    def clear(self) -> None:
        os.ftruncate(self._file, 0)

    def pack(self, value: object) -> Any:
        if isinstance(value, torch.Tensor):
            flat, at = bytes_of(value), self._end
            for offset, chunk in _chunks(flat):
                if os.pwrite(self._file, _memory(_on_host(chunk)), at + offset) < chunk.numel():
                    raise MemoryError("there is no room to share a tensor")
            self._end += flat.numel()
            return {"tensor": layout_of(value) | {"at": at, "bytes": flat.numel()}}
        if isinstance(value, dict):
            return {"dict": {str(key): self.pack(each) for key, each in value.items()}}
        if isinstance(value, list | tuple):
            return {"list" if isinstance(value, list) else "tuple": [*map(self.pack, value)]}
        if isinstance(value, bool | int | float | str | None):
            return {"value": value}
        return {"foreign": value.kind if isinstance(value, Foreign) else type(value).__name__}

    def unpack(self, packed: Any, device: torch.device) -> Any:
        ((kind, content),) = packed.items()
        if kind == "tensor":
            if content["at"] + content["bytes"] > os.fstat(self._file).st_size and content["bytes"]:
                raise ValueError("a tensor lies outside what was sent")
            flat = torch.empty(content["bytes"], dtype=torch.uint8, device=device)
            return laid_over(self.read(content["at"], flat), content)
        if kind == "dict":
            return {key: self.unpack(each, device) for key, each in content.items()}
        if kind in ("list", "tuple"):
            parts = [self.unpack(each, device) for each in content]
            return parts if kind == "list" else tuple(parts)
        return content if kind == "value" else Foreign(str(content))

    def read(self, at: int, flat: torch.Tensor) -> torch.Tensor:
        for offset, chunk in _chunks(flat):
            host = chunk if chunk.is_cpu else _staging(True)[: chunk.numel()]
            if os.preadv(self._file, [_memory(host)], at + offset) < chunk.numel():
                raise ValueError("a tensor lies outside what was sent")
            if host is not chunk:
                chunk.copy_(host)
        return flat

    def holds(self, at: int, flat: torch.Tensor) -> bool:
        """Whether those bytes are still the ones that were sent."""
        for offset, chunk in _chunks(flat):
            sent = self.read(at + offset, _staging(not flat.is_cpu, 1)[: chunk.numel()])
            if _memcmp(sent.data_ptr(), _on_host(chunk).data_ptr(), chunk.numel()):
                return False
        return True


def release(device: torch.device, launches: bool = False) -> bool:
    """Leaves the GPU's memory to the other process. False if the device is lost.

    A solution's failed launch shows only at the next, so its process `launches` one more.
    """
    try:
        if device.type == "cuda":
            if launches:
                torch.ones(1, device=device)
            torch.cuda.synchronize()
            if torch.cuda.memory_reserved() > torch.cuda.memory_allocated() + _SLACK:
                torch.cuda.empty_cache()
    except RuntimeError:
        return False
    return True
