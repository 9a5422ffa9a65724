/* Tests a predicate on fresh cases, and corrects it until they agree.
 *
 * Half of a round's cases are inside it. Each of the others breaks one of its conditions and keeps
 * the rest, since those are the cases that show whether a condition is needed. */
#include "fuzz/findings/probe.h"
#include "fuzz/search/mutate.h"

#include <math.h>
#include <stdlib.h>

enum {
    MOST_ROUNDS = 4,
    LEAST_CASES = 20,
    MOST_CASES = 72,
    MOST_CONDITIONS = 64,
    MOST_VARIANTS = 8
};
static const double cost_of_a_round = 0.25e9;

typedef struct refiner {
    ug_prober *prober;
    ug_predicate *predicate;
    const ug_graph *graph;
    ug_op_capabilities caps;
    double dearest; /* case */
    int variants;   /* that have been compiled for it */
    int most_cases; /* of a round */
    ug_random random;
} refiner;

static double cost_of(const refiner *r, const ug_case *c)
{
    return ug_capabilities_cost(&r->prober->pool->caps, c, ug_case_plan(c));
}

/* Settles it. */
static bool suits(const refiner *r, ug_case *c, const ug_predicate *within)
{
    const ug_plan *plan = ug_case_settle(c, UG_UNREAD);
    return plan && cost_of(r, c) <= r->dearest && ug_probe_could_show(r->prober, c, plan->graph) &&
           ug_predicate_holds_roughly(within, c, plan->graph);
}

/* As a search would draw it, or near its own or another size. */
static void change_size(refiner *r, ug_case *c, int dim)
{
    int64_t size = c->sizes[dim], step = INT64_C(1) << ug_random_below(&r->random, 7);
    int64_t other = c->sizes[ug_random_below(&r->random, r->graph->n_dims)];
    const int64_t near[] = {size + step,
                            size + step * (1 + ug_random_below(&r->random, 4)),
                            size - step,
                            size / 2 + 1,
                            other + ug_random_below(&r->random, 5) - 2,
                            1 + ug_random_below(&r->random, 8)};
    if (ug_random_chance(&r->random, 0.5))
        ug_case_redraw(c, (ug_aspect){UG_ASPECT_SIZE, dim}, &r->caps, &r->random);
    else
        c->sizes[dim] = UG_RANDOM_PICK(&r->random, near);
    c->sizes[dim] = UG_MAX(c->sizes[dim], 1);
}

/* After the aspects comes one for what a case has besides. */
static void change(refiner *r, ug_case *c, const ug_aspect *aspects, int count, int which)
{
    int configurations = r->prober->pool->shared->variants.ops[c->op].configurations;
    if (which == count) {
        c->garbage = r->graph->outline && ug_random_chance(&r->random, 0.15);
        c->tunes = configurations && ug_random_chance(&r->random, 0.15);
        if (configurations)
            c->configuration = (uint16_t)ug_random_below(&r->random, configurations);
    } else if (aspects[which].kind == UG_ASPECT_SIZE) {
        change_size(r, c, aspects[which].index);
    } else if (aspects[which].kind == UG_ASPECT_LAYOUT && ug_random_chance(&r->random, 0.7)) {
        c->recipes[aspects[which].index].layout = UG_CONTIGUOUS;
    } else {
        ug_case_redraw(c, aspects[which], &r->caps, &r->random);
    }
}

/* From a case that failed, draws every part anew as far as `within` lets it; then, with `outside`,
 * changes one until the case has left that. False if none did. */
static bool draw(refiner *r, ug_case *c, const ug_predicate *within, const ug_predicate *outside)
{
    enum { TRIES = 3, TRIES_TO_LEAVE = 12 };
    ug_aspect aspects[UG_MAX_ASPECTS];
    int count = ug_case_aspects(c->op, &r->caps, aspects);
    ug_case next;
    c->seed = (uint32_t)ug_random_next(&r->random);
    int first = (int)ug_random_below(&r->random, count + 1);
    for (int i = 0; i <= count; i++) {
        int which = (first + i) % (count + 1);
        bool may_compile = which == count || aspects[which].kind != UG_ASPECT_VALUES;
        if (r->prober->frugal && may_compile && ug_random_chance(&r->random, 0.8))
            continue;
        for (int tries = 0; tries < TRIES; tries++) {
            ug_case_copy(&next, c);
            change(r, &next, aspects, count, which);
            if (suits(r, &next, outside ? outside : within)) {
                ug_case_copy(c, &next);
                break;
            }
        }
    }
    /* Small sizes meet many relations at once, so some cases go to its edge at larger ones. */
    const ug_relation *relation = &within->relation;
    if (!outside && relation->kind == UG_EXCEEDS && ug_random_chance(&r->random, 0.4)) {
        ug_case_copy(&next, c);
        next.sizes[relation->right] = 2 + ug_random_below(&r->random, 30);
        next.sizes[relation->left] = next.sizes[relation->right] + relation->by + 1;
        if (suits(r, &next, within))
            ug_case_copy(c, &next);
    }
    for (int tries = 0; outside && tries < TRIES_TO_LEAVE * count; tries++) {
        ug_case_copy(&next, c);
        change(r, &next, aspects, count, (int)ug_random_below(&r->random, count + 1));
        if (suits(r, &next, within) &&
            !ug_predicate_holds_roughly(outside, &next, ug_case_plan(&next)->graph)) {
            ug_case_copy(c, &next);
            return true;
        }
    }
    return !outside && suits(r, c, within);
}

/* Null if it said nothing either way. */
static const ug_observation *observe(refiner *r, ug_case *c)
{
    ug_observations *all = r->prober->observations;
    int before = all->count;
    if (ug_probe(r->prober, c) != UG_UNKNOWN)
        r->variants += r->prober->pool->message.outcome.variants;
    r->prober->frugal |= r->prober->deadline > 0 && r->variants >= MOST_VARIANTS;
    return all->count > before ? all->items[before] : NULL;
}

/* One of the failing cases inside the predicate; there is always the shrunk one. */
static const ug_observation *any_failing(refiner *r)
{
    const ug_observations *all = r->prober->observations;
    const ug_observation *chosen = NULL;
    for (int i = 0, seen = 0; i < all->count; i++)
        if (all->items[i]->fails && ug_observation_is_inside(all->items[i], r->predicate) &&
            !ug_random_below(&r->random, ++seen))
            chosen = all->items[i];
    return chosen;
}

static ug_agreement test(refiner *r)
{
    ug_condition conditions[MOST_CONDITIONS];
    int count = 0;
    for (ug_condition c = {.of = -1}; count < MOST_CONDITIONS && ug_condition_next(&c, r->graph);)
        if (ug_condition_is_in(c, r->predicate, r->graph))
            conditions[count++] = c;

    ug_agreement found = {0};
    double spent = 0;
    for (int turn = 0; turn < 2 * r->most_cases && ug_probe_may_go_on(r->prober); turn++) {
        int cases = found.inside + found.outside;
        const ug_observation *from = any_failing(r), *seen;
        if (!from || cases >= r->most_cases / (count ? 1 : 2) ||
            (cases >= LEAST_CASES && spent > cost_of_a_round) ||
            (cases >= LEAST_CASES / 2 && spent > 3 * cost_of_a_round))
            break;
        bool outside = count && turn % 2;
        ug_predicate within = *r->predicate;
        if (outside)
            ug_condition_remove(conditions[turn / 2 % count], &within);
        ug_case c;
        ug_case_copy(&c, &from->c);
        if (!draw(r, &c, &within, outside ? r->predicate : NULL) || !(seen = observe(r, &c)) ||
            ug_observation_is_inside(seen, r->predicate) == outside) /* it was drawn roughly */
            continue;
        ug_failure failure = r->prober->failure;
        if (outside && seen->fails && /* as an earlier finding says that it does */
            !UG_ANY_IN(ug_shared_unexplained(r->prober->pool->shared, &c, ug_case_plan(&c)->graph,
                                             &failure, false))) {
            ug_observations_cut(r->prober->observations, r->prober->observations->count - 1);
            continue;
        }
        spent += cost_of(r, &c) * (seen->fails ? 6 : 1); /* judged in every tier, and sampled */
        found.outside += outside;
        found.inside += !outside;
        found.passed_outside += outside && !seen->fails;
        found.failed_inside += !outside && seen->fails;
    }
    return found;
}

/* The failing case inside the predicate that is nearest to leaving it by that condition. */
static const ug_observation *nearest_to_edge(const refiner *r, ug_condition c)
{
    const ug_observations *all = r->prober->observations;
    const ug_observation *nearest = NULL;
    double least = INFINITY;
    for (int i = 0; i < all->count; i++) {
        const ug_observation *each = all->items[i];
        double margin = c.kind == UG_IF_AMOUNT ? each->measures.of[c.of][c.how]
                        : c.kind == UG_IF_MOST ? -(double)each->c.sizes[c.of]
                                               : (double)each->c.sizes[c.of];
        if (each->fails && margin < least && ug_observation_is_inside(each, r->predicate)) {
            least = margin;
            nearest = each;
        }
    }
    return nearest;
}

/* Steps outwards while it fails, and then halves the gap. */
static void bisect_size(refiner *r, const ug_case *edge, int dim, int way)
{
    enum { MOST_PROBES = 24 };
    int64_t step = r->graph->dims[dim].multiple, fails = edge->sizes[dim], passes = -1;
    for (int probes = 0; probes < MOST_PROBES; probes++) {
        int64_t gap = passes < 0 ? step << 2 * probes : llabs(passes - fails) / step / 2 * step;
        ug_case c;
        ug_case_copy(&c, edge);
        int64_t size = c.sizes[dim] = UG_MAX(fails + way * gap, step);
        if (size == fails || !ug_case_settle(&c, UG_UNREAD) || c.sizes[dim] != size ||
            cost_of(r, &c) > r->dearest)
            return;
        const ug_observation *seen = observe(r, &c);
        if (!seen)
            return;
        *(seen->fails ? &fails : &passes) = size;
    }
}

/* Makes a tensor's values milder, by up to 2^16. */
static void bisect_amount(refiner *r, const ug_case *edge, int tensor, ug_extreme measure)
{
    enum { PROBES = 9 };
    double fails = 0, passes = 16;
    for (int probes = 0; probes < PROBES; probes++) {
        double octaves = (fails + passes) / 2;
        float factor = (float)exp2(ug_extreme_is_inverse(measure) ? octaves : -octaves);
        ug_case c;
        ug_case_copy(&c, edge);
        ug_recipe *recipe = &c.recipes[tensor];
        bool spike = recipe->accent >= UG_SPIKE_FIRST && recipe->accent <= UG_SPIKE_FAVOURITE;
        recipe->scale *= measure == UG_OFFSET ? 1 : factor;
        recipe->mean *= measure == UG_FLATNESS ? 1 : factor;
        recipe->amount *= spike ? factor : 1;
        const ug_observation *seen = observe(r, &c);
        *(seen && seen->fails ? &fails : &passes) = octaves;
    }
}

/* Fitting puts a threshold at the last case that failed. This looks for the true one. */
static void seek_edges(refiner *r, const ug_predicate *old)
{
    const ug_predicate *p = r->predicate;
    for (ug_condition c = {.of = -1}; ug_condition_next(&c, r->graph);) {
        bool is_new = c.kind == UG_IF_LEAST ? p->sizes[c.of].least != old->sizes[c.of].least
                      : c.kind == UG_IF_MOST
                          ? p->sizes[c.of].most != old->sizes[c.of].most
                          : c.kind == UG_IF_AMOUNT && !ug_condition_is_in(c, old, r->graph);
        const ug_observation *edge =
            is_new && ug_condition_is_in(c, p, r->graph) ? nearest_to_edge(r, c) : NULL;
        if (edge && c.kind == UG_IF_AMOUNT && c.how < UG_HAS_LAST_CLASS)
            bisect_amount(r, &edge->c, c.of, c.how);
        else if (edge && c.kind != UG_IF_AMOUNT)
            bisect_size(r, &edge->c, c.of, c.kind == UG_IF_MOST ? 1 : -1);
    }
}

ug_agreement ug_refine_predicate(ug_prober *prober, const ug_case *c, ug_predicate *predicate,
                                 ug_leeway leeway)
{
    const ug_capabilities *caps = &prober->pool->caps;
    refiner r = {prober, predicate, ug_op_graph(c->op), caps->ops[c->op],
                 .random = {ug_hash_add(c->seed, prober->observations->count), 0}};
    r.caps.cramped = true;
    r.dearest = 3 * cost_of(&r, c) + 2 * ug_capabilities_usual_cost(caps, c->op) + 5e6;
    /* Few cases show that a condition is not needed; it takes many to find one that is. */
    r.most_cases = leeway == UG_MAY_WIDEN ? LEAST_CASES : MOST_CASES;
    int rounds = leeway == UG_MAY_WIDEN ? 2 : MOST_ROUNDS;
    ug_agreement last = {0};
    for (int round = 1; round <= rounds; round++) {
        ug_agreement found = test(&r);
        if (found.inside + found.outside < LEAST_CASES / 2)
            break;
        last = found;
        ug_predicate old = *predicate;
        if (round == rounds || !ug_fit_predicate(predicate, prober->observations, leeway))
            break;
        last = (ug_agreement){0};
        if (leeway != UG_MAY_WIDEN)
            seek_edges(&r, &old);
        ug_fit_predicate(predicate, prober->observations, leeway);
    }
    if (last.inside && ug_agreement_inside(last) >= 0.9)
        predicate->traits &= ~UG_BIT(UG_ONLY_SOME);
    else if (last.inside && ug_agreement_inside(last) < 0.6)
        predicate->traits |= UG_BIT(UG_ONLY_SOME);
    return last;
}
