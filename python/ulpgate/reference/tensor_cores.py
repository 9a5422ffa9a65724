"""Products of 8-bit floats. oracle/budget/spread_fp8.h says what tensor cores lose in them."""

import contextlib
import itertools
from collections.abc import Mapping
from typing import Any

import torch

from ulpgate.checking import CannotRun
from ulpgate.reference import native, nests
from ulpgate.reference.replay import Diverged, Replay, Shared
from ulpgate.reference.tape import Step, Storage, Tape, Trait, View, flat_results, is_fp8


class Losses:
    """A reference may scale its codes before it multiplies them, and a kernel does so afterwards.
    So beside an exact replay, this follows the codes as they would be with no scales."""

    def __init__(self, tape: Tape, on_cpu: bool) -> None:
        self._tape, self._on_cpu = tape, on_cpu
        self._codes: dict[Storage, torch.Tensor] = {}
        self._least: dict[Storage, float] = {}  # the least normal number of those codes' dtype
        # By the number of the step.
        self._factors: dict[int, tuple[list[torch.Tensor], list[float]]] | None = None
        self._losses: dict[tuple[int, int], torch.Tensor] = {}

    def __call__(self, noise: native.Noise, number: int) -> torch.Tensor | None:
        if self._factors is None:
            self._factors = {}
            with contextlib.suppress(Diverged):
                Replay(None, Shared(self._on_cpu), self._follow).play(self._tape)
            self._codes.clear()
        if number in self._factors and (noise.tier, number) not in self._losses:
            self._losses[noise.tier, number] = noise.fp8_loss(*self._factors[number])
        return self._losses.get((noise.tier, number))

    def _read(self, replay: Replay, view: View) -> torch.Tensor:
        codes = None if is_fp8(view.dtype) else self._codes.get(view.storage)
        if codes is None or view.dtype != view.storage.dtype:
            return replay.read(view)
        return codes.as_strided(view.shape, view.strides, view.offset)

    def _follow(self, replay: Replay, step: Step, number: int) -> None:
        assert self._factors is not None
        if step.rounding and step.rounding.of_fp8:
            views = step.operands[-2:]
            left, right = (self._read(replay, view).nan_to_num(0, 0, 0) for view in views)
            scaled = [replay.read(view).nan_to_num(0, 0, 0) for view in views]
            scales = _scales(scaled[0], left), _scales(scaled[1].mT, right.mT).mT
            self._factors[number] = [left, right, *scales], [self._least_in(v) for v in views]
        for view in step.outputs()[:1]:
            if view.storage.traits & Trait.FP8 and not is_fp8(view.storage.dtype):
                self._keep(view, self._unscaled(replay, step))
                self._least[view.storage] = max(map(self._least_in, step.operands))

    def _least_in(self, view: View) -> float:
        return (
            torch.finfo(view.dtype).tiny if is_fp8(view.dtype) else self._least.get(view.storage, 0)
        )

    def _unscaled(self, replay: Replay, step: Step) -> torch.Tensor:
        given = [self._read(replay, view) for view in step.operands]
        if step.operator.name in ("mul", "div"):  # a block's scale may be fp8 too
            has_codes = [
                bool(v.storage.traits & Trait.FP8) or is_fp8(v.dtype) for v in step.operands
            ]
            return max(itertools.compress(given, has_codes), key=torch.Tensor.numel)
        result: torch.Tensor = flat_results(replay.call(step, [each.clone() for each in given]))[0]
        return result

    def _keep(self, view: View, codes: torch.Tensor) -> None:
        if view.storage not in self._codes:
            self._codes[view.storage] = codes.new_zeros(view.storage.size)
        kept = self._codes[view.storage].as_strided(view.shape, view.strides, view.offset)
        nests.write(kept, codes.clone().expand(view.shape))


def _scales(scaled: torch.Tensor, codes: torch.Tensor) -> torch.Tensor:
    """One for each group along the last axis."""

    def sums(terms: torch.Tensor) -> torch.Tensor:
        padded = torch.nn.functional.pad(terms, (0, -terms.shape[-1] % native.FP8_GROUP))
        return torch.unflatten(padded, -1, (-1, native.FP8_GROUP)).sum(-1)

    return (sums(scaled * codes) / sums(codes * codes)).nan_to_num_(0, 0, 0)


def scaled_product(named: Mapping[str, Any]) -> torch.Tensor:
    """torch._scaled_mm in plain operators, for a scale to a tensor, to a row or to 128 terms."""
    a, b = named["self"], named["mat2"]
    scales = named["scale_a"], named["scale_b"]
    if any(scale.dtype != torch.float32 for scale in scales):
        raise CannotRun(
            "the reference's _scaled_mm has swizzled block scales, which have no float64 form: "
            "multiply the codes by their scales, and then use @"
        )
    result = _scaled(a, scales[0]) @ _scaled(b, scales[1])
    if named.get("bias") is not None:
        result = result + named["bias"]
    return result.to(named.get("out_dtype") or a.dtype)


def _scaled(codes: torch.Tensor, scale: torch.Tensor) -> torch.Tensor:
    for axis, size in enumerate(codes.shape if scale.numel() > 1 else ()):
        if scale.shape[axis] not in (1, size):
            scale = scale.index_select(axis, torch.arange(size, device=scale.device) // 128)
    return codes.float() * scale
