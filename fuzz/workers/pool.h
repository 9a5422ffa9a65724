/* The supervisor's side of its workers: it starts them, waits for them, and turns their deaths and
 * silences into outcomes. No target code ever runs in the supervisor. */
#ifndef UG_FUZZ_WORKERS_POOL_H
#define UG_FUZZ_WORKERS_POOL_H

#include "fuzz/workers/message.h"
#include "fuzz/workers/shared.h"

#include <signal.h>

typedef struct ug_pool_options {
    ug_target_spec target;
    int jobs;
    double timeout;      /* seconds for a kernel call; 0 for the default */
    double memory_limit; /* bytes for a case; 0 for the default */
    const char *program; /* runs ug_worker_main() when given the argument "worker" */
    const char *history; /* a folder for the workers' histories; may be null or empty */
    /* Counts Ctrl-C. After the first, no new work starts; after the second, nothing is waited
     * for.*/
    const volatile sig_atomic_t *interrupts;
    void (*tick)(void *context); /* about ten times a second while waiting; may be null */
    void *context;
    bool knows_ops; /* another pool has opened the same target */
} ug_pool_options;

typedef struct ug_pool {
    ug_pool_options options;
    ug_shared *shared;
    int shared_file;
    ug_child processes[UG_MAX_JOBS];
    ug_set called[UG_MAX_JOBS]; /* the ops that each process may have run */
    ug_capabilities caps;
    json_t *environment; /* of the target */
    ug_message message;  /* the last one received */
    ug_tally tally;      /* of what no worker could count */
    double ticked, interrupted_at;
} ug_pool;

/* Starts every worker and waits until each has opened the target. */
ug_pool *ug_pool_start(const ug_pool_options *options, ug_error *error);
void ug_pool_end(ug_pool *pool);

double ug_pool_memory_limit(const ug_pool_options *options);
bool ug_pool_interrupted(const ug_pool *pool);

/* Sends `pool->message`, first replacing the worker if it has died. */
bool ug_pool_send(ug_pool *pool, int slot, ug_message_kind kind, ug_error *error);

bool ug_pool_send_with(ug_pool *pool, int slot, ug_message_kind kind, const json_t *json,
                       ug_error *error);

/* Ends a worker whose target can no longer be trusted. The next message starts another. */
void ug_pool_dismiss(ug_pool *pool, int slot);

/* Waits for a message from one of the slots in the mask, into `pool->message`, and gives its slot,
 * or -1 and an error. A crash or a hang comes as a UG_FOUND; the worker is then gone. */
int ug_pool_wait(ug_pool *pool, uint64_t slots, json_t **json, ug_error *error);

typedef struct ug_attempt {
    bool repeat;
    bool once;      /* a failure is not run again to see whether a precision setting is to blame */
    bool measure;   /* the footprints of the results that fail */
    bool hasty;     /* as in ug_trial_context */
    bool fresh;     /* in a process that has not run the op, as a first call always is */
    double timeout; /* 0 for the pool's */
    const ug_failure *about; /* with `evidence`, what to gather it on */
    json_t **evidence;
} ug_attempt;

/* Runs one case on an idle worker. The outcome is in `pool->message`. */
bool ug_pool_try(ug_pool *pool, int slot, const ug_case *c, ug_attempt attempt, ug_error *error);

/* The counts of the supervisor and all workers together. */
ug_cell ug_pool_cell(const ug_pool *pool, int op, ug_dtype dtype);

#endif
