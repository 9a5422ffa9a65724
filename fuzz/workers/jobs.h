/* How many workers a run has when nobody says, and which ops each searches. */
#ifndef UG_FUZZ_WORKERS_JOBS_H
#define UG_FUZZ_WORKERS_JOBS_H

#include "fuzz/workers/shared.h"

/* In bytes. */
typedef struct ug_resources {
    int cores;
    double memory;
    bool has_device;
    double device_memory; /* that is free; 0 if that is not known */
} ug_resources;

/* As many as there are cores, and memory for: half of it holds the workers, and half their cases.
 * Each example must still fit, or else `case_memory` if that is not 0. */
int ug_jobs_that_fit(const ug_resources *resources, const ug_capabilities *caps, bool python,
                     double case_memory);

/* On a device, each worker of a Python target must load for itself every op and every compiled
 * kernel that it calls. So each has only some ops, and each op two workers or more, since one may
 * be shrinking. The first has all: it alone may make vast tensors. */
ug_set ug_ops_of_worker(ug_set ops, int worker, int jobs);

/* The one of `ops` to which all workers together have given least time, with some favour for a
 * worker's `own`. An op's own workers may be shrinking its findings just when it is likely to have
 * more, and another then takes it on. */
int ug_most_neglected(const ug_shared *shared, ug_set ops, ug_set own);

#endif
