"""A kernel with a wrong output for each op. FAULTS names the tensors that its mistake reaches."""

import math

import torch
import torch.nn.functional as F
from widening import mutant

FAULTS = {
    "group_norm": "y",
    "poly_norm": "y",
    "relu_squared": "y",
    "swiglu_mlp": "y",
    "geglu_mlp": "y",
    "moe": "y",
    "lora_linear": "y",
    "embedding": "y",
    "interleaved_rope": "q_out k_out",
    "partial_rope": "q_out k_out",
    "sparsemax": "y",
    "attention": "y",
    "multi_token_attention": "y",
    "tvd": "loss",
    "jsd": "loss",
    "linear_jsd": "loss",
}


@mutant
def group_norm(x, weight, bias, *, num_groups, eps):
    """Deals the channels out to the groups in turn, where each should take a stretch."""
    groups = x.unflatten(1, (-1, num_groups))
    centred = groups - groups.mean((1, 3), keepdim=True)
    normal = centred * (centred.square().mean((1, 3), keepdim=True) + eps).rsqrt()
    return normal.flatten(1, 2) * weight[:, None] + bias[:, None]


@mutant
def poly_norm(x, weight, bias, *, eps):
    """Takes the mean square over the padded block."""
    block = 1 << (x.shape[1] - 1).bit_length()
    powers = [x**3, x**2, x]
    norms = [t * (t.square().sum(1, keepdim=True) / block + eps).rsqrt() for t in powers]
    return sum(share * norm for share, norm in zip(weight, norms, strict=True)) + bias


@mutant
def relu_squared(x):
    """Clamps at 255 against overflow in fp16, whatever the dtype."""
    return x.clamp(0, 255).square()


@mutant
def swiglu_mlp(x, gate_weight, up_weight, down_weight):
    """The down projection's loop leaves out a last, partial tile of 64."""
    gated = F.silu(x @ gate_weight.T) * (x @ up_weight.T)
    covered = max(64, gated.shape[1] // 64 * 64)
    return gated[:, :covered] @ down_weight[:, :covered].T


@mutant
def geglu_mlp(x, gate_weight, up_weight, down_weight, *, approximate):
    """Uses the tanh form whichever is asked for."""
    return (F.gelu(x @ gate_weight.T, approximate="tanh") * (x @ up_weight.T)) @ down_weight.T


@mutant
def moe(x, router_logits, gate_weight, up_weight, down_weight, *, top_k):
    """Does not renormalise the shares of the chosen experts."""
    chosen = router_logits.topk(min(top_k, len(gate_weight))).indices
    shares = router_logits.softmax(1) * torch.zeros_like(router_logits).scatter(1, chosen, 1)
    each = (F.silu(x @ gate_weight.mT) * (x @ up_weight.mT)) @ down_weight.mT
    return (each * shares.T[..., None]).sum(0)


@mutant
def lora_linear(x, weight, lora_a, lora_b, *, scaling):
    """Divides by the rank, which `scaling` has been already."""
    return x @ weight.T + (x @ lora_a.T) @ lora_b.T * (scaling / len(lora_a))


@mutant
def embedding(weight, indices):
    """Keeps indices in 16 bits."""
    return weight[indices.to(torch.int16).long()]


@mutant
def interleaved_rope(q, k, cos, sin):
    """Reads every other column of the tables, as if they were interleaved too."""
    turns = torch.complex(cos, sin)[:, None, :, ::2]
    products = (torch.complex(t[..., ::2], t[..., 1::2]) * turns for t in (q, k))
    return tuple(torch.view_as_real(product).flatten(-2) for product in products)


@mutant
def partial_rope(q, k, cos, sin):
    """Finds an element's partner half a head away, not half the rotary part."""
    n, half = cos.shape[-1], q.shape[-1] // 2

    def turn(t):
        partners = torch.cat((-t[..., half : half + n // 2], t[..., : n // 2]), -1)
        return torch.cat((t[..., :n] * cos[:, None] + partners * sin[:, None], t[..., n:]), -1)

    return turn(q), turn(k)


@mutant
def sparsemax(x):
    """Looks for the support among the 32 largest elements only."""
    totals = x.topk(min(32, x.shape[1])).values.cumsum(1)
    ranks = torch.arange(1, totals.shape[1] + 1, device=x.device)
    return F.relu(x - ((totals - 1) / ranks).amax(1, keepdim=True))


@mutant
def attention(q, k, v, *, causal, window, softcap):
    """Its window is one key too long."""
    seen = q.new_ones(q.shape[2], q.shape[2], dtype=torch.bool)
    seen = seen.tril() if causal else seen
    seen = seen.tril(window).triu(-window) if window else seen
    k, v = (t.repeat_interleave(q.shape[1] // t.shape[1], 1) for t in (k, v))
    scores = q @ k.mT / math.sqrt(q.shape[3])
    scores = softcap * torch.tanh(scores / softcap) if softcap else scores
    return scores.masked_fill(~seen, -math.inf).softmax(3) @ v


@mutant
def multi_token_attention(scores, weight, *, kernel_size, bias):
    """Adds the bias after the second mask."""
    weights = (scores + torch.full_like(scores, -math.inf).triu(1)).softmax(3)
    y = F.conv2d(weights, weight, padding=kernel_size // 2).tril()
    return y if bias is None else y + bias[:, None, None]


@mutant
def tvd(p, q, *, reduction):
    """Takes `mean` for `batchmean`."""
    terms = (p - q).abs() / 2
    return terms if reduction == "none" else terms.sum() / (1 if reduction == "sum" else len(p))


def _divergences(student, teacher):
    mixture = torch.logaddexp(student, teacher) - math.log(2)
    return (teacher.exp() * (teacher - mixture) + student.exp() * (student - mixture)).sum(1) / 2


@mutant
def jsd(student, teacher, labels, *, ignore_index):
    """Divides by all rows, the ignored ones too."""
    return (_divergences(student, teacher) * (labels != ignore_index)).mean()


@mutant
def linear_jsd(x, weight, teacher_x, teacher_weight, labels, *, ignore_index, temperature):
    """Softens the student and not the teacher."""
    student = (x @ weight.T / temperature).log_softmax(1)
    rows = _divergences(student, (teacher_x @ teacher_weight.T).log_softmax(1))
    counted = labels != ignore_index
    return rows[counted].sum() / counted.sum().clamp_min(1)
