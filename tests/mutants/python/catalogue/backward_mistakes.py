"""A kernel with right outputs and a wrong gradient for each op. FAULTS names those gradients."""

import math

import torch
import torch.nn.functional as F
from widening import mutant, with_gradient_of

FAULTS = {
    "group_norm": "grad_x",
    "poly_norm": "grad_x",
    "relu_squared": "grad_x",
    "swiglu_mlp": "grad_x",
    "geglu_mlp": "grad_x grad_gate_weight",
    "moe": "grad_router_logits",
    "lora_linear": "grad_x",
    "embedding": "grad_weight",
    "interleaved_rope": "grad_q grad_k",
    "partial_rope": "grad_q grad_k",
    "sparsemax": "grad_x",
    "attention": "grad_q grad_k",
    "multi_token_attention": "grad_scores",
    "tvd": "grad_p",
    "jsd": "grad_student",
    "linear_jsd": "grad_x grad_weight",
}


@mutant
def group_norm(x, weight, bias, *, num_groups, eps):
    """Treats the mean as a constant."""
    groups = x.reshape(len(x), num_groups, -1)
    centred = groups - groups.mean(2, keepdim=True).detach()
    normal = centred * (centred.square().mean(2, keepdim=True) + eps).rsqrt()
    return normal.reshape(x.shape) * weight[:, None] + bias[:, None]


@mutant
def poly_norm(x, weight, bias, *, eps):
    """Forgets the 3 in the derivative of the cube."""
    powers = [x * x.detach() ** 2, x**2, x]
    norms = [F.rms_norm(t, x.shape[1:], eps=eps) for t in powers]
    return sum(share * norm for share, norm in zip(weight, norms, strict=True)) + bias


@mutant
def relu_squared(x):
    """Leaves the mask out of the gradient."""
    return with_gradient_of(F.relu(x).square(), x.square())


@mutant
def swiglu_mlp(x, gate_weight, up_weight, down_weight):
    """Stores the gate's part of grad_x over the up projection's, where it should add."""
    return (F.silu(x @ gate_weight.T) * (x.detach() @ up_weight.T)) @ down_weight.T


@mutant
def geglu_mlp(x, gate_weight, up_weight, down_weight, *, approximate):
    """Differentiates the tanh form whichever ran."""
    gate = x @ gate_weight.T
    gate = with_gradient_of(F.gelu(gate, approximate=approximate), F.gelu(gate, approximate="tanh"))
    return (gate * (x @ up_weight.T)) @ down_weight.T


@mutant
def moe(x, router_logits, gate_weight, up_weight, down_weight, *, top_k):
    """Treats the sum that renormalises the shares as a constant."""
    chosen = router_logits.topk(min(top_k, len(gate_weight))).indices
    shares = router_logits.softmax(1) * torch.zeros_like(router_logits).scatter(1, chosen, 1)
    shares = shares / shares.sum(1, keepdim=True).detach()
    each = (F.silu(x @ gate_weight.mT) * (x @ up_weight.mT)) @ down_weight.mT
    return (each * shares.T[..., None]).sum(0)


@mutant
def lora_linear(x, weight, lora_a, lora_b, *, scaling):
    """Leaves the scaling out of grad_x."""
    scaled = with_gradient_of(x * scaling, x)
    return x @ weight.T + (scaled @ lora_a.T) @ lora_b.T


class _StoringLookup(torch.autograd.Function):
    @staticmethod
    def forward(ctx, weight, indices):
        ctx.save_for_backward(weight, indices)
        return weight[indices]

    @staticmethod
    def backward(ctx, grad_y):
        weight, indices = ctx.saved_tensors
        return torch.zeros_like(weight).index_put((indices,), grad_y), None


@mutant
def embedding(weight, indices):
    """Stores each row's gradient, so that of a repeated index only one is kept."""
    return _StoringLookup.apply(weight, indices)


@mutant
def interleaved_rope(q, k, cos, sin):
    """Does not conjugate the turn on the way back."""
    turns = torch.complex(cos, sin)[:, None].chunk(2, -1)[0]

    def turn(t, by):
        return torch.view_as_real(torch.complex(t[..., ::2], t[..., 1::2]) * by).flatten(-2)

    return tuple(with_gradient_of(turn(t, turns), turn(t, turns.conj())) for t in (q, k))


@mutant
def partial_rope(q, k, cos, sin):
    """Gives no gradient to the elements that pass through."""
    n = cos.shape[-1]

    def turn(t):
        front, back = t[..., :n].chunk(2, -1)
        turned = t[..., :n] * cos[:, None] + torch.cat((-back, front), -1) * sin[:, None]
        return torch.cat((turned, t[..., n:].detach()), -1)

    return turn(q), turn(k)


@mutant
def sparsemax(x):
    """Averages the upstream gradient over the whole row, not over the support."""
    ranks = torch.arange(1, x.shape[1] + 1, device=x.device)
    totals = x.sort(descending=True).values.cumsum(1)
    y = F.relu(x - ((totals - 1) / ranks).amax(1, keepdim=True))
    inside = x * (y > 0)
    return with_gradient_of(y, inside - inside.mean(1, keepdim=True))


@mutant
def attention(q, k, v, *, causal, softcap):
    """Leaves the soft cap's derivative out."""
    k, v = (t.repeat_interleave(q.shape[1] // t.shape[1], 1) for t in (k, v))
    scores = q @ k.mT / math.sqrt(q.shape[3])
    if softcap:
        scores = with_gradient_of(softcap * torch.tanh(scores / softcap), scores)
    if causal:
        scores = scores + torch.full_like(scores, -math.inf).triu(1)
    return scores.softmax(3) @ v


@mutant
def multi_token_attention(scores, weight, *, kernel_size, bias):
    """Does not flip the filter for the transposed convolution."""
    weights = (scores + torch.full_like(scores, -math.inf).triu(1)).softmax(3)
    y = F.conv2d(weights.detach(), weight, bias, padding=kernel_size // 2)
    flipped = F.conv2d(weights, weight.detach().flip(2, 3), padding=kernel_size // 2)
    return (y + (flipped - flipped.detach())).tril()


@mutant
def tvd(p, q, *, reduction):
    """Scales the gradient of `mean` by the rows alone."""
    terms = (p - q).abs() / 2
    if reduction == "none":
        return terms
    loss = terms.sum() / (1 if reduction == "sum" else len(p))
    return with_gradient_of(terms.mean(), loss) if reduction == "mean" else loss


def _divergences(student, teacher):
    mixture = torch.logaddexp(student, teacher) - math.log(2)
    return (teacher.exp() * (teacher - mixture) + student.exp() * (student - mixture)).sum(1) / 2


@mutant
def jsd(student, teacher, labels, *, ignore_index):
    """Does not zero the gradient of ignored rows."""
    rows, counted = _divergences(student, teacher), labels != ignore_index
    return with_gradient_of(rows[counted].sum(), rows.sum()) / counted.sum().clamp_min(1)


@mutant
def linear_jsd(x, weight, teacher_x, teacher_weight, labels, *, ignore_index, temperature):
    """Does not divide the gradient by the temperature."""
    logits = x @ weight.T
    student = with_gradient_of(logits / temperature, logits).log_softmax(1)
    rows = _divergences(student, (teacher_x @ teacher_weight.T / temperature).log_softmax(1))
    counted = labels != ignore_index
    return rows[counted].sum() / counted.sum().clamp_min(1)
