"""Stands around the candidate's kernels: counts their calls, and at probed steps copies them."""

import contextlib
import sys
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from torch import Tensor

from ulpgate import api, errors, wire
from ulpgate.converge.hf import provenance
from ulpgate.converge.hf.swaps import Swaps
from ulpgate.converge.hf.taps import tapped
from ulpgate.wire import Tensors


@dataclass
class Call:
    """A kernel's call in the terms of its op."""

    op: str
    inputs: Tensors  # those that are the kernel's very arguments have their gradients judged
    options: Mapping[str, object] = field(default_factory=dict)
    outputs: int = 1  # the kernel may return more
    no_gradients: Sequence[str] = ()
    unjudged: str = ""  # why the op does not describe this call
    arranged: Callable[[Tensors], Tensors] = dict  # from the kernel's tensors to the op's
    # For an op with a reference: how the results among a call's tensors stand.
    sample: Callable[[Mapping[str, Tensors]], Tensor] | None = None

    def snapshots(self, tensors: Tensors) -> Tensors:
        return wire.snapshots(self.arranged(tensors))

    def described(self, wanted: Tensors) -> dict[str, Any]:
        """For C. `wanted` are the inputs whose gradients are asked for."""
        names = dict.fromkeys(self.arranged(wanted))
        return {"op": self.op, "options": dict(self.options), "wanted": names}


class Watcher:
    """`send` is a Line's. Calls are seen only inside `watching()`."""

    def __init__(self, send: Callable[..., None] = lambda *_, **__: None) -> None:
        self.probing = False
        self.stop_at = 0  # if not 0, raises in place of that entry into a kernel, counted from 1
        self.counts: Counter[tuple[str, str]] = Counter()  # by kernel and pass
        self.expected: dict[str, Sequence[str]] = {}  # ops, each with those that can stand for it
        self._send = send
        self._active = False
        self._entries = 0
        self._unfinished: tuple[Call, Tensors] | None = None  # and the inputs that it was tapped at

    def attach(self, model: Any, originals: Mapping[str, str] = {}) -> None:
        """`originals` are the unpatched model's provenance.classes()."""
        self._layers = provenance.Layers(model)
        self._tracer = provenance.Tracer(model, self._count_foreign, self._at, originals)
        self.swaps = Swaps(model, originals)

    @contextlib.contextmanager
    def watching(self) -> Iterator[None]:
        """Around a forward pass."""
        self._active = True
        try:
            with self._tracer.tracing():
                yield
        finally:
            self._active = False

    def idle(self) -> list[str]:
        called = {name for name, _ in self.counts}
        return [op for op, forms in self.expected.items() if called.isdisjoint(forms)]

    def unfinished(self) -> dict[str, Any]:
        """The call that an exception came out of, as keys of a message; none if unknown."""
        if self._unfinished and not self._unfinished[0].unjudged:
            call, wanted = self._unfinished
            with contextlib.suppress(RuntimeError):  # the device may be lost
                return {
                    "tensors": {"inputs": call.snapshots(call.inputs)},
                    **call.described(wanted),
                }
        return {}

    def run(self, call: Call, kernel: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        if not self._active:
            return kernel(*args, **kwargs)
        self._tracer.account_for(sys._getframe())
        with self._tracer.tracing(False):
            return self._run(call, kernel, dict(enumerate(args)), kwargs)

    def _run(
        self, call: Call, kernel: Callable[..., Any], args: dict[int, Any], kwargs: dict[str, Any]
    ) -> Any:
        layer, judged = self._layers.current(), self.probing and not call.unjudged
        self.swaps.note(call.op, is_judged=not call.unjudged)
        record = {"inputs": call.snapshots(call.inputs)} if judged else {}

        def leave(direction: str, group: str, results: Tensors) -> None:
            self.counts[call.op, direction] += 1
            if self.probing:
                tensors = record | {group: call.snapshots(results)} if judged else {}
                about = call.described(results if direction == "backward" else {})
                unjudged = call.unjudged
                if judged and call.sample:
                    try:
                        with api.compiling():  # so that its time is no hang
                            tensors["sampled"] = {"results": call.sample(tensors)}
                    except Exception as error:
                        unjudged = errors.describe(error).partition("\n")[0]
                self._send("call", tensors, layer=layer, unjudged=unjudged, **about)
            self._at(layer)

        def enter() -> None:
            self._at(layer, call.op)
            self._unfinished = call, aliases
            self._entries += 1
            if self._entries == self.stop_at:
                raise RuntimeError("stopped before the call that crashed or hung")

        def begin_backward(upstream: Tensors) -> None:
            enter()
            if judged:
                record["upstream"] = call.snapshots(upstream)

        wanted = {name: t for name, t in call.inputs.items() if name not in call.no_gradients}
        aliases = tapped(wanted, lambda gradients: leave("backward", "gradients", gradients))
        for name, alias in aliases.items():
            _replace_first(call.inputs[name], alias, args, kwargs)
        enter()
        returned = kernel(*args.values(), **kwargs)

        results = list(returned) if isinstance(returned, tuple | list) else [returned]
        outputs = {str(i): each for i, each in enumerate(results[: call.outputs])}
        if len(provenance.tensors_in(outputs)) != call.outputs:
            raise TypeError(f"the kernel did not return the {call.outputs} tensors of {call.op}")
        if aliases and not any(each.requires_grad for each in outputs.values()):
            raise TypeError(
                f"the kernel has no backward pass, so {', '.join(aliases)} would get no gradient"
            )
        leave("forward", "outputs", outputs)
        for index, alias in tapped(outputs, begin_backward).items():
            results[int(index)] = alias
        return tuple(results) if isinstance(returned, tuple | list) else results[0]

    def _at(self, layer: str | None = None, op: str | None = None) -> None:
        """So that C knows the place of a crash or a hang."""
        self._unfinished = None
        self._send("at", layer=layer or self._layers.current(), op=op)

    def _count_foreign(self, call: provenance.Foreign) -> None:
        layer = self._layers.current()

        def backward(gradients: object) -> None:
            self.counts[call.name, "backward"] += 1
            self._at(layer)

        self.counts[call.name, "forward"] += 1
        self.swaps.note(call.name, is_judged=False)
        if call.node:
            call.node.register_prehook(backward)


def _replace_first(old: Tensor, new: Tensor, *arguments: dict[Any, Any]) -> None:
    for group in arguments:
        for key, value in group.items():
            if value is old:
                group[key] = new
                return
