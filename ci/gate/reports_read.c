/* Reads reports, and merges them. */
#include "ci/gate/reports.h"

#include "fuzz/report/report.h"

#include <stdlib.h>

static void add_result(ug_reader *r, ug_reports *all, ug_result result)
{
    ug_result *earlier = (ug_result *)ug_reports_result(all, result.series);
    /* A shard that could not start has only guessed which series were its own. */
    if (!earlier) {
        UG_APPEND(r->region, all->results, result);
    } else if (earlier->status == UG_ERRED && result.status != UG_ERRED) {
        *earlier = result;
    } else if (result.status != UG_ERRED) {
        ug_text place = {0};
        ug_text_add_place(&place, result.series.place);
        r->failed = true;
        ug_error_set(r->error, UG_BAD_INPUT,
                     "%s has been reported already; give each report once, and each runner "
                     "a label of its own",
                     ug_region_take_text(r->region, &place));
    }
}

static int by_series(const void *a, const void *b)
{
    return ug_series_compare(((const ug_result *)a)->series, ((const ug_result *)b)->series);
}

static bool add_results(ug_fields *f, ug_reports *all, ug_place lane)
{
    ug_reader *r = f->reader;
    const json_t *results = ug_field(f, "results", JSON_ARRAY, UG_REQUIRED);
    (void)ug_field(f, "findings", JSON_ARRAY, UG_REQUIRED);
    bool fuzzed = ug_same_text(ug_field_text(f, "command", UG_OPTIONAL), "fuzz");
    int64_t seed = fuzzed ? ug_field_count(f, "seed", INT64_MAX) : 0;
    if (r->failed)
        return false;
    UG_EACH_ITEM (json, results) {
        ug_result result = ug_result_read(r, json, lane);
        if (r->failed)
            return ug_fail_at(r->error, "result %zu", json_at + 1);
        if (fuzzed) { /* its tiers depend on that */
            result.measures.seeded = true;
            result.measures.seed = seed;
        }
        add_result(r, all, result);
        if (r->failed)
            return false;
    }
    UG_SORT(all->results, by_series);
    json_auto_t *findings = ug_report_all_findings(f->object);
    UG_EACH_ITEM (json, findings) {
        ug_finding finding = ug_finding_read(r, json, lane);
        if (r->failed)
            return ug_fail_at(r->error, "finding %zu", json_at + 1);
        UG_APPEND(r->region, all->findings, finding);
    }
    return true;
}

/* Shards each know some of a lane's environment. */
static void add_environment(ug_region *region, ug_reports *all, const json_t *given, ug_place lane)
{
    ug_place own = ug_lane_of(ug_place_in(given));
    lane = own.target && own.runner ? own : lane;
    if (!*lane.target)
        return;
    if (!ug_reports_environment(all, lane))
        UG_APPEND(region, all->environments, (ug_reported_environment){.environment.lane = lane});
    UG_EACH_TO_EDIT (known, all->environments) {
        if (!ug_is_within(lane, known->environment.lane))
            continue;
        json_t *json = ug_region_keep(region, ug_place_to_json(lane));
        json_object_update(json, (json_t *)known->json);
        json_object_update_missing(json, (json_t *)given);
        *known = (ug_reported_environment){ug_environment_read(region, json, lane), json};
    }
}

static void add_base(ug_fields *f, ug_reports *all)
{
    ug_fields base = ug_field_object(f, "base");
    const json_t *outline = ug_field(&base, "ledger", JSON_OBJECT, UG_OPTIONAL);
    if (all->base_ledger || all->unreadable_base_ledger)
        return;
    ug_region *region = f->reader->region;
    ug_ledger ledger;
    ug_error why;
    if (!outline)
        all->unreadable_base_ledger = ug_field_text(&base, "unreadable_ledger", UG_OPTIONAL);
    else if (ug_ledger_read_outline(region, outline, &ledger, &why))
        all->base_ledger = ug_region_copy(region, &ledger, sizeof ledger);
    else
        all->unreadable_base_ledger = ug_region_format(region, "%s", why.message);
}

/* Whether any has failed. */
static bool add_failed_jobs(ug_fields *f, ug_reports *all)
{
    int before = all->failed_jobs.count;
    const json_t *jobs = ug_field(f, "jobs", JSON_ARRAY, UG_OPTIONAL);
    UG_EACH_ITEM (json, jobs) {
        ug_fields of = ug_fields_of(f->reader, json, "a job");
        ug_failed_job job = {.place = ug_place_in(json),
                             .job = ug_field_text(&of, "job", UG_REQUIRED)};
        job.of_base = ug_field_flag(&of, "base");
        if ((job.failure = ug_field_text(&of, "failure", UG_OPTIONAL)))
            UG_APPEND(f->reader->region, all->failed_jobs, job);
    }
    return all->failed_jobs.count > before;
}

static ug_part read_part(ug_fields *f, const char *path)
{
    ug_reader *r = f->reader;
    ug_fields run = ug_field_object(f, "run"), effort = ug_field_object(f, "effort");
    ug_part part = {.path = ug_region_format(r->region, "%s", path), .shard = 1, .shards = 1};
    part.commit = ug_field_text(&run, "commit", UG_OPTIONAL);
    part.sources = ug_field_names(&run, "sources");
    part.runners = ug_field_names(f, "runners");
    part.effort = ug_effort_read(&effort);
    part.effort.fuzzed = ug_field_is_given(&effort, "fuzzed")
                             ? ug_field_count(&effort, "fuzzed", INT64_MAX)
                             : INT64_MAX;
    /* What was not judged is told result by result. */
    if (!ug_field_flag(f, "unchecked"))
        part.incomplete = ug_field_text(f, "incomplete", UG_OPTIONAL);
    const json_t *shard = ug_field(&run, "shard", JSON_ARRAY, UG_OPTIONAL);
    if (shard) {
        int64_t n[2];
        ug_read_counts(r, shard, "shard", n, 2);
        part.shard = (int)UG_MIN(n[0], UG_MAX_SHARDS);
        part.shards = (int)UG_MIN(n[1], UG_MAX_SHARDS);
    }
    UG_EACH_MEMBER (file, digest, json_object_get(run.object, "untracked"))
        if (json_is_string(digest))
            UG_APPEND(r->region, part.loaded, (ug_named_text){file, json_string_value(digest)});
    const json_t *code = ug_field(f, "code", JSON_ARRAY, UG_OPTIONAL);
    UG_EACH_ITEM (side, code)
        UG_EACH_MEMBER (file, digest, json_object_get(side, "own"))
            if (!json_object_get(side, "base") && json_is_string(digest))
                UG_APPEND(r->region, part.loaded, (ug_named_text){file, json_string_value(digest)});
    return part;
}

static bool check_belongs(const ug_reports *all, const ug_part *part, int rule, ug_error *error)
{
    UG_EACH (other, all->parts) {
        if (other->commit && part->commit && strcmp(other->commit, part->commit) != 0)
            return ug_fail(error, UG_BAD_INPUT, "it is of commit %.12s, and %s is of %.12s",
                           part->commit, other->path, other->commit);
        if (rule != all->rule)
            return ug_fail(error, UG_BAD_INPUT,
                           "it was judged by another version of the rule than %s; give every "
                           "runner the same ulpgate",
                           other->path);
    }
    return true;
}

bool ug_reports_add(ug_region *region, ug_reports *all, const json_t *report, const char *path,
                    ug_error *error)
{
    if (!ug_json_expect(report, "a report", JSON_OBJECT, error) ||
        !ug_json_expect_version(report, "format", UG_REPORT_FORMAT, error) ||
        !ug_json_expect(json_object_get(report, "results"), "results", JSON_ARRAY, error) ||
        !ug_json_expect_version(report, "rule", INT32_MAX, error))
        return false;
    ug_reader r = {region, error, false};
    ug_fields f = ug_fields_of(&r, report, "a report");
    const json_t *only = ug_field(&f, "environment", JSON_OBJECT, UG_OPTIONAL);
    ug_place lane = {.target = ug_json_string_at(only, "target"), .runner = UG_DEFAULT_RUNNER};
    ug_part part = read_part(&f, path);
    int rule = (int)ug_field_count(&f, "rule", INT32_MAX);
    if (r.failed || !check_belongs(all, &part, rule, error) || !add_results(&f, all, lane))
        return false;
    all->rule = rule;
    all->run = all->run ? all->run : ug_field(&f, "run", JSON_OBJECT, UG_OPTIONAL);

    const json_t *environments = ug_field(&f, "environments", JSON_ARRAY, UG_OPTIONAL);
    UG_EACH_ITEM (environment, environments)
        add_environment(region, all, environment, lane);
    if (!environments)
        add_environment(region, all, only, lane);
    const json_t *configured = ug_field(&f, "configured", JSON_ARRAY, UG_OPTIONAL);
    UG_EACH_ITEM (json, all->has_configuration ? NULL : configured)
        UG_APPEND(region, all->configured, ug_lane_of(ug_place_in(json)));
    all->has_configuration |= configured != NULL;
    const json_t *cases = ug_field(&f, "cases", JSON_OBJECT, UG_OPTIONAL);
    UG_EACH_MEMBER (id, json, cases)
        UG_APPEND(region, all->cases, (ug_pin){id, NULL, json});
    add_base(&f, all);
    if (add_failed_jobs(&f, all))
        part.incomplete = NULL; /* which only names the first of them */
    if (ug_field_flag(&f, "interrupted"))
        part.incomplete = "it was interrupted";
    UG_APPEND(region, all->parts, part);
    return !r.failed && (!region->failed || ug_fail_memory(error));
}

typedef struct loading {
    ug_region *region;
    ug_reports *reports;
    bool in_folder; /* a CI's artifacts hold findings and their tensors too */
} loading;

static bool add_file(const char *path, void *context, ug_error *error)
{
    const loading *l = context;
    json_t *json = ug_json_load(path, error);
    if (!json &&
        (strstr(error->message, "end of file") || strstr(error->message, "end of input"))) {
        ug_error parsing = *error;
        return ug_fail(error, UG_BAD_INPUT, "%s; the report is truncated", parsing.message);
    }
    if (json && l->in_folder &&
        !(json_object_get(json, "results") && json_object_get(json, "findings"))) {
        json_decref(json);
        return true;
    }
    return json &&
           (ug_reports_add(l->region, l->reports, ug_region_keep(l->region, json), path, error) ||
            ug_fail_at(error, "%s", path));
}

bool ug_reports_load(ug_region *region, const char *const *paths, int count, ug_reports *reports,
                     ug_error *error)
{
    *reports = (ug_reports){0};
    for (int i = 0; i < count; i++) {
        loading l = {region, reports, ug_is_folder(paths[i])};
        if (!(l.in_folder ? ug_folder_walk(paths[i], ".json", add_file, &l, error)
                          : add_file(paths[i], &l, error)))
            return false;
    }
    return true;
}
