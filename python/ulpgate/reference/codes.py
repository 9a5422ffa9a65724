"""Follows codes through a tape as it is written: 8-bit inputs, and what floats are rounded to."""

from typing import Any

import torch

from ulpgate.reference import native
from ulpgate.reference.tape import Step, Storage, Tape, Trait, View, is_code, is_float, is_fp8

_LASTING = Trait.AFTER_BYTES | Trait.AFTER_CHOICE
_OF_CODES = Trait.DISCRETE | Trait.PLACES | Trait.PACKED | Trait.NIBBLES | Trait.CRUMBS
_MATRIX_PRODUCTS = ("mm", "bmm", "addmm", "baddbmm")


def traits_of_input(dtype: torch.dtype) -> Trait:
    return Trait.AFTER_BYTES if dtype.itemsize == 1 and dtype != torch.bool else Trait.NONE


def limits_of(dtype: torch.dtype) -> tuple[float, float] | None:
    """Of a dtype of codes, but for masks and scales."""
    if not is_code(dtype) or dtype in (torch.bool, torch.float8_e8m0fnu):
        return None
    limits = torch.finfo(dtype) if is_float(dtype) else torch.iinfo(native.as_bytes(dtype))
    return float(limits.min), float(limits.max)


def _packing(step: Step) -> Trait:
    by: Any = step.named().get("other")
    if step.operator.name == "mul":
        by = {2: 1, 4: 2, 16: 4}.get(by) if type(by) in (int, float) else None
    if type(by) is not int or not (step.operator.shifts or step.operator.name == "mul"):
        return Trait.PACKED if step.operator.shifts else Trait.NONE
    width = Trait.CRUMBS if by % 4 else Trait.NIBBLES if by == 4 else Trait.NONE
    return width | (Trait.PACKED if step.operator.shifts or by > 1 else Trait.NONE)


def gives_places(step: Step, view: View) -> bool:
    """Whether that output is the indices of a selection."""
    outputs, operator = step.outputs(), step.operator
    is_indices = view is outputs[-1] and (len(outputs) == 2 or operator.name.startswith("arg"))
    return operator.selects and is_indices and operator.name != "aminmax"


def _traits(view: View) -> Trait:
    traits = view.storage.traits
    if is_fp8(view.dtype):
        traits |= Trait.FP8
    if view.storage.depends_on and is_code(view.dtype) and not is_code(view.storage.dtype):
        traits |= Trait.DISCRETE | Trait.AFTER_CHOICE  # a float's bits
    return traits


def pass_on_traits(step: Step) -> None:
    """Gives the step's outputs what follows from its operands'."""
    operator, read = step.operator, [] if step.operator.fills else step.operands
    decides = operator.makes_whole or step.quantises
    if not (decides or any(v.storage.traits or is_code(v.dtype) for v in read + step.outputs())):
        return
    selectors, every, moved, from_floats = step.selectors(), Trait.NONE, Trait.NONE, False
    for i, view in enumerate(read):
        every |= _traits(view)
        moved |= Trait.NONE if i in selectors else _traits(view)
        from_floats |= bool(view.storage.depends_on) and not is_code(view.dtype)
    keeps = operator.copies or operator.casts or operator.clamps or operator.kind == "scatter"
    scales = operator.name in ("mul", "div")
    packs = _packing(step)
    for view in step.outputs():
        traits = every & _LASTING
        if (keeps and not operator.clamps) or scales:
            traits |= moved & Trait.FP8
        if keeps or packs or is_code(view.dtype) or operator.kind == "addition":
            traits |= moved & _OF_CODES
        if is_code(view.dtype) and every & Trait.AFTER_CHOICE:
            traits |= Trait.DISCRETE | (every & Trait.PLACES)
        if from_floats and (decides or is_code(view.dtype)):
            traits |= Trait.DISCRETE | Trait.AFTER_CHOICE
        if gives_places(step, view) and (from_floats or not step.named().get("stable")):
            traits |= Trait.PLACES | Trait.DISCRETE | Trait.AFTER_CHOICE  # integers tie too
        if traits & Trait.DISCRETE:
            traits |= packs
        view.storage.traits |= traits


def are_among(views: list[View]) -> bool:
    """Arithmetic on codes, such as adding a zero point, is exact wherever its result fits."""
    return any(view.storage.traits & Trait.DISCRETE and is_float(view.dtype) for view in views)


def multiplies_fp8(step: Step) -> bool:
    """Whether a kernel may give this product to a tensor core as fp8."""
    factors = step.operands[-2:] if step.operator.name in _MATRIX_PRODUCTS else []
    return bool(factors) and all(_traits(view) & Trait.FP8 for view in factors)


def sort_of(result: object) -> int:
    """What a result of integers or 8-bit floats holds, as a ug_spread_sort."""
    traits = result.storage.traits if isinstance(result, View) else Trait.PLACES
    if traits & Trait.PACKED:
        in_nibbles = traits & (Trait.NIBBLES | Trait.CRUMBS) == Trait.NIBBLES
        return native.NIBBLES if in_nibbles else native.PACKED_CODES
    return native.PLACES if traits & Trait.PLACES else native.CODES


def narrow_to_results(tape: Tape) -> None:
    """A kernel may widen 8-bit inputs to the 16-bit dtype of its result, and compute in that."""
    narrow: dict[Storage, torch.dtype] = {
        view.storage: view.dtype
        for view in tape.results.values()
        if isinstance(view, View) and view.dtype in (torch.bfloat16, torch.float16)
    }
    for step in reversed(tape.steps) if narrow else ():
        for view in step.outputs():
            if view.storage in narrow and view.storage.traits & Trait.AFTER_BYTES:
                narrow |= {each.storage: narrow[view.storage] for each in step.operands}
                if step.is_wide and step.rounding:
                    step.is_wide = False
                    step.rounding = step.rounding.but(narrow=native.number_of(narrow[view.storage]))
                    step.shaken = {i: (what, step.rounding) for i, (what, _) in step.shaken.items()}
