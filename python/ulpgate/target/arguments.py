"""Calls a kernel or a reference on an op's tensors, put in the places that they have in an example.

Reproducers get a copy of this file, so it imports nothing of ulpgate's.
"""

import contextlib
import copy
import dataclasses
import functools
import inspect
import random
import sys
import types
from collections.abc import Callable, Iterator, Mapping
from typing import Any, TypedDict

import torch

Function = Callable[..., Any]
Tensors = dict[str, torch.Tensor]
Call = dict[int | str, Any]  # arguments, by position or by keyword
Home = tuple[dict[str, Any], str]  # a module's table of parameters or buffers, and a key in it


class Plan(TypedDict):
    """Where the op's tensors and options go. A path is such as `[0]['state']`."""

    example: int | None  # whose other arguments are kept
    more: list[int | str]  # arguments that no example has
    places: dict[str, list[str]]
    held: dict[str, tuple[str, str]]  # a module's path, or one of holders_of(); and a name in it
    outputs: dict[str, str]  # paths in what is returned, such as `result[0]`
    written: dict[str, str]  # the paths, or held names, of results that are written in place
    attached: list[str]  # those of the paths through which gradients flow
    longest: dict[
        str, tuple[str, str]
    ]  # numbers that are the longest sequence of an input, by domain
    on_host: list[str]


_CLOSED = (type, types.ModuleType, torch.Tensor, torch.nn.Module, torch.dtype)
_DEEPEST = 4  # objects within objects, and functions that name functions


def _attributes(value: Any, depth: int) -> dict[str, Any] | None:
    """Of a dataclass, or of another object that holds tensors, such as a cache."""
    if isinstance(value, _CLOSED) or depth >= _DEEPEST:
        return None
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    held = None if callable(value) else getattr(value, "__dict__", None)
    return (
        held if held and any(map(torch.is_tensor, leaves(held, "", depth + 1).values())) else None
    )


def leaves(value: Any, path: str = "", depth: int = 0) -> dict[str, Any]:
    if isinstance(value, Mapping | list | tuple):
        items = value.items() if isinstance(value, Mapping) else enumerate(value)
        parts = [(f"{path}[{key!r}]", each) for key, each in items]
    elif (attributes := _attributes(value, depth)) is not None:
        parts, depth = [(f"{path}.{name}", each) for name, each in attributes.items()], depth + 1
    else:
        return {path: value}
    return {p: leaf for inner, each in parts for p, leaf in leaves(each, inner, depth).items()}


def replaced(value: Any, new: Mapping[str, Any], path: str = "", depth: int = 0) -> Any:
    if isinstance(value, Mapping):
        return {key: replaced(each, new, f"{path}[{key!r}]", depth) for key, each in value.items()}
    if isinstance(value, list | tuple):
        parts = [replaced(each, new, f"{path}[{key}]", depth) for key, each in enumerate(value)]
        return getattr(value, "_make", type(value))(parts)
    if (attributes := _attributes(value, depth)) is None:
        return new.get(path, value)
    value = copy.copy(value)
    for name, each in attributes.items():
        object.__setattr__(value, name, replaced(each, new, f"{path}.{name}", depth + 1))
    return value


def longest(tensor: torch.Tensor, domain: str) -> int:
    """Of the sequences that offsets, ends, counts or lengths give."""
    if domain in ("offsets", "ends"):
        tensor = tensor.diff(prepend=torch.zeros_like(tensor[..., :1]))
    return int(tensor.max())


def parameters_of(function: Function) -> list[inspect.Parameter]:
    with contextlib.suppress(TypeError, ValueError):  # a function in C has no signature
        found = inspect.signature(getattr(function, "forward", function)).parameters.values()
        return [p for p in found if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]
    return []


def seed(number: int) -> None:
    torch.manual_seed(number)
    random.seed(number)
    if numpy := sys.modules.get("numpy"):
        numpy.random.seed(number)


def examples_of(given: Any, reference: Function) -> list[Call]:
    """One that is shorter than another is filled up with the reference's defaults."""
    is_several = isinstance(given, list) and not any(map(torch.is_tensor, given))
    calls: list[Call] = []
    for number, each in enumerate(given if is_several else [given]):
        seed(number)
        each = each() if callable(each) else each
        are_calls = isinstance(each, list) and all(type(one) is tuple for one in each)
        for one in each if are_calls and each else [each]:
            one = (one,) if isinstance(one, torch.Tensor) else one
            if not isinstance(one, Mapping | list | tuple):
                raise TypeError(f"an example is a tuple of arguments, not {type(one).__name__}")
            calls.append(dict(one.items() if isinstance(one, Mapping) else enumerate(one)))
    for place, parameter in enumerate(parameters_of(reference)):
        key = next((k for k in (place, parameter.name) if any(k in call for call in calls)), None)
        for call in calls if key is not None and parameter.default is not parameter.empty else ():
            if place not in call and parameter.name not in call:
                call[key] = parameter.default  # type: ignore[index]
    return calls


def module_of(function: object) -> torch.nn.Module | None:
    while isinstance(function, functools.partial):
        function = function.func
    owner = getattr(function, "__self__", function)
    return owner if isinstance(owner, torch.nn.Module) else None


def tensors_of(module: torch.nn.Module) -> Tensors:
    named = [*module.named_parameters(), *module.named_buffers()]
    return {name.replace("_orig_mod.", ""): tensor for name, tensor in named}


def _named_by(name: str, value: Any) -> list[tuple[str, Any]]:
    if isinstance(value, functools.partial):
        places = [(f"{name}.args[{place}]", each) for place, each in enumerate(value.args)]
        return [(name, value.func), *places, *value.keywords.items()]
    if inspect.ismethod(value):
        return [("self", value.__self__), (name, value.__func__)]
    if inspect.isfunction(value):
        if (value.__module__ or "").partition(".")[0] in ("torch", "triton"):
            return [(name, value.__wrapped__)] if hasattr(value, "__wrapped__") else []
        with contextlib.suppress(ValueError):  # a variable that has no value yet
            named = inspect.getclosurevars(value)
            return [*named.nonlocals.items(), *named.globals.items()]
    if isinstance(value, dict | list | tuple):
        items = value.items() if isinstance(value, dict) else enumerate(value)
        return [(f"{name}[{key!r}]", each) for key, each in items]
    is_theirs = type(value).__module__.partition(".")[0] not in ("torch", "triton", "builtins")
    held = getattr(value, "__dict__", {}) if is_theirs and not isinstance(value, _CLOSED) else {}
    return [(f"{name}.{key}", each) for key, each in held.items()]


def named_near(function: Function) -> list[tuple[str, Any]]:
    """What a function names, itself or through helpers."""
    last: list[tuple[str, Any]] = [("reference", function)]
    seen = {id(function): last[0]}
    for _ in range(_DEEPEST):
        named = (pair for each in last for pair in _named_by(*each))
        last = [seen.setdefault(id(pair[1]), pair) for pair in named if id(pair[1]) not in seen]
    return list(seen.values())[1:]


def modules_near(function: Function) -> list[torch.nn.Module]:
    """The module that a function is, or else those that it names."""
    if (own := module_of(function)) is not None:
        return [own]
    return [value for _, value in named_near(function) if isinstance(value, torch.nn.Module)]


def holders_of(reference: Function) -> dict[str, torch.nn.Module]:
    """A reference that is a module is "", and those that it names are "^0", "^1" and so on."""
    if (own := module_of(reference)) is not None:
        return {"": own}
    return {f"^{number}": module for number, module in enumerate(modules_near(reference))}


def counterparts(ours: Tensors, theirs: Tensors) -> dict[str, str]:
    """For each of our tensors, the name of theirs: of that name and shape, or of those values."""
    found = {n: n for n, t in ours.items() if n in theirs and theirs[n].shape == t.shape}
    spare = {name: tensor for name, tensor in theirs.items() if name not in found}
    for name, tensor in ours.items():
        same = (s for s, t in spare.items() if torch.equal(t.cpu(), tensor.cpu().to(t.dtype)))
        if name not in found and (twin := next(same, None)):
            found[name] = twin
            del spare[twin]
    return found


def _homes(module: torch.nn.Module) -> dict[int, list[Home]]:
    homes: dict[int, list[Home]] = {}
    for part in module.modules():
        for table in (part._parameters, part._buffers):
            for key, tensor in table.items():
                homes.setdefault(id(tensor), []).append((table, key))
    return homes


def _state(function: Function, references: list[torch.nn.Module]) -> list[Home]:
    """The plain attributes in which a reference may keep tensors from call to call, and the
    kernel's of those names. Its others are its own affair, such as a cache."""
    parts = [part for module in references for part in module.modules()]
    names = {n for part in parts for n, v in vars(part).items() if v is None or torch.is_tensor(v)}
    parts += [part for module in modules_near(function) for part in module.modules()]
    return [(vars(part), name) for part in set(parts) for name in names & vars(part).keys()]


def _differ(a: object, b: object) -> bool:
    return a is not b and not (isinstance(a, int | float | str) and type(a) is type(b) and a == b)


class Form:
    """A function that takes an op's tensors and options by name, and gives its results by path."""

    def __init__(
        self, function: Function, reference: Function, examples: list[Call], plan: Plan
    ) -> None:
        self._function, self.plan = function, plan
        self.fields: tuple[str, ...] = ()  # of the named tuple that it last returned
        example = {} if plan["example"] is None else examples[plan["example"]]
        self._call = example | dict.fromkeys(plan["more"])
        self._leaves = leaves(self._call)
        placed = {path for paths in plan["places"].values() for path in paths}
        self._constants = [p for p, t in self._leaves.items() if torch.is_tensor(t)]
        self._constants = [path for path in self._constants if path not in placed]

        self._is_nested = any(list(leaves(value)) != [""] for value in self._call.values())

        theirs = [m for m in self._leaves.values() if isinstance(m, torch.nn.Module)]
        self._state = _state(function, [*theirs, *holders_of(reference).values()])

        self._homes: dict[str, list[Home]] = {name: [] for name in plan["held"]}
        for holder in {holder for holder, _ in plan["held"].values()}:
            is_given = holder in self._leaves
            owner = self._leaves[holder] if is_given else holders_of(reference)[holder]
            near = [] if is_given or function is reference else modules_near(function)
            # Those that the reference names keep their own tensors, however alike they are.
            near = [each for each in near if each not in holders_of(reference).values()]
            for module in [owner, *near]:
                homes, tensors = _homes(module), tensors_of(module)
                pairs = counterparts(tensors_of(owner), tensors)
                for name, (where, inner) in plan["held"].items():
                    if where == holder and inner in pairs:
                        self._homes[name] += homes[id(tensors[pairs[inner]])]

        # A function that is no module gets those that it has parameters for.
        asked = [p.name for p in parameters_of(function)] if module_of(function) is None else []
        asked = asked[sum(isinstance(key, int) for key in self._call) :]
        words = {inner.replace(".", "_"): name for name, (_, inner) in plan["held"].items()}
        self._keywords = {w: words[w] for w in asked if w in words and w not in self._call}

    def __call__(
        self, values: Mapping[str, Any], device: torch.device, before: Function | None = None
    ) -> dict[str, Any]:
        """`before` is called first, with the same arguments."""
        new = {path: self._leaves[path].to(device, copy=True) for path in self._constants}
        for name, paths in self.plan["places"].items():
            value = values.get(name)
            on_host = value is not None and name in self.plan["on_host"]
            new |= dict.fromkeys(paths, value.cpu() if on_host else value)  # type: ignore[union-attr]
        new |= {path: longest(values[n], kind) for path, (n, kind) in self.plan["longest"].items()}
        whole = replaced(self._call, new)
        old = leaves(whole) if self._is_nested else {}
        call = whole | {w: values[n] for w, n in self._keywords.items()}
        args = [call.pop(place) for place in range(len(call)) if place in call]
        with self._lending(values):
            if before:
                before(*args, **call)
            returned = self._function(*args, **call)
            for name, homes in self._homes.items():  # a buffer may have been replaced
                now = [table[key] for table, key in homes if table[key] is not values[name]]
                new[name] = now[0] if now else values[name]
        self.fields = getattr(returned, "_fields", ())
        several = list(leaves(returned)) != [""]
        results = {} if returned is None else leaves(returned if several else [returned], "result")
        if self._is_nested:  # an entry of a dict, say, may have been replaced or added
            after = dict.fromkeys(old) | leaves(whole)
            results |= {
                p: leaf for p, leaf in after.items() if p not in old or _differ(old[p], leaf)
            }
        results |= {
            place: results.get(place, new[place]) for place in self.plan["written"].values()
        }
        return {path: self._real(path, result) for path, result in results.items()}

    def _real(self, path: str, result: Any) -> Any:
        if not isinstance(result, torch.Tensor):
            return result
        is_written = path in self.plan["written"].values() and path not in self.plan["attached"]
        if is_written or result.itemsize == 1:
            result = result.detach()
        return torch.view_as_real(result.resolve_conj()) if result.is_complex() else result

    @contextlib.contextmanager
    def _lending(self, values: Mapping[str, Any]) -> Iterator[None]:
        lent = [*self._homes.values(), self._state]
        old = [(table, key, table[key]) for homes in lent for table, key in homes]
        try:
            for table, key in self._state:
                table[key] = table[key].clone() if torch.is_tensor(table[key]) else table[key]
            for name, homes in self._homes.items():
                for table, key in homes:
                    table[key] = values[name]
            yield
        finally:
            for table, key, tensor in old:
                table[key] = tensor
