"""Verifies solutions that a benchmark has accepted, beside that benchmark's own check.

A folder is your own copy of ScalingIntelligence/KernelBenchLeaderboard or deepreinforce-ai/CUDA-L1,
which both hold their problems. Each rejected solution is then called directly, on the finding's
case, to confirm it. Rows are added to --out as they come, and the same command goes on from there.
This is no sandbox: the solutions run as you.
"""

import argparse
import collections
import functools
import itertools
import json
import math
import multiprocessing
import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parents[2]
sys.path[:0] = [str(ROOT / "python"), str(ROOT / "tests")]

import direct  # noqa: E402
import torch  # noqa: E402
from support.command import BUILD  # noqa: E402

from ulpgate.verifier import cases, kernelbench, solutions, sources  # noqa: E402

# By what its text has, the cheapest first. A solution is the last of these that fits.
KINDS = {
    "pytorch": "",
    "graph": r"CUDAGraph|cuda\.Stream|graphed_callables",
    "triton": r"triton\.jit",
    "compiled": r"torch\.compile|import cupy",
    "extension": "cpp_extension",
}
OUTCOMES = "passed", "on example", "on values", "on sizes", "only reused", "not run"
SECONDS = 300  # for a direct call


class Entry(NamedTuple):
    name: str
    problem: str
    solution: str

    @property
    def kind(self):
        return [kind for kind, pattern in KINDS.items() if re.search(pattern, self.solution)][-1]


def leaderboard(assets):
    for title, listed in json.loads((assets / "data.json").read_text()).items():
        level, number = re.match(r"Level (\d+): (\d+)_", title).groups()
        for each in listed:
            yield Entry(
                f"level{level}/{number}/{each['display_name']}-{each['file'][:6]}",
                (assets / "problems" / f"l{level}_p{number}.py").read_text(),
                (assets / "solutions" / f"{each['file']}.py").read_text(),
            )


def cuda_l1(folder):
    for path in sorted(folder.glob("*.json")):
        for row in map(json.loads, path.read_text().splitlines()):
            if "ModelNew" in (row["custom_code"] or ""):
                name = f"level{row['level_id']}/{row['task_id']}/{path.stem}"
                yield Entry(name, row["ref_code"], row["custom_code"])


READERS = {"docs/assets": leaderboard, "optimized_cuda_code": cuda_l1}


def read(folder):
    """A solution that is listed twice counts once."""
    for inner, reader in READERS.items():
        if (folder / inner).is_dir():
            return list({entry[1:]: entry for entry in reader(folder / inner)}.values())
    raise SystemExit(f"{folder} has neither {' nor '.join(READERS)}")


# ---- In forks, which may open the GPU ----


def load_problem(entry, device):
    return direct.load(sources.for_device(entry.problem, torch.device(device)), "problem")


def load_solution(entry, device, problem):
    """An extension is taken from where `verify` has built it."""
    text = sources.for_device(entry.solution, torch.device(device))
    if device == "cpu":
        torch.cuda.synchronize = lambda *_: None
    if entry.kind == "extension":
        solutions.own_folder(text)
    return direct.load(text, "solution", problem)


def own_check(entry, device):
    problem = load_problem(entry, device)
    return direct.kernelbench(problem, load_solution(entry, device, problem), device)


def save_case(problem_path, spec, device, path):
    """The one use of ulpgate in a confirmation: it draws the finding's arguments again."""
    problem = kernelbench.KernelBench(problem_path, torch.device(device))
    memory = cases.Memory(math.inf, math.inf)
    case = cases.Case(problem, cases.Models(problem, 0), spec, None, memory)
    moved = case.training["moved"] if case.training else {}
    names = problem.load(case.sizes)
    torch.manual_seed(0)
    saved = direct.Case(
        names["get_init_inputs"](),
        0,
        {name: values for name, (_, values) in moved.items()},
        list(case.arguments.values()),
    )
    torch.save(tuple(saved), path)
    return {}


def call_directly(entry, device, path):
    problem = load_problem(entry, device)
    load = functools.partial(load_solution, entry, device, problem)
    return direct.symptoms(problem, load, direct.Case(*torch.load(path)), device)


# ---- In a job's process ----


def confirm(entry, finding, device):
    with tempfile.TemporaryDirectory() as folder:
        problem, path = Path(folder, "problem.py"), Path(folder, "case.pt")
        problem.write_text(entry.problem)
        if failed := direct.apart(
            save_case, problem, finding["case"], device, path, seconds=SECONDS
        ):
            return {"confirmed": False, "seen": f"its case was not made: {failed['raised']}"}
        seen = direct.apart(call_directly, entry, device, path, seconds=SECONDS)
    if "raised" in seen:
        is_alike = finding["kind"] in ("exception", "crash", "hang")
        return {"confirmed": is_alike, "seen": seen["raised"]}
    symptom = "value" if finding["kind"] in ("stale", "shape", "unfinished") else finding["kind"]
    return {"confirmed": seen.get(symptom, False), "seen": seen}


@functools.cache
def server(device, mebibytes):
    """It ends with this process. `ulpgate.verify` would take the whole device for its own."""
    command = [os.environ["ULPGATE_COMMAND"], "verify", "--serve", f"--device={device}"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
    return subprocess.Popen([*command, f"--memory={mebibytes}"], **pipes)


def verdict(entry, options):
    process = server(options.device, options.memory)
    with tempfile.TemporaryDirectory() as folder:
        paths = {name: f"{folder}/{name}.py" for name in ("problem", "solution")}
        for name, path in paths.items():
            Path(path).write_text(getattr(entry, name))
        print(json.dumps(paths), file=process.stdin)
        if line := process.stdout.readline():
            return json.loads(line)
    server.cache_clear()
    return {"results": [], "incomplete": f"verify ended with status {process.wait()}"}


def audit(entry, options):
    row, started = {"name": entry.name, "kind": entry.kind}, time.monotonic()
    report = verdict(entry, options)
    result = (report["results"] or [{"status": "error", "reason": report.get("incomplete")}])[0]
    if result["status"] != "judged":
        return row | {"outcome": "not run", "reason": f"{result['status']}: {result['reason']}"}
    row |= {"outcome": "passed", "tier": result["tier"], "kernels": result["kernels"]}
    row["own"] = direct.apart(own_check, entry, options.device, seconds=SECONDS)
    if findings := report["findings"]:
        first = min(findings, key=lambda finding: finding["kind"] == "reused")
        outcome = "only reused" if first["kind"] == "reused" else f"on {first['on']}"
        row |= {"outcome": outcome, "finding": first} | confirm(entry, first, options.device)
    return row | {"seconds": round(time.monotonic() - started, 1)}


def audit_all(entries, options, deadline):
    """Of one problem, whose samples they share."""
    for entry in entries:
        if time.monotonic() < deadline:
            row = audit(entry, options)
            with options.out.open("a") as file:
                file.write(json.dumps(row) + "\n")
            print(described(row), flush=True)


# ---- The table ----


def described(row):
    words = row.get("tier") or row["reason"].partition("\n")[0][:120]
    if finding := row.get("finding"):
        words += f", {finding['kind']}, {'confirmed' if row['confirmed'] else 'NOT CONFIRMED'}"
    return f"{row['name']:<36} {row['outcome']:<12} {words}"


def tabulate(rows):
    print(f"\n{'':<12} {'solutions':>10} {'confirmed':>10} {'pass at 1e-2':>13} {'pass today':>11}")
    for outcome in [*OUTCOMES, "all"]:
        some = [row for row in rows if outcome in (row["outcome"], "all")]
        confirmed = sum(row.get("confirmed", False) for row in some)
        first, today = (sum(r.get("own", {}).get(k, 0) for r in some) for k in ("first", "today"))
        print(f"{outcome:<12} {len(some):>10} {confirmed:>10} {first:>13} {today:>11}")


def done(path):
    """A line that an interruption cut short is dropped."""
    text = path.read_text() if path.exists() else ""
    if text and not text.endswith("\n"):
        path.write_text(text := text[: text.rfind("\n") + 1])
    return {row["name"]: row for row in map(json.loads, text.splitlines())}


def arguments():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--out", type=Path, default="audit.jsonl", help="a row for each solution")
    parser.add_argument("--device", default="cuda", choices=("cuda", "cpu"))
    parser.add_argument("--jobs", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--memory", type=int, default=2048, help="MiB of float64 for each job")
    parser.add_argument("--time", type=float, default=math.inf, help="seconds, to start any in")
    parser.add_argument("--match", default="", help="a pattern in names such as level1/19/h100")
    parser.add_argument("--kinds", nargs="+", default=list(KINDS), choices=KINDS)
    parser.add_argument("--each", type=int, help="the most solutions of one kind to one problem")
    parser.add_argument("--again", help="a pattern in the printed rows that are to be run again")
    parser.add_argument("--count", action="store_true", help="only count the solutions")
    return parser.parse_args()


def main():
    options = arguments()
    deadline = time.monotonic() + options.time
    os.environ.setdefault("ULPGATE_COMMAND", str(BUILD / "ulpgate"))
    os.environ.update(ULPGATE_PYTHON=sys.executable, OMP_NUM_THREADS="1", MAX_JOBS="1")
    if options.device == "cpu":
        os.environ["TRITON_INTERPRET"] = "1"
    torch.set_num_threads(1)
    groups = collections.defaultdict(list)
    for entry in itertools.chain(*map(read, options.folders)):
        if entry.kind in options.kinds and re.search(options.match, entry.name):
            groups[list(KINDS).index(entry.kind), entry.problem].append(entry)
    batches = [groups[key][: options.each] for key in sorted(groups, key=lambda key: key[0])]
    entries = list(itertools.chain(*batches))
    print(*(f"{n} {kind}" for kind, n in collections.Counter(e.kind for e in entries).items()))
    if options.count:
        return
    rows = done(options.out)
    kept = {n for n, row in rows.items() if not re.search(options.again or "$^", described(row))}
    work = functools.partial(audit_all, options=options, deadline=deadline)
    with multiprocessing.get_context("fork").Pool(options.jobs) as pool:
        pool.map(work, [[e for e in batch if e.name not in kept] for batch in batches], 1)
    rows = done(options.out)
    tabulate([rows[entry.name] for entry in entries if entry.name in rows])
    print(f"{sum(entry.name not in rows for entry in entries)} are left")


if __name__ == "__main__":
    main()
