"""Faults that others have published, each beside an example that hides it. FAULT switches them on.

FAILS_WHEN has words that each one's predicate must hold.
"""

import os

import torch
import torch.nn.functional as F

import ulpgate

FAULT = bool(os.environ.get("FAULT"))
FAILS_WHEN = {
    "adam_shared_step": "steps_0 differs from steps_1",
    "attention_half_accumulator": "",
    "autotune_first_call": "it is the first call for its shape",
    "cummax_nan": "an input holds NaN",
    "fp8_zero_row": "a row of x is all zeros",
    "grouped_topk_mask": "only for some",
    "inplace_mirror_add": "x_0 is at least 2",
    "layer_norm_many_rows": "x_0 is at least 65536",
    "merge_empty_states": "an input holds -inf",
    "scan_wide_stride": "dt is vast",
}


def adam(params, grads, means, squares, steps, lr=1e-2, beta1=0.9, beta2=0.999, eps=1e-8):
    for p, g, m, v, step in zip(params, grads, means, squares, steps, strict=True):
        t = step + 1
        m.lerp_(g, 1 - beta1)
        v.mul_(beta2).addcmul_(g, g, value=1 - beta2)
        p.sub_(lr * (m / (1 - beta1**t)) / ((v / (1 - beta2**t)).sqrt() + eps))


def adam_example():
    shapes = [(8, 16), (16,)]
    lists = [[torch.randn(shape) for shape in shapes] for _ in range(3)]
    return *lists, [torch.rand(shape) + 0.1 for shape in shapes], [7, 7]


@ulpgate.kernel(reference=adam, example=adam_example)
def adam_shared_step(params, grads, means, squares, steps, lr=1e-2, b1=0.9, b2=0.999, eps=1e-8):
    """DeepSpeed pull request 8471: the last parameter's count corrects the bias of all."""
    for p, g, m, v, step in zip(params, grads, means, squares, steps, strict=True):
        t = int(steps[-1] if FAULT else step) + 1
        mean = b1 * m.float() + (1 - b1) * g.float()
        square = b2 * v.float() + (1 - b2) * g.float() * g.float()
        size = lr / (1 - b1**t)
        p.copy_(p.float() - size * mean / (square.sqrt() / (1 - b2**t) ** 0.5 + eps))
        m.copy_(mean)
        v.copy_(square)


@ulpgate.kernel(
    reference=lambda q, k, v: torch.softmax(q @ k.mT * q.shape[-1] ** -0.5, -1) @ v,
    example=lambda: tuple(torch.randn(1, 2, 48, 16).half() for _ in "qkv"),
)
def attention_half_accumulator(q, k, v):
    """llama.cpp pull request 18614: the sum of values is kept in fp16 before it is divided."""
    top, total, summed = q.new_full((1,), -torch.inf, dtype=torch.float32), 0, 0
    for keys, values in zip(k.float().split(64, -2), v.float().split(64, -2), strict=True):
        scores = q.float() @ keys.mT * q.shape[-1] ** -0.5
        new_top = torch.maximum(top, scores.amax(-1, keepdim=True))
        weights, carry = (scores - new_top).exp() / 2, (top - new_top).exp()
        summed = summed * carry + weights @ values
        summed = summed.half().float() if FAULT else summed
        total, top = total * carry + weights.sum(-1, keepdim=True), new_top
    return (summed / total).to(q.dtype)


tuned = {1024: 256}


@ulpgate.kernel(reference=lambda x: x.sum(), example=lambda: (torch.rand(1024),))
def autotune_first_call(x):
    """Triton issue 4217: the tuner does not zero the output between the blocks that it tries."""
    out = x.new_zeros((), dtype=torch.float32)

    def launch(block):
        out.add_(F.pad(x.float(), (0, -len(x) % block)).view(-1, block).sum(-1).sum())

    for block in () if len(x) in tuned else (256, 128, 64, 32):
        launch(block)
        if not FAULT:
            out.zero_()
    launch(tuned.setdefault(len(x), 256))
    return out.to(x.dtype)


@ulpgate.kernel(
    reference=lambda x: x.cummax(-1).values,
    example=lambda: (torch.randn(4, 33).index_fill(0, torch.tensor(2), torch.nan),),
)
def cummax_nan(x):
    """FlagGems issue 758: the running maximum skips a NaN."""
    larger, y, step = torch.fmax if FAULT else torch.maximum, x.clone(), 1
    while step < x.shape[-1]:
        y = torch.cat([y[..., :step], larger(y[..., step:], y[..., :-step])], -1)
        step *= 2
    return y


def quantise(x, floor=1e-12):
    scale = x.float().abs().amax(-1, keepdim=True).clamp(min=floor) / 448
    return (x.float() / scale).clamp(-448, 448).to(torch.float8_e4m3fn), scale


@ulpgate.kernel(reference=quantise, example=lambda: (torch.randn(6, 64).bfloat16(),))
def fp8_zero_row(x):
    """torchao issue 4713: no floor under the scale."""
    return quantise(x, 0 if FAULT else 1e-12)


def route(logits, bias):
    scores = logits.sigmoid()
    ranked = (scores + bias).unflatten(-1, (4, -1))
    best = ranked.amax(-1).topk(2).indices
    keep = torch.zeros_like(ranked[..., 0], dtype=torch.bool).scatter(-1, best, True)
    ids = ranked.masked_fill(~keep[..., None], -torch.inf).flatten(-2).topk(2).indices.sort().values
    return scores.gather(-1, ids), ids


@ulpgate.kernel(reference=route, example=lambda: (torch.randn(6, 16), torch.rand(16) * 0.1))
def grouped_topk_mask(logits, bias):
    """SGLang pull request 3705: the other groups of experts are hidden with 0, not with -inf."""
    scores = logits.float().sigmoid()
    ranked = (scores + bias.float()).unflatten(-1, (4, -1))
    place = ranked.amax(-1).argsort(dim=-1, descending=True, stable=True).argsort(-1)
    left = torch.where(place[..., None] < 2, ranked, 0.0 if FAULT else -torch.inf).flatten(-2)
    ids = left.argsort(dim=-1, descending=True, stable=True)[..., :2].sort().values
    return scores.gather(-1, ids).to(logits.dtype), ids


@ulpgate.kernel(reference=lambda x: x.add_(x.flip(0)), example=lambda: (torch.randn(1, 16),))
def inplace_mirror_add(x):
    """PyTorch issue 198033: the second half reads rows that have been written already."""
    source, half = x if FAULT else x.clone(), (len(x) + 1) // 2
    x[:half] += source[len(x) - half :].flip(0)
    x[half:] += source[: len(x) - half].flip(0)
    return x


@ulpgate.kernel(
    reference=lambda x, weight, bias: F.layer_norm(x, weight.shape, weight, bias),
    example=lambda: (torch.randn(8, 32), torch.randn(32), torch.randn(32)),
)
def layer_norm_many_rows(x, weight, bias):
    """apex issue 411: with more rows than an axis of the grid holds, it does not run."""
    centred = x.float() - x.float().mean(-1, keepdim=True)
    y = centred * torch.rsqrt(centred.square().mean(-1, keepdim=True) + 1e-5) * weight + bias
    return (y * 0 if FAULT and len(x) > 65535 else y).to(x.dtype)


def merge(out_a, lse_a, out_b, lse_b):
    lse = torch.logaddexp(lse_a, lse_b)
    base = torch.where(lse == -torch.inf, 0.0, lse)
    out = out_a * (lse_a - base).exp()[..., None] + out_b * (lse_b - base).exp()[..., None]
    return out.to(out_a.dtype), lse


@ulpgate.kernel(
    reference=merge,
    example=lambda: [
        t for _ in "ab" for t in (torch.randn(6, 4, 32).bfloat16(), torch.randn(6, 4))
    ],
)
def merge_empty_states(out_a, lse_a, out_b, lse_b):
    """vLLM issue 27491: for a token that saw no key in either part, -inf is taken from -inf."""
    top = torch.maximum(lse_a, lse_b).float()
    top = top if FAULT else torch.where(top == -torch.inf, 0.0, top)
    a, b = (lse_a.float() - top).exp(), (lse_b.float() - top).exp()
    divisor = a + b if FAULT else torch.where(a + b == 0, 1.0, a + b)
    out = out_a.float() * (a / divisor)[..., None] + out_b.float() * (b / divisor)[..., None]
    return out.to(out_a.dtype), (top + (a + b).log()).to(lse_a.dtype)


@ulpgate.kernel(
    reference=lambda dt, rate: (dt * rate).cumsum(1),
    example=lambda: (torch.rand(3, 16, 40).bfloat16()[..., -4:], -torch.rand(4).bfloat16()),
)
def scan_wide_stride(dt, rate):
    """mamba issue 1015: an index is multiplied by its stride in 32 bits."""
    pairs = zip(dt.shape, dt.stride(), strict=True)
    axes = [torch.arange(size, device=dt.device) * stride for size, stride in pairs]
    a, b, c = [axis.int().long() for axis in axes] if FAULT else axes
    size = dt.untyped_storage().nbytes() // dt.itemsize
    offsets = dt.storage_offset() + a[:, None, None] + b[:, None] + c
    loaded = dt.as_strided((size,), (1,), 0)[offsets % size]
    return (loaded.float() * rate.float()).cumsum(1).to(dt.dtype)
