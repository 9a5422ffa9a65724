/* What did not run, and what the ledger does not hold yet. */
#include "ci/gate/judging.h"

static void judge_shards(ug_judging *j)
{
    ug_names runners = {0};
    UG_EACH (part, j->reports->parts)
        UG_EACH (runner, part->runners)
            ug_names_add_once(j->region, &runners, *runner);
    UG_EACH (runner, runners) {
        ug_place place = {.runner = *runner};
        ug_names missing = ug_reports_missing_shards(j->region, j->reports, *runner);
        if (missing.count && !j->options->partial && ug_is_judged(j, place))
            UG_TELL(j, UG_NOT_RUN, place, "a shard is missing",
                    .message = UG_SAY(j, "There is no report of %s.",
                                      ug_names_join(j->region, missing, 20)));
    }
}

/* What a base that cannot be prepared leaves open is told by ug_judge_uncompared(). */
static bool is_an_error(const ug_failed_job *job)
{
    return !job->of_base || strcmp(job->job, "confirm") == 0;
}

static void tell_of_job(ug_judging *j, const ug_failed_job *job)
{
    bool lost = job->of_base && strcmp(job->job, "prepare") == 0;
    j->decision.base_is_lost |= lost;
    UG_TELL(j, is_an_error(job) ? UG_JOB_ERROR : UG_NOTE, job->place,
            lost ? "the base could not be run"
                 : UG_SAY(j, "the %s%s job failed", job->of_base ? "base's " : "", job->job),
            .message = job->failure);
}

void ug_judge_runs(ug_judging *j)
{
    int rule = j->reports->rule;
    if (rule && j->ledger->rule && rule != j->ledger->rule)
        UG_TELL(j, UG_STALE, .what = "the rule has changed",
                .message = UG_SAY(
                    j,
                    "The ledger was accepted under version %d of the verdict rule, and this is "
                    "version %d. Accept it again.",
                    j->ledger->rule, rule));
    UG_EACH (part, j->reports->parts)
        if (part->incomplete)
            UG_TELL(j, UG_JOB_ERROR, .what = "a run did not finish",
                    .message = UG_SAY(j, "%s: %s", part->path, part->incomplete));
    judge_shards(j);
    UG_EACH (job, j->reports->failed_jobs)
        if (ug_is_judged(j, job->place))
            tell_of_job(j, job);
}

bool ug_is_told_by_a_job(const ug_judging *j, ug_place place, bool of_base)
{
    UG_EACH (job, j->reports->failed_jobs)
        if (job->of_base == of_base && is_an_error(job) && ug_is_within(place, job->place))
            return true;
    return false;
}

typedef UG_LIST_OF(ug_place) places;

/* One change for each lane, which lists the names. */
static void tell_by_lane(ug_judging *j, places all, ug_change change, const char *before,
                         const char *after)
{
    UG_EACH (first, all) {
        ug_names names = {0};
        bool told = false;
        UG_EACH (place, all) {
            bool same = ug_is_within(*place, ug_lane_of(*first));
            told |= same && place < first;
            if (same && !told)
                ug_names_add_once(j->region, &names, place->name);
        }
        if (!told)
            UG_TELL(
                j, change.kind, ug_lane_of(*first), change.what, .uncompared = change.uncompared,
                .message = UG_SAY(j, "%s%s%s", before, ug_names_join(j->region, names, 8), after));
    }
}

void ug_judge_absent(ug_judging *j)
{
    places silent = {0};
    UG_EACH (entry, j->ledger->entries) {
        ug_place place = entry->series.place;
        /* It may be in a shard that is missing, which has been said. */
        if (entry->retired || !ug_is_judged(j, place) ||
            ug_reports_result(j->reports, entry->series) || ug_is_told_by_a_job(j, place, false) ||
            ug_reports_missing_shards(j->region, j->reports, place.runner).count)
            continue;
        if (ug_reports_environment(j->reports, place))
            UG_TELL(j, UG_NOT_RUN, place, "did not run",
                    .message = "It is in the ledger, and in no report.");
        else
            UG_APPEND(j->region, silent, place);
    }
    tell_by_lane(
        j, silent, (ug_change){UG_NOT_RUN, .what = "no report"},
        "The ledger has results from it, and no report does: ",
        ". Run it again; or remove it from the configuration, and accept that with a reason.");
    /* It has never run, so nothing that used to is missing. */
    UG_EACH (lane, j->reports->configured)
        if (!j->options->partial && ug_is_judged(j, *lane) &&
            !ug_reports_environment(j->reports, *lane) &&
            !ug_ledger_environment(j->ledger, *lane) && !ug_is_told_by_a_job(j, *lane, false))
            UG_TELL(j, UG_NOTE, *lane, "no report",
                    .message = "The configuration has it, and the ledger does not yet.");
}

/* Whether it has a case that the base would have run: one that failed, was declined, or is worse
 * than the tier to which its output is held. */
static bool needs_base(const ug_scene *s)
{
    bool needs = s->result->failed || s->result->declined;
    UG_EACH (output, s->result->measures.outputs) {
        bool held = s->entry && ug_tier_in(s->entry->measures.outputs, output->name) == UG_FUSED;
        needs |= output->tier > (held ? UG_FUSED : UG_EAGER);
    }
    return needs;
}

/* A change that mends its base's build must be able to pass. It does where the base would have had
 * nothing to run, and otherwise with a reason. */
void ug_judge_uncompared(ug_judging *j)
{
    const ug_ledger *theirs = j->reports->base_ledger;
    if (!theirs || ug_signature_is_new(&theirs->effort_signature, &j->ledger->effort_signature))
        return;
    places open = {0};
    UG_EACH (result, j->reports->results) {
        ug_place place = result->series.place;
        if (!result->has_trials || !ug_is_judged(j, place) ||
            !ug_ledger_entry(theirs, result->series))
            continue;
        ug_scene scene = ug_scene_of(j->region, j->reports, j->ledger, place);
        if (scene.base_is_lost && needs_base(&scene))
            UG_APPEND(j->region, open, place);
    }
    tell_by_lane(
        j, open,
        (ug_change){UG_UNCHECKED, .what = "could not compare with the base", .uncompared = true},
        "Only the base can show that these have got no worse, and it could not be run: ",
        ". Mend the base; or, if this change is what mends it, accept that with a reason.");
}

/* A model's second variant is often skipped. */
static bool is_skipped_training(const ug_result *result)
{
    const char *variant = result->series.place.variant;
    return result->status == UG_SKIPPED &&
           (ug_same_text(variant, "logits") || ug_same_text(variant, "full"));
}

void ug_judge_newcomers(ug_judging *j)
{
    places fresh = {0};
    UG_EACH (result, j->reports->results) {
        ug_place place = result->series.place;
        const ug_entry *entry = ug_ledger_find(j->ledger, result->series);
        const char *status = ug_result_status_names[result->status],
                   *why = ug_or_empty(result->reason);
        if (!ug_is_judged(j, place) || (entry && !entry->retired) || result->status == UG_ERRED)
            continue;
        if (result->unchecked && !entry)
            UG_TELL(
                j, UG_UNCHECKED, place, status,
                .message = UG_SAY(
                    j,
                    "It was asked for, and not judged: %s. Mend that, or accept it with a reason.",
                    why));
        else if (result->unchecked || is_skipped_training(result))
            UG_TELL(j, UG_NOTE, place, status, .message = UG_SAY(j, "Nothing holds it: %s", why));
        else if (result->status != UG_SKIPPED)
            UG_APPEND(j->region, fresh, place);
    }
    tell_by_lane(j, fresh, (ug_change){UG_NEW_SERIES, .what = "not in the ledger yet"},
                 "Nothing holds the tiers of ", " until ulpgate accept has recorded them.");
}
