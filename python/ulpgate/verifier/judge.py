"""The judge's process: it makes cases and measures results. No solution's code runs here."""

import gc
import json
import math
import os
import platform
import sys
from typing import Any

import torch

from ulpgate.checking import CannotRun
from ulpgate.errors import describe, is_out_of_memory
from ulpgate.reference import nests, words
from ulpgate.reference.engine import WRONG, Verdict
from ulpgate.reference.native import TIERS
from ulpgate.verifier import budgets, cases, formats, sources, transfer, values
from ulpgate.verifier.problem import Named, NoCase, Pointless, Problem
from ulpgate.wire import Line, Message

_WORTH_THREADS = 1 << 22  # elements


def _described(name: str, verdict: Verdict) -> Named:
    """What ci/verify/ruling.c decides by, and the words for a finding."""
    return {
        "tier": TIERS[verdict.tier],
        "evidence": verdict.is_evidence,
        "zero": verdict.is_zero,
        "by_values": verdict.breach is not None,
        "score": words.number(verdict.breach.standing.element if verdict.breach else 0),
        "symptoms": "\n".join(row.strip() for row in words.symptoms(name, verdict)),
    }


def _leaves(arguments: Named) -> Named:
    return {n: leaf for k, v in arguments.items() for n, leaf in nests.leaves(v, k).items()}


class _Opened:
    """A problem, and the cases of it that are kept for the next solution."""

    def __init__(self, problem: Problem, seed: int, memory: cases.Memory) -> None:
        self.problem, self.seed, self._memory = problem, seed, memory
        self.models = cases.Models(problem, seed)
        self._room = budgets.Room(memory.for_float64 / 2)
        self._kept: dict[str, cases.Case] = {}
        self._latest: dict[str, cases.Case] = {}
        first = self.case(
            {"example": problem.base, "draw": 0, "values": "own", "sizes": {}, "trained": False}
        )
        self.extent = first.extent
        parameters = first.model.parameters() if first.model is not None else []
        self.has_constants = any(values.constant_of(each) is not None for each in parameters)
        tensors = [t for t in _leaves(first.arguments).values() if torch.is_tensor(t)]
        floats = [t.dtype for t in tensors if t.is_floating_point()] or [torch.float32]
        self.dtype = words.of_dtype(min(floats, key=lambda dtype: dtype.itemsize))

    def case(self, spec: Named) -> cases.Case:
        key = json.dumps(spec, sort_keys=True)
        if found := self._kept.get(key) or self._latest.get(key):
            return found
        if self._latest:
            self._latest = {}
            gc.collect()
        is_example = spec["values"] == "own" and not spec["sizes"] and not spec["trained"]
        base = None if is_example else self.extent
        case = cases.Case(self.problem, self.models, spec, base, self._memory)
        if self._room.take(case.bytes_kept):
            self._kept[key], case.room = case, self._room
        else:
            self._latest[key] = case
        return case


class _Judge:
    def __init__(
        self, device: torch.device, arguments: transfer.Store, results: transfer.Store, job: Named
    ) -> None:
        self._device, self._arguments, self._results, self._job = device, arguments, results, job
        self._opened: _Opened | None = None
        self._earlier: list[list[torch.Tensor]] = []  # the first elements of the latest results

    def open(self, request: Message) -> Named:
        problem, opened = formats.read_problem(request["problem"], self._device), self._opened
        if not opened or (opened.problem.digest, opened.seed) != (problem.digest, request["seed"]):
            self._opened = opened = None
            gc.collect()
            self._arguments.clear()
            self._opened = opened = _Opened(problem, request["seed"], self._memory())
        self._earlier = []
        return {
            "name": problem.name,
            "digest": problem.digest,
            "dtype": opened.dtype,
            "examples": problem.examples,
            "base": problem.base,
            "elements": max(opened.extent.elements, opened.extent.work // 4),
            "has_constants": opened.has_constants,
            "dims": [dim._asdict() for dim in problem.dims()],
            "environment": self._environment(),
        }

    def _memory(self) -> cases.Memory:
        on_cpu = self._device.type == "cpu"
        share = (
            self._job["host_memory"]
            if on_cpu
            else torch.cuda.mem_get_info()[1] / self._job["sharers"]
        )
        return cases.Memory(self._job.get("memory") or share / 2, share if on_cpu else math.inf)

    def _environment(self) -> Named:
        found = {"python": platform.python_version(), "torch": str(torch.__version__)}
        if triton := sys.modules.get("triton"):
            found["triton"] = triton.__version__
        on_gpu = self._device.type == "cuda"
        return found | {"device": torch.cuda.get_device_name() if on_gpu else "cpu"}

    def _case(self, request: Message) -> cases.Case:
        assert self._opened is not None
        case = self._opened.case(request["case"])
        large = case.extent.work > _WORTH_THREADS and self._device.type == "cpu"
        torch.set_num_threads(self._job["threads"] if large else 1)
        return case

    def prepare(self, request: Message) -> Named:
        """All that a solution's process is told: it has no value of any result."""
        assert self._opened is not None
        case = self._case(request)
        leaves = _leaves(case.arguments)
        for name, leaf in leaves.items():
            if not isinstance(leaf, torch.Tensor | int | float | str | None):
                raise CannotRun(f"{name} is a {type(leaf).__name__}, which no solution can be sent")
        self._arguments.rewind()
        if not self._earlier:  # or a solution could send the results of the one before as its own
            self._results.clear()
        returned = {n: t for n, t in case.returned.items() if torch.is_tensor(t)}
        call = {
            "arguments": self._arguments.pack(case.arguments),
            "training": self._arguments.pack(case.training),
            "sizes": case.sizes,
            "model_seed": self._opened.seed,
            "seed": case.seed + 1,
            "fresh": self._opened.models.have_state or case.is_infinite,
            "writes": bool(case.written),
            "threads": torch.get_num_threads(),
            "results": {n: transfer.layout_of(t) for n, t in returned.items()} | case.declared,
        }
        listed = words.listed([words.of_argument(*each) for each in leaves.items()])
        return {"call": json.dumps(call), "arguments": listed, "seconds": case.seconds}

    def judge(self, request: Message) -> Named:
        case = self._case(request)
        try:
            sent = self._results.unpack(json.loads(request["results"]), self._device)
            returned, changed = dict(sent["returned"]), dict(sent["changed"])
        except Exception as error:
            if is_out_of_memory(error):
                raise
            return {"garbled": True}
        verdicts = case.judge({n: changed[n] for n in case.written if n in changed} | returned)
        for name in returned.keys() - case.returned.keys():
            verdicts[name] = Verdict(WRONG, remark="the reference gives no such result")
        heads = [t.flatten()[:4096].clone() for t in returned.values() if torch.is_tensor(t)]
        earlier, self._earlier = self._earlier, [heads, *self._earlier[:2]]
        alike = (len(e) == len(heads) and all(map(nests.same_bits, heads, e)) for e in earlier)
        return {
            "outputs": {name: _described(name, verdict) for name, verdict in verdicts.items()},
            "overwritten": [name for name in changed if name not in case.written],
            "as_before": bool(heads) and any(alike),
            "draws": case.draws,
            "pieces": case.basis.count if isinstance(case.basis, budgets.Pieces) else 1,
        }

    def shipped(self, request: Message) -> Named:
        verdicts = self._case(request).as_shipped
        return {"outputs": {name: _described(name, verdict) for name, verdict in verdicts.items()}}


def _why(error: BaseException) -> str:
    if isinstance(error, CannotRun | NoCase | sources.BadInput):
        return str(error)
    return describe(error) if is_out_of_memory(error) else f"the problem raises {describe(error)}"


def serve(
    line: Line, device: torch.device, arguments: transfer.Store, results: transfer.Store, job: Named
) -> None:
    judge = _Judge(device, arguments, results, job)
    answers = {"open": judge.open, "prepare": judge.prepare, "judge": judge.judge}
    answers["shipped"] = judge.shipped
    while True:
        request = line.receive()
        reply: dict[str, Any]
        try:
            with torch.no_grad():
                kind, reply = "answer", answers[request["kind"]](request)
        except (Exception, SystemExit) as error:
            kinds: dict[type, str] = {sources.BadInput: "bad_input", Pointless: "pointless"}
            kind = kinds.get(type(error), "none")
            reply = {"message": _why(error)}
        is_well = transfer.release(device)
        line.send(kind, last=not is_well, **reply)
        if not is_well:
            os._exit(0)
