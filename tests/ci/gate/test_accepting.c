/* What `accept` writes, and what a ledger may not hold. loosened_by() also checks that the report
 * then passes, and that accepting it again changes no byte. */
#include "tests/support/check.h"
#include "tests/support/gating.h"

#define LOOSENS(words, ...)                                       \
    do {                                                          \
        const char *loosened = loosened_by((story){__VA_ARGS__}); \
        assert_contains(loosened, words);                         \
    } while (0)
#define REFUSED(words, ...)                                     \
    do {                                                        \
        const char *why = ledger_refusal((story){__VA_ARGS__}); \
        assert_contains(why, words);                            \
    } while (0)

#define STEADY_AND_NEW ", 'rerun': " MANY(24, 24) ", 'base': " MANY(0, 100)
#define THREE(a, b, c) \
    "'samples': {'w': " FAILING(a, "") ", 's': " FAILING(b, "") ", 't': " FAILING(c, "") "}"

TEST(tightening_is_free)
{
    assert_string_equal(
        loosened_by((story){.entry = "'outputs': {'y': 'eager'}, 'offers': null, 'tried': 0",
                            .ledger = "'effort': {'fuzz_time': 1, 'replay_time': 1}"}),
        "");
    assert_contains(said, "\"y\": \"fused\"");
    assert_contains(said, "\"fuzz_time\": 60");
    assert_contains(said, "\"strided\": true");
    assert_contains(said, "\"tried\": 2000");
}

TEST(a_waiver_learns_what_its_cases_have_in_common)
{
    LOOSENS("is waived", .finding = "'flaky': false",
            .result = THREE(SLIGHT("y"), SLIGHT("y"), SLIGHT("y")));
    assert_contains(said, "\"limits\": {\"y\": {\"size\": 0.05, \"columns\": 1}}");
    LOOSENS("is waived", .finding = "'flaky': false",
            .result = THREE(SLIGHT("y"), SLIGHT("y"), ZEROS("y") ", " SLIGHT("grad_up")));
    assert_contains(said, "\"limits\": {\"y\": {}, \"grad_up\": {}}");
}

TEST(a_waiver_with_no_limits_is_given_them_for_nothing)
{
    assert_string_equal(
        loosened_by((story){.waiver = "'flaky': false",
                            .finding = "'carried': true",
                            .result = THREE(SLIGHT("y"), SLIGHT("y"), SLIGHT("y"))}),
        "");
    assert_contains(said, "\"columns\": 1");
}

TEST(a_race_is_waived_at_its_rate_and_switches_off_no_pinned_case)
{
    LOOSENS("is waived", .finding = "'flaky': true, 'predicate': {}",
            .result = PINNED(FAILING(SLIGHT("y"), ", 'rerun': " MANY(50, 1000))));
    assert_contains(said, "\"rate\": 0.05");
    assert_contains(said, "\"y\": \"fused\"");
    assert_null(strstr(said, "failing"));
}

TEST(a_pinned_case_that_fails_is_recorded_with_its_damage)
{
    LOOSENS("1 pinned case may fail", .result = PINNED(FAILING(SLIGHT("y"), "")));
    assert_contains(said, "\"failing\": [2, 0, 1, 199, 199]");
    LOOSENS("may fail worse",
            .entry = "'outputs': {'y': 'wrong'}, 'failing': {'p': ['y']}, 'damage': {'p': {" SLIGHT(
                "y") "}}",
            .result = PINNED(FAILING(ZEROS("y"), "")));
}

TEST(a_case_that_no_finding_stands_for_is_waived_too)
{
    LOOSENS("is waived", .based = true, .result = SAMPLE(ZEROS("y"), STEADY_AND_NEW));
    assert_contains(said, "\"sizes\": {\"width\": {\"least\": 50}}"); /* of a case of 2 by 200 */
    LOOSENS("allows more damage", .waiver = "'limits': {'y': {'columns': 1}}",
            .result = SAMPLE(ZEROS("y"), ""));
    LOOSENS("accepted again", .based = true, .waiver = "'limits': {'y': {}}",
            .result = SAMPLE(ZEROS("y"), STEADY_AND_NEW));
    assert_contains(said, "\"revision\": 1");
}

TEST(a_weaker_check_needs_a_reason)
{
    LOOSENS("fuzz_time goes from 60 to 0", .based = true,
            .report = "'effort': {'fuzz_time': 0, 'replay_time': 30}");
    LOOSENS("--time 5", .report = "'effort': {'fuzz_time': 60, 'replay_time': 30, 'time': 5}");
    LOOSENS("clobbers gate", .based = true, .result = "'offers': {'clobbers': ['gate']}");
    LOOSENS("declines 100 of 2100", .based = true,
            .result = "'declined': 100, 'samples': {'s': {'declined': 'no', 'base': {'runs': 3}}}");
    LOOSENS("no pinned case decides grad_up",
            .result = "'outputs': {'y': {'tier': 'fused'}, 'grad_up': {'tier': 'fused'}}");
}

TEST(a_nightly_runs_time_is_not_held)
{
    assert_string_equal(
        loosened_by(
            (story){.report = "'effort': {'fuzz_time': 60, 'replay_time': 30, 'time': 1800}"}),
        "");
    assert_null(strstr(said, "1800"));
}

TEST(what_was_loosened_by_hand_is_given_its_reason)
{
    LOOSENS("no longer pinned", .based = true, .base_entry = "'cases': ['p', 's']");
}

TEST(a_misspelt_key_is_refused_wherever_it_is)
{
    REFUSED("did you mean expires?", .waiver = "'expire': '2020-01-01'");
    REFUSED("did you mean columns?", .waiver = "'limits': {'y': {'colums': 1}}");
    REFUSED("did you mean sizes?", .waiver = "'predicate': {'size': {}}");
    REFUSED("did you mean failing?", .entry = "'faling': {}");
    REFUSED("did you mean clobbers?", .entry = "'offers': {'clobber': []}");
    REFUSED("did you mean noise?", .entry = "'figures': {'drift': {'value': 1, 'nois': 2}}");
    REFUSED("did you mean score?", .entry = "'failing': {'p': []}, 'damage': {'p': {'y': {'kind': "
                                            "'value', 'tier': 'wrong', 'scor': 1}}}");
    REFUSED("did you mean fuzz_time?", .ledger = "'effort': {'fuzztime': 1}");
    REFUSED("did you mean findings?", .ledger = "'finding': []");
}

TEST(a_value_of_the_wrong_kind_is_refused)
{
    REFUSED("flaky must be true or false", .waiver = "'flaky': 'yes'");
    REFUSED("rate must be from 0 to 1", .waiver = "'rate': 5");
    REFUSED("expires", .waiver = "'expires': 20270101");
    REFUSED("did you mean model?", .entry = "'kind': 'modle'");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(tightening_is_free),
        cmocka_unit_test(a_waiver_learns_what_its_cases_have_in_common),
        cmocka_unit_test(a_waiver_with_no_limits_is_given_them_for_nothing),
        cmocka_unit_test(a_race_is_waived_at_its_rate_and_switches_off_no_pinned_case),
        cmocka_unit_test(a_pinned_case_that_fails_is_recorded_with_its_damage),
        cmocka_unit_test(a_case_that_no_finding_stands_for_is_waived_too),
        cmocka_unit_test(a_weaker_check_needs_a_reason),
        cmocka_unit_test(a_nightly_runs_time_is_not_held),
        cmocka_unit_test(what_was_loosened_by_hand_is_given_its_reason),
        cmocka_unit_test(a_misspelt_key_is_refused_wherever_it_is),
        cmocka_unit_test(a_value_of_the_wrong_kind_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
