"""Makes the ops of a declaration: their definitions for C, and how their functions are called."""

import bisect
import contextlib
import dataclasses
import functools
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import torch

from ulpgate.api import Declaration
from ulpgate.checking import CannotRun
from ulpgate.errors import LoadError, describe
from ulpgate.reference import engine
from ulpgate.reference.outline import costs, declared, domains, drafts, integers, repeating
from ulpgate.reference.outline.dims import Dims
from ulpgate.reference.outline.drafts import Draft, Input
from ulpgate.reference.outline.fingerprint import Fingerprint
from ulpgate.reference.outline.probing import CPU, Sizes
from ulpgate.reference.outline.results import Results, after
from ulpgate.reference.outline.study import Study
from ulpgate.reference.tape import Tape
from ulpgate.target import arguments, poison
from ulpgate.target.dlpack import CASE_DTYPES

_NAMES = {dtype: name for name, dtype in CASE_DTYPES.items()}
_CONSTRAINTS = (
    "negative",
    "fractions",
    "unit_norm",
    "distinct",
    "distinct_in_rows",
    "sorted",
    *declared.CUTS,
    "lengths",
)
_UNBOUNDED = 2**31 - 2**21


@dataclasses.dataclass
class OwnOp:
    declaration: Declaration  # with the op's own name and dtypes
    declared_as: str  # the name of its first op
    draft: Draft
    reference: arguments.Form
    home: torch.device  # where the reference runs
    runs_on_cpu: bool  # too
    widened: set[torch.dtype]  # the dtypes for which it is written in float32 alone
    either: set[str]  # the results that a kernel may give in float32 or in the case's dtype
    zero: set[str]  # the gradients that are 0 in every case
    repeated_inputs: set[str]
    autocasts: bool
    definition: dict[str, Any]

    @property
    def written(self) -> dict[str, str]:
        """The inputs that the reference writes, each with the name of its new value."""
        names = {each.name: after(each.name) for each in self.draft.inputs}
        return {name: new for name, new in names.items() if new in self.draft.plan["written"]}

    @functools.cached_property
    def paddings(self) -> dict[str, int]:
        """The labels that an example pads with -1 or -100, as it does a table of pages."""
        found = {}
        for each in self.draft.inputs if self.draft.examples else ():
            is_index = each.domain and each.domain.kind in (
                "labels",
                "distinct",
                "distinct_in_rows",
            )
            if is_index and (padding := integers.extent(self.draft.tensors(each))[2]):
                found[each.name] = padding
        return found

    def as_written(self, option: str, value: object) -> object:
        """An option's value as the user wrote it: among None and 64, C gives 64.0."""
        return next((each for each in self.draft.options.get(option, []) if each == value), value)


def define(declaration: Declaration, device: torch.device, is_known: bool = False) -> list[OwnOp]:
    """Examples that no one op can take, such as of different ranks, each get a numbered op. If C
    knows them already, their definitions lack the costs and the fingerprint, which take longest."""
    own = declaration.own
    assert own is not None
    with poison.paused(), torch.enable_grad():
        if own.example is None:
            studies = [Study(drafts.from_shapes(own), device)]
        else:
            studies = list(_study_examples(own, declaration.function, device))
        names = [declaration.op, *(f"{declaration.op}_{n + 1}" for n in range(1, len(studies)))]
        pairs = zip(names, studies, strict=True)
        return [_finish(declaration, name, study, device, is_known) for name, study in pairs]


def _study_examples(
    own: declared.Declared, kernel: arguments.Function, device: torch.device
) -> Iterator[Study]:
    try:
        with poison.paused(False):  # or torch.empty would differ from process to process
            calls = arguments.examples_of(own.example, own.reference)
    except (Exception, SystemExit) as error:
        raise LoadError(f"its example raises {describe(error)}") from error
    if not calls:
        raise LoadError("its list of examples is empty")
    counts = [sum(map(torch.is_tensor, arguments.leaves(call).values())) for call in calls]
    left = sorted(range(len(calls)), key=lambda number: -counts[number])
    while left:
        members: list[int] = []
        for number in left:
            members += [number] * drafts.are_alike([calls[each] for each in [*members, number]])
        while True:
            study = Study(draft := drafts.from_examples(own, calls, members, kernel), device)
            fit = [
                n
                for n, e in zip(members, draft.examples, strict=True)
                if draft.sizes_in(e) is not None
            ]
            if fit == members:
                break
            if members[0] not in fit:
                raise LoadError("its dimensions cannot be inferred: name them with shapes=")
            members = fit
        left = [number for number in left if number not in members]
        yield study


def _finish(
    declaration: Declaration, op: str, study: Study, device: torch.device, is_known: bool
) -> OwnOp:
    draft, prober = study.draft, study.prober
    names = [each.name for each in draft.inputs]
    if not names:
        raise LoadError("its example has no tensor that a case can hold")
    for argument in ("shapes", "domains", "parameters"):
        declared.expect(argument, getattr(draft.declared, argument) or (), names)
    declared.expect("no_gradients", declaration.no_gradients, names)
    for each in draft.inputs:
        each.gradient &= each.name not in declaration.no_gradients
    if draft.examples:
        wanted = {*draft.declared.dtypes, *(_NAMES[example.dtype] for example in draft.examples)}
        declaration = declaration._replace(
            dtypes=tuple(d for d in declaration.dtypes if d in wanted)
        )

    widened = {CASE_DTYPES[d] for d in declaration.dtypes if not _runs(study, CASE_DTYPES[d])}
    results = Results(study, widened)
    _require_judgeable(study)
    home = device if _runs(study, prober.dtype, device) else CPU
    kinds = _kinds(study)
    parameters = _parameters(draft, kinds)
    dims = Dims({name: _dim(study, name, kind) for name, kind in kinds.items()})
    inputs = [_input(study, each, dims, each.name in parameters) for each in draft.inputs]
    outline: dict[str, Any] = {
        "dims": list(dims.entries.values()),
        "inputs": inputs,
        "outputs": results.ports,
        "examples": [_example(study, example) for example in draft.examples],
    }
    repeated: set[str] = set()
    if repeatable := repeating.find(study, kinds):
        outline["repeatable"] = repeatable
        repeated = {each.name for each in repeating.inputs_with(study, repeatable["dim"])}
    definition = {"format": 2, "name": op, "options": draft.options, "outline": outline}
    if not is_known:
        outline["costs"] = costs.measure(
            lambda sizes: _tape(study, sizes), study.sizes, home.type == "cuda"
        )
        definition |= {"reference": _fingerprint(study, results), "inferred": _as_text(study)}
    either = {port["name"] for port in results.ports if port["storage"] != "activation"}
    return OwnOp(
        declaration._replace(op=op),
        declaration.op,
        draft,
        prober.form,
        home,
        prober.device == CPU,
        widened,
        either,
        results.zero,
        repeated,
        bool(parameters),
        definition,
    )


def _runs(study: Study, dtype: torch.dtype, device: torch.device | None = None) -> bool:
    values = study.prober.values(study.sizes, dtype)
    values = {n: v.to(device) if device and torch.is_tensor(v) else v for n, v in values.items()}
    with contextlib.suppress(Exception):
        study.prober.call(values, device)
        return True
    return False


def _tape(study: Study, sizes: Sizes) -> Tape | None:
    with contextlib.suppress(Exception):
        return study.record(sizes, for_costs=True)
    return None


def _require_judgeable(study: Study) -> None:
    """Says now what would otherwise be said of every case."""
    values = study.prober.values(study.sizes)
    tensors = {i.name: values[i.name].requires_grad_(i.gradient) for i in study.draft.inputs}

    def function(given: dict[str, torch.Tensor]) -> object:
        return study.prober.call(values | {name: t.clone() for name, t in given.items()})

    try:
        reference = engine.Reference(function, [tensors])
        reference.require_all_seen()
    except CannotRun as error:
        raise LoadError(str(error)) from error
    tape = reference.tape
    if tape.draws:
        raise LoadError(
            f"the reference draws random numbers in {tape.draws}, and a kernel that draws others "
            "cannot be compared with it: switch dropout off, or pass both the numbers"
        )
    if tape.skips_gradients and any(i.gradient for i in study.draft.inputs):
        raise LoadError(
            "the reference uses a tensor that requires a gradient and is none of its arguments, so "
            "that gradient would go unjudged: make it an argument, or detach it"
        )
    # A kernel need not keep a module's state, such as a norm's running mean.
    holders = arguments.holders_of(study.draft.declared.reference).values()
    state = {t.untyped_storage()._cdata for m in holders for t in arguments.tensors_of(m).values()}
    if any(tensor.untyped_storage()._cdata not in state for tensor in tape.skips_writes):
        raise LoadError(
            "the reference writes to a tensor that is none of its arguments, so its new values "
            "would go unjudged: make it an argument"
        )


def _kinds(study: Study) -> dict[str, str]:
    """Outer ones first. An example's last axis is a feature, and short early ones are counts."""
    draft, kinds = study.draft, dict[str, str]()
    usual = (draft.sizes_in(draft.examples[0]) or {}) if draft.examples else {}
    for each in sorted(draft.inputs, key=lambda each: -len(each.shape)) if usual else ():
        outer = [name for size in each.shape[:-1] for name in size.names]
        longest = max(reversed(outer), key=usual.__getitem__, default=None)
        for name in outer:
            kinds.setdefault(name, "batch" if name == longest or usual[name] > 4 else "count")
        for name in each.shape[-1].names if each.shape else ():
            kinds.setdefault(name, "feature")
    kinds = {name: kinds.get(name, "feature") for name in study.sizes} | draft.declared.kinds
    return dict(sorted(kinds.items(), key=lambda item: declared.KINDS.index(item[1])))


def _parameters(draft: Draft, kinds: Mapping[str, str]) -> Sequence[str]:
    """The inputs that are float32 under autocast."""
    if draft.declared.parameters is not None:
        return draft.declared.parameters
    batch = {name for name, kind in kinds.items() if kind == "batch"}
    names = {each.name: {n for size in each.shape for n in size.names} for each in draft.inputs}
    return [i.name for i in draft.inputs if batch and not batch & names[i.name] and not i.dtype]


def _dim(study: Study, name: str, kind: str) -> dict[str, Any]:
    draft, allowed = study.draft, study.bounds[name]
    entry: dict[str, Any] = {"kind": kind} | ({"passed": True} if name in draft.numbers else {})
    if isinstance(allowed, range) and allowed.start % allowed.step:
        entry["sizes"] = _thinned(
            allowed, [(draft.sizes_in(e) or {}).get(name, 0) for e in draft.examples]
        )
    elif isinstance(allowed, range):
        entry |= {"multiple": allowed.step} if allowed.step > 1 else {}
        entry |= {"least": allowed.start} if allowed.start > allowed.step else {}
        entry |= {"most": allowed[-1]} if allowed[-1] < _UNBOUNDED else {}
    else:
        entry["sizes"] = allowed
    for example in reversed(draft.examples):
        entry["usual"] = (draft.sizes_in(example) or {}).get(name, allowed[0])
        if entry["usual"] not in allowed:
            raise LoadError(f"its example has {name} = {entry['usual']}, which sizes leaves out")
    return entry


def _thinned(allowed: range, given: list[int]) -> list[int]:
    """A dimension takes multiples or a list: the examples', the ends, those at powers of 2."""
    around = (bisect.bisect(allowed, 2**power) - below for below in (0, 1) for power in range(31))
    wanted = [
        *given,
        allowed[0],
        allowed[-1],
        *(allowed[i] for i in around if 0 <= i < len(allowed)),
        *allowed[: declared.MAX_SIZES],
    ]
    return sorted([size for size in dict.fromkeys(wanted) if size in allowed][: declared.MAX_SIZES])


def _input(study: Study, each: Input, dims: Dims, is_parameter: bool) -> dict[str, Any]:
    domain = each.domain
    assert domain is not None
    port: dict[str, Any] = {"name": each.name, "shape": [dims.axis(size) for size in each.shape]}
    port |= {"gradient": each.gradient, "optional": each.optional}
    if each.dtype:
        port["dtype"] = str(each.dtype).removeprefix("torch.")
    else:
        port["storage"] = "parameter" if is_parameter else "activation"
    if quirks := [*domain.also, *["by_columns"] * each.by_columns]:
        port["quirks"] = quirks
    if domain.kind in _CONSTRAINTS:
        port["constraint"] = domain.kind
    if domain.of is None:
        plain = {"negative": "positive", "fractions": "any", "unit_norm": "any"}
        tensors = study.draft.tensors(each)
        port |= domains.plain_values(tensors, domain) if tensors else {}
        return port | {"domain": plain.get(domain.kind, domain.kind)}
    port |= {
        "domain": "labels",
        "classes": dims.axis(domain.of),
        "first": 0 if "constraint" in port else domain.first,
    }
    if domain.kind == "labels" and "ignore_index" in study.draft.options:
        return port | {"ignored_by": "ignore_index"}
    return port | ({"ignored": domain.ignored} if domain.ignored else {})


def _example(study: Study, example: drafts.Example) -> dict[str, Any]:
    draft, values = study.draft, example.values
    choices = {name: each.index(values[name]) for name, each in draft.options.items()}
    choices |= {i.name: int(values[i.name] is not None) for i in draft.inputs if i.optional}
    sizes = {name: each[0] for name, each in study.bounds.items()} | (draft.sizes_in(example) or {})
    return {"dtype": _NAMES[example.dtype], "sizes": sizes, "choices": choices}


def _fingerprint(study: Study, results: Results) -> str:
    """Narrower shapes, domains or sizes weaken a check as another function does."""
    fingerprint = Fingerprint()
    fingerprint.add(_as_text(study), study.draft.options, results.ports)
    for values in results.variants():
        with contextlib.suppress(Exception), fingerprint.watching(list(values.values())):
            study.prober.call(values)
    return fingerprint.digest()


def _as_text(study: Study) -> str:
    """To paste into the decorator."""
    inputs = study.draft.inputs
    shapes = {i.name: " ".join(map(str, i.shape)) for i in inputs if i.name not in study.draft.held}
    narrowed = {i.name: str(i.domain) for i in inputs if str(i.domain) != "any"}
    lines = [f"shapes={json.dumps(shapes)},", f"domains={json.dumps(narrowed)}," * bool(narrowed)]
    everything = range(1, 2**31 - 1)
    bounds = [f'"{name}": {each}' for name, each in study.bounds.items() if each != everything]
    lines.append(re.sub(str(2**31 - 1), "2**31", f"sizes={{{', '.join(bounds)}}},") * bool(bounds))
    if study.draft.examples:
        lines.append(f"dims={json.dumps(_kinds(study))},")
        varied = {name: each for name, each in study.draft.options.items() if len(each) > 1}
        lines.append(f"options={varied!r},".replace("'", '"') * bool(varied))
    return "\n".join(filter(None, lines))
