/* Brings the ledger up to date. What has not changed beyond noise keeps its bytes, so that
 * accepting again changes nothing, and what the reports do not cover is left alone.
 *
 * - A new series is pinned to the shipped seeds, a plain case for each layout, long sums in 16
 *   bits, and drawn cases until every output has evidence.
 * - A figure within its noise keeps the old value, so that luck never tightens it.
 * - A finding that the base has too is waived only if a reason is given. A waiver gets a limit on
 *   its damage where three or more cases agree on it.
 * - With a reason: a declined pinned case is unpinned, an output that no pinned case decides is
 *   listed as `unchecked`, and a series that no longer runs is retired.
 * - A run in which a job failed cannot be accepted. A report of other code can, so that people may
 *   accept what CI measured; the next `ci` checks the result. */
#include "ci/gate/accept.h"

/* Hosted runners differ in these from one run to the next. */
static bool is_incidental(const ug_environment *environment, const ug_named_text *setting)
{
    return strcmp(setting->name, "processor") == 0 || strcmp(setting->name, "vectors") == 0 ||
           (strcmp(setting->name, "device") == 0 &&
            ug_same_text(setting->value, ug_environment_value(environment, "processor")));
}

static void accept_environment(ug_accepting *a, const ug_environment *now)
{
    ug_environment merged = {.lane = now->lane}, *old = ug_ledger_environment(a->next, now->lane);
    UG_EACH (setting, now->settings)
        if (!is_incidental(now, setting))
            UG_APPEND(a->region, merged.settings, *setting);
    if (!old) {
        UG_APPEND(a->region, a->next->environments, merged);
        return;
    }
    UG_EACH (setting, old->settings)
        if (!ug_environment_value(now, setting->name))
            UG_APPEND(a->region, merged.settings, *setting);
    *old = merged;
}

static bool is_less(const ug_effort *now, const ug_effort *than)
{
    ug_auto_text how = {0};
    ug_effort_lessened(&how, than, now);
    return how.length;
}

/* The least of the reports'. A --time is held only where it falls short of the configuration. */
static void accept_effort(ug_accepting *a)
{
    ug_effort least = {0};
    const ug_effort *old = &a->old->effort;
    UG_EACH (part, a->reports->parts) {
        ug_effort configured = part->effort, effort = part->effort;
        configured.time = 0;
        effort.time = is_less(&effort, &configured) ? effort.time : 0;
        if (effort.known && (!least.known || is_less(&effort, &least)))
            least = effort;
    }
    bool less = is_less(&least, old), whole = true;
    if (!least.known || (!less && old->fuzz_runs && !least.fuzz_runs))
        return;
    UG_EACH (environment, a->old->environments)
        whole &= ug_reports_cover(a->region, a->reports, environment->lane.runner);
    if (!whole && old->time > 0 && !(least.time > 0 && least.time < old->time))
        least.time = old->time;
    least.fuzzed = 0;
    a->next->effort = least;
    if (is_less(old, &least) && !less)
        a->next->effort_signature = (ug_signature){0};
}

static void keep_case(ug_accepting *a, ug_pins *kept, const char *id)
{
    const ug_pin *pin = UG_FIND(a->next->cases, id, id);
    if (pin && !UG_FIND(*kept, id, id))
        UG_APPEND(a->region, *kept, *pin);
}

static bool is_held(const ug_ledger *ledger, ug_place place)
{
    UG_EACH (entry, ledger->entries)
        if (!entry->retired && ug_is_within(entry->series.place, place))
            return true;
    return false;
}

/* Keeps only the findings, cases and environments that a series still needs. */
static void sweep(ug_accepting *a)
{
    ug_ledger kept = {0}, *ledger = a->next;
    UG_EACH (environment, ledger->environments)
        if (is_held(ledger, environment->lane))
            UG_APPEND(a->region, kept.environments, *environment);
    UG_EACH (entry, ledger->entries)
        UG_EACH (id, entry->cases)
            keep_case(a, &kept.cases, *id);
    UG_EACH (waiver, ledger->waivers) {
        if (is_held(ledger, ug_subject_of(waiver->place))) {
            UG_APPEND(a->region, kept.waivers, *waiver);
            keep_case(a, &kept.cases, waiver->case_id);
        }
    }
    ledger->environments = kept.environments;
    ledger->waivers = kept.waivers;
    ledger->cases = kept.cases;
}

/* What is looser than in the old ledger, and what was made looser than in the base's by hand. */
static ug_loosenings sign_loosenings(ug_accepting *a)
{
    const ug_ledger *const earlier[] = {a->old, a->reports->base_ledger};
    ug_loosenings all = {0};
    for (int i = 0; i < UG_COUNT(earlier) && earlier[i]; i++) {
        ug_loosenings found = ug_ledger_loosenings(a->region, earlier[i], a->next);
        UG_EACH_TO_EDIT (loosening, found) {
            if (!loosening->signature || (i && loosening->explained))
                continue;
            if (!loosening->explained)
                ug_sign(a, loosening->signature);
            loosening->explained = a->acceptance->reason != NULL;
            UG_APPEND(a->region, all, *loosening);
        }
    }
    return all;
}

/* To go without the base is to check less, so its reason is kept with the search's effort. */
static void sign_uncompared(ug_accepting *a, ug_loosenings *all)
{
    ug_signature *signature = &a->next->effort_signature;
    UG_EACH (change, a->decision->changes) {
        if (!change->uncompared)
            continue;
        if (!ug_signature_is_new(&a->old->effort_signature, signature))
            ug_sign(a, signature);
        UG_APPEND(a->region, *all,
                  (ug_loosening){change->place, "this change is not compared with its base",
                                 signature, a->acceptance->reason != NULL});
    }
}

static bool check_finished(const ug_decision *decision, ug_error *error)
{
    UG_EACH (change, decision->changes) {
        if (change->kind != UG_JOB_ERROR)
            continue;
        ug_auto_text title = {0};
        ug_text_add_title(&title, change);
        ug_error_set(error, UG_BAD_INPUT, "only a run that finished can be accepted, and %s: %s",
                     ug_text_get(&title), change->message);
        return false;
    }
    UG_EACH (row, decision->results) {
        bool for_another =
            !row->entry && row->result->trials.count && row->result->status == UG_JUDGED;
        UG_EACH (trial, row->result->trials)
            for_another &= !trial->pinned;
        if (for_another)
            return ug_fail(error, UG_BAD_INPUT,
                           "the cases of %s are pinned by another ledger than %s; name that with "
                           "--ledger, or run ulpgate ci again",
                           row->result->series.place.name, decision->ledger->path);
    }
    UG_EACH (row, decision->results)
        if (row->result->status == UG_JUDGED)
            return true;
    return ug_fail(error, UG_BAD_INPUT, "there is nothing to accept: no result has a tier");
}

bool ug_accept(ug_region *region, const ug_reports *reports, const ug_ledger *ledger,
               const ug_acceptance *acceptance, ug_accepted *accepted, ug_error *error)
{
    ug_gate_options options = {.today = acceptance->today, .partial = true};
    *accepted = (ug_accepted){.ledger = *ledger,
                              .before = ug_gate_decide(region, reports, ledger, &options)};
    if (!check_finished(&accepted->before, error))
        return false;
    ug_ledger *next = &accepted->ledger;
    ug_accepting a = {region, reports, ledger, acceptance, &accepted->before, .next = next};
    UG_DETACH(region, next->environments);
    UG_DETACH(region, next->entries);
    UG_DETACH(region, next->waivers);
    UG_DETACH(region, next->cases);
    next->rule = reports->rule;
    accept_effort(&a);
    ug_accept_findings(&a);
    ug_accept_series(&a);
    ug_accept_cases(&a);
    UG_EACH (reported, reports->environments) {
        accept_environment(&a, &reported->environment);
        ug_names_add_once(region, &options.runners, reported->environment.lane.runner);
    }
    sweep(&a);
    accepted->loosened = sign_loosenings(&a);
    sign_uncompared(&a, &accepted->loosened);
    accepted->after = ug_gate_decide(region, reports, next, &options);
    return !region->failed || ug_fail_memory(error);
}
