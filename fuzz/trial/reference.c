/* A process has one target, and so one reference at work. */
#include "fuzz/trial/reference.h"

#include "base/text.h"
#include "fuzz/case/case_json.h"
#include "oracle/graph/outline.h"

#include <math.h>
#include <stdlib.h>

static const ug_references *references;
static const ug_device host = {.where = {kDLCPU, 0}};
static ug_caller on_host = {.arena.device = &host};
static struct {
    ug_case c;
    bool ran;
    ug_sampled_result results[UG_MAX_TENSORS];
} last;

typedef struct request {
    ug_reference_request head;
    ug_values *values;
    const ug_case *c;
    const ug_graph *graph;
} request;

void ug_references_provide(const ug_references *provided)
{
    references = provided;
}

static const void *make_upstream(ug_reference_request *head, int output, const char *dtype,
                                 int rank, const int64_t *shape)
{
    const request *r = (const request *)head;
    ug_tensor form = {.dtype = ug_dtype_in_torch(dtype), .rank = rank};
    memcpy(form.shape, shape, rank * sizeof *shape);
    ug_tensor_make_contiguous(&form);
    return ug_values_make_upstream(r->values, r->c, r->graph, r->graph->n_inputs + output, &form);
}

static bool refuse(ug_outcome *outcome, bool no_case, const char *why)
{
    char reason[UG_MESSAGE_SIZE]; /* `why` may be the outcome's */
    UG_FORMAT(reason, "%s", why);
    ug_outcome_clear(outcome);
    outcome->declined = true;
    outcome->no_case = no_case;
    UG_FORMAT(outcome->reason, "%s", reason);
    return false;
}

/* Workers take turns on a GPU, so each of a sample's waits for it is for all of them. */
static bool is_small(const ug_case *c, const ug_graph *graph)
{
    const double per_byte = 1.5, per_element = 12; /* nanoseconds on one core */
    double on_cpu = per_byte * ug_outline_bytes(graph->outline, c->sizes) +
                    per_element * ug_case_elements(c, graph);
    return c->repeats <= 1 && on_cpu <= 2 * ug_outline_nanoseconds(graph->outline, c->sizes);
}

static ug_reference_request request_for(const ug_case *c, const ug_graph *graph, double timeout)
{
    const double slowest = 20e-9; /* seconds for each nanosecond that it should take */
    ug_reference_request head = {
        .example = ug_case_example(c, graph),
        .dtype = ug_dtypes[c->dtype].in_torch,
        .order = ug_order_names[c->order],
        .repeats = c->repeats,
        .vast = -1,
        .is_small = is_small(c, graph),
        .seconds = timeout + slowest * ug_outline_nanoseconds(graph->outline, c->sizes),
        .upstream = make_upstream};
    /* Roundings are by chance within a period, and may be the same in every one. */
    if (c->repeats > 1)
        head.share_of_sums =
            2 * UG_ROUNDOFF32 * c->repeats * sqrt((double)c->sizes[graph->repeatable]);
    for (int i = 0; i < graph->n_inputs; i++) {
        if (c->recipes[i].layout != UG_VAST)
            continue;
        ug_tensor tensor = ug_case_tensor(c, &graph->tensors[i]);
        head.vast = i;
        head.vast_axis = ug_vast_axis(&tensor);
        head.vast_stride = ug_vast_stride(&tensor);
    }
    return head;
}

/* The reference has had the clean values, and so its results are those that the kernel owes. */
static void add_garbage(const ug_values *values, const ug_case *c, const ug_graph *graph)
{
    char ignored[UG_MESSAGE_SIZE];
    for (int i = 0; i < graph->n_inputs; i++) {
        const ug_port *port = &graph->tensors[i];
        if (port->node < 0 || ug_layout_overlaps(c->recipes[i].layout))
            continue;
        uint8_t *mask = malloc(ug_tensor_elements(&values->tensors[i]));
        double padding = 0;
        if (mask && references->unread(i, mask, &padding, ignored) == UG_DONE)
            ug_values_spoil(values, c, i, mask, padding);
        free(mask);
    }
}

static void leave_unjudged(ug_outcome *outcome, const ug_case *c)
{
    ug_auto_text why = {0};
    ug_text_add(&why, "%.*s; the case is ", (int)strcspn(outcome->reason, "\n"), outcome->reason);
    ug_describe_case(&why, c);
    refuse(outcome, false, ug_text_get(&why));
    outcome->unjudged = true;
}

bool ug_reference_run(ug_values *values, ug_caller *caller, const ug_case *c, const ug_graph *graph,
                      double timeout, ug_outcome *outcome)
{
    if (!references)
        return refuse(outcome, false, "only a Python target can hold a reference");
    if (last.ran && ug_case_equal(&last.c, c) && !UG_ANY_IN(c->filed))
        return true;
    ug_error error;
    last.ran = false;
    values->example = references->example;
    if (!ug_values_make(values, c, graph, &error))
        return refuse(outcome, error.kind == UG_BAD_INPUT, error.message);

    request r = {request_for(c, graph, timeout), values, c, graph};
    ug_kernel kernel = {.op = ug_op_at(c->op)->name,
                        .flags = UG_KERNEL_ALLOCATES,
                        .data = &r,
                        .forward = references->run};
    ug_case_copy(&last.c, c);
    last.c.repeats = 1;
    ug_call_kernel(caller->arena.device->allocate ? &on_host : caller, &kernel,
                   ug_set_below(graph->n_inputs), &last.c, graph, values->tensors, outcome);
    last.c.repeats = c->repeats;
    if (ug_outcome_has(outcome, UG_EXCEPTION))
        return refuse(outcome, true, outcome->messages[UG_EXCEPTION]);
    if (outcome->declined && r.head.unjudged)
        leave_unjudged(outcome, c);
    last.ran = !outcome->declined && !ug_outcome_failed(outcome);
    if (last.ran && c->garbage)
        add_garbage(values, c, graph);
    return last.ran;
}

void ug_reference_forget(void)
{
    last.ran = false;
}

static double score_of(const ug_spread_standing *standing)
{
    return fmax(standing->element, fmax(standing->bulk, standing->slope));
}

/* If PyTorch's own result is about as wrong, either PyTorch or the rule is at fault. */
static bool is_excused(const ug_sampled_result *result)
{
    const double about = 4;
    return result->last.state != UG_SPREAD_PASSED && !result->unwritten && result->shipped > 0 &&
           result->eager.element <= about * fmax(result->shipped, 1);
}

static ug_verdict verdict_of(const ug_sampled_result *result)
{
    const ug_spread_standing *standing = &result->last;
    if (is_excused(result))
        return (ug_verdict){
            .blind = 1, .elements = result->elements, .undecided = result->elements};
    ug_verdict verdict = {.tier = standing->state == UG_SPREAD_PASSED ? standing->tier : UG_WRONG,
                          /* A scale that is off would show, even where no one element would. */
                          .blind = standing->evidence && standing->blind >= 0.5
                                       ? standing->resolution
                                       : standing->blind,
                          .elements = result->elements,
                          .undecided = standing->undecided};
    verdict.non_finite = verdict.tier == UG_WRONG && result->non_finite;
    /* Sampling stops as soon as a tier is given up, so these say little more than that it was. */
    verdict.scores[UG_FUSED] = verdict.scores[UG_EAGER] =
        verdict.tier >= UG_LOSSY ? score_of(&result->eager) : 2;
    verdict.scores[standing->tier] = score_of(standing);
    return verdict;
}

/* What no one element shows. */
static void describe_whole(ug_text *text, const char *name, const ug_spread_standing *eager)
{
    if (eager->outside)
        return;
    if (eager->slope > 1)
        ug_text_add(text, "as a whole, %s is %.6g times its exact value", name, 1 + eager->scale);
    else
        ug_text_add(text, "the mean error of %s is %.2g times its budget", name, eager->bulk);
}

static void add_verdict(ug_outcome *outcome, int r, const char *name,
                        const ug_sampled_result *result)
{
    ug_verdict verdict = verdict_of(result);
    if (UG_IN(outcome->judged, r) && outcome->results[r].verdict.tier > verdict.tier)
        return;
    ug_set_put(&outcome->judged, r, true);
    outcome->results[r].verdict = verdict;
    outcome->results[r].dtype = result->dtype;
    if (verdict.tier < UG_LOSSY)
        return;
    ug_auto_text whole = {0};
    describe_whole(&whole, name, &result->eager);
    if (result->unwritten)
        ug_outcome_add_unwritten(outcome, r, name, result->unwritten, result->elements);
    else
        ug_outcome_add(outcome, ug_verdict_symptom(&verdict), r, "%s", ug_text_get(&whole));
}

void ug_outcome_read_sampled(ug_outcome *outcome, const ug_graph *graph,
                             const ug_sampled_result *results)
{
    for (int r = 0; r < ug_graph_ports(graph); r++) {
        const ug_sampled_result *result = &results[r];
        const char *name = graph->results[r].name;
        if (result->state == UG_SAMPLED_JUDGED)
            add_verdict(outcome, r, name, result);
        else if (result->state == UG_SAMPLED_MISSHAPEN)
            ug_outcome_add(outcome, UG_MISSHAPEN, r, "%s: %s", name, result->remark);
        else if (result->state == UG_SAMPLED_MISSING)
            ug_outcome_add_missing(outcome, graph, r);
    }
}

void ug_reference_judge(const ug_graph *graph, bool again, bool hasty, ug_outcome *outcome)
{
    char message[UG_MESSAGE_SIZE] = "";
    memset(last.results, 0, ug_graph_ports(graph) * sizeof *last.results);
    ug_status status = references->judge(last.results, again, hasty, message);
    if (status == UG_DEVICE_LOST) {
        ug_outcome_add(outcome, UG_CRASH, 0, "%s", message);
        ug_outcome_blame(outcome, message);
    } else if (status != UG_DONE && !again && !ug_outcome_failed(outcome)) {
        refuse(outcome, false, message);
    }
    outcome->unstable = again && status == UG_DONE;
    if (status == UG_DONE)
        ug_outcome_read_sampled(outcome, graph, last.results);
}

bool ug_reference_examine(int result, ug_dtype dtype, bool with_kernel, ug_examination *examination,
                          ug_tensor *got, ug_expectation *expected)
{
    char ignored[UG_MESSAGE_SIZE];
    *examination = (ug_examination){0};
    if (!last.ran ||
        references->examine(result, dtype, with_kernel, examination, ignored) != UG_DONE)
        return false;
    *got = (ug_tensor){.data = examination->got, .dtype = UG_FP64, .rank = examination->rank};
    memcpy(got->shape, examination->shape, sizeof got->shape);
    ug_tensor_make_contiguous(got);
    *expected = (ug_expectation){ug_tensor_elements(got), examination->exact, examination->allowed,
                                 examination->excused};
    return true;
}
