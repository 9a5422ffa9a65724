"""Binds the autograd functions of whichever liger-kernel release is installed.

Their positional arguments move between releases, so they are bound by name, and each op offers
only the options that its release has.
"""

import importlib
import importlib.metadata
import inspect
import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import ulpgate
from ulpgate.adapters import _examples
from ulpgate.adapters._examples import Input, Options

Kernel = Callable[..., Any]

_ops = importlib.import_module("liger_kernel.ops")


def _installed_version() -> str:
    """That of the copy which was imported, where several are on the path."""
    beside = [str(Path(_ops.__path__[0]).parents[1])]
    for name in ("liger_kernel", "liger_kernel_nightly"):
        for distribution in importlib.metadata.distributions(name=name, path=beside):
            return distribution.version
    try:
        return importlib.metadata.version("liger_kernel")  # an editable install
    except importlib.metadata.PackageNotFoundError:
        return "unknown"


VERSION = _installed_version()


INTERPRETED = os.environ.get("TRITON_INTERPRET") == "1"
if INTERPRETED and VERSION == "0.5.4":
    # Having found no GPU, it asks a torch.hip that does not exist.
    vars(importlib.import_module("liger_kernel.utils"))["infer_device"] = lambda: "cpu"


class Function:
    """One of Liger's autograd functions. `options` maps our names to Liger's."""

    def __init__(self, module: str, name: str, **options: str) -> None:
        self.name, self.missing = name, f"liger-kernel {VERSION} has no {name}"
        self.source = ""
        self.parameters: dict[str, Any] = {}  # with their defaults
        self._options: dict[str, str] = {}
        path = f"liger_kernel.{module if module.startswith('chunked_loss.') else f'ops.{module}'}"
        try:
            self.module = importlib.import_module(path)
        except ModuleNotFoundError as error:
            if not f"{path}.".startswith(f"{error.name}."):
                self.missing = f"{name} needs the module {error.name}"
            return
        if not hasattr(self.module, name):
            return
        self.missing, self.source = "", inspect.getsource(self.module)
        # Some releases use this module and leave importing it to transformers.
        if "torch.distributed.tensor" in self.source:
            importlib.import_module("torch.distributed.tensor")
        self._class = getattr(self.module, name)
        if hasattr(self._class, "forward"):
            parameters = list(inspect.signature(self._class.forward).parameters.values())[1:]
        else:  # it only looks like one
            parameters = list(inspect.signature(self._class.apply).parameters.values())
        self.parameters = {parameter.name: parameter.default for parameter in parameters}
        self._options = {ours: its for ours, its in options.items() if its in self.parameters}

    def lacks(self, *names: str) -> str:
        """Why this release cannot be called with those keywords, if it cannot."""
        lacking = [name for name in names if self._options.get(name, name) not in self.parameters]
        if self.missing or not lacking:
            return self.missing
        return f"liger-kernel {VERSION} has no {lacking[0]} in {self.name}"

    def kernel(self, op: str, needs: str = "", **declared: Any) -> Callable[[Kernel], Kernel]:
        """@ulpgate.kernel, with the function's **options narrowed to those of this release.

        The op is skipped if the release lacks the function, or the parameter that it `needs`.
        """

        def declare(function: Kernel) -> Kernel:
            if missing := self.lacks(*needs.split()):
                return ulpgate.kernel(op, dtypes=(), note=missing)(function)
            signature = inspect.signature(function)
            own = [p for p in signature.parameters.values() if p.kind != p.VAR_KEYWORD]
            if len(own) < len(signature.parameters):
                own += [inspect.Parameter(o, inspect.Parameter.KEYWORD_ONLY) for o in self._options]
            vars(function)["__signature__"] = signature.replace(parameters=own)
            return ulpgate.kernel(op, **declared)(function)

        return declare

    def __call__(self, *leading: Any, **options: Any) -> Any:
        """Keywords are in our names or Liger's. Those that this release lacks are dropped."""
        given = {self._options.get(name, name): value for name, value in options.items()}
        names = list(self.parameters)[len(leading) :]
        while names and names[-1] not in given:
            names.pop()  # as Liger's callers do: some backward passes count on it
        rest = [given.get(name, self.parameters[name]) for name in names]
        try:
            return self._class.apply(*leading, *rest)
        except RuntimeError as error:
            if "exceeds the recommended Triton blocksize" in str(error):
                raise ulpgate.Unsupported("Liger refuses more than 65,536 columns") from error
            raise


IN_PLACE: dict[str, Any] = {
    "clobbers": "grad_y",
    "note": "writes grad_x over grad_y, to save memory (in_place)",
}


ROWS = Input("rows width")

_USUAL = {"rows": 3, "width": 16, "hidden": 12, "classes": 11, "batch": 2, "seq": 5, "pairs": 2}
_USUAL |= {"streams": 4, "blocks": 5, "teacher_width": 6, "top": 3, "half": 8}
_USUAL |= {"q_heads": 4, "k_heads": 1}
_DIMS = dict.fromkeys(("batch", "pairs", "streams", "blocks", "top", "q_heads", "k_heads"), "count")
_DIMS |= {"rows": "batch", "seq": "batch", "half": "head"}


def declare(
    op: str,
    function: Function,
    reference: Kernel,
    inputs: Mapping[str, Input],
    options: Options | None = None,
    *,
    kernel: Kernel | None = None,
    needs: Sequence[str] | None = None,
    **declared: Any,
) -> None:
    """Skipped in a release that lacks one of `needs`: by default, of the inputs and options."""
    if missing := function.lacks(*([*inputs, *(options or ())] if needs is None else needs)):
        declared |= {"dtypes": (), "note": missing}
    _examples.declare(
        op, kernel or function, reference, inputs, _USUAL, options or {}, dims=_DIMS, **declared
    )
