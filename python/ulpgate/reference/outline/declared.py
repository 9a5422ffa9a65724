"""Reads the decorator's arguments about an op of the user's own. It imports no torch."""

import ast
import contextlib
import functools
import inspect
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any, cast

from ulpgate.reference.outline.sizes import Size

KINDS = ("count", "batch", "feature", "head")  # from the outermost to the innermost
FLOATS = (
    "any",
    "logits",
    "positive",
    "negative",
    "fractions",
    "unit_norm",
    "probabilities",
    "log_probabilities",
    "cosines",
    "sines",
)
# Of integers, with the words that go before a size.
INTEGERS = {
    "labels": "labels of",
    "distinct": "distinct labels of",
    "distinct_in_rows": "rows of distinct labels of",
    "sorted": "sorted labels of",
    "offsets": "offsets into",
    "ends": "ends in",
    "counts": "counts that sum to",
    "lengths": "lengths of",
}
CUTS = ("offsets", "ends", "counts")  # of an axis, into stretches
MAX_CHOICES, MAX_AXES, MAX_SIZES = 6, 8, 32

Choice = bool | int | float | str | None


@dataclass(frozen=True)
class Domain:
    kind: str
    of: Size | None = None  # how many values integers may take
    first: int = 0
    ignored: int | None = None
    also: tuple[str, ...] = ()  # "nan" and "inf" for floats, "empty" for sequences

    def __str__(self) -> str:
        return " or ".join([self._words(), *self.also])

    def _words(self) -> str:
        if self.of is None:
            return self.kind
        if self.kind == "integers":
            return f"integers from {self.first} to {self.first + self.of.at({}) - 1}"
        return f"{INTEGERS[self.kind]} {self.of}" + f" or {self.ignored}" * bool(self.ignored)


@dataclass(frozen=True)
class Declared:
    reference: Callable[..., Any]
    example: object
    dtypes: tuple[str, ...]  # that were named
    shapes: dict[str, tuple[Size, ...]]
    domains: dict[str, Domain]
    kinds: dict[str, str]
    sizes: dict[str, Sequence[int]]
    options: dict[str, list[Choice]]
    parameters: Sequence[str] | None
    outputs: tuple[str, ...]  # empty if they are not named


def read(
    reference: Callable[..., Any],
    example: object,
    shapes: object,
    *,
    dtypes: tuple[str, ...],
    dims: Mapping[str, str],
    sizes: Mapping[str, object],
    domains: Mapping[str, object],
    options: Mapping[str, object],
    parameters: Sequence[str] | None,
    no_gradients: Sequence[str],
    outputs: tuple[str, ...],
) -> Declared:
    """The names that an example brings are known, and checked, only when the target loads."""
    if not callable(reference):
        raise TypeError(f"reference must be a function of torch tensors, not {reference!r}")
    by_name = {"dims": dims, "sizes": sizes, "domains": domains, "options": options}
    for argument, given in by_name.items():
        if not isinstance(given, Mapping):
            raise TypeError(f"{argument} must be a dict by name, not {given!r}")
    expect("dims", dims.values(), KINDS)
    if example is None:
        reference = _with_signature(reference, shapes)
    defaults = {}
    with contextlib.suppress(TypeError, ValueError):
        defaults = {p.name: p.default for p in _parameters(reference)}
    if example is None or (shapes and not isinstance(shapes, Mapping)):
        shapes = _by_name(shapes, list(defaults) or [f"x{i}" for i in range(10)])
    assert shapes is None or isinstance(shapes, Mapping | Sequence)
    declared = Declared(
        reference,
        example,
        dtypes,
        {name: _shape(name, shape) for name, shape in dict(shapes or {}).items()},
        {name: _domain(name, domain) for name, domain in domains.items()},
        dict(dims),
        {name: _sizes(name, given) for name, given in sizes.items()},
        {name: read_choices(name, given) for name, given in options.items()},
        parameters,
        outputs,
    )
    if example is None:
        _complete(declared, defaults, no_gradients)
    return declared


def _complete(declared: Declared, defaults: dict[str, Any], no_gradients: Sequence[str]) -> None:
    """With no example, the reference's signature says what else it takes."""
    shapes = declared.shapes
    expect("options", declared.options, [name for name in defaults if name not in shapes])
    if not hasattr(declared.reference, "named_parameters"):
        expect("domains", declared.domains, shapes)
        expect("parameters", declared.parameters or (), shapes)
        expect("no_gradients", no_gradients, shapes)
    kinds = infer_kinds(shapes.values())
    for domain in declared.domains.values():
        kinds |= {name: kinds.get(name, "feature") for name in (domain.of or Size(())).names}
    expect("dims", declared.kinds, kinds)
    expect("sizes", declared.sizes, kinds)
    declared.kinds.update(kinds | declared.kinds)
    listed = dict(declared.options)
    declared.options.clear()
    for name, default in defaults.items():
        if name in listed:
            declared.options[name] = listed[name]
        elif name in shapes or name in kinds:
            continue
        elif default is inspect.Parameter.empty:
            raise ValueError(
                f'the reference requires "{name}": give it a shape, a default or options'
            )
        elif _is_choice(default) and name != "autocast":
            declared.options[name] = [default]


def _with_signature(reference: Callable[..., Any], shapes: object) -> Callable[..., Any]:
    """A function of torch's in C has none, and takes a tensor for each shape."""
    with contextlib.suppress(TypeError, ValueError):
        _parameters(reference)
        return reference
    numbered = ["x", *(f"x{i}" for i in range(1, 10))]
    names = _by_name(shapes, list(shapes) if isinstance(shapes, Mapping) else numbered)
    kind = inspect.Parameter.POSITIONAL_ONLY
    wrapper: Any = functools.partial(reference)
    wrapper.__signature__ = inspect.Signature([inspect.Parameter(name, kind) for name in names])
    return cast(Callable[..., Any], wrapper)


def _parameters(reference: Callable[..., Any]) -> list[inspect.Parameter]:
    found = inspect.signature(getattr(reference, "forward", reference)).parameters.values()
    return [p for p in found if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]


def expect(argument: str, names: Iterable[str], known: Iterable[str]) -> None:
    for name in names:
        if name not in known:
            raise ValueError(f'{argument} has "{name}", which is not one of: {", ".join(known)}')


def _by_name(shapes: object, names: list[str]) -> dict[str, object]:
    if isinstance(shapes, str):
        shapes = shapes.split(";")
    if isinstance(shapes, Mapping) and shapes:
        expect("shapes", shapes, names)
        return {name: shapes[name] for name in names if name in shapes}
    if not isinstance(shapes, Sequence) or not shapes:
        raise TypeError(
            "a reference needs an example=, or the shapes of its tensors, as in "
            f'shapes={{"x": "rows width", "weight": "width"}}, not {shapes!r}'
        )
    if len(shapes) > len(names):
        raise ValueError(
            f"shapes has {len(shapes)} entries for a reference of ({', '.join(names)})"
        )
    return dict(zip(names, shapes, strict=False))


def _shape(name: str, given: object) -> tuple[Size, ...]:
    parts = given if isinstance(given, tuple | list) else [given]
    text = re.sub(r"\s*([-+*/])\s*", r"\1", ",".join(map(str, parts)).strip())
    text = re.sub(r"(?<=[\w)])\s+(?=[\w(])", ",", text)
    try:
        # The underscore lets a dimension have a keyword's name, such as "in".
        tree = ast.parse(re.sub(r"\b(?=[A-Za-z_])", "_", text) or "()", mode="eval").body
        shape = tuple(map(_size, tree.elts if isinstance(tree, ast.Tuple | ast.List) else [tree]))
    except (SyntaxError, ValueError):
        shape = None
    if shape is None or None in parts or not all(size.terms for size in shape):
        raise ValueError(
            f"the shape of {name} is {given!r}: write names and positive whole numbers, joined by "
            '* or + or divided by a number, as in "rows 2*hidden"'
        )
    if len(shape) > MAX_AXES:
        raise ValueError(f"the shape of {name} has {len(shape)} axes, and {MAX_AXES} is the most")
    return shape


def _size(tree: ast.expr) -> Size:
    match tree:
        case ast.Name(name):
            return Size.of(name[1:])
        case ast.Constant(int(value)):
            return Size.of(value)
        case ast.BinOp(left, ast.Add(), right):
            return _size(left) + _size(right)
        case ast.BinOp(left, ast.Mult(), right):
            return _size(left) * _size(right)
        case ast.BinOp(left, ast.Div() | ast.FloorDiv(), ast.Constant(int(value))) if value:
            return _size(left) * Fraction(1, value)
    raise ValueError


def _domain(name: str, given: object) -> Domain:
    text = " ".join(map(str, given)) if isinstance(given, tuple | list) else str(given)
    if more := re.fullmatch(r"(.+) or (nan|inf|empty)", text):
        domain = _domain(name, more[1])
        if domain.kind not in ((*CUTS, "lengths") if more[2] == "empty" else FLOATS):
            raise ValueError(
                f"the domain of {name} is {given!r}, but {more[1]} cannot be {more[2]}"
            )
        return replace(domain, also=(*domain.also, more[2]))
    if (ends := re.fullmatch(r"integers from (-?\d+) to (-?\d+)", text)) and (
        count := int(ends[2]) - int(ends[1]) + 1
    ) > 0:
        return Domain("integers", Size.of(count), int(ends[1]))
    text = re.sub(r"^labels(?! of )(?:[ :]+|(?=\())", "labels of ", text)
    for kind, words in INTEGERS.items():
        if found := re.fullmatch(rf"{words} (.+?)(?: or (-\d+))?", text):
            size, *others = _shape(f"{name}'s classes", found[1])
            if not others:
                ignored = int(found[2]) if found[2] else None
                return Domain(kind, size, int(kind == "lengths"), ignored)
    if text not in FLOATS:
        sized = ", ".join(f'"{words}"' for words in INTEGERS.values())
        raise ValueError(
            f"the domain of {name} is {given!r}, not one of {', '.join(FLOATS)}; one of {sized} "
            'and a dimension; or such as "integers from 0 to 9"'
        )
    return Domain(text)


def _sizes(name: str, given: object) -> Sequence[int]:
    if isinstance(given, range) and len(given) > MAX_SIZES:
        if given.start > 0 and given.step > 0:
            return given
    else:
        listed: list[Any] = list(given) if isinstance(given, Iterable) else [given]
        if 0 < len(listed) <= MAX_SIZES and all(type(n) is int and 0 < n < 2**31 for n in listed):
            return sorted(set(listed))
    raise ValueError(
        f"the sizes of {name} are {given!r}: give up to {MAX_SIZES} positive whole numbers, or a "
        "rising range of them"
    )


def infer_kinds(shapes: Iterable[tuple[Size, ...]]) -> dict[str, str]:
    """The last axis is a feature, or after `heads` a head; the one before is a batch."""
    kinds: dict[str, str] = {}
    for shape in sorted(shapes, key=lambda shape: len(shape) < 2):
        outer = [kinds.get(name) for size in shape for name in size.names]
        # A later tensor that shares no outer dimension is a weight, whose axes are all features.
        weight = bool(kinds) and "batch" not in outer and "count" not in outer
        wanted = "feature"
        names = [name for size in shape for name in size.names]
        if len(names) > 2 and any(name.endswith("heads") for name in names[:-1]):
            for name in shape[-1].names:
                kinds.setdefault(name, "count" if name.endswith("heads") else "head")
        for size in reversed(shape):
            counts = [n for n in size.names if re.search(r"(head|group|expert)s?$", n.lower())]
            others = [name for name in size.names if name not in counts]
            for name in size.names:
                kinds.setdefault(name, wanted if name in others else "count")
            if not weight and (others or wanted == "feature"):
                wanted = "batch" if wanted == "feature" else "count"
    return kinds


def _is_choice(value: object) -> bool:
    if isinstance(value, str):
        return re.fullmatch(r"[A-Za-z_]\w{0,14}", value, re.ASCII) is not None
    return value is None or (isinstance(value, int | float) and abs(value) < 2**53)


def read_choices(name: str, given: object) -> list[Choice]:
    many = isinstance(given, Iterable) and not isinstance(given, str)
    listed: list[Any] = list(given) if many else [given]  # type: ignore[call-overload]
    kinds = {type(each) if isinstance(each, bool | str) else float for each in listed}
    if len(kinds) != 1 or not all(map(_is_choice, listed)):
        raise ValueError(
            f"option {name} has the choices {given!r}: they must be all finite numbers or None, "
            "all True or False, or all words of up to 15 letters"
        )
    listed = list(dict.fromkeys(listed))
    if len(listed) > MAX_CHOICES:
        raise ValueError(f"option {name} has {len(listed)} choices, and {MAX_CHOICES} is the most")
    if None in listed and 0 in listed:
        raise ValueError(f"option {name} has both None and 0, which a case cannot tell apart")
    return listed
