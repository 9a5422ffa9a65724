/* What a sample's fp8 product loses on tensor cores: packs its factors for spread_fp8.h. */
#include "oracle/budget/spread_sample.h"
#include "oracle/gpu/run.h"
#include "oracle/gpu/spread.h"
#include "oracle/gpu/tensors.h"
#include "oracle/graph/codes.h"

static const ug_gpu_kernel pack = {ug_gpu_reductions, "pack"}, lose = {ug_spread_files, "lose"};

/* Queues the kernel amid other work. */
typedef struct launcher {
    ug_spread_backend backend;
    ug_gpu *gpu;
} launcher;

static bool launch(ug_spread_backend *backend, const ug_fp8_product *p, ug_error *error)
{
    (void)error;
    ug_gpu_call(((launcher *)backend)->gpu, &lose, p->batch * p->rows * p->columns, p);
    return true;
}

static double *packed(const ug_gpu_run *run, int node, ug_dims slowest, ug_dims middle,
                      ug_dims fastest)
{
    int source = ug_plan_source(run->graph, node);
    const ug_place *from = ug_gpu_run_node(run, source);
    ug_packing packing = {.from = from->memory,
                          .input = run->graph->nodes[source].primitive == UG_INPUT};
    packing.from.data = ug_gpu_run_address(run, from);
    const ug_dims order[] = {fastest, middle, slowest};
    for (int i = 0; i < UG_COUNT(order); i++)
        ug_gpu_run_walk(run, &packing.walk, order[i], &from->strides, NULL, NULL);
    packing.to = ug_gpu_run_allocate(run, UG_FP64, packing.walk.count, 1);
    ug_gpu_call(run->gpu, &pack, packing.walk.count, &packing);
    return (double *)packing.to.data;
}

static double *ones(ug_gpu *gpu, int64_t count)
{
    const double one = 1;
    double *memory = ug_gpu_allocate(gpu, (count + 1) * sizeof *memory);
    if (!memory)
        return NULL;
    ug_gpu_put(gpu, memory + count, &one, sizeof one);
    ug_gpu_copy(gpu, &(ug_tensor){memory, UG_FP64, 1, {count}, {1}},
                &(ug_tensor){memory + count, UG_FP64, 1, {count}, {0}});
    return memory;
}

void ug_gpu_run_fp8_loss(const ug_gpu_run *run, const ug_gpu_task *task)
{
    const ug_node_info *nodes = run->graph->nodes, *node = &nodes[task->node];
    ug_dims a = nodes[node->operands[0]].dims, b = nodes[node->operands[1]].dims;
    ug_dims batch = a & b & ~node->over;
    const ug_sample *sample = run->request->sample;
    ug_fp8_product p = {.batch = ug_gpu_run_elements(run, batch),
                        .rows = ug_gpu_run_elements(run, a & ~b),
                        .terms = ug_gpu_run_elements(run, node->over),
                        .columns = ug_gpu_run_elements(run, b & ~a),
                        .loss = (double *)ug_gpu_run_begin_node(run, task).to.data};
    int64_t count =
        ug_gpu_run_arrange(run, &ug_gpu_run_node(run, task->node)->strides, batch, a & ~b, b & ~a);
    ug_gpu_clear(run->gpu, p.loss, count * sizeof *p.loss);
    if (!sample || sample->tier == UG_FUSED)
        return;
    int64_t groups = (p.terms + UG_FP8_GROUP - 1) / UG_FP8_GROUP;
    double *left = packed(run, node->operands[0], batch, a & ~b, node->over);
    double *right = packed(run, node->operands[1], batch, node->over, b & ~a);
    double *scales = ones(run->gpu, p.batch * groups * UG_MAX(p.rows, p.columns));
    p.least_left = ug_least_normal_fp8(run->graph, node->operands[0]);
    p.least_right = ug_least_normal_fp8(run->graph, node->operands[1]);
    p.left = left;
    p.right = right;
    p.of_left = p.of_right = scales;
    launcher queue = {{.lose = launch}, run->gpu};
    ug_sample_fp8_loss(&queue.backend, sample, &p, UG_UNREAD);
    ug_gpu_release(run->gpu, left);
    ug_gpu_release(run->gpu, right);
    ug_gpu_release(run->gpu, scales);
}
