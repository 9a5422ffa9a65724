"""Holds the calls that swaps.py copied against the modules that they replaced, by sampled budgets.

ci/converge/hf/modules.c rules on what this finds.
"""

import contextlib
import copy
import io
import math
import os
import pickle
from typing import Any

import torch
from torch import Tensor

from ulpgate import errors
from ulpgate.checking import CannotRun
from ulpgate.reference import engine, native
from ulpgate.reference.account import Account
from ulpgate.reference.calls import Outcome
from ulpgate.wire import Message, Tensors

_NOT_PLAIN = "it is given something other than tensors, numbers and strings"


def judge(model: Any, probe: Message) -> list[Message]:
    """`model` has the probe's weights and dtype. A kernel is followed only until it fails."""
    answers, failed = [], set()
    for index, call in enumerate(probe.get("modules", ())):
        if call["name"] in failed:
            continue
        original, answer = model.get_submodule(call["layer"]), dict(call)
        try:
            answer |= _judge_where_it_suits(original, probe["tensors"]["modules"].get(str(index)))
        except Exception as error:
            why = str(error) if isinstance(error, CannotRun) else errors.describe(error)
            answer["unjudged"] = why.partition("\n")[0]
        answers.append(answer)
        if "failure" in answer:
            failed.add(answer["name"])
            if probe["every_module"]:  # those around it would only fail too
                break
    return answers


def _judge_where_it_suits(original: Any, packed: Tensor | None) -> Message:
    """A module with no matrix, such as a norm, takes the CPU less time than its waits for a GPU."""
    is_light = all(each.dim() < 2 for each in original.parameters())
    if is_light and os.environ.get("ULPGATE_ORACLE") != "gpu":
        with contextlib.suppress(Exception):  # it may hold on to its device in some other way
            return _judge(copy.deepcopy(original).cpu(), _unpacked(packed, "cpu"))
    return _judge(original, _unpacked(packed))


def _unpacked(packed: Tensor | None, device: str | None = None) -> Message:
    """Only plain values, since loading an object could import the patch."""
    if packed is None:
        raise CannotRun(_NOT_PLAIN)
    try:
        return dict(torch.load(io.BytesIO(packed.numpy().data), device, weights_only=True))
    except pickle.UnpicklingError as error:
        raise CannotRun(_NOT_PLAIN) from error


def _judge(original: Any, call: Message) -> Message:
    unused = {name for name, gradient in call["upstream"].items() if not gradient.any()}

    def upstream(ends: Tensors) -> Tensors:
        if call["is_detached"]:
            return {name: torch.ones_like(end) for name, end in ends.items()}
        fitting = {n: g for n, g in call["upstream"].items() if n in ends and n not in unused}
        return {n: g.to(ends[n]) for n, g in fitting.items() if g.shape == ends[n].shape}

    args, kwargs = call["arguments"]
    reference = engine.Reference(original, args, kwargs, upstream=upstream)
    if reference.tape.draws:
        raise CannotRun(f"it draws random numbers in {reference.tape.draws}")
    wanted = reference.tape.results
    outputs = {
        name: each
        for name, each in call["outputs"].items()
        if hasattr(wanted.get(name), "dtype") and name not in unused
    }
    if not outputs:
        raise CannotRun("it returns nothing that is used, in the form that the original has")
    results = outputs | _gradients(reference, call)
    # A module may hand on its result in another width than transformers does.
    retyped = {name: each.dtype for name, each in outputs.items()}

    reference.pace = native.BRISK
    account = Account(original, reference, engine.EAGER)
    found = reference.judge(Outcome(results, reference.gradients, {}, []), results, retyped)
    account.verdicts = {name: found[name] for name in found if name in results}
    failing = [name for name, each in account.verdicts.items() if each.tier > engine.EAGER]
    shipped = reference.run_as_shipped() if failing else None
    if shipped:
        account.of_reference = reference.judge(shipped, only=account.breached())
    if refusal := account.refusal():
        raise CannotRun(refusal.partition("\n")[0].removesuffix(", but:").removesuffix(":"))
    report = account.report()
    described = report["results"][0]["outputs"]
    answer = {"tiers": {name: each["tier"] for name, each in described.items()}}
    if not (shipped and report["findings"]):
        return answer
    tensor = report["findings"][0]["tensors"][0]
    apart = max(
        (_apart(outputs[n], shipped.results[n]) for n in failing if n in outputs), default=0
    )
    message = _describe(tensor, described[tensor], type(original).__name__)
    return answer | {"failure": {"tensor": tensor, "message": message, "apart": apart}}


def _gradients(reference: engine.Reference, call: Message) -> dict[str, Tensor | None]:
    inputs = reference.call.inputs
    names = {id(tensor): name for name, tensor in inputs.items()}
    given = [(n, None) for n in inputs] if call["is_detached"] else call["gradients"]
    gradients = {}
    for source, gradient in given:
        name = source if isinstance(source, str) else names[id(source)]
        if (result := reference.call.gradient_name(name)) in reference.gradients:
            gradients[result] = None if gradient is None else gradient.to(inputs[name].dtype)
    return gradients


def _apart(got: Tensor, theirs: Tensor) -> float:
    """As a share of the original's size, and at most 1. What is not finite is no other meaning."""
    if got.shape != theirs.shape or not theirs.is_floating_point():
        return 1.0
    share = float((got.double() - theirs.double()).norm() / theirs.double().norm())
    return min(share, 1.0) if math.isfinite(share) else 0.0


def _describe(name: str, result: Message, original: str) -> str:
    if "remark" in result:
        return f"{name}, against transformers' {original}: {result['remark']}"
    worst = result["worst"]
    got, exact, budget = (float(worst[key]) for key in ("got", "exact", "budget"))
    where = (
        f"{result['failing']:,} of {result['elements']:,} elements are over budget"
        if result["failing"]
        else "its mean error or its scale is over budget"
    )
    return (
        f"{name}{worst['index']} is {got:.6g}, where transformers' {original} gives "
        f"{exact:.6g} ±{budget:.2g}; {where}"
    )
