/* The supervisor of `verify`, in which no Python runs. */
#include "ci/verify/batch.h"

#include "base/json_lists.h"
#include "base/parallel.h"
#include "base/version.h"
#include "ci/verify/ruling.h"
#include "ci/verify/solutions.h"
#include "fuzz/report/report.h"
#include "fuzz/workers/python.h"

#include <poll.h>
#include <unistd.h>

static const double usual_timeout = 30; /* seconds */

typedef struct progress {
    ug_verifier *verifier;
    const ug_verify_batch *batch;
    json_t *paths, *answers; /* by solution; an answer is null until it has come */
    json_t *kept;            /* by solution, the files that keep those answers */
    json_t *description;
    ug_path folder; /* empty if nothing is kept */
    int count, done, jobs;
} progress;

static bool is_interrupted(const ug_verifier *verifier)
{
    struct pollfd output = {.fd = STDOUT_FILENO}; /* it is ready only if its reader has gone */
    return (verifier->interrupts && *verifier->interrupts) ||
           (verifier->serves && poll(&output, 1, 0) > 0);
}

static bool start_worker(const progress *p, int index, ug_error *error)
{
    const ug_verifier *v = p->verifier;
    ug_child *worker = &p->verifier->workers[index];
    if (worker->pid && !ug_process_ended(worker->pid))
        return true;
    ug_child_end(worker);
    if (!ug_python_start(worker, "ulpgate.verifier", 0, error))
        return false;
    int gpus = UG_MAX(v->gpus, 1);
    ug_path gpu = ug_path_of("cuda:%d", index % gpus);
    const char *device = v->gpus ? gpu.text : v->device;
    ug_frame_send_json(
        worker->socket,
        json_pack("{so? sf sf si si}", "device", device ? ug_json_text(device) : NULL, "memory",
                  v->memory, "host_memory", ug_machine_memory() / p->jobs, "threads",
                  UG_MAX(ug_cores() / p->jobs, 1), "sharers", (p->jobs + gpus - 1) / gpus));
    return true;
}

/* `solution` may be null. */
static json_t *request_for(const progress *p, const json_t *solution)
{
    const ug_verify_batch *b = p->batch;
    int turns = (p->count + p->jobs - 1) / p->jobs;
    return json_pack("{so sI sO* sf sf}", "problem", ug_json_text(b->problem), "seed",
                     (json_int_t)b->seed, "solution", solution, "time", b->time / turns, "timeout",
                     b->timeout > 0 ? b->timeout : usual_timeout);
}

/* A problem that cannot be used is an error, and no solution's result. */
static bool describe_problem(progress *p, ug_error *error)
{
    ug_child *worker = &p->verifier->workers[0];
    ug_frame reply = {0};
    ug_heard heard = UG_HEARD_NOTHING;
    ug_frame_send_json(worker->socket, request_for(p, NULL));
    while (heard == UG_HEARD_NOTHING && !is_interrupted(p->verifier))
        heard = ug_child_listen(worker, 0.1, &reply);
    p->description = json_incref(json_object_get(reply.json, "description"));
    if (heard == UG_HEARD_DEATH)
        ug_child_fail(worker, "the worker", error);
    else if (heard == UG_HEARD_NOTHING)
        ug_error_set(error, UG_CANNOT_RUN, "interrupted");
    else if (!p->description)
        ug_error_set(error, ug_json_integer_at(reply.json, "status"), "%s",
                     ug_json_string_at(reply.json, "error"));
    ug_frame_free(&reply);
    return p->description != NULL;
}

/* ---- Resuming ---- */

/* Each result's file is named for all that it depends on, so that what has been edited runs again.
 * That is read before the solution runs, since it may be edited meanwhile. */
static void name_kept_files(progress *p, const json_t *all)
{
    const ug_verify_batch *b = p->batch;
    if (!b->folder || p->count == 1)
        return;
    json_auto_t *key =
        json_pack("[O so i I f f f ii s]", p->description, UG_VERSION, ug_json_text(b->problem),
                  UG_RULE_VERSION, (json_int_t)b->seed, b->time, b->timeout, p->verifier->memory,
                  b->shard, b->shards, ug_digest_of_helpers(all).text);
    p->folder = ug_path_of("%s/%s", b->folder, ug_json_digest(key).text);
    UG_EACH_ITEM (file, p->paths) {
        const char *path = json_string_value(file);
        size_t size = 0;
        ug_auto_free char *text = ug_file_read(path, UG_LARGEST_SOURCE, &size, UG_UNREAD);
        json_array_append_new(p->kept,
                              json_sprintf("%s/%s%s.json", p->folder.text,
                                           ug_digest_of(path, strlen(path)).text,
                                           ug_digest_of(text ? text : "", text ? size : 0).text));
    }
}

static const char *kept_file(const progress *p, int index)
{
    return json_string_value(json_array_get(p->kept, index));
}

/* Another batch of this problem may have results in the same folder. */
static void forget_kept(const progress *p)
{
    UG_EACH_ITEM (file, p->kept)
        unlink(json_string_value(file));
    if (*p->folder.text && rmdir(p->folder.text) == 0)
        rmdir(p->batch->folder);
}

static void take_answer(progress *p, int index, json_t *answer, bool resumed)
{
    const json_t *result = json_object_get(answer, "result");
    json_array_set_new(p->answers, index, answer);
    if (*p->folder.text && !resumed && !ug_json_flag_at(result, "unchecked"))
        (void)ug_json_save(kept_file(p, index), answer, UG_UNREAD);
    p->done++;
    if (p->batch->show)
        p->batch->show(result, p->done, p->count, resumed);
}

static void resume(progress *p)
{
    for (int i = 0; i < p->count && ug_is_folder(p->folder.text); i++) {
        json_auto_t *answer = ug_json_load(kept_file(p, i), UG_UNREAD);
        if (json_is_object(json_object_get(answer, "result")))
            take_answer(p, i, json_incref(answer), true);
    }
}

/* ---- Sharing out ---- */

static json_t *unanswered(const progress *p, int index, const char *why)
{
    return ug_solution_unjudged(json_string_value(json_array_get(p->paths, index)),
                                ug_json_string_at(p->description, "dtype"), why);
}

static void share_out(progress *p)
{
    ug_child *workers = p->verifier->workers;
    int tasks[UG_MAX_JOBS] = {0}; /* one more than the index of each worker's solution */
    ug_frame reply = {0};
    ug_error error;
    for (int next = 0, w; p->done < p->count && !is_interrupted(p->verifier);) {
        for (w = 0; w < p->jobs; w++) {
            while (next < p->count && !json_is_null(json_array_get(p->answers, next)))
                next++;
            if (tasks[w] || next == p->count)
                continue;
            if (start_worker(p, w, &error)) {
                ug_frame_send_json(workers[w].socket,
                                   request_for(p, json_array_get(p->paths, next)));
                tasks[w] = ++next;
            } else {
                take_answer(p, next, unanswered(p, next, error.message), false);
            }
        }
        ug_heard heard = ug_children_listen(workers, p->jobs, 0.1, &reply, &w);
        /* The signal that interrupts us may have ended the solution too, which is no crash. */
        if (heard == UG_HEARD_NOTHING || is_interrupted(p->verifier))
            continue;
        if (heard == UG_HEARD_DEATH)
            ug_child_fail(&workers[w], "its worker", &error);
        else
            ug_error_set(&error, UG_CANNOT_RUN, "%s", ug_json_string_at(reply.json, "error"));
        bool has_result = heard == UG_HEARD_FRAME && json_object_get(reply.json, "result");
        if (tasks[w])
            take_answer(p, tasks[w] - 1,
                        has_result ? ug_json_pick(reply.json, "result findings")
                                   : unanswered(p, tasks[w] - 1, error.message),
                        false);
        tasks[w] = 0;
    }
    ug_frame_free(&reply);
}

static json_t *write_report(const progress *p, double seconds)
{
    const ug_verify_batch *b = p->batch;
    json_t *report = ug_report_begin(NULL, "verify");
    bool interrupted = p->done < p->count;
    json_object_update(json_object_get(report, "environment"),
                       json_object_get(p->description, "environment"));
    for (int i = 0; i < p->count; i++) {
        json_t *given = json_array_get(p->answers, i);
        json_auto_t *answer =
            json_is_null(given) ? unanswered(p, i, "interrupted") : json_incref(given);
        json_array_append(json_object_get(report, "results"), json_object_get(answer, "result"));
        json_array_extend(json_object_get(report, "findings"), json_object_get(answer, "findings"));
    }
    if (interrupted)
        ug_report_fall_short(report, "interrupted; the same command goes on from here");
    json_object_update_new(
        report, json_pack("{sO sI so* sb so}", "problem", json_object_get(p->description, "name"),
                          "seed", (json_int_t)b->seed, "shard",
                          b->shards > 1 ? json_pack("[ii]", b->shard + 1, b->shards) : NULL,
                          "interrupted", interrupted, "seconds", ug_json_figure(seconds)));
    json_object_update_new(report, json_pack("{so so*}", "problem_path", ug_json_text(b->problem),
                                             "time", b->time > 0 ? json_real(b->time) : NULL));
    return report;
}

json_t *ug_verify(ug_verifier *verifier, const ug_verify_batch *batch, ug_error *error)
{
    double started = ug_now();
    json_auto_t *all =
        ug_find_solutions(batch->problem, batch->solutions, batch->n_solutions, error);
    json_auto_t *paths = json_array(), *answers = json_array(), *kept = json_array();
    for (size_t i = batch->shard; i < json_array_size(all); i += UG_MAX(batch->shards, 1)) {
        json_array_append(paths, json_array_get(all, i));
        json_array_append_new(answers, json_null());
    }
    progress p = {verifier, batch, paths, answers, kept, .count = (int)json_array_size(paths)};
    p.jobs = UG_MIN(verifier->jobs, p.count);
    bool ok = all && (p.count || ug_fail(error, UG_BAD_INPUT,
                                         "--shard %d/%d has no solution: there are only %zu",
                                         batch->shard + 1, batch->shards, json_array_size(all)));
    for (int w = 0; ok && w < p.jobs; w++)
        ok = start_worker(&p, w, error);
    if (!ok || !describe_problem(&p, error))
        return NULL;
    name_kept_files(&p, all);
    resume(&p);
    share_out(&p);
    if (p.done == p.count)
        forget_kept(&p);
    json_t *report = write_report(&p, ug_now() - started);
    json_decref(p.description);
    return report;
}

void ug_verifier_end(ug_verifier *verifier)
{
    for (int w = 0; w < UG_MAX_JOBS; w++)
        ug_child_end(&verifier->workers[w]);
}
