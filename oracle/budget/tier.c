/* Every constant of the verdict rule is in this file, beside UG_SLACK, or in the table of
 * primitives. None belongs to an op.
 *
 * - Some functions also have an absolute error, such as 2^-11 for tanh in `lossy`.
 * - Where rounding could flip a comparison, anything between its two sides is right too.
 * - An exact NaN decides nothing, and an exact infinity is the only right value. Past the dtype's
 *   range, an infinity and the largest value are both right.
 * - From `eager` on, an element whose own intermediates overflow the storage dtype may be any
 *   infinity or NaN.
 * - An integer or fp8 result is right if some value within twice its error rounds to it.
 * - From `eager` on, a float32 parameter may first be rounded to the activations' dtype. And a bias
 *   that is added to a matrix product may be what its sum starts from, and so counts among its
 *   terms.
 * - In `lossy`, an fp16 product may read a subnormal operand as 0, and may be off by the least
 *   normal number in its result, also once that is scaled or has a bias added.
 *   That is what AMD's MI200 does, which is tested only in simulation. There PyTorch also converts
 *   a backward pass's fp16 products to bf16, which can show as `wrong`, unless
 *   ROCBLAS_INTERNAL_FP16_ALT_IMPL and MIOPEN_DEBUG_CONVOLUTION_ATTRIB_FP16_ALT_IMPL are 0.
 * - The bound of an fp8 product is far above the usual loss, so its `eager` is always sampled.
 * - A kernel that returns infinity because it stored a sum in fp16 before dividing it is `wrong`,
 *   since sums have float32's range in practice. */
#include "oracle/budget/tier.h"

#include "oracle/budget/spread_fp8.h"
#include "oracle/graph/codes.h"

#include <math.h>

const char *const ug_tier_names[UG_TIERS] = {"fused", "eager", "lossy", "wrong"};

#define INACCURACY(constant, name, value, error, roundings, fused, eager, lossy, derivative) \
    [constant] = {(roundings), {(fused), (eager), (lossy)}},

static const struct inaccuracy {
    double roundings, floor[UG_WRONG];
} inaccuracies[UG_PRIMITIVES] = {UG_EACH_PRIMITIVE(UG_SKIP_ROW, UG_SKIP_ROW, INACCURACY)};

ug_dtype ug_tier_dtype(ug_tier tier, ug_dtype storage, const ug_node_info *node)
{
    if (node->precision == UG_EXACT)
        return UG_INT64;
    bool stored = node->precision == UG_STORED || node->precision == UG_STATISTIC;
    return stored && (tier != UG_FUSED || node->primitive == UG_CAST) ? storage : UG_FP32;
}

ug_digits ug_tier_digits(ug_tier tier, ug_dtype storage, const ug_node_info *node)
{
    ug_dtype dtype = ug_tier_dtype(tier, storage, node);
    if (dtype == UG_FP16)
        return node->precision == UG_STATISTIC ? UG_FP16_STATISTIC : UG_FP16_DIGITS;
    return dtype == UG_BF16 ? UG_BF16_DIGITS : dtype == UG_FP32 ? UG_FP32_DIGITS : UG_ALL_DIGITS;
}

double ug_node_range(ug_dtype storage, const ug_node_info *node)
{
    bool stored = node->precision == UG_STORED && node->primitive != UG_INPUT;
    return ug_dtypes[stored ? storage : UG_FP32].largest;
}

static bool is_scaled_product(const ug_graph *graph, const ug_node_info *node)
{
    for (int i = 0; i < 2 && node->primitive == UG_MUL; i++)
        if (graph->nodes[node->operands[i]].primitive == UG_DOT &&
            !graph->nodes[node->operands[!i]].dims)
            return true;
    return node->primitive == UG_DOT;
}

bool ug_is_product_result(const ug_graph *graph, const ug_node_info *node)
{
    for (int i = 0; i < 2 && node->primitive == UG_ADD; i++) {
        const ug_node_info *other = &graph->nodes[node->operands[!i]];
        if (is_scaled_product(graph, &graph->nodes[node->operands[i]]) &&
            (other->primitive == UG_INPUT || is_scaled_product(graph, other)))
            return true;
    }
    return is_scaled_product(graph, node);
}

/* AMD's MI200 flushes the subnormals of both 16-bit dtypes. Those of bf16 are float32's, which
 * every tier may flush anywhere. */
double ug_tier_flush_limit(ug_tier tier, ug_dtype storage)
{
    const double least_normal_fp16 = 0x1p-14;
    return tier == UG_LOSSY && storage == UG_FP16 ? least_normal_fp16 : 0;
}

void ug_allow_flush(double limit, const ug_graph *graph, const ug_node_info *node,
                    ug_rounding *rounding)
{
    if (limit > 0 && node->precision != UG_EXACT && ug_is_product_result(graph, node))
        rounding->underflow = limit;
}

ug_rounding ug_tier_rounding(ug_tier tier, ug_dtype storage, const ug_node_info *node)
{
    const ug_dtype_info *dtype = &ug_dtypes[ug_tier_dtype(tier, storage, node)];
    ug_rounding rounding = {dtype->roundoff, dtype->underflow, 0, 0};
    if (node->precision != UG_SCALAR) { /* constants such as 1 / n are worked out on the host */
        rounding.own = inaccuracies[node->primitive].roundings * UG_ROUNDOFF32;
        rounding.floor = inaccuracies[node->primitive].floor[tier];
    }
    return rounding;
}

int ug_accumulating_operand(const ug_graph *graph, const ug_node_info *node)
{
    for (int i = 0; i < 2 && node->primitive == UG_ADD; i++) {
        ug_primitive other = graph->nodes[node->operands[!i]].primitive;
        if (graph->nodes[node->operands[i]].primitive == UG_DOT &&
            (other == UG_INPUT || other == UG_DOT))
            return i;
    }
    return -1;
}

bool ug_tier_refine(ug_tier tier, const ug_graph *graph, const ug_node_info *node,
                    const int64_t *sizes, ug_rounding *rounding)
{
    if (ug_is_float_comparison(graph, node))
        rounding->floor = UG_UNDERFLOW32;
    int product = tier == UG_FUSED ? -1 : ug_accumulating_operand(graph, node);
    if (product >= 0) /* the step takes it as `own`, of its second operand */
        rounding->own =
            ug_dims_elements(graph->nodes[node->operands[product]].over, sizes) * UG_ROUNDOFF32;
    return product == 1;
}

ug_growth ug_tier_sum_growth(ug_tier tier, ug_dtype storage, const ug_node_info *node)
{
    if (node->precision == UG_EXACT)
        return (ug_growth){0, 1};
    if (tier == UG_FUSED)
        return (ug_growth){UG_ROUNDOFF32, 2};
    double unit = ug_dtypes[ug_tier_dtype(tier, storage, node)].roundoff;
    return (ug_growth){tier == UG_LOSSY ? unit : UG_ROUNDOFF32, INFINITY};
}

/* Each term may lose the accumulator's last bit; so may the accumulator, twice in each group. A
 * subnormal code counts as up to 8 times its value, which moves that bit up for its group. */
static double fp8_growth(ug_tier tier, double terms)
{
    const double promoted_after = 128;
    double run = tier == UG_FUSED ? 0 : tier == UG_EAGER ? fmin(terms, promoted_after) : terms;
    double groups = ceil(run / UG_FP8_GROUP), in_one = fmin(run, UG_FP8_GROUP) + fmin(groups, 1);
    return (run + 2 * groups + 7 * in_one) * UG_FP8_LAST_BIT;
}

double ug_tier_dot_growth(ug_tier tier, ug_dtype storage, const ug_graph *graph,
                          const ug_node_info *node, double terms)
{
    const double truncated_tf32_operands = 0x1p-9;
    if (node->precision == UG_EXACT)
        return 0;
    double growth = tier == UG_LOSSY ? terms * ug_dtypes[storage].roundoff + truncated_tf32_operands
                                     : terms * UG_ROUNDOFF32;
    return ug_is_fp8_product(graph, node) ? growth + fp8_growth(tier, terms) : growth;
}
