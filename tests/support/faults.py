"""Faults that can be planted in any PyTorch model. Each takes the model, and gives a kernel.

The default dtype must be the model's.
"""

import torch
import torch.nn.functional as F
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_map_only

aten = torch.ops.aten


def in_the_result(spoil):
    def plant(model):
        def kernel(*args):
            result = model(*args).clone(memory_format=torch.contiguous_format)
            if result.is_floating_point():
                spoil(result.view(-1), 1 if torch.get_default_dtype() == torch.float32 else 50)
            return result

        return kernel

    return plant


@in_the_result
def scale(values, looseness):
    """0.1% off in fp32, and 5% in bf16."""
    values.mul_(1 + looseness / 1000)


@in_the_result
def element(values, looseness):
    """1% or 50% off. Three quarters of the others are smaller."""
    values[values.abs().argsort()[len(values) * 3 // 4]] *= 1 + looseness / 100


@in_the_result
def tail(values, _):
    """The last eight elements are 0, or the last eighth of a small result."""
    values[-max(1, min(len(values) // 8, 8)) :] = 0


class Replacing(TorchDispatchMode):
    def __init__(self, replace):
        super().__init__()
        self.replace = replace

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        return self.replace(func, args, kwargs or {})


def in_the_operators(replace):
    def plant(model):
        def kernel(*args):
            # A library's whole LSTM would hide its gates and products.
            with torch.backends.mkldnn.flags(False), torch.backends.cudnn.flags(False):  # noqa: SIM117
                with Replacing(replace):
                    return model(*args)

        return kernel

    return plant


LOOKALIKES = {
    "relu": F.gelu,
    "tanh": F.hardtanh,
    "sigmoid": F.hardsigmoid,
    **dict.fromkeys(["gelu", "silu", "mish", "hardswish", "leaky_relu", "elu", "softplus"], F.relu),
}


@in_the_operators
def activation(func, args, kwargs):
    name = func.overloadpacket.__name__
    if other := LOOKALIKES.get(name.rstrip("_")):
        return args[0].copy_(other(args[0])) if name.endswith("_") else other(args[0])
    return func(*args, **kwargs)


def float32s(change, nest):
    return tree_map_only(torch.Tensor, lambda t: change(t) if t.dtype == torch.float32 else t, nest)


@in_the_operators
def fp16(func, args, kwargs):
    """Every result is stored in it."""
    result = func(*args, **kwargs)
    return result if func.is_view else float32s(lambda t: t.copy_(t.half()), result)


@in_the_operators
def tf32(func, args, kwargs):
    if func.overloadpacket in (aten.mm, aten.bmm, aten.addmm, aten.baddbmm, aten.convolution):
        args = float32s(lambda t: (t.view(torch.int32) & -(1 << 13)).view(torch.float32), args)
    return func(*args, **kwargs)


class Forgetting(TorchFunctionMode):
    """Starts each scan and recurrence again for the last quarter of its steps."""

    def __torch_function__(self, func, types, args=(), kwargs=None):
        name, kwargs = getattr(func, "__name__", ""), kwargs or {}
        if name in ("cumsum", "cumprod"):
            axis = kwargs["dim"] if "dim" in kwargs else args[1]
        elif name in ("lstm", "gru", "rnn_tanh", "rnn_relu"):
            axis = int(args[-1])  # batch_first
        else:
            return func(*args, **kwargs)
        parts = args[0].tensor_split([args[0].shape[axis] * 3 // 4], axis)
        first, last = (func(part, *args[1:], **kwargs) for part in parts)
        if torch.is_tensor(first):
            return torch.cat([first, last], axis)
        return torch.cat([first[0], last[0]], axis), *last[1:]


def state(model):
    def kernel(*args):
        with Forgetting():
            return model(*args)

    return kernel


FAULTS = {
    "scale": scale,
    "element": element,
    "tail": tail,
    "activation": activation,
    "state": state,
}
FAULTS_OF_FLOAT32 = {"fp16": fp16, "tf32": tf32}
