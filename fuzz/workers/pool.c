/* Starting, watching and replacing workers. */
#include "fuzz/workers/pool.h"

#include "fuzz/workers/python.h"
#include "oracle/gpu/choice.h"

#include <poll.h>
#include <stdlib.h>
#include <unistd.h>

/* In seconds. A Python target's first call also loads libraries and starts the device. */
static const double tick_interval = 0.1, grace_after_interrupt = 3;
static const double library_timeout = 10, python_timeout = 30;

bool ug_pool_interrupted(const ug_pool *pool)
{
    return pool->options.interrupts && *pool->options.interrupts;
}

double ug_pool_memory_limit(const ug_pool_options *options)
{
    return options->memory_limit > 0 ? options->memory_limit
                                     : ug_machine_memory() / 2 / options->jobs;
}

static bool launch(ug_pool *pool, int slot, ug_error *error)
{
    ug_child *process = &pool->processes[slot];
    ug_worker_slot *place = &pool->shared->slots[slot];
    pool->called[slot] = UG_NONE;
    place->generation++;
    place->in_trial = false;
    place->compiling = false;
    place->loading = 0;
    place->deadline = 0;

    const char *const in_c[] = {pool->options.program, "worker", NULL};
    const char *const environment[] = {"OPENBLAS_NUM_THREADS", "1", NULL};
    ug_child_program program = {in_c, environment, .file = pool->shared_file};
    if (!(pool->options.target.python
              ? ug_python_start(process, "ulpgate.target.worker", program.file, error)
              : ug_child_start(process, &program, error)))
        return false;
    json_t *ops = ug_ops_added();
    pool->message.kind = UG_HELLO;
    pool->message.made_up = false;
    pool->message.slot = slot;
    ug_message_send(process->socket, &pool->message, ops); /* if it has died, waiting will tell */
    json_decref(ops);
    return true;
}

/* Makes up the message that a dead or silent worker could not send. */
static void write_obituary(ug_pool *pool, int slot, bool hung)
{
    const ug_worker_slot *place = &pool->shared->slots[slot];
    ug_message *message = &pool->message;
    ug_exit ending = ug_child_describe_exit(&pool->processes[slot], !hung);
    const char *how = ending.how, *words = ending.words;
    /* A job's scheduler signals all of its processes, and that is no fault of the kernel's. */
    if (!hung && ug_pool_interrupted(pool)) {
        message->kind = UG_REFUSED;
        ug_error_set(&message->error, UG_CANNOT_RUN, "interrupted");
        return;
    }
    message->made_up = true;
    if (!place->in_trial) {
        message->kind = UG_REFUSED;
        ug_error_set(&message->error, UG_CANNOT_RUN, "its worker ended with %s%s%s", how,
                     *words ? ", after printing:\n" : "", words);
        return;
    }
    message->kind = UG_FOUND;
    ug_case_copy(&message->c, &place->current);
    ug_outcome_clear(&message->outcome);
    if (hung) {
        ug_outcome_add(&message->outcome, UG_HANG, 0, "the kernel did not return in time");
        return;
    }
    ug_outcome_add(&message->outcome, UG_CRASH, 0, "the process ended with %s%s%s%s", how,
                   place->deadline != 0 ? "" : " after the kernel had returned", *words ? "\n" : "",
                   words);
    ug_outcome_blame(&message->outcome, how);
}

static void tick(ug_pool *pool)
{
    if (ug_now() - pool->ticked < tick_interval)
        return;
    pool->ticked = ug_now();
    for (int slot = 0; slot < pool->options.jobs; slot++)
        ug_child_trim_output(&pool->processes[slot]);
    if (pool->options.tick)
        pool->options.tick(pool->options.context);
}

/* One shape can take minutes to compile, and --time is not to wait for a case not yet begun. */
static bool is_compiling_in_vain(const ug_shared *shared, int slot)
{
    const ug_worker_slot *place = &shared->slots[slot];
    bool timed = shared->started > 0 && !shared->search.runs && !shared->search.merge;
    return timed && place->compiling && !place->n_pending && !shared->shrinking &&
           shared->runs_begun > 1 && ug_shared_is_spent(shared);
}

/* Whether the slot has a message now, real or made up. */
static bool check(ug_pool *pool, int slot, bool readable, json_t **json)
{
    const ug_child *process = &pool->processes[slot];
    double deadline = pool->shared->slots[slot].deadline;
    if (readable && ug_message_receive(process->socket, &pool->message, json)) {
        bool has_outcome = pool->message.kind == UG_TRIED || pool->message.kind == UG_FOUND;
        if (has_outcome && ug_outcome_has(&pool->message.outcome, UG_CRASH))
            ug_pool_dismiss(pool, slot); /* its device is lost */
        return true;
    }
    if (!readable && is_compiling_in_vain(pool->shared, slot)) {
        ug_pool_dismiss(pool, slot);
        pool->message.kind = UG_FINISHED;
        return true;
    }
    bool dead = readable || ug_process_ended(process->pid);
    if (!dead && !(deadline != 0 && ug_now() > deadline))
        return false;
    struct pollfd late = {process->socket, POLLIN, 0};
    if (!readable && poll(&late, 1, 0) > 0)
        return false;
    write_obituary(pool, slot, !dead);
    return true;
}

static int wait_until(ug_pool *pool, uint64_t slots, double limit, json_t **json, ug_error *error)
{
    if (json)
        *json = NULL;
    for (double since = ug_now();;) {
        struct pollfd polled[UG_MAX_JOBS];
        for (int slot = 0; slot < pool->options.jobs; slot++)
            polled[slot] =
                (struct pollfd){UG_HAS(slots, slot) ? pool->processes[slot].socket : -1, POLLIN, 0};
        poll(polled, pool->options.jobs, (int)(1000 * tick_interval));
        tick(pool);
        for (int slot = 0; slot < pool->options.jobs; slot++)
            if (UG_HAS(slots, slot) && check(pool, slot, polled[slot].revents != 0, json))
                return slot;

        if (ug_pool_interrupted(pool) && pool->interrupted_at == 0)
            pool->interrupted_at = ug_now();
        bool given_up = ug_pool_interrupted(pool) &&
                        (*pool->options.interrupts > 1 ||
                         ug_now() > UG_MAX(since, pool->interrupted_at) + grace_after_interrupt);
        if (given_up || (limit > 0 && ug_now() > since + limit)) {
            for (int slot = 0; slot < pool->options.jobs; slot++)
                if (UG_HAS(slots, slot))
                    ug_pool_dismiss(pool, slot);
            ug_error_set(error, UG_CANNOT_RUN, "%s", given_up ? "interrupted" : "it took too long");
            return -1;
        }
    }
}

int ug_pool_wait(ug_pool *pool, uint64_t slots, json_t **json, ug_error *error)
{
    int slot = wait_until(pool, slots, 0, json, error);
    if (slot < 0 || pool->message.kind != UG_REFUSED)
        return slot;
    *error = pool->message.error;
    ug_error_place(error, "target %s", pool->options.target.name);
    return -1;
}

static bool await_ready(ug_pool *pool, int slot, ug_error *error)
{
    json_t *about;
    bool ready = wait_until(pool, UINT64_C(1) << slot, UG_LONGEST_START, &about, error) >= 0;
    if (ready && pool->message.kind != UG_READY) {
        *error = pool->message.error;
        ready = false;
    }
    if (ready && !pool->environment) {
        ready = pool->options.knows_ops || ug_ops_add(json_object_get(about, "ops"), error);
        memcpy(&pool->caps, &pool->shared->slots[slot].caps, ug_capabilities_size());
        pool->environment = json_incref(json_object_get(about, "environment"));
    }
    json_decref(about);
    if (ready)
        return true;
    ug_pool_dismiss(pool, slot);
    error->kind = UG_CANNOT_RUN;
    return ug_fail_at(error, "target %s does not load", pool->options.target.name);
}

/* PyTorch may abort on the sizes at which a reference is first tried. That stops only its op. */
static bool leave_out_fatal(ug_pool *pool)
{
    ug_shared *shared = pool->shared;
    int loading = shared->slots[0].loading;
    if (!loading || pool->environment || !pool->message.made_up || shared->n_fatal == UG_MAX_FATAL)
        return false;
    for (int slot = 0; slot < pool->options.jobs; slot++)
        ug_pool_dismiss(pool, slot);
    shared->fatal[shared->n_fatal].declaration = loading - 1;
    UG_FORMAT(shared->fatal[shared->n_fatal].why, "%s", pool->message.error.message);
    shared->n_fatal++;
    return true;
}

static bool start_workers(ug_pool *pool, ug_error *error)
{
    bool ok = true;
    for (int slot = 0; ok && slot < pool->options.jobs; slot++)
        ok = launch(pool, slot, error);
    for (int slot = 0; ok && slot < pool->options.jobs; slot++)
        ok = await_ready(pool, slot, error);
    return ok;
}

ug_pool *ug_pool_start(const ug_pool_options *options, ug_error *error)
{
    ug_pool *pool = calloc(1, sizeof *pool);
    if (!pool) {
        (void)ug_fail_memory(error);
        return NULL;
    }
    pool->options = *options;
    ug_shared *shared = pool->shared = ug_shared_create(options->jobs, &pool->shared_file, error);
    bool ok = shared && ug_choice_read(&(ug_choice){0}, error);
    if (ok) {
        double timeout = options->target.python ? python_timeout : library_timeout;
        shared->target = options->target;
        shared->history = ug_path_of("%s", options->history ? options->history : "");
        shared->timeout = options->timeout > 0 ? options->timeout : timeout;
        shared->memory_limit = ug_pool_memory_limit(options);
    }
    while (ok && !start_workers(pool, error))
        ok = leave_out_fatal(pool);
    if (ok)
        return pool;
    ug_pool_end(pool);
    return NULL;
}

void ug_pool_end(ug_pool *pool)
{
    if (!pool)
        return;
    for (int slot = 0; slot < pool->options.jobs; slot++)
        ug_pool_dismiss(pool, slot);
    ug_shared_unmap(pool->shared);
    if (pool->shared_file >= 0)
        close(pool->shared_file);
    json_decref(pool->environment);
    free(pool);
}

bool ug_pool_send_with(ug_pool *pool, int slot, ug_message_kind kind, const json_t *json,
                       ug_error *error)
{
    if (!pool->processes[slot].pid) {
        ug_message message = pool->message;
        if (!launch(pool, slot, error) || !await_ready(pool, slot, error))
            return false;
        pool->message = message;
    }
    if (kind == UG_TRY)
        ug_set_put(&pool->called[slot], pool->message.c.op, true);
    else if (kind != UG_REPRODUCE)
        pool->called[slot] = ug_set_below(ug_op_count());
    pool->message.kind = kind;
    pool->message.made_up = false;
    /* If that fails, waiting will tell. */
    ug_message_send(pool->processes[slot].socket, &pool->message, json);
    return true;
}

bool ug_pool_send(ug_pool *pool, int slot, ug_message_kind kind, ug_error *error)
{
    return ug_pool_send_with(pool, slot, kind, NULL, error);
}

void ug_pool_dismiss(ug_pool *pool, int slot)
{
    ug_child_end(&pool->processes[slot]);
}

bool ug_pool_try(ug_pool *pool, int slot, const ug_case *c, ug_attempt attempt, ug_error *error)
{
    ug_message *message = &pool->message;
    if ((attempt.fresh || c->order == UG_FIRST_CALL) && UG_IN(pool->called[slot], c->op))
        ug_pool_dismiss(pool, slot);
    ug_case_copy(&message->c, c);
    message->hasty = attempt.hasty;
    message->repeat = attempt.repeat;
    message->once = attempt.once;
    message->measure = attempt.measure;
    message->timeout = attempt.timeout > 0 ? attempt.timeout : pool->shared->timeout;
    message->failure = attempt.evidence ? *attempt.about : (ug_failure){0};
    return ug_pool_send(pool, slot, UG_TRY, error) &&
           ug_pool_wait(pool, UINT64_C(1) << slot, attempt.evidence, error) >= 0;
}

ug_cell ug_pool_cell(const ug_pool *pool, int op, ug_dtype dtype)
{
    ug_cell cell = {0};
    ug_cell_merge(&cell, ug_tally_read(&pool->tally, op, dtype));
    for (int slot = 0; slot < pool->options.jobs; slot++)
        ug_cell_merge(&cell, ug_tally_read(&pool->shared->slots[slot].tally, op, dtype));
    return cell;
}
