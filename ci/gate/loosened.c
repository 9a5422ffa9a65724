/* What one ledger allows that another did not. It decides what `accept` needs a reason for, and
 * what the comment points out of a pull request's own ledger. */
#include "ci/gate/ledger.h"

static size_t count_lacking(const json_t *list, const json_t *in)
{
    size_t count = 0;
    UG_EACH_ITEM (item, list)
        count += !json_is_string(item) || !ug_json_lists(in, json_string_value(item));
    return count;
}

static void compare_tier(ug_text *how, const char *name, int was, int now)
{
    if (was >= 0 && now < 0)
        ug_text_join(how, "; ", "%s is no longer held", name);
    else if (was >= 0 && now > was)
        ug_text_join(how, "; ", "%s goes from %s to %s", name, ug_tier_names[was],
                     ug_tier_names[now]);
    else if (was < 0 && now >= UG_LOSSY)
        ug_text_join(how, "; ", "%s is accepted as %s", name, ug_tier_names[now]);
}

static void compare_cases(ug_text *how, const json_t *was, const json_t *now,
                          const json_t *rewritten)
{
    const json_t *pinned = json_object_get(was, "cases");
    size_t dropped = count_lacking(pinned, json_object_get(now, "cases")), failing = 0;
    UG_EACH_MEMBER (id, names, json_object_get(now, "failing"))
        failing += count_lacking(names, json_object_get(json_object_get(was, "failing"), id)) > 0;
    if (dropped)
        ug_text_join(how, "; ", "%zu of %zu cases %s no longer pinned", dropped,
                     json_array_size(pinned), dropped == 1 ? "is" : "are");
    size_t changed = json_array_size(pinned) - count_lacking(pinned, rewritten);
    if (changed)
        ug_text_join(how, "; ", "%zu pinned case%s rewritten", changed,
                     changed == 1 ? " is" : "s are");
    if (failing)
        ug_text_join(how, "; ", "%zu%s pinned case%s may fail", failing,
                     json_object_get(was, "failing") ? " more" : "", failing == 1 ? "" : "s");
}

static void compare_model(ug_text *how, const json_t *was, const json_t *now)
{
    if (!json_object_get(was, "cases") && !json_object_get(now, "cases") &&
        !(ug_json_agree(was, now, "seed") && ug_json_agree(was, now, "size")))
        ug_text_join(how, "; ", "it is measured with another seed or size");
    UG_EACH_ITEM (kernel, json_object_get(was, "kernels"))
        if (!ug_json_lists(json_object_get(now, "kernels"), json_string_value(kernel)))
            ug_text_join(how, "; ", "%s need not be called", json_string_value(kernel));
    UG_EACH_MEMBER (name, old, json_object_get(was, "figures")) {
        const json_t *new = json_object_get(json_object_get(now, "figures"), name);
        double before = ug_json_number_at(old, "value") * ug_json_number_at(old, "noise");
        double after = ug_json_number_at(new, "value") * ug_json_number_at(new, "noise");
        if (!new)
            ug_text_join(how, "; ", "%s is no longer held", name);
        else if (after > before)
            ug_text_join(how, "; ", "%s may reach %.3g, for %.3g", name, after, before);
    }
}

/* Either may be null. */
static void compare_series(ug_text *how, const json_t *was, const json_t *now,
                           const json_t *rewritten)
{
    was = ug_entry_is_retired(was) ? NULL : was;
    if (!now || ug_entry_is_retired(now)) {
        ug_text_add(how, "%s", was ? "it need not run any more" : "");
        return;
    }
    const json_t *old = json_object_get(was, "outputs"), *new = json_object_get(now, "outputs");
    UG_EACH_MEMBER (name, tier, old)
        compare_tier(how, name, ug_tier_of(tier), ug_tier_at(new, name));
    UG_EACH_MEMBER (name, tier, new)
        if (!json_object_get(old, name))
            compare_tier(how, name, -1, ug_tier_of(tier));
    if (!how->length && !json_object_get(now, "cases"))
        compare_tier(how, "its tier", ug_tier_at(was, "tier"), ug_tier_at(now, "tier"));
    compare_cases(how, was, now, rewritten);
    if (was)
        compare_model(how, was, now);
}

static void compare_findings(ug_text *how, const json_t *was, const json_t *now,
                             const json_t *rewritten)
{
    static const char *const scope[] = {"name",      "kind",  "tier",    "tensors",
                                        "predicate", "model", "variant", "dtype",
                                        "flaky",     "check", "case"};
    const char *id = ug_json_string_at(now, "id"), *when = ug_json_string_at(now, "fails_when");
    const char *before = ug_json_string_at(was, "expires");
    const char *after = ug_json_string_at(now, "expires");
    if (!was) {
        ug_text_add(how, "finding %s (%s, %s) is waived", id, ug_json_string_at(now, "kind"),
                    ug_json_string_at(now, "tier"));
        ug_text_add(how, "%s%s", *after ? " until " : "", after);
        if (*when && strcmp(when, "always") != 0)
            ug_text_add(how, " where %s", when);
        return;
    }
    for (size_t i = 0; i < sizeof scope / sizeof *scope && !how->length; i++)
        if (!ug_json_agree(was, now, scope[i]))
            ug_text_add(how, "the waiver of finding %s has other %s", id,
                        strcmp(scope[i], "tensors") == 0 ? "tensors" : "conditions");
    if (ug_json_lists(rewritten, ug_json_string_at(now, "case")))
        ug_text_join(how, "; ", "the case of finding %s is rewritten", id);
    if (*before && (!*after || strcmp(after, before) > 0))
        ug_text_join(how, "; ", "the waiver of finding %s ends %s, not %s", id,
                     *after ? after : "never", before);
}

/* `rewritten` lists the ids that now stand for another case. */
typedef void comparison(ug_text *how, const json_t *was, const json_t *now,
                        const json_t *rewritten);

static json_t *rewritten_cases(const ug_ledger *before, const ug_ledger *now)
{
    json_t *ids = json_array();
    UG_EACH_MEMBER (id, pin, now->cases) {
        json_t *was = ug_ledger_case_digest(before, id), *is = ug_ledger_case_digest(now, id);
        if (was && !json_equal(was, is))
            json_array_append_new(ids, json_string(id));
        json_decref(was);
        json_decref(is);
    }
    return ids;
}

static void note(json_t *list, comparison *compare, const json_t *was, json_t *now,
                 const json_t *rewritten, const json_t *stamp)
{
    ug_text how = {0};
    compare(&how, was, now, rewritten);
    if (how.length) {
        json_t *item = ug_place_of(now ? now : was);
        json_object_set_new(item, "message", ug_json_text(ug_text_get(&how)));
        if (now && stamp)
            json_object_update(now, (json_t *)stamp);
        /* A reason that was there already was given for something else. */
        if (stamp || !ug_json_agree(was, now, "reason"))
            json_object_update_new(item, ug_json_pick(now, "reason owner"));
        json_array_append_new(list, item);
    }
    ug_text_free(&how);
}

json_t *ug_ledger_loosenings(const ug_ledger *before, const ug_ledger *now, const json_t *stamp)
{
    json_t *list = json_array(), *rewritten = rewritten_cases(before, now);
    UG_EACH_MEMBER (key, finding, now->findings)
        note(list, compare_findings, json_object_get(before->findings, key), finding, rewritten,
             stamp);
    UG_EACH_MEMBER (key, entry, now->series)
        note(list, compare_series, json_object_get(before->series, key), entry, rewritten, stamp);
    UG_EACH_MEMBER (key, entry, before->series)
        if (!json_object_get(now->series, key))
            note(list, compare_series, entry, NULL, rewritten, NULL);
    json_decref(rewritten);
    return list;
}
