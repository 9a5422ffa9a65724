/* From jobs to an executor's tasks, and from their files back to jobs. A task is one job; or, where
 * there is more to replay or confirm than can run at once, one of several takers from a queue. */
#include "ci/runner/session.h"

#include "base/macros.h"
#include "base/process.h"
#include "ci/runner/jobs/job.h"

#include <stdlib.h>
#include <unistd.h>

/* What a task points to. */
typedef struct backing {
    json_t *jobs; /* that it may do */
    json_t *words;
    const char **pointers;
    ug_path result, log;
    char name[256];
} backing;

typedef struct stage {
    ug_session *session;
    ug_batch batch;
    const json_t *jobs;
    backing *backings; /* of the tasks, in their order */
    int done, count, takers;
} stage;

/* In MiB. It is the same on every machine that has that much, so that the same cases run. */
static int memory_for_a_case(const ug_session *s)
{
    const double usual = 2048, least = 512;
    double share = ug_machine_memory() / 0x1p20 / 2 / s->slots;
    bool here = s->options->executor == ug_execute_locally;
    return (int)(here ? UG_MAX(UG_MIN(share, usual), least) : usual);
}

json_t *ug_session_add(ug_session *s, json_t *jobs, ug_lane *lane, const char *kind,
                       const char *name, bool of_base)
{
    const json_t *devices = lane->runner->devices;
    json_t *spec = json_pack("{ss}", "job", kind);
    json_object_update(spec, lane->place);
    json_object_update_new(
        spec,
        json_pack("{ss* so* ss si so* sO*}", "name", name, "base", of_base ? json_true() : NULL,
                  "argument", ug_lane_target(lane, of_base)->target, "memory", memory_for_a_case(s),
                  "timeout",
                  s->config->call_timeout > 0 ? json_real(s->config->call_timeout) : NULL, "device",
                  json_array_get(devices, lane->dealt % UG_MAX(json_array_size(devices), 1))));
    ug_auto_text only = {0};
    /* An op that does not load must not be the only one, or its target would not. */
    const json_t *caps = name ? ug_json_at(lane->prepared[of_base], "ops", name) : NULL;
    if (caps && strcmp(kind, "model") != 0 && !ug_json_flag_at(caps, "unloaded"))
        ug_text_add(&only, " %s", name);
    UG_EACH_ITEM (op, only.length ? NULL : lane->target->ops)
        ug_text_add(&only, " %s", json_string_value(op));
    if (only.length)
        json_object_set_new(spec, "only", ug_json_text(ug_text_get(&only)));
    /* With no GPU named, they take turns. */
    bool any_gpu = !json_object_get(spec, "device") || ug_json_is(spec, "device", "cuda");
    if (any_gpu && json_array_size(s->gpus) > 1 &&
        !json_object_get(lane->runner->environment, "CUDA_VISIBLE_DEVICES"))
        json_object_set(spec, "gpu",
                        json_array_get(s->gpus, json_array_size(jobs) % json_array_size(s->gpus)));
    if (!of_base && (strcmp(kind, "replay") == 0 || strcmp(kind, "fuzz") == 0))
        json_object_set_new(spec, "history", json_string_nocheck(ug_session_history(s).text));
    lane->dealt++;
    if (lane->prepared[of_base]) {
        ug_digest digest = ug_json_digest(lane->prepared[of_base]);
        json_object_set_new(spec, "prepared", json_string(digest.text));
    }
    json_array_append_new(jobs, json_pack("{si so}", "lane", (int)(lane - s->lanes), "spec", spec));
    return spec;
}

static const char *result_of(const json_t *job)
{
    return ug_json_string_at(job, "result");
}

static bool has_ended(const json_t *job)
{
    return json_object_get(job, "output") || json_object_get(job, "failure");
}

/* Gives the job its output if there is one, and its failure if that fell short. */
static void read_result(json_t *job)
{
    ug_error error;
    json_t *output = ug_json_load(result_of(job), &error);
    const char *failure = !output ? error.message : ug_json_string_at(output, "incomplete");
    if (ug_json_flag_at(output, "interrupted"))
        failure = "it was interrupted";
    /* That the target declines or lacks something is in its results, and for the gate to judge. */
    bool skipped = json_array_size(json_object_get(output, "results")) &&
                   (ug_json_flag_at(output, "unchecked") || strstr(failure, "no case ") == failure);
    if (*failure && !skipped)
        json_object_set_new(job, "failure", ug_json_text(failure));
    if (output)
        json_object_set_new(job, "output", output);
}

static void name_job(char *to, size_t size, const json_t *job)
{
    const json_t *spec = json_object_get(job, "spec");
    ug_auto_text text = {0};
    ug_text_add(&text, "%s%s ", json_object_get(spec, "base") ? "base: " : "",
                ug_json_string_at(spec, "job"));
    ug_text_add_list(&text, json_object_get(spec, "name") ? NULL : json_object_get(spec, "ops"), 3);
    ug_text_add(&text, "%s", ug_ends_with(ug_text_get(&text), " ") ? "" : " of ");
    ug_name_place(&text, spec);
    ug_format(to, size, "%s", ug_text_get(&text));
}

static void show(const stage *g, ug_job_progress progress)
{
    progress.done = g->done;
    progress.count = g->count;
    progress.seconds = ug_now() - g->session->started;
    if (g->session->options->show)
        g->session->options->show(&progress);
}

static void announce(stage *g, const json_t *job)
{
    char name[256];
    name_job(name, sizeof name, job);
    g->done++;
    show(g, (ug_job_progress){.name = name,
                              .failure = json_string_value(json_object_get(job, "failure")),
                              .resumed = json_object_get(job, "resumed")});
}

static void ended(const ug_task *task, void *context)
{
    stage *g = context;
    const backing *b = &g->backings[task - g->batch.tasks];
    UG_EACH_ITEM (job, b->jobs) {
        if (has_ended(job))
            continue;
        if (ug_is_file(result_of(job))) {
            read_result(job);
        } else if (json_array_size(b->jobs) == 1 ||
                   ug_job_is_claimed_by(result_of(job), task->result)) {
            ug_text text = {0};
            ug_text_add(&text, "%s; its output is in %s",
                        *task->failure ? task->failure : "it left no result", task->log);
            json_object_set_new(job, "failure", ug_json_take_text(&text));
        }
        if (has_ended(job))
            announce(g, job);
    }
}

/* A taker's jobs end long before it does. */
static void tick(void *context)
{
    stage *g = context;
    UG_EACH_ITEM (job, g->jobs) {
        if (has_ended(job) || !ug_is_file(result_of(job)))
            continue;
        read_result(job);
        announce(g, job);
    }
}

static void waits(const ug_runner_config *runner, const char *reason, void *context)
{
    char name[320];
    UG_FORMAT(name, "%s waits for Slurm: %s", runner->label, reason);
    show(context, (ug_job_progress){.name = name});
}

/* Takes what an earlier run has left, or else writes the job out. A target is always prepared. */
static bool resume_or_write(stage *g, json_t *job, ug_error *error)
{
    const json_t *spec = json_object_get(job, "spec");
    json_auto_t *lasting = json_copy((json_t *)spec);
    json_object_del(lasting, "seconds"); /* which depend on how the run has gone so far */
    ug_digest digest = ug_json_digest(lasting);
    ug_path result = ug_path_of("%s/%s-%.12s.out", g->session->work.text,
                                ug_json_string_at(spec, "job"), digest.text);
    ug_path file = ug_path_of("%s.job", result.text), claim = ug_job_claim_path(result.text);
    json_object_set_new(job, "result", json_string_nocheck(result.text));
    if (!ug_json_is(spec, "job", "prepare"))
        read_result(job);
    if (json_object_get(job, "output") && !json_object_get(job, "failure")) {
        json_object_set_new(job, "resumed", json_true());
        announce(g, job);
        return true;
    }
    json_object_del(job, "output");
    json_object_del(job, "failure");
    unlink(result.text);
    unlink(claim.text);
    return ug_json_save(file.text, spec, error);
}

/* Seconds. */
static double limit_of(const ug_session *s, const json_t *job)
{
    return s->config->job_timeout + json_number_value(ug_json_at(job, "spec", "seconds"));
}

/* It has the device and the environment of `job`. */
static bool write_queue(stage *g, backing *b, const json_t *job, const char *file, ug_error *error)
{
    json_auto_t *queue =
        ug_json_pick(json_object_get(job, "spec"), "target argument device memory timeout history");
    ug_auto_text only = {0};
    bool needs_all = false;
    json_object_update_new(queue,
                           json_pack("{so sf s[]}", "taker", json_string_nocheck(b->result.text),
                                     "limit", limit_of(g->session, job), "queue"));
    UG_EACH_ITEM (queued, b->jobs) {
        json_array_append(json_object_get(queue, "queue"), json_object_get(queued, "result"));
        ug_text_add(&only, "%s", ug_json_string_at(json_object_get(queued, "spec"), "only"));
        needs_all |= !ug_json_at(queued, "spec", "only");
    }
    json_object_set_new(queue, "only", needs_all ? NULL : ug_json_text(ug_text_get(&only)));
    return ug_json_save(file, queue, error);
}

/* With no `queue`, of that job alone. */
static bool add_task(stage *g, json_t *job, json_t *queue, ug_error *error)
{
    const ug_session *s = g->session;
    backing *b = &g->backings[g->batch.count];
    ug_task *task = &g->batch.tasks[g->batch.count++];
    *b = (backing){.jobs = queue ? json_incref(queue) : json_pack("[O]", job),
                   .result = queue ? ug_path_of("%s/queue-%d.out", s->work.text, ++g->takers)
                                   : ug_path_of("%s", result_of(job))};
    ug_path file = ug_path_of("%s.job", b->result.text);
    b->log = ug_path_of("%s.log", b->result.text);
    b->words = ug_task_words(s, job, file.text, b->result.text);
    name_job(b->name, sizeof b->name, job);
    unlink(b->result.text);
    if (!(b->pointers = calloc(json_array_size(b->words) + 1, sizeof *b->pointers)))
        return ug_fail_memory(error);
    /* A taker holds each job to its own limit. */
    int turns = queue ? g->count / s->slots + 2 : 1;
    *task = (ug_task){.name = b->name,
                      .arguments = b->pointers,
                      .folder = s->folders[ug_json_at(job, "spec", "base") != NULL].text,
                      .result = b->result.text,
                      .log = b->log.text,
                      .time_limit = turns * limit_of(s, job),
                      .runner = ug_job_lane(s, job)->runner};
    UG_EACH_ITEM (word, b->words) {
        b->pointers[word_at] = json_string_value(word);
        task->environment = json_is_null(word) ? b->pointers + word_at + 1 : task->environment;
    }
    return !queue || write_queue(g, b, job, file.text, error);
}

static bool may_be_queued(const json_t *job)
{
    const json_t *spec = json_object_get(job, "spec");
    return ug_json_is(spec, "job", "replay") || ug_json_is(spec, "job", "confirm");
}

/* Each side of a lane has a queue. They take turns at the slots, so that all begin at once. */
static bool add_tasks(stage *g, const json_t *jobs, bool may_queue, ug_error *error)
{
    const ug_session *s = g->session;
    json_auto_t *queues = json_array();
    for (int i = 0; i < 2 * s->n_lanes; i++)
        json_array_append_new(queues, json_array());
    bool ok = true;
    int count = 0;
    UG_EACH_ITEM (job, jobs) {
        if (has_ended(job))
            continue;
        size_t queue = 2 * (ug_job_lane(s, job) - s->lanes) + !!ug_json_at(job, "spec", "base");
        if (may_be_queued(job))
            count += json_array_append(json_array_get(queues, queue), job) == 0;
        else
            ok = ok && add_task(g, job, NULL, error);
    }
    bool queued = may_queue && count > s->slots;
    for (int turn = 0; turn < (queued ? s->slots : count); turn++)
        UG_EACH_ITEM (queue, queues)
            if (json_array_get(queue, turn))
                ok = ok && add_task(g, json_array_get(queue, turn), queued ? queue : NULL, error);
    return ok;
}

static bool run_batch(stage *g, const json_t *jobs, bool may_queue, ug_error *error)
{
    bool ok = add_tasks(g, jobs, may_queue, error);
    g->batch.slots = UG_MIN(g->session->slots, g->batch.count);
    ok = ok && (!g->batch.count || g->session->options->executor(&g->batch, error));
    for (; g->batch.count; g->batch.count--) {
        backing *b = &g->backings[g->batch.count - 1];
        json_decref(b->jobs);
        json_decref(b->words);
        free(b->pointers);
    }
    return ok;
}

static void list_in_report(ug_session *s, const json_t *job)
{
    json_t *entry =
        ug_json_pick(json_object_get(job, "spec"), "job target runner name ops dtype base");
    json_object_update_new(entry, ug_json_pick(job, "failure resumed"));
    static const char *const counts[] = {"corpus_left", "samples_left"};
    for (int i = 0; i < UG_COUNT(counts); i++)
        if (ug_json_integer_at(json_object_get(job, "output"), counts[i]))
            json_object_update_new(entry, ug_json_pick(json_object_get(job, "output"), counts[i]));
    json_array_append_new(json_object_get(s->report, "jobs"), entry);
}

bool ug_session_run(ug_session *s, json_t *jobs, ug_error *error)
{
    size_t count = json_array_size(jobs);
    stage g = {.session = s,
               .batch = {.tasks = calloc(count + 1, sizeof(ug_task)),
                         .folder = s->work.text,
                         .interrupts = s->options->interrupts,
                         .ended = ended,
                         .tick = tick,
                         .waits = waits,
                         .context = &g},
               .jobs = jobs,
               .backings = calloc(count + 1, sizeof(backing)),
               .count = (int)count};
    bool ok = (g.batch.tasks && g.backings) || ug_fail_memory(error);
    UG_EACH_ITEM (job, jobs)
        ok = ok && resume_or_write(&g, job, error);
    /* If every taker has died, what is left of their queue runs job by job. */
    ok = ok && run_batch(&g, jobs, true, error) && run_batch(&g, jobs, false, error);
    UG_EACH_ITEM (job, jobs)
        list_in_report(s, job);
    free(g.batch.tasks);
    free(g.backings);
    return ok;
}
