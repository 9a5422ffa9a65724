/* Projections, routing and the optimiser, in the words of <ulpgate/op.h>. */
#include "ci/converge/native/pieces.h"

#include "oracle/graph/builder.h"

#include <stdlib.h>
#include <string.h>

static const ug_traits constant = {.no_gradient = true};
static const ug_traits wide_constant = {.storage = UG_FLOAT32, .no_gradient = true};

static ug_shape matrix(ug_graph *g)
{
    ug_dim rows = ug_dim_batch(g, "rows"), width = ug_dim_feature(g, "width");
    return UG_SHAPE(rows, width);
}

static void linear(ug_graph *g)
{
    ug_dim rows = ug_dim_batch(g, "rows"), outputs = ug_dim_feature(g, "outputs");
    ug_dim width = ug_dim_feature(g, "width");
    ug_node x = ug_input(g, "x", UG_SHAPE(rows, width));
    ug_node weight = ug_input(g, "weight", UG_SHAPE(outputs, width));
    ug_node bias = ug_input_with(g, "bias", UG_SHAPE(outputs), (ug_traits){.optional = true});

    ug_node y = ug_dot(x, weight, width);
    ug_output(g, "y", ug_present(bias) ? ug_add(y, bias) : y);
}

static void add(ug_graph *g)
{
    ug_shape shape = matrix(g);
    ug_node a = ug_input(g, "a", shape), b = ug_input(g, "b", shape);
    ug_output(g, "y", ug_add(a, b));
}

static void scale(ug_graph *g)
{
    ug_node x = ug_input(g, "x", matrix(g));
    ug_output(g, "y", ug_mul(x, ug_option(g, "factor", UG_CHOICES(1))));
}

static void softcap(ug_graph *g)
{
    ug_node x = ug_input(g, "x", matrix(g));
    ug_output(g, "y", ug_softcap(x, ug_option(g, "softcap", UG_CHOICES(1))));
}

static void log_softmax(ug_graph *g)
{
    ug_shape shape = matrix(g);
    ug_output(g, "y", ug_log_softmax(ug_input(g, "x", shape), shape.axes[1]));
}

/* 1 for each token's top_k experts. Only float64 runs this, where logits do not tie. */
static void route(ug_graph *g)
{
    ug_shape shape = matrix(g);
    ug_dim experts = shape.axes[1], others = ug_dim_times(g, "others", experts, 1);
    ug_node logits = ug_input_with(g, "logits", shape, constant);
    ug_node top_k = ug_option_integer(g, "top_k", UG_CHOICES(2));

    ug_node beaten = ug_sum(ug_less(logits, ug_rename(logits, experts, others)), others);
    ug_output(g, "chosen", ug_less(beaten, top_k));
}

/* Lowers the logits of the experts that were not chosen by far more than rounding moves them, so
 * that a kernel which routes by itself makes the same choice. Its result does not depend on them.
 */
static void pin(ug_graph *g)
{
    ug_shape shape = matrix(g);
    ug_node logits = ug_input(g, "logits", shape);
    ug_node chosen = ug_input_with(g, "chosen", shape, constant);
    ug_output(g, "y", ug_add(logits, ug_scale(ug_shift(chosen, -1), 4)));
}

/* The second half of the `moe` op, for a given choice of experts. */
static void mix(ug_graph *g)
{
    ug_dim rows = ug_dim_batch(g, "rows"), experts = ug_dim_count(g, "experts");
    ug_dim width = ug_dim_feature(g, "width"), hidden = ug_dim_feature(g, "hidden");
    ug_node gated = ug_input(g, "gated", UG_SHAPE(rows, experts, hidden));
    ug_node down_weight = ug_input(g, "down_weight", UG_SHAPE(experts, width, hidden));
    ug_node logits = ug_input(g, "logits", UG_SHAPE(rows, experts));
    ug_node chosen = ug_input_with(g, "chosen", UG_SHAPE(rows, experts), constant);

    ug_node shares = ug_mul(chosen, ug_softmax(logits, experts));
    shares = ug_div(shares, ug_sum(shares, experts));
    ug_output(g, "y", ug_sum(ug_mul(ug_dot(gated, down_weight, hidden), shares), experts));
}

/* PyTorch's AdamW; the rate, eps and the moments' corrections for the step are inputs. */
static void adamw(ug_graph *g)
{
    const double decay = 0.01;
    ug_shape all = UG_SHAPE(ug_dim_feature(g, "elements"));
    ug_node weights = ug_input_with(g, "weights", all, wide_constant);
    ug_node gradient = ug_input_with(g, "gradient", all, wide_constant);
    ug_node mean = ug_input_with(g, "mean", all, wide_constant);
    ug_node square = ug_input_with(g, "square", all, wide_constant);
    ug_node mean_correction = ug_input_with(g, "mean_correction", UG_NO_AXES, wide_constant);
    ug_node square_correction = ug_input_with(g, "square_correction", UG_NO_AXES, wide_constant);
    ug_node rate = ug_input_with(g, "rate", UG_NO_AXES, wide_constant);
    ug_node eps = ug_input_with(g, "eps", UG_NO_AXES, wide_constant);
    gradient = ug_scale(gradient, 1 / ug_value(ug_option(g, "loss_scale", UG_CHOICES(1))));

    mean = ug_add(ug_scale(mean, UG_BETA1), ug_scale(gradient, 1 - UG_BETA1));
    square = ug_add(ug_scale(square, UG_BETA2), ug_scale(ug_mul(gradient, gradient), 1 - UG_BETA2));
    ug_node size = ug_add(ug_sqrt(ug_mul(square, square_correction)), eps);
    ug_node update = ug_add(ug_div(ug_mul(mean, mean_correction), size), ug_scale(weights, decay));
    ug_output_with(g, "new_weights", ug_sub(weights, ug_mul(update, rate)), all, UG_FLOAT32);
    ug_output_with(g, "new_mean", mean, all, UG_FLOAT32);
    ug_output_with(g, "new_square", square, all, UG_FLOAT32);
}

static const struct {
    const char *name;
    void (*define)(ug_graph *g);
} pieces[] = {{"linear", linear},
              {"add", add},
              {"scale", scale},
              {"softcap", softcap},
              {"log_softmax", log_softmax},
              {"route", route},
              {"pin", pin},
              {"mix", mix},
              {"adamw", adamw}};

/* A piece has at most one option. */
typedef struct made {
    struct made *next;
    const ug_plan *plan;
} made;

static int find(const char *name)
{
    for (int piece = 0; piece < UG_COUNT(pieces); piece++)
        if (strcmp(pieces[piece].name, name) == 0)
            return piece;
    return -1;
}

bool ug_is_piece(const char *name)
{
    return find(name) >= 0;
}

const ug_plan *ug_piece_plan(const char *name, const double *options, ug_error *error)
{
    static made *plans[UG_COUNT(pieces)];
    int piece = find(name);
    if (piece < 0) {
        ug_error_set(error, UG_CANNOT_RUN, "a model has no piece named %s", name);
        return NULL;
    }
    for (const made *known = plans[piece]; known; known = known->next) {
        const ug_graph *graph = known->plan->graph;
        if (!graph->n_options ||
            graph->options[0].value == (options ? options[0] : graph->options[0].choices[0]))
            return known->plan;
    }
    ug_graph *graph = ug_graph_define(pieces[piece].define, options, error);
    ug_plan *plan = graph ? ug_plan_make(graph, error) : NULL;
    made *fresh = plan ? malloc(sizeof *fresh) : NULL;
    if (!fresh) {
        if (plan)
            (void)ug_fail_memory(error);
        ug_plan_free(plan);
        return NULL;
    }
    *fresh = (made){plans[piece], plan};
    plans[piece] = fresh;
    return plan;
}
