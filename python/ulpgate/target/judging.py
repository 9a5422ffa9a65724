"""One call of an own op's reference, and how a kernel's results stand against it."""

import contextlib
import functools
import json
import math
import zlib
from collections.abc import Callable, Mapping
from typing import Any

import torch

from ulpgate.checking import CannotRun
from ulpgate.reference import choices, engine, native, nests
from ulpgate.reference.calls import Outcome
from ulpgate.reference.outline.definition import OwnOp
from ulpgate.reference.tape import is_float
from ulpgate.reference.verdicts import Breach
from ulpgate.target import abi, poison, repeats, sampled_abi

Tensors = dict[str, torch.Tensor]
Results = Mapping[str, Any]  # by the op's names, such as "y" and "grad_x"
# Gives the gradient that arrives at an output, from its name and the output itself.
Upstream = Callable[[str, torch.Tensor], torch.Tensor]

_LISTED = 16  # the most elements of a choice that a finding lists


class NoCase(CannotRun):
    """The reference does not take these inputs."""


class Judging:
    """`tensors` are leaves where the reference runs. Raises NoCase or CannotRun."""

    def __init__(
        self,
        op: OwnOp,
        tensors: Tensors,
        settings: Mapping[str, Any],
        dtype: torch.dtype,
        upstream: Upstream,
    ) -> None:
        self.op, self.dtype, self._settings = op, dtype, settings
        self.autocast = bool(settings.get("autocast"))
        self.returned: set[str] = set()  # the paths of what the reference returns
        self.words: dict[str, object] = {}  # those of them that are no numbers, such as None
        self.repeats: repeats.Repeats | None = None
        self._tensors, self._upstream = tensors, upstream
        self._device = next((tensor.device for tensor in tensors.values()), op.home)
        self._breaches: dict[str, Breach] = {}  # of the last results that were judged
        self._expected: dict[tuple[str, int], engine.Expectation | None] = {}
        plan = op.draft.plan
        self._outputs = {path: name for name, path in (plan["outputs"] | plan["written"]).items()}
        # For each of the op's results in order, the engine's name.
        self._names = {name: f"output[{name!r}]" for name in self._outputs.values()}
        self._names |= {f"grad_{i.name}": f"grad_tensors[{i.name!r}]" for i in op.draft.inputs}
        ours = {theirs: name for name, theirs in self._names.items()}
        try:
            self._reference = engine.Reference(
                self._call,
                [tensors],
                upstream=lambda ends: {n: upstream(ours[n], end) for n, end in ends.items()},
            )
        except engine.ReferenceRaised as error:
            raise NoCase(error) from error
        if draws := self._reference.tape.draws:
            raise CannotRun(f"the reference draws random numbers in {draws}")
        self._reference.in_place |= {self._names[result] for result in op.written.values()}
        floats = (t for t in tensors.values() if t.is_floating_point() and t.itemsize > 1)
        if not self._reference.has_finite_output() and all(t.isfinite().all() for t in floats):
            raise NoCase("the reference gives no finite result")

    def _call(self, tensors: Tensors) -> dict[str, Any]:
        op, written = self.op, self.op.draft.plan["written"]
        widens = self.autocast or self.dtype in op.widened
        given = {
            n: t.float() if widens and t.dtype == self.dtype else t for n, t in tensors.items()
        }
        given |= {name: given[name].clone() for name in op.written if name in given}
        results = op.reference({**given, **self._settings}, self._device)
        for name, tensor in ((n, given[n]) for n in op.written if n in given):
            # As after flatten() or reshape(), which give a view only of some layouts.
            is_skipped = not (tensor._version or tensor.is_contiguous())
            if is_skipped and results[written[op.written[name]]].data_ptr() == tensor.data_ptr():
                raise ValueError(f"it writes to a copy of {name}")
        self.returned |= results.keys() - written.values()
        if any(torch.is_tensor(y) for path, y in results.items() if path not in self._outputs):
            raise CannotRun(
                "the reference gives more results than on its example: bound the size that their "
                "number follows with sizes=, or stack them"
            )
        self.words = {p: y for p, y in results.items() if p not in self._outputs}
        self.words = {
            p: y for p, y in self.words.items() if isinstance(y, str | torch.dtype | None)
        }
        for name, result in op.written.items():
            if widens and name in tensors:
                results[written[result]] = results[written[result]].to(tensors[name].dtype)
        return {self._outputs[path]: y for path, y in results.items() if path in self._outputs}

    def _exact(self) -> Tensors:
        values = self._reference.evaluate(None)
        found = {ours: repeats.numbers_of(values.get(name)) for ours, name in self._names.items()}
        return {name: numbers for name, numbers in found.items() if numbers is not None}

    def repeat(self, count: int, share: float) -> None:
        """The kernel is to be given the rows that many times over. Raises NoCase."""
        rows = self.op.repeated_inputs
        doubled = {
            n: torch.cat([t.detach()] * (1 + (n in rows))) if t.dim() else t.detach()
            for n, t in self._tensors.items()
        }
        doubled = {n: t.requires_grad_(self._tensors[n].requires_grad) for n, t in doubled.items()}

        def upstream(name: str, end: torch.Tensor) -> torch.Tensor:
            if end.shape == self.shape_of(name) or not end.dim():
                return self._upstream(name, end)
            return torch.cat([self._upstream(name, end[: len(end) // 2])] * 2)

        once, twice = (
            self._exact(),
            Judging(self.op, doubled, self._settings, self.dtype, upstream)._exact(),
        )
        growths = {}
        for name, exact in once.items():
            growth = repeats.growth_of(exact, twice[name], 1e-8) if name in twice else None
            if growth is None and name not in self.op.zero:
                raise NoCase(f"{name} does not follow from one period of the repeated rows")
            growths[name] = growth or repeats.Growth(name.removeprefix("grad_") in rows, 0)
        self.repeats = repeats.Repeats(count, share, once, growths)

    @functools.cached_property
    def unread(self) -> Tensors:
        """For an input, the elements that may hold garbage: no result depends on them, and the
        reference itself lets none of it through, as a product with a mask would."""
        masks = {}
        with contextlib.suppress(CannotRun):
            masks = {
                n: m
                for n in self._tensors
                if (m := self._unread.get(f"tensors[{n!r}]")) is not None
            }
            if masks and not self._withstands(masks):
                alone = {
                    n: mask
                    for n, mask in masks.items()
                    if len(masks) > 1 and self._withstands({n: mask})
                }
                return alone if len(alone) < 2 or self._withstands(alone) else {}
            return masks
        return {}

    @functools.cached_property
    def _unread(self) -> Tensors:
        return self._reference.unread({f"tensors[{name!r}]" for name in self.op.paddings})

    def _withstands(self, masks: Tensors) -> bool:
        def filled(value: float, tensors: Tensors) -> dict[str, Any]:
            for name, mask in masks.items():
                garbage = torch.full((), self.op.paddings.get(name, value), device=mask.device)
                garbage = garbage.to(tensors[name].dtype)
                bits = torch.where(
                    mask, nests.bits_of(garbage), nests.bits_of(tensors[name].detach())
                )
                nests.write(nests.bits_of(tensors[name].data), bits)
            return self._call(tensors)

        clean = self._reference.run_as_shipped().results
        for value in (math.nan, math.inf, -math.inf):
            try:
                results = self._reference.run(functools.partial(filled, value)).results
            except Exception:
                return False
            for name, result in clean.items():
                a, b = repeats.numbers_of(result), repeats.numbers_of(results.get(name))
                if a is not None and (b is None or not repeats.are_close(b, a, 1e-5)):
                    return False
        return True

    def _has_nan(self) -> bool:
        return any(is_float(t.dtype) and t.isnan().any() for t in self._tensors.values())

    def shape_of(self, name: str) -> tuple[int, ...] | None:
        return getattr(self._reference.tape.results.get(self._names[name]), "shape", None)

    def _retyped(self, results: Results) -> dict[str, torch.dtype]:
        """The dtypes of the results that need not have the reference's."""
        retyped = {}
        for name in self.op.draft.plan["outputs"]:
            wanted = getattr(self._reference.tape.results.get(self._names[name]), "dtype", None)
            chosen = getattr(results.get(name), "dtype", None)
            if wanted not in (torch.float64, torch.float32, self.dtype):
                continue
            if (name in self.op.either or self.autocast) and chosen in (torch.float32, self.dtype):
                retyped[self._names[name]] = chosen
            elif name in self.op.either or self.autocast or self.dtype in self.op.widened:
                retyped[self._names[name]] = self.dtype
        return retyped

    def _verdicts(self, outcome: Outcome, retyped: Any) -> dict[str, engine.Verdict]:
        """In haste, the gradients of a large case are not judged once an output is wrong."""
        reference, given = self._reference, outcome.results.keys()
        is_large = sum(tensor.numel() for tensor in self._tensors.values()) > 2**14
        is_hasty = reference.pace == native.HASTY
        outputs = given - reference.gradients if is_hasty and is_large else given
        verdicts: dict[str, engine.Verdict] = {}
        for names in (outputs, given - outputs):
            if names and not any(v.tier == engine.WRONG for v in verdicts.values()):
                found = reference.judge(outcome, names, retyped)
                verdicts |= {name: verdict for name, verdict in found.items() if name in names}
        return verdicts

    def judge(self, results: Results, hasty: bool = False) -> Any:
        """Gives a ug_sampled_result for each result of the op. A gradient may be None."""
        places = (sampled_abi.SampledResult * len(self._names))()
        reference, gradients = self._reference, self._reference.gradients
        given = {self._names[name]: result for name, result in results.items()}
        for name in (self._names[f"grad_{n}"] for n in self._tensors):
            # No result of the reference depends on any input that needs a gradient.
            if name not in gradients and (given.get(name) is None or not given[name].any()):
                given.pop(name, None)
        outcome = Outcome(given, gradients, {}, [])
        reference.pace = native.HASTY if hasty else native.PATIENT
        verdicts = self._verdicts(outcome, self._retyped(results))
        if any(v.remark and not v.standing for n, v in verdicts.items() if n not in gradients):
            verdicts = {n: v for n, v in verdicts.items() if n not in gradients}  # they follow
        self._breaches = {name: v.breach for name, v in verdicts.items() if v.breach}
        doubted = [name for name, v in verdicts.items() if v.tier == engine.WRONG and v.breach]
        shipped = reference.judge(reference.run_as_shipped(), doubted) if doubted else {}
        reference.pace = native.PATIENT
        sizes = [
            v.standing.size for name, v in verdicts.items() if v.standing and name in gradients
        ]
        nothing = 1e-9 * max([*sizes, 1e-3])
        for place, (ours, name) in zip(places, self._names.items(), strict=True):
            if name in verdicts:
                _describe(place, given[name], verdicts[name], shipped.get(name))
            if ours in self.op.zero and name in gradients and name in given:
                _decide_zero(place, name in verdicts, nothing)
            elif (
                self.repeats
                and ours in self.repeats.growths
                and torch.is_tensor(given.get(name))
                and self.repeats.is_blind(ours, given[name].dtype)
            ):
                place.last.evidence, place.last.blind = False, 1
        return places

    def examine(self, index: int, dtype: int, results: Results | None, to: Any) -> object:
        """Fills in a ug_examination, which is valid while what this gives is alive; or None."""
        reference, (ours, name) = self._reference, list(self._names.items())[index]
        # Where the kernel may choose, as among tied indices, what is exact follows its choice.
        given = {self._names[n]: result for n, result in (results or {}).items()}
        if results is not None or (name, dtype) not in self._expected:
            self._expected[name, dtype] = reference.expect(name, native.dtype_of(dtype), given)
        if (expected := self._expected[name, dtype]) is None:
            return None
        arrays = {key: getattr(expected, key) for key in ("exact", "allowed", "excused")}
        lent_text = None
        if name not in reference.gradients and self._has_nan():
            owed = expected.exact.isnan() & (expected.excused == 0)
            arrays["allowed"] = expected.allowed.masked_fill(owed, -1)
        if results is not None:
            arrays["got"] = reference.laid_out(name, results[ours])
            # Some allowances are withdrawn for what the kernel gave, which these budgets ignore.
            if (breach := self._breaches.get(name)) and breach.shape == expected.exact.shape:
                allowed = arrays["allowed"] = arrays["allowed"].clone()
                allowed[breach.index] = allowed[breach.index].clamp(max=breach.budget)
            arrays["shipped"] = reference.laid_out(name, reference.run_as_shipped().results[name])
            if chosen := self._choices_in(results):
                to.choices = lent_text = json.dumps(chosen).encode()
        whole = expected.mean_allowed, expected.scale_allowed
        if self.repeats and (growth := self.repeats.growths.get(ours)):
            factor, to.repeated = self.repeats.factor(ours), growth.repeated
            arrays = {
                key: each if key == "excused" else each * factor for key, each in arrays.items()
            }
            if growth != (True, 0):
                slack = self.repeats.slack(ours, native.dtype_of(dtype) or expected.dtype)
                arrays["allowed"] += slack.to(expected.exact.device)
                whole = math.inf, math.inf
        lent = [tensor.to("cpu", torch.float64).contiguous() for tensor in arrays.values()]
        for key, tensor in zip(arrays, lent, strict=True):
            setattr(to, key, tensor.data_ptr())
        to.rank, to.shape[: expected.exact.dim()] = expected.exact.dim(), expected.exact.shape
        to.wanted = native.number_of(self._retyped({}).get(name, expected.dtype))
        to.mean_allowed, to.scale_allowed = whole
        return lent, lent_text

    def _choices_in(self, results: Results) -> dict[str, list[int] | int]:
        """As reproducer/checks.py compares them."""
        chosen: dict[str, list[int] | int] = {}
        names = choices.names_in(self._reference.tape)
        for name, result in results.items():
            if self._names[name] in names and torch.is_tensor(result):
                bits = result.view(torch.uint8) if result.is_floating_point() else result
                flat = bits.flatten().tolist()
                chosen[name] = flat if len(flat) <= _LISTED else zlib.crc32(str(flat).encode())
        return chosen


def _describe(to: Any, got: Any, verdict: engine.Verdict, shipped: engine.Verdict | None) -> None:
    if verdict.standing is None or verdict.remark:
        if verdict.tier == engine.WRONG:
            to.state = sampled_abi.MISSING if got is None else sampled_abi.MISSHAPEN
            to.remark = abi.encode(verdict.remark or "")[:200]
        return
    to.state, to.last, to.elements = sampled_abi.JUDGED, verdict.standing, math.prod(verdict.shape)
    to.dtype = native.number_of(got.dtype if isinstance(got, torch.Tensor) else torch.float64)
    if breach := verdict.breach:
        to.eager = breach.standing
        to.non_finite = not (math.isfinite(breach.got) and math.isfinite(breach.exact))
        to.unwritten = poison.count(got) if to.non_finite and torch.is_tensor(got) else 0
        if shipped and shipped.tier == engine.WRONG and shipped.breach:
            to.shipped = shipped.breach.standing.element


def _decide_zero(to: Any, was_compared: bool, nothing: float) -> None:
    """A gradient that is 0 in every case cannot be told from zeros, and need not be."""
    if not was_compared:  # neither gives one
        to.state, to.last.state, to.dtype = (
            sampled_abi.JUDGED,
            native.PASSED,
            native.number_of(torch.float32),
        )
    if to.last.state == native.PASSED and to.last.size <= nothing:
        to.last.evidence, to.last.blind = True, 0
