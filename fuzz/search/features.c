/* Three kinds of feature. The case's own make-up decides only what the corpus keeps. How near each
 * result came to its budget, and edges of the target's code, also decide what is mutated. Nearness
 * needs no instrumentation, so it guides GPU kernels too. */
#include "fuzz/search/features.h"

#include "base/random.h"
#include "fuzz/case/predicate.h"
#include "fuzz/search/coverage.h"

#include <math.h>

enum { SIZE, LAYOUT, PATTERN, ACCENT, MAGNITUDE, OPTIONS, GRADIENTS, SCORE, FAILURE, EDGE, ORDER };

typedef struct collector {
    ug_features *features;
    uint64_t op;
} collector;

/* `what` and `value` are small, so most of an op's many tensors share features or have none. */
static void add(const collector *to, int kind, uint64_t what, int64_t value)
{
    uint64_t key = to->op << 52 ^ (uint64_t)kind << 48 ^ what << 32 ^ (uint32_t)value;
    to->features->hashes[to->features->count++] = (uint32_t)ug_mix64(key + 1);
}

/* Its magnitude, and where it stands to the powers of two that blocks and vectors come in. */
static int size_class(int64_t size)
{
    int octave = 63 - __builtin_clzll((uint64_t)size);
    int kind = !(size & (size - 1))         ? 0
               : !((size - 1) & (size - 2)) ? 1
               : !(size & (size + 1))       ? 2
               : size % 8 == 0              ? 3
                                            : 4;
    return kind <= 1 ? 8 * octave + kind : 8 * (octave / 2) + kind;
}

static int magnitude_class(float value)
{
    return value == 0 ? -99 : (ilogbf(value) + 130) / 4;
}

static void add_make_up(const collector *to, const ug_case *c, const ug_graph *graph)
{
    for (int i = 0; i < graph->n_dims; i++)
        if (ug_dim_is_chosen(&graph->dims[i]))
            add(to, SIZE, i, size_class(c->sizes[i]));
    UG_EACH_IN (i, ug_set_and(ug_case_tensors(c, graph), ug_set_below(UG_FEW_TENSORS))) {
        const ug_recipe *recipe = &c->recipes[i];
        add(to, LAYOUT, i, recipe->layout);
        add(to, PATTERN, i, recipe->pattern);
        add(to, ACCENT, i, 2 * recipe->accent + (recipe->amount == 1));
        add(to, MAGNITUDE, 2 * (i * UG_DTYPES + c->dtype), magnitude_class(recipe->scale));
        add(to, MAGNITUDE, 2 * (i * UG_DTYPES + c->dtype) + 1, magnitude_class(recipe->mean));
    }
    int choices[UG_MAX_OPTIONS];
    for (int i = 0; i < graph->n_options; i++) {
        choices[i] = ug_option_choice(&graph->options[i], c->options[i]);
        for (int j = 0; j <= i; j++)
            add(to, OPTIONS, i * UG_MAX_OPTIONS + j, choices[i] << 8 | choices[j]);
    }
    if (c->order || c->garbage)
        add(to, ORDER, c->garbage, c->order);
    add(to, GRADIENTS, c->dtype, (uint32_t)c->gradients.words[0]);
}

/* Octaves far from the budget, and steps of a sixteenth near it. A right kernel's score in `fused`
 * says nothing in 16 bits, where the last rounding alone takes it to 1, or when it is low. */
static int nearness(const ug_verdict *verdict, ug_dtype dtype)
{
    double score = verdict->tier == UG_WRONG ? 0 : verdict->scores[verdict->tier];
    if (verdict->tier == UG_FUSED && (dtype != UG_FP32 || score < 0.5))
        return 0;
    if (score >= 0.25)
        return (int)(16 * score);
    return score < 0x1p-8 ? -9 : ilogb(score);
}

void ug_features_of(ug_features *features, const ug_case *c, const ug_graph *graph,
                    const ug_outcome *outcome)
{
    collector to = {features, (uint64_t)c->op};
    features->count = 0;
    if (!outcome->declined)
        add_make_up(&to, c, graph);
    for (int symptom = 0; symptom < UG_SYMPTOMS; symptom++)
        if (ug_outcome_has(outcome, symptom))
            add(&to, FAILURE, symptom, ug_result_bits(graph, outcome->ports[symptom]));

    features->passive = features->count;
    UG_EACH_IN (r, outcome->judged) {
        const ug_verdict *verdict = &outcome->results[r].verdict;
        uint64_t what = (r % UG_FEW_TENSORS * UG_DTYPES + c->dtype) * UG_TIERS + verdict->tier;
        add(&to, SCORE, 2 * what + ug_verdict_awards(verdict, UG_EAGER),
            nearness(verdict, outcome->results[r].dtype));
    }

    uint32_t *edges = features->hashes + features->count;
    features->edges = ug_coverage_take(edges, UG_MAX_FEATURES - features->count);
    to.op = 0; /* an edge is the same whichever op reached it */
    for (int i = 0; i < features->edges; i++)
        add(&to, EDGE, 0, edges[i]);
}
