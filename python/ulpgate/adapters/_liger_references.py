"""References for those ops of the `liger` target that ulpgate's catalogue lacks.

A loss's statistics are detached, as Liger returns them. Losses are float32.
"""

import math
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

Results = dict[str, Tensor]
IGNORED = -100


def _with_statistics(loss: Tensor, **statistics: Tensor) -> Results:
    return {"loss": loss} | {name: value.detach().float() for name, value in statistics.items()}


def _log_probabilities(logits: Tensor, temperature: float = 1.0) -> Tensor:
    return (logits.float() / temperature).log_softmax(-1)


def _of_targets(log_probabilities: Tensor, target: Tensor) -> Tensor:
    """0 where the target is ignored."""
    picked = log_probabilities.gather(-1, target.clamp_min(0)[..., None]).squeeze(-1)
    return picked.masked_fill(target == IGNORED, 0)


def _counted(target: Tensor) -> Tensor:
    counts = (target != IGNORED).sum(-1)
    if not counts.all():
        raise ValueError("a mean over no labels is undefined")
    return counts


def _of_sequences(logits: Tensor, target: Tensor, average: bool) -> Tensor:
    sums = _of_targets(_log_probabilities(logits), target).sum(-1)
    return sums / _counted(target) if average else sums


# ---- Norms, activations and MLPs ----


def rms_norm(
    x: Tensor, weight: Tensor | None, eps: float, offset: float, casting_mode: str, **_: Any
) -> Tensor:
    """Llama normalises in float32, Gemma also scales in it, and `none` stays in x's dtype."""
    y = x if casting_mode == "none" else x.float()
    y = y * (y.square().mean(-1, keepdim=True) + eps).rsqrt()
    y = y.to(x.dtype) if casting_mode == "llama" else y
    return (y if weight is None else y * (offset + weight.to(y.dtype))).to(x.dtype)


def fused_add_rms_norm(x: Tensor, residual: Tensor, **given: Any) -> tuple[Tensor, Tensor]:
    total = x + residual
    return rms_norm(total, **given), total


def modulated_rms_norm(scale: Tensor, shift: Tensor | None, **given: Any) -> Tensor:
    y = rms_norm(**given) * (1 + scale[:, None])
    return y if shift is None else y + shift[:, None]


def scaled_swiglu(
    gate: Tensor, up: Tensor, gate_multiplier: float, down_multiplier: float
) -> Tensor:
    return F.silu(gate * gate_multiplier) * up * down_multiplier


def joined_swiglu(x: Tensor, in_place: bool) -> Tensor:
    gate, up = x.chunk(2, -1)
    return F.silu(gate) * up


def tiled_mlp(
    x: Tensor,
    gate_weight: Tensor,
    up_weight: Tensor,
    down_weight: Tensor,
    activation: str,
    shards: int,
) -> Tensor:
    gate = F.linear(x, gate_weight)
    gate = F.silu(gate) if activation == "silu" else F.gelu(gate, approximate="tanh")
    return F.linear(gate * F.linear(x, up_weight), down_weight)


def strided_rope(
    q: Tensor, k: Tensor, cos: Tensor, sin: Tensor, rotary_dim: int, seq_dim: int
) -> list[Tensor]:
    half = rotary_dim // 2
    cos, sin = (table[:, None, :half].unsqueeze(1 - seq_dim) for table in (cos, sin))

    def rotated(x: Tensor) -> Tensor:
        a, b, rest = x.float().tensor_split([half, rotary_dim], -1)
        return torch.cat([a * cos - b * sin, b * cos + a * sin, rest], -1).to(x.dtype)

    return [rotated(q), rotated(k)]


# ---- Residual streams ----


def attn_res(blocks: Tensor, query: Tensor, weight: Tensor, eps: float) -> Tensor:
    keys = F.rms_norm(blocks.float(), weight.shape, weight.float(), eps)
    shares = (keys * query).sum(-1, keepdim=True).softmax(0)
    return (shares * blocks).sum(0).to(blocks.dtype)


def mhc_coeffs(
    x: Tensor,
    phi: Tensor,
    b: Tensor,
    alpha_pre: Tensor,
    alpha_post: Tensor,
    alpha_res: Tensor,
    tmax: int,
    rms_eps: float,
    pre_eps: float,
    sinkhorn_eps: float,
    post_mult: float,
    allow_fp32: bool,
) -> tuple[Tensor, Tensor, Tensor]:
    streams, flat = x.shape[1], x.flatten(1).float()
    parts = [streams, 2 * streams]
    mixes = (F.rms_norm(flat, flat.shape[1:], eps=rms_eps) @ phi.float()).tensor_split(parts, 1)
    terms = zip(mixes, (alpha_pre, alpha_post, alpha_res), b.tensor_split(parts), strict=True)
    pre, post, logits = (mix * alpha + bias for mix, alpha, bias in terms)
    mixing = logits.view(-1, streams, streams).softmax(2) + sinkhorn_eps
    for axis in [1, *[2, 1] * (tmax - 1)]:  # Sinkhorn's iteration, which ends on the columns
        mixing = mixing / (mixing.sum(axis, keepdim=True) + sinkhorn_eps)
    return pre.sigmoid() + pre_eps, post.sigmoid() * post_mult, mixing


def mhc_pre(x: Tensor, h_pre: Tensor) -> Tensor:
    return (x * h_pre[..., None]).sum(1).to(x.dtype)


def mhc_post_res(x: Tensor, f_out: Tensor, h_post: Tensor, h_res: Tensor) -> Tensor:
    return (h_res @ x.float() + h_post[..., None] * f_out[:, None]).to(x.dtype)


# ---- Cross entropies and distillation ----


def ce_tvd(student_logits: Tensor, teacher_logits: Tensor, target: Tensor) -> tuple[Tensor, Tensor]:
    student = _log_probabilities(student_logits)
    distance = (student.exp() - teacher_logits.float().softmax(-1)).abs().sum(-1) / 2
    return -_of_targets(student, target), distance.masked_fill(target == IGNORED, 0)


def vocab_parallel_cross_entropy(
    logits: Tensor, target: Tensor, label_smoothing: float, label_smoothing_formula: str, **_: Any
) -> Tensor:
    """Megatron spreads its smoothing over the wrong classes alone."""
    classes = logits.shape[-1]
    if label_smoothing and label_smoothing_formula == "megatron":
        label_smoothing *= classes / (classes - 1)
    log_probabilities = _log_probabilities(logits)
    loss = -_of_targets(log_probabilities, target)
    if label_smoothing:
        loss = (1 - label_smoothing) * loss - label_smoothing * log_probabilities.mean(-1)
    return loss.masked_fill(target == IGNORED, 0)


def linear_scaled_cross_entropy(
    x: Tensor,
    weight: Tensor,
    target: Tensor,
    selected_token_ids: Tensor | None,
    temperature: float,
    return_entropy: bool,
) -> list[Tensor]:
    log_probabilities = _log_probabilities(F.linear(x, weight), temperature)
    entropy = -(log_probabilities.exp() * log_probabilities).sum(-1)
    results = [-_of_targets(log_probabilities, target), entropy.masked_fill(target == IGNORED, 0)]
    if selected_token_ids is not None:
        selected = log_probabilities[:, selected_token_ids]
        results.append(selected.masked_fill((target == IGNORED)[:, None], 0))
    return results


def linear_kl_div(
    x: Tensor,
    weight: Tensor,
    target: Tensor,
    shift_labels: Tensor | None,
    reduction: str,
    temperature: float,
    eps: float,
) -> Tensor:
    student = _log_probabilities(F.linear(x, weight), temperature)
    rows = (target * (target.float().clamp_min(eps).log() - student)).sum(-1)
    counts = (
        torch.ones_like(rows, dtype=torch.bool) if shift_labels is None else shift_labels != IGNORED
    )
    batch = counts.sum().clamp_min(1)
    total = rows.masked_fill(~counts, 0).sum()
    return (
        total
        if reduction == "sum"
        else total / (batch * (target.shape[1] if reduction == "mean" else 1))
    )


def _jsd(student: Tensor, teacher: Tensor, beta: float) -> Tensor:
    """At its ends, the forward and the reverse KL divergence."""

    def kl(of: Tensor, to: Tensor) -> Tensor:
        return (of.exp() * (of - to)).sum(-1)

    q, p = student.log_softmax(-1), teacher.log_softmax(-1)
    if beta in (0, 1):
        return kl(q, p) if beta else kl(p, q)
    mixture = torch.logaddexp(p + math.log(beta), q + math.log1p(-beta))
    return beta * kl(p, mixture) + (1 - beta) * kl(q, mixture)


def distillation(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    teacher_x: Tensor,
    teacher_weight: Tensor,
    teacher_bias: Tensor | None,
    target: Tensor,
    weight_hard_loss: float,
    weight_soft_loss: float,
    beta: float,
    temperature: float,
    *,
    cosine: bool,
    **_: Any,
) -> Tensor:
    logits = F.linear(x, weight, bias)
    student = logits.float() / temperature
    teacher = F.linear(teacher_x, teacher_weight, teacher_bias).float() / temperature
    if cosine:
        soft = beta * (1 - (F.normalize(student, dim=-1) * F.normalize(teacher, dim=-1)).sum(-1))
    else:
        soft = _jsd(student, teacher, beta)
    rows = weight_soft_loss * soft - weight_hard_loss * _of_targets(
        _log_probabilities(logits), target
    )
    return rows.masked_fill(target == IGNORED, 0).sum() / (target != IGNORED).sum().clamp_min(1)


# ---- Preferences: the first half of a batch is chosen, and the second rejected ----


class _Pairs:
    def __init__(
        self,
        x: Tensor,
        weight: Tensor,
        bias: Tensor | None,
        target: Tensor,
        compute_nll_loss: bool,
        average_log_prob: bool = True,
        alpha: float = 1.0,
        **_: Any,
    ) -> None:
        self._logits, self._alpha = F.linear(x, weight, bias).float(), alpha
        self.chosen, self.rejected = _of_sequences(self._logits, target, average_log_prob).chunk(2)
        self._nll = self.chosen.new_zeros(())
        if compute_nll_loss:
            logits, labels = self._logits.chunk(2)[0].flatten(0, 1), target.chunk(2)[0].flatten()
            self._nll = -_of_sequences(logits, labels, average=True)

    def results(self, losses: Tensor, *rewards: Tensor, **more: Tensor) -> Results:
        chosen_logits, rejected_logits = self._logits.chunk(2)
        return _with_statistics(
            losses.mean() + self._alpha * self._nll,
            chosen_logps=self.chosen,
            rejected_logps=self.rejected,
            chosen_logits_mean=chosen_logits.mean(),
            rejected_logits_mean=rejected_logits.mean(),
            nll_loss=self._nll,
            chosen_rewards=rewards[0],
            rejected_rewards=rewards[1],
            **more,
        )


def _smoothed(margin: Tensor, smoothing: float) -> Tensor:
    return -(1 - smoothing) * F.logsigmoid(margin) - smoothing * F.logsigmoid(-margin)


def cpo(beta: float, label_smoothing: float, gamma: float = 0.0, **given: Any) -> Results:
    """With `gamma`, and the mean of each sequence's log probabilities, this is SimPO."""
    pairs = _Pairs(**given)
    losses = _smoothed(beta * (pairs.chosen - pairs.rejected) - gamma, label_smoothing)
    return pairs.results(losses, beta * pairs.chosen, beta * pairs.rejected)


def orpo(beta: float, **given: Any) -> Results:
    pairs = _Pairs(**given)
    chosen, rejected = (logp - (-logp.expm1()).log() for logp in (pairs.chosen, pairs.rejected))
    ratios = F.logsigmoid(chosen - rejected)
    odds = {"log_odds_ratio": ratios.mean(), "log_odds_chosen": (chosen - rejected).mean()}
    return pairs.results(-beta * ratios, beta * pairs.chosen, beta * pairs.rejected, **odds)


def _dpo_losses(
    kind: str, won: Tensor, lost: Tensor, beta: float, smoothing: float, tau: float
) -> Tensor:
    """`won` and `lost` are the rewards."""
    margin, log_sigmoid = won - lost, F.logsigmoid
    match kind:
        case "sigmoid":
            return -log_sigmoid(margin)
        case "hinge":
            return (1 - margin).relu()
        case "exo_pair":
            sides = ((margin, 1 - smoothing), (-margin, smoothing))
            first, second = (m.sigmoid() * (log_sigmoid(m) - math.log(p)) for m, p in sides)
            return first + second
        case "robust":
            flipped = smoothing * log_sigmoid(-margin)
            return (flipped - (1 - smoothing) * log_sigmoid(margin)) / (1 - 2 * smoothing)
        case "discopop":
            blend = (margin / tau).sigmoid()
            return blend * (-margin).exp() - (1 - blend) * log_sigmoid(margin)
        case "nca_pair":
            return -log_sigmoid(won) - (log_sigmoid(-won) + log_sigmoid(-lost)) / 2
        case "bco_pair":
            return -log_sigmoid(won) - log_sigmoid(-lost)
        case "sppo_hard":
            return ((won - 0.5) / beta).square() + ((lost + 0.5) / beta).square()
        case "apo_zero":
            return 1 - won.sigmoid() + lost.sigmoid()
        case "apo_down":
            return won.sigmoid() + 1 - margin.sigmoid()
    raise ValueError(f"DPO has no loss_type {kind!r}")


def _of_reference_model(given: dict[str, Any]) -> Tensor:
    if not given["use_ref_model"]:
        return torch.zeros(len(given["x"]), device=given["x"].device)
    logits = F.linear(given["ref_input"], given["ref_weight"], given["ref_bias"])
    return _of_sequences(logits, given["target"], given["average_log_prob"])


def dpo(
    beta: float, loss_type: str, label_smoothing: float, discopop_tau: float, **given: Any
) -> Results:
    pairs, (chosen, rejected) = _Pairs(**given), _of_reference_model(given).chunk(2)
    won, lost = beta * (pairs.chosen - chosen), beta * (pairs.rejected - rejected)
    return pairs.results(
        _dpo_losses(loss_type, won, lost, beta, label_smoothing, discopop_tau), won, lost
    )


def kto(preference_labels: Tensor, kl: Tensor | None, beta: float, **given: Any) -> Results:
    """Unpaired: each sequence has a label."""
    logits = F.linear(given["x"], given["weight"], given["bias"]).float()
    logps = _of_sequences(logits, given["target"], given["average_log_prob"])
    rewards = beta * (logps - _of_reference_model(given))
    gains = rewards if kl is None else rewards - beta * kl
    sums = {
        f"{side}_{name}_sum": (values * its).sum()
        for name, values in (("logps", logps), ("logits", logits.sum((1, 2))), ("rewards", rewards))
        for side, its in (("chosen", preference_labels), ("rejected", ~preference_labels))
    }
    return _with_statistics(
        (1 - torch.where(preference_labels, gains, -gains).sigmoid()).mean(), **sums
    )


# ---- Policy gradients ----


def _vespo_weights(log_ratio: Tensor, advantages: Tensor, sampling_ratio: Tensor | None) -> Tensor:
    """A gamma kernel of each sequence's importance, at Liger's default shapes and limits."""
    least, log_w = math.log(1e-8), log_ratio.clamp(-20, 20).sum(1, keepdim=True)
    if sampling_ratio is not None:
        log_w = log_w + sampling_ratio.log().clamp(least, 20).sum(1, keepdim=True)
    log_w = log_w.clamp(least, 20)
    k, rate = torch.where(advantages >= 0, 2.0, 3.0), torch.where(advantages >= 0, 3.0, 2.0)
    return (k * log_w - rate * log_w.expm1()).exp().detach()


def _policy_loss(
    logps: Tensor,
    mask: Tensor,
    advantages: Tensor,
    old_logps: Tensor | None,
    ref_logps: Tensor,
    vllm_is_ratio: Tensor | None,
    loss_type: str,
    beta: float,
    epsilon_low: float,
    epsilon_high: float,
    use_bias_correction_kl: bool,
    max_completion_length: int,
    importance_sampling_level: str = "token",
    delta: float | None = None,
    **_: Any,
) -> Results:
    """GRPO and its variants. The mask is a factor, so padding must give finite values too."""
    advantages, lengths = advantages[:, None], mask.sum(1).clamp_min(1)
    log_ratio = logps - (logps.detach() if old_logps is None else old_logps)
    if importance_sampling_level == "sequence":
        ratio = ((log_ratio * mask).sum(1) / lengths).exp()[:, None].expand_as(logps)
    else:
        ratio = log_ratio.exp()

    clipped = torch.zeros_like(mask)
    if loss_type == "cispo":
        gains = ratio.clamp_max(epsilon_high).detach() * advantages * logps
        clipped = (ratio > epsilon_high) & (advantages > 0)
    elif loss_type == "sapo":
        tau = torch.where(advantages > 0, 1.0, 1.05)
        gains = (tau * (ratio - 1)).sigmoid() * 4 / tau * advantages
    elif loss_type == "vespo":
        gains = _vespo_weights(log_ratio * mask, advantages, vllm_is_ratio) * advantages * logps
    else:
        low, high = 1 - epsilon_low, 1 + epsilon_high
        capped = ratio if delta is None else ratio.clamp_max(delta)
        gains = torch.minimum(capped * advantages, ratio.clamp(low, high) * advantages)
        clipped = (ratio < low) & (advantages < 0) | (ratio > high) & (advantages > 0)
    losses = -gains if vllm_is_ratio is None or loss_type == "vespo" else -gains * vllm_is_ratio

    tokens = mask.sum().clamp_min(1)
    statistics = {}
    if beta:
        gap = ref_logps - logps
        kl = (gap.expm1() - gap) * (ratio if use_bias_correction_kl else 1)
        losses, statistics["kl"] = losses + beta * kl, (kl * mask).sum() / tokens
    statistics["clip_ratio"] = (clipped * mask).float().sum() / tokens

    sums = (losses * mask).sum(1)
    if loss_type in ("grpo", "sapo"):
        return _with_statistics((sums / lengths).mean(), **statistics)
    divisors = {"dr_grpo": len(sums) * max_completion_length, "luspo": len(sums)}
    return _with_statistics(sums.sum() / divisors.get(loss_type, tokens), **statistics)


def grpo(logits: Tensor, tokens: Tensor, temperature: float, **given: Any) -> Results:
    """The last position's logits predict no token of the completion."""
    return _policy_loss(
        _of_targets(_log_probabilities(logits[:, :-1], temperature), tokens), **given
    )


def linear_grpo(
    x: Tensor, weight: Tensor, bias: Tensor | None, tokens: Tensor, temperature: float, **given: Any
) -> Results:
    log_probabilities = _log_probabilities(F.linear(x, weight, bias), temperature)
    return _policy_loss(_of_targets(log_probabilities, tokens), **given)


def _corrected(log_p: Tensor, log_q: Tensor, positive: Tensor, correction: Any) -> Tensor:
    """The sampler's mass q, times the weight that an ISCorrection gives to the ratio p / q."""
    if correction is None:
        return log_q.exp()
    low, high, outside, sign = correction
    least, most = log_q + (math.log(low) if low else -math.inf), log_q + math.log(high)
    inside = (log_p >= least) & (log_p <= most)
    if sign == "ppo":  # with its dual clip at 3
        inside = torch.where(
            positive, log_p <= most, (log_p >= least) & (log_p <= log_q + math.log(3))
        )
    return torch.where(
        inside, log_p.exp(), log_p.clamp(least, most).exp() if outside == "clamp" else 0
    )


def score_centering(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    tokens: Tensor,
    mask: Tensor,
    advantages: Tensor,
    sampler_token_logps: Tensor,
    sampler_topk_ids: Tensor,
    sampler_topk_logps: Tensor,
    score_center: bool,
    correction: Any,
    temperature: float,
    eps: float,
) -> Results:
    """REINFORCE less the sampler's expected score. Past its top k, the sampler is taken to be the
    policy, rescaled. Only the log probabilities of the token and of the top k have gradients."""
    every = _log_probabilities(F.linear(x, weight, bias), temperature)
    logp, head, log_q = (
        _of_targets(every, tokens),
        every.gather(-1, sampler_topk_ids),
        sampler_topk_logps,
    )
    fixed, positive, zero = head.detach(), (advantages >= 0)[:, None], torch.zeros_like(logp)
    entropy = -(every.exp() * every).sum(-1).detach()
    tail = 1 - log_q.exp().sum(-1)
    rho = tail.clamp_min(0) / (1 - fixed.exp().sum(-1)).clamp_min(eps)
    log_ratio = (logp.detach() - sampler_token_logps).clamp(-20, 20)
    importance = _corrected(log_ratio, zero, positive, correction)
    score = importance * logp
    if score_center:
        alpha = _corrected(zero, rho.log(), positive, correction)
        residual = (
            _corrected(fixed, log_q, positive[..., None], correction)
            - alpha[..., None] * fixed.exp()
        )
        score = score - (residual * head).sum(-1) + alpha * entropy

    def mean(values: Tensor) -> Tensor:
        return values.masked_fill(mask == 0, 0).sum() / mask.sum().clamp_min(1)

    kl = (log_q.exp() * (log_q - fixed)).sum(-1) + tail * rho.clamp_min(1e-9).log()
    return _with_statistics(
        mean(-advantages[:, None] * score),
        entropy=mean(entropy),
        kl_head=mean(kl),
        frac_masked=mean((importance == 0).float()),
    )
