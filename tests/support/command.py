"""Runs the built `ulpgate` as a user would, in a folder of the test's own."""

import functools
import json
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("ULPGATE_BUILD", ROOT / "build")).resolve()
SOAK = bool(os.environ.get("ULPGATE_SOAK"))

EXAMPLE = BUILD / "examples" / "buggy_rms_norm.so"
FAULTY = BUILD / "tests" / "faulty.so"


@functools.cache
def has_gpu():
    import torch

    return torch.cuda.is_available()


def need_gpu():
    if not has_gpu():
        pytest.skip("no CUDA GPU")


@dataclass
class Run:
    status: int
    out: str
    err: str
    report: dict | None

    @property
    def findings(self):
        return self.report["findings"]

    @property
    def tiers(self):
        """By op and dtype, of the results that were not skipped."""
        results = self.report["results"]
        return {(r["name"], r["dtype"]): r["tier"] for r in results if r["status"] != "skipped"}

    def total(self, key):
        return sum(result[key] for result in self.report["results"])

    def __repr__(self):
        return f"exit status {self.status}\n{self.out}{self.err}"


class Ulpgate:
    """Calling it runs a command. Keywords are added to the environment."""

    def __init__(self, folder, build=BUILD):
        self.folder, self.build = Path(folder), build
        self.report_path = self.folder / "report.json"

    def start(self, *words, **environment):
        self.report_path.unlink(missing_ok=True)
        words = [str(word) for word in words]
        if words[:1] in (["fuzz"], ["replay"], ["converge"], ["ci"]) and "--json" not in words:
            words[1:1] = ["--json", str(self.report_path)]
        return subprocess.Popen(
            [self.build / "ulpgate", *words],
            cwd=self.folder,
            env=self.environment(**environment),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            errors="replace",
        )

    def finish(self, process):
        try:
            out, err = process.communicate(timeout=3600 if SOAK else 600)
        finally:
            process.kill()
        report = json.loads(self.report_path.read_text()) if self.report_path.exists() else None
        return Run(process.returncode, out, err, report)

    def __call__(self, *words, **environment):
        return self.finish(self.start(*words, **environment))

    @staticmethod
    def environment(**added):
        python = {"ULPGATE_PYTHON": sys.executable}
        return os.environ | python | {name: str(value) for name, value in added.items()}

    def reproduce(self, finding, **environment):
        """Runs the command that the finding gives, with no ulpgate to import."""
        done = subprocess.run(
            finding["reproduce"],
            shell=True,
            cwd=self.folder,
            env=self.environment(**{"PYTHONPATH": ""} | environment),
            capture_output=True,
            text=True,
            timeout=600,
            check=False,
        )
        return Run(done.returncode, done.stdout, done.stderr, None)

    def write_case(self, name="case.json", **fields):
        case = {"format": 1, "op": "swiglu", "dtype": "fp32", "sizes": {"rows": 2, "width": 8}}
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(case | fields))
        return path

    def corpus(self, folder=".ulpgate/corpus"):
        return sorted(path.name for path in (self.folder / folder).rglob("*.json"))
