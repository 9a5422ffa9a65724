"""Declares the functions behind fla.modules: norms, convolutions, activations and losses."""

import functools
from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

import ulpgate
from ulpgate.adapters import _fla_references as references
from ulpgate.adapters._examples import Arguments, Function, Input
from ulpgate.adapters._fla_declaring import (
    declare,
    declining_refusals,
    lacks,
    per_token,
    sequence_ops,
)
from ulpgate.adapters._fla_references import find

_ROWS, _weight = Input("rows width"), Input("width", optional=True)
declare("modules.norm.l2norm.l2norm", references.l2norm, {"x": _ROWS}, {"eps": [1e-6, 1e-3]})
for _name, _centred in (("rms_norm_gated", False), ("layer_norm_gated", True)):
    declare(
        f"modules.norm.fused_norm_gate.{_name}",
        functools.partial(references.gated_norm, centred=_centred),
        {"x": _ROWS, "g": _ROWS, "weight": _weight, "bias": _weight},
        {"activation": ["swish", "sigmoid"], "eps": [1e-6, 1e-3]},
    )


def _with_groups_joined(given: Arguments) -> Arguments:
    joined = {n: given[n].flatten(-2) for n in ("x", "weight", "bias") if given[n] is not None}
    return given | joined | {"num_groups": len(given["weight"])}


declare(
    "modules.norm.layernorm.group_norm",
    lambda **given: find("modules.norm.layernorm.group_norm_ref")(upcast=True, **given),
    {"x": Input("rows groups width"), "weight": Input("groups width")}
    | {"bias": Input("groups width", optional=True)},
    {"is_rms_norm": [False, True]},
    op="grouped_norm",  # the catalogue's group_norm has a weight for each channel of an image
    prepare=_with_groups_joined,
)
sequence_ops(
    "modules.causal_conv1d.causal_conv1d",
    references.causal_conv1d,
    {"x": per_token("width"), "weight": Input("width taps"), "bias": _weight}
    | {
        "residual": per_token("width", optional=True),
        "initial_state": Input("batch width taps", optional=True),
    },
    {"activation": ["silu", "none"]},
    prepare=lambda given: given | {"activation": "silu" if given["activation"] == "silu" else None},
    outputs=("y", "final_state"),
    wide_states=False,
    sizes={"taps": range(1, 9)},
)
sequence_ops(
    "modules.token_shift.token_shift",
    lambda **given: find("modules.token_shift.naive.naive_token_shift")(**given),
    {"x": per_token("width"), "cache": Input("batch width", optional=True)},
    {"output_cache": [True]},
    outputs=("y", "final_cache"),
    wide_states=False,
)
_table = Input("seq half", gradient=False)
declare(
    "modules.rotary.rotary_embedding",
    lambda x, **given: find("modules.rotary.ops.rotary_embedding_ref")(x.float(), **given).to(
        x.dtype
    ),
    {"x": per_token("heads 2*half"), "cos": _table, "sin": _table},
    {"interleaved": [False, True]},
    sizes={"half": range(1, 129)},
)
declare(
    "modules.fused_kl_div.ops.fused_kl_div_loss",
    references.linear_kl_div,
    {"x": _ROWS, "weight": Input("classes width", scale=0.25)}
    | {
        "target_x": _ROWS._replace(gradient=False),
        "target_weight": Input("classes width", gradient=False, scale=0.25),
    },
)
for _name, _activation in (
    ("sigmoid", torch.sigmoid),
    ("logsigmoid", F.logsigmoid),
    ("swish", F.silu),
):
    declare(
        f"modules.activations.{_name}",
        functools.partial(lambda activation, x: activation(x), _activation),
        {"x": _ROWS},
        kernel=functools.partial(lambda name, x: find(f"modules.activations.{name}")(x), _name),
    )


def _catalogued(op: str, path: str) -> Callable[[Function], Function]:
    """An op that ulpgate defines. The library's function is passed first."""

    def declare(function: Function) -> Function:
        missing = lacks(f"modules.{path}")
        bound = functools.partial(
            function, None if missing else declining_refusals(find(f"modules.{path}"))
        )
        ulpgate.kernel(op, dtypes=() if missing else None, note=missing)(bound)
        return function

    return declare


@_catalogued("rms_norm", "norm.layernorm.rms_norm")
def _rms_norm(norm: Function, x: Tensor, weight: Tensor, *, eps: float) -> Any:
    return norm(x, weight, None, eps=eps)


@_catalogued("fused_add_rms_norm", "norm.layernorm.rms_norm")
def _fused_add_rms_norm(
    norm: Function, x: Tensor, residual: Tensor, weight: Tensor, *, eps: float
) -> Any:
    return norm(x, weight, None, residual, eps, prenorm=True)


@_catalogued("layer_norm", "norm.layernorm.layer_norm")
def _layer_norm(norm: Function, x: Tensor, weight: Tensor, bias: Tensor, *, eps: float) -> Any:
    return norm(x, weight, bias, eps=eps)


@_catalogued("swiglu", "activations.swiglu")
def _swiglu(swiglu: Function, gate: Tensor, up: Tensor) -> Any:
    return swiglu(gate, up)


@_catalogued("cross_entropy", "fused_cross_entropy.ops.cross_entropy_loss")
def _cross_entropy(
    losses: Function,
    logits: Tensor,
    target: Tensor,
    *,
    ignore_index: int,
    reduction: str,
    label_smoothing: float,
    softcap: float | None,
    z_loss: float,
) -> Any:
    """Reduced as FusedCrossEntropyLoss does, which takes no tensors on the CPU."""
    loss, _ = losses(logits, target, label_smoothing, 1.0, z_loss, softcap, ignore_index)
    if reduction == "none":
        return loss
    return loss.sum() / ((target != ignore_index).sum() if reduction == "mean" else 1)


@_catalogued(
    "linear_cross_entropy", "fused_linear_cross_entropy.ops.fused_linear_cross_entropy_loss"
)
def _linear_cross_entropy(
    loss: Function,
    x: Tensor,
    weight: Tensor,
    target: Tensor,
    *,
    bias: Tensor | None,
    ignore_index: int,
    label_smoothing: float,
    softcap: float | None,
) -> Any:
    return loss(x, target, weight, bias, ignore_index, label_smoothing, 1.0, softcap)
