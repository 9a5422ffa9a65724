"""`ulpgate ci --executor slurm`, beside the same run on one machine."""

import json

import pytest
from support.command import EXAMPLE, Ulpgate

CONFIGURATION = {
    "targets": [
        {"target": "cpu", "ops": ["softmax", "swiglu"]},
        {"target": str(EXAMPLE), "build": "env >seen"},
    ],
    "runners": {"first": {"jobs": 2}, "second": {"slurm": {"partition": "gpu", "gpus": 1}}},
    "dtypes": ["fp32"],
    "fuzz_runs": 100,
}


def run_in(folder, *flags, **environment):
    folder.mkdir()
    (folder / "ulpgate.yaml").write_text(json.dumps(CONFIGURATION))
    return Ulpgate(folder)("ci", "--seed", 1, "--runner", "first,second", *flags, **environment)


@pytest.mark.soak
def test_the_merged_result_equals_a_single_machines(tmp_path, slurm):
    def findings(run):
        return [[f[key] for key in ("target", "runner", "id", "case")] for f in run.findings]

    def results(run):
        """How often a failing case runs again depends on the clock."""
        for trial in (t for r in run.report["results"] for t in r.get("trials", {}).values()):
            trial |= {
                key: sorted(trial[key]["tiers"]) for key in trial.keys() & {"rerun", "varied"}
            }
        return run.report["results"]

    here = run_in(tmp_path / "here")
    tokens = dict.fromkeys(["CI_JOB_TOKEN", "A_COPY"], "0nlyThisTestKnowsIt")
    there = run_in(tmp_path / "there", "--executor", "slurm", **slurm.environment, **tokens)
    seen = (tmp_path / "there" / "seen").read_text()
    assert "SLURM_JOB_ID" in seen and tokens["A_COPY"] not in seen
    assert there.status == here.status == 1, there
    assert results(there) == results(here)
    assert findings(there) == findings(here)
    assert {result["runner"] for result in there.report["results"]} == {"first", "second"}
    assert "gpu" in slurm("squeue", "--states=COMPLETED", "--format=%P")
    assert not slurm.tasks()


def test_a_run_says_why_it_waits_and_leaves_no_job_when_told_to_end(ulpgate, slurm):
    waiting = {"targets": "cpu", "runners": {"a": {"slurm": {"partition": "closed"}}}}
    (ulpgate.folder / "ulpgate.yaml").write_text(json.dumps(waiting))
    process = ulpgate.start("ci", "--executor", "slurm", **slurm.environment)
    assert "a waits for Slurm: PartitionDown" in process.stderr.readline()
    assert slurm.tasks()
    process.terminate()
    assert ulpgate.finish(process).status == 3
    assert not slurm.tasks()
