"""Finds an op's results: what its reference returns or writes in place, under any options."""

import contextlib
import itertools
import math
import random
import re
from collections.abc import Iterator
from typing import Any

import torch

from ulpgate.errors import LoadError, describe
from ulpgate.reference import nests
from ulpgate.reference.outline.declared import MAX_AXES
from ulpgate.reference.outline.study import Study
from ulpgate.target import arguments

_COMBINED = 8  # choices of options at random, where there are too many for all to be tried


def after(name: str) -> str:
    """What an input's new value is called."""
    return f"{name[:25]}_after"


class Results:
    """Completes the draft's plan, and finds which inputs have a gradient, and which one of 0."""

    def __init__(self, study: Study, widened: set[torch.dtype]) -> None:
        self._study, self._draft, self._plan = study, study.draft, study.draft.plan
        self._find_written()
        found: dict[str, list[Any]] = {}
        self._reached, self._moved = set[str](), set[str]()
        # Float32 beside 16-bit inputs shows only in those.
        narrow = None if self._draft.examples or widened else torch.bfloat16
        raised = None
        for values in self.variants(narrow):
            try:
                results = self._run(values)
            except Exception as error:
                raised = raised or error
                continue
            for path, result in results.items():
                if isinstance(result, torch.Tensor | int | float):
                    found.setdefault(path, []).append(torch.as_tensor(result))
        if raised and not found:
            raise LoadError(
                "the reference's gradients cannot be taken, so name its tensors in no_gradients= "
                f"or freeze them: {describe(raised)}"
            )
        for each in self._draft.inputs:
            # A gradient that an example asks for and the reference stops must not get through.
            each.gradient &= each.name in self._reached or bool(
                self._reached and self._draft.examples
            )
        self.zero = {
            f"grad_{i.name}" for i in self._draft.inputs if i.gradient and i.name not in self._moved
        }
        returned = [path for path in found if path not in self._plan["written"].values()]
        self._plan["outputs"] = dict(zip(self._names(returned), returned, strict=True))
        paths = self._plan["outputs"] | self._plan["written"]
        if not paths:
            raise LoadError("the reference returns no values and changes none")
        self.ports = [self._port(name, found[path], bool(widened)) for name, path in paths.items()]

    def variants(self, dtype: torch.dtype | None = None) -> Iterator[dict[str, Any]]:
        """The first example's options, each one change from those, and then other combinations."""
        draft = self._draft
        choices: dict[str, list[Any]] = {n: c for n, c in draft.options.items() if len(c) > 1}
        choices |= {each.name: [..., None] for each in draft.inputs if each.optional}
        single = [{name: choice} for name, each in choices.items() for choice in each[1:]]
        draw = random.Random(0).choice
        several = [{name: each[-1] for name, each in choices.items()}]
        several += [{name: draw(each) for name, each in choices.items()} for _ in range(_COMBINED)]
        if math.prod(map(len, choices.values())) <= len(single) + len(several):
            products = itertools.product(*choices.values())
            several = [dict(zip(choices, each, strict=True)) for each in products]
        firsts = {name: each[0] for name, each in choices.items()}
        others = (each for each in several if sum(each[n] is not firsts[n] for n in each) > 1)
        for changes in itertools.chain([{}], single, others):
            values = self._study.prober.values(self._study.sizes, dtype)
            yield values | {name: value for name, value in changes.items() if value is not ...}

    def _find_written(self) -> None:
        plan, prober = self._plan, self._study.prober
        places = {i.name: plan["places"].get(i.name, [i.name])[0] for i in self._draft.inputs}
        example = {} if plan["example"] is None else self._draft.calls[plan["example"]]
        taken = {path for paths in plan["places"].values() for path in paths}
        constants = {
            path: leaf
            for path, leaf in arguments.leaves(example).items()
            if isinstance(leaf, torch.Tensor) and path not in taken
        }
        names = {place: after(name) for name, place in places.items()}
        names |= {path: f"argument{re.sub(r'[^0-9]+', '_', path)}after" for path in constants}
        plan["written"], written = {name: place for place, name in names.items()}, {}
        for values in self.variants():
            given = {places[name]: values[name] for name in places} | constants
            before = {
                place: nests.bits_of(t).clone().view(t.dtype) if t.itemsize == 1 else t.clone()
                for place, t in given.items()
                if t is not None
            }
            with contextlib.suppress(Exception):
                new = prober.call(values)
                for place, old in before.items():
                    touched = place not in constants and given[place]._version
                    old = torch.view_as_real(old.resolve_conj()) if old.is_complex() else old
                    kept = torch.is_tensor(new[place]) and nests.same_bits(
                        old.to(new[place].device), new[place]
                    )
                    if touched or not kept:
                        written[names[place]] = place
        plan["written"] = {
            name: place for name, place in plan["written"].items() if name in written
        }
        # What an optimiser does to a parameter is no part of any graph.
        for each in self._draft.inputs if self._draft.examples else ():
            is_leaf = any(t.is_leaf and t.requires_grad for t in self._draft.tensors(each))
            if after(each.name) in written and not is_leaf and each.name not in self._draft.held:
                plan["attached"].append(places[each.name])

    def _run(self, values: dict[str, Any]) -> dict[str, Any]:
        wanted = [i.name for i in self._draft.inputs if i.gradient and values[i.name] is not None]
        leaves = {name: values[name].requires_grad_() for name in wanted}
        results = self._study.prober.call(values | {name: t.clone() for name, t in leaves.items()})
        ends = [y for y in results.values() if isinstance(y, torch.Tensor) and y.requires_grad]
        if ends and leaves:
            generator = torch.Generator().manual_seed(0)
            upstream = [
                torch.randn(end.shape, generator=generator, device="cpu").to(end) for end in ends
            ]
            gradients = torch.autograd.grad(
                ends, list(leaves.values()), upstream, allow_unused=True
            )
            pairs = zip(leaves, gradients, strict=True)
            sizes = {
                n: float(g.to_dense().abs().nan_to_num(1).max()) for n, g in pairs if g is not None
            }
            self._reached |= sizes.keys()
            # One that is 0 by cancellation, as a bias's before a norm, has only float32's noise.
            self._moved |= {
                name for name, size in sizes.items() if size > 1e-5 * max(sizes.values())
            }
        return results

    def _names(self, paths: list[str]) -> list[str]:
        given, count = self._draft.declared.outputs, len(paths)
        if given and len(set(given)) != count:
            raise LoadError(f"it returns {count} tensors, and outputs names {len(set(given))}")
        taken = {each.name for each in self._draft.inputs}
        stem = "y" if taken.isdisjoint(["y", *(f"y{i}" for i in range(count))]) else "out"
        stem += "put" * (stem == "out" and "out" in taken)
        keys = [found[1] for path in paths if (found := re.search(r"'(\w{1,31})'\]$", path))]
        for names in (given, self._study.prober.form.fields, keys):
            if len(set(names)) == count and (names is given or taken.isdisjoint(names)):
                return list(names)
        return [stem] if count == 1 else [f"{stem}{i}" for i in range(count)]

    def _port(self, name: str, results: list[torch.Tensor], is_widened: bool) -> dict[str, Any]:
        """With no example to say which, a scalar or a widened result may have either dtype."""
        rank = max(result.dim() for result in results)
        if rank > MAX_AXES:
            raise LoadError(f"its result {name} has {rank} axes, and {MAX_AXES} is the most")
        floats = [
            result for result in results if result.is_floating_point() and result.itemsize > 1
        ]
        storage = "activation"
        if floats and not self._draft.examples and name not in self._plan["written"]:
            wide = is_widened or any(result.itemsize > 2 for result in floats)
            wide |= any(not result.dim() for result in floats)
            storage = "loss" if not floats[0].dim() else "promoted" if wide else storage
        is_attached = self._plan["written"].get(name) in self._plan["attached"]
        gradient = bool(floats) and (is_attached or name not in self._plan["written"])
        return {"name": name, "rank": rank, "storage": storage, "gradient": gradient}
