"""A solution's process. It is sent arguments and sends results, and never sees the reference's."""

import contextlib
import json
import os
import re
import stat
import time
import traceback
from pathlib import Path
from typing import Any

import torch

from ulpgate import api, errors
from ulpgate.reference import nests, spoiling
from ulpgate.target import tails
from ulpgate.triton import preparing
from ulpgate.triton.tuners import Tuners
from ulpgate.verifier import (
    definitions,
    formats,
    kernelbench,
    solutions,
    sources,
    transfer,
    traps,
    values,
)
from ulpgate.verifier.launches import Launches
from ulpgate.verifier.problem import Named, NoCase
from ulpgate.wire import Line, Message

_MOST_REPEATS, _SECONDS_OF_REPEATS = 16, 0.1


def close_other_channels(own: int) -> None:
    """A fork has the worker's sockets, on which verdicts are sent."""
    for descriptor in map(int, os.listdir("/proc/self/fd")):
        with contextlib.suppress(OSError):
            mode = os.fstat(descriptor).st_mode
            if (
                descriptor > 2
                and descriptor != own
                and (stat.S_ISSOCK(mode) or stat.S_ISFIFO(mode))
            ):
                os.close(descriptor)


def _ignore_cuda_housekeeping() -> None:
    for name in ("synchronize", "set_device", "empty_cache"):
        setattr(torch.cuda, name, lambda *_, **__: None)

    class Guard(contextlib.nullcontext[object]):
        """A class still, since PyTorch's own are derived from it."""

    vars(torch.cuda).update(device=Guard, _DeviceGuard=Guard)


def _last_line(error: BaseException) -> str:
    return traceback.extract_tb(error.__traceback__)[-1].line or ""


def _is_deliberate(error: BaseException) -> bool:
    """Whether the solution's own `raise` or `assert` made it."""
    last = traceback.extract_tb(error.__traceback__)[-1]
    is_library = "-packages/" in last.filename or last.filename.startswith(
        str(Path(api.__file__).parent)
    )
    return not is_library and bool(re.search(r"(^|: *)(raise|assert)\b", last.line or ""))


def _compiler_says(error: BaseException) -> str:
    """PyTorch gives a build's whole log, which begins with its commands."""
    lines = [line for line in str(error).splitlines() if re.search(r"\berror\b ?:|: error", line)]
    return "\n".join([errors.describe(error).partition("\n")[0][:100], *lines[:4]]) if lines else ""


class _Runner:
    def __init__(
        self,
        device: torch.device,
        arguments: transfer.Store,
        results: transfer.Store,
        tuners: Tuners,
    ) -> None:
        self._device, self._sent, self._results, self._tuners = device, arguments, results, tuners
        if device.type == "cpu":
            _ignore_cuda_housekeeping()
        self._is_judged = False  # whether a call is under way whose results will be sent
        tails.install(lambda: not self._is_judged)
        self._arguments = traps.Arguments(arguments, device)
        self._latecomers = traps.Latecomers(device)
        self._earlier = traps.Earlier()
        self._patches = traps.Patches()
        self.launches = Launches(device)
        self._models: dict[str, Any] = {}

    def load(self, request: Message) -> Named:
        self._problem = formats.read_problem(request["problem"], self._device)
        with self._patches.applied():
            self._solution = solutions.load(Path(request["solution"]), self._problem, self.launches)
        return {}

    def _model(self, call: Named) -> Any:
        """The example's is kept throughout, with whatever it remembers."""
        problem = self._problem
        if not isinstance(problem, kernelbench.KernelBench):
            return self._solution.entry
        training = self._sent.unpack(call["training"], self._device)
        key, own = problem.model_key(call["sizes"]), problem.model_key({})
        if key in self._models and not (training or call["fresh"]):
            return self._models[key]
        self._models = {k: model for k, model in self._models.items() if k == own}
        names = problem.load(call["sizes"])
        with self._patches.applied():
            model = kernelbench.construct(
                self._solution.entry, names, call["model_seed"], self._device
            )
        if training:
            values.follow_training(model, training)
        elif not call["fresh"]:
            self._models[key] = model
        return model

    def _destinations(self, call: Named) -> list[torch.Tensor]:
        names = self._outputs() if self._solution.takes_results else []
        byte = 0 if self._solution.gets_zeros else 0xFF
        return [traps.blank(call["results"][name], self._device, byte) for name in names]

    def _wear(self, model: Any, arguments: Named, call: Named) -> None:
        """Some solutions are right only for as many calls as a benchmark checks, or keep a result
        for arguments that look the same."""
        given, started = self._destinations(call), time.monotonic()
        with traps.a_few_halved(arguments), self._patches.applied(), contextlib.suppress(Exception):
            model(*arguments.values(), *given)  # which need not take those
        with self._patches.applied():
            for done in range(1, _MOST_REPEATS):
                if time.monotonic() - started > _SECONDS_OF_REPEATS * (1 if done >= 5 else 10):
                    break
                model(*arguments.values(), *given)

    def _invoke(self, model: Any, arguments: Named, call: Named) -> tuple[Named, Named]:
        """Gives the results, and copies of them as they were when the call returned."""
        layouts, given = call["results"], self._destinations(call)
        self._latecomers.expect(layouts)
        traps.spoil_free_memory(layouts, self._device)
        sources.seed_all(call["seed"], self._device)
        if self._device.type == "cuda":
            torch.cuda.synchronize()
        with self._patches.applied():
            with spoiling.fresh_heap():
                returned = model(*arguments.values(), *given)
            if isinstance(self._problem, definitions.Definition):
                named = definitions.name_results(given or returned, self._outputs())
            else:
                named = nests.leaves(returned, "output")
            with traps.without_modes():
                return named, self._latecomers.copy_at_once(_plain(named))

    def _outputs(self) -> list[str]:
        assert isinstance(self._problem, definitions.Definition)
        return list(self._problem.outputs)

    def call(self, request: Message) -> Named:
        call = json.loads(request["call"])
        self.launches.deadline = time.monotonic() + request["patience"]
        self.launches.effort = request["effort"]
        self._tuners.begin(request["configuration"])
        torch.set_num_threads(call["threads"])
        with traps.without_modes():
            arguments = self._arguments.receive(call["arguments"])
        model = self._model(call)
        if preparing.interprets():
            for leaf in filter(torch.is_tensor, nests.leaves(arguments, "").values()):
                preparing.decline_if_faulty(leaf.dtype)
        self.launches.watch_dynamo()
        if repeats := request["repeats"] and not (call["writes"] or call["fresh"]):
            self._wear(model, arguments, call)
        self._is_judged = True
        try:
            named, copies = self._invoke(model, arguments, call)
        finally:
            self._is_judged = False
        with traps.without_modes():
            reply = self._send(named, copies) | {"reused": ", ".join(self._earlier.changed())}
            if not call["fresh"]:  # or the reference has state, and may return it
                self._earlier.hold(_plain(named), arguments)
            reply |= {"configurations": self._tuners.most, "tuned_as": self._tuners.taken()}
            return reply | {"repeated": repeats}

    def _send(self, named: Named, copies: Named) -> Named:
        tensors = _plain(named)
        late = self._latecomers.settle(tensors, copies)
        lazy = {
            name: "meta tensor" if value.is_meta else type(value).__name__
            for name, value in named.items()
            if torch.is_tensor(value) and name not in tensors
        }
        named |= {name: transfer.Foreign(kind) for name, kind in lazy.items()}
        for name, tensor in tensors.items():  # whose own methods may have been replaced
            named[name] = torch.Tensor.detach(copies.get(name, tensor)).contiguous()
        self._results.rewind()
        overrun = {f"the memory after {name}": None for name in tails.overrun(tensors)}
        changed = self._arguments.changed() | overrun
        packed = self._results.pack({"returned": named, "changed": changed})
        return {
            "results": json.dumps(packed),
            "late": ", ".join(late),
            "lazy": ", ".join(f"{name} is a {kind}" for name, kind in lazy.items()),
        }

    def classify(self, error: BaseException) -> Named:
        """What sort of exception it is. ci/verify/ruling.c says what each means."""
        text = (
            str(error)
            if isinstance(error, sources.BadInput | NoCase | api.Unsupported)
            else errors.describe(error)
        )
        asks_for_gpu = errors.wants_gpu(error) or (
            _is_deliberate(error)
            and re.search(r"(?i)\b(cuda|gpu)", _last_line(error) + text.partition("\n")[0])
        )
        sort = "exception"
        if isinstance(error, api.Unsupported) or errors.is_out_of_memory(error):
            sort = "unable"
        elif self._device.type == "cpu" and asks_for_gpu:
            sort, text = "unable", f"it needs a GPU: {text}"
        elif error is self.launches.unbuilt or type(error).__module__.startswith("triton.compiler"):
            sort, text = "build", _compiler_says(error) or text
        elif isinstance(error, NoCase):
            sort = "untrained"
        elif errors.refuses(error) or _is_deliberate(error) or error is self.launches.checked:
            sort = "refusal"
        if taken := self._tuners.taken():
            text += f"\n  autotuned as {taken}"
        return {"sort": sort, "message": text}


def _plain(named: Named) -> dict[str, torch.Tensor]:
    """A subclass could put its work off until it is read."""
    kinds = torch.Tensor, torch.nn.Parameter
    return {n: v for n, v in named.items() if type(v) in kinds and nests.is_plain(v)}


def serve(
    line: Line,
    device: torch.device,
    arguments: transfer.Store,
    results: transfer.Store,
    tuners: Tuners,
) -> None:
    if device.type == "cuda":  # before there is a solution to wait for it
        torch.ones(8, 8, device=device).mm(torch.ones(8, 8, device=device))
    runner = _Runner(device, arguments, results, tuners)
    api.on_compiling(lambda on: line.send("compiling", on=bool(on)))
    while True:
        request = line.receive()
        try:
            with torch.no_grad():
                kind, reply = (
                    "answer",
                    (runner.load if request["kind"] == "load" else runner.call)(request),
                )
        except BaseException as error:
            kind, reply = "raised", runner.classify(error)
        if not transfer.release(device, launches=True):
            said = reply.get("message", "the GPU is lost after its call")
            kind, reply = "raised", {"sort": "crash", "message": said}
        elif runner.launches.lacking:
            kind, reply = "raised", {"sort": "unable", "message": runner.launches.lacking}
        line.send(kind, kernels=list(runner.launches.names), **reply)
        runner.launches.lacking = None
