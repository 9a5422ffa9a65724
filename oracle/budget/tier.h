/* Tiers: kinds of arithmetic, and what each may do to one operation. */
#ifndef UG_ORACLE_BUDGET_TIER_H
#define UG_ORACLE_BUDGET_TIER_H

#include "oracle/budget/rounding.h"
#include "oracle/graph/graph.h"

/* Raised whenever a change here, in rule.h, score.h or primitives.h can move a verdict. */
enum { UG_RULE_VERSION = 3 };

typedef enum ug_tier {
    UG_FUSED, /* float32 inside, pairwise or compensated sums, one rounding at the end */
    UG_EAGER, /* every intermediate in the storage dtype, float32 sums in any order */
    UG_LOSSY, /* sums in the storage dtype, TF32 or flushing products, approximate tanh */
    UG_WRONG, /* none of these */
    UG_TIERS
} ug_tier;

extern const char *const ug_tier_names[UG_TIERS];

/* The dtype whose digits a node's result keeps; UG_INT64 if it is exact. */
ug_dtype ug_tier_dtype(ug_tier tier, ug_dtype storage, const ug_node_info *node);
/* What a simulation of that arithmetic rounds the node to. */
ug_digits ug_tier_digits(ug_tier tier, ug_dtype storage, const ug_node_info *node);
/* The largest value that a node holds when intermediates are stored. */
double ug_node_range(ug_dtype storage, const ug_node_info *node);

/* Whether a matrix unit may be what writes a node: a product, also scaled or with a bias added. */
bool ug_is_product_result(const ug_graph *graph, const ug_node_info *node);
/* What a matrix unit reads or writes may become 0 if it is smaller than this. */
double ug_tier_flush_limit(ug_tier tier, ug_dtype storage);
/* Adds that to the rounding of a product's result. */
void ug_allow_flush(double limit, const ug_graph *graph, const ug_node_info *node,
                    ug_rounding *rounding);

ug_rounding ug_tier_rounding(ug_tier tier, ug_dtype storage, const ug_node_info *node);
/* A bias or another product that is added to a matrix product may be what its sum starts from: each
 * term then rounds at that size too. Gives the operand that is the product, or -1. */
int ug_accumulating_operand(const ug_graph *graph, const ug_node_info *node);
/* Adds to an element-wise node's rounding what that allows, and what a tie of floats does. True if
 * its step is then to take its operands the other way round. */
bool ug_tier_refine(ug_tier tier, const ug_graph *graph, const ug_node_info *node,
                    const int64_t *sizes, ug_rounding *rounding);
ug_growth ug_tier_sum_growth(ug_tier tier, ug_dtype storage, const ug_node_info *node);
/* The error of a sum of `terms` products, relative to the sum of their magnitudes. */
double ug_tier_dot_growth(ug_tier tier, ug_dtype storage, const ug_graph *graph,
                          const ug_node_info *node, double terms);

/* Whose range and rounding a result is scored by. Codes have neither. */
static inline const ug_dtype_info *ug_scored_as(ug_dtype dtype)
{
    return &ug_dtypes[ug_dtypes[dtype].underflow > 0 ? dtype : UG_FP64];
}

#endif
