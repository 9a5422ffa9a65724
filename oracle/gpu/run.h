/* One evaluation on the GPU, as evaluate.c, sweep.c and product.c share it. */
#ifndef UG_ORACLE_GPU_RUN_H
#define UG_ORACLE_GPU_RUN_H

#include "oracle/cpu/tile.h"
#include "oracle/gpu/device.h"
#include "oracle/gpu/kernels/arguments.h"
#include "oracle/gpu/program.h"

/* All memory is the device's, the problem's tensors too. */
typedef struct ug_gpu_request {
    ug_mode mode;
    ug_tier tier;
    bool in_order; /* sums add one term after another */
    uint32_t results;
    /* By result. Values are written into these; with UG_BUDGETS they are what is scored. */
    const ug_tensor *tensors;
    /* By result, a byte for each element: written by UG_OVERFLOWS, and read by UG_BUDGETS unless it
     * is null. */
    char *excuses[UG_FEW_TENSORS];
    ug_scores *scores;              /* by result; UG_BUDGETS adds to them */
    struct ug_noise *noises;        /* for the shakes of a shaken plan, in UG_VALUES */
    const struct ug_sample *sample; /* that they are of, on the host; or null */
} ug_gpu_request;

typedef struct ug_place {
    ug_kept memory;
    ug_strides strides;
    int element_bytes; /* of what the caller gave, which holds every chunk; otherwise 0 */
} ug_place;

typedef struct ug_gpu_run {
    ug_gpu *gpu;
    const ug_problem *problem;
    const ug_graph *graph;
    const ug_gpu_plan *program;
    const ug_gpu_request *request;
    bool errors;
    double flush_limit; /* see ug_tier_flush_limit() */
    ug_place *places;

    /* The chunk: a stretch of one dimension, or everything. */
    ug_dims cut;
    int64_t origin, extents[UG_MAX_DIMS];
} ug_gpu_run;

/* The source of the kernels that all graphs share. */
extern const ug_gpu_file ug_gpu_reductions[];

/* In the chunk. */
static inline int64_t ug_gpu_run_elements(const ug_gpu_run *run, ug_dims dims)
{
    int64_t elements = 1;
    UG_EACH_BIT (dim, dims)
        elements *= run->extents[dim];
    return elements;
}

static inline ug_place *ug_gpu_run_node(const ug_gpu_run *run, int node)
{
    return &run->places[UG_PLACE_NODES + ug_plan_source(run->graph, node)];
}

/* Where the chunk begins in it. */
char *ug_gpu_run_address(const ug_gpu_run *run, const ug_place *place);

/* Lays out three groups of dimensions one inside the other. Gives the number of elements. */
int64_t ug_gpu_run_arrange(const ug_gpu_run *run, ug_strides *strides, ug_dims slowest,
                           ug_dims middle, ug_dims fastest);
/* Adds slower axes to a walk. A null stands for strides of 0. */
void ug_gpu_run_walk(const ug_gpu_run *run, ug_walk *walk, ug_dims dims, const ug_strides *first,
                     const ug_strides *second, const ug_strides *third);

/* Doubles; or floats, where the arithmetic is float32. */
ug_dtype ug_gpu_run_dtype(const ug_gpu_run *run, int node);
/* Room for that many planes, or for one where there are no errors. */
ug_kept ug_gpu_run_allocate(const ug_gpu_run *run, ug_dtype dtype, int64_t elements, int planes);
/* Gives a task's node its memory, unless it has that from an earlier chunk. */
ug_ending ug_gpu_run_begin_node(const ug_gpu_run *run, const ug_gpu_task *task);

ug_rounding ug_gpu_run_rounding(const ug_gpu_run *run, int node);
ug_digits ug_gpu_run_digits(const ug_gpu_run *run, int node);
bool ug_gpu_run_narrows(const ug_gpu_run *run, int input);

/* `tasks` has a bit for each of the pass's that is wanted. */
void ug_gpu_run_sweep(const ug_gpu_run *run, const ug_pass *pass, uint32_t tasks);
void ug_gpu_run_product(const ug_gpu_run *run, const ug_gpu_task *task);
/* In its place, for a node that stands for a loss: see oracle/graph/shaken.h. */
void ug_gpu_run_fp8_loss(const ug_gpu_run *run, const ug_gpu_task *task);

#endif
