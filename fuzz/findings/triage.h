/* Turns failures into findings: confirms, shrinks, groups by cause, and stores them. */
#ifndef UG_FUZZ_FINDINGS_TRIAGE_H
#define UG_FUZZ_FINDINGS_TRIAGE_H

#include "fuzz/workers/pool.h"

typedef struct ug_triaged {
    ug_case shrunk;
    json_t *json;
} ug_triaged;

/* Starts as {0} but for the first four. Records are numbered as the shared state's `known` are. */
typedef struct ug_triage {
    ug_pool *pool;
    const char *folder, *corpus;
    double deadline; /* for shrinking; 0 if the run must not read a clock */

    int stalls;     /* time-outs that did not come again */
    int stalls_of[UG_MAX_OPS];
    ug_triaged *records[UG_MAX_KNOWN];
} ug_triage;

/* Deals with the UG_FOUND in the pool's message, using that slot. If it fails, what was found is
 * still among the findings. Within ug_pool_each(), failures of different ops are dealt with at once. */
bool ug_triage_failure(ug_triage *triage, int slot, ug_error *error);

/* In the order in which they were found, with their counts of cases. */
json_t *ug_triage_findings(const ug_triage *triage);
void ug_triage_free(ug_triage *triage);

/* Runs one case and says all that triage would, but stores nothing and does not shrink it. If it
 * passes, `kind` is null and the evidence is on the result nearest to its budget. It is then
 * `unchecked` if it could not have shown a fault of some result, unless it `failed_before`. */
json_t *ug_triage_explain(ug_pool *pool, ug_case *c, bool failed_before, ug_error *error);

#endif
