/* Graphs as JSON, so that an op need not be compiled in. definition.h has the form. */
#ifndef UG_ORACLE_GRAPH_GRAPH_JSON_H
#define UG_ORACLE_GRAPH_GRAPH_JSON_H

#include "base/json.h"
#include "oracle/graph/graph.h"

/* Only the forward pass is saved: loading derives the gradients again. */
json_t *ug_graph_to_json(const ug_graph *graph);
/* Into a graph that has been begun and is still to be finished. */
bool ug_graph_load(ug_graph *graph, const json_t *json, ug_error *error);

/* For outlines, which share these parts. */
extern const char *const ug_domain_names[UG_DOMAINS];
bool ug_graph_load_dim(ug_graph *graph, const json_t *json, ug_error *error);
/* By its name. */
bool ug_graph_read_dim(const ug_graph *graph, const json_t *json, const char *what, int *dim,
                       ug_error *error);

#endif
