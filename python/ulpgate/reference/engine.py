"""Judges results by sampled budgets. docs/internals/budgets.md has the rule.

    reference = Reference(function, args, kwargs)    # records it, and works out the exact results
    verdicts = reference.judge(reference.run(kernel))

Both steps may be repeated, for other kernels or for another run of the same.

The finer points of the rule, beyond those in oracle/budget/spread.c and spread_sample.c:

- A value has the noise of the narrowest input that it depends on, even where the reference holds it
  in float32. The compensation term of a Kahan sum is only rounding, and so is undecided.
- A cast to a dtype that an input has is a rounding, which a kernel may skip. A cast to fp8, to an
  integer or to another 16-bit dtype is part of the function, and is really done.
- A norm is recorded in its parts if it has at most 8 elements, or a mean of four deviations or
  more. A kernel's x*a - mean*a cancels there, and noise on x alone would not show that.
- `1 - beta` may be worked out in float32. A constant with the bits of such a difference has that
  error, and so have the others that Python worked out, such as Adam's sqrt(1 - beta**t).
- For state * exp(g) + update, a chunked kernel has the gradient of g only as a difference such as
  q*dq - k*dk. It gets the rounding of the call's largest product of a value and its gradient.
- What would be `lossy` is `eager` if the reference's own run has such an error, with each operator
  in float32 inside and no TF32. If the reference as it is shipped is as `wrong` as the kernel, the
  result is undecided.
- An exact NaN decides nothing, unless an input has a NaN: then the outputs must have it too.
- Where a value reaches Python, through item(), a branch or a shape, and a replay gives another, the
  reference is run again and follows the replay.
- Indices from topk, sort and the like must be distinct, and each one's score must tie with that of
  its rank in some sample. A stable sort of inputs has no ties. Any other integer that is made from
  them must be exact, and is undecided where samples disagree. Sampling goes on while it still
  explains further indices or codes.
- At an exact tie a scaled value may round either way, even if its scale is a power of two.
- Where a product of fp8 has a 16-bit result, a kernel may also widen the codes and compute in that.

Tensors on a CUDA GPU are replayed there. They come to the CPU on other devices, without NVRTC, with
ULPGATE_ORACLE=cpu, and if noise could push an index out of range, which would stop the GPU.
"""

import contextlib
import dataclasses
import functools
import math
import sys
from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from typing import Any

import torch

from ulpgate.checking import CannotRun
from ulpgate.errors import describe, is_out_of_memory
from ulpgate.reference import (
    choices,
    codes,
    modules,
    native,
    nests,
    operators,
    plain,
    unread,
    verdicts,
)
from ulpgate.reference.calls import Call, Function, Outcome, Upstream
from ulpgate.reference.exact import Exact, as_tensor, of_results
from ulpgate.reference.origins import Origins
from ulpgate.reference.recording import Recorder, watching_draws
from ulpgate.reference.replay import Diverged, Replay, Shared, Unfinished
from ulpgate.reference.tape import Constant, View, is_code, is_float
from ulpgate.reference.tensor_cores import Losses
from ulpgate.reference.verdicts import EAGER, FUSED, LOSSY, WRONG, Sampler, Verdict, award
from ulpgate.target.arguments import module_of

__all__ = ["EAGER", "LOSSY", "WRONG", "Expectation", "Reference", "ReferenceRaised", "Verdict"]


class ReferenceRaised(CannotRun):
    """The reference does not take these arguments, so they are no case."""


@contextlib.contextmanager
def _raising(kind: type[CannotRun], words: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if isinstance(error, CannotRun) or is_out_of_memory(error):
            raise
        raise kind(f"{words} {describe(error)}") from error


@dataclasses.dataclass
class Expectation:
    exact: torch.Tensor
    allowed: torch.Tensor
    excused: torch.Tensor  # elements that may be infinite or NaN
    dtype: torch.dtype  # the reference's
    mean_allowed: float  # of the errors over `allowed`
    scale_allowed: float  # of the error along `exact`, as a share of it


@dataclasses.dataclass
class _Basis:
    """What one kernel is judged against: the exact results, given the choices that it made."""

    exact: dict[str, Exact]
    choices: "choices.Choices | None" = None
    given: dict[str, torch.Tensor] = dataclasses.field(
        default_factory=dict
    )  # as the kernel's results


def _has_nan(tensor: torch.Tensor) -> bool:
    if tensor.numel() and tensor.is_floating_point() and tensor.element_size() > 1:
        return math.isnan(tensor.detach().amax())  # one pass, and nothing written
    return bool(tensor.isnan().any())


def _sort_of(value: Any) -> str:
    if isinstance(value, torch.Tensor | View):
        return f"a {str(value.dtype).removeprefix('torch.')} tensor of shape {tuple(value.shape)}"
    return f"of type {type(value).__name__}" if as_tensor(value) is not None else repr(value)


class Reference:
    """A function on some arguments. Raises CannotRun, as do its methods."""

    def __init__(
        self,
        function: Function,
        args: Sequence[Any],
        kwargs: Mapping[str, Any] | None = None,
        kernel: Function | None = None,
        upstream: Upstream | None = None,
        judges_closure: bool = False,
    ) -> None:
        """If only `kernel` is a module, and the function uses its tensors, those are inputs too.
        With `judges_closure`, so are those that it closes over, if it writes or trains them."""
        self._upstream = upstream
        module, borrowed = module_of(function), module_of(kernel)
        if module is not None or borrowed is None:
            self._record(function, args, kwargs, module)
        elif self._record(function, args, kwargs, borrowed):
            module = borrowed
        else:
            self._record(function, args, kwargs, None)
        if judges_closure and self.call.outside:
            self._record(function, args, kwargs, module, self.call.outside)
        self.gradients = self._like.gradients  # the names of those results
        # The names of the tensors that a kernel is given.
        self.given = [*self.call.inputs, *map(self.call.gradient_name, self._like.upstream)]
        self.why_on_cpu = self._find_why_on_cpu()
        self.samples = 0  # how many have been run
        self.pace = native.PATIENT
        # The results that are new values of inputs. What is left alone in those must keep its bits.
        self.in_place = self.call.inputs.keys() & self.tape.results.keys()
        self.gradient_size = 1.0  # the mean magnitude of the largest, once they are judged
        on_cpu, self._follows = self.why_on_cpu is not None, False
        self._shared = Shared(on_cpu, fp8_loss=Losses(self.tape, on_cpu))
        self._exact = of_results(self.evaluate(None), self.tape)
        if any(step.is_gate for step in self.tape.steps):
            self._shared.gate_size = self._largest_term()

    def _largest_term(self) -> float:
        """Of a value times its gradient, which has the unit of a logarithm's gradient."""
        pairs = {self.call.gradient_name(n): t for n, t in self.call.inputs.items()}
        largest = 0.0
        for name, factor in (pairs | self._like.upstream).items():
            if (exact := self._exact.get(name)) and exact.shape == factor.shape and factor.numel():
                terms = (exact.laid_out(factor) * exact.values).nan_to_num_(0, 0, 0)
                largest = max(largest, float(terms.abs_().max()))
        return largest

    def _record(
        self,
        function: Function,
        args: Sequence[Any],
        kwargs: Mapping[str, Any] | None,
        module: torch.nn.Module | None,
        closed: dict[str, torch.Tensor] | None = None,
    ) -> bool:
        """Whether the function used the module, or there was nothing to use."""
        self.call = Call(function, args, kwargs, module, self._upstream, closed)
        recorder, has_dynamo = Recorder(), "torch._dynamo" in sys.modules
        try:
            with _raising(ReferenceRaised, "the reference raises"):
                self._like = self.call.record(recorder)
        except ReferenceRaised:
            if has_dynamo or "torch._dynamo" not in sys.modules:
                raise
        if not has_dynamo and "torch._dynamo" in sys.modules:
            # The reference imported it, as torch.cond does, too late for it to be switched off.
            torch.compiler.reset()
            return self._record(function, args, kwargs, module, closed)
        self.tape = recorder.tape
        held = modules.tensors_of(module).values()
        return not held or any(map(recorder.read, held))

    def _find_why_on_cpu(self) -> str | None:
        devices = sorted((d for d in self.tape.devices if d.type != "cpu"), key=str)
        if devices and (step := next((s for s in self.tape.steps if s.may_trap), None)):
            return f"a sample could give {step.op} an operand that stops the device"
        return next(filter(None, map(native.why_not_on, devices)), None)

    def evaluate(
        self, sample: native.Sample | None, taken: choices.Choices | None = None
    ) -> dict[str, Any]:
        """The results in float64: the exact ones, or a sample's."""
        following = taken.following(sample is None) if taken else None
        results = None
        if not self._follows:
            with contextlib.suppress(Diverged):
                results = Replay(sample, self._shared, following).play(self.tape)
        if results is None:
            self._follows |= sample is None and not taken
            replay = Replay(sample, dataclasses.replace(self._shared, inputs={}), following)
            recorder = Recorder(replay)
            with _raising(Unfinished, "in float64 the reference raises"):
                self.call.record(recorder)
            results = replay.results(recorder.tape)
        return following.finish(results) if following else results

    @functools.cached_property
    def _origins(self) -> Origins | None:
        return None if self._follows else Origins(self.tape, self._shared)

    def _choices_in(self, results: Mapping[str, Any]) -> dict[str, torch.Tensor]:
        given = {
            name: self._exact[name].laid_out(results[name])
            for name in choices.names_in(self.tape)
            if _sort_of(results.get(name)) == _sort_of(self.tape.results[name])
        }
        return {name: got for name, got in given.items() if got.shape == self._exact[name].shape}

    def _basis(self, results: Mapping[str, Any]) -> _Basis:
        if (given := self._choices_in(results)) and self._origins:
            taken = choices.Choices(self.tape, self._origins, given)
            with contextlib.suppress(Unfinished):  # the reference does not take such codes
                return _Basis(of_results(self.evaluate(None, taken), self.tape), taken, given)
        return _Basis(self._exact)

    def unread(self, indices: Container[str] = ()) -> dict[str, torch.Tensor]:
        """For each float input, and each of `indices`, a mask of any elements on which no result
        depends. Those that only stay where they are in an input that is written are among them."""
        if self._follows or unread.may_take_another_path(self.tape):
            return {}
        needs, masks = unread.Needs(self.tape, self._shared), {}
        for name, view in self.tape.results.items():
            if isinstance(view, View):
                kept = (
                    self._origins.kept_in(name) if name in self.in_place and self._origins else None
                )
                needs.add(view, True if kept is None else ~kept)
        needs.go_back()
        for name, view in self.tape.inputs.items():
            if (is_float(view.dtype) or name in indices) and not (needed := needs.of(view)).all():
                masks[name] = ~needed.to(view.storage.device)
        return masks

    def run(self, kernel: Function, guarded: bool = False) -> Outcome:
        """On copies of the arguments. What the kernel raises passes through. With `guarded`, those
        and what it allocates have guard bytes."""
        return self.call.run(kernel, self._like, guarded)

    def run_as_shipped(self) -> Outcome:
        """The reference as a kernel: with no recorder, and the libraries that PyTorch picks."""
        with _raising(ReferenceRaised, "the reference raises"):
            return self.run(self.call.reference)

    def require_all_seen(self, with_evidence: bool = False) -> None:
        """Work that was done through a pointer is missing from the exact results. Where no
        account follows to refuse an undecided result, ask for evidence of each."""
        if self.tape.takes_pointers:
            shipped = self.run_as_shipped()
            if shipped.overwritten or any(
                verdict.tier == WRONG or (with_evidence and not verdict.is_evidence)
                for verdict in self.judge(shipped).values()
            ):
                raise CannotRun(
                    "the reference hands its tensors' memory to code that is not PyTorch's, which "
                    "cannot be run in float64: write it with PyTorch's operators"
                )

    def draws_alike(self, kernel: Function, outcome: Outcome) -> bool:
        """Whether the kernel gave that outcome with the very random numbers of the reference."""
        with watching_draws() as ours:
            self.run_as_shipped()
        with watching_draws() as theirs:
            again = self.run(kernel).results  # a compiled kernel that is watched may draw others
        pairs: list[tuple[torch.Tensor, Any]] = [*zip(ours, theirs, strict=False)]
        pairs += [(t, again.get(n)) for n, t in outcome.results.items() if torch.is_tensor(t)]
        alike = all(torch.is_tensor(b) and nests.same_bits(a, b) for a, b in pairs)
        return alike and 0 < len(ours) == len(theirs)

    def has_finite_output(self) -> bool:
        outputs = [e.values for name, e in self._exact.items() if name not in self.gradients]
        return any(bool(values.isfinite().any()) for values in outputs)

    def laid_out(self, name: str, result: object) -> torch.Tensor:
        """In float64, as the exact result is. A gradient of None is zeros."""
        tensor, exact = as_tensor(result), self._exact[name]
        return torch.zeros_like(exact.values) if tensor is None else exact.laid_out(tensor)

    def expect(
        self, name: str, dtype: torch.dtype | None = None, results: Mapping[str, Any] | None = None
    ) -> Expectation | None:
        """A result's `eager` budgets after all the samples that a gross error gets, so that they do
        not depend on the kernel, but for the choices in its `results`. None if it has no values."""
        basis = self._basis(results or {})
        exact = basis.exact.get(name)
        if exact is None or not exact.values.numel():
            return None
        dtype, size = dtype or exact.dtype, exact.values.nan_to_num(0, 0, 0).abs().mean()
        gross = torch.where(exact.values == 0, size + 1, exact.values * 65)
        gross = gross.fill_(math.nan) if is_code(dtype) else gross  # which is on neither side
        spread = self._spread(name, basis, gross, dtype, self._has_nan_input)
        spread.open(EAGER, self.gradient_size if name in self.gradients else 0)
        with contextlib.suppress(CannotRun):
            verdicts.sample(EAGER, {name: spread}, self._sampler(basis))
        (budgets, scores), standing = spread.explain(), spread.standing
        if copied := self._copied(name):
            budgets.masked_fill_(copied[0], 2**-200)
        errors = float(scores.nan_to_num(0, 0, 0).mean())
        mean = errors / standing.bulk if standing.bulk > 0 else math.inf
        scale = abs(standing.scale) / standing.slope if standing.slope > 0 else math.inf
        return Expectation(exact.values, budgets, spread.unsteady(), exact.dtype, mean, scale)

    def judge(
        self,
        outcome: Outcome,
        only: Container[str] | None = None,
        retyped: Mapping[str, torch.dtype] | None = None,
    ) -> dict[str, Verdict]:
        """A verdict for each result that the reference or the outcome has, or for those named.
        Those in `retyped` should have that dtype, and not the reference's."""
        found, spreads, basis = {}, {}, self._basis(outcome.results)
        for name in self.tape.results | outcome.results:
            compared = self._compare(name, outcome, basis, (retyped or {}).get(name))
            if isinstance(compared, native.Spread):
                spreads[name] = compared
            elif compared is not None:
                found[name] = compared
        found |= self._award(spreads, spreads if only is None else only, basis)
        for name, verdict in found.items():
            if verdict.breach and name in self.gradients and outcome.results.get(name) is None:
                verdict.tier, verdict.remark = WRONG, "the kernel gives no gradient"
            elif name in self.in_place and name in spreads:
                found[name] = self._if_spoilt(name, outcome.results[name], spreads[name]) or verdict
        return {n: found[n] for n in self.tape.results | outcome.results if n in found}

    def _copied(self, name: str) -> tuple[torch.Tensor, torch.Tensor] | None:
        """Of a result in place, the elements that are left alone or copied, and their bits."""
        view = self.tape.results.get(name)
        is_plain = isinstance(view, View) and is_float(view.dtype) and not view.dtype.is_complex
        if name in self.in_place and is_plain and self._origins:
            return self._origins.first_bits(name)
        return None

    def _if_spoilt(self, name: str, got: Any, spread: native.Spread) -> Verdict | None:
        """Those elements have no budget."""
        exact = spread.exact
        if got.dtype != self._exact[name].dtype or got.shape != exact.shape:
            return None
        could_be_copies = exact.to(got.dtype).double() == exact
        differ = (spread.got != exact) | (spread.got.signbit() != exact.signbit())
        if not ((could_be_copies & differ) | exact.isnan()).any():
            return None
        if not (copied := self._copied(name)):
            return None
        spoilt = copied[0] & (nests.bits_of(got.detach()).to(exact.device) != copied[1])
        return verdicts.of_copies(spread, spoilt) if spoilt.any() else None

    def _spread(
        self, name: str, basis: _Basis, got: torch.Tensor, dtype: torch.dtype, needs_nan: bool
    ) -> native.Spread:
        is_ranked = basis.choices is not None and name in basis.choices.places
        sort = native.CODES if is_ranked else codes.sort_of(self.tape.results.get(name))
        exact = basis.exact[name]
        spread = native.Spread(got, exact.values, dtype, needs_nan, sort)
        if dtype.itemsize == 2 and not spread.has_passed and name not in self.gradients:
            for given in self._floats_read:
                if given.numel() == exact.values.numel():
                    change = exact.laid_out(given).view_as(exact.values) - exact.values
                    change = change.abs_().nan_to_num_(0, 0)
                    spread.differs_by(float(change.sum() / change.count_nonzero()))
        return spread

    @functools.cached_property
    def _floats_read(self) -> list[torch.Tensor]:
        """A buffer that is only overwritten is left out, since it may hold an earlier result."""
        read = {view.storage for step in self.tape.steps for view in step.read()}
        return [
            self.call.inputs[name]
            for name, view in self.tape.inputs.items()
            if view.storage in read and view.dtype.is_floating_point and not is_code(view.dtype)
        ]

    @functools.cached_property
    def _repeats(self) -> bool:
        """Whether an input or an upstream gradient has few values, many times each. So have the
        floats that a long table of few integers gathers or becomes."""
        tensors = [*self.call.inputs.values(), *self._like.upstream.values()]
        asked = [t for t in tensors if is_float(t.dtype) and not t.is_complex() and t.numel() >= 64]
        if any(step.repeats_by() >= 4096 for step in self.tape.steps):
            tables = (t for t in tensors if t.dtype in (torch.int32, torch.int64))
            asked += [t for t in tables if t.numel() >= 4096]
        return any(operators.has_few_values(t, 2**16) for t in asked)

    @functools.cached_property
    def _doubt(self) -> float:
        arguments = (each for step in self.tape.steps for each in step.named().values())
        found = (c for each in arguments for c in (each if type(each) is list else [each]))
        return max((native.doubt_of(c.value) for c in found if type(c) is Constant), default=0)

    @functools.cached_property
    def _has_nan_input(self) -> bool:
        """NaN is then in the function's domain, and where it goes is part of the result."""
        floats = (t for t in self.call.inputs.values() if is_float(t.dtype))
        return any(map(_has_nan, floats))

    def _compare(
        self, name: str, outcome: Outcome, basis: _Basis, dtype: torch.dtype | None
    ) -> native.Spread | Verdict | None:
        """Starts on a result's values, unless its shape or its sort settles it."""
        got, wanted = outcome.results.get(name), self.tape.results.get(name)
        exact = basis.exact.get(name)
        if dtype and isinstance(wanted, View):
            wanted = wanted._replace(dtype=dtype)
        if (name in outcome.results) != (name in self.tape.results):
            who = ["kernel", "reference"][:: 1 if name in outcome.results else -1]
            return Verdict(WRONG, remark=f"the {who[0]} gives it, and the {who[1]} does not")
        if name in self.gradients:  # for which None means zeros
            if wanted is None and got is not None:
                zeros = torch.zeros(got.shape, dtype=got.dtype, device="cpu")
                wanted, exact = got, self._exact.setdefault(name, Exact(zeros, got.dtype))
                basis.exact[name] = exact
            elif wanted is not None and got is None:
                got = torch.zeros(wanted.shape, dtype=wanted.dtype, device="cpu")
        if exact is not None and isinstance(wanted, View) and exact.shape != wanted.shape:
            if _sort_of(got) == _sort_of(wanted):
                return Verdict(EAGER, remark="its shape depends on how floats round")
            wanted = wanted._replace(shape=exact.shape)
        if _sort_of(got) != _sort_of(wanted):
            remark = f"it is {_sort_of(got)}, and the reference's is {_sort_of(wanted)}"
            return Verdict(WRONG, remark=remark)
        if exact is None or got is None or not exact.values.numel():
            return None
        tensor = as_tensor(got)
        assert tensor is not None
        if tensor.layout != torch.strided:
            tensor = tensor.to_dense()
        nests.require_plain(tensor, f"the kernel's {name}")
        values = exact.laid_out(tensor)
        start = functools.partial(self._spread, name, basis, values, dtype or exact.dtype)
        spread = start(needs_nan=False)
        # So far only an exact NaN can be undecided, and without one no input need be searched.
        if spread.standing.undecided and name not in self.gradients and self._has_nan_input:
            return start(needs_nan=True)
        return spread

    def _sampler(self, basis: _Basis) -> Sampler:
        def describe(tier: int, index: int) -> native.Sample:
            repeats = index > 0 and tier != FUSED and self._repeats
            return native.Sample(
                tier, index, repeats, self.pace, self._doubt if tier != FUSED else 0
            )

        def run(sample: native.Sample) -> Callable[[str], torch.Tensor | None]:
            self.samples += 1
            return functools.partial(result_of, self.evaluate(sample, basis.choices))

        def result_of(results: dict[str, Any], name: str) -> torch.Tensor | None:
            exact = basis.exact[name]
            if name in results and results[name] is None:
                return exact.values if name in self.gradients else None
            values = as_tensor(results.pop(name, None))
            return None if values is None or values.shape != exact.shape else exact.laid_out(values)

        def run_plainly() -> Callable[[str], torch.Tensor | None]:
            results: dict[str, Any] = {}
            if not self.tape.takes_pointers:
                with contextlib.suppress(ReferenceRaised), plain.arithmetic():
                    results = self.run_as_shipped().results
            theirs = self._choices_in(results)
            if not all(n in theirs and torch.equal(theirs[n], v) for n, v in basis.given.items()):
                results = {}
            return functools.partial(result_of, results)

        return Sampler(describe, run, run_plainly)

    def _award(
        self, spreads: dict[str, native.Spread], only: Container[str], basis: _Basis
    ) -> dict[str, Verdict]:
        sizes = [spreads[name].standing.size for name in self.gradients if name in spreads]
        # If all vanish, it is that of the upstream ones.
        self.gradient_size = max(sizes) if max(sizes, default=0) > 1e-12 else 1.0
        spreads = {name: spread for name, spread in spreads.items() if name in only}
        # Float32's noise does not explain several 16-bit roundings, unless 16 bits would lose all.
        put_off = {
            name
            for name, spread in spreads.items()
            if spread.standing.rounded_often
            and basis.exact[name].dtype.itemsize == 2
            and not self.tape.has_wide_noise
        }
        beside = dict.fromkeys(self.gradients, self.gradient_size)
        found = award(spreads, self._sampler(basis), beside, put_off, self.pace == native.HASTY)
        for name, verdict in found.items():
            verdict.shape = tuple(basis.exact[name].shape)
        return found
