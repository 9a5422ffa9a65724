/* One call of a kernel, forward and backward: through the target interface and back to the host. */
#ifndef UG_FUZZ_CALL_H
#define UG_FUZZ_CALL_H

#include "fuzz/arena.h"
#include "fuzz/offer.h"

/* Starts as {0} but for `arena.device`. */
typedef struct ug_caller {
    ug_arena arena;
    ug_tensor results[UG_MAX_TENSORS]; /* contiguous, valid until the next call */
    /* Where the copies of a repeated result differ, `results` has the least of each element and
     * `greatest` the greatest: if both are within the budget, all are. */
    uint32_t uneven;
    ug_tensor greatest[UG_MAX_TENSORS];
    ug_buffer result_memory, scratch;
} ug_caller;

/* Runs the kernel on its own copies of `tensors`. Adds every symptom that needs no oracle to the
 * outcome, and gives the results that came back in the right shape. */
uint32_t ug_call_kernel(ug_caller *caller, const ug_kernel *kernel, uint32_t clobbers,
                        const ug_case *c, const ug_graph *graph, const ug_tensor *tensors,
                        ug_outcome *outcome);

void ug_caller_free(ug_caller *caller);

#endif
