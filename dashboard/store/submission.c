/* Reads a posted report, and the run that it belongs to. */
#include "dashboard/store/submission.h"

#include "base/json_lists.h"
#include "base/macros.h"
#include "ci/runner/code/origin.h"
#include "dashboard/store/identity.h"
#include "dashboard/store/verdicts.h"
#include "fuzz/report/report.h"

#include <string.h>
#include <time.h>

enum { LONGEST_TEXT = 1 << 16, MOST_ANCESTORS = 1000, DEEPEST = 64 };

static bool is_given(const json_t *value)
{
    return value && !json_is_null(value);
}

bool ug_read_label(const json_t *object, const char *key, size_t longest, const char *fallback,
                   const char **value, ug_error *error)
{
    const json_t *json = json_object_get(object, key);
    *value = fallback;
    if (fallback && !is_given(json))
        return true;
    if (!ug_json_read_string(json, key, value, error))
        return false;
    if (!**value && !fallback)
        return ug_fail(error, UG_BAD_INPUT, "%s is empty", key);
    *value = **value ? *value : fallback;
    return strlen(*value) <= longest ||
           ug_fail(error, UG_BAD_INPUT, "%s is longer than %zu bytes", key, longest);
}

/* ISO 8601, or seconds since 1970. PostgreSQL checks the rest, but would also take "tomorrow". */
static bool read_time(const json_t *run, const char *key, json_t *row, const char *column,
                      ug_error *error)
{
    json_t *json = json_object_get(run, key);
    int64_t seconds;
    if (!is_given(json))
        return true;
    if (json_is_number(json))
        return ug_json_read_integer(json, key, 0, INT64_C(1) << 37, &seconds, error) &&
               json_object_set_new(row, column, ug_json_time(seconds)) == 0;
    struct tm parts = {0};
    const char *text = json_string_value(json);
    const char *rest = text ? strptime(text, "%Y-%m-%dT%H:%M:%S", &parts) : NULL;
    if (!rest || rest[strspn(rest, "0123456789.:+-Z")] || rest - text != 19)
        return ug_fail(error, UG_BAD_INPUT, "%s must be a time such as 2026-01-31T12:00:00Z", key);
    return json_object_set(row, column, json) == 0;
}

static bool read_count(const json_t *run, const char *key, json_t *row, ug_error *error)
{
    int64_t value;
    const json_t *json = json_object_get(run, key);
    return !is_given(json) || (ug_json_read_integer(json, key, 0, INT32_MAX, &value, error) &&
                               json_object_set_new(row, key, json_integer(value)) == 0);
}

/* `parents` are all the commit's own; each of the `ancestors` is the parent of the one before. */
static bool read_links(const json_t *run, const char *key, json_t *links, ug_error *error)
{
    const json_t *list = json_object_get(run, key);
    if (!is_given(list))
        return true;
    if (!ug_json_expect(list, key, JSON_ARRAY, error))
        return false;
    json_t *child = json_object_get(run, "commit");
    for (size_t i = 0; i < UG_MIN(json_array_size(list), MOST_ANCESTORS); i++) {
        json_t *parent = json_array_get(list, i);
        if (!json_string_length(parent) || json_string_length(parent) > UG_LONGEST_LABEL)
            return ug_fail(error, UG_BAD_INPUT, "%s[%zu] must name a commit", key, i);
        if (json_string_length(child) && !json_equal(child, parent))
            json_array_append_new(links, json_pack("[OO]", child, parent));
        child = strcmp(key, "ancestors") == 0 ? parent : child;
    }
    return true;
}

static bool read_shard(const json_t *run, json_t *row, ug_error *error)
{
    const json_t *shard = json_object_get(run, "shard");
    int64_t index = 0, count = 1;
    if (is_given(shard) &&
        (!ug_json_expect(shard, "shard", JSON_ARRAY, error) ||
         !ug_json_read_integer(json_array_get(shard, 1), "shard[1]", 1, 1 << 16, &count, error) ||
         !ug_json_read_integer(json_array_get(shard, 0), "shard[0]", 0, count, &index, error)))
        return false;
    return json_object_update_new(row, json_pack("{sI sI}", "shard", (json_int_t)index, "shards",
                                                 (json_int_t)count)) == 0;
}

/* Such a run is on main only in a project that has no commits there, which ingest.c looks up. */
static bool is_unplaced(const json_t *row)
{
    return ug_json_is(row, "branch", UG_UNKNOWN_BRANCH) && !json_object_get(row, "commit");
}

static bool is_main(const json_t *row, const char *default_branch)
{
    const char *branch = ug_json_string_at(row, "branch");
    if (json_object_get(row, "pull_request"))
        return false;
    if (is_unplaced(row))
        return true;
    if (*default_branch)
        return !*branch || strcmp(branch, default_branch) == 0;
    return !*branch || strcmp(branch, "main") == 0 || strcmp(branch, "master") == 0;
}

static bool read_run(json_t *row, const json_t *run, ug_error *error)
{
    static const char *const texts[] = {"commit", "branch", "subject", "repository", "url"};
    const char *value, *id = ug_json_string_at(row, "digest"), *default_branch;
    for (int i = 0; i < UG_COUNT(texts); i++) {
        if (!ug_read_label(run, texts[i], i < 2 ? UG_LONGEST_LABEL : LONGEST_TEXT, "", &value,
                           error))
            return false;
        if (*value)
            json_object_set_new(row, texts[i], json_string(value));
    }
    json_t *links = json_array();
    json_object_set_new(row, "links", links);
    if (!ug_read_label(run, "id", UG_LONGEST_LABEL, id, &id, error) ||
        !ug_read_label(run, "default_branch", UG_LONGEST_LABEL, "", &default_branch, error) ||
        !read_time(run, "started", row, "started", error) ||
        !read_time(run, "commit_time", row, "committed", error) ||
        !read_count(run, "depth", row, error) || !read_count(run, "pull_request", row, error) ||
        !read_links(run, "parents", links, error) || !read_links(run, "ancestors", links, error) ||
        !read_shard(run, row, error))
        return false;
    bool main = is_main(row, default_branch);
    char request[24];
    UG_FORMAT(request, "%lld", ug_json_integer_at(row, "pull_request"));
    const char *identity[] = {id, ug_json_string_at(row, "commit"), request, main ? "main" : ""};
    ug_digest slug = ug_slug_of(identity, UG_COUNT(identity));
    return json_object_update_new(row, json_pack("{ss sb sb sb}", "slug", slug.text, "main", main,
                                                 "unplaced", is_unplaced(row), "dirty",
                                                 ug_json_flag_at(run, "dirty"))) == 0;
}

static bool is_too_deep(const json_t *json, int depth)
{
    UG_EACH_ITEM (item, json)
        if (depth == DEEPEST || is_too_deep(item, depth + 1))
            return true;
    UG_EACH_MEMBER (key, item, json)
        if (depth == DEEPEST || is_too_deep(item, depth + 1))
            return true;
    return false;
}

static bool read_outline(json_t *report, ug_error *error)
{
    const json_t *findings = json_object_get(report, "findings");
    const json_t *retired = json_object_get(report, "retired");
    const json_t *run = json_object_get(report, "run");
    if (!ug_json_expect(report, "a report", JSON_OBJECT, error) ||
        !ug_json_expect_version(report, "format", UG_REPORT_FORMAT, error) ||
        !ug_json_expect(json_object_get(report, "results"), "results", JSON_ARRAY, error) ||
        (findings && !ug_json_expect(findings, "findings", JSON_ARRAY, error)) ||
        (retired && !ug_json_expect(retired, "retired", JSON_ARRAY, error)) ||
        (is_given(run) && !ug_json_expect(run, "run", JSON_OBJECT, error)))
        return false;
    if (is_too_deep(report, 0))
        return ug_fail(error, UG_BAD_INPUT, "the report is nested more than %d deep", DEEPEST);
    if (!is_given(run))
        json_object_set_new(report, "run", json_pack("{ss}", "branch", UG_UNKNOWN_BRANCH));
    return true;
}

static json_t *copy_without(json_t *object, const char *key)
{
    json_t *copy = json_copy(object);
    json_object_del(copy, key);
    return copy;
}

static json_t *without_reproducers(const json_t *findings)
{
    json_t *copies = json_array();
    UG_EACH_ITEM (finding, findings) {
        json_t *copy = copy_without(finding, "reproducer"), *also = json_object_get(copy, "also");
        if (json_is_array(also))
            json_object_set_new(copy, "also", without_reproducers(also));
        json_array_append_new(copies, copy);
    }
    return copies;
}

/* Of all but the report's layout, and what a poster may fill in differently the next time. */
static ug_digest digest_of(json_t *report)
{
    json_auto_t *essence = json_copy(report);
    json_object_set_new(essence, "findings",
                        without_reproducers(json_object_get(report, "findings")));
    json_object_set_new(essence, "run", copy_without(json_object_get(report, "run"), "started"));
    return ug_identity_of(essence);
}

/* As it came, unless it must be given the time: a dump has to load into the same history. */
static bool keep_body(ug_submission *s, json_t *report, const char *text, size_t size,
                      ug_error *error)
{
    json_t *run = json_object_get(report, "run");
    if (is_given(json_object_get(run, "started"))) {
        ug_text_add(&s->body, "%.*s", (int)size, text);
    } else {
        json_object_set_new(run, "started", ug_json_time(time(NULL)));
        ug_auto_free char *stamped = json_dumps(report, JSON_COMPACT);
        ug_text_add(&s->body, "%s", stamped ? stamped : "");
        s->body.failed |= !stamped;
    }
    return !s->body.failed || ug_fail_memory(error);
}

static bool read_report(ug_submission *s, json_t *report, ug_error *error)
{
    const json_t *run = json_object_get(report, "run");
    json_t *heading = ug_json_pick(
        report, "command seconds exit_status incomplete interrupted rule "
                "environment environments gate configured setups problem problem_path time");
    if (json_object_get(report, "problem")) /* as text, since a double cannot hold every seed */
        json_object_set_new(heading, "seed",
                            json_sprintf("%lld", ug_json_integer_at(report, "seed")));
    json_object_update_new(heading, ug_json_pick(run, "started shard"));
    json_object_set_new(s->run, "heading", heading);
    json_object_set_new(s->run, "digest", json_string(digest_of(report).text));
    return (read_run(s->run, run, error) || ug_fail_at(error, "run")) &&
           ug_submission_read_rows(s, report, error);
}

bool ug_submission_read(ug_submission *s, const char *text, size_t size, ug_error *error)
{
    *s = (ug_submission){.run = json_object(),
                         .results = json_array(),
                         .findings = json_array(),
                         .rechecks = json_array(),
                         .cases = json_object(),
                         .verdicts = json_object(),
                         .environments = json_object(),
                         .retired = json_object(),
                         .runners = json_object()};
    size_t mark = size >= 3 && strncmp(text, "\xEF\xBB\xBF", 3) == 0 ? 3 : 0;
    json_error_t problem;
    json_auto_t *report = json_loadb(text + mark, size - mark, JSON_REJECT_DUPLICATES, &problem);
    if (!report)
        return ug_fail(error, UG_BAD_INPUT, "line %d, column %d: not valid JSON: %s", problem.line,
                       problem.column, problem.text);
    if (!read_outline(report, error) || !keep_body(s, report, text + mark, size - mark, error) ||
        !read_report(s, report, error))
        return false;
    ug_verdicts_read(s->verdicts, report, s->runners);
    return true;
}

void ug_submission_free(ug_submission *s)
{
    ug_text_free(&s->body);
    json_decref(s->run);
    json_decref(s->results);
    json_decref(s->findings);
    json_decref(s->rechecks);
    json_decref(s->cases);
    json_decref(s->verdicts);
    json_decref(s->environments);
    json_decref(s->retired);
    json_decref(s->runners);
}
