/* Makes the decision: what did not run, then each result, then each finding. */
#include "ci/gate/judging.h"

#include "base/macros.h"
#include "ci/gate/reports.h"

#include <stdarg.h>
#include <stdio.h>

static const struct {
    const char *name, *one, *many;
} kinds[UG_CHANGE_KINDS] = {
    [UG_NEW_FINDING] = {"finding", "new finding", "new findings"},
    [UG_WORSE_TIER] = {"tier", "worse tier", "worse tiers"},
    [UG_WORSE_FIGURE] = {"figure", "worse model figure", "worse model figures"},
    [UG_EXPIRED] = {"expired", "expired waiver", "expired waivers"},
    [UG_JOB_ERROR] = {"error", "error", "errors"},
    [UG_NOT_RUN] = {"missing", "missing", "missing"},
    [UG_DECLINED_CASES] = {"declined", "series declines more", "series decline more"},
    [UG_STALE] = {"stale", "to be accepted again", "to be accepted again"},
    [UG_IN_BASE] = {"in_base", "already in the base", "already in the base"},
    [UG_FLAKY] = {"flaky", "flaky", "flaky"},
    [UG_BETTER] = {"better", "better", "better"},
    [UG_NEW_SERIES] = {"new", NULL, NULL},
    [UG_NOTE] = {"note", NULL, NULL},
    [UG_KNOWN] = {"known", "known", "known"},
};

json_t *ug_change_add(ug_judging *j, ug_change_kind kind, const json_t *located, const char *what,
                      const char *format, ...)
{
    char message[sizeof(ug_error)];
    va_list values;
    va_start(values, format);
    vsnprintf(message, sizeof message, format, values);
    va_end(values);
    json_t *change = json_pack("{ss sb}", "kind", kinds[kind].name, "blocks", kind < UG_IN_BASE);
    json_object_update_new(change, ug_place_of(located));
    ug_text title = {0};
    ug_name_place(&title, change);
    ug_text_join(&title, ": ", "%s", what);
    json_object_set_new(change, "title", ug_json_take_text(&title));
    json_object_set_new(change, "message", ug_json_text(message));
    json_array_append_new(j->changes, change);
    return change;
}

bool ug_change_is(const json_t *change, ug_change_kind kind)
{
    return ug_json_is(change, "kind", kinds[kind].name);
}

bool ug_gate_judges(const ug_gate_options *options, const json_t *place)
{
    return !options->runners || ug_json_lists(options->runners, ug_json_string_at(place, "runner"));
}

int ug_decision_blockers(const json_t *decision, bool of_numbers)
{
    int count = 0;
    UG_EACH_ITEM (change, json_object_get(decision, "changes"))
        count += json_is_true(json_object_get(change, "blocks")) &&
                 !(of_numbers && ug_change_is(change, UG_JOB_ERROR));
    return count;
}

static void judge_runs(ug_judging *j)
{
    int rule = (int)json_integer_value(json_object_get(j->reports, "rule"));
    if (rule && j->ledger->rule && rule != j->ledger->rule)
        ug_change_add(j, UG_STALE, NULL, "the rule has changed",
                      "The ledger was accepted under version %d of the verdict rule, and this is "
                      "version %d. Accept it again.",
                      j->ledger->rule, rule);
    json_t *runners = json_array();
    UG_EACH_ITEM (part, json_object_get(j->reports, "parts")) {
        if (json_object_get(part, "incomplete"))
            ug_change_add(j, UG_JOB_ERROR, NULL, "a run did not finish", "%s: %s",
                          ug_json_string_at(part, "path"), ug_json_string_at(part, "incomplete"));
        UG_EACH_ITEM (runner, json_object_get(part, "runners"))
            if (json_is_string(runner))
                ug_json_list_once(runners, json_string_value(runner));
    }
    UG_EACH_ITEM (runner, runners) {
        json_t *place = json_pack("{sO}", "runner", runner);
        json_t *missing = ug_reports_missing_shards(j->reports, json_string_value(runner));
        ug_text shards = {0};
        ug_text_add_list(&shards, missing, 20);
        if (shards.length && !j->options->partial && ug_gate_judges(j->options, place))
            ug_change_add(j, UG_NOT_RUN, place, "a shard is missing", "There is no report of %s.",
                          ug_text_get(&shards));
        ug_text_free(&shards);
        json_decref(missing);
        json_decref(place);
    }
    json_decref(runners);
    UG_EACH_ITEM (job, json_object_get(j->reports, "failed_jobs")) {
        char what[64];
        bool of_base = json_is_true(json_object_get(job, "base"));
        UG_FORMAT(what, "the %s%s job failed", of_base ? "base's " : "",
                  ug_json_string_at(job, "job"));
        if (ug_gate_judges(j->options, job))
            ug_change_add(j, of_base ? UG_NOTE : UG_JOB_ERROR, job, what, "%s",
                          ug_json_string_at(job, "failure"));
    }
}

static bool is_told_by_a_job(const ug_judging *j, const json_t *place)
{
    UG_EACH_ITEM (job, json_object_get(j->reports, "failed_jobs"))
        if (!json_object_get(job, "base") && ug_place_contains(job, place))
            return true;
    return false;
}

/* Counts what the same words would be said of, by lane. */
static void gather(json_t *lanes, const json_t *located)
{
    ug_key key = ug_lane_key(located);
    json_t *lane = ug_json_member(lanes, key.text, JSON_OBJECT);
    json_object_update_new(lane, ug_json_pick(located, "target runner"));
    ug_json_list_once(ug_json_member(lane, "names", JSON_ARRAY),
                      ug_json_string_at(located, "name"));
}

static void tell_gathered(ug_judging *j, json_t *lanes, ug_change_kind kind, const char *what,
                          const char *before, const char *after)
{
    UG_EACH_MEMBER (key, lane, lanes) {
        ug_text names = {0};
        ug_text_add_list(&names, json_object_get(lane, "names"), 8);
        ug_change_add(j, kind, lane, what, "%s%s%s", before, ug_text_get(&names), after);
        ug_text_free(&names);
    }
    json_decref(lanes);
}

static void judge_absent(ug_judging *j)
{
    json_t *silent = json_object();
    UG_EACH_MEMBER (key, entry, j->ledger->series) {
        if (json_object_get(json_object_get(j->reports, "results"), key) ||
            ug_entry_is_retired(entry) || !ug_gate_judges(j->options, entry) ||
            is_told_by_a_job(j, entry))
            continue;
        ug_key lane = ug_lane_key(entry);
        json_t *shards = ug_reports_missing_shards(j->reports, ug_json_string_at(entry, "runner"));
        if (json_array_size(shards))
            ; /* it may be in one of those, which has been said */
        else if (!json_object_get(json_object_get(j->reports, "environments"), lane.text))
            gather(silent, entry);
        else
            ug_change_add(j, UG_NOT_RUN, entry, "did not run",
                          "It is in the ledger, and in no report.");
        json_decref(shards);
    }
    tell_gathered(
        j, silent, UG_NOT_RUN, "no report", "The ledger has results from it, and no report does: ",
        ". Run it again; or remove it from the configuration, and accept that with a reason.");
}

/* It has never run, so nothing that used to is missing. */
static void note_silent_newcomers(ug_judging *j)
{
    UG_EACH_ITEM (lane, j->options->partial ? NULL : json_object_get(j->reports, "configured")) {
        ug_key key = ug_lane_key(lane);
        if (!json_object_get(json_object_get(j->reports, "environments"), key.text) &&
            !json_object_get(j->ledger->environments, key.text) &&
            ug_gate_judges(j->options, lane) && !is_told_by_a_job(j, lane))
            ug_change_add(j, UG_NOTE, lane, "no report",
                          "The configuration has it, and the ledger does not yet.");
    }
}

/* Asked for by name, and with no tier to accept. A second variant is often skipped. */
static bool is_idle_training(const json_t *result)
{
    bool first = ug_json_is(result, "variant", "logits") || ug_json_is(result, "variant", "full");
    return (first && ug_json_is(result, "status", "skipped")) ||
           (json_object_get(result, "variant") && ug_json_is(result, "status", "undecided"));
}

static void judge_results(ug_judging *j)
{
    json_t *fresh = json_object();
    bool judged = false;
    UG_EACH_MEMBER (key, result, json_object_get(j->reports, "results")) {
        const json_t *entry = ug_ledger_entry(j->ledger, result);
        const char *reason = ug_json_string_at(result, "reason");
        bool recovered = ug_json_is(json_object_get(result, "rerun"), "status", "judged");
        if (!ug_gate_judges(j->options, result))
            continue;
        judged |= ug_json_is(result, "status", "judged") || recovered;
        if (ug_json_is(result, "status", "error") && !recovered) {
            if (!is_told_by_a_job(j, result))
                ug_change_add(j, UG_JOB_ERROR, result, "could not run", "%s", reason);
        } else if (!entry) {
            if (is_idle_training(result))
                ug_change_add(j, UG_NOTE, result, ug_json_string_at(result, "status"),
                              "Nothing holds it: %s", reason);
            else if (!ug_json_is(result, "status", "skipped"))
                gather(fresh, result);
        } else if (ug_json_is(result, "status", "skipped") && !recovered) {
            ug_change_add(j, UG_NOT_RUN, result, "skipped", "It used to run: %s", reason);
        } else if (json_object_get(entry, "cases")) {
            ug_judge_pins(j, entry, result);
        } else {
            ug_judge_whole(j, entry, result);
        }
    }
    tell_gathered(j, fresh, UG_NEW_SERIES, "not in the ledger yet", "Nothing holds the tiers of ",
                  " until ulpgate accept has recorded them.");
    judge_absent(j);
    note_silent_newcomers(j);
    json_t *so_far = json_pack("{sO}", "changes", j->changes);
    if (!judged && !j->options->partial && !ug_decision_blockers(so_far, false))
        ug_change_add(j, UG_NOT_RUN, NULL, "nothing was judged",
                      "No report has a result with a tier.");
    json_decref(so_far);
}

static json_t *changed_dependencies(const ug_judging *j)
{
    json_t *changed = json_array();
    UG_EACH_MEMBER (key, now, json_object_get(j->reports, "environments")) {
        UG_EACH_MEMBER (name, was, json_object_get(j->ledger->environments, key)) {
            json_t *is = json_object_get(now, name);
            if (!json_is_string(is) || !json_is_string(was) || json_equal(is, was))
                continue;
            /* An adapter also gives its version under its library's name. */
            bool named = false;
            UG_EACH_MEMBER (other, version, strcmp(name, "target_version") == 0 ? now : NULL)
                named |=
                    strcmp(other, name) != 0 && json_equal(version, is) &&
                    json_equal(
                        json_object_get(json_object_get(j->ledger->environments, key), other), was);
            if (named)
                continue;
            json_t *item = ug_place_of(now);
            json_object_update_new(item,
                                   json_pack("{ss sO sO}", "name", name, "was", was, "now", is));
            json_array_append_new(changed, item);
        }
    }
    return changed;
}

static json_t *own_loosenings(ug_judging *j)
{
    const json_t *outline = json_object_get(json_object_get(j->reports, "base"), "ledger");
    ug_ledger base;
    ug_error error;
    const char *problem =
        ug_json_string_at(json_object_get(j->reports, "base"), "unreadable_ledger");
    if (!outline && !*problem)
        return json_array();
    if (!outline || !ug_ledger_from_outline(outline, &base, &error)) {
        ug_change_add(j, UG_NOTE, NULL, "the base's ledger cannot be read", "%s",
                      outline ? error.message : problem);
        return json_array();
    }
    json_t *list = ug_ledger_loosenings(&base, j->ledger, NULL);
    ug_ledger_free(&base);
    return list;
}

static json_t *list_results(const ug_judging *j)
{
    const json_t *results = json_object_get(j->reports, "results");
    json_t *list = json_array(), *keys = ug_json_sorted_keys(results);
    UG_EACH_ITEM (key, keys) {
        const json_t *result = json_object_get(results, json_string_value(key));
        const json_t *entry = ug_ledger_entry(j->ledger, result);
        if (!ug_gate_judges(j->options, result))
            continue;
        json_t *row =
            ug_json_pick(result, "target runner kind name variant dtype status tier cases reason");
        if (ug_entry_tier(entry) >= 0) {
            json_t *accepted = json_pack("{ss}", "tier", ug_tier_names[ug_entry_tier(entry)]);
            json_object_update_new(accepted, ug_json_pick(entry, "reason owner"));
            json_object_set_new(row, "accepted", accepted);
        }
        bool blocks = false;
        UG_EACH_ITEM (change, j->changes)
            blocks |= json_is_true(json_object_get(change, "blocks")) &&
                      ug_change_concerns(change, result);
        json_object_set_new(row, "blocks", json_boolean(blocks));
        json_array_append_new(list, row);
    }
    json_decref(keys);
    return list;
}

static void summarise(json_t *decision)
{
    bool passed = !ug_decision_blockers(decision, false);
    ug_text counts = {0};
    int judged = 0;
    UG_EACH_ITEM (result, json_object_get(decision, "results"))
        judged += ug_json_is(result, "status", "judged");
    if (passed)
        ug_text_add(&counts, "%d result%s judged", judged, judged == 1 ? "" : "s");
    for (int kind = 0; kind < (passed ? UG_CHANGE_KINDS : UG_IN_BASE); kind++) {
        int count = 0;
        UG_EACH_ITEM (change, json_object_get(decision, "changes"))
            count += ug_change_is(change, kind);
        if (count && kinds[kind].one)
            ug_text_join(&counts, ", ", "%d %s", count,
                         count == 1 ? kinds[kind].one : kinds[kind].many);
    }
    size_t loosened = json_array_size(json_object_get(decision, "loosened"));
    if (loosened)
        ug_text_add(&counts, "; the ledger is loosened in %zu place%s", loosened,
                    loosened == 1 ? "" : "s");
    char line[141];
    UG_FORMAT(line, "%s: %s", passed ? "Passed" : "Blocked", ug_text_get(&counts));
    json_object_update_new(decision, json_pack("{sb ss}", "passed", passed, "summary", line));
    ug_text_free(&counts);
}

json_t *ug_gate_decide(const json_t *reports, const ug_ledger *ledger,
                       const ug_gate_options *options)
{
    ug_judging j = {reports, ledger, options, json_array(), json_object()};
    judge_runs(&j);
    judge_results(&j);
    ug_judge_findings(&j);
    json_t *loosened = own_loosenings(&j), *ordered = json_array(), *environments = json_array();
    for (int kind = 0; kind < UG_CHANGE_KINDS; kind++)
        UG_EACH_ITEM (change, j.changes)
            if (ug_change_is(change, kind))
                json_array_append(ordered, change);
    UG_EACH_MEMBER (key, environment, json_object_get(reports, "environments"))
        json_array_append(environments, environment);
    json_t *decision = json_pack(
        "{si sb ss sO* so so so so so so}", "format", UG_DECISION_FORMAT, "passed", false,
        "summary", "", "run", json_object_get(reports, "run"), "environments", environments,
        "ledger", ug_json_text(ledger->path.text), "changes", ordered, "dependencies",
        changed_dependencies(&j), "loosened", loosened, "results", list_results(&j));
    summarise(decision);
    json_decref(j.changes);
    json_decref(j.broken);
    return decision;
}
