"""An op's tensors and options as examples or shapes lay them out, before its reference has run."""

import dataclasses
import itertools
import re
from collections.abc import Iterable, Mapping
from typing import Any

import torch

from ulpgate.errors import LoadError
from ulpgate.reference.outline import declared as reading
from ulpgate.reference.outline.declared import MAX_AXES, Choice, Declared, Domain
from ulpgate.reference.outline.sizes import Size, solve
from ulpgate.target import arguments
from ulpgate.target.arguments import Call, Plan
from ulpgate.target.dlpack import CASE_DTYPES, DTYPES

_LONGEST_NAME = 25  # which leaves room for "_after"


@dataclasses.dataclass
class Input:
    name: str
    shape: tuple[Size, ...]
    domain: Domain | None  # None until it is inferred
    dtype: torch.dtype | None  # None for that of the case
    gradient: bool
    optional: bool = False
    by_columns: bool = False  # whether its examples are transposed


@dataclasses.dataclass
class Example:
    dtype: torch.dtype
    values: dict[str, Any]  # its tensors, and its numbers that may be sizes or options


@dataclasses.dataclass
class Draft:
    declared: Declared
    calls: list[Call]
    plan: Plan  # the reference's
    inputs: list[Input]
    options: dict[str, list[Choice]]
    numbers: list[str]  # arguments that are given the size of a dimension, or may be
    examples: list[Example]  # the first is the fullest
    held: dict[str, torch.Tensor]
    names: dict[str, str] = dataclasses.field(default_factory=dict)  # of all arguments, by path

    def tensors(self, each: Input) -> list[torch.Tensor]:
        """An input's values in the examples that have it."""
        given = [example.values[each.name] for example in self.examples]
        return [t for t in given or [self.held.get(each.name)] if t is not None]

    def sizes_in(self, example: Example) -> dict[str, int] | None:
        """None if the example does not have these shapes."""
        equations = [(Size.of(name), example.values[name]) for name in self.numbers]
        for each in self.inputs:
            if (tensor := example.values[each.name]) is not None:
                equations += zip(each.shape, tensor.shape, strict=True)
        return solve(equations)


def _is_drawn(leaf: object) -> bool:
    """Other tensors, such as empty and complex ones, stay as the example has them."""
    if not isinstance(leaf, torch.Tensor) or leaf.layout != torch.strided or leaf.is_quantized:
        return False
    if leaf.dim() > MAX_AXES or not leaf.numel() or leaf.is_complex():
        return False
    if leaf.is_floating_point():
        return leaf.dtype in DTYPES and not (leaf.itemsize == 1 and leaf.requires_grad)
    return leaf.dtype in DTYPES and (leaf.itemsize < 8 or bool(leaf.double().abs().max() < 2**31))


def _case_dtype(tensors: Iterable[object]) -> torch.dtype:
    present = [t.dtype for t in tensors if isinstance(t, torch.Tensor)]
    halves = [dtype for dtype in present if dtype in CASE_DTYPES.values() and dtype.itemsize == 2]
    return halves[0] if halves else torch.float32


def _ending(words: str, length: int) -> str:
    """As many of the last words as fit."""
    cut = words[-length:]
    return cut if words[-length - 1 : -length] in "_" else cut.partition("_")[2] or cut


def name_for(wanted: str, taken: Iterable[str]) -> str:
    words, lower = re.sub(r"[^A-Za-z0-9]+", "_", wanted).strip("_"), {n.lower() for n in taken}
    endings = (f"{words}_{n}" if n > 1 else words for n in itertools.count(1))
    stems = (_ending(each, _LONGEST_NAME).lstrip("_") for each in endings)
    names = (
        f"t_{_ending(s, _LONGEST_NAME - 2)}" if re.match(r"grad_|\d|$", s) else s for s in stems
    )
    return next(name for name in names if name.lower() not in lower)


def _are_choices(values: list[Any]) -> bool:
    try:
        reading.read_choices("", values)
    except (ValueError, TypeError):
        return False
    return True


def _same(a: object, b: object) -> bool:
    if isinstance(a, torch.Tensor) and isinstance(b, torch.Tensor):
        return a.dtype == b.dtype and torch.equal(
            a.cpu().flatten().view(torch.uint8), b.cpu().flatten().view(torch.uint8)
        )
    return a is b or (type(a) is type(b) and bool(a == b))


def are_alike(calls: list[Call]) -> bool:
    """Whether one op can take them all: the first's tensors, or None, and numbers that it lists."""
    flat = [arguments.leaves(call) for call in calls]
    if any(each.keys() != flat[0].keys() for each in flat):
        return False
    dtypes = [_case_dtype(each.values()) for each in flat]
    for path, first in flat[0].items():
        column = [each[path] for each in flat]
        if _is_drawn(first):
            given = [(t, dtype) for t, dtype in zip(column, dtypes, strict=True) if t is not None]
            if not all(_is_drawn(t) and t.dim() == first.dim() for t, _ in given) or not (
                all(t.dtype == first.dtype for t, _ in given) or all(t.dtype == d for t, d in given)
            ):
                return False
        elif not (all(_same(first, each) for each in column) or _are_choices(column)):
            return False
    return True


def _empty(declared: Declared, calls: list[Call], example: int | None) -> Draft:
    plan = Plan(
        example=example,
        more=[],
        places={},
        held={},
        outputs={},
        written={},
        attached=[],
        longest={},
        on_host=[],
    )
    return Draft(declared, calls, plan, [], {}, [], [], {})


def from_shapes(declared: Declared) -> Draft:
    draft = _empty(declared, [], None)
    draft.options = dict(declared.options)
    for place, parameter in enumerate(arguments.parameters_of(declared.reference)):
        name = parameter.name
        if name in declared.shapes:
            domain = declared.domains.get(name, Domain("any"))
            dtype = None if domain.of is None else torch.int64
            draft.inputs.append(Input(name, declared.shapes[name], domain, dtype, not dtype))
        elif name in declared.kinds and name not in declared.options:
            draft.numbers.append(name)
        elif name not in declared.options:
            continue
        key = place if parameter.kind == parameter.POSITIONAL_ONLY else name
        draft.plan["more"].append(key)
        draft.plan["places"][name] = [f"[{key!r}]"]
    _add_held(draft, {"": arguments.module_of(declared.reference)}, None, None)
    return draft


def from_examples(
    declared: Declared, calls: list[Call], members: list[int], kernel: arguments.Function
) -> Draft:
    draft, flat = _empty(declared, calls, members[0]), [arguments.leaves(calls[i]) for i in members]
    module = arguments.module_of(declared.reference)
    held = list(arguments.tensors_of(module).values()) if module is not None else []
    draft.examples = [Example(_case_dtype([*each.values(), *held]), {}) for each in flat]
    by_place = [p.name for p in arguments.parameters_of(declared.reference)]
    places, named = draft.plan["places"], dict[tuple[int, ...], str]()
    on_device = any(isinstance(t, torch.Tensor) and not t.is_cpu for t in flat[0].values())
    for key, argument in calls[members[0]].items():
        word = key if isinstance(key, str) else by_place[key] if key < len(by_place) else f"x{key}"
        for inner, first in arguments.leaves(argument).items():
            path, name = f"[{key!r}]{inner}", name_for(word + inner, places)
            column, draft.names[path] = [each[path] for each in flat], name
            if _is_drawn(first):
                name = named.setdefault(tuple(map(id, column)), name)  # one tensor in two places
                if name not in places:
                    _add_input(draft, name, column)
                    draft.plan["on_host"] += [name] * (on_device and first.is_cpu)
            elif isinstance(first, torch.Tensor) and first.requires_grad:
                raise LoadError(
                    f"no case can hold {name}, a {first.dtype} tensor of shape "
                    f"{tuple(first.shape)}, so its gradient would go unjudged: detach it, or use "
                    "ulpgate.assert_matches"
                )
            elif not _add_number(draft, name, column):
                continue
            places.setdefault(name, []).append(path)
            for example, value in zip(draft.examples, column, strict=True):
                example.values[name] = value
    for name in (name for name in declared.options if name not in places):
        reading.expect("options", [name], by_place or [name])
        draft.options[name] = declared.options[name]
        draft.plan["more"].append(name)
        places[name] = [f"[{name!r}]"]
        defaults = {p.name: p.default for p in arguments.parameters_of(declared.reference)}
        default = defaults.get(name) if _are_choices([defaults.get(name, ())]) else ()
        for example in draft.examples:
            example.values[name] = declared.options[name][0] if default == () else default
        draft.options[name] = reading.read_choices(
            name, [draft.examples[0].values[name], *declared.options[name]]
        )
    # The modules that a reference only names are constants, unless the example is one of training.
    trains = any(each.gradient for each in draft.inputs)
    own = {h: m for h, m in arguments.holders_of(declared.reference).items() if trains or not h}
    _add_held(draft, own | flat[0], draft.examples[0].dtype, kernel)
    return draft


def _add_input(draft: Draft, name: str, column: list[Any]) -> None:
    first, declared = column[0], draft.declared
    shape = declared.shapes.get(name, tuple(Size.of(f"{name}_{i}") for i in range(first.dim())))
    if len(shape) != first.dim():
        raise LoadError(f"shapes gives {name} {len(shape)} axes, and its example has {first.dim()}")
    pairs = [
        (t, example) for t, example in zip(column, draft.examples, strict=True) if t is not None
    ]
    follows = all(tensor.dtype == example.dtype for tensor, example in pairs)
    gradient = any(tensor.requires_grad for tensor, _ in pairs)
    dtype, optional = None if follows else first.dtype, len(pairs) < len(column)
    turned = first.dim() in (2, 3) and all(
        t.mT.is_contiguous() and not t.is_contiguous() for t, _ in pairs
    )
    draft.inputs.append(
        Input(name, shape, declared.domains.get(name), dtype, gradient, optional, turned)
    )


def _add_number(draft: Draft, name: str, column: list[Any]) -> bool:
    """False for an argument that stays as it is."""
    listed = draft.declared.options.get(name, [])
    varies = listed or not all(_same(column[0], each) for each in column)
    if varies:
        draft.options[name] = reading.read_choices(name, [*column, *listed])
    if not listed and all(type(each) is int and 0 < each < 2**31 for each in column):
        draft.numbers.append(name)
    return name in draft.options or name in draft.numbers


def _seen_by(kernel: arguments.Function, module: torch.nn.Module) -> set[str]:
    """The names of those of a module's tensors whose values in a case can reach a kernel."""
    asked = {parameter.name for parameter in arguments.parameters_of(kernel)}
    ours, near = arguments.tensors_of(module), arguments.modules_near(kernel)
    seen = {name for name in ours if name.replace(".", "_") in asked}
    return seen.union(*(arguments.counterparts(ours, arguments.tensors_of(m)) for m in near))


def _add_held(
    draft: Draft,
    holders: Mapping[str, Any],
    dtype: torch.dtype | None,
    kernel: arguments.Function | None,
) -> None:
    """Parameters and buffers keep their shapes, which their modules' other attributes repeat."""
    for path, module in holders.items():
        tensors = arguments.tensors_of(module) if isinstance(module, torch.nn.Module) else {}
        seen = _seen_by(kernel, module) if kernel and tensors and path[:1] != "[" else tensors
        for inner, tensor in tensors.items():
            name = name_for(inner, [*draft.plan["places"], *draft.held])
            if inner not in seen and tensor.requires_grad:
                raise LoadError(
                    "the kernel has nothing with the name or the values of the reference's "
                    f"{inner}, so that tensor can be neither varied nor given a gradient: name it "
                    "so, take it by keyword, or freeze it with requires_grad_(False)"
                )
            taken = any(tensor is each for each in draft.held.values())
            if taken or inner not in seen or not _is_drawn(tensor):
                continue
            follows = tensor.dtype == dtype or (dtype is None and tensor.is_floating_point())
            shape, domain = tuple(map(Size.of, tensor.shape)), draft.declared.domains.get(name)
            own = None if follows else tensor.dtype
            draft.inputs.append(Input(name, shape, domain, own, tensor.requires_grad))
            draft.plan["held"][name], draft.held[name] = (path, inner), tensor
            for example in draft.examples:
                example.values[name] = tensor
