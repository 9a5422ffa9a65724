/* Cuts a plan's stages into passes, and finds what each task reads. */
#include "oracle/gpu/program.h"

#include "base/embed.h"
#include "base/random.h"
#include "oracle/gpu/kernels/arguments.h"

#include <stdlib.h>
#include <string.h>

UG_EMBED(program_shake_cuh, "oracle/gpu/kernels/shake.cuh");
UG_EMBED(program_noise_h, "oracle/budget/spread_noise.h");
UG_EMBED(program_random_h, "base/random.h");

ug_program_files ug_files_of_program(const char *source)
{
    return (ug_program_files){{{"graph.cu", source},
                               {"oracle/gpu/kernels/shake.cuh", program_shake_cuh},
                               {"oracle/budget/spread_noise.h", program_noise_h},
                               {"base/random.h", program_random_h},
                               {0}}};
}

int ug_instruction_operand(const ug_graph *graph, const ug_instruction *instruction, int operand)
{
    if (instruction->operands[operand] < 0)
        return -1;
    if (instruction->action == UG_KEEP || instruction->action == UG_EMIT)
        return instruction->node;
    return ug_plan_source(graph, graph->nodes[instruction->node].operands[operand]);
}

static void pass_on(const ug_graph *graph, const ug_instruction *instruction, uint32_t tasks,
                    uint32_t *needs)
{
    for (int i = 0; i < 3; i++) {
        int operand = ug_instruction_operand(graph, instruction, i);
        if (operand >= 0)
            needs[operand] |= tasks;
    }
}

void ug_pass_needs(const ug_plan *plan, const ug_gpu_plan *program, const ug_pass *pass,
                   uint32_t *needs)
{
    const ug_stage *stage = &plan->stages[pass->stage];
    memset(needs, 0, plan->graph->n_nodes * sizeof *needs);
    for (int t = 0; t < pass->n_tasks; t++)
        pass_on(plan->graph, &plan->instructions[program->tasks[pass->first_task + t].instruction],
                UG_BIT(t), needs);
    for (int i = stage->first + stage->count - 1; i >= stage->first; i--)
        if (plan->instructions[i].action == UG_COMPUTE)
            pass_on(plan->graph, &plan->instructions[i], needs[plan->instructions[i].node], needs);
}

typedef struct cutter {
    const ug_plan *plan;
    ug_gpu_plan *program;
    int capacity; /* of `reads` */
    bool failed;
} cutter;

/* Notes that the task reads a node from memory, unless it is an input. */
static void add_read(cutter *c, ug_gpu_task *task, int node)
{
    ug_gpu_plan *program = c->program;
    int maker = 0;
    node = ug_plan_source(c->plan->graph, node);
    while (maker < program->n_tasks &&
           (program->tasks[maker].node != node || program->tasks[maker].result >= 0))
        maker++;
    if (maker == program->n_tasks)
        return;
    if (program->n_reads == c->capacity) {
        int *grown = realloc(program->reads, (c->capacity + 256) * sizeof *grown);
        c->failed |= !grown;
        if (!grown)
            return;
        program->reads = grown;
        c->capacity += 256;
    }
    task->first_read = task->n_reads++ ? task->first_read : program->n_reads;
    program->reads[program->n_reads++] = maker;
}

static void find_reads(cutter *c, const ug_pass *pass)
{
    const ug_plan *plan = c->plan;
    const ug_stage *stage = &plan->stages[pass->stage];
    uint32_t needs[UG_MAX_NODES];
    ug_pass_needs(plan, c->program, pass, needs);
    for (int t = 0; t < pass->n_tasks; t++) {
        ug_gpu_task *task = &c->program->tasks[pass->first_task + t];
        for (int i = stage->first; i < stage->first + stage->count; i++) {
            const ug_instruction *step = &plan->instructions[i];
            const ug_node_info *node = &plan->graph->nodes[step->node];
            if (!UG_HAS(needs[step->node], t))
                continue;
            if (step->action == UG_LOAD && ug_primitives[node->primitive].form != UG_LEAF)
                add_read(c, task, step->node);
            else if (step->action == UG_COMPUTE && node->primitive == UG_GATHER)
                add_read(c, task, node->operands[0]);
        }
    }
}

/* The dimensions that a thread must loop along for an instruction, or 0 if any will do. */
static ug_dims reduced_by(const ug_plan *plan, const ug_instruction *instruction)
{
    const ug_node_info *node = &plan->graph->nodes[instruction->node];
    return instruction->action == UG_ACCUMULATE && node->primitive != UG_SCATTER ? node->over : 0;
}

static ug_pass *add_pass(ug_gpu_plan *program, int stage, ug_dims dims, ug_dims inner)
{
    ug_pass *pass = &program->passes[program->n_passes++];
    *pass = (ug_pass){.stage = stage, .dims = dims, .inner = inner, .first_task = program->n_tasks};
    return pass;
}

/* Takes the stage's tasks that loop along `inner`; the first call takes the indifferent ones too.
 */
static void cut_along(cutter *c, int s, ug_dims inner, bool first)
{
    const ug_stage *stage = &c->plan->stages[s];
    ug_gpu_plan *program = c->program;
    ug_pass *pass = add_pass(program, s, stage->dims, inner);
    for (int i = stage->first; i < stage->first + stage->count; i++) {
        const ug_instruction *step = &c->plan->instructions[i];
        ug_dims reduced = reduced_by(c->plan, step);
        if (step->action == UG_LOAD || step->action == UG_COMPUTE ||
            (reduced ? reduced != inner : !first))
            continue;
        if (pass->n_tasks == UG_PASS_TASKS) {
            find_reads(c, pass);
            pass = add_pass(program, s, stage->dims, inner);
        }
        pass->n_tasks++;
        program->tasks[program->n_tasks++] = (ug_gpu_task){
            i, step->node, step->action == UG_EMIT ? step->result : -1, step->serves, stage->dims,
            0, 0};
    }
    find_reads(c, pass);
}

static void cut_stage(cutter *c, int s)
{
    const ug_stage *stage = &c->plan->stages[s];
    ug_gpu_plan *program = c->program;
    if (stage->dot >= 0) {
        add_pass(program, s, stage->dims, 0)->n_tasks = 1;
        ug_gpu_task task = {-1, stage->dot, -1, stage->serves, stage->dims, 0, 0};
        for (int i = 0; i < 2; i++)
            add_read(c, &task, c->plan->graph->nodes[stage->dot].operands[i]);
        program->tasks[program->n_tasks++] = task;
        return;
    }
    int first = program->n_passes;
    for (int i = stage->first; i < stage->first + stage->count; i++) {
        ug_dims inner = reduced_by(c->plan, &c->plan->instructions[i]);
        for (int p = first; p < program->n_passes; p++)
            inner = program->passes[p].inner == inner ? 0 : inner;
        if (inner)
            cut_along(c, s, inner, program->n_passes == first);
    }
    if (program->n_passes == first)
        cut_along(c, s, stage->dims ? UG_BIT(31 - __builtin_clz(stage->dims)) : 0, true);
}

static bool cut(const ug_plan *plan, ug_gpu_plan *program, ug_error *error)
{
    cutter c = {.plan = plan, .program = program};
    program->tasks = calloc(plan->n_instructions + plan->n_stages, sizeof *program->tasks);
    program->passes = calloc(plan->n_instructions + plan->n_stages, sizeof *program->passes);
    if (!program->tasks || !program->passes)
        return ug_fail_memory(error);
    if (plan->graph->n_nodes > UG_MAX_NODES) /* as a shaken one may */
        return ug_fail(error, UG_CANNOT_RUN, "the graph has more than %d nodes", UG_MAX_NODES);
    for (int n = 0; n < plan->graph->n_nodes; n++)
        if (__builtin_popcount(plan->graph->nodes[n].dims) > UG_GPU_RANK)
            return ug_fail(error, UG_CANNOT_RUN, "a node has more than %d dimensions", UG_GPU_RANK);
    for (int s = 0; s < plan->n_stages; s++)
        cut_stage(&c, s);
    return !c.failed || ug_fail_memory(error);
}

ug_gpu_plan *ug_program_make(const ug_plan *plan, ug_mode mode, ug_text *source, ug_error *error)
{
    ug_gpu_plan *program = calloc(1, sizeof *program);
    if (!program)
        (void)ug_fail_memory(error);
    else if (cut(plan, program, error) && ug_program_write(plan, program, mode, source, error))
        return program;
    ug_programs_free(program);
    return NULL;
}

void ug_programs_free(ug_gpu_plan *program)
{
    for (ug_gpu_plan *next; program; program = next) {
        next = program->next;
        for (int p = 0; p < program->n_passes; p++)
            free(program->passes[p].words);
        free(program->tasks);
        free(program->passes);
        free(program->reads);
        free(program);
    }
}

/* A plan's address may come again for another, so it is known by what it was made from. */
uint64_t ug_program_key(const ug_graph *graph, ug_mode mode)
{
    uint64_t key = mode;
    for (const ug_node_info *node = graph->nodes; node < graph->nodes + graph->n_nodes; node++) {
        key = ug_hash_bytes(key, node, offsetof(ug_node_info, keeps) + sizeof node->keeps);
        if (node->primitive == UG_INPUT)
            key = ug_hash_add(key, graph->tensors[(int)node->number].storage);
    }
    for (const ug_port *port = graph->results; port < graph->results + ug_graph_ports(graph);
         port++)
        key = ug_hash_add(ug_hash_add(key, port->node), (uint64_t)port->dims << 8 | port->storage);
    return key;
}

bool ug_program_is_cached(const ug_compiler *compiler, const ug_plan *plan, ug_mode mode)
{
    ug_text source = {0};
    ug_error ignored;
    ug_gpu_plan *program = ug_program_make(plan, mode, &source, &ignored);
    bool cached = program && ug_is_compiled(compiler, ug_files_of_program(source.data).all);
    ug_programs_free(program);
    ug_text_free(&source);
    return cached;
}
