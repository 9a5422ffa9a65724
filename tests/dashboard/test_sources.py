"""What the build cannot check of the pages' folders."""

import re

from support.command import ROOT

DASHBOARD = ROOT / "dashboard"


def test_no_statement_hides_another_of_its_name():
    text = "".join(path.read_text() for path in DASHBOARD.rglob("*.sql"))
    names = re.findall(r"^-- name: (.*)", text, re.MULTILINE)
    assert "overview" in names and [name for name in names if names.count(name) > 1] == []


def test_the_page_that_contributing_shows_is_the_real_one():
    section = (ROOT / "CONTRIBUTING.md").read_text().split("### A page")[1].split("\n### ")[0]
    shown = re.findall(r"^```\w+\n(.*?)^```", section, re.MULTILINE | re.DOTALL)
    for block, path in zip(shown, sorted((DASHBOARD / "pages/changes").iterdir()), strict=True):
        assert path.read_text().endswith(block)
