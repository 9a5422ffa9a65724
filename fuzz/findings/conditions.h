/* A predicate as a list of conditions, each of which can be taken out, or set from observations. */
#ifndef UG_FUZZ_FINDINGS_CONDITIONS_H
#define UG_FUZZ_FINDINGS_CONDITIONS_H

#include "fuzz/findings/observations.h"

/* Where two fit the observations equally well, the earlier is taken. */
typedef enum ug_condition_kind {
    UG_IF_DTYPE,
    UG_IF_OPTION,
    UG_IF_CONFIGURATION,
    UG_IF_NOT_MULTIPLE,
    UG_IF_NOT_POWER,
    UG_IF_LEAST,
    UG_IF_MOST,
    UG_IF_RELATED,
    UG_IF_PRODUCT,
    UG_IF_REMAINDER,
    UG_IF_LAYOUT,
    UG_IF_GRADIENT,
    UG_IF_TRAIT,
    UG_IF_AMOUNT,
    UG_CONDITION_KINDS
} ug_condition_kind;

typedef struct ug_condition {
    ug_condition_kind kind;
    int of;    /* the option, dimension, tensor or trait */
    int other; /* the second dimension */
    int how;   /* the relation or the measure */
} ug_condition;

/* Steps through all that an op could have, but for its later tensors, from {.of = -1}. False after
 * the last. */
bool ug_condition_next(ug_condition *condition, const ug_graph *graph);

bool ug_condition_is_in(ug_condition condition, const ug_predicate *predicate,
                        const ug_graph *graph);
void ug_condition_remove(ug_condition condition, ug_predicate *predicate);

/* Sets it as narrowly as leaves in all of the observations that fail. False if that is not
 * possible, or would displace another condition. There is at least one that fails. */
bool ug_condition_set(ug_condition condition, ug_predicate *predicate,
                      const ug_observation *const *observations, int count);

#endif
