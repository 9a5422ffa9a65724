/* How extreme a case's values are. */
#include "fuzz/case/extremes.h"
#include "tests/support/cases.h"

#include <math.h>

static ug_extremes of_row(const float *values, int count)
{
    ug_case c = plain_case("softmax", UG_FP32, 1, count);
    ug_extremes measures;
    assert_true(ug_case_set_literal(&c, 0, values, count) && ug_case_settle(&c, UG_UNREAD));
    ug_case_measure(&c, &measures);
    return measures;
}

TEST(a_large_mean_does_not_hide_a_small_deviation)
{
    ug_extremes m = of_row((float[]){-INFINITY, 0x1p23F - 2, 0x1p23F + 2}, 3);
    assert_same(m.of[0][UG_SPAN], 4);
    assert_same(m.of[0][UG_FLATNESS], 0.5);
    assert_same(m.of[0][UG_OFFSET], 0x1p22);
}

TEST(a_constant_row_is_as_flat_as_can_be)
{
    ug_extremes m = of_row((float[]){0.1F, 0.1F, 0.1F}, 3);
    assert_same(m.of[0][UG_FLATNESS], (float)UG_MOST_EXTREME);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_large_mean_does_not_hide_a_small_deviation),
        cmocka_unit_test(a_constant_row_is_as_flat_as_can_be),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
