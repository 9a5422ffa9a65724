/* An outline: an op that has no formula here. Its target holds a reference, which is run on each
 * case, so all that is declared is what cases are made from. docs/formats.md describes the JSON. */
#ifndef UG_ORACLE_GRAPH_OUTLINE_H
#define UG_ORACLE_GRAPH_OUTLINE_H

#include "base/json.h"
#include "oracle/graph/graph.h"

/* Into a graph that has been begun, has its options, and is still to be finished. */
bool ug_outline_load(ug_graph *graph, const json_t *json, ug_error *error);

/* What judging a case of those sizes should take. */
double ug_outline_nanoseconds(const ug_outline *outline, const int64_t *sizes);
double ug_outline_bytes(const ug_outline *outline, const int64_t *sizes);
/* The elements of the longest input or output that has the repeatable dimension. */
double ug_outline_period(const ug_graph *graph, const int64_t *sizes);

#endif
