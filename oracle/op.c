/* Finds ops, and keeps the plan of each choice of options that has been used. */
#include "oracle/op.h"

#include "base/random.h"
#include "base/text.h"
#include "oracle/builder.h"

#include <stdlib.h>

#define UG_LISTED(name) extern const ug_op ug_op_##name;
#include "oracle/ops.inc"
#undef UG_LISTED

static const ug_op *const catalogue[] = {
#define UG_LISTED(name) &ug_op_##name,
#include "oracle/ops.inc"
#undef UG_LISTED
};
_Static_assert(UG_COUNT(catalogue) <= UG_MAX_OPS, "raise UG_MAX_OPS");

typedef struct variant {
    struct variant *next;
    int op;
    ug_plan *plan;
} variant;

static variant *variants[4096];
static ug_plan *defaults[UG_MAX_OPS];

int ug_op_count(void)
{
    return UG_COUNT(catalogue);
}

const ug_op *ug_op_at(int op)
{
    return catalogue[op];
}

int ug_op_find(const char *name, ug_error *error)
{
    const char *names[UG_MAX_OPS];
    for (int op = 0; op < ug_op_count(); op++)
        names[op] = catalogue[op]->name;
    return ug_choose("op", name, names, ug_op_count(), error);
}

static ug_plan *make_plan(int op, const double *options, ug_error *error)
{
    ug_graph *graph = ug_graph_begin(options);
    if (!graph) {
        (void)ug_fail_memory(error);
        return NULL;
    }
    catalogue[op]->define(graph);
    graph = ug_graph_finish(graph, error);
    ug_plan *plan = graph ? ug_plan_make(graph, error) : NULL;
    if (!plan)
        ug_error_place(error, "op %s", catalogue[op]->name);
    return plan;
}

static bool has_options(const ug_graph *graph, const double *options)
{
    for (int i = 0; i < graph->n_options; i++)
        if (graph->options[i].value != options[i])
            return false;
    return true;
}

const ug_plan *ug_op_plan(int op, const double *options, ug_error *error)
{
    if (!defaults[op] && !(defaults[op] = make_plan(op, NULL, error)))
        return NULL;
    const ug_graph *graph = defaults[op]->graph;
    if (!options || has_options(graph, options))
        return defaults[op];

    uint64_t hash = ug_hash_bytes(op, options, graph->n_options * sizeof *options);
    variant **bucket = &variants[hash % UG_COUNT(variants)];
    for (const variant *known = *bucket; known; known = known->next)
        if (known->op == op && has_options(known->plan->graph, options))
            return known->plan;

    ug_plan *plan = make_plan(op, options, error);
    variant *fresh = plan ? malloc(sizeof *fresh) : NULL;
    if (!fresh) {
        if (plan)
            (void)ug_fail_memory(error);
        ug_plan_free(plan);
        return NULL;
    }
    *fresh = (variant){*bucket, op, plan};
    *bucket = fresh;
    return plan;
}

const ug_graph *ug_op_graph(int op)
{
    ug_error ignored;
    const ug_plan *plan = defaults[op] ? defaults[op] : ug_op_plan(op, NULL, &ignored);
    return plan ? plan->graph : NULL;
}

bool ug_ops_prepare(ug_error *error)
{
    for (int op = 0; op < ug_op_count(); op++)
        if (!ug_op_plan(op, NULL, error))
            return false;
    return true;
}
