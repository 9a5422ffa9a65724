/* Rules on cases. docs/reference/gate.md gives the rule in words.
 *
 * - Elements within four times their budget may come and go with the order of the arithmetic, and
 *   are not counted against the change. A case that looks worse is also run with 24 other sets of
 *   values; if the base does such damage on those about as often, it is the old fault.
 * - Lost digits move from case to case, so a `lossy` result is excused if the base loses at least
 *   an eighth as much in that output on any of the failing cases. If the ledger accepts `lossy` for
 *   an output, any error below a tenth of the tensor is excused.
 * - A named case that the change deletes from the corpus still runs from the base's copy.
 * - A rate blocks if it is at least twice the base's, and Fisher's exact test gives that a chance
 *   of at most one in a million. With no base and no waiver, one more failure blocks.
 * - A failure that needs earlier calls, or shows only in a process's first call, blocks unless the
 *   base has it too. One that stays away for 1,000 runs is flaky. So is a pinned case that moves
 *   from `fused` to `eager` in only some runs.
 * - A waiver records no size for a fault whose size varies widely. Reports that pin no cases have
 *   their damage compared only on a finding's smallest case.
 * - A base that crashes or raises excuses no wrong value.
 * - Rates are compared at each level of damage. One case of each look runs until it has failed 24
 *   times in 1,000 runs or more, or has run 4,000 times; a crash or hang stops after 8 failures.
 *   The base also runs a case of each magnitude of size, which shows whether a race has spread.
 * - A failure that stays away is tried in three new processes that make the search's earlier calls
 *   first. If many cases failed in the search and none does even so, or if the time was too short
 *   to say, the change blocks as `unchecked`.
 * - A new race of 1 call in 100, or an old one that grows tenfold, is missed on a case less than
 *   once in 1,000. tests/ci/gate/test_comparing.c simulates both.
 * - With no base, a waiver also covers findings that differ from its own only in degree. If a base
 *   was given and did not build, it covers only what lies inside its predicate. On a pinned case it
 *   covers only the damage that the series records for that case. */
#include "ci/gate/ruling.h"

#include "ci/gate/loosened.h"
#include "fuzz/search/sampler.h"

ug_scene ug_scene_of(ug_region *region, const ug_reports *reports, const ug_ledger *ledger,
                     ug_place place)
{
    ug_series series = {place, UG_OF_OP};
    bool lost = false;
    UG_EACH (job, reports->failed_jobs)
        lost |= job->of_base && strcmp(job->job, "prepare") == 0 && ug_is_within(place, job->place);
    return (ug_scene){reports,
                      ledger,
                      place,
                      ug_reports_result(reports, series),
                      ug_ledger_entry(ledger, series),
                      ug_ledger_waivers(region, ledger, place),
                      lost};
}

static ug_rate rate_of(const ug_reruns *reruns, const ug_damage *d, int level)
{
    return ug_reruns_rate(reruns, d->tensor, level);
}

static bool is_always(ug_rate rate)
{
    return rate.runs && rate.times == rate.runs;
}

static int last_level(const ug_case_result *c)
{
    return c->shrunk ? UG_SAME_TENSOR : UG_SAME_PLACE;
}

/* A call that did not return once, and then always does, met a machine that had stalled. */
static bool has_stayed_away(const ug_case_result *c, const ug_damage *d, int level)
{
    ug_rate rate = rate_of(&c->rerun, d, level);
    return !rate.times &&
           (rate.runs >= UG_ENOUGH_CLEAN_RUNS || (d->symptom == UG_HANG && c->rerun.cut_short));
}

/* ---- Against the base ---- */

/* Whether the base has a fault in that tensor; with `like`, one that is not far smaller. */
static bool base_fails_in(ug_case_results cases, const ug_damage *d, bool like)
{
    UG_EACH (c, cases)
        UG_EACH (other, c->damage)
            if (strcmp(other->tensor, d->tensor) == 0 &&
                rate_of(&c->base, d, like ? UG_SAME_SIZE : UG_SAME_TENSOR).times &&
                !(like && (other->symptom != d->symptom || ug_damage_is_dwarfed(other, d))))
                return true;
    return false;
}

static bool base_fails_elsewhere(const ug_scene *s, const ug_damage *d, bool like)
{
    return s->result && (base_fails_in(s->result->samples, d, like) ||
                         base_fails_in(s->result->trials, d, like));
}

/* An old fault can take one set of values past a budget under one order of arithmetic, and another
 * set under another. Then the base fails on other values too, and not much less often. Lost digits
 * move from case to case as well. */
static bool is_luck_of_values(const ug_scene *s, const ug_case_result *c, const ug_damage *d,
                              int level)
{
    ug_rate theirs = rate_of(&c->base_varied, d, level);
    if (d->symptom == UG_LOSSY_VALUES && base_fails_elsewhere(s, d, true))
        return true;
    if (ug_rate_is_higher(rate_of(&c->varied, d, level), theirs))
        return false;
    return theirs.times || (ug_damage_is_slight(d) && (c->shrunk || theirs.runs) &&
                            base_fails_elsewhere(s, d, false));
}

static ug_standing without_base(const ug_case_result *c, const ug_damage *d)
{
    if (!c->rerun.made || rate_of(&c->rerun, d, UG_SAME_TENSOR).times)
        return UG_WORSE;
    return c->rerun.thorough || has_stayed_away(c, d, UG_SAME_TENSOR) ? UG_TOO_RARE : UG_UNSETTLED;
}

static ug_standing by_reruns(const ug_scene *s, const ug_case_result *c, const ug_damage *d,
                             ug_level *short_at)
{
    *short_at = UG_SAME_TENSOR;
    if (!c->base.runs)
        return without_base(c, d);
    int sized = UG_MIN(last_level(c), UG_SAME_SIZE);
    if (c->rerun.first_calls && is_always(rate_of(&c->rerun, d, sized)))
        return rate_of(&c->base, d, sized).times ? UG_AS_IN_BASE : UG_WORSE;
    bool open = false, in_base = false;
    for (int level = 0; level <= last_level(c); level++) {
        ug_rate theirs = rate_of(&c->base, d, level);
        bool luck = !is_always(theirs) && is_luck_of_values(s, c, d, level);
        in_base |= luck || theirs.times;
        if (luck)
            continue;
        if (ug_rate_is_higher(rate_of(&c->rerun, d, level), theirs)) {
            *short_at = level;
            return UG_WORSE;
        }
        open |= !theirs.times && !(c->rerun.thorough && c->base.thorough) &&
                !has_stayed_away(c, d, level);
    }
    return open ? UG_UNSETTLED : in_base ? UG_AS_IN_BASE : UG_TOO_RARE;
}

static bool is_racy(const ug_reruns *side, const ug_case_result *c, const ug_damage *d)
{
    return side->first_calls || !is_always(rate_of(side, d, last_level(c)));
}

static bool races_on_base(const ug_case_result *c, const ug_damage *d)
{
    return rate_of(&c->base, d, UG_SAME_SIZE).times && is_racy(&c->base, c, d);
}

bool ug_case_races_on_base(const ug_case_result *c)
{
    UG_EACH (damage, c->damage)
        if (races_on_base(c, damage))
            return true;
    return false;
}

/* Of the many cases that one race spoils, a few settle it and stand for the others: those that have
 * run at length, or on which the base has shown it. */
static bool is_settled_in(const ug_scene *s, ug_case_results cases, const ug_damage *d)
{
    ug_level ignored;
    UG_EACH (c, cases) {
        UG_EACH (other, c->damage) {
            bool alike =
                d->measured ? ug_damage_resembles(d, other) : strcmp(d->tensor, other->tensor) == 0;
            bool telling =
                ug_case_ran_at_length(c) ? is_racy(&c->rerun, c, other) : races_on_base(c, other);
            if (alike && telling && by_reruns(s, c, other, &ignored) != UG_UNSETTLED)
                return true;
        }
    }
    return false;
}

/* The cases like `d` that no rerun has shown, and their runs. False if one comes and goes. */
static bool count_vanished(ug_case_results cases, const ug_damage *d, ug_rate *vanished)
{
    UG_EACH (c, cases) {
        UG_EACH (other, c->damage) {
            ug_rate ours = rate_of(&c->rerun, other, UG_SAME_SIZE),
                    theirs = rate_of(&c->base, other, UG_SAME_SIZE);
            if (c->avoided || !ours.runs || !ug_damage_resembles(d, other) ||
                (is_always(ours) && !c->rerun.first_calls))
                continue;
            if (ours.times || theirs.times)
                return false;
            vanished->times++;
            vanished->runs += ours.runs;
        }
    }
    return true;
}

bool ug_has_vanished(const ug_scene *s, const ug_case_result *c, const ug_damage *damage)
{
    enum { RARER_THAN = 50 }; /* a race as rare as that will not fail each time it is retraced */
    ug_rate ours = rate_of(&c->rerun, damage, UG_SAME_SIZE), vanished = {0, 0};
    if (!ours.runs || c->avoided)
        return false;
    if (RARER_THAN * (ours.times + 1) < ours.runs)
        return true;
    return !ours.times && count_vanished(s->result->samples, damage, &vanished) &&
           count_vanished(s->result->trials, damage, &vanished);
}

/* A fault may need more of its past than can be retraced. That it was met far more often than the
 * reruns could have missed gives it away. */
static bool fails_only_in_search(const ug_scene *s, const ug_damage *d)
{
    enum { MORE_THAN_A_GLITCH = 8 };
    ug_rate vanished = {0, 0};
    int failing = 0;
    UG_EACH (c, s->result->samples)
        failing += c->damage.count > 0;
    if (!count_vanished(s->result->samples, d, &vanished) || vanished.times < MORE_THAN_A_GLITCH)
        return false;
    ug_rate search = {2 * vanished.times > failing ? s->result->failed : vanished.times,
                      s->result->cases};
    return search.times <= search.runs && ug_rate_is_higher(search, (ug_rate){0, vanished.runs});
}

bool ug_base_is_clean(const ug_case_result *c, const ug_damage *damage)
{
    ug_rate theirs = rate_of(&c->base, damage, UG_SAME_SIZE);
    return !c->shrunk && !theirs.times && theirs.runs >= UG_ENOUGH_CLEAN_RUNS;
}

static ug_ruling rule_by_reruns(const ug_scene *s, const ug_case_result *c, const ug_damage *d)
{
    ug_ruling r = {.damage = d, .steady = is_always(rate_of(&c->rerun, d, last_level(c)))};
    r.standing = by_reruns(s, c, d, &r.level);
    ug_rate theirs = rate_of(&c->base, d, last_level(c));
    /* A few runs of the base can be enough to block on, but not to pass on. */
    bool base_is_brief =
        theirs.runs && r.standing != UG_WORSE && !c->base.thorough && !c->base.cut_short;
    r.wants_runs = (!ug_case_ran_at_length(c) || base_is_brief) && !is_always(theirs);
    if (r.standing == UG_UNSETTLED && !r.steady && c->rerun.runs && s->result &&
        !(ug_base_is_clean(c, d) && !ug_case_ran_at_length(c)) &&
        (is_settled_in(s, s->result->samples, d) || is_settled_in(s, s->result->trials, d)))
        r.standing = UG_TOO_RARE;
    r.only_in_search =
        r.standing == UG_TOO_RARE && s->result && !c->shrunk && fails_only_in_search(s, d);
    r.standing = r.only_in_search ? UG_UNSETTLED : r.standing;
    return r;
}

ug_ruling ug_rule_on_finding(const ug_scene *scene, const ug_finding *finding)
{
    return rule_by_reruns(scene, &finding->own, finding->own.damage.items);
}

/* ---- Against the ledger ---- */

bool ug_waiver_is_new(const ug_reports *reports, const ug_waiver *waiver)
{
    const ug_waiver *old = ug_ledger_waiver(reports->base_ledger, waiver->place, waiver->id);
    return ug_signature_is_new(old ? &old->signature : NULL, &waiver->signature);
}

static bool is_recorded(const ug_scene *s, const ug_case_result *c, const ug_damage *d, bool if_new)
{
    const ug_failing_pin *pin = ug_entry_failing(s->entry, c->id);
    if (!pin)
        return false;
    const ug_entry *old = ug_ledger_entry(s->reports->base_ledger, s->entry->series);
    if (if_new && old && !ug_signature_is_new(&old->signature, &s->entry->signature))
        return false;
    return pin->damage.count ? ug_damage_reached(d, pin->damage) == UG_LEVELS
                             : ug_entry_excuses(s->entry, c->id, d->tensor);
}

/* A pinned case has its own record, to which only a fault that comes and goes can add. */
static const ug_waiver *find_waiver(const ug_scene *s, const ug_case_result *c, const ug_damage *d,
                                    ug_tier tier, bool if_new)
{
    bool pinned = s->entry && ug_names_have(s->entry->cases, c->id);
    UG_EACH (waiver, s->waivers)
        if (waiver->id && waiver->tier == tier && (tier == UG_LOSSY || waiver->flaky || !pinned) &&
            ug_waiver_allows(waiver, s->place.dtype, c, d) &&
            (!if_new || ug_waiver_is_new(s->reports, waiver)) &&
            (!(if_new || s->base_is_lost) || ug_waiver_reaches(waiver, s->reports, c->id)))
            return waiver;
    return NULL;
}

/* A long sum in 16 bits may be off by its whole value, so any bug can pass for lost digits. Where
 * there is a base, only a tier that is accepted, and only for small errors, spares it the
 * comparison. */
static bool are_accepted_digits(const ug_scene *s, const ug_case_result *c, const ug_damage *d)
{
    const double small = 0.1;
    if (d->symptom != UG_LOSSY_VALUES)
        return false;
    const ug_entry *old =
        s->entry ? ug_ledger_entry(s->reports->base_ledger, s->entry->series) : NULL;
    UG_EACH (waiver, s->waivers)
        if (!waiver->id && ug_waiver_allows(waiver, s->place.dtype, c, d) &&
            (!old || d->footprint.total < small ||
             ug_signature_is_new(&old->signature, &s->entry->signature)))
            return true;
    return find_waiver(s, c, d, UG_LOSSY, s->reports->base_ledger != NULL);
}

static bool is_waived_as_lossy(const ug_scene *s, const ug_case_result *c, const ug_damage *d)
{
    UG_EACH (waiver, s->waivers)
        if (waiver->tier == UG_LOSSY && ug_waiver_allows(waiver, s->place.dtype, c, d))
            return true;
    return false;
}

static ug_ruling rule_on_damage(const ug_scene *s, const ug_case_result *c, const ug_damage *d)
{
    bool presumed = c->avoided && !rate_of(&c->rerun, d, UG_SAME_TENSOR).times;
    if ((presumed && c->rerun.made) || are_accepted_digits(s, c, d))
        return (ug_ruling){.standing = UG_HARMLESS};
    ug_ruling r = rule_by_reruns(s, c, d);
    /* What the ledger had before the change, the base has had its chance to show. */
    bool if_new = c->base.made && r.standing >= UG_UNSETTLED && !r.only_in_search;
    const ug_waiver *waiver = find_waiver(s, c, d, UG_WRONG, if_new);
    if (is_recorded(s, c, d, if_new)) {
        r.standing = UG_WAIVED;
        r.wants_runs &= c->base.runs ? !if_new
                                     : !ug_entry_failing(s->entry, c->id)->damage.count &&
                                           !ug_damage_is_fatal(d);
    } else if (waiver && (waiver->flaky || !r.only_in_search)) {
        r.waiver = waiver;
        r.standing = UG_WAIVED;
        r.wants_runs &= r.waiver->flaky || (c->base.runs && !if_new);
    } else if (!if_new && is_waived_as_lossy(s, c, d)) {
        r.standing = UG_WAIVED;
        r.wants_runs = false;
    } else if (presumed) {
        r.standing = UG_TOO_RARE;
    }
    return r;
}

ug_ruling ug_rule_on_case(const ug_scene *scene, const ug_case_result *c)
{
    ug_ruling worst = {.standing = UG_HARMLESS};
    bool wants_runs = false;
    UG_EACH (damage, c->damage) {
        ug_ruling r = rule_on_damage(scene, c, damage);
        wants_runs |= r.wants_runs;
        bool blocks = r.standing >= UG_UNSETTLED || worst.standing >= UG_UNSETTLED;
        if (blocks || r.wants_runs == worst.wants_runs ? r.standing > worst.standing : r.wants_runs)
            worst = r;
    }
    worst.wants_runs = wants_runs;
    return worst;
}

/* ---- Tiers ---- */

static bool has_flaky_crash(const ug_scene *s)
{
    UG_EACH (finding, s->reports->findings)
        if (finding->of_op && ug_is_within(finding->place, ug_subject_of(s->place)) &&
            ug_damage_is_fatal(finding->own.damage.items) && finding->own.rerun.runs &&
            !is_always(rate_of(&finding->own.rerun, finding->own.damage.items, UG_SAME_TENSOR)))
            return true;
    return false;
}

/* A race that nearly always strikes can seem steady, and yet have spared the case when it was
 * pinned. */
static bool fails_by_old_luck(const ug_scene *s, const ug_case_result *pin, const char *output,
                              int tier)
{
    ug_rate theirs = {ug_reruns_times(&pin->base, output, tier), pin->base.runs};
    bool luck = theirs.times && theirs.times < theirs.runs &&
                !ug_rate_is_higher((ug_rate){pin->rerun.runs, pin->rerun.runs}, theirs);
    UG_EACH (damage, pin->damage) {
        const ug_waiver *waiver = find_waiver(s, pin, damage, UG_WRONG, false);
        luck |= tier >= UG_LOSSY && waiver && waiver->flaky && waiver->rate > 0.5;
    }
    return luck;
}

int ug_pin_tier(const ug_scene *scene, const ug_case_result *pin, const char *output)
{
    const ug_case_output *first = ug_case_output_in(pin, output);
    if (!first || (pin->avoided && !pin->rerun.runs && has_flaky_crash(scene)) ||
        (first->tier >= UG_LOSSY && pin->rerun.first_calls))
        return UG_NO_TIER;
    int tier = first->tier;
    while (tier > UG_FUSED && ug_reruns_times(&pin->rerun, output, tier) < pin->rerun.runs)
        tier--;
    return tier > UG_FUSED && pin->rerun.runs && fails_by_old_luck(scene, pin, output, tier)
               ? UG_NO_TIER
               : tier;
}

const ug_case_result *ug_find_slip(const ug_scene *scene, const char *output)
{
    if (!scene->entry || ug_tier_in(scene->entry->measures.outputs, output) != UG_FUSED)
        return NULL;
    /* A fault that the change brings and accepts is `eager` on the values that hide most of it. */
    UG_EACH (waiver, scene->waivers)
        if (waiver->id && ug_waiver_is_new(scene->reports, waiver) &&
            (ug_names_have(waiver->tensors, output) || UG_FIND(waiver->limits, tensor, output)))
            return NULL;
    const ug_case_result *worst = NULL;
    double worst_score = UG_CLEARLY_EAGER;
    UG_EACH (c, scene->result->samples) {
        const ug_case_output *first = ug_case_output_in(c, output);
        if (!first || first->tier != UG_EAGER || !c->base.runs)
            continue;
        if (ug_reruns_times(&c->base, output, UG_EAGER) ||
            ug_reruns_times(&c->base_varied, output, UG_EAGER))
            return NULL;
        if (!c->damage.count && first->score >= worst_score &&
            ug_pin_tier(scene, c, output) == UG_EAGER) {
            worst = c;
            worst_score = first->score;
        }
    }
    return worst;
}
