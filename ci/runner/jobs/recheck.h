/* Records how the cases of earlier findings fare, which is a dashboard's evidence of a fix. */
#ifndef UG_CI_RUNNER_JOBS_RECHECK_H
#define UG_CI_RUNNER_JOBS_RECHECK_H

#include "ci/gate/pin.h"
#include "ci/runner/jobs/job.h"

/* The cases to watch for, by id: the job's "open_cases" and those of its "waivers", and those of
 * the findings that earlier runs have left on this machine. */
json_t *ug_rechecks_begin(const json_t *job, int op);

/* Keeps a trial's tiers if its case is watched for. One that was declined or avoided has none. */
void ug_rechecks_note(json_t *rechecks, const char *id, const json_t *trial);
bool ug_rechecks_await(const json_t *rechecks, const char *id);
/* Empty while no case is watched for. */
ug_case_id ug_rechecks_id(const json_t *rechecks, const ug_case *c);

/* Gives a result those of its dtype that ran, as its `rechecked`. */
void ug_rechecks_report(const json_t *rechecks, json_t *result);

#endif
