/* Begins and finishes a graph. */
#include "oracle/graph/builder.h"

#include "oracle/graph/gradient.h"

#include <stdlib.h>

ug_graph *ug_graph_begin(const double *options)
{
    ug_graph *g = calloc(1, sizeof *g);
    if (!g)
        return NULL;
    g->wanted_options = options;
    ug_integer(g, 0); /* node 0, which also stands in for the result of a mistake */
    if (g->n_nodes)
        return g;
    ug_graph_free(g);
    return NULL;
}

static int find_repeatable(const ug_graph *g)
{
    ug_dims dims = 0;
    for (int i = 0; i < g->n_dims; i++) {
        const ug_dim_info *dim = &g->dims[i];
        dims |= dim->kind == UG_DIM_BATCH && !dim->passed ? UG_BIT(i) : 0;
        if (dim->kind >= UG_DIM_ONE_OR && dim->kind != UG_DIM_FIXED)
            dims &= ~(UG_BIT(dim->a) | (dim->kind >= UG_DIM_PRODUCT ? UG_BIT(dim->b) : 0));
    }
    for (int i = 0; i < ug_graph_ports(g); i++) {
        const ug_port *port = &g->tensors[i];
        dims &= ~(port->dims & ~UG_BIT(port->axes[0]));
        dims &= port->domain == UG_LABELS && !port->fixed_classes ? ~UG_BIT(port->classes) : dims;
        dims &= port->constraint ? ~port->dims : dims;
    }
    for (const ug_node_info *node = g->nodes; node < g->nodes + g->n_nodes; node++)
        if (node->primitive == UG_INDEX || node->primitive == UG_GATHER ||
            node->primitive == UG_SCATTER)
            dims &= ~node->over;
    return ug_next_bit(dims, 0);
}

ug_graph *ug_graph_finish(ug_graph *g, ug_error *error)
{
    ug_declare_autocast(g);
    g->wanted_options = NULL;
    g->n_forward = g->n_nodes;
    if (!g->n_outputs)
        ug_graph_complain(g, "an op needs an output");
    if (!g->problem[0])
        ug_derive_gradients(g);
    if (!g->problem[0]) {
        g->repeatable = g->outline ? g->outline->repeatable : find_repeatable(g);
        return g;
    }
    ug_error_set(error, UG_BAD_INPUT, "%s", g->problem);
    ug_graph_free(g);
    return NULL;
}

ug_graph *ug_graph_define(void (*define)(ug_graph *g), const double *options, ug_error *error)
{
    ug_graph *g = ug_graph_begin(options);
    if (!g) {
        (void)ug_fail_memory(error);
        return NULL;
    }
    define(g);
    return ug_graph_finish(g, error);
}
