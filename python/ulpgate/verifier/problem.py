"""What the judge and a solution's process need of a problem, whatever its format."""

import abc
from collections.abc import Mapping
from typing import Any, NamedTuple

import torch

Sizes = Mapping[str, int]  # of the dimensions that differ from the example's
Named = dict[str, Any]


class Dim(NamedTuple):
    name: str
    size: int
    builds: bool  # whether the model's constructor gets it


class NoCase(Exception):
    """The problem has no such case. The text says why."""


class Pointless(NoCase):
    """Nor would it have one at other sizes."""


class Problem(abc.ABC):
    name: str
    digest: str
    device: torch.device
    examples = 1
    base = 0  # the example that other cases are made from

    @abc.abstractmethod
    def dims(self) -> list[Dim]:
        """Those that may vary."""

    @abc.abstractmethod
    def load(self, sizes: Sizes) -> Named:
        """Runs its code, if it has not yet with those sizes, and gives the globals."""

    @abc.abstractmethod
    def arguments(self, example: int, sizes: Sizes) -> Named:
        """Drawn from PyTorch's generator."""

    @abc.abstractmethod
    def call(self, model: torch.nn.Module | None, arguments: Named) -> Named:
        """Runs the reference, and names what it returns."""

    def build(self, sizes: Sizes, seed: int) -> torch.nn.Module | None:
        return None

    def declared(self, example: int, sizes: Sizes) -> dict[str, dict[str, Any]]:
        """The dtype and shape of each result, if the format gives them."""
        return {}

    def model_key(self, sizes: Sizes) -> str:
        """Cases with one key can use one model."""
        return str([sizes.get(dim.name, dim.size) for dim in self.dims() if dim.builds])
