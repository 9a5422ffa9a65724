/* The GPU as a back end, against the CPU oracle's values and tiers, over random cases of every op.
 */
#include "oracle/gpu/backend.h"
#include "tests/oracle/gpu/machine.h"
#include "tests/support/backends.h"

static ug_oracle oracle;
static ug_values values;
static ug_backend *backend;
static emulated_gpu *emulator;

TEST(every_op_is_exact_in_float64_and_keeps_its_tier_when_rounded_whatever_the_strides)
{
    ug_gpu *gpu = ug_backend_gpu(backend);
    int64_t threads = gpu->threads;
    for (int op = 0; op < ug_op_count(); op++) {
        ug_random random = {op, 1};
        ug_case c, first;
        for (int round = 0; is_my_op(op) && round < rounds(emulator ? 4 : 16); round++) {
            double elements = round % 4 == 3 ? emulator ? 4e3 : 2e5 : 400;
            const ug_plan *plan = draw_like(&c, op, round % 16 ? &first : NULL, elements, &random);
            first = c;
            gpu->threads = round % 2 ? 64 : threads; /* so that threads loop in small cases too */
            ug_error error;
            memset(values.tensors, 0, sizeof values.tensors); /* those that it lacks stay empty */
            require(ug_values_make(&values, &c, plan->graph, &error), "%s", error.message);
            ug_problem problem = {plan, c.sizes, c.dtype, values.tensors, .repeats = 1};
            UG_EACH_IN (r, ug_graph_results(plan->graph, c.gradients)) {
                computation what = {backend, &oracle, &c, &problem, r, &random};
                check_exact(&what);
                check_rounded(&what, (ug_arithmetic)ug_random_below(&random, UG_AS_EXACT), true);
            }
        }
    }
    gpu->threads = threads;
    assert_int_equal(gpu->pool.idle_bytes, gpu->pool.held);
}

static void check_a_norm(void)
{
    check_arithmetics(backend, "rms_norm", (int64_t[]){16, 200});
}

TEST(the_arithmetics_round_as_much_as_they_should_and_each_in_its_own_way)
{
    check_a_norm();
}

TEST(a_gpu_that_is_not_there_and_memory_that_is_not_there_are_errors)
{
    ug_error error;
    assert_null(ug_gpu_backend(99, &error));
    assert_int_equal(error.kind, UG_CANNOT_RUN);
    assert_contains(error.message, "cannot use cuda:99: invalid device ordinal");
    assert_null(backend->allocate(backend, (size_t)1 << 50));
    assert_null(backend->allocate(backend, SIZE_MAX));
    check_a_norm(); /* it still works */
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(
            every_op_is_exact_in_float64_and_keeps_its_tier_when_rounded_whatever_the_strides),
        cmocka_unit_test(the_arithmetics_round_as_much_as_they_should_and_each_in_its_own_way),
        cmocka_unit_test(a_gpu_that_is_not_there_and_memory_that_is_not_there_are_errors),
    };
    ug_error error;
    emulator = prepare_machine();
    require((backend = ug_gpu_backend(0, &error)), "%s", error.message);
    if (argc > 1)
        cmocka_set_test_filter(argv[1]);
    int failed = cmocka_run_group_tests(tests, NULL, NULL);
    backend->close(backend);
    ug_oracle_free(&oracle);
    ug_values_free(&values);
    return failed;
}
