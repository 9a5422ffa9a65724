/* The fork server: the Python process that imports transformers once, and from which every run of a
 * Hugging Face model is forked. C controls it, and calls python/ulpgate/converge/server.py.
 *
 *   supervisor -- fork server -+- model supervisor (C) -+- run (Python)
 *                              |                        +- run ...
 *                              |                        +- GPU judge (C), for heavy calls
 *                              +- model supervisor ...
 *
 * A run is a baseline or a candidate (hf/), or one rank of a training that saves (checkpoints/). */
#ifndef UG_CI_CONVERGE_SERVER_SERVER_H
#define UG_CI_CONVERGE_SERVER_SERVER_H

#include "ci/converge/verdict/convergence.h"

/* ---- In the supervisor ---- */

/* Takes over `job`, and adds whichever it lacks of target, seed, size, timeout and jobs. */
bool ug_server_start(ug_child *server, const ug_convergence *convergence, json_t *job,
                     ug_error *error);
/* False after Ctrl-C, or if it has died; `who` then names it. */
bool ug_server_listen(ug_child *server, const ug_convergence *convergence, const char *who,
                      ug_frame *frame, ug_error *error);

/* ---- In the fork server and below it ---- */

typedef struct ug_server {
    pid_t (*fork)(void);  /* as fork(), with the interpreter's own hooks */
    ug_child_life *serve; /* does a task, which it is given as JSON text */
    const json_t *job;
} ug_server;

/* Forks Python to do a task, and takes that over. */
bool ug_server_fork(const ug_server *server, ug_child *child, json_t *task, ug_error *error);

typedef struct ug_server_work {
    int count;
    void (*supervise)(int socket, const void *context, int index);
    /* When that one has ended, which it may have done before it had sent all. */
    void (*ended)(const void *context, int index, int sent, const ug_error *how);
    const void *context;
} ug_server_work;

/* Forks a model supervisor for each index, "jobs" at a time, and passes on what they send. */
void ug_server_share_out(const ug_server *server, const ug_server_work *work);

#endif
