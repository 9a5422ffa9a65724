"""What ug_verify_worker() forks from.

This process never opens a GPU, and never runs a problem or a solution, so its forks start clean.
"""

import contextlib
import ctypes
import faulthandler
import importlib
import os
import sys

from ulpgate import forking
from ulpgate.errors import LoadError
from ulpgate.target import opening

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3  # of mallopt(3)


def _hide_other_gpus(device: str) -> None:
    """Solutions say "cuda:0" for whichever GPU they are given."""
    index = device.partition("cuda:")[2]
    if index.isdigit():
        visible = os.environ.get("CUDA_VISIBLE_DEVICES")
        gpus = [index] if visible is None else visible.split(",")[int(index) :][:1]
        os.environ["CUDA_VISIBLE_DEVICES"] = "".join(gpus)


def _has_gpu() -> bool:
    """Asked in a fork, since asking here could leave later forks without CUDA."""
    import torch

    if not (child := os.fork()):
        try:
            os._exit(0 if torch.cuda.is_available() else 1)
        finally:
            os._exit(1)
    return os.waitpid(child, 0)[1] == 0


def _choose(wanted: str | None) -> str:
    os.environ["PYTORCH_NVML_BASED_CUDA_CHECK"] = "1"  # for whatever asks as it is imported
    _hide_other_gpus(wanted or "")
    wanted = opening.prepare(wanted)
    import torch

    if wanted != "cpu" and _has_gpu():
        return "cuda:0"
    if wanted not in ("cpu", None):
        raise LoadError(
            f"there is no device {wanted} for torch {torch.__version__} in {sys.executable}. "
            "--device cpu needs none"
        )
    return "cpu"


def _keep_freed_memory() -> None:
    """Fresh pages for each tensor would cost more than most kernels do."""
    mallopt = ctypes.CDLL(None).mallopt
    mallopt(_M_MMAP_THRESHOLD, 32 << 20)
    mallopt(_M_TRIM_THRESHOLD, 256 << 20)


def _prepare(job: forking.Job) -> forking.Serve:
    name = _choose(job.get("device"))
    import torch

    from ulpgate.triton import preparing, tuners
    from ulpgate.verifier import judge, running, transfer
    from ulpgate.wire import Line

    chooser = tuners.Tuners()
    preparing.prepare(interpret=name == "cpu", chooser=chooser)
    for module in ("triton", "numpy.random"):  # or each solution's process would
        with contextlib.suppress(ImportError):
            importlib.import_module(module)
    device, stores = torch.device(name), (transfer.Store("arguments"), transfer.Store("results"))
    _keep_freed_memory()

    def serve(line: Line, role: bytes) -> None:
        faulthandler.disable()  # its stack would crowd out a solution's last words
        running.close_other_channels(line.descriptor)
        if role == b"judge":
            judge.serve(line, device, *stores, job)
        else:
            running.serve(line, device, *stores, chooser)

    return serve


def run(library: ctypes.CDLL) -> int:
    return forking.run(library.ug_verify_worker, _prepare)
