/* What a graph does with codes. The words themselves are in <ulpgate/op.h>. */
#ifndef UG_ORACLE_GRAPH_CODES_H
#define UG_ORACLE_GRAPH_CODES_H

#include "oracle/graph/graph.h"

/* Of the 8-bit floats that a node holds; 0 if it holds none. */
double ug_least_normal_fp8(const ug_graph *graph, int index);
/* Whether a node is a matrix product of two 8-bit floats, which tensor cores add in few bits. */
bool ug_is_fp8_product(const ug_graph *graph, const ug_node_info *node);
/* The node that a result of those codes is judged by: what they are rounded from. */
ug_node ug_before_rounding(ug_node value, ug_storage codes);

#endif
