/* From a call's tensors to a case: sizes follow from shapes, and leading axes are merged. */
#include "ci/converge/hf/calls.h"

#include "fuzz/case/case_json.h"
#include "oracle/gpu/choice.h"

#include <string.h>

typedef struct reading {
    const ug_frame *message;
    const ug_graph *graph;
    ug_case c;
    ug_tensor tensors[UG_MAX_TENSORS], got[UG_MAX_TENSORS];
    ug_set given, results;
} reading;

/* (batch, seq, width) is (rows, width) to an op, and (seq, dim) is (1, seq, dim). */
static void fold(ug_tensor *tensor, int rank)
{
    int64_t shape[UG_MAX_RANK] = {0};
    for (int axis = 0; axis < rank; axis++)
        shape[axis] = 1;
    for (int axis = 0; rank && axis < tensor->rank; axis++)
        shape[UG_MAX(axis + rank - tensor->rank, 0)] *= tensor->shape[axis];
    if (!rank && ug_tensor_elements(tensor) != 1)
        return;
    tensor->rank = rank;
    memcpy(tensor->shape, shape, rank * sizeof *shape);
    ug_tensor_make_contiguous(tensor);
}

static bool fetch(const reading *r, const char *group, const char *name, const ug_port *port,
                  ug_tensor *tensor)
{
    bool found = ug_frame_tensor(r->message, group, name, tensor);
    if (found)
        fold(tensor, port->rank);
    return found;
}

/* The reverse of ug_graph_derive_sizes(). 0 is a size that is not known yet. */
static void solve_sizes(const ug_graph *graph, int64_t *sizes)
{
    for (int i = graph->n_dims - 1; i >= 0; i--) {
        const ug_dim_info *dim = &graph->dims[i];
        bool binary = dim->kind == UG_DIM_PRODUCT || dim->kind == UG_DIM_SUM;
        if (!sizes[i] || ug_dim_is_chosen(dim) || dim->kind == UG_DIM_FIXED)
            continue;
        int unknown = binary && sizes[dim->a] ? dim->b : dim->a;
        int64_t other = binary ? sizes[dim->a + dim->b - unknown] : dim->factor;
        if (sizes[unknown] || !other)
            continue;
        sizes[unknown] = dim->kind == UG_DIM_PART  ? sizes[i] * other
                         : dim->kind == UG_DIM_SUM ? sizes[i] - other
                                                   : sizes[i] / other;
    }
}

/* The case as a user would write it, so that one reader checks it. */
static json_t *describe_case(const reading *r, const char *op)
{
    const ug_graph *graph = r->graph;
    json_t *options = json_deep_copy(json_object_get(r->message->json, "options"));
    json_t *chosen = json_object(), *gradients = json_array();
    int64_t sizes[UG_MAX_DIMS] = {0};
    ug_dtype dtype = UG_FP32;
    bool wide_parameter = false, typed = false;
    UG_EACH_IN (i, r->given) {
        const ug_port *port = &graph->tensors[i];
        const ug_tensor *tensor = &r->tensors[i];
        for (int axis = 0; axis < port->rank; axis++)
            if (!port->fixed[axis])
                sizes[port->axes[axis]] = tensor->shape[axis];
        if (port->option >= 0)
            json_object_set_new(options, port->name, json_true());
        if (ug_json_at(r->message->json, "wanted", port->name) && port->differentiable)
            json_array_append_new(gradients, json_string(port->name));
        wide_parameter |= port->storage == UG_PARAMETER && tensor->dtype == UG_FP32;
        if (!typed && tensor->dtype != UG_INT64)
            dtype = tensor->dtype;
        typed |= tensor->dtype != UG_INT64;
    }
    if (graph->autocast >= 0 && wide_parameter && dtype != UG_FP32)
        json_object_set_new(options, "autocast", json_true());
    for (int i = 0; i < graph->n_dims; i++) {
        if (graph->dims[i].passed && json_object_get(options, graph->dims[i].name)) {
            sizes[i] = ug_json_integer_at(options, graph->dims[i].name);
            json_object_del(options, graph->dims[i].name);
        }
    }
    solve_sizes(graph, sizes);
    for (int i = 0; i < graph->n_dims; i++)
        if (ug_dim_is_chosen(&graph->dims[i]))
            json_object_set_new(chosen, graph->dims[i].name, json_integer(sizes[i]));
    return json_pack("{si ss ss so so so}", "format", UG_CASE_FORMAT, "op", op, "dtype",
                     ug_dtypes[dtype].name, "sizes", chosen, "options", options, "gradients",
                     gradients);
}

static bool read_inputs(reading *r, ug_error *error)
{
    int op = ug_op_find(ug_json_string_at(r->message->json, "op"), error);
    if (op < 0)
        return false;
    r->graph = ug_op_graph(op);
    for (int i = 0; i < r->graph->n_inputs; i++) {
        const ug_port *port = &r->graph->tensors[i];
        if (fetch(r, "inputs", port->name, port, &r->tensors[i]))
            ug_set_put(&r->given, i, true);
        else if (port->option < 0)
            return ug_fail(error, UG_BAD_INPUT, "it is given no %s that the op could take",
                           port->name);
    }
    json_auto_t *json = describe_case(r, ug_op_at(op)->name);
    if (!ug_case_from_json(json, &r->c, error))
        return false;
    r->graph = ug_case_plan(&r->c)->graph;
    return true;
}

static bool fits(const reading *r, const ug_port *port, const ug_tensor *tensor, ug_error *error)
{
    ug_tensor wanted = ug_case_tensor(&r->c, port);
    if (ug_tensor_same_shape(tensor, &wanted) &&
        (tensor->dtype == UG_INT64) == (wanted.dtype == UG_INT64))
        return true;
    ug_auto_text text = {0};
    ug_text_add(&text, "%s is %s of shape ", port->name, ug_dtypes[tensor->dtype].name);
    ug_text_add_shape(&text, tensor->rank, tensor->shape);
    ug_text_add(&text, ", not %s of shape ", ug_dtypes[wanted.dtype].name);
    ug_text_add_shape(&text, wanted.rank, wanted.shape);
    return ug_fail(error, UG_BAD_INPUT, "%s", ug_text_get(&text));
}

static void read_results(reading *r)
{
    const ug_graph *graph = r->graph;
    for (int o = 0; o < graph->n_outputs; o++) {
        char index[16];
        int upstream = graph->n_inputs + o;
        UG_FORMAT(index, "%d", o);
        if (fetch(r, "outputs", index, &graph->results[o], &r->got[o]))
            ug_set_put(&r->results, o, true);
        if (fetch(r, "upstream", index, &graph->tensors[upstream], &r->tensors[upstream]))
            ug_set_put(&r->given, upstream, true);
    }
    UG_EACH_IN (i, r->c.gradients) {
        int gradient = graph->n_outputs + i;
        if (fetch(r, "gradients", graph->tensors[i].name, &graph->results[gradient],
                  &r->got[gradient]))
            ug_set_put(&r->results, gradient, true);
    }
}

static bool take_sampled(ug_assessment *a, ug_site site, const reading *r, ug_error *error)
{
    ug_tensor words;
    size_t bytes = ug_graph_ports(r->graph) * sizeof(ug_sampled_result);
    if (!ug_frame_tensor(r->message, "sampled", "results", &words) ||
        ug_tensor_bytes(&words) != bytes)
        return ug_fail(error, UG_BAD_INPUT, "its reference did not run");
    UG_EACH_IN (i, ug_set_and(r->given, ug_set_below(r->graph->n_inputs)))
        if (!fits(r, &r->graph->tensors[i], &r->tensors[i], error))
            return false;
    ug_assess_sampled(a, site, &r->c, r->tensors, words.data);
    return true;
}

/* Answers each call with its verdicts, and ends at the first that it cannot judge. */
static void judge_on_gpu(int socket, const void *ordinal)
{
    ug_oracle oracle = {0};
    ug_frame call = {0};
    bool ok = ug_oracles_start(*(const int *)ordinal, NULL, NULL, UG_UNREAD);
    while (ok && ug_frame_receive(socket, &call)) {
        reading r = {.message = &call};
        if (!read_inputs(&r, UG_UNREAD))
            return;
        read_results(&r);
        ug_problem problem = ug_case_problem(&r.c, ug_case_plan(&r.c), r.tensors);
        ug_verdict verdicts[ug_graph_ports(r.graph)];
        memset(verdicts, 0, sizeof verdicts);
        struct iovec piece = {verdicts, sizeof verdicts};
        ok = ug_judge_fastest(&oracle, &problem, r.got, r.results, verdicts, UG_UNREAD) &&
             ug_frame_send(socket, &(ug_frame){.pieces = &piece, .n_pieces = 1});
    }
}

static bool suits_gpu(const ug_hf_gpu_judge *gpu, const reading *r)
{
    const double heavy = 1e9; /* steps: a quarter of a second, and ten times that with samples */
    ug_choice choice;
    ug_choice_read(&choice, UG_UNREAD);
    if (choice != UG_THE_FASTER)
        return choice == UG_ONLY_GPU;
    ug_problem problem = ug_case_problem(&r->c, ug_case_plan(&r->c), r->tensors);
    return gpu->ordinal >= 0 && ug_plan_work(problem.plan, problem.sizes, r->results) >= heavy;
}

/* If false, the CPU is to judge it. */
static bool assess_on_gpu(ug_assessment *a, ug_hf_gpu_judge *gpu, ug_site site, const reading *r)
{
    if (gpu->has_failed || !suits_gpu(gpu, r))
        return false;
    ug_frame answer = {0};
    gpu->has_failed = !(gpu->child.pid || ug_child_fork(&gpu->child, gpu->fork, judge_on_gpu,
                                                        &gpu->ordinal, UG_UNREAD)) ||
                      !ug_frame_send(gpu->child.socket, r->message) ||
                      ug_child_listen(&gpu->child, UG_LONGEST_START, &answer) != UG_HEARD_FRAME;
    if (gpu->has_failed)
        ug_child_end(&gpu->child);
    else
        ug_assess_verdicts(a, site, &r->c, r->tensors, r->got, r->results, answer.pieces->iov_base);
    ug_frame_free(&answer);
    return !gpu->has_failed;
}

bool ug_hf_judge_call(ug_assessment *a, ug_hf_gpu_judge *gpu, ug_site site, const ug_frame *call,
                      ug_error *error)
{
    reading r = {.message = call};
    if (!read_inputs(&r, error))
        return false;
    read_results(&r);
    if (r.graph->outline)
        return take_sampled(a, site, &r, error);
    UG_EACH_IN (i, ug_case_tensors(&r.c, r.graph)) {
        if (!UG_IN(r.given, i))
            return ug_fail(error, UG_BAD_INPUT, "it has no %s", r.graph->tensors[i].name);
        if (!fits(&r, &r.graph->tensors[i], &r.tensors[i], error))
            return false;
    }
    UG_EACH_IN (i, r.results) {
        if (!fits(&r, &r.graph->results[i], &r.got[i], error)) {
            ug_assess_fault(a, site, ug_op_at(r.c.op)->name, "shape", error->message);
            return true;
        }
    }
    return !UG_ANY_IN(r.results) || assess_on_gpu(a, gpu, site, &r) ||
           ug_assess_call(a, site, &r.c, r.tensors, r.got, r.results, error);
}

bool ug_hf_assess_unfinished(ug_assessment *a, ug_site site, const ug_frame *fault,
                             ug_symptom symptom, const char *message)
{
    reading r = {.message = fault};
    if (!read_inputs(&r, UG_UNREAD))
        return false;
    UG_EACH_IN (i, r.given)
        if (!fits(&r, &r.graph->tensors[i], &r.tensors[i], UG_UNREAD))
            return false;
    ug_outcome outcome;
    ug_outcome_clear(&outcome);
    ug_outcome_add(&outcome, symptom, 0, "%s", message);
    ug_assess_outcome(a, site, &r.c, r.tensors, &outcome);
    return true;
}

void ug_hf_blame_call(ug_assessment *a, ug_site site, const ug_frame *call)
{
    reading r = {.message = call};
    if (!read_inputs(&r, UG_UNREAD))
        return;
    read_results(&r);
    ug_assess_blame_call(a, site, &r.c, r.tensors);
}
