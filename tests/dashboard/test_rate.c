/* The limit on posts, by a clock of the test's own. */
#include "dashboard/web/rate.h"
#include "tests/support/check.h"

TEST(a_token_past_the_limit_waits_for_the_end_of_its_minute_and_no_other_does)
{
    static ug_rates rates = {.lock = PTHREAD_MUTEX_INITIALIZER};
    for (int minute = 0; minute < 2; minute++) {
        double start = 100 + 60 * minute;
        for (int i = 0; i < UG_POSTS_A_MINUTE; i++)
            assert_int_equal(ug_rate_count(&rates, 1, start), 0);
        assert_int_equal(ug_rate_count(&rates, 1, start + 10), 50);
        assert_int_equal(ug_rate_count(&rates, 1, start + 59.9), 1);
        assert_int_equal(ug_rate_count(&rates, 2, start + 59.9), 0);
    }
    assert_int_equal(ug_rate_count(&rates, 1 + 1024, 219.9), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_token_past_the_limit_waits_for_the_end_of_its_minute_and_no_other_does),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
