/* Cases and evaluations for tests. */
#include "tests/support/cases.h"

#include "fuzz/case/case_json.h"

int op_named(const char *name)
{
    ug_error error;
    int op = ug_op_find(name, &error);
    require(op >= 0, "%s", error.message);
    return op;
}

const ug_plan *settle(ug_case *c)
{
    ug_error error;
    const ug_plan *plan = ug_case_settle(c, &error);
    require(plan, "%s", error.message);
    return plan;
}

const ug_plan *draw_case(ug_case *c, int op, double elements, ug_random *random)
{
    ug_op_capabilities caps = ug_capabilities_of_everything(op);
    ug_case_draw(c, op, &caps, random);
    for (;;) {
        const ug_plan *plan = settle(c);
        ug_set results = ug_graph_results(plan->graph, c->gradients);
        bool small = ug_case_elements(c, plan->graph) <= elements &&
                     ug_plan_work(plan, c->sizes, results) <= 100 * elements;
        if (small || !ug_case_lighten(c, random))
            return plan;
    }
}

ug_case plain_case(const char *op, ug_dtype dtype, int64_t rows, int64_t width)
{
    ug_case c = {0};
    ug_case_init(&c, op_named(op), dtype);
    c.sizes[0] = rows;
    c.sizes[1] = width;
    settle(&c);
    return c;
}

const char *case_text(const ug_case *c)
{
    static ug_text text;
    ug_text_free(&text);
    json_t *json = ug_case_to_json(c);
    ug_json_format(&text, json);
    json_decref(json);
    return ug_text_get(&text);
}

ug_plan *plan_of(ug_graph *g)
{
    ug_error error;
    g = ug_graph_finish(g, &error);
    ug_plan *plan = g ? ug_plan_make(g, &error) : NULL;
    require(plan, "%s", error.message);
    return plan;
}

answer evaluate(ug_oracle *oracle, const ug_problem *problem, ug_mode mode, ug_tier tier,
                int result)
{
    ug_dims dims = problem->plan->graph->results[result].dims;
    int64_t count = (int64_t)ug_dims_elements(dims, problem->sizes);
    double *memory = malloc(2 * count * sizeof *memory);
    require(memory, "out of memory");
    for (int64_t i = 0; i < 2 * count; i++)
        memory[i] = -1e300; /* so that an element that is never emitted shows */
    ug_error error;
    require(ug_evaluate_whole(oracle, problem, mode, tier, result, memory, memory + count, &error),
            "%s", error.message);
    return (answer){count, memory, memory + count};
}

static void set_element(const ug_tensor *tensor, int64_t at, double value)
{
    float narrow = (float)value;
    ug_dtype_store((char *)tensor->data + at * ug_dtypes[tensor->dtype].bytes, &narrow,
                   tensor->dtype, 1);
}

ug_verdict judge_values(ug_oracle *oracle, const ug_problem *problem, int result, ug_dtype dtype,
                        const double *values)
{
    ug_tensor got[UG_FEW_TENSORS], *tensor = &got[result];
    *tensor = ug_port_tensor(&problem->plan->graph->results[result], problem->sizes, dtype);
    tensor->data = malloc(ug_tensor_bytes(tensor));
    for (int64_t i = 0, count = ug_tensor_elements(tensor); i < count; i++)
        set_element(tensor, i, values[i]);
    ug_verdict verdicts[UG_FEW_TENSORS];
    ug_error error;
    bool ok = ug_judge(oracle, problem, got, ug_set_of(result), verdicts, &error);
    free(tensor->data);
    require(ok, "%s", error.message);
    return verdicts[result];
}

ug_verdict judge_rounded(ug_oracle *oracle, const ug_problem *problem, int result, ug_tier tier,
                         ug_dtype dtype, double *values)
{
    ug_expectation e;
    ug_error error;
    const ug_port *port = &problem->plan->graph->results[result];
    require(ug_expect_by_bound(oracle, problem, result,
                               ug_storage_is_codes(port->storage) ? port->dtype : dtype, tier, &e,
                               &error),
            "%s", error.message);
    for (int64_t i = 0; i < e.count; i++)
        if (e.excused[i] != 0 && isfinite(values[i]))
            values[i] = e.exact[i];
    ug_expectation_free(&e);
    return judge_values(oracle, problem, result, dtype, values);
}

ug_verdict judge_simulation(ug_oracle *oracle, const ug_problem *problem, int result, ug_tier tier)
{
    answer simulated = evaluate(oracle, problem, UG_SIMULATED, tier, result);
    ug_verdict verdict =
        judge_rounded(oracle, problem, result, tier, problem->dtype, simulated.values);
    free(simulated.values);
    return verdict;
}

void fill_tensors(ug_tensor *tensors, const ug_graph *graph, const int64_t *sizes, ug_dtype dtype,
                  ug_random *random)
{
    for (int t = 0; t < ug_graph_ports(graph); t++) {
        const ug_port *port = &graph->tensors[t];
        tensors[t] = ug_port_tensor(port, sizes, dtype);
        tensors[t].data = malloc(ug_tensor_bytes(&tensors[t]));
        for (int64_t i = 0, count = ug_tensor_elements(&tensors[t]); i < count; i++) {
            double value = 2 * ug_random_unit(random) - 1;
            if (port->domain == UG_LABELS) /* -1 is outside every dimension */
                value = (double)(ug_random_below(random, sizes[port->classes] + 1) - 1);
            else if (port->domain == UG_POSITIVE || port->domain == UG_PROBABILITIES)
                value = 0.1 + fabs(value);
            set_element(&tensors[t], i, value);
        }
    }
}

void free_tensors(ug_tensor *tensors, const ug_graph *graph)
{
    for (int t = 0; t < ug_graph_ports(graph); t++)
        free(tensors[t].data);
}
