/* Graphs as JSON, and mistakes in definitions. */
#include "oracle/graph/graph_json.h"
#include "tests/support/cases.h"

static ug_error error;

static ug_graph *graph_from(const json_t *json)
{
    ug_graph *graph = ug_graph_begin(NULL);
    if (ug_graph_load(graph, json, &error))
        return ug_graph_finish(graph, &error);
    ug_graph_free(graph);
    return NULL;
}

static int tensor_named(const ug_graph *graph, const char *name)
{
    int t = 0;
    while (t < ug_graph_ports(graph) && strcmp(graph->tensors[t].name, name) != 0)
        t++;
    require(t < ug_graph_ports(graph), "there is no tensor %s", name);
    return t;
}

static void check_same_results(const ug_case *c, const ug_plan *plan, const ug_plan *loaded)
{
    ug_oracle oracle = {0};
    ug_values values = {0};
    assert_true(ug_values_make(&values, c, plan->graph, &error));
    ug_tensor tensors[UG_FEW_TENSORS]; /* a saved graph lacks the inputs that are absent */
    for (int t = 0; t < ug_graph_ports(loaded->graph); t++)
        tensors[t] = values.tensors[tensor_named(plan->graph, loaded->graph->tensors[t].name)];
    ug_problem before = ug_case_problem(c, plan, values.tensors);
    ug_problem after = {loaded, c->sizes, c->dtype, tensors, .repeats = 1};
    int same = -1;
    UG_EACH_IN (r, ug_graph_results(plan->graph, c->gradients)) {
        while (strcmp(loaded->graph->results[++same].name, plan->graph->results[r].name) != 0)
            continue;
        answer a = evaluate(&oracle, &before, UG_BUDGETS, UG_EAGER, r);
        answer b = evaluate(&oracle, &after, UG_BUDGETS, UG_EAGER, same);
        assert_memory_equal(a.values, b.values, 2 * a.count * sizeof(double));
        free(a.values);
        free(b.values);
    }
    ug_values_free(&values);
    ug_oracle_free(&oracle);
}

TEST(every_op_comes_back_from_json_with_the_same_values_and_budgets)
{
    ug_random random = {0, 0};
    for (int round = 0; round < rounds(25) * ug_op_count(); round++) {
        ug_case c;
        const ug_plan *plan = draw_case(&c, round % ug_op_count(), 300, &random);
        json_t *saved = ug_graph_to_json(plan->graph);
        ug_text text = {0};
        ug_json_format(&text, saved);
        json_t *parsed = json_loads(ug_text_get(&text), 0, NULL);
        ug_graph *graph = graph_from(parsed);
        require(graph, "%s", error.message);
        json_t *again = ug_graph_to_json(graph);
        assert_true(json_equal(saved, again));
        ug_plan *loaded = ug_plan_make(graph, &error);
        check_same_results(&c, plan, loaded);
        ug_plan_free(loaded);
        json_decref(saved);
        json_decref(parsed);
        json_decref(again);
        ug_text_free(&text);
    }
}

/* Loads a small graph with one of its lists replaced. Quotes are written as apostrophes. */
static ug_graph *load_with(const char *key, const char *replacement)
{
    char text[1024];
    UG_FORMAT(text,
              "{'format': 1, 'dims': [{'name': 'n', 'kind': 'feature'}],"
              " 'nodes': [{'is': 'input', 'name': 'x', 'shape': ['n'], 'storage': 'activation',"
              " 'domain': 'any'}%s%s], 'outputs': [{'name': 'y', 'shape': ['n'], 'storage':"
              " 'activation', 'node': 0}], '%s': %s}",
              key ? "" : ", ", key ? "" : replacement, key ? key : "note", key ? replacement : "0");
    for (char *quote = text; (quote = strchr(quote, '\''));)
        *quote = '"';
    json_t *json = json_loads(text, 0, NULL);
    require(json, "not JSON: %s", text);
    ug_graph *graph = graph_from(json);
    json_decref(json);
    return graph;
}

TEST(a_malformed_graph_is_refused_with_the_place_and_the_cause)
{
    static const char *const bad[][3] = {
        {"format", "2", "format 2 is newer"},
        {"dims", "7", "dims must be a list"},
        {"dims", "[{'name': 'a b', 'kind': 'batch'}]", "dims[0]: \"a b\" is not a name"},
        {"dims", "[{'name': 'n', 'kind': 'times', 'a': 'n', 'factor': 2}]", "dims[0]: a \"n\""},
        {"outputs", "[]", "an op needs an output"},
        {"outputs", "[{'name': 'y', 'storage': 'loss', 'node': 0}]", "outputs[0]: output y"},
        {"outputs", "[{'name': 'y', 'storage': 'loss', 'node': 1}]", "outputs[0]: node must be"},
        {NULL, "{'is': 'tan', 'of': [0]}", "did you mean tanh?"},
        {NULL, "{'is': 'neg', 'of': [1]}", "nodes[1]: an operand must be"},
        {NULL, "{'is': 'add', 'of': [0]}", "nodes[1]: an operand is missing"},
        {NULL, "{'is': 'sum', 'of': [0], 'over': ['m']}", "nodes[1]: over \"m\""},
        {NULL, "{'is': 'sum', 'of': [0]}", "nodes[1]: sum is along a dimension that it lacks"},
        {NULL, "{'is': 'index'}", "nodes[1]: index needs one dimension"},
        {NULL, "{'is': 'gather', 'of': [0, 0], 'over': ['n']}", "needs an index of integers"},
        {NULL, "{'is': 'constant', 'precision': 'scalar'}", "nodes[1]: value is missing"},
        {NULL, "null", "nodes[1]: is is missing"},
    };
    ug_graph *good = load_with(NULL, "{'is': 'neg', 'of': [0]}");
    assert_non_null(good);
    ug_graph_free(good);
    for (int i = 0; i < UG_COUNT(bad); i++) {
        assert_null(load_with(bad[i][0], bad[i][1]));
        assert_int_equal(error.kind, UG_BAD_INPUT);
        assert_contains(error.message, bad[i][2]);
    }
}

/* Gives one member of one entry the value that it has in another. */
static void scramble(json_t *list, ug_random *random)
{
    json_t *to = json_array_get(list, ug_random_below(random, (int64_t)json_array_size(list)));
    json_t *from = json_array_get(list, ug_random_below(random, (int64_t)json_array_size(list)));
    void *member = json_object_iter(from);
    for (int64_t skip = ug_random_below(random, (int64_t)json_object_size(from)); skip; skip--)
        member = json_object_iter_next(from, member);
    json_object_set(to, json_object_iter_key(member), json_object_iter_value(member));
}

TEST(a_scrambled_graph_is_refused_or_else_gives_every_element)
{
    static const char *const lists[] = {"nodes", "nodes", "nodes", "dims", "outputs"};
    ug_random random = {0, 0};
    ug_oracle oracle = {0};
    int accepted = 0, total = rounds(1500);
    for (int round = 0; round < total; round++) {
        ug_case c;
        json_t *json = ug_graph_to_json(draw_case(&c, round % ug_op_count(), 1e9, &random)->graph);
        for (int edits = 0; edits < 2; edits++)
            scramble(json_object_get(json, UG_RANDOM_PICK(&random, lists)), &random);
        ug_graph *graph = graph_from(json);
        json_decref(json);
        if (!graph)
            continue;
        accepted++;
        ug_plan *plan = ug_plan_make(graph, &error);
        int64_t sizes[UG_MAX_DIMS];
        for (int i = 0; i < graph->n_dims; i++)
            sizes[i] = graph->dims[i].multiple * (1 + ug_random_below(&random, 3));
        ug_graph_derive_sizes(graph, sizes);
        ug_tensor tensors[UG_FEW_TENSORS];
        fill_tensors(tensors, graph, sizes, UG_FP16, &random);
        ug_problem problem = {plan, sizes, UG_FP16, tensors, .repeats = 1};
        UG_EACH_IN (r, ug_graph_results(graph, graph->differentiable)) {
            answer got = evaluate(&oracle, &problem, UG_BUDGETS, UG_EAGER, r);
            for (int64_t i = 0; i < got.count; i++)
                require(got.errors[i] >= 0, "round %d gives an error of %g", round, got.errors[i]);
            free(got.values);
        }
        free_tensors(tensors, graph);
        ug_plan_free(plan);
    }
    assert_in_range(accepted, total / 10, total - total / 10);
    ug_oracle_free(&oracle);
}

typedef struct draft {
    ug_graph *g;
    ug_dim rows, width;
    ug_node x; /* (width) */
} draft;

static draft begin(void)
{
    draft d = {.g = ug_graph_begin(NULL)};
    d.rows = ug_dim_batch(d.g, "rows");
    d.width = ug_dim_feature(d.g, "width");
    d.x = ug_input(d.g, "x", UG_SHAPE(d.width));
    return d;
}

static void check_refused(draft d, const char *message)
{
    ug_output(d.g, "y", d.x);
    ug_graph *graph = ug_graph_finish(d.g, &error);
    bool refused = !graph;
    ug_graph_free(graph);
    require(refused, "accepted, though: %s", message);
    assert_contains(error.message, message);
}

#define REFUSED(mistake, message)  \
    do {                           \
        draft d = begin();         \
        (void)(mistake);           \
        check_refused(d, message); \
    } while (0)

TEST(a_mistake_in_a_definition_is_reported)
{
    ug_traits optional = {.optional = true};
    REFUSED(ug_sum(d.x, d.rows), "sum is along a dimension that it lacks");
    REFUSED(ug_dot(d.x, d.x, d.rows), "dot is along a dimension that is not shared");
    REFUSED(ug_select(d.x, d.x, d.x), "select needs a mask");
    REFUSED(ug_gather(d.x, d.width, d.x), "gather needs an index of integers");
    REFUSED(ug_value(d.x), "only an option or a constant");
    REFUSED(ug_add(d.x, ug_input_with(d.g, "b", UG_NO_AXES, optional)), "operand that is absent");
    REFUSED(ug_input(d.g, "x", UG_NO_AXES), "two tensors are named x");
    REFUSED(ug_input(d.g, "2x", UG_NO_AXES), "\"2x\" is not a name");
    REFUSED(ug_input(d.g, "m", UG_SHAPE(d.rows, d.rows)), "m has one dimension twice");
    REFUSED(ug_dim_part(d.g, "none", d.width, 0), "needs a factor from 1 to 1024");
    REFUSED(ug_output_with(d.g, "z", d.x, UG_SHAPE(d.rows), UG_ACTIVATION), "output z does not");
    REFUSED((ug_option(d.g, "eps", UG_CHOICES(1)), ug_option(d.g, "eps", UG_CHOICES(2))),
            "option eps is declared twice");
}

/* Files name dimensions in any letter case, so either pair would be read back as one. */
TEST(two_dimensions_of_one_name_are_refused)
{
    REFUSED(ug_dim_count(d.g, "rows"), "dimension rows is declared twice");
    REFUSED(ug_dim_count(d.g, "Rows"), "dimension Rows is declared twice");
}

TEST(a_tensor_may_not_take_the_name_of_a_gradient)
{
    REFUSED(ug_input(d.g, "grad_y", UG_NO_AXES), "grad_y");
}

TEST(a_graph_past_a_limit_is_refused)
{
    draft d = begin();
    for (int i = 0; i < UG_MAX_NODES; i++)
        d.x = ug_tanh(d.x);
    check_refused(d, "no room for more than 65536 nodes");
    d = begin();
    for (int i = 0; i < UG_MAX_TENSORS; i++) {
        char name[16];
        UG_FORMAT(name, "input_%d", i);
        ug_input(d.g, name, UG_NO_AXES);
    }
    check_refused(d, "at most 2048 inputs and outputs");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_op_comes_back_from_json_with_the_same_values_and_budgets),
        cmocka_unit_test(a_malformed_graph_is_refused_with_the_place_and_the_cause),
        cmocka_unit_test(a_scrambled_graph_is_refused_or_else_gives_every_element),
        cmocka_unit_test(a_mistake_in_a_definition_is_reported),
        cmocka_unit_test(two_dimensions_of_one_name_are_refused),
        cmocka_unit_test(a_tensor_may_not_take_the_name_of_a_gradient),
        cmocka_unit_test(a_graph_past_a_limit_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
