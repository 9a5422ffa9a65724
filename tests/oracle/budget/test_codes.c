/* Which codes a result may have, and mistakes in definitions with codes. */
#include "tests/support/cases.h"

static ug_oracle oracle;

typedef ug_node formula(ug_node x);

static ug_node as_it_is(ug_node x)
{
    return x;
}

/* Whether `got` is right for f(x), where x is two floats. Unless packed, both results are `got`. */
static bool is_right(formula *f, ug_storage storage, float first, float second, double got)
{
    ug_graph *g = ug_graph_begin(NULL);
    ug_dim pairs = ug_dim_fixed(g, "pairs", 1), width = ug_dim_times(g, "width", pairs, 2);
    ug_node y = f(ug_input(g, "x", UG_SHAPE(width)));
    bool packed = ug_storage_is_packed(storage);
    ug_output_with(g, "y", packed ? ug_pack(y, width, pairs, storage) : y,
                   UG_SHAPE(packed ? pairs : width), storage);
    ug_plan *plan = plan_of(g);
    ug_tensor tensors[2] = {{(float[]){first, second}, UG_FP32, 1, {2}, {1}}};
    ug_problem problem = {plan, (int64_t[]){1, 2}, UG_FP32, tensors, .repeats = 1};
    ug_tier tier = judge_values(&oracle, &problem, 0, UG_FP32, (double[]){got, got}).tier;
    ug_plan_free(plan);
    return tier <= UG_EAGER;
}

/* Which of four values, `step` apart from `least` on, are right: a bit for each. */
static unsigned right_ones(formula *f, ug_storage storage, float x, double least, double step)
{
    unsigned right = 0;
    for (int i = 0; i < 4; i++)
        right |= is_right(f, storage, x, x, least + i * step) << i;
    return right;
}

TEST(a_code_may_be_either_neighbour_only_at_a_tie)
{
    assert_int_equal(right_ones(as_it_is, UG_CODES_INT8, 10.499F, 9, 1), 2);
    assert_int_equal(right_ones(as_it_is, UG_CODES_INT8, 10.5F, 9, 1), 2 | 4);
    assert_int_equal(right_ones(as_it_is, UG_CODES_INT32, -10.501F, -12, 1), 2);
    assert_int_equal(right_ones(as_it_is, UG_CODES_E4M3, 18.99F, 16, 2), 2);
    assert_int_equal(right_ones(as_it_is, UG_CODES_E4M3, 19, 16, 2), 2 | 4);
    assert_int_equal(right_ones(as_it_is, UG_CODES_E4M3, 0x1.8p-9F, 0, 0x1p-9), 2 | 4);
    assert_int_equal(right_ones(as_it_is, UG_CODES_E5M2, 21.9F, 16, 4), 2);
    assert_false(is_right(as_it_is, UG_CODES_E4M3, 256, 256, 240));
}

TEST(codes_saturate)
{
    assert_int_equal(right_ones(as_it_is, UG_CODES_INT8, -300, -128, 1), 1);
    assert_int_equal(right_ones(as_it_is, UG_CODES_E4M3, 1000, 352, 32), 8);
    assert_false(is_right(as_it_is, UG_CODES_E4M3, 1000, 1000, NAN));
    assert_true(is_right(as_it_is, UG_CODES_E5M2, 1e6F, 1e6F, 57344));
    assert_false(is_right(as_it_is, UG_CODES_E5M2, 1e6F, 1e6F, INFINITY));
}

static ug_node quantised(ug_node x)
{
    return ug_quantise(x, UG_CODES_INT8);
}

static ug_node requantised(ug_node x)
{
    return ug_scale(quantised(x), 3);
}

TEST(what_depends_on_a_code_follows_it)
{
    assert_int_equal(right_ones(quantised, UG_CODES_INT8, 10.5F, 9, 1), 2 | 4);
    assert_int_equal(right_ones(requantised, UG_FLOAT32, 10.4F, 27, 3), 2);
    assert_int_equal(right_ones(requantised, UG_FLOAT32, 10.5F, 27, 3) & 6, 2 | 4);
}

TEST(a_tie_in_one_nibble_excuses_nothing_in_the_other)
{
    for (int byte = 0; byte < 256; byte++) {
        int low = byte % 16, high = byte / 16;
        assert_int_equal(is_right(as_it_is, UG_CODES_UINT4_X2, 3.2F, 7.5F, byte),
                         low == 3 && (high == 7 || high == 8));
        assert_int_equal(is_right(as_it_is, UG_CODES_INT4_X2, -0.5F, -20, byte),
                         (low == 15 || low == 0) && high == 8);
        /* -5 lies between -4 and -6, and 0 has two codes. */
        assert_int_equal(is_right(as_it_is, UG_CODES_FP4_X2, -5, -0.1F, byte),
                         low >= 14 && high % 8 == 0);
    }
}

/* Its worst error is about 2^-24 × 10^6. */
static ug_node largest_of_cancelled(ug_node x)
{
    ug_node far = ug_number(x.graph, 1e6);
    return ug_expand(ug_largest(ug_sub(ug_add(x, far), far), (ug_dim){1}), (ug_dim){1});
}

TEST(a_maximum_has_the_error_of_its_terms)
{
    assert_true(is_right(largest_of_cancelled, UG_FLOAT32, 1, 3.03F, 3));
    assert_false(is_right(largest_of_cancelled, UG_FLOAT32, 1, 3.03F, 1));
}

TEST(a_mistake_with_codes_in_a_definition_is_reported)
{
    static const char *const causes[] = {"must be made by ug_pack()",
                                         "needs pairs to be half of width", "that end in _X2",
                                         "whose domain is any or positive"};
    for (int i = 0; i < UG_COUNT(causes); i++) {
        ug_graph *g = ug_graph_begin(NULL);
        ug_dim width = ug_dim_feature(g, "width"),
               pairs = ug_dim_part(g, "pairs", width, i == 1 ? 4 : 2);
        ug_traits traits = {.domain = i == 3 ? UG_LOGITS : UG_ANY, .storage = UG_CODES_E4M3};
        ug_node x = ug_input_with(g, "x", UG_SHAPE(width), traits);
        ug_node bytes = ug_pack(x, width, pairs, i == 2 ? UG_CODES_INT8 : UG_CODES_INT4_X2);
        ug_output_with(g, "y", i ? bytes : ug_neg(bytes), UG_SHAPE(pairs), UG_CODES_INT4_X2);
        ug_error error;
        assert_null(ug_graph_finish(g, &error));
        assert_contains(error.message, causes[i]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_code_may_be_either_neighbour_only_at_a_tie),
        cmocka_unit_test(codes_saturate),
        cmocka_unit_test(what_depends_on_a_code_follows_it),
        cmocka_unit_test(a_tie_in_one_nibble_excuses_nothing_in_the_other),
        cmocka_unit_test(a_maximum_has_the_error_of_its_terms),
        cmocka_unit_test(a_mistake_with_codes_in_a_definition_is_reported),
    };
    int failed = cmocka_run_group_tests(tests, NULL, NULL);
    ug_oracle_free(&oracle);
    return failed;
}
