"""From what follows `hf:` to a small configuration, and the class that it is for."""

import copy
import difflib
import json
from pathlib import Path
from typing import Any

import transformers
from transformers.models.auto import modeling_auto
from transformers.models.auto.configuration_auto import CONFIG_MAPPING

from ulpgate.api import Unsupported
from ulpgate.converge.hf import shrinking
from ulpgate.converge.hf.shrinking import Settings, Size

_GROUPED = {"num_key_value_heads": 8}
_MULTIMODAL_ROPE = {"rope_type": "default", "rope_theta": 1e6, "mrope_section": [16, 24, 24]}
_HALF_MULTIMODAL_ROPE = _MULTIMODAL_ROPE | {
    "mrope_section": [8, 12, 12],
    "partial_rotary_factor": 0.5,
}
_LLAMA3_ROPE = {
    "rope_type": "llama3",
    "rope_theta": 5e5,
    "factor": 8.0,
    "low_freq_factor": 1.0,
    "high_freq_factor": 4.0,
    "original_max_position_embeddings": 64,
}
_QWEN_VL = {"text_config": {"rope_parameters": _MULTIMODAL_ROPE}}

# Where released models differ from the defaults of their class in a way that kernels meet.
_RELEASED: dict[str, Settings] = {
    "llama": {**_GROUPED, "rms_norm_eps": 1e-5, "rope_parameters": _LLAMA3_ROPE},
    "qwen2": _GROUPED,
    "qwen3": _GROUPED,
    "phi3": {"sliding_window": 2047},
    "gemma1": {"model_type": "gemma", "hidden_act": "gelu"},
    "gemma1.1": {"model_type": "gemma", "hidden_act": "gelu_pytorch_tanh"},
    "gemma3": {"vision_config": {"vision_use_head": False}},
    "qwen2_vl": _QWEN_VL,
    "glm4v": {"text_config": {"rope_parameters": _HALF_MULTIMODAL_ROPE}},
    "glm4v_moe": {"text_config": {"head_dim": 128, "rope_parameters": _HALF_MULTIMODAL_ROPE}},
    "qwen2_5_vl": _QWEN_VL,
    "qwen3_vl": _QWEN_VL,
    "qwen3_vl_moe": _QWEN_VL,
    "pixtral": {"hidden_act": "silu"},
    "bamba": {"attn_layer_indices": [9, 18, 27]},
    "hunyuan_v1_moe": {"num_experts": 64, "moe_topk": 8},
}
# These, with no head of their own, are trained in the model that they were released in.
_TOWERS: dict[str, Settings] = {
    "pixtral": {
        "model_type": "llava",
        "text_config": {"model_type": "mistral", "sliding_window": None},
        "vision_feature_select_strategy": "full",
    }
}
_HEADS = (
    modeling_auto.MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING_NAMES,
    modeling_auto.MODEL_FOR_CAUSAL_LM_MAPPING_NAMES,
    {"mllama_text_model": "MllamaForCausalLM"},
)


def shrunk(name: str, size: Size) -> Any:
    """`name` is a model_type, or the path of a config.json or of its folder."""
    given = _whole(_given(name))
    model_type = given.pop("model_type")
    if model_type not in CONFIG_MAPPING:
        near = difflib.get_close_matches(model_type, list(CONFIG_MAPPING.keys()), n=1)
        raise Unsupported(
            f'transformers {transformers.__version__} has no model_type "{model_type}"'
            + (f"; the nearest is {near[0]}" if near else "")
        )
    for key in ("quantization_config", "auto_map", "dtype", "torch_dtype"):
        given.pop(key, None)
    try:
        settings = CONFIG_MAPPING[model_type](**given).to_dict()
    except Exception as error:  # its checks raise errors of several libraries
        cause = " ".join(str(error).split())
        raise Unsupported(f"transformers refuses the configuration: {cause}") from error
    shrinking.shrink(settings, size)
    if isinstance(settings.get("vision_config"), dict):
        _join_vision_to_text(settings, size)
    return CONFIG_MAPPING[model_type](**settings)


def model_class(config: Any) -> Any:
    """One that is trained on next tokens, with images if it can take them."""
    for names in _HEADS:
        if config.model_type in names:
            return getattr(transformers, names[config.model_type])
    raise Unsupported(f"transformers has no causal language model of the type {config.model_type}")


def is_text_part(name: str) -> bool:
    """Whether it names only the language model of one that can take images."""
    return "text_config" in _whole(given := _given(name)) and given["model_type"].endswith("_text")


def patched_type(name: str, config: Any) -> str:
    """The model_type that a patch is asked for."""
    given = _given(name)["model_type"]
    return str(given if given in _TOWERS else config.model_type)


def _whole(given: Settings) -> Settings:
    """The model that a part with no head belongs to."""
    model_type = given["model_type"]
    if model_type in _TOWERS:
        return copy.deepcopy(_TOWERS[model_type]) | {"vision_config": given}
    whole = model_type.removesuffix("_text")
    if any(model_type in names for names in _HEADS) or whole not in _HEADS[0]:
        return given
    settings = _given(whole)
    return settings | {"text_config": settings.get("text_config", {}) | given}


def _given(name: str) -> Settings:
    path = Path(name) / "config.json" if Path(name).is_dir() else Path(name)
    if name in _RELEASED or name in CONFIG_MAPPING or not path.is_file():
        return {"model_type": name, **copy.deepcopy(_RELEASED.get(name, {}))}
    return dict(json.loads(path.read_text(encoding="utf-8-sig"), object_hook=_untagged))


def _untagged(value: Settings) -> Settings | float:
    """transformers saves an infinity as {"__float__": "Infinity"}."""
    return float(value["__float__"]) if list(value) == ["__float__"] else value


def _join_vision_to_text(settings: Settings, size: Size) -> None:
    """Mends the sizes that must agree with others, between the tower and the language model."""
    vision = settings["vision_config"]
    text_width = (settings.get("text_config") or settings)["hidden_size"]
    width = vision.get("hidden_size")
    if type(settings.get("vision_feature_layer")) is int:  # LLaVA, which leaves out the last layer
        settings["vision_feature_layer"] = -1
    if "out_hidden_size" in settings:  # Muse Glimmer
        settings["out_hidden_size"] = width * vision["merge_size"] ** 2
    if "out_hidden_size" in vision:
        vision["out_hidden_size"] = text_width
    elif "embed_dim" in vision:  # Qwen2-VL, whose hidden_size is that of the output
        vision["hidden_size"] = text_width
    if "intermediate_layers_indices" in vision:  # Mllama
        vision["vision_output_dim"] = width * (1 + len(vision["intermediate_layers_indices"]))
        vision |= {"max_num_tiles": 2, "supported_aspect_ratios": [[1, 1], [1, 2], [2, 1]]}
    if "pixel_shuffle_ratio" in vision:  # Llama 4
        vision["intermediate_size"] = round(width / vision["pixel_shuffle_ratio"] ** 2)
        for key in ("projector_input_dim", "projector_output_dim", "vision_output_dim"):
            vision[key] = text_width
    if "fullatt_block_indexes" in vision:  # Qwen2.5-VL
        vision["window_size"] = size.patches // 2 * vision["patch_size"]
    if "projection_dim" in settings:  # PaliGemma
        settings["projection_dim"] = vision["projection_dim"] = text_width
    if "mm_tokens_per_image" in settings:  # Gemma 3
        settings["mm_tokens_per_image"] = (vision["image_size"] // vision["patch_size"] // 2) ** 2
