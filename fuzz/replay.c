/* Runs stored cases as they are. Nothing is shrunk or written. */
#include "base/json_lists.h"
#include "fuzz/campaign.h"

#include "base/process.h"
#include "fuzz/case/case_json.h"
#include "fuzz/case/corpus.h"
#include "fuzz/findings/finding.h"
#include "fuzz/report/report.h"

#include <stdlib.h>

/* The cases of one op and dtype. */
typedef struct group {
    bool seen, offered;
    /* The results that need evidence. A finding's need none: its case has shown a fault before, and
     * all that is asked is whether it still does. */
    ug_set wanted;
    int not_run;       /* of those that had to */
    json_t *first_why; /* the path of the first of them, and the reason */
} group;

typedef struct replayer {
    ug_pool *pool;
    double memory_limit;
    int count;
    bool only_offered;
    const char *named;          /* the path that is being read */
    group (*groups)[UG_DTYPES]; /* by op */
    ug_set ops;
    json_t *findings; /* by what makes failures the same */
} replayer;

static bool check(const char *path, ug_case *c, void *context, ug_error *error)
{
    replayer *r = context;
    r->count++;
    ug_set_put(&r->ops, c->op, true);
    return ug_case_check_memory(c, r->memory_limit, error) || ug_fail_at(error, "%s", path);
}

/* Failures of one op, symptom and first tensor are listed together, under the first of them; and
 * so are all that are due to one precision setting. */
static bool record(replayer *r, const char *path, const ug_case *c, const ug_outcome *outcome,
                   const ug_failure *failure, ug_error *error)
{
    char key[64];
    UG_FORMAT(key, "%d %d %d %u", c->op, failure->symptom, UG_FIRST(failure->ports),
              failure->cause);
    if (ug_failure_is_of_setting(failure))
        UG_FORMAT(key, "setting %u", failure->cause);
    json_t *finding = json_object_get(r->findings, key), *evidence = NULL;
    if (!finding) {
        ug_attempt how = {.about = failure, .evidence = &evidence};
        if (failure->symptom >= UG_UNWRITTEN && !ug_pool_try(r->pool, 0, c, how, error))
            return false;
        finding = ug_finding_describe(c, failure, outcome, evidence);
        json_object_set_new(finding, "files", json_array());
        json_object_set_new(r->findings, key, finding);
    }
    json_t *files = json_object_get(finding, "files");
    const char *last = json_string_value(json_array_get(files, json_array_size(files) - 1));
    if (!last || strcmp(last, path) != 0) /* a setting may show in two ways in one case */
        json_array_append_new(files, ug_json_text(path));
    if (ug_failure_is_of_setting(failure))
        ug_finding_blame_setting(finding, outcome, c->op);
    json_object_set_new(finding, "cases", json_integer((json_int_t)json_array_size(files)));
    return true;
}

static void note_in_group(replayer *r, const char *path, const ug_case *c,
                          const ug_outcome *outcome)
{
    group *g = &r->groups[c->op][c->dtype];
    bool offered = ug_capabilities_covers(&r->pool->caps, c, NULL, 0);
    bool required = offered || (!r->only_offered && strcmp(path, r->named) == 0);
    g->seen = true;
    g->offered |= offered;
    if (!UG_WITHIN(outcome->judged, g->wanted) && !ug_case_file_is_finding(path))
        g->wanted = ug_set_or(g->wanted, outcome->judged);
    if (outcome->declined && required && !g->not_run++) {
        ug_text why = {0};
        ug_text_add(&why, "%s did not run: %.*s", path, (int)strcspn(outcome->reason, "\n"),
                    outcome->reason);
        g->first_why = ug_json_take_text(&why);
    }
}

static void add_result(const replayer *r, json_t *report, int op, ug_dtype dtype)
{
    const group *g = &r->groups[op][dtype];
    ug_demand demand = {.exempt = ug_set_minus(ug_set_below(UG_MAX_TENSORS), g->wanted),
                        .asked = g->offered && !g->not_run,
                        .whole = true};
    json_t *result = ug_report_add_demanded(report, r->pool, op, dtype, demand);
    if (g->not_run > 1)
        ug_result_leave_unchecked(result, "%s; nor did %d more", json_string_value(g->first_why),
                                  g->not_run - 1);
    else if (g->not_run)
        ug_result_leave_unchecked(result, "%s", json_string_value(g->first_why));
    json_decref(g->first_why);
}

static bool run(const char *path, ug_case *c, void *context, ug_error *error)
{
    replayer *r = context;
    ug_pool *pool = r->pool;
    if (ug_pool_interrupted(pool))
        return ug_fail(error, UG_CANNOT_RUN, "interrupted");
    if (pool->caps.ops[c->op].listed)
        c->gradients = ug_set_and(c->gradients, pool->caps.ops[c->op].gradients);
    if (!ug_case_settle(c, error) || !ug_pool_try(pool, 0, c, (ug_attempt){.repeat = true}, error))
        return false;
    ug_outcome outcome;
    ug_outcome_copy(&outcome, &pool->message.outcome);
    ug_tally_count(&pool->tally, c, &outcome);
    note_in_group(r, path, c, &outcome);
    for (int symptom = 0; symptom < UG_SYMPTOMS; symptom++) {
        ug_failure failure = ug_outcome_primary_failure(&outcome, symptom, ug_op_graph(c->op));
        if (UG_ANY_IN(failure.ports) && !record(r, path, c, &outcome, &failure, error))
            return false;
    }
    return true;
}

static bool visit_all(const char *const *paths, int n_paths, ug_case_visitor *visit, replayer *r,
                      ug_error *error)
{
    for (int i = 0; i < n_paths; i++) {
        r->named = paths[i];
        if (!ug_corpus_read(paths[i], visit, r, error))
            return false;
    }
    return true;
}

static bool note_op(const char *path, void *names, ug_error *error)
{
    json_auto_t *json = ug_json_load(path, error);
    const char *name = ug_json_string_at(json, "op");
    ug_json_list_once(names, name);
    return *name != '\0';
}

/* The ops of cases that do not read yet. Null, for all ops, if some file does not name one. */
static const char *name_ops(const char *const *paths, int n_paths, ug_text *only)
{
    json_auto_t *names = json_array();
    for (int i = 0; i < n_paths; i++)
        if (!(ug_is_folder(paths[i]) ? ug_folder_walk(paths[i], ".json", note_op, names, UG_UNREAD)
                                     : note_op(paths[i], names, UG_UNREAD)))
            return NULL;
    UG_EACH_ITEM (name, names)
        ug_text_add(only, " %s", json_string_value(name));
    return ug_text_get(only);
}

/* A case that was written by hand has no definition, and reads only once its target is open. */
static bool start(replayer *r, const ug_pool_options *options, const char *const *paths,
                  int n_paths, ug_error *error)
{
    ug_auto_text only = {0};
    ug_pool_options narrowed = *options;
    if (!visit_all(paths, n_paths, check, r, error)) {
        narrowed.only = name_ops(paths, n_paths, &only);
        return (r->pool = ug_pool_start(&narrowed, UG_UNREAD)) &&
               visit_all(paths, n_paths, check, r, error);
    }
    if (!r->count)
        return ug_fail(error, UG_CANNOT_RUN, "no case ran: there is no case file in %s", paths[0]);
    UG_EACH_IN (op, r->ops)
        ug_text_add(&only, " %s", ug_op_at(op)->name);
    narrowed.only = ug_text_get(&only);
    return (r->pool = ug_pool_start(&narrowed, error)) != NULL;
}

json_t *ug_replay(const ug_pool_options *options, const char *const *paths, int n_paths,
                  bool only_offered, ug_error *error)
{
    replayer r = {.memory_limit = ug_pool_memory_limit(options), .only_offered = only_offered};
    if (!start(&r, options, paths, n_paths, error)) {
        ug_pool_end(r.pool);
        return NULL;
    }
    if (!(r.groups = calloc(UG_MAX_OPS, sizeof *r.groups))) {
        (void)ug_fail_memory(error);
        ug_pool_end(r.pool);
        return NULL;
    }
    double started = ug_now();
    r.findings = json_object();
    json_t *report = ug_report_begin(r.pool, "replay");
    if (!visit_all(paths, n_paths, run, &r, error))
        ug_report_fall_short(report, "%s", error->message);

    ug_report_add_oracles(report, r.pool);
    for (int op = 0; op < ug_op_count(); op++)
        UG_EACH_BIT (dtype, UG_CASE_DTYPES)
            if (r.groups[op][dtype].seen)
                add_result(&r, report, op, dtype);
    UG_EACH_MEMBER (key, finding, r.findings)
        json_array_append(json_object_get(report, "findings"), finding);
    json_object_set_new(report, "seconds", ug_json_figure(ug_now() - started));
    json_decref(r.findings);
    free(r.groups);
    ug_pool_end(r.pool);
    return report;
}
