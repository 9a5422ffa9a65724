/* The noise of a graph's samples: the arithmetic of tier.h, in the styles of spread_sample.h. Each
 * function fills in one noise for each shake of a shaken plan. */
#ifndef UG_ORACLE_BUDGET_GRAPH_NOISE_H
#define UG_ORACLE_BUDGET_GRAPH_NOISE_H

#include "oracle/budget/problem.h"
#include "oracle/budget/spread_sample.h"

/* `problem` has the plain plan. */
void ug_noises_of_sample(const ug_problem *problem, const ug_plan *shaken, const ug_sample *sample,
                         ug_noise *noises);
/* None: the values are exact. */
void ug_noises_clear(const ug_plan *shaken, ug_noise *noises);
/* None, but that floats which tie are parted: towards 0 or away from it, for a sign of -1 or 1.
 * False if the graph compares no floats. */
bool ug_noises_of_ties(const ug_plan *shaken, int sign, ug_noise *noises);

#endif
