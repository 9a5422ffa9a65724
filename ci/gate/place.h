/* Results, findings, entries of the ledger and changes all say where they are with the same keys.
 * A lane is a target on a runner; a series, here, is all the outputs of one result. */
#ifndef UG_CI_GATE_PLACE_H
#define UG_CI_GATE_PLACE_H

#include "base/json_lists.h"
#include "oracle/tier.h"

/* Sorts as places are listed. */
typedef struct ug_key {
    char text[640];
} ug_key;

ug_key ug_lane_key(const json_t *place);
ug_key ug_series_key(const json_t *place);
bool ug_same_lane(const json_t *a, const json_t *b);

/* A new object with only the keys of a place. A model's finding is at its model. */
json_t *ug_place_of(const json_t *located);
/* Whether all that `outer` names is so of `inner`, outputs aside. */
bool ug_place_contains(const json_t *outer, const json_t *inner);
/* Whether a change of the decision is about that result: it names it, or is why it has an error. */
bool ug_change_concerns(const json_t *change, const json_t *result);
/* "rms_norm bf16 y (liger on h100)" */
void ug_name_place(ug_text *text, const json_t *place);

/* Of a tier's name; -1 for anything else. */
int ug_tier_of(const json_t *name);
int ug_tier_at(const json_t *object, const char *key);

#endif
