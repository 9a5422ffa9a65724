"""Makes a configuration small by what its keys are called, and keeps what sets it apart in play.

Nothing is ever made larger. The rules work on the dictionaries that transformers stores.

It keeps a layer of each kind. Windows and attention chunks become 3/8 of the sequence, soft caps 2
on scores and 4 on logits, and experts 4, of which at most 2 are chosen. A vision tower gets half
the layers and width. Dropout and router jitter become 0.
"""

import math
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

Settings = dict[str, Any]


class Size(NamedTuple):
    layers: int
    width: int
    vocabulary: int
    batch: int
    positions: int
    patches: int  # along each side of an image


SIZES = {"small": Size(2, 64, 128, 2, 16, 4), "full": Size(4, 256, 1024, 8, 128, 8)}
PATCH_PIXELS = 4

_LAYERS = "(num_hidden|num_decoder|num|n|decoder|encoder)_layers?|depth|num_blocks"
_WIDTH = "hidden_(size|dim)|n_embd|n_embed|d_model|embed_dim|emb_dim|dim"
_HEADS = "(num_attention|num|n|attention|decoder_attention|encoder_attention)_heads?"
_KV_HEADS = r"(\w*_)?(key_value|kv)_heads|multi_query_group_num"
_HEAD_WIDTH = r"\w*head_(dim|size)|kv_channels|d_kv|d_head|rotary_dim|query_pre_attn_scalar"
_INNER_WIDTH = r"\w*(intermediate_size|ffn_dim|ffn_hidden_size)\w*|n_inner|d_ff|dff|d_inner"
_EXPERTS = "(moe_)?(num|n)_(local_|routed_)?experts"
_CHOSEN = r"num_experts_per_tok(en)?|moe_top_?k|moe_k|top_k_experts|num_selected_experts"
_TOKEN = r"\w+_token_(id|index)"
_NOISE = r"\w*(dropout|pdrop|layerdrop|drop_path|jitter_noise)\w*"
_LAYER_NUMBERS = r"\w+_layers|\w*layers?_(indices|indexes|ids|idxs)|\w+_idxs|deepstack_\w+"
_OVERRIDES = "per_layer_config"  # settings by the number of the layer that has them
_BY_LAYER = ("no_rope_layers",)  # a flag for each layer, in spite of its name


def shrink(settings: Settings, size: Size) -> None:
    """In place, with the configurations nested in it."""
    for name, part in parts(settings):
        sees = bool(re.search("vis|image|audio", name))
        layers, width = (size.layers // 2, size.width // 2) if sees else size[:2]
        _cut_layers(part, max(layers, 1))
        _narrow(part, width, heads=2 if sees else 4)
        _cap_all(part, _limits(size))
        _cap(part.get("compress_rates") or {}, r"\w+", size.positions // 4)
        _fill_in(part)
        _cap(part, "image_size", size.patches * PATCH_PIXELS)
        _cap(part, "patch_size", PATCH_PIXELS)
        for key in _keys(part, _NOISE, (int, float)):
            part[key] = type(part[key])(0)
        for key in _keys(part, r"\w*softcap\w*|logits_soft_cap", (int, float)):
            part[key] = min(part[key], 2.0 if "attn" in key else 4.0)  # scores are about 1
        if "qk_scale_factor" in part:  # as for weights, in models.py
            part["qk_scale_factor"] = min(part["qk_scale_factor"], 1.5)
        if "use_cache" in part:
            part["use_cache"] = False
    _move_special_tokens(settings, size.vocabulary)


def parts(settings: Settings, name: str = "") -> Iterator[tuple[str, Settings]]:
    yield name, settings
    for key, value in settings.items():
        if key.endswith("_config") and key != _OVERRIDES and isinstance(value, dict):
            yield from parts(value, f"{name}.{key}")


def special_tokens(settings: Settings) -> set[int]:
    return {part[key] for _, part in parts(settings) for key in _keys(part, _TOKEN)}


def _limits(size: Size) -> dict[str, int]:
    window = size.positions * 3 // 8
    return {
        r"\w*vocab_size\w*": size.vocabulary,
        "sliding_window(_size)?|attention_chunk_size|attention_window_size|floor_scale": window,
        _EXPERTS: 4,
        _CHOSEN: 2,
        "n_groups?|topk_group|first_k_dense_replace|num_dense_layers|num_global_layers": 1,
        "num_kv_shared_layers|num_nextn_predict_layers": 0,
        r"\w+_lora_rank|hidden_size_per_layer_input": size.width // 2,
        r"linear_num_\w+_heads|index_n_heads": 4,
        "projector_hidden_size": size.width,
        "pos_emb_(height|width)": size.patches // 2,  # which is a window's side too
        "num_position_embeddings": size.patches**2,
        r"(mamba_)?chunk_size|mamba_d_state|(ssm_)?state_size": 8,
    }


def _keys(part: Settings, pattern: str, kinds: tuple[type, ...] = (int,)) -> list[str]:
    return [k for k, value in part.items() if type(value) in kinds and re.fullmatch(pattern, k)]


def _first(part: Settings, pattern: str) -> int:
    return next((part[key] for key in _keys(part, pattern)), 0)


def _cap(part: Settings, pattern: str, most: int) -> None:
    for key in _keys(part, pattern):
        part[key] = min(part[key], most)
    for key in _keys(part, pattern, (list, tuple)):  # a height and a width, or one for each layer
        part[key] = [min(each, most) if type(each) is int else each for each in part[key]]


def _cap_all(part: Settings, limits: dict[str, int]) -> None:
    for pattern, most in limits.items():
        _cap(part, pattern, most)


def _fill_in(part: Settings) -> None:
    """Some classes leave these to a released model's file, and cannot run without them."""
    heads = _first(part, _HEADS)
    usual = {"head_dim": _first(part, _WIDTH) // max(heads, 1), "num_key_value_heads": heads}
    for key, value in {**usual, "num_experts_per_tok": 2}.items():
        if heads and part.get(key, 0) is None:
            part[key] = value


def _cut_layers(part: Settings, most: int) -> None:
    """Keeps a layer of each kind, even if that makes more than `most`."""
    count = _first(part, _LAYERS)
    if count <= most:
        return
    numbered = [k for k in _keys(part, _LAYER_NUMBERS, (list,)) if k not in _BY_LAYER]
    listed = [k for k in _keys(part, r"\w+", (list,)) if len(part[k]) == count]
    listed = [key for key in listed if key not in numbered]
    kinds = [
        repr([part[key][i] for key in listed] + [i in part[key] for key in numbered])
        for i in range(count)
    ]
    kept = sorted({kinds.index(kind) for kind in kinds})[: 2 * most]
    kept = sorted(kept + [i for i in range(count) if i not in kept][: max(most - len(kept), 0)])
    for key in listed:
        part[key] = [part[key][i] for i in kept]
    for key in numbered:
        part[key] = [new for new, old in enumerate(kept) if old in part[key]]
    if overrides := {int(old): each for old, each in (part.get(_OVERRIDES) or {}).items()}:
        part[_OVERRIDES] = {new: overrides[old] for new, old in enumerate(kept) if old in overrides}
    _cap(part, _LAYERS, len(kept))


def _narrow(part: Settings, width: int, heads: int) -> None:
    _cap(part, _INNER_WIDTH, width * 11 // 4)  # no power of two, as in real models
    old_width, old_heads = _first(part, _WIDTH), _first(part, _HEADS)
    if old_width <= width:
        return
    old_head = _first(part, "head_dim") or old_width // max(old_heads, 1)
    heads = heads if old_heads > heads or old_heads == 3 else max(old_heads, 1)
    head = width * (part.get("expand", 1) if "num_heads" in part else 1) // heads  # as in Mamba 2
    for key in _keys(part, _KV_HEADS):
        part[key] = heads if part[key] == old_heads else min(part[key], max(heads // 2, 1))
    for key in _keys(part, _HEADS):
        part[key] = heads
    _cap_all(part, {f"{_WIDTH}|word_embed_proj_dim|lru_width": width, _HEAD_WIDTH: head})
    for overrides in (part.get(_OVERRIDES) or {}).values():
        _cap_all(overrides, {_HEAD_WIDTH: 2 * head, _KV_HEADS: 1})
    if "qk_nope_head_dim" in part:
        part["qk_head_dim"] = part["qk_nope_head_dim"] + part["qk_rope_head_dim"]
    if "mamba_n_heads" in part and _keys(part, "mamba_d_head"):
        _cap(part, "mamba_d_ssm", 2 * width)
        inner = part.get("mamba_d_ssm") or part["mamba_expand"] * width
        part["mamba_d_head"] = math.gcd(part["mamba_d_head"], inner // 4)
        part["mamba_n_heads"] = inner // part["mamba_d_head"]
    for rope in _rope_settings(part):
        _narrow_rope(rope, (_first(part, "head_dim") or head) / old_head)


def _rope_settings(part: Settings) -> list[Settings]:
    """There may be one for each kind of layer."""
    rope = part.get("rope_parameters") or {}
    return [each for each in rope.values() if isinstance(each, dict)] or [rope]


def _narrow_rope(rope: Settings, factor: float) -> None:
    for key in _keys(rope, "(short|long)_factor", (list,)):
        old, count = rope[key], round(len(rope[key]) * factor)
        rope[key] = [old[i * len(old) // count] for i in range(count)]
    if sections := rope.get("mrope_section"):
        rest = [max(round(each * factor), 1) for each in sections[1:]]
        rope["mrope_section"] = [round(sum(sections) * factor) - sum(rest), *rest]


def _move_special_tokens(settings: Settings, vocabulary: int) -> None:
    for _, part in parts(settings):
        for key in _keys(part, _TOKEN, (list,)):
            part[key] = part[key][0] if part[key] else None
    tokens = special_tokens(settings)
    free = (token for token in reversed(range(vocabulary)) if token not in tokens)
    moved = {token: next(free) for token in sorted(tokens) if token >= vocabulary}
    for _, part in parts(settings):
        for key in _keys(part, _TOKEN):
            part[key] = moved.get(part[key], part[key])
