/* The target's own lora_merge, on the weights and the adapter of a training run. */
#ifndef UG_CI_CONVERGE_CHECKPOINTS_KERNEL_H
#define UG_CI_CONVERGE_CHECKPOINTS_KERNEL_H

#include "ci/converge/checkpoints/checks.h"
#include "ci/converge/verdict/convergence.h"

typedef struct ug_kernel_merge {
    const ug_convergence *convergence;
    ug_pool *pool;
    const char *base, *adapter; /* which fit each other */
    const char *values;         /* a file for passing tensors to the worker */
    int calls;
    char reason[UG_MESSAGE_SIZE]; /* why a call was not made */
    bool declined;                /* some weight, of a dtype that it offers */
} ug_kernel_merge;

/* A call for each adapted weight. The first failure of each kind is stored as a case. */
bool ug_merge_by_kernel(ug_kernel_merge *merge, ug_checks *checks, ug_error *error);

#endif
