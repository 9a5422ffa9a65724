/* A trial: make a case's values, run the kernel on them, and judge what it returned. */
#ifndef UG_FUZZ_TRIAL_TRIAL_H
#define UG_FUZZ_TRIAL_TRIAL_H

#include "fuzz/case/values.h"
#include "fuzz/trial/call.h"

/* Holds the last trial's values and results until the next one. */
typedef struct ug_trial_context {
    const ug_open_target *target;
    const ug_capabilities *caps;
    void (*in_kernel)(bool inside); /* may be null */
    double timeout;                 /* for a reference, in seconds */
    bool hasty;                     /* a gross error fails after a few samples */
    ug_values values, resident;     /* on the host, or on the GPU */
    ug_caller caller;
    ug_oracle oracle;
} ug_trial_context;

/* The ordinal of a target's CUDA GPU, or -1. */
static inline int ug_target_gpu(const ug_open_target *target)
{
    return target->device.where.device_type == kDLCUDA ? target->device.where.device_id : -1;
}

/* After ug_oracles_start(), if the GPU's oracle is to be used. */
void ug_context_init(ug_trial_context *context, const ug_open_target *target,
                     const ug_capabilities *caps);
void ug_context_free(ug_trial_context *context);

/* The case is settled, and asks for no gradient that is not offered. With `repeat` the kernel runs
 * twice, and if the bits differ the worse run counts. */
void ug_trial(ug_trial_context *context, const ug_case *c, const ug_plan *plan, bool repeat,
              ug_outcome *outcome);

/* Gives the last trial's failing results their footprints, unless the CPU would take too long. */
void ug_context_measure(ug_trial_context *context, const ug_case *c, const ug_plan *plan,
                        ug_outcome *outcome);

/* A large case of a CUDA target stays on the GPU. This brings the last trial's `values`, and its
 * judged results, to the host. */
bool ug_context_bring_home(ug_trial_context *context, const ug_case *c, const ug_plan *plan,
                           const ug_outcome *outcome, ug_error *error);

#endif
