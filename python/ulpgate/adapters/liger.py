"""The `liger` target: the autograd functions of whichever liger-kernel release is installed.

The catalogue's ops are here. Tensors reach Liger as they are, whatever their layout.

`attention` is neighbourhood attention, and `swiglu_mlp` is LigerMLPFunction for aligned rows on a
GPU. Fused losses run without accum_dtype, so a 16-bit weight gradient may be `lossy`.

The other ops, in _liger_layers.py and _liger_losses.py, are judged against PyTorch references, with
a loss's statistics. Chunked losses run with compiled=False, and vocab_parallel_cross_entropy on one
device. tests/python/test_adapter_references.py lists the exports that are left out.
"""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

import ulpgate
from ulpgate.adapters import _liger_layers, _liger_losses  # noqa: F401 (they declare the others)
from ulpgate.adapters._liger_functions import IN_PLACE, INTERPRETED, VERSION, Function

__distribution__ = "liger-kernel"
__version__ = VERSION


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

_rms_norm = Function("rms_norm", "LigerRMSNormFunction", eps="eps", offset="offset")
_layer_norm = Function("layer_norm", "LigerLayerNormFunction", eps="eps")
_swiglu = Function("swiglu", "LigerSiLUMulFunction")
_geglu = Function("geglu", "LigerGELUMulFunction")
_rope = Function("rope", "LigerRopeFunction")
_softmax = Function("softmax", "LigerSoftmaxFunction")
_cross_entropy = Function(
    "cross_entropy", "LigerCrossEntropyFunction", class_weight="weight", **_LOSS_OPTIONS
)
_linear_cross_entropy = Function(
    "fused_linear_cross_entropy",
    "LigerFusedLinearCrossEntropyFunction",
    bias="bias",
    class_weight="ce_weight",
    **_LOSS_OPTIONS,
)
_fused_add_rms_norm = Function(
    "fused_add_rms_norm", "LigerFusedAddRMSNormFunction", eps="eps", offset="offset"
)
_group_norm = Function("group_norm", "LigerGroupNormFunction", eps="eps")
_poly_norm = Function("poly_norm", "LigerPolyNormFunction", eps="eps")
_dyt = Function("dyt", "LigerDyTFunction")
_relu_squared = Function("relu_squared", "LigerReLUSquaredFunction")
_mlp = Function("mlp", "LigerMLPFunction")
_moe = Function("fused_moe", "LigerFusedMoEFunction")
_embedding = Function("experimental.embedding", "LigerEmbeddingFunction")
_multimodal_rope = Function("qwen2vl_mrope", "LigerQwen2VLMRopeFunction")
_llama4_rope = Function("llama4_rope", "LigerLlama4RopeFunction")
_sparsemax = Function("sparsemax", "LigerSparsemaxFunction")
_attention = Function("fused_neighborhood_attention", "LigerFusedNeighborhoodAttentionFunction")
_multi_token = Function("multi_token_attention", "LigerMultiTokenAttentionFunction", bias="bias")
_kl_div = Function(
    "kl_div", "LigerKLDivLossFunction", reduction="reduction", log_target="log_target"
)
_tvd = Function("tvd", "LigerTVDLossFunction", reduction="reduction")
_jsd = Function("jsd", "LigerJSDFunction", ignore_index="ignore_index", beta="beta")
_linear_jsd = Function(
    "fused_linear_jsd",
    "LigerFusedLinearJSDFunction",
    ignore_index="ignore_index",
    beta="jsd_beta",
    temperature="temperature",
)

if INTERPRETED:
    # These two branch on the kind of device, and the interpreter stands in for a GPU.
    for _asking in (_dyt, _kl_div):
        if not _asking.missing:
            vars(_asking.module)["infer_device"] = lambda: "cuda"


# ---- Norms ----


@_rms_norm.kernel("rms_norm", autocast=True, **IN_PLACE)
def rms_norm(x: Tensor, weight: Tensor, **options: Any) -> Any:
    return _rms_norm(x, weight, **options)


@_fused_add_rms_norm.kernel("fused_add_rms_norm", autocast=True)
def fused_add_rms_norm(x: Tensor, residual: Tensor, weight: Tensor, **options: Any) -> Any:
    return _fused_add_rms_norm(x, residual, weight, **options)


@_layer_norm.kernel("layer_norm", autocast=True)
def layer_norm(x: Tensor, weight: Tensor, bias: Tensor, **options: Any) -> Any:
    return _layer_norm(x, weight, bias, **options)


@_group_norm.kernel("group_norm", autocast=True)
def group_norm(x: Tensor, weight: Tensor, bias: Tensor, *, num_groups: int, **options: Any) -> Any:
    return _group_norm(x, weight, bias, x.shape[1], num_groups, **options)


@_poly_norm.kernel("poly_norm", autocast=True, **IN_PLACE)
def poly_norm(x: Tensor, weight: Tensor, bias: Tensor, **options: Any) -> Any:
    return _poly_norm(x, weight, bias.squeeze(0), **options)


@_dyt.kernel("dyt", autocast=True)
def dyt(x: Tensor, alpha: Tensor, gamma: Tensor, beta: Tensor) -> Any:
    return _dyt(x, alpha, gamma, beta)


# ---- Activations and MLPs ----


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


@_relu_squared.kernel("relu_squared")
def relu_squared(x: Tensor) -> Any:
    return _relu_squared(x)


def _fused_mlp_takes(x: Tensor, *weights: Tensor) -> bool:
    """LigerMLP wants a GPU, one dtype, and rows that start at multiples of 16 bytes."""
    return not _mlp.missing and all(
        t.is_cuda
        and t.dtype == x.dtype
        and t.is_contiguous()
        and t.stride() == (t.shape[1], 1)
        and t.data_ptr() % 16 == t.stride(0) * t.element_size() % 16 == 0
        for t in (x, *weights)
    )


@_swiglu.kernel("swiglu_mlp", autocast=True)
def swiglu_mlp(x: Tensor, gate_weight: Tensor, up_weight: Tensor, down_weight: Tensor) -> Any:
    """LigerMLP where it takes the case, and else what LigerSwiGLUMLP does."""
    if _fused_mlp_takes(x, gate_weight, up_weight, down_weight):
        return _mlp(x[None], gate_weight, up_weight, down_weight).squeeze(0)
    return F.linear(_swiglu(F.linear(x, gate_weight), F.linear(x, up_weight)), down_weight)


@_geglu.kernel("geglu_mlp", autocast=True, note="always the tanh form")
def geglu_mlp(x: Tensor, gate_weight: Tensor, up_weight: Tensor, down_weight: Tensor) -> Any:
    return F.linear(_geglu(F.linear(x, gate_weight), F.linear(x, up_weight)), down_weight)


@_moe.kernel("moe")
def moe(
    x: Tensor,
    router_logits: Tensor,
    gate_weight: Tensor,
    up_weight: Tensor,
    down_weight: Tensor,
    *,
    top_k: int,
) -> Any:
    """Routing is the model's part, in float32 as Mixtral does it."""
    logits, chosen = router_logits.float().topk(min(top_k, router_logits.shape[-1]))
    gate_and_up = torch.cat((gate_weight, up_weight), dim=1)
    return _moe(x, gate_and_up, down_weight, chosen.int(), logits.softmax(dim=-1))


@_embedding.kernel("embedding")
def embedding(weight: Tensor, indices: Tensor) -> Any:
    return _embedding(weight, indices)


# ---- Rotary embeddings ----

_ROTATES: dict[str, Any] = {
    "clobbers": "q k grad_q_out grad_k_out",
    "note": "rotates q, k and their gradients in place, to save memory",
}


@_rope.kernel("rope", **_ROTATES)
def rope(q: Tensor, k: Tensor, cos: Tensor, sin: Tensor) -> Any:
    return _rope(q, k, cos, sin)


@_rope.kernel("partial_rope", needs="rotary_dim", **_ROTATES)
def partial_rope(q: Tensor, k: Tensor, cos: Tensor, sin: Tensor) -> Any:
    return _rope(q, k, cos, sin)


@_multimodal_rope.kernel("multimodal_rope", **_ROTATES)
def multimodal_rope(
    q: Tensor,
    k: Tensor,
    cos: Tensor,
    sin: Tensor,
    *,
    section_t: int,
    section_h: int,
    section_w: int,
) -> Any:
    return _multimodal_rope(q, k, cos, sin, [section_t, section_h, section_w])


@_llama4_rope.kernel("interleaved_rope", **_ROTATES)
def interleaved_rope(q: Tensor, k: Tensor, cos: Tensor, sin: Tensor) -> Any:
    """As Llama 4 calls it: heads after positions, and complex tables (1 or batch, seq, dim / 2)."""
    half = cos.shape[-1] // 2
    turns = torch.complex(cos[..., :half].float(), sin[..., :half].float()).contiguous()
    return [t.transpose(1, 2) for t in _llama4_rope(q.transpose(1, 2), k.transpose(1, 2), turns)]


# ---- Softmax and attention ----


@_softmax.kernel("softmax")
def softmax(x: Tensor) -> Any:
    return _softmax(x)


@_sparsemax.kernel("sparsemax")
def sparsemax(x: Tensor) -> Any:
    return _sparsemax(x, -1)


@_attention.kernel("attention", note="neighbourhood attention, which is never causal or capped")
def attention(q: Tensor, k: Tensor, v: Tensor, *, window: int) -> Any:
    if (group := q.shape[1] // k.shape[1]) > 1:
        k, v = k.repeat_interleave(group, dim=1), v.repeat_interleave(group, dim=1)
    return _attention(q, k, v, kernel_size=2 * (window or q.shape[2]) - 1)


@_multi_token.kernel("multi_token_attention")
def multi_token_attention(
    scores: Tensor, weight: Tensor, *, kernel_size: int, causal: bool, **options: Any
) -> Any:
    if kernel_size > 1 and causal != ("query_pad" in _multi_token.source):
        where = "is centred on" if causal else "ends at"
        raise ulpgate.Unsupported(f"in this release the window always {where} its query")
    return _multi_token(scores, weight, padding=kernel_size // 2, **options)


# ---- Losses ----


@_cross_entropy.kernel(
    "cross_entropy",
    clobbers="logits",
    note="writes the gradient over the logits in the forward pass, to save memory",
)
def cross_entropy(logits: Tensor, target: Tensor, **options: Any) -> Any:
    return _loss(_cross_entropy(logits, target, **options))


@_linear_cross_entropy.kernel("linear_cross_entropy", autocast=True)
def linear_cross_entropy(x: Tensor, weight: Tensor, target: Tensor, **options: Any) -> Any:
    return _loss(_linear_cross_entropy(x, weight, target, **options))


@_kl_div.kernel("kl_div", note="its clamp of the target in the logarithm (eps) is set to 2^-126")
def kl_div(input: Tensor, target: Tensor, **options: Any) -> Any:
    return _kl_div(input, target, eps=2.0**-126, **options)


@_tvd.kernel("tvd")
def tvd(p: Tensor, q: Tensor, **options: Any) -> Any:
    return _tvd(p, q, **options)


def _check_beta(function: Function, beta: float) -> None:
    if beta in (0, 1) and "beta == 0" not in function.source + _jsd.source:
        raise ulpgate.Unsupported("this release wants a beta strictly between 0 and 1")


@_jsd.kernel("jsd", needs="shift_labels")
def jsd(student: Tensor, teacher: Tensor, labels: Tensor, **options: Any) -> Any:
    _check_beta(_jsd, options["beta"])
    return _jsd(student, teacher, labels, **options)


@_linear_jsd.kernel("linear_jsd", needs="shift_labels", autocast=True)
def linear_jsd(
    x: Tensor,
    weight: Tensor,
    teacher_x: Tensor,
    teacher_weight: Tensor,
    labels: Tensor,
    **options: Any,
) -> Any:
    _check_beta(_linear_jsd, options["beta"])
    return _linear_jsd(x, weight, teacher_x, teacher_weight, labels, **options)
