/* Brings the ledger up to date. What has not changed beyond noise keeps its bytes, so that
 * accepting again changes nothing, and what the reports do not cover is left alone. */
#include "ci/gate/accept.h"

#include "base/macros.h"
#include "ci/gate/judging.h"
#include "ci/gate/known.h"
#include "ci/gate/reports.h"
#include "ci/gate/trials.h"
#include "fuzz/case_json.h"

typedef struct accepter {
    const json_t *reports;
    const ug_ledger *old;
    const ug_acceptance *acceptance;
    ug_ledger *next;
    json_t *fixed; /* the ids of the cases of known findings that have gone */
} accepter;

static void waive(accepter *a, const json_t *finding)
{
    json_t *entry =
        ug_json_pick(finding, "target runner id kind name model variant dtype tier check");
    ug_case c;
    ug_known known;
    ug_error ignored;
    if (ug_finding_is_of_op(finding) &&
        ug_case_from_json(json_object_get(finding, "case"), &c, &ignored) &&
        ug_known_from_json(finding, &known, &ignored)) {
        json_t *pin = ug_case_to_pin(&c);
        ug_case_id id = ug_pin_id(pin);
        json_object_set_new(a->next->cases, id.text, pin);
        json_object_update_new(entry, ug_json_pick(finding, "tensors fails_when"));
        json_object_set_new(entry, "predicate",
                            ug_predicate_to_json(&known.predicate, ug_op_graph(known.op)));
        json_object_set_new(entry, "case", json_string(id.text));
    }
    const json_t *rerun = json_object_get(finding, "rerun");
    if (json_is_true(json_object_get(finding, "flaky")) || json_object_get(rerun, "first_calls") ||
        ug_json_number_at(rerun, "failed") < ug_json_number_at(rerun, "runs"))
        json_object_set_new(entry, "flaky", json_true());
    ug_key key = ug_finding_key(entry);
    if (!*ug_json_string_at(entry, "id") || json_object_get(a->next->findings, key.text) ||
        json_object_get(a->old->findings, key.text)) {
        ug_digest digest = ug_json_digest(entry);
        json_object_set_new(entry, "id",
                            json_sprintf("%s-%.6s", ug_json_string_at(entry, "name"), digest.text));
        key = ug_finding_key(entry);
    }
    if (a->acceptance->expires)
        json_object_set_new(entry, "expires", json_string(a->acceptance->expires));
    json_object_set_new(a->next->findings, key.text, entry);
}

static void accept_finding(accepter *a, const json_t *change)
{
    const json_t *finding = json_object_get(change, "finding");
    json_t *probe = ug_place_of(change);
    json_object_update(probe, json_object_get(change, "known"));
    ug_key key = ug_finding_key(probe);
    json_t *known = json_object_get(a->next->findings, key.text);
    json_decref(probe);

    /* What does not block is waived only for someone who gives a reason. */
    bool optional = ug_change_is(change, UG_IN_BASE) ||
                    (ug_change_is(change, UG_FLAKY) &&
                     ug_json_number_at(json_object_get(finding, "rerun"), "failed") > 0);
    if (known && ug_change_is(change, UG_BETTER)) {
        ug_json_list_once(a->fixed, ug_json_string_at(known, "case"));
        json_object_del(a->next->findings, key.text);
    } else if (known && ug_change_is(change, UG_EXPIRED) && a->acceptance->expires) {
        json_object_set_new(known, "expires", json_string(a->acceptance->expires));
    } else if (finding && !json_object_get(change, "known") &&
               (ug_change_is(change, UG_NEW_FINDING) || (optional && a->acceptance->reason))) {
        waive(a, finding);
    }
}

static void raise_tier(json_t *outputs, const char *name, int tier)
{
    int held = ug_tier_at(outputs, name);
    if (held < 0 || held == UG_WRONG || tier > held)
        json_object_set_new(outputs, name, json_string(ug_tier_names[tier]));
}

static void measure_trial(const accepter *a, json_t *entry, const json_t *old, const json_t *result,
                          const char *id, json_t *sharp)
{
    const json_t *trial = json_object_get(json_object_get(result, "trials"), id);
    json_t *outputs = json_object_get(entry, "outputs"), *failing = json_array();
    UG_EACH_MEMBER (name, first, json_object_get(trial, "tiers")) {
        int tier = old ? ug_pin_tier(a->old, result, trial, name) : ug_tier_of(first);
        int held = ug_tier_at(json_object_get(old, "outputs"), name);
        /* A case that used to fail is held again only once it is as good as the others. */
        bool excused = ug_entry_excuses(old, id, name) && (tier < 0 || tier > held);
        if (tier == UG_WRONG || excused) {
            json_array_append_new(failing, json_string(name));
            if (!json_object_get(outputs, name) &&
                json_object_get(json_object_get(result, "outputs"), name))
                json_object_set_new(outputs, name, json_string(ug_tier_names[UG_WRONG]));
        } else if (json_object_get(json_object_get(result, "outputs"), name)) {
            raise_tier(outputs, name, tier < 0 ? UG_MAX(UG_MIN(held, UG_LOSSY), UG_FUSED) : tier);
        }
        if (tier >= UG_LOSSY || held >= 0 || !ug_json_lists(json_object_get(trial, "blind"), name))
            ug_json_list_once(sharp, name);
    }
    /* A call that used to fail as a whole may now fail in any part. */
    const json_t *before = json_object_get(json_object_get(old, "failing"), id);
    if (json_array_size(failing))
        json_object_set(ug_json_member(entry, "failing", JSON_OBJECT), id,
                        ug_json_lists(before, UG_WHOLE_CALL) ? (json_t *)before : failing);
    json_decref(failing);
}

/* Whether pinning the case would loosen nothing. */
static bool is_within(const json_t *trial, const json_t *old)
{
    UG_EACH_MEMBER (name, tier, json_object_get(trial, "tiers"))
        if (ug_tier_of(tier) > UG_MIN(ug_tier_at(json_object_get(old, "outputs"), name), UG_LOSSY))
            return false;
    return true;
}

static json_t *measure_pins(accepter *a, const json_t *old, const json_t *result)
{
    const json_t *trials = json_object_get(result, "trials");
    json_t *entry = ug_json_pick(result, "target runner kind name dtype");
    json_t *outputs = ug_json_member(entry, "outputs", JSON_OBJECT);
    json_t *pinned = ug_json_member(entry, "cases", JSON_ARRAY);
    json_t *ids = ug_json_sorted_keys(trials), *sharp = json_array();
    UG_EACH_ITEM (item, ids) {
        const char *id = json_string_value(item);
        const json_t *trial = json_object_get(trials, id);
        json_t *pin = json_object_get(json_object_get(a->reports, "cases"), id);
        bool wanted = json_is_true(json_object_get(trial, "pinned")) ||
                      ug_json_lists(json_object_get(old, "cases"), id) ||
                      (ug_json_lists(a->fixed, id) && is_within(trial, old));
        if (!wanted || !pin || ug_trial_is_declined(trial))
            continue;
        json_array_append(pinned, item);
        json_object_set(a->next->cases, id, pin);
        measure_trial(a, entry, old, result, id, sharp);
    }
    /* In the op's own order, and only those that some case could tell from zeros. */
    json_t *decided = json_object();
    UG_EACH_MEMBER (name, output, json_object_get(result, "outputs"))
        if (ug_json_lists(sharp, name) && json_object_get(outputs, name))
            json_object_set(decided, name, json_object_get(outputs, name));
    json_object_set_new(entry, "outputs", decided);
    json_decref(ids);
    json_decref(sharp);
    return entry;
}

static json_t *measure_whole(const json_t *old, const json_t *result)
{
    json_t *entry = ug_whole_as_entry(result, true), *figures = json_object_get(entry, "figures");
    if (!ug_json_agree(old, entry, "seed") || !ug_json_agree(old, entry, "size"))
        return entry;
    /* Following each lucky run down would end with a figure that right kernels miss. */
    UG_EACH_MEMBER (name, figure, json_object_get(old, "figures")) {
        const json_t *measured = json_object_get(figures, name);
        if (measured && !ug_figure_compare(figure, ug_json_number_at(measured, "value")))
            json_object_set(figures, name, figure);
    }
    /* An output that is blind in this run is still held. */
    UG_EACH_MEMBER (name, tier, json_object_get(old, "outputs"))
        if (json_object_get(json_object_get(result, "outputs"), name) &&
            !json_object_get(json_object_get(entry, "outputs"), name))
            json_object_set(json_object_get(entry, "outputs"), name, tier);
    return entry;
}

static void retire(accepter *a, const char *key, const json_t *old)
{
    json_t *entry = ug_json_pick(old, "target runner kind name variant dtype");
    json_object_set_new(entry, "retired", json_true());
    json_object_set_new(a->next->series, key, entry);
}

static void accept_result(accepter *a, const char *key, const json_t *result)
{
    const json_t *old = ug_ledger_entry(a->old, result);
    if (json_object_get(old, "cases") && !json_object_get(result, "trials") &&
        !ug_reports_cover(a->reports, ug_json_string_at(result, "runner")) &&
        !ug_json_is(result, "status", "skipped"))
        return; /* a report of `fuzz` or `replay` says nothing of pinned cases */
    json_t *entry = json_object_get(result, "trials") ? measure_pins(a, old, result)
                                                      : measure_whole(old, result);
    bool ran = json_array_size(json_object_get(entry, "cases")) || json_object_get(entry, "tier") ||
               json_object_size(json_object_get(entry, "outputs"));
    if (ug_entry_tier(entry) > UG_FUSED || json_object_get(entry, "figures") ||
        ug_entry_tier(entry) == ug_entry_tier(old))
        json_object_update_new(entry, ug_json_pick(old, "reason owner"));
    if (ran && !json_equal(entry, old))
        json_object_set(a->next->series, key, entry);
    else if (!ran && old)
        retire(a, key, old);
    json_decref(entry);
}

/* Whether the reports show that it no longer runs, as against not saying. */
static bool has_stopped(const accepter *a, const json_t *entry)
{
    const json_t *configured = json_object_get(a->reports, "configured");
    bool paired = !configured;
    UG_EACH_ITEM (lane, configured)
        paired |= ug_same_lane(lane, entry);
    return !paired || ug_reports_cover(a->reports, ug_json_string_at(entry, "runner"));
}

static void accept_environments(accepter *a)
{
    UG_EACH_MEMBER (key, environment, json_object_get(a->reports, "environments")) {
        json_t *entry = ug_json_pick(environment, "target runner"), *all = json_object();
        json_object_update(all, json_object_get(a->next->environments, key));
        json_object_update(all, environment);
        /* Hosted runners differ in these from one run to the next. */
        if (json_equal(json_object_get(all, "device"), json_object_get(all, "processor")))
            json_object_del(all, "device");
        json_object_del(all, "processor");
        json_object_del(all, "vectors");
        json_t *names = ug_json_sorted_keys(all);
        UG_EACH_ITEM (name, names)
            if (json_is_string(json_object_get(all, json_string_value(name))))
                json_object_set(entry, json_string_value(name),
                                json_object_get(all, json_string_value(name)));
        json_object_set_new(a->next->environments, key, entry);
        json_decref(names);
        json_decref(all);
    }
}

static void keep(json_t *to, const json_t *from, const char *key)
{
    if (json_object_get(from, key))
        json_object_set(to, key, json_object_get(from, key));
}

/* Keeps only the findings, cases and environments that a series still needs. */
static void sweep(ug_ledger *ledger)
{
    ug_ledger kept = {ledger->path,  ledger->rule, json_object(), json_incref(ledger->series),
                      json_object(), json_object()};
    UG_EACH_MEMBER (key, entry, ledger->series) {
        if (ug_entry_is_retired(entry))
            continue;
        ug_key lane = ug_lane_key(entry);
        keep(kept.environments, ledger->environments, lane.text);
        UG_EACH_ITEM (id, json_object_get(entry, "cases"))
            keep(kept.cases, ledger->cases, json_string_value(id));
        UG_EACH_MEMBER (name, finding, ledger->findings) {
            const char *subject = json_object_get(finding, "model") ? "model" : "name";
            if (ug_same_lane(finding, entry) &&
                ug_json_is(entry, "name", ug_json_string_at(finding, subject))) {
                keep(kept.findings, ledger->findings, name);
                keep(kept.cases, ledger->cases, ug_json_string_at(finding, "case"));
            }
        }
    }
    ug_ledger_free(ledger);
    *ledger = kept;
}

static bool check_finished(const json_t *decision, ug_error *error)
{
    UG_EACH_ITEM (change, json_object_get(decision, "changes"))
        if (ug_change_is(change, UG_JOB_ERROR))
            return ug_fail(
                error, UG_BAD_INPUT, "only a run that finished can be accepted, and %s: %s",
                ug_json_string_at(change, "title"), ug_json_string_at(change, "message"));
    UG_EACH_ITEM (result, json_object_get(decision, "results"))
        if (ug_json_is(result, "status", "judged"))
            return true;
    return ug_fail(error, UG_BAD_INPUT, "there is nothing to accept: no result has a tier");
}

json_t *ug_accept(const json_t *reports, const ug_ledger *ledger, const ug_acceptance *acceptance,
                  ug_ledger *next, ug_error *error)
{
    json_t *runners = json_array();
    const json_t *results = json_object_get(reports, "results");
    UG_EACH_MEMBER (key, environment, json_object_get(reports, "environments"))
        ug_json_list_once(runners, ug_json_string_at(environment, "runner"));
    ug_gate_options options = {acceptance->today, NULL, true};
    json_t *decision = ug_gate_decide(reports, ledger, &options), *outcome = NULL;
    if (check_finished(decision, error)) {
        accepter a = {reports, ledger, acceptance, next, json_array()};
        ug_ledger_copy(next, ledger);
        next->rule = (int)json_integer_value(json_object_get(reports, "rule"));
        UG_EACH_ITEM (change, json_object_get(decision, "changes"))
            accept_finding(&a, change);
        UG_EACH_MEMBER (key, result, results)
            accept_result(&a, key, result);
        UG_EACH_MEMBER (key, entry, ledger->series)
            if (!json_object_get(results, key) && !ug_entry_is_retired(entry) &&
                has_stopped(&a, entry))
                retire(&a, key, entry);
        accept_environments(&a);
        sweep(next);

        json_t *stamp = json_pack("{so so}", "reason",
                                  ug_json_text(acceptance->reason ? acceptance->reason : ""),
                                  "owner", ug_json_text(acceptance->owner));
        json_t *loosened = ug_ledger_loosenings(ledger, next, stamp);
        options.runners = runners;
        outcome = json_pack("{so sO so}", "loosened", loosened, "decision", decision, "remaining",
                            ug_gate_decide(reports, next, &options));
        json_decref(stamp);
        json_decref(a.fixed);
    }
    json_decref(decision);
    json_decref(runners);
    return outcome;
}
