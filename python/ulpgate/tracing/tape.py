"""Runs a reference on small tensors and records its ATen operators."""

import contextlib
import linecache
import os
import sys
import traceback
import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from types import FrameType
from typing import Any

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode

from ulpgate.tracing.operators import RULES
from ulpgate.tracing.outline import Choice, Outline
from ulpgate.tracing.refusal import Refusal
from ulpgate.tracing.sizes import describe

MAX_CONSTANT = 64  # elements of a tensor that the reference holds itself

_NOT_THE_USERS = (
    os.path.dirname(torch.__file__) + os.sep,
    os.path.dirname(os.path.dirname(__file__)) + os.sep,
)
_PLACEMENT = ("dtype", "layout", "device", "pin_memory", "memory_format", "non_blocking")
_TO_PYTHON = ("_local_scalar_dense", "is_nonzero", "equal", "allclose")
_SHAPED_BY_VALUES = ("nonzero", "masked_select", "_unique2", "unique_consecutive")


@dataclass(frozen=True)
class Ref:
    """A tensor on the tape. The inputs are the first."""

    number: int


@dataclass
class Step:
    name: str  # without the underscore of an operator that works in place
    arguments: list[Any]
    keywords: dict[str, Any]
    results: list[Ref]
    shapes: list[list[Any]]
    dtype: torch.dtype
    effect: str  # "new", "view" of the first argument, or "write" to it
    with_gradient: bool
    place: str = field(compare=False)


@dataclass
class Tape:
    steps: list[Step]
    outputs: list[Ref]
    dtypes: list[torch.dtype]
    fields: tuple[str, ...]  # of a named tuple


class Dispatching(TorchDispatchMode):  # type: ignore[no-untyped-call]
    def __init__(self) -> None:
        super().__init__()  # type: ignore[no-untyped-call]

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # or the first operator would import torch's compiler, which takes seconds


class _Recorder(Dispatching):  # type: ignore[no-untyped-call]
    def __init__(self, inputs: Sequence[torch.Tensor]) -> None:
        super().__init__()
        self.steps: list[Step] = []
        self._tensors: list[torch.Tensor] = []  # kept alive, so that no id is used twice
        self._refs: dict[int, Ref] = {}
        self._from_inputs = {self._add(tensor).number for tensor in inputs}

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        name = func.overloadpacket.__name__
        in_place = name.endswith("_") and not name.endswith("__")
        name = name[:-1] if in_place else name
        if func.namespace != "aten" or func._overloadname == "dtype":
            name = str(func)
        if name not in RULES and name not in _TO_PYTHON:
            with self:
                result = func.decompose(*args, **kwargs)
            if result is not NotImplemented:
                return result

        given = [each for each in _leaves([args, *kwargs.values()]) if torch.is_tensor(each)]
        from_inputs = any(self.ref(each).number in self._from_inputs for each in given)
        masks = name == "index" and any(each.dtype == torch.bool for each in given[1:])
        if masks or name in _SHAPED_BY_VALUES:
            raise data_dependent(f"the shape of {func}'s result", "torch.where")
        if name in _TO_PYTHON and from_inputs:
            raise data_dependent("control flow or a Python number (if, bool, item)", "torch.where")

        arguments = self._encode(args)
        keywords = {k: self._encode(each) for k, each in kwargs.items() if k not in _PLACEMENT}
        result = func(*args, **kwargs)
        tensors = [each for each in _leaves([result]) if torch.is_tensor(each)]
        if not tensors:
            return result
        effect = "view" if func.is_view else "write" if in_place else "new"
        if torch.Tag.inplace_view in func.tags:
            effect = "view"
        if "out" in keywords:
            raise Refusal(f"{func} with out= cannot be traced", user_line(), final=True)
        refs = [self.ref(each) if effect == "write" else self._add(each) for each in tensors]
        if from_inputs and not name.startswith("new_") and not name.endswith("_like"):
            self._from_inputs |= {ref.number for ref in refs}
            if effect == "write":
                memory = tensors[0].untyped_storage().data_ptr()
                self._from_inputs |= {
                    number
                    for number, tensor in enumerate(self._tensors)
                    if tensor.untyped_storage().data_ptr() == memory
                }
        self._note(name, arguments, keywords, refs, effect)
        return result

    def ref(self, tensor: torch.Tensor) -> Ref:
        if id(tensor) not in self._refs:
            if tensor.numel() > MAX_CONSTANT:
                raise Refusal(
                    f"a tensor of the shape {tuple(tensor.shape)} is used that is neither an input "
                    "nor made from one: pass it as an argument, with a shape",
                    user_line(),
                    final=True,
                )
            with torch._C._DisableTorchDispatch(), torch._C.DisableTorchFunction():
                elements = tensor.flatten().tolist()
            self._note("constant", [elements], {}, [self._add(tensor)], "new")
        return self._refs[id(tensor)]

    def _add(self, tensor: torch.Tensor) -> Ref:
        self._refs[id(tensor)] = Ref(len(self._tensors))
        self._tensors.append(tensor)
        return self._refs[id(tensor)]

    def _encode(self, given: Any) -> Any:
        if isinstance(given, list | tuple):
            return [self._encode(each) for each in given]
        return self.ref(given) if torch.is_tensor(given) else given

    def _note(self, name: str, arguments: Any, keywords: Any, refs: list[Ref], effect: str) -> None:
        tensors = [self._tensors[ref.number] for ref in refs]
        how = (tensors[0].dtype, effect, torch.is_grad_enabled(), user_line())
        self.steps.append(
            Step(name, arguments, keywords, refs, [[*t.shape] for t in tensors], *how)
        )


class _AboveDispatch(TorchFunctionMode):
    """For the functions that read a tensor's values without an operator, or only to check them."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if getattr(func, "__name__", "") in ("tolist", "numpy", "__array__"):
            raise data_dependent(f"the result of {func.__name__}()", "torch's operators")
        if func is torch.nn.functional.one_hot:
            classes = args[1] if len(args) > 1 else kwargs.get("num_classes", -1)
            if classes > 0:
                return (args[0][..., None] == torch.arange(classes)).long()
        return func(*args, **kwargs)


def record(
    outline: Outline, options: Mapping[str, Choice], sizes: Mapping[str, int], dtype: torch.dtype
) -> Tape:
    inputs = sample(outline, options, sizes, dtype)
    recorder = _Recorder(inputs)
    with running(sizes), _AboveDispatch(), recorder:
        returned = outline.call(inputs, options, sizes)
    outputs = outputs_of(returned)
    refs = [recorder.ref(output) for output in outputs]
    return Tape(recorder.steps, refs, [y.dtype for y in outputs], getattr(returned, "_fields", ()))


def outputs_of(returned: object) -> list[torch.Tensor]:
    outputs: list[Any] = list(returned) if isinstance(returned, tuple | list) else [returned]
    if not outputs or not all(torch.is_tensor(y) and y.is_floating_point() for y in outputs):
        kinds = ", ".join(str(getattr(y, "dtype", type(y).__name__)) for y in outputs)
        raise Refusal(f"it must return floating-point tensors, not {kinds or '()'}", final=True)
    return outputs


def sample(
    outline: Outline, options: Mapping[str, Choice], sizes: Mapping[str, int], dtype: torch.dtype
) -> list[torch.Tensor]:
    """Tame inputs from each one's domain, the same on every run."""
    generator = torch.Generator().manual_seed(0)
    tensors = []
    for each in outline.inputs:
        shape = [int(size.at(sizes)) for size in each.shape]
        if each.classes:
            labels = torch.randint(int(each.classes.at(sizes)), shape, generator=generator)
            if (ignored := ignored_label(options)) is not None:
                labels.view(-1)[1::3] = ignored
            tensors.append(labels)
            continue
        x = torch.randn(shape, generator=generator, dtype=torch.float64)
        x += 0.2 * x.sign()
        if each.domain in ("probabilities", "log_probabilities"):
            x = x.softmax(-1) if each.domain == "probabilities" else x.log_softmax(-1)
        elif each.domain != "any" and each.domain != "logits":
            x = x.abs() if each.domain == "positive" else x.cos()
        tensors.append(x.to(dtype))
    return tensors


def ignored_label(options: Mapping[str, Choice]) -> int | None:
    value = options.get("ignore_index")
    return value if isinstance(value, int) else None


@contextlib.contextmanager
def running(sizes: Mapping[str, int]) -> Iterator[None]:
    """Around a run of the reference, whose exceptions become refusals."""
    try:
        with warnings.catch_warnings(), torch.enable_grad(), sdpa_kernel(SDPBackend.MATH):
            warnings.simplefilter("ignore")
            yield
    except Refusal:
        raise
    except Exception as error:
        frames = [frame for frame in traceback.walk_tb(error.__traceback__) if _is_users(frame[0])]
        raise Refusal(
            f"at {describe(sizes)} it raised {type(error).__name__}: {error}",
            _place(*frames[-1]) if frames else "",
        ) from error


def data_dependent(what: str, remedy: str) -> Refusal:
    reason = (
        f"{what} depends on a tensor's values. Data-dependent code cannot be traced: use {remedy}"
    )
    return Refusal(reason, user_line(), final=True)


def user_line() -> str:
    """The innermost line of the reference that is running."""
    for frame, line in traceback.walk_stack(sys._getframe()):
        if frame.f_code is record.__code__:
            break
        if _is_users(frame):
            return _place(frame, line)
    return ""


def _is_users(frame: FrameType) -> bool:
    file = frame.f_code.co_filename
    return not file.startswith(_NOT_THE_USERS) and file != contextlib.__file__


def _place(frame: FrameType, line: int) -> str:
    file = frame.f_code.co_filename
    return f"{file}:{line}: {linecache.getline(file, line).strip()}"


def _leaves(given: Any) -> Iterator[Any]:
    if isinstance(given, list | tuple):
        for each in given:
            yield from _leaves(each)
    else:
        yield given
