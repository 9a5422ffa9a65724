"""The `unsloth` target: the modules in unsloth/kernels/ of whichever release is installed.

Importing the package needs a GPU and patches transformers, so its __init__ files are not run,
and what the kernels import from unsloth_zoo and transformers for patching is stood in for.
So `pip install --no-deps unsloth` is enough.
"""

import contextlib
import importlib
import importlib.machinery
import importlib.metadata
import importlib.util
import inspect
import logging
import os
import re
import sys
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

import ulpgate

Kernel = Callable[..., Any]

_INTERPRETED = os.environ.get("TRITON_INTERPRET") == "1"
_MODULES = (
    "rms_layernorm layernorm fused_add_rms_layernorm swiglu geglu rope_embedding "
    "cross_entropy_loss fast_lora large_head_attention"
)


def _find_package() -> Path:
    spec = importlib.util.find_spec("unsloth")
    if spec is None or not spec.submodule_search_locations:
        raise ModuleNotFoundError("No module named 'unsloth'", name="unsloth")
    return Path(next(iter(spec.submodule_search_locations)))


def _release(version: object) -> tuple[int, ...]:
    return tuple(int(number) for number in re.findall(r"\d+", str(version).partition("+")[0])[:3])


def _unchanged(function: Any = None, **_: Any) -> Any:
    return function or _unchanged


def _module(name: str, folders: list[str], **members: Any) -> ModuleType:
    module = ModuleType(name)
    spec = importlib.machinery.ModuleSpec(name, None, is_package=True)
    vars(module).update(members, __path__=folders, __spec__=spec)
    return module


def _load(package: Path) -> dict[str, ModuleType]:
    """Those of _MODULES that the release has."""
    logger = logging.getLogger("unsloth")
    stand_ins: dict[str, dict[str, Any]] = {
        "unsloth_zoo": {},
        "unsloth_zoo.utils": {"Version": _release},
        "unsloth_zoo.log": {"logger": logger},
        "unsloth_zoo.loss_utils": {"patch_loss_functions": None, "post_patch_loss_function": None},
        "unsloth_zoo.patching_utils": {"patch_layernorm": None},
        "unsloth_zoo.temporary_patches.common": {"torch_compile": _unchanged},
        "transformers": {},
        "transformers.models.llama.modeling_llama": {"LlamaRMSNorm": object, "logger": logger},
    }
    added = {n: _module(n, [], **has) for n, has in stand_ins.items() if n not in sys.modules}
    sys.modules.update(added)
    sys.modules["unsloth"] = _module("unsloth", [str(package)])
    sys.modules["unsloth.kernels"] = _module("unsloth.kernels", [str(package / "kernels")])
    if _INTERPRETED:
        os.environ["UNSLOTH_ALLOW_CPU"] = "1"
    try:
        return {
            name: importlib.import_module(f"unsloth.kernels.{name}")
            for name in _MODULES.split()
            if (package / "kernels" / f"{name}.py").is_file()
        }
    finally:
        for name in added:
            del sys.modules[name]


_package = _find_package()
_installed = importlib.metadata.distributions(name="unsloth", path=[str(_package.parent)])
__distribution__ = "unsloth"
__version__ = next((distribution.version for distribution in _installed), "unknown")
_kernels = _load(_package)

if _INTERPRETED:
    # Some launches ask for the current GPU or select one, whatever device the tensors are on.
    vars(torch.cuda).update(current_device=lambda: 0, device=contextlib.nullcontext)


def kernel(op: str, module: str, **declared: Any) -> Callable[[Kernel], Kernel]:
    """@ulpgate.kernel, or a skip if the release lacks the module."""
    if module not in _kernels:
        declared = {"dtypes": (), "note": f"unsloth {__version__} has no kernels/{module}.py"}
    return ulpgate.kernel(op, **declared)


def _call(function: Kernel, *arguments: Any) -> Any:
    try:
        return function(*arguments)
    except RuntimeError as error:
        if "exceeds the maximum CUDA blocksize" in str(error):
            raise ulpgate.Unsupported("Unsloth refuses more than 65,536 columns") from error
        raise


# ---- Norms ----


def _frozen(module: str, parameters: str) -> dict[str, Any]:
    """What to declare for a norm: only newer releases differentiate its parameters."""
    if module not in _kernels or "needs_input_grad" in inspect.getsource(_kernels[module]):
        return {}
    return {
        "no_gradients": parameters,
        "clobbers": "grad_y",
        "note": "made for LoRA, so its parameters are frozen; writes grad_x over grad_y",
    }


@kernel("rms_norm", "rms_layernorm", autocast=True, **_frozen("rms_layernorm", "weight"))
def rms_norm(x: Tensor, weight: Tensor, *, eps: float, offset: float) -> Any:
    if offset not in (0, 1):
        raise ulpgate.Unsupported("the offset is 0, or 1 for Gemma")
    return _call(_kernels["rms_layernorm"].Fast_RMS_Layernorm.apply, x, weight, eps, offset == 1)


@kernel("layer_norm", "layernorm", autocast=True, **_frozen("layernorm", "weight bias"))
def layer_norm(x: Tensor, weight: Tensor, bias: Tensor, *, eps: float) -> Any:
    return _call(_kernels["layernorm"].Fast_Layernorm.apply, x, weight, bias, eps)


@kernel(
    "fused_add_rms_norm",
    "fused_add_rms_layernorm",
    clobbers="x residual",
    no_gradients="x residual weight",
    note="for inference: no gradients, and writes y over x and the sum over the residual",
)
def fused_add_rms_norm(x: Tensor, residual: Tensor, weight: Tensor, *, eps: float) -> Any:
    if x.stride(-1) != 1 or residual.stride(-1) != 1 or not weight.is_contiguous():
        raise ulpgate.Unsupported("Unsloth uses this kernel only where rows are contiguous")
    add_and_norm = _kernels["fused_add_rms_layernorm"].fast_add_rms_layernorm_inference
    return _call(add_and_norm, x, residual, weight, eps), residual


# ---- Gates and LoRA layers ----


def _gate_kernels(form: str) -> tuple[Kernel, Kernel]:
    """Forward and backward, for "silu" or a form of GELU."""
    if form == "silu":
        return _kernels["swiglu"].swiglu_fg_kernel, _kernels["swiglu"].swiglu_DWf_DW_dfg_kernel
    geglu = _kernels["geglu"]
    if form == "tanh":
        return geglu.geglu_approx_forward_kernel, geglu.geglu_approx_backward_kernel
    return geglu.geglu_exact_forward_kernel, geglu.geglu_exact_backward_kernel


def _fresh(tensor: Tensor) -> Tensor:
    return tensor.clone(memory_format=torch.contiguous_format)


class _Gate(torch.autograd.Function):
    """Calls the gates as LoRA_MLP does: on contiguous products of its own, which they overwrite."""

    @staticmethod
    def forward(ctx: Any, gate: Tensor, up: Tensor, form: str) -> Any:
        forward, ctx.backward_kernel = _gate_kernels(form)
        ctx.save_for_backward(gate, up)
        return forward(gate.contiguous()[None], up.contiguous()[None])[0]

    @staticmethod
    def backward(ctx: Any, grad_y: Tensor) -> Any:
        _, grad_up, grad_gate = ctx.backward_kernel(*map(_fresh, (grad_y, *ctx.saved_tensors)))
        return grad_gate, grad_up, None


_gate: Kernel = _Gate.apply


@kernel("swiglu", "swiglu")
def swiglu(gate: Tensor, up: Tensor) -> Any:
    return _gate(gate, up, "silu")


@kernel("geglu", "geglu")
def geglu(gate: Tensor, up: Tensor, *, approximate: str) -> Any:
    return _gate(gate, up, approximate)


def _mlp(x: Tensor, weights: tuple[Tensor, ...], form: str) -> Any:
    """LoRA_MLP with adapters that add nothing."""
    layers: list[Any] = []
    for weight in weights:
        lora_a, lora_b = x.new_zeros(1, weight.shape[1]), x.new_zeros(weight.shape[0], 1)
        layers += [weight.detach(), None, lora_a, lora_b, 1.0]
    return _kernels["fast_lora"].LoRA_MLP.apply(x[None], *layers, *_gate_kernels(form)).squeeze(0)


_MLP: dict[str, Any] = {
    "clobbers": "x",
    "no_gradients": "gate_weight up_weight down_weight",
    "note": "a LoRA layer, so its weights are frozen; writes grad_x over x, to save memory",
}


@kernel("swiglu_mlp", "fast_lora", **_MLP)
def swiglu_mlp(x: Tensor, gate_weight: Tensor, up_weight: Tensor, down_weight: Tensor) -> Any:
    return _mlp(x, (gate_weight, up_weight, down_weight), "silu")


@kernel("geglu_mlp", "fast_lora", **_MLP)
def geglu_mlp(
    x: Tensor, gate_weight: Tensor, up_weight: Tensor, down_weight: Tensor, *, approximate: str
) -> Any:
    return _mlp(x, (gate_weight, up_weight, down_weight), approximate)


@kernel("lora_linear", "fast_lora", autocast=True)
def lora_linear(
    x: Tensor, weight: Tensor, lora_a: Tensor, lora_b: Tensor, *, scaling: float
) -> Any:
    layer = _kernels["fast_lora"].LoRA_W
    return layer.apply(x[None], weight, None, lora_a, lora_b, scaling).squeeze(0)


# ---- Attention and the loss ----


@kernel("rope", "rope_embedding", clobbers="q k", note="rotates q and k in place, to save memory")
def rope(q: Tensor, k: Tensor, cos: Tensor, sin: Tensor) -> Any:
    """Unsloth indexes a contiguous cache of positions, which is never a single row."""
    batch, _, seq, _ = q.shape
    places = torch.arange(batch * seq, device=q.device) if len(cos) > 1 else None
    cos, sin = (F.pad(table.flatten(0, 1), (0, 0, 0, 1)).contiguous() for table in (cos, sin))
    return _call(_kernels["rope_embedding"].fast_rope_embedding, q, k, cos, sin, places)


_HEAD = 512


@kernel(
    "attention",
    "large_head_attention",
    dtypes="bf16 fp16",
    supports=lambda q, k, v, *, causal, window: q.shape[2] > 1 and q.shape[3] <= _HEAD,
    note="the kernel for 16-bit heads of 512 and two positions or more; smaller heads are padded",
)
def attention(q: Tensor, k: Tensor, v: Tensor, *, causal: bool, window: int) -> Any:
    seq, dim = q.shape[2:]
    places, reach = torch.arange(seq, device=q.device), (window or seq) - 1
    first = (places - reach).clamp_min(0)
    last = places if causal else (places + reach).clamp_max(seq - 1)
    padded = [F.pad(t, (0, _HEAD - dim)) if dim < _HEAD else t for t in (q, k, v)]
    bounds = [bound.expand(len(q), seq) for bound in (first, last)]
    y = _kernels["large_head_attention"].large_head_attention(*padded, *bounds, dim**-0.5)
    return y.transpose(1, 2)[..., :dim]


@kernel("cross_entropy", "cross_entropy_loss", note="the ignored label is always -100")
def cross_entropy(logits: Tensor, target: Tensor, *, reduction: str, softcap: float | None) -> Any:
    module = _kernels["cross_entropy_loss"]
    if reduction == "none":
        return module.Fast_CrossEntropyLoss.apply(logits, target, softcap or 0, 0)
    count = 1 if reduction == "sum" else None
    return module.fast_cross_entropy_loss(logits[None], target[None], softcap or 0, 0, count)
