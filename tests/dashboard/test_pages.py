"""Every page in a real browser, from the server and from a static copy. Any message in the console
fails a test, so a breach of the content policy does."""

import functools
import http.server
import threading

import pytest
from selenium.webdriver import ActionChains
from support.command import ROOT
from support.dashboard import (
    NOW,
    Server,
    case,
    finding,
    iso,
    model,
    op,
    recheck,
    report,
    retired,
    sha,
)

EVIDENCE = {
    "tensor": "y",
    "elements": 6,
    "failing": 2,
    "axes": [{"name": "rows", "size": 2}, {"name": "width", "size": 3}],
    "worst": [{"index": [1, 2], "got": "nan", "exact": 1.5, "allowed": 1e-6, "score": "inf"}],
    "map": [[0, 0.4, 0.9], [0.05, 25, "inf"]],
}
FOUND = finding(
    summary="x (2, 3)",
    fails_when="width is odd",
    case=case(),
    evidence=EVIDENCE,
    reproducer={"name": "repro.py", "text": "print(1)"},
)
ACCEPTED = {"tier": "lossy", "reason": "the fast tanh is worth it"}


@pytest.fixture(scope="module")
def story(server):
    """A regression at commit 3 and its fix at 4; then new torch moves a model's drift."""
    project = server.project("story")
    for n in range(1, 7):
        results = [
            op(tier="wrong" if n == 3 else "fused", rechecked=[recheck()] * (n == 4)),
            op("dyt", "lossy", accepted=ACCEPTED),
            op("rope", "skipped", reason="not offered"),
            model(drift=2.4 if n == 6 else 1.2),
            *[op("dropped")] * (n == 1),
        ]
        told = {"torch": "2.12" if n == 6 else "2.11", "repository": "https://example.org/k.git"}
        rerun = {"id": "nightly", "started": iso(NOW)} if n == 6 else {}
        project.post(report(min(n, 5), results, [FOUND] * (n == 3), **told, **rerun))
    return project


def walk_through(browser, url):
    browser.open(url, "overview")
    changes = [change.text for change in browser.all(".change")]
    assert "drift 1.2 → 2.4" in changes[0] and "dependency\ntorch 2.11 → 2.12" in changes[0]
    assert "commit 3" in changes[2] and "fused → wrong" in changes[2] and "code" in changes[2]
    cells = [" ".join(row.text.split()) for row in browser.all(".matrix tbody tr")]
    assert cells == [
        "mini_llama3logits eager 1e-3 ↗",
        "dropped stale was fused",
        "dyt lossy accepted",
        "rms_norm fused ↘",
        "rope skipped",
    ]

    browser.all(".cell")[0].click()
    browser.arrive("series")
    assert browser.plotted("tier") == {"Tier": [1] * 6}
    assert browser.plotted("tolerance")["Level"] == [1e-3] * 6
    drift = browser.plotted("drift")
    assert (drift["Drift ratio"], drift["Shift"]) == ([1.2] * 5 + [2.4], [None] * 5 + [2.4])
    commit = browser.link(sha(1)[:7]).get_attribute("href")
    assert commit == f"https://example.org/k/commit/{sha(1)}"

    [canvas] = browser.all("[data-plot=tier]")
    x = browser.run("return Chart.getChart(arguments[0]).getDatasetMeta(0).data[2].x", canvas)
    offset = round(x - canvas.size["width"] / 2)
    ActionChains(browser.driver, 0).move_to_element_with_offset(canvas, offset, 0).click().perform()
    browser.arrive("run")
    assert browser.all("h1")[0].text == "commit 3" and "torch\n2.11" in browser.text
    loss = browser.plotted("loss")
    assert (loss["float64"][0], loss["Loss"][0], loss["Noise band"][0]) == (5, 5.001, 5.005)
    assert browser.plotted("layers")["Drift ratio"] == pytest.approx([0.84, 0.96, 1.08, 1.2])
    browser.all(".cell.lossy")[0].click()
    browser.wait(lambda: ACCEPTED["reason"] in browser.text)

    browser.all(".culprit")[0].click()
    browser.arrive("finding")
    assert all(words in browser.text for words in ("fixed", "x (2, 3)", "width is odd", "y[1, 2]"))
    assert "may not run alone" not in browser.text  # this one needs no other file
    heats = [block.get_attribute("class") for block in browser.all(".map g")]
    assert heats == ["heat0", "heat1", "heat2", "heat0", "heat4", "heat6"]
    downloads = [browser.link(f"Download {x}").get_attribute("href") for x in ("repro", "case")]

    browser.follow("Findings", "findings")
    assert "width is odd" in browser.text
    browser.follow("Changes", "changes")
    assert len(browser.all(".change")) == 3
    browser.follow("Runs", "runs")
    boxes = browser.all("td input")
    boxes[0].click()
    boxes[3].click()
    browser.follow("Compare", "compare")
    rows = [" ".join(row.text.split()) for row in browser.all("section tbody tr")]
    assert rows[0] == "mine on h100 torch 2.11 2.12"
    assert rows[1].startswith("rms_norm") and rows[2].endswith("2\N{MULTIPLICATION SIGN}")
    assert "Findings only in A" in browser.text
    return downloads


def test_every_page_tells_the_story(browser, story):
    reproducer, _ = walk_through(browser, story.page())
    assert story.server.request(reproducer.removeprefix(story.server.url)).text == "print(1)"
    browser.open(story.page(f"series/{story.cell('dyt')['id']}"), "series")
    assert browser.text.count(ACCEPTED["reason"]) == 1
    browser.open(story.page("#filter=rms"), "overview")
    assert len(browser.all(".cell")) == 1
    browser.open(story.page("runs/0123"), "error", expected="404")
    assert "there is no run 0123" in browser.text


@pytest.mark.soak
def test_a_static_copy_works_from_a_sub_path_and_from_a_folder(browser, story, tmp_path):
    site = tmp_path / "some" / "where"
    story.server.command("export", site, "--site", "--project", story.name, "--runs", 4)
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as plain:
        threading.Thread(target=plain.serve_forever, daemon=True).start()
        base = f"http://127.0.0.1:{plain.server_port}/"
        try:
            downloads = walk_through(browser, f"{base}some/where/")
        finally:
            plain.shutdown()
    assert all((tmp_path / link.removeprefix(base)).is_file() for link in downloads)

    browser.open((site / "index.html").as_uri(), "overview")
    browser.all(".cell")[0].click()
    browser.arrive("series")
    browser.link("commit 1").click()
    browser.arrive("run", expected=site.as_uri())
    assert "this static copy does not have it" in browser.text


def test_a_flaky_finding_and_a_broken_build_do_not_look_well(browser, project):
    project.post(report(1, [op(tier="wrong")], [finding(flaky=True, case=case())]))
    project.post(report(2, [op(rechecked=[recheck()])]))
    project.post(report(3, []) | {"incomplete": "make failed"})
    browser.open(project.page(), "overview")
    assert "has no results" in browser.text and "Incomplete: make failed" in browser.text
    browser.follow("Findings", "findings")
    assert "not seen since" in browser.text and "fixed" not in browser.text


def test_a_retired_op_is_listed_apart_with_its_reason(browser, project):
    project.post(report(1, [op(), op("dyt")]))
    project.post(report(2) | {"retired": [retired("dyt")]})
    browser.open(project.page(), "overview")
    assert len(browser.all(".cell")) == 1 and "1 retired" in browser.text
    browser.all("summary")[0].click()
    browser.follow("dyt", "series")
    assert "was fused" in browser.text and "retired it: nobody used it" in browser.text


def pages_of(project):
    """The address of every page, which is its name unless it is given here."""
    run, found = project.get("runs")["main"][0]["id"], project.get("findings")["findings"][0]["id"]
    series = [cell["id"] for cell in project.get("overview")["series"] if cell["kind"] == "model"]
    pages = {
        "overview": "",
        "series": f"series/{series[0]}",
        "run": f"runs/{run}",
        "finding": f"findings/{found}",
        "compare": f"compare?a={run}&b={run}",
    }
    return {page.name: page.name for page in (ROOT / "dashboard/pages").iterdir()} | pages


def test_pages_fit_a_phone_in_the_dark(browser, story):
    browser.set_screen(360, 740, dark=True)
    try:
        for view, path in pages_of(story).items():
            browser.open(story.page(path), view)
            assert browser.run("return document.documentElement.scrollWidth") <= 360, view
        assert browser.run("return getComputedStyle(document.body).color") == "rgb(226, 231, 237)"
    finally:
        browser.set_screen()


def test_text_stays_text_and_odd_values_break_no_page(browser, project, new_project):
    bad, link = '</script><img id="bad" src=x onerror=alert(1)>', "javascript:alert(1)"
    odd = {"href": link, "length": 1}
    place = dict.fromkeys(["name", "target", "runner", "dtype", "variant"], bad)
    texts = dict.fromkeys(["summary", "fails_when", "message", "tensor", "id", "model"], bad)
    evidence = {"tensor": odd, "map": [[odd, None], 3], "worst": [odd, None], "axes": bad}
    found = finding(**place, **texts, evidence=evidence, case=odd, known=odd, reproducer=odd)
    outputs = {bad: {"tier": bad, "cases": odd}, "y": None}
    strange = model(**place, reason=odd, accepted={"reason": bad}, outputs=outputs, failure=bad)
    for n, changed in enumerate(
        [{}, {"tier": "wrong", "curves": odd, "tolerance": {bad: bad}}, {}]
    ):
        told = {
            "pull_request": n // 2 or None,
            "subject": bad,
            "url": link,
            "repository": link,
            "torch": [bad, odd][n % 2],
        }
        gate = {"summary": odd, "statuses": bad, "obstacles": [odd, None, {"names": odd}]}
        more = {"exit_status": 1, "gate": gate, "configured": odd, "setups": [odd, 3], "base": bad}
        project.post(report(n, [strange | changed], [found], **told) | more)
    for view, path in pages_of(project).items():
        browser.open(project.page(path), view)
        assert bad in browser.text and not browser.all("#bad, [href^=javascript]"), view
    new_project()  # with only one, the front page leads straight to it
    browser.open(f"{project.server.url}/", "projects")
    assert browser.all(".list tbody tr") and not browser.all("#bad, [href^=javascript]")


def test_a_name_does_not_reorder_the_words_beside_it(browser, project):
    left = """
        const range = document.createRange(), lefts = [];
        const words = document.querySelector('.where.muted').firstChild;
        for (const letter of 'XY') {
            range.setStart(words, words.data.indexOf(letter));
            range.setEnd(words, words.data.indexOf(letter) + 1);
            lefts.push(range.getBoundingClientRect().left);
        }
        return lefts
    """
    for n, tier in enumerate(["fused", "wrong"]):
        project.post(report(n, [op("a\u202eb", tier, target="X\u202e", runner="Y")]))
    browser.open(project.page(), "overview")
    assert "X<U+202E> on Y" in browser.text
    assert (
        "\u202e"
        not in project.fetch("changes.atom").text + project.fetch("badge.svg?name=a%E2%80%AEb").text
    )

    # Two names that read from right to left would swap places, and the comma with them.
    for n, tier in enumerate(["fused", "wrong"], 2):
        project.post(report(n, [op(tier=tier, runner=name) for name in ("\u05d0", "\u05d1")]))
    browser.open(project.page(), "overview")
    first, second = browser.run(left.replace("XY", "\u05d0\u05d1"))
    assert first < second


def test_a_crash_is_charted_above_every_figure(browser, project):
    crashed = op(tier="wrong", outputs=op()["outputs"])
    for n, result in enumerate([op(), crashed, op()]):
        project.post(report(n, [result]))
    browser.open(project.page(f"series/{project.cell()['id']}"), "series")
    lines = browser.plotted("error")
    assert lines["Worst error"] == [0.9, None, 0.9]
    assert lines["Wrong, with no finite figure"] == [None, 10, None]


def test_a_browser_signs_in_to_a_private_server(browser, server, story):
    token = server.command("token", "create", "--project", story.name, "--read-only")
    with Server(*server.store, flags=["--private"]) as private:
        browser.open(f"{private.url}/p/story/runs", "signIn", expected="401")
        browser.all("[type=password]")[0].send_keys("a guess\n")
        browser.wait(lambda: "unknown or revoked" in browser.text)
        browser.all("[type=password]")[0].clear()
        browser.all("[type=password]")[0].send_keys(f"{token}\n")
        browser.arrive("runs", expected="401")
        assert "commit 3" in browser.text and not browser.run("return document.cookie")
        browser.all("header button")[0].click()
        browser.arrive("signIn", expected="401")
