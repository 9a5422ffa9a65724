/* Runs a failing case with precision settings off. */
#include "fuzz/workers/precision.h"

#include "base/text.h"

/* A race also comes and goes. It keeps step with a setting through one round at most one time in
 * four, so the first case of an op and dtype to blame a setting must do so in many. */
enum { MOST_SETTINGS = 16, FIRST_ROUNDS = 10 };

typedef struct experiment {
    ug_worker *worker;
    const ug_case *c;
    const ug_plan *plan;
    double timeout;
    ug_outcome shipped;
    int count;
    ug_precision_setting settings[MOST_SETTINGS]; /* that are on */
    bool broken;                                  /* a run said nothing either way */
} experiment;

/* The digest of the setting that was last shown to be at fault. */
static uint32_t proven[UG_MAX_OPS][UG_DTYPES];

static ug_set failing_results(const ug_outcome *outcome)
{
    ug_set results = UG_NONE;
    for (int symptom = UG_WRONG_VALUES; symptom < UG_SYMPTOMS; symptom++)
        results = ug_set_or(results, ug_outcome_ports(outcome, symptom));
    return results;
}

static void list_settings(experiment *e)
{
    const char *const *words = e->worker->target.target.precision_settings();
    for (; words && words[0] && e->count < MOST_SETTINGS; words += 3) {
        ug_precision_setting *setting = &e->settings[e->count++];
        UG_FORMAT(setting->name, "%s", words[0]);
        UG_FORMAT(setting->value, "%s", words[1]);
        UG_FORMAT(setting->line, "%s", words[2]);
    }
}

/* Whether results fail with those settings off. */
static bool run_without(experiment *e, uint32_t off)
{
    const ug_outcome *outcome = &e->worker->message.outcome;
    double compiled = e->worker->services->compiled;
    if (e->broken || e->worker->target.target.turn_off(off) != UG_DONE) {
        e->broken = true;
        return false;
    }
    ug_worker_try(e->worker, e->c, e->plan, false, e->timeout);
    e->worker->services->compiled += compiled;
    e->broken = outcome->declined || !UG_SAME_SET(outcome->judged, e->shipped.judged) ||
                ug_outcome_has(outcome, UG_CRASH);
    return UG_ANY_IN(failing_results(outcome));
}

/* The rounds are of uneven length, or a fault of every other call would keep step with them. */
static bool keeps_step(experiment *e, uint32_t passing, uint32_t failing)
{
    for (int round = 0; round < FIRST_ROUNDS; round++)
        if (run_without(e, passing) || (__builtin_parity(round) && run_without(e, passing)) ||
            !run_without(e, failing))
            return false;
    return !e->broken;
}

/* The case passes with all of them off. They are turned on again one by one, the likeliest first,
 * until it fails. Gives that one, or -1. */
static int find_culprit(experiment *e)
{
    uint32_t *known = &proven[e->c->op][e->c->dtype], off = UG_BIT(e->count) - 1;
    int first = 0;
    for (int i = 0; i < e->count; i++)
        first = ug_precision_digest(e->settings[i].name) == *known ? i : first;
    for (int turn = 0; turn < e->count && !e->broken; turn++) {
        int i = (first + turn) % e->count;
        uint32_t digest = ug_precision_digest(e->settings[i].name);
        off &= ~UG_BIT(i);
        if (!run_without(e, off))
            continue;
        if (e->broken || (digest != *known && !keeps_step(e, off | UG_BIT(i), off)))
            return -1;
        *known = digest;
        return i;
    }
    return -1;
}

void ug_blame_precision(ug_worker *worker, const ug_case *c, const ug_plan *plan, double timeout)
{
    const ug_target *target = &worker->target.target;
    ug_outcome *outcome = &worker->message.outcome;
    if (!target->precision_settings || !UG_ANY_IN(failing_results(outcome)) ||
        ug_outcome_has(outcome, UG_CRASH))
        return;
    experiment e = {
        .worker = worker, .c = c, .plan = plan, .timeout = timeout, .shipped = *outcome};
    list_settings(&e);
    if (!e.count)
        return;
    ug_set own = run_without(&e, UG_BIT(e.count) - 1) ? failing_results(outcome) : UG_NONE;
    int culprit = UG_ANY_IN(own) ? -1 : find_culprit(&e);
    if (culprit >= 0)
        e.shipped.setting = e.settings[culprit];
    if (!e.broken && UG_MEET(own, failing_results(&e.shipped)))
        for (int symptom = UG_WRONG_VALUES; symptom < UG_SYMPTOMS; symptom++)
            ug_outcome_narrow(&e.shipped, symptom, own);
    /* No later case may run on settings that are not the target's, or on a lost device. */
    if (target->turn_off(0) != UG_DONE)
        ug_outcome_add(outcome, UG_CRASH, 0, "its precision settings could not be put back");
    if (!ug_outcome_has(outcome, UG_CRASH))
        ug_outcome_copy(outcome, &e.shipped);
}
