"""Finds a dimension along which a case can be repeated, to pass 2^31 elements."""

import contextlib
import math
from typing import Any

import torch

from ulpgate.reference.outline.drafts import Input
from ulpgate.reference.outline.sizes import Size
from ulpgate.reference.outline.study import Study
from ulpgate.target import repeats

_SHARE = 1e-3  # by which float32's sums may differ here; each case is checked again in float64
_ANYWHERE = ("any", "logits", "positive", "negative", "fractions", "labels", "integers", "lengths")


def inputs_with(study: Study, name: str) -> list[Input]:
    return [each for each in study.draft.inputs if each.shape[:1] == (Size.of(name),)]


def _is_only_rows(study: Study, name: str) -> bool:
    allowed, draft = study.bounds[name], study.draft
    if name in draft.numbers or not isinstance(allowed, range) or allowed[-1] < 2**30:
        return False
    rows = inputs_with(study, name)
    for each in draft.inputs:
        assert each.domain is not None
        others = [*each.shape[each in rows :], each.domain.of or Size(())]
        by_rows = len(each.shape) > 1 and each.domain.kind != "distinct"
        if any(name in size.names for size in others) or (
            each in rows and not by_rows and each.domain.kind not in _ANYWHERE
        ):
            return False
    return bool(rows)


def _results(study: Study, values: dict[str, Any]) -> dict[str, torch.Tensor]:
    found = {path: repeats.numbers_of(y) for path, y in study.prober.call(values).items()}
    return {path: numbers for path, numbers in found.items() if numbers is not None}


def _repeated_results(study: Study, name: str) -> dict[str, torch.Tensor] | None:
    """Those that have the rows; None unless each row of those depends on its own inputs alone."""

    def run(more: slice | None) -> dict[str, torch.Tensor]:
        values = study.prober.values(study.sizes)
        for each in inputs_with(study, name) if more else ():
            tensor = values[each.name]
            values[each.name] = torch.cat([tensor, tensor[more or slice(0)].expand_as(tensor)])
        return _results(study, values)

    once, twice, lopsided = run(None), run(slice(None)), run(slice(1))
    share, repeated = max(_SHARE, 4 * torch.finfo(study.prober.dtype).eps), {}
    for path, result in once.items():
        if (growth := repeats.growth_of(result, twice[path], share)) is None:
            return None
        if growth.repeated:
            if not repeats.are_close(
                lopsided[path][: len(result)], twice[path][: len(result)], share
            ):
                return None
            repeated[path] = result
    return repeated


def _lengths(study: Study, results: dict[str, torch.Tensor]) -> list[dict[str, Any]]:
    """Of those results that are longer by whole powers of the sizes."""
    powers: dict[str, dict[str, float]] = {path: {} for path, y in results.items() if y.numel()}
    for name, size in study.sizes.items():
        doubled = study.prober.results({**study.sizes, name: 2 * size}) or {}
        for path, each in powers.items():
            grown = doubled.get(path, results[path])
            each[name] = math.log2(max(grown.numel(), 1) / results[path].numel())
    return [
        {
            "powers": {name: int(power) for name, power in each.items() if power},
            "elements": results[path].numel()
            / math.prod(study.sizes[n] ** p for n, p in each.items()),
        }
        for path, each in powers.items()
        if all(power in (0, 1, 2) for power in each.values())
    ][:32]


def find(study: Study, kinds: dict[str, str]) -> dict[str, Any] | None:
    """As the outline has it. Rows and tokens are tried first."""
    for name in sorted(kinds, key=lambda name: kinds[name] != "batch"):
        with contextlib.suppress(Exception):
            if _is_only_rows(study, name) and (found := _repeated_results(study, name)) is not None:
                return {"dim": name, "outputs": _lengths(study, found)}
    return None
