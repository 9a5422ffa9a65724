/* `ulpgate verify` on a cluster: each task verifies a shard, and their reports are merged. */
#ifndef UG_CI_VERIFY_CLUSTER_CLUSTER_H
#define UG_CI_VERIFY_CLUSTER_CLUSTER_H

#include "ci/runner/executor.h"
#include "ci/verify/batch.h"

typedef struct ug_verify_cluster {
    ug_executor *executor;
    int tasks; /* at most; no more than UG_MAX_JOBS */
    bool needs_gpu;
    const json_t *flags; /* a list of each task's further arguments */
    const volatile sig_atomic_t *interrupts;
    void (*waits)(const ug_runner_config *runner, const char *reason, void *context);
} ug_verify_cluster;

/* As ug_verify(). The batch needs its `folder`. */
json_t *ug_verify_on_cluster(const ug_verify_cluster *cluster, const ug_verify_batch *batch,
                             ug_error *error);

#endif
