/* Launches a pass, and then the kernels that end its sums, scatters and scores. */
#include "oracle/gpu/run.h"

#include "oracle/budget/spread_noise.h"

enum { WARP = 32 };

static const ug_gpu_kernel combine = {ug_gpu_reductions, "combine"},
                           find_ends = {ug_gpu_reductions, "find_ends"},
                           chain = {ug_gpu_reductions, "chain"},
                           scatter = {ug_gpu_reductions, "scatter"},
                           fold = {ug_gpu_reductions, "fold"};

static double number_of(const ug_gpu_run *run, ug_word_kind kind, int node)
{
    const ug_node_info *info = &run->graph->nodes[node];
    const ug_problem *problem = run->problem;
    switch (kind) {
    case UG_WORD_NUMBER:
        return info->primitive == UG_SIZE ? ug_dims_elements(info->over, problem->sizes) *
                                                ug_multiplicity(run->problem, info->over)
                                          : info->number;
    case UG_WORD_RELATIVE:
        return ug_gpu_run_rounding(run, node).relative;
    case UG_WORD_UNDERFLOW:
        return ug_gpu_run_rounding(run, node).underflow;
    case UG_WORD_OWN:
        return ug_gpu_run_rounding(run, node).own;
    case UG_WORD_FLOOR:
        return ug_gpu_run_rounding(run, node).floor;
    case UG_WORD_NARROWS:
        return ug_gpu_run_narrows(run, node);
    default:
        return ug_node_range(problem->dtype, info);
    }
}

static ug_word small(const ug_gpu_run *run, int64_t number)
{
    if (number > INT32_MAX)
        ug_gpu_fail(run->gpu, "a size or a stride needs more than 31 bits");
    return (ug_word){.small = (uint32_t)number};
}

static int64_t stride_in_bytes(const ug_gpu_run *run, const ug_place *place, int dim)
{
    int bytes = place->element_bytes ? place->element_bytes : ug_dtypes[place->memory.dtype].bytes;
    return run->problem->sizes[dim] > 1 ? place->strides.along[dim] * bytes : 0;
}

static ug_word word_of(const ug_gpu_run *run, ug_word_info word)
{
    const ug_place *place = &run->places[word.kind >= UG_WORD_DATA ? word.subject : 0];
    bool along_cut = word.dim >= 0 && UG_HAS(run->cut, word.dim);
    switch (word.kind) {
    case UG_WORD_EXTENT:
        return small(run, run->extents[word.dim]);
    case UG_WORD_MAGIC:
        return (ug_word){.large = ug_divisor_of(run->extents[word.dim]).magic};
    case UG_WORD_ORIGIN:
        return small(run, along_cut ? run->origin : 0);
    case UG_WORD_SIZE:
        return (ug_word){.real = (double)run->problem->sizes[word.dim]};
    case UG_WORD_DIGITS:
        return (ug_word){.small = ug_gpu_run_digits(run, word.subject)};
    case UG_WORD_NOISE:
        return (ug_word){.address = (char *)(run->request->noises +
                                             (int)run->graph->nodes[word.subject].number)};
    case UG_WORD_DATA:
        return (ug_word){.address =
                             along_cut ? place->memory.data : ug_gpu_run_address(run, place)};
    case UG_WORD_STRIDE:
        return small(run, stride_in_bytes(run, place, word.dim));
    case UG_WORD_DTYPE:
        return (ug_word){.small = place->memory.dtype};
    case UG_WORD_PLANE:
        return (ug_word){.large = place->memory.plane};
    case UG_WORD_ROUNDOFF:
        return (ug_word){.real = ug_dtypes[place->memory.dtype].roundoff};
    case UG_WORD_SMALLEST:
        return (ug_word){.real = ug_dtypes[place->memory.dtype].underflow};
    case UG_WORD_LARGEST:
        return (ug_word){.real = ug_dtypes[place->memory.dtype].largest};
    default:
        return (ug_word){.real = number_of(run, word.kind, word.subject)};
    }
}

/* What a task makes, as a primitive: UG_INPUT stands for a result. */
static ug_primitive kind_of(const ug_gpu_run *run, const ug_gpu_task *task)
{
    return task->result >= 0 ? UG_INPUT : run->graph->nodes[task->node].primitive;
}

static ug_sweep share_out(const ug_gpu_run *run, const ug_pass *pass, uint32_t tasks)
{
    int64_t outputs = ug_gpu_run_elements(run, pass->dims & ~pass->inner);
    int64_t terms = ug_gpu_run_elements(run, pass->inner);
    int64_t parts = UG_MAX(run->gpu->threads / outputs, 1);
    bool parts_fastest = ug_pass_parts_fastest(pass);
    parts = parts_fastest ? UG_ROUND_UP(parts, WARP) : parts;
    UG_EACH_BIT (t, tasks) {
        ug_primitive kind = kind_of(run, &run->program->tasks[pass->first_task + t]);
        if (kind == UG_SUM && run->request->in_order) {
            parts = terms;
            break;
        }
        if (kind == UG_SUM || kind == UG_PEAK) /* one block combines an output's parts */
            parts = UG_MIN(parts, UG_GPU_BLOCK * UG_GPU_BLOCK / 2);
    }
    parts = UG_MIN(parts, terms);
    return (ug_sweep){tasks,
                      run->request->results,
                      small(run, outputs * parts).small,
                      small(run, terms).small,
                      (uint32_t)parts,
                      run->request->mode == UG_SIMULATED,
                      ug_divisor_of(parts_fastest ? parts : outputs)};
}

/* A scatter's dimensions: those that it keeps, and those that it adds along; of each, those that
 * its index has, and the others. */
typedef struct groups {
    ug_dims rows, kept, positions, others;
} groups;

static groups groups_of(const ug_gpu_run *run, const ug_gpu_task *task)
{
    const ug_node_info *nodes = run->graph->nodes, *node = &nodes[task->node];
    ug_dims index = nodes[ug_plan_source(run->graph, node->operands[1])].dims;
    ug_dims added = task->swept & ~node->keeps;
    return (groups){node->keeps & index, node->keeps, added & index, added & ~index};
}

static void prepare_scatter(const ug_gpu_run *run, const ug_gpu_task *task, ug_place *terms,
                            ug_place *indices)
{
    groups g = groups_of(run, task);
    int64_t count = g.kept > (g.positions | g.others)
                        ? ug_gpu_run_arrange(run, &terms->strides, g.others, g.positions, g.kept)
                        : ug_gpu_run_arrange(run, &terms->strides, g.kept, g.others, g.positions);
    terms->memory = ug_gpu_run_allocate(run, ug_gpu_run_dtype(run, task->node), count, 2);
    count = ug_gpu_run_arrange(run, &indices->strides, 0, g.rows, g.positions);
    indices->memory = ug_gpu_run_allocate(run, UG_FP64, count, 2);
}

/* Of a group that lies together. */
static int64_t step_of(const ug_place *place, ug_dims group)
{
    return group ? place->strides.along[31 - __builtin_clz(group)] : 0;
}

static void end_scatter(const ug_gpu_run *run, const ug_gpu_task *task, const ug_place *terms,
                        const ug_place *indices)
{
    const ug_node_info *node = &run->graph->nodes[task->node];
    int over = __builtin_ctz(node->over);
    groups g = groups_of(run, task);
    ug_strides first_term = terms->strides, row, target = {0};
    first_term.along[over] = 0;
    target.along[over] = 1;
    ug_scattering s = {.terms = terms->memory,
                       .indices = indices->memory,
                       .rows = ug_gpu_run_arrange(run, &row, 0, 0, g.rows),
                       .targets = run->extents[over],
                       .length = ug_divisor_of(ug_gpu_run_elements(run, g.positions)),
                       .step = step_of(terms, g.positions),
                       .others = ug_gpu_run_elements(run, g.others),
                       .others_step = step_of(terms, g.others),
                       .ending = ug_gpu_run_begin_node(run, task)};
    ug_gpu_run_walk(run, &s.outputs, node->dims, &first_term, &row, &target);
    if (s.length.size > INT32_MAX)
        ug_gpu_fail(run->gpu, "a scatter has too many terms");

    int64_t ends = s.rows * s.targets, links = s.rows * s.length.size;
    s.first = ug_gpu_allocate(run->gpu, (2 * ends + links) * sizeof *s.first);
    if (!s.first)
        return;
    s.last = s.first + ends;
    s.next = s.last + ends;
    ug_gpu_clear(run->gpu, s.first, 2 * ends * sizeof *s.first);
    ug_gpu_call(run->gpu, &find_ends, links, &s);
    ug_gpu_call(run->gpu, &chain, links, &s);
    ug_gpu_call(run->gpu, &scatter, s.outputs.count, &s);
    ug_gpu_release(run->gpu, s.first);
}

static void end_sum(const ug_gpu_run *run, const ug_pass *pass, const ug_sweep *s,
                    const ug_gpu_task *task, ug_kept parts)
{
    ug_combining c = {.from = parts,
                      .outputs = s->threads / s->parts,
                      .parts = s->parts,
                      .lanes = 1,
                      .parts_fastest = ug_pass_parts_fastest(pass),
                      .peak = kind_of(run, task) == UG_PEAK,
                      .ending = ug_gpu_run_begin_node(run, task)};
    while ((c.peak || !run->request->in_order) && c.lanes < UG_GPU_BLOCK && 4 * c.lanes < c.parts)
        c.lanes *= 2;
    ug_gpu_call(run->gpu, &combine, c.outputs * c.lanes, &c);
}

static void prepare(const ug_gpu_run *run, const ug_gpu_task *task, int t, int64_t threads)
{
    ug_place *parts = &run->places[UG_PLACE_PARTS + t];
    ug_primitive kind = kind_of(run, task);
    if (kind == UG_SCATTER)
        prepare_scatter(run, task, parts, &run->places[UG_PLACE_INDICES + t]);
    else if (kind == UG_SUM || kind == UG_PEAK)
        parts->memory = ug_gpu_run_allocate(run, UG_FP64, threads, kind == UG_SUM ? 4 : 1);
    else if (task->result < 0)
        ug_gpu_run_begin_node(run, task);
    else if (run->request->mode == UG_BUDGETS)
        parts->memory.data = ug_gpu_allocate(run->gpu, ug_blocks_for(threads) * sizeof(ug_scores));
}

static void finish(const ug_gpu_run *run, const ug_pass *pass, const ug_sweep *s, int t)
{
    const ug_gpu_task *task = &run->program->tasks[pass->first_task + t];
    ug_place *parts = &run->places[UG_PLACE_PARTS + t];
    ug_place *indices = &run->places[UG_PLACE_INDICES + t];
    ug_primitive kind = kind_of(run, task);
    if (kind == UG_SCATTER) {
        end_scatter(run, task, parts, indices);
    } else if (kind == UG_SUM || kind == UG_PEAK) {
        end_sum(run, pass, s, task, parts->memory);
    } else if (task->result >= 0 && run->request->mode == UG_BUDGETS) {
        ug_folding f = {(const ug_scores *)parts->memory.data, ug_blocks_for(s->threads),
                        run->request->scores + task->result};
        ug_gpu_call(run->gpu, &fold, 1, &f);
    }
    ug_gpu_release(run->gpu, parts->memory.data);
    ug_gpu_release(run->gpu, indices->memory.data);
    parts->memory.data = indices->memory.data = NULL;
}

void ug_gpu_run_sweep(const ug_gpu_run *run, const ug_pass *pass, uint32_t tasks)
{
    struct {
        ug_sweep sweep;
        ug_word words[UG_PASS_WORDS];
    } argument; /* not cleared: the kernel takes as much as it asked for */
    argument.sweep = share_out(run, pass, tasks);
    int64_t threads = argument.sweep.threads;
    if (run->gpu->failed)
        return;
    UG_EACH_BIT (t, tasks)
        prepare(run, &run->program->tasks[pass->first_task + t], t, threads);
    for (int i = 0; i < pass->n_words; i++)
        argument.words[i] = word_of(run, pass->words[i]);
    ug_gpu_launch(run->gpu, pass->function, threads, &argument);
    UG_EACH_BIT (t, tasks)
        finish(run, pass, &argument.sweep, t);
}
