/* Says of each finding whether the change under test made it. */
#include "ci/gate/judging.h"

#include <inttypes.h>

/* A waiver whose finding is still there. */
typedef struct alive {
    const ug_waiver *waiver;
    bool told;
} alive;

typedef struct findings {
    ug_judging *j;
    UG_LIST_OF(alive) alive;
} findings;

static alive *find_alive(const findings *f, const ug_waiver *waiver)
{
    UG_EACH_TO_EDIT (a, f->alive)
        if (waiver->id && ug_same_text(a->waiver->id, waiver->id) &&
            ug_is_within(waiver->place, ug_lane_of(a->waiver->place)))
            return a;
    return NULL;
}

static const char *describe_symptom(ug_judging *j, const ug_finding *finding)
{
    if (strcmp(finding->kind, "value") == 0)
        return UG_SAY(j, "%s values", ug_tier_names[finding->tier]);
    char *words = ug_region_copy(j->region, finding->kind, strlen(finding->kind) + 1);
    for (char *c = words; c && (c = strchr(c, '_'));)
        *c = ' ';
    return ug_or_empty(words);
}

static ug_rate own_rate(const ug_finding *finding, const ug_reruns *side)
{
    return ug_reruns_rate(side, finding->own.damage.items->tensor, UG_SAME_TENSOR);
}

static void tell(ug_judging *j, ug_change change)
{
    const ug_finding *finding = change.finding;
    ug_rate rate = own_rate(finding, &finding->own.rerun);
    change.place = finding->place;
    change.place.output = finding->tensor;
    change.what = describe_symptom(j, finding);
    if (finding->own.rerun.first_calls)
        change.message =
            UG_SAY(j, "%s It fails on the first call in each new process, and seldom after that.",
                   change.message);
    else if (rate.times < rate.runs)
        change.message =
            UG_SAY(j, "%s It is flaky: it failed in %" PRId64 " of %" PRId64 " reruns.",
                   change.message, rate.times, rate.runs);
    UG_APPEND(j->region, j->decision.changes, change);
}

static bool has_expired(const ug_judging *j, const ug_waiver *waiver)
{
    return waiver->expires && strcmp(waiver->expires, j->options->today) < 0;
}

static const char *describe_waiver(ug_judging *j, const ug_waiver *waiver)
{
    const char *owner = ug_or_empty(waiver->signature.owner),
               *reason = ug_or_empty(waiver->signature.reason);
    if (has_expired(j, waiver))
        return UG_SAY(j,
                      "Its waiver ended on %s (%s: %s). Fix it, or renew it with ulpgate accept "
                      "--reason and --expires.",
                      waiver->expires, owner, reason);
    return *reason ? UG_SAY(j, "Accepted%s%s: \"%s\" (%s).", waiver->expires ? " until " : "",
                            ug_or_empty(waiver->expires), reason, owner)
                   : "The ledger accepts that tier.";
}

static ug_names claim_broken(ug_judging *j, const ug_finding *finding)
{
    ug_names ids = {0};
    UG_EACH_TO_EDIT (pin, j->broken) {
        if (ug_is_within(pin->result->series.place, ug_lane_of(finding->place)) &&
            ug_names_have(finding->pinned, pin->trial->id)) {
            UG_APPEND(j->region, ids, pin->trial->id);
            pin->claimed = true;
        }
    }
    return ids;
}

/* A model is trained once more, and on the base too if the ledger does not hold it. */
static ug_ruling rule_on_training(const ug_finding *finding)
{
    ug_rate again = own_rate(finding, &finding->own.rerun);
    return (ug_ruling){.standing = again.runs && !again.times                    ? UG_TOO_RARE
                                   : own_rate(finding, &finding->own.base).times ? UG_AS_IN_BASE
                                                                                 : UG_WORSE,
                       .damage = finding->own.damage.items};
}

static const ug_waiver *find_waiver(ug_judging *j, const ug_scene *scene, const ug_finding *finding,
                                    ug_standing standing, bool broke_pins)
{
    const ug_waiver *waiver = ug_waiver_explaining(j->region, j->ledger, finding);
    if (!finding->of_op)
        return waiver;
    /* Where the base does better, a known fault has spread or come back. */
    if (finding->own.base.made && standing == UG_WORSE)
        return waiver && (waiver->tier == UG_LOSSY || ug_waiver_is_new(j->reports, waiver)) ? waiver
                                                                                            : NULL;
    return waiver || broke_pins || scene->base_is_lost ? waiver
                                                       : ug_waiver_resembling(j->ledger, finding);
}

static void tell_known(findings *f, const ug_finding *finding, const ug_waiver *waiver)
{
    ug_judging *j = f->j;
    alive *a = find_alive(f, waiver);
    UG_APPEND(j->region, j->decision.known, (ug_known_finding){finding, waiver});
    if (!a || !a->told)
        tell(j, (ug_change){has_expired(j, waiver) ? UG_EXPIRED : UG_KNOWN,
                            .message = describe_waiver(j, waiver), .finding = finding,
                            .waiver = waiver});
    if (a)
        a->told = true;
}

static void judge_finding(findings *f, const ug_finding *finding)
{
    ug_judging *j = f->j;
    ug_scene scene = ug_scene_of(j->region, j->reports, j->ledger, finding->place);
    const ug_case_result *sample = NULL;
    if (scene.result && !(sample = UG_FIND(scene.result->samples, id, finding->sample)))
        sample = UG_FIND(scene.result->trials, id, finding->sample);
    ug_ruling ruling = !finding->of_op ? rule_on_training(finding)
                       : sample        ? ug_rule_on_case(&scene, sample)
                                       : ug_rule_on_finding(&scene, finding);
    ug_names broken = claim_broken(j, finding);
    const ug_waiver *waiver = sample && (ruling.waiver || ruling.standing >= UG_UNSETTLED)
                                  ? ruling.waiver
                                  : find_waiver(j, &scene, finding, ruling.standing, broken.count);
    if (waiver && !find_alive(f, waiver))
        UG_APPEND(j->region, f->alive, (alive){waiver, false});
    ug_change change = {.finding = finding};
    if (broken.count) {
        change = (ug_change){UG_NEW_FINDING, .cases = broken, .finding = finding, .waiver = waiver};
        change.message =
            UG_SAY(j, "%d pinned case%s passed when accepted, and now fail%s.%s", broken.count,
                   broken.count == 1 ? "" : "s", broken.count == 1 ? "s" : "",
                   ruling.standing == UG_AS_IN_BASE
                       ? " The base fails in the same way, so mend or accept it there."
                       : "");
    } else if (waiver) {
        tell_known(f, finding, waiver);
    } else if (ruling.standing == UG_TOO_RARE) {
        change.kind = UG_FLAKY;
        change.message = "It could not be confirmed.";
    } else if (ruling.standing == UG_AS_IN_BASE) {
        change.kind = UG_IN_BASE;
        change.message = "It is already there: the base fails on this case too.";
    } else if (ruling.standing >= UG_UNSETTLED && !ug_is_told_by_a_job(j, finding->place, true)) {
        ug_text damage = {0};
        if (sample) {
            ug_text_add_damage(&damage, ruling.damage);
            ug_text_add(&damage, ". ");
        }
        change.kind = ruling.standing == UG_WORSE ? UG_NEW_FINDING : UG_UNCHECKED;
        change.message =
            UG_SAY(j, "%s%s", ug_region_take_text(j->region, &damage),
                   ug_explain_ruling(j, &scene, sample ? sample : &finding->own, ruling));
    }
    if (change.message)
        tell(j, change);
}

/* Whether what showed a known finding has been run. */
static bool was_looked_for(const ug_judging *j, const ug_waiver *known)
{
    bool ran = false;
    UG_EACH (result, j->reports->results) {
        if (!ug_is_within(result->series.place, known->place))
            continue;
        const ug_case_result *trial = UG_FIND(result->trials, id, known->case_id);
        ran |= known->case_id ? trial && !trial->declined : result->status == UG_JUDGED;
    }
    return ran;
}

static void judge_unseen(ug_judging *j, const ug_waiver *known)
{
    /* That a flaky one has not shown says nothing. */
    if (!was_looked_for(j, known) || (known->flaky && !has_expired(j, known)))
        return;
    if (known->flaky)
        UG_TELL(j, UG_EXPIRED, known->place, "a waiver has ended", describe_waiver(j, known),
                .waiver = known);
    else
        UG_TELL(j, UG_BETTER, known->place, "a known finding has gone",
                UG_SAY(j, "%s no longer shows. ulpgate accept drops its waiver.", known->id),
                .waiver = known);
}

void ug_judge_findings(ug_judging *j)
{
    findings f = {.j = j};
    UG_EACH (finding, j->reports->findings)
        if (ug_is_judged(j, finding->place))
            judge_finding(&f, finding);
    UG_EACH (pin, j->broken) {
        ug_names id = {0};
        UG_APPEND(j->region, id, pin->trial->id);
        if (!pin->claimed)
            UG_TELL(j, UG_NEW_FINDING, pin->result->series.place, "a pinned case fails",
                    UG_SAY(j, "It passed when accepted: %s.", pin->trial->summary), .cases = id);
    }
    UG_EACH (known, j->ledger->waivers)
        if (!find_alive(&f, known) && ug_is_judged(j, known->place))
            judge_unseen(j, known);
}
