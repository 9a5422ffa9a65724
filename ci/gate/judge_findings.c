/* Says of each finding whether the change under test made it. */
#include "ci/gate/judging.h"

#include "ci/gate/known.h"
#include "ci/gate/trials.h"

#define WAIVER_KEYS "id reason owner expires"

static int count_at(const json_t *finding, const char *side, const char *key)
{
    return (int)json_integer_value(json_object_get(json_object_get(finding, side), key));
}

static json_t *add(ug_judging *j, ug_change_kind kind, json_t *finding, const char *why)
{
    const char *tensor = ug_json_string_at(finding, "tensor");
    const char *symptom = ug_json_string_at(finding, "kind");
    char what[256], again[96] = "";
    if (strcmp(symptom, "value") == 0)
        UG_FORMAT(what, "%s values", ug_json_string_at(finding, "tier"));
    else
        UG_FORMAT(what, "%s", symptom);
    for (char *c = what; (c = strchr(c, '_'));)
        *c = ' ';
    int failed = count_at(finding, "rerun", "failed"), runs = count_at(finding, "rerun", "runs");
    if (failed < runs)
        UG_FORMAT(again, " It is flaky: it failed in %d of %d reruns.", failed, runs);
    if (json_object_get(json_object_get(finding, "rerun"), "first_calls"))
        UG_FORMAT(again, " It fails on the first call in each new process, and seldom after that.");
    json_t *place = ug_place_of(finding);
    if (*tensor)
        json_object_set_new(place, "output", json_string(tensor));
    json_t *change = ug_change_add(j, kind, place, what, "%s%s", why, again);
    json_object_set(change, "finding", finding);
    json_decref(place);
    return change;
}

static bool has_expired(const ug_judging *j, const json_t *waiver)
{
    const char *date = ug_json_string_at(waiver, "expires");
    return *date && strcmp(date, j->options->today) < 0;
}

static void name_waiver(json_t *change, const json_t *waiver)
{
    json_object_set_new(change, "known", ug_json_pick(waiver, WAIVER_KEYS));
}

static void describe_waiver(char *to, size_t size, const ug_judging *j, const json_t *waiver)
{
    const char *date = ug_json_string_at(waiver, "expires");
    const char *owner = ug_json_string_at(waiver, "owner");
    const char *reason = ug_json_string_at(waiver, "reason");
    if (has_expired(j, waiver))
        ug_format(to, size,
                  "Its waiver ended on %s (%s: %s). Fix it, or renew it with ulpgate accept "
                  "--reason and --expires.",
                  date, owner, reason);
    else if (*reason)
        ug_format(to, size, "Accepted%s%s: \"%s\" (%s).", *date ? " until " : "", date, reason,
                  owner);
    else
        ug_format(to, size, "The ledger accepts that tier.");
}

/* Takes the finding's pinned cases out of those that nothing accounts for yet. */
static json_t *claim_broken(ug_judging *j, const json_t *finding, json_t *unclaimed)
{
    ug_key lane = ug_lane_key(finding);
    json_t *ids = json_array();
    UG_EACH_ITEM (id, json_object_get(finding, "pinned")) {
        if (!json_object_get(json_object_get(j->broken, lane.text), json_string_value(id)))
            continue;
        json_array_append(ids, id);
        json_object_del(json_object_get(unclaimed, lane.text), json_string_value(id));
    }
    return ids;
}

/* `alive` gathers the keys of the ledger's findings that are still there, and whether that has been
 * told. A finding that is known is marked so. */
static void judge_finding(ug_judging *j, json_t *finding, json_t *unclaimed, json_t *alive)
{
    bool based = json_object_get(finding, "base"),
         in_base = count_at(finding, "base", "failed") > 0;
    json_t *broken = claim_broken(j, finding, unclaimed);
    json_t *waiver = ug_ledger_explains(j->ledger, finding);
    /* Where the base passes, a known fault has spread, and that is a change for the worse. */
    if (!waiver && (!based || in_base) && !json_array_size(broken))
        waiver = ug_ledger_resembles(j->ledger, finding);
    ug_key key = ug_finding_key(waiver);
    char why[1024];
    json_object_del(finding, "known"); /* to another ledger */
    if (json_array_size(broken)) {
        UG_FORMAT(why, "%zu pinned case%s passed when accepted, and now fail%s.",
                  json_array_size(broken), json_array_size(broken) == 1 ? "" : "s",
                  json_array_size(broken) == 1 ? "s" : "");
        json_t *change = add(j, UG_NEW_FINDING, finding, why);
        json_object_set(change, "cases", broken);
        if (waiver)
            name_waiver(change, waiver);
    } else if (waiver) {
        describe_waiver(why, sizeof why, j, waiver);
        json_object_set_new(finding, "known", ug_json_pick(waiver, WAIVER_KEYS));
        if (!json_object_get(waiver, "id") || !json_is_true(json_object_get(alive, key.text)))
            name_waiver(add(j, has_expired(j, waiver) ? UG_EXPIRED : UG_KNOWN, finding, why),
                        waiver);
    } else if (!ug_failure_recurs(count_at(finding, "rerun", "failed"),
                                  count_at(finding, "rerun", "runs"))) {
        add(j, UG_FLAKY, finding, "It could not be confirmed.");
    } else if (in_base) {
        add(j, UG_IN_BASE, finding, "It is already there: the base fails on this case too.");
    } else {
        add(j, UG_NEW_FINDING, finding,
            !based                              ? "The ledger does not know this finding."
            : count_at(finding, "base", "runs") ? "It is new: the base does better on this case."
                                                : "It is new: the base does not run this case.");
    }
    if (waiver)
        json_object_set_new(alive, key.text,
                            json_boolean(!json_array_size(broken) ||
                                         json_is_true(json_object_get(alive, key.text))));
    json_decref(waiver);
    json_decref(broken);
}

/* Whether what showed a known finding has been run. */
static bool was_looked_for(const ug_judging *j, const json_t *known)
{
    json_t *place = ug_place_of(known);
    bool ran = false;
    UG_EACH_MEMBER (key, result, json_object_get(j->reports, "results")) {
        if (!ug_place_contains(place, result))
            continue;
        const json_t *trial =
            json_object_get(json_object_get(result, "trials"), ug_json_string_at(known, "case"));
        ran |= json_object_get(known, "case") ? trial && !json_object_get(trial, "declined")
                                              : ug_json_is(result, "status", "judged");
    }
    json_decref(place);
    return ran;
}

static void judge_unseen(ug_judging *j, const json_t *known)
{
    char text[1024];
    /* That a flaky one has not shown says nothing. */
    bool flaky = json_is_true(json_object_get(known, "flaky"));
    if (!was_looked_for(j, known) || (flaky && !has_expired(j, known)))
        return;
    describe_waiver(text, sizeof text, j, known);
    name_waiver(flaky ? ug_change_add(j, UG_EXPIRED, known, "a waiver has ended", "%s", text)
                      : ug_change_add(j, UG_BETTER, known, "a known finding has gone",
                                      "%s no longer shows. ulpgate accept drops its waiver.",
                                      ug_json_string_at(known, "id")),
                known);
}

void ug_judge_findings(ug_judging *j)
{
    json_t *alive = json_object(), *unclaimed = json_object();
    UG_EACH_MEMBER (lane, ids, j->broken)
        json_object_set_new(unclaimed, lane, json_copy(ids));
    UG_EACH_ITEM (finding, json_object_get(j->reports, "findings"))
        if (ug_gate_judges(j->options, finding))
            judge_finding(j, finding, unclaimed, alive);
    UG_EACH_MEMBER (lane, ids, unclaimed) {
        UG_EACH_MEMBER (id, result, ids) {
            const json_t *trial = json_object_get(json_object_get(result, "trials"), id);
            json_t *change =
                ug_change_add(j, UG_NEW_FINDING, result, "a pinned case fails",
                              "It passed when accepted: %s.", ug_json_string_at(trial, "summary"));
            json_object_set_new(change, "cases", json_pack("[s]", id));
        }
    }
    UG_EACH_MEMBER (key, known, j->ledger->findings)
        if (!json_object_get(alive, key) && ug_gate_judges(j->options, known))
            judge_unseen(j, known);
    json_decref(alive);
    json_decref(unclaimed);
}
