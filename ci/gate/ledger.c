/* Reads and checks the ledger. People edit and merge it, so nothing in it is taken on trust. */
#include "ci/gate/ledger.h"

#include "fuzz/case_json.h"
#include "fuzz/predicate.h"

#include <stdlib.h>
#include <time.h>
#include <unistd.h>

ug_key ug_finding_key(const json_t *finding)
{
    ug_key key, lane = ug_lane_key(finding);
    UG_FORMAT(key.text, "%s\t%s", lane.text, ug_json_string_at(finding, "id"));
    return key;
}

ug_date ug_today(void)
{
    ug_date date;
    struct tm parts;
    time_t now = time(NULL);
    strftime(date.text, sizeof date.text, "%F", gmtime_r(&now, &parts));
    return date;
}

bool ug_date_check(const char *text, const char *what, ug_error *error)
{
    struct tm parts = {0};
    ug_date again = {""};
    if (strptime(text, "%Y-%m-%d", &parts) && timegm(&parts) != -1)
        strftime(again.text, sizeof again.text, "%F", &parts);
    return (strlen(text) == 10 && strcmp(text, again.text) == 0) ||
           ug_fail(error, UG_BAD_INPUT, "%s must be a date such as 2027-03-31, not \"%s\"", what,
                   text);
}

static bool check_texts(const json_t *entry, const char *keys, ug_error *error)
{
    for (char key[32]; ug_next_word(&keys, key, sizeof key);)
        if (!ug_json_expect(json_object_get(entry, key), key, JSON_STRING, error))
            return false;
    return true;
}

static bool check_if_there(const json_t *entry, const char *key, json_type type, ug_error *error)
{
    const json_t *value = json_object_get(entry, key);
    return !value || ug_json_expect(value, key, type, error);
}

static bool check_tier(json_t *value, ug_error *error)
{
    int tier;
    return ug_json_read_word(value, "tier", ug_tier_names, UG_TIERS, &tier, error) &&
           json_string_set(value, ug_tier_names[tier]) == 0;
}

static bool check_dtype(json_t *entry, ug_error *error)
{
    ug_dtype dtype;
    return ug_dtype_parse(ug_json_string_at(entry, "dtype"), &dtype, error) &&
           json_object_set_new(entry, "dtype", json_string(ug_dtypes[dtype].name)) == 0;
}

/* `cases` is null for an outline. */
static bool check_series(json_t *entry, const json_t *cases, ug_error *error)
{
    json_t *tier = json_object_get(entry, "tier");
    if (!check_texts(entry, "kind name dtype", error) || !check_dtype(entry, error) ||
        !check_if_there(entry, "outputs", JSON_OBJECT, error) ||
        !check_if_there(entry, "cases", JSON_ARRAY, error) ||
        !check_if_there(entry, "failing", JSON_OBJECT, error) ||
        !check_if_there(entry, "kernels", JSON_ARRAY, error) ||
        !check_if_there(entry, "figures", JSON_OBJECT, error) || (tier && !check_tier(tier, error)))
        return false;
    UG_EACH_MEMBER (name, output, json_object_get(entry, "outputs"))
        if (!check_tier(output, error))
            return ug_fail_at(error, "output %s", name);
    UG_EACH_ITEM (kernel, json_object_get(entry, "kernels"))
        if (!ug_json_expect(kernel, "a kernel", JSON_STRING, error))
            return false;
    UG_EACH_ITEM (id, json_object_get(entry, "cases")) {
        if (!ug_json_expect(id, "a case's id", JSON_STRING, error))
            return false;
        if (cases && !json_object_get(cases, json_string_value(id)))
            return ug_fail(error, UG_BAD_INPUT, "case %s is not among the ledger's cases",
                           json_string_value(id));
    }
    UG_EACH_MEMBER (name, figure, json_object_get(entry, "figures"))
        if (!(ug_json_number_at(figure, "value") >= 0 && ug_json_number_at(figure, "noise") >= 1))
            return ug_fail(error, UG_BAD_INPUT, "%s needs a value, and a noise of 1 or more", name);
    return true;
}

static bool check_finding(json_t *entry, const json_t *cases, ug_error *error)
{
    if (!check_texts(entry, "id name kind dtype reason owner", error) ||
        !check_dtype(entry, error) || !check_tier(json_object_get(entry, "tier"), error) ||
        (json_object_get(entry, "expires") &&
         !ug_date_check(ug_json_string_at(entry, "expires"), "expires", error)))
        return false;
    if (!cases || !json_object_get(entry, "predicate"))
        return true;
    if (!json_object_get(cases, ug_json_string_at(entry, "case")))
        return ug_fail(error, UG_BAD_INPUT, "its case is not among the ledger's cases");
    /* A user's own op is known only once its target is open. */
    ug_known known;
    int op = ug_op_find(ug_json_string_at(entry, "name"), error);
    return op < 0 || ug_op_at(op)->definition || ug_known_from_json(entry, &known, error);
}

typedef bool entry_check(json_t *entry, const json_t *cases, ug_error *error);

static bool read_section(const json_t *json, const char *name, ug_key (*key_of)(const json_t *),
                         entry_check *check, json_t *into, ug_error *error)
{
    if (!check_if_there(json, name, JSON_ARRAY, error))
        return false;
    UG_EACH_ITEM (entry, json_object_get(json, name)) {
        bool ok = ug_json_expect(entry, "an entry", JSON_OBJECT, error) &&
                  check_texts(entry, "target runner", error) &&
                  (!check || check(entry, json_object_get(json, "cases"), error));
        ug_key key = key_of(entry);
        if (ok && json_object_get(into, key.text))
            ok = ug_fail(error, UG_BAD_INPUT, "it is there twice; keep one");
        if (!ok) {
            ug_text place = {0};
            ug_name_place(&place, entry);
            ug_error_place(error, "%s, entry %zu%s%s", name, entry_at + 1, place.length ? ", " : "",
                           ug_text_get(&place));
            ug_text_free(&place);
            return false;
        }
        json_object_set(into, key.text, entry);
    }
    return true;
}

static void begin(ug_ledger *ledger)
{
    *ledger = (ug_ledger){.environments = json_object(),
                          .series = json_object(),
                          .findings = json_object(),
                          .cases = json_object()};
}

bool ug_ledger_from_outline(const json_t *json, ug_ledger *ledger, ug_error *error)
{
    int64_t rule = 0;
    begin(ledger);
    bool ok =
        ug_json_expect(json, "a ledger", JSON_OBJECT, error) &&
        ug_json_expect_version(json, "format", UG_LEDGER_FORMAT, error) &&
        ug_json_read_integer(json_object_get(json, "rule"), "rule", 0, INT32_MAX, &rule, error) &&
        ug_json_expect(json_object_get(json, "series"), "series", JSON_ARRAY, error) &&
        check_if_there(json, "cases", JSON_OBJECT, error) &&
        read_section(json, "environments", ug_lane_key, NULL, ledger->environments, error) &&
        read_section(json, "series", ug_series_key, check_series, ledger->series, error) &&
        read_section(json, "findings", ug_finding_key, check_finding, ledger->findings, error);
    ledger->rule = (int)rule;
    json_object_update(ledger->cases,
                       json_object_get(json, json_object_get(json, "cases") ? "cases" : "digests"));
    if (!ok)
        ug_ledger_free(ledger);
    return ok;
}

/* Replaces the parser's error if git has left a conflict in the file. */
static void name_conflict(const char *path, ug_error *error)
{
    ug_error ignored;
    size_t size;
    char *text = ug_file_read(path, 64 << 20, &size, &ignored);
    int number = 1;
    for (const char *line = text; line && *line;
         line += strcspn(line, "\n"), line += *line != '\0', number++) {
        if (strncmp(line, "<<<<<<<", 7) != 0 && strncmp(line, "=======", 7) != 0 &&
            strncmp(line, ">>>>>>>", 7) != 0)
            continue;
        ug_error_set(error, UG_BAD_INPUT,
                     "%s:%d: a merge conflict marker; take either side's file, then run ulpgate ci "
                     "and ulpgate accept",
                     path, number);
        break;
    }
    free(text);
}

static bool check_cases(const json_t *cases, ug_error *error)
{
    if (!ug_json_expect(cases, "cases", JSON_OBJECT, error))
        return false;
    UG_EACH_MEMBER (id, json, cases) {
        ug_case c;
        int op = ug_op_find(ug_json_string_at(json, "op"), error);
        bool ours = op >= 0 && !ug_op_at(op)->definition;
        if (!(ours ? ug_case_from_json(json, &c, error) : check_texts(json, "op dtype", error)))
            return ug_fail_at(error, "case %s", id);
    }
    return true;
}

static bool read_whole(const json_t *json, ug_ledger *ledger, ug_error *error)
{
    if (!ug_ledger_from_outline(json, ledger, error))
        return false;
    if (check_cases(json_object_get(json, "cases"), error))
        return true;
    ug_ledger_free(ledger);
    return false;
}

bool ug_ledger_load(const char *path, bool optional, ug_ledger *ledger, ug_error *error)
{
    if (access(path, F_OK) != 0) {
        if (!optional)
            return ug_fail(error, UG_BAD_INPUT,
                           "%s: there is no ledger; ulpgate accept REPORT makes one", path);
        begin(ledger);
        ledger->path = ug_path_of("%s", path);
        return true;
    }
    json_t *json = ug_json_load(path, error);
    if (!json) {
        name_conflict(path, error);
        return false;
    }
    bool ok = read_whole(json, ledger, error);
    if (ok)
        ledger->path = ug_path_of("%s", path);
    json_decref(json);
    return ok || ug_fail_at(error, "%s", path);
}

bool ug_ledger_check_text(const char *text, ug_error *error)
{
    json_error_t problem;
    json_t *json = json_loads(text, JSON_REJECT_DUPLICATES, &problem);
    ug_ledger ledger;
    bool ok =
        json ? read_whole(json, &ledger, error) : ug_fail(error, UG_BAD_INPUT, "%s", problem.text);
    if (ok)
        ug_ledger_free(&ledger);
    json_decref(json);
    return ok;
}

void ug_ledger_copy(ug_ledger *to, const ug_ledger *from)
{
    *to = (ug_ledger){from->path,
                      from->rule,
                      json_deep_copy(from->environments),
                      json_deep_copy(from->series),
                      json_deep_copy(from->findings),
                      json_deep_copy(from->cases)};
}

void ug_ledger_free(ug_ledger *ledger)
{
    json_decref(ledger->environments);
    json_decref(ledger->series);
    json_decref(ledger->findings);
    json_decref(ledger->cases);
    *ledger = (ug_ledger){0};
}

bool ug_entry_is_retired(const json_t *entry)
{
    return json_is_true(json_object_get(entry, "retired"));
}

json_t *ug_ledger_entry(const ug_ledger *ledger, const json_t *result)
{
    ug_key key = ug_series_key(result);
    json_t *entry = json_object_get(ledger->series, key.text);
    return ug_entry_is_retired(entry) ? NULL : entry;
}

int ug_entry_tier(const json_t *entry)
{
    int tier =
        json_object_size(json_object_get(entry, "failing")) ? UG_WRONG : ug_tier_at(entry, "tier");
    UG_EACH_MEMBER (name, output, json_object_get(entry, "outputs"))
        tier = UG_MAX(tier, ug_tier_of(output));
    return tier;
}
