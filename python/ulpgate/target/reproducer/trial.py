"""The body of a reproducer: any earlier calls, the call that failed, and the checks on it."""

import torch

from ulpgate.target import poison
from ulpgate.target.reproducer import calls, checks, text
from ulpgate.target.reproducer.finding import Call, Finding, dtype_of, holds_nan
from ulpgate.target.reproducer.importing import DECLARED_BY
from ulpgate.target.reproducer.inputs import Inputs
from ulpgate.target.reproducer.text import Line, Literals, Names

_FLAKY_RUNS = 100


class Trial:
    """`kernel` is a variable. With `by_plan` it holds a Form; without, this may raise NotPlain."""

    def __init__(
        self,
        finding: Finding,
        kernel: str,
        names: Names,
        literals: Literals,
        on_device: bool,
        by_plan: bool,
    ) -> None:
        self._finding, self._kernel, self._by_plan = finding, kernel, by_plan
        self._names, self._literals = names, literals
        self._device = "device" if on_device else '"cpu"'
        self._inputs = Inputs(finding, names, literals, on_device)
        self._checks = checks.Checks(finding, literals, on_device)
        self._helpers: list[Line] = []

    def write(self) -> tuple[list[Line], list[Line]]:
        """Definitions of functions, which use no variable of the script's; and statements."""
        finding, lines = self._finding, []
        for call in finding.earlier:
            written = self._written(call)
            lines += [*self._tensors(call, _has_backward(call)), *written.before]
            body = [self._forward(call, written), *self._backward(call, written, False)]
            lines.append(Line("with contextlib.suppress(Exception)", "an earlier call", body))
        lines += self._judged_call()
        if finding.flaky and all(each.repeats == 1 for each in finding.call.inputs):
            lines = [Line(f"for _ in range({_FLAKY_RUNS})", "it passes at times", lines)]
        if finding.configurations:
            self._helpers.append(_pinned(finding))
            patch = 'with unittest.mock.patch.object(triton.runtime.Autotuner, "run", pinned)'
            lines = [Line(patch, body=lines)]
        helpers = [*self._inputs.helpers(), *self._checks.helpers(), *self._helpers]
        return helpers, [*self._unless_declared(), *lines]

    def _judged_call(self) -> list[Line]:
        finding, call, names = self._finding, self._finding.call, self._names
        written, judged = self._written(call), finding.judged
        of_outputs = {each.name for each in judged if not each.is_gradient}
        goes_back = _has_backward(call) and not (
            finding.tensors and of_outputs >= {*finding.tensors}
        )
        lines = [*self._tensors(call, goes_back), *written.before]

        outputs, gradients, result_of = list(written.after), [], written.results
        for result in judged:
            if not result.is_gradient:
                is_number = result.name in written.numbers
                outputs += self._checks.check(result, result_of[result.name], is_number, result_of)
            elif goes_back:
                gradients += self._checks.check(result, names[result.name], False, result_of)
        if finding.kind in ("overwritten", "out_of_bounds"):
            given = [*call.inputs, *call.upstream * goes_back]
            if finding.kind == "overwritten":
                given = [
                    t for t in given if t.name in (finding.tensors or [t.name]) and not t.clobbered
                ]
            else:
                given = [each for each in given if not each.vast]
            variables = {each.name: names[each.name] for each in given}
            helper, before, after = checks.untouched(finding.kind, variables)
            self._helpers.append(helper)
            lines, gradients = [*lines, before], [after]
            if (name := finding.overrun) in result_of:
                outputs.append(checks.not_overrun(name, result_of[name]))
            elif name:
                gradients.append(checks.not_overrun(name, names[name]))

        forward = [self._forward(call, written)]
        backward = self._backward(call, written, True) if goes_back else []
        if outputs and backward:  # a backward pass may reuse an output's memory
            return lines + self._poisoned(self._refusable(forward) + outputs + backward) + gradients
        return lines + self._poisoned(self._refusable(forward + backward)) + outputs + gradients

    def _tensors(self, call: Call, with_upstream: bool) -> list[Line]:
        given = [*call.inputs, *call.upstream * with_upstream]
        return [line for each in given for line in self._inputs.make(each)]

    def _written(self, call: Call) -> calls.Written:
        given = self._finding, call, self._kernel, self._names
        if self._by_plan:
            return calls.by_plan(*given, self._device)
        if self._finding.own:
            return calls.of_own(*given, self._literals, self._device)
        return calls.of_catalogue(*given)

    def _forward(self, call: Call, written: calls.Written) -> Line:
        finding, code = self._finding, written.expression
        if call is finding.call and finding.is_launched:
            tensors = ", ".join(self._names[each.name] for each in call.inputs)
            code = f'repro_launching.launch("{finding.order}", lambda: {code}, [{tensors}])'
        line = Line(f"{written.target} = {code}" if written.target else code)
        if call.options.get("autocast") and finding.dtype != "fp32":
            return Line(
                f"with torch.autocast({self._device}, {dtype_of(finding.dtype)})", body=[line]
            )
        return line

    def _backward(self, call: Call, written: calls.Written, is_judged: bool) -> list[Line]:
        if not _has_backward(call):
            return []
        finding, names = self._finding, self._names
        wanted = [each for each in call.inputs if each.needs_gradient]
        pairs = [
            (written.results[g.name.removeprefix("grad_")], names[g.name]) for g in call.upstream
        ]
        lines, (ends, arriving) = [], pairs[0]
        has_graph = any(r.is_gradient and r.exact.any() for r in finding.results)
        if len(pairs) > 1 or not has_graph or finding.kind == "missing_gradient":
            listed = ", ".join(f"({y}, {g})" for y, g in pairs)
            lines.append(Line(f"live = [(t, g) for t, g in [{listed}] if t.requires_grad]"))
            ends, arriving = "[t for t, _ in live]", "[g for _, g in live]"
        leaves = ", ".join(map(self._inputs.leaf, wanted))
        unused = "allow_unused" if finding.kind == "missing_gradient" else "materialize_grads"
        code = f"torch.autograd.grad({ends}, [{leaves}], {arriving}, {unused}=True)"
        if is_judged and (finding.judged or finding.overrun):
            code = f"[{', '.join(names[f'grad_{each.name}'] for each in wanted)}] = {code}"
        return [*lines, Line(code)]

    def _refusable(self, lines: list[Line]) -> list[Line]:
        """Away from its examples, a kernel that refuses loudly is right."""
        own = self._finding.own
        if not own or not own.draft.examples or self._finding.is_example:
            return lines
        refusal = "except (AssertionError, ValueError, NotImplementedError) as why"
        return [
            Line("try", body=lines),
            Line(refusal, "a kernel may refuse", [Line("raise unittest.SkipTest(why)")], True),
        ]

    def _poisoned(self, lines: list[Line]) -> list[Line]:
        """So that an element which the kernel does not write cannot be right by luck."""
        finding = self._finding
        # The first two have allocations in C++ filled too. A crash takes `filled` with it.
        is_filled = finding.own or self._device == "device" or finding.kind in ("crash", "hang")
        has_integers = finding.kind == "value" and not all(map(holds_nan, poison.filled))
        if not (has_integers or (finding.may_be_of_memory and (is_filled or poison.filled))):
            return lines
        dtypes = [*(r.dtypes[0] for r in finding.results), *(t.dtype for t in finding.call.inputs)]
        if torch.float4_e2m1fn_x2 in {*dtypes, *poison.filled}:  # which PyTorch cannot fill
            freed = f"torch.full((2**20,), 255, dtype=torch.uint8, device={self._device})"
            why = "so that new tensors are not 0"
            return [Line(f"ctypes.CDLL(None).mallopt(-6, 1); {freed}", why), *lines]
        switch = "torch.use_deterministic_algorithms"
        return [
            Line(f"{switch}(True, warn_only=True)", "which fills torch.empty() with NaN"),
            *(lines if lines[-1].code.startswith("except") else [Line("try", body=lines)]),
            Line("finally", body=[Line(f"{switch}(False)")], brief=True),
        ]

    def _unless_declared(self) -> list[Line]:
        """What a kernel declares is no fault."""
        finding = self._finding
        if finding.kind not in DECLARED_BY or not finding.tensors:
            return []
        argument = DECLARED_BY[finding.kind]
        prefix = "grad_" * (finding.kind == "missing_gradient")
        wanted = ", ".join(text.quoted(name.removeprefix(prefix)) for name in finding.tensors)
        listed = f'str(declared.get(id({self._kernel}), {{}}).get("{argument}"))'
        test = f'if {{{wanted}}} <= set(re.findall(r"\\w+", {listed}))'
        return [Line(test, "it is by design", [Line("return")], True)]


def _pinned(finding: Finding) -> Line:
    """Stands in for Autotuner.run. A configuration that a fix removes, or prunes, is not forced."""
    picked = ", ".join(
        f"{text.quoted(k)}: {text.quoted(c)}" for k, c in finding.configurations.items()
    )
    how = "configs=configs"
    if finding.tunes:  # there must be a choice, or it would launch nothing to time it
        how += " * 2, cache={}, cache_results=False, early_config_prune=None, perf_model=None"
        how += ", do_bench=lambda launch, **_: launch() or [0.0] * 3"
    fitting = "[c for c in left if str(c) == picked.get(tuner.base_fn.__name__)]"
    choice = [Line(f"configs = {fitting} or left")]
    if finding.earlier:
        choice = [
            Line("key = id(tuner), repr([(tuner.nargs | k).get(name) for name in tuner.keys])"),
            Line(f"_kept[key] = {fitting} or _kept.get(key)", "tuning keeps its choice for a key"),
            Line("configs = _kept[key] or left"),
        ]
    body = [
        Line(f"picked = {{{picked}}}"),
        Line("tuner.nargs = dict(zip(tuner.arg_names, a)); left = tuner.prune_configs(k)"),
        *choice,
        Line(
            f"with unittest.mock.patch.multiple(tuner, {how})",
            body=[Line("return _run(tuner, *a, **k)")],
        ),
    ]
    kept = "_kept={}, " * bool(finding.earlier)
    header = f"def pinned(tuner, *a, _run=triton.runtime.Autotuner.run, {kept}**k)"
    return Line(header, "to the configuration that failed", body)


def _has_backward(call: Call) -> bool:
    return bool(call.upstream) and any(each.needs_gradient for each in call.inputs)
