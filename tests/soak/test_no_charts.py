"""The dashboard's pages in a build that found no Chart.js."""

import shutil

from support.browser import Browser
from support.command import ROOT
from support.dashboard import Server, op, open_folder, report


def test_a_page_says_why_it_has_no_chart(tmp_path):
    data, site = open_folder("nobody"), tmp_path / "site"
    with Server("--data", data / "data") as server:
        project = server.project("mine")
        for commit in (1, 2):
            project.post(report(commit, [op()]))
        server.command("export", site, "--site", "--project", "mine")
    shutil.rmtree(data)
    shutil.copy(ROOT / "packaging/no_charts.js", site / "assets/chart.js")
    browser = Browser()
    try:
        browser.open((site / "index.html").as_uri(), "overview")
        browser.all(".cell")[0].click()
        browser.arrive("series")
        assert "built without Chart.js" in browser.text and not browser.all("canvas")
    finally:
        browser.driver.quit()
