"""The three callbacks that ug_verify_worker() asks of Python: prepare, fork and serve.

This process never opens a GPU, and never runs a problem or a solution, so its forks start clean.
"""

import contextlib
import ctypes
import faulthandler
import gc
import importlib
import json
import os
import sys
import traceback

from ulpgate.errors import LoadError, describe
from ulpgate.target import abi, opening

_Prepare = ctypes.CFUNCTYPE(ctypes.c_bool, ctypes.c_char_p, ctypes.c_void_p)
_Fork = ctypes.CFUNCTYPE(ctypes.c_int)
_Serve = ctypes.CFUNCTYPE(None, ctypes.c_int, ctypes.c_char_p)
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


class _Worker:
    """No exception may leave these methods: ctypes would print it and go on."""

    def prepare(self, text: bytes, message: int) -> bool:
        try:
            job = json.loads(text)
            device = _choose(job.get("device"))
            import torch

            from ulpgate.triton import preparing
            from ulpgate.verifier import judge, running, transfer

            preparing.prepare(interpret=device == "cpu")
            with contextlib.suppress(ImportError):
                importlib.import_module("triton")
            stores = transfer.Store("arguments"), transfer.Store("results")
            self._roles = {
                b"judge": lambda line: judge.serve(line, torch.device(device), *stores, job),
                b"runner": lambda line: running.serve(line, torch.device(device), *stores),
            }
        except BaseException as error:
            abi.say(message, str(error) if isinstance(error, LoadError) else describe(error))
            return False
        _keep_freed_memory()
        gc.freeze()  # a collection would touch, and so copy, every page that the forks share
        return True

    def fork(self) -> int:
        try:
            return os.fork()
        except OSError:
            return -1

    def serve(self, descriptor: int, role: bytes) -> None:
        try:
            from ulpgate.converge import wire
            from ulpgate.verifier import running

            faulthandler.disable()  # its stack would crowd out a solution's last words
            running.close_other_channels(descriptor)
            self._roles[role](wire.Line(descriptor))
        except BaseException:
            traceback.print_exc()
            os._exit(1)


def run(library: ctypes.CDLL) -> int:
    worker = _Worker()
    callbacks = _Prepare(worker.prepare), _Fork(worker.fork), _Serve(worker.serve)
    return int(library.ug_verify_worker(*callbacks))
