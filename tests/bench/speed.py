"""Cases a second on one core, beside what kernel authors do today: PyTorch in float64 and allclose.

Both loops draw inputs, run a bf16 kernel forward and backward, run the float64 reference forward
and backward, and compare every result. Ours also works out each element's budget. The two take
turns, and the figures are medians. Exits with 1 if a goal is missed.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import torch
import torch.nn.functional as F

BUILD = Path(os.environ.get("ULPGATE_BUILD", Path(__file__).resolve().parents[2] / "build"))
GOALS = {(4, 64): 5, (512, 4096): 1}  # times PyTorch's rate
OPS = {  # the shapes of the inputs, and the op
    "rms_norm": (lambda m, n: [(m, n), (n,)], lambda _, x, w: F.rms_norm(x, w.shape, w, 1e-6)),
    "swiglu": (lambda m, n: [(m, n), (m, n)], lambda _, gate, up: F.silu(gate) * up),
    "cross_entropy": (lambda m, n: [(m, n)], lambda t, x: F.cross_entropy(x, t, reduction="none")),
}


def both_ways(op, target, inputs, upstream=None):
    inputs = [x.detach().requires_grad_() for x in inputs]
    y = op(target, *inputs)
    upstream = torch.randn_like(y) if upstream is None else upstream.to(y.dtype)
    return [y.detach(), *torch.autograd.grad(y, inputs, upstream)], upstream


def pytorch_case(name, rows, width):
    shapes, op = OPS[name]
    inputs = [torch.randn(shape).bfloat16() for shape in shapes(rows, width)]
    target = torch.randint(width, (rows,))
    results, upstream = both_ways(op, target, inputs)
    references, _ = both_ways(op, target, [x.double() for x in inputs], upstream)
    for got, exact in zip(results, references, strict=True):
        torch.allclose(got.double(), exact, atol=5e-2, rtol=5e-2)


def pytorch_rate(name, rows, width, seconds):
    pytorch_case(name, rows, width)
    cases, start = 0, time.perf_counter()
    while (elapsed := time.perf_counter() - start) < seconds:
        pytorch_case(name, rows, width)
        cases += 1
    return cases / elapsed


def our_rate(name, rows, width, seconds):
    case = {"format": 1, "op": name, "dtype": "bf16", "sizes": {"rows": rows, "width": width}}
    if name == "cross_entropy":
        case |= {"sizes": {"rows": rows, "classes": width}, "options": {"reduction": "none"}}
    with tempfile.NamedTemporaryFile("w", suffix=".json") as file:
        json.dump(case, file)
        file.flush()
        command = [BUILD / "tests/bench/trials", "cpu", file.name, str(seconds)]
        return json.loads(subprocess.check_output(command))["cases_per_s"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=1.0, help="for each measurement")
    parser.add_argument("--turns", type=int, default=5)
    arguments = parser.parse_args()
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    torch.set_num_threads(1)

    print(f"{'op':15}{'shape':14}{'ours/s':>10}{'PyTorch/s':>11}{'ratio':>8}  {'range':14}goal")
    missed = False
    for shape, goal in GOALS.items():
        for name in OPS:
            turns = [
                [rate(name, *shape, arguments.seconds) for rate in (our_rate, pytorch_rate)]
                for _ in range(arguments.turns)
            ]
            ours, theirs = map(statistics.median, zip(*turns, strict=True))
            ratios = [a / b for a, b in turns]
            ratio, spread = statistics.median(ratios), f"{min(ratios):.1f} to {max(ratios):.1f}"
            missed |= ratio < goal
            print(
                f"{name:15}{shape!s:14}{ours:10.1f}{theirs:11.1f}{ratio:8.1f}  {spread:14}{goal}"
                f"{'  MISSED' if ratio < goal else ''}"
            )
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
