/* Both ends of the channel to the fork server. */
#include "ci/converge/server/server.h"

#include "fuzz/workers/python.h"

bool ug_server_start(ug_child *server, const ug_convergence *c, json_t *job, ug_error *error)
{
    const ug_target_spec *target = &c->pool.target;
    json_object_update_missing_new(
        job, json_pack("{so? sI ss* sf si}", "target",
                       target->python ? ug_json_text(target->argument.text) : NULL, "seed",
                       (json_int_t)c->seed, "size", ug_model_size_names[c->size], "timeout",
                       c->pool.timeout, "jobs", c->pool.jobs));
    bool started = ug_python_start(server, "ulpgate.converge", 0, error);
    if (started)
        ug_frame_send(server->socket, &(ug_frame){.json = job});
    json_decref(job);
    return started;
}

bool ug_server_listen(ug_child *server, const ug_convergence *c, const char *who, ug_frame *frame,
                      ug_error *error)
{
    while (!ug_convergence_interrupted(c)) {
        ug_heard heard = ug_child_listen(server, 0.05, frame);
        if (heard != UG_HEARD_NOTHING)
            return heard == UG_HEARD_FRAME || ug_child_fail(server, who, error);
    }
    return ug_fail(error, UG_CANNOT_RUN, "interrupted");
}

bool ug_server_fork(const ug_server *server, ug_child *child, json_t *task, ug_error *error)
{
    ug_auto_free char *text = json_dumps(task, 0);
    json_decref(task);
    return text ? ug_child_fork(child, server->fork, server->serve, text, error)
                : ug_fail_memory(error);
}

typedef struct share {
    const ug_server_work *work;
    int index, sent;
} share;

static void supervise(int socket, const void *context)
{
    const share *s = context;
    s->work->supervise(socket, s->work->context, s->index);
}

void ug_server_share_out(const ug_server *server, const ug_server_work *work)
{
    ug_child children[UG_MAX_JOBS] = {0};
    share shares[UG_MAX_JOBS] = {0};
    ug_frame frame = {0};
    ug_error error;
    int jobs = UG_MIN(UG_MAX((int)ug_json_number_at(server->job, "jobs"), 1), UG_MAX_JOBS);
    for (int next = 0, busy = 0, i; busy || next < work->count;) {
        for (i = 0; i < jobs && next < work->count; i++) {
            if (children[i].pid)
                continue;
            shares[i] = (share){work, next++, 0};
            if (ug_child_fork(&children[i], server->fork, supervise, &shares[i], &error))
                busy++;
            else
                work->ended(work->context, shares[i].index, 0, &error);
        }
        ug_heard heard = ug_children_listen(children, jobs, busy ? 1 : 0, &frame, &i);
        if (heard == UG_HEARD_FRAME) {
            ug_frame_send(UG_PARENT_SOCKET, &frame);
            shares[i].sent += !ug_frame_is(&frame, "step");
        } else if (heard == UG_HEARD_DEATH) {
            ug_child_fail(&children[i], "the process that judges it", &error);
            work->ended(work->context, shares[i].index, shares[i].sent, &error);
            busy--;
        }
    }
    ug_frame_free(&frame);
}
