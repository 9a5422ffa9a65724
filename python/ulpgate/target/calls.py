"""forward, backward and release for an op of the catalogue: a ug_call in, torch tensors out."""

import contextlib
import itertools
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import torch

from ulpgate.api import Declaration, Unsupported
from ulpgate.target import abi, dlpack, poison
from ulpgate.target.devices import Cpu, check_tails
from ulpgate.triton import preparing

_HALVES = [dtype for dtype in dlpack.CASE_DTYPES.values() if dtype.itemsize == 2]


@dataclass
class _Context:
    leaves: dict[bytes, torch.Tensor] = field(default_factory=dict)  # by their gradients' names
    outputs: list[torch.Tensor] = field(default_factory=list)
    lent: list[object] = field(default_factory=list)  # what C's pointers lead to


class Writable(torch.autograd.Function):
    """A leaf's memory as an activation, which autograd lets a kernel change in place."""

    @staticmethod
    def forward(ctx: Any, leaf: torch.Tensor) -> torch.Tensor:
        ctx.set_materialize_grads(False)  # or a missing gradient would arrive as zeros
        return leaf.detach()

    @staticmethod
    def backward(ctx: Any, gradient: torch.Tensor | None) -> torch.Tensor | None:
        return gradient


class Caller:
    """No exception may leave these methods: ctypes would print it and return an undefined value."""

    def __init__(self, declaration: Declaration, options: list[str], device: Cpu) -> None:
        self._declaration, self._options, self._device = declaration, options, device
        self._on_cpu = device.torch.type == "cpu"
        self._contexts: dict[int, _Context] = {}
        self._handles = itertools.count(1)

    def forward(self, call: Any, handle: Any) -> int:
        try:
            handle[0] = key = next(self._handles)
            self._contexts[key] = _Context()
            if not torch.is_grad_enabled():  # an earlier call may have left it off
                torch.set_grad_enabled(True)
            self._forward(call.contents, self._contexts[key])
        except BaseException as error:
            return self._device.report(error, call.contents.message)
        return abi.DONE

    def backward(self, call: Any, handle: int) -> int:
        try:
            self._backward(call.contents, self._contexts[handle])
        except BaseException as error:
            return self._device.report(error, call.contents.message)
        return abi.DONE

    def release(self, handle: int) -> None:
        self._contexts.pop(handle, None)

    def _forward(self, call: abi.Call, context: _Context) -> None:
        declared = self._declaration
        tensors: list[torch.Tensor] = []
        options: dict[str, object] = dict.fromkeys(self._options)  # an absent tensor stays None
        slots = []
        for argument in each(call.arguments):
            if argument.role == abi.ROLE_OUTPUT:
                slots.append(argument)
            elif argument.role == abi.ROLE_INPUT:
                name, tensor = argument.name.decode(), dlpack.borrow(argument.tensor)
                if argument.flags & abi.ARGUMENT_NEEDS_GRADIENT:
                    context.leaves[b"grad_" + argument.name] = tensor.requires_grad_()
                    if name in declared.clobbers:
                        tensor = Writable.apply(tensor)
                if argument.flags & abi.ARGUMENT_OPTIONAL:
                    options[name] = tensor
                else:
                    tensors.append(tensor)
        settings = settings_of(call)
        options |= {name: value for name, value in settings.items() if name in options}

        if declared.supports is not None and not declared.supports(*tensors, **options):
            raise Unsupported("`supports` declined it")
        if not self._on_cpu:
            poison.prime_cache(tensors)
        # The case's dtype: under autocast the parameters are wider, and labels are integers.
        dtype = next((t.dtype for t in tensors if t.dtype in _HALVES), torch.float32)
        with self._autocast(dtype) if settings.get("autocast") else contextlib.nullcontext():
            returned = declared.function(*tensors, **options)
        preparing.decline_if_faulty(dtype)

        results = list(returned) if isinstance(returned, tuple | list) else [returned]
        if len(results) != len(slots):
            names = ", ".join(slot.name.decode() for slot in slots)
            raise TypeError(
                f"the kernel returned {len(results)} results, and {declared.op} has "
                f"{len(slots)}: {names}"
            )
        for slot, result in zip(slots, results, strict=True):
            self._hand_over(result, slot, context)
        context.outputs = results
        check_tails({slot.name.decode(): y for slot, y in zip(slots, results, strict=True)})

    def _autocast(self, dtype: torch.dtype) -> torch.autocast:
        return torch.autocast(self._device.torch.type, dtype, enabled=dtype != torch.float32)

    def _backward(self, call: abi.Call, context: _Context) -> None:
        slots, arriving = [], []
        for argument in each(call.arguments):
            if argument.role == abi.ROLE_GRADIENT:
                slots.append(argument)
            elif argument.role == abi.ROLE_UPSTREAM:
                arriving.append(argument)
        outputs, upstream = [], []
        for output, argument in zip(context.outputs, arriving, strict=True):
            if output.requires_grad:
                gradient = dlpack.borrow(argument.tensor)
                if gradient.dtype != output.dtype:  # a loss, or under autocast
                    gradient = gradient.to(output.dtype)
                outputs.append(output)
                upstream.append(gradient)
        if not outputs or not slots:
            return
        leaves = [context.leaves[slot.name] for slot in slots]
        if not self._on_cpu:
            poison.prime_cache(leaves)
        gradients = torch.autograd.grad(outputs, leaves, upstream, allow_unused=True)
        for slot, gradient in zip(slots, gradients, strict=True):
            if gradient is not None:
                self._hand_over(gradient, slot, context)
        check_tails({slot.name.decode(): g for slot, g in zip(slots, gradients, strict=True)})

    def _hand_over(self, result: object, slot: abi.Argument, context: _Context) -> None:
        if not isinstance(result, torch.Tensor):
            kind = type(result).__name__
            raise TypeError(f"the kernel returned {kind} for {slot.name.decode()}, not a tensor")
        if result.device != self._device.torch:
            place = f"{result.device}, and the inputs on {self._device.torch}"
            raise TypeError(f"{slot.name.decode()} is on {place}")
        if result.dtype not in dlpack.DTYPES:
            raise TypeError(f"{slot.name.decode()} has the dtype {result.dtype}")
        context.lent.append(dlpack.lend(_in_memory(result), self._device.where, slot.tensor))


def _in_memory(tensor: torch.Tensor) -> torch.Tensor:
    """Sparse, lazily negated and lazily zero tensors do not hold their values in plain memory."""
    if type(tensor) is not torch.Tensor or tensor.layout != torch.strided or tensor.is_neg():
        tensor = tensor.detach().to_dense().resolve_neg()
    if tensor.data_ptr() or not tensor.numel():
        return tensor
    return torch.zeros(tensor.shape, dtype=tensor.dtype, device=tensor.device).copy_(
        tensor.detach()
    )


def each(pointers: Any) -> Iterator[Any]:
    """The structures of a C array of pointers that ends with null."""
    for pointer in pointers:
        if not pointer:
            return
        yield pointer.contents


def settings_of(call: abi.Call) -> dict[str, object]:
    return {setting.name.decode(): _value(setting) for setting in each(call.settings)}


def _value(setting: abi.Setting) -> object:
    if setting.kind == abi.SETTING_WORD:
        return setting.word.decode()
    if setting.kind == abi.SETTING_OFF:
        return None
    if setting.kind == abi.SETTING_FLAG:
        return bool(setting.number)
    return int(setting.number) if setting.kind == abi.SETTING_INTEGER else setting.number
