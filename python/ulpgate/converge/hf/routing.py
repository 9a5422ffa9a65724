"""Records or dictates the choices of experts, which transformers makes with torch.topk."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

import torch

from ulpgate.api import Unsupported
from ulpgate.converge.hf import provenance
from ulpgate.wire import Tensors

_topk = torch.topk


class Routing:
    """Of one forward pass. Choices and scores have the experts on their last axis."""

    def __init__(self, layers: provenance.Layers, dictated: Tensors | None = None) -> None:
        self.choices: Tensors = {}  # by "N layer", N counting the calls
        self.scores: Tensors = {}
        self._layers = layers
        self._dictated = None if dictated is None else list(dictated.items())

    @contextlib.contextmanager
    def watched(self) -> Iterator[None]:
        def topk(*arguments: Any, **keywords: Any) -> Any:
            return self._choose(*arguments, **keywords)

        with _replaced(torch, topk), _replaced(torch.Tensor, topk):
            yield

    def _choose(self, input: torch.Tensor, k: int, dim: int = -1, *rest: Any, **more: Any) -> Any:
        chosen = _topk(input, k, dim, *rest, **more)
        indices = chosen.indices.movedim(dim, -1)
        if self._dictated is None:
            self.choices[f"{len(self.choices)} {self._layers.current()}"] = indices.clone()
            return chosen
        fitting = [each for each in self._dictated if each[1].numel() == indices.numel()]
        if not fitting:
            raise Unsupported(
                f"under the patch {self._layers.current()} does not choose {k} experts with "
                "torch.topk, so the baseline cannot be held to its choices"
            )
        name, given = fitting[0]
        self._dictated = [each for each in self._dictated if each[0] != name]
        self.scores[name] = input.detach().movedim(dim, -1).clone()
        given = given.view(indices.shape).movedim(-1, dim)
        return type(chosen)((input.gather(dim, given), given))


@contextlib.contextmanager
def _replaced(owner: Any, topk: Callable[..., Any]) -> Iterator[None]:
    before, owner.topk = owner.topk, topk
    try:
        yield
    finally:
        owner.topk = before
