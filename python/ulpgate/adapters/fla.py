"""The `fla` target: the ops of whichever flash-linear-attention (fla-core) release is installed.

Those of fla.ops are here, each as a table of its inputs, under the library's names.

References are the library's naive ones in float32, or ours where it has none. Heads have up to 256
channels, decays are negative, and delta rules get keys of unit norm. These arguments are tried:

- cu_seqlens: tensors are drawn as (batch, seq, ...), packed into one row, and cut into sequences of
  any lengths.
- initial_state: given or not, with its gradient. A tuple's parts are initial_state_0 and so on.
- output_final_state: on and off. The final state gets an upstream gradient.
- state_v_first: on and off. A case always holds states as (key, value).
- scale, reverse, window_size, chunk_size, fused norms and gates: their defaults, and others.

tests/python/test_adapter_references.py lists the exports that are left out, and in a soak judges
one case of each op.
"""

import functools
import math
from typing import Any

import torch
from torch import Tensor

import ulpgate
from ulpgate.adapters import _fla_modules  # noqa: F401 (it declares the others)
from ulpgate.adapters import _fla_references as references
from ulpgate.adapters._examples import Arguments, Input, Options, wide
from ulpgate.adapters._fla_declaring import (
    VERSION,
    declare,
    per_token,
    sequence_ops,
)
from ulpgate.adapters._fla_references import find, naive

__distribution__ = "fla-core"
__version__ = VERSION


def _gate(shape: str, **more: Any) -> Input:
    """The logarithm of a decay, in float32 as the library's layers have it."""
    return per_token(shape, "negative", dtype=torch.float32, **more)


def _state(shape: str, domain: str = "any") -> Input:
    return Input(f"batch {shape}", domain, torch.float32, optional=True)


def _states(*parts: Input) -> dict[str, Input]:
    """Of a state that is a tuple."""
    rest = [part._replace(optional=False, beside="initial_state_0") for part in parts[1:]]
    return {f"initial_state_{i}": part for i, part in enumerate([parts[0], *rest])}


_KEY, _UNIT, _VALUE = (
    per_token("heads key"),
    per_token("heads key", "unit_norm"),
    per_token("heads value"),
)
_BETA, _STATE = per_token("heads", "fractions"), _state("heads key value")
_QKV = {"q": _KEY, "k": _KEY, "v": _VALUE}
_LINEAR = _QKV | {"initial_state": _STATE}
_TWO_STATES = ("o", "final_state_0", "final_state_1")
_HALVES = ("bf16", "fp16")
_CHUNKS: Options = {"chunk_size": [64, 16, 32]}


# ---- Linear attention, with and without decay ----

_gla = "gla.naive.naive_recurrent_gla"
sequence_ops("chunk_gla", naive(_gla, g="gk"), _LINEAR | {"g": _gate("heads key")})
sequence_ops("fused_recurrent_gla", naive(_gla), _LINEAR | {"gk": _gate("heads key")})

_decay = {"g": _gate("heads", optional=True)}
sequence_ops("chunk_simple_gla", references.simple_gla, _LINEAR | _decay, _CHUNKS)
sequence_ops(
    "fused_chunk_simple_gla fused_recurrent_simple_gla", references.simple_gla, _LINEAR | _decay
)
sequence_ops(
    "parallel_simple_gla",
    lambda **given: references.simple_gla(**given)[0],
    _QKV | _decay,
    outputs=["o"],
)

sequence_ops(
    "chunk_retention fused_chunk_retention fused_recurrent_retention", references.retention, _LINEAR
)
sequence_ops(
    "parallel_retention", lambda **given: references.retention(**given)[0], _QKV, outputs=["o"]
)
sequence_ops(
    "chunk_lightning_attn fused_recurrent_lightning_attn",
    references.lightning_attn,
    _LINEAR,
    {"layer_idx": [1, 0, 11], "num_layers": [12]},
)


def _with_sums_only_to_normalise(given: Arguments) -> Arguments:
    if not given["normalize"]:
        del given["initial_state_1"]
    return given


sequence_ops(
    "chunk_linear_attn fused_chunk_linear_attn fused_recurrent_linear_attn",
    naive("linear_attn.naive.naive_recurrent_linear_attn"),
    {"q": per_token("heads key", "positive"), "k": per_token("heads key", "positive"), "v": _VALUE}
    | _states(_STATE, _state("1 heads key", "positive")),
    {"normalize": [True, False]},
    prepare=_with_sums_only_to_normalise,
    outputs=_TWO_STATES,
)

_based: dict[str, Any] = {
    "dense": naive("based.naive.naive_parallel_based", heads_first=True),
    "inputs": _QKV,
    "options": {"use_norm": [True, False]},
    "outputs": ["o"],
    "usual": {"key": 16},
}
sequence_ops("fused_chunk_based", sizes={"key": range(1, 17)}, **_based)
sequence_ops("parallel_based", sizes={"key": range(1, 129)}, **_based)

_hgrn: dict[str, Any] = {
    "dense": naive("hgrn.naive.naive_recurrent_hgrn"),
    "inputs": {
        "x": per_token("width"),
        "g": per_token("width", "negative"),
        "initial_state": _state("width"),
    },
}
sequence_ops("hgrn.chunk_hgrn", **_hgrn)
sequence_ops("fused_recurrent_hgrn", wide_states=False, **_hgrn)

sequence_ops(
    "chunk_rwkv6 fused_recurrent_rwkv6",
    naive("rwkv6.recurrent_naive.naive_recurrent_rwkv6", heads_first=True, r="q"),
    {
        "r": _KEY,
        "k": _KEY,
        "v": _VALUE,
        "w": _gate("heads key"),
        "u": Input("heads key"),
        "initial_state": _STATE,
    },
)
sequence_ops(
    "chunk_log_linear_attn",
    naive("log_linear_attn.naive.naive_log_linear_attn"),
    _QKV
    | {
        "v": per_token("heads*group value"),
        "g": _gate("heads*group"),
        "level_scales": per_token("heads*group 15"),
    },
    outputs=["o"],
    without=["output_final_state"],
    sizes={"key": [64, 128], "value": [16, 32, 64, 128], "seq": range(1, 2**14)},
)

# ---- Memory in slots ----

_slots = _states(_state("heads key slots"), _state("heads slots value"))
sequence_ops(
    "chunk_abc",
    references.abc,
    _QKV
    | {"s": per_token("heads slots")}
    | {n: i._replace(gradient=False) for n, i in _slots.items()},
    note="no gradient passes through its states",
    outputs=_TWO_STATES,
)
_gsa: dict[str, Any] = {"dense": naive("gsa.naive.naive_recurrent_gsa"), "outputs": _TWO_STATES}
_gated_slots = _QKV | {"s": per_token("heads slots"), "g": _gate("heads slots")} | _slots
sequence_ops("fused_recurrent_gsa", inputs=_gated_slots, **_gsa)
sequence_ops(
    "chunk_gsa",
    inputs=_gated_slots | {"q": per_token("heads*group key")},
    options={"checkpoint_level": [2, 0, 1]},
    **_gsa,
)

_cyfa: dict[str, Any] = {
    "dense": naive("cyfa.naive.naive_recurrent_cyfa"),
    "inputs": _QKV
    | {"g": _gate("heads"), "delta": _BETA, "beta": _BETA}
    | {"readout": Input("heads 2*pairs+1 2*pairs+1", scale=0.25)}
    | {"q_norm_weight": Input("key"), "k_norm_weight": Input("key")}
    | _states(
        _state("heads key 2*pairs+2"), _state("heads 2*pairs+2 value"), _state("heads", "positive")
    ),
    "options": {"q_norm_eps": [1e-6], "k_norm_eps": [1e-5]},
    "outputs": (*_TWO_STATES, "final_state_2"),
    "sizes": {"pairs": range(1, 64)},
    "needs_gpu": True,
}
sequence_ops("chunk_cyfa", **_cyfa)
sequence_ops("fused_recurrent_cyfa", backward=False, **_cyfa)

# ---- Delta rules, which are stable for keys of unit norm ----

_DELTA = _LINEAR | {"k": _UNIT, "beta": _BETA}
_GROUPED = _DELTA | {  # with several heads of values to one of keys
    "v": per_token("heads*group value"),
    "g": _gate("heads*group"),
    "beta": per_token("heads*group", "fractions"),
    "initial_state": _state("heads*group key value"),
}
_NOT_FP32: dict[str, Any] = {"dtypes": _HALVES, "note": "it refuses float32"}

_delta = naive("delta_rule.naive.delta_rule_recurrence", heads_first=True)
sequence_ops("chunk_delta_rule", _delta, _DELTA, _CHUNKS, **_NOT_FP32)
sequence_ops("fused_recurrent_delta_rule", _delta, _DELTA)


def _fused_gate(bias: str) -> dict[str, Input]:
    """With A_log, the kernel itself makes the decay from g."""
    return {
        "A_log": wide("heads*group", optional=True),
        "dt_bias": wide(bias, beside="A_log"),
    }


def _with_gate_in_kernel(given: Arguments) -> Arguments:
    return given | {"use_gate_in_kernel": given["A_log"] is not None}


_gdn: dict[str, Any] = {
    "dense": naive("gated_delta_rule.naive.naive_recurrent_gated_delta_rule", shared="qk"),
    "inputs": _GROUPED | _fused_gate("heads*group"),
    "prepare": _with_gate_in_kernel,
}
sequence_ops("chunk_gated_delta_rule", options=_CHUNKS, **_gdn)
sequence_ops("fused_recurrent_gated_delta_rule", backward=False, **_gdn)

_by_channel = _GROUPED | {"g": _gate("heads*group key")}
_kda: dict[str, Any] = {
    "dense": references.kda,
    "inputs": _by_channel | _fused_gate("heads*group*key"),
    "prepare": _with_gate_in_kernel,
}
sequence_ops("chunk_kda", options={"chunk_size": [64, 32]}, **_kda)
sequence_ops("fused_recurrent_kda", backward=False, **_kda)

_noise = per_token("heads*group", "positive", dtype=torch.float32)
_iso_kdn: dict[str, Any] = {
    "dense": references.iso_kdn,
    "inputs": {name: _by_channel[name] for name in "qkvg"}
    | {"omega": _noise, "r": _noise}
    | _states(_GROUPED["initial_state"], _state("heads*group", "positive")),
    "outputs": _TWO_STATES,
}
sequence_ops("chunk_iso_kdn", **_iso_kdn)
sequence_ops("fused_recurrent_iso_kdn", backward=False, **_iso_kdn)

_comba = naive("comba.naive.naive_recurrent_comba", shared="qkp")
sequence_ops("chunk_comba", _comba, _GROUPED | {"p": _UNIT})
sequence_ops("fused_recurrent_comba", _comba, _GROUPED | {"p": _UNIT}, backward=False)

_preconditioner = {
    "g_atk": _gate("heads"),
    "beta_atk": _BETA,
    "initial_A_state": _state("heads key", "positive"),
    "log_atk_scale": wide("heads", optional=True),
}
_precond: dict[str, Any] = {
    "dense": references.precond,
    "outputs": ("o", "final_state", "final_A_state"),
}
sequence_ops("chunk_precond_gated_delta_rule", inputs=_GROUPED | _preconditioner, **_precond)
sequence_ops(
    "fused_recurrent_precond_gated_delta_rule",
    inputs=_GROUPED | _preconditioner,
    backward=False,
    **_precond,
)
sequence_ops(
    "fused_recurrent_precond_kda",
    inputs=_by_channel | _preconditioner,
    backward=False,
    usual={"group": 1},
    **_precond,
)
sequence_ops(
    "chunk_precond_kda",
    inputs=_DELTA | {"g": _gate("heads key")} | _preconditioner,
    options={"use_qk_l2norm_in_kernel": [True]},  # as it always does
    **_precond,
)

_gdn2: dict[str, Any] = {
    "dense": naive("gdn2.naive.naive_recurrent_gdn2"),
    "inputs": _LINEAR
    | {"k": _UNIT, "g": _gate("heads key")}
    | {"b": per_token("heads key", "fractions"), "w": per_token("heads value", "fractions")},
}
sequence_ops("gdn2.chunk_gdn2", **_gdn2)
sequence_ops("gdn2.fused_recurrent_gdn2", backward=False, **_gdn2)

sequence_ops(
    "gated_delta_product.chunk_gated_delta_product",
    references.gated_delta_product,
    {"q": _KEY, "g": _gate("heads", optional=True), "initial_state": _STATE}
    | {
        name: _DELTA[name]._replace(shape=_DELTA[name].shape.replace("seq", "seq*steps"))
        for name in ("k", "v", "beta")
    },
    prepare=lambda given: given | {"num_householder": given["k"].shape[1] // given["q"].shape[1]},
    sizes={"steps": range(1, 5)},
    **_NOT_FP32,
)

_second = per_token("heads second_key", "unit_norm")
_triadic: dict[str, Any] = {
    "dense": naive("triadic_gdn.naive.naive_recurrent_triadic_gdn"),
    "inputs": _DELTA
    | {"k2": _second, "q2": _second, "g": _gate("heads second_key")}
    | {"initial_state": _state("heads second_key key value")},
    "sizes": {"second_key": range(1, 17)},
}
sequence_ops("chunk_triadic_gdn", **_triadic)
sequence_ops("fused_recurrent_triadic_gdn", backward=False, **_triadic)

_oja: dict[str, Any] = {
    "dense": naive("gated_oja_rule2.naive.naive_recurrent_gated_oja_rule2"),
    "inputs": _LINEAR
    | {"v": per_token("heads value", "unit_norm"), "gv": _gate("heads value")}
    | {"b": per_token("heads value", "fractions"), "c": per_token("heads key", "fractions")},
}
sequence_ops("chunk_gated_oja_rule2", options=_CHUNKS, **_oja)
sequence_ops("fused_recurrent_gated_oja_rule2", backward=False, **_oja)

_momentum: dict[str, Any] = {
    "dense": references.momentum_delta_rule,
    "inputs": _QKV
    | {"k": _UNIT, "p": _UNIT, "beta": _BETA, "eta": _BETA}
    | {"log_alpha": _gate("heads"), "log_mu": _gate("heads")}
    | _states(_STATE, _STATE),
    "options": {"use_p_times_alpha": [True, False]},
    "without": ["cu_seqlens"],  # which they refuse
}
sequence_ops("chunk_momentum_delta_rule", **_momentum, **_NOT_FP32)
sequence_ops("fused_recurrent_momentum_delta_rule", **_momentum)

# ---- Transitions that are diagonal plus rank one ----

_RANK_ONE = _LINEAR | {"a": _UNIT, "b": _UNIT}
_iplr = naive("generalized_delta_rule.iplr.naive.iplr_recurrence", True, a="alpha", b="beta")
sequence_ops("chunk_iplr_delta_rule", _iplr, _RANK_ONE, backward=False)
sequence_ops("fused_recurrent_iplr_delta_rule", _iplr, _RANK_ONE)

_dplr = _RANK_ONE | {"gk": _gate("heads key")}
sequence_ops("chunk_dplr_delta_rule", references.dplr, _dplr)
sequence_ops("fused_recurrent_dplr_delta_rule", references.dplr, _dplr, backward=False)

_rwkv7 = {{"q": "r", "gk": "w"}.get(name, name): each for name, each in _dplr.items()}
sequence_ops("chunk_rwkv7", references.rwkv7, _rwkv7, {"scale": [1.0, 0.3]})
sequence_ops("fused_recurrent_rwkv7", references.rwkv7, _rwkv7, backward=False)

# ---- Regressions, which are solved by iterating and held to the exact solution ----


def _with_gram_matrix(name: str, given: Arguments) -> Arguments:
    """That state is a sum of outer products of keys."""
    factor = given[name]
    return given if factor is None else given | {name: factor @ factor.mT / factor.shape[-1]}


_gka: dict[str, Any] = {
    "dense": naive("gka.naive.naive_recurrent_gka"),
    "inputs": {"q": _UNIT, "k": _UNIT, "v": _VALUE}
    | {"g": _gate("heads"), "gk": _gate("heads"), "alpha": _BETA._replace(optional=True)}
    | _states(_state("heads key key"), _STATE),
    "options": {"num_iter": [64]},
    "prepare": functools.partial(_with_gram_matrix, "initial_state_0"),
    "outputs": _TWO_STATES,
    "sizes": {"key": range(1, 129)},
    "note": "given 64 iterations, since its default of 30 leaves an error of 4e-4",
}
sequence_ops("chunk_gka", **_gka)
sequence_ops("fused_recurrent_gka", backward=False, **_gka)

sequence_ops(
    "chunk_mesa_net",
    references.mesa_net,
    {"q": _UNIT, "k": _UNIT, "v": _KEY, "g": _gate("heads"), "beta": _BETA}
    | {"lamb": wide("heads key", "positive")}
    | {"h_kk_init": _state("heads key key"), "h_kv_init": _state("heads key key")},
    {"max_CG_iteration": [30]},
    prepare=lambda given: _with_gram_matrix("h_kk_init", given) | {"lamb": given["lamb"] + 0.25},
    outputs=_TWO_STATES,
    sizes={"key": range(1, 129)},
    dtypes=_HALVES,
    note="it works in 16 bits whatever it is given; lamb is raised by 0.25, as its layer does",
)

# ---- Attention over all earlier keys ----

_ATTENTION = _QKV | {"q": per_token("heads*group key")}
_forgets, _sinks = _gate("heads*group"), wide("heads*group", optional=True)
attention_ops = functools.partial(sequence_ops, outputs=["o"])

attention_ops(
    "parallel_attn",
    references.attn,
    _ATTENTION | {"g": _forgets._replace(optional=True), "sink_bias": _sinks},
)
attention_ops(
    "parallel_forgetting_attn",
    naive("forgetting_attn.naive.naive_forgetting_attn"),
    _ATTENTION | {"g": _forgets},
)
attention_ops(
    "parallel_parallax",
    naive("parallax.naive.naive_parallax"),
    _ATTENTION | {"r": per_token("heads*group key", scale=0.125), "v": _KEY},
    **_NOT_FP32,
)
attention_ops(
    "parallel_path_attn",
    references.path_attn,
    _ATTENTION
    | {"w": _UNIT._replace(dtype=torch.float32), "beta": _BETA._replace(dtype=torch.float32)}
    | {"g": _forgets._replace(optional=True)},
    sizes=dict.fromkeys(("key", "value"), (16, 32, 64, 128)),
)
attention_ops(
    "parallel_nsa",
    references.nsa,
    _QKV
    | {"q": per_token("16*heads key"), "g_slc": per_token("16*heads", "fractions")}
    | {"g_cmp": per_token("16*heads", "fractions", optional=True)}
    | {"block_indices": per_token("heads selected", "rows of distinct labels of 3")},
    {"block_size": [32, 64]},
    without=["window_size"],  # that branch is flash-attn's
    prepare=lambda given: given | {"block_counts": given["block_indices"].shape[-1]},
    sizes={"selected": range(1, 4)},
)

_attends: dict[str, Any] = {"options": {"attend_current": [False, True]}, "outputs": ("o", "rem")}
sequence_ops(
    "parallel_stickbreaking_attn",
    naive("stickbreaking_attn.naive.naive_stickbreaking_attn"),
    _ATTENTION,
    **_attends,
)
_CACHED = _ATTENTION | {
    "k": Input("batch seq+past heads key"),
    "v": Input("batch seq+past heads value"),
}
sequence_ops(
    "parallel_stickbreaking_attn_decoding",
    references.stickbreaking_decoding,
    _CACHED,
    backward=False,
    **_attends,
)


def _wall_attn_decoding(
    q: Tensor, k: Tensor, g: Tensor, g_scalar: Tensor | None, scale: float | None, **given: Any
) -> Any:
    """On a cache that is built as the library's layer builds it, from sums of gates in base 2."""
    sums = g.cumsum(1) / math.log(2)
    keys, anchors = find("ops.wall_attn.build_wall_kv_cache")(k, sums, 64)
    if not keys.isfinite().all():
        raise ulpgate.Unsupported("the cache cannot hold keys that decay so much within a chunk")
    return find("ops.parallel_wall_attn_decoding")(
        q=q,
        p_curr=sums[:, -q.shape[1] :],
        k_tilde=keys,
        r_cache=anchors,
        cache_chunk_size=64,
        g_scalar_cumsum=None if g_scalar is None else g_scalar.cumsum(1) / math.log(2),
        scale=scale or q.shape[-1] ** -0.5,
        **given,
    )[0]


_walls = {"g": _gate("heads*group key", scale=0.05), "g_scalar": _forgets._replace(optional=True)}
attention_ops(
    "parallel_wall_attn", references.wall_attn, _ATTENTION | _walls | {"sink_bias": _sinks}
)
attention_ops(
    "parallel_wall_attn_decoding",
    references.wall_attn,
    _CACHED
    | {n: i._replace(shape=i.shape.replace("seq", "seq+past")) for n, i in _walls.items()}
    | {"sink_bias": _sinks},
    kernel=_wall_attn_decoding,
    backward=False,
)

# ---- Residual streams ----

_streams, _mix = Input("rows streams width"), Input("rows streams")
_FEW_STREAMS = {"streams": range(1, 9)}
declare(
    "ops.fused_hc_pre",
    lambda **given: find("ops.hc.naive_hc_pre")(**given),
    {"x": _streams, "pre": _mix},
    sizes=_FEW_STREAMS,
)
declare(
    "ops.fused_hc_post",
    lambda **given: find("ops.hc.naive_hc_post")(**given),
    {
        "x": _streams,
        "branch": Input("rows width"),
        "post": _mix,
        "mixing": Input("rows streams streams", optional=True),
    },
    sizes=_FEW_STREAMS,
)
declare(
    "ops.fused_attnres",
    lambda **given: find("ops.attnres.naive_attnres")(**given),
    {"query": Input("width", scale=0.25), "residuals": Input("streams rows width")}
    | {"rms_weight": Input("width"), "output_rms_weight": Input("width", optional=True)},
    {"scale": [1.0, 0.3]},
    prepare=lambda given: given | {"residuals": given["residuals"].contiguous().unbind()},
    sizes={"streams": range(1, 33)},
    needs_gpu=True,
)
