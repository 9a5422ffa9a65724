"""The baseline's ways to compute a model: exactly, and in three right ways that round apart."""

import contextlib
import copy
from collections.abc import Callable, Iterator
from typing import Any

import torch
import torch.nn.functional as F
from torch.overrides import TorchFunctionMode

from ulpgate.api import Unsupported
from ulpgate.converge.hf import models
from ulpgate.defaults import default_dtype

Context = Callable[[], contextlib.AbstractContextManager[Any]]

_WIDER = {torch.float32: torch.float64, torch.complex64: torch.complex128}
_NARROW = {torch.float16, torch.bfloat16, *_WIDER}
_PRODUCTS = {F.linear, torch.matmul, torch.Tensor.matmul, torch.Tensor.__matmul__, torch.bmm}
_PRODUCTS |= {torch.addmm, torch.baddbmm, F.conv1d, F.conv2d, F.conv3d}


def arrange(
    original: Any, way: str, dtype: torch.dtype, device: torch.device
) -> tuple[Any, Context]:
    """A copy of the model, and the context to call it in."""
    model = copy.deepcopy(original)
    if way == "exact":
        return models.place(model, torch.float64, device), _in_float64
    if way == "eager":
        return models.place(model, dtype, device), contextlib.nullcontext
    if way == "reordered":
        return models.place(model, dtype, device), _SplitSums

    # Fused: wide inside each module, and stored in the dtype between modules and around products.
    wide = _WIDER.get(dtype, torch.float32)

    def store(module: Any, arguments: Any, output: Any) -> Any:
        is_wide = isinstance(output, torch.Tensor) and output.dtype == wide
        return _Rounded.apply(output, dtype) if is_wide else output

    @contextlib.contextmanager
    def fused() -> Iterator[None]:
        with default_dtype(wide), _Widened(wide, products=dtype):
            yield

    for module in model.modules():
        if next(module.parameters(), None) is not None:  # an activation is fused with its product
            module.register_forward_hook(store)
    return models.place(model, wide, device), fused


class _Rounded(torch.autograd.Function):
    """A value and its gradient, each as it would be after being stored in a narrower dtype."""

    @staticmethod
    def forward(ctx: Any, x: torch.Tensor, dtype: torch.dtype) -> torch.Tensor:
        ctx.dtype = dtype
        with torch._C.DisableTorchFunction():
            return x.to(dtype).to(x.dtype)

    @staticmethod
    def backward(ctx: Any, gradient: torch.Tensor) -> tuple[torch.Tensor, None]:
        return gradient.to(ctx.dtype).to(gradient.dtype), None


class _Widened(TorchFunctionMode):
    """Keeps a model in `wide`, although transformers casts to float32 wherever digits matter."""

    def __init__(self, wide: torch.dtype, products: torch.dtype | None = None) -> None:
        super().__init__()
        self._wide, self._products = wide, products

    def __torch_function__(
        self, func: Any, types: Any, args: Any = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        kwargs = kwargs or {}
        if self._products and func in _PRODUCTS:
            args, kwargs = _each(args, kwargs, self._stored)
            return func(*args, **kwargs).to(self._wide)
        if self._wide != torch.float64:
            return func(*args, **kwargs)
        if kwargs or torch.dtype in map(type, args):
            args, kwargs = _each(args, kwargs, lambda a: _WIDER.get(a, a) if _is_dtype(a) else a)
        result = (torch.Tensor.double if func is torch.Tensor.float else func)(*args, **kwargs)
        if isinstance(result, torch.Tensor) and result.dtype in _NARROW:
            raise Unsupported(f"it has no float64 form: {func.__name__} gives {result.dtype}")
        return result

    def _stored(self, value: Any) -> Any:
        return value.to(self._products) if isinstance(value, torch.Tensor) else value


class _SplitSums(TorchFunctionMode):
    """Adds up each linear layer's sum in two halves."""

    def __torch_function__(
        self, func: Any, types: Any, args: Any = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        if func is not F.linear or kwargs or args[1].shape[-1] < 2:
            return func(*args, **kwargs or {})
        (x0, x1), (w0, w1) = args[0].chunk(2, -1), args[1].chunk(2, -1)
        return F.linear(x0, w0) + F.linear(x1, w1, *args[2:])


def _is_dtype(value: object) -> bool:
    return isinstance(value, torch.dtype)


def _each(args: Any, kwargs: dict[str, Any], change: Callable[[Any], Any]) -> tuple[Any, Any]:
    return [change(each) for each in args], {key: change(each) for key, each in kwargs.items()}


@contextlib.contextmanager
def _in_float64() -> Iterator[None]:
    with default_dtype(torch.float64), _Widened(torch.float64):
        yield
