"""How many mutants of right solutions `verify` rejects, beside KernelBench's own check.

Each file in right_solutions/ is a problem and then its solution. A mutant counts if it runs on the
example, and some input exposes it when it is called directly: it then crashes, or its error against
float64 is over ten times that of PyTorch and of the original.
"""

import argparse
import collections
import copy
import functools
import hashlib
import json
import os
import random
import re
import sys
import warnings
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parents[2]
sys.path[:0] = [str(ROOT / "python"), str(ROOT / "tests")]
os.environ["TRITON_INTERPRET"] = "1"

import direct  # noqa: E402
import mutator  # noqa: E402
import torch  # noqa: E402
from support.command import BUILD  # noqa: E402

import ulpgate  # noqa: E402

GOAL, LEAST = 0.99, 500
VALUES = {
    "as drawn": lambda x: x,
    "times 10": lambda x: x * 10,
    "times 1,000": lambda x: x * 1000,
    "over 1,000": lambda x: x / 1000,
    "plus 30": lambda x: x + 30,
    "minus 30": lambda x: x - 30,
    "integers": lambda x: (2 * x).round(),
    "a row of zeros": lambda x: x.index_fill(0, torch.tensor(0), 0),
}


class Probe(NamedTuple):
    name: str
    init_inputs: list
    state: dict
    inputs: list
    dtype: torch.dtype
    exact: torch.Tensor
    rounding: float


def split(path):
    """The problem and the solution, which keeps its lines' numbers."""
    problem, solution = path.read_text().split("# The solution.")
    imports = [line if re.match("import|from", line) else "" for line in problem.split("\n")]
    return re.sub("import triton.*\n", "", problem), "\n".join(imports) + solution


def settings(problem):
    """Sizes and values, the example first. They owe nothing to the cases of `verify`."""
    own = {name: int(size) for name, size in re.findall(r"(?m)^(\w+) = (\d+)$", problem)}
    yield from (({}, values) for values in VALUES)
    for values in ("as drawn", "minus 30"):
        yield {name: size + 4 + size % 2 for name, size in own.items()}, values
    yield {name: max(size - 3, 1) for name, size in own.items()}, "as drawn"
    for name, size in own.items():
        for other in (1, 3 * size + 4 if len(own) == 1 else 10 * size + 4):
            yield {name: other}, "as drawn"


def called(kind, probe):
    model = kind(*probe.init_inputs)
    model.load_state_dict(probe.state)
    return model(*copy.deepcopy(probe.inputs))


@functools.cache
@torch.no_grad()
def probes(problem, solution):
    found, right = [], direct.load(solution, "solution")["ModelNew"]
    for sizes, values in settings(problem):
        names = direct.load(problem, "problem")
        names.update(sizes)
        try:
            model = direct.build(names["Model"], names["get_init_inputs"]())
        except ValueError:  # as when its groups do not divide its channels
            continue
        for parameter in model.parameters() if found else []:
            parameter.mul_(0.5 + torch.rand_like(parameter)).add_(torch.rand_like(parameter) / 20)
        inputs = [VALUES[values](x) if x.is_floating_point() else x for x in names["get_inputs"]()]
        exact, shipped = direct.in_float64(model, inputs), model(*inputs)
        name = ", ".join([*(f"{dim} = {size}" for dim, size in sizes.items()), values])
        init_inputs = names["get_init_inputs"]()
        probe = Probe(name, init_inputs, model.state_dict(), inputs, shipped.dtype, exact, 0)
        if shipped.isfinite().all():
            rounding = direct.rounding(exact, shipped, called(right, probe))
            found.append(probe._replace(rounding=rounding))
    return found


def examine(problem, text, tried):
    """Raises if it does on the example."""
    solution = direct.load(text, "solution")
    passes = direct.kernelbench(direct.load(problem, "problem"), solution)
    for probe in tried:
        try:
            got = called(solution["ModelNew"], probe)
        except Exception:  # a refusal exposes nothing
            continue
        times = direct.error(got, probe.exact) / probe.rounding
        if times > direct.BEYOND_ROUNDING or got.dtype != probe.dtype:
            return passes | {"exposed": f"{probe.name}: {times:.3g} times rounding"}
    return passes


def truth_of(problem, text, tried):
    truth = direct.apart(examine, problem, text, tried, seconds=30)
    if truth.get("raised") in ("SIGABRT", "SIGSEGV"):  # on the example, or only on another input?
        return direct.apart(examine, problem, text, [], seconds=30) | {"exposed": "a crash"}
    return truth


class Truths:
    """What direct calls showed. It does not depend on ulpgate, so it may be kept between runs."""

    def __init__(self, path):
        self._path = path
        self._known = dict(map(json.loads, path.read_text().splitlines() if path.exists() else []))

    def of(self, problem, solution, text):
        key = hashlib.sha256((problem + solution + text).encode()).hexdigest()
        if key not in self._known:
            self._known[key] = truth_of(problem, text, probes(problem, solution))
            with self._path.open("a") as file:
                print(json.dumps([key, self._known[key]]), file=file)
        return self._known[key]


def tabulate(rows):
    print(f"\n{'kind':<12} {'mutants':>8} {'ulpgate':>8} {'at 1e-2':>8} {'today':>8}")
    for kind in [*sorted({row["kind"] for row in rows}), "all"]:
        some = [row for row in rows if kind in (row["kind"], "all")]
        caught = [sum(not row[check] for row in some) for check in ("ulpgate", "first", "today")]
        print(f"{kind:<12} {len(some):>8}", *(f"{count:>8}" for count in caught))
    print(f"{'':<21}", *(f"{count / max(len(rows), 1):>8.1%}" for count in caught))
    return caught[0]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--match", default="", help="a pattern that the solutions' names have")
    parser.add_argument("--each", type=int, help="so many mutants of each solution, at random")
    parser.add_argument("--skip", type=int, default=0, help="so many first, for a fresh sample")
    parser.add_argument(
        "--keep", type=Path, default=os.devnull, help="a file for what direct calls showed"
    )
    options = parser.parse_args()
    os.environ.setdefault("ULPGATE_COMMAND", str(BUILD / "ulpgate"))
    torch.set_num_threads(1)
    warnings.simplefilter("ignore")  # of overflows and empty means
    truths, rows, counts = Truths(options.keep), [], collections.Counter()
    paths = sorted(Path(__file__).with_name("right_solutions").glob("*.py"))
    for path in [path for path in paths if re.search(options.match, path.stem)]:
        problem, solution = split(path)
        report = ulpgate.verify(problem, solution, device="cpu")
        counts["originals"] += 1
        counts["originals rejected"] += not report["passed"]
        print(f"{path.stem}: {report['tier']}", *report["findings"], flush=True)
        mutants = mutator.mutants(solution)
        random.Random(path.stem).shuffle(mutants)
        for mutant in mutants[options.skip :][: options.each]:
            truth = truths.of(problem, solution, mutant.text)
            fate = next((key for key in ("raised", "exposed") if key in truth), "not exposed")
            counts[fate] += 1
            if fate == "exposed":
                report = ulpgate.verify(problem, mutant.text, device="cpu")
                rows.append(truth | {"kind": mutant.kind, "ulpgate": not report["findings"]})
                counts.update(f"found by {each['on']}" for each in report["findings"][:1])
                if not report["findings"]:
                    print(f"  missed {mutant.change}  ({truth['exposed']})", flush=True)
    caught = tabulate(rows)
    print(*(f"{name}: {count}" for name, count in sorted(counts.items())), sep="; ")
    print(f"goal: {GOAL:.0%} of at least {LEAST}, and no original rejected")
    is_few = len(rows) < LEAST and not options.match
    return counts["originals rejected"] or caught < GOAL * len(rows) or is_few


if __name__ == "__main__":
    sys.exit(bool(main()))
