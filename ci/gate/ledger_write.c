/* Writes the ledger for git: in a fixed order, a fact to a line, and with lines that never change
 * between any two entries, so that changes to different entries merge. */
#include "ci/gate/ledger.h"

static json_t *sorted_values(const json_t *section)
{
    json_t *keys = ug_json_sorted_keys(section), *values = json_array();
    UG_EACH_ITEM (key, keys)
        json_array_append(values, json_object_get(section, json_string_value(key)));
    json_decref(keys);
    return values;
}

json_t *ug_ledger_case_digest(const ug_ledger *ledger, const char *id)
{
    json_t *pin = json_object_get(ledger->cases, id);
    return json_is_object(pin) ? json_sprintf("%.16s", ug_json_digest(pin).text) : json_incref(pin);
}

json_t *ug_ledger_outline(const ug_ledger *ledger)
{
    json_t *digests = json_object();
    UG_EACH_MEMBER (id, pin, ledger->cases)
        json_object_set_new(digests, id, ug_ledger_case_digest(ledger, id));
    return json_pack("{si si so so so}", "format", UG_LEDGER_FORMAT, "rule", ledger->rule, "series",
                     sorted_values(ledger->series), "findings", sorted_values(ledger->findings),
                     "digests", digests);
}

static void add_on_one_line(ug_text *text, const json_t *json)
{
    ug_text spread = {0};
    ug_json_format(&spread, json);
    text->failed |= spread.failed;
    for (const char *line = ug_text_get(&spread); *line;) {
        size_t length = strcspn(line, "\n");
        ug_text_add(text, "%.*s%s", (int)length, line, line[length - 1] == ',' ? " " : "");
        line += length + strspn(line + length, "\n ");
    }
    ug_text_free(&spread);
}

static void add_member(ug_text *text, const char *before, const char *key, const json_t *value)
{
    json_t *quoted = json_string(key);
    ug_text_add(text, "%s", before);
    add_on_one_line(text, quoted);
    ug_text_add(text, ": ");
    add_on_one_line(text, value);
    json_decref(quoted);
}

/* What says which entry it is shares the first line. */
static void add_entry(ug_text *text, const json_t *entry)
{
    json_t *heading = ug_json_pick(entry, "target runner id kind name model variant dtype");
    size_t count = 0;
    UG_EACH_MEMBER (key, value, heading)
        add_member(text, count++ ? ", " : "    {\n      ", key, value);
    UG_EACH_MEMBER (key, value, entry)
        if (!json_object_get(heading, key))
            add_member(text, ",\n      ", key, value);
    ug_text_add(text, "\n    }");
    json_decref(heading);
}

static void add_section(ug_text *text, const char *name, const json_t *section)
{
    json_t *entries = sorted_values(section);
    ug_text_add(text, "  \"%s\": [", name);
    UG_EACH_ITEM (entry, entries) {
        ug_text_add(text, entry_at ? ",\n" : "\n");
        add_entry(text, entry);
    }
    ug_text_add(text, "\n  ],\n");
    json_decref(entries);
}

void ug_ledger_format(ug_text *text, const ug_ledger *ledger)
{
    ug_text_add(text, "{\n  \"format\": %d,\n  \"rule\": %d,\n", UG_LEDGER_FORMAT, ledger->rule);
    add_section(text, "environments", ledger->environments);
    add_section(text, "findings", ledger->findings);
    add_section(text, "series", ledger->series);
    ug_text_add(text, "  \"cases\": {");
    json_t *ids = ug_json_sorted_keys(ledger->cases);
    UG_EACH_ITEM (id, ids)
        add_member(text, id_at ? ",\n    " : "\n    ", json_string_value(id),
                   json_object_get(ledger->cases, json_string_value(id)));
    ug_text_add(text, "\n  }\n}\n");
    json_decref(ids);
}
