/* The formulas of <ulpgate/op.h>. */
#include "oracle/graph/node.h"

#include <math.h>

ug_node ug_mean(ug_node x, ug_dim dim)
{
    return ug_div(ug_sum(x, dim), ug_size(x.graph, dim));
}

static ug_node below_peak(ug_node x, ug_dim dim)
{
    return ug_sub(x, ug_peak(x, dim));
}

/* A backward pass starts from the saved result, and so inherits its rounding and its underflow.
 * Differentiating step by step would miss that, and give budgets that PyTorch itself exceeds. */
static ug_node as_a_whole(ug_primitive primitive, ug_node value, ug_node x, ug_dim dim)
{
    return ug_along(primitive, value, x.index, UG_BIT(dim.index));
}

ug_node ug_softmax(ug_node x, ug_dim dim)
{
    ug_node weights = ug_exp(below_peak(x, dim));
    return as_a_whole(UG_SOFTMAX, ug_div(weights, ug_sum(weights, dim)), x, dim);
}

static ug_node log_of_total(ug_node x, ug_dim dim)
{
    return ug_log(ug_sum(ug_exp(below_peak(x, dim)), dim));
}

ug_node ug_log_softmax(ug_node x, ug_dim dim)
{
    ug_node shifted = below_peak(x, dim);
    return as_a_whole(UG_LOG_SOFTMAX, ug_sub(shifted, log_of_total(x, dim)), x, dim);
}

ug_node ug_logsumexp(ug_node x, ug_dim dim)
{
    ug_node peak = ug_peak(x, dim);
    return as_a_whole(UG_LOGSUMEXP, ug_add(peak, log_of_total(x, dim)), x, dim);
}

ug_node ug_abs(ug_node x)
{
    return ug_maximum(x, ug_neg(x));
}

ug_node ug_relu(ug_node x)
{
    return ug_maximum(x, ug_integer(x.graph, 0));
}

ug_node ug_maximum(ug_node a, ug_node b)
{
    return ug_select(ug_less(b, a), a, b);
}

ug_node ug_clamp(ug_node x, double least, double most)
{
    ug_node low = ug_number(x.graph, least), high = ug_number(x.graph, most);
    return ug_select(ug_less(high, x), high, ug_maximum(x, low));
}

ug_node ug_largest(ug_node x, ug_dim dim)
{
    ug_node at_most = ug_peak(ug_along(UG_UPPER, x, 0, 0), dim);
    return ug_along(UG_NEAR, ug_peak(x, dim), at_most.index, 0);
}

ug_node ug_rms_normalise(ug_node x, ug_dim dim, ug_node eps)
{
    return ug_mul(x, ug_rsqrt(ug_add(ug_mean(ug_mul(x, x), dim), eps)));
}

ug_node ug_silu(ug_node x)
{
    return ug_mul(x, ug_sigmoid(x));
}

ug_node ug_gelu(ug_node x, bool tanh_form)
{
    ug_node curve;
    if (tanh_form) {
        ug_node cubic = ug_mul(ug_mul(ug_scale(x, 0.044715), x), x);
        curve = ug_tanh(ug_scale(ug_add(x, cubic), sqrt(M_2_PI)));
    } else {
        curve = ug_erf(ug_scale(x, M_SQRT1_2));
    }
    ug_node twice_phi = ug_shift(curve, 1);
    return ug_mul(ug_scale(x, 0.5), twice_phi);
}

ug_node ug_softcap(ug_node x, ug_node cap)
{
    return ug_value(cap) != 0 ? ug_mul(ug_tanh(ug_scale(x, 1 / ug_value(cap))), cap) : x;
}

ug_node ug_pick(ug_node x, ug_dim dim, ug_node index)
{
    return ug_sum(ug_keep(ug_equal(ug_index(x.graph, dim), index), x), dim);
}

ug_node ug_slice(ug_node x, ug_dim whole, ug_dim part, ug_node start)
{
    return ug_gather(x, whole, ug_add(ug_index(x.graph, part), start));
}

ug_node ug_join(ug_node a, ug_dim first, ug_node b, ug_dim second, ug_dim whole)
{
    ug_node at = ug_index(a.graph, whole), split = ug_size(a.graph, first);
    ug_node front = ug_gather(a, first, at);
    ug_node back = ug_gather(b, second, ug_sub(at, split));
    return ug_select(ug_less(at, split), front, back);
}

static ug_node joint_index(ug_graph *g, ug_dim outer, ug_dim inner)
{
    ug_node start = ug_mul(ug_index(g, outer), ug_size(g, inner));
    return ug_add(start, ug_index(g, inner));
}

ug_node ug_split(ug_node x, ug_dim whole, ug_dim outer, ug_dim inner)
{
    return ug_gather(x, whole, joint_index(x.graph, outer, inner));
}

ug_node ug_merge(ug_node x, ug_dim outer, ug_dim inner, ug_dim whole)
{
    return ug_scatter(x, whole, joint_index(x.graph, outer, inner));
}

ug_node ug_rename(ug_node x, ug_dim from, ug_dim to)
{
    return ug_gather(x, from, ug_index(x.graph, to));
}

ug_node ug_broadcast(ug_node x, ug_dim one_or, ug_dim full)
{
    ug_node at = ug_index(x.graph, full);
    return ug_gather(x, one_or, ug_keep(ug_less(at, ug_size(x.graph, one_or)), at));
}
