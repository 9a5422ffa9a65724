/* Runs the stages, and finishes the report. */
#include "ci/runner/run.h"

#include "base/process.h"
#include "ci/gate/reports.h"
#include "ci/runner/code/origin.h"
#include "ci/runner/session.h"
#include "fuzz/report/report.h"

bool ug_session_draft(const ug_session *s, ug_draft *draft, ug_error *error)
{
    *draft = (ug_draft){0};
    ug_region *region = &draft->region;
    ug_gate_options options = {ug_region_format(region, "%s", ug_today().text),
                               .partial = s->options->shards > 1};
    UG_EACH_ITEM (label, s->options->runners)
        UG_APPEND(region, options.runners, json_string_value(label));
    if (!ug_reports_add(region, &draft->reports, s->report, "the report", error))
        return false;
    draft->decision = ug_gate_decide(region, &draft->reports, s->options->ledger, &options);
    return !region->failed || ug_fail_memory(error);
}

static void describe_effort(ug_session *s)
{
    const ug_config *config = s->config;
    ug_effort effort = {true, config->fuzz_time, config->replay_time, config->fuzz_runs,
                        .time = s->options->fuzz_time};
    int64_t ops = 0;
    for (const ug_lane *lane = s->lanes; lane < s->lanes + s->n_lanes; lane++) {
        ops += (int64_t)json_object_size(lane->ops);
        effort.fuzzed += lane->fuzzed;
    }
    json_t *json = ug_effort_to_json(&effort);
    if (ops)
        json_object_set_new(json, "fuzzed", json_integer(effort.fuzzed / ops));
    json_object_set_new(s->report, "effort", json);
}

/* Puts the results in order, and adds what whoever reads the report without the ledger needs. */
static void copy_from_ledger(ug_session *s, const ug_decision *decision)
{
    json_t *sorted = json_array();
    UG_EACH (row, decision->results) {
        json_t *result = ug_session_result(s, row->result->series.place, row->result->series.kind);
        json_object_update_new(result,
                               json_pack("{so*}", "accepted", ug_accepted_to_json(row->entry)));
        json_array_append(sorted, result);
    }
    json_object_set_new(s->report, "results", sorted);
    UG_EACH (known, decision->known)
        json_object_set_new((json_t *)known->finding->json, "known",
                            ug_known_to_json(known->waiver));
    json_t *retired = ug_json_member(s->report, "retired", JSON_ARRAY);
    UG_EACH (entry, s->options->ledger->entries) {
        if (!entry->retired)
            continue;
        json_t *json = ug_series_to_json(entry->series);
        json_object_update_new(json, ug_signature_to_json(entry->signature));
        json_array_append_new(retired, json);
    }
}

static void finish(ug_session *s, const ug_decision *decision)
{
    json_t *report = s->report, *first = json_array_get(json_object_get(report, "environments"), 0);
    copy_from_ledger(s, decision);
    ug_session_add_decision(s, decision);
    ug_session_add_setups(s);
    UG_EACH_ITEM (job, json_object_get(report, "jobs")) {
        ug_auto_text place = {0};
        ug_name_place(&place, job);
        if (json_object_get(job, "failure") && !json_object_get(job, "base"))
            ug_report_fall_short(report, "%s %s: %s", ug_json_string_at(job, "job"),
                                 ug_text_get(&place), ug_json_string_at(job, "failure"));
    }
    bool judged = s->options->shards > 1;
    UG_EACH_ITEM (result, json_object_get(report, "results"))
        judged |= ug_json_is(result, "status", "judged");
    int status = judged ? ug_decision_status(decision) : UG_CANNOT_RUN;
    json_object_update_new(
        report, json_pack("{so so si}", "environment", first ? json_copy(first) : json_object(),
                          "seconds", ug_json_figure(ug_now() - s->started), "exit_status", status));
}

static bool run_stages(ug_session *s, ug_error *error)
{
    ug_session_fetch_open_cases(s);
    if (!ug_stage_prepare(s, error) || !ug_stage_replay(s, error) || !ug_stage_fuzz(s, error))
        return false;
    ug_session_award(s);
    describe_effort(s);
    if (!ug_stage_confirm(s, error))
        return false;
    ug_session_list_code(s);
    UG_EACH_ITEM (finding, json_object_get(s->report, "findings"))
        ug_finding_attach_reproducer(finding, s->folders[0].text);
    return true;
}

json_t *ug_run(const ug_run_options *options, json_t **decision, ug_error *error)
{
    ug_session s;
    ug_draft draft = {0};
    json_t *report = NULL;
    if (ug_session_open(&s, options, error) && run_stages(&s, error) &&
        ug_session_draft(&s, &draft, error)) {
        *decision = ug_decision_to_json(&draft.decision);
        finish(&s, &draft.decision);
        report = json_incref(s.report);
    } else if (options->interrupts && *options->interrupts) {
        ug_error_set(error, UG_CANNOT_RUN,
                     "interrupted; the same command will take up the jobs that are left");
    }
    ug_region_free(&draft.region);
    ug_session_close(&s, report != NULL);
    return report;
}
