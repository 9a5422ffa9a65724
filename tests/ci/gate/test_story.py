"""A small library's life with the gate, from the first accept to a bisection."""

import shutil
import subprocess
from xml.etree import ElementTree

import pytest
from support.command import BUILD
from support.github import GitHub, annotations
from support.library import BUILD_COMMAND, changes, kinds


def test_the_first_accept_needs_no_reason_and_then_the_gate_passes(fresh):
    run = fresh.ci()
    assert run.status == 0 and "ulpgate accept" in run.out, run
    assert set(run.tiers.values()) == {"fused"} and len(run.tiers) == 4
    no_ledger = fresh.gate()
    assert no_ledger.status == 2 and "ulpgate accept REPORT" in no_ledger.err

    assert fresh.accept().status == 0
    assert fresh.git("status", "--porcelain") == "?? ulpgate.lock"
    entry = fresh.entry("swiglu", "bf16")
    assert entry["outputs"] == {"y": "fused", "grad_gate": "fused", "grad_up": "fused"}
    assert len(entry["cases"]) >= 8 and set(entry["cases"]) <= set(fresh.ledger["cases"])
    decided = fresh.gate()
    assert decided.status == 0 and decided.report["changes"] == [], decided


def test_a_harmless_change_passes_and_leaves_the_ledger_as_it_is(library):
    base = library.checkout("main")
    library.commit("Compute the sigmoid another way", REORDERED=1)
    shutil.rmtree(library.folder / ".ulpgate")  # the CI's cache is lost
    run = library.ci("--base", base, "--seed", 2)
    assert run.status == 0, run
    assert library.gate().status == 0
    assert "up to date" in library.accept().out
    assert library.git("status", "--porcelain") == ""


def test_a_planted_bug_is_blocked_with_its_reproducer(library, tmp_path):
    base = library.checkout("main")
    head = library.commit("Unroll the sum by four", DROPS_TAIL=1)
    run = library.ci("--base", base)
    assert run.status == 1, run
    with GitHub(tmp_path) as github:
        github.inject(503)
        decided = library.gate("--github", **github.environment(head=head))
    assert decided.status == 1 and kinds(decided) == {"finding"}, decided
    assert {change["name"] for change in changes(decided)} == {"rms_norm"}
    change = changes(decided)[0]
    finding = change["finding"]
    assert "pinned case" in change["message"] and "width" in finding["fails_when"]
    assert finding["rerun"]["failed"] == finding["rerun"]["runs"] > 1
    assert finding["base"]["runs"] > 1 and finding["base"]["failed"] == 0
    assert "int main" in finding["reproducer"]["text"]
    assert library.reproduce(finding).status == 1

    assert github.statuses[-1]["state"] == "failure"
    [comment] = github.comments
    assert "rms_norm" in comment["body"] and finding["summary"] in comment["body"]
    assert annotations(decided.out)
    assert ElementTree.parse(library.folder / ".ulpgate/junit.xml").findall(".//failure")
    assert "rms_norm" in (library.folder / ".ulpgate/summary.md").read_text()

    library.commit("Sum the tail too", DROPS_TAIL=0)
    assert library.ci("--base", base).status == 0
    assert library.reproduce(finding).status == 0


def test_a_drop_to_eager_is_blocked_and_then_accepted_with_a_reason(library):
    base = library.checkout("main")
    library.commit("Keep the intermediates in bf16", EAGER_ABOVE=0)
    assert library.ci("--base", base).status == 1
    [change] = changes(library.gate())
    place = [change[key] for key in ("kind", "name", "dtype", "output", "was", "now")]
    assert place == ["tier", "swiglu", "bf16", "y", "fused", "eager"]

    before = library.ledger_path.read_text()
    refused = library.accept()
    assert refused.status == 2 and "--reason" in refused.err and "fused to eager" in refused.err
    assert library.ledger_path.read_text() == before

    assert library.accept("--reason", "it is a fifth faster").status == 0
    entry = library.entry("swiglu", "bf16")
    assert entry["outputs"]["y"] == "eager" and entry["owner"] == "maintainer"
    decided = library.gate("--markdown", "comment.md")
    [loosened] = decided.report["loosened"]
    assert decided.status == 0 and loosened["reason"] == "it is a fifth faster", decided
    assert "a fifth faster" in (library.folder / "comment.md").read_text()

    library.commit("Go back to float32", EAGER_ABOVE="NEVER")
    library.ci()
    assert [change["now"] for change in changes(library.gate(), "better")] == ["fused"]
    assert library.accept().status == 0
    assert library.ledger_path.read_text() == before


@pytest.mark.soak
def test_a_changed_dependency_is_named_and_blocks_only_if_it_does_harm(library):
    library.ci(BLAS_VERSION="1.1")
    harmless = library.gate()
    [changed] = harmless.report["dependencies"]
    assert harmless.status == 0
    assert [changed[key] for key in ("name", "was", "now")] == ["blas", "1.0", "1.1"]

    # The base has the new release too, and the pinned cases are held all the same.
    library.ci("--base", library.checkout("main"), BLAS_VERSION="2.0")
    harmful = library.gate()
    assert harmful.status == 1 and "blas from 1.0 to 2.0" in harmful.out, harmful


def test_a_dead_runner_fails_the_gate(library):
    library.configure(runners={"local": {}, "h100": {}})
    library.ci(name="local.json")
    assert changes(library.gate(reports=["local.json"]), "note")[0]["runner"] == "h100"
    library.ci("--runner", "h100", name="h100.json")
    assert library.accept(reports=["h100.json"]).status == 0
    assert library.gate(reports=["local.json", "h100.json"]).status == 0

    [change] = changes(decided := library.gate(reports=["local.json"]))
    assert decided.status == 1 and (change["kind"], change["runner"]) == ("missing", "h100")
    assert library.gate("--runner", "local", reports=["local.json"]).status == 0
    (library.folder / "no-artifacts").mkdir()
    assert len(changes(library.gate(reports=["no-artifacts"]))) == 2


@pytest.mark.soak
def test_git_bisect_with_replay_finds_the_commit(library, tmp_path):
    good = library.git("rev-parse", "HEAD")
    commits = [
        library.commit(f"Change {number}", REORDERED=number % 2, DROPS_TAIL=int(number >= 4))
        for number in range(7)
    ]
    folder = library.folder / library.ci().findings[0]["folder"]
    finding = shutil.copytree(folder, tmp_path / "finding")
    library.git("bisect", "start", commits[-1], good)
    script = f'{BUILD_COMMAND} || exit 125; "$0" replay "$1" --target ./kernels.so'
    subprocess.run(
        ["git", "bisect", "run", "sh", "-c", script, BUILD / "ulpgate", finding],
        cwd=library.folder,
        env=library.environment(),
        capture_output=True,
        check=True,
    )
    assert library.git("rev-parse", "refs/bisect/bad") == commits[4]
