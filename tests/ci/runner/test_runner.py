"""Jobs: their report, their deaths, resuming, shards and Slurm."""

import json
import shutil
import signal
from xml.etree import ElementTree

import pytest
from support.command import EXAMPLE, ROOT
from support.library import TARGET, changes, kinds
from support.slurm import Slurm


def outcome(*reports):
    """All that does not depend on where or when it ran."""
    results = sorted((r for report in reports for r in report["results"]), key=json.dumps)
    return results, sorted(f["summary"] for report in reports for f in report["findings"])


def forget(library):
    shutil.rmtree(library.folder / ".ulpgate")


def test_the_report_says_which_commit_and_environment(library):
    parent = library.git("rev-parse", "HEAD")
    library.git("switch", "--quiet", "--create", "faster")
    head = library.commit("Be faster")
    report = library.ci().report
    run = report["run"]
    assert (run["commit"], run["subject"], run["parents"]) == (head, "Be faster", [parent])
    assert (run["branch"], run["default_branch"], run["depth"]) == ("faster", "main", 3)
    assert run["ancestors"][0] == parent and not run["dirty"] and run["pull_request"] is None
    [environment] = report["environments"]
    assert report["judged_by"] == "cpu"
    assert environment.keys() >= {"device", "compiler", "target_version", "blas", "ulpgate"}
    assert all(result["accepted"] == {"tier": "fused"} for result in report["results"])

    (library.folder / "kernels.c").write_text((library.folder / "kernels.c").read_text() + "\n")
    actions = {"GITHUB_REF": "refs/pull/12/merge", "GITHUB_HEAD_REF": "theirs"}
    actions |= {"GITHUB_REPOSITORY": "example/kernels", "GITHUB_RUN_ID": 99}
    done = library.ci(**actions, GITHUB_TOKEN="ghs_secret")
    run = done.report["run"]
    assert (run["pull_request"], run["branch"], run["dirty"]) == (12, "theirs", True)
    assert run["url"] == "https://github.com/example/kernels/actions/runs/99"
    assert "ghs_secret" not in json.dumps(done.report) + done.out + done.err


@pytest.mark.parametrize(
    ("trigger", "owner", "branch", "number"),
    [
        ("pull_request", "example", "faster", 12),
        ("pull_request", "fork", "fork:main", None),
        ("push", "example", "main", None),
        (None, None, "(unmerged)", None),
    ],
)
def test_a_job_of_main_that_checks_out_other_code_says_so(library, trigger, owner, branch, number):
    main = library.git("rev-parse", "HEAD")
    library.git("switch", "--quiet", "--detach")
    library.configure(ops="swiglu", fuzz_runs=1)
    library.commit("Be faster")
    cause = {"event": trigger, "head_branch": branch.split(":")[-1]}
    cause |= {"head_repository": {"full_name": f"{owner}/kernels"}}
    cause |= {"pull_requests": [{"number": number}] * bool(number)}
    (event := library.folder / "event.json").write_text(
        json.dumps({"workflow_run": trigger and cause})
    )
    actions = {"GITHUB_REF_NAME": "main", "GITHUB_SHA": main, "GITHUB_EVENT_PATH": event}
    run = library.ci(**actions, GITHUB_REPOSITORY="example/kernels").report["run"]
    assert (run["branch"], run["pull_request"]) == (branch, number)


def test_attempts_of_a_run_in_ci_share_a_seed(library):
    library.configure(ops="swiglu", fuzz_runs=1)
    runs = [library("ci", GITHUB_RUN_ID=run, GITHUB_RUN_ATTEMPT=n) for n, run in enumerate("778")]
    assert runs[0].report["seed"] == runs[1].report["seed"] != runs[2].report["seed"]


def test_a_timed_run_fuzzes_and_grows_the_corpus(library):
    forget(library)
    library.edit("ulpgate.lock", lambda ledger: ledger.pop("effort"))  # which a slow run would miss
    library.configure(fuzz_runs=None, fuzz_time=0)
    pinned = library.ci().total("cases")
    assert pinned == len(library.ledger["cases"]) and library.corpus() == []
    assert library.ci("--time", 0.5).status == 0
    assert library.ci().total("cases") == pinned + len(library.corpus()) > pinned


@pytest.mark.parametrize("jobs", [1, 2], ids=["in a queue", "side by side"])
def test_a_job_that_hangs_loses_no_other_result(library, tmp_path, jobs):
    only_pinned = {"fuzz_runs": None, "fuzz_time": 0, "replay_time": 0}
    library.edit("ulpgate.lock", lambda ledger: ledger.pop("effort"))
    library.configure(job_timeout=10, call_timeout=1000, targets=["./kernels.so"], **only_pinned)
    run = library.ci("--jobs", jobs, STALL_WHILE=tmp_path)
    assert run.status == 3, run
    statuses = {(result["name"], result["status"]) for result in run.report["results"]}
    assert statuses == {("rms_norm", "error"), ("swiglu", "judged")}
    [change] = changes(library.gate())
    assert change["kind"] == "error" and "did not end within" in change["message"]
    assert "only a run that finished" in library.accept("--reason", "anyway").err


def test_a_queued_job_is_told_as_it_ends(library):
    width = library.ledger["cases"][library.entry("swiglu", "fp32")["cases"][0]]["sizes"]["width"]
    library.configure(job_timeout=60)
    library.commit("Stall in the second job", COMPILES_FOR_EVER_AT=width)
    process = library.start("ci", "--jobs", 1)
    assert any("replay rms_norm" in line for line in process.stderr)
    process.terminate()
    assert "replay swiglu" not in process.stderr.read() and library.finish(process).status == 3


def test_pinning_stops_when_compiling_has_taken_its_time(fresh):
    only_pins = {"fuzz_runs": None, "fuzz_time": 0, "replay_time": 0, "pin_time": 2}
    fresh.configure(ops="swiglu", dtypes="bf16", **only_pins)
    fresh.adopt()
    widths = sorted(case["sizes"]["width"] for case in fresh.ledger["cases"].values())
    fresh.ledger_path.unlink()
    fresh.commit("Unroll", COMPILES_FOR_EVER_AT=widths[-1])
    [result] = fresh.adopt().report["results"]
    assert result["tier"] == "fused" and "given up after compiling" in result["declined_reason"]
    assert 2 <= len(fresh.ledger["cases"]) < len(widths)
    assert widths[-1] not in [case["sizes"]["width"] for case in fresh.ledger["cases"].values()]


def test_a_target_that_does_not_build_or_load_loses_no_other(library):
    unbuilt = {"target": "./other.so", "build": "echo no compiler >&2; false"}
    library.configure(targets=[unbuilt, TARGET, "./absent.py"])
    run = library.ci()
    assert run.status == 3 and len(run.tiers) == 4, run
    decided = library.gate()
    assert kinds(decided) == {"error"} and "no compiler" in decided.out and "absent" in decided.out


def test_each_series_of_a_target_that_does_not_build_is_an_error(library):
    library.configure(targets=[TARGET | {"build": 'test -z "$BROKEN"'}])
    library.ci("--shard", "1/2", name="1.json")
    library.ci("--shard", "2/2", name="2.json", BROKEN=1)
    assert kinds(library.gate(reports=["1.json", "2.json"])) == {"error"}

    run = library.ci(BROKEN=1)
    assert run.status == 3 and [r["status"] for r in run.report["results"]] == ["error"] * 4
    assert "build failed" in run.report["results"][0]["reason"]
    decided = library.gate()
    assert len(changes(decided)) == 1 and all(row["blocks"] for row in decided.report["results"])
    junit = ElementTree.parse(library.folder / ".ulpgate/junit.xml").getroot()
    assert (junit.get("tests"), junit.get("errors")) == ("4", "4")


@pytest.mark.parametrize(
    "how", [signal.SIGKILL, pytest.param(signal.SIGTERM, marks=pytest.mark.soak)]
)
def test_an_interrupted_run_resumes(library, tmp_path, how):
    forget(library)
    library.configure(call_timeout=1000)
    (stall := tmp_path / "stall").touch()
    process = library.start("ci", "--jobs", 2, STALL_WHILE=stall)
    assert any("replay swiglu" in line for line in process.stderr)
    assert "another ulpgate ci is running" in library("ci", "--json", "second.json").err
    process.send_signal(how)
    assert library.finish(process).status in (3, -signal.SIGKILL)

    stall.unlink()
    resumed = library("ci", "--jobs", 2, STALL_WHILE=stall)
    assert resumed.status == 0, resumed
    jobs = [(job["job"], job["name"]) for job in resumed.report["jobs"] if job.get("resumed")]
    assert jobs == [("replay", "swiglu")]
    forget(library)
    whole = library.ci("--seed", resumed.report["seed"])
    assert outcome(whole.report) == outcome(resumed.report)
    again = library.ci("--seed", resumed.report["seed"])
    assert not any(job.get("resumed") for job in again.report["jobs"])


@pytest.mark.soak
def test_a_run_of_other_code_does_not_resume(library, tmp_path):
    library.configure(call_timeout=1000)
    process = library.start("ci", "--jobs", 2, STALL_WHILE=tmp_path)
    assert any("replay swiglu" in line for line in process.stderr)
    process.terminate()
    library.finish(process)
    library.commit("A fault", DROPS_TAIL=1)
    assert library("ci", "--jobs", 2).status == 1


def test_a_killed_run_leaves_no_earlier_report_and_resumes_no_other_python(library, tmp_path):
    library.configure(call_timeout=1000)
    (stall := tmp_path / "stall").touch()
    (untracked := library.folder / "helper.py").write_text("SCALE = 1")
    process = library.start("ci", "--jobs", 2, "--json", "last.json", STALL_WHILE=stall)
    assert any("replay swiglu" in line for line in process.stderr)
    process.kill()
    library.finish(process)
    assert library.gate().status == 2 and not (library.folder / ".ulpgate/junit.xml").exists()
    untracked.write_text("SCALE = 10")
    assert not any(job.get("resumed") for job in library("ci", "--jobs", 2).report["jobs"])


def test_shards_together_equal_one_machine_and_each_is_needed(library):
    library.commit("A fault", WRONG_ABOVE=100)
    forget(library)
    whole = library.ci("--jobs", 1).report
    reports = [f"shard-{shard}.json" for shard in (1, 2, 3)]
    parts = []
    for shard, name in enumerate(reports, 1):
        forget(library)
        parts.append(library.ci("--shard", f"{shard}/3", name=name).report)
    assert outcome(*parts) == outcome(whole) and whole["findings"]
    assert sorted(part["exit_status"] for part in parts) == [0, 0, 1]
    assert len({part["run"]["id"] for part in parts}) == 1
    assert library.gate(reports=reports).out == library.gate().out

    assert library.accept("--reason", "for now", reports=reports[1:2]).status == 0
    assert len(library.ledger["series"]) == 4 and library.gate(reports=reports).status == 0
    for lost in range(3):
        [change] = changes(library.gate(reports=reports[:lost] + reports[lost + 1 :]))
        assert change["kind"] == "missing" and f"{lost + 1}/3" in change["message"]


def test_slurm_equals_one_machine(library):
    library.configure(runners={"local": {"slurm": {"partition": "gpu", "gpus": 1}}})
    base = library.checkout("main")
    library.commit("A fault", WRONG_ABOVE=100)
    forget(library)
    here = library.ci("--base", base)
    forget(library)
    with Slurm() as slurm:
        there = library.ci("--base", base, "--executor", "slurm", **slurm.environment)
    assert there.status == here.status == 1, there
    assert outcome(there.report) == outcome(here.report)


def test_the_base_imports_its_own_python(library):
    for folder in ("src", "python"):
        (library.folder / folder).mkdir()
        (library.folder / folder / "kernels.py").touch()
    build = {"build": 'echo "$PYTHONPATH" > searched; echo "$TORCH_EXTENSIONS_DIR" > compiled'}
    library.configure(targets=[TARGET | build], fuzz_runs=1)
    library.commit("Add Python")
    base = library.checkout("main")
    library.ci("--base", base, PYTHONPATH=f"{library.folder}/python:/elsewhere")
    for folder in (library.folder, base):
        searched = (folder / "searched").read_text()
        assert searched == f"{folder}/src:{folder}:{folder}/python:/elsewhere\n"
    assert (base / "compiled").read_text().startswith(str(base))


def test_jobs_take_turns_on_the_gpus(library):
    build = {"build": 'echo "$CUDA_VISIBLE_DEVICES" >> used'}
    targets = [{"target": "./kernels.so", "name": name} | build for name in "abcd"]
    library.configure(targets=targets, ops="swiglu", dtypes="fp32", fuzz_runs=1)
    library.ci(CUDA_VISIBLE_DEVICES="3,5")
    assert sorted((library.folder / "used").read_text().split()) == ["3", "3", "5", "5"]


@pytest.mark.soak
def test_a_runners_environment_reaches_its_jobs_and_its_targets_are_its_own(library):
    runners = {"old": {"environment": {"BLAS_VERSION": 0.9}}, "new": {}}
    library.configure(targets=[TARGET, {"target": str(EXAMPLE), "runners": "new"}], runners=runners)
    [environment] = library.ci().report["environments"]
    assert (environment["runner"], environment["blas"]) == ("old", "0.9")
    both = library.ci(ULPGATE_RUNNER="old,new").report["environments"]
    assert [(e["target"], e["runner"]) for e in both] == [
        ("kernels", "old"),
        ("kernels", "new"),
        ("buggy_rms_norm", "new"),
    ]


def test_a_users_own_op_is_pinned_and_its_findings_are_known(fresh):
    source = (ROOT / "examples" / "c" / "own_op.c").read_text()
    broken = source.replace("return UG_DONE;", 'return ug_say(UG_FAILED, call->message, "no");', 1)
    shutil.copytree(ROOT / "oracle" / "include", fresh.folder / "include", dirs_exist_ok=True)
    (fresh.folder / "kernels.c").write_text(source)
    fresh.adopt()
    assert len(fresh.ledger["cases"]) >= 16 and "graphs" not in fresh.ledger_path.read_text()
    (fresh.folder / "kernels.c").write_text(broken)
    assert fresh.ci().status == 1 and kinds(fresh.gate()) == {"finding"}
    assert fresh.accept("--reason", "being rewritten").status == 0
    assert fresh.ci("--seed", 2).status == 0 and changes(fresh.gate(), "known")
