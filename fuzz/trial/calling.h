/* One call under way, as call.c and results.c share it. */
#ifndef UG_FUZZ_TRIAL_CALLING_H
#define UG_FUZZ_TRIAL_CALLING_H

#include "fuzz/trial/caller.h"

typedef struct slot {
    ug_argument argument;
    int64_t shape[UG_MAX_RANK], strides[UG_MAX_RANK];
    const ug_arena_region *region; /* null for a result that the kernel allocates */
} slot;

typedef struct calling {
    ug_caller *caller;
    const ug_kernel *kernel;
    void *context;
    const ug_case *c;
    const ug_graph *graph;
    ug_outcome *outcome;
    ug_set given, wanted, returned;
    bool inspects; /* straight after its last pass */
    slot tensors[UG_MAX_TENSORS], results[UG_MAX_TENSORS];
    ug_argument *arguments[2 * UG_MAX_TENSORS + 1];
    int n_arguments;
    ug_settings values;
    const ug_setting *settings[UG_MAX_OPTIONS + UG_MAX_DIMS + 1];
    ug_call call;
    char message[UG_MESSAGE_SIZE];
} calling;

static inline DLDataType dlpack_dtype(ug_dtype dtype)
{
    uint16_t lanes = dtype == UG_FP4_X2 ? 2 : 1;
    return (DLDataType){(uint8_t)ug_dtypes[dtype].dlpack_code,
                        (uint8_t)(ug_dtypes[dtype].bits / lanes), lanes};
}

static inline int64_t copies_of(const calling *k, const ug_port *port)
{
    return ug_case_repeats(k->c, k->graph, port->dims);
}

/* Memory for the results, on the GPU if the arena is resident. Null if there is no room. */
char *ug_results_reserve(calling *k, size_t bytes);
void ug_results_release(ug_caller *caller);
/* Copies what the kernel returned as that result, or adds to the outcome what is wrong with it. */
ug_status ug_results_collect(calling *k, int r);
/* `to` takes the results in the host's memory. */
bool ug_results_copy_home(ug_caller *caller, ug_set results, ug_tensor *to, ug_error *error);

#endif
