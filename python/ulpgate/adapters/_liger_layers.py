"""Declares those of Liger's norms, MLPs and residual streams that the catalogue lacks."""

import math
from typing import Any

import torch.nn.functional as F
from torch import Tensor

from ulpgate.adapters import _liger_references as references
from ulpgate.adapters._examples import Arguments, Input, Options, wide
from ulpgate.adapters._liger_functions import IN_PLACE, ROWS, VERSION, Function, declare

_SCALES = Input("width", optional=True)
_CASTING: Options = {
    "casting_mode": ["llama", "gemma", "none"],
    "eps": [1e-6],
    "offset": [0.0, 1.0],
    "in_place": [True, False],
}
_rms_norm = Function("rms_norm", "LigerRMSNormFunction", x="X", weight="W")
declare(
    "rms_norm_casting",
    _rms_norm,
    references.rms_norm,
    {"x": ROWS, "weight": _SCALES if "elementwise_affine" in _rms_norm.source else Input("width")},
    _CASTING,
    **IN_PLACE,
)
declare(
    "fused_add_rms_norm_casting",
    Function("fused_add_rms_norm", "LigerFusedAddRMSNormFunction", x="X", residual="R", weight="W"),
    references.fused_add_rms_norm,
    {"x": ROWS, "residual": ROWS, "weight": Input("width")},
    _CASTING,
    outputs=("y", "residual_out"),
    **IN_PLACE,
)
declare(
    "modulated_rms_norm",
    Function("modulated_rms_norm", "LigerModulatedRMSNormFunction", x="X", weight="W"),
    references.modulated_rms_norm,
    {"x": Input("batch seq width"), "weight": _SCALES}
    | {"scale": Input("batch width"), "shift": Input("batch width", optional=True)},
    _CASTING,
    **IN_PLACE,
)

_swiglu = Function("swiglu", "LigerSiLUMulFunction", gate="a", up="b")
_geglu = Function("geglu", "LigerGELUMulFunction")
declare(
    "scaled_swiglu",
    _swiglu,
    references.scaled_swiglu,
    {"gate": ROWS, "up": ROWS},
    {"gate_multiplier": [0.7, 1.0], "down_multiplier": [1.3, 1.0]},
    clobbers="gate up",
    note="writes the gradients over its inputs, to save memory",
)
declare(
    "joined_swiglu",
    Function("swiglu", "LigerFusedGateUpSiLUMulFunction", x="y"),
    references.joined_swiglu,
    {"x": Input("rows 2*width")},
    {"in_place": [False, True]},
    clobbers="x",
    note="with in_place, writes the gradient over its input",
)

_tiled = Function("tiled_mlp", "LigerTiledMLPFunction")
if not _tiled.missing and "use_reentrant" not in _tiled.source:
    _tiled.missing = f"liger-kernel {VERSION} gives a tiled MLP's gradients only to a module"


def _tiled_mlp(
    x: Tensor,
    gate_weight: Tensor,
    up_weight: Tensor,
    down_weight: Tensor,
    activation: str,
    shards: int,
) -> Any:
    """As LigerTiledSwiGLUMLP and LigerTiledGEGLUMLP call it."""

    def mlp(_: None, rows: Tensor) -> Tensor:
        gated = _swiglu if activation == "silu" else _geglu
        return F.linear(gated(F.linear(rows, gate_weight), F.linear(rows, up_weight)), down_weight)

    return _tiled(mlp, None, x, shards)


_projection = Input("hidden width", scale=0.25)
declare(
    "tiled_mlp",
    _tiled,
    references.tiled_mlp,
    {"x": Input("batch seq width"), "gate_weight": _projection, "up_weight": _projection}
    | {"down_weight": Input("width hidden", scale=0.25)},
    {"activation": ["silu", "gelu"], "shards": [2, 1, 7]},
    kernel=_tiled_mlp,
    needs=["shards"],
)


def _with_rotary_dim(given: Arguments) -> Arguments:
    half = given["cos"].shape[1]
    given["rotary_dim"] = 2 * (math.ceil(half / 2) if given.pop("partial") else half)
    return given | {name: given[name].transpose(0, given["seq_dim"]) for name in "qk"}


declare(
    "strided_rope",
    Function("rope", "LigerStridedRopeFunction"),
    references.strided_rope,
    {"q": Input("seq batch q_heads 2*half"), "k": Input("seq batch k_heads 2*half")}
    | dict.fromkeys(("cos", "sin"), wide("seq half", gradient=False)),
    {"seq_dim": [0, 1], "partial": [False, True]},
    prepare=_with_rotary_dim,
    needs=["rotary_dim", "seq_dim"],
    outputs=("q_out", "k_out"),
)

declare(
    "attn_res",
    Function(
        "attn_res", "LigerAttnResFunction", blocks="V_stacked", query="w_query", weight="w_norm"
    ),
    references.attn_res,
    {
        "blocks": Input("blocks rows width"),
        "query": Input("width", scale=0.25),
        "weight": Input("width"),
    },
    {"eps": [1e-6]},
)

_streams, _coefficients = Input("rows streams width"), "streams*streams+2*streams"
_MHC: dict[str, Any] = {"sizes": {"streams": [1, 2, 4, 8]}}  # a block of Triton's holds them
declare(
    "mhc_coeffs",
    Function("mhc", "LigerMHCCoeffsFunction"),
    references.mhc_coeffs,
    {
        "x": _streams,
        "phi": Input(f"streams*width {_coefficients}", scale=0.125),
        "b": wide(_coefficients),
    }
    | dict.fromkeys(("alpha_pre", "alpha_post", "alpha_res"), wide("")),
    {"tmax": [3, 20], "pre_eps": [0.0, 1e-3], "post_mult": [2.0], "allow_fp32": [True]}
    | {"rms_eps": [1e-6], "sinkhorn_eps": [1e-6]},
    outputs=("h_pre", "h_post", "h_res"),
    **_MHC,
)
declare(
    "mhc_pre",
    Function("mhc", "LigerMHCPreFunction"),
    references.mhc_pre,
    {"x": _streams, "h_pre": wide("rows streams")},
    **_MHC,
)
declare(
    "mhc_post_res",
    Function("mhc", "LigerMHCPostResFunction"),
    references.mhc_post_res,
    {
        "x": _streams,
        "f_out": ROWS,
        "h_post": wide("rows streams"),
        "h_res": wide("rows streams streams"),
    },
    **_MHC,
)
