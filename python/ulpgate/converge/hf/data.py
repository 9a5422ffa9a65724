"""Batches that a model can learn from: a noisy chain of tokens, which an image may start."""

import hashlib
import inspect
from typing import Any

import torch

from ulpgate.api import Unsupported
from ulpgate.converge.hf import shrinking
from ulpgate.converge.hf.shrinking import Size
from ulpgate.wire import Tensors

IGNORED = -100
_FOLLOWS = 0.8  # the share of tokens that the one before them determines
_KINDS_OF_IMAGE = 4


def generator(seed: int, *names: object) -> torch.Generator:
    digest = hashlib.blake2b(repr((seed, *names)).encode(), digest_size=7).digest()
    return torch.Generator().manual_seed(int.from_bytes(digest, "little"))


def sees(model: Any) -> bool:
    return getattr(model.config, "vision_config", None) is not None


def batches(
    model: Any, size: Size, seed: int, count: int, with_images: bool = True
) -> list[Tensors]:
    """Arguments for the model, which is in float32 on the CPU. All rows begin with one token."""
    text = model.config.get_text_config()
    special = shrinking.special_tokens(model.config.to_dict())
    *ordinary, first = (token for token in range(text.vocab_size) if token not in special)
    words = torch.tensor(ordinary)
    frequency = 1 / torch.arange(1.0, len(words) + 1)  # Zipf's law

    def draw(source: torch.Generator, *shape: int) -> torch.Tensor:
        number = torch.Size(shape).numel()
        return torch.multinomial(frequency, number, True, generator=source).view(shape)

    successor = draw(generator(seed, "successors"), len(words))
    images = _Images(model, size, seed) if with_images and sees(model) else None
    start = images.end if images else 1
    positions = max(size.positions, start + size.positions // 2)
    if (reach := getattr(text, "max_position_embeddings", None) or 0) > 0:
        positions = min(positions, reach)
    if positions < start + 3:
        raise Unsupported(f"{positions} positions leave no room for text to learn from")

    made = []
    for step in range(count):
        source = generator(seed, "batch", step)
        chain = draw(source, size.batch, positions)
        follows = torch.rand(chain.shape, generator=source) < _FOLLOWS
        for at in range(start + 1, positions):
            chain[:, at] = torch.where(follows[:, at], successor[chain[:, at - 1]], chain[:, at])
        tokens = words[chain]
        tokens[:, 0] = first
        batch = images.put_in(tokens, chain[:, start], source) if images else {}
        # As a prompt is in fine-tuning, each row's beginning is left out of the loss.
        prompt = start + torch.randint(1 + positions // 4, (size.batch, 1), generator=source)
        labels = tokens.masked_fill(torch.arange(positions) < prompt, IGNORED)
        made.append({"input_ids": tokens, "labels": labels, **batch})
    return made


class _Images:
    """One image for each row, in the form that the model's processor would give it."""

    def __init__(self, model: Any, size: Size, seed: int) -> None:
        vision, rows = model.config.vision_config, size.batch
        self._takes = inspect.signature(model.forward).parameters
        self._token = getattr(model.config, "image_token_id", None)
        self._fixed: Tensors = {}
        if "pixel_values" not in self._takes or self._token is None:
            raise Unsupported("it takes no pixel_values, or has no image token")
        if "image_grid_thw" in self._takes:  # a list of patches
            depth = 3 * _either(vision, "temporal_patch_size", "patch_temporal")
            shape: tuple[int, ...] = (size.patches**2, depth * vision.patch_size**2)
            self._fixed["image_grid_thw"] = torch.tensor([[1, size.patches, size.patches]] * rows)
            count = (size.patches // _either(vision, "spatial_merge_size", "merge_size")) ** 2
        elif "aspect_ratio_ids" in self._takes:  # tiles, reached by cross-attention
            shape = (1, vision.max_num_tiles, 3, vision.image_size, vision.image_size)
            self._fixed["aspect_ratio_ids"] = torch.full((rows, 1), 2)
            self._fixed["aspect_ratio_mask"] = torch.ones(rows, *shape[:2], dtype=torch.int64)
            count = 1
        else:
            sides = torch.tensor(vision.image_size).expand(2)
            shape = (*[1] * ("pixel_attention_mask" in self._takes), 3, *sides.tolist())
            if _requires(model, "image_sizes") or vision.model_type == "pixtral":
                self._fixed["image_sizes"] = sides.repeat(rows, 1)
            count = _count_tokens(model, torch.ones(rows, *shape), self._fixed) // rows
        self.end = 1 + count
        self._kinds = torch.randn(_KINDS_OF_IMAGE, *shape, generator=generator(seed, "images"))

    def put_in(self, tokens: torch.Tensor, shown: torch.Tensor, source: torch.Generator) -> Tensors:
        """Each image is a noisy picture of the word that follows it."""
        assert self._token is not None
        tokens[:, 1 : self.end] = self._token
        pixels = self._kinds[shown % _KINDS_OF_IMAGE]
        pixels = pixels + 0.5 * torch.randn(pixels.shape, generator=source)
        batch = {
            "pixel_values": pixels.flatten(0, 1) if "image_grid_thw" in self._fixed else pixels
        }
        for name in ("token_type_ids", "mm_token_type_ids"):
            if name in self._takes:
                batch[name] = (tokens == self._token).long()
        if "cross_attention_mask" in self._takes:
            tiles = self._fixed["aspect_ratio_mask"][:, None].repeat(1, tokens.shape[1], 1, 1)
            tiles[:, 0] = 0
            batch["cross_attention_mask"] = tiles
        return batch | self._fixed


def _either(config: Any, *keys: str) -> int:
    return next((int(getattr(config, key)) for key in keys if hasattr(config, key)), 1)


def _requires(model: Any, name: str) -> bool:
    parameter = inspect.signature(model.get_image_features).parameters.get(name)
    return parameter is not None and parameter.default is parameter.empty


def _count_tokens(model: Any, images: torch.Tensor, more: dict[str, Any]) -> int:
    """How many places in the text the images take."""
    if _requires(model, "vision_feature_select_strategy"):
        more = more | {"vision_feature_select_strategy": "default"}
    with torch.no_grad():
        output = model.get_image_features(images, return_dict=True, **more)
    features = output.last_hidden_state if output.pooler_output is None else output.pooler_output
    return sum(each[..., 0].numel() for each in features)
