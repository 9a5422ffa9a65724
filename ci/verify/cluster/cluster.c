/* Makes a task of each shard, and one report of theirs. */
#include "ci/verify/cluster/cluster.h"

#include "base/json_lists.h"
#include "base/version.h"
#include "ci/verify/ruling.h"
#include "ci/verify/solutions.h"
#include "fuzz/report/report.h"

#include <stdlib.h>
#include <unistd.h>

static const double seconds_for_a_solution = 300;
static const char *const no_variables[] = {NULL};

typedef struct shard {
    char name[64], part[32];
    ug_path result, log;
    const char **arguments;
    json_t *report; /* null until it has one */
    char failure[256];
} shard;

typedef struct spreading {
    const ug_verify_cluster *cluster;
    const ug_verify_batch *batch;
    const json_t *paths;
    ug_path program, here, folder;
    int count, done;
    shard shards[UG_MAX_JOBS];
} spreading;

static bool add_digest(const char *path, void *key, ug_error *error)
{
    size_t size = 0;
    ug_auto_free char *text = ug_file_read(path, UG_LARGEST_SOURCE, &size, UG_UNREAD);
    ug_digest digest =
        ug_digest_of(text ? text : "", text ? size : 0); /* its task will say why not */
    json_array_append_new(key, ug_json_text(path));
    return json_array_append_new(key, json_string(digest.text)) == 0 || ug_fail_memory(error);
}

/* The folder is named for all that the shards' reports depend on, so that those can be kept. */
static bool make_folder(spreading *s, ug_error *error)
{
    const char *problem = s->batch->problem;
    json_auto_t *key = json_pack("[O ii ss]", s->cluster->flags, s->count, UG_RULE_VERSION,
                                 UG_VERSION, ug_digest_of_helpers(s->paths).text);
    bool ok = ug_is_folder(problem) ? ug_folder_walk(problem, ".json", add_digest, key, error)
                                    : add_digest(problem, key, error);
    UG_EACH_ITEM (path, s->paths)
        ok = ok && add_digest(json_string_value(path), key, error);
    if (!realpath("/proc/self/exe", s->program.text) || !realpath(".", s->here.text))
        return ug_fail(error, UG_CANNOT_RUN, "this program or the current folder has gone");
    s->folder = ug_path_of("%s/%s/%s", s->here.text, s->batch->folder, ug_json_digest(key).text);
    return ok && ug_folder_create(s->folder.text, error);
}

static bool describe_shard(spreading *s, int index, ug_error *error)
{
    shard *it = &s->shards[index];
    const ug_verify_batch *b = s->batch;
    UG_FORMAT(it->name, "verify %d/%d", index + 1, s->count);
    UG_FORMAT(it->part, "--shard=%d/%d", index + 1, s->count);
    it->result = ug_path_of("%s/%d.json", s->folder.text, index + 1);
    it->log = ug_path_of("%s/%d.log", s->folder.text, index + 1);
    const char *first[] = {s->program.text, "verify", it->part, "--json", it->result.text};
    size_t most = UG_COUNT(first) + json_array_size(s->cluster->flags) + 3 + b->n_solutions;
    const char **word = it->arguments = ug_allocate(most * sizeof *word, error);
    if (!word)
        return false;
    for (int i = 0; i < UG_COUNT(first); i++)
        *word++ = first[i];
    UG_EACH_ITEM (flag, s->cluster->flags)
        *word++ = json_string_value(flag);
    *word++ = "--";
    *word++ = b->problem;
    memcpy(word, b->solutions, b->n_solutions * sizeof *word);
    return true;
}

static void take_report(spreading *s, shard *it, bool resumed)
{
    it->report = ug_json_load(it->result.text, UG_UNREAD);
    UG_EACH_ITEM (result, s->batch->show ? json_object_get(it->report, "results") : NULL)
        s->batch->show(result, ++s->done, (int)json_array_size(s->paths), resumed);
}

static void ended(const ug_task *task, void *context)
{
    spreading *s = context;
    shard *it = s->shards;
    while (it->result.text != task->result)
        it++;
    UG_FORMAT(it->failure, "%s", task->failure);
    take_report(s, it, false);
}

/* Runs the shards that have no whole report from before. */
static bool run_shards(spreading *s, ug_error *error)
{
    const ug_verify_cluster *c = s->cluster;
    ug_runner_config runner = {.label = "verify", .slurm.gpus = c->needs_gpu};
    ug_task tasks[UG_MAX_JOBS];
    ug_batch batch = {tasks, 0, s->count, s->folder.text, c->interrupts, ended, NULL, c->waits, s};
    size_t turns = (json_array_size(s->paths) + s->count - 1) / s->count;
    for (shard *it = s->shards; it < s->shards + s->count; it++) {
        json_auto_t *earlier = ug_json_load(it->result.text, UG_UNREAD);
        if (earlier && !json_object_get(earlier, "incomplete")) {
            take_report(s, it, true);
            continue;
        }
        unlink(it->result.text);
        tasks[batch.count++] = (ug_task){.name = it->name,
                                         .arguments = it->arguments,
                                         .environment = no_variables,
                                         .folder = s->here.text,
                                         .result = it->result.text,
                                         .log = it->log.text,
                                         .time_limit = UG_LONGEST_START + s->batch->time +
                                                       seconds_for_a_solution * (double)turns,
                                         .runner = &runner};
    }
    return !batch.count || c->executor(&batch, error);
}

/* With the results in the order of the solutions. */
static json_t *merge(const spreading *s, ug_error *error)
{
    json_auto_t *report = ug_report_begin(NULL, "verify");
    const char *dtype = "any dtype";
    for (const shard *it = s->shards; it < s->shards + s->count; it++) {
        const json_t *first = json_array_get(json_object_get(it->report, "results"), 0);
        if (it->report && !first) { /* the problem cannot be used */
            ug_error_set(error, ug_json_integer_at(it->report, "exit_status"), "%s",
                         ug_json_string_at(it->report, "incomplete"));
            return NULL;
        }
        dtype = first ? ug_json_string_at(first, "dtype") : dtype;
        json_object_update_new(
            report, ug_json_pick(it->report, "problem problem_path time seed environment"));
        json_array_extend(json_object_get(report, "findings"),
                          json_object_get(it->report, "findings"));
    }
    for (size_t i = 0; i < json_array_size(s->paths); i++) {
        const shard *it = &s->shards[i % s->count];
        const char *path = json_string_value(json_array_get(s->paths, i));
        json_t *result = json_array_get(json_object_get(it->report, "results"), i / s->count);
        json_auto_t *none = ug_solution_unjudged(
            path, dtype, *it->failure ? it->failure : "its task did not judge it");
        json_array_append(json_object_get(report, "results"),
                          ug_json_is(result, "path", path) ? result
                                                           : json_object_get(none, "result"));
    }
    return json_incref(report);
}

json_t *ug_verify_on_cluster(const ug_verify_cluster *cluster, const ug_verify_batch *batch,
                             ug_error *error)
{
    double started = ug_now();
    json_auto_t *paths =
        ug_find_solutions(batch->problem, batch->solutions, batch->n_solutions, error);
    ug_auto_free spreading *s = paths ? ug_allocate(sizeof *s, error) : NULL;
    if (!s)
        return NULL;
    s->cluster = cluster;
    s->batch = batch;
    s->paths = paths;
    s->count = (int)UG_MIN((size_t)cluster->tasks, json_array_size(paths));
    bool ok = make_folder(s, error), is_whole = true;
    for (int i = 0; ok && i < s->count; i++)
        ok = describe_shard(s, i, error);
    json_t *report = ok && run_shards(s, error) ? merge(s, error) : NULL;
    for (shard *it = s->shards; it < s->shards + s->count; it++) {
        is_whole &= it->report && !ug_json_flag_at(it->report, "interrupted");
        json_decref(it->report);
        free(it->arguments);
    }
    if (is_whole) {
        ug_folder_remove(s->folder.text);
        rmdir(batch->folder);
    }
    json_object_update_new(report, json_pack("{sb so}", "interrupted", !is_whole, "seconds",
                                             ug_json_figure(ug_now() - started)));
    return report;
}
