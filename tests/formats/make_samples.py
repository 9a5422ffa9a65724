"""Writes a sample of everything that this build stores, into a new folder beside this file.

    python tests/formats/make_samples.py 2

Run it when a format gets a new version. Samples that are there are never changed: the tests open
all of them, which is how later releases keep reading what earlier ones wrote. What an interrupted
`ci` or `verify` leaves has no sample, since only the same release takes it up.
"""

import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))
from support.command import BUILD, EXAMPLE, ROOT, Ulpgate
from support.dashboard import Postgres, Server
from support.library import Library

KERNELS = """import torch

import ulpgate


@ulpgate.kernel(reference=lambda x: x.cumsum(-1), example=(torch.ones(2, 8),), dtypes="fp32")
def running_sum(x):
    return x.cumsum(-1) * (2 if x.shape[-1] > 8 else 1)


@ulpgate.kernel("swiglu", dtypes="fp32")
@ulpgate.kernel("geglu", dtypes="fp32")
def gated(gate, up):
    raise ImportError("no module named fast_gates")
"""
PROBLEM = """import torch
class Model(torch.nn.Module):
    def forward(self, x):
        return x.softmax(-1)
def get_inputs():
    return [torch.randn(8, 64)]
def get_init_inputs():
    return []
"""
SOLUTION = """import torch
class ModelNew(torch.nn.Module):
    def forward(self, x):
        return x.exp() / x.exp().sum(-1, keepdim=True)
"""


def cases_and_findings(work, to):
    ulpgate = Ulpgate(work)
    for op in ("cross_entropy", "rope", "moe"):
        seed = min((BUILD / "lib/ulpgate/seeds" / op).iterdir(), key=lambda path: path.name)
        shutil.copy(seed, to / "cases" / f"{op}.json")
    for name, library in [("own_op", BUILD / "examples/own_op.so"), ("buggy", EXAMPLE)]:
        shutil.copy(library, work / f"{name}.so")
    ulpgate("fuzz", "--target", "./own_op.so", "--runs", 20, "--seed", 1, "--corpus", "own")
    shutil.copy(min((work / "own").rglob("*.json")), to / "cases/own_op.json")

    run = ulpgate("fuzz", "--target", "./buggy.so", "--dtype", "fp32", "--runs", 200, "--seed", 1)
    shutil.copy(ulpgate.report_path, to / "fuzz_report.json")
    shutil.copy(work / run.findings[0]["folder"] / "finding.json", to / "finding.json")

    shutil.copy(BUILD / "tests/ci/converge/native/planted.so", work)
    one = ("mini_llama3", "--variant", "logits", "--dtype", "bf16", "--target", "./planted.so")
    bug = {"BUG": "halved_weight_gradient", "KERNELS": BUILD / "lib/ulpgate/cpu.so"}
    folder = work / ulpgate("converge", *one, **bug).findings[0]["folder"]
    shutil.copy(ulpgate.report_path, to / "converge_report.json")
    for name in ("finding.json", "values.safetensors"):
        shutil.copy(folder / name, to / "model_finding" / name)


def python_files(work, to):
    """An op with a PyTorch reference, findings of one cause, a quantised case, and `verify`."""
    ulpgate = Ulpgate(work)
    for name, text in {"mine": KERNELS, "problem": PROBLEM, "solution": SOLUTION}.items():
        (work / f"{name}.py").write_text(text)
    shutil.copy(work / "mine.py", to / "python")
    run = ulpgate("fuzz", "--target", "mine.py", "--device", "cpu", "--runs", 60, "--seed", 1)
    shutil.copy(ulpgate.report_path, to / "python/fuzz_report.json")
    [own] = [found for found in run.findings if found["name"] == "running_sum"]
    for name in ("finding.json", "repro.py"):
        shutil.copy(work / own["folder"] / name, to / "python")
    shutil.copy(min((BUILD / "lib/ulpgate/seeds/fp8_scaled_mm").iterdir()), to / "quantised.json")
    words = ("verify", "problem.py", "solution.py", "--device", "cpu", "--seed", 1, "--json", "-")
    (to / "python/verify_report.json").write_text(ulpgate(*words).out)


def gate_files(work, to):
    library = Library.create(work / "library", DROPS_TAIL=1)
    library.configure(
        dtypes=["fp32"],
        fuzz_runs=60,
        models=["mini_llama3"],
        runners={"local": {"devices": "cpu", "jobs": 1, "environment": {"LANG": "C"}}},
    )
    library.adopt("--reason", "The tail is fixed in the next release")
    library.ci()
    shutil.copy(library.folder / "last.json", to / "report.json")
    for name in ("ulpgate.yaml", "ulpgate.lock"):
        shutil.copy(library.folder / name, to / name)


def database(to):
    postgres = Postgres()
    try:
        url = postgres.create("samples")
        with Server("--database", url) as server:
            project = server.project("samples")
            ci = json.loads((to / "report.json").read_text())
            project.post(ci)
            project.post(json.loads((to / "converge_report.json").read_text()))
            for path in sorted(to.glob("python/*_report.json")):
                project.post(json.loads(path.read_text()) | {"run": ci["run"]})
            server.command("export", to / "dump")
        dump = [postgres.programs / "pg_dump", "--no-owner", "--no-privileges", url]
        lines = subprocess.check_output(dump, text=True).splitlines(keepends=True)
        noise = ("--", "\n", "\\restrict", "\\unrestrict")
        (to / "database.sql").write_text("".join(x for x in lines if not x.startswith(noise)))
        (to / "database_token.txt").write_text(project.token + "\n")
    finally:
        postgres.close()


def main(name):
    to = Path(__file__).resolve().with_name(name)
    to.mkdir()
    for folder in ("cases", "model_finding", "python", "plugin/ulpgate"):
        (to / folder).mkdir(parents=True)
    for header in ("kernels/include/ulpgate/target.h", "oracle/include/ulpgate/op.h"):
        shutil.copy(ROOT / header, to / "plugin/ulpgate")
    shutil.copy(ROOT / "examples/c/own_op.c", to / "plugin")
    with tempfile.TemporaryDirectory() as work:
        cases_and_findings(Path(work), to)
        gate_files(Path(work), to)
        python_files(Path(work), to)
        places = {work: "/home/user", sys.prefix: "/opt/python", str(ROOT): "/opt/ulpgate"}
        for path in [*to.rglob("*.json"), *to.rglob("*.py")]:
            text = path.read_text()
            for ours, anyones in places.items():
                text = text.replace(ours, anyones)
            path.write_text(text)
    database(to)


if __name__ == "__main__":
    main(sys.argv[1])
