/* The host's back end, against the budgets' own values and tiers, over random cases of every op. */
#include "tests/support/backends.h"

static ug_oracle oracle;
static ug_values values;
static ug_backend *backends[3]; /* one for each instruction set */
static int n_backends;

static void each_result(int count, void (*check)(const computation *))
{
    for (int op = 0; op < ug_op_count(); op++) {
        ug_random random = {op, 1};
        for (int round = 0; round < rounds(count); round++) {
            ug_case c;
            const ug_plan *plan = draw_case(&c, op, round % 8 ? 600 : 12000, &random);
            ug_error error;
            memset(values.tensors, 0, sizeof values.tensors); /* those not made keep no data */
            require(ug_values_make(&values, &c, plan->graph, &error), "%s", error.message);
            ug_problem problem = {plan, c.sizes, c.dtype, values.tensors, .repeats = 1};
            UG_EACH_IN (r, ug_graph_results(plan->graph, c.gradients))
                check(&(computation){backends[round % n_backends], &oracle, &c, &problem, r,
                                     &random});
        }
    }
}

TEST(exact_values_are_float64_whatever_the_strides)
{
    each_result(48, check_exact);
}

static void check_tiers(const computation *what)
{
    for (ug_arithmetic arithmetic = 0; arithmetic < UG_AS_EXACT; arithmetic++)
        check_rounded(what, arithmetic, false);
}

TEST(each_rounded_arithmetic_keeps_the_budgets_of_its_tier)
{
    each_result(48, check_tiers);
}

TEST(the_arithmetics_round_as_much_as_they_should_and_each_in_its_own_way)
{
    check_arithmetics(backends[0], "swiglu_mlp", (int64_t[]){16, 48, 40});
}

TEST(exponentials_are_right_to_four_ulps_and_at_the_ends_of_the_range)
{
    enum { COUNT = 20000 };
    static double x[COUNT] = {0, -INFINITY, INFINITY, NAN, 709.7, 709.8, -1e300, 1e300}, y[COUNT];
    ug_random random = {0, 0};
    for (int i = 8; i < COUNT; i++)
        x[i] = ldexp(2 * ug_random_unit(&random) - 1, -(i % 12)) * 700;
    ug_graph *g = ug_graph_begin(NULL);
    ug_output(g, "y", ug_exp(ug_input(g, "x", UG_SHAPE(ug_dim_feature(g, "n")))));
    ug_plan *plan = plan_of(g);
    ug_tensor in[2] = {{x, UG_FP64, 1, {COUNT}, {1}}}, out = {y, UG_FP64, 1, {COUNT}, {1}};
    ug_problem problem = {plan, in->shape, UG_FP32, in, .repeats = 1};
    for (ug_backend **each = backends; each < backends + n_backends; each++) {
        assert_true((*each)->compute(*each, &problem, UG_AS_EXACT, 1, &out, &(ug_error){0}));
        for (int i = 0; i < COUNT; i++)
            assert_close(y[i], exp(x[i]), 0x1p-50 * exp(x[i]));
    }
    ug_plan_free(plan);
}

TEST(a_dimension_that_float32_cannot_count_along_is_refused)
{
    const ug_plan *plan = ug_op_plan(op_named("embedding"), NULL, &(ug_error){0});
    ug_tensor none[UG_FEW_TENSORS] = {0};
    ug_problem problem = {plan, (int64_t[]){1, 1 << 25, 1}, UG_BF16, none, .repeats = 1};
    ug_error error;
    assert_false(backends[0]->compute(backends[0], &problem, UG_AS_EAGER, 1, none, &error));
    assert_contains(error.message, "entries is 33554432");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(exact_values_are_float64_whatever_the_strides),
        cmocka_unit_test(each_rounded_arithmetic_keeps_the_budgets_of_its_tier),
        cmocka_unit_test(the_arithmetics_round_as_much_as_they_should_and_each_in_its_own_way),
        cmocka_unit_test(exponentials_are_right_to_four_ulps_and_at_the_ends_of_the_range),
        cmocka_unit_test(a_dimension_that_float32_cannot_count_along_is_refused),
    };
    for (; ug_steps_at(n_backends); n_backends++) {
        setenv("ULPGATE_VECTORS", ug_steps_at(n_backends)->name, 1);
        backends[n_backends] = ug_host_backend(&(ug_error){0});
    }
    int failed = cmocka_run_group_tests(tests, NULL, NULL);
    for (int i = 0; i < n_backends; i++)
        backends[i]->close(backends[i]);
    ug_oracle_free(&oracle);
    ug_values_free(&values);
    return failed;
}
