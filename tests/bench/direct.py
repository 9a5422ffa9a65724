"""Calls a solution in KernelBench's format with nothing but PyTorch: the benchmark's own check, and
a comparison with float64. The benchmarks of `verify` take their truth from here, so it imports
nothing of ulpgate's."""

import copy
import json
import linecache
import math
import os
import signal
import sys
import types
from typing import NamedTuple

import torch

TRIALS, SEED = 5, 42
BEYOND_ROUNDING = 10  # times a right result's error


def apart(function, *arguments, seconds):
    """What it returns in a fork, or {"raised": why}: a wrong kernel may crash or never end."""
    reader, writer = os.pipe()
    if not (child := os.fork()):
        try:
            signal.alarm(seconds)
            for stream in (1, 2):
                os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
            try:
                with torch.no_grad():
                    answer = function(*arguments)
            except BaseException as error:
                answer = {"raised": f"{type(error).__name__}: {error}"[:300]}
            os.write(writer, json.dumps(answer).encode() + b"\n")
        finally:
            os._exit(0)
    os.close(writer)
    with open(reader) as pipe:
        line = pipe.readline()
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    ending = signal.Signals(-status).name if status < 0 else f"exit status {status}"
    return json.loads(line) if line else {"raised": ending}


def load(text, name, given=()):
    """A file's globals. A solution is `given` its problem's."""
    module = sys.modules[name] = types.ModuleType(name)
    vars(module).update({k: v for k, v in dict(given).items() if not k.startswith("__")})
    module.__file__ = path = f"{name}.py"
    linecache.cache[path] = len(text), None, text.splitlines(True), path  # for Triton
    exec(compile(text, path, "exec"), vars(module))
    return vars(module)


def moved(values, device):
    return [v.to(device, copy=True) if torch.is_tensor(v) else v for v in values]


def build(kind, arguments, device="cpu", seed=SEED):
    arguments = moved(arguments, device)
    torch.manual_seed(seed)
    return kind(*arguments).to(device)


def kernelbench(problem, solution, device="cpu"):
    """Whether it passes KernelBench's five trials: at 1e-2, as first published, and at today's
    tolerances, which are 1e-4 for float32. Both arguments are globals."""
    torch.manual_seed(SEED)
    arguments = problem["get_init_inputs"]()
    model, new = (build(k, arguments, device) for k in (problem["Model"], solution["ModelNew"]))
    torch.manual_seed(SEED)
    passes = {"first": True, "today": True}
    for seed in [int(torch.randint(2**32 - 1, (1,))) for _ in range(TRIALS)]:
        torch.manual_seed(seed)
        inputs = moved(problem["get_inputs"](), device)
        torch.manual_seed(seed)
        wanted, got = model(*inputs), new(*inputs)
        if device != "cpu":
            torch.cuda.synchronize()
        tolerances = {"first": 1e-2, "today": 1e-4 if wanted.itemsize > 2 else 1e-2}
        for name, tolerance in tolerances.items():
            passes[name] &= (got.shape, got.dtype) == (wanted.shape, wanted.dtype) and (
                torch.allclose(wanted, got, atol=tolerance, rtol=tolerance)
            )
        if not passes["first"]:
            break
    return passes


def in_float64(model, inputs):
    wide = copy.deepcopy(model).double()
    for part in wide.modules():
        vars(part).update({k: _widened(v) for k, v in vars(part).items()})
    torch.set_default_dtype(torch.float64)
    try:
        return wide(*map(_widened, inputs))
    finally:
        torch.set_default_dtype(torch.float32)


def _widened(value):
    is_float = torch.is_tensor(value) and value.is_floating_point()
    return value.to(torch.float64, copy=True) if is_float else value


def error(got, exact):
    """The largest of any element."""
    if not torch.is_tensor(got) or got.shape != exact.shape:
        return math.inf
    return float((got.double() - exact).abs().nan_to_num(math.inf, math.inf).max())


def share_far_off(got, exact):
    """Of the elements that a float32 holds in full, those that are off by over 1%."""
    is_near = (got.double() / exact - 1).abs() <= 1e-2
    return float((~is_near & (exact.abs() > 1e-30)).double().mean())


def rounding(exact, *right):
    """The largest error of those right results, and at least one rounding of the largest value."""
    if not right[0].is_floating_point():
        return max(error(each, exact) for each in right)
    limits = torch.finfo(right[0].dtype)
    least = max(float(exact.abs().max()) * limits.eps / 2, limits.tiny)
    return max(least, *(error(each, exact) for each in right))


class Case(NamedTuple):
    init_inputs: list
    seed: int  # of the models
    parameters: dict  # those of the reference's that have other values than they start with
    inputs: list


def _train(model, parameters, first):
    """A parameter is known by the values that it starts with, and among equals by its name."""
    own = dict(model.named_parameters())
    for name, values in parameters.items():
        alike = [n for n, p in own.items() if torch.equal(p.flatten(), first[name].flatten())]
        parameter = own.pop(name if name in alike else alike[0])
        parameter.copy_(values.view(parameter.shape))


def _after_the_example(problem, kind, case, device):
    """The solution's model for the case. It may keep something from a call on the example."""
    torch.manual_seed(case.seed)
    arguments = problem["get_init_inputs"]()
    new = build(kind, arguments, device, case.seed)
    new(*moved(problem["get_inputs"](), device))
    is_same = repr(arguments) == repr(case.init_inputs) and not case.parameters
    return new if is_same else build(kind, case.init_inputs, device, case.seed)


def _spoil_free_memory(device):
    """Or `torch.empty` may get what the reference has just computed there."""
    if device != "cpu":
        [torch.full((2**n,), math.nan, device=device) for n in range(24, 6, -1) for _ in range(8)]


def _has_changed(earlier, kept):
    try:
        return not torch.allclose(earlier, kept, 0, 0, equal_nan=True)
    except RuntimeError:  # as torch.compile's CUDA graphs make sure
        return True


def symptoms(problem, load_solution, case, device):
    """What is amiss in a call on the case. It follows one on the same tensors, with their values
    in another order, and is repeated on new tensors. The reference runs first, since a solution may
    turn on TF32 as it loads."""
    model = build(problem["Model"], case.init_inputs, device, case.seed)
    first = {name: model.get_parameter(name).clone() for name in case.parameters}
    _train(model, case.parameters, first)
    exact, shipped = in_float64(model, case.inputs), model(*moved(case.inputs, device))
    new = _after_the_example(problem, load_solution()["ModelNew"], case, device)
    _train(new, case.parameters, first)
    inputs = moved(case.inputs, device)
    tensors = [(x, y) for x, y in zip(inputs, case.inputs, strict=True) if torch.is_tensor(x)]
    for x, original in tensors:
        x.copy_(original.flatten().roll(1).view(x.shape))
    earlier = new(*inputs)
    if not torch.is_tensor(earlier):
        return {"value": True, "error": f"it returns a {type(earlier).__name__}"}
    kept = earlier.clone()
    for x, original in tensors:
        x.copy_(original)
    _spoil_free_memory(device)
    got = new(*inputs).clone()
    in_place = any(earlier.data_ptr() == x.data_ptr() for x, _ in tensors)
    reused = not in_place and _has_changed(earlier, kept)
    overwritten = not all(torch.equal(x, original) for x, original in tensors)
    for x, _ in tensors:
        x.zero_()
    got = max(got, new(*moved(case.inputs, device)), key=lambda each: error(each, exact))
    off, usual = error(got, exact), rounding(exact, shipped)
    loses_digits = (
        off < math.inf
        and shipped.is_floating_point()
        and share_far_off(got, exact) > 0.01 + BEYOND_ROUNDING * share_far_off(shipped, exact)
    )
    return {
        "value": off > BEYOND_ROUNDING * usual or loses_digits or got.dtype != shipped.dtype,
        "overwritten": overwritten,
        "reused": reused,
        "error": f"{off:.3g}",
        "rounding": f"{usual:.3g}",
    }
