/* The error rule of every function in the table of primitives, against long double. */
#include "tests/support/cases.h"

static long double recipl(long double x)
{
    return 1 / x;
}

static long double rsqrtl(long double x)
{
    return 1 / sqrtl(x);
}

static long double sigmoidl(long double x)
{
    return 1 / (1 + expl(-x));
}

#define FUNCTION(constant, name, ...) {#name, ug_##name, name##l},

static const struct function {
    const char *name;
    ug_node (*word)(ug_node);
    long double (*reference)(long double);
} functions[] = {UG_EACH_PRIMITIVE(UG_SKIP_ROW, UG_SKIP_ROW, FUNCTION)};

enum { COUNT = 2000, POINTS = 32 };
static ug_oracle oracle;

/* The farthest that the function moves from y within that distance of x; NaN past its domain. */
static long double change_within(const struct function *f, double x, double distance, double y)
{
    long double change = 0;
    for (int i = -POINTS; i <= POINTS; i++) {
        long double there = fabsl(f->reference(x + (long double)distance * i / POINTS) - y);
        change = there > change || isnan(there) ? there : change;
    }
    return change;
}

/* f((x + far) - far), whose argument is as much in doubt as `far` is large. */
static void check(const struct function *f, const float *x, const float *far)
{
    ug_graph *g = ug_graph_begin(NULL);
    ug_shape shape = UG_SHAPE(ug_dim_feature(g, "n"));
    ug_node near = ug_input(g, "x", shape), shift = ug_input(g, "far", shape);
    ug_node argument = ug_sub(ug_add(near, shift), shift);
    ug_output(g, "argument", argument);
    ug_output(g, "y", f->word(argument));
    ug_plan *plan = plan_of(g);
    ug_tensor in[4] = {{(void *)x, UG_FP32, 1, {COUNT}, {1}},
                       {(void *)far, UG_FP32, 1, {COUNT}, {1}}};
    ug_problem problem = {plan, in->shape, UG_FP32, in, .repeats = 1};
    answer a = evaluate(&oracle, &problem, UG_BUDGETS, UG_FUSED, 0);
    answer y = evaluate(&oracle, &problem, UG_BUDGETS, UG_FUSED, 1);
    int bounded = 0;
    for (int i = 0; i < COUNT; i++) {
        double exact = (double)f->reference(a.values[i]), size = fabs(exact);
        double change = (double)change_within(f, a.values[i], a.errors[i], exact);
        if (!isfinite(change) || !isfinite(y.errors[i]))
            continue;
        bounded++;
        require(close_to(y.values[i], exact, 0x1p-49 * size) && change <= y.errors[i] &&
                    y.errors[i] <= 4 * change + 0x1p-20 * (1 + size),
                "%s: %s(%.17g ± %g) is %.17g ± %g, and not %.17g ± %g", oracle.steps->name, f->name,
                a.values[i], a.errors[i], exact, change, y.values[i], y.errors[i]);
    }
    require(bounded > COUNT / 4, "%s has a bound for only %d", f->name, bounded);
    free(a.values);
    free(y.values);
    ug_plan_free(plan);
}

TEST(a_functions_error_takes_in_its_arguments_whole_interval_and_not_much_more)
{
    static float x[COUNT], far[COUNT];
    ug_random random = {0, 0};
    for (int i = 0; i < COUNT; i++) { /* every tenth is at a peak or a zero of the waves */
        x[i] = (float)(i % 10 ? ldexp(3 * ug_random_unit(&random) - 1, 5 - i % 23)
                              : M_PI / 20 * (i % 170));
        far[i] = (float)ldexp(1, (int)ug_random_below(&random, 44) - 18);
    }
    for (int set = 0; (oracle.steps = ug_steps_at(set)); set++)
        for (int i = 0; i < UG_COUNT(functions); i++)
            check(&functions[i], x, far);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_functions_error_takes_in_its_arguments_whole_interval_and_not_much_more),
    };
    int failed = cmocka_run_group_tests(tests, NULL, NULL);
    ug_oracle_free(&oracle);
    return failed;
}
