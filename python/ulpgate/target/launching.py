"""Ways to call a kernel that a plain call does not show: on a vast tensor, on another stream, or as
the replay of a CUDA graph.

Reproducers get a copy of this file, so it imports nothing of ulpgate's.
"""

import contextlib
import functools
import mmap
import warnings
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

import torch

Result = TypeVar("Result")

_MAP_NORESERVE = 0x4000
_WRAP = 1 << 31  # elements before a vast tensor, where an offset that has wrapped points
_DELAYS = (1 << 23, 1 << 26, 1 << 29)  # cycles of a GPU: about 4, 35 and 270 ms


def _span(tensor: torch.Tensor, strides: Iterable[int]) -> int:
    return 1 + sum((size - 1) * step for size, step in zip(tensor.shape, strides, strict=True))


def moved_apart(tensor: torch.Tensor, axis: int, stride: int) -> torch.Tensor:
    """A copy with that stride along `axis`. On the CPU only the touched pages take memory."""
    strides = (*[stride] * (axis + 1), *tensor.stride()[axis + 1 :])
    size, before = _span(tensor, strides) * tensor.itemsize, _WRAP * tensor.itemsize
    if tensor.is_cpu:
        try:
            memory = mmap.mmap(-1, before + size, mmap.MAP_PRIVATE | _MAP_NORESERVE)
        except OSError as error:
            raise MemoryError(error) from error
        with contextlib.suppress(OSError):
            memory.madvise(mmap.MADV_NOHUGEPAGE)
        flat = torch.frombuffer(memory, dtype=torch.uint8, offset=before)
    else:
        flat = torch.empty(size, dtype=torch.uint8, device=tensor.device)
    vast = flat.view(tensor.dtype).as_strided(tensor.shape, strides).data
    copy_bits(vast, tensor)
    return vast.requires_grad_(tensor.requires_grad)


def copy_bits(to: torch.Tensor, source: torch.Tensor) -> None:
    """Unseen by autograd. Not every dtype of one byte has a copy of its own."""
    dtype = torch.uint8 if to.itemsize == 1 else to.dtype
    to.data.view(dtype).copy_(source.data.view(dtype))


@functools.cache
def _side_stream(device: int) -> Any:
    return torch.cuda.Stream(device)  # type: ignore[no-untyped-call]


@contextlib.contextmanager
def _aside() -> Iterator[Any]:
    side, usual = _side_stream(torch.cuda.current_device()), torch.cuda.current_stream()
    side.wait_stream(usual)
    try:
        with torch.cuda.stream(side):
            yield side
    finally:
        usual.wait_stream(side)


class _Values:
    """Puts other values into the inputs' memory, or their own back. Indices stay valid."""

    def __init__(self, tensors: list[torch.Tensor]) -> None:
        self._tensors = tensors
        self._memory = [t.data.as_strided((_span(t, t.stride()),), (1,)) for t in tensors]
        self._memory = [m.view(torch.uint8) if m.itemsize == 1 else m for m in self._memory]
        self._own = [memory.clone() for memory in self._memory]

    def put(self, own: bool) -> None:
        for memory, values in zip(self._memory, self._own, strict=True):
            memory.copy_(values if own or not values.is_floating_point() else values / 2)
        for tensor in self._tensors:  # by which a right cache knows
            torch.autograd.graph.increment_version(tensor)


def on_side_stream(call: Callable[[], Result], tensors: list[torch.Tensor]) -> Result:
    """The inputs arrive late on that stream, so a kernel that runs on another reads old values.

    A first call compiles, loads and allocates, which outlasts a delay or waits for it, and a busy
    machine is slow. So it is called again with a longer delay, until the default stream has done
    its work before the inputs arrive."""
    values, delays = _Values(tensors), list(_DELAYS)
    while True:
        values.put(own=False)
        with _aside() as side:
            torch.cuda._sleep(delays.pop(0))  # type: ignore[no-untyped-call]
            delay_is_over = side.record_event()
            values.put(own=True)
            results = call()
            torch.cuda.default_stream().synchronize()
            if not delays or not delay_is_over.query():
                return results
            del results  # or the next call would allocate again


@contextlib.contextmanager
def _without_waiting() -> Iterator[None]:
    old = torch.cuda.get_sync_debug_mode()
    torch.cuda.set_sync_debug_mode("error")
    try:
        yield
    finally:
        torch.cuda.set_sync_debug_mode(old)


def replayed(call: Callable[[], Result], tensors: list[torch.Tensor]) -> Result:
    """Captures it on other values, and replays that on those and then on its own. A kernel that
    cannot be captured, as one that waits for the GPU, is simply called."""
    values, graph = _Values(tensors), torch.cuda.CUDAGraph()
    try:
        with _aside(), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            values.put(own=False)
            call()  # it may compile and tune
            values.put(own=False)
            with _without_waiting():
                call()
            values.put(own=False)
            torch.cuda.synchronize()
            graph.capture_begin()
            try:
                results = call()
            finally:
                graph.capture_end()
    except Exception:
        values.put(own=True)
        return call()
    for own in (False, True):
        values.put(own)
        graph.replay()
    torch.cuda.synchronize()  # before the graph is freed
    return results


WAYS = {"graph_replay": replayed, "side_stream": on_side_stream}


def launch(order: str, call: Callable[[], Result], tensors: Iterable[torch.Tensor]) -> Result:
    way = WAYS.get(order)
    return way(call, list(tensors)) if way else call()
