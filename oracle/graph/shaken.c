/* Copies a graph node by node, with shakes in between. */
#include "oracle/graph/shaken.h"

#include "oracle/graph/codes.h"

#include <stdlib.h>
#include <string.h>

/* The most nodes that one becomes: a product, its three shakes and its loss; and what a twin adds.
 */
enum { SHAKEN_NODES = 5, TWIN_NODES = 21 };

typedef struct copier {
    const ug_graph *plain;
    bool twinned; /* the graph then begins with the plain one's nodes */
    ug_graph *graph;
    ug_shake *shakes;
    int n_shakes;
    int unzeroed; /* the node that says whether swamped sums are left as they are */
    struct {
        int bare, shaken; /* before and after the noise on its result */
    } * copies;
} copier;

static int append(copier *c, ug_node_info node)
{
    c->graph->nodes[c->graph->n_nodes] = node;
    return c->graph->n_nodes++;
}

/* Node 0 stands for nothing beside it. */
static int shake(copier *c, ug_shake_kind kind, int subject, int value, int beside)
{
    const ug_node_info *of = &c->graph->nodes[value];
    c->shakes[c->n_shakes] = (ug_shake){kind, subject};
    return append(c, (ug_node_info){.primitive = UG_SHAKE,
                                    .precision = UG_MAX(of->precision, UG_SCALAR),
                                    .operands = {value, beside},
                                    .dims = of->dims,
                                    .number = c->n_shakes++});
}

/* A weight takes one noise and not two, unless it may be narrowed first: it is most of the work. */
static int factor_of(const copier *c, int node)
{
    const ug_node_info *info = &c->plain->nodes[node];
    bool as_given =
        info->primitive == UG_INPUT && c->plain->tensors[(int)info->number].storage != UG_FLOAT32;
    return as_given ? c->copies[node].bare : c->copies[node].shaken;
}

static void shake_operands(copier *c, int n, ug_node_info *node)
{
    const ug_node_info *plain = &c->plain->nodes[n];
    int *operands = node->operands;
    if (ug_is_float_comparison(c->plain, plain) ||
        (node->primitive == UG_EQUAL && c->graph->nodes[operands[0]].precision != UG_EXACT))
        operands[0] = shake(c, UG_SHAKE_TIE, n, operands[0], 0);
    if (node->primitive == UG_EITHER) {
        node->primitive = UG_SELECT;
        operands[2] = operands[0];
        operands[0] = shake(c, UG_SHAKE_FORMULA, n, 0, 0);
    }
    if (node->precision == UG_EXACT)
        return;
    if (node->primitive == UG_SUM || node->primitive == UG_SCATTER)
        operands[0] = shake(c, UG_SHAKE_TERMS, n, operands[0], 0);
    for (int i = 0; i < 2 && node->primitive == UG_DOT; i++)
        operands[i] =
            shake(c, i ? UG_SHAKE_FACTOR : UG_SHAKE_TERMS, n, factor_of(c, plain->operands[i]), 0);
}

static int apply(copier *c, ug_primitive primitive, int a, int b, int third)
{
    const ug_node_info *nodes = c->graph->nodes;
    return append(c, (ug_node_info){.primitive = primitive,
                                    .precision = UG_WIDE,
                                    .operands = {a, b, third},
                                    .dims = nodes[a].dims | nodes[b].dims});
}

/* Whether twice the size of a is above that of b. */
static int is_over_half(copier *c, int a, int b)
{
    int twice = apply(c, UG_ADD, a, a, 0), square = apply(c, UG_MUL, b, b, 0);
    return apply(c, UG_LESS, square, apply(c, UG_MUL, twice, twice, 0), 0);
}

/* `zeroed` where a sum's terms cancel. Others, such as a variance and its eps, are never 0. */
static int where_cancelled(copier *c, ug_node_info sum, int shaken, int zeroed)
{
    int term = sum.operands[0];
    if (sum.primitive == UG_ADD) {
        int opposed = apply(c, UG_LESS, apply(c, UG_MUL, term, sum.operands[1], 0), 0, 0);
        return apply(c, UG_SELECT, opposed, zeroed, shaken);
    }
    if (sum.primitive == UG_DOT)
        return zeroed;
    int negative = apply(c, UG_LESS, term, 0, 0);
    sum.operands[0] = apply(c, UG_SELECT, negative, apply(c, UG_NEG, term, 0, 0), term);
    return apply(c, UG_SELECT, is_over_half(c, shaken, append(c, sum)), shaken, zeroed);
}

/* Where it is off by twice its exact value. An infinity or NaN stays. */
static int zero_if_swamped(copier *c, ug_node_info sum, int exact, int shaken)
{
    int off = apply(c, UG_ADD, shaken, apply(c, UG_NEG, exact, 0, 0), 0);
    int zeroed = apply(c, UG_SELECT, is_over_half(c, exact, off), shaken, 0);
    int is_number = apply(c, UG_EQUAL, off, off, 0);
    return where_cancelled(c, sum, shaken, apply(c, UG_SELECT, is_number, zeroed, shaken));
}

/* What the noise on a node's result depends on besides, or node 0. `node` has shaken operands. */
static int beside_result(copier *c, int n, ug_node_info node)
{
    const ug_node_info *plain = &c->plain->nodes[n];
    if (!ug_is_fp8_product(c->plain, plain))
        return node.primitive == UG_ADD ? node.operands[1] : 0;
    for (int i = 0; i < 2; i++)
        node.operands[i] = c->copies[plain->operands[i]].shaken;
    node.number = 1;
    return append(c, node);
}

static void copy_node(copier *c, int n)
{
    ug_node_info node = c->plain->nodes[n];
    for (int i = 0; i < 3; i++)
        node.operands[i] = c->copies[node.operands[i]].shaken;
    shake_operands(c, n, &node);
    ug_form form = ug_primitives[node.primitive].form;
    int copy = c->copies[n].bare = c->twinned && form == UG_LEAF ? n : append(c, node);
    bool rounds = node.primitive == UG_INPUT
                      ? !ug_storage_is_codes(c->plain->tensors[(int)node.number].storage)
                      : ug_primitives[node.primitive].rounds;
    if (node.primitive == UG_SUM && node.precision != UG_EXACT && n >= c->plain->n_forward) {
        int uncoupled = shake(c, UG_SHAKE_UNCOUPLED, n, 0, 0);
        copy = c->twinned ? apply(c, UG_SELECT, uncoupled, n, copy) : copy;
    }
    if (node.primitive == UG_SOFTMAX || node.primitive == UG_LOG_SOFTMAX)
        copy = shake(c, UG_SHAKE_SHIFTED, n, copy, node.operands[1]);
    else if (rounds && node.precision != UG_EXACT)
        copy = shake(c, UG_SHAKE_RESULT, n, copy, beside_result(c, n, node));
    bool adds = node.primitive == UG_ADD || (form == UG_REDUCTION && rounds);
    if (c->twinned && adds && node.precision != UG_EXACT)
        copy = apply(c, UG_SELECT, c->unzeroed, copy, zero_if_swamped(c, node, n, copy));
    c->copies[n].shaken = copy;
}

static ug_port *copy_ports(const copier *c, const ug_port *ports, bool shaken)
{
    ug_port *copies = malloc(ug_graph_ports(c->plain) * sizeof *copies);
    for (int i = 0; copies && i < ug_graph_ports(c->plain); i++) {
        copies[i] = ports[i];
        if (ports[i].node >= 0)
            copies[i].node =
                shaken ? c->copies[ports[i].node].shaken : c->copies[ports[i].node].bare;
    }
    return copies;
}

static bool copy_graph(copier *c)
{
    const ug_graph *plain = c->plain;
    ug_graph *g = c->graph;
    *g = *plain;
    g->tensors = g->results = NULL;
    g->outline = NULL;
    g->n_nodes = c->twinned ? plain->n_nodes : 0;
    g->capacity = (SHAKEN_NODES + c->twinned * TWIN_NODES) * plain->n_nodes;
    g->nodes = calloc(g->capacity, sizeof *g->nodes);
    if (!g->nodes || !c->shakes || !c->copies)
        return false;
    memcpy(g->nodes, plain->nodes, g->n_nodes * sizeof *g->nodes);
    for (int n = 0; n < plain->n_nodes; n++) {
        copy_node(c, n);
        c->unzeroed = n ? c->unzeroed : shake(c, UG_SHAKE_UNZEROED, 0, 0, 0);
        g->n_forward = n < plain->n_forward ? g->n_nodes : g->n_forward;
    }
    g->tensors = copy_ports(c, plain->tensors, false);
    g->results = copy_ports(c, plain->results, true);
    return g->tensors && g->results;
}

static ug_plan *make(const ug_graph *plain, bool twinned, ug_error *error)
{
    copier c = {plain,
                twinned,
                malloc(sizeof *c.graph),
                calloc((size_t)SHAKEN_NODES * plain->n_nodes, sizeof *c.shakes),
                0,
                0,
                calloc(plain->n_nodes, sizeof *c.copies)};
    ug_plan *plan = NULL;
    if (c.graph && copy_graph(&c)) {
        plan = ug_plan_make(c.graph, error);
    } else {
        ug_graph_free(c.graph);
        (void)ug_fail_memory(error);
    }
    free(c.copies);
    if (plan) {
        plan->shakes = c.shakes;
        plan->n_shakes = c.n_shakes;
    } else {
        free(c.shakes);
    }
    return plan;
}

const ug_plan *ug_plan_shaken(const ug_plan *plan, bool twinned, ug_error *error)
{
    ug_plan **kept = &((ug_plan *)plan)->shaken[twinned],
            *known = __atomic_load_n(kept, __ATOMIC_ACQUIRE);
    if (known)
        return known;
    ug_plan *made = make(plan->graph, twinned, error);
    if (!made ||
        __atomic_compare_exchange_n(kept, &known, made, false, __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE))
        return made;
    ug_plan_free(made); /* another thread was first */
    return known;
}
