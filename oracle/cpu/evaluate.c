/* Lays out a plan's memory, and runs its stages. */
#include "oracle/cpu/evaluate.h"

#include "base/parallel.h"
#include "oracle/cpu/float_mode.h"
#include "oracle/cpu/plain/plain.h"
#include "oracle/cpu/run.h"

#include <stdlib.h>
#include <string.h>

int ug_oracle_threads(int workers)
{
    const char *wanted = getenv("ULPGATE_THREADS");
    long threads = wanted ? strtol(wanted, NULL, 10) : 0;
    if (threads < 1)
        threads = ug_cores() / workers;
    return (int)UG_MAX(UG_MIN(threads, UG_MAX_THREADS), 1);
}

void ug_oracle_free(ug_oracle *oracle)
{
    ug_buffer_free(&oracle->workspace);
    ug_buffer_free(&oracle->code);
    ug_buffer_free(&oracle->scratch);
    ug_buffer_free(&oracle->excuses);
}

static int64_t plane_size(const ug_slot *slot, const int64_t *sizes)
{
    return UG_ROUND_UP((int64_t)ug_dims_elements(slot->dims, sizes) + UG_LANES - 1, UG_LANES);
}

/* The workspace holds the slots' descriptions, and then the slots. */
static bool lay_out(ug_run *run)
{
    const ug_plan *plan = run->problem->plan;
    const int64_t *sizes = run->problem->sizes;
    size_t head = UG_ROUND_UP(plan->n_slots * sizeof(ug_source), UG_ALIGNMENT), doubles = 0;
    for (int i = 0; i < plan->n_slots; i++)
        if (plan->slots[i].serves & run->request->results)
            doubles += plan->slots[i].planes * plane_size(&plan->slots[i], sizes);
    if (!ug_buffer_reserve(&run->oracle->workspace, head + doubles * sizeof(double)))
        return false;

    run->slots = (ug_source *)run->oracle->workspace.data;
    double *next = (double *)(run->oracle->workspace.data + head);
    for (int i = 0; i < plan->n_slots; i++) {
        const ug_slot *planned = &plan->slots[i];
        if (!(planned->serves & run->request->results))
            continue;
        ug_source *slot = &run->slots[i];
        ug_view_of_dims(&slot->view, next, UG_FP64, planned->dims, sizes);
        slot->elements = (int64_t)ug_dims_elements(planned->dims, sizes);
        slot->plane = plane_size(planned, sizes);
        next += planned->planes * slot->plane;
    }
    for (int i = 0; i < ug_graph_ports(run->graph); i++) {
        const ug_port *port = &run->graph->tensors[i];
        ug_source *input = &run->inputs[i];
        ug_view_of_port(&input->view, port, &run->problem->tensors[i]);
        input->elements = input->plane = 0;
        bool narrows =
            port->storage == UG_FLOAT32 && port->node >= 0 && run->request->tier != UG_FUSED;
        input->narrowing =
            narrows ? ug_run_rounding(run, &run->graph->nodes[port->node]) : (ug_rounding){0};
    }
    return true;
}

bool ug_evaluate(ug_oracle *oracle, const ug_problem *problem, const ug_request *request,
                 ug_error *error)
{
    if (!oracle->steps)
        oracle->steps = ug_steps_best();
    ug_source inputs[ug_graph_ports(problem->plan->graph)];
    ug_run run = {oracle, oracle->steps, problem, problem->plan->graph, .inputs = inputs};
    run.flush_limit = ug_tier_flush_limit(request->tier, problem->dtype);
    ug_request own = *request;
    own.tier = ug_rounding_tier(request->mode, request->tier);
    run.request = &own;
    bool ok = lay_out(&run);

    /* Float64 subnormals are far too small to matter. */
    unsigned mode = ug_float_mode_enter(true);
    for (int i = 0; ok && i < problem->plan->n_stages; i++) {
        const ug_stage *stage = &problem->plan->stages[i];
        if (stage->serves & request->results)
            ok = stage->dot >= 0 ? ug_run_product(&run, stage->dot) : ug_run_sweep(&run, stage);
    }
    ug_float_mode_leave(mode);
    return ok || ug_fail_memory(error);
}

typedef struct whole {
    const ug_oracle *oracle;
    int result;
    ug_view values, errors;
} whole;

static void keep_whole(void *context, int result, const ug_tile *tile, ug_planes planes)
{
    const whole *to = context;
    if (result != to->result)
        return;
    to->oracle->steps->write(&to->values, 0, planes.value, tile);
    if (to->errors.data)
        to->oracle->steps->write(&to->errors, 0, planes.error, tile);
}

bool ug_evaluate_whole(ug_oracle *oracle, const ug_problem *problem, ug_mode mode, ug_tier tier,
                       int result, double *values, double *errors, ug_error *error)
{
    const ug_port *port = &problem->plan->graph->results[result];
    ug_tensor layout = ug_port_tensor(port, problem->sizes, problem->dtype);
    whole to = {.oracle = oracle, .result = result};
    layout.dtype = UG_FP64;
    layout.data = values;
    if (mode == UG_SIMULATED) {
        ug_tensor results[ug_graph_ports(problem->plan->graph)];
        memset(results, 0, sizeof results);
        results[result] = layout;
        ug_plain_request request = {mode,
                                    tier,
                                    false,
                                    ug_result_bit(problem->plan->graph, result),
                                    results,
                                    &oracle->workspace,
                                    &oracle->scratch,
                                    NULL,
                                    NULL};
        return ug_plain_run(oracle->steps ? oracle->steps : ug_steps_best(), problem, &request,
                            error);
    }
    ug_view_of_port(&to.values, port, &layout);
    layout.data = errors;
    ug_view_of_port(&to.errors, port, &layout);
    ug_request request = {mode, tier, ug_result_bit(problem->plan->graph, result), keep_whole, &to};
    return ug_evaluate(oracle, problem, &request, error);
}
