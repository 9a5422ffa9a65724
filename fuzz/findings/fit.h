/* Corrects a predicate by what was observed, with no further trial. */
#ifndef UG_FUZZ_FINDINGS_FIT_H
#define UG_FUZZ_FINDINGS_FIT_H

#include "fuzz/findings/conditions.h"

/* What a fit may do; each includes those before it. */
typedef enum ug_leeway {
    /* Loosen, replace or drop a condition that leaves out failing cases, unless that lets in many
     * that pass: those failures may have another cause. */
    UG_MAY_WIDEN,
    UG_MAY_NARROW, /* add one that leaves out many passing cases, and no failing one */
    UG_MAY_SPLIT   /* add an amount that leaves out failing ones too */
} ug_leeway;

/* The first observation is the shrunk case, which stays inside. Says whether it has changed. */
bool ug_fit_predicate(ug_predicate *predicate, const ug_observations *observations,
                      ug_leeway leeway);

#endif
