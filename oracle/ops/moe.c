/* Mixtral's mixture of experts. Every expert is evaluated, and those not chosen weigh 0. */
#include "oracle/ops/common/formulas.h"

/* 1 for k experts. Ties go to the first, but only in rows where they would let in more than k: to
 * break one between two that are both chosen would put both in doubt. */
static ug_node choose(ug_node logits, ug_dim experts, ug_dim others, ug_node k)
{
    ug_graph *g = logits.graph;
    ug_node no = ug_integer(g, 0), yes = ug_integer(g, 1);
    ug_node own = ug_index(g, experts), theirs = ug_index(g, others);
    ug_node rivals = ug_rename(logits, experts, others);
    ug_node beaten = ug_select(ug_equal(own, theirs), no, ug_less(logits, rivals));
    ug_node matched = ug_select(ug_less(rivals, logits), no, yes);
    ug_node behind = ug_select(ug_less(theirs, own), matched, beaten);
    ug_node with_ties = ug_less(ug_sum(beaten, others), k);
    ug_node too_many = ug_less(k, ug_sum(with_ties, experts));
    return ug_select(too_many, ug_less(ug_sum(behind, others), k), with_ties);
}

static ug_node share_out(ug_node chosen, ug_node weights, ug_dim experts)
{
    weights = ug_keep(chosen, weights);
    return ug_div(weights, ug_sum(weights, experts));
}

static void define(ug_graph *g)
{
    ug_dim rows = ug_dim_batch(g, "rows"), experts = ug_dim_count(g, "experts");
    ug_dim others = ug_dim_times(g, "others", experts, 1);
    ug_dim hidden = ug_dim_feature(g, "hidden"), width = ug_dim_feature(g, "width");
    ug_node x = ug_input(g, "x", UG_SHAPE(rows, width));
    ug_node logits = ug_input(g, "router_logits", UG_SHAPE(rows, experts));
    ug_node gate_weight = ug_parameter(g, "gate_weight", UG_SHAPE(experts, hidden, width));
    ug_node up_weight = ug_parameter(g, "up_weight", UG_SHAPE(experts, hidden, width));
    ug_node down_weight = ug_parameter(g, "down_weight", UG_SHAPE(experts, width, hidden));
    ug_node top_k = ug_option_integer(g, "top_k", UG_CHOICES(2, 1, 3));

    ug_node chosen = choose(logits, experts, others, top_k);
    /* Some kernels take the softmax of all logits first, and some only of those chosen. */
    ug_node weights = ug_exp(ug_sub(logits, ug_peak(logits, experts)));
    ug_node shares = ug_either(share_out(chosen, ug_softmax(logits, experts), experts),
                               share_out(chosen, weights, experts));

    x = ug_expand(x, experts); /* each expert has its own gradient for it, before they are added */
    ug_node gate = ug_silu(ug_dot(x, gate_weight, width));
    ug_node each = ug_dot(ug_mul(gate, ug_dot(x, up_weight, width)), down_weight, hidden);
    ug_output(g, "y", ug_sum(ug_mul(each, shares), experts));
}

UG_OP(moe, "SwiGLU MLPs, mixed by the softmax of the top_k router logits", define);
