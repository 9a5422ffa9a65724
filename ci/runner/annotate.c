/* Adds to the report what a reader needs who has neither the ledger nor the configuration, as the
 * dashboard has not: the gate's decision in brief, and how each target was run. */
#include "ci/runner/session.h"

#include "ci/runner/code/origin.h"

static bool concerns(const ug_change *change, const char *runner)
{
    return !change->place.runner || ug_same_text(change->place.runner, runner);
}

static int status_on(const ug_decision *decision, const char *runner)
{
    ug_auto_region region = {0};
    ug_decision part = {0};
    UG_EACH (change, decision->changes)
        if (concerns(change, runner))
            UG_APPEND(&region, part.changes, *change);
    return region.failed ? UG_CANNOT_RUN : ug_decision_status(&part);
}

/* A wrong kernel's tiers and figures get worse too, and its finding says more. */
static bool has_finding(const ug_decision *decision, const ug_change *change)
{
    bool follows = change->kind == UG_WORSE_TIER || change->kind == UG_WORSE_FIGURE;
    UG_EACH (other, decision->changes)
        if (follows && other->finding && ug_change_blocks(other) &&
            ug_is_within(change->place, ug_subject_of(other->place)))
            return true;
    return change->finding;
}

/* Changes that read alike on a runner share an entry. */
static json_t *list_obstacles(const ug_decision *decision)
{
    json_t *list = json_array();
    UG_EACH (change, decision->changes) {
        if (!ug_change_blocks(change) || has_finding(decision, change))
            continue;
        json_auto_t *own =
            json_pack("{ss ss* so so s[]}", "kind", ug_change_kinds[change->kind].name, "runner",
                      change->place.runner, "what", ug_json_text(change->what), "message",
                      ug_json_text(change->message), "names");
        json_t *entry = own;
        UG_EACH_ITEM (earlier, list)
            if (ug_json_agree(earlier, own, "what") && ug_json_agree(earlier, own, "runner"))
                entry = earlier;
        if (entry == own)
            json_array_append(list, own);
        if (change->place.name)
            ug_json_list_once(json_object_get(entry, "names"), change->place.name);
    }
    return list;
}

void ug_session_add_decision(ug_session *s, const ug_decision *decision)
{
    json_t *statuses = json_object();
    UG_EACH_ITEM (label, s->options->runners)
        json_object_set_new(statuses, json_string_value(label),
                            json_integer(status_on(decision, json_string_value(label))));
    json_object_set_new(s->report, "gate",
                        json_pack("{so sb so so}", "summary", ug_json_text(decision->summary),
                                  "ledger", s->options->ledger->rule != 0, "statuses", statuses,
                                  "obstacles", list_obstacles(decision)));
    UG_EACH (row, decision->results)
        if (row->blocks)
            json_object_set_new(
                ug_session_result(s, row->result->series.place, row->result->series.kind), "blocks",
                json_true());
    UG_EACH (change, decision->changes)
        if (change->finding)
            json_object_update_missing_new(
                (json_t *)change->finding->json,
                json_pack("{ss}", "ruling", ug_change_kinds[change->kind].name));
}

/* Of a runner's variables only the names: a dashboard may be more public than the repository. */
void ug_session_add_setups(ug_session *s)
{
    const char *slash = strrchr(s->config->path.text, '/');
    ug_path folder = ug_git_brief(s->folders[0].text, "rev-parse", "--show-prefix", NULL);
    for (const ug_lane *lane = s->lanes; lane < s->lanes + s->n_lanes; lane++) {
        ug_path corpus = ug_path_of("%s/%s", s->config->corpus, lane->target->name);
        json_t *setup = json_copy(lane->place);
        json_object_update_new(
            setup,
            json_pack("{so so ss ss* sO* so so}", "folder", ug_json_text(folder.text), "config",
                      ug_json_text(slash ? slash + 1 : s->config->path.text), "argument",
                      lane->target->target, "build", lane->target->build, "device",
                      json_array_get(lane->runner->devices, 0), "corpus", ug_json_text(corpus.text),
                      "variables", ug_json_sorted_keys(lane->runner->environment)));
        json_array_append_new(ug_json_member(s->report, "setups", JSON_ARRAY), setup);
    }
}
