"""From `ulpgate init` to a blocked pull request, by the steps of the workflow that it wrote."""

import json
import math
import os
import re
import subprocess

import pytest
import yaml
from support.actions import Actions, git
from support.command import BUILD, ROOT, Ulpgate
from support.github import GitHub, annotations

BUGGY = (ROOT / "examples/c/buggy_rms_norm.c").read_text()
RIGHT = BUGGY.replace("    return sum;", "for (; i < width; i++) sum += x[i] * x[i]; return sum;")
HEADERS = {"CPATH": ROOT / "kernels/include"}


@pytest.fixture
def github(tmp_path):
    with GitHub(tmp_path) as server:
        yield server


@pytest.fixture
def repository(tmp_path):
    """A library of one kernel, set up as the manual says."""
    folder = tmp_path / "library"
    folder.mkdir()
    git(folder, "init", "-q", "-b", "main")
    (folder / "norm.c").write_text(RIGHT)
    ulpgate = Ulpgate(folder)
    assert ulpgate("init", "--runner", "cpu").status == 0
    config = folder / "ulpgate.yaml"
    config.write_text(re.sub("fuzz_time: .*", "fuzz_runs: 200", config.read_text()))
    for words in ["ci", "--json", ".ulpgate/report.json"], ["accept", ".ulpgate/report.json"]:
        assert (run := ulpgate(*words, **HEADERS)).status == 0, run
    git(folder, "add", "norm.c", "ulpgate.yaml", "ulpgate.lock", ".github")
    git(folder, "commit", "-qm", "Add the gate")
    return folder


def propose(repository, source):
    """Leaves HEAD at the merge commit of a pull request, and gives the pull request's head."""
    git(repository, "checkout", "-qB", "feature", "main")
    (repository / "norm.c").write_text(source)
    git(repository, "commit", "-qam", "Change the kernel")
    git(repository, "checkout", "-qB", "merge", "main")
    git(repository, "merge", "-q", "--no-ff", "--no-edit", "feature")
    return git(repository, "rev-parse", "feature")


def test_the_workflow_grows_a_corpus_passes_and_blocks(tmp_path, repository, github):
    text = (repository / ".github/workflows/ulpgate.yml").read_text()
    workflow = yaml.safe_load(text.replace("--time 1800", "--time 1"))
    actions = Actions(tmp_path, repository)

    def run(job, environment):
        actions.artifacts.clear()
        assert (ran := actions.run_job(workflow, job, environment | HEADERS, "cpu")).status == 0, (
            ran
        )
        return actions.run_job(workflow, "gate", environment)

    night = github.environment(git(repository, "rev-parse", "HEAD"), None, branch="main")
    assert run("nightly", night).status == 0
    (corpus,) = [kept for key, kept in actions.cache.items() if "corpus" in key]
    assert list(corpus.rglob("*.json"))
    assert actions.run_job(workflow, "gate", night, needs_failed=True).status == 1

    assert run("pull-request", github.environment(propose(repository, RIGHT + "\n"))).status == 0
    assert "passed" in github.comments[0]["body"]

    head = propose(repository, BUGGY)
    gate = run("pull-request", github.environment(head))
    assert gate.status == 1, gate
    assert (github.statuses[-1]["sha"], github.statuses[-1]["state"]) == (head, "failure")
    (comment,) = github.comments
    for shown in comment["body"], github.summary, str(annotations(gate.out)):
        assert "rms_norm" in shown
        assert "width" in shown
    assert list(actions.artifacts["ulpgate-findings-cpu"].rglob("repro.c"))

    fork = actions.run_job(workflow, "gate", github.environment(head, fork=True))
    assert (fork.status, "blocked" in github.summary) == (1, True)
    assert annotations(fork.out) == annotations(gate.out)

    actions.artifacts.clear()  # the runner died
    assert actions.run_job(workflow, "gate", github.environment(head)).status == 1
    assert "cpu" in comment["body"]
    assert "width" not in comment["body"]


def test_a_push_has_a_base_and_its_undelivered_report_is_kept(tmp_path, repository, github):
    workflow = yaml.safe_load((repository / ".github/workflows/ulpgate.yml").read_text())
    actions, before = Actions(tmp_path, repository), git(repository, "rev-parse", "HEAD")
    git(repository, "commit", "-q", "--allow-empty", "-m", "Change nothing")
    pushed = github.environment(git(repository, "rev-parse", "HEAD"), None, branch="main") | HEADERS

    def push(**added):
        assert (run := actions.run_job(workflow, "push", pushed | added, "cpu")).status == 0, run
        return json.loads((actions.artifacts["ulpgate-report-cpu"] / "report.json").read_text())

    assert "base" not in push()  # the branch's first
    (spool,) = actions.cache.values()
    (spool / "waiting.json").write_text("{}")
    report = push(BEFORE=before)
    assert (report["base"]["commit"], report["run"]["branch"]) == (before, "main")
    assert [(kept / "waiting.json").exists() for kept in actions.cache.values()] == [True, True]
    assert actions.run_job(workflow, "gate", pushed).status == 0


def test_the_action_alone_blocks(tmp_path, repository, github):
    example = re.search("```yaml\n(.*?)```", (ROOT / "docs/github.md").read_text(), re.DOTALL)[1]
    workflow = yaml.safe_load(re.sub("packages: .*", "", example))
    environment = github.environment(propose(repository, BUGGY)) | HEADERS
    run = Actions(tmp_path, repository).run_job(workflow, "ulpgate", environment)
    assert (run.status, github.statuses[-1]["state"]) == (1, "failure"), run


def test_the_scripts_of_the_gitlab_example_block(tmp_path, repository):
    jobs = yaml.safe_load((ROOT / "examples/gitlab-ci.yml").read_text())
    propose(repository, BUGGY)
    environment = Ulpgate.environment(
        **HEADERS,
        PATH=f"{BUILD}:{os.environ['PATH']}",
        TMPDIR=tmp_path,
        ULPGATE_RUNNER="cpu",
        CI_MERGE_REQUEST_DIFF_BASE_SHA=git(repository, "rev-parse", "main"),
    )
    for name in "merge-request", "gate":
        script = ["sh", "-ec", "\n".join(jobs[name]["script"])]
        assert subprocess.run(script, cwd=repository, env=environment, check=False).returncode == 1
    assert "<failure" in (repository / jobs["gate"]["artifacts"]["reports"]["junit"]).read_text()
    assert "rms_norm" in (repository / jobs["gate"]["artifacts"]["paths"][0]).read_text()


def test_an_outage_changes_no_verdict_and_a_refusal_takes_back_a_pass(repository, github):
    ulpgate, head = Ulpgate(repository), git(repository, "rev-parse", "HEAD")

    def gate(report, **changed):
        run = ulpgate("gate", report, "--github", **github.environment(head) | changed)
        assert github.token not in run.out + run.err + github.summary
        return run

    assert gate(".ulpgate/report.json").status == 0
    (repository / "cut.json").write_text((repository / ".ulpgate/report.json").read_text()[:200])
    assert gate("cut.json").status == 2
    assert [status["state"] for status in github.statuses] == ["success", "failure"]
    assert "cut.json" in github.comments[0]["body"]

    github.inject("drop", times=math.inf)
    run = gate(".ulpgate/report.json", ULPGATE_GITHUB_WAIT=1)
    assert (run.status, "warning: GitHub: no status" in run.err) == (0, True), run
    assert "passed" in github.summary
