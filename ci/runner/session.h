/* One run of `ulpgate ci`, as its parts see it. It has four stages, each a list of jobs that need
 * nothing of each other: prepare; replay, with models and checkpoints; fuzz; confirm.
 *
 * Here a job is {"lane": index, "spec": what job.h describes}, to which running adds "result", a
 * path, and "output" or "failure". Its files are named by a digest of all that decides it, and that
 * is how a run resumes.
 */
#ifndef UG_CI_RUNNER_SESSION_H
#define UG_CI_RUNNER_SESSION_H

#include "ci/gate/gate.h"
#include "ci/runner/options.h"

typedef struct ug_lane {
    const ug_target_config *target;
    const ug_runner_config *runner;
    /* As the base's own configuration has them; or null. With `as_configured`, the base runs so. */
    const ug_target_config *base_target;
    const ug_runner_config *base_runner;
    bool as_configured;
    json_t *place;
    json_t *prepared[2];   /* the outputs of the change's job and the base's; null if that failed */
    json_t *ops;           /* this shard's, with the dtypes that the target offers of each */
    json_t *stamps[2];     /* the files that each side loaded when it was prepared: see code.h */
    ug_path base_packages; /* goes first on the base's PYTHONPATH; may be empty */
    int64_t fuzzed;        /* cases */
    int dealt;             /* jobs so far, by which devices take turns */
} ug_lane;

static inline const ug_target_config *ug_lane_target(const ug_lane *lane, bool of_base)
{
    return of_base && lane->as_configured ? lane->base_target : lane->target;
}

static inline const json_t *ug_lane_environment(const ug_lane *lane, bool of_base)
{
    return (of_base && lane->as_configured && lane->base_runner ? lane->base_runner : lane->runner)
        ->environment;
}

typedef struct ug_session {
    const ug_run_options *options;
    const ug_config *config;
    ug_config *base_config; /* may be null */
    ug_lane *lanes;
    int n_lanes;
    ug_path folders[2]; /* where the change's jobs run, and the base's; that is empty with none */
    ug_path roots[2];   /* the tops of their checkouts */
    ug_path work, program;
    int lock, slots;
    int64_t seed;
    double started, prepared_at;
    int64_t began; /* nanoseconds, on the clock that stamps files */
    json_t *gpus;
    json_t *digests;    /* of files: see code.h */
    json_t *open_cases; /* as a dashboard lists them; may be null */
    json_t *report;
} ug_session;

/* Takes up an interrupted run of the same code and settings, or else begins anew. */
bool ug_session_open(ug_session *s, const ug_run_options *options, ug_error *error);
/* The folder of the workers' histories. */
ug_path ug_session_history(const ug_session *s);
/* Lets the report count for the checkout as it now is: a build may rewrite tracked files. */
void ug_session_note_source(ug_session *s);
/* With `finished`, the next run will not resume this one. */
void ug_session_close(ug_session *s, bool finished);

/* Adds a job to the list, and lends its spec. `name` may be null. */
json_t *ug_session_add(ug_session *s, json_t *jobs, ug_lane *lane, const char *kind,
                       const char *name, bool of_base);
/* Runs them, and lists them in the report. */
bool ug_session_run(ug_session *s, json_t *jobs, ug_error *error);

/* A job's arguments, a null, and its environment's names and values. `file` has what `ci --job` is
 * to do; a model's job needs none. */
json_t *ug_task_words(const ug_session *s, const json_t *job, const char *file, const char *result);

static inline ug_lane *ug_job_lane(const ug_session *s, const json_t *job)
{
    return &s->lanes[ug_json_integer_at(job, "lane")];
}

/* ---- stages.c ---- */

bool ug_stage_replay(ug_session *s, ug_error *error);
bool ug_stage_fuzz(ug_session *s, ug_error *error);
/* A job that fuzzes one series on the base. */
json_t *ug_session_add_search(ug_session *s, json_t *jobs, ug_lane *lane, const char *op,
                              ug_dtype dtype);
/* A model's job, or with no `model` that of the checkpoints. */
json_t *ug_session_add_model(ug_session *s, json_t *jobs, ug_lane *lane, const char *model,
                             const char *dtype, bool of_base);
/* Gives a spec the target's corpus and, unless the run reads no clock, its share of `seconds`. */
void ug_session_share(const ug_session *s, json_t *jobs, double seconds);
/* Gives a spec the folder for the findings of that part of the run. */
void ug_spec_set_findings(json_t *spec, const char *part);

/* ---- provenance.c: which code ran. ---- */

/* Where the processes of a side's jobs record what they load. */
ug_path ug_code_folder(const ug_session *s, const ug_lane *lane, bool of_base, bool preparing);
/* Runs the jobs that build and open each target. A change that does not run its own code fails, and
 * a base that does not is left out. What an interrupted run measured of other code is dropped. */
bool ug_stage_prepare(ug_session *s, ug_error *error);
/* The same for what jobs have loaded since. */
void ug_session_check_code(ug_session *s);
/* Lists it all in the report. */
void ug_session_list_code(ug_session *s);

/* ---- open_cases.c: the cases of a dashboard's findings that have not been seen fixed. ---- */

void ug_session_fetch_open_cases(ug_session *s);
/* A new list of those of one op. */
json_t *ug_session_open_cases(const ug_session *s, const ug_lane *lane, const char *op);

/* ---- annotate.c ---- */

/* The report's `gate`, its results' `blocks` and its findings' `ruling`. */
void ug_session_add_decision(ug_session *s, const ug_decision *decision);
void ug_session_add_setups(ug_session *s);

/* ---- run.c ---- */

/* The gate's view of the report so far, on this run's runners and shard. It points into the report.
 */
typedef struct ug_draft {
    ug_region region;
    ug_reports reports;
    ug_decision decision;
} ug_draft;
/* The caller frees the region, also on failure. */
bool ug_session_draft(const ug_session *s, ug_draft *draft, ug_error *error);

/* ---- confirm.c: runs whatever did not pass again, and on the base. ---- */

bool ug_stage_confirm(ug_session *s, ug_error *error);
/* Adds jobs that train again what blocks; and takes such a job's output. */
void ug_session_retrain(ug_session *s, json_t *jobs, const ug_decision *decision, ug_lane *lane);
void ug_session_take_retrained(ug_session *s, const json_t *job);

/* ---- assemble.c ---- */

/* Adds a job's results, findings, cases and environment to the report. */
void ug_session_take(ug_session *s, const json_t *job);
/* Once all cases are in, leaves each output the tier that they can vouch for. */
void ug_session_award(ug_session *s);
/* The result of an op that no job has run. */
void ug_session_add_unrun(ug_session *s, const ug_lane *lane, const char *op, uint32_t dtypes,
                          const char *status, const char *reason);
/* The report's result of that series; or null. */
json_t *ug_session_result(const ug_session *s, ug_place place, ug_series_kind kind);
/* Whether it is of an op on a case, and not of a model's run or a checkpoint. */
bool ug_finding_is_of_op(const json_t *finding);

#endif
