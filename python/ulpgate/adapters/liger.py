"""The `liger` target: the autograd functions of whichever liger-kernel release is installed.

Their positional arguments move between releases, so they are bound by name, and each op offers
only the options that its release has. Tensors reach Liger as they are, whatever their layout.
"""

import importlib
import importlib.metadata
import importlib.util
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Any

import liger_kernel.ops
from torch import Tensor

import ulpgate

Kernel = Callable[..., Any]


def _installed_version() -> str:
    """That of the copy which was imported, where several are on the path."""
    beside = [str(Path(liger_kernel.ops.__path__[0]).parents[1])]
    for name in ("liger_kernel", "liger_kernel_nightly"):
        for distribution in importlib.metadata.distributions(name=name, path=beside):
            return distribution.version
    try:
        return importlib.metadata.version("liger_kernel")  # an editable install
    except importlib.metadata.PackageNotFoundError:
        return "unknown"


__distribution__ = "liger-kernel"
__version__ = _installed_version()


class _Function:
    """One of Liger's autograd functions. `options` maps our names to Liger's."""

    def __init__(self, module: str, name: str, **options: str) -> None:
        self._parameters: list[inspect.Parameter] = []
        self._missing = ""
        self._options: dict[str, str] = {}
        if importlib.util.find_spec(f"liger_kernel.ops.{module}") is None:
            self._missing = f"liger-kernel {__version__} has no {name}"
            return
        loaded = importlib.import_module(f"liger_kernel.ops.{module}")
        # Some releases use this module and leave importing it to transformers.
        if "torch.distributed.tensor" in inspect.getsource(loaded):
            importlib.import_module("torch.distributed.tensor")
        self._class = getattr(loaded, name)
        self._parameters = list(inspect.signature(self._class.forward).parameters.values())[1:]
        names = {parameter.name for parameter in self._parameters}
        self._options = {ours: theirs for ours, theirs in options.items() if theirs in names}

    def kernel(self, op: str, **declared: Any) -> Callable[[Kernel], Kernel]:
        """@ulpgate.kernel, with the function's **options narrowed to those of this release."""

        def declare(function: Kernel) -> Kernel:
            if self._missing:
                return ulpgate.kernel(op, dtypes=(), note=self._missing)(function)
            signature = inspect.signature(function)
            tensors = [p for p in signature.parameters.values() if p.kind != p.VAR_KEYWORD]
            named = [inspect.Parameter(o, inspect.Parameter.KEYWORD_ONLY) for o in self._options]
            vars(function)["__signature__"] = signature.replace(parameters=tensors + named)
            return ulpgate.kernel(op, **declared)(function)

        return declare

    def __call__(self, *tensors: Tensor, **options: Any) -> Any:
        given = {self._options[name]: value for name, value in options.items()}
        rest = [given.get(p.name, p.default) for p in self._parameters[len(tensors) :]]
        try:
            return self._class.apply(*tensors, *rest)
        except RuntimeError as error:
            if "exceeds the recommended Triton blocksize" in str(error):
                raise ulpgate.Unsupported("Liger refuses more than 65,536 columns") from error
            raise


def _loss(returned: Any) -> Any:
    """Later releases return statistics after the loss."""
    return returned[0] if isinstance(returned, tuple) else returned


_LOSS_OPTIONS = {
    "ignore_index": "ignore_index",
    "reduction": "reduction",
    "label_smoothing": "label_smoothing",
    "softcap": "softcap",
    "z_loss": "lse_square_scale",
}

_rms_norm = _Function("rms_norm", "LigerRMSNormFunction", eps="eps", offset="offset")
_layer_norm = _Function("layer_norm", "LigerLayerNormFunction", eps="eps")
_swiglu = _Function("swiglu", "LigerSiLUMulFunction")
_geglu = _Function("geglu", "LigerGELUMulFunction")
_rope = _Function("rope", "LigerRopeFunction")
_softmax = _Function("softmax", "LigerSoftmaxFunction")
_cross_entropy = _Function(
    "cross_entropy", "LigerCrossEntropyFunction", class_weight="weight", **_LOSS_OPTIONS
)
_linear_cross_entropy = _Function(
    "fused_linear_cross_entropy",
    "LigerFusedLinearCrossEntropyFunction",
    bias="bias",
    class_weight="ce_weight",
    **_LOSS_OPTIONS,
)


@_rms_norm.kernel(
    "rms_norm", clobbers="grad_y", note="writes grad_x over grad_y, to save memory (in_place)"
)
def rms_norm(x: Tensor, weight: Tensor, **options: Any) -> Any:
    return _rms_norm(x, weight, **options)


@_layer_norm.kernel("layer_norm")
def layer_norm(x: Tensor, weight: Tensor, bias: Tensor, **options: Any) -> Any:
    return _layer_norm(x, weight, bias, **options)


@_swiglu.kernel(
    "swiglu", clobbers="gate up", note="writes the gradients over its inputs, to save memory"
)
def swiglu(gate: Tensor, up: Tensor) -> Any:
    return _swiglu(gate, up)


@_geglu.kernel(
    "geglu",
    clobbers="gate up",
    note="always the tanh form; writes the gradients over its inputs, to save memory",
)
def geglu(gate: Tensor, up: Tensor) -> Any:
    return _geglu(gate, up)


@_rope.kernel(
    "rope",
    clobbers="q k grad_q_out grad_k_out",
    note="rotates q, k and their gradients in place, to save memory",
)
def rope(q: Tensor, k: Tensor, cos: Tensor, sin: Tensor) -> Any:
    return _rope(q, k, cos, sin)


@_softmax.kernel("softmax")
def softmax(x: Tensor) -> Any:
    return _softmax(x)


@_cross_entropy.kernel(
    "cross_entropy",
    clobbers="logits",
    note="writes the gradient over the logits in the forward pass, to save memory",
)
def cross_entropy(logits: Tensor, target: Tensor, **options: Any) -> Any:
    return _loss(_cross_entropy(logits, target, **options))


@_linear_cross_entropy.kernel("linear_cross_entropy")
def linear_cross_entropy(x: Tensor, weight: Tensor, target: Tensor, **options: Any) -> Any:
    return _loss(_linear_cross_entropy(x, weight, target, **options))
