/* A model or a checkpoint that would block is run once more; and if the ledger does not hold it, on
 * the base too. */
#include "ci/runner/session.h"

static bool has_failed_job(const ug_reports *reports, ug_place place)
{
    UG_EACH (job, reports->failed_jobs)
        if (!job->of_base && ug_is_within(place, job->place))
            return true;
    return false;
}

/* One job gives every variant of a model, or every checkpoint, in a dtype. */
void ug_session_retrain(ug_session *s, json_t *jobs, const ug_decision *decision, ug_lane *lane)
{
    json_auto_t *added = json_array();
    UG_EACH (row, decision->results) {
        ug_series series = row->result->series;
        const char *model = series.kind == UG_OF_MODEL ? series.place.name : NULL;
        if (!ug_is_within(series.place, ug_place_in(lane->place)) || series.kind == UG_OF_OP ||
            !row->blocks || has_failed_job(decision->reports, series.place) ||
            (!row->entry && row->result->unchecked))
            continue;
        /* What the ledger holds is held whatever the base does. */
        for (int side = 0; side < (lane->prepared[1] && !row->entry ? 2 : 1); side++) {
            char key[256];
            UG_FORMAT(key, "%d %s %s", side, series.place.dtype, model ? model : "");
            if (!ug_json_lists(added, key)) {
                json_t *spec = ug_session_add_model(s, jobs, lane, model, series.place.dtype, side);
                json_object_set_new(spec, "again", json_true());
            }
            ug_json_list_once(added, key);
        }
    }
}

static bool has_finding_like(const ug_reports *again, const ug_finding *finding)
{
    UG_EACH (other, again->findings)
        if (other->tier >= finding->tier && ug_same_text(other->model, finding->model) &&
            ug_same_text(other->place.variant, finding->place.variant) &&
            ug_same_text(other->name, finding->name) && ug_same_text(other->kind, finding->kind) &&
            ug_same_text(other->check, finding->check))
            return true;
    return false;
}

/* A finding is only the first failure of a run, so a greater fault can lie behind an old one. */
static bool is_worse(const ug_measures *ours, const ug_measures *base)
{
    UG_EACH (output, ours->outputs) {
        int theirs = ug_tier_in(base->outputs, output->name);
        if (output->tier >= UG_LOSSY && theirs != UG_NO_TIER && output->tier > theirs)
            return true;
    }
    UG_EACH (figure, base->figures) {
        const ug_figure *measured = UG_FIND(ours->figures, name, figure->name);
        if (measured && ug_figure_compare(figure, measured->value) > 0)
            return true;
    }
    return false;
}

static void count_findings(ug_session *s, ug_reader *reader, const ug_reports *again,
                           const ug_result *result, ug_place place, bool of_base)
{
    const json_t *first = of_base ? ug_session_result(s, place, result->series.kind) : NULL;
    ug_result ours = first ? ug_result_read(reader, first, ug_lane_of(place)) : *result;
    UG_EACH_ITEM (json, json_object_get(s->report, "findings")) {
        ug_finding finding = ug_finding_read(reader, json, ug_lane_of(place));
        /* Another fault may come first in the rerun, and the result is no better for that. */
        bool failed = of_base ? has_finding_like(again, &finding) &&
                                    !is_worse(&ours.measures, &result->measures)
                              : result->measures.tier >= (int)finding.tier;
        if (!finding.of_op && ug_is_within(place, finding.place))
            json_object_set_new(json, of_base ? "base" : "rerun",
                                json_pack("{si si}", "runs", 1, "failed", failed));
    }
}

void ug_session_take_retrained(ug_session *s, const json_t *job)
{
    const json_t *output = json_object_get(job, "output"), *lane = ug_job_lane(s, job)->place;
    bool of_base = ug_json_at(job, "spec", "base");
    ug_auto_region region = {0};
    ug_reports again = {0};
    ug_error ignored; /* the job has been listed as failed */
    ug_reader reader = {&region, &ignored, !ug_reports_add(&region, &again, output, "", &ignored)};
    UG_EACH_ITEM (json, reader.failed ? NULL : json_object_get(output, "results")) {
        ug_result result = ug_result_read(&reader, json, ug_place_in(lane));
        if (!of_base) {
            json_t *rerun = json_copy(json);
            json_object_update(rerun, (json_t *)lane);
            json_object_del(rerun, "curves");
            json_object_set_new(ug_session_result(s, result.series.place, result.series.kind),
                                "rerun", rerun);
        }
        if (result.status == UG_JUDGED)
            count_findings(s, &reader, &again, &result, result.series.place, of_base);
    }
}
