/* What cases are made from besides a formula: the structure of an input's values, and an outline's
 * examples and costs. graph.h holds these, and outline.h reads them. */
#ifndef UG_ORACLE_GRAPH_OUTLINE_DATA_H
#define UG_ORACLE_GRAPH_OUTLINE_DATA_H

#include "base/dtype.h"

enum { UG_MAX_DIMS = 16, UG_MAX_OPTIONS = 10, UG_MAX_EXAMPLES = 64, UG_MAX_COSTS = 32 };

/* What an input is beyond its domain. Those from UG_DISTINCT on are for labels, of which there are
 * n classes. All but UG_DISTINCT hold along the last axis. */
typedef enum ug_constraint {
    UG_UNCONSTRAINED,
    UG_NEGATIVE,
    UG_FRACTIONS, /* within (0, 1) */
    UG_UNIT_NORM,
    UG_DISTINCT, /* slots, or a table of pages that no two sequences share */
    UG_DISTINCT_IN_ROWS,
    UG_SORTED,
    /* These three cut an axis of n into stretches. */
    UG_OFFSETS, /* from 0 to n */
    UG_ENDS,    /* the same without the 0 */
    UG_COUNTS,  /* which sum to n */
    UG_LENGTHS, /* each up to n */
    UG_CONSTRAINTS
} ug_constraint;

extern const char *const ug_constraint_names[UG_CONSTRAINTS];

typedef enum ug_quirk {
    UG_MAY_BE_EMPTY, /* a stretch or a length may be 0 */
    UG_MAY_BE_NAN,
    UG_MAY_BE_INFINITE,
    UG_BY_COLUMNS, /* it is transposed, unless a case says otherwise */
    UG_OF_OUTLINE,
    UG_QUIRKS
} ug_quirk;

/* A call that the user gave. Its target has the values. */
typedef struct ug_example {
    ug_dtype dtype;
    int64_t sizes[UG_MAX_DIMS];
    double options[UG_MAX_OPTIONS];
} ug_example;

/* A term of what judging takes: it grows as these powers of the sizes. */
typedef struct ug_cost {
    double nanoseconds, bytes;
    uint8_t powers[UG_MAX_DIMS];
} ug_cost;

typedef struct ug_outline {
    int n_examples, n_costs, n_repeated;
    int repeatable; /* as a graph's */
    ug_example examples[UG_MAX_EXAMPLES];
    ug_cost costs[UG_MAX_COSTS];
    ug_cost repeated[UG_MAX_COSTS]; /* outputs that have that dimension; `bytes` counts elements */
} ug_outline;

#endif
