"""Where many cases inside a predicate pass, a finding says where its fault mostly shows."""

import pytest
from mutants.c.build import build


def fuzz(ulpgate, mutant):
    target = build(mutant, ulpgate.folder)
    run = ulpgate("fuzz", "--target", target, "--runs", 2000, "--seed", 1, "--seeds", "none")
    (finding,) = run.findings
    return run, finding


def test_a_misplaced_eps_shows_on_small_rows(ulpgate):
    run, finding = fuzz(ulpgate, "rms_norm_eps_outside_root")
    hint = finding["hints"][0]
    assert (hint["of"], hint["is"]) == ("x", "at_least") and hint["measure"] == "faintness", run
    words, size = finding["mostly_where"].split(" and ")[0].split("±")
    assert words == "a row of x stays within " and float(size) < 1
    assert float(size) == pytest.approx(1 / hint["value"])
    assert f"mostly where    {finding['mostly_where']}" in run.out
    assert "hints" not in finding["predicate"]  # or larger rows would give a second finding


def test_a_short_constant_shows_in_fp32_under_its_option(ulpgate):
    run, finding = fuzz(ulpgate, "geglu_short_constant")
    said = f"{finding['fails_when']} and {finding['mostly_where']}"
    assert "dtype is fp32" in said and "approximate is tanh" in said, run


def test_a_predicate_that_is_enough_has_no_hints(ulpgate):
    run, finding = fuzz(ulpgate, "kl_div_backward_forgets_log_target")
    assert finding["fails_when"] == "log_target is on", run
    assert "hints" not in finding and "mostly where" not in run.out
