/* Answers the supervisor. A worker ends by being killed, or when the supervisor has gone; never by
 * returning, so that a target's clean-up cannot hang or crash a finished run. */
#include "fuzz/workers/serve.h"

#include "base/forks.h"
#include "fuzz/trial/evidence.h"
#include "fuzz/trial/tensors.h"
#include "fuzz/workers/precision.h"

#include <fcntl.h>
#include <unistd.h>

static ug_worker *self;
static ug_open_function *open_target;
static ug_job *do_job;
static pid_t (*fork_with)(void);

static void send(ug_message_kind kind, json_t *json)
{
    self->message.kind = kind;
    if (!ug_message_send(UG_WORKER_SOCKET, &self->message, json))
        _exit(0);
    json_decref(json);
}

static void refuse(const ug_error *error)
{
    self->message.error = *error;
    send(UG_REFUSED, NULL);
}

static void serve_trial(void)
{
    ug_message *message = &self->message;
    ug_error error;
    const ug_plan *plan = ug_op_plan(message->c.op, message->c.options, &error);
    if (!plan) {
        refuse(&error);
        return;
    }
    ug_trial_context *context = &self->context;
    context->hasty = message->hasty;
    self->services->break_at = message->break_at;
    self->services->patience = message->patience;
    self->services->compiles = message->frugal ? UG_COMPILES_NONE : UG_COMPILES_ALL;
    ug_worker_try(self, &message->c, plan, message->repeat, message->timeout);
    if (message->measure)
        ug_context_measure(context, &message->c, plan, &message->outcome);
    ug_problem problem = ug_case_problem(&message->c, plan, context->values.tensors);
    /* The evidence is of this run, which no setting has been blamed for yet. */
    ug_failure about = message->failure;
    about.cause = ug_failure_is_of_setting(&about) ? 0 : about.cause;
    json_t *evidence = UG_ANY_IN(about.ports) && ug_context_bring_home(context, &message->c, plan,
                                                                       &message->outcome, &error)
                           ? ug_gather_evidence(&context->oracle, &problem, context->caller.results,
                                                &message->outcome, &about)
                           : NULL;
    if (!message->once)
        ug_blame_precision(self, &message->c, plan, message->timeout);
    context->hasty = false;
    send(UG_TRIED, evidence);
}

static void serve_reproducer(const json_t *heading)
{
    const ug_case *c = &self->message.c;
    const ug_reproducing *request = &self->message.reproducing;
    char message[UG_MESSAGE_SIZE] = "";
    ug_error error;
    json_auto_t *tensors =
        ug_write_tensors(request->folder.text, &self->context, c, &self->caps.ops[c->op],
                         request->dtypes, heading, &error);
    const ug_target *target = &self->target.target;
    if (tensors && target->write_reproducer &&
        target->write_reproducer(ug_op_at(c->op)->name, request->folder.text, message) == UG_DONE) {
        send(UG_WRITTEN, ug_json_text(message));
        return;
    }
    if (tensors)
        ug_error_set(&error, UG_CANNOT_RUN, "%s", message);
    refuse(&error);
}

static void serve_job(const json_t *order)
{
    ug_error error;
    self->slot->in_trial = true;
    json_t *answer = do_job(self, order, &error);
    self->slot->in_trial = false;
    send(UG_JOB_DONE, answer ? answer : json_pack("{so}", "error", ug_json_text(error.message)));
}

static json_t *describe_target(void)
{
    const ug_target *target = &self->target.target;
    json_t *json =
        json_pack("{so so? so}", "target", ug_json_text(self->shared->target.name),
                  "target_version", target->version ? ug_json_text(target->version) : NULL,
                  "device", ug_json_text(self->target.device.name));
    json_object_set_new(json, "oracles", ug_json_text(ug_oracles_available()));
    for (const char *const *pair = target->environment; pair && pair[0] && pair[1]; pair += 2)
        if (!json_object_get(json, pair[0]))
            json_object_set_new(json, pair[0], ug_json_text(pair[1]));
    return json;
}

static bool is_forkable(void)
{
    return fork_with && ug_forks_would_be_sound(UG_WORKER_SHARED, 1);
}

static void serve_forks(void)
{
    send(UG_FORKING, NULL);
    ug_forks_serve(UG_WORKER_SOCKET, fork_with);
}

void ug_worker_pause(void)
{
    if (!self || !self->message.may_pause || !is_forkable())
        return;
    self->message.may_pause = false;
    serve_forks();
}

static void serve_opening(const json_t *ops)
{
    ug_error error;
    if (!ug_worker_open(open_target, ops, &error)) {
        refuse(&error);
        _exit(UG_CANNOT_RUN);
    }
    self->message.may_pause = false;
    bool has_device = self->target.device.allocate != NULL;
    self->message.opened =
        (ug_opened){.forkable = !has_device && is_forkable(),
                    .has_device = has_device,
                    .device_memory = ug_oracles_gpu() ? (double)ug_oracles_gpu()->free_memory : 0};
    send(UG_READY, json_pack("{soso}", "environment", describe_target(), "ops", ug_ops_added()));
}

static void serve(void)
{
    for (json_t *json; ug_message_receive(UG_WORKER_SOCKET, &self->message, &json);
         json_decref(json)) {
        if (self->message.kind == UG_HELLO) {
            serve_opening(json);
            continue;
        }
        if (self->message.kind == UG_BE_FORKED) {
            serve_forks();
            continue;
        }
        ug_worker_take_slot(self->message.slot);
        if (self->message.kind == UG_FUZZ)
            return;
        if (self->message.kind == UG_TRY)
            serve_trial();
        else if (self->message.kind == UG_JOB)
            serve_job(json);
        else
            serve_reproducer(json);
    }
    _exit(0);
}

void ug_worker_report(ug_message_kind kind)
{
    send(kind, NULL);
    serve();
}

void ug_worker_sample(const ug_case *c, bool made_up)
{
    ug_case_copy(&self->message.c, c);
    self->message.made_up = made_up;
    send(UG_SAMPLED, NULL);
    self->message.made_up = false;
}

void ug_worker_forks_with(pid_t (*hook)(void))
{
    fork_with = hook;
}

ug_worker *ug_worker_serve(ug_open_function *open, ug_job *job)
{
    self = ug_this_worker();
    open_target = open;
    do_job = job;
    fcntl(UG_WORKER_SOCKET, F_SETFD, FD_CLOEXEC);
    fcntl(UG_WORKER_SHARED, F_SETFD, FD_CLOEXEC);
    serve();
    return self;
}
