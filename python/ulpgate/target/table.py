"""Loads a Python target and describes it to C as a ug_target."""

import contextlib
import ctypes
import functools
import gc
import importlib.metadata
import os
import platform
import re
import sys
from pathlib import Path
from types import ModuleType

import torch

from ulpgate import errors
from ulpgate.reference import native
from ulpgate.target import (
    abi,
    devices,
    loading,
    ops,
    pausing,
    poison,
    precision,
    reproducer,
    seeding,
)
from ulpgate.target.offering import Offering
from ulpgate.target.opening import SignatureOf
from ulpgate.target.sampled import Trials
from ulpgate.triton import preparing

_trials: list[Trials] = []  # C keeps pointers into these

# Nanoseconds for a call, a row and an element, forward and backward together. The first two are
# typical of the torch and liger adapters on one x86 core; the last is an estimate, mostly copies.
_CPU_COSTS = (300e3, 30.0, 8.0)
_INTERPRETER_COSTS = (2e6, 3e6, 150.0)
_GPU_COSTS = (600e3, 2.0, 2.0)


def build(host: abi.Host, wanted_device: str | None, signature_of: SignatureOf) -> abi.Target:
    source = loading.find(os.fsdecode(host.target))
    configure_torch()
    with pausing.until_a_gpu_is_needed():
        chosen = devices.make_current(wanted_device)
        on_cpu = chosen.type == "cpu"
        chooser = abi.Chooser(host) if host.configuration else None
        preparing.prepare(interpret=on_cpu, chooser=chooser)
        poison.install(with_tails=True)
        with seeding.alike_in_every_process():
            module, declarations = loading.load(source)
    with poison.paused(), torch.inference_mode(False):
        device = devices.open_one(chosen)
        _warm_up_autograd(device.torch)

    offering = Offering(declarations, signature_of, device)
    offers = [offer for _, offer in offering.offers]
    if offers and all(offer["failure"] for offer in offers):
        raise errors.LoadError(offers[0]["failure"])
    trials = Trials(offering, device)
    if any(offer["own"] for offer in offers):
        _trials.append(trials)
        native.provide_references(trials.table)
    kernels = [
        ops.kernel_of(o, trials.kernel if o["own"] else ops.functions_of(offering[o["op"]], device))
        for o in offers
    ]
    version = getattr(module, "__version__", None)
    pairs = [abi.encode(text) for pair in environment(module, device).items() for text in pair]
    costs = _CPU_COSTS if on_cpu else _GPU_COSTS
    call_cost, row_cost, element_cost = _INTERPRETER_COSTS if preparing.interprets() else costs
    switchboard = precision.Switchboard()
    gc.freeze()  # full collections would otherwise walk all of torch's objects again and again
    return abi.Target(
        abi=abi.TARGET_ABI,
        size=ctypes.sizeof(abi.Target),
        version=None if version is None else abi.encode(str(version)),
        kernels=(ctypes.POINTER(abi.Kernel) * (len(kernels) + 1))(*map(ctypes.pointer, kernels)),
        device=ctypes.pointer(device.table),
        environment=(ctypes.c_char_p * (len(pairs) + 1))(*pairs),
        call_cost=call_cost,
        row_cost=row_cost,
        element_cost=element_cost,
        write_reproducer=abi.WriteReproducer(
            functools.partial(_write_reproducer, source, offering, device.torch)
        ),
        precision_settings=abi.PrecisionSettings(switchboard.settings),
        turn_off=abi.TurnOff(switchboard.turn_off),
    )


def configure_torch() -> None:
    torch.set_num_threads(1)
    torch.autograd.set_multithreading_enabled(False)


def _warm_up_autograd(device: torch.device) -> None:
    """The first backward pass imports for a second or more, which must not count as a hang."""
    x = torch.ones(1, device=device, requires_grad=True)
    torch.autograd.grad(x * 2, x, x.detach())


def environment(module: ModuleType, device: devices.Cpu) -> dict[str, str]:
    found = {"python": platform.python_version(), "torch": str(torch.__version__)}
    if "triton" in sys.modules:
        found["triton"] = str(getattr(sys.modules["triton"], "__version__", "unknown"))
    with contextlib.suppress(importlib.metadata.PackageNotFoundError):
        found["transformers"] = importlib.metadata.version("transformers")
    found["interpreter"] = "yes" if preparing.interprets() else "no"
    if device.torch.type == "cuda":
        found["rocm" if torch.version.hip else "cuda"] = str(
            torch.version.hip or torch.version.cuda
        )
        if driver := _nvidia_driver():
            found["driver"] = driver
    if hasattr(module, "__distribution__") and hasattr(module, "__version__"):
        found[str(module.__distribution__)] = str(module.__version__)
    return found | precision.describe()


def _nvidia_driver() -> str | None:
    try:
        text = Path("/proc/driver/nvidia/version").read_text()
    except OSError:
        return None
    match = re.search(r"\b[0-9]{3,}(\.[0-9]+)+", text)
    return match[0] if match else None


def _write_reproducer(
    source: loading.Source,
    offering: Offering,
    device: torch.device,
    name: bytes,
    folder: bytes,
    message: int,
) -> int:
    try:
        op = offering[name.decode()]
        written = reproducer.write(source, op, device, Path(os.fsdecode(folder)))
    except BaseException as error:
        abi.say(message, errors.describe(error))
        return abi.FAILED
    abi.say(message, written.name)
    return abi.DONE
