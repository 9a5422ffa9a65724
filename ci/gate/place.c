/* Places. */
#include "ci/gate/place.h"

#include "base/macros.h"

ug_key ug_lane_key(const json_t *place)
{
    ug_key key;
    UG_FORMAT(key.text, "%s\t%s", ug_json_string_at(place, "target"),
              ug_json_string_at(place, "runner"));
    return key;
}

ug_key ug_series_key(const json_t *place)
{
    ug_key key, lane = ug_lane_key(place);
    UG_FORMAT(key.text, "%s\t%s\t%s\t%s\t%s", lane.text,
              ug_json_is(place, "kind", "op") ? "" : ug_json_string_at(place, "kind"),
              ug_json_string_at(place, "name"), ug_json_string_at(place, "variant"),
              ug_json_string_at(place, "dtype"));
    return key;
}

bool ug_same_lane(const json_t *a, const json_t *b)
{
    return ug_json_agree(a, b, "target") && ug_json_agree(a, b, "runner");
}

json_t *ug_place_of(const json_t *located)
{
    json_t *place = ug_json_pick(located, "target runner name variant dtype output");
    if (json_is_string(json_object_get(located, "model")))
        json_object_set(place, "name", json_object_get(located, "model"));
    return place;
}

bool ug_place_contains(const json_t *outer, const json_t *inner)
{
    static const char *const keys[] = {"target", "runner", "name", "variant", "dtype"};
    for (int i = 0; i < UG_COUNT(keys); i++)
        if (json_object_get(outer, keys[i]) && !ug_json_agree(outer, inner, keys[i]))
            return false;
    return true;
}

bool ug_change_concerns(const json_t *change, const json_t *result)
{
    bool broke = ug_json_is(change, "kind", "error") && ug_json_is(result, "status", "error");
    return (broke || json_object_get(change, "name")) && ug_place_contains(change, result);
}

void ug_name_place(ug_text *text, const json_t *place)
{
    static const char *const keys[] = {"name", "variant", "dtype", "output"};
    const char *target = ug_json_string_at(place, "target");
    const char *runner = ug_json_string_at(place, "runner");
    bool named = false;
    for (int i = 0; i < UG_COUNT(keys); i++) {
        const char *word = ug_json_string_at(place, keys[i]);
        ug_text_add(text, "%s%s", named && *word ? " " : "", word);
        named |= *word != '\0';
    }
    if (*runner)
        ug_text_add(text, "%s%s%s%s%s", named ? " (" : "", target, *target ? " on " : "runner ",
                    runner, named ? ")" : "");
}

int ug_tier_of(const json_t *name)
{
    for (int tier = 0; tier < UG_TIERS && json_is_string(name); tier++)
        if (strcmp(json_string_value(name), ug_tier_names[tier]) == 0)
            return tier;
    return -1;
}

int ug_tier_at(const json_t *object, const char *key)
{
    return ug_tier_of(json_object_get(object, key));
}
