/* The backward pass is made of the same primitives as the forward pass, by one rule for each
 * primitive, so gradients get budgets as any other value does. */
#include "oracle/graph/gradient.h"

#include "base/text.h"
#include "oracle/graph/node.h"

#include <math.h>
#include <stdlib.h>

enum { NONE = 0, A = 1, B = 2, C = 4 };

#define TO_OF_STRUCTURE(constant, name, form, operands, rounds, to, derivative) (to),
#define TO_OF_OPERATOR(constant, name, operands, rounds, value, error, to, derivative) (to),
#define TO_OF_FUNCTION(...) A,

/* Whether a gradient passes from a node to its operand. */
static bool passes(const ug_node_info *node, int operand)
{
    static const int to[] = {UG_EACH_PRIMITIVE(TO_OF_STRUCTURE, TO_OF_OPERATOR, TO_OF_FUNCTION)};
    return node->precision != UG_EXACT && node->primitive < UG_PRIMITIVES &&
           UG_HAS(to[node->primitive], operand);
}

/* A copy, since adding a node may move them all. */
static ug_node_info info_of(ug_node x)
{
    return x.graph->nodes[x.index];
}

static ug_node scattered_like(ug_node source, ug_node g, ug_node index, ug_dims over)
{
    return ug_apply(g.graph, (ug_node_info){.primitive = UG_SCATTER,
                                            .operands = {g.index, index.index},
                                            .over = over,
                                            .keeps = info_of(source).dims & ~over});
}

/* The sum of g × y, for probabilities y. Where y weighs the rows of a matrix v, g is a product
 * upstream · v, and flash attention takes the same sum from its saved output, y · v. */
static ug_node expectation(ug_node g, ug_node y, ug_dims over)
{
    ug_graph *graph = g.graph;
    ug_node direct = ug_along(UG_SUM, ug_mul(g, y), 0, over);
    const ug_node_info product = graph->nodes[g.index];
    ug_node upstream = {graph, product.operands[0]};
    if (product.primitive != UG_DOT || !product.over || (graph->nodes[upstream.index].dims & over))
        return direct;
    ug_node output = ug_along(UG_DOT, y, product.operands[1], over);
    return ug_either(direct, ug_along(UG_SUM, ug_mul(upstream, output), 0, product.over));
}

/* The gradient passes through the first formula of ug_either(), and in samples that take the second
 * through that. */
static ug_node through_formula(ug_node g, int operand)
{
    ug_node zero = ug_integer(g.graph, 0), first = ug_either(ug_integer(g.graph, 1), zero);
    return operand ? ug_select(first, zero, g) : ug_select(first, g, zero);
}

#define CASE(constant, derivative) \
    case constant:                 \
        return (derivative);
#define STRUCTURE(constant, name, form, operands, rounds, to, derivative) CASE(constant, derivative)
#define OPERATOR(constant, name, operands, rounds, value, error, to, derivative) \
    CASE(constant, derivative)
#define FUNCTION(constant, name, value, error, roundings, fused, eager, lossy, derivative) \
    CASE(constant, derivative)

/* What y hands to one operand, given its own gradient g. It may have dimensions to be summed. */
static ug_node pull_back(ug_node y, int operand, ug_node g)
{
    const ug_node_info node = info_of(y);
    const ug_node a = {y.graph, node.operands[0]}, b = {y.graph, node.operands[1]};
    const ug_node own = {y.graph, node.operands[operand]}, other = operand ? a : b;
    const ug_node zero = {y.graph, 0};
    const ug_dims over = node.over;
    switch (node.primitive) { /* NOLINTNEXTLINE(bugprone-branch-clone): rows may agree */
        UG_EACH_PRIMITIVE(STRUCTURE, OPERATOR, FUNCTION)
    case UG_PRIMITIVES:
        break;
    }
    return zero;
}

/* Sums over the dimensions along which the node was broadcast. */
static ug_node reduce_to(ug_node g, int node)
{
    const ug_node_info *nodes = g.graph->nodes;
    ug_dims extra = nodes[g.index].dims & ~nodes[node].dims;
    if (!extra)
        return g;
    return ug_apply(g.graph, (ug_node_info){.primitive = UG_SUM,
                                            .precision = UG_MIN(nodes[node].precision, UG_STORED),
                                            .operands = {g.index},
                                            .over = extra});
}

static void accumulate(int *gradient, ug_node term)
{
    *gradient = *gradient < 0 ? term.index : ug_add((ug_node){term.graph, *gradient}, term).index;
}

static ug_port gradient_port(const ug_port *of)
{
    ug_port port = *of;
    UG_FORMAT(port.name, "grad_%s", of->name);
    port.domain = UG_ANY;
    port.differentiable = false;
    port.node = -1;
    port.constraint = UG_UNCONSTRAINED;
    return port;
}

void ug_derive_gradients(ug_graph *g)
{
    struct flow {
        bool reached; /* by an input that has a gradient */
        int gradient;
    } *flows = calloc(g->n_forward, sizeof *flows);
    if (!flows) {
        ug_graph_complain(g, "out of memory");
        return;
    }
    for (int i = 0; i < g->n_forward; i++) {
        const ug_node_info *node = &g->nodes[i];
        flows[i].gradient = -1;
        flows[i].reached =
            node->primitive == UG_INPUT && g->tensors[(int)node->number].differentiable;
        for (int operand = 0; operand < 3; operand++)
            flows[i].reached |= passes(node, operand) && flows[node->operands[operand]].reached;
    }

    for (int i = 0; i < g->n_outputs; i++) {
        int index = g->n_inputs + i;
        g->tensors[index] = gradient_port(&g->results[i]);
        ug_node upstream = ug_apply(g, (ug_node_info){.primitive = UG_INPUT, .number = index});
        bool passed =
            g->outline ? g->results[i].differentiable : !ug_storage_is_codes(g->results[i].storage);
        g->tensors[index].node = passed ? upstream.index : -1;
        if (passed)
            accumulate(&flows[g->results[i].node].gradient, upstream);
    }

    for (int i = g->n_forward - 1; i >= 0; i--) {
        for (int operand = 0; operand < 3 && flows[i].gradient >= 0; operand++) {
            int to = g->nodes[i].operands[operand];
            if (!passes(&g->nodes[i], operand) || !flows[to].reached)
                continue;
            ug_node term = pull_back((ug_node){g, i}, operand, (ug_node){g, flows[i].gradient});
            accumulate(&flows[to].gradient, reduce_to(term, to));
        }
    }

    for (int i = 0; i < g->n_inputs; i++) {
        const ug_port *input = &g->tensors[i];
        ug_port *gradient = &g->results[g->n_outputs + i];
        *gradient = gradient_port(input);
        if (input->node >= 0 && input->differentiable)
            gradient->node = g->outline ? 0 : flows[input->node].gradient;
    }
    free(flows);
}
