"""The commands on a finding's page, of an op and of a model, run as they stand."""

import pytest
from support.browser import Browser
from support.dashboard import Server
from support.library import BUILD_COMMAND, Library


@pytest.fixture
def browser():
    started = Browser()
    yield started
    started.driver.quit()


@pytest.fixture
def project(tmp_path):
    with Server("--data", tmp_path / "data") as server:
        yield server.project("mine")


def statuses(project):
    return [cause["status"] for cause in project.get("findings")["causes"]]


def test_a_findings_commands_reproduce_bisect_and_accept_it(tmp_path, browser, project):
    posting = {"ULPGATE_SERVER": project.server.url, "ULPGATE_TOKEN": project.token}
    library = Library.create(tmp_path / "library")
    small = {"dtypes": ["fp32"], "fuzz_runs": None, "fuzz_time": 0}
    library.configure(ops=["swiglu"], models=["mini_llama3"], **small)
    library.adopt()
    library.ci(**posting)
    library.commit("Harmless")
    culprit = library.commit("Break SwiGLU", WRONG_ABOVE=0)
    library.commit("Harmless too")
    assert library.ci(**posting).status == 1
    before, after = (point["error"] for point in project.history("swiglu"))
    assert before <= 1 < after
    [cause] = project.get("overview")["causes"]
    assert (cause["name"], cause["blocks"], cause["origin"]["commits"]) == ("swiglu", True, 3)

    of_models = [found for found in cause["findings"] if "model" in found]
    assert len(of_models) == 1
    for found in [*of_models, cause["first"]]:
        browser.open(project.page(f"findings/{found['id']}"), "finding")
        assert BUILD_COMMAND in browser.text
        assert browser.run_step(library, "reproduce").returncode == 1
        bisected = browser.run_step(library, "bisect")
        assert f"{culprit} is the first bad commit" in bisected.stdout, bisected
    assert browser.run_step(library, "accept").returncode != 0
    assert browser.run_step(library, "accept", REASON="it's for later").returncode == 0

    library.commit("Accept it")
    assert library.ci(**posting).status == 0
    browser.open(project.page(), "overview")
    assert browser.all(".headline h2")[0].text == "Main passes the gate"
    assert (
        statuses(project) == ["accepted"] and "wrong (accepted)" in project.fetch("badge.svg").text
    )

    library.commit("Fix SwiGLU", WRONG_ABOVE="NEVER")
    project.post(library.ci().report)
    assert statuses(project) == ["fixed"]
