"""Finds the elements of a reference's inputs on which no result depends, such as the pages of a
cache that no table names. It goes back through the tape, from what is needed to what that needs."""

import contextlib
import math

import torch

from ulpgate.checking import CannotRun
from ulpgate.reference import nests
from ulpgate.reference.replay import Replay, Shared
from ulpgate.reference.tape import (
    Operand,
    Step,
    Storage,
    Tape,
    Trait,
    View,
    flat_results,
    is_float,
    widened,
)


def may_take_another_path(tape: Tape) -> bool:
    """Whether something that floats decide reaches Python."""
    return any(
        view.storage.depends_on or view.storage.traits & Trait.AFTER_CHOICE
        for step in tape.steps
        for view in (step.operands if step.escapes else ())
    )


def _of_indices(step: Step, needed: torch.Tensor) -> dict[int, torch.Tensor | bool]:
    """An index is needed if some element that it fetches is."""
    name, indices = step.operator.name, {i: step.operands[i] for i in step.selectors()}
    if not needed.numel() or any(view.dtype.itemsize == 1 for view in indices.values()):
        return {}
    if name in ("gather", "take", "embedding"):
        first = 0
    elif name == "index_select":
        first = step.named()["dim"] % max(needed.dim(), 1)
    elif name == "index":  # their axes come first if they are not side by side
        axes = [axis for axis, each in enumerate(step.named()["indices"]) if each is not None]
        first = axes[0] if axes[-1] - axes[0] < len(axes) else 0
    else:
        return {}
    shape = torch.broadcast_shapes(*(view.shape for view in indices.values()))  # type: ignore[no-untyped-call]
    fetched = needed.reshape(needed.shape[:first].numel(), shape.numel(), -1).any(2).any(0)
    return {i: fetched.view(shape).sum_to_size(view.shape) > 0 for i, view in indices.items()}


class Needs:
    """Raises what a replay raises."""

    def __init__(self, tape: Tape, shared: Shared) -> None:
        self._tape, self._needed = tape, dict[Storage, torch.Tensor]()
        self._integers: dict[tuple[int, int], torch.Tensor] = {}
        self._replay = Replay(None, shared, self._keep_integers)
        self._replay.play(tape)

    def _keep_integers(self, replay: Replay, step: Step, number: int) -> None:
        for i, view in enumerate(step.operands):
            if not is_float(view.dtype) and any(is_float(v.dtype) for v in step.operands):
                self._integers[number, i] = replay.read(view).clone()

    def of(self, view: View) -> torch.Tensor:
        """Whether each element is needed."""
        storage = view.storage
        if storage not in self._needed:
            device = self._replay.place(storage.device)
            self._needed[storage] = torch.zeros(storage.size, dtype=torch.bool, device=device)
        if view.dtype.itemsize != storage.dtype.itemsize:
            self._needed[storage].fill_(True)
            return self._needed[storage].new_ones(view.shape)
        return self._needed[storage].as_strided(view.shape, view.strides, view.offset)

    def add(self, view: View, needed: torch.Tensor | bool) -> None:
        if needed is True:
            nests.without_repeats(self.of(view)).fill_(True)
        elif torch.is_tensor(needed) and not self.of(view).all():
            places = torch.arange(view.storage.size, device=needed.device)
            places = places.as_strided(view.shape, view.strides, view.offset)
            self._needed[view.storage][places[needed]] = True

    def go_back(self) -> None:
        """From what has been added, to the inputs."""
        for number, step in reversed(list(enumerate(self._tape.steps))):
            needed = [self.of(view).clone() for view in step.outputs()]
            for view in step.outputs():
                if view.dtype.itemsize == view.storage.dtype.itemsize:
                    nests.without_repeats(self.of(view)).fill_(False)
            if step.escapes or (any(map(torch.any, needed)) and not step.operator.fills):
                found = self._of_operands(step, number, needed)
                outs = flat_results(list(step.kwargs.values()))  # `out=` is only written
                found |= {i: False for i in outs if type(i) is Operand and i in step.written}
                for i, view in enumerate(step.operands):
                    self.add(view, found.get(i, True))

    def _of_operands(
        self, step: Step, number: int, needed: list[torch.Tensor]
    ) -> dict[int, torch.Tensor | bool]:
        """An operand that is left out is needed whole."""
        operator = step.operator
        if step.escapes or operator.selects or operator.name == "masked_scatter":
            return {}
        # Where rounding could choose other elements, those are needed too.
        may_differ = any(
            view.storage.traits & Trait.AFTER_CHOICE and not is_float(view.dtype)
            for view in step.operands
        )
        in_step = (operator.pointwise and (may_differ or not operator.copies)) or operator.casts
        if in_step and len(needed) == 1:
            overwritten = step.written if operator.overwrites else ()
            return {
                i: i not in overwritten and needed[0].sum_to_size(view.shape) > 0
                for i, view in enumerate(step.operands)
            }
        moves = operator.copies or operator.kind == "scatter"
        if may_differ or (all(map(torch.all, needed)) and not moves):
            return {}
        found = _of_indices(step, needed[0])
        with contextlib.suppress(CannotRun, RuntimeError, NotImplementedError):  # it has none
            found |= self._by_gradients(step, number, needed)
        return found

    def _by_gradients(
        self, step: Step, number: int, needed: list[torch.Tensor]
    ) -> dict[int, torch.Tensor | bool]:
        """A gradient of NaN reaches every element that a result is computed from."""
        device = needed[0].device
        leaves = {
            i: torch.ones(view.shape, dtype=widened(view.dtype), device=device, requires_grad=True)
            for i, view in enumerate(step.operands)
            if is_float(view.dtype)
        }
        if not leaves or not all(is_float(view.dtype) for view in step.outputs()):
            return {}
        with torch.enable_grad():
            given = [
                leaves[i].clone() if i in leaves else self._integers[number, i]
                for i in range(len(step.operands))
            ]
            returned = flat_results(self._replay.call(step, given))
        made = [t for t, view in zip(returned, step.results, strict=False) if type(view) is View]
        ends = made + [given[i] for i in step.written]
        upstream = [
            torch.zeros_like(end).masked_fill_(mask, math.nan)
            for end, mask in zip(ends, needed, strict=True)
        ]
        found = torch.autograd.grad(ends, list(leaves.values()), upstream, allow_unused=True)
        return {i: g is None or g.isnan() for i, g in zip(leaves, found, strict=True)}
