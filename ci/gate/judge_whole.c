/* Holds a result to the ledger as a whole: a model's or a checkpoint's, whose seed is pinned, or an
 * op's from a report with no trials. */
#include "ci/gate/judging.h"

#include "base/macros.h"

#include <math.h>

static void add_figure(json_t *figures, const char *name, const json_t *measured)
{
    if (ug_json_number_at(measured, "noise") >= 1) {
        double value = ug_json_number_at(measured, "value");
        json_object_set_new(figures, name,
                            json_pack("{so sO}", "value",
                                      ug_json_number(value >= 0 ? value : INFINITY), "noise",
                                      json_object_get(measured, "noise")));
    }
}

static json_t *as_entry(const json_t *result)
{
    json_t *entry = ug_json_pick(result, "target runner kind name variant dtype seed size");
    if (ug_tier_at(result, "tier") >= 0)
        json_object_set(entry, "tier", json_object_get(result, "tier"));
    json_t *outputs = ug_json_member(entry, "outputs", JSON_OBJECT), *figures = json_object();
    UG_EACH_MEMBER (name, output, json_object_get(result, "outputs"))
        if (ug_tier_at(output, "tier") >= 0)
            json_object_set(outputs, name, json_object_get(output, "tier"));
    if (json_object_size(json_object_get(result, "kernels")))
        json_object_set_new(entry, "kernels",
                            ug_json_sorted_keys(json_object_get(result, "kernels")));
    add_figure(figures, "drift", json_object_get(result, "drift"));
    UG_EACH_MEMBER (name, tolerance, json_object_get(result, "tolerance"))
        add_figure(figures, name, tolerance);
    if (json_object_size(figures))
        json_object_set(entry, "figures", figures);
    json_decref(figures);
    return entry;
}

static void take_better_tier(json_t *into, const json_t *other, const char *key)
{
    if (ug_tier_at(other, key) >= 0 && ug_tier_at(other, key) < ug_tier_at(into, key))
        json_object_set(into, key, json_object_get(other, key));
}

json_t *ug_whole_as_entry(const json_t *result, bool settled)
{
    const json_t *rerun = json_object_get(result, "rerun");
    if (!settled || !ug_json_is(rerun, "status", "judged"))
        return as_entry(result);
    json_t *entry = as_entry(rerun), *first = as_entry(result);
    json_t *outputs = json_object_get(entry, "outputs"),
           *figures = json_object_get(entry, "figures");
    take_better_tier(entry, first, "tier");
    UG_EACH_MEMBER (name, tier, outputs)
        take_better_tier(outputs, json_object_get(first, "outputs"), name);
    UG_EACH_MEMBER (name, figure, json_object_get(first, "figures"))
        if (ug_json_number_at(figure, "value") <
            ug_json_number_at(json_object_get(figures, name), "value"))
            json_object_set(figures, name, figure);
    json_decref(first);
    return entry;
}

int ug_figure_compare(const json_t *figure, double value)
{
    double accepted = ug_json_number_at(figure, "value"),
           noise = ug_json_number_at(figure, "noise");
    return (value > accepted * noise) - (value * noise < accepted);
}

static void set_was_now(json_t *change, const char *was, const char *now)
{
    json_object_update_new(change, json_pack("{ss ss}", "was", was, "now", now));
}

static void judge_tiers(ug_judging *j, const json_t *entry, const json_t *now, const json_t *result)
{
    ug_text worse = {0}, better = {0}, gone = {0};
    int was = ug_tier_at(entry, "tier"), is = ug_tier_at(now, "tier");
    bool as_a_whole = was >= 0 && is > was;
    UG_EACH_MEMBER (name, held, json_object_get(entry, "outputs")) {
        int before = ug_tier_of(held), after = ug_tier_at(json_object_get(now, "outputs"), name);
        if (after < 0 && !json_object_get(json_object_get(result, "outputs"), name))
            ug_text_join(&gone, ", ", "%s", name);
        if (after < 0 || after == before)
            continue;
        if (!as_a_whole && after > before && !worse.length) {
            was = before;
            is = after;
        }
        ug_text_join(after > before ? &worse : &better, ", ", "%s from %s to %s", name,
                     ug_tier_names[before], ug_tier_names[after]);
    }
    if (as_a_whole || worse.length) {
        char what[32];
        UG_FORMAT(what, "%s to %s", ug_tier_names[was], ug_tier_names[is]);
        const char *why = ug_json_string_at(json_object_get(result, "failure"), "message");
        set_was_now(
            ug_change_add(j, UG_WORSE_TIER, result, what, "It is worse than was accepted%s%s.%s%s",
                          worse.length ? ": " : "", ug_text_get(&worse), *why ? " " : "", why),
            ug_tier_names[was], ug_tier_names[is]);
    } else if (gone.length && is != UG_WRONG) {
        ug_change_add(j, UG_NOT_RUN, result, "less is judged", "These used to be judged: %s.",
                      ug_text_get(&gone));
    } else if (better.length) {
        ug_change_add(j, UG_BETTER, result, "better", "ulpgate accept takes %s.",
                      ug_text_get(&better));
    }
    ug_text_free(&worse);
    ug_text_free(&better);
    ug_text_free(&gone);
}

static void judge_figures(ug_judging *j, const json_t *entry, const json_t *now)
{
    UG_EACH_MEMBER (name, figure, json_object_get(entry, "figures")) {
        const json_t *measured = json_object_get(json_object_get(now, "figures"), name);
        if (!measured && ug_tier_at(now, "tier") != UG_WRONG)
            ug_change_add(j, UG_NOT_RUN, now, "a figure is gone", "%s used to be measured.", name);
        double value = ug_json_number_at(measured, "value");
        int order = ug_figure_compare(figure, value);
        if (!order)
            continue;
        char was[32], is[32], what[160];
        UG_FORMAT(was, "%.3g", ug_json_number_at(figure, "value"));
        UG_FORMAT(is, "%.3g", value);
        UG_FORMAT(what, "%s%s from %s to %s", strcmp(name, "drift") != 0 ? "tolerance of " : "",
                  name, was, is);
        set_was_now(ug_change_add(j, order > 0 ? UG_WORSE_FIGURE : UG_BETTER, now, what,
                                  "Right implementations of this model differ by a factor of %.3g "
                                  "at most, and this is more.",
                                  ug_json_number_at(figure, "noise")),
                    was, is);
    }
}

static void judge(ug_judging *j, const json_t *entry, const json_t *result, bool settled)
{
    json_t *now = ug_whole_as_entry(result, settled);
    if (ug_tier_at(now, "tier") < 0 && ug_tier_at(entry, "tier") >= 0) {
        ug_change_add(j, UG_NOT_RUN, result, ug_json_string_at(result, "status"),
                      "It used to be judged: %s", ug_json_string_at(result, "reason"));
    } else {
        judge_tiers(j, entry, now, result);
        judge_figures(j, entry, now);
        UG_EACH_ITEM (kernel, json_object_get(entry, "kernels")) {
            const char *name = json_string_value(kernel);
            const char *why = ug_json_string_at(json_object_get(result, "unfused"), name);
            if (!ug_json_lists(json_object_get(now, "kernels"), name) &&
                ug_tier_at(now, "tier") != UG_WRONG)
                ug_change_add(j, UG_NOT_RUN, result, "a kernel is not called",
                              "The model used to call the target's %s%s%s.", name, *why ? ": " : "",
                              why);
        }
    }
    json_decref(now);
}

static bool would_block(const ug_judging *j, const json_t *entry, const json_t *result,
                        bool settled)
{
    ug_judging dry = *j;
    dry.changes = json_array();
    judge(&dry, entry, result, settled);
    bool blocks = false;
    UG_EACH_ITEM (change, dry.changes)
        blocks |= json_is_true(json_object_get(change, "blocks"));
    json_decref(dry.changes);
    return blocks;
}

void ug_judge_whole(ug_judging *j, const json_t *entry, const json_t *result)
{
    bool comparable = ug_json_agree(entry, result, "seed") && ug_json_agree(entry, result, "size");
    if (!comparable && ug_json_is(result, "kind", "op")) {
        ug_change_add(j, UG_NOTE, result, "only its findings count",
                      "It was accepted with another seed, and other cases may have a worse tier.");
        return;
    }
    if (!comparable && ug_json_is(result, "status", "judged")) {
        ug_change_add(j, UG_STALE, result, "measured otherwise",
                      "It was accepted with another seed or size, so its figures cannot be "
                      "compared. Accept it again.");
        return;
    }
    judge(j, entry, result, true);
    if (would_block(j, entry, result, false) && !would_block(j, entry, result, true))
        ug_change_add(j, UG_FLAKY, result, "flaky",
                      "It did worse than accepted, but not when it was run again.");
}
