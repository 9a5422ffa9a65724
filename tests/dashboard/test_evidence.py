"""From real runs of `ci` to what the dashboard says of them."""

import json
import shutil

from support.command import ROOT
from support.dashboard import finding, op, report, sha
from support.library import Library


def measure(library, project, *words):
    return library.ci(*words, ULPGATE_SERVER=project.server.url, ULPGATE_TOKEN=project.token)


def measure_apart(library, project):
    """With no way to the server until it has ended."""
    run = library.ci()
    project.post(run.report)
    return run


def forget(library):
    shutil.rmtree(library.folder / ".ulpgate")


def status(project):
    [cause] = project.get("findings")["causes"]
    return cause["status"]


def test_a_bug_whose_case_is_lost_is_replayed_from_the_server_until_it_is_fixed(
    tmp_path, browser, project
):
    library = Library.create(tmp_path / "library", WRONG_AT=77)
    library.configure(ops=["swiglu"], dtypes=["fp32"], fuzz_runs=None, fuzz_time=0)
    library.adopt()
    measure(library, project)
    assert project.get("overview")["verdict"] == "passed"

    lucky = {"format": 1, "op": "swiglu", "dtype": "fp32", "sizes": {"rows": 2, "width": 77}}
    (library.folder / ".ulpgate/corpus/kernels").mkdir(parents=True, exist_ok=True)
    (library.folder / ".ulpgate/corpus/kernels/lucky.json").write_text(json.dumps(lucky))
    library.commit("Change nothing")
    assert measure(library, project, "--base", library.checkout("HEAD~")).status == 0
    [cause] = project.get("overview")["causes"]
    assert (cause["name"], cause["origin"]["cause"]) == ("swiglu", "older")
    browser.open(project.page(), "overview")
    assert "passes the gate, with faults that nobody has accepted" in browser.text
    browser.follow("What next", "finding")
    assert browser.run_step(library, "reproduce").returncode == 1
    assert "set GOOD" in browser.run_step(library, "bisect").stderr

    forget(library)
    library.commit("Edit the README")
    assert not measure_apart(library, project).findings and status(project) == "not_seen"
    changes = [point["change"] for point in project.history("swiglu")[1:]]
    assert [change["cause"] for change in changes] == ["older", "unknown"]

    forget(library)
    library.commit("Edit it again")
    assert measure(library, project).findings and status(project) == "open"

    forget(library)
    fix = library.commit("Fix it", WRONG_AT=0)
    assert measure(library, project).status == 0 and status(project) == "fixed"
    assert project.get("findings")["causes"][0]["ended"]["commit"] == fix
    assert project.history("swiglu")[-1]["change"]["cause"] == "code"
    assert project.server.request("/api/v1/cases", token=project.token).json == {"cases": []}


def test_a_commit_is_not_alone_blamed_for_a_run_with_uncommitted_changes(browser, project):
    project.post(report(1))
    project.post(report(2, [op(tier="wrong")], [finding()], dirty=True))
    browser.open(project.page(), "overview")
    assert browser.all(".origin")[0].text == f"Began at {sha(2)[:7]}, or with uncommitted changes"
    assert not browser.all(".blamed")
    assert "or in uncommitted changes" in project.fetch("changes.atom").text


def test_what_blocks_and_is_no_finding_leads_the_overview(tmp_path, browser, project):
    library = Library.create(tmp_path / "library")
    library.configure(ops=["swiglu", "rms_norm"], dtypes=["fp32"], fuzz_runs=None, fuzz_time=0)
    library.adopt()
    library.commit("Drop RMSNorm", HAS_RMS_NORM=0)
    measure(library, project)
    browser.open(project.page(), "overview")
    banner = " ".join(browser.all(".banner")[0].text.split())
    assert banner.startswith("Main is blocked") and "skipped rms_norm on local" in banner
    assert "blocked: fused" in project.fetch("badge.svg").text


def test_an_op_of_the_users_own_is_told_apart_and_its_case_is_replayed(tmp_path, project):
    library = Library.create(tmp_path / "library")
    shutil.copy(ROOT / "examples/c/own_op.c", library.folder)
    build = f"cc -O1 -shared -fPIC -I include -I {ROOT}/oracle/include own_op.c -o own_op.so -lm"
    for flag, expected in [(" -DWITH_BUG", "open"), ("", "fixed")]:
        target = {"target": "./own_op.so", "build": build + flag}
        library.configure(targets=[target], dtypes=["fp32"], fuzz_runs=20)
        library.commit("Change the build")
        measure(library, project)
        forget(library)
        assert status(project) == expected
    assert project.cell("swish_bias")["own"]
