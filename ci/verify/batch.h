/* `ulpgate verify`: shares a problem's solutions out among workers, and writes the report. */
#ifndef UG_CI_VERIFY_BATCH_H
#define UG_CI_VERIFY_BATCH_H

#include "base/channel.h"
#include "fuzz/workers/pool.h"

/* Starts with its settings and no workers. Those stay warm from one batch to the next. */
typedef struct ug_verifier {
    const char *device; /* or null */
    int jobs;
    int gpus;      /* that the jobs take in turn; 0 leaves it to `device` */
    double memory; /* bytes for each judge; 0 for its share of half the device's */
    bool serves;   /* a caller on standard output, whose end interrupts it */
    const volatile sig_atomic_t *interrupts; /* may be null */
    ug_child workers[UG_MAX_JOBS];
} ug_verifier;

typedef struct ug_verify_batch {
    const char *problem;
    const char *const *solutions; /* files and folders */
    int n_solutions;
    int64_t seed;
    double time;       /* seconds in all, for more than the usual cases; may be 0 */
    double timeout;    /* for one call; 0 for the default */
    int shard, shards; /* the first is 0; `shards` may be 0 */
    /* Keeps the results of a batch until it is whole, so that it can be resumed. May be null. */
    const char *folder;
    void (*show)(const json_t *result, int done, int count, bool resumed); /* may be null */
} ug_verify_batch;

/* Gives a report for ug_report_finish(), or null. */
json_t *ug_verify(ug_verifier *verifier, const ug_verify_batch *batch, ug_error *error);
void ug_verifier_end(ug_verifier *verifier);

#endif
