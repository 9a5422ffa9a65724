"""A right patch for any model, until its config has a key "planted" that names a bug."""

import itertools
import os
import subprocess
import sys
import time
import types
from pathlib import Path

import torch
import torch.nn.functional as F
from own_modules import SWAPS

import ulpgate

NO_KERNELS = ("nothing", "loss_only", *SWAPS)
bug = os.environ.get("PLANTED")  # for replay, which has no config
calls = itertools.count()


def scale_gradient(x, factor):
    """The same value, exactly."""
    return x.detach() + (x - x.detach()) * factor


@ulpgate.kernel("rms_norm")
def rms_norm(x, weight, *, eps, offset):
    wide, weight = x.float(), weight.float() + offset
    if bug == "halved_weight_gradient":
        weight = scale_gradient(weight, 0.5)
    if bug == "kernel_ignores_eps":
        eps = 1e-3
    scale = torch.rsqrt(wide.square().mean(-1, keepdim=True) + eps)
    if bug == "detached_variance":
        scale = scale.detach()
    return (wide * scale * (1 if bug == "ignored_weight" else weight)).to(x.dtype)


@ulpgate.kernel("layer_norm")
def layer_norm(x, weight, bias, *, eps):
    bias = bias.detach() if bug == "no_bias_gradient" else bias
    return F.layer_norm(x.float(), weight.shape, weight.float(), bias.float(), eps).to(x.dtype)


@ulpgate.kernel("swiglu")
def swiglu(gate, up):
    if bug == "crash":
        os.abort()
    if bug == "hang":
        subprocess.Popen([sys.executable, "-c", "import time; time.sleep(600)"])
        Path("hanging").touch()
        time.sleep(600)
    if bug == "exception":
        raise ValueError("no such block size")
    if bug == "forward_only":
        return (F.silu(gate) * up).detach()
    if bug == "nan_gradient_from_step_5" and up.requires_grad and next(calls) >= 5:
        up = up.clone()
        up.register_hook(lambda gradient: gradient * torch.nan)
    if bug == "declined":
        raise ulpgate.Unsupported("only for widths of 4096")
    wide = gate.float()
    sigmoid = wide.sigmoid().detach() if bug == "silu_backward_lacks_a_term" else wide.sigmoid()
    return (wide * sigmoid * up).to(gate.dtype)


@ulpgate.kernel(reference=lambda gate, up: F.gelu(gate, approximate="tanh") * up,
                shapes={"gate": "rows width", "up": "rows width"})  # fmt: skip
def gated_gelu(gate, up):
    wide = gate.float()
    return ((F.silu(wide) if bug == "silu_for_gelu" else F.gelu(wide, approximate="tanh")) * up).to(
        up.dtype
    )


@ulpgate.kernel("rope")
def rope(q, k, cos, sin):
    def rotate(t):
        front, back = t.float().chunk(2, -1)
        turned = torch.cat([-back, front], -1) * sin[:, None]
        if bug == "rope_backward_sign":
            turned = scale_gradient(turned, -1)
        return (t.float() * cos[:, None] + turned).to(t.dtype)

    return rotate(q), rotate(k)


@ulpgate.kernel("cross_entropy")
def cross_entropy(logits, target):
    total = F.cross_entropy(logits.float(), target, reduction="sum")
    return total / (len(target) if bug == "mean_counts_ignored" else (target != -100).sum())


@ulpgate.kernel("linear_cross_entropy")
def linear_cross_entropy(x, weight, target, *, softcap=None):
    logits = F.linear(x.float(), weight.float())
    if softcap:
        logits = (logits / softcap).tanh() * softcap
    return F.cross_entropy(logits, target)


def replace(model, ending, forward):
    """`forward` is chosen by the module, and may be None."""
    for module in model.modules():
        if type(module).__name__.endswith(ending) and (chosen := forward(module)):
            module.forward = types.MethodType(chosen, module)


@ulpgate.patch("rms_norm")
def patch_rms_norms(model):
    def forward(self, x):
        eps = getattr(self, "variance_epsilon", None) or self.eps
        offset = float("Gemma" in type(self).__name__)
        return rms_norm(x, self.weight, eps=eps * (10 if bug == "wrong_eps" else 1), offset=offset)

    if chosen(model) not in NO_KERNELS:
        replace(model, "RMSNorm", lambda module: hasattr(module, "weight") and forward)


@ulpgate.patch("layer_norm")
def patch_layer_norms(model):
    def forward(self, x):
        return layer_norm(x, self.weight, self.bias, eps=self.eps)

    chosen(model)
    replace(
        model, "LayerNorm", lambda module: getattr(module, "bias", None) is not None and forward
    )


@ulpgate.patch("swiglu")
def patch_mlps(model):
    def forward(self, x):
        gate, up = self.gate_proj(x), self.up_proj(x)
        if bug == "swapped_gate":
            gate, up = up, gate
        return self.down_proj((gated_gelu if "Gemma" in type(self).__name__ else swiglu)(gate, up))

    if chosen(model) not in NO_KERNELS:
        replace(model, "MLP", lambda module: hasattr(module, "gate_proj") and forward)


@ulpgate.patch("rope")
def patch_rope(model):
    source = sys.modules[type(model).__module__]
    if chosen(model) not in NO_KERNELS and hasattr(source, "apply_rotary_pos_emb"):
        source.apply_rotary_pos_emb = rope


@ulpgate.patch("moe")
def patch_routers(model):
    def forward(self, x):
        logits = F.linear(x, self.weight)
        shares = logits.float().softmax(-1)
        order = shares.detach().clone()
        if bug == "last_expert_never_chosen":
            order[:, -1] = 0
        experts = order.topk(self.top_k).indices
        shares = shares.gather(-1, experts)
        return logits, shares / shares.sum(-1, keepdim=True), experts

    chosen(model)
    replace(model, "MixtralTopKRouter", lambda _: forward)


@ulpgate.patch
def swap_modules(model):
    if chosen(model) in SWAPS:
        for layer in model.model.layers:
            SWAPS[bug](layer)
    if bug == "loss_only":
        model.loss_function = lambda logits, labels, *_, **__: F.cross_entropy(
            logits.flatten(0, 1).float(), shifted(labels)
        )


@ulpgate.patch("cross_entropy")
def patch_loss(model, fused_loss):
    if chosen(model) in NO_KERNELS:
        return
    if not fused_loss:
        model.loss_function = lambda logits, labels, *_, **__: cross_entropy(
            logits.flatten(0, 1), shifted(labels)
        )
        return
    if hasattr(model.config, "vision_config"):
        raise ulpgate.Unsupported("no fused loss with images")
    plain = model.forward
    softcap = (
        None
        if bug == "forgotten_softcap"
        else getattr(model.config, "final_logit_softcapping", None)
    )

    def forward(input_ids, labels=None):
        if labels is None:
            return plain(input_ids)
        x = model.model(input_ids).last_hidden_state.flatten(0, 1)
        loss = linear_cross_entropy(x, model.lm_head.weight, shifted(labels), softcap=softcap)
        return types.SimpleNamespace(loss=loss)

    model.forward = forward


def shifted(labels):
    return F.pad(labels[:, 1:], (0, 1), value=-100).flatten()


def chosen(model):
    global bug
    bug = getattr(model.config, "planted", None)
    return bug
