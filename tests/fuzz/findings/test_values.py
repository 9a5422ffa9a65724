"""A fault that needs certain values is blamed on no size, tensor or element that plays no part."""

from pathlib import Path

import pytest

TESTS = Path(__file__).parents[2]
PUBLISHED = TESTS / "mutants/by_example/published.py"


def findings(ulpgate, op, *cases, target=PUBLISHED, runs=8):
    """The cases of the corpus run first."""
    for place, case in enumerate(cases):
        ulpgate.write_case(f"corpus/{place}.json", op=op, **case)
    words = ["--runs", runs, "--seed", 1, "--corpus", "corpus", "--seeds", "none"]
    return ulpgate("fuzz", op, "--target", target, "--jobs", 1, *words, FAULT=1).findings


def test_rare_nans_shrink_to_the_least_size_and_the_lost_one_is_named(ulpgate):
    x = {"values": "normal", "accent": "nans", "amount": 0.01}
    case = {"sizes": {"x_0": 1, "x_1": 999}, "tensors": {"x": x}}
    (finding,) = findings(ulpgate, "cummax_nan", case)
    assert finding["fails_when"].startswith("x_1 is at least 2 and an input holds NaN")
    worst = finding["evidence"]["worst"][0]
    assert (worst["index"], worst["exact"], finding["evidence"]["failing"]) == ([0, 1], "nan", 1)


def test_the_sizes_of_an_example_are_not_blamed_for_its_values(ulpgate):
    target = TESTS / "python/reproduced_kernels.py"
    (finding,) = findings(ulpgate, "rounds_a_tie_away", target=target)
    assert finding["fails_when"] == "only for some sizes or values"


@pytest.mark.soak
def test_one_zero_among_very_many_rows_is_the_finding_of_a_row_of_zeros(ulpgate):
    zero = {"dtype": "bf16", "sizes": {"x_0": 1, "x_1": 1}, "tensors": {"x": {"values": [0]}}}
    many = {"dtype": "bf16", "sizes": {"x_0": 262137, "x_1": 1}, "seed": 751259289}
    (finding,) = findings(ulpgate, "fp8_zero_row", zero, many, runs=24)  # a shorter run skips it
    assert finding["fails_when"] == "a row of x is all zeros"


@pytest.mark.soak
def test_values_that_are_only_drawn_beside_the_cause_give_no_hint(ulpgate):
    words = ["--target", PUBLISHED, "--runs", 300, "--seed", 3]
    (finding,) = ulpgate("fuzz", "merge_empty_states", *words, FAULT=1).findings
    assert "out_" not in finding["fails_when"] + finding.get("mostly_where", "")
