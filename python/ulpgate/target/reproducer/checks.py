"""The assertions: on a result's values, and on memory that the kernel must leave alone."""

import decimal
import functools
import math
from collections.abc import Mapping, Sequence

import torch

from ulpgate.target.reproducer import text
from ulpgate.target.reproducer.finding import Finding, Result, holds_nan, unpacked
from ulpgate.target.reproducer.text import Line, Literals


class Checks:
    """Judges results by docs/internals/budgets.md, less the terms that their values leave idle.

    One result is checked in place, and several by a function of the same statements.
    """

    def __init__(self, finding: Finding, literals: Literals, on_device: bool) -> None:
        self._finding, self._literals, self._on_device = finding, literals, on_device
        self._results = finding.judged
        # A result may be wrong as a whole, and in no one element.
        self._as_whole = finding.kind == "value" and not finding.worst.score > 1.001
        # Numbers are rounded for reading, by so little that the worst element still fails.
        margin = (finding.worst.score - 1.001) / 8 if finding.kind == "value" else 1
        self._slack = min(max(margin, 1e-6), 0.1)

    def helpers(self) -> list[Line]:
        if len(self._results) < 2:
            return []
        shared = self._arguments(self._results[0])
        varied = [
            k for k in shared if any(self._arguments(r)[k] != shared[k] for r in self._results)
        ]
        arrays = ", ".join(self._arrays())
        body = [
            Line(f"{arrays} = (torch.as_tensor(t, dtype=torch.float64) for t in ({arrays}))"),
            *self._statements("{name}", "got", shared | {key: key for key in varied}),
        ]
        return [Line(f"def check({', '.join(['name', 'got', arrays, *varied])})", body=body)]

    def check(
        self, result: Result, code: str, is_number: bool, outputs: Mapping[str, str]
    ) -> list[Line]:
        """`code` gives the result, and `outputs` has that of each output."""
        lines, arrays, arguments = [], self._values(result), self._arguments(result)
        if result.is_gradient and self._finding.kind == "missing_gradient":
            lines.append(Line(f'assert {code} is not None, "{result.name} is missing"'))
        if self._on_device and self._finding.kind == "exception" and not self._finding.own:
            lines.append(Line(f"assert {code}.device.type == device"))
        if is_number:
            made = f"torch.tensor({code}, dtype={result.dtypes[0]})"
            code = f"{code} if torch.is_tensor({code}) else {made}"
        last = self._for_the_choices(result, code, outputs)
        if len(self._results) > 1:
            others = [self._arguments(each) for each in self._results]
            varied = {k: v for k, v in arguments.items() if any(o[k] != v for o in others)}
            given = [f"{k}={self._mark(result, k, *pair, '{}')}" for k, pair in arrays.items()]
            given += [f"{key}={value}" for key, value in varied.items()]
            return [*lines, Line(f'check("{result.name}", {code}, {", ".join(given)})'), *last]
        for key, pair in arrays.items():
            mark = self._mark(result, key, *pair, "torch.tensor({}, dtype=torch.float64)")
            lines.append(Line(f"{key} = {mark}", "by rounding" * (key == "allowed")))
        if not code.isidentifier():
            lines, code = [*lines, Line(f"got = {code}")], "got"
        return lines + self._statements(result.name, code, arguments) + last

    def _for_the_choices(self, result: Result, code: str, outputs: Mapping[str, str]) -> list[Line]:
        """A budget here is a range that takes in every right choice, and so also the wrong ones
        between them. If the worst element is one, it is ruled out, though only beside the choices
        that it was judged for."""
        finding, worst = self._finding, self._finding.worst
        is_worst = finding.kind == "value" and result.name == worst.result
        if not (is_worst and finding.own) or self._as_whole or result.repeats > 1:
            return []
        reach = result.allowed[worst.index] * (1 + 3 * self._slack)
        if abs(worst.got - result.exact[worst.index]) > reach:
            return []
        dtypes = {each.name: each.dtypes[0] for each in finding.results}
        tests = []
        for name, chosen in worst.choices.items():
            flat = f"{outputs[name]}{'.view(torch.uint8)' * dtypes[name].is_floating_point}"
            flat += ".flatten().tolist()"
            flat = flat if isinstance(chosen, list) else f"zlib.crc32(str({flat}).encode())"
            tests.append(f"{flat} != {chosen}")
        got, exact, at = text.number(worst.got), text.number(worst.exact), list(worst.index) or ""
        if result.name not in worst.choices:
            element = code if code.isidentifier() else f"({code})"
            element += ".view(torch.uint8)" * (unpacked(result.dtypes[0]) != result.dtypes[0])
            element += f"{at}.item()"
            is_close = f"abs({element} - {exact}) <= {text.number(worst.allowed)}"
            tests.append(is_close if holds_nan(result.dtypes[0]) else f"{element} != {got}")
        account = f"{result.name}{at} is wrong: got {worst.got:.9g}, exact {worst.exact:.9g}"
        return [Line(f'assert {" or ".join(tests)}, "{account}"')]

    def _arrays(self) -> list[str]:
        return [
            "exact",
            "allowed",
            *["excused"] * any(r.excused is not None for r in self._results),
        ]

    def _values(self, result: Result) -> dict[str, tuple[torch.Tensor, list[str] | None]]:
        exact, allowed = result.exact, result.allowed
        excused = torch.zeros_like(exact) if result.excused is None else result.excused
        words: Sequence[list[str] | None] = [None] * 3
        if text.may_be_literal(exact) and text.may_be_literal(allowed):
            rounded = functools.cache(functools.partial(_rounded, slack=self._slack))
            pairs = list(map(rounded, exact.flatten().tolist(), allowed.flatten().tolist()))
            words = [
                [a for a, _ in pairs],
                [b for _, b in pairs],
                text.words_for(excused, torch.int8),
            ]
        return dict(
            zip(self._arrays(), zip((exact, allowed, excused), words, strict=True), strict=False)
        )

    def _mark(
        self, result: Result, key: str, values: torch.Tensor, words: list[str] | None, form: str
    ) -> str:
        literal = form.format(text.nested(words, values.shape)) if words else None
        return self._literals.add(f"{key} {result.name}", values, literal)

    def _arguments(self, result: Result) -> dict[str, str]:
        """What the statements need to know of a result, beside its arrays."""
        dtypes = ", ".join(map(str, result.dtypes))
        several = any(len(each.dtypes) > 1 for each in self._results)
        arguments = {"dtypes": f"[{dtypes}]"} if several else {"dtype": dtypes}
        if any(each.repeats > 1 for each in self._results):
            shape = [size * result.repeats for size in result.exact.shape[:1]]
            arguments["shape"] = text.tuple_of([*shape, *result.exact.shape[1:]])
        if any(map(_may_overflow, self._results)):
            arguments["largest"] = text.number(_largest(result))
        for key in ("mean_allowed", "scale_allowed") if self._as_whole else ():
            if any(math.isfinite(getattr(each, key)) for each in self._results):
                arguments[key] = text.number(float(f"{getattr(result, key) * (1 + 1e-5):.6g}"))
        return arguments

    def _statements(self, name: str, y: str, given: Mapping[str, str]) -> list[Line]:
        """`name` goes into f-strings, and `y` is a variable."""
        results, finding = self._results, self._finding
        code = y
        if any(each.is_in_halves for each in results):
            halves = f"{y}.contiguous()[..., None].view(torch.int32)"
            code = f"({halves} if {y}.dtype == torch.int64 and {y}.dim() < exact.dim() else {y})"
        test = f"{code}.shape == {given.get('shape', 'exact.shape')} and {y}.dtype "
        test += f"== {given['dtype']}" if "dtype" in given else f"in {given['dtypes']}"
        lines = [Line(f'assert {test}, f"{name} is {{{y}.shape, {y}.dtype}}"')]

        if any(not each.dtype.is_floating_point for each in finding.call.inputs):
            code += ".to_dense()" * any(each.is_gradient for each in results)  # as an embedding's
        if any(unpacked(each.dtypes[0]) != each.dtypes[0] for each in results):
            code = f"({code}.view(torch.uint8) if {y}.dtype == torch.float4_e2m1fn_x2 else {code})"
        if "shape" in given:  # the least and the greatest of each element's copies
            code += ".detach()" + ".float()" * any(r.dtypes[0].itemsize == 1 for r in results)
            code = f"torch.stack({code}.reshape(-1, *exact.shape).aminmax(dim=0))"
        if code != y or self._on_device or not all(holds_nan(r.dtypes[0]) for r in results):
            lines, y = [*lines, Line(f"got = {code}.to(exact)")], "got"

        lines.append(Line(f"wrong = ~(({y} - exact).abs() <= allowed)"))
        if any(each.exact.isinf().any() for each in results):
            lines[-1].code += f" & ({y} != exact)"
        if any(each.exact.isnan().any() for each in results):
            free = f"exact.isnan() & ({y}.isnan() | (allowed >= 0))"
            lines.append(
                Line(f"wrong &= ~({free})", "where allowed is -1, a NaN must be passed on")
            )
        if largest := given.get("largest"):
            free = f"({y}.abs() >= {largest}) & ({y}.sign() * exact + allowed > {largest})"
            lines.append(Line(f"wrong &= ~({free})", "a right result may overflow"))
        if "excused" in self._arrays():
            lines.append(Line(f"wrong &= {y}.isfinite() | (excused == 0)", "a step may overflow"))
        exact = "exact.expand_as(got)" if "shape" in given else "exact"
        account = f"{name} is wrong in {{wrong.sum()}} element(s): got {{{y}[wrong][0]}}, "
        lines.append(Line(f'assert not wrong.any(), f"{account}exact {{{exact}[wrong][0]}}"'))
        return lines + _as_whole(name, y, given)


def _as_whole(name: str, y: str, given: Mapping[str, str]) -> list[Line]:
    """Precision that is lost everywhere, or a wrong scale, may show in no one element."""
    lines, start = [], f'f"{name} is wrong as a whole: '
    if limit := given.get("mean_allowed"):
        lines.append(f'assert errors.abs().mean() <= {limit}, {start}its mean error is too large"')
    if limit := given.get("scale_allowed"):
        lines.append("scale = ((errors * along).sum() / along.square().sum()).nan_to_num(0)")
        lines.append(f'assert scale.abs() <= {limit}, {start}it is {{1 + scale}} times its value"')
    first = f"errors, along = ((t / allowed).nan_to_num(0, 0, 0) for t in ({y} - exact, exact))"
    return list(map(Line, [first, *lines])) if lines else []


def _largest(result: Result) -> float:
    dtype = unpacked(result.dtypes[0])
    return float(torch.finfo(dtype).max) if dtype.is_floating_point else math.inf


def _may_overflow(result: Result) -> bool:
    reach = result.exact.abs() + 2 * result.allowed
    return bool((reach > _largest(result))[result.allowed.isfinite()].any())


def _rounded(exact: float, allowed: float, slack: float) -> tuple[str, str]:
    """In few digits. They allow all that was allowed, and at most 3 * slack of it more."""
    if not (math.isfinite(exact) and 0 < allowed < math.inf):
        return text.number(exact), text.number(allowed)
    short = round(exact, -math.floor(math.log10(allowed * slack)))
    upwards = decimal.Context(prec=1 + math.ceil(-math.log10(slack)), rounding=decimal.ROUND_UP)
    wider = upwards.create_decimal(allowed + abs(short - exact))
    return text.number(short), text.number(float(wider))


def untouched(kind: str, variables: Mapping[str, str]) -> tuple[Line, Line, Line]:
    """A function, and statements for before and after the call: that the tensors keep their bits,
    or the memory around them."""
    if kind == "overwritten":
        function, what = "bits", "{name} was overwritten"
        body = ["return x.data[..., None].view(torch.uint8).clone()"]
    else:
        function, what = "around", "memory outside {name} was written"
        body = [
            "x = copy.deepcopy(x.data); x[..., None].view(torch.uint8).zero_()",
            "return torch.tensor([], dtype=torch.uint8, device=x.device).set_(x.untyped_storage())",
        ]
    kept = ", ".join(f'("{name}", {x}, {function}({x}))' for name, x in variables.items())
    test = Line(f'assert torch.equal({function}(now), then), f"{what}"')
    return (
        Line(f"def {function}(x)", body=list(map(Line, body))),
        Line(f"before = [{kept}]"),
        Line("for name, now, then in before", body=[test]),
    )


def not_overrun(name: str, code: str) -> Line:
    account = text.quoted(f"memory after {name} was written")
    return Line(f"assert not repro_tails.overrun({{{text.quoted(name)}: {code}}}), {account}")
