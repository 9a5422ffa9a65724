/* The reports of one commit, from any number of runners and shards, as one.
 *
 * A report of `ci` has the keys in docs/reference/formats.md, and these:
 *
 * - `run`: its `id`, `started`, `repository`, `url`, `commit`, `subject`, `commit_time`, `parents`,
 *   `depth`, `ancestors`, `branch`, `default_branch`, `pull_request`, `dirty` and `shard`, and
 *   digests of the tracked `sources` and the `untracked` files.
 * - `code`: digests of what each side loaded: its `own` files, `libraries` and `packages`.
 * - `runners`, `environments`: the runners that ran, and their environments.
 * - `configured`: every configured `target` and `runner`.
 * - `setups`: how each ran: `config`, `folder`, `argument`, `build`, `device`, `corpus` and
 *   `variables`.
 * - `jobs`: each `job`, with any `failure`, `resumed`, `base`, `corpus_left` and `samples_left`.
 * - `cases`, `effort`, `retired`: as in ledger.h; `effort` also has the mean cases `fuzzed`.
 * - `base`: its `commit`, and its `ledger` with `digests` in place of cases.
 * - `gate`: the decision's `summary`, whether there is a `ledger`, each runner's exit in
 *   `statuses`, and the `obstacles` that block and are no finding (`kind`, `what`, `message`,
 *   `names`).
 * - `not_rechecked`: why the dashboard's findings could not be fetched.
 *
 * Where a job checks out other code than it was started for, as under workflow_run, `branch` is
 * that code's: OWNER:BRANCH for a fork, or "(unmerged)" if it is not known. On a detached head it
 * is the default branch if that has the commit, "(unmerged)" if it has not, and "(unknown)" if the
 * clone cannot tell.
 *
 * A result adds its `target`, `runner` and `offers`, the `accepted` tier, whether it `blocks`, the
 * earlier findings that were `rechecked`, and a model's `rerun`. Its `trials` are what the pinned
 * cases gave, and its `samples` are trials of other cases that failed or were declined. `compared`
 * names trials that are `eager` here and `fused` in the base. A trial has:
 *
 * - `tiers`, `scores`, `blind`: by output; "*" stands for the whole call.
 * - `summary`, `elements`, `file`: the case in words, its size, and its name in the corpus.
 * - `declined`, `avoided`, `unstable`: as in a result, for this case.
 * - `pinned`: whether `accept` will pin it.
 * - `known`: the waiver that covers it.
 * - `damage`: by tensor, its `kind`, `tier`, `score` and `shape`; the relative error of the failing
 *   elements (`size`) and of all (`total`); the count, rows and columns of those `failing`, and of
 *   those `clear` of four budgets.
 * - `rerun`, `base`: reruns on each side. Each has its `runs`, `declined` and `tiers`, how often
 *   the damage was `shown`, whether they were `thorough` or `cut_short`, and whether they failed
 *   only in `first_calls` or `in_sequence`.
 * - `varied`, `base_varied`: the same, with other values.
 *
 * A finding adds its `reproducer` (`name` and `text`), the gate's `ruling`, the waiver by which it
 * is `known`, the `pinned` cases that it broke, and how many reruns `failed` (`rerun`, `base`). One
 * that was not shrunk is `carried` from a waiver, or names its `sample`. */
#ifndef UG_CI_GATE_REPORTS_H
#define UG_CI_GATE_REPORTS_H

#include "ci/gate/ledger.h"
#include "ci/gate/rates.h"

#define UG_DEFAULT_RUNNER "local"

enum { UG_MAX_SHARDS = 1000 };

/* In how many runs a tensor was damaged as it first was, at each level. */
typedef struct ug_recurrence {
    const char *tensor;
    int64_t times[UG_LEVELS];
} ug_recurrence;

typedef struct ug_tier_count {
    const char *output;
    int64_t times[UG_TIERS];
} ug_tier_count;

/* What came of running one case again and again on one side. */
typedef struct ug_reruns {
    bool made; /* the side was asked */
    int64_t runs, declined;
    bool thorough;    /* it ran until its rate was known */
    bool cut_short;   /* it was to, and the time ran out */
    bool first_calls; /* it fails only as a process's first call, and only those are counted */
    bool in_sequence; /* or only after the calls that came before it; with `first_calls` */
    UG_LIST_OF(ug_recurrence) shown;
    UG_LIST_OF(ug_tier_count) tiers;
    ug_damages envelope; /* of the runs on other values */
} ug_reruns;

ug_rate ug_reruns_rate(const ug_reruns *reruns, const char *tensor, ug_level level);
/* In how many runs an output was of that tier or worse. */
int64_t ug_reruns_times(const ug_reruns *reruns, const char *output, int tier);

typedef struct ug_case_output {
    const char *name; /* or a tensor that was overwritten, or UG_WHOLE_CALL */
    int tier;
    double score; /* over the `fused` budget */
    bool blind;
} ug_case_output;

/* What one case gave when it was met, and when it was run again. */
typedef struct ug_case_result {
    const char *id, *summary;
    const char *declined; /* why */
    const char *file;     /* of a case in the corpus that someone named */
    bool pinned;          /* `accept` is to pin it */
    bool avoided;         /* it was taken to crash or hang as another had */
    bool shrunk;          /* to the edge of failing, so that only whether it fails means anything */
    UG_LIST_OF(ug_case_output) outputs;
    ug_damages damage;
    ug_reruns rerun, base;
    ug_reruns varied, base_varied; /* on other random values */
} ug_case_result;
typedef UG_LIST_OF(ug_case_result) ug_case_results;

const ug_case_output *ug_case_output_in(const ug_case_result *c, const char *name);
/* Whether the change has run it for as long as it will. */
bool ug_case_ran_at_length(const ug_case_result *c);
/* Whether the target declined it, and did again in any rerun. */
bool ug_case_is_declined(const ug_case_result *c);

typedef enum ug_result_status { UG_JUDGED, UG_UNDECIDED, UG_SKIPPED, UG_ERRED } ug_result_status;
extern const char *const ug_result_status_names[4];

typedef struct ug_result {
    ug_series series;
    ug_result_status status;
    const char *reason;
    bool unchecked; /* it was asked for, and not judged */
    int64_t cases, failed, declined;
    ug_measures measures; /* with every output, decided or not */

    /* Of an op in `ci`. */
    bool has_trials;
    ug_case_results trials, samples; /* its pinned cases; a spread of those that did not pass */
    UG_LIST_OF(ug_named_text)
    compared; /* by output: a trial that is `eager` where the base is not */
    ug_offers capabilities;

    /* Of a model or a checkpoint. */
    const char *failure;
    UG_LIST_OF(ug_named_text) uncalled; /* by kernel: why */
    const struct ug_result *rerun;
} ug_result;

typedef struct ug_finding {
    ug_place place; /* at its model, if it has one */
    const char *id, *name, *kind, *model, *check, *tensor, *fails_when;
    ug_tier tier;
    bool of_op; /* on a case, and not of a model's run or a checkpoint */
    bool flaky;
    bool carried; /* a waiver matched it, and it was not shrunk */
    ug_names tensors;
    const char *setting; /* the precision setting that is to blame, in `ops`; or null */
    ug_names ops;
    ug_names pinned;    /* the cases that passed when accepted, and that it accounts for */
    const char *sample; /* that it was made from, as it is */
    double size;        /* of that damage, in a report that has no samples to tell it; or 0 */
    ug_case_result own; /* its reruns; and of an op's, the damage in its first tensor */
    const json_t *json; /* with its case, its predicate and all that is only shown */
} ug_finding;

typedef struct ug_failed_job {
    ug_place place;
    const char *job, *failure;
    bool of_base;
} ug_failed_job;

/* One report. */
typedef struct ug_part {
    const char *path, *incomplete, *commit;
    ug_names runners; /* none unless it is of `ci` */
    int shard, shards;
    ug_effort effort;
    ug_names sources; /* digests of the checkout, before and after it was built */
    /* Its files that ran or that git does not track, with digests. */
    UG_LIST_OF(ug_named_text) loaded;
} ug_part;

typedef struct ug_reported_environment {
    ug_environment environment;
    const json_t *json;
} ug_reported_environment;

typedef struct ug_reports {
    int rule;
    UG_LIST_OF(ug_part) parts;
    UG_LIST_OF(ug_result) results; /* in order */
    UG_LIST_OF(ug_finding) findings;
    UG_LIST_OF(ug_failed_job) failed_jobs;
    UG_LIST_OF(ug_reported_environment) environments;
    ug_pins cases;
    bool has_configuration;
    UG_LIST_OF(ug_place) configured; /* every lane that it pairs */
    const json_t *run;               /* is only shown; may be null */

    const ug_ledger *base_ledger;       /* null with no base, or if it cannot be read */
    const char *unreadable_base_ledger; /* why */
} ug_reports;

/* The reports last as long as the region. A path is a report, or a folder of them. */
bool ug_reports_load(ug_region *region, const char *const *paths, int count, ug_reports *reports,
                     ug_error *error);
/* Adds one, which must last as long, to reports that began as {0}. */
bool ug_reports_add(ug_region *region, ug_reports *reports, const json_t *report, const char *path,
                    ug_error *error);

const ug_result *ug_reports_result(const ug_reports *reports, ug_series series);
const ug_environment *ug_reports_environment(const ug_reports *reports, ug_place lane);
/* The shards of that runner that no report stands for, as "2/3". */
ug_names ug_reports_missing_shards(ug_region *region, const ug_reports *reports,
                                   const char *runner);
/* Whether reports of `ulpgate ci` say all that the runner runs. */
bool ug_reports_cover(ug_region *region, const ug_reports *reports, const char *runner);

/* ---- result_read.c. `lane` is that of a report which names none. ---- */

ug_result ug_result_read(ug_reader *reader, const json_t *json, ug_place lane);
ug_finding ug_finding_read(ug_reader *reader, const json_t *json, ug_place lane);

#endif
