/* Each rule of the gate, on a report and a ledger made for it. */
#include "tests/support/check.h"
#include "tests/support/gating.h"

#define EXPECT(kinds, ...)                                                                       \
    do {                                                                                         \
        const char *got = kinds_in((story){__VA_ARGS__});                                        \
        require(strcmp(got, kinds) == 0, "line %d: \"%s\" for \"%s\"\n%s", __LINE__, got, kinds, \
                said);                                                                           \
    } while (0)

#define AGAINST(ours, theirs) ", 'rerun': " ours ", 'base': " theirs
#define STEADY_AND_NEW AGAINST(MANY(24, 24), MANY(0, 100))
#define LIMITED "'limits': {'y': {'size': 0.05, 'columns': 1}}"
#define RACE(rate) "'flaky': true, 'predicate': {}, 'rate': " #rate
#define RECORDED "'failing': {'p': ['y']}, 'damage': {'p': {" SLIGHT("y") "}}"
#define COUNTS(side, failed, runs) \
    "'" side "': {'runs': " #runs ", 'failed': " #failed ", 'thorough': true}"
#define EAGER(more) "{'tiers': {'y': 'eager'}, 'scores': {'y': 3}" more "}"
#define LOSSY(score, total, box)                                                   \
    "'y': {'kind': 'value', 'tier': 'lossy', 'score': " #score ", 'size': " #total \
    ", 'total': " #total ", 'shape': [2, 200], 'failing': " box "}"

TEST(results_as_they_were_accepted_pass)
{
    EXPECT("", .based = true);
    EXPECT("", .report = "'environments': [{'target': 'k', 'runner': 'r', 'blas': '2'}]");
}

TEST(a_pinned_case_is_held_to_its_tier)
{
    EXPECT("tier", .result = PINNED(EAGER("")));
    assert_contains(said, "fused to eager");
    EXPECT("tier", .result = PINNED(EAGER(AGAINST("{'runs': 12, 'tiers': {'y': {'eager': 12}}}",
                                                  "{'runs': 12, 'tiers': {'y': {'eager': 12}}}"))));
    EXPECT("flaky",
           .result =
               PINNED(EAGER(", 'rerun': {'runs': 12, 'tiers': {'y': {'eager': 11, 'fused': 1}}}")));
    EXPECT("better", .entry = "'outputs': {'y': 'eager'}");
    EXPECT("tier",
           .result =
               "'compared': {'y': 's'}, 'trials': {'p': {'tiers': {'y': 'fused'}}, 's': " EAGER(
                   "") "}");
}

TEST(a_pinned_case_that_now_fails_blocks_even_in_a_waiver_and_in_the_base)
{
    EXPECT("finding", .waiver = "'predicate': {}", .result = PINNED(FAILING(SLIGHT("y"), "")));
    EXPECT("finding", .based = true,
           .result = PINNED(FAILING(SLIGHT("y"), AGAINST(FEW(3, 3), FEW(3, 3)))));
    assert_contains(said, "passed when accepted");
}

TEST(a_pinned_case_that_may_fail_may_not_fail_worse)
{
    EXPECT("", .entry = RECORDED, .result = PINNED(FAILING(SLIGHT("y"), "")));
    EXPECT("finding", .entry = RECORDED, .result = PINNED(FAILING(WIDER("y"), "")));
    EXPECT("finding", .entry = RECORDED, .result = PINNED(FAILING(LARGER("y"), "")));
    EXPECT("finding", .entry = RECORDED,
           .result = PINNED(FAILING(SLIGHT("y") ", " SLIGHT("grad_up"), "")));
}

TEST(what_used_to_run_must_run)
{
    EXPECT("missing", .result = "'trials': {}");
    EXPECT("missing", .result = PINNED("{'tiers': {}}"));
    EXPECT("missing", .result = "'status': 'skipped'");
    EXPECT("missing", .report = "'results': []");
    EXPECT("missing", .report = "'results': [], 'environments': []");
    EXPECT("missing", .report = "'run': {'shard': [1, 2]}");
    EXPECT("missing", .ledger = "'series': []", .report = "'results': []");
    assert_contains(said, "nothing was judged");
    EXPECT("declined", .result = PINNED("{'declined': 'too long'}"));
    EXPECT("new", .ledger = "'series': []");
}

TEST(a_run_that_did_not_finish_blocks)
{
    EXPECT("error", .result = "'status': 'error'");
    EXPECT("error", .report = "'incomplete': 'why'");
    EXPECT("error", .report = "'interrupted': true");
    EXPECT("error", .report = "'jobs': [{'job': 'fuzz', 'failure': 'why'}]");
    EXPECT("stale", .report = "'rule': 2");
}

TEST(what_only_a_base_that_does_not_build_could_settle_is_unchecked)
{
#define LOST .based = true, .report = "'jobs': [{'job': 'prepare', 'base': true, 'failure': 'no'}]"
#define SLIPPED "'tier': 'eager', 'outputs': {'y': {'tier': 'eager'}}"
    EXPECT("note", LOST);
    EXPECT("unchecked note", LOST, .result = SLIPPED);
    assert_contains(said, "could not compare with the base");
    EXPECT("unchecked note", LOST, .result = "'declined': 1");
    EXPECT("unchecked note known", LOST, .result = "'failed': 1", .finding = "'flaky': false",
           .waiver = LIMITED);
    EXPECT("new note", LOST, .result = SLIPPED, .ledger = "'series': []");
}

TEST(a_base_that_runs_out_of_time_gives_an_error_and_no_verdict)
{
    EXPECT(
        "error", .finding = COUNTS("rerun", 3, 3), .result = SAMPLE(SLIGHT("y"), ""),
        .report =
            "'jobs': [{'job': 'confirm', 'name': 'swiglu', 'base': true, 'failure': 'no time'}]");
}

TEST(what_was_asked_for_and_not_judged_blocks_until_it_is_accepted)
{
#define BLIND                                                                              \
    "'status': 'undecided', 'tier': null, 'outputs': {'y': {'tier': 'fused'}, 'grad_up': " \
    "{'tier': null}}"
    EXPECT("unchecked", .result = BLIND);
    EXPECT("unchecked", .result = BLIND, .ledger = "'series': []");
    EXPECT("missing", .result = BLIND, .entry = "'unchecked': ['grad_up']");
    assert_contains(said, "nothing was judged");
    EXPECT("unchecked", .result = "'samples': {'s': {'declined': 'no', 'file': 'mine.json'}}");
    assert_contains(said, "mine.json");
}

TEST(a_finding_blocks_unless_the_base_or_the_ledger_has_it)
{
    EXPECT("finding", .finding = "'flaky': false");
    EXPECT("finding", .finding = COUNTS("rerun", 24, 24) ", " COUNTS("base", 0, 100));
    EXPECT("finding", .finding = COUNTS("rerun", 24, 24) ", " COUNTS("base", 0, 0));
    assert_contains(said, "does not run this case");
    EXPECT("in_base", .finding = COUNTS("rerun", 3, 3) ", " COUNTS("base", 3, 3));
    EXPECT("known", .finding = "'flaky': false", .waiver = LIMITED);
    EXPECT("finding", .finding = "'tensors': ['y', 'grad_up']", .waiver = LIMITED);
    EXPECT("expired", .finding = "'flaky': false", .waiver = "'expires': '2026-12-31'");
    EXPECT("known", .finding = "'flaky': false", .waiver = "'expires': '2027-01-01'");
    EXPECT("better", .waiver = LIMITED,
           .result = "'trials': {'p': {'tiers': {'y': 'fused'}}, 'w': {'tiers': {'y': 'fused'}}}");
}

TEST(a_waiver_does_not_cover_what_was_only_merged_with_its_finding)
{
#define ALSO(name)                                                                          \
    "'also': [{'target': 'k', 'runner': 'r', 'name': '" name "', 'dtype': 'fp32', 'kind': " \
    "'exception', 'tier': 'wrong', 'id': 'other', 'case': {}}]"
    EXPECT("finding known", .finding = ALSO("swiglu"), .waiver = LIMITED);
    EXPECT("finding known", .finding = ALSO("geglu"), .waiver = LIMITED);
}

TEST(a_precision_setting_is_waived_in_the_ops_that_showed_it)
{
#define OF_TF32 .waiver = "'name': 'geglu', 'setting': 'tf32', 'ops': ['geglu', 'swiglu']"
    EXPECT("known", OF_TF32, .finding = "'setting': {'name': 'tf32'}, 'ops': ['swiglu']");
    EXPECT("finding", OF_TF32, .finding = "'setting': {'name': 'tf32'}, 'ops': ['swiglu', 'moe']");
    EXPECT("finding", OF_TF32, .finding = "'setting': {'name': 'sums'}, 'ops': ['swiglu']");
}

TEST(a_waived_fault_that_the_base_has_lost_may_not_come_back)
{
    EXPECT("finding", .based = true, .waiver = LIMITED,
           .finding = COUNTS("rerun", 24, 24) ", " COUNTS("base", 0, 100));
    EXPECT("known", .based = true, .waiver = LIMITED, .base_waiver = "",
           .finding = COUNTS("rerun", 24, 24) ", " COUNTS("base", 0, 100));
}

TEST(an_old_fault_excuses_only_the_cases_and_the_damage_that_the_base_has)
{
    EXPECT("", .result = SAMPLE(SLIGHT("y"), AGAINST(FEW(3, 3), FEW(3, 3))));
    EXPECT("finding", .result = SAMPLE(SLIGHT("y"), STEADY_AND_NEW));
    assert_contains(said, "the base does better");
    EXPECT("finding",
           .result = SAMPLE(LARGER("y"), AGAINST(MANY(24, 24), SIDE(100, 100, 0, 0, ""))));
    assert_contains(said, "by less or in fewer elements");
    EXPECT("finding",
           .result = SAMPLE(SLIGHT("y"), AGAINST(MANY(24, 24), SIDE(100, 100, 100, 0, ""))));
    assert_contains(said, "in other elements");
    EXPECT("finding", .based = true, .waiver = "'predicate': {}",
           .result = SAMPLE(SLIGHT("y"), STEADY_AND_NEW));
}

TEST(a_waiver_that_the_change_brings_excuses_what_it_describes)
{
#define BROUGHT(keys) .based = true, .waiver = (keys), .base_waiver = ""
    EXPECT("", BROUGHT(LIMITED), .result = SAMPLE(SLIGHT("y"), STEADY_AND_NEW));
    EXPECT("finding", BROUGHT(LIMITED), .result = SAMPLE(LARGER("y"), STEADY_AND_NEW));
    EXPECT("finding", BROUGHT("'predicate': {'sizes': {'width': {'most': 150}}}"),
           .result = SAMPLE(SLIGHT("y"), STEADY_AND_NEW));
}

TEST(with_no_base_a_waiver_excuses_only_its_tensors_extent_and_size)
{
    EXPECT("", .waiver = LIMITED, .result = SAMPLE(SLIGHT("y"), ""));
    EXPECT("finding", .waiver = LIMITED, .result = SAMPLE(WIDER("y"), ""));
    EXPECT("finding", .waiver = LIMITED, .result = SAMPLE(LARGER("y"), ""));
    EXPECT("finding", .waiver = LIMITED, .result = SAMPLE(SLIGHT("y") ", " SLIGHT("grad_up"), ""));
    EXPECT("finding", .waiver = LIMITED,
           .result = SAMPLE("'*': {'kind': 'crash', 'tier': 'wrong'}", ""));
}

TEST(values_that_tip_an_old_fault_either_way_do_not_block)
{
    EXPECT("", .result = SAMPLE(SLIGHT("y"), STEADY_AND_NEW
                                ", 'varied': " FEW(9, 24) ", 'base_varied': " FEW(7, 24)));
    EXPECT("finding", .result = SAMPLE(SLIGHT("y"), STEADY_AND_NEW
                                       ", 'varied': " FEW(24, 24) ", 'base_varied': " FEW(2, 24)));
    EXPECT("finding", .result = SAMPLE(SLIGHT("y"), STEADY_AND_NEW
                                       ", 'varied': " FEW(0, 24) ", 'base_varied': " FEW(0, 24)));
}

TEST(lost_digits_that_are_accepted_excuse_only_their_like)
{
#define SMALL LOSSY(3, 0.01, "[400, 0, 1, 0, 199]")
#define GROSS LOSSY(90, 1, "[400, 0, 1, 0, 199]")
#define HELD_TO_LOSSY .based = true, .entry = "'outputs': {'y': 'lossy'}"
#define LOSSY_PIN PINNED("{'tiers': {'y': 'lossy'}}") ", "
    EXPECT("", HELD_TO_LOSSY, .result = LOSSY_PIN SAMPLE(SMALL, STEADY_AND_NEW));
    EXPECT("finding", HELD_TO_LOSSY, .result = LOSSY_PIN SAMPLE(GROSS, STEADY_AND_NEW));
    EXPECT("", HELD_TO_LOSSY,
           .result = LOSSY_PIN "'samples': {'s': " FAILING(GROSS, STEADY_AND_NEW) ", 't': " FAILING(
               GROSS, AGAINST(FEW(3, 3), FEW(3, 3))) "}");
    EXPECT("finding", HELD_TO_LOSSY, .result = LOSSY_PIN SAMPLE(SLIGHT("y"), STEADY_AND_NEW));
    EXPECT("", .waiver = "'tier': 'lossy'", .result = SAMPLE(SMALL, ""));
    EXPECT("finding", .based = true, .waiver = "'tier': 'lossy'",
           .result = SAMPLE(SMALL, STEADY_AND_NEW));
}

TEST(failures_that_come_and_go_are_compared_as_rates)
{
    EXPECT("finding", .result = SAMPLE(SLIGHT("y"), AGAINST(MANY(24, 2400), MANY(0, 4000))));
    EXPECT("", .result = SAMPLE(SLIGHT("y"), AGAINST(MANY(24, 1900), MANY(24, 2900))));
    EXPECT("finding", .result = SAMPLE(SLIGHT("y"), AGAINST(MANY(100, 1000), MANY(24, 2400))));
    assert_contains(said, "100 of 1000 runs, and the base in 24 of 2400");
    EXPECT("", .result = SAMPLE(SLIGHT("y"), AGAINST(MANY(2, 4000), MANY(0, 4000))));
    EXPECT("flaky", .finding = COUNTS("rerun", 0, 4000));
    EXPECT("finding", .finding = COUNTS("rerun", 1, 4000));
    EXPECT("flaky", .based = true,
           .result = PINNED(FAILING(SLIGHT("y"), AGAINST(MANY(200, 1000), MANY(190, 1000)))));
}

TEST(too_few_runs_pass_nothing)
{
    EXPECT("unchecked", .result = SAMPLE(SLIGHT("y"), AGAINST(FEW(3, 3), FEW(0, 3))));
    EXPECT("unchecked",
           .result = SAMPLE(SLIGHT("y"),
                            AGAINST(SIDE(300, 0, 0, 0, ", 'cut_short': true"), FEW(0, 300))));
    EXPECT("", .result = SAMPLE(SLIGHT("y"),
                                AGAINST(SIDE(1000, 0, 0, 0, ", 'cut_short': true"), FEW(0, 900))));
#define BRIEFLY(damage)                                                                   \
    "'samples': {'s': " FAILING(damage, AGAINST(FEW(0, 3), FEW(0, 3))) ", 't': " FAILING( \
        SLIGHT("y"), AGAINST(MANY(24, 2400), MANY(24, 2400))) "}"
    EXPECT("", .result = BRIEFLY(SLIGHT("y")));
    EXPECT("unchecked", .result = BRIEFLY(ZEROS("y")));
    EXPECT("unchecked",
           .result = "'samples': {'s': " FAILING(
               SLIGHT("y"),
               AGAINST(FEW(0, 3), FEW(0, 1000))) ", 't': " FAILING(SLIGHT("y"),
                                                                   AGAINST(MANY(24, 2400),
                                                                           MANY(24, 2400))) "}");
}

TEST(a_flaky_waiver_is_held_to_its_rate)
{
    EXPECT("", .waiver = RACE(0.01), .result = SAMPLE(SLIGHT("y"), ", 'rerun': " MANY(24, 1500)));
    EXPECT("finding", .waiver = RACE(0.01),
           .result = SAMPLE(SLIGHT("y"), ", 'rerun': " MANY(200, 1000)));
    EXPECT("finding", .waiver = RACE(0.2),
           .result = PINNED(FAILING(SLIGHT("y"), ", 'rerun': " MANY(24, 24))));
}

TEST(a_fault_of_first_calls_blocks_unless_the_base_has_it)
{
#define FIRST_CALLS SIDE(2, 2, 2, 2, ", 'first_calls': true")
    EXPECT("finding", .result = SAMPLE(SLIGHT("y"), AGAINST(FIRST_CALLS, MANY(0, 4000))));
    EXPECT("", .result = SAMPLE(SLIGHT("y"), AGAINST(FIRST_CALLS, MANY(1, 4000))));
}

TEST(many_failures_that_no_rerun_shows_do_not_pass)
{
#define GONE(id) "'" id "': " FAILING(SLIGHT("y"), AGAINST(MANY(0, 4000), MANY(0, 4000)))
#define ALL_GONE                                                                               \
    "'samples': {" GONE("a") "," GONE("b") "," GONE("c") "," GONE("d") "," GONE("e") "," GONE( \
        "f") "," GONE("g") "," GONE("h") "}"
    EXPECT("unchecked", .result = "'cases': 545680, 'failed': 22649, " ALL_GONE);
    EXPECT("", .result = "'cases': 545680, 'failed': 8, " ALL_GONE);
}

TEST(new_declines_block)
{
#define DECLINED(base) "'declined': 100, 'samples': {'s': {'declined': 'too wide'" base "}}"
    EXPECT("declined", .based = true, .result = DECLINED(", 'base': {'runs': 3}"));
    EXPECT("", .based = true, .result = DECLINED(", 'base': {'runs': 0, 'declined': 2}"));
    EXPECT("declined", .based = true, .entry = "'declined': 90",
           .result = DECLINED(", 'base': {'runs': 3}"));
    EXPECT("", .based = true, .entry = "'declined': 90, 'reason': 'why'", .base_entry = "",
           .result = DECLINED(", 'base': {'runs': 3}"));
    EXPECT("declined", .result = DECLINED(""));
    EXPECT("", .entry = "'tried': 20", .result = DECLINED(""));
}

TEST(declaring_less_blocks)
{
#define OFFERING(keys) \
    .result =          \
        "'offers': {'options': ['eps'], 'gradients': ['gate', 'up'], 'strided': true, " keys "}"
    EXPECT("weakened", OFFERING("'clobbers': ['gate']"));
    EXPECT("weakened", OFFERING("'reference': 'another'"));
    EXPECT("missing", OFFERING("'gradients': ['gate']"));
    EXPECT("missing", OFFERING("'options': []"));
    EXPECT("missing", OFFERING("'strided': false"));
    EXPECT("", OFFERING("'options': ['eps', 'offset']"));
}

TEST(searching_less_blocks)
{
#define EFFORT(keys) "'effort': {'fuzz_time': 60, 'replay_time': 30, " keys "}"
    EXPECT("weakened", .report = EFFORT("'fuzz_time': 0"));
    EXPECT("weakened", .report = EFFORT("'replay_time': 29"));
    EXPECT("weakened", .report = EFFORT("'time': 1"));
    EXPECT("weakened", .report = EFFORT("'fuzz_runs': 1"));
    EXPECT("", .report = EFFORT("'time': 1800"));
    EXPECT("", .report = EFFORT("'time': 5"), .ledger = EFFORT("'time': 5"));
    EXPECT("weakened", .report = EFFORT("'fuzz_runs': 99"), .ledger = EFFORT("'fuzz_runs': 100"));
    EXPECT("weakened", .report = EFFORT("'fuzzed': 99"), .ledger = EFFORT("'fuzz_runs': 100"));
    EXPECT("", .report = EFFORT("'fuzzed': 100"), .ledger = EFFORT("'fuzz_runs': 100"));
}

TEST(a_ledger_that_is_loosened_by_hand_needs_a_new_reason)
{
#define LOOSER "'outputs': {'y': 'eager'}"
    EXPECT("weakened better", .based = true, .entry = LOOSER, .base_entry = "");
    EXPECT("weakened better", .based = true, .entry = LOOSER ", 'reason': 'old'",
           .base_entry = "'reason': 'old'");
    EXPECT("better", .based = true, .entry = LOOSER ", 'reason': 'new'",
           .base_entry = "'reason': 'old'");
    EXPECT("weakened new", .based = true, .ledger = "'series': []", .base_ledger = "");
    EXPECT("weakened", .based = true, .ledger = "'effort': null", .base_ledger = "");
    EXPECT("weakened", .based = true, .entry = "'offers': null", .base_entry = "");
    EXPECT("weakened", .based = true, .entry = "'tried': 0", .base_entry = "");
    EXPECT("weakened", .based = true, .entry = "'failing': {'p': ['y']}", .base_entry = RECORDED);
    EXPECT("weakened", .based = true, .waiver = "'limits': {'y': {}}", .base_waiver = LIMITED);
    EXPECT("weakened", .based = true, .waiver = RACE(0.5), .base_waiver = RACE(0.01));
    EXPECT("weakened", .based = true, .waiver = "'expires': '2999-01-01'",
           .base_waiver = "'expires': '2027-06-01'");
}

TEST(a_model_is_held_to_its_tier_kernels_and_figures)
{
#define MODEL "'kind': 'model', 'seed': 0, 'tier': 'fused', 'cases': null, 'outputs': {}"
#define HELD \
    .entry = MODEL ", 'kernels': ['swiglu'], 'figures': {'drift': {'value': 1, 'noise': 4}}"
#define TRAINED(keys) \
    MODEL ", 'trials': null, 'kernels': {'swiglu': 1}, 'drift': {'value': 1, 'noise': 4}, " keys
#define DRIFT(value) "'drift': {'value': " #value ", 'noise': 4}"
    EXPECT("", HELD, .result = TRAINED(DRIFT(3.9)));
    EXPECT("figure", HELD, .result = TRAINED(DRIFT(4.1)));
    EXPECT("figure", HELD, .result = TRAINED(DRIFT('nan')));
    EXPECT("better", HELD, .result = TRAINED(DRIFT(0.2)));
    EXPECT("tier", HELD, .result = TRAINED("'tier': 'eager'"));
    EXPECT("missing", HELD, .result = TRAINED("'kernels': {}"));
    EXPECT("stale", HELD, .result = TRAINED("'seed': 1"));
    EXPECT(
        "flaky", HELD,
        .result = TRAINED(
            DRIFT(9) ", 'rerun': {'name': 'swiglu', 'dtype': 'fp32', 'status': 'judged', " TRAINED(
                DRIFT(1)) "}"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(results_as_they_were_accepted_pass),
        cmocka_unit_test(a_pinned_case_is_held_to_its_tier),
        cmocka_unit_test(a_pinned_case_that_now_fails_blocks_even_in_a_waiver_and_in_the_base),
        cmocka_unit_test(a_pinned_case_that_may_fail_may_not_fail_worse),
        cmocka_unit_test(what_used_to_run_must_run),
        cmocka_unit_test(a_run_that_did_not_finish_blocks),
        cmocka_unit_test(what_only_a_base_that_does_not_build_could_settle_is_unchecked),
        cmocka_unit_test(a_base_that_runs_out_of_time_gives_an_error_and_no_verdict),
        cmocka_unit_test(what_was_asked_for_and_not_judged_blocks_until_it_is_accepted),
        cmocka_unit_test(a_finding_blocks_unless_the_base_or_the_ledger_has_it),
        cmocka_unit_test(a_waiver_does_not_cover_what_was_only_merged_with_its_finding),
        cmocka_unit_test(a_precision_setting_is_waived_in_the_ops_that_showed_it),
        cmocka_unit_test(a_waived_fault_that_the_base_has_lost_may_not_come_back),
        cmocka_unit_test(an_old_fault_excuses_only_the_cases_and_the_damage_that_the_base_has),
        cmocka_unit_test(a_waiver_that_the_change_brings_excuses_what_it_describes),
        cmocka_unit_test(with_no_base_a_waiver_excuses_only_its_tensors_extent_and_size),
        cmocka_unit_test(values_that_tip_an_old_fault_either_way_do_not_block),
        cmocka_unit_test(lost_digits_that_are_accepted_excuse_only_their_like),
        cmocka_unit_test(failures_that_come_and_go_are_compared_as_rates),
        cmocka_unit_test(too_few_runs_pass_nothing),
        cmocka_unit_test(a_flaky_waiver_is_held_to_its_rate),
        cmocka_unit_test(a_fault_of_first_calls_blocks_unless_the_base_has_it),
        cmocka_unit_test(many_failures_that_no_rerun_shows_do_not_pass),
        cmocka_unit_test(new_declines_block),
        cmocka_unit_test(declaring_less_blocks),
        cmocka_unit_test(searching_less_blocks),
        cmocka_unit_test(a_ledger_that_is_loosened_by_hand_needs_a_new_reason),
        cmocka_unit_test(a_model_is_held_to_its_tier_kernels_and_figures),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
