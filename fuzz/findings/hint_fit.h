/* Chooses the hints that best part a sample's failing cases from its passing ones. */
#ifndef UG_FUZZ_FINDINGS_HINT_FIT_H
#define UG_FUZZ_FINDINGS_HINT_FIT_H

#include "fuzz/findings/hints.h"
#include "fuzz/findings/observations.h"

/* Cases inside a predicate. */
typedef struct ug_weighted_cases {
    ug_observations seen;
    double shares[UG_MAX_OBSERVATIONS]; /* of all the op's cases, that each stands for */
} ug_weighted_cases;

/* None is about the values of an `idle` tensor. */
ug_hints ug_fit_hints(const ug_weighted_cases *sample, ug_set idle);

#endif
