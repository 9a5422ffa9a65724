"""The statement that calls the kernel, and where each of its results then is."""

import ast
import dataclasses
import re
from collections.abc import Callable, Mapping
from typing import Any

import torch

from ulpgate.reference.outline.definition import OwnOp
from ulpgate.target import arguments
from ulpgate.target.reproducer import text
from ulpgate.target.reproducer.finding import Call, Finding, dtype_of
from ulpgate.target.reproducer.text import Line, Literals, Names

_CPU = torch.device("cpu")
_ARGUMENT = re.compile(r"\[([0-9]+|'[^']*')\](.*)")  # a path: an argument's key, and the rest


class NotPlain(Exception):
    """A call cannot be written out, as when it needs an object of the example's."""


@dataclasses.dataclass
class Written:
    """`target = expression`, after `before`."""

    target: str
    expression: str
    results: dict[str, str]  # the code that gives each output, or each input's new value
    numbers: set[str] = dataclasses.field(default_factory=set)  # those that may be no tensors
    before: list[Line] = dataclasses.field(default_factory=list)
    after: list[Line] = dataclasses.field(default_factory=list)


def of_catalogue(finding: Finding, call: Call, kernel: str, names: Names) -> Written:
    assert finding.op.signature
    given = {name: _constant(value) for name, value in call.options.items()}
    given |= {each.name: names[each.name] for each in call.inputs}
    words = [names[each.name] for each in call.inputs if not each.optional]
    words += [f"{name}={given.get(name)}" for name in finding.op.options if name != "autocast"]
    results = {name: names[name] for name in finding.op.signature["outputs"]}
    return Written(", ".join(results.values()), f"{kernel}({', '.join(words)})", results)


def by_plan(finding: Finding, call: Call, kernel: str, names: Names, device: str) -> Written:
    """`kernel` is an arguments.Form, which takes any example and gives results by their paths."""
    own = finding.own
    assert own is not None and finding.op.form
    plan = finding.op.form.plan
    given = {name: _constant(value) for name, value in call.options.items()}
    given |= {each.name: names[each.name] for each in call.inputs}
    values = ", ".join(f"{text.quoted(name)}: {code}" for name, code in given.items())
    paths = plan["outputs"] | plan["written"]
    results = {name: f"result[{text.quoted(path)}]" for name, path in paths.items()}
    written = Written("result", f"{kernel}({{{values}}}, {device})", results)
    if call is finding.call:
        right = own.reference(_for_reference(finding, call, own), own.home)
        written.numbers = {n for n, path in paths.items() if not torch.is_tensor(right.get(path))}
        if _is_of_structure(finding):
            returned = right.keys() - own.draft.plan["written"].values()
            keys = ", ".join(map(text.quoted, sorted({*returned, *plan["written"].values()})))
            written.after = [Line(f'assert set(result) == {{{keys}}}, f"it gave {{[*result]}}"')]
            for path, word in right.items():
                if isinstance(word, str | torch.dtype | None):
                    given_word = f"repr(result[{text.quoted(path)}])"
                    test = f"assert {given_word} == {text.quoted(repr(word))}, {given_word}"
                    written.after.append(Line(test))
    return written


def of_own(
    finding: Finding, call: Call, kernel: str, names: Names, literals: Literals, device: str
) -> Written:
    """With the arguments that the trial's Form would pass. Raises NotPlain."""
    own, form, function = finding.own, finding.op.form, finding.op.declaration.function
    assert own is not None and form is not None
    near = arguments.modules_near(function)
    # A Form puts a module's other tensors back after each call.
    is_repeated = finding.earlier or finding.flaky or finding.is_launched
    if _is_of_structure(finding) or (near and is_repeated):
        raise NotPlain
    tensors = {each.name: each.tensor() for each in call.inputs}
    variables = {id(tensor): names[name] for name, tensor in tensors.items()}

    def see(*args: Any, **kwargs: Any) -> Any:
        held = [
            (module, key, variables[id(tensor)])
            for module in near
            for key, tensor in (*module.named_parameters(), *module.named_buffers())
            if id(tensor) in variables
        ]
        return dict(enumerate(args)) | kwargs, held

    def spell(value: Any) -> str:
        if isinstance(value, torch.Tensor):
            return variables.get(id(value)) or _kept(value, literals, device)
        if type(value) is dict:
            return f"{{{', '.join(f'{_constant(k)}: {spell(v)}' for k, v in value.items())}}}"
        if type(value) in (list, tuple):
            items = list(map(spell, value))
            return text.tuple_of(items) if type(value) is tuple else f"[{', '.join(items)}]"
        return _constant(value)

    given, held = _instead_of_the_call(form, call.options | tensors, _CPU, see)
    if any(module is not function for module, _, _ in held):
        raise NotPlain
    codes = {key: spell(value) for key, value in given.items()}
    written = Written("", "", {})
    state = {variable: text.quoted(key) for _, key, variable in held}
    if state:
        entries = ", ".join(f"{key}: {variable}" for variable, key in state.items())
        written.before.append(Line(f"state = {{{entries}}}"))

    paths = form.plan["outputs"] | form.plan["written"]
    for name, path in paths.items():
        if path in form.plan["held"]:
            if names[path] not in state and path not in given:
                raise NotPlain
            written.results[name] = f"state[{state[names[path]]}]" if state else names[path]
        elif found := _ARGUMENT.fullmatch(path):
            key = ast.literal_eval(found[1])
            if not codes[key].isidentifier():  # the kernel may put other tensors into it
                variable = names[key if isinstance(key, str) else f"argument_{key}"]
                written.before.append(Line(f"{variable} = {codes[key]}"))
                codes[key] = variable
            written.results[name] = codes[key] + found[2]
    _take_returned(finding, call, written, names)

    args = [code for key, code in codes.items() if isinstance(key, int)]
    keywords = {key: code for key, code in codes.items() if isinstance(key, str)}
    if state:
        entries = ", ".join(f"{text.quoted(key)}: {code}" for key, code in keywords.items())
        words = [kernel, "state", text.tuple_of(args), *[f"{{{entries}}}"] * bool(keywords)]
        written.expression = f"torch.func.functional_call({', '.join(words)})"
    elif all(map(text.is_name, keywords)):
        words = [*args, *(f"{key}={code}" for key, code in keywords.items())]
        written.expression = f"{kernel}({', '.join(words)})"
    else:
        raise NotPlain
    return written


def _take_returned(finding: Finding, call: Call, written: Written, names: Names) -> None:
    """A kernel's results are taken apart as those of its reference would be."""
    own = finding.own
    assert own is not None

    def run(*args: Any, **kwargs: Any) -> Any:
        return own.draft.declared.reference(*args, **kwargs), dict(enumerate(args)) | kwargs

    values = _for_reference(finding, call, own)
    returned, given = _instead_of_the_call(own.reference, values, own.home, run)
    is_bare = list(arguments.leaves(returned)) == [""]
    found = arguments.leaves([returned] if is_bare else returned, "result") | arguments.leaves(
        given
    )
    if any(
        isinstance(y, complex) or (torch.is_tensor(y) and y.is_complex()) for y in found.values()
    ):
        raise NotPlain
    outputs = {path: name for name, path in own.draft.plan["outputs"].items() if path in found}
    written.numbers = {name for path, name in outputs.items() if not torch.is_tensor(found[path])}
    paths = [path for path in found if path.startswith("result")]
    if paths == [f"result[{place}]" for place in range(len(paths))] and not isinstance(
        returned, Mapping
    ):
        targets = [names[outputs[path]] if path in outputs else "_" for path in paths]
        written.target = ", ".join(targets) + "," * (len(targets) == 1 and not is_bare)
        written.target = "" if returned is None else written.target
        written.results |= {outputs[p]: names[outputs[p]] for p in paths if p in outputs}
    else:
        written.target = "result"
        written.results |= {outputs[path]: path for path in paths if path in outputs}


def _is_of_structure(finding: Finding) -> bool:
    """Whether the kernel gave more results than the reference, fewer, or another word."""
    return finding.message.startswith("TypeError: the kernel gave")


def _for_reference(finding: Finding, call: Call, own: OwnOp) -> dict[str, Any]:
    dtype = dtype_of(finding.dtype)
    widens = call.options.get("autocast") or dtype in own.widened
    tensors = {each.name: each.tensor().to(own.home) for each in call.inputs}
    return call.options | {
        name: t.float() if widens and t.dtype == dtype else t for name, t in tensors.items()
    }


def _instead_of_the_call(
    form: arguments.Form,
    values: Mapping[str, Any],
    device: torch.device,
    function: Callable[..., Any],
) -> Any:
    """What `function` gives for the arguments, while modules hold their tensors of the case."""

    class Done(Exception):
        pass

    def before(*args: Any, **kwargs: Any) -> None:
        raise Done(function(*args, **kwargs))

    try:
        return form(values, device, before)
    except Done as done:
        return done.args[0]


def _kept(tensor: torch.Tensor, literals: Literals, device: str) -> str:
    """One that no case can hold, and that stays as the example has it."""
    if not tensor.numel():
        return f"torch.empty({tuple(tensor.shape)}, dtype={tensor.dtype}, device={device})"
    return literals.add("constant", tensor.detach(), None, f".to({device}, copy=True)")


def _constant(value: object) -> str:
    if type(value) is float:
        return text.number(value)
    if type(value) is str:
        return text.quoted(value)
    if type(value) in (type(None), bool, int, torch.dtype, torch.Size):
        return repr(value)
    raise NotPlain
