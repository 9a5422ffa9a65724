/* What each op and dtype is owed. */
#include "fuzz/search/quota.h"
#include "tests/support/cases.h"

static ug_quota quota;

static void note(const ug_case *c, bool sharp)
{
    static ug_outcome outcome;
    outcome.judged = ug_set_of(0);
    outcome.results[0].verdict = (ug_verdict){.tier = UG_FUSED, .blind = !sharp};
    quota.entries[c->op][c->dtype].tries++;
    ug_quota_note(&quota, c, &outcome);
}

TEST(a_case_that_was_hard_to_find_leads_each_other_dtype_once)
{
    ug_case blind = plain_case("softmax", UG_BF16, 1, 2), led;
    ug_case sharp = plain_case("softmax", UG_BF16, 3, 7),
            easy = plain_case("softmax", UG_FP32, 1, 5);
    UG_EACH_BIT (dtype, UG_CASE_DTYPES)
        ug_quota_owe(&quota, blind.op, dtype, 1, ug_set_of(0));
    note(&easy, true);
    for (int tries = 0; tries < 8; tries++)
        note(&blind, false);
    assert_false(ug_quota_take_lead(&quota, blind.op, UG_FP16, &led));

    note(&sharp, true);
    assert_false(ug_quota_take_lead(&quota, blind.op, UG_FP32, &led));
    assert_true(ug_quota_take_lead(&quota, blind.op, UG_FP16, &led));
    sharp.dtype = UG_FP16;
    assert_true(ug_case_equal(&led, &sharp));
    assert_false(ug_quota_take_lead(&quota, blind.op, UG_FP16, &led));
}

TEST(what_lacks_evidence_after_many_tries_does_not_wait_for_what_is_only_owed_cases)
{
    ug_case sharp = plain_case("swiglu", UG_FP32, 1, 5),
            blind = plain_case("swiglu", UG_BF16, 1, 2);
    ug_quota_owe(&quota, sharp.op, UG_FP32, 8, ug_set_of(0));
    ug_quota_owe(&quota, blind.op, UG_BF16, 8, ug_set_of(0));
    note(&sharp, true);
    for (int tries = 0; tries < 40; tries++)
        note(&blind, false);
    int op;
    ug_dtype dtype;
    assert_true(ug_quota_next(&quota, ug_set_of(sharp.op), false, &op, &dtype) && dtype == UG_FP32);
    assert_true(ug_quota_next(&quota, ug_set_of(sharp.op), true, &op, &dtype) && dtype == UG_BF16);
    note(&blind, true);
    assert_false(ug_quota_next(&quota, ug_set_of(sharp.op), true, &op, &dtype));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_case_that_was_hard_to_find_leads_each_other_dtype_once),
        cmocka_unit_test(
            what_lacks_evidence_after_many_tries_does_not_wait_for_what_is_only_owed_cases),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
