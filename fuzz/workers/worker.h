/* A worker: the process that holds the target and the oracle, and that searches. */
#ifndef UG_FUZZ_WORKERS_WORKER_H
#define UG_FUZZ_WORKERS_WORKER_H

#include "fuzz/trial/trial.h"
#include "fuzz/workers/message.h"
#include "fuzz/workers/services.h"

/* For Python: JSON text with the names of an op's tensors, options and outputs; null for an
 * op that is not ours. It lasts until the next call. */
const char *ug_op_signature(const char *name);
/* For Python, before it loads that declaration of its target, and with -1 after the last. Gives
 * null, or how an earlier worker ended while it loaded this one. */
const char *ug_worker_loads(int declaration);
/* For Python: the shared state's `only`, and its `offers` with their room. Null outside a worker.
 */
const char *ug_worker_only(void);
char *ug_worker_offers(size_t *room);

typedef struct ug_worker {
    ug_shared *shared;
    ug_worker_slot *slot; /* null until it is given one */
    ug_open_target target;
    ug_capabilities caps;
    ug_trial_context context;
    ug_services *services;
    ug_put_off *put_off[UG_MAX_OPS]; /* the last of each op; or null */
    ug_message message;              /* has the last trial's outcome */
} ug_worker;

/* Longer work than a trial, such as training a model. An error reaches the supervisor as {"error"}.
 */
typedef json_t *ug_job(ug_worker *worker, const json_t *order, ug_error *error);

/* A process has one. */
ug_worker *ug_this_worker(void);
/* Once its message is a UG_HELLO, with those ops. */
bool ug_worker_open(ug_open_function *open, const json_t *ops, ug_error *error);
void ug_worker_take_slot(int slot);

/* Puts the last case of that op that was put off into its slot. */
void ug_worker_recall(ug_worker *worker, int op);

/* Around a job's calls of a kernel, so that a crash or a hang is laid at that case's door. */
void ug_worker_enter_kernel(ug_worker *worker, const ug_case *c);
void ug_worker_leave_kernel(ug_worker *worker);

/* The outcome is then in its message. Its services' `compiles` holds for this one trial. */
void ug_worker_try(ug_worker *worker, const ug_case *c, const ug_plan *plan, bool repeat,
                   double timeout);

#endif
