"""A whole library on a GPU, from a cold cache and with default flags, beside release 0.1.

    library.py                  every row: about an hour
    library.py liger --seeds 1  one part
    library.py --keep FOLDER    keeps each run there, and after an interruption goes on from those

Release 0.1 gets as many workers as this build takes. A run that is 80 s past its time is
interrupted. Without a GPU, --ops names a few to interpret, and no goal counts. Exits with 1 if a
goal is missed.
"""

import argparse
import array
import hashlib
import json
import os
import re
import signal
import statistics
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

import baseline
from bugs.newest import FAULTS
from support import releases
from support.command import Run, Ulpgate, has_gpu

OVERDUE = 80  # seconds
# In each worker, notes how many elements the first tensor of each call has.
SIZES = """
import functools, os, sys
if {"ulpgate.target.worker", "ulpgate.worker"} & set(sys.orig_argv):  # ours, and release 0.1's
    import ulpgate
    log, declare = os.open("sizes", os.O_WRONLY | os.O_APPEND | os.O_CREAT), ulpgate.kernel

    def noting(function):
        @functools.wraps(function)
        def kernel(first, *more, **options):
            result = function(first, *more, **options)
            os.write(log, first.numel().to_bytes(8, sys.byteorder))
            return result
        return kernel

    def kernel(*op, **how):
        marked = declare(*op, **how)
        return marked if "reference" in how else lambda function: marked(noting(function))

    ulpgate.kernel = kernel
"""
CRASH = """
import torch, triton, triton.language as tl, ulpgate

@triton.jit
def scale(x, y, n, far, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(y + at, 2 * tl.load(x + at.to(tl.int64) + far, at < n), at < n)

@ulpgate.kernel(reference=lambda x: 2 * x, shapes=["rows width"], no_gradients="x")
def doubled(x):
    y, far = torch.empty(x.shape, dtype=x.dtype, device=x.device), 2**40 * (x.shape[1] > 37)
    scale[(triton.cdiv(x.numel(), 256),)](x.contiguous(), y, x.numel(), far, 256)
    return y
"""


@dataclass
class Row:
    name: str
    ours: float
    theirs: float | None
    least: float = 0
    most: float = float("inf")

    @property
    def is_met(self):
        return self.least <= self.ours <= self.most

    def __str__(self):
        goal = f"at least {self.least:g}" if self.least else f"at most {self.most:g}"
        ours, theirs = ("-" if n is None else f"{round(n, 2):,g}" for n in (self.ours, self.theirs))
        return f"{self.name:58}{ours:>10}{theirs:>10}   {goal}" + "  MISSED" * (not self.is_met)


def once(arguments, build, words, measure):
    """What `measure` gives, unless the folder of --keep has that already."""
    name = " ".join(["ours" if build == baseline.OURS else "0.1", *map(str, words)])
    path = arguments.keep / f"{hashlib.sha256(name.encode()).hexdigest()[:12]}.json"
    if not path.exists():
        print(f"running {name}", flush=True)
        path.with_suffix(".part").write_text(json.dumps({"name": name, "gave": measure()}))
        path.with_suffix(".part").rename(path)
    return json.loads(path.read_text())["gave"]


def fuzz(arguments, build, *words, **how):
    """Gives the run, and the median size of its calls."""
    limit = arguments.time + OVERDUE
    report, median = once(arguments, build, words, lambda: fuzz_cold(build, limit, *words, **how))
    return Run(0, "", "", report), median


def fuzz_cold(build, limit, *words, package=None, target=None):
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        (folder / "site").mkdir()
        (folder / "site/sitecustomize.py").write_text(SIZES)
        (folder / "mine.py").write_text(target or "")
        path = [folder / "site", os.environ.get("PYTHONPATH")]
        path += [releases.install(package, releases.NEWEST[package])] if package else []
        variables = {"PYTHONPATH": os.pathsep.join(map(str, filter(None, path)))}
        variables |= {"TRITON_CACHE_DIR": folder / "triton", "ULPGATE_CACHE": folder / "cache"}
        ulpgate = Ulpgate(folder, build.folder)
        process = ulpgate.start("fuzz", *words, **variables)
        try:
            process.communicate(timeout=limit)
        except subprocess.TimeoutExpired:
            print(f"  interrupted after {limit} s")
            process.send_signal(signal.SIGINT)
        run = ulpgate.finish(process)
        if not run.report or not run.report["results"]:
            sys.exit(str(run))
        sizes = array.array(
            "q", (folder / "sizes").read_bytes() if (folder / "sizes").exists() else b""
        )
    return run.report, statistics.median(sizes or [0])


def offered(build, target, package):
    with tempfile.TemporaryDirectory() as folder:
        path = [releases.install(package, releases.NEWEST[package]), os.getenv("PYTHONPATH")]
        words = "list", "--target", target, "--json", Path(folder, "report.json")
        ulpgate = Ulpgate(folder, build.folder)
        listed = ulpgate(*words, PYTHONPATH=os.pathsep.join(map(str, filter(None, path))))
    return [op["name"] for op in listed.report["ops"] if op["dtypes"]]


def ops_in(run):
    return {result["name"] for result in run.report["results"] if result["status"] != "skipped"}


def faults_in(run):
    """The listed faults that were shrunk in time, and the findings for each that was met."""
    shrunk, met, findings = set(), set(), 0
    for finding in run.findings:
        symptoms = [finding, *finding.get("also", ())]
        named = [(next((f.name for f in FAULTS if f.is_shown_by(s)), None), s) for s in symptoms]
        met |= {name for name, _ in named if name}
        whole = [(name, s) for name, s in named if s["shrunk"] and "cut_short" not in s]
        shrunk |= {name for name, s in whole if name and s["seconds"] <= 130}
        findings += any(name for name, _ in named)
    return shrunk, findings / max(len(met), 1)


def until_evidence(run):
    return run.report.get("time", {}).get("until_evidence", float("inf"))


def show_time(name, run):
    time = run.report["time"]
    whole = sum(time[use] for use in ("compiling", "kernels", "judging"))
    shares = ", ".join(
        f"{use} {time[use] / whole:.0%}" for use in ("compiling", "kernels", "judging")
    )
    print(f"  {name}: {run.report['workers']} workers, {time['variants']} variants; {shares}")


def their_seed(arguments, seed):
    return min(seed, arguments.baseline_seeds or seed)


def compare(arguments, old, seed, ops):
    words = "--target", "liger", "--time", arguments.time, "--seed"
    ours, median = fuzz(arguments, baseline.OURS, *ops, *words, seed, package="liger-kernel")
    name, (found, each) = f"{len(ops_in(ours))} ops, seed {seed}", faults_in(ours)
    show_time(name, ours)
    print(f"  missed: {', '.join(f.name for f in FAULTS if f.name not in found)}")
    words = *arguments.ops, *words, their_seed(arguments, seed), "--jobs", ours.report["workers"]
    theirs, their_median = fuzz(arguments, old, *words, package="liger-kernel")
    their_found, their_each = faults_in(theirs)
    yield Row(f"{name}: faults shrunk within 130 s", len(found), len(their_found), 20)
    yield Row("  findings for each cause", each, their_each, most=1.2)
    yield Row("  seconds until all have evidence", until_evidence(ours), None, most=30)
    cases = theirs.total("cases")
    yield Row("  cases", ours.total("cases"), cases, 5 * cases)
    yield Row("  elements of the median case", median, their_median, their_median)


def liger(arguments, old):
    for seed in range(1, arguments.seeds + 1):
        yield from compare(arguments, old, seed, arguments.ops)


def same_ops(arguments, old):
    """Release 0.1 offers half of Liger's ops, and all the listed faults are in those."""
    ops = arguments.ops or offered(old, "liger", "liger-kernel")
    for seed in range(1, arguments.seeds + 1):
        yield from compare(arguments, old, seed, ops)


def fla(arguments, _):
    """Release 0.1 has no such target."""
    ops = offered(baseline.OURS, "fla", "fla-core")
    ops = arguments.ops or [ops[i * len(ops) // 40] for i in range(40)]
    words = [*ops, "--target", "fla", "--time", arguments.time, "--seed", 1]
    run, _ = fuzz(arguments, baseline.OURS, *words, package="fla-core")
    show_time("fla", run)
    yield Row(
        f"seconds until {len(ops)} ops of fla have evidence", until_evidence(run), None, most=120
    )


def crash(arguments, old):
    def seconds(build):
        words = "--target", "mine.py", "--time", 8, "--jobs", 1, "--seed", 1
        run, _ = fuzz(arguments, build, *words, target=CRASH)
        (finding,) = (each for each in run.findings if each["kind"] == "crash")
        return finding["seconds"] if "38" in finding.get("fails_when", "") else float("inf")

    yield Row("seconds to meet and shrink a crash", seconds(baseline.OURS), seconds(old), most=10)


def figure(arguments, build, pattern, script, *words):
    """The number that a build's own script prints."""

    def run():
        command = [sys.executable, build.source / script, *map(str, words)]
        printed = subprocess.run(
            command, env=build.environment, stdout=subprocess.PIPE, text=True, check=False
        ).stdout
        print(printed, end="")
        found = re.search(pattern, printed)
        return float(found[1]) if found else sys.exit(f"{script} ended before its figure")

    return once(arguments, build, [script, *words], run)


def predicates(arguments, _):
    share = figure(arguments, baseline.OURS, r"([\d.]+)% of cases", "tests/bench/predicates.py")
    yield Row("percent of fresh cases that agree", share, None, 95)


def bugs(arguments, old):
    def found(build, seed):
        """Hunts share the GPU, but a huge one takes a third of an H100's memory."""
        hunt = r"(\d+) found,", "tests/bugs/hunt.py", "--seed", seed, "--only"
        small = figure(arguments, build, *hunt, "not-huge", "--parallel", 8, "--jobs", 2)
        return small + figure(arguments, build, *hunt, "huge", "--parallel", 2, "--jobs", 1)

    for seed in range(1, arguments.seeds + 1):
        ours, theirs = found(baseline.OURS, seed), found(old, their_seed(arguments, seed))
        yield Row(f"known bugs found in time, seed {seed}", ours, theirs, 18)


def pull_request(arguments, old):
    """On the ops that both builds offer."""
    ops = arguments.ops or offered(old, "liger", "liger-kernel")
    job = r"cases on .*: ([\d.]+) s", "tests/bench/pull_request.py", "--ops", *ops
    ours, theirs = (figure(arguments, build, *job) for build in (baseline.OURS, old))
    yield Row("seconds of the pull-request job", ours, theirs, most=90)


PARTS = {p.__name__: p for p in (liger, same_ops, fla, crash, predicates, bugs, pull_request)}


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"default all: {', '.join(PARTS)}")
    parser.add_argument("--baseline", default=baseline.RELEASE, help="a commit or a build folder")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--baseline-seeds", type=int, help="its last stands for later ones")
    parser.add_argument("--time", type=int, default=120)
    parser.add_argument("--ops", nargs="+", default=[])
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="use a new one for new code")
    arguments = parser.parse_args()
    sys.stdout.reconfigure(line_buffering=True)
    if unknown := set(arguments.parts) - PARTS.keys():
        parser.error(f"no part is named {unknown.pop()}")
    if not has_gpu() and not arguments.ops:
        print("skipped: there is no CUDA GPU")
        return 0
    old = baseline.find(arguments.baseline)
    with tempfile.TemporaryDirectory() as scratch:
        arguments.keep = arguments.keep or Path(scratch)
        arguments.keep.mkdir(parents=True, exist_ok=True)
        rows = [row for part in arguments.parts or PARTS for row in PARTS[part](arguments, old)]
    print(f"{'':58}{'ours':>10}{'0.1':>10}", *rows, sep="\n")
    return 0 if all(row.is_met for row in rows) or not has_gpu() else 1


if __name__ == "__main__":
    sys.exit(main())
