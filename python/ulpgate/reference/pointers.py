"""Notices when C++ takes a tensor's memory with no operator, as an extension does to write it.

A seal marks a storage as copy-on-write, which PyTorch ends as soon as anything asks for a pointer
to write through. With no second owner that copies nothing, and it never waits for a device.
"""

import contextlib
import weakref
from collections.abc import Iterable

import torch

from ulpgate.reference import nests


class Seals:
    def __init__(self) -> None:
        self._sealed = weakref.WeakSet[torch.UntypedStorage]()

    def seal(self, tensors: Iterable[torch.Tensor]) -> None:
        for tensor in tensors:
            if tensor.numel() and tensor.untyped_storage() not in self._sealed:
                with contextlib.suppress(RuntimeError):  # memory that PyTorch does not own
                    torch._lazy_clone(tensor)
                    self._sealed.add(tensor.untyped_storage())

    def open(self, values: Iterable[object]) -> bool:
        """Whether one was broken. Some operators cannot take a sealed tensor."""
        broken = False
        for each in values:
            if not isinstance(each, torch.Tensor) or not nests.is_plain(each):
                continue
            if (storage := each.untyped_storage()) in self._sealed:
                broken |= not torch._C._is_cow_tensor(each)
                self._sealed.remove(storage)
                storage.data_ptr()
        return broken

    def open_the_rest(self) -> None:
        while self._sealed:
            self._sealed.pop().data_ptr()
