/* Keeps observations. */
#include "fuzz/findings/observations.h"

#include <stdlib.h>

static ug_observation *add(ug_observations *to, const ug_case *c, bool fails)
{
    ug_observation *added = to->count < UG_MAX_OBSERVATIONS
                                ? malloc(offsetof(ug_observation, c) + ug_case_size(c))
                                : NULL;
    if (!added)
        return NULL;
    added->fails = fails;
    ug_case_copy(&added->c, c);
    return to->items[to->count++] = added;
}

const ug_observation *ug_observe(ug_observations *observations, const ug_case *c, bool fails)
{
    ug_observation *added = add(observations, c, fails);
    if (added)
        ug_case_measure(c, &added->measures);
    return added;
}

void ug_observations_add(ug_observations *to, const ug_observations *from)
{
    for (int i = 0; i < from->count; i++) {
        ug_observation *added = add(to, &from->items[i]->c, from->items[i]->fails);
        if (added)
            added->measures = from->items[i]->measures;
    }
}

void ug_observations_cut(ug_observations *observations, int count)
{
    while (observations->count > count)
        free(observations->items[--observations->count]);
}

bool ug_observation_is_inside(const ug_observation *observation, const ug_predicate *predicate)
{
    const ug_case *c = &observation->c;
    return ug_predicate_reached(predicate, &observation->measures) &&
           ug_predicate_holds(predicate, c, ug_case_plan(c)->graph);
}
