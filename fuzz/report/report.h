/* The report: one format for every command that judges. docs/reference/formats.md describes it. */
#ifndef UG_FUZZ_REPORT_REPORT_H
#define UG_FUZZ_REPORT_REPORT_H

#include "fuzz/workers/pool.h"

/* A reason for skipping that is shown once for all ops. */
#define UG_ONLY_EXAMPLES_DTYPES "only the examples' dtypes are tried, and those that dtypes= adds"

enum { UG_REPORT_FORMAT = 1 };

/* With no results or findings yet. The pool may be null. */
json_t *ug_report_begin(const ug_pool *pool, const char *command);
/* Once the pool's cases are over: says which oracles judged them. */
void ug_report_add_oracles(json_t *report, const ug_pool *pool);

/* The whole report of a command that could not begin. */
json_t *ug_report_of_error(const char *command, const ug_error *error);

/* What was wanted of one op and dtype. */
typedef struct ug_demand {
    ug_set expected; /* the results that must have evidence, besides those that were seen */
    ug_set exempt;   /* those that need none */
    bool asked;      /* it is unchecked unless it is judged */
    /* No more cases will be added to these. An output's tier is then no better than its cases could
     * tell from the next worse one, and its `evidence` is how many could. */
    bool whole;
    const char *way_out; /* for the note, if too few cases ran; may be null */
} ug_demand;

/* Adds the pool's tally for one op and dtype, and lends the result. */
json_t *ug_report_add_demanded(json_t *report, const ug_pool *pool, int op, ug_dtype dtype,
                               ug_demand demand);
/* The same for a part of a run, which asks for all that the target offers. */
void ug_report_add_op(json_t *report, const ug_pool *pool, int op, ug_dtype dtype, ug_set expected);

/* One entry of a result's `outputs`. */
json_t *ug_output_to_json(const ug_output_tally *output);

/* A new list of the report's findings, each followed by those of the same cause in its `also`. */
json_t *ug_report_all_findings(const json_t *report);

/* Sums a key over the results, or over those of one op. */
int64_t ug_report_total(const json_t *report, const char *op, const char *key);

/* Notes why the command could not do all that it was asked. The first note stays. */
UG_PRINTF(2) void ug_report_fall_short(json_t *report, const char *format, ...);

/* Marks a result as asked for and not judged, and adds the reason to its `note`. */
UG_PRINTF(2) void ug_result_leave_unchecked(json_t *result, const char *format, ...);

/* 1 with a finding; else 3 if it fell short, as it does when no case ran or a result is unchecked;
 * else 0. If unchecked results are all that it lacks, the report's own `unchecked` says so. */
int ug_report_finish(json_t *report);

#endif
