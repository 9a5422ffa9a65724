"""Loads a target for its patches, and builds a model under them."""

import functools
import inspect
import math
from collections.abc import Callable, Collection
from typing import Any

import torch

from ulpgate import api, wire
from ulpgate.api import Declaration, Unsupported
from ulpgate.converge.hf import liger, models, own_calls
from ulpgate.converge.hf.watching import Call, Watcher
from ulpgate.errors import LoadError
from ulpgate.target import loading, ops
from ulpgate.target.devices import Cpu
from ulpgate.target.opening import SignatureOf
from ulpgate.target.ops import Op


class NoPatch(LoadError):
    def __init__(self, target: str) -> None:
        super().__init__(
            f"{target} has no patch, and only a patch puts kernels into a Hugging Face model. Mark "
            "a function that does with @ulpgate.patch, or name a native model, such as mini_llama3"
        )


class Target:
    """Without `signature_of`, the calls of @ulpgate.kernel functions are only counted."""

    def __init__(
        self,
        name: str,
        watcher: Watcher,
        signature_of: SignatureOf | None,
        device: Cpu | None = None,
    ) -> None:
        source, self._watcher = loading.find(name), watcher
        self.ops: dict[tuple[str, int], Op] = {}
        if source.search:
            api.wrap_kernels(self._watched)
        elif name != "liger":
            raise NoPatch(f"the {name} adapter")
        self.module, self.declarations = loading.load(source, needs_kernels=False)
        if not source.search:
            liger.declare(watcher)
        self.patches = list(api.patches)
        if not self.patches:
            raise NoPatch(str(source.path))
        for declared in self.declarations if source.search and signature_of else []:
            assert signature_of
            op, *_ = ops.load(declared, signature_of, device or Cpu())
            if op.failure:
                raise LoadError(op.failure)
            if op.own and op.form:
                op = op._replace(signature=own_calls.signature_of(op.own, op.form.plan["places"]))
            self.ops[declared.op, id(declared.function)] = op
            watcher.expected[op.declaration.op] = [op.declaration.op]

    def build(
        self,
        config: Any,
        dtype: torch.dtype,
        device: torch.device,
        *,
        seed: int = 0,
        fused_loss: bool = False,
        only: str | None = None,
        model_type: str | None = None,
        make: Callable[[], Any] | None = None,
    ) -> Any:
        """The patched model. With `only`, just that op is put in. `make` may load it."""
        given = {"model_type": model_type or config.model_type}
        given |= {"config": config, "fused_loss": fused_loss}
        chosen = [patch for patch in self.patches if only is None or only in patch.ops]

        def apply(on_model: bool) -> None:
            for patch in chosen:
                if ("model" in patch.takes) == on_model:
                    given["ops"] = {only} if only else set(patch.ops)
                    patch.function(**{name: given[name] for name in patch.takes})

        apply(on_model=False)
        model = models.place(make() if make else models.build(config, seed), dtype, device)
        given |= {"model": model, "config": model.config}
        apply(on_model=True)
        return models.place(model, dtype, device)  # with any modules that the patch has made

    def _watched(self, declared: Declaration) -> Callable[..., Any]:
        @functools.wraps(declared.function)
        def watched(*args: Any, **kwargs: Any) -> Any:
            op = self.ops.get((declared.op, id(declared.function)), Op(declared, None))
            return self._watcher.run(_call(op, args, kwargs), declared.function, *args, **kwargs)

        return watched


def _call(op: Op, args: Collection[Any], kwargs: dict[str, Any]) -> Call:
    declared, signature = op.declaration, inspect.signature(op.declaration.function)
    bound = signature.bind(*args, **kwargs)
    bound.apply_defaults()
    given: list[tuple[str, Any]] = []
    for name, value in bound.arguments.items():
        kind = signature.parameters[name].kind
        if kind == inspect.Parameter.VAR_POSITIONAL:
            given += [(name, each) for each in value]
        else:
            given += value.items() if kind == inspect.Parameter.VAR_KEYWORD else [(name, value)]

    floats = [v.dtype for _, v in given if isinstance(v, torch.Tensor) and v.is_floating_point()]
    dtype = next((name for name in api.DTYPES if [wire.DTYPES[name]] == floats[:1]), None)
    if dtype and dtype not in declared.dtypes:
        raise Unsupported(declared.note or f"the kernel for {declared.op} does not offer {dtype}")
    if op.signature is None:
        tensors = {name: value for name, value in given if isinstance(value, torch.Tensor)}
        why = "its arguments are not plain tensors that it leaves alone" if op.own else ""
        return Call(declared.op, tensors, unjudged=why or "ulpgate has no op of that name")

    names, inputs, options, unjudged = op.signature["tensors"], {}, {}, ""
    for index, (name, value) in enumerate(given):
        if index >= len(names) and name not in op.signature["options"]:
            if value is not getattr(signature.parameters.get(name), "default", None):
                unjudged = f'it is given "{name}", which is not an option of the op'
        elif isinstance(value, torch.Tensor):
            inputs[names[index] if index < len(names) else name] = value
        elif index < len(names):
            unjudged = f"it is given no tensor for {names[index]}"
        elif value is not None or (op.own and name in op.own.draft.options):
            is_json = isinstance(value, int | None) or (
                isinstance(value, float) and math.isfinite(value)
            )
            options[name] = value if is_json else str(value)
    outputs = len(op.signature["outputs"])
    sample = functools.partial(own_calls.sample, op.own, options) if op.own else None
    return Call(
        declared.op, inputs, options, outputs, declared.no_gradients, unjudged, sample=sample
    )
