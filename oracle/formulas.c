/* Shared formulas. */
#include "oracle/formulas.h"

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
    return ug_apply(x.graph, (ug_node_info){.primitive = primitive,
                                            .operands = {value.index, x.index},
                                            .over = UG_BIT(dim.index)});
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

ug_node ug_broadcast(ug_node x, ug_dim one_or, ug_dim full)
{
    ug_node at = ug_index(x.graph, full);
    return ug_gather(x, one_or, ug_keep(ug_less(at, ug_size(x.graph, one_or)), at));
}

ug_loss ug_loss_target(ug_graph *g, ug_dim rows, ug_dim classes)
{
    ug_node ignore_index = ug_option_integer(g, "ignore_index", UG_CHOICES(-100, -1, 0, 2));
    ug_node target = ug_labels(g, "target", UG_SHAPE(rows), classes, ignore_index);
    return (ug_loss){rows, classes, target, ignore_index};
}

/* PyTorch's cross entropy, with a soft cap before it and an unweighted z-loss after it. */
ug_node ug_cross_entropy(ug_node logits, ug_loss loss)
{
    enum { MEAN, SUM, NONE };
    ug_graph *g = logits.graph;
    int reduction = ug_option_word(g, "reduction", UG_WORDS("mean", "sum", "none"));
    double smoothing = ug_value(ug_option(g, "label_smoothing", UG_CHOICES(0, 0.1, 0.5)));
    ug_node softcap = ug_option_or_off(g, "softcap", UG_CHOICES(0, 30, 50, 2));
    ug_node z_loss = ug_option(g, "z_loss", UG_CHOICES(0, 1e-4, 0.05));
    ug_traits optional = {.domain = UG_POSITIVE, .no_gradient = true, .optional = true};
    ug_node weight = ug_input_with(g, "class_weight", UG_SHAPE(loss.classes), optional);

    ug_node counts = ug_equal(ug_equal(loss.target, loss.ignore_index), ug_integer(g, 0));
    logits = ug_softcap(logits, softcap);
    ug_node log_p = ug_log_softmax(logits, loss.classes), share = counts;
    if (ug_present(weight)) {
        log_p = ug_mul(log_p, weight);
        share = ug_keep(counts, ug_gather(weight, loss.classes, loss.target));
    }

    ug_node total = ug_neg(ug_pick(log_p, loss.classes, loss.target));
    if (smoothing != 0) {
        ug_node uniform = ug_scale(ug_mean(log_p, loss.classes), smoothing);
        total = ug_sub(ug_scale(total, 1 - smoothing), uniform);
    }
    /* The mean over no labels is NaN, which decides nothing; the mask keeps its gradient 0. */
    total = ug_keep(counts, total);
    if (reduction != NONE)
        total = ug_sum(total, loss.rows);
    if (reduction == MEAN)
        total = ug_div(total, ug_sum(share, loss.rows));
    if (ug_value(z_loss) == 0)
        return total;

    ug_node z = ug_logsumexp(logits, loss.classes);
    z = ug_keep(counts, ug_mul(ug_mul(z, z), z_loss));
    if (reduction != NONE)
        z = ug_sum(z, loss.rows);
    if (reduction == MEAN)
        z = ug_div(z, ug_sum(counts, loss.rows));
    return ug_add(total, z);
}
