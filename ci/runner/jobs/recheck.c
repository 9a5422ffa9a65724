/* A case is reported as it was given, since a dashboard knows it by its JSON. */
#include "ci/runner/jobs/recheck.h"

#include "fuzz/case/case_json.h"

typedef struct watching {
    json_t *rechecks;
    int op;
} watching;

static ug_case_id id_of(const ug_case *c)
{
    json_auto_t *pin = ug_case_to_pin(c);
    return ug_pin_id(pin);
}

/* The target defines an op of its own, and the values of a model's call are in no corpus. */
static void watch(const watching *w, const json_t *given, bool spell_out)
{
    ug_case c;
    json_auto_t *json = json_copy((json_t *)given);
    json_object_del(json, "definition");
    if (!ug_json_is(json, "op", ug_op_at(w->op)->name) || json_object_get(json, "file") ||
        !ug_case_from_json(json, &c, UG_UNREAD))
        return;
    json_t *spelling = spell_out ? ug_case_to_json(&c) : json_incref(json);
    json_object_del(spelling, "definition");
    json_object_update_missing_new(w->rechecks,
                                   json_pack("{s{so}}", id_of(&c).text, "case", spelling));
}

static bool watch_stored(const char *path, void *context, ug_error *error)
{
    (void)error;
    json_auto_t *finding = ug_json_load(path, UG_UNREAD);
    watch(context, json_object_get(finding, "case"), false);
    return true;
}

json_t *ug_rechecks_begin(const json_t *job, int op)
{
    watching w = {json_object(), op};
    UG_EACH_ITEM (open, json_object_get(job, "open_cases"))
        watch(&w, open, false);
    UG_EACH_ITEM (waiver, json_object_get(job, "waivers"))
        watch(&w, ug_json_at(job, "cases", ug_json_string_at(waiver, "case")), true);
    ug_path folder = ug_path_parent(ug_json_string_at(job, "findings"));
    (void)ug_folder_walk(folder.text, "finding.json", watch_stored, &w, UG_UNREAD);
    return w.rechecks;
}

ug_case_id ug_rechecks_id(const json_t *rechecks, const ug_case *c)
{
    return json_object_size(rechecks) ? id_of(c) : (ug_case_id){""};
}

bool ug_rechecks_await(const json_t *rechecks, const char *id)
{
    return json_object_get(rechecks, id) && !ug_json_at(rechecks, id, "tiers");
}

void ug_rechecks_note(json_t *rechecks, const char *id, const json_t *trial)
{
    if (ug_rechecks_await(rechecks, id) && !json_object_get(trial, "avoided"))
        json_object_update_new(json_object_get(rechecks, id), ug_json_pick(trial, "tiers"));
}

void ug_rechecks_report(const json_t *rechecks, json_t *result)
{
    UG_EACH_MEMBER (id, recheck, rechecks)
        if (json_object_get(recheck, "tiers") &&
            ug_json_agree(json_object_get(recheck, "case"), result, "dtype"))
            json_array_append(ug_json_member(result, "rechecked", JSON_ARRAY), recheck);
}
