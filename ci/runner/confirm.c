/* The last stage. Whatever would block is run again in a new process, and so is every new finding;
 * with a base, there too. The answers go into the report, for the gate to weigh. */
#include "ci/runner/session.h"

#include "base/macros.h"
#include "ci/gate/known.h"
#include "ci/gate/trials.h"

#include <stdlib.h>

/* Seconds for comparing the corpus with the base; and how far past the fused budget a case must
 * then be, since one that barely crosses it says nothing of the change. */
static const double survey_seconds = 15, clear_score = 2;

static json_t *findings_of(const ug_session *s)
{
    return json_object_get(s->report, "findings");
}

static json_t *op_result(const ug_session *s, const ug_lane *lane, const char *op,
                         const char *dtype)
{
    json_t *place = json_pack("{ss ss}", "name", op, "dtype", dtype);
    json_object_update(place, lane->place);
    json_t *result = ug_session_result(s, place, "op");
    json_decref(place);
    return result;
}

static bool is_doubted(const json_t *finding, const ug_lane *lane, const char *op)
{
    return ug_same_lane(finding, lane->place) && ug_json_is(finding, "name", op) &&
           ug_finding_is_of_op(finding) && !json_object_get(finding, "carried");
}

/* A finding is under its place in the report, and a pinned case under its id. */
static json_t *doubted_cases(const ug_session *s, const json_t *decision, const ug_lane *lane,
                             const char *op, bool of_base)
{
    json_t *doubted = json_object();
    UG_EACH_ITEM (finding, findings_of(s)) {
        char key[32];
        UG_FORMAT(key, "#%zu", finding_at);
        if (is_doubted(finding, lane, op))
            json_object_set_new(
                doubted, key,
                json_pack("{sO sb}", "case", json_object_get(finding, "case"), "reseed", of_base));
    }
    UG_EACH_ITEM (change, json_object_get(decision, "changes"))
        UG_EACH_ITEM (id, json_object_get(change, "cases"))
            if (ug_same_lane(change, lane->place) && ug_json_is(change, "name", op))
                json_object_set_new(doubted, json_string_value(id),
                                    json_pack("{sO}", "case",
                                              json_object_get(json_object_get(s->report, "cases"),
                                                              json_string_value(id))));
    return doubted;
}

/* Whether only cases that are not pinned take an output from fused to eager. */
static bool slips(const ug_session *s, const json_t *result, const char *output)
{
    const json_t *held = json_object_get(ug_ledger_entry(s->options->ledger, result), "outputs");
    UG_EACH_MEMBER (id, trial, json_object_get(result, "trials"))
        if (ug_tier_at(json_object_get(trial, "tiers"), output) == UG_EAGER)
            return false;
    return ug_tier_at(held, output) == UG_FUSED &&
           ug_tier_at(json_object_get(json_object_get(result, "outputs"), output), "tier") ==
               UG_EAGER;
}

static uint32_t dtypes_to_survey(const ug_session *s, const ug_lane *lane, const char *op)
{
    uint32_t dtypes = 0;
    for (int dtype = 0; lane->prepared[1] && dtype < UG_FLOAT_DTYPES; dtype++) {
        const json_t *result = op_result(s, lane, op, ug_dtypes[dtype].name);
        UG_EACH_MEMBER (name, output, json_object_get(result, "outputs"))
            dtypes |= slips(s, result, name) ? UG_BIT(dtype) : 0;
    }
    return dtypes;
}

static void add_op_jobs(ug_session *s, json_t *jobs, const json_t *decision, ug_lane *lane,
                        const char *op)
{
    uint32_t surveyed = dtypes_to_survey(s, lane, op);
    for (int side = 0; side < 2 && lane->prepared[side]; side++) {
        json_t *doubted = doubted_cases(s, decision, lane, op, side);
        const json_t *offer = json_object_get(json_object_get(lane->prepared[side], "ops"), op);
        if (!json_integer_value(json_object_get(offer, "dtypes"))) {
            UG_EACH_ITEM (finding, findings_of(s))
                if (is_doubted(finding, lane, op))
                    json_object_set_new(finding, "base",
                                        json_pack("{si si}", "runs", 0, "failed", 0));
        } else if (json_object_size(doubted) || surveyed) {
            json_t *spec = ug_session_add(s, jobs, lane, "confirm", op, side);
            json_object_set(spec, "doubted", doubted);
            if (surveyed)
                json_object_set_new(spec, "dtypes", json_integer(surveyed));
        }
        json_decref(doubted);
    }
}

static bool has_failed_job(const ug_session *s, const json_t *place)
{
    UG_EACH_ITEM (job, json_object_get(s->report, "jobs"))
        if (json_object_get(job, "failure") && !json_object_get(job, "base") &&
            ug_place_contains(job, place))
            return true;
    return false;
}

/* One job gives every variant of a model, or every checkpoint, in a dtype. */
static void add_model_jobs(ug_session *s, json_t *jobs, const json_t *decision, ug_lane *lane)
{
    json_t *added = json_array();
    UG_EACH_ITEM (row, json_object_get(decision, "results")) {
        bool is_model = ug_json_is(row, "kind", "model");
        const char *model = is_model ? ug_json_string_at(row, "name") : NULL;
        const char *dtype = ug_json_string_at(row, "dtype");
        if (!ug_same_lane(row, lane->place) || ug_json_is(row, "kind", "op") ||
            !json_is_true(json_object_get(row, "blocks")) || has_failed_job(s, row))
            continue;
        /* What the ledger holds is held whatever the base does. */
        int sides = lane->prepared[1] && !ug_ledger_entry(s->options->ledger, row) ? 2 : 1;
        for (int side = 0; side < sides; side++) {
            ug_key key;
            UG_FORMAT(key.text, "%d %s %s", side, dtype, model ? model : "");
            if (!ug_json_lists(added, key.text)) {
                json_t *spec = ug_session_add_model(s, jobs, lane, model, dtype, side);
                json_object_set_new(spec, "again", json_true());
            }
            ug_json_list_once(added, key.text);
        }
    }
    json_decref(added);
}

/* In how many runs the finding showed. The base must fail wherever the rerun did, and as badly;
 * and that it crashes or raises is no excuse for a call that returns what is wrong. */
static json_t *count_failures(const json_t *finding, const json_t *repeated, const json_t *rerun)
{
    const json_t *tensors = json_object_get(finding, "tensors");
    int tier = ug_tier_at(finding, "tier"),
        whole = ug_trial_times(repeated, UG_WHOLE_CALL, UG_WRONG);
    if (rerun && json_array_size(tensors) && !ug_trial_times(rerun, UG_WHOLE_CALL, UG_WRONG))
        whole = 0;
    int most = 0, least = -1;
    UG_EACH_ITEM (tensor, tensors) {
        int times = ug_trial_times(repeated, json_string_value(tensor), tier);
        most = UG_MAX(most, times);
        if (ug_trial_times(rerun, json_string_value(tensor), tier))
            least = least < 0 ? times : UG_MIN(least, times);
    }
    return json_pack("{si si sO*}", "runs", ug_trial_runs(repeated), "failed",
                     UG_MAX(whole, least < 0 ? most : least), "first_calls",
                     json_object_get(repeated, "first_calls"));
}

/* `rerun` is the change's own output where the job is the base's. */
static void take_repeats(ug_session *s, const json_t *job, const json_t *rerun)
{
    const json_t *spec = json_object_get(job, "spec");
    const char *side = json_object_get(spec, "base") ? "base" : "rerun";
    UG_EACH_MEMBER (key, repeated, json_object_get(json_object_get(job, "output"), "repeated")) {
        json_t *finding =
            *key == '#' ? json_array_get(findings_of(s), strtoul(key + 1, NULL, 10)) : NULL;
        const json_t *pin = json_object_get(json_object_get(s->report, "cases"), key);
        const json_t *result = op_result(s, ug_job_lane(s, job), ug_json_string_at(spec, "name"),
                                         ug_json_string_at(pin, "dtype"));
        if (finding)
            json_object_set_new(
                finding, side,
                count_failures(finding, repeated,
                               json_object_get(json_object_get(rerun, "repeated"), key)));
        else
            json_object_set(json_object_get(json_object_get(result, "trials"), key), side,
                            repeated);
    }
}

/* The id of a case that is clearly eager, if the base is fused on all that both have run. */
static const char *find_slip(const json_t *ours, const json_t *base, const char *dtype,
                             const char *output)
{
    const char *worst = NULL;
    double worst_score = clear_score;
    UG_EACH_MEMBER (id, trial, json_object_get(ours, "survey")) {
        const json_t *other = json_object_get(json_object_get(base, "survey"), id);
        int there = ug_tier_at(json_object_get(other, "tiers"), output);
        double score = ug_json_number_at(json_object_get(trial, "scores"), output);
        if (!ug_json_is(trial, "dtype", dtype) || there < 0)
            continue;
        if (there > UG_FUSED)
            return NULL;
        if (ug_tier_at(json_object_get(trial, "tiers"), output) == UG_EAGER &&
            score >= worst_score) {
            worst = id;
            worst_score = score;
        }
    }
    return worst;
}

static void take_survey(ug_session *s, const json_t *job, const json_t *ours)
{
    const json_t *spec = json_object_get(job, "spec");
    UG_EACH_BIT (dtype, json_integer_value(json_object_get(spec, "dtypes"))) {
        json_t *result = op_result(s, ug_job_lane(s, job), ug_json_string_at(spec, "name"),
                                   ug_dtypes[dtype].name);
        json_t *trials = json_object();
        UG_EACH_MEMBER (name, output, json_object_get(result, "outputs")) {
            const char *id =
                find_slip(ours, json_object_get(job, "output"), ug_dtypes[dtype].name, name);
            if (!id || !slips(s, result, name))
                continue;
            json_t *trial = json_object_get(json_object_get(ours, "survey"), id);
            json_object_set_new(trial, "pinned", json_true()); /* if it is accepted */
            json_object_set(trials, id, trial);
            json_object_set(json_object_get(s->report, "cases"), id,
                            json_object_get(json_object_get(ours, "cases"), id));
            json_object_set_new(ug_json_member(result, "compared", JSON_OBJECT), name,
                                json_string(id));
        }
        json_object_update_new(ug_json_member(result, "trials", JSON_OBJECT), trials);
    }
}

static bool has_finding_like(const json_t *output, const json_t *finding)
{
    static const char *const keys[] = {"model", "variant", "dtype", "name", "kind", "check"};
    UG_EACH_ITEM (other, json_object_get(output, "findings")) {
        bool same = ug_tier_at(other, "tier") >= ug_tier_at(finding, "tier");
        for (int i = 0; i < UG_COUNT(keys); i++)
            same &= ug_json_agree(other, finding, keys[i]);
        if (same)
            return true;
    }
    return false;
}

static void take_models(ug_session *s, const json_t *job)
{
    const json_t *output = json_object_get(job, "output");
    bool of_base = json_object_get(json_object_get(job, "spec"), "base");
    UG_EACH_ITEM (again, json_object_get(output, "results")) {
        json_t *place = ug_place_of(again);
        json_object_update(place, ug_job_lane(s, job)->place);
        json_t *result = ug_session_result(s, place, ug_json_string_at(again, "kind"));
        if (!of_base) {
            json_t *rerun = json_copy(again);
            json_object_update(rerun, place);
            json_object_del(rerun, "curves");
            json_object_set_new(result, "rerun", rerun);
        }
        UG_EACH_ITEM (finding, ug_json_is(again, "status", "judged") ? findings_of(s) : NULL) {
            json_t *its = ug_place_of(finding);
            /* Another fault may come first in the rerun, and the result is no better for that. */
            bool failed = of_base ? has_finding_like(output, finding)
                                  : ug_tier_at(again, "tier") >= ug_tier_at(finding, "tier");
            if (!ug_finding_is_of_op(finding) && ug_place_contains(its, place))
                json_object_set_new(finding, of_base ? "base" : "rerun",
                                    json_pack("{si si}", "runs", 1, "failed", failed));
            json_decref(its);
        }
        json_decref(place);
    }
}

bool ug_stage_confirm(ug_session *s, const json_t *decision, ug_error *error)
{
    json_t *jobs = json_array();
    for (ug_lane *lane = s->lanes; lane < s->lanes + s->n_lanes; lane++) {
        add_model_jobs(s, jobs, decision, lane);
        UG_EACH_MEMBER (op, dtypes, lane->ops)
            add_op_jobs(s, jobs, decision, lane, op);
    }
    ug_session_share(s, jobs, survey_seconds);
    bool ok = ug_session_run(s, jobs, error);
    UG_EACH_ITEM (job, ok ? jobs : NULL) {
        const json_t *spec = json_object_get(job, "spec");
        /* The base's job follows the change's. */
        const json_t *ours = json_object_get(spec, "base")
                                 ? json_object_get(json_array_get(jobs, job_at - 1), "output")
                                 : NULL;
        if (!ug_json_is(spec, "job", "confirm")) {
            take_models(s, job);
            continue;
        }
        take_repeats(s, job, ours);
        if (ours)
            take_survey(s, job, ours);
    }
    json_decref(jobs);
    return ok;
}
