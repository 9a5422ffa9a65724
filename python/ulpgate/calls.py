"""forward, backward and release for one declared function: a ug_call in, torch tensors out."""

import contextlib
import itertools
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import torch

from ulpgate import abi, dlpack, poison, triton_setup
from ulpgate.api import Declaration, Unsupported
from ulpgate.devices import Cpu


@dataclass
class _Context:
    leaves: dict[bytes, torch.Tensor] = field(default_factory=dict)  # by their gradients' names
    outputs: list[torch.Tensor] = field(default_factory=list)
    lent: list[object] = field(default_factory=list)  # what C's pointers lead to


class _Writable(torch.autograd.Function):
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
        self._contexts: dict[int, _Context] = {}
        self._handles = itertools.count(1)

    def forward(self, call: Any, handle: Any) -> int:
        try:
            handle[0] = key = next(self._handles)
            self._contexts[key] = _Context()
            with torch.enable_grad():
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
        for argument in _each(call.arguments):
            if argument.role == abi.ROLE_OUTPUT:
                slots.append(argument)
            elif argument.role == abi.ROLE_INPUT:
                name, tensor = argument.name.decode(), dlpack.borrow(argument.tensor)
                if argument.flags & abi.ARGUMENT_NEEDS_GRADIENT:
                    context.leaves[b"grad_" + argument.name] = tensor.requires_grad_()
                    if name in declared.clobbers:
                        tensor = _Writable.apply(tensor)
                if argument.flags & abi.ARGUMENT_OPTIONAL:
                    options[name] = tensor
                else:
                    tensors.append(tensor)
        settings = {setting.name.decode(): _value(setting) for setting in _each(call.settings)}
        options |= {k: declared.spelt(k, value) for k, value in settings.items() if k in options}

        if declared.supports is not None and not declared.supports(*tensors, **options):
            raise Unsupported("`supports` declined it")
        if self._device.torch.type != "cpu":
            poison.prime_cache(tensors)
        # The case's dtype: under autocast the parameters are wider, and labels are integers.
        dtypes = [tensor.dtype for tensor in tensors if tensor.is_floating_point()]
        dtype = min(dtypes, key=lambda each: each.itemsize, default=torch.float32)
        with self._autocast(dtype) if settings.get("autocast") else contextlib.nullcontext():
            returned = declared.function(*tensors, **options)
        triton_setup.decline_if_faulty(dtype)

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

    def _autocast(self, dtype: torch.dtype) -> torch.autocast:
        return torch.autocast(self._device.torch.type, dtype, enabled=dtype != torch.float32)

    def _backward(self, call: abi.Call, context: _Context) -> None:
        arguments = list(_each(call.arguments))
        slots = [argument for argument in arguments if argument.role == abi.ROLE_GRADIENT]
        arriving = [argument for argument in arguments if argument.role == abi.ROLE_UPSTREAM]
        outputs, upstream = [], []
        for output, argument in zip(context.outputs, arriving, strict=True):
            if output.requires_grad:
                gradient = dlpack.borrow(argument.tensor)
                outputs.append(output)
                upstream.append(gradient.to(output.dtype))  # a loss, or under autocast
        if not outputs or not slots:
            return
        leaves = [context.leaves[slot.name] for slot in slots]
        if self._device.torch.type != "cpu":
            poison.prime_cache(leaves)
        gradients = torch.autograd.grad(outputs, leaves, upstream, allow_unused=True)
        for slot, gradient in zip(slots, gradients, strict=True):
            if gradient is not None:
                self._hand_over(gradient, slot, context)

    def _hand_over(self, result: object, slot: abi.Argument, context: _Context) -> None:
        name = slot.name.decode()
        if not isinstance(result, torch.Tensor):
            raise TypeError(f"the kernel returned {type(result).__name__} for {name}, not a tensor")
        if result.device != self._device.torch:
            raise TypeError(f"{name} is on {result.device}, and the inputs on {self._device.torch}")
        if result.dtype not in dlpack.DTYPES:
            raise TypeError(f"{name} has the dtype {result.dtype}")
        # Sparse, lazily negated and lazily zero tensors do not hold their values in plain memory.
        plain = result.detach().to_dense().resolve_neg()
        if plain.numel() and not plain.data_ptr():
            plain = torch.zeros(plain.shape, dtype=plain.dtype, device=plain.device).copy_(plain)
        slot.tensor = described = dlpack.lend(plain, self._device.where)
        context.lent += [plain, described]


def _each(pointers: Any) -> Iterator[Any]:
    """The structures of a C array of pointers that ends with null."""
    for pointer in pointers:
        if not pointer:
            return
        yield pointer.contents


def _value(setting: abi.Setting) -> object:
    if setting.kind == abi.SETTING_WORD:
        return setting.word.decode()
    if setting.kind == abi.SETTING_OFF:
        return None
    if setting.kind == abi.SETTING_FLAG:
        return bool(setting.number)
    return int(setting.number) if setting.kind == abi.SETTING_INTEGER else setting.number
