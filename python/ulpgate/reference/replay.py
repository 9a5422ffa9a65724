"""Runs a tape in float64: exactly, or as one sample with a tier's noise."""

import contextlib
import dataclasses
import math
from collections.abc import Callable, Iterator
from typing import Any

import torch

from ulpgate.checking import CannotRun
from ulpgate.defaults import default_dtype
from ulpgate.errors import describe, is_out_of_memory
from ulpgate.reference import native, nests
from ulpgate.reference.tape import (
    Constant,
    Operand,
    Step,
    Storage,
    Tape,
    View,
    flat_results,
    is_float,
    reads_bits,
    widened,
)

_CPU = torch.device("cpu")
_PLACES = 1 << 16  # for the noise of each step


class Diverged(Exception):
    """With these values the reference would have taken another path than the tape's."""


class Unfinished(CannotRun):
    """An operator raised."""


@contextlib.contextmanager
def _in_float64() -> Iterator[None]:
    """Such as the quotient of two integers takes the default dtype."""
    with default_dtype(torch.float64), torch.no_grad():
        yield


def _is_dense(tensor: torch.Tensor) -> bool:
    """Whether its elements are all of a stretch of memory, once each, and mean what they say."""
    if tensor.is_conj() or tensor.is_neg():
        return False
    if tensor.is_contiguous():
        return True
    expected = 1
    for stride, size in sorted(zip(tensor.stride(), tensor.shape, strict=True)):
        if size != 1 and stride != expected:
            return False
        expected *= size
    return True


def _in_some_form(op: Any, args: list[Any], kwargs: dict[str, Any]) -> Any:
    """An operator that has no kernel for float64, or for this device, may have a formula."""
    try:
        return op(*args, **kwargs)
    except NotImplementedError:
        if op not in torch._decomp.decomposition_table:
            raise
        return torch._decomp.decomposition_table[op](*args, **kwargs)


def _same(a: object, b: object) -> bool:
    return a == b or (a != a and b != b)


@dataclasses.dataclass
class Shared:
    """By all the replays of one tape."""

    on_cpu: bool
    gate_size: float = 0  # of the terms that may cancel in the gradient of a gate
    fp8_loss: Callable[[native.Noise, int], torch.Tensor | None] = lambda *_: None  # in that step
    # Widened, if no step writes them.
    inputs: dict[Storage, torch.Tensor] = dataclasses.field(default_factory=dict)


Watcher = Callable[["Replay", Step, int], None]


class Replay:
    """`watcher` is called after each step, with its number, and may read and write its tensors."""

    def __init__(
        self, sample: native.Sample | None, shared: Shared, watcher: Watcher | None = None
    ) -> None:
        self._shared, self._watcher = shared, watcher
        self._noise = None if sample is None else native.Noise(sample)
        self._inputs = {} if self._noise and self._noise.breaks_ties else shared.inputs
        # Each storage's values, and the view that they have the layout of.
        self._values: dict[Storage, tuple[torch.Tensor, View | None]] = {}
        self._following = False

    def play(self, tape: Tape) -> dict[str, Any]:
        """Raises Diverged."""
        with _in_float64():
            for number, step in enumerate(tape.steps):
                returned = self._run(step, number)
                if step.escapes and not all(map(_same, flat_results(returned), step.results)):
                    raise Diverged
                del returned
                for view in (*step.operands, *step.results):
                    if type(view) is View and view.storage.last_use == number:
                        self.forget(view.storage)
        return self.results(tape)

    def run(self, step: Step, number: int) -> Any:
        """One step of a tape that is still being written."""
        self._following = True
        with _in_float64():
            return self._run(step, number)

    def results(self, tape: Tape) -> dict[str, Any]:
        return {n: self.read(v) if type(v) is View else v for n, v in tape.results.items()}

    def forget(self, storage: Storage) -> None:
        self._values.pop(storage, None)

    def place(self, device: torch.device) -> torch.device:
        """Where tensors of that device are replayed."""
        return _CPU if self._shared.on_cpu else device

    def _blank(self, storage: Storage) -> torch.Tensor:
        """What was never written decides nothing."""
        fill = math.nan if is_float(storage.dtype) else 0
        dtype, device = widened(storage.dtype), self.place(storage.device)
        return torch.full((storage.size,), fill, dtype=dtype, device=device)

    def _load(self, storage: Storage) -> tuple[torch.Tensor, None]:
        values = self._inputs.get(storage)
        if values is None:
            assert storage.source is not None
            values = storage.source.to(
                self.place(storage.device), widened(storage.dtype), copy=True
            )
            if not storage.is_written and not self._following:
                self._inputs[storage] = values
        self._values[storage] = values, None
        return values, None

    def read(self, view: View) -> torch.Tensor:
        storage = view.storage
        values, layout = self._values.get(storage) or self._load(storage)
        if view == layout:
            return values
        held = values.untyped_storage().nbytes() // values.element_size()
        if held < storage.size:  # it was resized
            grown = self._blank(storage)
            grown[:held] = values.as_strided((held,), (1,), 0)
            values, held = grown, storage.size
            self._values[storage] = values, None
        if view.dtype != storage.dtype:
            values = values.as_strided((held,), (1,), 0)
            real, wanted = storage.dtype, view.dtype
            if not reads_bits(view):
                real, wanted = widened(real), widened(wanted)
            whole = held - held % max(wanted.itemsize // real.itemsize, 1)
            values = values[:whole].to(real).view(wanted).to(widened(view.dtype))
        values = values.as_strided(view.shape, view.strides, view.offset)
        values = values.conj() if view.conjugated else values
        return torch._neg_view(values) if view.negated else values

    def _keep(self, step: Step, view: View, values: torch.Tensor) -> torch.Tensor:
        """Gives a result the layout that it had on the tape, which later views rely on."""
        storage = view.storage
        if values.shape != view.shape:
            if step.operator.shaped_by_values and self._following:
                raise Unfinished(
                    f"the shape of the reference's {step.op} depends on how its floats round: "
                    "give it integers, or the result of a comparison"
                )
            if step.operator.shaped_by_values:
                raise Diverged
            self._values[storage] = values, view  # a workspace, which differs between devices
            return values
        alone = storage not in self._values and values.numel() == storage.size
        if values.dtype is not widened(view.dtype) or values._is_zerotensor():
            values = nests.with_memory(values).to(widened(view.dtype))
        layout = values.stride(), values.storage_offset(), values.is_conj()
        if alone and layout == (view.strides, 0, False) and not view.conjugated:
            self._values[storage] = values, view
            return values
        if storage not in self._values:
            self._values[storage] = self._blank(storage), None
        kept = self.read(view)
        nests.write(kept, values)
        return kept

    def _filled(self, value: Any, operands: list[torch.Tensor]) -> Any:
        kind = type(value)
        if kind is Operand:
            return operands[value]
        if kind is list:
            return [self._filled(each, operands) for each in value]
        if kind is Constant:
            if self._noise is None:
                return value.value
            return type(value.value)(self._noise.constant(value.dtype, value.value))
        if kind is torch.dtype:
            return widened(value)
        return self.place(value) if kind is torch.device else value

    def call(self, step: Step, operands: list[torch.Tensor]) -> Any:
        """The step's operator, on these tensors."""
        args = [operands[a] if type(a) is Operand else self._filled(a, operands) for a in step.args]
        kwargs = step.kwargs and {n: self._filled(v, operands) for n, v in step.kwargs.items()}
        try:
            return _in_some_form(step.op, args, kwargs)
        except Exception as error:
            if is_out_of_memory(error):
                raise
            what = "has no float64 form, or fails in it" if self._noise is None else "fails"
            raise Unfinished(f"the reference's {step.op} {what}: {describe(error)}") from error

    def _run(self, step: Step, number: int) -> Any:
        operands = [self.read(view) for view in step.operands]
        beside = self._shake_operands(step, number, operands) if self._noise else None
        returned = self.call(step, operands)
        outputs = [operands[i] for i in step.written]
        for view, values in zip(step.results, flat_results(returned), strict=False):
            if type(view) is View and values is not None:
                outputs.append(self._keep(step, view, values))
        if step.operator.leaves_unset:
            outputs[0].fill_(math.nan if is_float(outputs[0].dtype) else 0)
        if step.quantises:
            outputs[0].copy_(outputs[0].to(step.quantises))
        if self._noise and step.rounds and (rounding := step.rounding):
            rounding = rounding.but(size=self._shared.gate_size) if step.is_gate else rounding
            for i, values in enumerate(outputs):
                if is_float(values.dtype):
                    self._shake(rounding, native.RESULT, number * _PLACES + i, values, beside)
        for i in step.written:
            self._write_back(step.operands[i], operands[i])
        if self._watcher:
            self._watcher(self, step, number)
        return returned

    def _write_back(self, view: View, values: torch.Tensor) -> None:
        """A view that takes bytes for floats, or fp8 for bytes, was read into a copy."""
        if reads_bits(view):
            dtype, size = view.storage.dtype, view.storage.size
            size -= size % max(view.dtype.itemsize // dtype.itemsize, 1)
            stored = self.read(View(view.storage, dtype, (size,), (1,), 0, False, False))
            real = stored.to(dtype)
            real.view(view.dtype).as_strided(view.shape, view.strides, view.offset).copy_(values)
            stored.copy_(real)

    def _shake_operands(
        self, step: Step, number: int, operands: list[torch.Tensor]
    ) -> torch.Tensor | None:
        """Gives the tensor that goes beside the result."""
        assert self._noise is not None
        if self._noise.breaks_ties:
            for i in step.tied:  # for good, so that the backward pass makes the same choice
                values = operands[i].conj() if operands[i].is_conj() else operands[i]
                spanned = values.as_strided((nests.span(values),), (1,))
                self._shake(step.rounding, native.TIE, number * _PLACES + i, spanned)
        if step.limits:  # noise may not wrap the largest code round, or make it NaN
            values, (least, most) = operands[-1], step.limits
            within = values.clamp(least, most)
            operands[-1] = within.where((values - within).abs() < most / 8, values)
        beside = None if step.beside is None else operands[step.beside]
        if beside is not None and step.beside in step.written:
            beside = beside.clone()
        if step.rounding and step.rounding.of_fp8:
            beside = self._shared.fp8_loss(self._noise, number)
        for i, (what, rounding) in step.shaken.items():
            values, place = operands[i], number * _PLACES + i
            if i in step.written:
                self._shake(rounding, what, place, values)
            elif _is_dense(values):
                operands[i] = values.new_empty_strided(values.shape, values.stride())
                self._noise.shake(rounding, what, place, operands[i], values)
            else:
                operands[i] = values.clone()
                self._shake(rounding, what, place, operands[i])
        return beside

    def _shake(
        self,
        rounding: native.Rounding | None,
        what: int,
        place: int,
        values: torch.Tensor,
        beside: torch.Tensor | None = None,
    ) -> None:
        assert self._noise is not None and rounding is not None
        dense = values if _is_dense(values) else nests.without_repeats(values).clone()
        if beside is not None and (beside.shape, beside.device) != (dense.shape, dense.device):
            beside = None
        if beside is not None and (beside.stride() != dense.stride() or not _is_dense(beside)):
            beside = dense.new_empty_strided(dense.shape, dense.stride()).copy_(beside)
        self._noise.shake(rounding, what, place, dense, dense, beside)
        if dense is not values:
            nests.without_repeats(values).copy_(dense)
