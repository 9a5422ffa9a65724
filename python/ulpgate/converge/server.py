"""What ug_converge_server() forks from: a process with transformers imported."""

import ctypes
import importlib
import json
import os
import sys

from ulpgate import forking
from ulpgate.errors import LoadError
from ulpgate.target import opening

_SUPERVISOR = 3  # its socket


def prepare(device: str | None, seed: int = 0) -> str:
    """Imports torch and transformers without starting a GPU, and gives the device to use."""
    os.environ["HF_HUB_OFFLINE"] = "1"
    os.environ["PYTORCH_NVML_BASED_CUDA_CHECK"] = "1"  # the usual check leaves forks without CUDA
    device = opening.prepare(device)
    import torch

    from ulpgate.target import table
    from ulpgate.triton import preparing, tuners

    device = device or ("cuda" if torch.cuda.is_available() else "cpu")
    table.configure_torch()
    # To time Liger's experts would compile 240 kernels, and a shared GPU would choose by chance.
    chooser = tuners.Tuners(seed)
    preparing.prepare(interpret=device == "cpu", chooser=chooser)  # transformers imports it
    try:
        importlib.import_module("transformers.models.llama.modeling_llama")
    except ImportError as error:
        raise LoadError(
            f"Hugging Face models need transformers, which {sys.executable} cannot import "
            f"({error}). Install it there, or set ULPGATE_PYTHON to a Python that has it"
        ) from error
    importlib.import_module("transformers").logging.set_verbosity_error()
    if device != "cpu" and (cache := sys.modules.get("triton.runtime.cache")):
        getattr(cache, "triton_key", str)()  # a hash of all of Triton, which each fork would make
    return device


def _prepare_job(library: ctypes.CDLL, job: forking.Job) -> forking.Serve:
    device = prepare(job["device"] or None, job["seed"])
    from ulpgate.wire import Line

    if "trainings" in job:
        from ulpgate.converge.checkpoints import plan

        train = plan.prepare(job, Line(os.dup(_SUPERVISOR)))
        return lambda line, task: train(line, json.loads(task))
    from ulpgate.converge.hf import baseline, candidate

    def serve(line: Line, text: bytes) -> None:
        task = json.loads(text)
        if task["role"] == "baseline":
            baseline.serve(line, task, device)
        else:
            candidate.serve(line, task, device, library.ug_op_signature)

    return serve


def run(library: ctypes.CDLL) -> int:
    return forking.run(library.ug_converge_server, lambda job: _prepare_job(library, job))
