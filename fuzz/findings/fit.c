/* A local search, one condition at a time. */
#include "fuzz/findings/fit.h"

enum {
    MOST_STEPS = 12,
    LEAST_GAIN = 4,     /* passing cases that a new condition must leave out; fewer may be luck */
    COST_OF_A_PASS = 2, /* inside, beside that of a failure outside */
};

typedef struct selection {
    int count, passes;
    const ug_observation *items[UG_MAX_OBSERVATIONS];
} selection;

typedef struct fitter {
    ug_predicate *predicate;
    const ug_observations *all;
    const ug_graph *graph;
} fitter;

static void select_inside(const fitter *f, const ug_predicate *predicate, selection *inside)
{
    inside->count = inside->passes = 0;
    for (int i = 0; i < f->all->count; i++) {
        if (!ug_observation_is_inside(f->all->items[i], predicate))
            continue;
        inside->items[inside->count++] = f->all->items[i];
        inside->passes += !f->all->items[i]->fails;
    }
}

static int count_passes(const selection *among, const ug_predicate *predicate)
{
    int passes = 0;
    for (int i = 0; i < among->count; i++)
        passes += !among->items[i]->fails && ug_observation_is_inside(among->items[i], predicate);
    return passes;
}

/* Adds the condition that leaves out the most passing cases, if that is `least` or more, and gives
 * how many stay. A `favourite` wins ties. */
static int add_best(const fitter *f, ug_predicate *predicate, const selection *inside, int least,
                    const ug_condition *favourite)
{
    ug_predicate best = *predicate, tried = *predicate;
    int fewest = inside->passes;
    if (inside->passes == inside->count)
        return fewest;
    if (favourite && ug_condition_set(*favourite, &tried, inside->items, inside->count) &&
        count_passes(inside, &tried) < fewest) {
        fewest = count_passes(inside, &tried);
        best = tried;
    }
    for (ug_condition c = {.of = -1}; fewest && ug_condition_next(&c, f->graph);) {
        tried = *predicate;
        if (!ug_condition_set(c, &tried, inside->items, inside->count))
            continue;
        int passes = count_passes(inside, &tried);
        if (passes < fewest && passes <= inside->passes - least) {
            fewest = passes;
            best = tried;
        }
    }
    *predicate = best;
    return fewest;
}

/* Whether that condition alone leaves out some passing case. */
static bool is_needed(const fitter *f, const ug_predicate *predicate, ug_condition c)
{
    ug_predicate without = *predicate;
    ug_condition_remove(c, &without);
    for (int i = 0; i < f->all->count; i++)
        if (!f->all->items[i]->fails && ug_observation_is_inside(f->all->items[i], &without) &&
            !ug_observation_is_inside(f->all->items[i], predicate))
            return true;
    return false;
}

/* Takes a new predicate, less the old conditions whose work a new one does. A trait stays beside
 * its amount, since findings are told apart by traits. */
static bool adopt(const fitter *f, ug_predicate *better)
{
    for (ug_condition c = {.of = -1}; ug_condition_next(&c, f->graph);)
        if (c.kind != UG_IF_TRAIT && ug_condition_is_in(c, f->predicate, f->graph) &&
            is_needed(f, f->predicate, c) && !is_needed(f, better, c))
            ug_condition_remove(c, better);
    *f->predicate = *better;
    return true;
}

static bool widen(const fitter *f, const selection *inside, ug_condition c)
{
    static selection wider;
    ug_predicate other = *f->predicate;
    ug_condition_remove(c, &other);
    select_inside(f, &other, &wider);
    int gained = (wider.count - wider.passes) - (inside->count - inside->passes);
    if (!gained)
        return false;
    int passes = add_best(f, &other, &wider, gained > 1 ? 2 : LEAST_GAIN, &c);
    return COST_OF_A_PASS * (passes - inside->passes) < gained && adopt(f, &other);
}

/* Failing cases inside, less the cost of passing ones. */
static int worth_of(const selection *among, const ug_predicate *predicate)
{
    int worth = 0;
    for (int i = 0; i < among->count; i++)
        if (ug_observation_is_inside(among->items[i], predicate))
            worth += among->items[i]->fails ? 1 : -COST_OF_A_PASS;
    return worth;
}

/* The shrunk case has only such extreme values as it needs. So an amount is sought that it has, at
 * the cut that parts the observations best. That says more than "large" or "small" does, and it may
 * leave out failures: among those that need no such values, they are of another cause. */
static bool quantify(const fitter *f)
{
    static selection wider;
    const ug_observation *shrunk = f->all->items[0];
    const ug_amount old = f->predicate->amounts[0];
    ug_predicate loose = *f->predicate, best;
    loose.traits &= ~(UG_TRAITS_OF_DEGREE | UG_BIT(UG_IGNORED_LABELS));
    if (loose.traits == f->predicate->traits && old.least <= 0)
        return false;
    loose.amounts[0] = (ug_amount){0};
    select_inside(f, &loose, &wider);
    int most = worth_of(&wider, f->predicate) - (old.least <= 0 && wider.passes);
    bool found = false;
    for (ug_condition c = {UG_IF_AMOUNT, .of = -1}; ug_condition_next(&c, f->graph);) {
        for (int i = 0; i < wider.count; i++) {
            const ug_observation *pair[] = {shrunk, wider.items[i]};
            ug_predicate tried = loose;
            if (!pair[1]->fails || !ug_condition_set(c, &tried, pair, 2) ||
                worth_of(&wider, &tried) <= most)
                continue;
            most = worth_of(&wider, &tried);
            best = tried;
            found = true;
        }
    }
    if (found)
        memcpy(f->predicate->amounts, best.amounts, sizeof best.amounts);
    return found;
}

static bool step(const fitter *f, ug_leeway leeway)
{
    static selection inside;
    if (leeway == UG_MAY_SPLIT && quantify(f))
        return true;
    select_inside(f, f->predicate, &inside);
    for (ug_condition c = {.of = -1}; ug_condition_next(&c, f->graph);)
        if (ug_condition_is_in(c, f->predicate, f->graph) && widen(f, &inside, c))
            return true;
    ug_predicate narrower = *f->predicate;
    int least = UG_MAX(LEAST_GAIN, inside.passes / 3);
    return leeway != UG_MAY_WIDEN && add_best(f, &narrower, &inside, least, NULL) < inside.passes &&
           adopt(f, &narrower);
}

bool ug_fit_predicate(ug_predicate *predicate, const ug_observations *observations,
                      ug_leeway leeway)
{
    if (!observations->count)
        return false;
    const fitter f = {predicate, observations, ug_op_graph(observations->items[0]->c.op)};
    int steps = 0;
    while (steps < MOST_STEPS && step(&f, leeway))
        steps++;
    return steps;
}
