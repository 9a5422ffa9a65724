/* Finds where in a predicate its fault mostly shows, from cases drawn as the search draws them.
 *
 * Each hint is the cut through one quantity that parts the cases best. It must part them far better
 * than chance would, and the hints together must keep most of the failures. */
#include "fuzz/findings/probe.h"
#include "fuzz/search/mutate.h"

#include <math.h>
#include <stdlib.h>

enum {
    MOST_DRAWS = 20000,
    MOST_CASES = 300,
    MEASURED_FOR_EACH = 5, /* of those: cases whose values may be made to look for its amounts */
    UNTIMED_FACTOR = 3,    /* on the cases and their cost, where they take no time from a search */
    GLANCE = 30,           /* cases that will do, if at most one of them passes */
    CASES_A_VARIANT = 4,   /* where more of them compile, it would never have enough */
    LEAST_CASES = 4        /* passing ones that a hint must leave out, and failing ones that stay */
};
static const double least_gain = 0.003, least_share_of_failures = 0.6, worth_of_all_failures = 0.05;
/* Chance reaches it once in 30,000 tries, and a hint is the best of some hundreds. */
static const double least_evidence = 8;
/* In nanoseconds. Against a reference the fewest cases that say anything cost that much. */
static const double cost_of_a_survey = 0.5e9, cost_against_a_reference = 2e9;

/* ug_affordable takes no context. They are set before each use, since probes let others run. */
static const ug_capabilities *fitted_caps;
static double dearest_fit;

static bool is_affordable(const ug_case *c, const ug_plan *plan)
{
    return ug_capabilities_cost(fitted_caps, c, plan) <= dearest_fit;
}

/* UG_UNKNOWN if it could not have shown the finding, or shows another. */
static ug_answer ask(ug_prober *prober, const ug_known *known, ug_case *c)
{
    const ug_outcome *outcome = &prober->pool->message.outcome;
    ug_answer answer = ug_probe(prober, c);
    if (answer != UG_PASSES)
        return answer;
    for (int symptom = 0; symptom < UG_SYMPTOMS; symptom++) {
        ug_failure failure = ug_outcome_failure(outcome, symptom);
        if (UG_ANY_IN(ug_known_explains(known, c, ug_case_plan(c)->graph, &failure)))
            return UG_FAILS;
    }
    bool sharp =
        known->failure.symptom < UG_UNWRITTEN || ug_outcome_is_sharp(outcome, known->failure.ports);
    return sharp && !ug_outcome_failed(outcome) ? UG_PASSES : UG_UNKNOWN;
}

/* Observes cases inside the predicate, and gives the share of all cases that are. */
static double gather(ug_prober *prober, const ug_known *known, const ug_case *shrunk,
                     ug_observations *seen)
{
    const ug_capabilities *all = &prober->pool->caps;
    ug_op_capabilities caps = all->ops[known->op];
    ug_random random = {ug_hash_add(shrunk->seed, UG_MAX_HINTS), 0};
    bool sampled = ug_op_graph(known->op)->outline;
    double dearest = 3 * ug_capabilities_cost(all, shrunk, ug_case_plan(shrunk)) + 5e6;
    int factor = prober->deadline > 0 || sampled ? 1 : UNTIMED_FACTOR, most = factor * MOST_CASES;
    double left = sampled ? cost_against_a_reference : factor * cost_of_a_survey;
    int drawn = 0, inside = 0, measured = 0, passes = 0, variants = 0;
    caps.cramped = true;
    prober->budget *= factor;
    for (int draws = 0; draws < factor * MOST_DRAWS && measured < MEASURED_FOR_EACH * most &&
                        left > 0 && seen->count < (passes > 1 ? most : GLANCE) &&
                        variants <= 1 + inside / CASES_A_VARIANT && ug_probe_may_go_on(prober);
         draws++) {
        ug_case c;
        ug_case_draw(&c, known->op, &caps, &random);
        c.order = UG_ALONE;
        c.configuration = shrunk->configuration;
        c.tuned_kernel = shrunk->tuned_kernel;
        fitted_caps = all;
        dearest_fit = dearest;
        const ug_plan *plan = ug_case_fit(&c, is_affordable, &random);
        if (!plan || (known->failure.symptom > UG_OVERWRITTEN &&
                      !UG_MEET(known->failure.ports, ug_graph_results(plan->graph, c.gradients))))
            continue;
        drawn++;
        measured += ug_predicate_holds(&known->predicate, &c, plan->graph);
        if (!ug_predicate_holds_exactly(&known->predicate, &c, plan->graph))
            continue;
        inside++;
        ug_answer answer = ask(prober, known, &c);
        left -= ug_capabilities_cost(all, &c, plan) * (answer == UG_FAILS ? 3 : 1);
        variants += prober->pool->message.outcome.variants;
        passes += answer == UG_PASSES;
        if (answer != UG_UNKNOWN)
            ug_observe(seen, &c, answer == UG_FAILS);
    }
    return drawn ? (double)inside / drawn : 0;
}

typedef struct counts {
    int passes, failures;
} counts;

static counts plus(counts a, counts b, int times)
{
    return (counts){a.passes + times * b.passes, a.failures + times * b.failures};
}

static double total_of(counts n)
{
    return n.passes + n.failures;
}

/* Of those outcomes, at their own rate of failure. */
static double log_likelihood(counts n)
{
    return (n.passes ? n.passes * log(n.passes / total_of(n)) : 0) +
           (n.failures ? n.failures * log(n.failures / total_of(n)) : 0);
}

/* The search for one more hint. */
typedef struct chooser {
    const ug_graph *graph;
    double inside;      /* the share of all cases that the predicate takes in */
    counts all, within; /* the hints so far */
    ug_hint best;
    double most; /* worth */
} chooser;

/* The mean of the share that fail among the cases kept, and of the share of all others that pass;
 * and a little for each failure kept, which leaves later hints some to spare. */
static double worth_of(const chooser *ch, counts kept)
{
    double each = ch->inside / total_of(ch->all), outside = 1 - each * total_of(kept);
    double failing = kept.failures / total_of(kept);
    double passing = ch->inside == 1 && total_of(kept) == total_of(ch->all)
                         ? failing
                         : 1 - each * (ch->all.failures - kept.failures) / outside;
    return (failing + passing) / 2 + worth_of_all_failures * kept.failures / ch->all.failures;
}

/* A cut that keeps those cases, between those two values of the hint's quantity. */
static void consider(chooser *ch, ug_hint hint, counts kept, float in, float out)
{
    counts left_out = plus(ch->within, kept, -1);
    if (left_out.passes < LEAST_CASES || kept.failures < LEAST_CASES ||
        kept.failures < least_share_of_failures * ch->all.failures)
        return;
    double worth = worth_of(ch, kept);
    if (worth <= ch->most ||
        log_likelihood(kept) + log_likelihood(left_out) - log_likelihood(ch->within) <
            least_evidence ||
        !ug_hint_part(&hint, ch->graph, in, out))
        return;
    worth -= least_gain * ug_hint_intricacy(&hint, ch->graph);
    if (worth > ch->most) {
        ch->best = hint;
        ch->most = worth;
    }
}

/* The cases that have one value of a quantity. */
typedef struct level {
    float value;
    counts n;
} level;

static int by_value(const void *a, const void *b)
{
    float first = ((const level *)a)->value, second = ((const level *)b)->value;
    return (first > second) - (first < second);
}

/* Tries each comparison and value. */
static void consider_quantity(chooser *ch, ug_hint hint, const ug_observation *const *cases,
                              int n_cases)
{
    static level levels[UG_MAX_OBSERVATIONS];
    int read = 0, count = 0;
    counts exempt = ch->within;
    for (int i = 0; i < n_cases; i++)
        if (!hint.in_16_bits || cases[i]->c.dtype != UG_FP32)
            levels[read++] = (level){ug_hint_read(&hint, &cases[i]->c, &cases[i]->measures),
                                     {!cases[i]->fails, cases[i]->fails}};
    qsort(levels, read, sizeof *levels, by_value);
    for (int i = 0; i < read; i++) {
        exempt = plus(exempt, levels[i].n, -1);
        if (count && levels[count - 1].value == levels[i].value)
            levels[count - 1].n = plus(levels[count - 1].n, levels[i].n, 1);
        else
            levels[count++] = levels[i];
    }
    for (hint.is = 0; hint.is < UG_COMPARISONS; hint.is++) {
        counts below = {0};
        for (int i = 0; i < count && ug_hint_makes_sense(&hint, ch->graph); i++) {
            float value = levels[i].value;
            if (hint.is == UG_AT_LEAST && i)
                consider(ch, hint, plus(ch->within, below, -1), value, levels[i - 1].value);
            else if (hint.is == UG_AT_MOST && i)
                consider(ch, hint, plus(exempt, below, 1), levels[i - 1].value, value);
            else if (hint.is == UG_IS)
                consider(ch, hint, plus(exempt, levels[i].n, 1), value, NAN);
            else if (hint.is == UG_IS_NOT)
                consider(ch, hint, plus(ch->within, levels[i].n, -1), NAN, value);
            below = plus(below, levels[i].n, 1);
        }
    }
}

/* `idle` has the tensors whose values are known not to matter. */
static bool add_hint(const ug_observations *seen, double inside, ug_set idle, ug_hints *hints)
{
    static const ug_observation *cases[UG_MAX_OBSERVATIONS];
    chooser ch = {ug_op_graph(seen->items[0]->c.op), inside, .best.quantity = -1};
    int count = 0;
    for (int i = 0; i < seen->count; i++) {
        const ug_observation *each = seen->items[i];
        counts one = {!each->fails, each->fails};
        ch.all = plus(ch.all, one, 1);
        if (ug_hints_hold(hints, &each->c, &each->measures)) {
            ch.within = plus(ch.within, one, 1);
            cases[count++] = each;
        }
    }
    if (!ch.within.failures)
        return false;
    ch.most = worth_of(&ch, ch.within) + least_gain;
    for (int quantity = 0; quantity < ug_quantities(ch.graph); quantity++) {
        ug_hint hint = {.quantity = quantity};
        int tensor = ug_hint_tensor(&hint, ch.graph);
        if (tensor >= 0 && UG_IN(idle, tensor))
            continue;
        consider_quantity(&ch, hint, cases, count);
        hint.in_16_bits = true;
        consider_quantity(&ch, hint, cases, count);
    }
    if (ch.best.quantity >= 0)
        hints->items[hints->count++] = ch.best;
    return ch.best.quantity >= 0;
}

/* The search draws some values together, such as rows of zeros beside masked ones, so a tensor may
 * only go with the cause. Then cases leave the last hint with plain values in it, and still fail.
 */
static bool is_idle(ug_prober *prober, const ug_known *known, const ug_observations *seen,
                    const ug_hints *hints, int tensor)
{
    enum { ENOUGH = 6 };
    int failures = 0;
    prober->budget = 8 * ENOUGH;
    for (int i = 0; i < seen->count && failures < ENOUGH; i++) {
        const ug_observation *each = seen->items[i];
        if (!each->fails || !ug_hints_hold(hints, &each->c, &each->measures))
            continue;
        ug_case c;
        ug_extremes measures;
        ug_case_copy(&c, &each->c);
        c.recipes[tensor] = ug_plain_recipe(&ug_op_graph(c.op)->tensors[tensor]);
        c.recipes[tensor].layout = each->c.recipes[tensor].layout;
        ug_case_measure(&c, &measures);
        ug_answer answer =
            ug_hints_hold(hints, &c, &measures) ? UG_UNKNOWN : ask(prober, known, &c);
        if (answer == UG_PASSES)
            return false;
        failures += answer == UG_FAILS;
    }
    return failures >= LEAST_CASES;
}

ug_hints ug_survey(ug_prober *prober, const ug_known *known, const ug_case *shrunk)
{
    ug_observations seen = {0};
    ug_hints hints = {0};
    double inside = gather(prober, known, shrunk, &seen);
    ug_set idle = UG_NONE;
    prober->deadline += prober->deadline > 0; /* a second more, since gathering may have had all */
    while (seen.count >= GLANCE && hints.count < UG_MAX_HINTS &&
           add_hint(&seen, inside, idle, &hints)) {
        int tensor = ug_hint_tensor(&hints.items[hints.count - 1], ug_op_graph(known->op));
        if (tensor >= 0 && is_idle(prober, known, &seen, &hints, tensor)) {
            ug_set_put(&idle, tensor, true);
            hints.count--;
        }
    }
    ug_observations_cut(&seen, 0);
    return hints;
}
