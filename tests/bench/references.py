"""Sampled budgets on a folder of problems in KernelBench's format, with PyTorch as the kernel: how
many are judged, false alarms, planted faults that are caught, and what a verdict costs.

A problem whose number divides by three is held out: tune the rule with `--part tuning` only.
Exits with 1 if a goal is missed.
"""

import argparse
import collections
import concurrent.futures
import functools
import itertools
import json
import multiprocessing
import os
import re
import statistics
import sys
import time
import warnings
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "python"))

import torch
from support.faults import FAULTS, FAULTS_OF_FLOAT32, LOOKALIKES
from support.problems import Problem

import ulpgate
from ulpgate.defaults import default_dtype
from ulpgate.reference import plain
from ulpgate.reference.account import examine
from ulpgate.reference.engine import EAGER, Reference

JUDGED, CAUGHT, MOST_TIME, MOST_MEMORY = 245 / 250, {"fp32": 0.98, "bf16": 0.95}, 6, 4  # the goals
DTYPES = {"fp32": torch.float32, "bf16": torch.bfloat16}
TOLERANCES = {"fp32": 1e-4, "bf16": 1e-2}  # KernelBench's, both absolute and relative
PARTS = ("tuning", "held-out")
# A verdict on a fault takes a hundred samples, so problems are smallest there.
SMALL = 3e5
WORK = {"cpu": 2e7, "cuda": 2e9}  # for the cost
LONGEST_PROFILE = 2  # seconds; the profiler keeps every event, at up to a gigabyte a second


class Remembering(Reference):
    """Samples repeat exactly, so one problem's faults can share them."""

    def __init__(self, *args):
        self.known = {}
        super().__init__(*args)

    def evaluate(self, sample, taken=None):
        if taken:
            return super().evaluate(sample, taken)
        key = sample and (sample.tier, sample.index)
        if key not in self.known:
            self.known[key] = super().evaluate(sample)
        return dict(self.known[key])


def outcome_of(kernel, reference):
    """One of `passed`, `finding`, `doubted`, `undecided`; and the words for it."""
    try:
        account = examine(kernel, reference)
    except ulpgate.CannotRun as error:
        return "undecided", str(error)
    if refusal := account.refusal():
        return "doubted" if "The reference itself is as far" in refusal else "undecided", refusal
    if finding := account.finding():
        if account.raised:
            raise account.raised
        return "finding", finding
    output = account.verdicts["output"]  # a module's counters alone are no evidence of it
    return ("passed", "") if output.is_evidence else ("undecided", account.caution() or "zeros")


def outcome_of_pytorch(model, reference):
    """Also `lossy`, for a finding that is true: it goes when each operator rounds only once."""
    kind, words = outcome_of(model, reference)
    if kind == "finding" and words.startswith("LOSSY") and torch.get_default_dtype().itemsize == 2:
        with plain.arithmetic():
            outcome = reference.run(model)
        if all(verdict.tier <= EAGER for verdict in reference.judge(outcome).values()):
            return "lossy", words
    return kind, words


def plant_faults(model, reference, dtype):
    """A fault counts if it moves the result by over twice PyTorch's own error, or a rounding."""
    right = reference.run(model).results["output"]
    exact = reference.evaluate(None)["output"].to(right.device)
    if not right.is_floating_point():
        own = 0
    else:
        own = max((right - exact).abs().max(), exact.abs().max() * torch.finfo(right.dtype).eps / 2)
    found = {}
    for name, plant in (FAULTS | (FAULTS_OF_FLOAT32 if dtype == "fp32" else {})).items():
        if name == "activation" and not any(
            step.operator.name in LOOKALIKES for step in reference.tape.steps
        ):
            continue  # it would differ only in which library convolves
        kernel = plant(model)
        faulty = reference.run(kernel).results["output"]
        if not (faulty.double() - right).abs().max() <= 2 * own:
            is_close = torch.allclose(right, faulty, TOLERANCES[dtype], TOLERANCES[dtype])
            found[name] = [outcome_of(kernel, reference)[0] == "finding", not is_close]
    return found


def why_pytorch_fails(model, args):
    """Some problems have no form in some dtype, or no backward pass."""
    try:
        result = model(*args)
        if result.requires_grad:
            result.backward(torch.ones_like(result))
    except RuntimeError as error:
        return str(error)
    return None


def verdicts(problem, dtype, device, is_large):
    found = {}
    for direction in ("forward",) if is_large else ("forward", "backward"):
        model, args = problem.build(device)
        floats = (a for a in args if torch.is_tensor(a) and a.is_floating_point())
        for tensor in floats if direction == "backward" else ():
            tensor.requires_grad_()
        with torch.set_grad_enabled(direction == "backward"):
            try:
                reference = (Remembering if direction == "forward" else Reference)(model, args)
            except ulpgate.CannotRun as error:
                why = why_pytorch_fails(model, args)
                found[direction] = ("unsupported", why) if why else ("undecided", str(error))
                break
            found[direction] = outcome_of_pytorch(model, reference)
            if direction == "forward" and not is_large:
                found["faults"] = plant_faults(model, reference, dtype)
    return found


def seconds(call, device):
    """The least of three runs, or of one if it is long. On the CPU, one thread's processor time."""
    clock, times = time.process_time if device == "cpu" else time.perf_counter, []
    while len(times) < 3 and sum(times) < 2:
        start = clock()
        call()
        torch.get_device_module(device).synchronize()
        times.append(clock() - start)
    return min(times)


def peak_bytes(call, device):
    """Of PyTorch's allocator, over what was there before."""
    if device == "cuda":
        torch.cuda.reset_peak_memory_stats()
        before = torch.cuda.memory_allocated()
        call()
        return torch.cuda.max_memory_allocated() - before
    with torch.autograd.profiler.profile(profile_memory=True) as profile:
        call()
    events = [event for event in profile.kineto_results.events() if event.name() == "[memory]"]
    events.sort(key=lambda event: event.start_ns())
    return max(itertools.accumulate(event.nbytes() for event in events))


@torch.no_grad()
def costs(problem, device):
    """All of assert_matches but the kernel's own time, over one run in float64 with its tensors."""
    with default_dtype(torch.float64):
        model, args = problem.build(device)
        held = filter(torch.is_tensor, [*model.state_dict().values(), *args])
        run = functools.partial(model, *args)
        if why_pytorch_fails(model, args):  # it names float32 somewhere
            return {}
        base = seconds(run, device), peak_bytes(run, device) + sum(each.nbytes for each in held)
    found = {"seconds": base[0]}
    for name, dtype in DTYPES.items():
        with default_dtype(dtype):
            model, args = problem.build(device)
            judge = functools.partial(ulpgate.assert_matches, model, model, args)
            try:
                whole = seconds(judge, device)
            except (ulpgate.CannotRun, ulpgate.Finding):
                continue
            own = seconds(functools.partial(model, *args), device)
            found[name] = {"time": (whole - own) / base[0]}
            if whole < LONGEST_PROFILE:
                found[name]["memory"] = peak_bytes(judge, device) / base[1]
    return found


def part_of(path):
    return PARTS[int(path.stem.split("_")[0]) % 3 == 0]


def measure(path, options):
    warnings.simplefilter("ignore")
    os.environ["KINETO_LOG_LEVEL"] = "6"  # the profiler's, which would print at every start
    torch.set_num_threads(1)
    torch.backends.cudnn.allow_tf32 = False  # which is rightly `lossy`
    row = {"name": str(path.relative_to(options.folder)), "part": part_of(path)}
    try:
        problem = Problem(path)
        problem.shrink(options.work or WORK[options.device])
        if options.only != "verdicts":
            row["cost"] = costs(problem, options.device)
        work = problem.shrink(SMALL) if options.only != "cost" else None
        for name, dtype in DTYPES.items() if work else ():
            with default_dtype(dtype):
                row[name] = verdicts(problem, name, options.device, work > options.largest)
    except Exception as error:
        row["error"] = repr(error)
    return row


def show(row):
    """What is out of the ordinary in one problem."""
    lines = [row["error"]] if "error" in row else []
    for dtype in (dtype for dtype in DTYPES if dtype in row):
        for direction in ("forward", "backward"):
            kind, words = row[dtype].get(direction, ("passed", ""))
            if kind != "passed":
                lines.append(f"{dtype} {direction} {kind}: {' '.join(words.split()):.300}")
        if missed := [name for name, (ours, _) in row[dtype].get("faults", {}).items() if not ours]:
            lines.append(f"{dtype} missed: {', '.join(missed)}")
    for line in lines:
        print(f"  {row['name']}  {line}", flush=True)


def goal(text, is_met):
    print(f"  {text}{'' if is_met else '  MISSED'}")
    return is_met


def report_verdicts(rows, dtype):
    """Gives whether each goal is met."""
    runs = [row.get(dtype, {"forward": ["failed"]}) for row in rows]
    forward = collections.Counter(run["forward"][0] for run in runs)
    backward = collections.Counter(run["backward"][0] for run in runs if "backward" in run)
    print(f"  {dtype} forward: {dict(forward)}; with gradients: {dict(backward)}")
    judged = forward["passed"] + forward["finding"] + forward["lossy"]
    if dtype == "fp32":
        yield goal(f"fp32 judged: {judged} of {len(rows)}", judged >= JUDGED * len(rows))
    alarms = sum((forward + backward)[kind] for kind in ("finding", "doubted"))
    yield goal(f"{dtype} false alarms: {alarms} in {(forward + backward).total()}", not alarms)
    print(f"  {dtype} faults are planted in {sum('faults' in run for run in runs)} problems")
    faults = collections.defaultdict(list)
    for name, caught in (each for run in runs for each in run.get("faults", {}).items()):
        faults[name].append(caught)
    faults["all"] = [caught for each in faults.values() for caught in each]
    for name, each in faults.items():
        ours, theirs = (sum(caught[i] for caught in each) for i in range(2))
        text = f"{dtype} {name:10} caught {ours:4} of {len(each):4}; allclose {theirs:4}"
        yield goal(text, name != "all" or ours >= CAUGHT[dtype] * len(each))


def report_costs(rows, dtype):
    found = [row["cost"][dtype] for row in rows if dtype in row.get("cost", {})]
    for name, most in (("time", MOST_TIME), ("memory", MOST_MEMORY)):
        ratios = sorted(each[name] for each in found if name in each) or [float("nan")]
        median, ninth = statistics.median(ratios), ratios[len(ratios) * 9 // 10]
        text = f"{dtype} {name}: {median:.1f} times float64's in the median of {len(ratios)}"
        yield goal(f"{text}, and up to {ninth:.1f} in nine of ten", median <= most)


def parse_options():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="has NUMBER_NAME.py, at any depth")
    parser.add_argument("--match", default="", help="only paths with this regular expression")
    parser.add_argument("--part", choices=PARTS)
    parser.add_argument("--only", choices=("verdicts", "cost"))
    parser.add_argument("--device", choices=WORK, default="cpu")
    parser.add_argument("--jobs", type=int, default=1, help="on a GPU, several spoil the times")
    parser.add_argument("--work", type=float, help="for the cost: elements that a run writes")
    parser.add_argument(
        "--largest", type=float, default=1e8, help="no faults or gradients where more work is left"
    )
    parser.add_argument("--json", type=Path, help="writes a line for each problem")
    return parser.parse_args()


def main():
    options, rows = parse_options(), []
    paths = [
        path
        for path in sorted(options.folder.rglob("*.py"))
        if re.match(r"\d+_", path.name) and re.search(options.match, str(path))
        if options.part in (None, part_of(path))
    ]
    if not paths:
        sys.exit(f"{options.folder} has no such problem: files are named as 1_Softmax.py")
    context = multiprocessing.get_context("spawn")
    with concurrent.futures.ProcessPoolExecutor(options.jobs, context) as pool:
        each = pool.map if options.jobs > 1 else map
        for row in each(functools.partial(measure, options=options), paths):
            show(row)
            rows.append(row)
            if options.json:
                options.json.write_text("".join(f"{json.dumps(row)}\n" for row in rows))
    met = []
    for part in [options.part] if options.part else [*PARTS, "all"]:
        chosen, goals = [row for row in rows if part in ("all", row["part"])], []
        print(f"{part}: {len(chosen)} problems on {options.device}")
        for dtype in DTYPES if chosen else ():
            goals += report_verdicts(chosen, dtype) if options.only != "cost" else ()
            goals += report_costs(chosen, dtype) if options.only != "verdicts" else ()
        met = goals  # the last are those of all that was run
    return int(not all(met) or any("error" in row for row in rows))


if __name__ == "__main__":
    sys.exit(main())
