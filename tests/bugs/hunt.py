"""Fuzzes releases of liger-kernel from nothing, and prints the time to find each known bug.

Exits with 1 if a bug is missed, its trigger does not show it, or its fixed release is not clear.
"""

import argparse
import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from bugs.table import BUGS
from support.command import BUILD, Ulpgate, has_gpu
from support.releases import NEWEST, RELEASES, install

PACKAGE = "liger-kernel"
SECONDS, HUGE_SECONDS = 60, 300


@dataclass
class Result:
    trigger: str
    found: str = "-"
    later: str = "-"
    remark: str = ""
    ok: bool = False


def later_release(bug):
    return bug.fixed or NEWEST[PACKAGE]


def environment(release):
    folders = [str(install(PACKAGE, release)), os.environ.get("PYTHONPATH")]
    python = os.environ.get("ULPGATE_PYTHON", sys.executable)
    return {"PYTHONPATH": os.pathsep.join(filter(None, folders)), "ULPGATE_PYTHON": python}


def replay(ulpgate, bug, path, release):
    """Whether the case shows the bug in that release, and what else it shows."""
    run = ulpgate("replay", path, "--target", "liger", **environment(release))
    if not run.report or not (run.findings or run.total("cases")):
        raise RuntimeError(f"the case did not run on {release}: {run}")
    others = [f for f in run.findings if not bug.shown_by(f)]
    return len(others) < len(run.findings), others


def confirm(ulpgate, bug):
    path = ulpgate.write_case("trigger.json", op=bug.op, **bug.trigger)
    return replay(ulpgate, bug, path, bug.release)


def stored_findings(ulpgate):
    paths = ulpgate.folder.glob(".ulpgate/findings/*/finding.json")
    return [json.loads(path.read_text()) for path in paths]


def search(ulpgate, bug, *limits):
    """Fuzzes from no corpus and no seeds until the bug is found. Gives its finding, and all."""
    words = ["fuzz", bug.op, "--target", "liger", "--seeds", "none", *limits]
    process = ulpgate.start(*words, *["--huge"] * bug.huge, **environment(bug.release))
    found = None
    while not found and process.poll() is None:
        try:
            process.communicate(timeout=0.25)
        except subprocess.TimeoutExpired:
            found = next(filter(bug.is_found_by, stored_findings(ulpgate)), None)
    if found:
        process.send_signal(signal.SIGINT)
    run = ulpgate.finish(process)
    (ulpgate.folder / "fuzz.log").write_text(repr(run))
    findings = stored_findings(ulpgate)
    if not findings and run.status not in (0, 1):
        raise RuntimeError(f"the fuzzer failed: {run}")
    return found or next(filter(bug.is_found_by, findings), None), findings


def describe(findings):
    return "; ".join(
        f"{f['tier']} {f['kind']} {f['tensor'] or f.get('message', '').splitlines()[0]}"
        + (f" when {f['fails_when']}" if "fails_when" in f else "")
        for f in findings
    )


def hunt(bug, folder, seed, jobs=None, seconds=None):
    folder.mkdir(parents=True)
    ulpgate = Ulpgate(folder)
    shown, others = confirm(ulpgate, bug)
    if not shown:
        return Result("NOT SHOWN", remark=describe(others))
    seconds = seconds or (HUGE_SECONDS if bug.huge else SECONDS)
    workers = ["--jobs", jobs] if jobs else []
    finding, findings = search(ulpgate, bug, "--time", seconds, "--seed", seed, *workers)
    if not finding:
        return Result("shown", "MISSED", remark=describe(findings))
    path = ulpgate.write_case("found.json", **finding["case"])
    remains, others = replay(ulpgate, bug, path, later_release(bug))
    state = "clear" if not remains else "NOT CLEAR" if bug.fixed else "has it"
    in_time = finding["seconds"] <= seconds
    return Result(
        "shown",
        f"{finding['seconds']:.1f} s" + ("" if in_time else " LATE"),
        f"{later_release(bug)} {state}",
        f"there, that case shows another fault: {describe(others)}" if others else "",
        ok=in_time and not (remains and bug.fixed),
    )


def parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("bugs", nargs="*", metavar="BUG", help=f"default all: {', '.join(BUGS)}")
    add("--parallel", type=int, default=1, metavar="N", help="bugs to hunt at a time")
    add("--jobs", type=int, metavar="N", help="workers of each fuzzer; default: the fuzzer's")
    add("--seed", type=int, default=1, metavar="N")
    add("--time", type=int, metavar="S", help=f"default {SECONDS}; huge bugs {HUGE_SECONDS}")
    add("--only", choices=("huge", "not-huge"), help="huge bugs need a GPU")
    add("--keep", type=Path, metavar="DIR", help="a new folder for the findings and logs")
    add("--install", action="store_true", help=f"only install, into {RELEASES}, for offline use")
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.bugs if name not in BUGS]:
        parser.error(f"no bug is named {unknown[0]}; --help lists them")
    if min(arguments.parallel, arguments.jobs or 1, arguments.time or 1) < 1:
        parser.error("--parallel, --jobs and --time must be at least 1")
    if arguments.keep and arguments.keep.exists():
        parser.error(f"{arguments.keep} exists, and a hunt starts from nothing")
    if not arguments.install and not (BUILD / "ulpgate").exists():
        parser.error(f"there is no {BUILD / 'ulpgate'}: run ./dev build, or set ULPGATE_BUILD")
    return arguments


def main():
    arguments = parse_arguments()
    bugs = [
        bug
        for bug in map(BUGS.get, dict.fromkeys(arguments.bugs or BUGS))
        if arguments.only in (None, "huge" if bug.huge else "not-huge")
    ]
    for release in sorted({r for bug in bugs for r in (bug.release, later_release(bug))}):
        install(PACKAGE, release)
    if arguments.install:
        install("unsloth", NEWEST["unsloth"])
        for cache in list(RELEASES.rglob("__pycache__")):
            shutil.rmtree(cache, ignore_errors=True)
        print(f"installed in {RELEASES}")
        return 0

    gpu = has_gpu()

    def attempt(bug):
        if bug.huge and not gpu:
            return Result("skipped", remark="needs a GPU", ok=True)
        try:
            return hunt(bug, root / bug.name, arguments.seed, arguments.jobs, arguments.time)
        except RuntimeError as error:
            return Result("ERROR", remark=str(error))

    row = "{:34} {:8} {:10} {:12} {}".format
    print(f"{PACKAGE} on {'a GPU' if gpu else 'the interpreter'}, seed {arguments.seed}")
    print(row("bug", "release", "trigger", "found in", "later release"), flush=True)
    results = []
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(arguments.parallel) as pool:
        root = (arguments.keep or Path(scratch)).absolute()
        for bug, result in zip(bugs, pool.map(attempt, bugs), strict=True):
            results.append(result)
            line = row(bug.name, bug.release, result.trigger, result.found, result.later)
            print(line + (f"\n    {result.remark}" if result.remark else ""), flush=True)
    skipped = sum(result.trigger == "skipped" for result in results)
    failed = sum(not result.ok for result in results)
    print(f"{len(results) - skipped - failed} found, {failed} failed, {skipped} skipped")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
