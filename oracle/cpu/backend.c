/* The host as a back end. */
#include "oracle/cpu/backend.h"

#include "oracle/cpu/plain/plain.h"

#include <float.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

typedef struct host {
    ug_backend backend;
    ug_oracle oracle;
} host;

static void *allocate(ug_backend *backend, size_t bytes)
{
    (void)backend;
    return aligned_alloc(64, UG_ROUND_UP(bytes + 1, 64)); /* a vector is one cache line */
}

static void release(ug_backend *backend, void *memory)
{
    (void)backend;
    free(memory);
}

static bool copy(ug_backend *backend, void *to, const void *from, size_t bytes, ug_error *error)
{
    (void)backend;
    (void)error;
    memcpy(to, from, bytes);
    return true;
}

/* Rounded arithmetics hold positions in float32 too. */
static bool check_positions(const ug_problem *problem, ug_error *error)
{
    const ug_graph *graph = problem->plan->graph;
    ug_dims counted = 0;
    for (const ug_node_info *node = graph->nodes; node < graph->nodes + graph->n_nodes; node++)
        if (node->primitive == UG_INDEX || node->primitive == UG_GATHER ||
            node->primitive == UG_SCATTER)
            counted |= node->over;
    UG_EACH_BIT (dim, counted) {
        if (problem->sizes[dim] <= 1 << FLT_MANT_DIG)
            continue;
        ug_error_set(error, UG_BAD_INPUT, "%s is %" PRId64 ", and float32 counts only to 2^24",
                     graph->dims[dim].name, problem->sizes[dim]);
        return false;
    }
    return true;
}

static bool compute(ug_backend *backend, const ug_problem *problem, ug_arithmetic arithmetic,
                    uint32_t results, const ug_tensor *to, ug_error *error)
{
    ug_oracle *oracle = &((host *)backend)->oracle;
    const ug_plain_request request = {arithmetic == UG_AS_EXACT ? UG_VALUES : UG_SIMULATED,
                                      arithmetic == UG_AS_FUSED ? UG_FUSED : UG_EAGER,
                                      arithmetic == UG_AS_REORDERED,
                                      results,
                                      to,
                                      &oracle->workspace,
                                      &oracle->scratch,
                                      NULL,
                                      NULL};
    return (arithmetic == UG_AS_EXACT || check_positions(problem, error)) &&
           ug_plain_run(oracle->steps, problem, &request, error);
}

static void close_host(ug_backend *backend)
{
    ug_oracle_free(&((host *)backend)->oracle);
    free(backend);
}

ug_backend *ug_host_backend(ug_error *error)
{
    host *h = calloc(1, sizeof *h);
    if (!h) {
        (void)ug_fail_memory(error);
        return NULL;
    }
    h->oracle.steps = ug_steps_best();
    h->backend = (ug_backend){"cpu", true, allocate, release, copy, copy, compute, close_host};
    return &h->backend;
}
