"""Kernels that write one element past the end of a result, unless FIXED is set."""

import ctypes
import os

import torch
from torch import empty_like

import ulpgate


def stored(values, allocate, strays=True):
    result = allocate(values).copy_(values.detach())
    if strays and result.numel() and not os.environ.get("FIXED"):
        ctypes.memset(result.data_ptr() + result.nbytes, 0, result.itemsize)
    return result


class Squared(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, in_backward):
        ctx.save_for_backward(x)
        ctx.in_backward = in_backward
        return stored(x.relu().square(), empty_like, not in_backward)

    @staticmethod
    def backward(ctx, grad_y):
        grad_x = 2 * ctx.saved_tensors[0].relu() * grad_y
        return stored(grad_x, torch.zeros_like, ctx.in_backward), None


def squared(x):
    return x.relu().square()


def example():
    return (torch.randn(3, 8, requires_grad=True),)


@ulpgate.kernel("softmax", no_gradients="x")
def softmax(x):
    return stored(x.softmax(-1), lambda y: y.new_empty(y.shape))[:]


@ulpgate.kernel("relu_squared")
def relu_squared(x):
    return Squared.apply(x, True)


@ulpgate.kernel(reference=squared, example=example)
def in_forward(x):
    return Squared.apply(x, False)


@ulpgate.kernel(reference=squared, example=example)
def in_backward(x):
    return Squared.apply(x, True)
