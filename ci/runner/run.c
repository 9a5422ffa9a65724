/* Runs the stages, and finishes the report. */
#include "ci/runner/session.h"

#include "base/process.h"
#include "ci/gate/reports.h"
#include "ci/runner/origin.h"
#include "fuzz/report.h"

/* On this run's runners and shard alone. */
static json_t *decide(const ug_session *s, ug_error *error)
{
    ug_date today = ug_today();
    ug_gate_options options = {today.text, s->options->runners, s->options->shards > 1};
    json_t *reports = ug_reports_of(s->report, error);
    json_t *decision = reports ? ug_gate_decide(reports, s->options->ledger, &options) : NULL;
    json_decref(reports);
    return decision;
}

static void sort_results(ug_session *s)
{
    json_t *results = json_object_get(s->report, "results"), *by_key = json_object();
    UG_EACH_ITEM (result, results) {
        ug_key key = ug_series_key(result);
        json_object_set(by_key, key.text, result);
    }
    json_t *keys = ug_json_sorted_keys(by_key);
    json_array_clear(results);
    UG_EACH_ITEM (key, keys)
        json_array_append(results, json_object_get(by_key, json_string_value(key)));
    json_decref(keys);
    json_decref(by_key);
}

/* For whoever reads the report without the ledger. The gate has marked the known findings. */
static void copy_from_ledger(ug_session *s, const json_t *decision)
{
    UG_EACH_ITEM (row, json_object_get(decision, "results"))
        json_object_update_new(ug_session_result(s, row, ug_json_string_at(row, "kind")),
                               ug_json_pick(row, "accepted"));
    json_t *retired = ug_json_member(s->report, "retired", JSON_ARRAY);
    UG_EACH_MEMBER (key, entry, s->options->ledger->series)
        if (ug_entry_is_retired(entry))
            json_array_append_new(
                retired, ug_json_pick(entry, "target runner kind name variant dtype reason owner"));
}

static void finish(ug_session *s, const json_t *decision)
{
    json_t *report = s->report, *first = json_array_get(json_object_get(report, "environments"), 0);
    copy_from_ledger(s, decision);
    UG_EACH_ITEM (job, json_object_get(report, "jobs")) {
        ug_text place = {0};
        ug_name_place(&place, job);
        if (json_object_get(job, "failure") && !json_object_get(job, "base"))
            ug_report_fall_short(report, "%s %s: %s", ug_json_string_at(job, "job"),
                                 ug_text_get(&place), ug_json_string_at(job, "failure"));
        ug_text_free(&place);
    }
    bool judged = s->options->shards > 1;
    UG_EACH_ITEM (result, json_object_get(report, "results"))
        judged |= ug_json_is(result, "status", "judged");
    int status = !judged                                 ? UG_CANNOT_RUN
                 : ug_decision_blockers(decision, true)  ? 1
                 : ug_decision_blockers(decision, false) ? UG_CANNOT_RUN
                                                         : 0;
    json_object_update_new(
        report, json_pack("{so so si}", "environment", first ? json_copy(first) : json_object(),
                          "seconds", ug_json_figure(ug_now() - s->started), "exit_status", status));
}

static json_t *run_stages(ug_session *s, ug_error *error)
{
    if (!ug_stage_prepare(s, error) || !ug_stage_replay(s, error) || !ug_stage_fuzz(s, error))
        return NULL;
    json_t *draft = decide(s, error);
    bool ok = draft && ug_stage_confirm(s, draft, error);
    json_decref(draft);
    if (!ok)
        return NULL;
    sort_results(s);
    UG_EACH_ITEM (finding, json_object_get(s->report, "findings"))
        ug_finding_attach_reproducer(finding, s->folders[0].text);
    return decide(s, error);
}

json_t *ug_run(const ug_run_options *options, json_t **decision, ug_error *error)
{
    ug_session s;
    json_t *report = NULL;
    *decision = ug_session_open(&s, options, error) ? run_stages(&s, error) : NULL;
    if (*decision) {
        finish(&s, *decision);
        report = json_incref(s.report);
    } else if (options->interrupts && *options->interrupts) {
        ug_error_set(error, UG_CANNOT_RUN,
                     "interrupted; the same command will take up the jobs that are left");
    }
    ug_session_close(&s, report != NULL);
    return report;
}
