"""Readies Triton if and when the target imports it: interpreted on a CPU, watched on a GPU."""

import functools
import importlib
import importlib.abc
import importlib.machinery
import importlib.util
import os
import re
import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any

import torch

from ulpgate import api, errors

# Where Triton compiles: its driver's helpers, a kernel, the kernel's launcher, and autotuning.
COMPILING_STEPS = (
    ("triton.runtime.driver", None, "_create_driver"),
    ("triton.runtime.jit", "JITFunction", "_do_compile"),
    ("triton.compiler.compiler", "CompiledKernel", "_init_handles"),
    ("triton.runtime.autotuner", "Autotuner", "_bench"),
)

_interprets = False
_unrepaired = ""  # why the repairs do not fit the installed Triton


def prepare(*, interpret: bool, chooser: Any = None) -> None:
    """With a tuning.Chooser, autotuners take the configurations that it gives."""
    os.environ["TRITON_INTERPRET"] = "1" if interpret else "0"

    def action() -> None:
        if chooser:
            importlib.import_module("ulpgate.triton.tuning").take_over(chooser)
        if interpret:
            _repair()
        else:
            watch_compiles()
            _hurry_launchers()

    if "triton" in sys.modules:
        action()
    else:
        sys.meta_path.insert(0, _AfterImport("triton", action))


def interprets() -> bool:
    """Whether the target has defined a Triton kernel, which will run under the interpreter."""
    return _interprets


def faults() -> dict[str, str]:
    """The dtypes in which the interpreter cannot be trusted, each with the reason."""
    return _check() if _interprets else {}


def decline_if_faulty(dtype: torch.dtype) -> None:
    """For a target that imports Triton only when called, after its dtypes were announced."""
    for name, reason in faults().items():
        if dtype == getattr(torch, api.DTYPES[name]):
            raise api.Unsupported(reason)


def watch_compiles() -> None:
    for module_name, class_name, name in COMPILING_STEPS:
        module = sys.modules.get(module_name)
        owner = getattr(module, class_name, None) if class_name else module
        if hasattr(owner, name):
            setattr(owner, name, _watched(getattr(owner, name)))


def warm_up() -> None:
    """Triton takes half a second to hash itself, once in each process."""
    if digest := getattr(sys.modules.get("triton.runtime.cache"), "triton_key", None):
        digest()


def _hurry_launchers() -> None:
    """Triton 3.6 builds a launcher in C for each signature, which -O3 makes three times as slow.
    The comment keeps ours apart from the user's in the cache."""
    driver: Any = sys.modules.get("triton.backends.nvidia.driver")
    if build := getattr(driver, "compile_module_from_src", None):
        driver.compile_module_from_src = lambda src, ccflags=None, **others: build(
            src=f"{src}\n/* -O0 */", ccflags=[*(ccflags or ()), "-O0"], **others
        )


def _watched(step: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(step)
    def watched(*arguments: Any, **keywords: Any) -> Any:
        # Every launch calls this one, which has work to do only until the kernel is loaded.
        if step.__name__ == "_init_handles" and getattr(arguments[0], "module", None) is not None:
            return step(*arguments, **keywords)
        variant = _variant(*arguments[:2]) if step.__name__ == "_do_compile" else None
        with api.compiling(variant):
            return step(*arguments, **keywords)

    return watched


def _variant(kernel: Any, specialization: object) -> str:
    """An address may differ from process to process."""
    return re.sub(r" at 0x[0-9a-f]+", "", f"{kernel.cache_key} {specialization}")


def _repair() -> None:
    global _unrepaired
    kernel_class = importlib.import_module("triton.runtime.interpreter").InterpretedFunction
    define = kernel_class.__init__

    def noting(self: object, fn: Callable[..., Any], **keywords: Any) -> None:
        global _interprets
        # Parts of torch import Triton and define kernels that nothing here will launch.
        _interprets |= not str(fn.__module__).startswith(("triton.", "torch.", "ulpgate."))
        define(self, fn, **keywords)

    kernel_class.__init__ = noting
    try:
        from ulpgate.triton import interpreter

        interpreter.repair(api.Unsupported)
    except Exception as error:
        reason = errors.describe(error).partition("\n")[0]
        _unrepaired = f"the interpreter of this Triton cannot be repaired ({reason})"


@functools.cache
def _check() -> dict[str, str]:
    if _unrepaired:
        return dict.fromkeys(api.DTYPES, _unrepaired)
    with api.compiling():
        from ulpgate.triton import interpreter_check

        return interpreter_check.faults()


class _AfterImport(importlib.abc.MetaPathFinder):
    """Runs an action once a module has been imported, before the importer gets to use it."""

    def __init__(self, name: str, action: Callable[[], None]) -> None:
        self._name, self._action, self._searching = name, action, False

    def find_spec(
        self, fullname: str, path: object = None, target: object = None
    ) -> importlib.machinery.ModuleSpec | None:
        if fullname != self._name or self._searching:
            return None
        self._searching = True
        try:
            spec = importlib.util.find_spec(fullname)
        finally:
            self._searching = False
        if spec is None or spec.loader is None:
            return spec
        execute = spec.loader.exec_module

        def execute_then_act(module: ModuleType) -> None:
            execute(module)
            if self in sys.meta_path:
                sys.meta_path.remove(self)
                self._action()

        spec.loader.exec_module = execute_then_act  # type: ignore[method-assign]
        return spec
