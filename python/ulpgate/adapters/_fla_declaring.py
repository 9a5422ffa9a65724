"""Declares an op of flash-linear-attention from its inputs and a reference.

An op along sequences is tried with those of the library's usual options that it takes. With
`cu_seqlens`, the batch's tokens are packed into one row and cut anew, into as many sequences.
"""

import functools
import importlib
import importlib.metadata
import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor

import ulpgate
from ulpgate.adapters import _examples
from ulpgate.adapters import _fla_references as references
from ulpgate.adapters._examples import Function, Input, Options
from ulpgate.adapters._fla_references import find

VERSION = importlib.import_module("fla").__version__
importlib.import_module("fla.modules")
importlib.import_module("fla.ops")

_INTERPRETED = os.environ.get("TRITON_INTERPRET") == "1"
_REFUSALS = ("on Hopper GPUs produces", "backward is not supported for", "feature dim >= 64KB")


def declining_refusals(function: Function) -> Function:
    """The library refuses some GPUs and sizes with a RuntimeError, which would be a finding."""

    @functools.wraps(function)
    def declining(*args: Any, **kwargs: Any) -> Any:
        try:
            return function(*args, **kwargs)
        except RuntimeError as error:
            if any(words in str(error) for words in _REFUSALS):
                raise ulpgate.Unsupported(str(error)) from error
            raise

    return declining


for _class in torch.autograd.Function.__subclasses__():
    if _class.__module__.startswith("fla."):
        _class.backward = staticmethod(declining_refusals(_class.backward))  # type: ignore[method-assign]


_USUAL = {"batch": 2, "seq": 3, "heads": 2, "group": 2, "key": 64, "value": 32, "slots": 32}
_USUAL |= {"width": 48, "rows": 3, "past": 4, "streams": 4, "taps": 4, "classes": 40}
_USUAL |= {"pairs": 15, "second_key": 4, "steps": 2, "selected": 2, "half": 8, "groups": 2}
_DIMS = dict.fromkeys(("batch", "heads", "group", "streams", "taps", "steps", "groups"), "count")
_DIMS |= dict.fromkeys(("key", "value", "slots", "second_key", "half"), "head")
_DIMS |= {"seq": "batch", "past": "batch", "rows": "batch", "selected": "count"}
_SIZES = dict.fromkeys(("key", "value", "slots"), range(1, 257))
_OPTIONS: Options = {
    "scale": [None, 0.3],
    "output_final_state": [True, False],
    "use_qk_l2norm_in_kernel": [False, True],
    "state_v_first": [False, True],
    "transpose_state_layout": [False, True],
    "reverse": [False, True],
    "window_size": [None, 2, 33],
}


def lacks(path: str) -> str:
    try:
        find(path)
    except (ImportError, AttributeError):
        return f"fla-core {VERSION} has no {path}"
    return ""


def declare(
    path: str,
    reference: Function,
    inputs: Mapping[str, Input],
    options: Options | None = None,
    *,
    kernel: Function | None = None,
    op: str = "",
    backward: bool = True,
    needs_gpu: bool = False,
    sizes: Mapping[str, object] | None = None,
    usual: Mapping[str, int] | None = None,
    **declared: Any,
) -> None:
    """The function at `path` in the library, called by `kernel` or else with the same keywords."""
    if not backward:
        inputs = {name: each._replace(gradient=False) for name, each in inputs.items()}
        declared["note"] = "; ".join(
            filter(None, ["it has no backward pass", declared.get("note")])
        )
    if why := lacks(path) or "it takes only CUDA tensors" * (needs_gpu and _INTERPRETED):
        declared |= {"dtypes": (), "note": why}
    _examples.declare(
        op or path.rpartition(".")[2],
        declining_refusals(kernel or (lambda **given: find(path)(**given))),
        reference,
        inputs,
        _USUAL | dict(usual or {}),
        options or {},
        sizes=_SIZES | dict(sizes or {}),
        dims=_DIMS,
        **declared,
    )


def _call_on_sequences(
    function: Callable[[], Function], tokens: list[str], count: int, /, **given: Any
) -> list[Tensor]:
    """An option's layout of states is the kernel's alone: cases keep (key, value)."""
    if given.get("cu_seqlens") is not None:
        given |= {
            name: given[name].flatten(0, 1)[None] for name in tokens if given[name] is not None
        }

    def turned(state: Tensor) -> Tensor:
        is_turned = given.get("state_v_first") or given.get("transpose_state_layout")
        return state.mT if is_turned and state.dim() == 4 else state

    given |= {n: turned(t) for n, t in given.items() if n.startswith("initial_") and t is not None}
    results = list(references.tensors_in(function()(**references.with_states_packed(given))))
    states = results[count:] if given.get("output_final_state", True) else []
    return results[:count] + list(map(turned, states))


def sequence_ops(
    paths: str,
    dense: Function,
    inputs: Mapping[str, Input],
    options: Options | None = None,
    *,
    outputs: Sequence[str] = ("o", "final_state"),
    without: Sequence[str] = (),
    wide_states: bool = True,
    kernel: Function | None = None,
    **declared: Any,
) -> None:
    """Ops along sequences, under fla.ops. They get `cu_seqlens` and _OPTIONS, but for `without`."""
    tokens = [name for name, each in inputs.items() if each.shape.startswith("batch seq")]
    states = [n for n, each in inputs.items() if each.shape.startswith("batch") and n not in tokens]
    count = sum(not name.startswith("final") for name in outputs)
    offsets = Input("batch+1", "offsets into batch*seq or empty", optional=True)
    for name in paths.split():
        path = name if name.startswith("modules.") else f"ops.{name}"
        takes = set() if lacks(path) else set(references.parameters(path)) - set(without)
        function = (lambda: kernel) if kernel else functools.partial(find, path)
        declare(
            path,
            references.as_called(dense, tokens, states, count, wide_states),
            {**inputs, "cu_seqlens": offsets} if "cu_seqlens" in takes else inputs,
            {name: each for name, each in _OPTIONS.items() if name in takes} | dict(options or {}),
            kernel=functools.partial(_call_on_sequences, function, tokens, count),
            outputs=outputs,
            **declared,
        )


def per_token(shape: str, domain: str = "any", **more: Any) -> Input:
    return Input(f"batch seq {shape}", domain, **more)
