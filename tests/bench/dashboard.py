"""The dashboard with 5 million results: ingestion, pages and memory, all on two cores.

It posts 10,000 runs of 500 results over HTTP, four runners to a commit, to a private PostgreSQL
with its usual durability. Beside each figure is a baseline from the same run: for ingestion, COPY
of as many bare rows into one indexed table; for pages, /healthz.

Exits with 1 if a goal is missed. With --data, the database is kept, and a later call only tops it
up and measures.
"""

import argparse
import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from support.dashboard import Server, case, finding, model, op, recheck, report
from support.processes import children_of

RUNNERS = ["a100", "h100", "h100-old", "mi300"]
OPS, MODELS, DTYPES = 140, 20, ["fp32", "bf16", "fp16"]
RESULTS = 3 * OPS + 4 * MODELS
MEASURED_RUNS, REQUESTS = 200, 200
GOALS = {"results/s": 5000, "ms": 100, "MiB": 100}


def make_report(number):
    """Noisy figures, a regression every 20 commits that lasts for 5, and new torch every 250."""
    commit, runner = number // len(RUNNERS), RUNNERS[number % len(RUNNERS)]
    chance = random.Random(number)
    broken = commit // 20 % OPS if commit % 20 < 5 else None

    def result(i, dtype):
        tier = "wrong" if i == broken else "eager" if i % 5 == 0 else "fused"
        made = op(f"op_{i}", tier, round(chance.uniform(0.1, 0.11), 4), dtype=dtype, runner=runner)
        made["outputs"] = dict.fromkeys(["y", "grad_x", "grad_weight"], made["outputs"]["y"])
        if (i, dtype, commit % 20) == (commit // 20 % OPS, "bf16", 5):
            made["rechecked"] = [recheck(f"op_{i}")]
        return made | {"blocks": True} if i == broken else made

    results = [result(i, dtype) for i in range(OPS) for dtype in DTYPES]
    results += [
        model(f"model_{i}", drift=chance.uniform(1.1, 1.2), dtype=dtype, variant=v, runner=runner)
        for i in range(MODELS)
        for dtype in DTYPES[:2]
        for v in ("logits", "fused_loss")
    ]
    findings = (
        []
        if broken is None
        else [finding(f"op_{broken}", runner=runner, case=case(f"op_{broken}"))]
    )
    made = report(commit, results, findings, f"2.{commit // 250}", id=f"{commit}-{runner}")
    made |= {"exit_status": len(findings), "gate": {"summary": "", "obstacles": []}}
    return json.dumps(made, separators=(",", ":")).encode()


def count_runs(project):
    """By bisection, since a list has 10,000 at most."""
    low, high = 0, 1 << 24
    while low < high:
        middle = (low + high) // 2
        if project.get(f"runs?limit=1&offset={middle}")["main"]:
            low = middle + 1
        else:
            high = middle
    return low


def fill(project, first, end):
    """A project's posts take turns, so the posters make their next reports meanwhile."""
    with ThreadPoolExecutor(len(RUNNERS)) as posters:
        answers = posters.map(lambda n: project.send(make_report(n)), range(first, end))
        for done, answer in enumerate(answers, first + 1):
            assert answer.status in (200, 201), answer.text
            if done % 100 == 0:
                print(f"  {done:,} of {end:,} runs", end="\r", file=sys.stderr)


def ingestion_rate(project, first):
    """Results a second, from four posters. Making the reports is not timed."""
    bodies = [make_report(n) for n in range(first, first + MEASURED_RUNS)]
    with ThreadPoolExecutor(len(RUNNERS)) as posters:
        began = time.perf_counter()
        answers = list(posters.map(project.send, bodies))
        seconds = time.perf_counter() - began
    assert all(answer.status in (200, 201) for answer in answers), answers[0].text
    return MEASURED_RUNS * RESULTS / seconds


def copy_rate(data):
    """Rows a second that PostgreSQL takes at best, a transaction for each run."""
    rows = "".join(f"{i}\t0.1\n" for i in range(RESULTS))
    script = (
        "CREATE TABLE bare (run serial, series integer, score real, PRIMARY KEY (series, run));"
    )
    script += f"COPY bare (series, score) FROM STDIN;\n{rows}\\.\n" * MEASURED_RUNS
    folder = os.open(data / "postgres" / "cluster", os.O_PATH)
    command = ["psql", "-Xq", "-vON_ERROR_STOP=1", f"-h/proc/self/fd/{folder}", "-Uulpgate"]
    began = time.perf_counter()
    subprocess.run(
        [*command, "-p5432", "postgres"],
        input=f"{script}DROP TABLE bare;".encode(),
        pass_fds=[folder],
        check=True,
    )
    os.close(folder)
    return MEASURED_RUNS * RESULTS / (time.perf_counter() - began)


def p95(server, paths):
    times = []
    for path in paths:
        began = time.perf_counter()
        assert server.request(path).status == 200
        times.append(1000 * (time.perf_counter() - began))
    return statistics.quantiles(times, n=20)[-1]


def processor_seconds(pid):
    """Of a process and all below it, those that have ended included."""
    try:
        ticks = Path(f"/proc/{pid}/stat").read_text().rsplit(") ", 1)[1].split()[11:15]
    except OSError:  # it has just ended, as autovacuum's workers do
        return 0
    own = sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK")
    return own + sum(map(processor_seconds, children_of(pid)))


def peak_mebibytes(pid):
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.split("VmHWM:")[1].split()[0]) / 1024


def measure(server, data, runs):
    project = server.project("bench")
    stored = count_runs(project)
    if stored < runs - MEASURED_RUNS:
        fill(project, stored, runs - MEASURED_RUNS)
        stored = runs - MEASURED_RUNS
    spent = processor_seconds(server.process.pid)
    rate = ingestion_rate(project, stored)
    each = (processor_seconds(server.process.pid) - spent) / MEASURED_RUNS
    cells = project.get("overview")["series"]
    print(f"{(stored + MEASURED_RUNS) * RESULTS:,} results in {len(cells):,} series")
    print(f"{'':22}{'measured':>20}{'goal':>8}{'processor ms':>14}  against the baseline")

    def show(name, value, unit, processor="", ratio=""):
        met = value > GOALS[unit] if unit == "results/s" else value < GOALS[unit]
        figures = f"{value:10,.0f} {unit:9}{GOALS[unit]:8,}{processor:>14}"
        print(f"{name:22}{figures}  {ratio}{'' if met else '  MISSED'}")
        return met

    ratio = f"{rate / copy_rate(data):.3f} of bare COPY's rate"
    met = [show("ingestion", rate, "results/s", f"{1000 * each:.0f} a run", ratio)]
    floor = p95(server, ["/healthz"] * REQUESTS)
    picked = random.Random(0).sample(cells, REQUESTS)
    for name, paths in {
        "overview, p95": ["/p/bench/"] * REQUESTS,
        "history page, p95": [f"/p/bench/series/{cell['id']}" for cell in picked],
    }.items():
        spent = processor_seconds(server.process.pid)
        time_taken = p95(server, paths)
        each = (processor_seconds(server.process.pid) - spent) / REQUESTS
        ratio = f"{time_taken / floor:.0f} times /healthz"
        met.append(show(name, time_taken, "ms", f"{1000 * each:.0f} a page", ratio))
    met.append(show("server's peak memory", peak_mebibytes(server.process.pid), "MiB"))
    return all(met)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=10000, help=f"of {RESULTS} results each")
    parser.add_argument("--data", type=Path, help="a data folder to keep; about 2 GB")
    arguments = parser.parse_args()
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[-2:])
    with tempfile.TemporaryDirectory() as temporary:
        data = arguments.data or Path(temporary)
        with Server("--data", data) as server:
            return 0 if measure(server, data, arguments.runs) else 1


if __name__ == "__main__":
    sys.exit(main())
