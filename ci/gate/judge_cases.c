/* Tells of the cases that do worse than the base or the ledger allows, where no finding shows it: a
 * new fault can lie inside an old one's predicate, or shrink into it. */
#include "ci/gate/judging.h"

#include <inttypes.h>

static const char *count_runs(ug_judging *j, ug_rate rate)
{
    return UG_SAY(j, "%" PRId64 " of %" PRId64 " runs", rate.times, rate.runs);
}

const char *ug_explain_ruling(ug_judging *j, const ug_scene *s, const ug_case_result *c,
                              ug_ruling r)
{
    static const char *const shortfalls[UG_LEVELS] = {
        "the base does better on this case",
        "the base is wrong there too, but by less or in fewer elements",
        "the base is wrong there too, but in other elements"};
    if (r.only_in_search)
        return UG_SAY(
            j,
            "%" PRId64 " of its %" PRId64 " cases failed, and none does when it is run again. "
            "The result depends on the calls before it, so it cannot be compared with the base's.",
            s->result->failed, s->result->cases);
    ug_rate ours = ug_reruns_rate(&c->rerun, r.damage->tensor, r.level);
    ug_rate theirs = ug_reruns_rate(&c->base, r.damage->tensor, r.level);
    const char *rates = theirs.runs ? UG_SAY(j, "it failed so in %s, and the base in %s",
                                             count_runs(j, ours), count_runs(j, theirs))
                                    : UG_SAY(j, "it failed in %s", count_runs(j, ours));
    if (r.standing == UG_UNSETTLED)
        return UG_SAY(j, "There were too few runs to say whether it is new: %s.", rates);
    if (c->rerun.in_sequence)
        return UG_SAY(j,
                      "It fails only after the calls that came before it in the search%s. Look for "
                      "state that is kept between calls.",
                      theirs.runs ? ", and the base does not" : "");
    if (theirs.times)
        return UG_SAY(j, "It comes more often than it did: %s.", rates);
    if (theirs.runs)
        return UG_SAY(j, "It is new: %s.", shortfalls[r.level]);
    if (c->base.made)
        return "It is new: the base does not run this case.";
    if (s->base_is_lost)
        return "No waiver covers it, and the base could not be run to show whether it is new.";
    return c->shrunk || !s->waivers.count
               ? "The ledger does not know this finding."
               : "It goes beyond what the ledger waives: in its tensors, size, extent or rate.";
}

static bool tells_of(const ug_change *change, ug_place series)
{
    const ug_finding *finding = change->finding;
    if (change->kind != UG_NEW_FINDING &&
        !(change->kind == UG_UNCHECKED && (finding || change->culprit)))
        return false;
    return (!finding || finding->of_op) && ug_is_within(change->place, ug_lane_of(series)) &&
           (ug_same_text(change->place.name, series.name) ||
            (finding && ug_names_have(finding->ops, series.name)));
}

static bool is_told(const ug_judging *j, ug_place series)
{
    UG_EACH (change, j->decision.changes)
        if (tells_of(change, series))
            return true;
    return ug_is_told_by_a_job(j, series, false) || ug_is_told_by_a_job(j, series, true);
}

static double elements_of(const ug_damage *d)
{
    return (double)d->footprint.height * (double)d->footprint.width;
}

/* Of the worst, the smallest. */
static void find_culprit(const ug_scene *s, ug_case_results cases, const ug_case_result **culprit,
                         ug_ruling *worst)
{
    UG_EACH (c, cases) {
        ug_ruling r = ug_rule_on_case(s, c);
        if (r.standing >= UG_UNSETTLED &&
            (r.standing != worst->standing ? r.standing > worst->standing
                                           : elements_of(r.damage) < elements_of(worst->damage))) {
            *culprit = c;
            *worst = r;
        }
    }
}

void ug_judge_cases(ug_judging *j, const ug_scene *scene)
{
    const ug_case_result *culprit = NULL;
    ug_ruling ruling = {.standing = UG_HARMLESS};
    if (is_told(j, scene->place))
        return;
    find_culprit(scene, scene->result->samples, &culprit, &ruling);
    find_culprit(scene, scene->result->trials, &culprit, &ruling);
    if (!culprit)
        return;
    ug_text damage = {0};
    ug_text_add_damage(&damage, ruling.damage);
    UG_TELL(j, ruling.standing == UG_WORSE ? UG_NEW_FINDING : UG_UNCHECKED, scene->place,
            ruling.standing == UG_WORSE ? "a case does worse" : "a failure is not accounted for",
            UG_SAY(j, "On %s, %s. %s", culprit->summary, ug_region_take_text(j->region, &damage),
                   ug_explain_ruling(j, scene, culprit, ruling)),
            .culprit = culprit, .damage = ruling.damage);
}
