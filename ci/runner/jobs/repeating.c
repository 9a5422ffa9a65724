/* Runs doubted cases, and counts what they do. */
#include "ci/runner/jobs/repeating.h"

#include "base/process.h"
#include "ci/gate/rates.h"
#include "ci/runner/jobs/patience.h"
#include "fuzz/case/case_json.h"

#include <math.h>

void ug_doubt_prepare(ug_repeating *k, ug_doubt *doubt)
{
    doubt->tiers = ug_region_keep(&k->region, json_object());
    doubt->shown = ug_region_allocate(&k->region, (doubt->damage.count + 1) * sizeof *doubt->shown);
    doubt->damage.count = doubt->shown ? doubt->damage.count : 0; /* the region has failed */
}

bool ug_repeating_begin(ug_repeating *k, const json_t *job, ug_pool *pool, ug_error *error)
{
    *k = (ug_repeating){.pool = pool, .of_base = json_object_get(job, "base")};
    ug_reader r = {&k->region, error, false};
    UG_EACH_MEMBER (key, json, json_object_get(job, "doubted")) {
        ug_fields f = ug_fields_of(&r, json, key);
        ug_doubt doubt = {.key = key,
                          .damage = ug_damages_read(&r, json_object_get(json, "damage"))};
        doubt.level = (int)ug_field_count(&f, "level", UG_LEVELS - 1);
        doubt.most = ug_field_count(&f, "most", UG_MOST_RUNS);
        doubt.optional = ug_field_flag(&f, "optional");
        doubt.varied = ug_field_flag(&f, "varied");
        doubt.suspect = ug_field_flag(&f, "suspect");
        doubt.at_length = ug_field_flag(&f, "at_length");
        doubt.history = ug_field_text(&f, "history", UG_OPTIONAL);
        doubt.trials_before = ug_field_count(&f, "trials_before", INT64_MAX);
        doubt.vanished = ug_field_names(&f, "vanished");
        ug_doubt_prepare(k, &doubt);
        ug_error ignored; /* the base's op may have other dimensions */
        if (!ug_case_from_json(json_object_get(json, "case"), &doubt.c, &ignored))
            doubt.declined = doubt.most;
        UG_APPEND(&k->region, k->doubts, doubt);
    }
    return !r.failed && (!k->region.failed || ug_fail_memory(error));
}

void ug_doubt_count_tiers(ug_doubt *doubt, const ug_outcome *outcome)
{
    json_auto_t *tiers = ug_trial_tiers(&doubt->c, outcome);
    UG_EACH_MEMBER (name, tier, tiers) {
        json_t *counts = ug_json_member(doubt->tiers, name, JSON_OBJECT);
        json_object_set_new(counts, json_string_value(tier),
                            json_integer(ug_json_integer_at(counts, json_string_value(tier)) + 1));
    }
}

bool ug_doubt_run(ug_repeating *k, ug_doubt *doubt, bool twice, ug_set *shown, ug_error *error)
{
    const ug_outcome *outcome = &k->pool->message.outcome;
    double started = ug_now();
    doubt->c.seed += doubt->varied;
    /* Reruns tell what only first calls show, without a process for each. */
    if (doubt->c.order == UG_FIRST_CALL)
        doubt->c.order = UG_ALONE;
    *shown = UG_NONE;
    if (!ug_job_try(k->pool, &doubt->c, (ug_attempt){.repeat = twice, .once = !k->blames}, 0,
                    error))
        return false;
    double seconds = fmax(ug_now() - started - ug_patience_spent(), 0);
    doubt->seconds += seconds;
    k->seconds += seconds;
    if (outcome->declined) {
        doubt->declined++;
        return true;
    }
    ug_damage items[UG_MOST_DAMAGES(ug_op_graph(doubt->c.op))];
    ug_damages damages = ug_damages_of(outcome, ug_op_graph(doubt->c.op), items);
    for (int i = 0; i < doubt->damage.count; i++) {
        int reached = ug_damage_reached(&doubt->damage.items[i], damages);
        for (int level = 0; level < reached; level++)
            doubt->shown[i][level]++;
        if (reached > doubt->level)
            ug_set_put(shown, i % UG_SET_SIZE, true);
    }
    if (doubt->varied)
        ug_damages_widen(&k->region, &doubt->envelope, damages);
    doubt->shown_first = doubt->runs++ ? doubt->shown_first : *shown;
    ug_doubt_count_tiers(doubt, outcome);
    return true;
}

json_t *ug_doubt_to_json(const ug_doubt *doubt, const char *flag)
{
    json_t *json = json_pack("{sI sO}", "runs", (json_int_t)doubt->runs, "tiers", doubt->tiers);
    for (int i = 0; i < doubt->damage.count; i++)
        json_object_set_new(ug_json_member(json, "shown", JSON_OBJECT),
                            doubt->damage.items[i].tensor,
                            ug_json_integers(doubt->shown[i], UG_LEVELS));
    if (doubt->declined)
        json_object_set_new(json, "declined", json_integer(doubt->declined));
    if (flag)
        json_object_set_new(json, flag, json_true());
    if (doubt->envelope.count)
        json_object_set_new(json, "damage", ug_damages_to_json(doubt->envelope));
    return json;
}
