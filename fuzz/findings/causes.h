/* Gathers the findings that have one cause, so that each cause is reported once. */
#ifndef UG_FUZZ_FINDINGS_CAUSES_H
#define UG_FUZZ_FINDINGS_CAUSES_H

#include "fuzz/findings/hints.h"
#include "fuzz/trial/known.h"

typedef struct ug_sighting {
    const ug_known *known;
    const ug_case *shrunk;
    const ug_hints *hints;
    json_t *json;
} ug_sighting;

/* Two have one cause if they raise the same exception, in any ops; or if they are of one op and
 * need the same unusual thing, whatever their tensors, dtypes and kinds. */
bool ug_have_one_cause(const ug_sighting *a, const ug_sighting *b);

/* A finding for each cause, with the others of that cause under "also". */
json_t *ug_group_by_cause(const ug_sighting *sightings, int count);

#endif
