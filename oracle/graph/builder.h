/* The part of the graph builder that is not for definitions; theirs is <ulpgate/op.h>. */
#ifndef UG_ORACLE_GRAPH_BUILDER_H
#define UG_ORACLE_GRAPH_BUILDER_H

#include "oracle/graph/node.h"

/* `options` are values in the order of their declaration, or null for the defaults. */
ug_graph *ug_graph_begin(const double *options);
/* Derives the gradients. Frees the graph and gives null if the definition had a mistake. */
ug_graph *ug_graph_finish(ug_graph *g, ug_error *error);
/* Both, around a definition. */
ug_graph *ug_graph_define(void (*define)(ug_graph *g), const double *options, ug_error *error);

ug_dim ug_declare_dim(ug_graph *g, const char *name, ug_dim_info info);
bool ug_is_name(const char *name);
bool ug_is_name_within(const char *name, size_t size);
/* Gives the option's value in this graph. */
double ug_declare_option(ug_graph *g, const char *name, ug_option_kind kind, ug_choices choices);
/* Declares the option `autocast` if the op has a parameter, and applies it to the dtypes. */
void ug_declare_autocast(ug_graph *g);

#endif
