/* What an evaluator is asked, on a CPU or a GPU. */
#ifndef UG_ORACLE_BUDGET_PROBLEM_H
#define UG_ORACLE_BUDGET_PROBLEM_H

#include "oracle/budget/tier.h"
#include "oracle/graph/plan.h"

/* One call of an op. */
typedef struct ug_problem {
    const ug_plan *plan;
    const int64_t *sizes;     /* of every dimension */
    ug_dtype dtype;           /* in which intermediates are stored, from `eager` on */
    const ug_tensor *tensors; /* the graph's, in host memory; unused ones may be empty */
    /* Above 1, the real call has the tensors that many times over along the repeatable dimension.
     * One period is evaluated, and sums over it count each term that often. */
    int64_t repeats;
    bool hasty; /* a result fails its samples after a few: see UG_HASTY */
} ug_problem;

/* How often each position of those dimensions occurs in the real call. */
static inline double ug_multiplicity(const ug_problem *problem, ug_dims dims)
{
    return ug_graph_repeats(problem->plan->graph, dims) ? (double)UG_MAX(problem->repeats, 1) : 1;
}

typedef enum ug_mode {
    UG_BUDGETS,   /* exact values, with the worst error of the tier */
    UG_VALUES,    /* exact values; errors mean nothing */
    UG_SIMULATED, /* values as the tier's arithmetic would round them; errors mean nothing */
    UG_OVERFLOWS  /* errors are infinite where the tier can overflow an intermediate */
} ug_mode;

/* The tier whose roundings an evaluation takes. The overflows of `lossy` are those of `eager`, with
 * products that flush: its bound for a long sum would excuse nearly any NaN. */
static inline ug_tier ug_rounding_tier(ug_mode mode, ug_tier tier)
{
    return mode == UG_OVERFLOWS ? UG_EAGER : tier;
}

#endif
