/* Visits to compiled variants. */
#include "fuzz/search/revisit.h"
#include "tests/support/cases.h"

/* How many of 1,000 visits it is given, if all but one in `period` fail. */
static int visits(const char *op, int period)
{
    static ug_case c;
    static const double spent[UG_MAX_OPS];
    ug_random random = {1, 0};
    ug_case_init(&c, op_named(op), UG_FP32);
    ug_revisit_add(&c);
    int count = 0;
    while (count < 1000 && ug_revisit_choose(&c, ug_set_of(c.op), spent, &random))
        ug_revisit_note(&c, false, ++count % period != 0);
    return count;
}

TEST(a_variant_that_always_fails_is_given_up_but_not_one_that_mostly_does)
{
    assert_in_range(visits("softmax", 2000), 1, 20);
    assert_int_equal(visits("swiglu", 4), 1000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_variant_that_always_fails_is_given_up_but_not_one_that_mostly_does),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
