/* A worker: the Python process that imports PyTorch once and verifies one solution at a time. C
 * controls it, and calls python/ulpgate/verifier/worker.py.
 *
 *   supervisor -- worker (C) -+- judge (Python): runs the problem, and keeps its samples
 *                             +- runner (Python): runs one solution, and ends
 *
 * Both are forks of the worker, which holds no tensor, so a runner has never had a reference's
 * result in its memory. Tensors go between the two through files in memory.
 *
 * The worker's first frame is its job: "device", "memory", "host_memory", "threads" and "sharers".
 * Each later one has "problem" and "seed", and is answered with the problem's "description". If it
 * has a "solution", with "time" and "timeout", the answer also has "result" and "findings". The
 * answer to what cannot be done is an "error", with its exit "status". */
#ifndef UG_CI_VERIFY_WORKER_H
#define UG_CI_VERIFY_WORKER_H

#include "base/channel.h"

/* `serve` is given "judge" or "runner". Gives the process's exit status. */
int ug_verify_worker(bool (*prepare)(const char *job, char *message), pid_t (*fork_python)(void),
                     ug_child_life *serve);

#endif
