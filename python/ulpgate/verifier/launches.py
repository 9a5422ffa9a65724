"""Watches a solution's own kernels: building them, and which of them are launched."""

import contextlib
import functools
import importlib
import inspect
import sys
import time
from collections.abc import Callable, Iterator
from types import ModuleType
from typing import Any

import torch

from ulpgate import api


class Launches:
    def __init__(self, device: torch.device) -> None:
        self._device = device
        self.names: dict[str, None] = {}
        self.lacking: str | None = None  # it stays, even if the solution falls back on PyTorch
        self.unbuilt: BaseException | None = None  # the last that a compiler raised
        self.checked: BaseException | None = None  # the last that an extension raised
        # For Triton's interpreter: a monotonic time, and the processor's seconds for one launch.
        self.deadline = self.effort = 0.0
        self._watches_dynamo = False
        if "triton" in sys.modules:
            self._watch_triton()

    def _watch_triton(self) -> None:
        interprets = self._device.type == "cpu"
        module = importlib.import_module(f"triton.runtime.{'interpreter' if interprets else 'jit'}")
        kind = module.InterpretedFunction if interprets else module.JITFunction
        run = kind.run

        def noting(kernel: Any, *args: Any, **kwargs: Any) -> Any:
            if not (kwargs.get("warmup") or str(kernel.fn.__module__).startswith("ulpgate.")):
                self.names[kernel.fn.__name__] = None
            if not interprets:
                return run(kernel, *args, **kwargs)
            try:
                self._limit_interpreter()
                return run(kernel, *args, **kwargs)
            except api.Unsupported as error:
                self.lacking = str(error)
                raise

        kind.run = noting

    def _limit_interpreter(self) -> None:
        """It is too slow for a real size, which must not be taken for a hang."""
        left = self.deadline - time.monotonic()
        if left < 0:
            raise api.Unsupported("Triton's interpreter is too slow for this: raise --timeout")
        if interpreter := sys.modules.get("ulpgate.triton.interpreter"):
            vars(interpreter).update(
                MOST_PROGRAMS=sys.maxsize, MOST_SECONDS=round(min(left, self.effort), 1)
            )

    def watch_dynamo(self) -> None:
        """Once the solution has imported it, which takes seconds."""
        if not self._watches_dynamo and (dynamo := sys.modules.get("torch._dynamo")):
            self._watches_dynamo, marks = True, contextlib.ExitStack()
            dynamo.on_compile_start(lambda *_: marks.enter_context(api.compiling()))
            dynamo.on_compile_end(lambda *_: marks.close())

    def watch_extensions(self) -> None:
        from torch.utils import cpp_extension

        for name in ("load", "load_inline"):
            setattr(cpp_extension, name, self._building(getattr(cpp_extension, name)))

    def require_cuda(self) -> None:
        from torch.utils import cpp_extension

        if self._device.type != "cuda":
            self.lacking = "it has CUDA code, which needs a GPU"
        elif not (cpp_extension.CUDA_HOME or cpp_extension.ROCM_HOME):
            self.lacking = "it has CUDA code, and there is no nvcc: set CUDA_HOME"
        if self.lacking:
            raise api.Unsupported(self.lacking)

    @contextlib.contextmanager
    def building(self) -> Iterator[None]:
        try:
            with api.compiling():
                yield
        except Exception as error:
            self.unbuilt = error
            raise

    def _building(self, build: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(build)
        def watched(*args: Any, **kwargs: Any) -> Any:
            from torch.utils import cpp_extension

            given = inspect.signature(build).bind(*args, **kwargs).arguments
            files = given.get("sources", [])
            files = files if isinstance(files, list | tuple) else [files]
            has_cuda = any(str(file).endswith(".cu") for file in files)
            if has_cuda or given.get("cuda_sources") or given.get("with_cuda"):
                self.require_cuda()
            if not cpp_extension.is_ninja_available():
                self.lacking = "it builds an extension, and ninja is not on PATH"
                raise api.Unsupported(self.lacking)
            with self.building():
                module = build(*args, **kwargs)
            for name, value in list(vars(module).items()) if isinstance(module, ModuleType) else []:
                if inspect.isbuiltin(value):
                    setattr(module, name, self.noting(name, value))
            return module

        return watched

    def noting(self, name: str, function: Callable[..., Any]) -> Callable[..., Any]:
        def noted(*args: Any, **kwargs: Any) -> Any:
            self.names[name] = None
            try:
                return function(*args, **kwargs)
            except RuntimeError as error:  # such as TORCH_CHECK's
                self.checked = error
                raise

        return noted
