/* Finds where in a predicate its fault mostly shows, from cases drawn as the search draws them.
 *
 * Two thirds of the cases choose a hint, and it stays only if the others bear it out. */
#include "fuzz/findings/probe.h"
#include "fuzz/search/mutate.h"

#include <math.h>

enum {
    MOST_DRAWS = 20000,
    MOST_MEASURED = 1500,
    MOST_CASES = 300,
    GLANCE = 30,         /* cases that will do, if at most one of them passes */
    CASES_A_VARIANT = 4, /* where more of them compile, it would never have enough */
    LEAST_CASES = 4      /* passing ones that a hint must leave out, and failing ones that stay */
};
static const double least_gain = 0.015, least_share_of_failures = 0.6, most_chance = 0.03;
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
    double left = sampled ? cost_against_a_reference : cost_of_a_survey;
    int drawn = 0, inside = 0, measured = 0, passes = 0, variants = 0;
    caps.cramped = true;
    for (int draws = 0; draws < MOST_DRAWS && measured < MOST_MEASURED && left > 0 &&
                        seen->count < (passes > 1 ? MOST_CASES : GLANCE) &&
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
    int kept[2], left_out[2]; /* of passing cases, and of failing ones */
} counts;

static counts count_within(const ug_observations *seen, const ug_hints *hints, bool held_back)
{
    counts n = {0};
    for (int i = 0; i < seen->count; i++) {
        const ug_observation *each = seen->items[i];
        if ((i % 3 == 2) == held_back)
            (ug_hints_hold(hints, &each->c, &each->measures) ? n.kept : n.left_out)[each->fails]++;
    }
    return n;
}

/* The mean of the share that fail within the hints, and of the share of all other cases that
 * pass. `inside` is the share of all cases that the predicate takes in. */
static double agreement_of(counts n, double inside)
{
    int kept = n.kept[false] + n.kept[true], left_out = n.left_out[false] + n.left_out[true];
    double failing = kept ? (double)n.kept[true] / kept : 0, each = inside / (kept + left_out);
    double outside = 1 - inside + each * left_out;
    return outside > 0 ? (failing + 1 - each * n.left_out[true] / outside) / 2 : failing;
}

static double log_choose(int n, int k)
{
    return lgamma(n + 1) - lgamma(k + 1) - lgamma(n - k + 1);
}

/* Fisher's exact test: the chance that a hint which meant nothing would keep so many failures. */
static double chance_of(counts before, counts after)
{
    int failing = before.kept[true], passing = before.kept[false];
    int kept = after.kept[true] + after.kept[false];
    double chance = 0;
    for (int k = after.kept[true]; k <= UG_MIN(kept, failing); k++)
        chance += exp(log_choose(failing, k) + log_choose(passing, kept - k) -
                      log_choose(failing + passing, kept));
    return chance;
}

/* `idle` has the tensors whose values are known not to matter. */
static bool add_hint(const ug_observations *seen, double inside, ug_set idle, ug_hints *hints)
{
    const ug_graph *graph = ug_op_graph(seen->items[0]->c.op);
    const counts before = count_within(seen, hints, false);
    double most = agreement_of(before, inside) + least_gain;
    ug_hints best = *hints, tried = *hints;
    ug_hint *hint = &tried.items[tried.count++];
    for (hint->quantity = 0; hint->quantity < ug_quantities(graph); hint->quantity++) {
        int tensor = ug_hint_tensor(hint, graph);
        if (tensor >= 0 && UG_IN(idle, tensor))
            continue;
        for (hint->is = 0; hint->is < UG_COMPARISONS; hint->is++) {
            for (int i = 0; i < seen->count; i++) {
                const ug_observation *edge = seen->items[i];
                if (i % 3 == 2 || edge->fails == (hint->is == UG_IS_NOT) ||
                    !ug_hint_set(hint, &edge->c, &edge->measures))
                    continue;
                counts n = count_within(seen, &tried, false);
                if (n.left_out[false] < before.left_out[false] + LEAST_CASES ||
                    n.kept[true] < LEAST_CASES ||
                    n.kept[true] < least_share_of_failures * (n.kept[true] + n.left_out[true]) ||
                    agreement_of(n, inside) <= most)
                    continue;
                most = agreement_of(n, inside);
                best = tried;
            }
        }
    }
    const counts without = count_within(seen, hints, true), with = count_within(seen, &best, true);
    if (agreement_of(with, inside) < agreement_of(without, inside) + least_gain ||
        chance_of(without, with) > most_chance)
        return false;
    *hints = best;
    return true;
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
    prober->deadline += prober->deadline > 0; /* a second more, since the survey may have had all */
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
