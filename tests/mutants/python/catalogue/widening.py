"""Runs a mutant in float64, so that the mistake written into it is its only fault."""

import functools

import torch

import ulpgate


def mutant(function):
    """Declares the kernel of the op that the function is named for."""

    def cast(value, dtype):
        is_float = isinstance(value, torch.Tensor) and value.is_floating_point()
        return value.to(dtype) if is_float else value

    @functools.wraps(function)
    def kernel(*tensors, **options):
        wide = {name: cast(value, torch.float64) for name, value in options.items()}
        results = function(*(cast(tensor, torch.float64) for tensor in tensors), **wide)
        results = results if isinstance(results, tuple) else (results,)
        return [cast(result, tensors[0].dtype) for result in results]

    return ulpgate.kernel(function.__name__)(kernel)


def with_gradient_of(value, other):
    """`value` in the forward pass, and `other` in the backward pass."""
    return value.detach() + (other - other.detach())
