"""Every operator of PyTorch's OpInfo is judged against itself, forward and backward."""

import collections
import random
import warnings

import pytest
import torch
from torch.utils._pytree import tree_leaves, tree_map_only

import ulpgate
from ulpgate.reference import plain
from ulpgate.reference.engine import EAGER, Reference

SAMPLES = 16  # of each operator
LARGEST = 20_000  # elements in a sample's input
SCALES = {torch.float32: (1.001, 0.98), torch.bfloat16: (1.05, 0.95)}  # and the share to catch

# Where PyTorch's own result is not the float64 one but for rounding, and why.
KNOWN = {
    torch.float32: {"svd", "linalg.svd", "linalg.eigh"},  # a vector may have either sign
    torch.bfloat16: {
        *("linspace", "linspace.tensor_overload"),  # it takes its steps in bf16
        *("fmod", "remainder"),  # NaN on some processors, if the quotient overflows
    },
}


def arguments(sample):
    return (sample.input, *sample.args), sample.kwargs


def rounds_inside(op, sample):
    """Whether an alarm is true: it goes when each operator is float32 inside."""
    reference = Reference(op.op, *arguments(sample))
    with plain.arithmetic():
        outcome = reference.run(op.op)
    return all(verdict.tier <= EAGER for verdict in reference.judge(outcome).values())


def outcome_of(op, sample, dtype):
    try:
        ulpgate.assert_matches(op.op, op.op, *arguments(sample))
    except (ulpgate.Finding, ulpgate.CannotRun) as error:
        text = str(error)
        if isinstance(error, ulpgate.Finding) or "The reference itself is as far" in text:
            is_true = dtype.itemsize == 2 and rounds_inside(op, sample)
            return "inexact" if is_true else "alarm", text
        # Such as isnan(x) or zeros(): these are compared, and right, but they are no evidence.
        if "is all zeros" in text:
            return "zeros", text
        return "random" if "draws random numbers" in text else "undecided", text
    return "passed", ""


def scale_is_caught(op, samples, dtype):
    """On the sample with the largest result. None if no result has such floats."""

    def scaled(*args, **kwargs):
        results = op.op(*args, **kwargs)
        return tree_map_only(torch.Tensor, lambda t: t * factor if t.dtype == dtype else t, results)

    def size(sample):
        results = filter(torch.is_tensor, tree_leaves(op(*arguments(sample)[0], **sample.kwargs)))
        return sum(int((t.isfinite() & (t != 0)).sum()) for t in results if t.dtype == dtype)

    factor, sample = SCALES[dtype][0], max(samples, key=size)
    if not size(sample):
        return None
    try:
        ulpgate.assert_matches(scaled, op.op, *arguments(sample))
    except (ulpgate.Finding, ulpgate.CannotRun) as error:
        return isinstance(error, ulpgate.Finding)
    return False


def samples_of(op, dtype):
    torch.manual_seed(0)
    gradients = op.supports_autograd and dtype in op.supported_backward_dtypes("cpu")
    samples = [
        sample
        for sample in op.sample_inputs("cpu", dtype, requires_grad=gradients)
        if not torch.is_tensor(sample.input) or sample.input.numel() <= LARGEST
    ]
    return random.Random(0).sample(samples, min(SAMPLES, len(samples)))


@pytest.mark.parametrize("dtype", list(KNOWN), ids=str)
def test_nineteen_in_twenty_operators_are_judged_and_none_is_blamed(dtype):
    from torch.testing._internal.common_methods_invocations import op_db

    warnings.simplefilter("ignore")
    calls, alarms, operators = collections.Counter(), {}, collections.defaultdict(list)
    caught = {}
    for op in (op for op in op_db if dtype in op.supported_dtypes("cpu")):
        samples = samples_of(op, dtype)
        outcomes = [outcome_of(op, sample, dtype) for sample in samples]
        calls.update(kind for kind, _ in outcomes)
        found = dict(outcomes)
        if "alarm" in found:
            alarms[op.full_name] = found["alarm"]
        kinds = (kind for kind in ("inexact", "passed", "random", "zeros") if kind in found)
        operators[next(kinds, "undecided")].append(op.full_name)
        passed = [s for s, (kind, _) in zip(samples, outcomes, strict=True) if kind == "passed"]
        with torch.no_grad():
            if passed and (is_caught := scale_is_caught(op, passed, dtype)) is not None:
                caught[op.full_name] = is_caught

    print(f"{dtype}: calls {dict(calls)}; alarms in {sorted(alarms)}")
    for kind, names in operators.items():
        print(f"{len(names)} operators {kind}", *(names if kind != "passed" else []))
    missed = [name for name in caught if not caught[name]]
    print(f"a wrong scale is missed in {len(missed)} of {len(caught)}:", *missed)
    assert {name: text for name, text in alarms.items() if name not in KNOWN[dtype]} == {}
    compared = sum(len(operators[kind]) for kind in ("passed", "inexact", "zeros"))
    assert compared >= 0.95 * (compared + len(operators["undecided"]))
    assert len(missed) <= (1 - SCALES[dtype][1]) * len(caught)
