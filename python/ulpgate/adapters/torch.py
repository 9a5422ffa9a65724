"""The `torch` target: each op in eager PyTorch, by torch.nn.functional where it has the op.

A formula written out here works in float32 wherever 16 bits would overflow or cancel.

On CUDA the scaled products are torch._int_mm and torch._scaled_mm.
"""

import math
from collections.abc import Callable
from typing import Any, TypeVar

import torch
import torch.nn.functional as F
from torch import Tensor

import ulpgate

__version__ = torch.__version__

Function = TypeVar("Function", bound=Callable[..., Any])
Pair = tuple[Tensor, Tensor]


def kernel(op: str, **declared: Any) -> Callable[[Function], Function]:
    """@ulpgate.kernel. A variant of this target sets `transform` before it runs this file."""

    def declare(function: Function) -> Function:
        ulpgate.kernel(op, **declared)(globals().get("transform", lambda same: same)(function))
        return function

    return declare


# ---- Norms ----


@kernel("rms_norm", autocast=True)
def rms_norm(x: Tensor, weight: Tensor, *, eps: float, offset: float) -> Tensor:
    return F.rms_norm(x, list(weight.shape), weight + offset if offset else weight, eps)


@kernel("fused_add_rms_norm", autocast=True)
def fused_add_rms_norm(
    x: Tensor, residual: Tensor, weight: Tensor, *, eps: float, offset: float
) -> Pair:
    total = x + residual
    return rms_norm(total, weight, eps=eps, offset=offset), total


@kernel("layer_norm", autocast=True)
def layer_norm(x: Tensor, weight: Tensor, bias: Tensor, *, eps: float) -> Tensor:
    return F.layer_norm(x, weight.shape, weight, bias, eps)


@kernel(
    "group_norm",
    autocast=True,
    supports=lambda x, weight, bias, *, num_groups, eps: x.numel() > num_groups,
    note="refuses a batch of one whose groups hold one value each",
)
def group_norm(x: Tensor, weight: Tensor, bias: Tensor, *, num_groups: int, eps: float) -> Tensor:
    return F.group_norm(x, num_groups, weight, bias, eps)


@kernel("poly_norm", autocast=True)
def poly_norm(x: Tensor, weight: Tensor, bias: Tensor, *, eps: float) -> Tensor:
    wide, shares = x.float(), weight.float()
    y = bias.float()
    for i in range(3):
        y = y + shares[i] * F.rms_norm(wide ** (3 - i), [x.shape[-1]], eps=eps)
    return y.to(x.dtype)


@kernel("dyt", autocast=True)
def dyt(x: Tensor, alpha: Tensor, gamma: Tensor, beta: Tensor) -> Tensor:
    return (gamma.float() * torch.tanh(alpha.float() * x.float()) + beta.float()).to(x.dtype)


# ---- Activations and MLPs ----


@kernel("swiglu")
def swiglu(gate: Tensor, up: Tensor) -> Tensor:
    return F.silu(gate) * up


@kernel("geglu")
def geglu(gate: Tensor, up: Tensor, *, approximate: str) -> Tensor:
    return F.gelu(gate, approximate=approximate) * up


@kernel("relu_squared")
def relu_squared(x: Tensor) -> Tensor:
    return F.relu(x).square()


@kernel("swiglu_mlp", autocast=True)
def swiglu_mlp(x: Tensor, gate_weight: Tensor, up_weight: Tensor, down_weight: Tensor) -> Tensor:
    return F.linear(swiglu(F.linear(x, gate_weight), F.linear(x, up_weight)), down_weight)


@kernel("geglu_mlp", autocast=True)
def geglu_mlp(
    x: Tensor, gate_weight: Tensor, up_weight: Tensor, down_weight: Tensor, *, approximate: str
) -> Tensor:
    gated = geglu(F.linear(x, gate_weight), F.linear(x, up_weight), approximate=approximate)
    return F.linear(gated, down_weight)


@kernel("moe", autocast=True)
def moe(
    x: Tensor,
    router_logits: Tensor,
    gate_weight: Tensor,
    up_weight: Tensor,
    down_weight: Tensor,
    *,
    top_k: int,
) -> Tensor:
    """Each expert gets every row, zeroed unless routed to it, so that no shape depends on data."""
    logits = router_logits.float()
    best = logits.topk(min(top_k, logits.shape[-1])).indices
    chosen = torch.zeros_like(logits, dtype=torch.bool).scatter(-1, best, True)
    shares = F.softmax(logits.masked_fill(~chosen, -math.inf), dim=-1)
    routed = torch.where(chosen.T[..., None], x, 0.0)  # (experts, rows, width)
    each = swiglu(routed @ gate_weight.mT, routed @ up_weight.mT) @ down_weight.mT
    return (each.float() * shares.T[..., None]).sum(dim=0).to(x.dtype)


@kernel("lora_linear", autocast=True)
def lora_linear(
    x: Tensor, weight: Tensor, lora_a: Tensor, lora_b: Tensor, *, scaling: float
) -> Tensor:
    return F.linear(x, weight) + F.linear(F.linear(x, lora_a), lora_b) * scaling


@kernel("lora_merge", autocast=True)
def lora_merge(weight: Tensor, lora_a: Tensor, lora_b: Tensor, *, scaling: float) -> Tensor:
    return weight + (lora_b @ lora_a) * scaling


@kernel("embedding")
def embedding(weight: Tensor, indices: Tensor) -> Tensor:
    return F.embedding(indices, weight)


# ---- Rotary embeddings. q and k are (batch, heads, seq, dim). ----


@kernel("rope")
def rope(q: Tensor, k: Tensor, cos: Tensor, sin: Tensor) -> Pair:
    def rotated(heads: Tensor) -> Tensor:
        front, back = heads.chunk(2, dim=-1)
        return heads * cos[:, None] + torch.cat((-back, front), dim=-1) * sin[:, None]

    return rotated(q), rotated(k)


@kernel("partial_rope")
def partial_rope(q: Tensor, k: Tensor, cos: Tensor, sin: Tensor) -> Pair:
    n = cos.shape[-1]
    q_front, k_front = rope(q[..., :n], k[..., :n], cos, sin)
    return torch.cat((q_front, q[..., n:]), dim=-1), torch.cat((k_front, k[..., n:]), dim=-1)


@kernel("interleaved_rope")
def interleaved_rope(q: Tensor, k: Tensor, cos: Tensor, sin: Tensor) -> Pair:
    cos, sin = (table[:, None, :, : table.shape[-1] // 2].float() for table in (cos, sin))

    def rotated(heads: Tensor) -> Tensor:
        real, imaginary = torch.unflatten(heads.float(), -1, (-1, 2)).unbind(-1)
        pairs = torch.stack((real * cos - imaginary * sin, real * sin + imaginary * cos), dim=-1)
        return pairs.flatten(-2).to(heads.dtype)

    return rotated(q), rotated(k)


@kernel("multimodal_rope")
def multimodal_rope(
    q: Tensor,
    k: Tensor,
    cos: Tensor,
    sin: Tensor,
    *,
    section_t: int,
    section_h: int,
    section_w: int,
) -> Pair:
    def mixed(tables: Tensor) -> Tensor:  # (3, batch, seq, dim)
        parts = torch.split(tables, [section_t, section_h, section_w] * 2, dim=-1)
        return torch.cat([part[i % 3] for i, part in enumerate(parts)], dim=-1)

    return rope(q, k, mixed(cos), mixed(sin))


# ---- Softmax and attention ----


@kernel("softmax")
def softmax(x: Tensor) -> Tensor:
    return F.softmax(x, dim=-1)


@kernel("sparsemax")
def sparsemax(x: Tensor) -> Tensor:
    wide = x.float()
    wide = wide - wide.detach().amax(dim=-1, keepdim=True)
    ordered = wide.detach().sort(dim=-1, descending=True).values
    ranks = torch.arange(1, x.shape[-1] + 1, device=x.device)
    inside = 1 + ranks * ordered > ordered.cumsum(dim=-1)
    support = wide >= torch.where(inside, ordered, 0.0).amin(dim=-1, keepdim=True)
    surplus = torch.where(support, wide, 0.0).sum(dim=-1, keepdim=True) - 1
    return torch.where(support, wide - surplus / support.sum(dim=-1, keepdim=True), 0.0).to(x.dtype)


def _distances(seq: int, device: torch.device) -> Tensor:
    """(queries, keys): how far a key lies behind a query."""
    places = torch.arange(seq, device=device)
    return places[:, None] - places


@kernel("attention")
def attention(
    q: Tensor, k: Tensor, v: Tensor, *, causal: bool, window: int, softcap: float | None
) -> Tensor:
    grouped = True if q.shape[1] != k.shape[1] else False  # noqa: SIM210 (not a symbolic bool)
    if softcap is None and not window:
        return F.scaled_dot_product_attention(q, k, v, is_causal=causal, enable_gqa=grouped)
    back = _distances(q.shape[2], q.device)
    seen = back.abs() < (window or q.shape[2])
    if causal:
        seen = seen & (back >= 0)
    if softcap is None:
        return F.scaled_dot_product_attention(q, k, v, seen, enable_gqa=grouped)
    k, v = (t.float().repeat_interleave(q.shape[1] // t.shape[1], dim=1) for t in (k, v))
    scores = softcap * torch.tanh(q.float() @ k.mT * q.shape[-1] ** -0.5 / softcap)
    return (F.softmax(scores.masked_fill(~seen, -math.inf), dim=-1) @ v).to(q.dtype)


@kernel("multi_token_attention", autocast=True)
def multi_token_attention(
    scores: Tensor, weight: Tensor, *, kernel_size: int, causal: bool, bias: Tensor | None
) -> Tensor:
    future = _distances(scores.shape[-1], scores.device) < 0
    weights = F.softmax(scores.masked_fill(future, -math.inf), dim=-1)
    half = kernel_size // 2
    if causal:
        weights = F.pad(weights, (0, 0, 2 * half, 0))
    y = F.conv2d(weights, weight, bias, padding=(0 if causal else half, half))
    return y.masked_fill(future, 0.0)


@kernel("paged_attention")
def paged_attention(
    q: Tensor, k_cache: Tensor, v_cache: Tensor, page_table: Tensor, lengths: Tensor, *, window: int
) -> Tensor:
    k, v = (cache[page_table].flatten(1, 2).transpose(1, 2).float() for cache in (k_cache, v_cache))
    back = lengths[:, None] - 1 - torch.arange(k.shape[2], device=q.device)  # (batch, keys)
    seen = (back >= 0) & (back < (window or k.shape[2]))
    scores = torch.unflatten(q.float(), 1, (k.shape[1], -1)) @ k.mT * q.shape[-1] ** -0.5
    weights = F.softmax(scores.masked_fill(~seen[:, None, None], -math.inf), dim=-1)
    return (weights @ v).flatten(1, 2).to(q.dtype)


# ---- Codes ----


@kernel("fp8_quantise")
def fp8_quantise(x: Tensor, *, format: str, limit: float | None) -> Pair:
    dtype = torch.float8_e5m2 if format == "e5m2" else torch.float8_e4m3fn
    largest = torch.finfo(dtype).max
    scales = x.abs().amax(dim=-1).float().clamp(1e-4, limit) / largest
    return (x / scales[:, None]).clamp(-largest, largest).to(dtype), scales


def _padded(codes: Tensor) -> Tensor:
    """With zeros, to sizes that cuBLAS takes."""
    rows, width = codes.shape
    padded = torch.zeros(
        rows + -rows % 32, width + -width % 16, dtype=torch.uint8, device=codes.device
    )
    padded[:rows, :width] = codes.view(torch.uint8)
    return padded.view(codes.dtype)


def _scaled(sums: Tensor, x_scales: Tensor, weight_scales: Tensor, bias: Tensor) -> Tensor:
    sums = sums[: len(x_scales), : len(weight_scales)].float()
    return (sums * x_scales[:, None] * weight_scales + bias).to(bias.dtype)


@kernel("int8_scaled_mm")
def int8_scaled_mm(
    x: Tensor, weight: Tensor, x_scales: Tensor, weight_scales: Tensor, bias: Tensor
) -> Tensor:
    sums = torch._int_mm(_padded(x), _padded(weight).T) if x.is_cuda else x.int() @ weight.int().T
    return _scaled(sums, x_scales, weight_scales, bias)


@kernel("fp8_scaled_mm")
def fp8_scaled_mm(
    x: Tensor, weight: Tensor, x_scales: Tensor, weight_scales: Tensor, bias: Tensor
) -> Tensor:
    if x.is_cuda and torch.cuda.get_device_capability(x.device) >= (8, 9):
        one = x_scales.new_ones(())
        sums = torch._scaled_mm(_padded(x), _padded(weight).T, one, one, out_dtype=torch.float32)
    else:
        sums = x.float() @ weight.float().T
    return _scaled(sums, x_scales, weight_scales, bias)


# ---- Losses ----


@kernel("cross_entropy")
def cross_entropy(
    logits: Tensor,
    target: Tensor,
    *,
    ignore_index: int,
    reduction: str,
    label_smoothing: float,
    softcap: float | None,
    z_loss: float,
    class_weight: Tensor | None,
) -> Tensor:
    if softcap is not None:
        logits = softcap * torch.tanh(logits / softcap)
    loss = F.cross_entropy(
        logits,
        target,
        class_weight,
        ignore_index=ignore_index,
        reduction=reduction,
        label_smoothing=label_smoothing,
    )
    if not z_loss:
        return loss
    counted = target != ignore_index
    penalty = z_loss * torch.where(counted, logits.float().logsumexp(dim=-1), 0.0).square()
    if reduction == "none":
        return loss + penalty
    return loss + penalty.sum() / (counted.sum().clamp_min(1) if reduction == "mean" else 1)


@kernel("linear_cross_entropy", autocast=True)
def linear_cross_entropy(
    x: Tensor, weight: Tensor, target: Tensor, *, bias: Tensor | None, **options: Any
) -> Tensor:
    return cross_entropy(F.linear(x, weight, bias), target, **options)


@kernel("kl_div")
def kl_div(input: Tensor, target: Tensor, *, log_target: bool, reduction: str) -> Tensor:
    return F.kl_div(input, target, reduction=reduction, log_target=log_target)


@kernel("tvd")
def tvd(p: Tensor, q: Tensor, *, reduction: str) -> Tensor:
    terms = (p.float() - q.float()).abs() / 2
    if reduction == "none":
        return terms
    return terms.sum() / {"sum": 1, "batchmean": p.shape[0], "mean": p.numel()}[reduction]


@kernel("jsd")
def jsd(
    student: Tensor, teacher: Tensor, labels: Tensor, *, ignore_index: int, beta: float
) -> Tensor:
    def divergence(log_a: Tensor, log_b: Tensor) -> Tensor:
        return F.kl_div(log_b, log_a, reduction="none", log_target=True)

    log_q, log_p = student.float(), teacher.float()
    if beta in (0, 1):
        terms = divergence(log_p, log_q) if beta == 0 else divergence(log_q, log_p)
    else:
        log_m = torch.logaddexp(log_p + math.log(beta), log_q + math.log(1 - beta))
        terms = beta * divergence(log_p, log_m) + (1 - beta) * divergence(log_q, log_m)
    counted = labels != ignore_index
    return torch.where(counted, terms.sum(dim=-1), 0.0).sum() / counted.sum().clamp_min(1)


@kernel("linear_jsd", autocast=True)
def linear_jsd(
    x: Tensor,
    weight: Tensor,
    teacher_x: Tensor,
    teacher_weight: Tensor,
    labels: Tensor,
    *,
    temperature: float,
    **options: Any,
) -> Tensor:
    student = F.log_softmax(F.linear(x, weight).float() / temperature, dim=-1)
    teacher = F.log_softmax(F.linear(teacher_x, teacher_weight).float() / temperature, dim=-1)
    return jsd(student, teacher, labels, **options)
