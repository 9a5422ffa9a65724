/* For each stage, for each tile, each instruction. A register may point straight into memory. */
#include "oracle/cpu/plain/elements.h"
#include "oracle/cpu/plain/plain.h"
#include "oracle/cpu/plain/product.h"
#include "oracle/cpu/plain/tiles.h"
#include "oracle/cpu/shake.h"
#include "oracle/graph/codes.h"

typedef struct run {
    const ug_problem *problem;
    const ug_node_info *nodes;
    ug_plain_request request;
    ug_view *inputs, *results, *slots;
    operand *registers;
    real *storage; /* each register's own */
    ug_tile tile;
    uint32_t position; /* of the tile's first element in the sweep, which is row-major */
} run;

static const ug_view *view_of(const run *r, int node)
{
    const ug_plan *plan = r->problem->plan;
    node = ug_plan_source(plan->graph, node);
    return r->nodes[node].primitive == UG_INPUT ? &r->inputs[(int)r->nodes[node].number]
                                                : &r->slots[plan->slot_of[node]];
}

static ug_digits digits_of(const run *r, const ug_node_info *node)
{
    if (r->request.mode != UG_SIMULATED || !ug_primitives[node->primitive].rounds)
        return UG_ALL_DIGITS;
    return ug_tier_digits(r->request.tier, r->problem->dtype, node);
}

static real *storage_of(const run *r, int index)
{
    return r->storage + (ptrdiff_t)index * REGISTER;
}

/* It lies in the spare vector, where a step that works in place does not write. */
static operand uniform(real *storage, real value)
{
    store(storage + TILE, splat(value));
    return (operand){storage + TILE, 0};
}

/* A register with every element of the tile in it, and a vector to spare. */
static const real *spelt_out(const run *r, int index)
{
    operand *values = &r->registers[index];
    real *own = storage_of(r, index);
    if (!values->varies) {
        fill(own, *values->at, r->tile.count);
        *values = (operand){own, -1};
    }
    return values->at;
}

static operand load_view(const run *r, const ug_view *from, real *storage)
{
    int64_t at, stride = as_one_run(from, &r->tile, &at);
    if (stride == 0)
        return uniform(storage, element(from, at));
    /* Only where no vector reaches past the end of a row. */
    if (stride == 1 && from->dtype == NATIVE && r->tile.blocks->length % LANES == 0)
        return (operand){(const real *)from->data + at, -1};
    read_tile(storage, from, 0, &r->tile);
    return (operand){storage, -1};
}

static operand load_node(const run *r, int node, real *storage)
{
    const ug_node_info *info = &r->nodes[node];
    switch (info->primitive) {
    case UG_CONSTANT:
        return uniform(storage, rounded(splat((real)info->number), digits_of(r, info))[0]);
    case UG_SIZE:
        return uniform(storage, (real)(ug_dims_elements(info->over, r->problem->sizes) *
                                       ug_multiplicity(r->problem, info->over)));
    case UG_INDEX:
        number_tile(storage, info->over, &r->tile);
        return (operand){storage, -1};
    default:
        return load_view(r, view_of(r, node), storage);
    }
}

static ug_indexed indexed(const run *r, const ug_node_info *node, int memory)
{
    return ug_tile_indexed(&r->tile, view_of(r, memory), r->problem->plan->graph, node,
                           r->problem->sizes);
}

static void compute(const run *r, const ug_instruction *instruction)
{
    const ug_node_info *node = &r->nodes[instruction->node];
    real *out = storage_of(r, instruction->out);
    if (node->primitive == UG_GATHER) {
        ug_indexed from = indexed(r, node, node->operands[0]);
        gather_tile(out, &from, 0, spelt_out(r, instruction->operands[1]), &r->tile);
#ifndef UG_SINGLE
    } else if (node->primitive == UG_SHAKE) {
        ug_shake_tile(r->request.noises, (int)node->number, out,
                      spelt_out(r, instruction->operands[0]),
                      node->operands[1] ? spelt_out(r, instruction->operands[1]) : NULL,
                      r->tile.count, r->position);
#endif
    } else {
        operand in[3];
        for (int i = 0; i < 3; i++)
            in[i] = r->registers[instruction->operands[instruction->operands[i] < 0 ? 0 : i]];
        steps[node->primitive](digits_of(r, node), out, in, r->tile.count);
    }
    r->registers[instruction->out] = (operand){out, -1};
}

/* As `lossy` may add: the running sum has the storage dtype's digits, and float32's range. */
static void add_rounding(const run *r, const ug_instruction *instruction, const real *terms)
{
    ug_node_info node = r->nodes[instruction->node];
    const real *index =
        node.primitive == UG_SCATTER ? spelt_out(r, instruction->operands[1]) : NULL;
    ug_indexed to = index ? indexed(r, &node, instruction->node)
                          : (ug_indexed){.others = *view_of(r, instruction->node)};
    node.precision = node.precision == UG_STORED ? UG_STATISTIC : node.precision;
    int64_t offsets[TILE];
    ug_tile_offsets(&r->tile, &to.others.strides, offsets);
    for (int i = 0; i < r->tile.count; i++) {
        if (index && !is_inside(&to, index[i]))
            continue;
        real *sum =
            (real *)to.others.data + offsets[i] + (index ? (int64_t)index[i] * to.stride : 0);
        *sum = rounded(splat(*sum + terms[i]), digits_of(r, &node))[0];
    }
}

static void reduce(const run *r, const ug_instruction *instruction)
{
    const ug_node_info *node = &r->nodes[instruction->node];
    const real *terms = spelt_out(r, instruction->operands[0]);
    if (node->primitive == UG_PEAK) {
        raise_tile(view_of(r, instruction->node), terms, &r->tile);
    } else if (r->request.tier == UG_LOSSY) {
        add_rounding(r, instruction, terms);
    } else if (node->primitive == UG_SCATTER) {
        ug_indexed to = indexed(r, node, instruction->node);
        scatter_tile(&to, 0, terms, spelt_out(r, instruction->operands[1]), &r->tile);
    } else {
        add_tile(view_of(r, instruction->node), terms, &r->tile, r->request.in_order);
    }
}

static void execute(const run *r, const ug_instruction *instruction)
{
    switch (instruction->action) {
    case UG_LOAD:
        r->registers[instruction->out] =
            load_node(r, instruction->node, storage_of(r, instruction->out));
        break;
    case UG_COMPUTE:
        compute(r, instruction);
        break;
    case UG_ACCUMULATE:
        reduce(r, instruction);
        break;
    case UG_KEEP:
        write_tile(view_of(r, instruction->node), 0, spelt_out(r, instruction->operands[0]),
                   &r->tile);
        break;
    case UG_EMIT:
        if (r->results[instruction->result].data)
            write_tile(&r->results[instruction->result], 0, spelt_out(r, instruction->operands[0]),
                       &r->tile);
        break;
    }
}

static int64_t elements_of(const run *r, ug_dims dims)
{
    return (int64_t)ug_dims_elements(dims, r->problem->sizes);
}

/* Counts each term along `over` as often as it occurs, and rounds the sums. */
static void finish_sums(const run *r, int node, ug_dims over)
{
    real *sums = view_of(r, node)->data, repeats = (real)ug_multiplicity(r->problem, over);
    int64_t count = elements_of(r, r->nodes[node].dims);
    for (int64_t i = 0; repeats != 1 && i < count; i++)
        sums[i] *= repeats;
    round_all(sums, count, digits_of(r, &r->nodes[node]));
}

static void sweep(run *r, const ug_stage *stage)
{
    const ug_instruction *first = r->problem->plan->instructions + stage->first;
    const ug_instruction *end = first + stage->count;
    for (const ug_instruction *i = first; i < end; i++)
        if (i->action == UG_ACCUMULATE && (i->serves & r->request.results))
            fill((real *)view_of(r, i->node)->data,
                 r->nodes[i->node].primitive == UG_PEAK ? -INFINITY : 0,
                 elements_of(r, r->nodes[i->node].dims));
    ug_tile_begin(&r->tile, stage->dims, r->problem->sizes, TILE);
    for (r->position = 0; ug_tile_next(&r->tile); r->position += r->tile.count)
        for (const ug_instruction *i = first; i < end; i++)
            if (i->serves & r->request.results)
                execute(r, i);
    for (const ug_instruction *i = first; i < end; i++)
        if (i->action == UG_ACCUMULATE && (i->serves & r->request.results) &&
            r->nodes[i->node].primitive != UG_PEAK)
            finish_sums(r, i->node, stage->dims & ~r->nodes[i->node].dims);
}

static bool multiply(const run *r, int node, ug_buffer *room)
{
    const ug_node_info *info = &r->nodes[node];
    ug_dims a = r->nodes[info->operands[0]].dims, b = r->nodes[info->operands[1]].dims;
    ug_dims batch = a & b & ~info->over;
    matrix matrices[] = {{*view_of(r, info->operands[0]), batch, a & ~b, info->over, 0, 0},
                         {*view_of(r, info->operands[1]), batch, info->over, b & ~a, 0, 0},
                         {*view_of(r, node), batch, a & ~b, b & ~a, 0, 0}};
#ifndef UG_SINGLE
    if (info->number != 0) {
        const ug_graph *graph = r->problem->plan->graph;
        const double least[] = {ug_least_normal_fp8(graph, info->operands[0]),
                                ug_least_normal_fp8(graph, info->operands[1])};
        return lose_in_fp8(matrices, least, r->problem->sizes, r->request.sample, room);
    }
#endif
    if (!multiply_matrices(matrices, r->problem->sizes, r->request.in_order, room))
        return false;
    finish_sums(r, node, info->over);
    return true;
}

static int64_t room_for(const run *r, const ug_slot *slot)
{
    return slot->serves & r->request.results
               ? UG_ROUND_UP(elements_of(r, slot->dims) + LANES - 1, LANES)
               : 0;
}

/* The workspace holds the slots' views, the registers, their storage, and then the slots. */
static bool lay_out(run *r, ug_buffer *workspace)
{
    const ug_plan *plan = r->problem->plan;
    size_t views = plan->n_slots * sizeof(ug_view);
    size_t head = UG_ROUND_UP(views + plan->n_registers * sizeof(operand), UG_ALIGNMENT);
    size_t reals = (size_t)plan->n_registers * REGISTER;
    for (int i = 0; i < plan->n_slots; i++)
        reals += room_for(r, &plan->slots[i]);
    if (!ug_buffer_reserve(workspace, head + reals * sizeof(real)))
        return false;
    r->slots = (ug_view *)workspace->data;
    r->registers = (operand *)(workspace->data + views);
    r->storage = (real *)(workspace->data + head);
    real *next = storage_of(r, plan->n_registers);
    for (int i = 0; i < plan->n_slots; i++) {
        ug_view_of_dims(&r->slots[i], next, NATIVE, plan->slots[i].dims, r->problem->sizes);
        next += room_for(r, &plan->slots[i]);
    }
    return true;
}

ug_plain UG_ENTRY;

bool UG_ENTRY(const ug_problem *problem, const ug_plain_request *request)
{
    const ug_plan *plan = problem->plan;
    ug_view inputs[ug_graph_ports(plan->graph)], results[ug_graph_ports(plan->graph)];
    run r; /* not cleared: the tile is large */
    r.problem = problem;
    r.nodes = plan->graph->nodes;
    r.request = *request;
    r.inputs = inputs;
    r.results = results;
    for (int i = 0; i < ug_graph_ports(plan->graph); i++) {
        ug_view_of_port(&inputs[i], &plan->graph->tensors[i], &problem->tensors[i]);
        results[i].data = NULL;
        if (ug_result_bit(plan->graph, i) & request->results)
            ug_view_of_port(&results[i], &plan->graph->results[i], &request->to[i]);
    }
    if (!lay_out(&r, request->workspace))
        return false;
    for (const ug_stage *stage = plan->stages; stage < plan->stages + plan->n_stages; stage++) {
        if (!(stage->serves & request->results))
            continue;
        if (stage->dot < 0)
            sweep(&r, stage);
        else if (!multiply(&r, stage->dot, request->scratch))
            return false;
    }
    return true;
}
