"""Exceptions as messages: `Type: text` on the first line, then the frames that matter."""

import os
import traceback
from pathlib import Path

_PACKAGE = str(Path(__file__).parent)
_FRAMES = 5
_LINE = 400  # characters; a message holds 2,048 bytes


class LoadError(Exception):
    """The target cannot run. The text is the whole message."""


def describe(error: BaseException) -> str:
    """Findings are grouped by the first line, so it holds the cause and no place."""
    lines = [line.strip() for line in _text(error).splitlines() if line.strip()]
    head = f"{type(error).__name__}: {lines[0]}" if lines else type(error).__name__
    frames = traceback.extract_tb(error.__traceback__)
    shown = [frame for frame in frames if not _is_machinery(frame.filename)][-_FRAMES:]
    if isinstance(error, SyntaxError) and error.filename:
        head = f"{type(error).__name__}: {error.msg}"
        shown.append(traceback.FrameSummary(error.filename, error.lineno, "<module>"))
    places = [f"  {f.filename}:{f.lineno} in {f.name}: {f.line}".rstrip(": ") for f in shown]
    rest = [f"  {line}" for line in lines[1:4]]
    return "\n".join(line[:_LINE] for line in [head, *rest, *places])


def is_out_of_memory(error: BaseException) -> bool:
    if isinstance(error, MemoryError) or type(error).__name__ == "OutOfMemoryError":
        return True
    signs = ("out of memory", "DefaultCPUAllocator", "STATUS_ALLOC_FAILED", "std::bad_alloc")
    return isinstance(error, RuntimeError) and any(sign in _text(error) for sign in signs)


def refuses(error: BaseException | None) -> bool:
    """Whether a kernel said loudly that it does not take its arguments, or did not compile."""
    if error is None:
        return False
    compilers = ("triton.compiler", "torch._dynamo.exc", "torch._inductor.exc")
    name = type(error).__name__
    return (
        isinstance(error, AssertionError | ValueError | NotImplementedError)
        or type(error).__module__.startswith(compilers)
        or name in ("OutOfResources", "PTXASError")
        or (name == "InterpreterError" and refuses(error.__cause__))
    )


def wants_gpu(error: BaseException) -> bool:
    """Whether code that was run on the CPU failed for asking after a GPU."""
    frames = traceback.extract_tb(error.__traceback__)
    if not frames:
        return False
    last = frames[-1]
    if isinstance(error, AssertionError) and "is_cuda" in (last.line or ""):
        return True
    asked = ("/torch/cuda/", "/torch/xpu/", "/triton/runtime/driver.py", "/triton/backends/")
    return any(part in last.filename for part in asked)


def _text(error: BaseException) -> str:
    # Triton's CompilationError starts with a listing. Its reason is apart, in the innermost one.
    if type(error).__module__.startswith("triton.compiler"):
        reason = getattr(error, "error_message", None)
        if reason:
            return f"{reason}\n{str(error).partition(chr(10))[0]}"
        if error.__cause__:
            return _text(error.__cause__)
    try:
        return str(error)
    except Exception:
        return "(its text cannot be printed)"


def _is_machinery(file: str) -> bool:
    parts = ["<frozen ", "/importlib/", "/contextlib.py", "/torch/autograd/"]
    parts += ["/torch/_ops.py", "/torch/overrides.py"]
    parts += ["/torch/nn/modules/module.py", f"{_PACKAGE}/converge/loop.py"]
    parts += [f"{_PACKAGE}/{part}/" for part in ("target", "reference", "triton", "converge/hf")]
    parts += [f"{_PACKAGE}/verifier/"]
    parts += [f"/triton/{folder}/" for folder in ("runtime", "language", "compiler")]
    return os.path.dirname(file) == _PACKAGE or any(part in file for part in parts)
