/* Codes, scales and indices: they reach the edges of their domains, and stay valid at any sizes. */
#include "fuzz/case/case_json.h"
#include "fuzz/case/constraint.h"
#include "tests/support/structured.h"

#include "tests/support/cases.h"

static ug_values values;
static ug_error error;

static void make(const ug_case *c)
{
    require(ug_values_make(&values, c, ug_case_plan(c)->graph, &error), "%s: %s", error.message,
            case_text(c));
}

static double element(int tensor, int64_t at)
{
    return ug_dtype_get(values.tensors[tensor].data, values.tensors[tensor].dtype, at);
}

TEST(every_case_is_valid_and_comes_back_from_json)
{
    int op = structured_op();
    ug_op_capabilities caps = ug_capabilities_of_everything(op);
    ug_random random = {0, 0};
    for (int round = 0; round < rounds(300); round++) {
        ug_case c, back;
        const ug_graph *graph = draw_case(&c, op, 3000, &random)->graph;
        for (int step = 0; step < 4 && ug_case_elements(&c, graph) < 1e4; step++) {
            make(&c);
            for (int i = 0; i < graph->n_inputs; i++)
                require(ug_values_allowed(&graph->tensors[i], c.sizes, &values.tensors[i], &error),
                        "%s: %s", graph->tensors[i].name, error.message);
            json_auto_t *json = ug_case_to_json(&c);
            require(ug_case_from_json(json, &back, &error) && ug_case_equal(&c, &back), "%s",
                    case_text(&c));
            ug_case_mutate(&c, &caps, &random);
            settle(&c);
        }
    }
}

TEST(codes_and_lengths_reach_both_ends_and_go_no_further)
{
    static const struct {
        int tensor;
        double least, most;
    } ends[] = {{E4M3, -448, 448}, {E5M2, -57344, 57344}, {BLOCK_SCALES, 0x1p-9, 448},
                {INT8, -128, 127}, {NIBBLES, 0, 255},     {WORDS, INT32_MIN, INT32_MAX},
                {MASK, 0, 1},      {COUNTS, 0, 6},        {LENGTHS, 0, 6}};
    double least[UG_COUNT(ends)], most[UG_COUNT(ends)];
    ug_random random = {1, 0};
    for (int round = 0; round < 600; round++) {
        ug_case c;
        draw_case(&c, structured_op(), 3000, &random);
        memcpy(c.sizes, (int64_t[]){3, 6, 2, 6}, 4 * sizeof *c.sizes);
        settle(&c);
        make(&c);
        for (int i = 0; i < UG_COUNT(ends); i++) {
            for (int64_t at = 0; at < ug_tensor_elements(&values.tensors[ends[i].tensor]); at++) {
                double value = element(ends[i].tensor, at);
                assert_true(isfinite(value));
                least[i] = round || at ? fmin(least[i], value) : value;
                most[i] = round || at ? fmax(most[i], value) : value;
            }
        }
    }
    for (int i = 0; i < UG_COUNT(ends); i++)
        require(least[i] == ends[i].least && most[i] == ends[i].most, "tensor %d is from %g to %g",
                ends[i].tensor, least[i], most[i]);
}

TEST(a_table_gets_a_page_for_each_entry_and_a_written_case_is_told_so)
{
    ug_case c;
    ug_case_init(&c, structured_op(), UG_FP32);
    memcpy(c.sizes, (int64_t[]){5, 2, 3, 4}, 4 * sizeof *c.sizes);
    settle(&c);
    assert_memory_equal(c.sizes, ((int64_t[]){5, 5, 3, 15}), 4 * sizeof *c.sizes);
    json_auto_t *json = ug_case_to_json(&c);
    json_object_set_new(json_object_get(json, "sizes"), "pages", json_integer(14));
    assert_false(ug_case_from_json(json, &c, &error));
    assert_contains(error.message, "pages must be at least 15");
}

TEST(blank_rows_are_the_same_rows_in_every_tensor)
{
    ug_case c;
    ug_case_init(&c, structured_op(), UG_FP32);
    c.sizes[0] = 40;
    c.recipes[E4M3] = (ug_recipe){.pattern = UG_CONSTANT_VALUE, .mean = 1};
    c.recipes[INT8].pattern = UG_LAST_CLASS;
    c.recipes[E4M3].accent = c.recipes[INT8].accent = UG_ZERO_ROWS;
    c.recipes[E4M3].amount = c.recipes[INT8].amount = 0.5F;
    settle(&c);
    make(&c);
    int blank = 0;
    for (int64_t at = 0; at < 40 * c.sizes[1]; at++) {
        assert_same(127 * element(E4M3, at), element(INT8, at));
        blank += element(E4M3, at) == 0;
    }
    assert_true(blank > 400 && blank < 1200 && blank % 40 == 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_case_is_valid_and_comes_back_from_json),
        cmocka_unit_test(codes_and_lengths_reach_both_ends_and_go_no_further),
        cmocka_unit_test(a_table_gets_a_page_for_each_entry_and_a_written_case_is_told_so),
        cmocka_unit_test(blank_rows_are_the_same_rows_in_every_tensor),
    };
    int failed = cmocka_run_group_tests(tests, NULL, NULL);
    ug_values_free(&values);
    return failed;
}
