/* The cases that were tried for one failure, and whether each showed it. */
#ifndef UG_FUZZ_FINDINGS_OBSERVATIONS_H
#define UG_FUZZ_FINDINGS_OBSERVATIONS_H

#include "fuzz/case/predicate.h"

enum { UG_MAX_OBSERVATIONS = 2048 };

typedef struct ug_observation {
    bool fails;
    ug_extremes measures;
    ug_case c; /* cut to its size */
} ug_observation;

/* Starts as {0}. */
typedef struct ug_observations {
    int count;
    ug_observation *items[UG_MAX_OBSERVATIONS];
} ug_observations;

/* Of a settled case. Null if there is no room. */
const ug_observation *ug_observe(ug_observations *observations, const ug_case *c, bool fails);
/* Copies those of `from`. */
void ug_observations_add(ug_observations *to, const ug_observations *from);
/* Forgets all from that one on. */
void ug_observations_cut(ug_observations *observations, int count);

/* Amounts included. */
bool ug_observation_is_inside(const ug_observation *observation, const ug_predicate *predicate);

#endif
