"""Builds a model, and gives it the weights that a run starts from."""

import copy
import re
from typing import Any

import torch

from ulpgate.api import Unsupported
from ulpgate.converge.hf import configs, data
from ulpgate.wire import Tensors

# These know every option.
PLAIN = {"attn_implementation": "eager", "experts_implementation": "eager"}
_MOST_PARAMETERS = 30_000_000
_SLOW_DECAY = -2.5  # the logarithm of what a recurrent state loses in a step
_USUAL_EPS, _LEAST_EPS = 1e-5, 1e-7  # under the second, fp16's gradients would overflow


def build(config: Any, seed: int = 0) -> Any:
    """In float32 on the CPU."""
    torch.manual_seed(seed)
    model = configs.model_class(config)._from_config(copy.deepcopy(config), **PLAIN)
    for module in model.modules():
        if hasattr(module, "tid2eid"):  # DeepSeek V4's experts by token, which a checkpoint has
            tokens, chosen = map(torch.arange, module.tid2eid.shape)
            module.tid2eid = (tokens[:, None] + chosen) % module.num_experts
    return model


def count_parameters(config: Any) -> int:
    with torch.device("meta"):
        return sum(parameter.numel() for parameter in build(config).parameters())


def check_small(config: Any) -> None:
    if (count := count_parameters(config)) > _MOST_PARAMETERS:
        raise Unsupported(f"shrinking its configuration leaves {count:,} parameters")


def initial_weights(model: Any, seed: int) -> Tensors:
    """Each layer keeps its input's scale, so that attention and routing have something to choose.

    No weight stays at 0 or 1, where a kernel that ignored it would be right.
    """
    embeddings = {id(m.weight) for m in model.modules() if isinstance(m, torch.nn.Embedding)}
    weights = {}
    for name, parameter in model.named_parameters():
        own = parameter.detach()
        noise = torch.randn(own.shape, generator=data.generator(seed, name))
        if id(parameter) in embeddings:
            weights[name] = noise * 2 * own.shape[-1] ** -0.5
        elif name.endswith(".A_log"):  # as a model starts, a state lasts for one step
            weights[name] = _SLOW_DECAY + 0.5 * noise
        elif own.numel() == 1:  # a gate, closed at first
            weights[name] = own + 0.5 + 0.1 * noise
        elif own.dim() == 1 or own.mean().abs() > own.std():  # a scale or a bias
            weights[name] = own + 0.2 * noise
        else:
            weights[name] = noise * (own[0].numel() if own.dim() > 3 else own.shape[-1]) ** -0.5
    _soften_attention(model, weights)
    _align_keys(model, weights)
    return weights


def _soften_attention(model: Any, weights: Tensors) -> None:
    """Some models leave it to their weights to divide scores by the root of a head's size."""
    for name, module in model.named_modules():
        gain = getattr(module, "scaling", 0) * getattr(module, "head_dim", 0) ** 0.5
        queries = [weights.get(f"{name}.{part}.weight") for part in ("q_proj", "q_norm")]
        if gain > 2 and (present := [each for each in queries if each is not None]):
            present[-1] /= gain


def _align_keys(model: Any, weights: Tensors) -> None:
    """A gated delta rule's first result is q·k times v, and then normalised: it jumps where q·k
    changes sign, which rounding can decide. So its keys start near its queries."""
    for name, module in model.named_modules():
        if (packed := weights.get(f"{name}.in_proj_qkv.weight")) is not None:
            queries, keys, *_ = torch.split(packed, module.key_dim)
        elif (packed := weights.get(f"{name}.in_proj_qkvz.weight")) is not None:  # head by head
            heads = packed.view(module.num_k_heads, -1, packed.shape[1])
            queries, keys, *_ = torch.split(heads, module.head_k_dim, 1)
        else:
            continue
        taps = torch.split(weights[f"{name}.conv1d.weight"], module.key_dim)
        for own, other in ((keys, queries), (taps[1], taps[0])):
            own.lerp_(other, 0.8)


def make_faint(model: Any, weights: Tensors, token: int) -> Tensors:
    """Makes one token's embedding so small that its square is the norms' eps, and gives its row.

    That row is not to be trained: Adam's steps are as large as it is, and would make runs chaotic.
    """
    embedding = model.get_input_embeddings()
    name = next(name for name, each in model.named_parameters() if each is embedding.weight)
    with torch.no_grad():
        gain = embedding(torch.tensor([token])).norm() / embedding.weight[token].norm()
    if next(embedding.children(), None) is not None:  # the first norm is inside it
        gain = 1
    settings = model.config.get_text_config().to_dict()
    keys = (key for key in settings if re.fullmatch(r"(rms_|layer_?)?norm_eps(ilon)?", key))
    eps = max(next((settings[key] for key in keys), None) or _USUAL_EPS, _LEAST_EPS)
    weights[name][token] *= (eps / weights[name][token].square().mean()).sqrt() / gain
    return {name: torch.tensor(token)}


def place(model: Any, dtype: torch.dtype, device: torch.device) -> Any:
    """As from_pretrained does it: buffers, such as RoPE's frequencies, are not made narrower."""
    for parameter in model.parameters():
        parameter.data = parameter.data.to(dtype)
    if dtype == torch.float64:
        for buffer in model.buffers():
            if buffer.is_floating_point() or buffer.is_complex():
                buffer.data = buffer.data.to(torch.promote_types(buffer.dtype, dtype))
    return model.to(device, non_blocking=True)
