/* Says which kind of step each shake is, and adds what only a graph's table of primitives knows. */
#include "oracle/budget/graph_noise.h"

#include "oracle/graph/codes.h"
#include "oracle/graph/shaken.h"

static const ug_noise silence = {.bound = INFINITY, .largest = INFINITY};

void ug_noises_clear(const ug_plan *shaken, ug_noise *noises)
{
    for (int i = 0; i < shaken->n_shakes; i++)
        noises[i] = silence;
}

bool ug_noises_of_ties(const ug_plan *shaken, int sign, ug_noise *noises)
{
    bool any = false;
    ug_noises_clear(shaken, noises);
    for (int i = 0; i < shaken->n_shakes; i++) {
        if (shaken->shakes[i].kind != UG_SHAKE_TIE)
            continue;
        noises[i].bias = sign * 0x1p-40; /* float64's own errors are below that */
        noises[i].ramp = sign;
        noises[i].at_zero = 0x1p-600;
        any = true;
    }
    return any;
}

/* One node, in one sample. */
typedef struct subject {
    const ug_problem *problem;
    const ug_graph *graph;
    const ug_node_info *node;
    ug_sample sample;
    int place;
} subject;

static double terms_of(const subject *s, const ug_node_info *node)
{
    const ug_node_info *nodes = s->graph->nodes;
    ug_dims summed = node->over;
    if (node->primitive == UG_SCATTER) /* all may go to one place */
        summed = (nodes[node->operands[0]].dims | nodes[node->operands[1]].dims) & ~node->keeps;
    return ug_dims_elements(summed, s->problem->sizes) * ug_multiplicity(s->problem, summed);
}

static ug_sampled_step step_of(const subject *s)
{
    const ug_node_info *node = s->node;
    ug_dtype storage = s->problem->dtype;
    bool has_range = node->precision == UG_STORED && node->primitive != UG_INPUT;
    ug_sampled_step step = {.kind = UG_STEP_ARITHMETIC,
                            .narrow = ug_tier_dtype(s->sample.tier, storage, node),
                            .of_inputs = node->precision != UG_SCALAR || node->dims || node->over,
                            .of_fp8 =
                                s->sample.tier != UG_FUSED && ug_is_fp8_product(s->graph, node),
                            .terms = 1};
    step.stored = has_range ? step.narrow : UG_FP32;
    int product = s->sample.tier == UG_FUSED ? -1 : ug_accumulating_operand(s->graph, node);
    if (node->primitive == UG_INPUT && s->graph->tensors[(int)node->number].storage != UG_FLOAT32) {
        step.narrow = UG_FP32;
    } else if (product >= 0) {
        step.kind = UG_STEP_PRODUCT;
        step.terms = terms_of(s, &s->graph->nodes[node->operands[product]]);
    } else if (ug_primitives[node->primitive].form == UG_REDUCTION) {
        step.kind = node->primitive == UG_DOT ? UG_STEP_PRODUCT : UG_STEP_SUM;
        step.terms = terms_of(s, node);
    } else if (node->primitive == UG_ADD) {
        step.kind = UG_STEP_ADDITION;
    } else if (ug_primitives[node->primitive].is_function) {
        step.kind = UG_STEP_FUNCTION;
    }
    return step;
}

/* Even in `fused`, a product adds in any order and a cast rounds. */
static ug_noise noise_of(const subject *s, const ug_sampled_step *step, ug_shaken what)
{
    ug_sample sample = s->sample;
    if (s->node->primitive == UG_DOT || s->node->primitive == UG_CAST)
        sample.tier = UG_MAX(sample.tier, UG_EAGER);
    return ug_sample_noise(&sample, step, what, s->place, 1);
}

/* A matrix unit flushes all subnormals or none, so some samples really do. Those of float32 seldom
 * matter, and one is enough. */
static void flush(const subject *s, ug_noise *noise)
{
    double limit = ug_tier_flush_limit(s->sample.tier, s->problem->dtype);
    if ((limit > 0 ? s->sample.index % 2 : s->sample.index) != 1)
        return;
    noise->dropped |= 1;
    noise->least = fmax(noise->least, fmax(limit, UG_UNDERFLOW32));
    noise->underflow = 0;
}

static ug_noise of_constant(const subject *s)
{
    double value = s->node->number;
    double rounded = ug_sample_constant(&s->sample, s->problem->dtype, value);
    ug_noise noise = silence;
    noise.bias = rounded == value ? 0 : rounded / value - 1;
    return noise;
}

static ug_noise of_result(const subject *s)
{
    ug_tier tier = s->sample.tier;
    ug_sampled_step step = step_of(s);
    ug_noise noise = noise_of(s, &step, UG_SHAKEN_RESULT);
    ug_rounding rounding = ug_tier_rounding(tier, s->problem->dtype, s->node);
    noise.absolute += ug_sample_loudness(&s->sample) * rounding.floor;
    if (tier == UG_LOSSY && s->problem->dtype == UG_FP16 && ug_is_product_result(s->graph, s->node))
        flush(s, &noise);
    noise.largest /= UG_SLACK; /* an equivalent formula may overflow a little sooner */
    return noise;
}

/* An operand's own rounding is its node's. Only in `lossy` is a sum kept in fewer digits. */
static ug_noise of_terms(const subject *s, bool accumulates)
{
    ug_sampled_step step = step_of(s);
    bool product = s->node->primitive == UG_DOT;
    if (s->sample.tier != UG_LOSSY || !accumulates)
        step.narrow = UG_FP32;
    else if (product)
        step.narrow = s->problem->dtype;
    ug_noise noise = noise_of(s, &step, UG_SHAKEN_OPERAND);
    if (product)
        flush(s, &noise);
    return noise;
}

/* In a sample, the largest operand's noise cancels against the peak. It does not in a kernel that
 * works out exp(x - log sum), or that recomputes x for its backward pass. */
static ug_noise of_shifted(const subject *s)
{
    const ug_node_info *x = &s->graph->nodes[ug_plan_source(s->graph, s->node->operands[1])];
    double roundoff = 2 * UG_ROUNDOFF32;
    if (x->primitive != UG_INPUT)
        roundoff += ug_dtypes[ug_tier_dtype(s->sample.tier, s->problem->dtype, x)].roundoff / 2;
    ug_sampled_step step = {.kind = UG_STEP_ARITHMETIC,
                            .stored = UG_FP32,
                            .narrow = UG_FP32,
                            .of_inputs = true,
                            .terms = 1};
    ug_noise noise = noise_of(s, &step, UG_SHAKEN_RESULT);
    *(s->node->primitive == UG_SOFTMAX ? &noise.exponent : &noise.cancelled) =
        ug_sample_loudness(&s->sample) * roundoff;
    noise.bound = s->node->primitive == UG_SOFTMAX ? 1 : INFINITY;
    return noise;
}

static ug_noise raising(bool raises)
{
    ug_noise noise = silence;
    noise.ramp = 1;
    noise.at_zero = raises;
    return noise;
}

/* The twinned samples that do not, set swamped sums to 0, which leaves no error to keep. */
static bool uncouples(const subject *s)
{
    return s->sample.index % 4 != 2;
}

static ug_noise of_shake(const subject *s, ug_shake_kind kind)
{
    switch (kind) {
    case UG_SHAKE_RESULT:
        return s->node->primitive == UG_CONSTANT ? of_constant(s) : of_result(s);
    case UG_SHAKE_TERMS:
    case UG_SHAKE_FACTOR:
        return of_terms(s, kind == UG_SHAKE_TERMS);
    case UG_SHAKE_SHIFTED:
        return of_shifted(s);
    case UG_SHAKE_FORMULA: /* they take turns, and change places as the styles come round */
        return raising((s->sample.index + s->sample.index / 6) % 2);
    case UG_SHAKE_UNZEROED:
        return raising(uncouples(s));
    case UG_SHAKE_UNCOUPLED:
        return raising(uncouples(s) && ug_hash_add(s->sample.index, s->place) % 2);
    case UG_SHAKE_TIE:
        break;
    }
    return silence;
}

void ug_noises_of_sample(const ug_problem *problem, const ug_plan *shaken, const ug_sample *sample,
                         ug_noise *noises)
{
    const ug_graph *graph = problem->plan->graph;
    for (int i = 0; i < shaken->n_shakes; i++) {
        const subject s = {problem, graph, &graph->nodes[shaken->shakes[i].node], *sample, i};
        noises[i] = of_shake(&s, shaken->shakes[i].kind);
    }
}
