"""Makes one call of a kernel or a reference, forward and backward, and names its results."""

import contextlib
import dataclasses
import inspect
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import torch

from ulpgate.checking import CannotRun
from ulpgate.reference import closures, modules, nests, spoiling
from ulpgate.reference.recording import Recorder
from ulpgate.reference.tape import View
from ulpgate.target import tails
from ulpgate.target.arguments import Tensors, counterparts, module_of

Function = Callable[..., Any]
Upstream = Callable[[Tensors], Tensors]  # the gradients that arrive at those results

_ABSENT = object()
# With a usual seed, a test's input would be its upstream gradient, and could be taken for it.
UPSTREAM_SEED = 48_271_903
_PERIOD = 65_521  # of upstream gradients: a prime, so no stride of a kernel's


@dataclasses.dataclass
class Outcome:
    """What one call gave. Results are what it returned, what it changed, and gradients."""

    results: dict[str, Any]
    gradients: list[str]
    upstream: Tensors  # by the result that each arrives at
    overwritten: list[str]  # what a kernel changed, and the reference did not
    # The results of closed-over tensors for which the kernel has no twin.
    unpaired: list[str] = dataclasses.field(default_factory=list)
    overrun: list[str] = dataclasses.field(default_factory=list)  # what it wrote past the end of


@dataclasses.dataclass
class _Inputs:
    """The copies that one call is made on."""

    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    sources: Tensors  # what gradients are taken for
    now: Callable[[], dict[str, Any]]  # every leaf of the arguments and modules, as it stands
    old: dict[str, Any]  # and as it was
    twins: Tensors  # what stands for the closed-over tensors in `now`, once that is known
    near: list[torch.Tensor]  # those of a kernel's that could
    old_values: dict[int, torch.Tensor]  # of all that was lent, by id


def _parameters(function: Function) -> list[inspect.Parameter]:
    try:
        callee = function.forward if isinstance(function, torch.nn.Module) else function
        return list(inspect.signature(callee).parameters.values())
    except (TypeError, ValueError):
        return []


def _positional_names(function: Function, count: int) -> list[str]:
    names = [p.name for p in _parameters(function) if p.kind <= p.POSITIONAL_OR_KEYWORD]
    return [names[i] if i < len(names) else f"args[{i}]" for i in range(count)]


def _tensors(leaves: Mapping[str, Any]) -> Tensors:
    return {name: leaf for name, leaf in leaves.items() if isinstance(leaf, torch.Tensor)}


def _differs(a: object, b: object) -> bool:
    if a is b:
        return False
    if isinstance(a, torch.Tensor) and isinstance(b, torch.Tensor):
        return not nests.same_bits(a, b)
    return not (isinstance(a, int | float | complex | str) and type(a) is type(b) and a == b)


def _writable(leaf: torch.Tensor) -> torch.Tensor:
    """Autograd lets no function write over a leaf, as it may over the original."""
    fresh = leaf.clone()
    return fresh if (fresh.stride(), 0) == (leaf.stride(), leaf.storage_offset()) else leaf


def _ends(returned: Mapping[str, Any], changed: Mapping[str, Any]) -> Tensors:
    """The results that a backward pass starts from."""
    written = {name: tensor for name, tensor in _tensors(changed).items() if not tensor.is_leaf}
    return {name: end for name, end in (_tensors(returned) | written).items() if end.requires_grad}


def _spoil_for(results: Iterable[object]) -> None:
    """Twice, since a kernel may allocate something else of a result's size first."""
    views = [view for view in results if isinstance(view, View)]
    sizes = [(math.prod(view.shape) * view.dtype.itemsize, view.storage.device) for view in views]
    spoiling.spoil_cached(2 * sizes)


def _draw_upstream(ends: Tensors) -> Tensors:
    """Drawn on the CPU, to be alike on every device. That is slow, so long ones repeat."""
    generator, drawn = torch.Generator().manual_seed(UPSTREAM_SEED), {}
    for name, end in ends.items():
        dtype = torch.complex64 if end.is_complex() else torch.float32
        count = end.numel()
        numbers = torch.randn(min(count, _PERIOD), generator=generator, dtype=dtype, device="cpu")
        numbers = numbers.to(end.device, end.dtype)
        if count > _PERIOD:
            numbers = torch.cat([numbers] * (count // _PERIOD) + [numbers[: count % _PERIOD]])
        drawn[name] = numbers.view(end.shape)
    return drawn


class Call:
    """A reference and its arguments, which no run changes. `module` has more inputs, and so has
    `closed`: tensors that it closes over."""

    def __init__(
        self,
        reference: Function,
        args: Sequence[Any],
        kwargs: Mapping[str, Any] | None,
        module: torch.nn.Module | None,
        upstream: Upstream | None = None,
        closed: Tensors | None = None,
    ) -> None:
        self.reference, self._module = reference, module
        self._upstream = upstream or _draw_upstream
        self._positional = _positional_names(reference, len(args))
        self._args, self._kwargs = tuple(args), dict(kwargs or {})
        self.arguments = self._leaves(self._args, self._kwargs)
        self._passed = {n: m for n, m in self.arguments.items() if isinstance(m, torch.nn.Module)}
        self._prefix = "self." if modules.tensors_of(module).keys() & self.arguments.keys() else ""
        self._closed: Tensors = {}
        self.inputs = _tensors(self.arguments) | self._held()
        self._closed = {self._unused(name): tensor for name, tensor in (closed or {}).items()}
        self.inputs |= self._closed
        self.outside: Tensors = {}  # what the last recording showed that `closed` lacks
        for name, tensor in self.inputs.items():
            nests.require_plain(tensor, name)
        self._wanted = [name for name, tensor in self.inputs.items() if tensor.requires_grad]
        self._output = self._unused("output")

    def gradient_name(self, name: str) -> str:
        return self._unused(f"grad_{name}")

    def record(self, recorder: Recorder) -> Outcome:
        """Runs the reference. The results are those of the recorder's tape."""
        with self._lending(self.reference, None) as inputs:
            before = inputs.now()
            with recorder.recording(_tensors(before)):
                returned = nests.leaves(self.reference(*inputs.args, **inputs.kwargs), self._output)
            changed = {
                name: leaf
                for name, leaf in inputs.now().items()
                if recorder.wrote(leaf) or _differs(leaf, before.get(name, _ABSENT))
            }
            ends = _ends(returned, changed) if self._wanted and torch.is_grad_enabled() else {}
            upstream, gradients = self._upstream(ends), {}
            if upstream:
                with recorder.recording(upstream, backward=True):
                    gradients = self._gradients(ends, upstream, inputs.sources)
            recorder.finish(returned | changed | gradients)
            tape, results = recorder.tape, (returned | changed).values()
            if tape.skips_gradients or tape.skips_writes:
                leaves = closures.leaves_behind(results, inputs.sources.values())
                self.outside = closures.name_all(self.reference, leaves, tape.skips_writes)
        return Outcome(tape.results, list(gradients), upstream, [])

    def run(self, kernel: Function, like: Outcome, guarded: bool = False) -> Outcome:
        """Runs a kernel, with the upstream gradients that the reference had."""
        guarding = tails.for_a_while if guarded else contextlib.nullcontext
        with self._lending(kernel, like, guarded) as inputs:
            _spoil_for(v for n, v in like.results.items() if n not in like.gradients)
            with spoiling.fresh_heap(), guarding():
                returned = nests.leaves(kernel(*inputs.args, **inputs.kwargs), self._output)
            unpaired = self._pair(inputs, returned, like) if self._closed else []
            changed = {name: leaf for name, leaf in inputs.now().items() if name in like.results}
            # Before a backward pass writes over them, or a module's are put back.
            results = nests.mapped(lambda tensor: tensor.detach().clone(), returned | changed)
            ends = _ends(returned, changed)
            sent = {
                name: upstream.to(ends[name].device, copy=True)
                for name, upstream in like.upstream.items()
                if name in ends and ends[name].shape == upstream.shape
            }
            if like.upstream:
                _spoil_for(like.results[name] for name in like.gradients)
                with spoiling.fresh_heap(), guarding():
                    results |= self._gradients(ends, sent, inputs.sources)
            now, old = inputs.now(), dict(inputs.old)
            for name, upstream in sent.items():
                now[self.gradient_name(name)] = upstream
                old[self.gradient_name(name)] = like.upstream[name].to(upstream.device)
            kept = [name for name in old if name in now and name not in like.results]
            overwritten = [name for name in kept if _differs(now[name], old[name])]
            overrun = tails.overrun(results | now | returned) if guarded else []
        return Outcome(results, like.gradients, like.upstream, overwritten, unpaired, overrun)

    def _pair(self, inputs: _Inputs, returned: dict[str, Any], like: Outcome) -> list[str]:
        """Finds what a kernel has just used for the closed-over tensors. Where it has used nothing
        else, it owes those very tensors their gradients and new values."""
        known = (t for name, t in inputs.sources.items() if name not in self._closed)
        results = [*returned.values(), *(v for n, v in inputs.now().items() if n in like.results)]
        leaves = {id(leaf): leaf for leaf in closures.leaves_behind(results, known)}
        lent = {id(tensor): tensor for tensor in [*inputs.near, *self._closed.values()]}
        used = {i: t for i, t in lent.items() if i in leaves or _differs(t, inputs.old_values[i])}
        inputs.twins |= closures.twins(self._closed, [*(used | leaves).values()], inputs.old_values)
        inputs.sources |= inputs.twins
        has_others = leaves.keys() - set(map(id, inputs.twins.values()))
        left = {name: tensor for name, tensor in self._closed.items() if name not in inputs.twins}
        names = [n for n, tensor in left.items() if not any(tensor is t for t in inputs.near)]
        names += [self.gradient_name(name) for name in left if has_others]
        return [name for name in names if like.results.get(name) is not None]

    def _leaves(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> dict[str, Any]:
        named = [*zip(self._positional, args, strict=True), *kwargs.items()]
        return {p: leaf for name, value in named for p, leaf in nests.leaves(value, name).items()}

    def _held(self) -> Tensors:
        """The tensors of the modules and the closure, as they are now."""
        held = modules.tensors_of(self._module, self._prefix)
        for name, module in self._passed.items():
            held |= modules.tensors_of(module, f"{name}.")
        return held | self._closed

    def _unused(self, name: str) -> str:
        while name in self.inputs or f"{name}[0]" in self.inputs:
            name += "'"
        return name

    @contextlib.contextmanager
    def _lending(
        self, function: Function, like: Outcome | None, guarded: bool = False
    ) -> Iterator[_Inputs]:
        """Each call finds the modules and PyTorch's generators as the caller left them."""
        own, tensors = module_of(function), _tensors(self.arguments)
        involved = [m for m in (self._module, own, *self._passed.values()) if m is not None]
        gpus = list({tensor.device for tensor in self.inputs.values() if tensor.is_cuda})
        shapes, twins = {tensor.shape for tensor in self._closed.values()}, Tensors()
        near = closures.tensors_near(function) if shapes else {}
        alike = [tensor for tensor in near.values() if tensor.shape in shapes]
        torch.clear_autocast_cache()
        with (
            modules.lent(involved, [*self._closed.values(), *alike]) as old_values,
            torch.random.fork_rng(gpus),
        ):
            leaves = nests.copies(tensors.values(), keeps_gaps=like is not None, guarded=guarded)
            given = leaves | {
                id(t): _writable(leaves[id(t)]) for t in tensors.values() if t.grad_fn
            }
            args, kwargs = nests.mapped(lambda t: given[id(t)], (self._args, self._kwargs))
            held, keywords = self._held, {}
            if own is None:
                keywords = self._asked_for(function)
            elif own is not self._module and like is not None:
                held = self._load_into(own, like)
            yield _Inputs(
                args,
                kwargs | keywords if keywords else kwargs,
                sources=held() | {name: leaves[id(tensor)] for name, tensor in tensors.items()},
                now=lambda: self._leaves(args, kwargs) | held() | twins,
                old=self.arguments | {name: old_values[id(t)] for name, t in self._held().items()},
                twins=twins,
                near=alike,
                old_values=old_values,
            )

    def _asked_for(self, function: Function) -> Tensors:
        """A function gets the module's tensors that it has parameters for."""
        held = {n.replace(".", "_"): t for n, t in modules.tensors_of(self._module).items()}
        if not held:
            return {}
        taken = {*_positional_names(function, len(self._args)), *self._kwargs}
        asked = {parameter.name for parameter in _parameters(function)} - taken
        return {name: tensor for name, tensor in held.items() if name in asked}

    def _load_into(self, own: torch.nn.Module, like: Outcome) -> Callable[[], Tensors]:
        """Gives a kernel's own module the reference's values. Returns what reads them back."""
        ours, theirs = modules.tensors_of(self._module), modules.tensors_of(own)
        pairs = counterparts(ours, theirs)
        for name, tensor in ours.items():
            judged = self._prefix + name, self.gradient_name(self._prefix + name)
            if (twin := theirs.get(pairs.get(name, name))) is not None:
                if (twin.shape, twin.dtype) != (tensor.shape, tensor.dtype):
                    raise CannotRun(
                        f"{name} is {tuple(twin.shape)} {twin.dtype} in the kernel, and "
                        f"{tuple(tensor.shape)} {tensor.dtype} in the reference: make them alike"
                    )
                twin.data.copy_(tensor.data)
            elif theirs and any(like.results.get(each) is not None for each in judged):
                raise CannotRun(
                    f"the kernel has nothing with the name or the values of the reference's "
                    f"{name}, whose gradient or new value is a result: name it so, or freeze it"
                )

        def held() -> Tensors:
            now = modules.tensors_of(own)
            return self._held() | {self._prefix + n: now[m] for n, m in pairs.items() if m in now}

        return held

    def _gradients(self, ends: Tensors, sent: Tensors, sources: Tensors) -> dict[str, Any]:
        """None where there is none."""
        found: dict[str, torch.Tensor | None] = dict.fromkeys(self._wanted)
        if reached := [name for name in self._wanted if sent and sources[name].requires_grad]:
            gradients = torch.autograd.grad(
                [ends[name] for name in sent],
                [sources[name] for name in reached],
                list(sent.values()),
                retain_graph=bool(self._closed),  # part of it may be from before the call
                allow_unused=True,
            )
            found.update(zip(reached, gradients, strict=True))
        return {self.gradient_name(name): gradient for name, gradient in found.items()}
