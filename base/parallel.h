/* Shares tasks out between threads, which last only as long as the call. */
#ifndef UG_BASE_PARALLEL_H
#define UG_BASE_PARALLEL_H

#include <stdint.h>

enum { UG_MAX_THREADS = 16 };

/* The cores that this process may run on, within its container's quota. */
int ug_cores(void);

typedef void ug_parallel_work(void *context, int64_t index, int thread);

/* Runs each of `count` tasks once. The caller is thread 0, and does the share of any thread that
 * cannot be started. The others inherit its floating-point mode. */
void ug_parallel(int threads, int64_t count, ug_parallel_work *task, void *context);

#endif
