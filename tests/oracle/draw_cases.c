/* draw_cases OP COUNT ELEMENTS FILE: random cases, and what the oracle expects of them.
 * Prints a line of JSON for each case. Its arrays are float64 in FILE, and it gives their offsets.
 */
#include "fuzz/case/case_json.h"
#include "tests/oracle/own_ops.h"
#include "tests/support/cases.h"

#include <stdio.h>

static FILE *arrays;

static json_int_t put(const double *values, int64_t count)
{
    json_int_t offset = ftell(arrays) / (long)sizeof *values;
    require(fwrite(values, sizeof *values, count, arrays) == (size_t)count, "cannot write");
    return offset;
}

static json_t *tensor_to_json(const ug_tensor *tensor)
{
    int64_t count = ug_tensor_elements(tensor);
    double *values = malloc(count * sizeof *values);
    ug_dtype_load(values, tensor->data, tensor->dtype, count);
    json_int_t offset = put(values, count);
    free(values);
    return json_pack("{so sI sb}", "shape", ug_json_integers(tensor->shape, tensor->rank), "values",
                     offset, "labels", ug_dtypes[tensor->dtype].encoding <= UG_SIGNED);
}

static json_t *result_to_json(ug_oracle *oracle, const ug_problem *problem, const ug_case *c, int r)
{
    ug_tensor tensor = ug_case_tensor(c, &problem->plan->graph->results[r]);
    json_t *allowed = json_array();
    for (ug_tier tier = UG_FUSED; tier < UG_WRONG; tier++) {
        ug_expectation e;
        ug_error error;
        require(ug_expect_by_bound(oracle, problem, r, c->dtype, tier, &e, &error), "%s",
                error.message);
        json_array_append_new(allowed, json_integer(put(e.allowed, e.count)));
        ug_expectation_free(&e);
    }
    answer fused = evaluate(oracle, problem, UG_BUDGETS, UG_FUSED, r);
    json_int_t exact = put(fused.values, fused.count), errors = put(fused.errors, fused.count);
    free(fused.values);
    return json_pack("{so sI sI so}", "shape", ug_json_integers(tensor.shape, tensor.rank), "exact",
                     exact, "errors", errors, "allowed", allowed);
}

static json_t *options_to_json(const ug_graph *graph)
{
    json_t *json = json_object();
    for (int i = 0; i < graph->n_options; i++) {
        const ug_option_info *option = &graph->options[i];
        json_object_set_new(json, option->name, ug_option_to_json(option, option->value));
    }
    return json;
}

static void print_case(ug_oracle *oracle, ug_values *values, const ug_case *c, const ug_plan *plan)
{
    const ug_graph *graph = plan->graph;
    ug_error error;
    require(ug_values_make(values, c, graph, &error), "%s", error.message);
    ug_problem problem = ug_case_problem(c, plan, values->tensors);
    json_t *tensors = json_object(), *results = json_object(), *outputs = json_array();
    UG_EACH_IN (t, ug_case_tensors(c, graph))
        json_object_set_new(tensors, graph->tensors[t].name, tensor_to_json(&values->tensors[t]));
    UG_EACH_IN (r, ug_graph_results(graph, c->gradients))
        json_object_set_new(results, graph->results[r].name,
                            result_to_json(oracle, &problem, c, r));
    for (int r = 0; r < graph->n_outputs; r++)
        json_array_append_new(outputs, json_string(graph->results[r].name));
    json_t *json = json_pack("{so ss so so so so}", "case", ug_case_to_json(c), "dtype",
                             ug_dtypes[c->dtype].name, "options", options_to_json(graph), "tensors",
                             tensors, "outputs", outputs, "results", results);
    json_dumpf(json, stdout, JSON_COMPACT);
    putchar('\n');
    json_decref(json);
}

int main(int argc, char **argv)
{
    if (argc != 5 || !(arrays = fopen(argv[4], "wb"))) {
        fprintf(stderr, "usage: draw_cases OP COUNT ELEMENTS FILE\n");
        return 2;
    }
    ug_error error;
    require(add_own_ops(&error), "%s", error.message);
    int op = op_named(argv[1]);
    ug_random random = {ug_hash_bytes(0, argv[1], strlen(argv[1])), 0};
    ug_oracle oracle = {0};
    ug_values values = {0};
    for (long count = strtol(argv[2], NULL, 10); count > 0; count--) {
        ug_case c;
        const ug_plan *plan = draw_case(&c, op, strtod(argv[3], NULL), &random);
        print_case(&oracle, &values, &c, plan);
    }
    ug_oracle_free(&oracle);
    ug_values_free(&values);
    return fclose(arrays) != 0;
}
