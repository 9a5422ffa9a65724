"""The statements that make a call's tensors, laid out as they were in the trial."""

import math

import torch

from ulpgate.target.reproducer import text
from ulpgate.target.reproducer.finding import Finding, Given, unpacked
from ulpgate.target.reproducer.text import Line, Literals, Names

_MARGIN = 1 << 16  # elements on each side of a tensor
# What fills that, two bytes at a time: UG_GUARD, or a NaN of 8 bits.
_GUARD = "0x7FF1"
_FP8_GUARDS = {torch.float8_e4m3fn: "0x7F7F", torch.float8_e5m2: "0x7F7F"}
_FP8_GUARDS |= {torch.float8_e4m3fnuz: "-0x7F80", torch.float8_e5m2fnuz: "-0x7F80"}
_FP8_GUARDS |= {torch.float8_e8m0fnu: "-1"}


class Inputs:
    """`on_device` is whether the script has a variable `device`."""

    def __init__(self, finding: Finding, names: Names, literals: Literals, on_device: bool) -> None:
        self._finding, self._names, self._literals = finding, names, literals
        self._on_device = on_device
        self._forms: dict[str, tuple[object, ...]] = {}  # of the tensors that have been made
        self._spare = 0  # the most bytes that laid_out() needs beside a tensor's own
        self._has_fp8 = False

    def leaf(self, given: Given) -> str:
        """The variable to ask autograd about."""
        return self._names[f"{given.name}_leaf" if _is_activation(given) else given.name]

    def make(self, given: Given) -> list[Line]:
        """A tensor with the form of an earlier one is that one, with new values."""
        name, value, lines = self._names[given.name], self._value(given), []
        form = given.dtype, given.values.shape, given.strides, given.offset, given.needs_gradient
        is_old = self._forms.get(name) == (*form, given.repeats) and not given.vast
        self._forms[name] = (*form, given.repeats)
        if _is_activation(given):
            why = "the kernel may write to a copy of it"
            lines, value = [Line(f"{self.leaf(given)} = {value}.requires_grad_()", why)], ""
        if is_old:
            part = f"[{', '.join(':' if s else ':1' for s in given.strides)}]" * _is_wide(given)
            code = f"{name}.detach(){part}.copy_({value or self.leaf(given)})"
            return [*lines, Line(code if value else f"{name} = {code}", "in the same memory")]
        if given.vast:
            code = f"repro_launching.moved_apart({value or self.leaf(given) + '.detach()'}, "
            code += f"{given.vast[0]}, {given.vast[1]})"
            code += "" if value else f".copy_({self.leaf(given)})"
        elif self._is_laid_out(given):
            code = self._laid_out(given, value or self.leaf(given))
        else:
            code = value or f"{self.leaf(given)}.clone()"
        code += ".requires_grad_()" * bool(value and given.needs_gradient)
        return [*lines, Line(f"{name} = {code}")]

    def helpers(self) -> list[Line]:
        """For the tensors that have been made so far."""
        if not self._spare:
            return []
        size = f"x.nbytes // 8 * 4 + 2**{math.ceil(math.log2(self._spare / 2))}"
        fill, parameter = ("around", f", around={_GUARD}") if self._has_fp8 else (_GUARD, "")
        place = f"x.shape, strides or x.stride(), 2**{_MARGIN.bit_length() - 1} + offset"
        body = [
            f"memory = torch.full(({size},), {fill}, dtype=torch.int16, device=x.device)",
            f"return memory.view(x.dtype).as_strided({place}).detach().copy_(x)",
        ]
        header = f"def laid_out(x, strides=None, offset=0{parameter})"
        return [Line(header, "amid NaNs, so that a stray access shows", list(map(Line, body)))]

    def _value(self, given: Given) -> str:
        values, dtype = given.values, unpacked(given.dtype)
        if _is_wide(given):
            values = values[tuple(slice(None if stride else 1) for stride in given.strides)]
        own = self._finding.own
        on_device = self._on_device and not (own and given.name in own.draft.plan["on_host"])
        is_usual = dtype == torch.get_default_dtype() == torch.float32 or dtype == torch.int64
        device = ", device=device" if on_device else ""
        device = device or ', device="cpu"' * (torch.get_default_device().type != "cpu")
        literal = None
        if text.may_be_literal(values):
            words = text.words_for(values, dtype)
            literal = f"torch.tensor({text.nested(words, values.shape)}"
            if values.dim() and dtype.itemsize > 1 and {*words} in ({"0.0"}, {"1.0"}):
                function = "zeros" if words[0] == "0.0" else "ones"
                literal = f"torch.{function}({', '.join(map(str, values.shape))}"
            literal += f"{f', dtype={dtype}' * (not is_usual)}{device})"
        stored = values.to(dtype, copy=True, memory_format=torch.contiguous_format)
        copied = ".to(device, copy=True)" if on_device else ".clone()"
        code = self._literals.add(given.name, stored, literal, copied)
        if given.repeats > 1:
            code += f".repeat({given.repeats}{', 1' * (values.dim() - 1)})"
        return code + f".view({given.dtype})" * (dtype != given.dtype)

    def _is_laid_out(self, given: Given) -> bool:
        """A stray read of a float gives NaN in a trial, and one of an integer any value."""
        if given.repeats > 1:
            return self._finding.kind == "out_of_bounds"
        is_integer = not unpacked(given.dtype).is_floating_point
        is_plain = given.strides == _contiguous(given) and not given.offset
        return is_integer or not is_plain or self._finding.may_be_of_memory

    def _laid_out(self, given: Given, value: str) -> str:
        shape = tuple(given.values.shape)
        span = sum((size - 1) * stride for size, stride in zip(shape, given.strides, strict=True))
        self._spare = max(
            self._spare, (2 * _MARGIN + given.offset + span + 8) * given.dtype.itemsize
        )
        self._has_fp8 |= given.dtype in _FP8_GUARDS
        is_strided = given.repeats == 1 and given.strides != _contiguous(given)
        how = f", strides={given.strides}" * is_strided + f", offset={given.offset}" * bool(
            given.offset
        )
        how += f", around={_FP8_GUARDS[given.dtype]}" if given.dtype in _FP8_GUARDS else ""
        return f"laid_out({value}{how})" + f".expand({shape})" * _is_wide(given)


def _contiguous(given: Given) -> tuple[int, ...]:
    shape = given.values.shape
    return tuple(math.prod(shape[axis + 1 :]) for axis in range(len(shape)))


def _is_wide(given: Given) -> bool:
    """Whether it is broadcast: wider than its memory."""
    pairs = zip(given.values.shape, given.strides, strict=True)
    return any(size > 1 and not stride for size, stride in pairs)


def _is_activation(given: Given) -> bool:
    """Autograd does not let a kernel write to a leaf."""
    return given.clobbered and given.needs_gradient and not _is_wide(given)
