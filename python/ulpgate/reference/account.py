"""What came of one call: whether it is a finding, in words and as a report."""

import dataclasses
import math
from collections.abc import Container
from typing import Any

import torch

from ulpgate.api import Unsupported
from ulpgate.checking import CannotRun
from ulpgate.errors import describe, is_out_of_memory, wants_gpu
from ulpgate.reference import words
from ulpgate.reference.calls import UPSTREAM_SEED, Function
from ulpgate.reference.engine import Reference
from ulpgate.reference.native import TIERS
from ulpgate.reference.verdicts import EAGER, LOSSY, WRONG, Verdict

_NOTHING = 1e-12  # of the largest gradient: what float64 leaves of terms that cancel


def _has_holes(verdict: Verdict) -> bool:
    return bool(verdict.standing and verdict.standing.undecided > math.prod(verdict.shape) / 100)


def _is_as_bad(own: Verdict | None, kernel: Verdict) -> bool:
    """Whether the reference's own result is `wrong` too, and not by far less than the kernel's."""
    if not (own and own.tier == WRONG and own.breach and kernel.breach):
        return False
    return bool(kernel.breach.standing.element <= 4 * max(own.breach.standing.element, 1))


@dataclasses.dataclass
class Account:
    kernel: object
    reference: Reference
    allowed: int  # the loosest tier that passes
    excused: Container[str] = ()  # the results that may be undecided
    raised: Exception | None = None
    draws_others: bool = False  # whether the kernel's random numbers may not be the reference's
    overwritten: list[str] = dataclasses.field(default_factory=list)
    overrun: list[str] = dataclasses.field(default_factory=list)
    verdicts: dict[str, Verdict] = dataclasses.field(default_factory=dict)
    of_reference: dict[str, Verdict] = dataclasses.field(default_factory=dict)

    def _misbehaved(self) -> bool:
        return bool(self.raised or self.overwritten or self.overrun)

    def breached(self) -> list[str]:
        """The results whose values are outside the budgets that are allowed."""
        return [n for n, v in self.verdicts.items() if v.tier > self.allowed and v.breach]

    def _blamed(self) -> list[str]:
        """The results that are the kernel's fault: the worst first, and then in their order."""
        blamed = [
            name
            for name, verdict in self.verdicts.items()
            if verdict.tier > self.allowed
            and not (verdict.breach and self.draws_others)
            and not _is_as_bad(self.of_reference.get(name), verdict)
        ]
        return sorted(blamed, key=lambda name: -self.verdicts[name].tier)

    def _undecided(self) -> list[str]:
        return [name for name, verdict in self.verdicts.items() if not verdict.is_evidence]

    def refusal(self) -> str | None:
        """Why there is neither a finding nor a pass, if so."""
        tape = self.reference.tape
        if self._misbehaved() or self._blamed():
            return None
        if breached := self.breached():
            why = (
                f"The reference draws random numbers in {tape.draws}, and a kernel that draws "
                "others cannot be compared with it. Switch dropout off, or pass both the numbers."
                if self.draws_others
                else "The reference itself is as far from its float64 result, so either PyTorch or "
                "ulpgate's rule is at fault, and the kernel is not blamed."
            )
            rows = words.symptoms(breached[0], self.verdicts[breached[0]])
            return "\n".join([f"{breached[0]} is outside its budgets, but:", *rows, why])
        undecided = self._undecided()
        if lost := [name for name in undecided if self.verdicts[name].tier == LOSSY]:
            rows = words.symptoms(lost[0], self.verdicts[lost[0]])
            head = f"{lost[0]} is not eager, and here lossy arithmetic could give anything:"
            return "\n".join([head, *rows, "Try shorter sums, or a wider dtype."])
        if not self.verdicts:
            return "the reference returns no values and changes none, so nothing was checked"
        if len(undecided) == len(self.verdicts):
            head = "no result could be told from zeros, so nothing was checked:"
            return f"{head}\n{self._why(undecided)}"
        if unchecked := [n for n in undecided if n not in self.excused and not self._vanishes(n)]:
            more = ", ..." * (len(unchecked) > words.LISTED)
            names = ", ".join(map(repr, unchecked[: words.LISTED])) + more
            way_out = f"Try a wider dtype or a smaller call, or pass undecided=[{names}]."
            return "\n".join(["some results could not be checked:", self._why(unchecked), way_out])
        return None

    def _vanishes(self, name: str) -> bool:
        """Whether it should be 0, as the gradient of a bias before a norm should. To be within
        rounding of that is all that can be asked."""
        verdict, gradients = self.verdicts[name], self.reference.gradients
        if verdict.is_zero or not (name in gradients and verdict.standing):
            return verdict.is_zero
        is_nothing = verdict.standing.size <= _NOTHING * self.reference.gradient_size
        return bool(is_nothing) and not _has_holes(verdict)

    def _why(self, names: list[str]) -> str:
        rows = []
        for name in names[: words.LISTED]:
            verdict = self.verdicts[name]
            if verdict.standing is None:
                why = verdict.remark
            elif verdict.is_zero:
                why = "its exact value is all zeros"
            elif _has_holes(verdict):
                why = f"{verdict.standing.undecided:,} elements are NaN, unset, at a tie or dwarfed"
            elif verdict.is_evidence:
                why = (
                    "rounding could hide a wrong element: only its mean error and scale are judged"
                )
            else:
                why = "rounding is as large as its values: they cancel, tie or underflow, "
                why += "or the call is too deep for its dtype"
            rows.append(words.row(name, str(why)))
        return "\n".join(
            rows + [f"  and {len(names) - words.LISTED} more"] * (len(names) > words.LISTED)
        )

    def caution(self) -> str | None:
        """For a pass, the results that are decided as a whole, but not in every element."""
        names = [
            name
            for name, verdict in self.verdicts.items()
            if verdict.is_evidence
            and verdict.standing
            and (verdict.standing.blind >= 0.5 or _has_holes(verdict))
        ]
        head = f"{words.of_function(self.kernel)} passes, but ulpgate could not decide all of:"
        return f"{head}\n{self._why(names)}" if names else None

    def _case_dtype(self) -> str:
        inputs = [t.dtype for t in self.reference.call.inputs.values()]
        floats = [dtype for dtype in inputs if dtype.is_floating_point]
        return words.of_dtype(
            min(floats or inputs or [torch.float32], key=lambda dtype: dtype.itemsize)
        )

    def finding(self) -> str | None:
        blamed = self._blamed()
        if not (self._misbehaved() or blamed):
            return None
        call = self.reference.call
        arguments = words.listed(
            [words.of_argument(*each) for each in (call.arguments | call.inputs).items()]
        )
        rows = [words.row("arguments", arguments or "none")]
        tier, subject = WRONG, "raises" if self.raised else "overwrites its input"
        if self.raised:
            rows.append(words.row("raises", describe(self.raised).replace("\n", "\n" + " " * 16)))
        if blamed:
            tier, subject = self.verdicts[blamed[0]].tier, blamed[0]
            rows += words.symptoms(subject, self.verdicts[subject]) + self._context(blamed)
        if self.overwritten:
            way_out = f"if that is by design, pass clobbers={self.overwritten!r}"
            rows.append(words.row("overwrites", f"{words.listed(self.overwritten)}: {way_out}"))
        if self.overrun:
            tier, subject = WRONG, subject if blamed else "writes out of bounds"
            rows.append(
                words.row("out of bounds", f"it wrote past the end of {words.listed(self.overrun)}")
            )
        head = [TIERS[tier].upper(), words.of_function(self.kernel), self._case_dtype(), subject]
        return "\n".join(["  ".join(head), *rows])

    def _context(self, blamed: list[str]) -> list[str]:
        first, rows = self.verdicts[blamed[0]], []
        if blamed[0] in self.reference.gradients and first.breach:
            rows.append(words.row("upstream", f"normal numbers, with the seed {UPSTREAM_SEED}"))
        if blamed[1:]:
            rows.append(words.row("also in", words.listed(blamed[1:])))
        fine = [n for n, v in self.verdicts.items() if v.tier <= self.allowed and v.is_evidence]
        if fine:
            rows.append(words.row("right in", words.listed(fine)))
        if own := self.of_reference.get(blamed[0]):
            too = " too: the fault may be PyTorch's, or a setting's" * (own.tier == first.tier)
            rows.append(words.row("the reference", f"is {TIERS[own.tier]} as it is shipped{too}"))
        if first.tier == LOSSY and first.is_evidence:
            causes = "TF32, a sum in 16 bits or a fast approximation"
            rows.append(words.row("lossy", f'{causes} could do this; allow="lossy" accepts it'))
        elif first.remark and first.breach:
            rows.append(
                words.row("", "to judge only the forward pass, call this under torch.no_grad()")
            )
        return rows

    def report(self) -> dict[str, Any]:
        decided = [v.tier for v in self.verdicts.values() if v.is_evidence or v.tier == LOSSY]
        faults = [WRONG] if self._misbehaved() else []
        why, is_judged = self.reference.why_on_cpu, self.refusal() is None
        on_gpu = why is None and any(d.type != "cpu" for d in self.reference.tape.devices)
        result = {
            "kind": "op",
            "name": words.of_function(self.kernel),
            "dtype": self._case_dtype(),
            "status": "judged" if is_judged else "undecided",
            "tier": TIERS[max(decided + faults)] if is_judged else None,
            "samples": self.reference.samples,
            "oracle": "gpu" if on_gpu else "cpu",
            **({"why_on_cpu": why} if why else {}),
            "outputs": {name: _output(verdict) for name, verdict in self.verdicts.items()},
        }
        return {"command": "assert_matches", "results": [result], "findings": self._findings()}

    def _findings(self) -> list[dict[str, Any]]:
        found: list[dict[str, Any]] = []
        if self.raised:
            found.append({"kind": "exception", "tier": "wrong", "message": describe(self.raised)})
        if blamed := self._blamed():
            first = self.verdicts[blamed[0]]
            kind = "shape" if not first.breach else "missing_gradient" if first.remark else "value"
            found.append({"kind": kind, "tier": TIERS[first.tier], "tensors": blamed})
        if self.overwritten:
            found.append({"kind": "overwritten", "tier": "wrong", "tensors": self.overwritten})
        if self.overrun:
            found.append({"kind": "out_of_bounds", "tier": "wrong", "tensors": self.overrun})
        return found


def examine(
    kernel: Function,
    reference: Reference,
    allowed: int = EAGER,
    clobbers: Container[str] = (),
    undecided: Container[str] = (),
) -> Account:
    reference.require_all_seen()
    account = Account(kernel, reference, allowed, undecided)
    try:
        outcome = reference.run(kernel, guarded=True)
    except Unsupported as error:
        raise CannotRun(f"the kernel declines these arguments: {error}") from error
    except Exception as error:
        if isinstance(error, CannotRun) or is_out_of_memory(error):
            raise
        if wants_gpu(error) and not torch.cuda.is_available():
            raise CannotRun(
                f"the kernel needs a GPU, and there is none: {describe(error)}\n"
                "For Triton on the CPU, set TRITON_INTERPRET=1, or use ulpgate.check"
            ) from error
        account.raised = error
        reference.run_as_shipped()
        return account
    account.overwritten = [name for name in outcome.overwritten if name not in clobbers]
    account.overrun = outcome.overrun
    account.verdicts = reference.judge(outcome)
    for name in outcome.unpaired:
        why = "the reference closes over that tensor, and the kernel uses none with its values"
        account.verdicts[name] = Verdict(EAGER, remark=why)
    if reference.tape.draws and account.breached():
        account.draws_others = not reference.draws_alike(kernel, outcome)
    del outcome
    # The reference as it is shipped is one more right arithmetic, to hold the rule against.
    if doubted := account.breached():
        account.of_reference = reference.judge(reference.run_as_shipped(), only=doubted)
    return account


def _output(verdict: Verdict) -> dict[str, Any]:
    decided = verdict.is_evidence or verdict.tier == LOSSY
    output: dict[str, Any] = {"tier": TIERS[verdict.tier] if decided else "undecided"}
    if standing := verdict.standing:
        output |= {"elements": math.prod(verdict.shape), "undecided": standing.undecided}
        output |= {
            "samples": standing.samples,
            "resolution": standing.resolution,
            "blind": standing.blind,
        }
        output["score"] = words.number(max(standing.element, standing.bulk, standing.slope))
    if breach := verdict.breach:
        values = {key: words.number(getattr(breach, key)) for key in ("got", "exact", "budget")}
        output |= {
            "failing": breach.standing.outside,
            "worst": {"index": list(breach.index), **values},
        }
    return output | ({"remark": verdict.remark} if verdict.remark else {})
