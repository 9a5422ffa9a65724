"""What a maintainer asks of the dashboard, in a real browser, on a history of Liger's size.
support/history.py says what happened in it."""

from xml.etree import ElementTree

import pytest
from selenium.webdriver.support.select import Select
from support import history
from support.command import ROOT
from support.dashboard import sha

ATOM = {"": "http://www.w3.org/2005/Atom"}


@pytest.fixture(scope="module")
def library(server):
    project = server.project("library")
    for made in history.reports():
        project.post(made)
    return project


def texts(browser, selector):
    script = "return [...document.querySelectorAll(arguments[0])].map((node) => node.innerText)"
    return [" ".join(words.split()) for words in browser.run(script, selector)]


def visit(browser, library, path, view):
    browser.driver.get("about:blank")  # or a new fragment alone would load nothing
    browser.open(library.page(path), view)


def choose(browser, name, value):
    Select(browser.all(f"select[name={name}]")[0]).select_by_value(value)


def history_of(library, name, runner="h100"):
    return f"series/{library.cell(name, runner=runner, dtype='bf16')['id']}"


def test_the_first_screen_says_that_main_is_blocked_by_what_where_and_since_when(browser, library):
    visit(browser, library, "", "overview")
    [headline] = texts(browser, ".headline")
    assert headline.startswith("Main is blocked At fault: rms_norm, layer_norm")
    assert "No recent report from mi300" in headline
    norm, silent = texts(browser, ".cause")
    assert "the op and 30 models (10 suspected) on a100, h100, mi300" in norm
    assert f"Began at {sha(187)[:7]} {history.SUBJECTS[187]}" in norm and "93 findings" in norm
    assert silent.startswith("layer_norm wrong open blocks") and "the op on mi300" in silent
    assert "10 commits behind silent" in texts(browser, ".banner .list tr")[-1]
    bottom = "return document.querySelector('.banner').getBoundingClientRect().bottom"
    assert browser.run(bottom) < 900


def test_the_counts_keep_a_silent_runners_failures_and_set_apart_what_is_accepted(browser, library):
    visit(browser, library, "", "overview")
    assert texts(browser, ".summary") == ["98 wrong 176 stale 46 eager 306 fused 4 accepted"]
    listed = library.server.request("/api/v1/projects").json["projects"]
    [counts] = [project["counts"] for project in listed if project["name"] == library.name]
    assert counts == {"wrong": 98, "stale": 176, "eager": 46, "fused": 306, "accepted": 4}


def test_a_run_and_a_comparison_begin_with_the_op_and_not_its_models(browser, library):
    pages = addresses(library)
    visit(browser, library, pages["run"], "run")
    assert texts(browser, ".card:not(.banner)")[0].startswith("rms_norm ")
    visit(browser, library, pages["compare"], "compare")
    [differing] = [card for card in texts(browser, ".card") if card.startswith("Results that")]
    assert differing.index("rms_norm") < differing.index("hf:") and " of 64 " in differing
    assert "210 in only one run" in browser.text


def test_what_was_accepted_needs_no_attention(browser, library):
    visit(browser, library, "#attention&filter=h100", "overview")
    assert {row.split()[0] for row in texts(browser, ".matrix tbody tr") if "hf:" not in row} == {
        "rms_norm"
    }
    browser.follow("3 findings accepted", "findings")
    [accepted] = texts(browser, ".cause")
    assert accepted.startswith("geglu lossy accepted") and history.KNOWN["reason"] in accepted


def test_only_a_case_that_passed_is_fixed_and_an_old_fault_is_blamed_on_no_commit(browser, library):
    visit(browser, library, "findings#q=op_11", "findings")
    [fixed] = texts(browser, ".cause")
    assert " fixed " in fixed and f"Passed at {sha(67)[:7]}" in fixed
    visit(browser, library, "findings#status=not_seen", "findings")
    [rope] = texts(browser, ".cause")
    assert rope.startswith("rope wrong not seen since") and "the base fails too" in rope
    browser.follow("rope", "finding")
    assert "has not been seen to pass" in browser.text and "fixed" not in browser.text
    browser.follow("History", "series")
    gone, came = [row for row in texts(browser, ".list tr") if "→" in row and "wrong" in row]
    assert "Edit the README" in gone and "other cases not shown to be fixed" in gone
    assert "already in the base" in came and "code" not in came + gone


def test_runs_that_are_commits_apart_give_the_range_and_its_diff(browser, library):
    visit(browser, library, history_of(library, "swiglu", "a100"), "series")
    assert texts(browser, ".range") == [f"{sha(100)[:7]}..{sha(105)[:7]} (5 commits)"]
    link = browser.all(".range a")[0].get_attribute("href")
    assert link == f"{history.REPOSITORY}/compare/{sha(100)}...{sha(105)}"


def test_one_bug_is_one_line_of_the_changes_and_of_the_feed(browser, library):
    visit(browser, library, "changes", "changes")
    [broke] = [entry for entry in texts(browser, ".blamed") if history.SUBJECTS[187] in entry]
    assert broke.count("→") == 1 and "rms_norm and 30 models liger on h100 code" in broke

    [link] = browser.all("link[type='application/atom+xml']")
    answer = library.server.request(link.get_attribute("href").removeprefix(library.server.url))
    assert answer.headers["Content-Type"].startswith("application/atom+xml")
    ranged, exact = ElementTree.fromstring(answer.text).findall("entry", ATOM)[:2]
    assert exact.findtext("title", namespaces=ATOM).startswith("rms_norm: now wrong")
    assert f"32 series on h100. The code differs, in {sha(187)[:7]}." in "".join(exact.itertext())
    assert f"{sha(185)[:7]}..{sha(190)[:7]}" in ranged.findtext("content", namespaces=ATOM)
    visit(browser, library, exact.find("link", ATOM).get("href"), "run")
    assert texts(browser, ".headline") == ["The gate blocks this run At fault: rms_norm"]


def test_each_pull_request_has_the_gates_verdict(browser, library):
    visit(browser, library, "pulls", "pulls")
    waiting, blocked, passed = texts(browser, ".list tbody tr")
    assert waiting.startswith("#3 passed so far no report from a100")
    assert blocked.startswith("#2 blocked by swiglu") and passed.startswith("#1 passed ")
    browser.follow("#2", "run")
    [cause] = texts(browser, ".cause")
    assert cause.startswith("swiglu wrong blocks") and "New in this change" in cause


def test_findings_are_filtered_sorted_and_paged(browser, library):
    visit(browser, library, "findings", "findings")
    names = texts(browser, ".culprit")
    assert names[:3] == ["rms_norm", "layer_norm", "rope"] and len(names) == 20
    browser.all(".members summary")[0].click()
    browser.wait(lambda: texts(browser, ".members .turner span") == ["1\N{EN DASH}10 of 93"])
    browser.all(".turner button")[-1].click()
    assert texts(browser, ".culprit") and not set(names) & set(texts(browser, ".culprit"))
    choose(browser, "sort", "name")
    choose(browser, "runner", "mi300")
    assert texts(browser, ".culprit") == ["geglu", "layer_norm", "rms_norm"]
    browser.all("[type=search]")[0].send_keys("hf:gemma3")
    browser.driver.refresh()
    browser.arrive("findings")
    assert texts(browser, ".culprit") == ["rms_norm"]


def test_runs_are_filtered_sorted_and_paged_beyond_those_that_the_page_came_with(browser, library):
    def first_subject_becomes(words):
        browser.wait(lambda: texts(browser, "[data-runs=main] .subject")[:1] == [words])

    visit(browser, library, "runs", "runs")
    browser.all("[data-runs=main] .turner button")[-1].click()
    first_subject_becomes("Tune the block sizes, part 180")
    choose(browser, "sort", "oldest")
    first_subject_becomes("Tune the block sizes, part 1")
    choose(browser, "verdict", "blocked")
    first_subject_becomes("Tune the block sizes, part 6")
    choose(browser, "runner", "mi300")
    first_subject_becomes("Tune the block sizes, part 150")
    browser.all("[type=search]")[0].send_keys("rms_norm")
    first_subject_becomes("Tune the block sizes, part 190")


def test_a_models_finding_names_the_suspect_and_the_commands(browser, library):
    [cause, _] = library.get("overview")["causes"]
    wanted = {"model": "hf:gemma3", "runner": "a100"}.items()
    [found] = [found for found in cause["findings"] if wanted <= found.items()]
    visit(browser, library, f"findings/{found['id']}", "finding")
    assert "rms_norm: it is newly wrong in the same run" in browser.text
    reproduce, bisect, accept = texts(browser, "[data-step]")
    assert reproduce == (
        'PYTHONPATH="$PWD/src:$PWD${PYTHONPATH:+:$PYTHONPATH}" '
        "ulpgate converge hf:gemma3 --target liger --dtype bf16 "
        "--variant logits --seed 0 --size small"
    )
    assert bisect.startswith(f"git bisect start {sha(190)} {sha(185)}") and reproduce in bisect
    assert accept.startswith("ulpgate ci --runner a100 ulpgate accept")


def test_the_charted_error_rises_through_the_tiers(browser, library):
    for name, before, factor in [("geglu", 149, 1000), ("rms_norm", 186, 1e5)]:
        visit(browser, library, history_of(library, name), "series")
        errors = browser.plotted("error")["Worst error"]
        assert len(errors) == 200 and min(errors[before:]) > factor * max(errors[:before])


def test_own_ops_have_a_table_and_a_new_reference_is_not_blamed_on_the_kernel(browser, library):
    visit(browser, library, "", "overview")
    [own] = [card for card in texts(browser, ".card") if card.startswith("Your own ops")]
    assert history.OWN in own and "rms_norm" not in own
    visit(browser, library, history_of(library, history.OWN), "series")
    assert "your own op" in browser.text and "other reference, seed or size" in browser.text


def addresses(library):
    runs = library.get("runs")["main"]
    pages = {
        "overview": "",
        "series": history_of(library, "hf:llama1"),
        "run": f"runs/{runs[0]['id']}",
        "finding": f"findings/{library.get('overview')['causes'][0]['first']['id']}",
        "compare": f"compare?a={runs[20]['id']}&b={runs[0]['id']}",
    }
    return {page.name: page.name for page in (ROOT / "dashboard/pages").iterdir()} | pages


@pytest.mark.parametrize(("width", "height"), [(1280, 720), (360, 740)])
def test_no_page_runs_to_ten_screens_or_off_the_side(browser, library, width, height):
    browser.set_screen(width, height)
    try:
        for view, path in addresses(library).items():
            browser.open(library.page(path), view)
            size = browser.run(
                "const e = document.documentElement; return [e.scrollWidth, e.scrollHeight]"
            )
            assert size[0] <= width and size[1] < 9 * height, view
            assert "\u202e" not in browser.text
    finally:
        browser.set_screen()
