"""A finding as C wrote it in tensors.json: what failed, the calls' tensors, and what is right."""

import dataclasses
import json
import math
import re
from pathlib import Path
from typing import Any

import torch

from ulpgate.reference.outline.definition import OwnOp
from ulpgate.target import launching
from ulpgate.target.ops import Op

_CLEARLY = 1.5  # times a limit
_DTYPES = {"fp32": "float32", "bf16": "bfloat16", "fp16": "float16", "fp64": "float64"}
_DTYPES |= {"fp8_e4m3": "float8_e4m3fn", "fp8_e8m0": "float8_e8m0fnu"}
_DTYPES |= {"fp4_e2m1x2": "float4_e2m1fn_x2"}


@dataclasses.dataclass
class Given:
    """An input, or the gradient that arrives at an output."""

    name: str
    values: torch.Tensor  # float64
    dtype: torch.dtype
    strides: tuple[int, ...]
    offset: int
    needs_gradient: bool
    optional: bool
    clobbered: bool
    repeats: int  # the tensor is `values` that many times over, along its first axis
    vast: tuple[int, ...]  # an axis and its stride, or nothing

    def tensor(self) -> torch.Tensor:
        return self.values.to(unpacked(self.dtype), copy=True).view(self.dtype)


@dataclasses.dataclass
class Result:
    name: str
    is_gradient: bool
    dtypes: list[torch.dtype]  # that it may have
    exact: torch.Tensor
    allowed: torch.Tensor  # negative where a NaN must be passed on
    excused: torch.Tensor | None  # 1 where an intermediate overflows the dtype
    repeats: int
    mean_allowed: float  # limits on it as a whole, or infinite
    scale_allowed: float
    is_in_halves: bool = False  # integers past 2^53, with a last axis for their two words


@dataclasses.dataclass
class Call:
    options: dict[str, Any]
    inputs: list[Given]
    upstream: list[Given]


@dataclasses.dataclass
class Worst:
    """The worst element, as it was judged: for the indices and codes that the kernel chose."""

    result: str
    index: tuple[int, ...]
    got: float
    exact: float
    allowed: float
    score: float  # its error over its budget
    choices: dict[str, list[int] | int]  # each such result's elements, or their checksum


@dataclasses.dataclass
class Finding:
    op: Op
    kind: str
    dtype: str
    tensors: list[str]  # at fault
    message: str
    flaky: bool
    worst: Worst  # all 0, if no values failed
    timeout: float
    order: str
    is_example: bool
    configurations: dict[str, str]  # that autotuners took, by their kernels' names
    tunes: bool  # whether they also launched those to time them
    earlier: list[Call]
    call: Call
    results: list[Result]

    @property
    def own(self) -> OwnOp | None:
        return self.op.own

    @property
    def is_launched(self) -> bool:
        """Whether launching.py makes the call, which may be several."""
        return self.order in launching.WAYS

    @property
    def judged(self) -> list[Result]:
        """The results to check. After a call that did not return, any of them may be wrong."""
        if self.kind in ("overwritten", "out_of_bounds"):
            return []
        return [each for each in self.results if each.name in self.tensors] or self.results

    @property
    def overrun(self) -> str:
        """The result that the kernel wrote past the end of, if any."""
        name = self.message.removeprefix("it wrote past the end of ")
        gradients = [f"grad_{each.name}" for each in self.call.inputs if each.needs_gradient]
        is_result = name in (*gradients, *(each.name for each in self.results))
        return name if self.kind == "out_of_bounds" and is_result else ""

    @property
    def may_be_of_memory(self) -> bool:
        """Whether it may come of memory that a trial fills: around inputs, and in new tensors.
        That is NaN, which shows, or else a huge number; among integers it can be anything."""
        kinds = ("non_finite", "unwritten", "out_of_bounds", "crash", "hang")
        integers = any(not holds_nan(each.dtypes[0]) for each in self.judged)
        return self.kind in kinds or abs(self.worst.got) > 1e30 or integers


def unpacked(dtype: torch.dtype) -> torch.dtype:
    """The value of two 4-bit codes is their byte."""
    return torch.uint8 if dtype == torch.float4_e2m1fn_x2 else dtype


def holds_nan(dtype: torch.dtype) -> bool:
    return dtype.is_floating_point and dtype.itemsize > 1


def dtype_of(name: str) -> Any:
    return getattr(torch, _DTYPES.get(name, name.replace("fp8", "float8")))


def read(folder: Path, op: Op) -> Finding:
    case = json.loads((folder / "tensors.json").read_text(encoding="utf-8"))
    if case.get("format") != 1 or case.get("op") != op.declaration.op:
        raise ValueError(
            f"{folder / 'tensors.json'} is not a case of {op.declaration.op} in format 1"
        )
    given = case.get("worst", {})
    numbers = {key: float(given.get(key, 0)) for key in ("got", "exact", "allowed", "score")}
    index, choices = tuple(given.get("index", ())), case.get("choices", {})
    worst = Worst(result=case.get("worst_in", ""), index=index, choices=choices, **numbers)
    finding = Finding(
        op=op,
        kind=case["kind"],
        dtype=case.get("dtype", "fp32"),
        tensors=case.get("tensors", []),
        message=case.get("message", ""),
        flaky=case.get("flaky", False),
        worst=worst,
        timeout=case["timeout"],
        order=case.get("order", "alone"),
        is_example="example" in case,
        configurations=case.get("configurations", {}),
        tunes=case.get("tunes", False),
        earlier=[_call(folder, each, op.own) for each in case.get("earlier", ())],
        call=_call(folder, case, op.own),
        results=[_result(folder, each) for each in case["results"]],
    )
    if op.own and finding.is_example:  # it runs with its own strides, which are none of C's layouts
        for each in finding.call.inputs:
            each.strides = op.own.draft.examples[case["example"] - 1].values[each.name].stride()
    ports = op.own.definition["outline"]["outputs"] if op.own else []
    ranks = {port["name"]: port["rank"] for port in ports}
    for result in (each for each in finding.results if each.dtypes == [torch.int64]):
        result.is_in_halves = result.exact.dim() > ranks.get(result.name, math.inf)
    if finding.kind != "overwritten":
        for name in [n for n in finding.tensors if n not in [r.name for r in finding.results]]:
            allowed = worst.allowed if name == worst.result else 0
            finding.results.append(_stopped(finding.call, name, allowed))
    if finding.kind == "value" and 0 < worst.score <= 1.001:
        _exclude_the_worst(finding, worst)
    return finding


def _exclude_the_worst(finding: Finding, worst: Worst) -> None:
    """The budgets here rest on more samples than the verdict did, and can be wider. Unless the
    result clearly fails them as a whole, its worst element gets one that it does not meet."""
    result = next(each for each in finding.results if each.name == worst.result)
    scale = re.search(r"is (\S+) times its exact value", finding.message)
    mean = re.search(r"is (\S+) times its budget", finding.message)
    if scale and abs(float(scale[1]) - 1) > _CLEARLY * result.scale_allowed:
        return
    if mean and float(mean[1]) > _CLEARLY and result.mean_allowed < 1:
        return
    place = tuple(at % size for at, size in zip(worst.index, result.exact.shape, strict=True))
    worst.score = 1.05
    result.allowed[place] = abs(worst.got - result.exact[place]) / worst.score


def _stopped(call: Call, name: str, allowed: float) -> Result:
    """A gradient that the reference does not let through, and so has no values for."""
    for each in call.inputs:
        if name == f"grad_{each.name}":
            zeros = torch.zeros_like(each.values)
            limits = each.repeats, torch.inf, torch.inf
            return Result(name, True, [each.dtype], zeros, zeros + allowed, None, *limits)
    raise ValueError(f"the reference gives no values for {name}")


def _call(folder: Path, call: dict[str, Any], own: OwnOp | None) -> Call:
    options = {n: own.as_written(n, each) if own else each for n, each in call["options"].items()}
    inputs, upstream = ([_given(folder, t) for t in call[key]] for key in ("inputs", "upstream"))
    return Call(options, inputs, upstream)


def _given(folder: Path, entry: dict[str, Any]) -> Given:
    return Given(
        name=entry["name"],
        values=_numbers(folder, entry, "values"),
        dtype=dtype_of(entry["dtype"]),
        strides=tuple(entry["strides"]),
        offset=entry["offset"],
        needs_gradient=entry["needs_gradient"],
        optional=entry["optional"],
        clobbered=entry["clobbered"],
        repeats=entry.get("repeats", 1),
        vast=tuple(entry.get("vast", ())),
    )


def _result(folder: Path, entry: dict[str, Any]) -> Result:
    allowed = _numbers(folder, entry, "allowed")
    return Result(
        name=entry["name"],
        is_gradient=entry["role"] == "gradient",
        dtypes=list(map(dtype_of, entry["dtypes"])),
        exact=_numbers(folder, entry, "exact"),
        # A code's budget is above 0 only so as to divide by.
        allowed=allowed.masked_fill(~(allowed.abs() > 2**-190), 0),
        excused=_numbers(folder, entry, "excused") if "excused" in entry else None,
        repeats=entry.get("repeats", 1),
        mean_allowed=float(entry.get("mean_allowed", "inf")),
        scale_allowed=float(entry.get("scale_allowed", "inf")),
    )


def _numbers(folder: Path, entry: dict[str, Any], key: str) -> torch.Tensor:
    if isinstance(values := entry[key], list):
        flat = torch.tensor(list(map(float, values)), dtype=torch.float64, device="cpu")
    else:
        with open(folder / values["file"], "rb") as file:
            file.seek(values["offset"])
            flat = torch.frombuffer(bytearray(file.read(8 * values["count"])), dtype=torch.float64)
    return flat.view(entry["shape"])
