"""What an earlier release stored still opens, and a plug-in built against its header still loads.

Each numbered folder here was written by make_samples.py, and is never changed.
"""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from support.command import BUILD, EXAMPLE
from support.dashboard import Postgres, Project, Server
from support.library import Library

RELEASES = sorted(path for path in Path(__file__).parent.iterdir() if path.name.isdigit())
WITH_PYTHON = [path for path in RELEASES if (path / "python").exists()]


@pytest.fixture(params=RELEASES, ids=lambda path: path.name)
def samples(request):
    return request.param


def test_plug_in_built_against_its_header_loads_and_runs_its_cases(ulpgate, samples):
    compiler = [
        "cc",
        "-O1",
        "-shared",
        "-fPIC",
        "-I",
        samples / "plugin",
        samples / "plugin/own_op.c",
    ]
    for name, flags, status in [("right.so", [], 0), ("wrong.so", ["-DWITH_BUG"], 1)]:
        subprocess.run([*compiler, *flags, "-o", ulpgate.folder / name, "-lm"], check=True)
        run = ulpgate("fuzz", "--target", f"./{name}", "--runs", 300, "--seed", 1)
        assert run.status == status, run
    run = ulpgate("replay", samples / "cases/own_op.json", "--target", "./right.so")
    assert run.status == 0 and run.total("cases") == 1, run


def test_cases_run(ulpgate, samples):
    run = ulpgate("replay", samples / "cases", "--target", "cpu")
    assert run.status == 0 and run.total("cases") == 2, run
    assert {result["name"] for result in run.report["results"]} > {"moe", "swish_bias"}


def test_finding_is_explained_and_fails_with_the_same_numbers(ulpgate, samples):
    stored = json.loads((samples / "finding.json").read_text())
    assert stored["fails_when"] in ulpgate("explain", samples / "finding.json").out
    (again,) = ulpgate("replay", samples / "finding.json", "--target", EXAMPLE).findings
    worst, was = again["evidence"]["worst"][0], stored["evidence"]["worst"][0]
    assert (worst["got"], worst["exact"]) == pytest.approx((was["got"], was["exact"]))


@pytest.mark.parametrize("samples", WITH_PYTHON, ids=lambda path: path.name)
def test_quantised_case_runs_and_a_finding_against_a_reference_still_fails(ulpgate, samples):
    run = ulpgate("replay", samples / "quantised.json", "--target", "cpu")
    assert run.status == 0 and run.total("cases") == 1, run
    shutil.copytree(samples / "python", ulpgate.folder, dirs_exist_ok=True)
    (again,) = ulpgate("replay", "finding.json", "--target", "mine.py", "--device", "cpu").findings
    assert (again["name"], again["kind"], again["tier"]) == ("running_sum", "value", "wrong")
    script = [sys.executable, ulpgate.folder / "repro.py"]
    done = subprocess.run(script, capture_output=True, text=True, check=False)
    assert done.returncode == 1 and "y is wrong in 9" in done.stdout, done


@pytest.mark.parametrize("samples", WITH_PYTHON, ids=lambda path: path.name)
def test_each_finding_of_one_cause_is_accepted_and_gated(ulpgate, samples):
    report = samples / "python/fuzz_report.json"
    assert ulpgate("accept", report, "--reason", "known").status == 0
    waivers = json.loads((ulpgate.folder / "ulpgate.lock").read_text())["findings"]
    assert {waiver["name"] for waiver in waivers} == {"running_sum", "geglu", "swiglu"}
    assert ulpgate("gate", report).status == 0


def test_model_finding_replays_with_its_values(ulpgate, samples):
    bug = {"BUG": "halved_weight_gradient", "KERNELS": BUILD / "lib/ulpgate/cpu.so"}
    planted = BUILD / "tests/ci/converge/native/planted.so"
    assert ulpgate("replay", samples / "model_finding", "--target", planted, **bug).status == 1
    assert ulpgate("replay", samples / "model_finding", "--target", "cpu").status == 0


def test_configuration_and_ledger_still_gate(ulpgate, tmp_path, samples):
    library = Library.create(tmp_path / "library", DROPS_TAIL=1)
    for name in ("ulpgate.yaml", "ulpgate.lock"):
        shutil.copy(samples / name, library.folder)
        shutil.copy(samples / name, ulpgate.folder)
    # Outside the checkout, whose sources are today's and not those that the report measured.
    stored = ulpgate("gate", samples / "report.json", "--json", ulpgate.report_path)
    assert stored.status == 0 and "known" in {c["kind"] for c in stored.report["changes"]}, stored
    library.commit("Break SwiGLU", DROPS_TAIL=1, WRONG_ABOVE=0)
    library.ci()
    blocked = [c for c in library.gate().report["changes"] if c["blocks"]]
    assert "swiglu" in {change.get("name") for change in blocked}


def test_database_and_its_dump_open_whole(ulpgate, samples):
    def contents(project):
        series = {(s["name"], s["dtype"], s["tier"]) for s in project.get("overview")["series"]}
        runs = sum(map(len, project.get("runs").values()))
        return series, runs, len(project.get("findings")["findings"])

    postgres = Postgres()
    try:
        url = postgres.create("restored")
        restore = [postgres.programs / "psql", "-Xq", "-vON_ERROR_STOP=1", url]
        subprocess.run([*restore, "-f", samples / "database.sql"], check=True, capture_output=True)
        with Server("--database", url) as server:
            old = Project(server, "samples", (samples / "database_token.txt").read_text().strip())
            new = server.project("loaded")
            posted = ulpgate(
                "post", samples / "dump/samples", "--server", server.url, ULPGATE_TOKEN=new.token
            )
            assert posted.status == 0, posted
            series, runs, findings = contents(old)
            assert ("rms_norm", "fp32", "wrong") in series and runs == 2 and findings
            if samples in WITH_PYTHON:
                names = {found["name"] for found in old.get("findings")["findings"]}
                assert names > {"running_sum", "geglu", "swiglu", "solution"}
            assert contents(new) == (series, runs, findings)
            old.post(json.loads((samples / "fuzz_report.json").read_text()))
    finally:
        postgres.close()
