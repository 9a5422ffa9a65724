"""Each op's formula on NumPy arrays of mpmath numbers. Each gives a list of its outputs."""

import inspect

import mpmath as mp
import numpy as np

exp, log, sqrt, tanh, erf = (
    np.frompyfunc(f, 1, 1) for f in (mp.exp, mp.log, mp.sqrt, mp.tanh, mp.erf)
)


def _mean(x):
    return x.sum(-1, keepdims=True) / x.shape[-1]


def rms_norm(x, weight, eps, offset):
    return [x / sqrt(_mean(x * x) + eps) * (weight + offset)]


def layer_norm(x, weight, bias, eps):
    return [rms_norm(x - _mean(x), weight, eps, 0)[0] + bias]


def swiglu(gate, up):
    return [gate / (1 + exp(-gate)) * up]


def geglu(gate, up, approximate):
    if approximate == "none":
        return [gate * (1 + erf(gate / mp.sqrt(2))) / 2 * up]
    inner = (gate + gate**3 * mp.mpf("0.044715")) * mp.sqrt(2 / mp.pi)
    return [gate * (1 + tanh(inner)) / 2 * up]


def rope(q, k, cos, sin):
    half = q.shape[-1] // 2
    return [
        t * cos[:, None] + np.concatenate((-t[..., half:], t[..., :half]), -1) * sin[:, None]
        for t in (q, k)
    ]


def softmax(x):
    return [exp(x) / exp(x).sum(-1, keepdims=True)]


def cross_entropy(
    logits, target, ignore_index, reduction, label_smoothing, softcap, z_loss, class_weight=None
):
    rows, classes = logits.shape
    logits = tanh(logits / softcap) * softcap if softcap else logits
    weight = np.full(classes, mp.mpf(1)) if class_weight is None else class_weight
    counted = np.flatnonzero(target != ignore_index)
    loss, z = np.full(rows, mp.mpf(0)), np.full(rows, mp.mpf(0))
    for row in counted:
        total = mp.log(exp(logits[row]).sum())
        surprise = (-logits[row] + total) * weight
        loss[row] = (1 - mp.mpf(label_smoothing)) * surprise[target[row]]
        if label_smoothing:
            loss[row] += label_smoothing * surprise.sum() / classes
        z[row] = z_loss * total**2
    if reduction == "none":
        return [loss + z]
    if reduction == "sum" or not len(counted):
        return [np.array(loss.sum() + z.sum())]
    return [np.array(loss.sum() / weight[target[counted]].sum() + z.sum() / len(counted))]


def linear_cross_entropy(x, weight, bias=0, **others):
    return cross_entropy(x.dot(weight.T) + bias, **others)


def fused_add_rms_norm(x, residual, weight, eps, offset):
    return [*rms_norm(x + residual, weight, eps, offset), x + residual]


def group_norm(x, weight, bias, num_groups, eps):
    (normal,) = layer_norm(x.reshape(len(x), num_groups, -1), 1, 0, eps)
    return [normal.reshape(x.shape) * weight[:, None] + bias[:, None]]


def poly_norm(x, weight, bias, eps):
    return [sum(rms_norm(x ** (3 - i), weight[i], eps, 0)[0] for i in range(3)) + bias]


def dyt(x, alpha, gamma, beta):
    return [tanh(x * alpha) * gamma + beta]


def relu_squared(x):
    return [x * (x + abs(x)) / 2]


def swiglu_mlp(x, gate_weight, up_weight, down_weight):
    return [swiglu(x.dot(gate_weight.T), x.dot(up_weight.T))[0].dot(down_weight.T)]


def geglu_mlp(x, gate_weight, up_weight, down_weight, approximate):
    return [geglu(x.dot(gate_weight.T), x.dot(up_weight.T), approximate)[0].dot(down_weight.T)]


def moe(x, router_logits, gate_weight, up_weight, down_weight, top_k):
    def mixed(row, logits):
        best = np.argsort(-logits)[:top_k]
        each = [swiglu_mlp(row, gate_weight[e], up_weight[e], down_weight[e])[0] for e in best]
        return softmax(logits[best])[0].dot(np.array(each))

    return [np.array([mixed(*pair) for pair in zip(x, router_logits, strict=True)])]


def lora_merge(weight, lora_a, lora_b, scaling):
    return [weight + lora_b.dot(lora_a) * scaling]


def lora_linear(x, **layer):
    return [x.dot(lora_merge(**layer)[0].T)]


def embedding(weight, indices):
    return [weight[indices]]


def partial_rope(q, k, cos, sin):
    n = cos.shape[-1]
    pairs = zip(rope(q[..., :n], k[..., :n], cos, sin), (q, k), strict=True)
    return [np.concatenate((turned, t[..., n:]), -1) for turned, t in pairs]


def interleaved_rope(q, k, cos, sin):
    evens_first = np.arange(q.shape[-1]).reshape(-1, 2).T.flatten()
    turned = rope(q[..., evens_first], k[..., evens_first], cos, sin)
    return [t[..., np.argsort(evens_first)] for t in turned]


def multimodal_rope(q, k, cos, sin, section_t, section_h, section_w):
    owners = np.tile(np.repeat([0, 1, 2], [section_t, section_h, section_w]), 2)
    return rope(q, k, np.choose(owners, cos), np.choose(owners, sin))


def sparsemax(x):
    """The threshold is the largest of those that each number of leading elements would give."""
    totals = np.cumsum(-np.sort(-x), -1)
    above = x - ((totals - 1) / np.arange(1, x.shape[-1] + 1)).max(-1, keepdims=True)
    return [(above + abs(above)) / 2]


def attention(q, k, v, causal, window, softcap):
    y, seq = np.empty_like(q), q.shape[2]
    for b, h, i in np.ndindex(q.shape[:3]):
        shared = h * k.shape[1] // q.shape[1]
        keys = [j for j in range(i + 1 if causal else seq) if abs(i - j) < (window or seq)]
        scores = k[b, shared, keys].dot(q[b, h, i]) / mp.sqrt(q.shape[-1])
        scores = tanh(scores / softcap) * softcap if softcap else scores
        y[b, h, i] = softmax(scores)[0].dot(v[b, shared, keys])
    return [y]


def multi_token_attention(scores, weight, kernel_size, causal, bias=None):
    batch, heads, seq, _ = scores.shape
    left, top = kernel_size // 2, kernel_size - 1 if causal else kernel_size // 2
    padded = np.full((batch, heads, seq + kernel_size, seq + kernel_size), mp.mpf(0))
    for i in range(seq):
        padded[:, :, top + i, left : left + i + 1] = softmax(scores[:, :, i, : i + 1])[0]
    y = np.full((batch, len(weight), seq, seq), mp.mpf(0))
    for b, out, i, j in np.ndindex(y.shape):
        if j <= i:
            patch = padded[b, :, i : i + kernel_size, j : j + kernel_size]
            y[b, out, i, j] = mp.fdot(patch.flat, weight[out].flat)
            y[b, out, i, j] += 0 if bias is None else bias[out]
    return [y]


def paged_attention(q, k_cache, v_cache, page_table, lengths, window):
    y, page_size = np.empty_like(q), k_cache.shape[1]
    for b, h in np.ndindex(q.shape[:2]):
        keys = np.arange(lengths[b])[-window:]
        at = page_table[b, keys // page_size], keys % page_size, h * k_cache.shape[2] // q.shape[1]
        y[b, h] = softmax(k_cache[at].dot(q[b, h]) / mp.sqrt(q.shape[-1]))[0].dot(v_cache[at])
    return [y]


def fp8_quantise(x, format, limit):
    largest = 448 if format == "e4m3" else 57344
    scales = np.clip(abs(x).max(-1), mp.mpf(1e-4), mp.mpf(limit or mp.inf)) / largest
    return [np.clip(x / scales[:, None], -largest, largest), scales]


def fp8_scaled_mm(x, weight, x_scales, weight_scales, bias):
    return [x.dot(weight.T) * np.outer(x_scales, weight_scales) + bias]


int8_scaled_mm = fp8_scaled_mm


def _reduce(terms, reduction):
    if reduction == "none":
        return [terms]
    count = {"sum": 1, "batchmean": len(terms), "mean": terms.size}[reduction]
    return [np.array(terms.sum() / count)]


def kl_div(input, target, log_target, reduction):
    if log_target:
        return _reduce(exp(target) * (target - input), reduction)
    return _reduce(target * (log(np.where(target == 0, 1, target)) - input), reduction)


def tvd(p, q, reduction):
    return _reduce(abs(p - q) / 2, reduction)


def jsd(student, teacher, labels, ignore_index, beta):
    p, q, beta = exp(teacher), exp(student), mp.mpf(beta)
    if beta in (0, 1):
        terms = q * (student - teacher) if beta else p * (teacher - student)
    else:
        log_m = log(p * beta + q * (1 - beta))
        terms = p * (teacher - log_m) * beta + q * (student - log_m) * (1 - beta)
    counted = labels != ignore_index
    return [np.array(mp.fsum(terms[counted].flat) / max(1, int(counted.sum())))]


def linear_jsd(x, weight, teacher_x, teacher_weight, temperature, **others):
    student = log(softmax(x.dot(weight.T) / temperature)[0])
    return jsd(student, log(softmax(teacher_x.dot(teacher_weight.T) / temperature)[0]), **others)


FORMULAS = {
    name: op for name, op in list(globals().items()) if inspect.isfunction(op) and name[0] != "_"
}
