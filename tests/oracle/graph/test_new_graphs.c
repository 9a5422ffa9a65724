/* Graphs that no shipped op has, against a plain interpreter and finite differences. */
#include "base/text.h"
#include "tests/support/naive.h"

static ug_oracle oracle;

static void check_sizes(const ug_plan *plan, int64_t *sizes, ug_random *random, const char *what)
{
    const ug_graph *graph = plan->graph;
    for (int i = 0; i < graph->n_dims; i++)
        sizes[i] = UG_ROUND_UP(sizes[i], graph->dims[i].multiple);
    ug_graph_derive_sizes(graph, sizes);
    ug_tensor tensors[UG_FEW_TENSORS];
    ug_problem problem = {plan, sizes, ug_random_bit(random, UG_CASE_DTYPES), tensors,
                          .repeats = 1};
    fill_tensors(tensors, graph, sizes, problem.dtype, random);
    check_against_naive(&oracle, &problem, random, what);
    UG_EACH_IN (r, ug_graph_results(graph, graph->differentiable)) {
        for (ug_tier tier = UG_FUSED; tier < UG_WRONG; tier++) {
            ug_verdict verdict = judge_simulation(&oracle, &problem, r, tier);
            require(verdict.tier <= tier, "%s: %s in %s %s arithmetic scores %g", what,
                    graph->results[r].name, ug_tier_names[tier], ug_dtypes[problem.dtype].name,
                    verdict.scores[tier]);
        }
    }
    free_tensors(tensors, graph);
}

/* Small sizes; and each dimension in turn longer than a tile and a panel. */
static void check(ug_graph *g)
{
    ug_plan *plan = plan_of(g);
    ug_random random = {1, 0};
    for (int round = 0; round < 12; round++) {
        int64_t sizes[UG_MAX_DIMS] = {0};
        for (int i = 0; i < plan->graph->n_dims; i++)
            sizes[i] = i == round ? 261 : 1 + ug_random_below(&random, 4);
        check_sizes(plan, sizes, &random, "the graph");
    }
    ug_plan_free(plan);
}

TEST(an_embedding_sums_the_gradients_of_repeated_indices)
{
    ug_graph *g = ug_graph_begin(NULL);
    ug_dim rows = ug_dim_batch(g, "rows"), words = ug_dim_feature(g, "words");
    ug_dim width = ug_dim_feature(g, "width");
    ug_node table = ug_parameter(g, "table", UG_SHAPE(words, width));
    ug_node ids = ug_labels(g, "ids", UG_SHAPE(rows), words, UG_ABSENT);
    ug_output(g, "y", ug_gather(table, words, ids));
    ug_output(g, "z", ug_gather(ug_tanh(table), words, ids));
    check(g);
}

TEST(a_scatter_adds_up_repeated_indices)
{
    ug_graph *g = ug_graph_begin(NULL);
    ug_dim rows = ug_dim_batch(g, "rows"), width = ug_dim_feature(g, "width");
    ug_dim bins = ug_dim_count(g, "bins");
    ug_node x = ug_input(g, "x", UG_SHAPE(rows, width));
    ug_node ids = ug_labels(g, "ids", UG_SHAPE(rows), bins, UG_ABSENT);
    ug_node sums = ug_scatter(ug_mul(x, x), bins, ids);
    ug_output(g, "sums", sums);
    ug_output(g, "counts", ug_scatter(ug_integer(g, 1), bins, ids));
    ug_output(g, "back", ug_mul(ug_gather(sums, bins, ids), x));
    check(g);
}

TEST(slices_and_joins_work_on_derived_dimensions)
{
    ug_graph *g = ug_graph_begin(NULL);
    ug_dim rows = ug_dim_batch(g, "rows"), width = ug_dim_feature(g, "width");
    ug_dim extra = ug_dim_feature(g, "extra"), half = ug_dim_part(g, "half", width, 2);
    ug_dim both = ug_dim_sum(g, "both", half, extra);
    ug_node x = ug_input(g, "x", UG_SHAPE(rows, width));
    ug_node tail = ug_input(g, "tail", UG_SHAPE(extra));
    ug_node gate = ug_slice(x, width, half, ug_integer(g, 0));
    ug_node up = ug_slice(x, width, half, ug_size(g, half));
    ug_output(g, "y", ug_join(ug_mul(ug_silu(gate), up), half, tail, extra, both));
    check(g);
}

TEST(a_product_dimension_is_split_into_groups)
{
    ug_graph *g = ug_graph_begin(NULL);
    ug_dim groups = ug_dim_count(g, "groups"), each = ug_dim_feature(g, "each");
    ug_dim channels = ug_dim_product(g, "channels", groups, each);
    ug_node x = ug_input(g, "x", UG_SHAPE(channels));
    ug_node start = ug_mul(ug_index(g, groups), ug_size(g, each));
    ug_node grouped = ug_slice(x, channels, each, start);
    ug_node centred = ug_sub(grouped, ug_mean(grouped, each));
    ug_output(g, "y", ug_scatter(centred, channels, ug_add(start, ug_index(g, each))));
    check(g);
}

TEST(causal_attention_uses_batched_products_and_a_twin_dimension)
{
    ug_graph *g = ug_graph_begin(NULL);
    ug_dim heads = ug_dim_count(g, "heads"), seq = ug_dim_count(g, "seq");
    ug_dim keys = ug_dim_times(g, "keys", seq, 1), dim = ug_dim_feature(g, "dim");
    ug_node q = ug_input(g, "q", UG_SHAPE(seq, heads, dim));
    ug_node k = ug_input(g, "k", UG_SHAPE(heads, dim, keys));
    ug_node v = ug_input(g, "v", UG_SHAPE(keys, dim));
    ug_node future = ug_less(ug_index(g, seq), ug_index(g, keys));
    ug_node scores = ug_select(future, ug_number(g, -INFINITY), ug_dot(q, k, dim));
    ug_node y = ug_dot(ug_softmax(scores, keys), v, keys);
    ug_output_with(g, "y", y, UG_SHAPE(seq, heads, dim), UG_ACTIVATION);
    check(g);
}

TEST(casts_pass_gradients_through)
{
    ug_graph *g = ug_graph_begin(NULL);
    ug_dim rows = ug_dim_batch(g, "rows"), width = ug_dim_feature(g, "width");
    ug_node x = ug_cast(ug_input(g, "x", UG_SHAPE(rows, width)), UG_WIDE);
    ug_node weight = ug_parameter(g, "weight", UG_SHAPE(width));
    ug_node scale = ug_rsqrt(ug_shift(ug_mean(ug_mul(x, x), width), 0.01));
    ug_output(g, "y", ug_mul(ug_cast(ug_mul(x, scale), UG_STORED), weight));
    check(g);
}

TEST(a_divergence_takes_probabilities)
{
    ug_graph *g = ug_graph_begin(NULL);
    ug_dim rows = ug_dim_batch(g, "rows"), width = ug_dim_feature(g, "width");
    ug_node x = ug_input(g, "x", UG_SHAPE(rows, width));
    ug_node p =
        ug_input_with(g, "p", UG_SHAPE(rows, width), (ug_traits){.domain = UG_PROBABILITIES});
    ug_node terms = ug_mul(p, ug_sub(ug_log(p), ug_log_softmax(x, width)));
    ug_output_loss(g, "loss", ug_mean(ug_sum(terms, width), rows));
    check(g);
}

TEST(waves_and_the_functions_near_zero_have_their_slopes_and_keep_their_tiers)
{
    ug_graph *g = ug_graph_begin(NULL);
    ug_dim rows = ug_dim_batch(g, "rows"), width = ug_dim_feature(g, "width");
    ug_node x = ug_input(g, "x", UG_SHAPE(rows, width)), wide = ug_scale(x, 9);
    ug_output(g, "sine", ug_sin(wide));
    ug_output(g, "cosine", ug_cos(wide));
    ug_output(g, "grown", ug_expm1(x));
    ug_output(g, "shrunk", ug_log1p(ug_scale(x, 0.9)));
    check(g);
}

TEST(a_detached_value_has_no_gradient)
{
    ug_graph *g = ug_graph_begin(NULL);
    ug_node x = ug_input(g, "x", UG_NO_AXES), unused = ug_input(g, "unused", UG_NO_AXES);
    ug_output(g, "y", ug_mul(x, ug_detach(ug_add(x, unused))));
    ug_plan *plan = plan_of(g);
    float values[] = {3, 4, 2};
    ug_tensor tensors[] = {{.data = values, .dtype = UG_FP32},
                           {.data = values + 1, .dtype = UG_FP32},
                           {.data = values + 2, .dtype = UG_FP32}};
    ug_problem problem = {plan, (int64_t[]){1}, UG_FP32, tensors, .repeats = 1};
    answer gradient = evaluate(&oracle, &problem, UG_VALUES, UG_FUSED, 1);
    assert_same(gradient.values[0], 14);
    assert_int_equal(plan->graph->differentiable.words[0], 1);
    free(gradient.values);
    ug_plan_free(plan);
}

/* y = x < 1 ? below : 7, or the exponential of that less 7, judged at one x. */
static ug_tier tier_of_choice(float x, double below, bool exponential, double got)
{
    ug_graph *g = ug_graph_begin(NULL);
    ug_node test = ug_less(ug_input(g, "x", UG_NO_AXES), ug_number(g, 1));
    ug_node y = ug_select(test, ug_number(g, below), ug_number(g, 7));
    ug_output(g, "y", exponential ? ug_exp(ug_shift(y, -7)) : y);
    ug_plan *plan = plan_of(g);
    ug_tensor tensors[2] = {{.data = &x, .dtype = UG_FP32}};
    ug_problem problem = {plan, (int64_t[]){1}, UG_FP32, tensors, .repeats = 1};
    ug_tier tier = judge_values(&oracle, &problem, 0, UG_FP32, &got).tier;
    ug_plan_free(plan);
    return tier;
}

TEST(either_side_of_a_choice_is_right_only_where_rounding_could_flip_it)
{
    float nearly_one = nextafterf(1, 0);
    assert_int_equal(tier_of_choice(nearly_one, 5, false, 5), UG_FUSED);
    assert_int_equal(tier_of_choice(nearly_one, 5, false, 7), UG_FUSED);
    assert_int_equal(tier_of_choice(nearly_one, 5, false, 50), UG_WRONG);
    assert_int_equal(tier_of_choice(0.99F, 5, false, 5), UG_FUSED);
    assert_int_equal(tier_of_choice(0.99F, 5, false, 7), UG_WRONG);
}

/* As in a softmax over the logits that pass a threshold. */
TEST(either_side_is_right_also_where_one_is_a_mask_of_minus_infinity)
{
    float nearly_one = nextafterf(1, 0);
    assert_int_equal(tier_of_choice(0.99F, -INFINITY, true, 1), UG_WRONG);
    assert_int_equal(tier_of_choice(nearly_one, -INFINITY, true, 0), UG_FUSED);
    assert_int_equal(tier_of_choice(nearly_one, -INFINITY, true, 1), UG_FUSED);
}

enum { DIMS = 3, GROWTH = 14 };

static ug_dims dims_of(ug_node x)
{
    return x.graph->nodes[x.index].dims;
}

static ug_node positive(ug_node x)
{
    return ug_shift(ug_mul(x, x), 0.5);
}

/* One more node, with values and slopes that stay moderate. `ids` index the last dimension. */
static ug_node grow(ug_node a, ug_node b, ug_node ids, ug_random *random)
{
    ug_graph *g = a.graph;
    ug_dim any = {(int)ug_random_below(random, DIMS)}, last = {DIMS - 1};
    ug_dim own = dims_of(a) ? (ug_dim){ug_random_bit(random, dims_of(a))} : any;
    a = dims_of(a) ? a : ug_expand(a, own);
    ug_node (*const smooth[])(ug_node) = {ug_tanh, ug_sigmoid, ug_erf, ug_neg};
    ug_node (*const of_positive[])(ug_node) = {ug_log, ug_sqrt, ug_rsqrt, ug_recip};
    ug_node (*const along[])(ug_node, ug_dim) = {ug_softmax, ug_log_softmax, ug_logsumexp, ug_mean};
    switch (ug_random_below(random, 14)) {
    case 0:
        return ug_add(a, b);
    case 1:
        return ug_mul(a, ug_tanh(b));
    case 2:
        return UG_RANDOM_PICK(random, smooth)(a);
    case 3:
        return UG_RANDOM_PICK(random, of_positive)(positive(a));
    case 4:
        return UG_RANDOM_PICK(random, along)(a, own);
    case 5:
        return ug_sum(a, own);
    case 6:
        return ug_expand(a, any);
    case 7:
        return ug_dot(ug_expand(b, own), ug_tanh(a), own);
    case 8:
        return ug_tanh(ug_dot(a, ug_index(g, own), own));
    case 9:
        return ug_gather(ug_expand(a, last), last, ids);
    case 10:
        return ug_scatter(a, own, ug_add(ug_index(g, own), ids));
    case 11:
        return ug_gather(a, own, ug_sub(ug_index(g, any), ug_integer(g, 1)));
    case 12:
        return ug_select(ug_less(a, ug_number(g, 0.1234567)), b, ug_exp(ug_tanh(a)));
    default:
        return ug_cast(a, ug_random_chance(random, 0.5) ? UG_WIDE : UG_STORED);
    }
}

static ug_graph *random_graph(ug_random *random)
{
    ug_graph *g = ug_graph_begin(NULL);
    ug_dim i = ug_dim_count(g, "i"), j = ug_dim_count(g, "j"), k = ug_dim_count(g, "k");
    ug_node nodes[4 + GROWTH], ids = ug_labels(g, "ids", UG_SHAPE(i), k, UG_ABSENT);
    int count = 0;
    nodes[count++] = ug_input(g, "scalar", UG_NO_AXES);
    nodes[count++] = ug_input(g, "vector", UG_SHAPE(j));
    nodes[count++] = ug_input(g, "matrix", UG_SHAPE(k, i));
    nodes[count++] = ug_input(g, "cube", UG_SHAPE(i, j, k));
    for (int end = count + 1 + (int)ug_random_below(random, GROWTH); count < end; count++) {
        ug_node a = nodes[count - 1 - ug_random_below(random, 4)];
        ug_node b = nodes[ug_random_below(random, count)];
        nodes[count] = grow(a, b, ids, random);
    }
    ug_output(g, "first", nodes[count - 1]);
    ug_output(g, "second", nodes[ug_random_below(random, count)]);
    ug_output(g, "third", nodes[ug_random_below(random, count)]);
    return g;
}

TEST(random_graphs_have_the_right_values_gradients_and_budgets)
{
    for (int seed = 0; seed < rounds(400); seed++) {
        ug_random random = {seed, 0};
        ug_plan *plan = plan_of(random_graph(&random));
        int64_t sizes[UG_MAX_DIMS] = {0};
        for (int i = 0; i < DIMS; i++)
            sizes[i] = 1 + ug_random_below(&random, seed % 8 ? 4 : 11);
        char what[32];
        UG_FORMAT(what, "seed %d", seed);
        check_sizes(plan, sizes, &random, what);
        ug_plan_free(plan);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_embedding_sums_the_gradients_of_repeated_indices),
        cmocka_unit_test(a_scatter_adds_up_repeated_indices),
        cmocka_unit_test(slices_and_joins_work_on_derived_dimensions),
        cmocka_unit_test(a_product_dimension_is_split_into_groups),
        cmocka_unit_test(causal_attention_uses_batched_products_and_a_twin_dimension),
        cmocka_unit_test(casts_pass_gradients_through),
        cmocka_unit_test(a_divergence_takes_probabilities),
        cmocka_unit_test(waves_and_the_functions_near_zero_have_their_slopes_and_keep_their_tiers),
        cmocka_unit_test(a_detached_value_has_no_gradient),
        cmocka_unit_test(either_side_of_a_choice_is_right_only_where_rounding_could_flip_it),
        cmocka_unit_test(either_side_is_right_also_where_one_is_a_mask_of_minus_infinity),
        cmocka_unit_test(random_graphs_have_the_right_values_gradients_and_budgets),
    };
    int failed = cmocka_run_group_tests(tests, NULL, NULL);
    ug_oracle_free(&oracle);
    return failed;
}
