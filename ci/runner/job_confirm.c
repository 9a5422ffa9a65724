/* Runs doubted cases again, in a process that has run nothing else: on the change, or on its base.
 */
#include "ci/runner/job.h"

#include "base/process.h"
#include "ci/gate/known.h"
#include "ci/gate/trials.h"
#include "ci/runner/patience.h"
#include "fuzz/case_json.h"

enum { RUNS = 12, FEWEST_RUNS = 2 };

/* Seconds. A crash costs a new worker and a hang its time-out, so those are repeated less. */
static const double for_a_case = 5, until_hurried = 20, for_all = 120;

static void count_run(json_t *repeated, const json_t *trial)
{
    json_object_set_new(repeated, "runs", json_integer(ug_job_mask(repeated, "runs") + 1));
    UG_EACH_MEMBER (name, tier, json_object_get(trial, "tiers")) {
        json_t *counts =
            ug_json_member(ug_json_member(repeated, "tiers", JSON_OBJECT), name, JSON_OBJECT);
        json_object_set_new(counts, json_string_value(tier),
                            json_integer(ug_job_mask(counts, json_string_value(tier)) + 1));
    }
}

/* With "reseed", half the runs have other values: a fault that the base shows on those is its.
 * The trial of the first run is kept in `doubted`. */
static bool repeat(ug_crew *crew, json_t *doubted, json_t *repeated, bool hurried, ug_error *error)
{
    ug_case c;
    ug_error ignored;
    json_object_set_new(repeated, "runs", json_integer(0));
    if (!ug_case_from_json(json_object_get(doubted, "case"), &c, &ignored))
        return true;
    double deadline = 0;
    for (int run = 0; run < RUNS && (run < FEWEST_RUNS || ug_now() < deadline); run++) {
        c.seed += run >= RUNS / 2 && json_is_true(json_object_get(doubted, "reseed"));
        if (!ug_job_try(crew, &c, false, 0, error))
            return false;
        deadline = run ? deadline : ug_now() + (hurried ? for_a_case / 10 : for_a_case);
        json_t *trial = ug_trial_to_json(&c, &crew->letter.outcome);
        if (!crew->letter.outcome.declined)
            count_run(repeated, trial);
        if (!run)
            json_object_set(doubted, "first", trial);
        json_decref(trial);
    }
    return true;
}

/* Whether an output failed in the first of the runs, and too seldom after it to count. With
 * `again`, it must have failed in that trial too. */
static bool failed_at_first(const json_t *doubted, const json_t *repeated, const json_t *again)
{
    UG_EACH_MEMBER (name, word, json_object_get(json_object_get(doubted, "first"), "tiers")) {
        int tier = ug_tier_of(word);
        if (tier >= UG_LOSSY &&
            !ug_failure_recurs(ug_trial_times(repeated, name, tier), ug_trial_runs(repeated)) &&
            (!again || ug_tier_at(json_object_get(again, "tiers"), name) >= tier))
            return true;
    }
    return false;
}

/* An autotuner that does not restore its arguments, or a cache with too short a key, spoils only a
 * first call. So the cases run once more, in order, in another process; and where the first call
 * fails again, first calls are all that is counted. */
static bool try_first_calls(ug_crew *crew, const json_t *all, json_t *answers, double deadline,
                            ug_error *error)
{
    size_t left = 0;
    UG_EACH_MEMBER (key, doubted, all)
        left += failed_at_first(doubted, json_object_get(answers, key), NULL);
    if (left)
        ug_crew_dismiss(crew, 0);
    UG_EACH_MEMBER (key, doubted, all) {
        ug_case c;
        ug_error ignored;
        if (!left || ug_now() > deadline ||
            !ug_case_from_json(json_object_get(doubted, "case"), &c, &ignored))
            continue;
        if (!ug_job_try(crew, &c, false, 0, error))
            return false;
        json_t *trial = ug_trial_to_json(&c, &crew->letter.outcome);
        left -= failed_at_first(doubted, json_object_get(answers, key), NULL);
        if (failed_at_first(doubted, json_object_get(answers, key), trial)) {
            json_t *repeated = json_pack("{sb}", "first_calls", true);
            count_run(repeated, json_object_get(doubted, "first"));
            count_run(repeated, trial);
            json_object_set_new(answers, key, repeated);
        }
        json_decref(trial);
    }
    return true;
}

typedef struct survey {
    ug_crew *crew;
    json_t *report;
} survey;

static bool survey_case(ug_case *c, void *context, ug_error *error)
{
    const survey *s = context;
    json_t *pin = ug_case_to_pin(c);
    ug_case_id id = ug_pin_id(pin);
    json_object_set_new(ug_json_member(s->report, "cases", JSON_OBJECT), id.text, pin);
    if (!ug_job_try(s->crew, c, false, UG_PATIENCE, error))
        return false;
    json_t *trial = ug_trial_to_json(c, &s->crew->letter.outcome);
    json_object_set_new(trial, "dtype", json_string(ug_dtypes[c->dtype].name));
    json_object_set_new(ug_json_member(s->report, "survey", JSON_OBJECT), id.text, trial);
    return true;
}

bool ug_job_confirm(const json_t *job, ug_crew *crew, int op, json_t *report, ug_error *error)
{
    json_t *answers = ug_json_member(report, "repeated", JSON_OBJECT);
    double started = ug_now();
    UG_EACH_MEMBER (key, doubted, json_object_get(job, "doubted"))
        if (ug_now() < started + for_all &&
            !repeat(crew, doubted, ug_json_member(answers, key, JSON_OBJECT),
                    ug_now() > started + until_hurried, error))
            return false;
    /* The base need only have failed once. */
    if (!json_object_get(job, "base") &&
        !try_first_calls(crew, json_object_get(job, "doubted"), answers, started + for_all, error))
        return false;
    survey s = {crew, report};
    int left;
    return !ug_job_mask(job, "dtypes") ||
           ug_job_walk_corpus(job, op, survey_case, &s, &left, error);
}
