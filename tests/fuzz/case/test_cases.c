/* Drawing, changing, storing and laying out cases. */
#include "fuzz/case/case_json.h"
#include "tests/support/cases.h"

static ug_error error;

static void check_round_trip(const ug_case *c)
{
    json_t *json = json_loads(case_text(c), 0, NULL);
    ug_case back;
    require(ug_case_from_json(json, &back, &error), "%s: %s", error.message, case_text(c));
    require(ug_case_equal(c, &back), "changed by storing: %s", case_text(c));
    json_decref(json);
}

TEST(drawn_and_mutated_cases_come_back_from_json_unchanged)
{
    ug_random random = {0, 0};
    for (int round = 0; round < rounds(400); round++) {
        ug_case c;
        draw_case(&c, round % ug_op_count(), 1e6, &random);
        ug_op_capabilities caps = ug_capabilities_of_everything(c.op);
        for (int step = 0; step < 8 && ug_case_elements(&c, ug_case_plan(&c)->graph) < 1e8;
             step++) {
            check_round_trip(&c);
            ug_case_mutate(&c, &caps, &random);
            settle(&c);
        }
    }
}

TEST(literals_keep_its_bits_and_survives_json)
{
    ug_random random = {1, 0};
    ug_values before = {0}, after = {0};
    for (int round = 0; round < rounds(400); round++) {
        ug_case c;
        const ug_graph *graph = draw_case(&c, round % ug_op_count(), 200, &random)->graph;
        assert_true(ug_values_make(&before, &c, graph, &error));
        UG_EACH_IN (t, ug_case_tensors(&c, graph)) {
            float literals[200];
            int count = (int)ug_tensor_elements(&before.tensors[t]);
            for (int i = 0; i < count; i++)
                literals[i] =
                    (float)ug_dtype_get(before.tensors[t].data, before.tensors[t].dtype, i);
            assert_true(ug_case_set_literal(&c, t, literals, count));
        }
        settle(&c);
        check_round_trip(&c);
        assert_true(ug_values_make(&after, &c, graph, &error));
        UG_EACH_IN (t, ug_case_tensors(&c, graph))
            assert_true(ug_tensor_same_bits(&before.tensors[t], &after.tensors[t]));
    }
    ug_values_free(&before);
    ug_values_free(&after);
}

TEST(literal_values_are_dropped_once_they_no_longer_fit)
{
    ug_case c = plain_case("cross_entropy", UG_FP32, 1, 3);
    ug_case_set_literal(&c, 0, (float[]){1, 2, 3}, 3);
    ug_case_set_literal(&c, 1, (float[]){2}, 1);
    settle(&c);
    assert_int_equal(c.n_literals, 4);
    c.sizes[1] = 2;
    settle(&c);
    ug_case plain = plain_case("cross_entropy", UG_FP32, 1, 2);
    assert_true(ug_case_equal(&c, &plain));
}

TEST(mutation_stays_within_the_capabilities_and_settles_at_once)
{
    static ug_capabilities caps;
    ug_random random = {2, 0};
    for (int round = 0; round < rounds(400); round++) {
        int op = round % ug_op_count();
        ug_op_capabilities *part = &caps.ops[op];
        *part = ug_capabilities_of_everything(op);
        part->dtypes = UG_BIT(ug_random_bit(&random, UG_CASE_DTYPES)) |
                       ((uint32_t)ug_random_below(&random, UINT32_MAX) & UG_CASE_DTYPES);
        part->options &= (uint32_t)ug_random_next(&random);
        part->gradients.words[0] &= (uint32_t)ug_random_next(&random);
        part->clobbers.words[0] = ug_random_next(&random);
        part->strided = ug_random_chance(&random, 0.7);
        ug_case c, again;
        ug_case_draw(&c, op, part, &random);
        for (int step = 0; step < 30; step++) {
            settle(&c);
            char why[128];
            require(ug_capabilities_covers(&caps, &c, why, sizeof why), "%s: %s", why,
                    case_text(&c));
            assert_true(UG_WITHIN(c.gradients, part->gradients));
            ug_case_copy(&again, &c);
            settle(&again);
            assert_true(ug_case_equal(&c, &again));
            ug_case_mutate(&c, part, &random);
        }
    }
}

TEST(the_upstream_gradient_of_a_loss_that_is_not_reduced_has_strides_and_accents)
{
    int op = op_named("cross_entropy"), upstream = ug_op_graph(op)->n_inputs;
    ug_op_capabilities caps = ug_capabilities_of_everything(op);
    ug_random random = {3, 0};
    uint32_t layouts = 0, accents = 0;
    for (int round = 0; round < 2000; round++) {
        ug_case c;
        ug_case_draw(&c, op, &caps, &random);
        settle(&c);
        layouts |= UG_BIT(c.recipes[upstream].layout);
        accents |= UG_BIT(c.recipes[upstream].accent);
    }
    assert_true(UG_HAS(layouts, UG_BROADCAST) && UG_HAS(layouts, UG_STEPPED));
    assert_true(UG_HAS(accents, UG_ZEROS));
}

TEST(a_case_outside_the_capabilities_is_told_why)
{
    static ug_capabilities caps;
    ug_case c = plain_case("rms_norm", UG_BF16, 2, 2);
    caps.ops[c.op] = ug_capabilities_of_everything(c.op);
    caps.ops[c.op].options = 0;
    char why[128];
    assert_true(ug_capabilities_covers(&caps, &c, why, sizeof why));
    c.options[1] = 1;
    assert_false(ug_capabilities_covers(&caps, &c, why, sizeof why));
    assert_string_equal(why, "the target does not offer offset");
}

TEST(lightening_ends_at_the_smallest_sizes)
{
    ug_random random = {3, 0};
    for (int round = 0; round < rounds(200); round++) {
        ug_case c;
        const ug_graph *graph = draw_case(&c, round % ug_op_count(), 0, &random)->graph;
        for (int i = 0; i < graph->n_dims; i++)
            if (ug_dim_is_chosen(&graph->dims[i]))
                assert_int_equal(c.sizes[i], graph->dims[i].multiple);
    }
}

TEST(each_layout_has_its_strides_and_offset)
{
    static const int64_t expected[UG_LAYOUTS][3] = {
        [UG_CONTIGUOUS] = {5, 1, 0}, [UG_TRANSPOSED] = {1, 3, 0}, [UG_SLICED] = {21, 1, 8},
        [UG_STEPPED] = {10, 2, 0},   [UG_MISALIGNED] = {5, 1, 1}, [UG_REPEATED] = {0, 1, 0},
        [UG_BROADCAST] = {0, 0, 0},  [UG_VAST] = {21, 1, 0}};
    for (ug_layout layout = 0; layout < UG_LAYOUTS; layout++) {
        ug_tensor t = {.rank = 2, .shape = {3, 5}};
        assert_int_equal(ug_apply_layout(&t, layout), expected[layout][2]);
        assert_memory_equal(t.strides, expected[layout], 2 * sizeof(int64_t));
    }
    ug_tensor heads = {.rank = 4, .shape = {2, 3, 5, 4}};
    ug_apply_layout(&heads, UG_TRANSPOSED);
    assert_memory_equal(heads.strides, ((int64_t[]){60, 4, 12, 1}), 4 * sizeof(int64_t));
}

TEST(a_tensor_keeps_its_values_in_its_layout_even_where_elements_overlap)
{
    ug_random random = {4, 0};
    ug_values values = {0};
    uint32_t seen = 0;
    for (int round = 0; round < rounds(800); round++) {
        ug_case c;
        const ug_graph *graph = draw_case(&c, round % ug_op_count(), 500, &random)->graph;
        assert_true(ug_values_make(&values, &c, graph, &error));
        UG_EACH_IN (t, ug_case_tensors(&c, graph)) {
            ug_tensor view = values.tensors[t];
            ug_apply_layout(&view, c.recipes[t].layout);
            view.data = malloc(ug_tensor_span(&view) * ug_dtypes[view.dtype].bytes);
            ug_tensor_copy(&view, &values.tensors[t]);
            assert_true(ug_tensor_same_bits(&view, &values.tensors[t]));
            free(view.data);
            seen |= UG_BIT(c.recipes[t].layout);
        }
    }
    assert_int_equal(seen, UG_BIT(UG_VAST) - 1);
    ug_values_free(&values);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(drawn_and_mutated_cases_come_back_from_json_unchanged),
        cmocka_unit_test(literals_keep_its_bits_and_survives_json),
        cmocka_unit_test(literal_values_are_dropped_once_they_no_longer_fit),
        cmocka_unit_test(mutation_stays_within_the_capabilities_and_settles_at_once),
        cmocka_unit_test(
            the_upstream_gradient_of_a_loss_that_is_not_reduced_has_strides_and_accents),
        cmocka_unit_test(a_case_outside_the_capabilities_is_told_why),
        cmocka_unit_test(lightening_ends_at_the_smallest_sizes),
        cmocka_unit_test(each_layout_has_its_strides_and_offset),
        cmocka_unit_test(a_tensor_keeps_its_values_in_its_layout_even_where_elements_overlap),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
