"""One case of a problem, in the judge: its arguments, a plain run of the reference, its budgets."""

import functools
import gc
import math
import time
from typing import Any, NamedTuple

import torch

from ulpgate.checking import CannotRun
from ulpgate.reference import nests, operators
from ulpgate.reference.recording import Operators
from ulpgate.reference.tape import flat_results
from ulpgate.verifier import budgets, sources, values
from ulpgate.verifier.problem import Named, NoCase, Pointless, Problem

_WORK_OF_A_CALL = 1000  # in elements written
_CALLS_OF_A_STEP = 12
_ALWAYS_AFFORDED = 1 << 20


def _tensors(value: object) -> list[torch.Tensor]:
    return [leaf for leaf in nests.leaves(value, "").values() if torch.is_tensor(leaf)]


def _count(value: object) -> int:
    return sum(tensor.numel() for tensor in _tensors(value))


def _floats(value: object) -> list[torch.Tensor]:
    return [t for t in _tensors(value) if t.is_floating_point() and t.itemsize > 1 and t.numel()]


def _is_finite(results: Named) -> bool:
    return all(math.isfinite(end) for tensor in _floats(results) for end in tensor.aminmax())


def _forget_chosen_infinities(op: Any, args: Any, returned: Any, given: set[int]) -> None:
    """A right kernel may have NaN for an infinity that it computed, as exp(x - max) is, and its
    fmax() then gives the other operand. It may also start a maximum from -FLT_MAX. So what the
    reference chooses by comparing is not asked for. `given` has the arguments' storages."""
    operator = operators.describe(op)
    compares = operator.name == "where" or (operator.has_kink and operator.name != "abs")
    is_computed = (t.untyped_storage().data_ptr() not in given for t in _floats(args) if t.dim())
    if operator.selects or (compares and any(is_computed)):
        for tensor in _floats(returned):
            tensor.masked_fill_(tensor.isinf(), math.nan)


def _state(model: torch.nn.Module | None) -> list[object]:
    """Changes if a call leaves something for the next. A norm's statistics are never read back."""
    parts = [] if model is None else model.modules()
    held = [
        value
        for part in parts
        if not (isinstance(part, torch.nn.modules.batchnorm._NormBase) and part.training)
        for value in (*vars(part).values(), *part.parameters(False), *part.buffers(False))
    ]
    numbers: list[object] = [value for value in held if isinstance(value, int | float)]
    return numbers + [(t.data_ptr(), t._version) for t in held if isinstance(t, torch.Tensor)]


class Extent(NamedTuple):
    elements: int  # of the arguments and the model
    work: int
    is_finite: bool


class Memory(NamedTuple):
    """Bytes."""

    for_float64: float
    for_copies: float  # of a case's tensors. A GPU raises when it is full, but Linux kills


class Models:
    """The example's model, and the latest other one."""

    def __init__(self, problem: Problem, seed: int) -> None:
        self._problem, self.seed = problem, seed
        self._built: dict[str, torch.nn.Module | None] = {}
        self.have_state = False  # so that each call needs a new one

    def get(self, sizes: dict[str, int], fresh: bool) -> torch.nn.Module | None:
        key, own = self._problem.model_key(sizes), self._problem.model_key({})
        if fresh or self.have_state:
            return self._problem.build(sizes, self.seed)
        if key not in self._built:
            self._built = {k: model for k, model in self._built.items() if k == own}
            self._built[key] = self._problem.build(sizes, self.seed)
        return self._built[key]


class Case:
    """Raises NoCase, or what the problem raises."""

    def __init__(
        self, problem: Problem, models: Models, spec: Named, base: Extent | None, memory: Memory
    ) -> None:
        """`spec` is from ci/verify/plan.c. `base` is None for an example."""
        self._problem, self._memory, self.sizes = problem, memory.for_float64, spec["sizes"]
        self._for_copies = memory.for_copies
        self.seed = int(sources.digest(str((models.seed, spec["example"], spec["draw"])))[:12], 16)
        problem.load(self.sizes)  # whose imports say nothing of how long a call may take
        started = time.monotonic()
        self.is_infinite = spec["values"] == "infinite"  # which could stay in a model
        self.model = models.get(self.sizes, spec["trained"] or self.is_infinite)
        self._draw(spec, max(2 * base.elements, _ALWAYS_AFFORDED) if base else math.inf)
        state = _state(self.model)
        self._run_as_shipped(max(1.25 * base.work, _ALWAYS_AFFORDED) if base else math.inf)
        if state != _state(self.model):
            models.have_state = True
            self.model = models.get(self.sizes, fresh=True)
            self._draw(spec, math.inf)
        if self.is_infinite and not any(t.isinf().any() for t in _floats(self.returned)):
            raise Pointless("the reference gives no infinity for one")
        if base and base.is_finite and not (self.extent.is_finite or self.is_infinite):
            raise Pointless("the reference is not finite there")
        self.declared = problem.declared(spec["example"], self.sizes)
        self.seconds = time.monotonic() - started
        self.draws: str | None = None  # the operator in which the reference draws random numbers
        self.room = budgets.Room(0)

    def _make_room(self, arguments: int, results: int) -> None:
        """For so many bytes of each. The judge, the solution's process and the file between them
        each have a copy, and the judge has its own results too."""
        if (needed := 3 * arguments + 4 * results) > self._for_copies:
            raise CannotRun(
                f"at its own sizes the problem needs at least {needed / 2**30:,.1f} GiB, and this "
                f"machine has {self._for_copies / 2**30:,.1f} for each job: use a GPU, or make the "
                "sizes in the problem smaller"
            )

    def _draw(self, spec: Named, most_elements: float) -> None:
        sources.seed_all(self.seed, self._problem.device)
        drawn = 0

        def afford(elements: int) -> None:
            nonlocal drawn
            if elements > most_elements:
                raise NoCase("its arguments are too large")
            drawn += elements
            self._make_room(4 * drawn, 0)

        with values.Drawing(spec["values"], afford) as drawing:
            self.arguments = self._problem.arguments(spec["example"], self.sizes)
        drawing.finish(self.arguments)
        self.training = None
        if spec["trained"] and self.model is not None:
            self.training = values.train_constants(self.model)
        sources.seed_all(self.seed + 1, self._problem.device)

    def _run_as_shipped(self, most_work: float) -> None:
        work = largest = 0

        def count(op: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
            nonlocal work, largest
            returned = op(*args, **kwargs)
            if self.is_infinite:
                _forget_chosen_infinities(op, args, returned, given)
            made = sum(t.numel() for t in flat_results(returned) if torch.is_tensor(t))
            if "scaled_dot_product" in op.__name__:  # its scores are written out in float64
                made = max(made, args[0].shape[:-1].numel() * args[1].shape[-2])
            if "rnn" in op.__name__:  # it is recorded a step at a time
                work += max(args[0].shape[:2]) * _CALLS_OF_A_STEP * _WORK_OF_A_CALL
            if not op.is_view:
                work, largest = work + made + _WORK_OF_A_CALL, max(largest, made)
            if work > most_work:
                raise NoCase("it is too much work")
            return returned

        copies = nests.mapped(torch.clone, self.arguments)
        versions = [tensor._version for tensor in _tensors(copies)]
        given = {tensor.untyped_storage().data_ptr() for tensor in _floats(copies)}
        with Operators(count):
            self.returned = self._problem.call(self.model, copies)
        tensors = {
            n: t
            for k, v in copies.items()
            for n, t in nests.leaves(v, k).items()
            if torch.is_tensor(t)
        }
        pairs = zip(tensors.items(), versions, strict=True)
        self.written = {name: t for (name, t), version in pairs if t._version != version}
        held = _count(self.arguments) + (
            values.count_held(self.model) if self.model is not None else 0
        )
        self.extent = Extent(held, work, _is_finite(self.returned))
        self._make_room(*(sum(t.nbytes for t in _tensors(v)) for v in (copies, self.returned)))
        results = _count(self.returned | self.written)
        self.bytes_kept = 16 * (held + results)
        self._bytes_needed = 8 * (2 * held + 5 * results + 3 * largest)

    def _open(self, arguments: Named, room: budgets.Room) -> budgets.Whole:
        call = functools.partial(self._problem.call, self.model)
        sources.seed_all(self.seed + 1, self._problem.device)
        whole = budgets.Whole(call, self.model, arguments, room)
        self.draws = whole.tape.draws
        return whole

    def _open_piece(self, arguments: Named) -> budgets.Whole:
        gc.collect()  # the piece before
        return self._open(arguments, budgets.Room(0))

    @functools.cached_property
    def basis(self) -> budgets.Whole | budgets.Pieces | budgets.Infinities:
        if self.is_infinite:
            return budgets.Infinities({n: t for n, t in self.returned.items() if _floats(t)})
        share = self._memory / max(self._bytes_needed, 1)
        if share < 1:
            try:
                if self.written:
                    raise CannotRun("it writes to its arguments")
                return budgets.Pieces(self._open_piece, self.arguments, self.returned, share / 2)
            except CannotRun as error:
                if share < 0.5:  # otherwise it is worth trying, since the need is a guess
                    raise CannotRun(
                        f"in float64 the reference needs about {self._bytes_needed / 2**20:,.0f} "
                        f"MiB, --memory is {self._memory / 2**20:,.0f}, and {error}"
                    ) from error
        return self._open(self.arguments, self.room)

    def judge(self, results: Named) -> budgets.Verdicts:
        """A result may have the dtype that the problem declares, or the one that it returns."""
        retyped = {
            name: got.dtype
            for name, layout in self.declared.items()
            if isinstance(got := results.get(name), torch.Tensor)
            and str(got.dtype) == f"torch.{layout['dtype']}"
            and got.dtype != getattr(self.returned.get(name), "dtype", got.dtype)
        }
        sources.seed_all(self.seed + 1, self._problem.device)
        return self.basis.verdicts(results, retyped)

    @functools.cached_property
    def as_shipped(self) -> budgets.Verdicts:
        return self.judge(self.returned | self.written)
