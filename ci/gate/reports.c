/* Reads, checks and merges reports. */
#include "ci/gate/reports.h"

#include "ci/runner/config.h"
#include "fuzz/report.h"

static json_t *begin(void)
{
    return json_pack("{s{} s{} s[] s[] s{} s[]}", "results", "environments", "findings",
                     "failed_jobs", "cases", "parts");
}

/* Reports of fuzz, replay and converge name no lane: there, a finding's target is a path. */
static void locate(json_t *item, const json_t *report)
{
    if (!json_object_get(item, "runner"))
        json_object_update_new(
            item, json_pack("{ss ss}", "target",
                            ug_json_string_at(json_object_get(report, "environment"), "target"),
                            "runner", UG_DEFAULT_RUNNER));
}

static bool check_result(const json_t *result, ug_error *error)
{
    static const char *const texts[] = {"kind", "name", "dtype", "target", "runner"};
    static const char *const statuses[] = {"judged", "undecided", "skipped", "error"};
    int status, tier;
    for (int i = 0; i < UG_COUNT(texts); i++)
        if (!ug_json_expect(json_object_get(result, texts[i]), texts[i], JSON_STRING, error))
            return false;
    return ug_json_read_word(json_object_get(result, "status"), "status", statuses,
                             UG_COUNT(statuses), &status, error) &&
           (status != 0 || ug_json_read_word(json_object_get(result, "tier"), "tier", ug_tier_names,
                                             UG_TIERS, &tier, error));
}

static bool add_results(json_t *all, const json_t *report, ug_error *error)
{
    json_t *results = json_object_get(all, "results");
    UG_EACH_ITEM (result, json_object_get(report, "results")) {
        locate(result, report);
        if (!check_result(result, error))
            return ug_fail_at(error, "result %zu", result_at + 1);
        ug_key key = ug_series_key(result);
        const json_t *earlier = json_object_get(results, key.text);
        if (ug_json_is(report, "command", "fuzz")) /* its tiers depend on that */
            json_object_update_new(result, ug_json_pick(report, "seed"));
        /* A shard that could not start has only guessed which series were its own. */
        if (earlier && ug_json_is(result, "status", "error"))
            continue;
        if (earlier && !ug_json_is(earlier, "status", "error")) {
            ug_text place = {0};
            ug_name_place(&place, result);
            ug_error_set(error, UG_BAD_INPUT,
                         "%s has been reported already; give each report once, and each runner a "
                         "label of its own",
                         ug_text_get(&place));
            ug_text_free(&place);
            return false;
        }
        json_object_set(results, key.text, result);
    }
    UG_EACH_ITEM (finding, json_object_get(report, "findings")) {
        locate(finding, report);
        if (ug_tier_at(finding, "tier") < 0 || !*ug_json_string_at(finding, "name") ||
            !*ug_json_string_at(finding, "kind"))
            return ug_fail(error, UG_BAD_INPUT, "finding %zu needs a name, a kind and a tier",
                           finding_at + 1);
        json_array_append(json_object_get(all, "findings"), finding);
    }
    return true;
}

static void add_environment(json_t *all, json_t *environment, const json_t *report)
{
    locate(environment, report);
    ug_key key = ug_lane_key(environment);
    if (*ug_json_string_at(environment, "target"))
        json_object_update_missing(
            ug_json_member(json_object_get(all, "environments"), key.text, JSON_OBJECT),
            environment);
}

static bool check_belongs(const json_t *all, const json_t *report, ug_error *error)
{
    const char *first = ug_json_string_at(json_array_get(json_object_get(all, "parts"), 0), "path");
    const char *ours = ug_json_string_at(json_object_get(all, "run"), "commit");
    const char *its = ug_json_string_at(json_object_get(report, "run"), "commit");
    if (*ours && *its && strcmp(ours, its) != 0)
        return ug_fail(error, UG_BAD_INPUT, "it is of commit %.12s, and %s is of %.12s", its, first,
                       ours);
    return !json_object_get(all, "rule") || ug_json_agree(all, report, "rule") ||
           ug_fail(error, UG_BAD_INPUT,
                   "it was judged by another version of the rule than %s; give every runner the "
                   "same ulpgate",
                   first);
}

static bool add(json_t *all, json_t *report, const char *path, ug_error *error)
{
    if (!ug_json_expect(report, "a report", JSON_OBJECT, error) ||
        !ug_json_expect_version(report, "format", UG_REPORT_FORMAT, error) ||
        !ug_json_expect(json_object_get(report, "results"), "results", JSON_ARRAY, error) ||
        !ug_json_expect(json_object_get(report, "findings"), "findings", JSON_ARRAY, error) ||
        !ug_json_expect_version(report, "rule", INT32_MAX, error) ||
        !check_belongs(all, report, error) || !add_results(all, report, error))
        return false;
    UG_EACH_ITEM (environment, json_object_get(report, "environments"))
        add_environment(all, environment, report);
    if (!json_object_get(report, "environments"))
        add_environment(all, json_object_get(report, "environment"), report);
    json_object_update_missing_new(all, ug_json_pick(report, "rule run base configured"));
    json_object_update(json_object_get(all, "cases"), json_object_get(report, "cases"));

    json_t *part = ug_json_pick(report, "runners incomplete");
    json_object_update_new(part, ug_json_pick(json_object_get(report, "run"), "shard"));
    json_object_set_new(part, "path", ug_json_text(path));
    UG_EACH_ITEM (job, json_object_get(report, "jobs")) {
        if (!json_object_get(job, "failure"))
            continue;
        json_array_append(json_object_get(all, "failed_jobs"), job);
        json_object_del(part, "incomplete"); /* which only names the first of them */
    }
    if (json_is_true(json_object_get(report, "interrupted")))
        json_object_set_new(part, "incomplete", json_string("it was interrupted"));
    json_array_append_new(json_object_get(all, "parts"), part);
    return true;
}

static bool add_file(const char *path, void *all, ug_error *error)
{
    json_t *report = ug_json_load(path, error);
    if (!report &&
        (strstr(error->message, "end of file") || strstr(error->message, "end of input"))) {
        ug_error parsing = *error;
        return ug_fail(error, UG_BAD_INPUT, "%s; the report is truncated", parsing.message);
    }
    bool ok = report && (add(all, report, path, error) || ug_fail_at(error, "%s", path));
    json_decref(report);
    return ok;
}

/* A CI's artifacts hold findings and their tensors too. */
static bool add_file_in_folder(const char *path, void *all, ug_error *error)
{
    json_t *json = ug_json_load(path, error);
    bool other = json && !(json_object_get(json, "results") && json_object_get(json, "findings"));
    json_decref(json);
    return other || add_file(path, all, error);
}

json_t *ug_reports_load(const char *const *paths, int count, ug_error *error)
{
    json_t *all = begin();
    for (int i = 0; i < count; i++) {
        if (ug_is_folder(paths[i])
                ? ug_folder_walk(paths[i], ".json", add_file_in_folder, all, error)
                : add_file(paths[i], all, error))
            continue;
        json_decref(all);
        return NULL;
    }
    return all;
}

json_t *ug_reports_of(json_t *report, ug_error *error)
{
    json_t *all = begin();
    if (add(all, report, "the report", error))
        return all;
    json_decref(all);
    return NULL;
}

static int shard_of(const json_t *part, const char *runner, int which)
{
    if (!ug_json_lists(json_object_get(part, "runners"), runner))
        return 0;
    const json_t *shard = json_object_get(part, "shard");
    return shard ? (int)json_integer_value(json_array_get(shard, which)) : 1;
}

json_t *ug_reports_missing_shards(const json_t *reports, const char *runner)
{
    const json_t *parts = json_object_get(reports, "parts");
    json_t *missing = json_array();
    UG_EACH_ITEM (part, parts) {
        int count = UG_MIN(shard_of(part, runner, 1), UG_MAX_SHARDS);
        for (int shard = 1; shard <= count; shard++) {
            bool there = false;
            UG_EACH_ITEM (other, parts)
                there |= shard_of(other, runner, 0) == shard && shard_of(other, runner, 1) == count;
            char name[32];
            UG_FORMAT(name, "%d/%d", shard, count);
            if (!there)
                ug_json_list_once(missing, name);
        }
    }
    return missing;
}

bool ug_reports_cover(const json_t *reports, const char *runner)
{
    json_t *missing = ug_reports_missing_shards(reports, runner);
    bool reported = false, whole = !json_array_size(missing);
    UG_EACH_ITEM (part, json_object_get(reports, "parts"))
        reported |= shard_of(part, runner, 1) > 0;
    json_decref(missing);
    return reported && whole;
}
