"""The `torch_compile` target: the functions of the `torch` target under torch.compile.

Shapes are dynamic. A graph break or a failed compilation raises: nothing falls back to eager.

Each dtype, option and layout compiles for seconds.
"""

import contextlib
import functools
import importlib.util
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
import torch._dynamo.callback
import torch._inductor.config

import ulpgate

__version__ = torch.__version__

# Sizes of 1, layouts, options and subsets of gradients each make a new variant.
torch._dynamo.config.recompile_limit = torch._dynamo.config.accumulated_recompile_limit = 1 << 20
torch._dynamo.config.fail_on_recompile_limit_hit = True
torch._dynamo.config.suppress_errors = False
torch._dynamo.config.specialize_float = True  # options are constants, as they are in a model
torch._inductor.config.compile_threads = 1  # --jobs is the parallelism

if torch._dynamo.config.disable:
    raise RuntimeError("torch.compile is switched off: unset TORCH_COMPILE_DISABLE")

# Callbacks, because a backward pass is compiled only when it first runs.
_compilation = contextlib.ExitStack()
torch._dynamo.callback.on_compile_start(lambda *_: _compilation.enter_context(ulpgate.compiling()))
torch._dynamo.callback.on_compile_end(lambda *_: _compilation.close())


def _compiled(function: Callable[..., Any]) -> Callable[..., Any]:
    compiled = torch.compile(function, dynamic=True, fullgraph=True)

    @functools.wraps(function)
    def call(*tensors: Any, **options: Any) -> Any:
        return compiled(*tensors, **options)

    return call


def _declare_compiled() -> None:
    # Beside a reproducer, the copies of adapters are named NAME_adapter.py.
    here = Path(__file__)
    eager = here.with_name(here.name.replace("torch_compile", "torch"))
    spec = importlib.util.spec_from_file_location(f"{__name__}_eager", eager)
    assert spec is not None and spec.loader is not None
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    vars(module)["transform"] = _compiled
    spec.loader.exec_module(module)


_declare_compiled()
