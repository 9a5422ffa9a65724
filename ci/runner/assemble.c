/* Puts the outputs of jobs together into one report. */
#include "ci/runner/session.h"

#include "base/macros.h"
#include "ci/gate/known.h"

#include <math.h>

static json_int_t count_at(const json_t *json, const char *key)
{
    return json_integer_value(json_object_get(json, key));
}

static void add_counts(json_t *into, const json_t *other, const char *keys)
{
    for (char key[32]; ug_next_word(&keys, key, sizeof key);)
        json_object_set_new(into, key, json_integer(count_at(into, key) + count_at(other, key)));
}

/* The scores are those of the cases in the worst tier. */
static void merge_output(json_t *into, const json_t *other)
{
    int ours = ug_tier_at(into, "tier"), its = ug_tier_at(other, "tier");
    double weight = (double)count_at(into, "cases"), added = (double)count_at(other, "cases");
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
    add_counts(into, other, "cases evidence");
}

static void merge_result(json_t *into, const json_t *other)
{
    json_t *outputs = ug_json_member(into, "outputs", JSON_OBJECT);
    bool ran = count_at(other, "cases") || ug_tier_at(other, "tier") >= 0, blind = false;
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
    int tier = UG_MAX(ug_tier_at(into, "tier"), ug_tier_at(other, "tier"));
    UG_EACH_MEMBER (name, output, outputs) {
        blind |= ug_tier_at(output, "tier") < 0;
        tier = UG_MAX(tier, ug_tier_at(output, "tier"));
    }
    if (tier >= UG_LOSSY || (tier >= 0 && !blind)) {
        json_object_update_new(
            into, json_pack("{ss ss}", "status", "judged", "tier", ug_tier_names[tier]));
        json_object_del(into, "reason");
    } else if (ug_json_is(into, "status", "skipped")) {
        json_object_update_new(into, ug_json_pick(other, "status reason"));
    }
}

json_t *ug_session_result(const ug_session *s, const json_t *place, const char *kind)
{
    UG_EACH_ITEM (result, json_object_get(s->report, "results"))
        if (ug_json_is(result, "kind", kind) && ug_place_contains(place, result) &&
            ug_place_contains(result, place))
            return result;
    return NULL;
}

static void add_result(ug_session *s, const ug_lane *lane, const json_t *given)
{
    json_t *result = json_copy(lane->place);
    json_object_update_new(result, json_deep_copy(given));
    json_t *earlier = ug_session_result(s, result, ug_json_string_at(result, "kind"));
    if (earlier)
        merge_result(earlier, result);
    else
        json_array_append(json_object_get(s->report, "results"), result);
    json_decref(result);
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
    UG_EACH_MEMBER (key, entry, s->options->ledger->series) {
        if (ug_entry_is_retired(entry) || !ug_place_contains(spec, entry))
            continue;
        bool ours = whole ? turn++ % s->options->shards == s->options->shard - 1
                          : ug_json_is(entry, "kind", model ? "model" : "checkpoint");
        json_t *place = ug_place_of(entry);
        if (ours && !ug_session_result(s, place, ug_json_string_at(entry, "kind")))
            add_unrun(s, lane, ug_json_pick(entry, "kind name variant dtype"), "error", reason);
        json_decref(place);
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

/* Jobs that ran side by side may each have met the same fault. */
static void add_finding(ug_session *s, const ug_lane *lane, const json_t *given)
{
    json_t *finding = json_deep_copy(given), *findings = json_object_get(s->report, "findings");
    json_object_update(finding, lane->place);
    json_object_del(finding, "environment");
    bool carried = json_object_get(finding, "carried");
    UG_EACH_ITEM (earlier, ug_finding_is_of_op(finding) ? findings : NULL) {
        if (!ug_finding_is_of_op(earlier) || !ug_json_agree(earlier, finding, "carried") ||
            !(carried ? ug_same_lane(earlier, finding) && ug_json_agree(earlier, finding, "id")
                      : ug_finding_absorb(earlier, finding)))
            continue;
        if (!carried)
            add_counts(earlier, finding, "cases");
        if (json_object_get(finding, "pinned"))
            json_array_extend(ug_json_member(earlier, "pinned", JSON_ARRAY),
                              json_object_get(finding, "pinned"));
        json_decref(finding);
        return;
    }
    json_array_append_new(findings, finding);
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

void ug_session_take(ug_session *s, const json_t *job)
{
    const ug_lane *lane = ug_job_lane(s, job);
    const json_t *spec = json_object_get(job, "spec"), *output = json_object_get(job, "output");
    const char *failure = ug_json_string_at(job, "failure"),
               *name = ug_json_string_at(spec, "name");
    add_environment(s, lane, json_object_get(output, "environment"));
    if (*failure && ug_json_is(spec, "job", "replay"))
        ug_session_add_unrun(s, lane, name, (uint32_t)count_at(spec, "dtypes"), "error", failure);
    UG_EACH_ITEM (result, json_object_get(output, "results"))
        add_result(s, lane, result);
    if (*failure && (ug_json_is(spec, "job", "prepare") || json_object_get(spec, "models")))
        add_lost(s, lane, spec, failure);
    UG_EACH_ITEM (finding, json_object_get(output, "findings"))
        add_finding(s, lane, finding);
    json_object_update(json_object_get(s->report, "cases"), json_object_get(output, "cases"));
}
