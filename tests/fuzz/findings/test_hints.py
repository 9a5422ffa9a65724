"""Where many cases inside a predicate pass, a finding says where its fault mostly shows."""

import pytest
from mutants.c.build import build

SLOW = pytest.mark.soak


def run_on(ulpgate, mutant):
    target = build(mutant, ulpgate.folder)
    return ulpgate("fuzz", "--target", target, "--runs", 2000, "--seed", 1, "--seeds", "none")


def fuzz(ulpgate, mutant):
    run = run_on(ulpgate, mutant)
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


def test_a_hint_may_hold_only_where_16_bits_round_the_fault_away(ulpgate):
    run, finding = fuzz(ulpgate, "rms_norm_backward_forgets_offset")
    (hint,) = (hint for hint in finding["hints"] if hint.get("in_16_bits"))
    assert (hint["of"], hint["is"]) == ("weight", "at_most"), run
    assert " (or dtype is fp32)" in finding["mostly_where"]


@pytest.mark.parametrize(
    ("mutant", "words"),
    [
        ("fused_add_rms_norm_residual_misses_upstream", "grad_sum is not all zeros"),
        ("int8_scaled_mm_codes_are_unsigned", "x is not all zeros"),
        ("lora_merge_tiles_share_first_weight_rows", "weight is not constant"),
        pytest.param("paged_attention_takes_pages_to_be_adjacent", "above page_size", marks=SLOW),
        pytest.param("dyt_tanh_from_exp_overflows", "max|x| * max|alpha| is at least", marks=SLOW),
        pytest.param("softmax_online_masked_block", "a row of x begins with at least", marks=SLOW),
        pytest.param("linear_cross_entropy_label_lost_at_chunk_start", "multiple of", marks=SLOW),
    ],
)
def test_hints_name_the_values_without_which_a_fault_cannot_show(ulpgate, mutant, words):
    run = run_on(ulpgate, mutant)
    assert words in run.findings[0]["mostly_where"], run


def test_a_predicate_that_is_enough_has_no_hints(ulpgate):
    run, finding = fuzz(ulpgate, "kl_div_backward_forgets_log_target")
    assert finding["fails_when"] == "log_target is on", run
    assert "hints" not in finding and "mostly where" not in run.out
