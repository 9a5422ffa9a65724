"""From an outline to the JSON of ug_kernel.definition, or to the reason why there is none."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

import torch

from ulpgate.tracing import lowering, tape, verifying
from ulpgate.tracing.dims import MAX_FACTOR, Dims
from ulpgate.tracing.outline import Outline
from ulpgate.tracing.refusal import Refusal
from ulpgate.tracing.sizes import Fitter


def define(name: str, outline: Outline) -> dict[str, Any]:
    refusals = []
    for multiples in _multiples(outline):
        try:
            graphs = _graphs(outline, multiples)
        except Refusal as refusal:
            if refusal.final:
                raise
            refusals.append(refusal)
        else:
            return {"format": 1, "name": name, "options": outline.options, "graphs": graphs}
    raise refusals[0]


def _multiples(outline: Outline) -> Iterator[dict[str, int]]:
    """What to make the sizes multiples of: a reference that halves an axis needs an even one."""
    declared = dict.fromkeys(outline.kinds, 1)
    for each in outline.inputs:
        for names, coefficient in (term for size in each.shape for term in size.terms):
            for name in names[-1:]:
                declared[name] = math.lcm(declared[name], coefficient.denominator)
    yield declared
    choices = [each for listed in outline.options.values() for each in listed]
    counts = math.lcm(*(each for each in choices if type(each) is int and 0 < each <= 128))
    for factor in dict.fromkeys([2, min(counts, MAX_FACTOR // 4), 12, 40, 128]):
        for name in declared if factor > 1 else ():
            yield declared | {name: math.lcm(declared[name], factor)}
        if factor == 2 and len(declared) > 1:
            yield {name: math.lcm(each, 2) for name, each in declared.items()}


def _graphs(outline: Outline, multiples: Mapping[str, int]) -> list[dict[str, Any]]:
    fitter, dims = Fitter(multiples), Dims(outline, multiples)
    variants, graphs = outline.variants(), []
    for options in variants:
        tapes = [tape.record(outline, options, sizes, torch.float32) for sizes in fitter.runs]
        try:
            narrow = tape.record(outline, options, fitter.runs[0], torch.bfloat16)
        except Refusal:
            narrow = tapes[0]  # it is written for float32 alone
        _check_dtype_independence(tapes[0], narrow)
        graphs.append(
            lowering.lower(outline, options, tapes, fitter, dims, _outputs(outline, narrow))
        )

    # All graphs get the same dimensions, so that a case's sizes suit every choice of options.
    used = []
    for entry in (entry for graph in graphs for entry in graph["nodes"] + graph["outputs"]):
        used += [*entry.get("shape", ()), *entry.get("over", ())]
        used += [entry["classes"]] if "classes" in entry else []
    declarations = dims.declarations(used)
    for options, graph in zip(variants, graphs, strict=True):
        graph["dims"] = declarations
        changed = sum(options[name] != variants[0][name] for name in options)
        verifying.verify(outline, options, graph, dims.volumes, thorough=changed <= 1)
    return graphs


def _outputs(outline: Outline, narrow: tape.Tape) -> dict[str, str]:
    """Names and storages. Where the reference widens a result, the kernel may or may not."""
    count, taken = len(narrow.outputs), {each.name for each in outline.inputs}
    stem = "y" if taken.isdisjoint(["y", *(f"y{i}" for i in range(count))]) else "out"
    names = [stem] if count == 1 else [f"{stem}{i}" for i in range(count)]
    if outline.outputs or (narrow.fields and taken.isdisjoint(narrow.fields)):
        names = list(outline.outputs or narrow.fields)
    if len(set(names)) != count:
        raise Refusal(
            f"it returns {count} tensors, and outputs names {len(set(names))}", final=True
        )
    scalars = [
        ref
        for step in narrow.steps
        for ref, shape in zip(step.results, step.shapes, strict=True)
        if not shape
    ]
    return {
        name: "loss" if ref in scalars else "activation" if dtype == torch.bfloat16 else "promoted"
        for name, ref, dtype in zip(names, narrow.outputs, narrow.dtypes, strict=True)
    }


def _check_dtype_independence(wide: tape.Tape, narrow: tape.Tape) -> None:
    """One graph serves all dtypes, so finfo(x.dtype).eps has no place in it. A mask's `min` may."""
    known = [each for step in wide.steps for each in step.arguments if isinstance(each, float)]
    for step in narrow.steps:
        for each in step.arguments:
            if isinstance(each, float) and abs(each) < 1e30 and each not in known:
                raise Refusal(
                    f"the number {each:g} depends on the dtype, and one trace serves all dtypes",
                    step.place,
                    final=True,
                )
