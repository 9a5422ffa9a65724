/* Threads that take the next task until none is left. */
#include "base/parallel.h"

#include "base/file.h"
#include "base/macros.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>

int ug_cores(void)
{
    cpu_set_t allowed;
    int cores = sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : 1;
    ug_path limit = ug_file_peek("/sys/fs/cgroup/cpu.max"); /* "max 100000" if there is none */
    char *rest;
    long quota = strtol(limit.text, &rest, 10), period = strtol(rest, NULL, 10);
    return quota > 0 && period > 0 ? (int)UG_MIN(cores, (quota + period - 1) / period) : cores;
}

typedef struct queue {
    ug_parallel_work *task;
    void *context;
    int64_t count;
    _Atomic int64_t taken;
    atomic_int joined;
} queue;

static void drain(queue *q, int thread)
{
    for (int64_t index; (index = q->taken++) < q->count;)
        q->task(q->context, index, thread);
}

static void *help(void *argument)
{
    queue *q = argument;
    drain(q, ++q->joined);
    return NULL;
}

void ug_parallel(int threads, int64_t count, ug_parallel_work *task, void *context)
{
    queue q = {.task = task, .context = context, .count = count};
    pthread_t helpers[UG_MAX_THREADS];
    int started = 0;
    while (started + 1 < UG_MIN(UG_MIN(threads, UG_MAX_THREADS), count) &&
           pthread_create(&helpers[started], NULL, help, &q) == 0)
        started++;
    drain(&q, 0);
    while (started)
        pthread_join(helpers[--started], NULL);
}
