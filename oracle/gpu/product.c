/* Matrix products through cuBLAS; their errors are two more, as in ../dot.c. An operand is packed
 * as three planes: its values, and its factor in each of those. Without errors, one that is a
 * matrix of the right dtype already is read where it lies. */
#include "oracle/gpu/run.h"

#include <limits.h>

static const ug_gpu_kernel pack = {ug_gpu_reductions, "pack"},
                           finish_product = {ug_gpu_reductions, "finish_product"};

/* A batch of matrices with a line for each position of `own`, and a term for each of the sum's. */
typedef struct operand {
    ug_dims own;
    ug_kept memory;
    bool packed, terms_adjacent;
    int64_t lines, leading, batch_stride;
} operand;

typedef struct product {
    const ug_gpu_run *run;
    const ug_node_info *node;
    ug_dims batch;
    ug_dtype dtype;
    int64_t members, terms;
} product;

/* The stride of a group taken as one axis: 0 for one element, and -1 if there is none. */
static int64_t stride_of(const ug_gpu_run *run, const ug_strides *strides, ug_dims group)
{
    ug_walk walk;
    walk.count = walk.rank = 0;
    ug_gpu_run_walk(run, &walk, group, strides, NULL, NULL);
    return walk.rank == 0 ? 0 : walk.rank == 1 ? walk.strides[0][0] : -1;
}

/* Whether cuBLAS can read it with those strides. */
static bool describe(const product *p, operand *o, const ug_strides *strides)
{
    int64_t line = stride_of(p->run, strides, o->own);
    int64_t term = stride_of(p->run, strides, p->node->over);
    o->batch_stride = stride_of(p->run, strides, p->batch);
    o->terms_adjacent = term == 1 || (p->terms == 1 && line != 1);
    int64_t length = o->terms_adjacent ? p->terms : o->lines;
    int64_t count = o->terms_adjacent ? o->lines : p->terms;
    o->leading = count == 1 ? length : o->terms_adjacent ? line : term;
    return (o->terms_adjacent || line == 1 || o->lines == 1) && o->leading >= length &&
           o->leading <= INT_MAX && o->batch_stride >= 0;
}

static int64_t least_stride(const ug_gpu_run *run, const ug_strides *strides, ug_dims group)
{
    int64_t least = INT64_MAX;
    UG_EACH_BIT (dim, group)
        if (run->extents[dim] > 1 && strides->along[dim] > 0)
            least = UG_MIN(least, strides->along[dim]);
    return least;
}

static operand prepare(const product *p, int which)
{
    const ug_gpu_run *run = p->run;
    const ug_problem *problem = run->problem;
    int source = ug_plan_source(run->graph, p->node->operands[which]);
    const ug_place *from = ug_gpu_run_node(run, source);
    ug_dims over = p->node->over;
    operand o = {.own = run->graph->nodes[p->node->operands[which]].dims & ~p->batch & ~over,
                 .memory = from->memory};
    o.memory.data = ug_gpu_run_address(run, from);
    o.lines = ug_gpu_run_elements(run, o.own);
    if (!run->errors && o.memory.dtype == p->dtype && describe(p, &o, &from->strides))
        return o;

    ug_packing packing = {.from = o.memory,
                          .input = run->graph->nodes[source].primitive == UG_INPUT,
                          .second = which == 1};
    if (run->errors) {
        double terms = ug_dims_elements(over, problem->sizes) * ug_multiplicity(run->problem, over);
        packing.growth =
            ug_tier_dot_growth(run->request->tier, problem->dtype, run->graph, p->node, terms);
        packing.flush_limit = run->flush_limit;
    }
    if (packing.input && ug_gpu_run_narrows(run, source))
        packing.narrowing = ug_gpu_run_rounding(run, source);
    if (!packing.input && run->request->mode == UG_OVERFLOWS)
        packing.range = ug_node_range(problem->dtype, &run->graph->nodes[source]);

    /* Neighbours stay neighbours. */
    bool by_terms =
        least_stride(run, &from->strides, over) <= least_stride(run, &from->strides, o.own);
    const ug_dims order[] = {by_terms ? over : o.own, by_terms ? o.own : over, p->batch};
    for (int i = 0; i < UG_COUNT(order); i++)
        ug_gpu_run_walk(run, &packing.walk, order[i], &from->strides, NULL, NULL);
    ug_strides strides;
    int64_t count = ug_gpu_run_arrange(run, &strides, order[2], order[1], order[0]);
    o.memory = packing.to = ug_gpu_run_allocate(run, p->dtype, count, 3);
    o.packed = true;
    if (!describe(p, &o, &strides) || o.lines > INT_MAX || p->terms > INT_MAX)
        ug_gpu_fail(run->gpu, "a matrix is too large for cuBLAS");
    ug_gpu_call(run->gpu, &pack, count, &packing);
    return o;
}

static const char *address_of(const operand *o, int plane, int64_t term)
{
    int64_t at = plane * o->memory.plane + term * (o->terms_adjacent ? 1 : o->leading);
    return o->memory.data + at * ug_dtypes[o->memory.dtype].bytes;
}

/* `to` is (members, slow lines, fast lines); cuBLAS counts in columns, so the fast one is its
 * first.
 */
static void multiply(const product *p, const operand *slow, const operand *fast, int plane,
                     int64_t first, int64_t end, char *to, bool adds)
{
    static const float floats[] = {0, 1};
    static const double doubles[] = {0, 1};
    ug_gpu *gpu = p->run->gpu;
    void *blas = ug_gpu_blas(gpu);
    if (gpu->failed || first == end)
        return;
    bool single = p->dtype == UG_FP32;
    int type = single ? UG_CUBLAS_FLOATS : UG_CUBLAS_DOUBLES;
    int status = gpu->cublas.cublasGemmStridedBatchedEx(
        blas, fast->terms_adjacent, !slow->terms_adjacent, (int)fast->lines, (int)slow->lines,
        (int)(end - first), single ? (const void *)&floats[1] : &doubles[1],
        address_of(fast, plane, first), type, (int)fast->leading, fast->batch_stride,
        address_of(slow, plane, first), type, (int)slow->leading, slow->batch_stride,
        single ? (const void *)&floats[adds] : &doubles[adds], to, type, (int)fast->lines,
        slow->lines * fast->lines, (int)p->members, single ? UG_CUBLAS_32F_PEDANTIC : UG_CUBLAS_64F,
        UG_CUBLAS_ANY_ALGORITHM);
    if (status)
        ug_gpu_fail(gpu, "cuBLAS failed with status %d", status);
}

void ug_gpu_run_product(const ug_gpu_run *run, const ug_gpu_task *task)
{
    const ug_node_info *nodes = run->graph->nodes, *node = &nodes[task->node];
    ug_dims batch = nodes[node->operands[0]].dims & nodes[node->operands[1]].dims & ~node->over;
    const product p = {run,
                       node,
                       batch,
                       ug_gpu_run_dtype(run, task->node),
                       ug_gpu_run_elements(run, batch),
                       ug_gpu_run_elements(run, node->over)};
    if (p.members > INT_MAX)
        ug_gpu_fail(run->gpu, "a batch is too large for cuBLAS");
    const operand both[] = {prepare(&p, 0), prepare(&p, 1)};
    const operand *slow = &both[both[0].own > both[1].own], *fast = &both[slow == both];
    ug_finishing f = {.ending = ug_gpu_run_begin_node(run, task)};
    f.count = ug_gpu_run_arrange(run, &ug_gpu_run_node(run, task->node)->strides, batch, slow->own,
                                 fast->own);

    const ug_ending *e = &f.ending;
    int64_t half = run->request->in_order ? (p.terms + 1) / 2 : p.terms; /* another order of sums */
    multiply(&p, slow, fast, 0, 0, half, e->to.data, e->resumes);
    multiply(&p, slow, fast, 0, half, p.terms, e->to.data, true);
    for (int plane = 1; plane < 3 && run->errors && !run->gpu->failed; plane++)
        multiply(&p, slow, fast, plane, 0, p.terms, e->to.data + e->to.plane * sizeof(double),
                 e->resumes || plane == 2);
    if (e->last && (run->errors || e->digits > UG_FP32_DIGITS || e->repeats > 1))
        ug_gpu_call(run->gpu, &finish_product, f.count, &f);
    for (int i = 0; i < 2; i++)
        ug_gpu_release(run->gpu, both[i].packed ? both[i].memory.data : NULL);
}
