"""Whose code computes a model? Sees each call of code that is neither torch's nor transformers'.

In the baseline there must be none. In the candidate they are the patch's kernels.
"""

import contextlib
import functools
import inspect
import re
import sys
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from types import CodeType, FrameType
from typing import Any, NamedTuple

import torch

# What transformers computes its models with. `kernels` only passes calls on, to code elsewhere.
_OWN_PACKAGES = ("torch", "transformers", "ulpgate", "numpy", "einops", "timm", "kernels")
_MODULE_CALL = torch.nn.Module._call_impl.__code__
_OPERATOR_CALLS = {torch._ops.OpOverload.__call__.__code__}
_OPERATOR_CALLS.add(torch._ops.OpOverloadPacket.__call__.__code__)


class Layers:
    """Names the module that is running."""

    def __init__(self, model: Any) -> None:
        self._names = {id(module): name for name, module in model.named_modules()}

    def current(self) -> str:
        for frame in _outwards(sys._getframe()):
            if frame.f_code is _MODULE_CALL and id(frame.f_locals["self"]) in self._names:
                return self._names[id(frame.f_locals["self"])] or "loss"
        return "loss"


def classes(model: Any) -> dict[str, str]:
    return {name: repr(type(module)) for name, module in model.named_modules()}


def replaced(model: Any) -> dict[str, Any]:
    """What the model's source files define, and now stands for something from elsewhere."""
    found = {}
    for name in sorted({type(module).__module__ for module in model.modules()}):
        if name.startswith("transformers.models."):
            source = inspect.getsource(sys.modules[name])
            for defined in re.findall(r"^(?:class|def) (\w+)", source, re.MULTILINE):
                now = getattr(sys.modules[name], defined, None)
                if (inspect.isroutine(now) or inspect.isclass(now)) and now.__module__ != name:
                    found[f"{name}.{defined}"] = now
    return found


class Foreign(NamedTuple):
    name: str
    file: str
    node: Any = None  # autograd's, which runs when the call's backward pass does


class Tracer:
    """Calls `seen` when foreign code has computed tensors.

    Of calls within each other in one module, only the innermost is told: a layer that calls an
    autograd.Function is that function. `entered` is told of every one as it begins.
    """

    def __init__(
        self,
        model: Any,
        seen: Callable[[Foreign], None],
        entered: Callable[[], None] = lambda: None,
        originals: Mapping[str, str] = {},
    ) -> None:
        self._seen, self._entered = seen, entered
        self.failed: list[Foreign] = []  # the calls on tensors that an exception reached
        self._open: dict[FrameType, Foreign | None] = {}  # None once an inner one counts
        # A part of torch or of another model is foreign too, where a patch has put it in.
        members = [getattr(each, "forward", each) for each in replaced(model).values()]
        self._moved = {getattr(inspect.unwrap(each), "__code__", None) for each in members}
        now = classes(model)
        self._swapped = {
            id(module)
            for name, module in model.named_modules()
            if originals.get(name, now[name]) != now[name]
        }

    @contextlib.contextmanager
    def tracing(self, active: bool = True) -> Iterator[None]:
        before = sys.gettrace()
        sys.settrace(self._on_call if active else None)
        try:
            yield
        finally:
            sys.settrace(before)

    def account_for(self, frame: FrameType) -> None:
        """The calls around this frame in its module need not be told."""
        for outer in _outwards(frame):
            if outer.f_code is _MODULE_CALL:
                break
            if outer in self._open:
                self._open[outer] = None

    def _on_call(self, frame: FrameType, event: str, argument: Any) -> Any:
        code = frame.f_code
        if code in _OPERATOR_CALLS:
            call = Foreign(str(frame.f_locals["self"]), "a custom operator")
            if call.name.startswith(("aten.", "prims.", "profiler.", "transformers.")):
                return None
        elif _is_own(frame) and code not in self._moved and not self._is_swapped(frame):
            return None
        else:
            is_method = code.co_name in ("forward", "__call__", "<lambda>") and code.co_argcount
            owner: Any = frame.f_locals.get(code.co_varnames[0]) if is_method else None
            if isinstance(owner, torch.autograd.function.BackwardCFunction):
                call = Foreign(
                    type(owner).__name__.removesuffix("Backward"), code.co_filename, owner
                )
            elif self._is_helper(frame):
                return None
            else:
                call = Foreign(
                    type(owner).__name__ if callable(owner) else code.co_name, code.co_filename
                )
        self._open[frame] = call
        self._entered()
        frame.f_trace_lines = False
        return self._on_event

    def _on_event(self, frame: FrameType, event: str, returned: Any) -> Any:
        call = self._open.pop(frame, None) if event == "return" else self._open.get(frame)
        if call and event == "exception" and tensors_in(dict(frame.f_locals)):
            self.failed.append(call)
        if call and event == "return" and (results := tensors_in(returned)):
            self.account_for(frame)
            nodes = [call.node, *(each.grad_fn for each in results)]
            self._seen(call._replace(node=next(filter(None, nodes), None)))
        return self._on_event

    def _is_swapped(self, frame: FrameType) -> bool:
        return frame.f_code.co_name == "forward" and id(frame.f_locals.get("self")) in self._swapped

    def _is_helper(self, frame: FrameType) -> bool:
        for outer in _outwards(frame):
            if outer in self._open:
                return True
            if outer.f_code is _MODULE_CALL or _package_of(outer.f_code) == "transformers":
                break
        return False


def tensors_in(value: object) -> list[torch.Tensor]:
    if isinstance(value, Mapping):
        value = list(value.values())
    members = value if isinstance(value, tuple | list) else [value]
    return [each for each in members if isinstance(each, torch.Tensor)]


def _outwards(frame: FrameType) -> Iterator[FrameType]:
    outer = frame.f_back
    while outer:
        yield outer
        outer = outer.f_back


def _is_own(frame: FrameType) -> bool:
    if _package_of(frame.f_code):
        return True
    module = str(frame.f_globals.get("__name__")).partition(".")[0]
    return module in sys.stdlib_module_names or module.startswith("namedtuple_")


def _package_of(code: CodeType) -> str | None:
    return _package_at(code.co_filename)


@functools.cache
def _package_at(file: str) -> str | None:
    """By the file, since functools.wraps and exec let code take any module's name."""
    for name in _OWN_PACKAGES:
        root = getattr(sys.modules.get(name), "__file__", None)
        if root and file.startswith(f"{Path(root).parent}/"):
            return name
    return None
