"""Other values for a problem's arguments and parameters.

Random numbers are changed as the problem draws them, so whatever it then makes of them still holds:
a triangular matrix stays one, and so does a softmax.
"""

import math
from collections.abc import Callable
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

from ulpgate.reference import nests
from ulpgate.verifier.problem import Named, NoCase, Pointless


def _large(normal: torch.Tensor) -> torch.Tensor:
    """But for the first row, by which a solution might choose a shortcut for them all."""
    spared = min(len(normal) - 1, 1)
    normal[:spared].sigmoid_()
    normal[spared:].mul_(48)
    return normal


# What each makes of normal numbers. ci/verify/plan.c has these names.
_RECIPES: dict[str, Callable[[torch.Tensor], torch.Tensor]] = {
    "signed": lambda normal: normal,
    "large": _large,
    "small": lambda normal: normal.mul_(2**-7),
    "negative": lambda normal: normal.abs_().mul_(-3),
    "tied": lambda normal: normal.round_().add_(0),  # with no -0
    "huge": lambda normal: normal.mul_(2**12),  # within fp16, though their squares are not
    "zero": lambda normal: normal.zero_(),  # as padding is: where an epsilon keeps off 0 / 0
    "infinite": lambda normal: normal.put_(
        normal.new_full((), normal.numel() // 3, dtype=torch.long), normal.new_full((), math.inf)
    ),
}
_NORMAL, _UNIFORM = ("randn", "randn_like"), ("rand", "rand_like")
FACTORIES = ("rand", "randn", "randint", "zeros", "ones", "empty", "full")
_CASTS = ("to", "half", "bfloat16", "float", "double", "cpu", "cuda", "contiguous")


class Drawing(TorchFunctionMode):
    def __init__(self, recipe: str, afford: Callable[[int], None]) -> None:
        """`afford` is told each tensor's elements before it is made, and may raise."""
        super().__init__()
        self._name, self._afford = recipe, afford
        self._uniform: list[torch.Tensor] = []
        self._has_changed = False

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name, kwargs = getattr(func, "__name__", ""), kwargs or {}
        if name in FACTORIES:
            listed = (a for a in (*args, kwargs.get("size")) if isinstance(a, list | tuple))
            shape = next(listed, args)
            self._afford(math.prod(size for size in shape if isinstance(size, int)))
        made = func(*args, **kwargs)
        if self._name == "own":
            return made
        if name in _NORMAL and made.numel() > 1 and not made.is_complex():
            self._has_changed |= self._name != "signed"
            _RECIPES[self._name](made)
        elif name in _UNIFORM or (name in _CASTS and self._is_uniform(args[0])):
            self._uniform.append(made)
        return made

    def _is_uniform(self, value: object) -> bool:
        return any(value is tensor and not tensor._version for tensor in self._uniform)

    def finish(self, arguments: Named) -> None:
        """A bare `torch.rand` is how KernelBench says "any numbers". One that the problem goes on
        to scale or to compare says more, and is left alone."""
        for leaf in nests.leaves(arguments, "").values():
            if self._is_uniform(leaf) and leaf.is_floating_point() and leaf.numel() > 1:
                leaf.copy_(_RECIPES[self._name](torch.randn(leaf.shape, device=leaf.device)))
                self._has_changed = True
        if self._name != "own" and not self._has_changed:
            raise Pointless("these values would be no different")


def constant_of(tensor: torch.Tensor) -> float | None:
    """0 or 1, if a parameter starts as all that: a solution could then ignore it unnoticed."""
    if tensor.numel() < 2 or not tensor.is_floating_point():
        return None
    first = float(tensor[(0,) * tensor.dim()])
    return first if first in (0, 1) and bool((tensor == first).all()) else None


def count_held(model: torch.nn.Module) -> int:
    """The float elements that a model holds, in any attribute."""
    held = [*model.parameters(), *model.buffers()]
    held += [v for part in model.modules() for v in vars(part).values() if torch.is_tensor(v)]
    return sum(tensor.numel() for tensor in held if tensor.is_floating_point())


def train_constants(model: torch.nn.Module) -> Named:
    """Moves such parameters as training would. Gives what follow_training() needs."""
    moved = {}
    for name, parameter in model.named_parameters():
        if (was := constant_of(parameter)) is not None:
            moved[name] = was, parameter.add_(torch.randn_like(parameter), alpha=0.25).detach()
    if not moved:
        raise Pointless("no parameter starts as a constant")
    return {"moved": moved, "held": count_held(model)}


def follow_training(model: Any, training: Named) -> None:
    """Gives a solution's parameters those values. Raises NoCase unless it is clear which they are,
    and that it keeps nothing that it may have worked out from the old ones."""
    if not isinstance(model, torch.nn.Module) or count_held(model) > training["held"]:
        raise NoCase("it holds more tensors than the reference, so it is not given new parameters")
    own = {n: (constant_of(p), p.numel()) for n, p in model.named_parameters()}
    wanted = {n: (was, values.numel()) for n, (was, values) in training["moved"].items()}
    for name, sort in wanted.items():
        fitting = [name] if own.get(name) == sort else [n for n in own if own[n] == sort]
        is_clear = len(fitting) == 1 and (fitting == [name] or [*wanted.values()].count(sort) == 1)
        if not is_clear:
            raise NoCase(f"it has no parameter that is clearly the reference's {name}")
        parameter = model.get_parameter(fitting[0])
        parameter.copy_(training["moved"][name][1].view(parameter.shape))
