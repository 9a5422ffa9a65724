"""From `ulpgate init` to a blocked pull request, by the steps of the workflow that it wrote."""

import math
import os
import re
import subprocess

import pytest
import yaml
from support.actions import Actions, git
from support.command import BUILD, ROOT, Ulpgate
from support.dashboard import Server
from support.github import GitHub, annotations
from support.manual import workflow_of_the_action

BUGGY = (ROOT / "examples/c/buggy_rms_norm.c").read_text()
RIGHT = BUGGY.replace("    return sum;", "for (; i < width; i++) sum += x[i] * x[i]; return sum;")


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
    config.write_text(re.sub("fuzz_time: .*", "fuzz_runs: 100", config.read_text()))
    for words in ["ci", "--json", ".ulpgate/report.json"], ["accept", ".ulpgate/report.json"]:
        assert (run := ulpgate(*words, CPATH="")).status == 0, run
    git(folder, "add", "norm.c", "ulpgate.yaml", "ulpgate.lock", ".github")
    git(folder, "commit", "-qm", "Add the gate")
    return folder


@pytest.fixture
def actions(tmp_path, tmp_path_factory, repository, github):
    return Actions(tmp_path, repository, github, tools=tmp_path_factory.getbasetemp() / "tools")


def workflow_of(repository):
    text = (repository / ".github/workflows/ulpgate.yml").read_text()
    return yaml.safe_load(text.replace("--time 1800", "--time 1"))


def commit(repository, source):
    (repository / "norm.c").write_text(source)
    git(repository, "commit", "-qam", "Change the kernel", "--allow-empty")
    return git(repository, "rev-parse", "HEAD")


def propose(repository, source):
    """Leaves HEAD at the merge commit of a pull request, and gives the pull request's head."""
    git(repository, "checkout", "-qB", "feature", "main")
    head = commit(repository, source)
    merge(repository)
    return head


def merge(repository):
    git(repository, "checkout", "-qB", "merge", "main")
    git(repository, "merge", "-q", "--no-ff", "--no-edit", "feature")


def start_on_branch(actions, name, branch="main", **event):
    head = git(actions.repository, "rev-parse", "HEAD")
    environment = actions.github.environment(head, None, branch=branch)
    return actions.start(workflow_of(actions.repository), environment, name, **event)


def finish(run, job):
    """Gives the gate's job."""
    assert (ran := run.job(job)).status == 0, ran
    return run.job("gate")


def test_the_workflow_grows_a_corpus_passes_and_blocks(tmp_path, repository, github):
    actions, workflow = Actions(tmp_path, repository, github), workflow_of(repository)
    assert (gate := finish(start_on_branch(actions, "schedule"), "nightly")).status == 0, gate
    (corpus,) = [kept for key, kept in actions.cache.items() if "corpus" in key]
    assert list(corpus.rglob("*.json"))

    run = actions.start(workflow, github.environment(propose(repository, RIGHT + "\n")))
    assert run.job("pull-request").status == 0
    head = propose(repository, BUGGY)  # meanwhile
    assert (gate := run.job("gate")).status == 0, gate
    assert "passed" in github.comments[0]["body"]

    run = actions.start(workflow, github.environment(head))
    gate = finish(run, "pull-request")
    assert gate.status == 1, gate
    assert run.report()["base"]["commit"] == git(repository, "rev-parse", "main")
    assert (github.statuses[-1]["sha"], github.statuses[-1]["state"]) == (head, "failure")
    (comment,) = github.comments
    for shown in comment["body"], github.summary, str(annotations(gate.out)):
        assert "rms_norm" in shown
        assert "width" in shown
    assert list(run.artifacts["ulpgate-findings-cpu"].rglob("repro.c"))

    github.environment(head, fork=True)
    fork = run.job("gate")
    assert (fork.status, "blocked" in github.summary) == (1, True)
    assert annotations(fork.out) == annotations(gate.out)

    run = actions.start(workflow, github.environment(head))  # whose runner dies
    run.cancelled = True
    assert run.job("gate").status == 1 and "width" in comment["body"]
    run.cancelled, run.needs["pull-request"] = False, {"result": "cancelled"}
    assert run.job("gate").status
    assert "width" not in comment["body"]
    assert actions.dev_calls == ["build -DULPGATE_TESTS=OFF -DULPGATE_CUDA=false"]


@pytest.mark.soak
def test_a_merge_queue_is_judged_against_what_has_been_merged(actions, repository, github):
    def enqueue(source):
        parent = git(repository, "rev-parse", "HEAD")
        head = commit(repository, source)
        group = {"head_sha": head, "base_sha": parent, "base_ref": "refs/heads/main"}
        run = start_on_branch(actions, "merge_group", queue, merge_group=group)
        assert run.job("push") is None
        gate = finish(run, "pull-request")
        assert run.report()["base"]["commit"] == git(repository, "rev-parse", "main")
        assert github.statuses[-1]["sha"] == head
        return gate.status

    git(repository, "checkout", "-qb", queue := "gh-readonly-queue/main/pr-7")
    assert enqueue(RIGHT + "\n") == 0
    commit(repository, BUGGY)  # ahead in the queue
    assert enqueue(BUGGY + "\n") == 1
    assert not github.comments


@pytest.mark.soak
def test_the_change_and_the_base_each_get_their_own_submodule(tmp_path, actions, repository):
    inner = tmp_path / "inner"
    git(tmp_path, "init", "-q", inner)
    (inner / "norm.c").touch()
    git(inner, "add", "norm.c")
    commit(inner, RIGHT)
    git(repository, "submodule", "-q", "add", inner.as_uri(), "inner")
    commit(repository, '#include "inner/norm.c"\n')

    git(repository, "checkout", "-qb", "feature")
    commit(inner, BUGGY)
    git(repository, "submodule", "-q", "update", "--remote")
    head = commit(repository, '#include "inner/norm.c"\n')
    merge(repository)
    run = actions.start(workflow_of(repository), actions.github.environment(head))
    assert (gate := finish(run, "pull-request")).status == 1, gate
    assert not [job for job in run.report()["jobs"] if "failure" in job]
    assert (run.folders["pull-request"] / "../temp/base/inner/norm.c").read_text() == RIGHT


def test_a_report_of_a_run_that_left_something_unchecked_is_judged(actions, repository, github):
    run = actions.start(workflow_of(repository), github.environment(propose(repository, "#error")))
    assert run.job("pull-request").status
    assert run.report()["exit_status"] == 3
    assert run.job("gate").status == 1
    assert "build failed" in github.comments[0]["body"]


@pytest.mark.soak
def test_pushes_save_the_corpus_and_lose_no_report_in_an_outage(tmp_path, actions, repository):
    def push():
        before = git(repository, "rev-parse", "HEAD")
        commit(repository, RIGHT)
        return start_on_branch(actions, "push", before=before)

    def downloads():
        return sum("/zip" in request.path for request in actions.github.requests)

    with Server("--data", tmp_path / "data") as server:
        project = server.project("kernels")
        actions.secrets["ULPGATE_TOKEN"] = project.token
        # A server that is no dashboard, and so is given up at once.
        with GitHub(tmp_path) as broken:
            broken.inject(501, times=math.inf)
            with (repository / "ulpgate.yaml").open("a") as config:
                config.write(f"server: {broken.url}\n")
            commit(repository, RIGHT)
            together = [start_on_branch(actions, "push", before="0" * 40), push()]
            for run in together:
                assert (ran := run.job("push")).status == 0, ran
                assert "kept in the spool" in ran.out
    first, second = (run.report() for run in together)
    assert ("base" in first, second["base"]["commit"]) == (False, first["run"]["commit"])
    assert len([key for key in actions.cache if "corpus" in key]) == 2
    spool = together[0].artifacts["ulpgate-spool-cpu"]
    actions.github.add_artifact("ulpgate-spool-cpu", spool, "main", fork=True)
    actions.github.add_artifact("ulpgate-spool-cpu", spool, "feature")

    with Server(*server.store, port=int(broken.url.rpartition(":")[2])) as project.server:
        assert (gate := finish(push(), "push")).status == 0, gate
        assert (len(project.history(dtype="fp32")), downloads()) == (3, 2)
        assert push().job("push").status == 0
        assert downloads() == 2


def test_the_action_alone_blocks_and_gives_no_later_step_a_token(
    tmp_path, actions, repository, github
):
    workflow = yaml.safe_load(re.sub("packages: .*", "", workflow_of_the_action()))
    assert workflow["permissions"] == {"contents": "read"}
    (hook := tmp_path / "hook").write_text(f"env >{tmp_path}/seen\n")
    config = yaml.safe_load((repository / "ulpgate.yaml").read_text())
    config["targets"][0]["build"] += f' && echo BASH_ENV={hook} >>"$GITHUB_ENV"'
    (repository / "ulpgate.yaml").write_text(yaml.safe_dump(config))
    environment = github.environment(propose(repository, BUGGY))
    run = actions.start(workflow, environment).job("ulpgate")
    assert run.status == 1 and "warning" not in run.out, run
    assert "width" in github.summary and "width" in str(annotations(run.out))
    seen = (tmp_path / "seen").read_text()
    assert "LEDGER=" in seen and github.token not in seen and not github.requests

    run = actions.start(workflow, environment, "pull_request_target").job("ulpgate")
    assert run.status == 2 and "use pull_request" in run.out, run


@pytest.mark.soak
def test_the_scripts_of_the_gitlab_example_block(tmp_path, repository):
    jobs = yaml.safe_load((ROOT / "examples/gitlab-ci.yml").read_text())
    propose(repository, BUGGY)
    environment = {
        "PATH": f"{BUILD}:{os.defpath}",
        "TMPDIR": tmp_path,
        "ULPGATE_RUNNER": "cpu",
        "CI_MERGE_REQUEST_DIFF_BASE_SHA": git(repository, "rev-parse", "main"),
    }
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

    assert ulpgate("ci", "--json", ".ulpgate/report.json").status == 0
    assert gate(".ulpgate/report.json").status == 0
    (repository / "cut.json").write_text((repository / ".ulpgate/report.json").read_text()[:200])
    assert gate("cut.json").status == 2
    assert [status["state"] for status in github.statuses] == ["success", "failure"]
    assert "cut.json" in github.comments[0]["body"]

    github.inject("drop", times=math.inf)
    run = gate(".ulpgate/report.json", ULPGATE_GITHUB_WAIT=1)
    assert (run.status, "warning: GitHub: no status" in run.err) == (0, True), run
    assert "passed" in github.summary
