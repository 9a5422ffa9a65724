"""Quantised ops and the reports of `verify`, from the real commands to the pages."""

import json
import shlex

from dashboard.test_stories import texts
from support.dashboard import op, report

PROBLEM = """import torch
class Model(torch.nn.Module):
    def forward(self, x):
        return x.softmax(-1)
def get_inputs():
    return [torch.randn(8, 64)]
def get_init_inputs():
    return []
"""
SOLUTION = """import torch
class ModelNew(torch.nn.Module):
    def forward(self, x):
        return {}
"""


def card(browser, title):
    [found] = [each for each in texts(browser, ".card") if each.startswith(title)]
    return found


def test_quantised_ops_have_a_table(browser, project):
    names = ["fp8_quantise", "fp8_scaled_mm", "int8_scaled_mm"]
    project.post(report(1, [op(name) for name in [*names, "paged_attention", "rms_norm"]]))
    browser.open(project.page(), "overview")
    quantised, others = card(browser, "Quantised ops"), card(browser, "Ops")
    assert all(name in quantised and name not in others for name in names)
    assert "paged_attention" in others


def test_a_solution_is_followed_under_its_problem_until_the_same_cases_pass(
    browser, project, ulpgate
):
    for name, text in {
        "softmax": PROBLEM,
        "naive": SOLUTION.format("x.exp() / x.exp().sum(-1, keepdim=True)"),
        "right": SOLUTION.format("x.softmax(-1)"),
    }.items():
        (ulpgate.folder / f"{name}.py").write_text(text)
    words = ["verify", "softmax.py", "naive.py", "right.py", "--device", "cpu", "--seed", 7]
    made = json.loads(ulpgate(*words, "--json", "-").out)

    def post(commit, **changes):
        return project.post(made | {"run": report(commit)["run"]} | changes)

    run = post(1)
    post(1, problem="other", results=made["results"][1:], findings=[])
    browser.open(project.page(), "overview")
    solutions = card(browser, "Solutions")
    assert "softmaxnaive wrong" in solutions and solutions.count("right") == 2
    [cause] = texts(browser, ".cause")
    assert cause.startswith("naive wrong open on other values: x (8, 64)") and "softmax" in cause

    browser.follow("What next", "finding")
    assert texts(browser, "[data-step=accept]") == [] and "Download case" not in browser.text
    [command] = texts(browser, "[data-step=reproduce]")
    assert shlex.split(command)[1:] == [*words[:3], "--seed", "7", "--device", "cpu"]
    browser.follow("History", "series")
    browser.open(project.page(f"runs/{run}"), "run")
    assert "On its example fused On other values wrong" in card(browser, "naive")

    def status_after(commit, **changes):
        mended = json.loads(json.dumps(made["results"][1]).replace("right", "naive"))
        post(commit, results=[mended], findings=[], **changes)
        return project.get("overview")["finding_counts"]

    assert status_after(2, seed=8) == {"not_seen": 1}
    assert status_after(3) == {"fixed": 1}
