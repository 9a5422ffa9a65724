"""The device that a Python target runs on: its memory for C, and what its errors mean."""

import contextlib
import ctypes
import sys
import time
from collections.abc import Mapping

import torch

from ulpgate import errors
from ulpgate.api import PutOff, Unsupported
from ulpgate.target import abi, dlpack, poison, tails

_DL_CUDA, _DL_ROCM = 2, 10
_MOST_CACHED = 1 << 28  # bytes
_BETWEEN_TRIMS = 0.1  # seconds, since asking the allocator takes as long as a small case


class _Overran(Exception):
    """A kernel wrote past the end of a result."""


def check_tails(results: Mapping[str, object]) -> None:
    """The last step of a pass, whose results C still takes. Reproducers read the message."""
    if names := tails.overrun(results):
        raise _Overran(f"it wrote past the end of {names[0]}")


class Cpu:
    """Host memory, which C allocates and reads by itself."""

    def __init__(self) -> None:
        self.torch = torch.device("cpu")
        self.where = dlpack.HOST
        self.table = abi.Device(size=ctypes.sizeof(abi.Device), where=self.where)

    def is_lost(self) -> bool:
        return False

    def report(self, error: BaseException, message: int) -> int:
        """Puts an exception into a ug_call's message, and gives the status that it stands for."""
        text = errors.describe(error)
        status = abi.DECLINED
        if self.is_lost():
            status = abi.DEVICE_LOST
        elif isinstance(error, _Overran):
            status, text = abi.OVERRAN, str(error)
        elif isinstance(error, Unsupported | PutOff):
            text = str(error) or "the kernel raised ulpgate.Unsupported"
        elif errors.is_out_of_memory(error):
            text = f"out of memory on {self.torch}"
        elif self.torch.type == "cpu" and errors.wants_gpu(error):
            text = f"the kernel needs a GPU: {text}"
        else:
            status = abi.FAILED
        abi.say(message, text)
        return status


class Accelerator(Cpu):
    """A CUDA or XPU device. Copies go through torch, on the stream that the kernels use."""

    def __init__(self, device: torch.device, where: abi.DLDevice, name: str) -> None:
        self.torch, self.where = device, where
        self._backend = getattr(torch, device.type)
        self._blocks: dict[int, torch.Tensor] = {}
        self._next_trim = 0.0
        self._probe = torch.zeros(1, dtype=torch.int32, device=device)
        self.table = abi.Device(
            size=ctypes.sizeof(abi.Device),
            where=where,
            name=abi.encode(name),
            allocate=abi.Allocate(self._allocate),
            deallocate=abi.Deallocate(self._deallocate),
            upload=abi.Upload(self._upload),
            download=abi.Download(self._download),
            synchronize=abi.Synchronize(self._synchronize),
        )

    def is_lost(self) -> bool:
        """A sticky error is one that comes back however often the device is asked."""
        try:
            self._backend.synchronize(self.torch)
        except Exception:
            return True
        return False

    def _allocate(self, count: int) -> int | None:
        try:
            block = poison.plain_empty(count + 256, dtype=torch.uint8, device=self.torch)
        except Exception:
            return None
        address = block.data_ptr() + -block.data_ptr() % 256
        self._blocks[address] = block
        return address

    def _deallocate(self, address: int | None) -> None:
        self._blocks.pop(address or 0, None)
        with contextlib.suppress(Exception):  # the next call reports a lost device
            self._trim()  # or the next block, which lives long, could pin a large cached one

    def _upload(self, handle: int, offset: int, source: int, count: int, message: int) -> int:
        try:
            if count:
                there = dlpack.borrow_bytes(handle + offset, count, self.where)
                there.copy_(dlpack.borrow_bytes(source, count, dlpack.HOST))
        except BaseException as error:
            return self.report(error, message)
        return abi.DONE

    def _download(self, to: int, handle: int, offset: int, count: int, message: int) -> int:
        try:
            if count:
                here = dlpack.borrow_bytes(to, count, dlpack.HOST)
                here.copy_(dlpack.borrow_bytes(handle + offset, count, self.where))
        except BaseException as error:
            return self.report(error, message)
        return abi.DONE

    def _synchronize(self, message: int) -> int:
        try:
            # A failed launch that an extension left unchecked surfaces only at the next launch.
            self._probe.add_(1)
            self._backend.synchronize(self.torch)
            if time.monotonic() >= self._next_trim:
                self._trim()
        except BaseException as error:
            return self.report(error, message)
        return abi.DONE

    def _trim(self) -> None:
        """PyTorch would keep the memory of a worker's largest case from all the other workers."""
        self._next_trim = time.monotonic() + _BETWEEN_TRIMS
        backend, device = self._backend, self.torch
        if backend.memory_reserved(device) - backend.memory_allocated(device) > _MOST_CACHED:
            backend.empty_cache()


def make_current(wanted: str | None) -> torch.device:
    """The device to run on. A CUDA one becomes current only once something opens it."""
    device = torch.device(wanted or ("cuda" if torch.cuda.is_available() else "cpu"))
    if device.type == "cpu":
        return device
    backend = getattr(torch, device.type)
    count = backend.device_count() if backend.is_available() else 0
    index = device.index or 0
    if index >= count:
        raise errors.LoadError(
            f"there is no device {device}: torch {torch.__version__} in {sys.executable} sees "
            f"{count} of that kind. --device cpu needs none"
        )
    backend._lazy_call(lambda: backend.set_device(index))
    return torch.device(device.type, index)


def open_one(device: torch.device) -> Cpu:
    if device.type == "cpu":
        return Cpu()
    code = abi.DL_ONEAPI if device.type == "xpu" else _DL_ROCM if torch.version.hip else _DL_CUDA
    name = getattr(torch, device.type).get_device_name(device)
    return Accelerator(device, abi.DLDevice(code, device.index), name)


def choose(wanted: str | None) -> Cpu:
    return open_one(make_current(wanted))
