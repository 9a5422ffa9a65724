"""A tape: the operators that a reference ran, forward and backward, over numbered storages.

A tensor is a view of a storage, so operators that only make views are not on it, and whatever is
written in place is seen by every alias.
"""

import dataclasses
import enum
import functools
import math
from types import NoneType
from typing import Any, NamedTuple

import torch

from ulpgate.reference.native import Rounding, as_bytes
from ulpgate.reference.operators import Operator

_SELECTORS = ("index", "indices", "mask", "condition", "repeats")
SEQUENCES = (list, tuple)  # `list | tuple` is made anew each time


class Trait(enum.IntFlag):
    """Where the values of a storage come from, as far as codes and choices go."""

    NONE = 0
    AFTER_BYTES = enum.auto()  # they depend on an input of 8-bit codes
    AFTER_CHOICE = enum.auto()  # they depend on a code, a mask or an index that floats decided
    DISCRETE = enum.auto()  # they are such codes, whatever dtype holds them
    PLACES = enum.auto()  # they are the indices that a selection gave, or made from those
    PACKED = enum.auto()  # several codes to an element
    NIBBLES = enum.auto()  # some were shifted by 4 bits
    CRUMBS = enum.auto()  # or by other than a multiple of 4
    FP8 = enum.auto()  # they are 8-bit floats, perhaps widened and scaled


@dataclasses.dataclass(eq=False, slots=True)
class Storage:
    dtype: torch.dtype
    device: torch.device
    size: int  # in elements
    source: torch.Tensor | None = None  # its first values, unless a step makes it
    depends_on: torch.dtype | None = None  # the narrowest of the float inputs that reach it
    is_unbounded: bool = False  # whether it has integers that noise may take out of their range
    traits: Trait = Trait.NONE
    is_written: bool = False
    accumulates: bool = False  # whether it is a wide input plus something that depends on less wide
    exponential: "Storage | None" = None  # the result of exp() that it is a copy of
    gated_by: "Storage | None" = None  # or that it is a product with
    is_gate: bool = False  # whether it is such a result, and something was added to the product
    last_use: int = -1  # the number of a step


class View(NamedTuple):
    storage: Storage
    dtype: torch.dtype
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    offset: int
    conjugated: bool
    negated: bool


class Operand(int):
    """Stands among a step's arguments for the operand of that number."""


class Constant(NamedTuple):
    """Stands there for a number that may be rounded to `dtype`."""

    value: float
    dtype: torch.dtype


@dataclasses.dataclass(slots=True)
class Step:
    op: Any
    operator: Operator
    args: list[Any]
    kwargs: dict[str, Any]
    operands: list[View]
    written: list[int]  # these and the next are numbers of operands
    results: list[Any]  # views of new storages; None for an alias; or values that Python got
    rounding: Rounding | None = None  # for the noise; it is set for ties too
    rounds: bool = False
    is_wide: bool = False  # whether it rounds to 32 bits or more in every tier
    # With its ug_shaken.
    shaken: dict[int, tuple[int, Rounding]] = dataclasses.field(default_factory=dict)
    addends: list[int] = dataclasses.field(default_factory=list)  # see steps.keep_sums_wide
    wide_rounding: Rounding | None = None
    tied: list[int] = dataclasses.field(default_factory=list)
    beside: int | None = None
    is_gate: bool = False  # whether it makes the gradient of a gate's logarithm
    may_trap: bool = False  # a sample's operand may be out of range
    limits: tuple[float, float] | None = None  # of the codes that it casts floats to
    quantises: torch.dtype | None = None  # a cast that is part of the function, and is really done

    def named(self) -> dict[str, Any]:
        """Its arguments, by name."""
        return dict(zip(self.operator.arguments, self.args, strict=False)) | self.kwargs

    def selectors(self) -> list[int]:
        """The operands that say where elements go, and are not themselves moved."""
        named = self.named()
        found = flat_results([named.get(name) for name in _SELECTORS])
        return [each for each in found if type(each) is Operand]

    def repeats_by(self) -> int:
        """The length of the integers that it makes floats of, or gathers them by, so that those
        repeat as the integers do; or 0. Labels pick one element from each row, and none twice."""
        operator, made = self.operator, self.outputs()
        if not (made and is_float(made[0].dtype)):
            return 0
        tables = (view for view in self.operands if view.dtype in (torch.int32, torch.int64))
        length = max((math.prod(view.shape) for view in tables), default=0)
        if not (operator.copies and operator.indexes):
            return length if operator.casts or operator.pointwise else 0
        source = self.operands[0].shape
        by_labels = len(source) > 1 and math.prod(made[0].shape) <= length < math.prod(source)
        return 0 if by_labels else length

    def read(self) -> list[View]:
        """Its operands, but for those that it only overwrites or takes a shape from."""
        if self.operator.fills:
            return []
        named = self.named()
        overwritten = [named.get("out"), named.get("self") if self.operator.overwrites else None]
        unread = [each for each in flat_results(overwritten) if type(each) is Operand]
        return [view for i, view in enumerate(self.operands) if i not in unread]

    def outputs(self) -> list[View]:
        """What it makes or writes."""
        made = [view for view in self.results if isinstance(view, View)]
        return made + [self.operands[i] for i in self.written]

    @property
    def escapes(self) -> bool:
        """Whether its results went to Python, as that of item() does."""
        return bool(self.results) and type(self.results[0]) not in (View, NoneType)


@dataclasses.dataclass
class Tape:
    steps: list[Step] = dataclasses.field(default_factory=list)
    inputs: dict[str, View] = dataclasses.field(default_factory=dict)
    results: dict[str, Any] = dataclasses.field(default_factory=dict)  # views, or plain values
    devices: set[torch.device] = dataclasses.field(default_factory=set)
    draws: str | None = None  # the first operator that drew random numbers
    has_wide_noise: bool = False  # whether a step has float32's noise even in the tier `eager`
    skips_gradients: bool = False  # of tensors that the reference closes over
    skips_writes: list[torch.Tensor] = dataclasses.field(default_factory=list)  # to such storages
    takes_pointers: bool = False  # so that some work may have been done unseen


@functools.cache
def is_float(dtype: torch.dtype) -> bool:
    return as_bytes(dtype).is_floating_point or dtype.is_complex


def is_fp8(dtype: torch.dtype) -> bool:
    return dtype.itemsize == 1 and is_float(dtype)


def is_code(dtype: torch.dtype) -> bool:
    """Whether values in it are chosen among few, and not measured."""
    return dtype.itemsize == 1 or not is_float(dtype)


@functools.cache
def widened(dtype: torch.dtype) -> torch.dtype:
    return torch.complex128 if dtype.is_complex else torch.float64 if is_float(dtype) else dtype


def reads_bits(view: View) -> bool:
    """Whether it takes the bits of a float for something else, or the reverse."""
    own, stored = view.dtype, view.storage.dtype
    if own == stored or not (is_float(own) or is_float(stored)):
        return False
    return not (is_float(own) and is_float(stored) and own.to_real() == stored.to_real())


def flat_results(value: Any) -> list[Any]:
    if isinstance(value, SEQUENCES):
        return [leaf for each in value for leaf in flat_results(each)]
    return [value]
