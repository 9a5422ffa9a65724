"""What a target file uses: the decorators, declining and compiling. It imports no torch."""

import hashlib
import inspect
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NamedTuple, TypeVar, cast, overload

from ulpgate.reference.outline import declared
from ulpgate.reference.outline.declared import Declared

Function = TypeVar("Function", bound=Callable[..., Any])

DTYPES = {"fp32": "float32", "bf16": "bfloat16", "fp16": "float16"}  # our name: torch's
SELECTION = "ULPGATE_SELECTION"  # the variable by which check() tells a worker which kernel to take
_MAX_NAME = 27  # of one that is taken from a function; stored cases have it so


class Unsupported(Exception):
    """Raise this in a kernel to decline a case. Declined cases are counted, not judged."""


class PutOff(BaseException):
    """Ends a call that would compile, when the time is better spent on what is compiled."""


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
    own: Declared | None  # for an op of the user's own
    named: bool  # False if `op` is only the function's name
    failure: str | None = None  # what is wrong with its arguments about a reference


class Patch(NamedTuple):
    """One use of @ulpgate.patch."""

    function: Callable[..., Any]
    ops: tuple[str, ...]
    takes: tuple[str, ...]  # those of PATCH_ARGUMENTS that the function names


PATCH_ARGUMENTS = ("model_type", "config", "model", "fused_loss", "ops")

patches: list[Patch] = []
_declared: list[Declaration] = []
_kernel_wrapper: Callable[[Declaration], Callable[..., Any]] | None = None
_compile_listeners: list[Callable[[int], None]] = []
_may_compile: Callable[[int], int] | None = None
_compile_depth = 0
_keeps_failures = False


def kernel(
    op: str | None = None,
    *,
    dtypes: object = None,
    clobbers: str | Iterable[str] = (),
    supports: Callable[..., Any] | None = None,
    no_gradients: str | Iterable[str] = (),
    note: str = "",
    autocast: bool = False,
    reference: Callable[..., Any] | None = None,
    example: object = None,
    shapes: object = None,
    sizes: Mapping[str, object] | None = None,
    options: Mapping[str, object] | None = None,
    domains: Mapping[str, object] | None = None,
    dims: Mapping[str, str] | None = None,
    parameters: str | Iterable[str] | None = None,
    outputs: str | Iterable[str] = (),
) -> Callable[[Function], Function]:
    """Declares a function as the kernel for `op`, or for `reference`, and returns it unchanged.

    The function takes the op's tensors by position and the options that it offers by keyword, or
    all of them as **options. An optional tensor is an option, and is None when absent. A file has
    one kernel for each op, may import its neighbours, and may set __version__ for reports.

    It declines a case by raising Unsupported, or by running out of memory. Autograd casts a
    gradient to its input's dtype, and sums a broadcast one, before it is judged.

    dtypes: those that it takes, as "bf16" or torch.bfloat16; by default fp32, bf16 and fp16.
    clobbers: tensors that it overwrites by design, in the op's names; "grad_y" is an upstream one.
    supports: called first, with the same arguments; returns False to decline the case.
    no_gradients: inputs for which it gives no gradient by design.
    note: the reason for any of these, shown beside the results.
    autocast: also try float32 parameters beside 16-bit activations, under torch.autocast.

    An op of your own is named by `op` or after the function, with own_ in front if a built-in op
    has that name. If it does not load, the others still run. See docs/reference/python.md.

    reference: a plain PyTorch function that says what is right. Inputs on which it raises, or
        gives no finite result, are not a case.
    example: arguments for both: a tuple, a function that returns one, or a list of either. Its
        dtypes are the ones tried, and `ulpgate list` prints what else is inferred from it.
    shapes: of its tensors, by name or in order: {"x": "rows 2*hidden", "weight": "hidden"}.
    sizes: those that a dimension may have: {"dim": [64, 128], "seq": range(1, 4097)}.
    options: the values to try for its other arguments, the default first: {"eps": [1e-6, 1e-5]}.
    domains: what an input may hold: {"x": "logits", "target": "labels of classes"}.
    dims: the kind of a dimension, "batch", "feature", "head" or "count", if its place misleads.
    parameters: the inputs that are float32 under autocast; by default those with no batch axis.
    outputs: names for its results; by default y, or y0, y1 and so on.
    """
    if not (op and isinstance(op, str)) and (op is not None or reference is None):
        raise TypeError(
            'ulpgate.kernel needs the name of an op, as in @ulpgate.kernel("rms_norm"), or a '
            f"reference= and its example=, not {op!r}"
        )
    if supports is not None and not callable(supports):
        raise TypeError(f"supports must be a function of the kernel's arguments, not {supports!r}")
    if not isinstance(note, str):
        raise TypeError(f"note must be a string, not {note!r}")
    if not isinstance(autocast, bool):
        raise TypeError(f"autocast must be True or False, not {autocast!r}")
    offered = read_dtypes(dtypes)
    if not offered and not note:
        raise ValueError(f"dtypes is empty, which skips {op or 'the op'}: give the reason in note")
    overwritten, without = _names("clobbers", clobbers), _names("no_gradients", no_gradients)

    own, failure = None, None
    if reference is not None:
        try:
            own = declared.read(
                reference,
                example,
                shapes,
                dtypes=() if dtypes is None else offered,
                sizes=sizes or {},
                dims=dims or {},
                domains=domains or {},
                options=options or {},
                parameters=None if parameters is None else _names("parameters", parameters),
                no_gradients=without,
                outputs=_names("outputs", outputs),
            )
        except (TypeError, ValueError) as error:
            if not _keeps_failures:
                raise
            failure = str(error)
        offered = offered if example is None or not offered else tuple(DTYPES)
    elif example is not None or any((shapes, sizes, options, domains, dims, parameters, outputs)):
        raise TypeError(
            "example, shapes, sizes, options, domains, dims, parameters and outputs describe a "
            f"reference=, and {op} has none"
        )

    def declare(function: Function) -> Function:
        if not callable(function):
            raise TypeError(f"@ulpgate.kernel must decorate a function, not {function!r}")
        if isinstance(function, type) or hasattr(function, "arg_names"):
            raise TypeError(
                "@ulpgate.kernel must decorate a plain function of torch tensors, which "
                "calls the autograd.Function's apply or launches the Triton kernel"
            )
        name = op or name_for(function, reference)
        how = (offered, overwritten, without, supports, note, autocast)
        _declared.append(Declaration(name, function, *how, own, op is not None, failure))
        return cast(Function, _kernel_wrapper(_declared[-1])) if _kernel_wrapper else function

    return declare


def validate(function: Callable[..., Any], description: Mapping[str, Any]) -> None:
    """Raises what the decorator would, and declares nothing."""
    kernel(**description)(function)
    _declared.pop()


def name_for(function: object, reference: object) -> str:
    """A module goes by its class."""
    names = [getattr(each, "__name__", "") for each in (function, reference)]
    names += [type(each).__name__ for each in (reference, function) if hasattr(each, "forward")]
    return next(filter(str.isidentifier, names), "op")[:_MAX_NAME]


@overload
def patch(function: Function, /) -> Function: ...
@overload
def patch(*ops: str) -> Callable[[Function], Function]: ...
def patch(*ops: Any) -> Any:
    """Declares a function that puts kernels into a Hugging Face model, for `ulpgate converge`.

    Name the ops that it puts in, as in @ulpgate.patch("rms_norm"), and a drift can be traced to
    one of them. The function is given whichever of these it names:

    model_type: such as "llama". Raise Unsupported to skip the model.
    config: the shrunk configuration.
    model: the built model. Without it, the function is called before the model is built.
    fused_loss: whether to compute the loss without the logits. Naming it offers that variant.
    ops: the set of its ops to put in this time.

    Each run has its own process, so a patch is never undone. The patched model must keep its
    parameters' names and shapes, and choose its experts with torch.topk.
    """

    def declare(function: Function) -> Function:
        if not callable(function) or isinstance(function, type):
            raise TypeError(f"@ulpgate.patch must decorate a function, not {function!r}")
        takes = []
        for name, parameter in inspect.signature(function).parameters.items():
            if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
                continue
            if name in PATCH_ARGUMENTS and parameter.kind != parameter.POSITIONAL_ONLY:
                takes.append(name)
            elif parameter.default is parameter.empty:
                raise TypeError(
                    f'a patch cannot require "{name}": it is given, by keyword, any of '
                    + ", ".join(PATCH_ARGUMENTS)
                )
        if len(names) > 1 and "ops" not in takes:
            raise TypeError('a patch that names several ops must take "ops", the ones to put in')
        patches.append(Patch(function, names, tuple(takes)))
        return function

    bare = len(ops) == 1 and callable(ops[0])
    names = () if bare else ops
    if not all(isinstance(name, str) and name.isidentifier() for name in names):
        raise TypeError(f'ulpgate.patch takes names of ops, such as "rms_norm", not {ops!r}')
    return declare(ops[0]) if bare else declare


def wrap_kernels(wrapper: Callable[[Declaration], Callable[..., Any]]) -> None:
    """From now on @ulpgate.kernel returns what `wrapper` makes of it, so that calls are seen."""
    global _kernel_wrapper
    _kernel_wrapper = wrapper


def declarations_of(function: object) -> list[Declaration]:
    """Those of a function, even one that other decorators have wrapped since."""
    while function is not None:
        if found := [each for each in _declared if each.function is function]:
            return found
        function = inspect.getattr_static(function, "__wrapped__", None)
        function = function if callable(function) else None
    return []


@contextmanager
def compiling(variant: str | None = None) -> Iterator[None]:
    """Marks a compilation, whose time does not count towards a hang. Triton's need no mark.

    `variant` names what is compiled, alike in every process. A search may then put the case off,
    by raising what no `except Exception` catches.
    """
    global _compile_depth
    if variant is not None and _may_compile:
        digest = hashlib.blake2b(variant.encode(errors="replace"), digest_size=8).digest()
        if not _may_compile(int.from_bytes(digest, "little")):
            raise PutOff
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


def ask_before_compiling(may_compile: Callable[[int], int]) -> None:
    global _may_compile
    _may_compile = may_compile


@contextmanager
def collecting(keeps_failures: bool = False) -> Iterator[list[Declaration]]:
    """A list that holds, on leaving, the kernels declared meanwhile. With `keeps_failures`, a bad
    description of a reference raises nothing, so that it stops only its own op."""
    global _keeps_failures
    start, old = len(_declared), _keeps_failures
    found: list[Declaration] = []
    _keeps_failures = keeps_failures
    try:
        yield found
    finally:
        _keeps_failures = old
    found += _declared[start:]


def read_dtypes(given: object) -> tuple[str, ...]:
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
