"""A warm worker's verdict, beside the five trials of KernelBench's own check in the same run.

The solution is the problem's own model, so each verdict should be a pass. With no folder, the
problems are two of our own. On a CPU the time is one core's, in all the processes.
"""

import argparse
import contextlib
import os
import re
import statistics
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
sys.path[:0] = [str(ROOT / "python"), str(ROOT / "tests")]

import torch  # noqa: E402
from support.command import BUILD  # noqa: E402
from support.processes import children_of  # noqa: E402
from support.solutions import problem, write  # noqa: E402

import ulpgate  # noqa: E402

GOAL = 3
LOOKING = []  # seconds that the clock itself has taken, which are as long as a small problem's
SAME = "class ModelNew(Model):\n    pass\n"
OWN = {
    "softmax.py": problem("return x.softmax(-1)", sizes=(256, 16384)),
    "linear.py": problem(
        "return self.f(x).relu()", init="self.f = nn.Linear(width, width)", sizes=(512, 2048)
    ),
}


def ticks_of(pid):
    """With those of its descendants, living or not."""
    with contextlib.suppress(OSError):
        fields = Path(f"/proc/{pid}/stat").read_text().rsplit(") ", 1)[1].split()
        return sum(map(int, fields[11:15])) + sum(map(ticks_of, children_of(pid)))
    return 0


def clock(device):
    if device != "cpu":
        return time.perf_counter()
    time.sleep(0.5)  # a worker ends a solution's process, and forks the next, after it has answered
    own = time.process_time() - sum(LOOKING)
    workers = sum(map(ticks_of, children_of(os.getpid())))
    LOOKING.append(time.process_time() - sum(LOOKING) - own)
    return own + workers / os.sysconf("SC_CLK_TCK")


@torch.no_grad()
def five_trials(path, device):
    """Both models are built, and compared on five inputs that are drawn on the CPU."""
    names, started = {"__name__": "problem"}, clock(device)
    exec(path.read_text("utf-8-sig"), names)
    models = []
    for _ in range(2):
        torch.manual_seed(42)
        models.append(names["Model"](*names["get_init_inputs"]()).to(device))
    for trial in range(5):
        torch.manual_seed(trial)
        inputs = [x.to(device) if torch.is_tensor(x) else x for x in names["get_inputs"]()]
        torch.allclose(*(model(*inputs) for model in models), atol=1e-4, rtol=1e-4)
    return clock(device) - started


def timed(path, device):
    started = clock(device)
    return ulpgate.verify(path, SAME, device=device), clock(device) - started


def measure(paths, device):
    ratios, failed = [], 0
    torch.ones(8, 8, device=device).mm(torch.ones(8, 8, device=device))
    print(f"{'problem':<44} {'five trials':>11} {'first':>8} {'warm':>8} {'ratio':>6}")
    for path in paths:
        baseline = five_trials(path, device)
        if device != "cpu":
            torch.cuda.empty_cache()
        (_, first), (report, warm) = timed(path, device), timed(path, device)
        ratios.append(warm / baseline)
        failed += report["exit_status"] == 1
        words = report["tier"] if report["passed"] else report.get("reason") or report["findings"]
        print(
            f"{path.stem[:44]:<44} {baseline:>10.2f}s {first:>7.2f}s {warm:>7.2f}s "
            f"{ratios[-1]:>6.1f}  {report['cases']} cases in {report['pieces']} pieces: {words}",
            flush=True,
        )
    print(f"median ratio {statistics.median(ratios):.1f}, goal {GOAL}; {failed} false alarms")
    return failed or statistics.median(ratios) > GOAL


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, help="of KernelBench's problems")
    parser.add_argument("--match", default="level[12]/", help="a pattern that their paths have")
    parser.add_argument("--device", default="cuda" if torch.cuda.is_available() else "cpu")
    options = parser.parse_args()
    os.environ.setdefault("ULPGATE_COMMAND", str(BUILD / "ulpgate"))
    if options.device == "cpu":  # threads that wait for each other would count as work
        os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])
        torch.set_num_threads(1)
    if options.folder:
        paths = sorted(p for p in options.folder.rglob("*.py") if re.search(options.match, str(p)))
        if not paths:
            parser.error(f"no problem in {options.folder} matches {options.match}")
        return measure(paths, options.device)
    with tempfile.TemporaryDirectory() as folder:
        write(Path(folder), OWN)
        return measure([Path(folder, name) for name in OWN], options.device)


if __name__ == "__main__":
    sys.exit(bool(main()))
