/* Questions about a graph. */
#include "oracle/graph/graph.h"

#include <stdlib.h>
#include <string.h>

void ug_graph_free(ug_graph *graph)
{
    if (!graph)
        return;
    free(graph->tensors);
    free(graph->results);
    free(graph->nodes);
    free(graph->outline);
    free(graph);
}

int ug_graph_find_option(const ug_graph *graph, const char *name)
{
    for (int i = 0; i < graph->n_options; i++)
        if (strcmp(graph->options[i].name, name) == 0)
            return i;
    return -1;
}

int64_t ug_dim_fit(const ug_dim_info *dim, int64_t size)
{
    for (int i = 0; i < dim->n_sizes; i++)
        if (dim->sizes[i] >= size || i == dim->n_sizes - 1)
            return dim->sizes[i];
    size = UG_ROUND_UP(UG_MAX(size, UG_MAX(dim->least, 1)), dim->multiple);
    return dim->most ? UG_MIN(size, dim->most) : size;
}

void ug_graph_derive_sizes(const ug_graph *graph, int64_t *sizes)
{
    for (int i = 0; i < graph->n_dims; i++) {
        const ug_dim_info *dim = &graph->dims[i];
        if (dim->kind == UG_DIM_ONE_OR && sizes[i] != 1)
            sizes[i] = sizes[dim->a];
        else if (dim->kind == UG_DIM_TIMES)
            sizes[i] = sizes[dim->a] * dim->factor;
        else if (dim->kind == UG_DIM_PART)
            sizes[i] = sizes[dim->a] / dim->factor;
        else if (dim->kind == UG_DIM_PRODUCT)
            sizes[i] = sizes[dim->a] * sizes[dim->b];
        else if (dim->kind == UG_DIM_SUM)
            sizes[i] = sizes[dim->a] + sizes[dim->b];
        else if (dim->kind == UG_DIM_FIXED)
            sizes[i] = dim->factor;
    }
}

bool ug_is_float_comparison(const ug_graph *graph, const ug_node_info *node)
{
    return node->primitive == UG_LESS && (graph->nodes[node->operands[0]].precision != UG_EXACT ||
                                          graph->nodes[node->operands[1]].precision != UG_EXACT);
}

ug_set ug_graph_results(const ug_graph *graph, ug_set gradients)
{
    ug_set results = ug_set_below(graph->n_outputs);
    UG_EACH_IN (input, gradients)
        ug_set_put(&results, graph->n_outputs + input, true);
    return results;
}

uint32_t ug_result_bits(const ug_graph *graph, ug_set results)
{
    uint32_t bits = 0;
    UG_EACH_IN (r, results)
        bits |= ug_result_bit(graph, r);
    return bits;
}

double ug_dims_elements(ug_dims dims, const int64_t *sizes)
{
    double elements = 1;
    UG_EACH_BIT (dim, dims)
        elements *= (double)sizes[dim];
    return elements;
}

double ug_port_elements(const ug_port *port, const int64_t *sizes)
{
    double elements = 1;
    for (int axis = 0; axis < port->rank; axis++)
        elements *= (double)ug_port_size(port, sizes, axis);
    return elements;
}

int64_t ug_port_classes(const ug_port *port, const int64_t *sizes)
{
    return port->domain != UG_LABELS ? 0
           : port->fixed_classes     ? port->fixed_classes
                                     : sizes[port->classes];
}

ug_tensor ug_port_tensor(const ug_port *port, const int64_t *sizes, ug_dtype dtype)
{
    ug_tensor tensor = {.dtype = port->dtype ? port->dtype : dtype, .rank = port->rank};
    for (int axis = 0; axis < port->rank; axis++)
        tensor.shape[axis] = ug_port_size(port, sizes, axis);
    ug_tensor_make_contiguous(&tensor);
    return tensor;
}
