/* The replay job, as its two halves see it: running cases, and choosing those to pin. */
#ifndef UG_CI_RUNNER_JOBS_REPLAYING_H
#define UG_CI_RUNNER_JOBS_REPLAYING_H

#include "ci/runner/jobs/job.h"
#include "fuzz/findings/triage.h"

typedef struct ug_replaying {
    const json_t *job;
    json_t *report;
    ug_pool *pool;
    int op;
    ug_triage triage;
    json_t *trials[UG_DTYPES], *cases; /* by id */
    json_t *carried;                   /* by id: the known findings that have shown again */
    json_t *surprises; /* by id: the ug_failure of a pinned case that passed when accepted */
    json_t *rechecks;  /* see recheck.h */
} ug_replaying;

/* Counts a case that has just run, and turns what nothing accounts for into a finding. `id` and
 * `trial` are null for a case of the corpus. */
bool ug_replaying_judge(ug_replaying *r, const ug_case *c, const char *id, json_t *trial,
                        ug_error *error);

/* Runs cases that would be good to pin for that dtype, and marks their trials "pinned". */
bool ug_replaying_choose_pins(ug_replaying *r, ug_dtype dtype, ug_error *error);

#endif
