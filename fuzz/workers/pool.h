/* The supervisor's side of its workers: it starts them, waits for them, and turns their deaths and
 * silences into outcomes. No target code ever runs in the supervisor. */
#ifndef UG_FUZZ_WORKERS_POOL_H
#define UG_FUZZ_WORKERS_POOL_H

#include "base/turns.h"
#include "fuzz/workers/launcher.h"
#include "fuzz/workers/message.h"
#include "fuzz/workers/shared.h"

#include <signal.h>

typedef struct ug_pool_options {
    ug_target_spec target;
    int jobs;            /* 0 for as many as fit */
    double timeout;      /* seconds for a kernel call; 0 for the default */
    double memory_limit; /* bytes for a case; 0 for the default */
    const char *program; /* runs ug_worker_main() when given the argument "worker" */
    const char *history; /* a folder for the workers' histories; may be null or empty */
    /* The ops that will be run, each after a space; or null for all. A target may leave out the
     * rest. It is read only at the start.
     */
    const char *only;
    /* Counts Ctrl-C. After the first, no new work starts; after the second, nothing is waited
     * for.*/
    const volatile sig_atomic_t *interrupts;
    void (*tick)(void *context); /* about ten times a second while waiting; may be null */
    void *context;
    bool knows_ops; /* another pool has opened the same target */
} ug_pool_options;

/* The process in a slot. One is started when the slot is first sent a message. */
typedef struct ug_pool_process {
    ug_child child;
    double opens_by; /* on the clock, while it is opening the target; else 0 */
    bool fuzzing, impatient;
    ug_set called; /* the ops that it may have run */
} ug_pool_process;

typedef struct ug_pool {
    ug_pool_options options;
    ug_shared *shared;
    ug_launcher launcher;
    ug_pool_process processes[2 * UG_MAX_JOBS];
    ug_capabilities caps;
    json_t *environment; /* of the target */
    ug_message message;  /* the last one received */
    ug_tally tally;      /* of what no worker could count */
    double ticked, interrupted_at;
    ug_turns *turns; /* within ug_pool_each() */
} ug_pool;

/* Waits until the first worker has opened the target. */
ug_pool *ug_pool_start(const ug_pool_options *options, ug_error *error);
void ug_pool_end(ug_pool *pool);

double ug_pool_memory_limit(const ug_pool_options *options);
bool ug_pool_interrupted(const ug_pool *pool);

/* Each job's slot has a spare beside it, for what must be tried in a process with no past. */
static inline int ug_pool_spare(const ug_pool *pool, int slot)
{
    return pool->options.jobs + slot;
}

/* Sends `pool->message`, first replacing the worker if it has died. */
bool ug_pool_send(ug_pool *pool, int slot, ug_message_kind kind, ug_error *error);

bool ug_pool_send_with(ug_pool *pool, int slot, ug_message_kind kind, const json_t *json,
                       ug_error *error);

/* Ends a worker whose target can no longer be trusted. The next message starts another. */
void ug_pool_dismiss(ug_pool *pool, int slot);

/* Waits for a message from that slot, into `pool->message`. A crash or a hang comes as a UG_FOUND;
 * the worker is then gone. */
bool ug_pool_wait_for(ug_pool *pool, int slot, json_t **json, ug_error *error);
/* The same, for the first of the jobs in a mask. Gives its slot, or -1 and an error. */
int ug_pool_wait(ug_pool *pool, uint64_t slots, json_t **json, ug_error *error);

/* Does `work` for all jobs at once, so that each can be written as if its worker were the only one.
 * They take turns: one gives way only while it waits for a message or pauses, and until it does,
 * `pool->message` and all else are its own. */
bool ug_pool_each(ug_pool *pool, ug_turn_work *work, void *context, ug_error *error);
void ug_pool_pause(ug_pool *pool);

typedef struct ug_attempt {
    bool repeat;
    bool once;    /* a failure is not run again to see whether a precision setting is to blame */
    bool measure; /* the footprints of the results that fail */
    bool hasty;   /* as in ug_trial_context */
    bool frugal;  /* it is put off if it would compile */
    bool fresh;   /* in a process that has not run the op, as a first call always is */
    uint64_t break_at; /* a variant at which it is put off in any event; or 0 */
    double timeout;    /* 0 for the pool's */
    double patience;   /* it is put off once a variant has compiled for that many seconds; or 0 */
    const ug_failure *about; /* with `evidence`, what to gather it on */
    json_t **evidence;
} ug_attempt;

/* Runs one case on an idle worker. The outcome is in `pool->message`. */
bool ug_pool_try(ug_pool *pool, int slot, const ug_case *c, ug_attempt attempt, ug_error *error);

/* The counts of the supervisor and all workers together. */
ug_cell ug_pool_cell(const ug_pool *pool, int op, ug_dtype dtype);

#endif
