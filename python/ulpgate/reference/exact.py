"""Exact results, and how a kernel's and a sample's are laid out to be compared with them."""

from collections.abc import Mapping
from typing import Any

import torch

from ulpgate.checking import CannotRun
from ulpgate.reference import native, nests
from ulpgate.reference.tape import Tape, View, is_float

_NUMBERS = {bool: torch.bool, int: torch.int64, float: torch.float64, complex: torch.complex128}


def as_tensor(value: object) -> torch.Tensor | None:
    if isinstance(value, torch.Tensor):
        return value
    dtype = next((d for kind, d in _NUMBERS.items() if isinstance(value, kind)), None)
    return None if dtype is None else torch.tensor(value, dtype=dtype, device="cpu")


class Exact:
    """One exact result, and how others are laid out to be compared with it."""

    def __init__(self, values: torch.Tensor, dtype: torch.dtype) -> None:
        self.shape, self.device = values.shape, values.device
        self.dtype = dtype.to_real() if is_float(dtype) else dtype
        long = dtype.itemsize == 8 and not is_float(dtype)
        self._in_halves = long and bool((values.double().abs() >= 2**53).any())
        self.values = self.laid_out(values)

    def laid_out(self, values: torch.Tensor) -> torch.Tensor:
        values = nests.with_memory(values).detach().to(self.device).resolve_conj().resolve_neg()
        values = values.view(native.as_bytes(values.dtype))
        if values.is_complex():
            values = torch.view_as_real(values)
        elif self._in_halves:  # float64 does not hold them
            values = values.contiguous()[..., None].view(torch.int32)
        return values.to(torch.float64, memory_format=torch.contiguous_format).contiguous()


def of_results(results: Mapping[str, Any], tape: Tape) -> dict[str, Exact]:
    """Of those that are numbers."""
    exact = {}
    for name, value in results.items():
        recorded = tape.results.get(name)
        if (tensor := as_tensor(value)) is not None:
            dtype = recorded.dtype if isinstance(recorded, View) else tensor.dtype
            exact[name] = Exact(tensor, dtype)
        elif not isinstance(value, str | bytes | torch.dtype | None):
            raise CannotRun(
                f"{name} of the reference is a {type(value).__name__}, which cannot be "
                "compared: give tensors, numbers and strings, in lists, tuples and dicts"
            )
    return exact
