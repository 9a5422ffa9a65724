"""Keeps the baseline's integers on the host, so that transformers need not wait for a GPU.

Its loops over experts and images ask for the values of indices and sizes up to a hundred times in a
step. Processes take turns on a GPU, so each answer from there can take milliseconds. All floats are
still computed on the device, by the same calls.
"""

from typing import Any

import torch
from torch import Tensor
from torch.utils._pytree import tree_flatten, tree_map_only, tree_unflatten

_HOST = torch.device("cpu")
_INDEXING = (Tensor.__getitem__, Tensor.__setitem__)
_DEVICE_OF = vars(torch._C.TensorBase)["device"].__get__


class OnHost(Tensor):
    """Integers or booleans that pass for a tensor on `home`, and go there when they meet one."""

    home: torch.device

    @classmethod
    def of(cls, integers: Tensor, home: torch.device) -> "OnHost":
        kept = integers.as_subclass(cls)
        kept.home = home
        return kept

    @classmethod
    def __torch_function__(
        cls, func: Any, types: Any, args: Any = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        leaves, form = tree_flatten((args, kwargs or {}))
        home = next(each.home for each in leaves if isinstance(each, cls))
        if func == _DEVICE_OF:
            return home

        def call(values: list[Any]) -> Any:
            args, kwargs = tree_unflatten(values, form)
            return func(*args, **kwargs)

        with torch._C.DisableTorchFunctionSubclass():
            if not any(map(_needs_device, leaves)):
                result = call([_HOST if _names(each, home) else each for each in leaves])
                if func is Tensor.cpu or any(_names(each, _HOST) for each in leaves):
                    return tree_map_only(cls, lambda each: each.as_subclass(Tensor), result)
                if not any(map(_needs_device, tree_flatten(result)[0])):
                    return tree_map_only(Tensor, lambda each: cls.of(each, home), result)
            stays = {id(each) for each in tree_flatten(args[1])[0]} if func in _INDEXING else ()
            sent = {
                place: each.to(home, non_blocking=True, copy=True)
                for place, each in enumerate(leaves)
                if isinstance(each, cls) and (each.dim() or id(each) not in stays)
            }
            versions = {place: each._version for place, each in sent.items()}
            result = call([sent.get(place, each) for place, each in enumerate(leaves)])
            for place, each in sent.items():
                if each._version != versions[place]:  # the call wrote to it
                    leaves[place].copy_(each)
            return result


def _needs_device(value: object) -> bool:
    return isinstance(value, Tensor) and (
        value.device != _HOST or value.is_floating_point() or value.is_complex()
    )


def _names(value: object, device: torch.device) -> bool:
    return isinstance(value, str | torch.device) and str(value) == str(device)
