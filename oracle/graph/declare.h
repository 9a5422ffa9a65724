/* Declares tensors with more axes than the ug_shape of <ulpgate/op.h> can ever hold. */
#ifndef UG_ORACLE_GRAPH_DECLARE_H
#define UG_ORACLE_GRAPH_DECLARE_H

#include "oracle/graph/graph.h"

typedef struct ug_axes {
    int rank;
    ug_dim dims[UG_MAX_RANK];
} ug_axes;

ug_node ug_declare_input(ug_graph *g, const char *name, ug_axes shape, ug_traits traits);
ug_node ug_declare_labels(ug_graph *g, const char *name, ug_axes shape, ug_dim classes,
                          ug_node ignored);
ug_node ug_declare_indices(ug_graph *g, const char *name, ug_axes shape, ug_dim classes,
                           ug_constraint constraint, bool may_be_empty);
void ug_declare_output(ug_graph *g, const char *name, ug_node value, ug_axes shape,
                       ug_storage storage);

#endif
