/* An outline: an op that has no formula here. Its target holds a reference, which is run on each
 * case, so all that is declared is what cases are made from. See definition.h.
 *
 * The keys of an outline, and what each entry has:
 *
 * - `dims`: a graph's keys, and any of `multiple`, `least`, `most`, the listed `sizes`, and the
 *   example's size as `usual`.
 * - `inputs`: `name`, `shape` (dimensions or numbers), `domain`, `gradient`, `optional`, and a
 *   `storage` or a fixed `dtype`; any `constraint`, and `quirks` such as `nan` and `empty`; the
 *   example's `scale` and `mean`; for integers, `classes` values from `first`, and the value that
 *   is `ignored`, or the option that it is `ignored_by`.
 * - `outputs`: `name`, `rank`, `storage` and `gradient`. Each case's run of the reference gives the
 *   shape.
 * - `examples`: `dtype`, `sizes`, and the place of each option's value as `choices`.
 * - `repeatable`, for --huge: its `dim`, and for `outputs` that have it their `elements`, times
 *   these `powers` of the sizes.
 * - `costs`: the `nanoseconds` and `bytes` of judging, times these `powers` of the sizes. */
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
