/* Makes the decision: what did not run, then each result, then each finding and failing case. */
#include "ci/gate/gate.h"

#include "ci/gate/judging.h"

static bool is_judged_at_last(const ug_result *result)
{
    return result->status == UG_JUDGED || (result->rerun && result->rerun->status == UG_JUDGED);
}

static void judge_result(ug_judging *j, const ug_result *result)
{
    ug_place place = result->series.place;
    const ug_entry *entry = ug_ledger_entry(j->ledger, result->series);
    const char *reason = ug_or_empty(result->reason);
    if (result->status == UG_ERRED && !is_judged_at_last(result)) {
        if (!ug_is_told_by_a_job(j, place, false))
            UG_TELL(j, UG_JOB_ERROR, place, "could not run", .message = reason);
        return;
    }
    if (entry && result->status == UG_SKIPPED && !is_judged_at_last(result)) {
        UG_TELL(j, UG_NOT_RUN, place, "skipped",
                .message = UG_SAY(j, "It used to run: %s", reason));
        return;
    }
    if (entry && !entry->pinned)
        ug_judge_whole(j, entry, result);
    if (result->series.kind == UG_OF_OP) {
        ug_scene scene = ug_scene_of(j->region, j->reports, j->ledger, place);
        if (entry && entry->pinned)
            ug_judge_pins(j, &scene);
        ug_judge_check(j, &scene);
    }
}

static void judge_results(ug_judging *j)
{
    UG_EACH (result, j->reports->results)
        if (ug_is_judged(j, result->series.place))
            judge_result(j, result);
    ug_judge_newcomers(j);
    ug_judge_absent(j);
    ug_judge_uncompared(j);
    ug_judge_findings(j);
    bool said = j->options->partial;
    UG_EACH (result, j->reports->results) {
        if (!ug_is_judged(j, result->series.place))
            continue;
        said |= is_judged_at_last(result);
        if (result->has_trials) {
            ug_scene scene = ug_scene_of(j->region, j->reports, j->ledger, result->series.place);
            ug_judge_cases(j, &scene);
        }
    }
    UG_EACH (change, j->decision.changes)
        said |= ug_change_blocks(change);
    if (!said)
        UG_TELL(j, UG_NOT_RUN, .what = "nothing was judged",
                .message = "No report has a result with a tier.");
}

/* An adapter also gives its version under its library's name. */
static bool is_told_by_name(const ug_environment *was, const ug_environment *now,
                            ug_dependency change)
{
    UG_EACH (other, now->settings)
        if (strcmp(change.name, "target_version") == 0 && strcmp(other->name, change.name) != 0 &&
            ug_same_text(other->value, change.now) &&
            ug_same_text(ug_environment_value(was, other->name), change.was))
            return true;
    return false;
}

static void list_dependencies(ug_judging *j)
{
    UG_EACH (was, j->ledger->environments) {
        const ug_environment *now = ug_reports_environment(j->reports, was->lane);
        UG_EACH (setting, was->settings) {
            ug_dependency change = {was->lane, setting->name, setting->value,
                                    ug_environment_value(now, setting->name)};
            if (change.now && strcmp(change.was, change.now) != 0 &&
                !is_told_by_name(was, now, change))
                UG_APPEND(j->region, j->decision.dependencies, change);
        }
    }
}

static void list_results(ug_judging *j)
{
    UG_EACH (result, j->reports->results) {
        ug_judged_result row = {result, ug_ledger_entry(j->ledger, result->series), false};
        UG_EACH (change, j->decision.changes) {
            bool broke = change->kind == UG_JOB_ERROR && result->status == UG_ERRED;
            row.blocks |= ug_change_blocks(change) && (broke || change->place.name) &&
                          ug_is_within(result->series.place, change->place);
        }
        if (ug_is_judged(j, result->series.place))
            UG_APPEND(j->region, j->decision.results, row);
    }
}

static void order_changes(ug_judging *j)
{
    ug_decision ordered = {0};
    for (int kind = 0; kind < UG_CHANGE_KINDS; kind++)
        UG_EACH (change, j->decision.changes)
            if ((int)change->kind == kind)
                UG_APPEND(j->region, ordered.changes, *change);
    j->decision.changes = ordered.changes;
}

static const char *summarise(ug_region *region, const ug_decision *decision)
{
    ug_text counts = {0};
    int judged = 0, loosened = decision->loosened.count;
    UG_EACH (row, decision->results)
        judged += row->result->status == UG_JUDGED;
    if (decision->passed)
        ug_text_add(&counts, "%d result%s judged", judged, judged == 1 ? "" : "s");
    for (int kind = 0; kind < (decision->passed ? UG_CHANGE_KINDS : UG_IN_BASE); kind++) {
        const ug_change_words *words = &ug_change_kinds[kind];
        int count = 0;
        UG_EACH (change, decision->changes)
            count += (int)change->kind == kind;
        if (count && words->one)
            ug_text_join(&counts, ", ", "%d %s", count, count == 1 ? words->one : words->many);
    }
    if (decision->base_is_lost)
        ug_text_add(&counts, "; the base could not be run");
    if (loosened)
        ug_text_add(&counts, "; the ledger is loosened in %d place%s", loosened,
                    loosened == 1 ? "" : "s");
    const char *line = ug_region_format(region, "%s: %s", decision->passed ? "Passed" : "Blocked",
                                        ug_region_take_text(region, &counts));
    return ug_region_format(region, "%.140s", line);
}

ug_decision ug_gate_decide(ug_region *region, const ug_reports *reports, const ug_ledger *ledger,
                           const ug_gate_options *options)
{
    ug_judging j = {region, reports, ledger, options,
                    .decision = {.reports = reports, .ledger = ledger}};
    ug_judge_runs(&j);
    ug_judge_effort(&j);
    judge_results(&j);
    ug_judge_ledger(&j);
    order_changes(&j);
    list_dependencies(&j);
    list_results(&j);
    j.decision.passed = !region->failed && !ug_decision_status(&j.decision);
    j.decision.summary = summarise(region, &j.decision);
    return j.decision;
}
