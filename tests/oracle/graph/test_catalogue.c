/* Properties of the oracle over random cases of every op, and at the edges of tiles and panels. */
#include "tests/support/naive.h"

static ug_oracle oracle;
static ug_values values;

static ug_problem problem_of(const ug_case *c)
{
    const ug_plan *plan = ug_case_plan(c);
    ug_error error;
    require(ug_values_make(&values, c, plan->graph, &error), "%s", error.message);
    return ug_case_problem(c, plan, values.tensors);
}

static void each_result(int count, void (*check)(const ug_case *, const ug_problem *, int))
{
    for (int op = 0; op < ug_op_count(); op++) {
        ug_random random = {op, 0};
        for (int round = 0; round < rounds(count); round++) {
            ug_case c;
            const ug_plan *plan = draw_case(&c, op, round % 16 ? 600 : 12000, &random);
            ug_problem problem = problem_of(&c);
            UG_EACH_IN (r, ug_graph_results(plan->graph, c.gradients))
                check(&c, &problem, r);
        }
    }
}

static int misjudged;

static void check_simulation(const ug_case *c, const ug_problem *problem, int r)
{
    for (ug_tier tier = UG_FUSED; tier < UG_WRONG; tier++) {
        ug_verdict verdict = judge_simulation(&oracle, problem, r, tier);
        if (verdict.tier > tier && misjudged++ < 8) {
            print_error("%s in %s arithmetic is judged %s, scoring %g\n",
                        problem->plan->graph->results[r].name, ug_tier_names[tier],
                        ug_tier_names[verdict.tier], verdict.scores[tier]);
            print_error("%s", case_text(c));
        }
    }
}

TEST(the_arithmetic_of_a_tier_is_judged_no_worse_than_that_tier)
{
    each_result(150, check_simulation);
    assert_int_equal(misjudged, 0);
}

static void check_repeated_simulation(const ug_case *c, const ug_problem *problem, int r)
{
    ug_problem repeated = *problem;
    repeated.repeats = 3;
    check_simulation(c, &repeated, r);
}

TEST(a_simulation_counts_the_terms_of_a_case_that_repeats)
{
    misjudged = 0;
    each_result(8, check_repeated_simulation);
    assert_int_equal(misjudged, 0);
}

TEST(the_simulation_of_each_tier_is_no_better_than_that_tier)
{
    ug_case c = plain_case("softmax", UG_BF16, 2, 4000);
    ug_problem problem = problem_of(&c);
    for (ug_tier tier = UG_FUSED; tier < UG_WRONG; tier++)
        assert_int_equal(judge_simulation(&oracle, &problem, 0, tier).tier, tier);
}

/* Float64 rounds 2^29 times finer than the float32 whose errors `fused` bounds. */
static bool agrees(answer a, int64_t i, answer b, int64_t k)
{
    return close_to(a.values[i], b.values[k], 0x1p-20 * a.errors[i] + 1e-200) &&
           close_to(a.errors[i], b.errors[k], 0.02 * a.errors[i] + 1e-200);
}

static void check_instruction_sets(const ug_case *c, const ug_problem *problem, int r)
{
    oracle.steps = ug_steps_at(0);
    answer portable = evaluate(&oracle, problem, UG_BUDGETS, UG_FUSED, r);
    answer rough = evaluate(&oracle, problem, UG_SIMULATED, UG_LOSSY, r);
    ug_verdict first = judge_values(&oracle, problem, r, c->dtype, rough.values);
    for (int set = 1; (oracle.steps = ug_steps_at(set)); set++) {
        answer wide = evaluate(&oracle, problem, UG_BUDGETS, UG_FUSED, r);
        for (int64_t i = 0; i < wide.count; i++)
            require(agrees(portable, i, wide, i), "%s has %.17g ± %g for %.17g ± %g in %s",
                    oracle.steps->name, wide.values[i], wide.errors[i], portable.values[i],
                    portable.errors[i], case_text(c));
        ug_verdict verdict = judge_values(&oracle, problem, r, c->dtype, rough.values);
        assert_close(verdict.scores[0], first.scores[0], 0.02 * first.scores[0] + 1e-6);
        free(wide.values);
    }
    free(portable.values);
    free(rough.values);
}

TEST(every_instruction_set_gives_the_same_values_budgets_and_scores)
{
    each_result(20, check_instruction_sets);
}

static void check_order(const ug_case *c, const ug_problem *problem, int r)
{
    answer tighter = evaluate(&oracle, problem, UG_BUDGETS, UG_FUSED, r);
    for (ug_tier tier = UG_EAGER; tier < UG_WRONG; tier++) {
        answer looser = evaluate(&oracle, problem, UG_BUDGETS, tier, r);
        for (int64_t i = 0; i < looser.count; i++)
            require(looser.errors[i] >= 0.98 * tighter.errors[i] && tighter.errors[i] >= 0 &&
                        close_to(looser.values[i], tighter.values[i], 0),
                    "%s allows %g after %g in %s", ug_tier_names[tier], looser.errors[i],
                    tighter.errors[i], case_text(c));
        free(tighter.values);
        tighter = looser;
    }
    free(tighter.values);
}

TEST(a_looser_tier_has_the_same_values_and_no_smaller_budgets)
{
    each_result(16, check_order);
}

TEST(values_and_gradients_are_right_however_sizes_fall_on_tiles_and_panels)
{
    static const int64_t edges[] = {7, 9, 127, 129, 255, 256, 257, 513};
    ug_random random = {0, 0};
    for (int op = 0; op < ug_op_count(); op++) {
        const ug_graph *graph = ug_op_graph(op);
        for (int dim = 0; dim < graph->n_dims; dim++) {
            for (int e = 0; e < UG_COUNT(edges) && graph->dims[dim].kind < UG_DIM_COUNT; e++) {
                ug_case c;
                ug_case_init(&c, op, UG_FP32);
                for (int i = 0; i < graph->n_dims; i++)
                    c.sizes[i] = i == dim ? edges[e] : graph->dims[i].kind < UG_DIM_COUNT ? 3 : 2;
                for (int t = 0; t < graph->n_inputs; t++) /* far larger than a difference's step */
                    c.recipes[t].mean = graph->tensors[t].domain == UG_PROBABILITIES ? 4 : 0;
                const ug_plan *plan = settle(&c);
                if (ug_plan_work(plan, c.sizes, ug_set_below(ug_graph_ports(plan->graph))) >
                    rounds(2000000))
                    continue;
                ug_problem problem = problem_of(&c);
                check_against_naive(&oracle, &problem, &random, case_text(&c));
            }
        }
    }
}

/* An element depends on its position alone, so the cases share their first rows. */
TEST(a_row_has_the_same_budgets_however_many_rows_follow)
{
    static const char *const ops[] = {"rms_norm", "layer_norm", "softmax", "geglu"};
    static const int64_t widths[] = {1, 2, 3, 8, 85, 128, 129, 256, 257, 700};
    for (int i = 0; i < UG_COUNT(ops) * UG_COUNT(widths); i++) {
        for (int r = 0; r < 2; r++) {
            answer answers[2];
            for (int more = 0; more < 2; more++) {
                ug_case c = plain_case(ops[i % 4], UG_BF16, more ? 11 : 2, widths[i / 4]);
                ug_problem problem = problem_of(&c);
                answers[more] = evaluate(&oracle, &problem, UG_BUDGETS, UG_FUSED, r);
            }
            for (int64_t k = 0; k < answers[0].count; k++)
                assert_true(agrees(answers[0], k, answers[1], k));
            free(answers[0].values);
            free(answers[1].values);
        }
    }
}

/* Square, wide and tall, so that stages are cut along each dimension. */
TEST(a_large_case_is_right_and_has_the_same_bits_with_any_threads)
{
    static const struct {
        const char *op;
        int64_t sizes[6];
    } large[] = {{"layer_norm", {601, 515}},     {"layer_norm", {3, 100003}},
                 {"cross_entropy", {90001, 3}},  {"cross_entropy", {1, 300007}},
                 {"embedding", {20011, 5, 61}},  {"rope", {2, 2, 3, 1, 1001, 38}},
                 {"swiglu_mlp", {300, 270, 110}}};
    ug_random random = {0, 0};
    for (int i = 0; i < UG_COUNT(large); i++) {
        ug_case c = plain_case(large[i].op, UG_FP32, 1, 1);
        memcpy(c.sizes, large[i].sizes, sizeof large[i].sizes);
        settle(&c);
        ug_problem problem = problem_of(&c);
        UG_EACH_IN (r, ug_graph_results(problem.plan->graph, c.gradients)) {
            answer alone = evaluate(&oracle, &problem, UG_BUDGETS, UG_FUSED, r);
            answer uncut = evaluate(&oracle, &problem, UG_SIMULATED, UG_FUSED, r);
            ug_verdict first = judge_values(&oracle, &problem, r, UG_FP32, uncut.values);
            oracle.threads = 3;
            answer shared = evaluate(&oracle, &problem, UG_BUDGETS, UG_FUSED, r);
            ug_verdict again = judge_values(&oracle, &problem, r, UG_FP32, uncut.values);
            assert_int_equal(first.tier, UG_FUSED);
            assert_memory_equal(alone.values, shared.values, 2 * alone.count * sizeof(double));
            assert_same(again.scores[UG_FUSED], first.scores[UG_FUSED]);
            assert_same(again.blind, first.blind);
            uncut.values[ug_random_below(&random, uncut.count)] = NAN;
            assert_true(judge_values(&oracle, &problem, r, UG_FP32, uncut.values).non_finite);
            oracle.threads = 1;
            free(alone.values);
            free(uncut.values);
            free(shared.values);
        }
    }
}

TEST(a_product_over_several_panels_has_the_budget_of_its_formula)
{
    ug_graph *g = ug_graph_begin(NULL);
    ug_dim m = ug_dim_batch(g, "m"), n = ug_dim_feature(g, "n"), k = ug_dim_feature(g, "k");
    ug_node a = ug_input(g, "a", UG_SHAPE(m, k)), b = ug_input(g, "b", UG_SHAPE(k, n));
    ug_output(g, "y", ug_dot(a, b, k));
    ug_plan *plan = plan_of(g);
    const int64_t sizes[] = {257, 259, 258};
    ug_tensor tensors[UG_FEW_TENSORS];
    fill_tensors(tensors, plan->graph, sizes, UG_FP32, &(ug_random){0, 0});
    answer y = evaluate(&oracle, &(ug_problem){plan, sizes, UG_FP32, tensors, .repeats = 1},
                        UG_BUDGETS, UG_FUSED, 0);
    for (int64_t at = y.count - 1; at >= 0; at -= 13) {
        double sum = 0, magnitude = 0;
        for (int64_t i = 0; i < sizes[2]; i++) {
            double term = ug_dtype_get(tensors[0].data, UG_FP32, at / sizes[1] * sizes[2] + i) *
                          ug_dtype_get(tensors[1].data, UG_FP32, i * sizes[1] + at % sizes[1]);
            sum += term;
            magnitude += fabs(term);
        }
        /* A rounding for each term, each operand and the result. */
        double error = 0x1p-24 * ((double)(sizes[2] + 2) * magnitude + fabs(sum));
        assert_close(y.values[at], sum, 1e-12);
        assert_close(y.errors[at], error, 1e-6 * error);
    }
    free(y.values);
    free_tensors(tensors, plan->graph);
    ug_plan_free(plan);
}

static double memory_of_chain(int links, int *registers)
{
    ug_graph *g = ug_graph_begin(NULL);
    ug_dim rows = ug_dim_batch(g, "rows"), width = ug_dim_feature(g, "width");
    ug_node x = ug_input_with(g, "x", UG_SHAPE(rows, width), (ug_traits){.no_gradient = true});
    ug_node reversed = ug_sub(ug_sub(ug_size(g, width), ug_integer(g, 1)), ug_index(g, width));
    for (int i = 0; i < links; i++)
        x = ug_gather(ug_tanh(ug_sub(x, ug_mean(x, width))), width, reversed);
    ug_output(g, "y", x);
    ug_plan *plan = plan_of(g);
    double memory = ug_plan_memory(plan, (int64_t[]){100, 1000}, ug_set_of(0));
    *registers = plan->n_registers;
    ug_plan_free(plan);
    return memory;
}

TEST(memory_does_not_grow_with_the_number_of_nodes)
{
    int few, many;
    double of_short = memory_of_chain(4, &few), of_long = memory_of_chain(200, &many);
    assert_true(of_short > 0);
    assert_same(of_long, of_short);
    assert_int_equal(many, few);
}

TEST(row_wise_ops_hold_only_rows_and_columns)
{
    static const char *const ops[] = {"rms_norm", "swiglu", "cross_entropy"};
    for (int i = 0; i < UG_COUNT(ops); i++) {
        ug_random random = {i, 0};
        for (int round = 0; round < 100; round++) {
            ug_case c;
            const ug_plan *plan = draw_case(&c, op_named(ops[i]), INFINITY, &random);
            double memory = ug_plan_memory(plan, (int64_t[]){100000, 100000},
                                           ug_set_below(ug_graph_ports(plan->graph)));
            require(memory <= 64 * sizeof(double) * 200000, "%g bytes: %s", memory, case_text(&c));
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_arithmetic_of_a_tier_is_judged_no_worse_than_that_tier),
        cmocka_unit_test(a_simulation_counts_the_terms_of_a_case_that_repeats),
        cmocka_unit_test(the_simulation_of_each_tier_is_no_better_than_that_tier),
        cmocka_unit_test(every_instruction_set_gives_the_same_values_budgets_and_scores),
        cmocka_unit_test(a_looser_tier_has_the_same_values_and_no_smaller_budgets),
        cmocka_unit_test(values_and_gradients_are_right_however_sizes_fall_on_tiles_and_panels),
        cmocka_unit_test(a_row_has_the_same_budgets_however_many_rows_follow),
        cmocka_unit_test(a_large_case_is_right_and_has_the_same_bits_with_any_threads),
        cmocka_unit_test(a_product_over_several_panels_has_the_budget_of_its_formula),
        cmocka_unit_test(memory_does_not_grow_with_the_number_of_nodes),
        cmocka_unit_test(row_wise_ops_hold_only_rows_and_columns),
    };
    int failed = cmocka_run_group_tests(tests, NULL, NULL);
    ug_oracle_free(&oracle);
    ug_values_free(&values);
    return failed;
}
