"""ulpgate.assert_matches: judges one call in this process, and raises what it finds."""

import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from ulpgate.checking import CannotRun, Finding
from ulpgate.errors import describe, is_out_of_memory

if TYPE_CHECKING:
    from ulpgate.reference.account import Account


def assert_matches(
    kernel: Callable[..., Any],
    reference: Callable[..., Any],
    args: Sequence[Any],
    kwargs: Mapping[str, Any] | None = None,
    *,
    allow: str | None = None,
    clobbers: str | Iterable[str] = (),
    undecided: str | Iterable[str] = (),
) -> dict[str, Any]:
    """Checks that `kernel(*args, **kwargs)` is `reference(*args, **kwargs)` but for rounding.

    What they return is compared, with what the reference changes in place, and the gradients of the
    tensors that require them. A module's parameters and buffers are inputs too. The arguments are
    left as they were. See docs/guide/pytest.md.

    Tensors that the reference closes over are judged too, and the kernel may use a copy of them.
    Upstream gradients are random, and a gradient that should be 0 need only be near 0. A reference
    may draw random numbers if the kernel draws the same ones from PyTorch's generator. This changes
    PyTorch's defaults while it works, so call it from one thread at a time.

    allow: "lossy" accepts that tier, as for a kernel that uses TF32.
    clobbers: tensors that the kernel overwrites by design; "grad_output" is an upstream gradient.
    undecided: results that may pass although their rounding is as large as their values.

    Gives a report. Raises Finding, or CannotRun if some other result was not decided. Warns of
    a result that is decided as a whole, but not in every element.
    """
    __tracebackhide__ = True  # pytest then shows the test's own line
    if allow not in (None, "eager", "lossy"):
        raise ValueError(f'allow is {allow!r}, and the only tier that can be allowed is "lossy"')
    if not isinstance(args, list | tuple):
        raise TypeError(f"args is a {type(args).__name__}: give a tuple, such as (x,)")
    for name, function in (("kernel", kernel), ("reference", reference)):
        if not callable(function):
            raise TypeError(f"{name} is a {type(function).__name__}: give the function itself")
    spared, excused = ({n} if isinstance(n, str) else set(n) for n in (clobbers, undecided))
    try:
        account = _examine(kernel, reference, args, kwargs, allow == "lossy", spared, excused)
    except Exception as error:
        if is_out_of_memory(error):
            raise CannotRun(f"{describe(error)}\nfloat64 needs more: try a smaller call") from error
        raise
    if refusal := account.refusal():
        unchecked = CannotRun(refusal)
        unchecked.report = account.report()
        raise unchecked
    if text := account.finding():
        finding = Finding(text)
        finding.report = account.report()
        raise finding from account.raised
    if caution := account.caution():
        warnings.warn(caution, stacklevel=2)
    return account.report()


def _examine(
    kernel: Callable[..., Any],
    function: Callable[..., Any],
    args: Sequence[Any],
    kwargs: Mapping[str, Any] | None,
    allows_lossy: bool,
    clobbers: set[str],
    undecided: set[str],
) -> "Account":
    from ulpgate.reference import engine  # these import PyTorch, which `import ulpgate` does not
    from ulpgate.reference.account import examine

    reference = engine.Reference(function, args, kwargs, kernel, judges_closure=True)
    for argument, names, known in (
        ("clobbers", clobbers, reference.given),
        ("undecided", undecided, list(reference.tape.results)),
    ):
        if unknown := sorted(names - set(known)):
            raise ValueError(f"{argument} has {unknown[0]}, which is not one of {', '.join(known)}")
    allowed = engine.LOSSY if allows_lossy else engine.EAGER
    return examine(kernel, reference, allowed, clobbers, undecided)
