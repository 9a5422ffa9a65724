/* What an input must be beyond its domain, such as distinct or of unit norm. */
#ifndef UG_FUZZ_CASE_CONSTRAINT_H
#define UG_FUZZ_CASE_CONSTRAINT_H

#include "oracle/graph/graph.h"

static inline bool ug_cuts_an_axis(const ug_port *port)
{
    return port->constraint >= UG_OFFSETS && port->constraint <= UG_COUNTS;
}

static inline bool ug_is_distinct(const ug_port *port)
{
    return port->constraint == UG_DISTINCT || port->constraint == UG_DISTINCT_IN_ROWS;
}

/* Which stretches of an axis are empty: about that share, chosen by that stream. */
typedef struct ug_emptying {
    uint64_t key;
    float share;
} ug_emptying;

/* Turns the values that a recipe made into such values. False if those sizes leave none. */
bool ug_constrain(const ug_port *port, const int64_t *sizes, const ug_tensor *tensor,
                  ug_emptying emptying, ug_error *error);

/* Raises chosen sizes, where it can, until every constraint has values: a page for each entry of a
 * table, say, or a token for each sequence. The others follow. */
void ug_make_room(const ug_graph *graph, int64_t *sizes);

/* Whether values that were written out are in the port's domain, and keep its constraint. */
bool ug_values_allowed(const ug_port *port, const int64_t *sizes, const ug_tensor *tensor,
                       ug_error *error);

#endif
