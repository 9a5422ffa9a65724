/* A worker's side of its messages. */
#ifndef UG_FUZZ_WORKERS_SERVE_H
#define UG_FUZZ_WORKERS_SERVE_H

#include "fuzz/workers/worker.h"

/* For Python, before all else: its own way to fork. */
void ug_worker_forks_with(pid_t (*hook)(void));
/* For Python, while it opens the target and before it opens a GPU. The first worker becomes a fork
 * server here if that is sound, and this then returns in each of its forks. */
void ug_worker_pause(void);

/* Serves the supervisor until it says to fuzz. */
ug_worker *ug_worker_serve(ug_open_function *open, ug_job *job);
/* Sends `message`, then serves the supervisor until it says to fuzz. */
void ug_worker_report(ug_message_kind kind);
/* Sends the case with the outcome in `message`, as one that the sampler has taken. */
void ug_worker_sample(const ug_case *c, bool made_up);

#endif
