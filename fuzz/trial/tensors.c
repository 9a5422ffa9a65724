/* Writes tensors.json. Budgets are those of `eager`, where passing ends. */
#include "fuzz/trial/tensors.h"

#include "fuzz/case/case_json.h"
#include "fuzz/case/earlier.h"
#include "fuzz/trial/reference.h"

#include <math.h>
#include <stdlib.h>
#include <unistd.h>

enum { FORMAT = 1, LONGEST_INLINE = 256 };

typedef struct writer {
    const ug_case *c;
    const ug_graph *graph;
    ug_values *values;
    ug_set repeated; /* an outline's results that are */
    ug_oracle oracle;
    double *binary;
    size_t n_binary;
    bool failed;
} writer;

static json_t *array_to_json(writer *w, const double *values, int64_t count)
{
    if (count <= LONGEST_INLINE) {
        json_t *list = json_array();
        for (int64_t i = 0; i < count; i++)
            json_array_append_new(list, ug_json_number(values[i]));
        return list;
    }
    double *grown = realloc(w->binary, (w->n_binary + count) * sizeof *grown);
    if (!grown) {
        w->failed = true;
        return json_null();
    }
    w->binary = grown;
    memcpy(grown + w->n_binary, values, count * sizeof *grown);
    json_int_t offset = (json_int_t)w->n_binary * (json_int_t)sizeof *grown;
    w->n_binary += count;
    return json_pack("{ss sI sI}", "file", "tensors.bin", "offset", offset, "count",
                     (json_int_t)count);
}

static void add_repeats(const writer *w, json_t *json, const ug_port *port)
{
    if (ug_case_repeats(w->c, w->graph, port->dims) > 1)
        json_object_set_new(json, "repeats", json_integer(w->c->repeats));
}

static json_t *input_to_json(writer *w, int index, bool clobbered)
{
    const ug_port *port = &w->graph->tensors[index];
    ug_tensor view = w->values->tensors[index];
    int64_t count = ug_tensor_elements(&view);
    double *values = malloc(count * sizeof *values);
    if (!values) {
        w->failed = true;
        return json_null();
    }
    ug_dtype_load(values, view.data, view.dtype, count);
    json_int_t offset = ug_apply_layout(&view, w->c->recipes[index].layout);
    json_t *json =
        json_pack("{ss ss so so sI sb sb sb so}", "name", port->name, "dtype",
                  ug_dtypes[view.dtype].name, "shape", ug_json_integers(view.shape, view.rank),
                  "strides", ug_json_integers(view.strides, view.rank), "offset", offset,
                  "needs_gradient", UG_IN(w->c->gradients, index), "optional", port->option >= 0,
                  "clobbered", clobbered, "values", array_to_json(w, values, count));
    add_repeats(w, json, port);
    if (port->open && UG_IN(w->repeated, index - w->graph->n_inputs))
        json_object_set_new(json, "repeats", json_integer(w->c->repeats));
    if (w->c->recipes[index].layout == UG_VAST)
        json_object_set_new(
            json, "vast",
            json_pack("[iI]", ug_vast_axis(&view), (json_int_t)ug_vast_stride(&view)));
    free(values);
    return json;
}

static bool may_choose(const writer *w, const ug_port *port)
{
    return (port->storage == UG_LOSS || port->storage == UG_PROMOTED) && w->c->dtype != UG_FP32;
}

/* `tensor` has its shape, and the dtype that it should have unless the kernel may choose. */
static json_t *result_to_json(writer *w, int result, const ug_tensor *tensor,
                              const ug_expectation *e)
{
    const ug_port *port = &w->graph->results[result];
    json_t *dtypes = json_pack("[s]", ug_dtypes[tensor->dtype].name);
    if (may_choose(w, port)) {
        ug_dtype other = tensor->dtype == UG_FP32 ? w->c->dtype : UG_FP32;
        json_array_append_new(dtypes, json_string(ug_dtypes[other].name));
    }
    json_t *json = json_pack("{ss ss so so}", "name", port->name, "role",
                             result < w->graph->n_outputs ? "output" : "gradient", "dtypes", dtypes,
                             "shape", ug_json_integers(tensor->shape, tensor->rank));
    add_repeats(w, json, port);
    bool excuses = false;
    for (int64_t i = 0; i < e->count; i++)
        excuses |= e->excused[i] != 0;
    json_object_set_new(json, "exact", array_to_json(w, e->exact, e->count));
    json_object_set_new(json, "allowed", array_to_json(w, e->allowed, e->count));
    if (excuses)
        json_object_set_new(json, "excused", array_to_json(w, e->excused, e->count));
    return json;
}

static json_t *bounded_to_json(writer *w, const ug_problem *problem, int result, ug_dtype dtype)
{
    const ug_port *port = &w->graph->results[result];
    ug_tensor tensor = ug_case_tensor(w->c, port);
    ug_expectation e;
    ug_error ignored;
    dtype = may_choose(w, port) ? dtype : tensor.dtype;
    ug_whole_budgets whole;
    if (!ug_expect_as_whole(&w->oracle, problem, result, dtype, UG_EAGER, &e, &whole, &ignored)) {
        w->failed = true;
        return NULL;
    }
    json_t *json = result_to_json(w, result, &tensor, &e);
    if (whole.mean > 0 && problem->repeats <= 1) {
        json_object_set_new(json, "mean_allowed", ug_json_number(whole.mean));
        json_object_set_new(json, "scale_allowed", ug_json_number(whole.scale));
    }
    ug_expectation_free(&e);
    return json;
}

/* Null for one that the reference does not give. */
static json_t *sampled_to_json(writer *w, int result, ug_dtype dtype)
{
    ug_examination x;
    ug_tensor tensor;
    ug_expectation e;
    dtype = may_choose(w, &w->graph->results[result]) ? dtype : UG_NO_DTYPE;
    if (!ug_reference_examine(result, dtype, false, &x, &tensor, &e))
        return NULL;
    tensor.dtype = x.wanted;
    json_t *json = result_to_json(w, result, &tensor, &e);
    ug_set_put(&w->repeated, result, x.repeated);
    if (x.repeated)
        json_object_set_new(json, "repeats", json_integer(w->c->repeats));
    json_object_set_new(json, "mean_allowed", ug_json_number(x.mean_allowed));
    json_object_set_new(json, "scale_allowed", ug_json_number(x.scale_allowed));
    return json;
}

/* What a call is given. */
static void add_arguments(writer *w, json_t *json, ug_set clobbers)
{
    const ug_graph *graph = w->graph;
    json_t *options = json_object(), *inputs = json_array(), *upstream = json_array();
    for (int i = 0; i < graph->n_options; i++)
        if (graph->options[i].kind != UG_OPTION_TENSOR)
            json_object_set_new(options, graph->options[i].name,
                                ug_option_to_json(&graph->options[i], w->c->options[i]));
    for (int i = 0; i < graph->n_dims; i++)
        if (graph->dims[i].passed)
            json_object_set_new(options, graph->dims[i].name, json_integer(w->c->sizes[i]));
    UG_EACH_IN (i, ug_case_tensors(w->c, graph))
        if (w->values->tensors[i].data)
            json_array_append_new(i < graph->n_inputs ? inputs : upstream,
                                  input_to_json(w, i, UG_IN(clobbers, i)));
    json_object_update_new(
        json, json_pack("{sososo}", "options", options, "inputs", inputs, "upstream", upstream));
}

static json_t *results_to_json(writer *w, const ug_plan *plan, const ug_dtype *dtypes)
{
    json_t *results = json_array();
    ug_problem problem = ug_case_problem(w->c, plan, w->values->tensors);
    UG_EACH_IN (r, ug_graph_results(w->graph, w->c->gradients))
        json_array_append_new(results, w->graph->outline
                                           ? sampled_to_json(w, r, dtypes[r])
                                           : bounded_to_json(w, &problem, r, dtypes[r]));
    return results;
}

/* The results of an earlier call only need room. */
static json_t *forms_to_json(const writer *w)
{
    json_t *forms = json_array();
    UG_EACH_IN (r, w->graph->outline ? UG_NONE : ug_graph_results(w->graph, w->c->gradients)) {
        ug_tensor form = ug_case_tensor(w->c, &w->graph->results[r]);
        json_array_append_new(forms,
                              json_pack("{ss ss s[s] so}", "name", w->graph->results[r].name,
                                        "role", r < w->graph->n_outputs ? "output" : "gradient",
                                        "dtypes", ug_dtypes[form.dtype].name, "shape",
                                        ug_json_integers(form.shape, form.rank)));
    }
    return forms;
}

/* Makes the values of the call that is to be written next. */
static bool turn_to(writer *w, ug_trial_context *context, const ug_case *c, const ug_plan *plan,
                    ug_error *error)
{
    static ug_outcome outcome;
    w->c = c;
    w->graph = plan->graph;
    if (!w->graph->outline)
        return ug_values_make(w->values, c, w->graph, error);
    ug_outcome_clear(&outcome);
    return ug_reference_run(w->values, &context->caller, c, w->graph, context->timeout, &outcome) ||
           ug_fail(error, UG_CANNOT_RUN, "the reference did not run: %s", outcome.reason);
}

static void add_order(writer *w, json_t *json, ug_trial_context *context, const ug_case *c,
                      const ug_op_capabilities *caps)
{
    static ug_case earlier;
    const ug_plan *plan;
    json_t *calls = json_array();
    for (int i = 0; (plan = ug_earlier_call(c, caps, i, &earlier)); i++) {
        if (!turn_to(w, context, &earlier, plan, UG_UNREAD))
            continue; /* as in a trial */
        json_t *call = json_pack("{so}", "results", forms_to_json(w));
        add_arguments(w, call, caps->clobbers);
        json_array_append_new(calls, call);
    }
    json_object_update_new(
        json, json_pack("{ss so}", "order", ug_order_names[c->order], "earlier", calls));
}

json_t *ug_write_tensors(const char *folder, ug_trial_context *context, const ug_case *c,
                         const ug_op_capabilities *caps, const ug_dtype *dtypes,
                         const json_t *heading, ug_error *error)
{
    json_t *json = json_pack("{si ss}", "format", FORMAT, "op", ug_op_at(c->op)->name);
    json_object_update(json, (json_t *)heading);
    const ug_plan *plan = ug_op_plan(c->op, c->options, error);
    ug_values own = {0};
    writer w = {.values = plan && plan->graph->outline ? &context->values : &own};
    if (plan && c->order)
        add_order(&w, json, context, c, caps);
    bool ok = plan && turn_to(&w, context, c, plan, error);
    if (ok) {
        ug_path binary = ug_path_of("%s/tensors.bin", folder);
        ug_path path = ug_path_of("%s/tensors.json", folder);
        json_t *results = results_to_json(&w, plan, dtypes);
        if (ug_case_example(c, w.graph))
            json_object_set_new(json, "example", json_integer(ug_case_example(c, w.graph)));
        add_arguments(&w, json, caps->clobbers);
        json_object_set_new(json, "results", results);
        unlink(binary.text); /* of an earlier finding in this folder */
        ok = (!w.failed || ug_fail_memory(error)) &&
             (!w.n_binary ||
              ug_file_write(binary.text, w.binary, w.n_binary * sizeof *w.binary, error)) &&
             ug_json_save(path.text, json, error);
    }
    free(w.binary);
    ug_values_free(&own);
    ug_oracle_free(&w.oracle);
    if (ok)
        return json;
    json_decref(json);
    return NULL;
}
