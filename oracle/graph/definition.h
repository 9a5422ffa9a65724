/* The definition of a user's own op, as JSON. A case of such an op carries it, and it serves unless
 * the target defines an op of that name. A plug-in may give it in ug_kernel.definition.
 *
 * An op with a formula is {"format": 1, "name", "options", "graphs"}, with a graph for each
 * combination of options, the last changing fastest. A graph is {"format", "dims", "nodes",
 * "outputs"}. A node `is` a primitive, `of` earlier nodes by number, `over` named dimensions. The
 * primitives, which primitives.h defines, are input, constant, index, size, add, mul, neg, less,
 * equal, select, either, cast, recip, sqrt, rsqrt, exp, expm1, log, log1p, tanh, sigmoid, erf, sin,
 * cos, round, floor, pack, upper, near, gather, expand, detach, softmax, log_softmax, logsumexp,
 * sum, peak, scatter and dot.
 *
 * A tensor's `storage` is activation, parameter, float32, loss, integers, promoted, scales, e4m3,
 * e5m2, e8m0, bool, int8, int32, uint4_x2, int4_x2 or fp4_x2. Indices may have a `constraint`, and
 * `empty` if a length may be 0.
 *
 * An op with a Python reference is {"format": 2, "name", "options", "outline", "reference",
 * "inferred"}, and outline.h lists the outline's keys. It has no formula, so its cases run only on
 * a target that defines it. */
#ifndef UG_ORACLE_GRAPH_DEFINITION_H
#define UG_ORACLE_GRAPH_DEFINITION_H

#include "base/json.h"
#include "oracle/graph/graph.h"

enum { UG_MAX_VARIANTS = 64 };

json_t *ug_option_to_json(const ug_option_info *option, double value);
json_t *ug_option_choices_to_json(const ug_option_info *option);

/* Runs a definition in C for every choice of its options. */
json_t *ug_definition_of(const char *name, void (*define)(ug_graph *g), ug_error *error);

/* Whether every graph loads, and all have the same dimensions and tensors. */
bool ug_definition_check(const json_t *definition, ug_error *error);

/* `options` are as for ug_graph_begin(), and must be among the choices. */
ug_graph *ug_definition_graph(const json_t *definition, const double *options, ug_error *error);

#endif
