/* Scores on the device, tier by tier. */
#include "oracle/gpu/judge.h"

#include "oracle/gpu/evaluate.h"
#include "oracle/gpu/shaker.h"

#include <string.h>

typedef struct judging {
    ug_scorer scorer;
    ug_gpu *gpu;
    const ug_problem *problem;
    ug_gpu_request request;
} judging;

static void evaluate(judging *j, ug_mode mode, ug_tier tier, ug_set results)
{
    j->request.mode = mode;
    j->request.tier = tier;
    j->request.results = ug_result_bits(j->problem->plan->graph, results);
    ug_gpu_evaluate(j->gpu, j->problem, &j->request);
}

static bool score(ug_scorer *scorer, ug_tier tier, ug_set results, ug_scores *scores,
                  ug_error *error)
{
    judging *j = (judging *)scorer;
    ug_scores all[UG_FEW_TENSORS] = {0};
    ug_gpu_begin(j->gpu);
    j->request.scores = ug_gpu_allocate(j->gpu, sizeof all);
    ug_gpu_clear(j->gpu, j->request.scores, sizeof all);
    evaluate(j, UG_BUDGETS, tier, results);
    ug_gpu_get(j->gpu, all, j->request.scores,
               ug_graph_ports(j->problem->plan->graph) * sizeof *all);
    ug_gpu_release(j->gpu, j->request.scores);
    UG_EACH_IN (r, results)
        scores[r] = all[r];
    return ug_gpu_end(j->gpu, error);
}

static bool excuse(ug_scorer *scorer, ug_tier tier, ug_set results, ug_error *error)
{
    judging *j = (judging *)scorer;
    ug_gpu_begin(j->gpu);
    UG_EACH_IN (r, results)
        if (!j->request.excuses[r])
            j->request.excuses[r] =
                ug_gpu_allocate(j->gpu, ug_tensor_elements(&j->request.tensors[r]));
    evaluate(j, UG_OVERFLOWS, tier, results);
    return ug_gpu_end(j->gpu, error);
}

bool ug_gpu_judge(ug_gpu *gpu, const ug_problem *problem, const ug_tensor *got, ug_set results,
                  ug_verdict *verdicts, ug_error *error)
{
    ug_gpu_shaker device = ug_shaker_on_gpu(gpu);
    judging j = {{score, excuse, &device.shaker}, gpu, problem, {.tensors = got}};
    bool ok = ug_award(&j.scorer, problem, got, results, verdicts, error);
    UG_EACH_IN (r, results)
        ug_gpu_release(gpu, j.request.excuses[r]);
    ug_gpu_shaker_free(&device);
    return ok;
}

/* The tensors that those results depend on. */
static uint32_t tensors_for(const ug_plan *plan, ug_set results)
{
    const ug_graph *graph = plan->graph;
    bool needed[graph->n_nodes];
    memset(needed, 0, sizeof needed);
    uint32_t tensors = 0;
    UG_EACH_IN (r, results)
        needed[graph->results[r].node] = true;
    for (int n = graph->n_nodes - 1; n >= 0; n--) {
        const ug_node_info *node = &graph->nodes[n];
        const ug_primitive_info *primitive = &ug_primitives[node->primitive];
        for (int i = 0; needed[n] && i < (primitive->form == UG_ALIAS ? 1 : primitive->operands);
             i++)
            needed[node->operands[i]] = true;
        if (needed[n] && node->primitive == UG_INPUT)
            tensors |= UG_BIT((int)node->number);
    }
    return tensors;
}

static ug_tensor upload(ug_gpu *gpu, ug_tensor tensor)
{
    size_t bytes = (size_t)ug_tensor_span(&tensor) * ug_dtypes[tensor.dtype].bytes;
    void *there = ug_gpu_allocate(gpu, bytes);
    ug_gpu_put(gpu, there, tensor.data, bytes);
    tensor.data = there;
    return tensor;
}

bool ug_gpu_judge_host(ug_gpu *gpu, const ug_problem *problem, const ug_tensor *got, ug_set results,
                       ug_verdict *verdicts, ug_error *error)
{
    ug_tensor tensors[UG_FEW_TENSORS] = {0}, copies[UG_FEW_TENSORS] = {0};
    ug_problem there = *problem;
    there.tensors = tensors;
    ug_gpu_begin(gpu);
    UG_EACH_BIT (i, tensors_for(problem->plan, results))
        tensors[i] = upload(gpu, problem->tensors[i]);
    UG_EACH_IN (r, results)
        copies[r] = upload(gpu, got[r]);
    bool ok = ug_gpu_end(gpu, error) && ug_gpu_judge(gpu, &there, copies, results, verdicts, error);
    for (int i = 0; i < UG_FEW_TENSORS; i++) {
        ug_gpu_release(gpu, tensors[i].data);
        ug_gpu_release(gpu, copies[i].data);
    }
    return ok;
}
