"""Keeps a GPU closed for as long as a target's import can do without it.

No fork of a process that has opened a GPU can use it, and a library can take ten seconds to import.
So the first worker pauses just before it opens the GPU, and all workers are forks that go on from
there. If something has reached the driver by another way, C sees that and does not pause.
"""

import contextlib
import os
from collections.abc import Callable, Iterator

import torch

from ulpgate.reference import native
from ulpgate.triton import preparing


@contextlib.contextmanager
def until_a_gpu_is_needed() -> Iterator[None]:
    """Pauses where PyTorch would first open one, or else on leaving."""
    count = _in_a_fork(lambda: torch._C._cuda_getDeviceCount())  # which opens the driver
    if count <= 0:
        yield
        return
    real_count, real_open = torch._C._cuda_getDeviceCount, torch._C._cuda_init
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")

    def pause() -> None:
        torch._C._cuda_getDeviceCount, torch._C._cuda_init = real_count, real_open
        os.environ.pop("CUDA_VISIBLE_DEVICES", None)  # the target must not choose other GPUs
        os.environ.update({} if visible is None else {"CUDA_VISIBLE_DEVICES": visible})
        preparing.warm_up()
        if _in_a_fork(lambda: not torch.cuda._is_in_bad_fork()):
            native.pause()

    def pause_and_open() -> None:
        pause()
        real_open()

    torch._C._cuda_getDeviceCount, torch._C._cuda_init = lambda: count, pause_and_open
    torch.cuda._cached_device_count = count
    yield
    if torch._C._cuda_init is pause_and_open:
        pause()


def _in_a_fork(ask: Callable[[], int]) -> int:
    """0 if that raises."""
    if not (child := os.fork()):
        try:
            os._exit(ask())
        finally:
            os._exit(0)
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
