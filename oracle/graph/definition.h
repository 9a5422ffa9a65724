/* The definition of a user's own op, as JSON: its name, its options, and a graph for each choice of
 * them, the last option changing fastest; or else one outline. See docs/reference/formats.md. */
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
