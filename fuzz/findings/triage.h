/* Turns failures into findings: confirms, shrinks, groups by cause, and stores them. */
#ifndef UG_FUZZ_FINDINGS_TRIAGE_H
#define UG_FUZZ_FINDINGS_TRIAGE_H

#include "fuzz/findings/filing.h"

/* Starts as {0} but for the first four, and of `files` its folders. */
typedef struct ug_triage {
    ug_pool *pool;
    ug_files files;
    double deadline; /* for shrinking; 0 if the run must not read a clock */
    /* Its findings are all that will be said, and not a slice for the gate, which rules on each
     * symptom by itself. Those of one cause are then gathered, and probes count towards tiers. */
    bool whole;

    bool on_a_setting; /* which has one finding, so other ops that show it must wait */
    int stalls;        /* time-outs that did not come again */
    int stalls_of[UG_MAX_OPS];
} ug_triage;

/* Deals with the UG_FOUND in the pool's message, using that slot. If it fails, what was found is
 * still among the findings. Within ug_pool_each(), failures of different ops are dealt with at
 * once. */
bool ug_triage_failure(ug_triage *triage, int slot, ug_error *error);

/* In the order in which they were found, with their counts of cases. */
json_t *ug_triage_findings(const ug_triage *triage);
void ug_triage_free(ug_triage *triage);

#endif
