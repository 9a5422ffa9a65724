/* Decides what to keep, cuts a graph into stages, and assigns registers and slots. */
#include "oracle/graph/plan.h"

#include <stdlib.h>

typedef struct notes {
    uint32_t serves;
    bool kept, is_result;
    int level;      /* the first sweep in which its operands are there */
    int value;      /* the instruction that has it in the current stage, or -1 */
    int born, dies; /* the stage that fills its slot (-1 until then), and the last to read it */
} notes;

typedef struct planner {
    ug_plan *plan;
    const ug_graph *graph;
    notes *notes;
    int capacity, level;
    ug_dims dims; /* with `level`, the stage being made */
    bool failed;
} planner;

int ug_plan_source(const ug_graph *graph, int node)
{
    while (ug_primitives[graph->nodes[node].primitive].form == UG_ALIAS)
        node = graph->nodes[node].operands[0];
    return node;
}

static ug_form form_of(const planner *p, int node)
{
    return ug_primitives[p->graph->nodes[node].primitive].form;
}

static int operand_count(const planner *p, int node)
{
    return form_of(p, node) == UG_ALIAS ? 0
                                        : ug_primitives[p->graph->nodes[node].primitive].operands;
}

static int operand_of(const planner *p, int node, int i)
{
    return ug_plan_source(p->graph, p->graph->nodes[node].operands[i]);
}

/* The dimensions that are swept to make a node. */
static ug_dims sweep_of(const planner *p, int node)
{
    const ug_node_info *nodes = p->graph->nodes, *info = &nodes[node];
    if (form_of(p, node) != UG_REDUCTION)
        return info->dims;
    return nodes[info->operands[0]].dims | nodes[info->operands[1]].dims;
}

/* Whether a node reads that operand out of order, and so from memory. */
static bool reads_whole(const planner *p, int node, int i)
{
    ug_primitive primitive = p->graph->nodes[node].primitive;
    return primitive == UG_DOT || (primitive == UG_GATHER && i == 0);
}

static void note_use(planner *p, int node, ug_dims sweep, bool whole, uint32_t serves)
{
    const ug_node_info *info = &p->graph->nodes[node];
    p->notes[node].serves |= serves;
    if (form_of(p, node) == UG_LEAF)
        p->notes[node].kept |= whole && info->primitive != UG_INPUT;
    else
        p->notes[node].kept |= whole || info->dims != sweep || form_of(p, node) == UG_REDUCTION;
}

/* The first level at which a sweep can use a node. */
static int available(const planner *p, int node, ug_dims sweep, bool whole)
{
    bool in_passing =
        form_of(p, node) != UG_REDUCTION && !whole && p->graph->nodes[node].dims == sweep;
    return p->notes[node].level + (p->notes[node].kept && !in_passing);
}

static int level_of_result(const planner *p, int result)
{
    const ug_port *port = &p->graph->results[result];
    return port->node < 0 ? -1
                          : available(p, ug_plan_source(p->graph, port->node), port->dims, false);
}

/* Gives the highest level. */
static int choose_levels(planner *p)
{
    const ug_graph *graph = p->graph;
    for (int r = 0; r < ug_graph_ports(graph); r++)
        if (graph->results[r].node >= 0) {
            int node = ug_plan_source(graph, graph->results[r].node);
            p->notes[node].is_result = true;
            note_use(p, node, graph->results[r].dims, false, ug_result_bit(graph, r));
        }
    for (int n = graph->n_nodes - 1; n >= 0; n--)
        for (int i = 0; i < operand_count(p, n) && p->notes[n].serves; i++)
            note_use(p, operand_of(p, n, i), sweep_of(p, n), reads_whole(p, n, i),
                     p->notes[n].serves);

    int highest = 0;
    for (int n = 0; n < graph->n_nodes; n++) {
        p->notes[n].born = -1;
        for (int i = 0; i < operand_count(p, n); i++) {
            int level = available(p, operand_of(p, n, i), sweep_of(p, n), reads_whole(p, n, i));
            p->notes[n].level = UG_MAX(p->notes[n].level, level);
        }
        highest = UG_MAX(highest, p->notes[n].level + 1);
    }
    return highest;
}

/* Until registers are assigned, operands are instructions. */
static int append(planner *p, ug_action action, int node, const int *operands, uint32_t serves)
{
    ug_plan *plan = p->plan;
    if (plan->n_instructions == p->capacity) {
        ug_instruction *grown = realloc(plan->instructions, (p->capacity + 64) * sizeof *grown);
        if (!grown) {
            p->failed = true;
            return -1;
        }
        plan->instructions = grown;
        p->capacity += 64;
    }
    plan->instructions[plan->n_instructions] =
        (ug_instruction){.action = action,
                         .node = node,
                         .result = -1,
                         .out = -1,
                         .operands = {operands[0], operands[1], operands[2]},
                         .serves = serves};
    return plan->n_instructions++;
}

static int produce(planner *p, int node);

static void produce_operands(planner *p, int node, int *operands)
{
    for (int i = 0; i < operand_count(p, node); i++) {
        if (reads_whole(p, node, i))
            p->notes[operand_of(p, node, i)].dies = p->plan->n_stages;
        else
            operands[i] = produce(p, operand_of(p, node, i));
    }
}

/* Gives the instruction that has the node's value in this stage, adding it if need be. */
static int produce(planner *p, int node)
{
    notes *note = &p->notes[node];
    if (note->value >= 0)
        return note->value;
    int operands[3] = {-1, -1, -1};
    bool computed = form_of(p, node) == UG_ELEMENTWISE && note->born < 0;
    if (computed)
        produce_operands(p, node, operands);
    else
        note->dies = p->plan->n_stages;
    note->value = append(p, computed ? UG_COMPUTE : UG_LOAD, node, operands, 0);

    /* A result is emitted before anything else uses it: see ug_instruction_marks(). */
    for (int r = 0; note->is_result && r < ug_graph_ports(p->graph); r++) {
        const ug_port *port = &p->graph->results[r];
        if (port->dims != p->dims || level_of_result(p, r) != p->level ||
            ug_plan_source(p->graph, port->node) != node)
            continue;
        int emit =
            append(p, UG_EMIT, node, (int[]){note->value, -1, -1}, ug_result_bit(p->graph, r));
        if (emit >= 0)
            p->plan->instructions[emit].result = r;
    }
    return note->value;
}

static void assign_registers(ug_plan *plan, ug_stage *stage, int *last_use, int *holder)
{
    ug_instruction *code = plan->instructions;
    int first = stage->first, end = first + stage->count, used = 0;
    for (int i = first; i < end; i++)
        last_use[i - first] = i;
    for (int i = end - 1; i >= first; i--) {
        stage->serves |= code[i].serves;
        for (int k = 0; k < 3; k++) {
            int operand = code[i].operands[k];
            if (operand >= 0) {
                code[operand].serves |= code[i].serves;
                last_use[operand - first] = UG_MAX(last_use[operand - first], i);
            }
        }
    }
    for (int i = first; i < end; i++) {
        for (int k = 0; k < 3; k++)
            if (code[i].operands[k] >= 0)
                code[i].operands[k] = code[code[i].operands[k]].out;
        if (code[i].action != UG_LOAD && code[i].action != UG_COMPUTE)
            continue;
        int chosen = 0; /* may be an operand's: element-wise steps work in place */
        while (chosen < used && last_use[holder[chosen] - first] > i)
            chosen++;
        used = UG_MAX(used, chosen + 1);
        holder[chosen] = i;
        code[i].out = chosen;
    }
    plan->n_registers = UG_MAX(plan->n_registers, used);
}

static bool is_due(const planner *p, int node)
{
    const notes *note = &p->notes[node];
    return note->kept && note->born < 0 && note->level == p->level;
}

static void make_sweep(planner *p, ug_dims dims)
{
    ug_plan *plan = p->plan;
    const ug_graph *graph = p->graph;
    ug_stage stage = {.dims = dims, .first = plan->n_instructions, .dot = -1};
    p->dims = dims;
    for (int n = 0; n < graph->n_nodes; n++)
        p->notes[n].value = -1;

    for (int n = 0; n < graph->n_nodes; n++) {
        if (!is_due(p, n) || sweep_of(p, n) != dims || graph->nodes[n].primitive == UG_DOT)
            continue;
        int operands[3] = {-1, -1, -1};
        bool reduces = form_of(p, n) == UG_REDUCTION;
        if (reduces)
            produce_operands(p, n, operands);
        else
            operands[0] = produce(p, n);
        append(p, reduces ? UG_ACCUMULATE : UG_KEEP, n, operands, p->notes[n].serves);
        p->notes[n].born = plan->n_stages;
    }
    for (int r = 0; r < ug_graph_ports(graph); r++)
        if (level_of_result(p, r) == p->level && graph->results[r].dims == dims)
            produce(p, ug_plan_source(graph, graph->results[r].node));

    stage.count = plan->n_instructions - stage.first;
    int *scratch = calloc(2 * stage.count + 1, sizeof *scratch);
    p->failed |= !scratch;
    if (!p->failed)
        assign_registers(plan, &stage, scratch, scratch + stage.count);
    free(scratch);
    plan->stages[plan->n_stages++] = stage;
}

static void make_dot(planner *p, int node)
{
    int unused[3];
    produce_operands(p, node, unused);
    p->notes[node].born = p->plan->n_stages;
    p->plan->stages[p->plan->n_stages++] =
        (ug_stage){.dims = sweep_of(p, node), .dot = node, .serves = p->notes[node].serves};
}

static void make_level(planner *p)
{
    const ug_graph *graph = p->graph;
    int first = p->plan->n_stages;
    for (int n = 0; n < graph->n_nodes; n++) {
        if (is_due(p, n) && graph->nodes[n].primitive == UG_DOT)
            make_dot(p, n);
        else if (is_due(p, n))
            make_sweep(p, sweep_of(p, n));
    }
    for (int r = 0; r < ug_graph_ports(graph); r++) {
        bool done = level_of_result(p, r) != p->level;
        for (int s = first; s < p->plan->n_stages; s++)
            done |= p->plan->stages[s].dot < 0 && p->plan->stages[s].dims == graph->results[r].dims;
        if (!done)
            make_sweep(p, graph->results[r].dims);
    }
}

static void assign_slots(planner *p)
{
    ug_plan *plan = p->plan;
    for (int n = 0; n < p->graph->n_nodes; n++)
        plan->slot_of[n] = -1;
    for (int stage = 0; stage < plan->n_stages; stage++) {
        for (int n = 0; n < p->graph->n_nodes; n++) {
            const ug_node_info *node = &p->graph->nodes[n];
            if (p->notes[n].born != stage)
                continue;
            int s = 0;
            while (s < plan->n_slots &&
                   !(plan->slots[s].dims == node->dims && plan->slots[s].dies < stage))
                s++;
            plan->n_slots = UG_MAX(plan->n_slots, s + 1);
            bool sums = node->primitive == UG_SUM || node->primitive == UG_SCATTER;
            plan->slots[s].dims = node->dims;
            plan->slots[s].planes = UG_MAX(plan->slots[s].planes, sums ? 4 : 2);
            plan->slots[s].serves |= p->notes[n].serves;
            plan->slots[s].dies = UG_MAX(p->notes[n].dies, stage);
            plan->slot_of[n] = s;
        }
    }
}

ug_plan *ug_plan_make(ug_graph *graph, ug_error *error)
{
    ug_plan *plan = calloc(1, sizeof *plan);
    planner p = {.plan = plan, .graph = graph, .notes = calloc(graph->n_nodes, sizeof(notes))};
    if (plan) {
        plan->graph = graph;
        for (int i = 0; i < graph->n_inputs; i++)
            ug_set_put(&graph->differentiable, i, graph->results[graph->n_outputs + i].node >= 0);
        plan->stages = calloc(graph->n_nodes + ug_graph_ports(graph), sizeof *plan->stages);
        plan->slots = calloc(graph->n_nodes, sizeof *plan->slots);
        plan->slot_of = calloc(graph->n_nodes, sizeof *plan->slot_of);
    } else {
        ug_graph_free(graph);
    }
    if (plan && p.notes && plan->stages && plan->slots && plan->slot_of) {
        for (int highest = choose_levels(&p); p.level <= highest; p.level++)
            make_level(&p);
        assign_slots(&p);
    } else {
        p.failed = true;
    }
    free(p.notes);
    if (!p.failed)
        return plan;
    ug_plan_free(plan);
    (void)ug_fail_memory(error);
    return NULL;
}

void ug_plan_free(ug_plan *plan)
{
    if (!plan)
        return;
    ug_plan_free(plan->shaken[0]);
    ug_plan_free(plan->shaken[1]);
    ug_graph_free(plan->graph);
    free(plan->shakes);
    free(plan->stages);
    free(plan->instructions);
    free(plan->slots);
    free(plan->slot_of);
    free(plan);
}

double ug_plan_memory(const ug_plan *plan, const int64_t *sizes, ug_set wanted)
{
    uint32_t results = ug_result_bits(plan->graph, wanted);
    double doubles = 0;
    for (int s = 0; s < plan->n_slots; s++)
        if (plan->slots[s].serves & results)
            doubles += plan->slots[s].planes * ug_dims_elements(plan->slots[s].dims, sizes);
    return doubles * sizeof(double);
}

double ug_plan_work(const ug_plan *plan, const int64_t *sizes, ug_set wanted)
{
    uint32_t results = ug_result_bits(plan->graph, wanted);
    /* Measured: what a product costs for each multiplication, and for each element that it packs,
     * in element-wise steps. */
    const double per_product = 0.7, per_packed = 10;
    double work = 0;
    for (int s = 0; s < plan->n_stages; s++) {
        const ug_stage *stage = &plan->stages[s];
        if (!(stage->serves & results))
            continue;
        work +=
            ug_dims_elements(stage->dims, sizes) * (stage->dot < 0 ? stage->count : per_product);
        if (stage->dot < 0)
            continue;
        const ug_node_info *nodes = plan->graph->nodes, *dot = &nodes[stage->dot];
        work += per_packed * (ug_dims_elements(dot->dims, sizes) +
                              ug_dims_elements(nodes[dot->operands[0]].dims, sizes) +
                              ug_dims_elements(nodes[dot->operands[1]].dims, sizes));
    }
    return work;
}
