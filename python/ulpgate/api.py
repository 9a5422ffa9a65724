"""What a target file uses: the decorator, declining and compiling. It imports no torch."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple, TypeVar

Function = TypeVar("Function", bound=Callable[..., Any])

DTYPES = {"fp32": "float32", "bf16": "bfloat16", "fp16": "float16"}  # our name: torch's


class Unsupported(Exception):
    """Raise this in a kernel to decline a case. Declined cases are counted, not judged."""


class Declaration(NamedTuple):
    """One use of @ulpgate.kernel."""

    op: str
    function: Callable[..., Any]
    dtypes: tuple[str, ...]
    clobbers: tuple[str, ...]
    no_gradients: tuple[str, ...]
    supports: Callable[..., Any] | None
    note: str
    autocast: bool


_collectors: list[list[Declaration]] = []
_compile_listeners: list[Callable[[int], None]] = []
_compile_depth = 0


def kernel(
    op: str,
    *,
    dtypes: object = None,
    clobbers: str | Iterable[str] = (),
    supports: Callable[..., Any] | None = None,
    no_gradients: str | Iterable[str] = (),
    note: str = "",
    autocast: bool = False,
) -> Callable[[Function], Function]:
    """Declares a function as the kernel for `op`, and returns it unchanged.

    The function takes the op's tensors by position and the options that it offers by keyword.

    dtypes: those that it takes, as "bf16" or torch.bfloat16; by default fp32, bf16 and fp16.
    clobbers: tensors that it overwrites by design, in the op's names; "grad_y" is an upstream one.
    supports: called first, with the same arguments; returns False to decline the case.
    no_gradients: inputs for which it gives no gradient by design.
    note: the reason for any of these, shown beside the results.
    autocast: also try float32 parameters beside 16-bit activations, under torch.autocast.
    """
    if not isinstance(op, str) or not op:
        raise TypeError(
            f'ulpgate.kernel needs the name of an op, as in @ulpgate.kernel("rms_norm"), not {op!r}'
        )
    if supports is not None and not callable(supports):
        raise TypeError(f"supports must be a function of the kernel's arguments, not {supports!r}")
    if not isinstance(note, str):
        raise TypeError(f"note must be a string, not {note!r}")
    if not isinstance(autocast, bool):
        raise TypeError(f"autocast must be True or False, not {autocast!r}")
    offered = _dtypes(dtypes)
    if not offered and not note:
        raise ValueError(f"dtypes is empty, which skips {op}: give the reason in note")
    overwritten, without = _names("clobbers", clobbers), _names("no_gradients", no_gradients)

    def declare(function: Function) -> Function:
        if not callable(function):
            raise TypeError(f'@ulpgate.kernel("{op}") must decorate a function, not {function!r}')
        if isinstance(function, type) or hasattr(function, "arg_names"):
            raise TypeError(
                f'@ulpgate.kernel("{op}") must decorate a plain function of torch tensors, which '
                "calls the autograd.Function's apply or launches the Triton kernel"
            )
        if _collectors:
            _collectors[-1].append(
                Declaration(op, function, offered, overwritten, without, supports, note, autocast)
            )
        return function

    return declare


@contextmanager
def compiling() -> Iterator[None]:
    """Marks a compilation, whose time does not count towards a hang. Triton's need no mark."""
    global _compile_depth
    _compile_depth += 1
    try:
        if _compile_depth == 1:
            for listener in _compile_listeners:
                listener(1)
        yield
    finally:
        _compile_depth -= 1
        if _compile_depth == 0:
            for listener in _compile_listeners:
                listener(0)


def on_compiling(listener: Callable[[int], None]) -> None:
    """Has `listener` called with 1 when the outermost compilation starts and 0 when it ends."""
    _compile_listeners.append(listener)


@contextmanager
def collecting() -> Iterator[list[Declaration]]:
    """Gathers the kernels declared meanwhile. Outside it the decorator keeps nothing."""
    _collectors.append([])
    try:
        yield _collectors[-1]
    finally:
        _collectors.pop()


def _dtypes(given: object) -> tuple[str, ...]:
    if given is None:
        return tuple(DTYPES)
    if isinstance(given, str):
        given = given.replace(",", " ").split()
    found = set()
    for dtype in given if isinstance(given, Iterable) else [given]:
        spelt = str(dtype).removeprefix("torch.")
        matches = {ours for ours, theirs in DTYPES.items() if spelt in (ours, theirs)}
        if not matches:
            raise ValueError(f"dtype {dtype!r} is not one of {', '.join(DTYPES)}")
        found |= matches
    return tuple(name for name in DTYPES if name in found)


def _names(argument: str, given: object) -> tuple[str, ...]:
    if isinstance(given, str):
        given = given.replace(",", " ").split()
    names = tuple(given) if isinstance(given, Iterable) else (given,)
    if not all(isinstance(name, str) and name.isidentifier() for name in names):
        raise TypeError(f'{argument} must be names of tensors, such as ("x",), not {given!r}')
    return tuple(map(str, names))
