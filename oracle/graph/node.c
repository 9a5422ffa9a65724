/* Checks each node that is added to a graph. */
#include "oracle/graph/node.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void ug_graph_complain(ug_graph *g, const char *format, ...)
{
    if (g->problem[0])
        return;
    va_list values;
    va_start(values, format);
    vsnprintf(g->problem, sizeof g->problem, format, values);
    va_end(values);
}

/* Gives what is wrong with the node, or null after filling in its dimensions. */
static const char *infer_dims(const ug_graph *g, ug_node_info *node)
{
    const ug_node_info *a = &g->nodes[node->operands[0]], *b = &g->nodes[node->operands[1]];
    ug_dims all = a->dims | b->dims | g->nodes[node->operands[2]].dims, over = node->over;
    const char *no_dim = over && !(over & (over - 1)) ? NULL : "needs one dimension";
    const char *lacking = !over || (over & ~a->dims) ? "is along a dimension that it lacks" : NULL;
    const char *no_index = b->precision == UG_EXACT ? no_dim : "needs an index of integers";

    node->dims = all;
    switch (node->primitive) {
    case UG_INPUT:
        node->dims = g->tensors[(int)node->number].dims;
        return NULL;
    case UG_INDEX:
        node->dims = over;
        return no_dim;
    case UG_SIZE:
        return no_dim;
    case UG_EXPAND:
        node->dims = all | over;
        return NULL;
    case UG_GATHER:
        node->dims = (a->dims & ~over) | b->dims;
        return lacking ? lacking : no_index;
    case UG_SCATTER:
        node->dims = node->keeps | over;
        return node->keeps & (over | ~all) ? "keeps a dimension that it lacks" : no_index;
    case UG_SOFTMAX:
    case UG_LOG_SOFTMAX:
    case UG_LOGSUMEXP:
        node->dims = node->primitive == UG_LOGSUMEXP ? b->dims & ~over : b->dims;
        return node->dims == a->dims && over && !(over & ~b->dims) ? NULL : "has wrong dimensions";
    case UG_SUM:
    case UG_PEAK:
        node->dims = all & ~over;
        return lacking;
    case UG_DOT:
        node->dims = all & ~over;
        return over & ~(a->dims & b->dims) ? "is along a dimension that is not shared" : NULL;
    case UG_SELECT:
        return a->precision == UG_EXACT ? NULL : "needs a mask";
    default:
        return NULL;
    }
}

static ug_precision infer_precision(const ug_graph *g, const ug_node_info *node)
{
    ug_precision promoted = UG_EXACT;
    for (int i = 0; i < 3; i++)
        promoted = UG_MAX(promoted, g->nodes[node->operands[i]].precision);
    switch (node->primitive) {
    case UG_INPUT:
        return ug_storages[g->tensors[(int)node->number].storage].precision;
    case UG_CONSTANT:
    case UG_CAST:
        return node->precision;
    case UG_LESS:
    case UG_EQUAL:
    case UG_PACK:
        return UG_EXACT;
    case UG_ROUND:
    case UG_FLOOR: /* with no relative step, they give integers */
        return node->operands[1] ? UG_SCALAR : UG_EXACT;
    case UG_NEAR:
    case UG_SUM:
        return promoted == UG_STORED ? UG_MAX(node->precision, UG_STATISTIC) : promoted;
    default:
        if (ug_primitives[node->primitive].is_function)
            return UG_MAX(promoted, UG_SCALAR);
        return promoted;
    }
}

static bool same_node(const ug_node_info *a, const ug_node_info *b)
{
    return a->primitive == b->primitive && a->precision == b->precision && a->over == b->over &&
           a->keeps == b->keeps && a->number == b->number &&
           memcmp(a->operands, b->operands, sizeof a->operands) == 0;
}

static bool reserve_node(ug_graph *g)
{
    if (g->n_nodes < g->capacity)
        return true;
    int capacity = g->capacity ? 2 * g->capacity : 64;
    ug_node_info *grown =
        capacity <= UG_MAX_NODES ? realloc(g->nodes, capacity * sizeof *grown) : NULL;
    if (!grown) {
        ug_graph_complain(g, "no room for more than %d nodes, gradients included", g->capacity);
        return false;
    }
    memset(grown + g->capacity, 0, (capacity - g->capacity) * sizeof *grown);
    g->nodes = grown;
    g->capacity = capacity;
    return true;
}

ug_node ug_apply(ug_graph *g, ug_node_info node)
{
    const ug_primitive_info *primitive = &ug_primitives[node.primitive];
    if (!reserve_node(g))
        return (ug_node){g, 0};
    const char *mistake = NULL;
    for (int i = 0; i < primitive->operands; i++)
        if (node.operands[i] < 0 || node.operands[i] >= g->n_nodes)
            mistake = "has an operand that is absent";
    if (mistake || (mistake = infer_dims(g, &node))) {
        ug_graph_complain(g, "%s %s", primitive->name, mistake);
        return (ug_node){g, 0};
    }
    node.precision = infer_precision(g, &node);
    for (int i = UG_MAX(node.operands[0], node.operands[1]); i < g->n_nodes; i++)
        if (same_node(&g->nodes[i], &node))
            return (ug_node){g, i};
    g->nodes[g->n_nodes] = node;
    return (ug_node){g, g->n_nodes++};
}
