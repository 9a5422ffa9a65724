/* Both ends of the job that `converge hf:MODEL` gives the fork server. */
#include "ci/converge/hf/hf.h"

#include "base/json_lists.h"
#include "base/parallel.h"
#include "base/process.h"
#include "ci/converge/hf/supervisor.h"

#include <math.h>
#include <string.h>

enum { PREFIX = sizeof "hf:" - 1 };

/* A path is checked here, so that a slip in one costs no start of Python. */
static bool check_model(const char *model, ug_error *error)
{
    const char *name = model + PREFIX;
    if (!*name)
        return ug_fail(error, UG_BAD_INPUT,
                       "\"hf:\" needs a model_type or a path after it, as in hf:llama");
    ug_path path = ug_path_of(ug_is_folder(name) ? "%s/config.json" : "%s", name);
    if (!strchr(name, '/') && !ug_ends_with(name, ".json") && !ug_is_file(path.text))
        return true;
    if (!ug_is_file(path.text))
        return ug_fail(error, UG_BAD_INPUT,
                       "%s: there is no file %s. Nothing is downloaded: name a model_type, such as "
                       "hf:llama, or a config.json or its folder",
                       model, path.text);
    const char *type;
    json_auto_t *config = ug_json_load(path.text, error);
    return config && (ug_json_read_string(json_object_get(config, "model_type"), "model_type",
                                          &type, error) ||
                      ug_fail_at(error, "%s", path.text));
}

static json_t *describe_job(const ug_convergence *c)
{
    json_t *models = json_array();
    for (int i = 0; i < c->n_models; i++)
        json_array_append_new(models, ug_json_text(c->models[i]));
    return json_pack("{so so si si sb so}", "device", ug_json_text(c->pool.target.device), "models",
                     models, "dtypes", (int)c->dtypes, "variants", (int)c->variants, "jobs_named",
                     c->jobs_named, "findings", ug_json_text(c->findings));
}

/* Until the fork server has finished, or Ctrl-C. */
static bool gather(ug_child *server, const ug_convergence *c, json_t *report, ug_frame *message,
                   ug_error *error)
{
    json_t *environment = json_object_get(report, "environment");
    int ended = 0, runs = 0;
    while (ug_server_listen(server, c, "Python", message, error)) {
        if (ug_frame_is(message, "end"))
            return true;
        if (ug_frame_is(message, "refusal"))
            return ug_fail(error, UG_CANNOT_RUN, "target %s: %s", c->pool.target.name,
                           ug_json_string_at(message->json, "reason"));
        if (ug_frame_is(message, "environment")) {
            json_object_set_new(environment, "target", ug_json_text(c->pool.target.name));
            json_object_update(environment, json_object_get(message->json, "environment"));
            runs = (int)ug_json_integer_at(message->json, "runs");
        } else if (ug_frame_is(message, "step")) {
            c->show_step(message->json);
        } else {
            c->show(json_object_get(message->json, "result"), ++ended, runs);
            ug_report_add_model(report, c, json_incref(message->json));
        }
    }
    return ug_convergence_interrupted(c);
}

/* Models finish in any order, and a report is to be the same on a rerun. */
static void sort_by_model(json_t *list, const char *key, const ug_convergence *c)
{
    for (int m = 0; m < c->n_models; m++) {
        for (size_t i = 0, left = json_array_size(list); i < left;) {
            if (ug_json_is(json_array_get(list, i), key, c->models[m])) {
                json_array_append(list, json_array_get(list, i));
                json_array_remove(list, i);
                left--;
            } else {
                i++;
            }
        }
    }
}

bool ug_converge_hf(const ug_convergence *convergence, json_t *report, ug_error *error)
{
    if (!convergence->pool.target.python)
        return ug_fail(error, UG_BAD_INPUT,
                       "%s needs a patch, which target %s cannot have: use liger or a .py file "
                       "with an @ulpgate.patch, or name a native model, such as mini_llama3",
                       convergence->models[0], convergence->pool.target.name);
    for (int i = 0; i < convergence->n_models; i++)
        if (!check_model(convergence->models[i], error))
            return false;
    ug_child server;
    if (!ug_server_start(&server, convergence, describe_job(convergence), error))
        return false;
    ug_frame message = {0};
    bool ok = gather(&server, convergence, report, &message, error);
    ug_child_end(&server);
    ug_frame_free(&message);
    sort_by_model(json_object_get(report, "results"), "name", convergence);
    sort_by_model(json_object_get(report, "findings"), "model", convergence);
    return ok;
}

/* ---- In the fork server, which itself never loads the target ---- */

static bool ask_target(ug_hf_job *job, ug_frame *answer, ug_error *error)
{
    ug_child child;
    json_t *task = json_pack("{ss sO}", "role", "candidate", "target",
                             json_object_get(job->server->job, "target"));
    if (!ug_server_fork(job->server, &child, task, error))
        return false;
    ug_heard heard;
    do
        heard = ug_child_listen(&child, UG_LONGEST_START, answer);
    while (heard == UG_HEARD_FRAME && ug_frame_is(answer, "compiling"));
    if (heard == UG_HEARD_DEATH)
        return ug_child_fail(&child, "loading it", error);
    ug_child_end(&child);
    if (heard == UG_HEARD_NOTHING)
        return ug_fail(error, UG_CANNOT_RUN, "loading it took too long");
    if (!ug_frame_is(answer, "target"))
        return ug_fail(error, UG_CANNOT_RUN, "%s", ug_json_string_at(answer->json, "reason"));
    job->target = answer->json;
    return ug_ops_prepare(error) && ug_ops_add(json_object_get(job->target, "definitions"), error);
}

static void introduce_target(ug_hf_job *job)
{
    const char *accelerator = ug_json_string_at(job->target, "device");
    job->size = ug_json_string_at(job->server->job, "size");
    if (!*job->size)
        job->size = *accelerator ? "full" : "small";
    json_t *environment =
        json_pack("{sO so}", "target_version", json_object_get(job->target, "version"), "device",
                  ug_json_text(*accelerator ? accelerator : ug_processor_name()));
    json_object_update_missing(environment, json_object_get(job->target, "environment"));
    ug_frame_send_json(UG_PARENT_SOCKET,
                       json_pack("{ss so si}", "kind", "environment", "environment", environment,
                                 "runs", ug_hf_count_runs(job)));
}

/* A run's two processes take turns, and its GPU mostly waits for them, so each core can have one.
 */
static void fit_jobs_to_gpu(const ug_hf_job *job)
{
    const double on_gpu = 3e9, on_host = 4e9; /* bytes for a run */
    double free_memory = ug_json_number_at(job->target, "free_memory");
    if (!free_memory || ug_json_flag_at(job->server->job, "jobs_named"))
        return;
    double fitting = fmin(free_memory / on_gpu, ug_machine_memory() / on_host);
    json_integer_set(json_object_get(job->server->job, "jobs"), (int)fmin(ug_cores(), fitting));
}

bool ug_hf_server(const ug_server *server, ug_error *error)
{
    ug_frame target = {0};
    ug_hf_job job = {.server = server};
    bool ready = ask_target(&job, &target, error);
    if (ready) {
        introduce_target(&job);
        fit_jobs_to_gpu(&job);
        int models = (int)json_array_size(json_object_get(server->job, "models"));
        ug_server_share_out(server,
                            &(ug_server_work){models, ug_hf_supervise, ug_hf_give_up, &job});
    }
    ug_frame_free(&target);
    return ready;
}
