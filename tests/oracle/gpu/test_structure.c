/* Codes, scales and indices are the same wherever they are made. */
#include "fuzz/case/values.h"
#include "tests/oracle/gpu/machine.h"
#include "tests/support/structured.h"

TEST(narrow_and_structured_values_have_the_same_bits_on_the_gpu)
{
    ug_error error;
    ug_values here = {0}, there = {.gpu = ug_gpu_open(0, &error)};
    require(there.gpu, "%s", error.message);
    for (int round = 0; round < rounds(60); round++) {
        ug_case c;
        const ug_graph *graph = draw_case(&c, structured_op(), 1500, &(ug_random){round, 0})->graph;
        require(ug_values_make(&here, &c, graph, &error) &&
                    ug_values_make(&there, &c, graph, &error),
                "%s", error.message);
        for (int i = 0; i < graph->n_inputs; i++)
            require_same_bits(&here, &there, &c, graph, i);
    }
    ug_values_free(&here);
    ug_values_free(&there);
    ug_gpu_close(there.gpu);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(narrow_and_structured_values_have_the_same_bits_on_the_gpu)};
    prepare_machine();
    return cmocka_run_group_tests(tests, NULL, NULL);
}
