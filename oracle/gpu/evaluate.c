/* Decides which tasks run when, and when their memory is given back.
 *
 * An evaluation that would take too much memory is cut into chunks along one dimension. Nodes that
 * have that dimension then exist for one chunk at a time. The evaluation goes in rounds: each makes
 * whatever can be made next, and recomputes those nodes as it needs them. */
#include "oracle/gpu/evaluate.h"

#include <stdlib.h>

typedef struct progress {
    bool wanted, done;
    bool ready, chosen; /* in this round */
    int readers;        /* in this chunk, that have yet to run */
} progress;

static ug_dims dims_of(const ug_gpu_run *run, const ug_gpu_task *task)
{
    return run->graph->nodes[task->node].dims;
}

/* Whether it makes a node that is given back after its last reader. */
static bool is_passing(const ug_gpu_run *run, const ug_gpu_task *task)
{
    return task->result < 0 && (!run->cut || (dims_of(run, task) & run->cut));
}

static void release_node(const ug_gpu_run *run, const ug_gpu_task *task)
{
    ug_place *place = ug_gpu_run_node(run, task->node);
    ug_gpu_release(run->gpu, place->memory.data);
    place->memory.data = NULL;
}

static void count_readers(const ug_gpu_run *run, progress *tasks, int reader, int change)
{
    const ug_gpu_plan *program = run->program;
    const ug_gpu_task *task = &program->tasks[reader];
    for (int i = task->first_read; i < task->first_read + task->n_reads; i++) {
        const ug_gpu_task *maker = &program->tasks[program->reads[i]];
        if (!(tasks[program->reads[i]].readers += change) && is_passing(run, maker))
            release_node(run, maker);
    }
}

static void run_chosen(const ug_gpu_run *run, progress *tasks)
{
    const ug_gpu_plan *program = run->program;
    for (int t = 0; t < program->n_tasks; t++)
        if (tasks[t].chosen)
            count_readers(run, tasks, t, 1);
    for (int p = 0; p < program->n_passes && !run->gpu->failed; p++) {
        const ug_pass *pass = &program->passes[p];
        uint32_t chosen = 0;
        for (int t = 0; t < pass->n_tasks; t++)
            chosen |= tasks[pass->first_task + t].chosen ? UG_BIT(t) : 0;
        if (chosen && pass->function)
            ug_gpu_run_sweep(run, pass, chosen);
        else if (chosen && run->graph->nodes[program->tasks[pass->first_task].node].number != 0)
            ug_gpu_run_fp8_loss(run, &program->tasks[pass->first_task]);
        else if (chosen)
            ug_gpu_run_product(run, &program->tasks[pass->first_task]);
        UG_EACH_BIT (t, chosen)
            count_readers(run, tasks, pass->first_task + t, -1);
    }
}

/* Chooses the tasks that can run now, among those that sweep the cut dimension or those that do
 * not. False if there is none. */
static bool choose_round(const ug_gpu_run *run, progress *tasks, bool chunked)
{
    const ug_gpu_plan *program = run->program;
    bool any = false;
    for (int t = 0; t < program->n_tasks; t++) {
        const ug_gpu_task *task = &program->tasks[t];
        bool ready =
            tasks[t].wanted && !tasks[t].done && chunked == ((task->swept & run->cut) != 0);
        for (int i = task->first_read; i < task->first_read + task->n_reads; i++) {
            int maker = program->reads[i];
            /* A sum over the chunks is there only after the round. */
            bool in_time = !chunked || is_passing(run, &program->tasks[maker]);
            ready &= tasks[maker].done || (tasks[maker].ready && in_time);
        }
        tasks[t].ready = ready;
        tasks[t].chosen = ready && !is_passing(run, task);
        any |= tasks[t].chosen;
    }
    for (int t = program->n_tasks - 1; t >= 0; t--) {
        const ug_gpu_task *task = &program->tasks[t];
        for (int i = task->first_read; tasks[t].chosen && i < task->first_read + task->n_reads; i++)
            tasks[program->reads[i]].chosen = !tasks[program->reads[i]].done;
    }
    return any;
}

static bool run_round(ug_gpu_run *run, progress *tasks, bool chunked, int64_t extent)
{
    if (run->gpu->failed || !choose_round(run, tasks, chunked))
        return false;
    if (chunked) {
        int dim = __builtin_ctz(run->cut);
        for (int64_t size = run->problem->sizes[dim]; run->origin < size; run->origin += extent) {
            run->extents[dim] = UG_MIN(extent, size - run->origin);
            run_chosen(run, tasks);
        }
        run->origin = 0;
    } else {
        run_chosen(run, tasks);
    }
    for (int t = 0; t < run->program->n_tasks; t++)
        tasks[t].done |= tasks[t].chosen && !is_passing(run, &run->program->tasks[t]);
    return true;
}

/* Adds the bytes of those planes to those that have the dimension, or to the others. */
static void add_bytes(const ug_gpu_run *run, ug_dims dims, int planes, int dim, double *bytes)
{
    bytes[UG_HAS(dims, dim)] += planes * 8 * ug_dims_elements(dims, run->problem->sizes);
}

/* At most, since nodes do not all live at once. */
static void estimate(const ug_gpu_run *run, const progress *tasks, int dim, double *bytes)
{
    const ug_node_info *nodes = run->graph->nodes;
    for (int t = 0; t < run->program->n_tasks; t++) {
        const ug_gpu_task *task = &run->program->tasks[t];
        const ug_node_info *node = &nodes[task->node];
        if (!tasks[t].wanted || task->result >= 0)
            continue;
        add_bytes(run, node->dims, 2, dim, bytes);
        if (node->primitive == UG_SCATTER)
            add_bytes(run, task->swept, 2, dim, bytes);
        for (int i = 0; i < 2 && node->primitive == UG_DOT; i++)
            add_bytes(run, nodes[node->operands[i]].dims, 3, dim, bytes);
    }
}

/* A node must be whole along a dimension in which it is gathered from or scattered to, and so must
 * the sum of an fp8 product for its loss. */
static ug_dims cuttable(const ug_graph *graph)
{
    ug_dims dims = UG_BIT(graph->n_dims) - 1;
    for (const ug_node_info *node = graph->nodes; node < graph->nodes + graph->n_nodes; node++) {
        bool from_input =
            node->primitive == UG_GATHER &&
            graph->nodes[ug_plan_source(graph, node->operands[0])].primitive == UG_INPUT;
        bool loses = node->primitive == UG_DOT && node->number != 0;
        if (loses || node->primitive == UG_SCATTER || (node->primitive == UG_GATHER && !from_input))
            dims &= ~node->over;
    }
    return dims;
}

/* Sets `cut` to the dimension that saves the most, if any must be, and gives the chunks' extent. */
static int64_t choose_cut(ug_gpu_run *run, const progress *tasks)
{
    double allowed = run->gpu->chunk_bytes, whole[2] = {0};
    int64_t extent = 0;
    estimate(run, tasks, 0, whole);
    double least = whole[0] + whole[1];
    if (!(run->errors || run->request->noises) || least <= allowed)
        return 0;
    UG_EACH_BIT (dim, cuttable(run->graph)) {
        double bytes[2] = {0};
        estimate(run, tasks, dim, bytes);
        int64_t size = run->problem->sizes[dim];
        int64_t chunks = UG_MIN(size, (int64_t)(bytes[1] / allowed) + 1);
        if (bytes[0] + bytes[1] / (double)chunks >= least || chunks == 1)
            continue;
        least = bytes[0] + bytes[1] / (double)chunks;
        run->cut = UG_BIT(dim);
        extent = (size + chunks - 1) / chunks;
    }
    /* cuBLAS is fastest in whole tiles. */
    return extent > UG_GPU_BLOCK ? extent / UG_GPU_BLOCK * UG_GPU_BLOCK : extent;
}

static void place_tensor(const ug_gpu_run *run, ug_place *place, const ug_port *port,
                         const ug_tensor *tensor)
{
    if (run->errors && tensor->dtype == UG_FP64)
        ug_gpu_fail(run->gpu, "%s is float64, which is judged only on the CPU", port->name);
    ug_view view;
    ug_view_of_port(&view, port, tensor);
    *place = (ug_place){{view.data, 0, view.dtype}, view.strides, ug_dtypes[view.dtype].bytes};
}

static void place_given(const ug_gpu_run *run)
{
    const ug_graph *graph = run->graph;
    for (int n = 0; n < graph->n_nodes; n++) {
        int i = graph->nodes[n].primitive == UG_INPUT ? (int)graph->nodes[n].number : -1;
        if (i >= 0 && run->problem->tensors[i].data)
            place_tensor(run, ug_gpu_run_node(run, n), &graph->tensors[i],
                         &run->problem->tensors[i]);
    }
    UG_EACH_BIT (r, run->request->results) {
        ug_place *excuses = &run->places[UG_PLACE_EXCUSES + r];
        place_tensor(run, &run->places[r], &graph->results[r], &run->request->tensors[r]);
        excuses->memory.data = run->request->excuses[r];
        excuses->element_bytes = 1;
        ug_gpu_run_arrange(run, &excuses->strides, 0, 0, graph->results[r].dims);
    }
}

void ug_gpu_evaluate(ug_gpu *gpu, const ug_problem *problem, const ug_gpu_request *request)
{
    ug_gpu_request own = *request;
    own.tier = ug_rounding_tier(request->mode, request->tier);
    ug_gpu_run run = {
        .gpu = gpu, .problem = problem, .graph = problem->plan->graph, .request = &own};
    run.flush_limit = ug_tier_flush_limit(request->tier, problem->dtype);
    run.errors = request->mode == UG_BUDGETS || request->mode == UG_OVERFLOWS;
    run.program = ug_gpu_program(gpu, problem->plan, run.errors ? request->mode : UG_VALUES);
    if (!run.program)
        return;
    int n_tasks = run.program->n_tasks;
    run.places = calloc(UG_PLACE_NODES + run.graph->n_nodes, sizeof *run.places);
    progress *tasks = calloc(n_tasks, sizeof *tasks);
    if (run.places && tasks) {
        for (int dim = 0; dim < run.graph->n_dims; dim++)
            if ((run.extents[dim] = problem->sizes[dim]) > INT32_MAX)
                ug_gpu_fail(gpu, "%s needs more than 31 bits", run.graph->dims[dim].name);
        for (int t = 0; t < n_tasks; t++)
            tasks[t].wanted = (run.program->tasks[t].serves & request->results) != 0;
        place_given(&run);
        int64_t extent = choose_cut(&run, tasks);
        for (bool more = true; more;) {
            more = run_round(&run, tasks, false, 0);
            more = run.cut && (run_round(&run, tasks, true, extent) || more);
        }
        for (int t = 0; t < n_tasks; t++)
            if (run.program->tasks[t].result < 0)
                release_node(&run, &run.program->tasks[t]);
    } else {
        ug_gpu_fail(gpu, "the host is out of memory");
    }
    free(run.places);
    free(tasks);
}
