"""Turns a call of an operator into a step of a tape: what takes noise, and of which dtype.

A value has the noise of the narrowest input that it depends on, whatever dtype the reference holds
it in, since a kernel may store it so. One that depends on no 16-bit input, such as an angle of
rotation, has no 16-bit noise. Nor has the sum that updates a float32 input: see keep_sums_wide().
"""

import functools
from collections.abc import Container, Mapping
from typing import Any

import torch

from ulpgate.reference import codes, native, operators
from ulpgate.reference.tape import (
    SEQUENCES,
    Constant,
    Operand,
    Step,
    Tape,
    View,
    is_float,
    reads_bits,
)

_BY_WIDTH = [torch.bfloat16, torch.float16, torch.float32, torch.float64]


@functools.cache
def computed_in(dtype: torch.dtype) -> torch.dtype:
    """8-bit floats are exact codes, and say nothing of a kernel's arithmetic."""
    return torch.float32 if dtype.itemsize == 1 else dtype.to_real()


@functools.lru_cache(1024)
def _narrowest(*dtypes: torch.dtype | None) -> torch.dtype | None:
    return min((d for d in dtypes if d is not None), key=_BY_WIDTH.index, default=None)


def _loses_bits(source: torch.dtype, target: torch.dtype) -> bool:
    return source.itemsize > 1 and torch.promote_types(source.to_real(), target) != target


def complete(
    step: Step,
    named: Mapping[str, Any],
    tensors: list[tuple[str, torch.Tensor]],
    outputs: list[torch.Tensor],
    input_dtypes: Container[torch.dtype],
    backward: bool,
) -> None:
    """`tensors` are the operands, with their arguments' names; `outputs` were made or written."""
    operator = step.operator
    floats = {i: (n, t) for i, (n, t) in enumerate(tensors) if is_float(t.dtype) and n != "out"}
    inputs = [tensor for _, tensor in floats.values()]
    results = [tensor for tensor in outputs if is_float(tensor.dtype)]
    stored = _narrowest(*[computed_in(tensor.dtype) for tensor in results or inputs])
    if stored and stored.itemsize >= 4:
        addends = ((i, step.operands[i].storage) for i in operators.addends(operator, floats))
        step.addends = [i for i, s in addends if s.accumulates or s.depends_on == stored]
    depends_on = _propagate(step, floats)
    _make_template(step, named, stored)
    if stored is None:
        codes.pass_on_traits(step)
        return

    kind = operators.kind_of(operator, named, inputs) if results else None
    if operator.casts and results:
        source, target = tensors[-1][1].dtype, results[0].dtype
        # A cast to a dtype that an input has only stores a value, and a kernel may skip it.
        foreign = target.itemsize == 2 and target not in input_dtypes and not backward
        if source != target and (target.itemsize == 1 or (foreign and is_float(source))):
            step.quantises = target
        elif not is_float(source) or _loses_bits(source, stored):
            kind = "arithmetic"
    if operator.casts and is_float(tensors[-1][1].dtype) and len(outputs) == 1:
        step.limits = codes.limits_of(outputs[0].dtype)
    codes.pass_on_traits(step)
    if not backward:
        _find_gates(step)
    elif operator.name == "mul" and any(view.storage.is_gate for view in step.operands):
        node = torch._C._current_autograd_node()
        step.is_gate = node is not None and node.name() == "ExpBackward0"
        kind = "gate" if step.is_gate else kind
    if operator.selects and not named.get("stable"):
        step.tied = [i for i, (name, _) in floats.items() if name == "self"]
    elif operator.has_kink and not backward:
        step.tied = [i for i, (_, tensor) in floats.items() if tensor.requires_grad]
    for i, (_, tensor) in floats.items() if operator.pointwise else ():
        if not tensor.dim() and tensor.dtype.to_real().itemsize > stored.itemsize:  # as a constant
            step.shaken[i] = native.RESULT, native.rounding("arithmetic", stored, stored, False, 1)
    step.rounds = kind is not None
    if not step.rounds and not step.tied:
        return

    widest = torch.float64 if torch.float64 in input_dtypes else torch.float32
    narrow = _narrowest(stored, depends_on, widest)
    terms = operators.terms(operator, kind, named, inputs, results) if kind else 1
    step.is_wide = step.rounds and narrow is not None and narrow.itemsize > 2
    on_codes = kind in ("addition", "arithmetic") and codes.are_among(step.operands)
    of_inputs = bool(depends_on) and not on_codes
    step.rounding = native.rounding(kind or "arithmetic", stored, narrow, of_inputs, terms)
    if codes.multiplies_fp8(step):
        step.rounding = step.rounding.but(of_fp8=True)
    if operator.name == "mul" and len(inputs) == 2 and operators.is_outer(inputs, results[0]):
        step.rounding = step.rounding.but(is_outer=True)
    for i in operators.shaken_operands(operator, kind, floats):
        what = native.POSITION if floats[i][0] == "grid" else native.OPERAND
        step.shaken.setdefault(i, (what, step.rounding))
    if kind and step.addends and narrow != stored:
        step.wide_rounding = native.rounding(kind, stored, stored, True, terms)
    if len(results) == 1 and kind in ("addition", "cancelling", "scatter", "softmax"):
        sort = results[0].shape, results[0].is_complex()
        alike = [i for i, (_, t) in floats.items() if (t.shape, t.is_complex()) == sort]
        if kind == "addition":
            step.beside = next((i for i in reversed(alike) if i not in step.written), None)
        elif 0 in alike:
            step.beside = 0


def _find_gates(step: Step) -> None:
    """Marks the exp(g) of `state * exp(g) + update`. A chunked kernel has the gradient of g only as
    a difference such as q*dq - k*dk, so its error is that of those terms, however small it is."""
    name, operands = step.operator.name, [view.storage for view in step.operands]
    if name in ("add", "addcmul", "baddbmm"):
        for storage in operands:
            if gate := storage.gated_by or (storage.exponential if name == "addcmul" else None):
                gate.is_gate = True
    elif name in ("exp", "mul", "clone", "_to_copy"):
        made = step.outputs()[0].storage
        if name == "exp":
            made.exponential = made
        elif name != "mul":
            made.exponential, made.gated_by = operands[0].exponential, operands[0].gated_by
        elif len(operands) == 2:
            made.gated_by = operands[0].exponential or operands[1].exponential


def keep_sums_wide(tape: Tape) -> None:
    """A float32 weight that is updated by a bf16 gradient depends on that, but no kernel may round
    it to bf16: that noise would hide the whole update. Only what is added keeps the 16-bit noise.
    """
    wide = {view.storage for view in tape.results.values() if isinstance(view, View)}
    for step in reversed(tape.steps):
        if step.addends and any(view.storage in wide for view in step.outputs()):
            wide.update(step.operands[i].storage for i in step.addends)
            if step.wide_rounding is not None:
                step.rounding = step.wide_rounding
                for i in step.shaken.keys() & step.addends:
                    step.shaken[i] = native.OPERAND, step.wide_rounding


def _propagate(step: Step, floats: Container[int]) -> torch.dtype | None:
    """Passes on to the step's outputs what its operands depend on, and gives that."""
    read = [] if step.operator.fills else step.operands
    depends_on, unbounded = None, False
    for i, view in enumerate(read):
        unbounded |= view.storage.is_unbounded
        if i in floats:
            own = computed_in(view.dtype) if reads_bits(view) else view.storage.depends_on
            depends_on = _narrowest(depends_on, own)
    step.may_trap = step.operator.asserts or (unbounded and step.operator.indexes)
    unbounded |= bool(depends_on) and step.operator.counts
    for view in step.outputs():
        if is_float(view.dtype):
            view.storage.accumulates |= bool(step.addends)
            view.storage.depends_on = _narrowest(view.storage.depends_on, depends_on)
        elif view.dtype != torch.bool:
            view.storage.is_unbounded |= unbounded
    return depends_on


def _make_template(step: Step, named: Mapping[str, Any], stored: torch.dtype | None) -> None:
    """Replaces the tensors and constants among the step's arguments by what stands for them."""
    operator, numbers = step.operator, iter(range(len(step.operands)))

    def stand_in(name: str, value: Any) -> Any:
        if isinstance(value, torch.Tensor):
            return Operand(next(numbers))
        if isinstance(value, SEQUENCES):
            return [stand_in(name, each) for each in value]
        if name in ("half_to_float", "non_blocking"):
            return False
        if stored and name in operator.constants and type(value) in (int, float):
            held_by_all = abs(value) <= 256 and value % 1 == 0
            return value if held_by_all else Constant(value, stored)
        return value

    template = {name: stand_in(name, value) for name, value in named.items()}
    for name, value in operators.defaults_of_dtype(operator, stored).items():
        template[name] = value if template.get(name) is None else template[name]
    step.args = [template.pop(name) for name in operator.arguments[: len(step.args)]]
    step.kwargs = template
