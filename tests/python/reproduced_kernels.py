"""A kernel for each kind of finding, of argument and of result. FIXED takes their faults away."""

import ctypes
import dataclasses
import os

import torch
import torch.nn.functional as F

import ulpgate

FAULT = not os.environ.get("FIXED")
TABLE = torch.randn(8)


def own(reference, example, **more):
    return ulpgate.kernel(reference=reference, example=example, **more)


def leaf(*shape):
    return torch.randn(shape, requires_grad=True)


def memory(x, count):
    """What a kernel that has only a pointer sees."""
    raw = (ctypes.c_char * (count * x.itemsize)).from_address(x.data_ptr())
    return torch.frombuffer(raw, dtype=x.dtype)


# ---- Of the catalogue ----


@ulpgate.kernel("layer_norm", dtypes="bf16")
def unbiased(x, weight, bias, *, eps):
    h = x.double()
    variance = h.var(-1, correction=int(FAULT and x.shape[1] > 1), keepdim=True)
    return ((h - h.mean(-1, keepdim=True)) / (variance + eps).sqrt() * weight + bias).to(x.dtype)


class Scaled(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, in_place):
        ctx.in_place = in_place
        return x.clone()

    @staticmethod
    def backward(ctx, grad):
        kept = grad.clone()
        if ctx.in_place and grad.is_contiguous():
            grad.zero_()
        return kept, None


@ulpgate.kernel("swiglu", dtypes="fp32", clobbers=os.environ.get("CLOBBERS", ""))
def overwrites(gate, up):
    return Scaled.apply((F.silu(gate.double()) * up).float(), FAULT)


@ulpgate.kernel("dyt", dtypes="fp32", no_gradients=os.environ.get("NO_GRADIENTS", ""))
def drops_a_gradient(x, alpha, gamma, beta):
    beta = beta.detach() if FAULT else beta
    return (gamma * torch.tanh(alpha * x.double()) + beta).float()


@ulpgate.kernel("softmax", dtypes="fp16")
def widens(x):
    if os.environ.get("DECLINES"):
        raise ulpgate.Unsupported("not in 16 bits")
    return x.double().softmax(-1).to(torch.float32 if FAULT else x.dtype)


@ulpgate.kernel("relu_squared", dtypes="fp32", no_gradients="x")
def writes_too_far(x):
    if FAULT and x.is_contiguous():
        memory(x, x.numel() + 1)[-1] = 0
    return x.relu().square()


# ---- With an example ----


@own(lambda x: x * 2, lambda: (torch.randn(4, 8),))
def ignores_strides(x):
    assert x.is_contiguous() or not os.environ.get("DECLINES")
    return (memory(x, x.numel()).view(x.shape) if FAULT else x) * 2


@own(lambda x: x + 1, lambda: (torch.randn(8),))
def needs_alignment(x):
    return x + 1 + (FAULT and x.data_ptr() % 16 > 0)


@own(lambda x: x.sum(), lambda: (torch.randn(8),))
def reads_too_far(x):
    return (memory(x, len(x) + len(x) % 2) if FAULT and x.is_contiguous() else x).sum()


@own(lambda x: x.relu(), lambda: (torch.randn(8),))
def counts_on_zeros(x):
    y = torch.empty_like(x) if FAULT else torch.zeros_like(x)
    y[x > 0] = x[x > 0]
    return y


@own(lambda x: x * 2, lambda: (torch.randn(8),))
def raises(x):
    if FAULT and len(x) % 2:
        raise RuntimeError("an odd length")
    return x * 2


@own(lambda x, w: x * w.detach(), lambda: (leaf(8), leaf(8)))
def leaks_a_gradient(x, w):
    return x * (w if FAULT else w.detach())


@own(lambda x: x.mul_(2), lambda: (leaf(8) * 1,))
def doubles_in_place(x):
    return x.add_(x.detach()) if FAULT else x.mul_(2)


def step(state, gradients, scale=0.5):
    state["m"][1] = state["m"][1] + scale * gradients[0]
    return {"norm": gradients[0].abs().sum(), "count": len(gradients[0])}


@own(step, lambda: {"state": {"m": [None, torch.randn(8)]}, "gradients": (torch.randn(8),)})
def replaces_an_entry(state, gradients):
    return step(state, gradients, 0.25 if FAULT else 0.5)


@own(lambda x: (x * 2, len(x)), lambda: (torch.randn(8),))
def miscounts(x):
    return x * 2, len(x) + FAULT


@own(lambda x: (x * 2, "rows"), lambda: (torch.randn(8),))
def says_another_word(x):
    return x * 2, "columns" if FAULT else "rows"


@own(lambda x: x * TABLE[0], lambda: (torch.randn(8),))
def shares_a_table(x):
    return x * TABLE[int(FAULT)]


@own(lambda q: q.float() * 2, lambda: (torch.randn(8).to(torch.float8_e4m3fn),))
def flushes_fp8(q):
    return q.float() * 2 * (q.float().abs() >= FAULT)


@own(lambda x: x.clamp(-448, 448).to(torch.float8_e4m3fn), lambda: (torch.randn(8),))
def halves_fp8(x):
    return (x.clamp(-448, 448) / (1 + FAULT)).to(torch.float8_e4m3fn)


@dataclasses.dataclass
class Box:
    held: torch.Tensor


@own(lambda box: box.held * 2, lambda: (Box(torch.randn(8)),))
def takes_an_object(box):
    return box.held * (2 + FAULT)


class Norm(torch.nn.BatchNorm1d):
    def forward(self, x):
        self.momentum = 0.2 if FAULT else 0.1
        return super().forward(x)


norm = ulpgate.kernel("a_module", reference=torch.nn.BatchNorm1d(2), example=torch.randn(6, 2))(
    Norm(2)
)
LAYER = torch.nn.Linear(2, 2)


@own(LAYER, lambda: (leaf(3, 2),))
def uses_a_module(x):
    return F.linear(x, LAYER.weight, LAYER.bias * (1 + FAULT))


ulpgate.kernel("has_no_name", reference=torch.neg, example=torch.randn(8))(lambda x: int(FAULT) - x)
cached = {}


@own(lambda x: x * 2, lambda: (torch.randn(8),))
def caches_by_pointer(x):
    key = x.data_ptr(), x.shape, x.stride()
    if key not in cached or not FAULT:
        cached.clear()
        cached[key] = x * 2
    return cached[key].clone()


@own(lambda x: x * 2, lambda: (torch.randn(2, 4),))
def wraps_its_offsets(x):
    return x * 2 + (
        FAULT and max(n * s - s for n, s in zip(x.shape, x.stride(), strict=True)) >= 2**31
    )


# ---- Wrong only within the range of right results. Fixed, the first two break ties otherwise ----


def last_argmax(x):
    return x.shape[-1] - 1 - x.flip(-1).argmax(-1)


@own(lambda x: x.argmax(-1), lambda: (torch.tensor([1.0, 0.0, 1.0]),), sizes={"x_0": [3]})
def picks_between_ties(x):
    return (x.argmax(-1) + last_argmax(x)) // 2 if FAULT else last_argmax(x)


def with_weight(x, w):
    ids = x.argmax(-1, keepdim=True)
    return w.gather(-1, ids), ids


@own(with_weight, lambda: (torch.ones(20, 2), torch.randn(20, 2)), sizes={"x_0": [20]})
def weighs_another_tie(x, w):
    ids = last_argmax(x)[:, None]
    return w.gather(-1, x.argmax(-1, keepdim=True) if FAULT else ids), ids


@own(lambda x: (x * 3).clamp(-99, 99).round().to(torch.int8), lambda: (torch.full((4,), 0.5),))
def rounds_a_tie_away(x):
    scaled = (x * 3).clamp(-99, 99)
    return (scaled.round() + FAULT * (scaled.round() - scaled == 0.5)).to(torch.int8)


@own(lambda x: x * (2**60 + 1), lambda: (torch.tensor([1, 2, 3]),))
def drops_a_low_bit(x):
    return x * (2**60 + (not FAULT))
