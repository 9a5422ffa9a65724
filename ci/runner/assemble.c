/* Puts the outputs of jobs together into one report. */
#include "ci/runner/session.h"

#include "base/macros.h"
#include "fuzz/case/case_json.h"
#include "fuzz/findings/finding.h"
#include "fuzz/report/report.h"

#include <math.h>

static int tier_at(const json_t *object, const char *key)
{
    int tier = UG_WRONG;
    while (tier >= 0 && !ug_json_is(object, key, ug_tier_names[tier]))
        tier--;
    return tier;
}

static void add_counts(json_t *into, const json_t *other, const char *keys)
{
    for (char key[32]; ug_next_word(&keys, key, sizeof key);)
        json_object_set_new(
            into, key,
            json_integer(ug_json_integer_at(into, key) + ug_json_integer_at(other, key)));
}

/* The scores are those of the cases in the worst tier. */
static void merge_output(json_t *into, const json_t *other)
{
    int ours = tier_at(into, "tier"), its = tier_at(other, "tier");
    double weight = (double)ug_json_integer_at(into, "cases"),
           added = (double)ug_json_integer_at(other, "cases");
    double worst =
        fmax(ug_json_number_at(into, "worst_score"), ug_json_number_at(other, "worst_score"));
    double mean = (weight * ug_json_number_at(into, "mean_score") +
                   added * ug_json_number_at(other, "mean_score")) /
                  (weight + added);
    if (its > ours)
        json_object_update_new(into, ug_json_pick(other, "tier worst_score mean_score"));
    else if (its == ours && isfinite(mean))
        json_object_update_new(into, json_pack("{so so}", "worst_score", ug_json_figure(worst),
                                               "mean_score", ug_json_figure(mean)));
    double error = ug_json_number_at(other, "worst_error");
    if (error > 0 && !(error <= ug_json_number_at(into, "worst_error")))
        json_object_update_new(into, ug_json_pick(other, "worst_error"));
    add_counts(into, other, "cases evidence");
    if (json_object_get(other, "sharp")) {
        add_counts(into, other, "elements undecided");
        add_counts(ug_json_member(into, "sharp", JSON_OBJECT), json_object_get(other, "sharp"),
                   "fused eager");
    }
}

static void merge_result(json_t *into, const json_t *other)
{
    json_t *outputs = ug_json_member(into, "outputs", JSON_OBJECT);
    bool ran = ug_json_integer_at(other, "cases") || tier_at(other, "tier") >= 0, blind = false;
    add_counts(into, other, "cases failed declined avoided unstable");
    json_object_update_missing_new(into, ug_json_pick(other, "declined_reason"));
    if (!ran || ug_json_is(into, "status", "error"))
        return;
    UG_EACH_MEMBER (name, output, json_object_get(other, "outputs")) {
        if (json_object_get(outputs, name))
            merge_output(json_object_get(outputs, name), output);
        else
            json_object_set(outputs, name, output);
    }
    int tier = UG_MAX(tier_at(into, "tier"), tier_at(other, "tier"));
    UG_EACH_MEMBER (name, output, outputs) {
        blind |= tier_at(output, "tier") < 0;
        tier = UG_MAX(tier, tier_at(output, "tier"));
    }
    if (tier >= UG_LOSSY || (tier >= 0 && !blind)) {
        json_object_update_new(
            into, json_pack("{ss ss}", "status", "judged", "tier", ug_tier_names[tier]));
        json_object_del(into, "reason");
        json_object_del(into, "unchecked");
        json_object_del(into, "note");
    } else if (ug_json_is(into, "status", "skipped")) {
        json_object_update_new(into, ug_json_pick(other, "status reason unchecked note"));
    }
}

/* As ug_demand's `whole` does for a run that is not in slices. */
static void award(json_t *result)
{
    ug_auto_text blind = {0};
    int worst = tier_at(result, "tier");
    UG_EACH_MEMBER (name, output, json_object_get(result, "outputs")) {
        const json_t *sharp = json_object_get(output, "sharp");
        int tier = tier_at(output, "tier");
        if (!sharp || tier < 0 || tier >= UG_LOSSY)
            continue;
        if (tier == UG_FUSED && !ug_json_integer_at(sharp, ug_tier_names[UG_FUSED])) {
            tier = UG_EAGER;
            json_object_update_new(output, json_pack("{sn sn}", "worst_score", "mean_score"));
        }
        json_int_t evidence = ug_json_integer_at(sharp, ug_tier_names[tier]);
        json_object_update_new(output,
                               json_pack("{ss? sI}", "tier", evidence ? ug_tier_names[tier] : NULL,
                                         "evidence", evidence));
        if (!evidence)
            ug_text_join(&blind, ", ", "%s%s",
                         blind.length ? "" : "no case was sharp enough to judge ", name);
        worst = worst < 0 ? worst : UG_MAX(worst, tier);
    }
    if (worst >= 0 && worst < UG_LOSSY && blind.length) {
        json_object_update_new(result, json_pack("{ss sn ss}", "status", "undecided", "tier",
                                                 "reason", ug_text_get(&blind)));
        ug_result_leave_unchecked(result, "%s", ug_text_get(&blind));
    } else if (worst >= 0) {
        json_object_set_new(result, "tier", json_string(ug_tier_names[worst]));
    }
}

void ug_session_award(ug_session *s)
{
    UG_EACH_ITEM (result, json_object_get(s->report, "results"))
        if (ug_json_is(result, "kind", "op"))
            award(result);
}

json_t *ug_session_result(const ug_session *s, ug_place place, ug_series_kind kind)
{
    UG_EACH_ITEM (result, json_object_get(s->report, "results"))
        if (ug_json_is(result, "kind", ug_series_kind_names[kind]) &&
            !ug_place_compare(ug_place_in(result), place))
            return result;
    return NULL;
}

static void add_result(ug_session *s, const ug_lane *lane, const json_t *given)
{
    json_auto_t *result = json_copy(lane->place);
    json_object_update_new(result, json_deep_copy(given));
    json_t *earlier = NULL;
    for (int kind = 0; kind < UG_SERIES_KINDS; kind++)
        if (ug_json_is(result, "kind", ug_series_kind_names[kind]))
            earlier = ug_session_result(s, ug_place_in(result), kind);
    if (earlier)
        merge_result(earlier, result);
    else
        json_array_append(json_object_get(s->report, "results"), result);
}

/* Takes `result` over, which so far says which series it is. */
static void add_unrun(ug_session *s, const ug_lane *lane, json_t *result, const char *status,
                      const char *reason)
{
    json_object_update_new(result,
                           json_pack("{ss sn so si s{}}", "status", status, "tier", "reason",
                                     ug_json_text(reason), "cases", 0, "outputs"));
    add_result(s, lane, result);
    json_decref(result);
}

void ug_session_add_unrun(ug_session *s, const ug_lane *lane, const char *op, uint32_t dtypes,
                          const char *status, const char *reason)
{
    UG_EACH_BIT (dtype, dtypes)
        add_unrun(s, lane,
                  json_pack("{ss ss ss}", "kind", "op", "name", op, "dtype", ug_dtypes[dtype].name),
                  status, reason);
}

/* An error for each series of the ledger that a failed job leaves without a result. What a target
 * that does not open would have dealt to this shard is not known, so the ledger's are dealt. */
static void add_lost(ug_session *s, const ug_lane *lane, const json_t *spec, const char *failure)
{
    bool whole = ug_json_is(spec, "job", "prepare"), model = ug_json_is(spec, "job", "model");
    char reason[256];
    UG_FORMAT(reason, "%.*s", (int)strcspn(failure, "\n"), failure);
    int turn = 0;
    UG_EACH (entry, s->options->ledger->entries) {
        ug_series series = entry->series;
        if (entry->retired || !ug_is_within(series.place, ug_place_in(spec)))
            continue;
        bool ours = whole ? turn++ % s->options->shards == s->options->shard - 1
                          : series.kind == (model ? UG_OF_MODEL : UG_OF_CHECKPOINT);
        if (ours && !ug_session_result(s, series.place, series.kind))
            add_unrun(s, lane, ug_series_to_json(series), "error", reason);
    }
    bool told = false;
    UG_EACH_ITEM (result, json_object_get(s->report, "results"))
        told |= ug_json_is(result, "kind", "model") && ug_place_contains(spec, result);
    if (model && !told)
        add_unrun(s, lane,
                  json_pack("{ss sO sO}", "kind", "model", "name", json_object_get(spec, "name"),
                            "dtype", json_object_get(spec, "dtype")),
                  "error", reason);
}

bool ug_finding_is_of_op(const json_t *finding)
{
    return !json_object_get(finding, "model") && !json_object_get(finding, "check") &&
           json_object_get(finding, "case");
}

/* Reading the case first makes a user's own op known. */
static bool parse(const json_t *finding, ug_case *c, ug_known *known)
{
    return ug_case_from_json(json_object_get(finding, "case"), c, UG_UNREAD) &&
           ug_known_from_json(finding, known, UG_UNREAD);
}

/* Widens `into` to stand for `other` too, if the two are one fault. */
static bool absorb(json_t *into, const json_t *other)
{
    ug_case a_case, b_case;
    ug_known a, b;
    if (!ug_same_lane(into, other) || !ug_json_agree(into, other, "name") ||
        !ug_json_agree(into, other, "kind") || !ug_json_agree(into, other, "tier") ||
        !parse(into, &a_case, &a) || !parse(other, &b_case, &b))
        return false;
    /* Two exceptions are told apart by their causes, which findings do not keep. */
    if (a.failure.symptom <= UG_EXCEPTION && !ug_json_agree(into, other, "message"))
        return false;
    if (!UG_WITHIN(b.failure.ports,
                   ug_known_explains(&a, &b_case, ug_case_plan(&b_case)->graph, &b.failure)) &&
        !ug_known_alike(&a, &a_case, &b, &b_case))
        return false;
    bool worded = json_object_get(into, "fails_when");
    a.failure.ports = ug_set_or(a.failure.ports, b.failure.ports);
    ug_predicate_unite(&a.predicate, &b.predicate);
    ug_finding_set_predicate(into, &a);
    if (!worded)
        json_object_del(into, "fails_when");
    return true;
}

/* A precision setting has one finding. That of a user's own op stays, for the op's definition. */
static bool absorb_setting(json_t *into, const json_t *other)
{
    if (!json_object_get(into, "setting") || !ug_json_agree(into, other, "setting") ||
        !ug_same_lane(into, other) || ug_json_at(other, "case", "definition"))
        return false;
    UG_EACH_ITEM (op, json_object_get(other, "ops"))
        ug_json_list_once(ug_json_member(into, "ops", JSON_ARRAY), json_string_value(op));
    return true;
}

/* Jobs that ran side by side may each have met the same fault. */
static void add_finding(ug_session *s, const ug_lane *lane, const json_t *given)
{
    json_auto_t *finding = json_deep_copy(given);
    json_t *findings = json_object_get(s->report, "findings");
    json_object_update(finding, lane->place);
    json_object_del(finding, "environment");
    bool carried = json_object_get(finding, "carried");
    bool merges = ug_finding_is_of_op(finding) && !json_object_get(finding, "sample");
    UG_EACH_ITEM (earlier, merges ? findings : NULL) {
        if (!ug_finding_is_of_op(earlier) || !ug_json_agree(earlier, finding, "carried") ||
            !(carried ? ug_same_lane(earlier, finding) && ug_json_agree(earlier, finding, "id")
                      : absorb_setting(earlier, finding) || absorb(earlier, finding)))
            continue;
        if (!carried)
            add_counts(earlier, finding, "cases");
        if (json_object_get(finding, "pinned"))
            json_array_extend(ug_json_member(earlier, "pinned", JSON_ARRAY),
                              json_object_get(finding, "pinned"));
        return;
    }
    json_array_append(findings, finding);
}

static void add_environment(ug_session *s, const ug_lane *lane, json_t *environment)
{
    json_t *list = json_object_get(s->report, "environments"), *own = NULL;
    UG_EACH_ITEM (item, list)
        own = ug_same_lane(item, lane->place) ? item : own;
    if (!own)
        json_array_append_new(list, own = json_copy(lane->place));
    json_object_update_missing(own, environment);
}

/* The first sighting of a case counts, and a pinned case is no sample. */
static void add_samples(ug_session *s, const ug_lane *lane, const json_t *output)
{
    UG_EACH_MEMBER (id, sample, json_object_get(output, "samples")) {
        const json_t *pin = ug_json_at(output, "cases", id);
        ug_place place = ug_place_in(lane->place);
        place.name = ug_json_string_at(pin, "op");
        place.dtype = ug_json_string_at(pin, "dtype");
        json_t *result = ug_session_result(s, place, UG_OF_OP);
        const json_t *trial = ug_json_at(result, "trials", id);
        if (result && !(trial && ug_json_agree(trial, sample, "tiers")))
            json_object_update_missing_new(ug_json_member(result, "samples", JSON_OBJECT),
                                           json_pack("{so}", id, json_deep_copy(sample)));
    }
}

void ug_session_take(ug_session *s, const json_t *job)
{
    ug_lane *lane = ug_job_lane(s, job);
    const json_t *spec = json_object_get(job, "spec"), *output = json_object_get(job, "output");
    const char *failure = ug_json_string_at(job, "failure"),
               *name = ug_json_string_at(spec, "name");
    add_environment(s, lane, json_object_get(output, "environment"));
    if (*failure && ug_json_is(spec, "job", "replay"))
        ug_session_add_unrun(s, lane, name, (uint32_t)ug_json_integer_at(spec, "dtypes"), "error",
                             failure);
    UG_EACH_ITEM (result, json_object_get(output, "results"))
        add_result(s, lane, result);
    const char *oracles = ug_json_string_at(output, "judged_by");
    if (*oracles && !strstr(ug_json_string_at(s->report, "judged_by"), oracles))
        json_object_set_new(
            s->report, "judged_by",
            json_string(json_object_get(s->report, "judged_by") ? "cpu, gpu" : oracles));
    add_samples(s, lane, output);
    if (ug_json_is(spec, "job", "fuzz"))
        lane->fuzzed +=
            ug_report_total(output, NULL, "cases") + ug_report_total(output, NULL, "declined");
    if (*failure && (ug_json_is(spec, "job", "prepare") || json_object_get(spec, "models")))
        add_lost(s, lane, spec, failure);
    UG_EACH_ITEM (finding, json_object_get(output, "findings"))
        add_finding(s, lane, finding);
    json_object_update(json_object_get(s->report, "cases"), json_object_get(output, "cases"));
}
