/* Sharing time between ops, and between small and large cases. */
#include "base/random.h"
#include "fuzz/search/schedule.h"
#include "fuzz/workers/jobs.h"
#include "tests/support/check.h"

TEST(a_large_case_waits_until_small_ones_have_paid_for_it)
{
    ug_schedule s = {.least_cost = 1000};
    assert_true(ug_schedule_affords(&s, 0, 3999));
    assert_false(ug_schedule_affords(&s, 0, 1e5));
    ug_schedule_charge(&s, 0, 1000, 2e5);
    assert_true(ug_schedule_affords(&s, 0, 1e5));
    ug_schedule_charge(&s, 0, 1e5, 1e5);
    assert_false(ug_schedule_affords(&s, 0, 1e5));
    assert_true(ug_schedule_affords(&s, 0, 1e4));
}

TEST(a_case_of_minutes_is_never_afforded)
{
    ug_schedule s = {.least_cost = 1000};
    ug_schedule_charge(&s, 0, 1000, 1e18);
    assert_true(ug_schedule_affords(&s, 0, 1e9));
    assert_false(ug_schedule_affords(&s, 0, 1e11));
    assert_false(ug_schedule_affords(&s, 0, INFINITY));
}

TEST(ops_get_equal_time_however_dear_their_cases_are)
{
    static const int ops[] = {0, 5, 63};
    const ug_set open = {.words = {1 | 1 << 5 | UINT64_C(1) << 63}};
    ug_schedule s = {.least_cost = 1000};
    ug_random random = {0, 0};
    for (int i = 0; i < 100000; i++) {
        int op = UG_RANDOM_PICK(&random, ops);
        if (s.by_op[op] <= ug_schedule_share(&s, open))
            ug_schedule_charge(&s, op, 1000, 1000.0 * (1 + op));
    }
    assert_true(s.by_op[0] > 1e7);
    assert_close(s.by_op[5] / s.by_op[0], 1, 0.3);
    assert_close(s.by_op[63] / s.by_op[0], 1, 0.3);
}

TEST(one_large_case_does_not_starve_its_op)
{
    ug_schedule s = {.least_cost = 1e4};
    for (int i = 0; i < 2000; i++)
        ug_schedule_charge(&s, i % 2, 1e4, 1e4);
    ug_schedule_charge(&s, 0, 1e9, 1e9);
    for (int i = 0; i < 100; i++)
        ug_schedule_charge(&s, 1, 1e4, 1e4);
    assert_true(s.by_op[0] <= ug_schedule_share(&s, ug_set_below(2)));
}

TEST(new_shapes_wait_while_compiling_has_had_most_of_the_time)
{
    ug_schedule s = {.least_cost = 1e6};
    assert_true(ug_schedule_affords_compiling(&s));
    ug_schedule_charge_compiling(&s, 0, 60e9); /* one slow variant is not worth a minute of cases */
    assert_true(ug_schedule_affords_compiling(&s));
    for (int i = 0; i < 8; i++)
        ug_schedule_charge_compiling(&s, 0, 1e9);
    assert_false(ug_schedule_affords_compiling(&s));
    ug_schedule_charge(&s, 1, 1e6, 60e9); /* a slow op's new cases explore no variant */
    assert_false(ug_schedule_affords_compiling(&s));
    double had = s.by_op[0];
    ug_schedule_charge_revisit(&s, 0, 1e6, 5e9);
    assert_true(s.by_op[0] == had);
    assert_true(ug_schedule_affords_compiling(&s));
}

TEST(an_op_that_only_runs_pays_as_much_for_a_second_as_one_that_compiles)
{
    ug_schedule s = {.least_cost = 1e6};
    ug_schedule_charge_compiling(&s, 0, 1e9);
    ug_schedule_charge(&s, 1, 1e6, 1e9);
    assert_same(s.by_op[1], s.by_op[0]);
}

TEST(many_rows_are_expected_to_cost_what_fewer_have_in_proportion)
{
    ug_schedule s = {.least_cost = 1e4};
    assert_same(ug_schedule_expects(&s, 0, 16384, 1e6), 1e6);
    for (int rows = 1; rows <= 64; rows *= 4) {
        ug_schedule_measure(&s, 0, rows, 1e6 * rows);
        ug_schedule_measure(&s, 0, rows, 5e9); /* a stall does not count */
    }
    assert_close(ug_schedule_expects(&s, 0, 16384, 1e6), 16384e6, 1e9);
    assert_same(ug_schedule_expects(&s, 1, 16384, 1e6), 1e6);
}

TEST(one_slow_case_of_many_rows_does_not_make_every_row_dear)
{
    ug_schedule s = {.least_cost = 1e6};
    ug_schedule_measure(&s, 0, 4, 2e6);
    ug_schedule_measure(&s, 0, 18, 4e9);
    assert_same(ug_schedule_expects(&s, 0, 2, 1e6), 1e6);
}

TEST(an_axis_is_dear_once_two_long_cases_in_a_row_take_far_more_than_their_cost)
{
    ug_schedule s = {.least_cost = 1e6};
    ug_schedule_measure(&s, 0, 1, 5e6);
    ug_schedule_measure_along(&s, 0, 1, 64, 1e6, 1.28e9);
    assert_same(ug_schedule_expects_along(&s, 0, 1, 1000), 0);
    ug_schedule_measure_along(&s, 0, 1, 256, 1e6, 2.56e9);
    assert_same(ug_schedule_expects_along(&s, 0, 1, 1000), 1e10);
    ug_schedule_measure_along(&s, 0, 1, 8192, 0.5e9, 1e9);
    assert_same(ug_schedule_expects_along(&s, 0, 1, 1000), 0);
}

TEST(each_op_has_two_workers_beside_the_first_and_each_worker_its_share)
{
    for (int jobs = 4; jobs <= 64; jobs += 3) {
        for (int count = 1; count <= 130; count += 7) {
            int workers[130] = {0};
            for (int worker = 1; worker < jobs; worker++) {
                ug_set own = ug_ops_of_worker(ug_set_below(count), worker, jobs);
                assert_in_range(ug_set_count(&own), 1, 2 * count / (jobs - 1) + 2);
                UG_EACH_IN (op, own)
                    workers[op]++;
            }
            for (int op = 0; op < count; op++)
                assert_true(workers[op] >= 2);
            assert_true(
                UG_SAME_SET(ug_ops_of_worker(ug_set_below(count), 0, jobs), ug_set_below(count)));
        }
    }
}

TEST(a_worker_takes_on_another_op_only_when_all_have_neglected_it)
{
    ug_shared *shared = calloc(1, sizeof *shared + 2 * sizeof *shared->slots);
    ug_worker_slot *mine = &shared->slots[0], *other = &shared->slots[1];
    const ug_set all = ug_set_below(3), own = ug_set_below(2);
    shared->jobs = 2;
    mine->schedule.by_op[0] = 3e9;
    other->schedule.by_op[1] = 3.5e9;
    other->schedule.by_op[2] = 2e9;
    assert_int_equal(ug_most_neglected(shared, all, own), 0);
    other->current.op = 0;
    other->compiling = true; /* which has yet to be charged */
    assert_int_equal(ug_most_neglected(shared, all, own), 1);
    other->schedule.by_op[2] = 1e9;
    assert_int_equal(ug_most_neglected(shared, all, own), 2);
    assert_int_equal(ug_most_neglected(shared, own, own), 1);
    free(shared);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_worker_takes_on_another_op_only_when_all_have_neglected_it),
        cmocka_unit_test(many_rows_are_expected_to_cost_what_fewer_have_in_proportion),
        cmocka_unit_test(one_large_case_does_not_starve_its_op),
        cmocka_unit_test(new_shapes_wait_while_compiling_has_had_most_of_the_time),
        cmocka_unit_test(an_op_that_only_runs_pays_as_much_for_a_second_as_one_that_compiles),
        cmocka_unit_test(one_slow_case_of_many_rows_does_not_make_every_row_dear),
        cmocka_unit_test(a_large_case_waits_until_small_ones_have_paid_for_it),
        cmocka_unit_test(a_case_of_minutes_is_never_afforded),
        cmocka_unit_test(ops_get_equal_time_however_dear_their_cases_are),
        cmocka_unit_test(
            an_axis_is_dear_once_two_long_cases_in_a_row_take_far_more_than_their_cost),
        cmocka_unit_test(each_op_has_two_workers_beside_the_first_and_each_worker_its_share),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
