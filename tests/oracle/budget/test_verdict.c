/* The edges of the verdict rule. */
#include "oracle/cpu/shaker.h"
#include "tests/support/cases.h"

static ug_oracle oracle;
static ug_values values;

static ug_problem problem_of(ug_case *c)
{
    const ug_plan *plan = settle(c);
    ug_error error;
    require(ug_values_make(&values, c, plan->graph, &error), "%s", error.message);
    return ug_case_problem(c, plan, values.tensors);
}

#define PAIR(a, b) ((const double[]){a, b})

/* In fp16, silu(gate) is gate itself from about 20 up. */
static ug_verdict swiglu(const double *gate, const double *up, const double *got)
{
    ug_case c = plain_case("swiglu", UG_FP16, 1, 2);
    ug_case_set_literal(&c, 0, (float[]){(float)gate[0], (float)gate[1]}, 2);
    ug_case_set_literal(&c, 1, (float[]){(float)up[0], (float)up[1]}, 2);
    ug_problem problem = problem_of(&c);
    return judge_values(&oracle, &problem, 0, UG_FP16, got);
}

/* y = x × x × 2^-10 in fp16, whose square overflows from x = 256 on. */
static ug_verdict scaled_square(const double *x, const double *got, bool wide)
{
    ug_graph *g = ug_graph_begin(NULL);
    ug_dim width = ug_dim_feature(g, "width");
    ug_node in = ug_input(g, "x", UG_SHAPE(width));
    in = wide ? ug_cast(in, UG_WIDE) : in;
    ug_output(g, "y", ug_scale(ug_mul(in, in), 0x1p-10));
    ug_plan *plan = plan_of(g);
    uint16_t halves[2];
    ug_dtype_store(halves, (float[]){(float)x[0], (float)x[1]}, UG_FP16, 2);
    ug_tensor tensors[2] = {{halves, UG_FP16, 1, {2}, {1}}};
    ug_verdict verdict =
        judge_values(&oracle, &(ug_problem){plan, (int64_t[]){2}, UG_FP16, tensors, .repeats = 1},
                     0, UG_FP16, got);
    ug_plan_free(plan);
    return verdict;
}

TEST(in_haste_a_product_that_is_far_off_fails_after_fewer_samples)
{
    ug_case c = plain_case("lora_merge", UG_FP32, 8, 8);
    ug_problem problem = problem_of(&c);
    answer y = evaluate(&oracle, &problem, UG_VALUES, UG_FUSED, 0);
    float off[y.count];
    for (int64_t i = 0; i < y.count; i++)
        off[i] = (float)(1.01 * y.values[i]);
    ug_tensor got = ug_port_tensor(&problem.plan->graph->results[0], c.sizes, UG_FP32);
    got.data = off;
    ug_host_shaker host = ug_shaker_on_host(&oracle);
    ug_sampled sampled[2];
    for (int hasty = 0; hasty < 2; hasty++) {
        problem.hasty = hasty;
        assert_true(ug_sample_results(&host.shaker, &problem, UG_EAGER, &got, ug_set_of(0),
                                      &sampled[hasty], UG_UNREAD));
        assert_true(sampled[hasty].decides && sampled[hasty].standing.state == UG_SPREAD_FAILED);
    }
    assert_true(4 * sampled[1].standing.samples <= sampled[0].standing.samples);
    free(y.values);
}

TEST(a_stray_nan_or_infinity_is_wrong_at_any_position)
{
    static const double strays[] = {NAN, INFINITY, -INFINITY};
    ug_case c = plain_case("softmax", UG_FP32, 1, 267);
    ug_problem problem = problem_of(&c);
    answer y = evaluate(&oracle, &problem, UG_VALUES, UG_FUSED, 0);
    for (int set = 0; (oracle.steps = ug_steps_at(set)); set++) {
        assert_int_equal(judge_values(&oracle, &problem, 0, UG_FP32, y.values).tier, UG_FUSED);
        for (int64_t i = 0; i < y.count; i++) {
            double right = y.values[i];
            y.values[i] = strays[i % 3];
            ug_verdict verdict = judge_values(&oracle, &problem, 0, UG_FP32, y.values);
            assert_true(verdict.tier == UG_WRONG && verdict.non_finite);
            y.values[i] = 100 * right;
            verdict = judge_values(&oracle, &problem, 0, UG_FP32, y.values);
            assert_true(verdict.tier == UG_WRONG && !verdict.non_finite);
            y.values[i] = right;
        }
    }
    free(y.values);
}

TEST(beyond_the_range_an_infinity_or_saturation_is_right_given_its_sign)
{
    const double *gate = PAIR(512, 512), *up = PAIR(512, -512);
    assert_int_equal(swiglu(gate, up, PAIR(INFINITY, -INFINITY)).tier, UG_FUSED);
    assert_int_equal(swiglu(gate, up, PAIR(65504, -65504)).tier, UG_FUSED);
    assert_int_equal(swiglu(gate, up, PAIR(INFINITY, INFINITY)).tier, UG_WRONG);
    assert_int_equal(swiglu(gate, up, PAIR(-65504, -65504)).tier, UG_WRONG);
    assert_int_equal(swiglu(gate, up, PAIR(60000, -INFINITY)).tier, UG_WRONG);
    assert_int_equal(swiglu(gate, up, PAIR(NAN, -INFINITY)).tier, UG_WRONG);
}

TEST(inside_the_range_an_infinity_is_right_only_within_the_budget_of_its_end)
{
    assert_true(swiglu(PAIR(65504, 32), PAIR(1, 1), PAIR(INFINITY, 32)).tier <= UG_EAGER);
    assert_int_equal(swiglu(PAIR(60000, 32), PAIR(1, 1), PAIR(INFINITY, 32)).tier, UG_WRONG);
    assert_int_equal(swiglu(PAIR(60000, 32), PAIR(1, 1), PAIR(65504, 32)).tier, UG_WRONG);
}

TEST(an_overflow_excuses_only_its_own_element_and_only_from_eager_on)
{
    const double *x = PAIR(512, 32);
    assert_int_equal(scaled_square(x, PAIR(256, 1), false).tier, UG_FUSED);
    assert_int_equal(scaled_square(x, PAIR(INFINITY, 1), false).tier, UG_EAGER);
    assert_int_equal(scaled_square(x, PAIR(NAN, 1), false).tier, UG_EAGER);
    assert_int_equal(scaled_square(x, PAIR(256, NAN), false).tier, UG_WRONG);
    assert_int_equal(scaled_square(x, PAIR(INFINITY, INFINITY), false).tier, UG_WRONG);
}

TEST(an_overflow_excuses_no_finite_value_and_is_no_evidence)
{
    assert_int_equal(scaled_square(PAIR(512, 32), PAIR(0, 1), false).tier, UG_WRONG);
    ug_verdict verdict = scaled_square(PAIR(512, 512), PAIR(NAN, NAN), false);
    assert_int_equal(verdict.tier, UG_EAGER);
    assert_false(ug_verdict_is_evidence(&verdict));
}

TEST(a_value_declared_wide_has_the_range_of_float32)
{
    assert_int_equal(scaled_square(PAIR(512, 32), PAIR(INFINITY, 1), true).tier, UG_WRONG);
}

TEST(an_exact_infinity_must_be_matched)
{
    ug_case c = plain_case("cross_entropy", UG_FP32, 1, 2);
    c.options[ug_graph_find_option(ug_op_graph(c.op), "label_smoothing")] = 0.1;
    ug_case_set_literal(&c, 0, (float[]){1, -INFINITY}, 2);
    ug_case_set_literal(&c, 1, (float[]){0}, 1);
    ug_problem problem = problem_of(&c);
    static const double got[] = {INFINITY, -INFINITY, NAN, 0, 0x1.fffffep127};
    for (int i = 0; i < UG_COUNT(got); i++)
        assert_int_equal(judge_values(&oracle, &problem, 0, UG_FP32, &got[i]).tier,
                         i ? UG_WRONG : UG_FUSED);
}

TEST(the_mean_over_no_labels_decides_nothing_but_its_gradient_is_zero)
{
    ug_case c = plain_case("cross_entropy", UG_FP32, 1, 2);
    ug_case_set_literal(&c, 1, (float[]){-100}, 1);
    ug_problem problem = problem_of(&c);
    for (int i = 0; i < 2; i++) {
        ug_verdict verdict = judge_values(&oracle, &problem, 0, UG_FP32, PAIR(NAN, 0) + i);
        assert_int_equal(verdict.tier, UG_FUSED);
        assert_false(ug_verdict_is_evidence(&verdict));
    }
    assert_int_equal(judge_values(&oracle, &problem, 1, UG_FP32, PAIR(0, 0)).tier, UG_FUSED);
    assert_int_equal(judge_values(&oracle, &problem, 1, UG_FP32, PAIR(0, 1e-30)).tier, UG_WRONG);
    assert_int_equal(judge_values(&oracle, &problem, 1, UG_FP32, PAIR(0, NAN)).tier, UG_WRONG);
}

/* The sum of 1,024 ones in bf16, judged for a kernel that gives `got`. */
static ug_verdict long_sum(double got)
{
    ug_case c = plain_case("layer_norm", UG_BF16, 1024, 1);
    c.recipes[3] = (ug_recipe){.pattern = UG_CONSTANT_VALUE, .mean = 1};
    ug_problem problem = problem_of(&c);
    return judge_values(&oracle, &problem, 3, UG_BF16, &got);
}

TEST(each_tier_is_reached_as_the_error_grows)
{
    static const double got[UG_TIERS] = {1024, 1032, 256, 20000};
    for (ug_tier tier = UG_FUSED; tier < UG_TIERS; tier++) {
        ug_verdict verdict = long_sum(got[tier]);
        assert_int_equal(verdict.tier, tier);
        for (ug_tier tighter = UG_FUSED; tighter < tier; tighter++)
            assert_true(verdict.scores[tighter] > 1);
    }
}

/* The tier of `got` for the product of two numbers. */
static ug_tier product(ug_dtype dtype, float a, float b, double got)
{
    ug_graph *g = ug_graph_begin(NULL);
    ug_dim width = ug_dim_feature(g, "width");
    ug_node first = ug_input(g, "a", UG_SHAPE(width));
    ug_output(g, "y", ug_dot(first, ug_input(g, "b", UG_SHAPE(width)), width));
    ug_plan *plan = plan_of(g);
    float stored[2];
    ug_dtype_store(&stored[0], &a, dtype, 1);
    ug_dtype_store(&stored[1], &b, dtype, 1);
    ug_tensor tensors[3] = {{&stored[0], dtype, 1, {1}, {1}}, {&stored[1], dtype, 1, {1}, {1}}};
    ug_problem problem = {plan, (int64_t[]){1}, dtype, tensors, .repeats = 1};
    ug_tier tier = judge_values(&oracle, &problem, 0, dtype, &got).tier;
    ug_plan_free(plan);
    return tier;
}

TEST(a_product_that_flushes_fp16_subnormals_is_lossy)
{
    assert_int_equal(product(UG_FP16, 0x1.ff8p-15F, 1024, 0), UG_LOSSY);
    assert_int_equal(product(UG_FP16, 1024, -0x1p-24F, 0), UG_LOSSY);
    assert_int_equal(product(UG_FP16, 0x1p-7F, 0x1p-8F, 0), UG_LOSSY);
    assert_int_equal(product(UG_BF16, 0x1p-127F, 0x1p100F, 0), UG_FUSED);
    assert_int_equal(product(UG_BF16, 0x1p-64F, 0x1p-63F, 0), UG_FUSED);
}

TEST(flushing_excuses_no_normal_number_no_other_dtype_and_nothing_but_a_product)
{
    assert_int_equal(product(UG_FP16, 0x1.004p-14F, 1024, 0), UG_WRONG);
    assert_int_equal(product(UG_FP16, 0x1p-6F, 0x1p-6F, 0), UG_WRONG);
    assert_int_equal(product(UG_FP16, 0, 1024, 0x1p-20), UG_WRONG);
    assert_int_equal(product(UG_BF16, 0x1p-15F, 1024, 0), UG_WRONG);
    assert_int_equal(product(UG_FP32, 0x1p-7F, 0x1p-8F, 0), UG_WRONG);
    assert_int_equal(swiglu(PAIR(32, 32), PAIR(0x1p-20, 1), PAIR(0, 32)).tier, UG_WRONG);
}

/* The tier of an infinity for (256 + 65504 × weight)² × 2^-10 in fp16, where 256² overflows. */
static ug_tier infinite_square(float weight)
{
    ug_graph *g = ug_graph_begin(NULL);
    ug_dim width = ug_dim_feature(g, "width");
    ug_node x = ug_input(g, "x", UG_SHAPE(width));
    ug_node sum = ug_dot(x, ug_input(g, "w", UG_SHAPE(width)), width);
    ug_output(g, "y", ug_scale(ug_mul(sum, sum), 0x1p-10));
    ug_plan *plan = plan_of(g);
    uint16_t stored[4];
    ug_dtype_store(stored, (float[]){256, 65504, 1, weight}, UG_FP16, 4);
    ug_tensor tensors[3] = {{stored, UG_FP16, 1, {2}, {1}}, {stored + 2, UG_FP16, 1, {2}, {1}}};
    ug_problem problem = {plan, (int64_t[]){2}, UG_FP16, tensors, .repeats = 1};
    ug_tier tier = judge_values(&oracle, &problem, 0, UG_FP16, &(double){INFINITY}).tier;
    ug_plan_free(plan);
    return tier;
}

TEST(an_overflow_that_only_flushing_explains_is_lossy)
{
    assert_int_equal(infinite_square(0), UG_EAGER);
    assert_int_equal(infinite_square(-0x1p-15F), UG_LOSSY);
    assert_int_equal(infinite_square(-0x1.004p-14F), UG_WRONG);
}

TEST(blindness_is_measured_at_the_tier_awarded)
{
    assert_same(long_sum(1024).blind, 0);
    assert_same(long_sum(1032).blind, 0);
    assert_same(long_sum(256).blind, 1);
    ug_verdict wrong = long_sum(20000);
    assert_true(ug_verdict_is_evidence(&wrong));
}

TEST(a_result_of_all_zeros_is_no_evidence)
{
    ug_verdict verdict = swiglu(PAIR(1, 2), PAIR(0, 0), PAIR(0, 0));
    assert_int_equal(verdict.tier, UG_FUSED);
    assert_false(ug_verdict_is_evidence(&verdict));
}

TEST(results_that_are_judged_together_get_their_own_verdicts)
{
    ug_case c = plain_case("swiglu", UG_FP32, 3, 5);
    ug_problem problem = problem_of(&c);
    float data[3][15];
    ug_tensor got[UG_FEW_TENSORS];
    for (int r = 0; r < 3; r++) {
        answer exact = evaluate(&oracle, &problem, UG_VALUES, UG_FUSED, r);
        for (int i = 0; i < 15; i++)
            data[r][i] = (float)exact.values[i];
        got[r] = (ug_tensor){data[r], UG_FP32, 2, {3, 5}, {5, 1}};
        free(exact.values);
    }
    data[1][14] += 1;
    ug_verdict verdicts[UG_FEW_TENSORS];
    ug_error error;
    assert_true(ug_judge(&oracle, &problem, got, ug_set_below(3), verdicts, &error));
    for (int r = 0; r < 3; r++)
        assert_int_equal(verdicts[r].tier, r == 1 ? UG_WRONG : UG_FUSED);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(in_haste_a_product_that_is_far_off_fails_after_fewer_samples),
        cmocka_unit_test(a_stray_nan_or_infinity_is_wrong_at_any_position),
        cmocka_unit_test(beyond_the_range_an_infinity_or_saturation_is_right_given_its_sign),
        cmocka_unit_test(inside_the_range_an_infinity_is_right_only_within_the_budget_of_its_end),
        cmocka_unit_test(an_overflow_excuses_only_its_own_element_and_only_from_eager_on),
        cmocka_unit_test(an_overflow_excuses_no_finite_value_and_is_no_evidence),
        cmocka_unit_test(a_value_declared_wide_has_the_range_of_float32),
        cmocka_unit_test(an_exact_infinity_must_be_matched),
        cmocka_unit_test(the_mean_over_no_labels_decides_nothing_but_its_gradient_is_zero),
        cmocka_unit_test(each_tier_is_reached_as_the_error_grows),
        cmocka_unit_test(a_product_that_flushes_fp16_subnormals_is_lossy),
        cmocka_unit_test(
            flushing_excuses_no_normal_number_no_other_dtype_and_nothing_but_a_product),
        cmocka_unit_test(an_overflow_that_only_flushing_explains_is_lossy),
        cmocka_unit_test(blindness_is_measured_at_the_tier_awarded),
        cmocka_unit_test(a_result_of_all_zeros_is_no_evidence),
        cmocka_unit_test(results_that_are_judged_together_get_their_own_verdicts),
    };
    int failed = cmocka_run_group_tests(tests, NULL, NULL);
    ug_oracle_free(&oracle);
    ug_values_free(&values);
    return failed;
}
