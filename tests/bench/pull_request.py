"""The pull-request job for the liger adapter, from a cold Triton cache.

    pull_request.py                        the newest release against itself: it must pass in 90 s
    pull_request.py --old 0.6.2 --new 0.6.3 --expect cross_entropy

The old release is accepted, and the new one is then a pull request with that as its base. The job
has the default configuration, and the base's runs are part of it. Without a GPU the kernels are
interpreted, and only the verdict counts: name a few --ops. Exits with 1 if a goal is missed.
"""

import argparse
import json
import shutil
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from support import releases
from support.command import Ulpgate

GOAL = 90  # seconds
NEWEST = releases.NEWEST["liger-kernel"]


def check_out(folder, version, ops, **keys):
    """A project whose `site` is that release."""
    folder.mkdir()
    (folder / "site").symlink_to(releases.install("liger-kernel", version))
    runner = {"environment": {"PYTHONPATH": "site"}}
    configuration = {"targets": ["liger"], "runners": {"gpu": runner}, "ops": ops} | keys
    (folder / "ulpgate.yaml").write_text(json.dumps(configuration))  # JSON is YAML
    return Ulpgate(folder)


def run_cold(project, kept, name, *words):
    process = project.start("ci", *words, TRITON_CACHE_DIR=project.folder / "triton")
    with open(kept / f"{name}.log", "w", buffering=1) as log:
        log.writelines(process.stderr)
        run = project.finish(process)
        log.write(run.out)
    (kept / f"{name}.json").write_text(json.dumps(run.report))
    return run


def accept(base, kept):
    first = run_cold(base, kept, "first")
    accepted = base("accept", kept / "first.json", "--reason", "as released")
    if accepted.status:
        sys.exit(f"{first}\n{accepted}")
    print(f"first run: {first.report['seconds']:.0f} s, {len(first.findings)} findings")
    shutil.copy(base.folder / "ulpgate.lock", kept)


def measure(arguments, folder, kept):
    base = check_out(folder / "base", arguments.old, arguments.ops, fuzz_time=0)
    change = check_out(folder / "change", arguments.new, arguments.ops)
    if arguments.ledger:
        shutil.copy(arguments.ledger, base.folder / "ulpgate.lock")
    elif not arguments.no_ledger:
        accept(base, kept)
    if not arguments.no_ledger:
        shutil.copy(base.folder / "ulpgate.lock", change.folder)
    run = run_cold(change, kept, "pull_request", "--base", base.folder, "--time", arguments.time)
    print(f"ci: exit status {run.status} after {run.report.get('seconds')} s", flush=True)
    if arguments.no_ledger:
        print(change("accept", kept / "pull_request.json", "--reason", "as released").out[-200:])
    gate = change("gate", kept / "pull_request.json", "--json", change.report_path)
    print(gate.out + gate.err)
    environment, seconds = run.report["environment"], run.report["seconds"]
    ops = {result["name"] for result in run.report["results"] if result["status"] == "judged"}
    print(f"{len(ops)} ops, {run.total('cases'):,} cases on {environment['device']}: {seconds} s")
    blocked = {c.get("name") for c in gate.report["changes"] if c["blocks"] and "finding" in c}
    right = arguments.expect in blocked if arguments.expect else run.status == gate.status == 0
    return right and (seconds <= GOAL or environment["interpreter"] == "yes")


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--old", default=NEWEST)
    parser.add_argument("--new", default=NEWEST)
    parser.add_argument("--ops", nargs="+", help="default: all")
    parser.add_argument("--expect", metavar="OP", help="a finding in this op must block")
    parser.add_argument("--keep", type=Path, help="a folder for the reports, logs and ledger")
    parser.add_argument("--ledger", type=Path, help="of the old release, from an earlier --keep")
    parser.add_argument(
        "--no-ledger", action="store_true", help="the job then shrinks every finding too"
    )
    parser.add_argument("--time", type=float, default=60, help="seconds of fuzzing")
    arguments = parser.parse_args()
    if not arguments.ops and not shutil.which("nvidia-smi"):
        print("skipped: there is no NVIDIA GPU, and interpreting every op would take hours")
        return 0
    with tempfile.TemporaryDirectory() as folder:
        kept = (arguments.keep or Path(folder)).resolve()
        kept.mkdir(parents=True, exist_ok=True)
        return 0 if measure(arguments, Path(folder), kept) else 1


if __name__ == "__main__":
    sys.exit(main())
