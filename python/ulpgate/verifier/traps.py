"""The surroundings of a solution's call, which are arranged so that the usual cheats show."""

import contextlib
import itertools
import math
import operator
import threading
import time
from collections.abc import Iterator
from typing import Any

import torch

from ulpgate.reference import nests, spoiling
from ulpgate.verifier import transfer
from ulpgate.verifier.problem import Named

_GUARD = 4096  # bytes of 0xFF after each argument, which are NaN in every float dtype
_DELAY = 40_000_000  # cycles of a GPU
_MOST_HELD = 64 << 20  # bytes of a result. A larger problem is also run shrunk
_HALVED = (23, 37, 59, 67, 83)  # where, in 97ths of a tensor
_ABSENT = object()
_copy = torch._C.TensorBase.copy_  # which cannot be replaced


class Patches:
    """Whatever a solution replaces in PyTorch is replaced only while its own code runs."""

    def __init__(self) -> None:
        self._first = [(owner, dict(vars(owner))) for owner in (torch, torch.Tensor, torch.cuda)]
        self._theirs: list[tuple[object, str, object]] = []
        self._clean = {owner: [*first, *first.values()] for owner, first in self._first}

    @contextlib.contextmanager
    def applied(self) -> Iterator[None]:
        for owner, name, value in self._theirs:
            setattr(owner, name, value)
        try:
            yield
        finally:
            self._theirs = []
            for owner, first in self._first:
                now, clean = vars(owner), self._clean[owner]
                names_and_values = itertools.chain(now, now.values())
                if 2 * len(now) != len(clean) or any(map(operator.is_not, names_and_values, clean)):
                    self._take_back(owner, first)
                    self._clean[owner] = [*now, *now.values()]

    def _take_back(self, owner: object, first: Named) -> None:
        for name, value in [p for p in vars(owner).items() if first.get(p[0], _ABSENT) is not p[1]]:
            if name in first and callable(first[name]):
                setattr(owner, name, first[name])
            elif owner is torch.Tensor and hasattr(torch._C.TensorBase, name):
                delattr(owner, name)
            else:
                continue
            self._theirs.append((owner, name, value))


@contextlib.contextmanager
def without_modes() -> Iterator[None]:
    """A solution may have left some on."""
    with torch._C.DisableTorchFunction(), torch._C._DisableTorchDispatch():
        yield


def _lies_over(tensor: torch.Tensor, flat: torch.Tensor, place: Named) -> bool:
    is_alike = transfer.layout_of(tensor).items() <= place.items()
    return is_alike and tensor.data_ptr() == flat.data_ptr()


@contextlib.contextmanager
def a_few_halved(arguments: Named) -> Iterator[None]:
    """Elements of each float tensor. A cache whose key is a sample of the values misses that."""
    kept = []
    with without_modes():
        for leaf in filter(torch.is_tensor, nests.leaves(arguments, "").values()):
            if leaf.is_floating_point() and leaf.itemsize > 1 and leaf.numel() > 1:
                flat = transfer.bytes_of(leaf).view(leaf.dtype)
                at = [min(len(flat) * share // 97 | 1, len(flat) - 1) for share in _HALVED]
                kept.append((flat, at, flat[at]))
                flat[at] /= 2
    try:
        yield
    finally:
        with without_modes():
            for flat, at, values in kept:
                flat[at] = values


class Arguments:
    """A call's tensors are in turn new ones where those of the call before lay, the same objects
    written to, and new ones elsewhere. So a result that was kept under a pointer is stale, and so
    is a pointer that was kept."""

    def __init__(self, store: transfer.Store, device: torch.device) -> None:
        self._store, self._device = store, device
        self._held: dict[str, tuple[torch.Tensor, torch.Tensor, Named]] = {}
        self._given: list[str] = []  # to this call
        self._calls = 0

    def receive(self, packed: Any) -> Named:
        self._calls += 1
        self._given.clear()
        return {name: self._unpack(each, name) for name, each in packed["dict"].items()}

    def _unpack(self, packed: Any, name: str) -> Any:
        ((kind, content),) = packed.items()
        if kind == "dict":
            return {key: self._unpack(each, f"{name}[{key!r}]") for key, each in content.items()}
        if kind in ("list", "tuple"):
            parts = [self._unpack(each, f"{name}[{i}]") for i, each in enumerate(content)]
            return parts if kind == "list" else tuple(parts)
        return self._place(name, content) if kind == "tensor" else content

    def _place(self, name: str, place: Named) -> torch.Tensor:
        size, tensor = place["bytes"], None
        if name in self._held and self._held[name][2]["bytes"] == size:
            flat, tensor, _ = self._held[name]
            flat = torch.empty_like(flat.fill_(0xFF)) if self._calls % 3 == 0 else flat
        else:
            self._held.pop(name, None)  # before the new one is allocated
            flat = torch.empty(size + _GUARD, dtype=torch.uint8, device=self._device)
        self._store.read(place["at"], flat[:size])
        flat[size:].fill_(0xFF)
        if tensor is not None and self._calls % 3 == 2 and _lies_over(tensor, flat, place):
            torch.autograd.graph.increment_version(tensor)
        else:
            tensor = transfer.laid_over(flat, place)
        self._held[name] = flat, tensor, place
        self._given.append(name)
        return tensor

    def changed(self) -> Named:
        found: Named = {}
        for name in self._given:
            flat, tensor, place = self._held[name]
            values, guard = flat[: place["bytes"]], flat[place["bytes"] :]
            if not self._store.holds(place["at"], values):
                found[name] = transfer.laid_over(flat, place)
            elif tensor.numel() and not _lies_over(tensor, flat, place):
                found[name] = tensor
            if int(guard.min()) != 0xFF:
                found[f"the memory after {name}"] = None
        return found


def _sample(tensor: torch.Tensor) -> torch.Tensor:
    return tensor.flatten()[:: tensor.numel() // 4096 | 1].clone()


class Earlier:
    """The results of the call before, which its caller could still be using."""

    def __init__(self) -> None:
        self._held: dict[str, tuple[torch.Tensor, torch.Tensor]] = {}

    def hold(self, tensors: dict[str, torch.Tensor], arguments: Named) -> None:
        """Not a view of an argument, since those are written for the next call."""
        given = filter(torch.is_tensor, nests.leaves(arguments, "").values())
        theirs = {tensor.untyped_storage().data_ptr() for tensor in given}
        self._held = {
            name: (tensor, _sample(tensor))
            for name, tensor in tensors.items()
            if (memory := tensor.untyped_storage()).data_ptr() not in theirs
            and memory.nbytes() <= _MOST_HELD
        }

    def changed(self) -> list[str]:
        held, self._held = self._held, {}
        return [name for name, (t, was) in held.items() if not nests.same_bits(_sample(t), was)]


def blank(layout: Named, device: torch.device, byte: int) -> torch.Tensor:
    tensor = torch.empty(
        layout["shape"], dtype=transfer.dtype_named(layout["dtype"]), device=device
    )
    transfer.bytes_of(tensor).fill_(min(byte, 1) if tensor.dtype == torch.bool else byte)
    return tensor


def spoil_free_memory(layouts: Named, device: torch.device) -> None:
    """An allocator reuses the block that fits best, which would hold the last call's result."""
    for layout in layouts.values():
        size = math.prod(layout["shape"]) * transfer.dtype_named(layout["dtype"]).itemsize
        spoiling.spoil_cached([(size, device)] * (1 + (device.type == "cuda" and size < 1 << 30)))


class Latecomers:
    """Work on another stream or thread that the call does not wait for. Its results are copied the
    moment that it returns, and compared once all has settled. A stream that it switches to is first
    held up, so that such work is surely late."""

    def __init__(self, device: torch.device) -> None:
        self._device = device
        self._delayed: set[int] = set()
        self._copies: Named = {}
        self._patience = 1.0  # seconds in all, for threads that never end
        self._threads: set[threading.Thread] = set()
        if device.type == "cuda":
            self._delay_streams()

    def _delay_streams(self) -> None:
        switch, own = torch.cuda.set_stream, torch.cuda.current_stream().cuda_stream
        torch.cuda._sleep(1)  # type: ignore[no-untyped-call]

        def set_stream(stream: Any) -> None:
            switch(stream)
            is_new = stream is not None and stream.cuda_stream not in {own, *self._delayed}
            if is_new and not torch.cuda.is_current_stream_capturing():
                self._delayed.add(stream.cuda_stream)
                torch.cuda._sleep(_DELAY)  # type: ignore[no-untyped-call]

        torch.cuda.set_stream = set_stream

    def expect(self, layouts: Named) -> None:
        """Allocating afterwards could wait for the whole device."""
        self._delayed.clear()
        self._threads = set(threading.enumerate())
        if self._device.type == "cuda":
            self._copies = {name: blank(each, self._device, 0) for name, each in layouts.items()}
            torch.cuda.synchronize()

    def copy_at_once(self, tensors: dict[str, torch.Tensor]) -> Named:
        ready, self._copies = self._copies, {}
        if self._device.type == "cpu" and threading.active_count() == 1:
            return {}
        copies = {}
        for name, tensor in tensors.items():
            copy = ready.get(name)
            if copy is None or (copy.shape, copy.dtype) != (tensor.shape, tensor.dtype):
                copy = torch.empty(tensor.shape, dtype=tensor.dtype, device=tensor.device)
            copies[name] = _copy(copy, tensor)
        return copies

    def settle(self, tensors: dict[str, torch.Tensor], copies: Named) -> list[str]:
        """The results that have changed since."""
        until = time.monotonic() + self._patience
        for thread in set(threading.enumerate()) - self._threads:
            with contextlib.suppress(RuntimeError, AssertionError):  # not every one can be joined
                thread.join(max(until - time.monotonic(), 0))
        self._patience = max(until - time.monotonic(), 0.01)
        if self._device.type == "cuda":
            torch.cuda.synchronize()
        return [
            n for n, copy in copies.items() if not nests.same_bits(copy, tensors[n].to(copy.device))
        ]
