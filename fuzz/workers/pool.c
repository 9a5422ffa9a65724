/* Starting, watching and replacing workers. */
#include "fuzz/workers/pool.h"

#include "base/parallel.h"
#include "fuzz/workers/jobs.h"
#include "oracle/gpu/choice.h"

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
    ug_pool_process *process = &pool->processes[slot];
    ug_worker_slot *place = &pool->shared->slots[slot];
    *process = (ug_pool_process){0};
    if (!pool->launcher.original.pid)
        process->opens_by = ug_now() + UG_LONGEST_START;
    place->in_trial = false;
    place->must_end = false;
    place->compiling = false;
    place->deadline = 0;
    bool is_spare = slot > 0 && slot >= pool->options.jobs;
    return ug_launcher_take(&pool->launcher, place->generation++ > 0 || is_spare, &process->child,
                            error);
}

/* Other workers must not wait for it to end, unless it may still write to a slot that the next is
 * to take. */
static void dismiss(ug_pool *pool, int slot, bool must_be_gone)
{
    if (pool->options.jobs > 1 && !must_be_gone)
        ug_launcher_retire(&pool->launcher, &pool->processes[slot].child);
    else
        ug_child_end(&pool->processes[slot].child);
    pool->shared->slots[slot].variant = 0;
}

/* Makes up the message that a dead or silent worker could not send. */
static void write_obituary(ug_pool *pool, int slot, bool hung)
{
    ug_worker_slot *place = &pool->shared->slots[slot];
    ug_message *message = &pool->message;
    ug_exit ending = ug_child_describe_exit(&pool->processes[slot].child, !hung);
    const char *how = ending.how, *words = ending.words;
    place->variant = 0;
    /* A job's scheduler signals all of its processes, and that is no fault of the kernel's. */
    if (!hung && ug_pool_interrupted(pool)) {
        message->kind = UG_REFUSED;
        ug_error_set(&message->error, UG_CANNOT_RUN, "interrupted");
        return;
    }
    message->made_up = true;
    if (!place->in_trial) {
        message->kind = UG_REFUSED;
        if (hung)
            ug_error_set(&message->error, UG_CANNOT_RUN, "it took too long");
        else
            ug_error_set(&message->error, UG_CANNOT_RUN, "its worker ended with %s%s%s", how,
                         *words ? ", after printing:\n" : "", words);
        return;
    }
    message->kind = UG_FOUND;
    ug_case_copy(&message->c, &place->current);
    ug_outcome_clear(&message->outcome);
    message->outcome.tuned = place->tuned;
    message->outcome.broken_off = place->put_off.variant;
    if (hung) {
        ug_outcome_add(&message->outcome, UG_HANG, 0, "the kernel did not return in time");
        return;
    }
    ug_outcome_add(&message->outcome, UG_CRASH, 0, "the process ended with %s%s%s%s", how,
                   place->deadline != 0 ? "" : " after the kernel had returned", *words ? "\n" : "",
                   words);
    ug_outcome_blame(&message->outcome, how);
}

/* A compiler cannot be stopped but with its process. */
static void break_off_compiling(ug_pool *pool, int slot)
{
    ug_outcome *outcome = &pool->message.outcome;
    ug_pool_dismiss(pool, slot);
    pool->message.kind = UG_TRIED;
    ug_outcome_clear(outcome);
    outcome->declined = outcome->put_off = true;
}

static void tick(ug_pool *pool)
{
    if (ug_now() - pool->ticked < tick_interval)
        return;
    pool->ticked = ug_now();
    for (int slot = 0; slot < pool->shared->n_slots; slot++)
        ug_child_trim_output(&pool->processes[slot].child);
    if (pool->options.tick)
        pool->options.tick(pool->options.context);
}

/* One shape can take minutes to compile, and --time is not to wait for a case not yet begun, but
 * for an example. One that has run is waited for: those that are slow to judge are the ones that
 * fail. */
static bool is_preparing_in_vain(const ug_pool *pool, int slot)
{
    const ug_shared *shared = pool->shared;
    const ug_worker_slot *place = &shared->slots[slot];
    const ug_pool_process *process = &pool->processes[slot];
    bool timed = process->fuzzing && ug_search_is_timed(&shared->search);
    bool kernel_compiles = place->compiling && place->deadline != 0; /* and not the oracle */
    return timed && !place->must_end &&
           (kernel_compiles || (process->opens_by != 0 && !place->n_pending)) &&
           shared->runs_begun > 1 && ug_shared_is_spent(shared);
}

/* Whether the slot has a message now, real or made up. */
static bool check(ug_pool *pool, int slot, bool readable, json_t **json)
{
    ug_pool_process *process = &pool->processes[slot];
    ug_message *message = &pool->message;
    bool unasked = process->opens_by != 0 && pool->environment;
    if (readable && ug_message_receive(process->child.socket, message, unasked ? NULL : json)) {
        bool has_outcome = message->kind == UG_TRIED || message->kind == UG_FOUND;
        if (has_outcome && ug_outcome_has(&message->outcome, UG_CRASH))
            ug_pool_dismiss(pool, slot); /* its device is lost */
        if (message->kind == UG_READY)
            process->opens_by = 0;
        return !unasked || message->kind != UG_READY;
    }
    if (!readable && is_preparing_in_vain(pool, slot)) {
        /* Many end at once, and a GPU's take seconds each. So only one whose slot is needed again
         * is waited for. */
        const ug_worker_slot *place = &pool->shared->slots[slot];
        dismiss(pool, slot, place->in_trial && place->n_pending);
        message->kind = UG_FINISHED;
        return true;
    }
    double deadline =
        process->opens_by != 0 ? process->opens_by : pool->shared->slots[slot].deadline;
    bool dead = readable || ug_child_has_ended(&process->child);
    if (!dead && !(deadline != 0 && ug_now() > deadline))
        return false;
    struct pollfd late = {process->child.socket, POLLIN, 0};
    if (!readable && poll(&late, 1, 0) > 0)
        return false;
    if (!dead && process->impatient && pool->shared->slots[slot].variant)
        break_off_compiling(pool, slot);
    else
        write_obituary(pool, slot, !dead);
    return true;
}

static bool has_given_up(ug_pool *pool, double waiting_since)
{
    if (!ug_pool_interrupted(pool))
        return false;
    if (pool->interrupted_at == 0)
        pool->interrupted_at = ug_now();
    return *pool->options.interrupts > 1 ||
           ug_now() > UG_MAX(waiting_since, pool->interrupted_at) + grace_after_interrupt;
}

/* Gives the first of those slots that has a message, which may be a refusal; or -1. */
static int hear_any(ug_pool *pool, const int *slots, int count, json_t **json)
{
    if (json)
        *json = NULL;
    for (double since = ug_now();;) {
        struct pollfd polled[UG_MAX_JOBS];
        for (int i = 0; i < count; i++)
            polled[i] = (struct pollfd){pool->processes[slots[i]].child.socket, POLLIN, 0};
        ug_turns_poll(pool->turns, polled, count, tick_interval);
        tick(pool);
        for (int i = 0; i < count; i++)
            if (check(pool, slots[i], polled[i].revents != 0, json))
                return slots[i];
        if (has_given_up(pool, since)) {
            while (count)
                ug_pool_dismiss(pool, slots[--count]);
            return -1;
        }
    }
}

static int wait_for_any(ug_pool *pool, const int *slots, int count, json_t **json, ug_error *error)
{
    int slot = hear_any(pool, slots, count, json);
    if (slot < 0) {
        ug_error_set(error, UG_CANNOT_RUN, "interrupted");
        return -1;
    }
    if (pool->message.kind != UG_REFUSED)
        return slot;
    bool opening = pool->processes[slot].opens_by != 0;
    *error = pool->message.error;
    ug_error_place(error, "target %s%s", pool->options.target.name,
                   opening ? " does not load" : "");
    if (opening) {
        error->kind = UG_CANNOT_RUN;
        ug_pool_dismiss(pool, slot);
    }
    return -1;
}

bool ug_pool_wait_for(ug_pool *pool, int slot, json_t **json, ug_error *error)
{
    return wait_for_any(pool, &slot, 1, json, error) >= 0;
}

int ug_pool_wait(ug_pool *pool, uint64_t slots, json_t **json, ug_error *error)
{
    int listed[UG_MAX_JOBS], count = 0;
    for (int slot = 0; slot < pool->options.jobs; slot++)
        if (UG_HAS(slots, slot))
            listed[count++] = slot;
    return wait_for_any(pool, listed, count, json, error);
}

bool ug_pool_each(ug_pool *pool, ug_turn_work *work, void *context, ug_error *error)
{
    return ug_turns_take(&pool->turns, pool->options.jobs, work, context, error);
}

void ug_pool_pause(ug_pool *pool)
{
    ug_turns_poll(pool->turns, NULL, 0, tick_interval / 10);
}

/* The first slot's process has become a fork server. */
static void take_server(ug_pool *pool, ug_child *server)
{
    *server = pool->processes[0].child;
    pool->processes[0].child = (ug_child){0};
    pool->shared->slots[0].generation = 0;
}

static bool make_server(ug_pool *pool, ug_child *server, ug_error *error)
{
    ug_pool_process *process = &pool->processes[0];
    process->opens_by = ug_now() + UG_LONGEST_START;
    pool->message.kind = UG_BE_FORKED;
    ug_message_send(process->child.socket, &pool->message, NULL);
    if (!ug_pool_wait_for(pool, 0, NULL, error))
        return false;
    take_server(pool, server);
    return true;
}

/* PyTorch may abort on the sizes at which a reference is first tried. That stops only its op. */
static bool leave_out_fatal(ug_pool *pool, const ug_error *why)
{
    ug_shared *shared = pool->shared;
    if (!shared->loading || !pool->message.made_up || shared->n_fatal == UG_MAX_FATAL)
        return false;
    shared->fatal[shared->n_fatal].declaration = shared->loading - 1;
    UG_FORMAT(shared->fatal[shared->n_fatal].why, "%s", why->message);
    shared->n_fatal++;
    shared->loading = 0;
    return true;
}

/* The first worker opens the target alone. What it finds decides how many there will be. */
static bool open_first(ug_pool *pool, ug_error *error)
{
    json_auto_t *about = NULL;
    while (!pool->launcher.has_opened) {
        if (!launch(pool, 0, error) || !ug_pool_wait_for(pool, 0, &about, error)) {
            if (ug_pool_interrupted(pool) || !leave_out_fatal(pool, &pool->message.error))
                return false;
        } else if (pool->message.kind == UG_FORKING) {
            take_server(pool, &pool->launcher.paused);
        } else {
            pool->launcher.has_opened = true;
        }
    }
    if (!pool->options.knows_ops && !ug_ops_add(json_object_get(about, "ops"), error)) {
        error->kind = UG_CANNOT_RUN;
        return ug_fail_at(error, "target %s does not load", pool->options.target.name);
    }
    memcpy(&pool->caps, &pool->shared->caps, ug_capabilities_size());
    pool->environment = json_incref(json_object_get(about, "environment"));

    ug_pool_options *options = &pool->options;
    ug_opened opened = pool->message.opened;
    ug_resources resources = {pool->shared->n_slots / 2, ug_machine_memory(), opened.has_device,
                              opened.device_memory};
    if (!options->jobs)
        options->jobs = ug_jobs_that_fit(&resources, &pool->caps, options->target.python,
                                         options->memory_limit);
    pool->shared->jobs = options->jobs;
    pool->shared->memory_limit = ug_pool_memory_limit(options);
    pool->launcher.slow = options->target.python || opened.has_device;
    return !opened.forkable || make_server(pool, &pool->launcher.original, error);
}

ug_pool *ug_pool_start(const ug_pool_options *options, ug_error *error)
{
    ug_pool *pool = calloc(1, sizeof *pool);
    if (!pool) {
        (void)ug_fail_memory(error);
        return NULL;
    }
    const bool python = options->target.python;
    int most_jobs = options->jobs ? options->jobs : UG_MIN(ug_cores(), UG_MAX_JOBS);
    ug_launcher *launcher = &pool->launcher;
    pool->options = *options;
    launcher->program = python ? NULL : options->program;
    ug_shared *shared = pool->shared =
        ug_shared_create(2 * most_jobs, &launcher->shared_file, error);
    bool ok = shared && ug_choice_read(&(ug_choice){0}, error);
    if (ok) {
        double timeout = python ? python_timeout : library_timeout;
        shared->target = options->target;
        shared->history = ug_path_of("%s", options->history ? options->history : "");
        if (options->only && strlen(options->only) < sizeof shared->only)
            UG_FORMAT(shared->only, "%s", options->only);
        shared->timeout = options->timeout > 0 ? options->timeout : timeout;
    }
    if (ok && python)
        ok = ug_launcher_start_python(launcher, &pool->processes[0].child, error) &&
             make_server(pool, &launcher->importer, error);
    if (ok && open_first(pool, error))
        return pool;
    ug_pool_end(pool);
    return NULL;
}

void ug_pool_end(ug_pool *pool)
{
    if (!pool)
        return;
    for (int slot = 0; pool->shared && slot < UG_COUNT(pool->processes); slot++)
        ug_pool_dismiss(pool, slot);
    ug_launcher_end(&pool->launcher);
    ug_shared_unmap(pool->shared);
    if (pool->launcher.shared_file >= 0)
        close(pool->launcher.shared_file);
    json_decref(pool->environment);
    free(pool);
}

bool ug_pool_send_with(ug_pool *pool, int slot, ug_message_kind kind, const json_t *json,
                       ug_error *error)
{
    ug_pool_process *process = &pool->processes[slot];
    if (!process->child.pid && !launch(pool, slot, error))
        return false;
    if (kind == UG_TRY)
        ug_set_put(&process->called, pool->message.c.op, true);
    else if (kind != UG_REPRODUCE)
        process->called = ug_set_below(ug_op_count());
    process->fuzzing = kind == UG_FUZZ;
    process->impatient = kind == UG_TRY && pool->message.patience > 0;
    pool->message.kind = kind;
    pool->message.slot = slot;
    pool->message.made_up = false;
    /* If that fails, waiting will tell. */
    ug_message_send(process->child.socket, &pool->message, json);
    return true;
}

bool ug_pool_send(ug_pool *pool, int slot, ug_message_kind kind, ug_error *error)
{
    return ug_pool_send_with(pool, slot, kind, NULL, error);
}

void ug_pool_dismiss(ug_pool *pool, int slot)
{
    if (pool->processes[slot].child.pid)
        dismiss(pool, slot, pool->shared->slots[slot].in_trial);
}

bool ug_pool_try(ug_pool *pool, int slot, const ug_case *c, ug_attempt attempt, ug_error *error)
{
    ug_message *message = &pool->message;
    if ((attempt.fresh || c->order == UG_FIRST_CALL) && UG_IN(pool->processes[slot].called, c->op))
        ug_pool_dismiss(pool, slot);
    ug_case_copy(&message->c, c);
    message->hasty = attempt.hasty;
    message->frugal = attempt.frugal;
    message->break_at = attempt.break_at;
    message->patience = attempt.patience;
    message->repeat = attempt.repeat;
    message->once = attempt.once;
    message->measure = attempt.measure;
    message->timeout = attempt.timeout > 0 ? attempt.timeout : pool->shared->timeout;
    message->failure = attempt.evidence ? *attempt.about : (ug_failure){0};
    return ug_pool_send(pool, slot, UG_TRY, error) &&
           ug_pool_wait_for(pool, slot, attempt.evidence, error);
}

ug_cell ug_pool_cell(const ug_pool *pool, int op, ug_dtype dtype)
{
    ug_cell cell = {0};
    ug_cell_merge(&cell, ug_tally_read(&pool->tally, op, dtype));
    for (int slot = 0; slot < pool->options.jobs; slot++)
        ug_cell_merge(&cell, ug_tally_read(&pool->shared->slots[slot].tally, op, dtype));
    return cell;
}
