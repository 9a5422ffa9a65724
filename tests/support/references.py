"""Each op in plain PyTorch, with the kernels' signature. Given float64, they are the reference."""

import inspect
import math

import torch
import torch.nn.functional as F


def rms_norm(x, weight, *, eps=1e-6, offset=0.0):
    return F.rms_norm(x, weight.shape, weight + offset, eps)


def layer_norm(x, weight, bias, *, eps=1e-5):
    return F.layer_norm(x, weight.shape, weight, bias, eps)


def swiglu(gate, up):
    return F.silu(gate) * up


def geglu(gate, up, *, approximate="tanh"):
    return F.gelu(gate, approximate=approximate) * up


def rope(q, k, cos, sin):
    def turn(t):
        front, back = t.chunk(2, -1)
        return t * cos[:, None] + torch.cat((-back, front), -1) * sin[:, None]

    return turn(q), turn(k)


def softmax(x):
    return torch.softmax(x, -1)


def cross_entropy(
    logits,
    target,
    *,
    class_weight=None,
    ignore_index=-100,
    reduction="mean",
    label_smoothing=0.0,
    softcap=None,
    z_loss=0.0,
):
    if softcap:
        logits = softcap * torch.tanh(logits / softcap)
    counted = target != ignore_index
    if reduction == "mean" and not counted.any():
        return logits[counted].sum() + math.nan  # undecided, with gradients of 0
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
    z = torch.where(counted, z_loss * logits.logsumexp(-1) ** 2, 0.0)
    if reduction == "none":
        return loss + z
    return loss + z.sum() / (counted.sum() if reduction == "mean" else 1)


def linear_cross_entropy(x, weight, target, *, bias=None, **options):
    return cross_entropy(F.linear(x, weight, bias), target, **options)


def fused_add_rms_norm(x, residual, weight, **options):
    return rms_norm(x + residual, weight, **options), x + residual


def group_norm(x, weight, bias, *, num_groups, eps=1e-5):
    # F.group_norm's own kernel, without its refusal of a single value.
    return torch.group_norm(x, num_groups, weight, bias, eps)


def poly_norm(x, weight, bias, *, eps=1e-6):
    def norm(t):
        return t / (t.square().mean(-1, keepdim=True) + eps).sqrt()

    return weight[0] * norm(x**3) + weight[1] * norm(x**2) + weight[2] * norm(x) + bias


def dyt(x, alpha, gamma, beta):
    return gamma * torch.tanh(alpha * x) + beta


def relu_squared(x):
    return F.relu(x) ** 2


def swiglu_mlp(x, gate_weight, up_weight, down_weight):
    return swiglu(x @ gate_weight.T, x @ up_weight.T) @ down_weight.T


def geglu_mlp(x, gate_weight, up_weight, down_weight, **options):
    return geglu(x @ gate_weight.T, x @ up_weight.T, **options) @ down_weight.T


def moe(x, router_logits, gate_weight, up_weight, down_weight, *, top_k=2):
    """As Mixtral: each expert works on the rows sent to it."""
    shares, chosen = router_logits.softmax(-1).topk(min(top_k, len(gate_weight)))
    shares = shares / shares.sum(-1, keepdim=True)
    y = torch.zeros_like(x)
    for expert, weights in enumerate(zip(gate_weight, up_weight, down_weight, strict=True)):
        rows, places = torch.where(chosen == expert)
        y = y.index_add(0, rows, swiglu_mlp(x[rows], *weights) * shares[rows, places, None])
    return y


def lora_linear(x, weight, lora_a, lora_b, *, scaling=1.0):
    return F.linear(x, weight) + scaling * F.linear(F.linear(x, lora_a), lora_b)


def lora_merge(weight, lora_a, lora_b, *, scaling=1.0):
    return torch.addmm(weight, lora_b, lora_a, alpha=scaling)


def embedding(weight, indices):
    return F.embedding(indices, weight)


def partial_rope(q, k, cos, sin):
    n = cos.shape[-1]
    turned = rope(q[..., :n], k[..., :n], cos, sin)
    return tuple(torch.cat((a, b[..., n:]), -1) for a, b in zip(turned, (q, k), strict=True))


def interleaved_rope(q, k, cos, sin):
    """As Llama 4: a product of complex numbers."""
    turns = torch.complex(cos, sin)[:, None].chunk(2, -1)[0]
    products = (torch.complex(t[..., 0::2], t[..., 1::2]) * turns for t in (q, k))
    return tuple(torch.view_as_real(product).flatten(-2) for product in products)


def multimodal_rope(q, k, cos, sin, *, section_t, section_h, section_w):
    owners = ([0] * section_t + [1] * section_h + [2] * section_w) * 2
    cos, sin = (
        torch.stack([table[owner, ..., i] for i, owner in enumerate(owners)], -1)
        for table in (cos, sin)
    )
    return rope(q, k, cos, sin)


def sparsemax(x):
    """By sorting, as Martins and Astudillo give it."""
    ordered = x.sort(-1, descending=True).values
    totals = ordered.cumsum(-1)
    size = (1 + torch.arange(1, x.shape[-1] + 1) * ordered > totals).sum(-1, keepdim=True)
    return F.relu(x - (totals.gather(-1, size - 1) - 1) / size)


def attention(q, k, v, *, causal=False, window=0, softcap=None):
    seen = torch.ones(q.shape[2], k.shape[2], dtype=torch.bool)
    seen = seen.tril() if causal else seen
    seen = seen.tril(window - 1).triu(1 - window) if window else seen
    k, v = (t.repeat_interleave(q.shape[1] // t.shape[1], 1) for t in (k, v))
    scores = q @ k.mT / math.sqrt(q.shape[-1])
    if softcap:
        scores = softcap * torch.tanh(scores / softcap)
    return scores.masked_fill(~seen, -math.inf).softmax(-1) @ v


def multi_token_attention(scores, weight, *, bias=None, kernel_size=3, causal=False):
    """With `causal`, the window ends at its query, as in Liger from 0.8.7."""
    seen = torch.ones(scores.shape[-2:], dtype=torch.bool).tril()
    weights, half = scores.masked_fill(~seen, -math.inf).softmax(-1), kernel_size // 2
    above = 2 * half if causal else half
    return F.conv2d(F.pad(weights, (half, half, above, 2 * half - above)), weight, bias).tril()


def paged_attention(q, k_cache, v_cache, page_table, lengths, *, window=0):
    def one(query, pages, length):
        start = max(length - window, 0) if window else 0
        k, v = (
            torch.cat([*cache[pages]])[start:length].movedim(0, 1) for cache in (k_cache, v_cache)
        )
        return F.scaled_dot_product_attention(query[:, None], k, v, enable_gqa=True)[:, 0]

    return torch.stack([*map(one, q, page_table, lengths.tolist())])


def fp8_quantise(x, *, format="e4m3", limit=None):
    """The codes are not yet rounded, as no other result here is."""
    largest = {"e4m3": 448, "e5m2": 57344}[format]
    scales = torch.linalg.vector_norm(x, math.inf, dim=-1).clamp(1e-4, limit) / largest
    return F.hardtanh(x / scales[:, None], -largest, largest), scales


def fp8_scaled_mm(x, weight, x_scales, weight_scales, bias):
    return F.linear(x * x_scales[:, None], weight * weight_scales[:, None], bias)


int8_scaled_mm = fp8_scaled_mm


def _reduced(terms, reduction):
    if reduction == "batchmean":
        return terms.sum() / len(terms)
    return terms if reduction == "none" else getattr(terms, reduction)()


def kl_div(input, target, *, log_target=False, reduction="batchmean"):
    return _reduced(F.kl_div(input, target, reduction="none", log_target=log_target), reduction)


def tvd(p, q, *, reduction="batchmean"):
    return _reduced(F.l1_loss(p, q, reduction="none") / 2, reduction)


def jsd(student, teacher, labels, *, ignore_index=-100, beta=0.5):
    """As Liger: beta weighs the teacher, and its ends are the forward and reverse KL."""
    counted = labels != ignore_index
    student, teacher = student[counted], teacher[counted]

    def kl(log_a, log_b):
        return F.kl_div(log_b, log_a, reduction="sum", log_target=True)

    if beta in (0, 1):
        total = kl(student, teacher) if beta else kl(teacher, student)
    else:
        mixture = torch.logaddexp(teacher + math.log(beta), student + math.log1p(-beta))
        total = beta * kl(teacher, mixture) + (1 - beta) * kl(student, mixture)
    return total / len(student) if len(student) else total + math.nan


def linear_jsd(x, weight, teacher_x, teacher_weight, labels, *, temperature=1.0, **options):
    student = (x @ weight.T / temperature).log_softmax(-1)
    teacher = (teacher_x @ teacher_weight.T / temperature).log_softmax(-1)
    return jsd(student, teacher, labels, **options)


REFERENCES = {
    name: op for name, op in list(globals().items()) if inspect.isfunction(op) and name[0] != "_"
}
