/* The jobs on ops that `ulpgate ci` starts as processes of its own. A job's description and its
 * output are JSON between one build and itself, and no format that is kept.
 *
 * Every description has "job", and for the pool "argument", "memory" and any "device" and
 * "timeout". Every output is a report. */
#ifndef UG_CI_RUNNER_JOBS_JOB_H
#define UG_CI_RUNNER_JOBS_JOB_H

#include "base/json_lists.h"
#include "fuzz/workers/pool.h"

json_t *ug_job_run(const json_t *job, ug_error *error);

/* A job in a queue is known by the path of its result, and its taker by that of its own. */
ug_path ug_job_claim_path(const char *of_result);
bool ug_job_is_claimed_by(const char *of_result, const char *taker);

/* ---- The parts of ug_job_run(). ---- */

json_t *ug_job_serve_queue(const json_t *queue, ug_error *error);
ug_pool *ug_job_start_pool(const json_t *job, ug_error *error);
json_t *ug_job_run_on(const json_t *job, ug_pool *pool);

/* Runs the ledger's "pins", the cases of its "waivers" and any "open_cases", and then the "corpus"
 * for "seconds". It shrinks what is new, and chooses cases to pin where there are none. */
bool ug_job_replay(const json_t *job, ug_pool *pool, int op, json_t *report, ug_error *error);
/* Runs each of the "doubted" cases as often as it asks, and counts how often its damage comes. */
bool ug_job_confirm(const json_t *job, ug_pool *pool, json_t *report, ug_error *error);
/* Runs each after the calls of its "history", and answers for those that then fail. */
bool ug_job_retrace(const json_t *job, ug_pool *pool, json_t *report, ug_error *error);
/* Makes a finding of the one "doubted" case as it is, with a reproducer. */
bool ug_job_describe(const json_t *job, ug_pool *pool, json_t *report, ug_error *error);

/* Puts a job's "waivers" in the shared state. */
void ug_job_waive(ug_shared *shared, const json_t *job);

/* Runs a case as far as the target offers it, which may change it. One that is too large is
 * declined, and so is one that compiles for more than `patience` seconds, unless that is 0; the
 * message is then `made_up`. The outcome is in the pool's message. */
bool ug_job_try(ug_pool *pool, ug_case *c, ug_attempt attempt, double patience, ug_error *error);
json_t *ug_trial_to_json(const ug_case *c, const ug_outcome *outcome);
json_t *ug_trial_tiers(const ug_case *c, const ug_outcome *outcome);
json_t *ug_trial_declined(const char *why);

/* Adds a case to the report's "samples" and "cases", and lends its trial. */
json_t *ug_job_keep_sample(json_t *report, const ug_case *c, const ug_outcome *outcome,
                           bool avoided);

/* Visits the op's cases of the job's "dtypes" in its "corpus", until its "seconds" have gone, and
 * counts those that were left. Files that someone named come first, with their `name`, which is
 * empty for those that only the "base_corpus" has; and then the newest. */
typedef bool ug_corpus_step(ug_case *c, const char *name, void *context, ug_error *error);
bool ug_job_walk_corpus(const json_t *job, int op, ug_corpus_step *step, void *context, int *left,
                        ug_error *error);

#endif
