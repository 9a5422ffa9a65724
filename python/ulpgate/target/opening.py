"""The worker's `open` callback: everything that can fail before the first case, as one message."""

import ctypes
import os
import re
import sys
from collections.abc import Callable
from pathlib import Path

from ulpgate import api
from ulpgate.errors import LoadError, describe
from ulpgate.target import abi

SignatureOf = Callable[[bytes], bytes | None]  # ug_op_signature

_opened: list[abi.Target] = []  # C keeps pointers into these for the life of the process


def open_target(host: abi.Host, signature_of: SignatureOf) -> int | None:
    """The address of a ug_target, or None with the reason in the host's message."""
    try:
        _opened.append(_open(host, signature_of))
        return ctypes.addressof(_opened[-1])
    except LoadError as error:
        abi.say(host.message, str(error))
    except BaseException as error:
        abi.say(host.message, describe(error))
    return None


def _open(host: abi.Host, signature_of: SignatureOf) -> abi.Target:
    if host.abi != abi.TARGET_ABI:
        raise LoadError(
            f"the ulpgate package in {Path(__file__).parents[1]} has interface version "
            f"{abi.TARGET_ABI} and the program has {host.abi}: install them together"
        )
    device = prepare(os.fsdecode(host.device) if host.device else None)
    if host.compiling:
        api.on_compiling(host.compiling)
    if host.may_compile:
        api.ask_before_compiling(host.may_compile)
    from ulpgate.target import table

    return table.build(host, device, signature_of)


def prepare(device: str | None) -> str | None:
    """Checks --device, and imports torch in an environment that suits it."""
    if device is None and os.environ.get("TRITON_INTERPRET") == "1":
        device = "cpu"
    if device is not None and not re.fullmatch(r"cpu|(cuda|xpu)(:[0-9]{1,2})?", device):
        raise LoadError(f'device "{device}" is not one of cpu, cuda, cuda:N, xpu, xpu:N')
    if device == "cpu":
        os.environ["CUDA_VISIBLE_DEVICES"] = ""  # or libraries would choose their GPU paths
    import_torch()
    return device


def import_torch() -> None:
    for pool in ("OMP", "MKL", "OPENBLAS"):
        os.environ[f"{pool}_NUM_THREADS"] = "1"  # --jobs is the parallelism
    try:
        import torch  # noqa: F401
    except (ImportError, OSError) as error:
        raise LoadError(
            f"Python targets need PyTorch, which {sys.executable} cannot import ({error}). "
            "Install it there, or set ULPGATE_PYTHON to a Python that has it"
        ) from error
