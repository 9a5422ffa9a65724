"""The `liger` target's patch: Liger's own apply_liger_kernel_to_*, with its functions watched."""

import importlib
import inspect
from collections.abc import Callable
from typing import Any

import torch

from ulpgate import api
from ulpgate.converge.hf.watching import Call, Watcher
from ulpgate.wire import Tensors

Arguments = dict[str, Any]  # of an autograd function's forward, by Liger's names

# Each switch of Liger's, and the ops that it may put in; the first names it.
_SWITCHES = {
    "rms_norm": ["rms_norm", "fused_add_rms_norm"],
    "layer_norm": ["layer_norm"],
    "rope": ["rope", "partial_rope", "multimodal_rope", "interleaved_rope"],
    "swiglu": ["swiglu", "moe"],
    "geglu": ["geglu"],
    "relu_squared": ["relu_squared"],
    "cross_entropy": ["cross_entropy"],
    "fused_linear_cross_entropy": ["linear_cross_entropy"],
}
_LOSS_OPTIONS = {
    "ignore_index": "ignore_index",
    "reduction": "reduction",
    "label_smoothing": "label_smoothing",
    "softcap": "softcap",
    "z_loss": "lse_square_scale",
}


def declare(watcher: Watcher) -> None:
    for (module, name), describe in _FUNCTIONS.items():
        try:
            function = getattr(importlib.import_module(f"liger_kernel.ops.{module}"), name)
        except (ImportError, AttributeError):  # not in this release
            continue
        _watch(function, describe, watcher)

    @api.patch(*(forms[0] for forms in _SWITCHES.values()))
    def apply(model_type: str, fused_loss: bool, ops: set[str]) -> None:
        table = importlib.import_module("liger_kernel.transformers.monkey_patch")
        function = table.MODEL_TYPE_TO_APPLY_LIGER_FN.get(model_type)
        if function is None:
            raise api.Unsupported(f"this liger-kernel has no patch for {model_type}")
        wanted = {"cross_entropy": not fused_loss, "fused_linear_cross_entropy": fused_loss}
        switches = {
            name: wanted.get(name, bool(parameter.default)) and _SWITCHES[name][0] in ops
            for name, parameter in inspect.signature(function).parameters.items()
            if name in _SWITCHES
        }
        if fused_loss and "fused_linear_cross_entropy" not in switches:
            raise api.Unsupported(f"Liger has no fused loss for {model_type}")
        watcher.expected = {
            _SWITCHES[name][0]: _SWITCHES[name] for name in switches if switches[name]
        }
        try:
            function(**switches)
        except NotImplementedError as error:
            raise api.Unsupported(f"Liger declines: {error}") from error


def _watch(function: Any, describe: Callable[[Arguments], Call], watcher: Watcher) -> None:
    apply, signature = function.apply, inspect.signature(function.forward)

    def watched(*args: Any) -> Any:
        bound = signature.bind(None, *args)
        bound.apply_defaults()
        return watcher.run(describe(bound.arguments), apply, *args)

    function.apply = staticmethod(watched)


def _call(op: str, given: Arguments, outputs: int = 1, **names: str) -> Call:
    """`names` maps the op's tensors and options to Liger's. What is None is left out."""
    values = {ours: given[its] for ours, its in names.items() if given.get(its) is not None}
    inputs = {name: value for name, value in values.items() if isinstance(value, torch.Tensor)}
    return Call(op, inputs, {k: v for k, v in values.items() if k not in inputs}, outputs)


def _unless(call: Call, given: Arguments, **plain: object) -> Call:
    """The op describes the call only while these arguments have their plain values."""
    for name, value in plain.items():
        if given.get(name, value) != value:
            call.unjudged = f"the op has no {name}"
    return call


def _rms_norm(given: Arguments) -> Call:
    call = _call("rms_norm", given, x="X", weight="W", eps="eps", offset="offset")
    if "weight" not in call.inputs:
        call.inputs["weight"] = given["X"].new_ones(given["X"].shape[-1])
        call.options = {"eps": given["eps"]}
    return call


def _swiglu(given: Arguments) -> Call:
    call = _call("swiglu", given, gate="a", up="b")
    return _unless(call, given, gate_multiplier=1, down_multiplier=1)


_ROTATED = {"q": "q", "k": "k", "cos": "cos", "sin": "sin"}


def _rope(given: Arguments) -> Call:
    turned = given["cos"].shape[-1]
    call = _call("partial_rope" if turned < given["q"].shape[-1] else "rope", given, 2, **_ROTATED)
    if given.get("rotary_dim") == 2 * turned:  # tables without their second, equal halves
        call.op = "partial_rope" if 2 * turned < given["q"].shape[-1] else "rope"
        call.inputs |= {name: torch.cat([given[name]] * 2, -1) for name in ("cos", "sin")}
    return call


def _multimodal_rope(given: Arguments) -> Call:
    call = _call("multimodal_rope", given, 2, **_ROTATED)
    call.options = {f"section_{a}": n for a, n in zip("thw", given["mrope_section"], strict=False)}
    return call


def _llama4_rope(given: Arguments) -> Call:
    """Heads come after positions, and the tables are the parts of complex numbers."""
    call, turns = _call("interleaved_rope", given, 2, q="q", k="k"), given["freqs_cis"]
    call.arranged = lambda tensors: {
        name: each.transpose(1, 2) if each.dim() == 4 else each for name, each in tensors.items()
    }
    if not turns.is_complex():
        call.unjudged = "its tables are not complex numbers"
        return call
    for name, part in (("cos", turns.real), ("sin", turns.imag)):
        call.inputs[name] = torch.cat([part, part], -1)
    return call


def _linear_cross_entropy(given: Arguments) -> Call:
    tensors = {"x": "_input", "weight": "weight", "target": "target", "bias": "bias"}
    call = _call(
        "linear_cross_entropy", given, 1, class_weight="ce_weight", **tensors | _LOSS_OPTIONS
    )
    return _unless(call, given, use_token_scaling=False)


def _moe(given: Arguments) -> Call:
    """The op routes by logits, and Liger is given shares. Their logarithms are such logits."""
    call = _call("moe", given, x="x", gate_and_up="gate_up_proj", down_weight="down_proj")
    shares, chosen = given["top_k_weights"].detach().double(), given["top_k_index"].long()
    # The other experts' differ from one another, since a tie would widen the budgets.
    logits = (-80 - torch.arange(len(given["down_proj"])).to(shares)).expand(len(shares), -1)
    call.inputs["router_logits"] = logits.scatter(1, chosen, shares.log()).float()
    call.options = {"top_k": chosen.shape[1]}
    if given["top_k_weights"].dtype != torch.float32 or (shares.sum(1) - 1).abs().max() > 1e-6:
        call.unjudged = "a token's shares do not add up to 1 in float32, as the op's do"

    def arranged(tensors: Tensors) -> Tensors:
        rest = dict(tensors)
        if "gate_and_up" in rest:
            rest["gate_weight"], rest["up_weight"] = rest.pop("gate_and_up").chunk(2, dim=1)
        return rest

    call.arranged = arranged
    return call


_FUNCTIONS: dict[tuple[str, str], Callable[[Arguments], Call]] = {
    ("rms_norm", "LigerRMSNormFunction"): _rms_norm,
    ("fused_add_rms_norm", "LigerFusedAddRMSNormFunction"): lambda given: _call(
        "fused_add_rms_norm", given, 2, x="X", residual="R", weight="W", eps="eps", offset="offset"
    ),
    ("layer_norm", "LigerLayerNormFunction"): lambda given: _call(
        "layer_norm", given, x="X", weight="W", bias="B", eps="eps"
    ),
    ("swiglu", "LigerSiLUMulFunction"): _swiglu,
    ("geglu", "LigerGELUMulFunction"): lambda given: _call("geglu", given, gate="a", up="b"),
    ("relu_squared", "LigerReLUSquaredFunction"): lambda given: _call("relu_squared", given, x="X"),
    ("rope", "LigerRopeFunction"): _rope,
    ("qwen2vl_mrope", "LigerQwen2VLMRopeFunction"): _multimodal_rope,
    ("llama4_rope", "LigerLlama4RopeFunction"): _llama4_rope,
    ("cross_entropy", "LigerCrossEntropyFunction"): lambda given: _call(
        "cross_entropy",
        given,
        1,
        logits="_input",
        target="target",
        class_weight="weight",
        **_LOSS_OPTIONS,
    ),
    ("fused_linear_cross_entropy", "LigerFusedLinearCrossEntropyFunction"): _linear_cross_entropy,
    ("fused_moe", "LigerFusedMoEFunction"): _moe,
}
