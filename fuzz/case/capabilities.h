/* What a target offers, in the oracle's terms. Flat, so that a worker can send it. */
#ifndef UG_FUZZ_CASE_CAPABILITIES_H
#define UG_FUZZ_CASE_CAPABILITIES_H

#include "fuzz/case/case.h"
#include "kernels/loader.h"

typedef struct ug_op_capabilities {
    bool listed;
    int kernel;       /* among the target's */
    uint32_t dtypes;  /* none, for an op that it lists but cannot run */
    uint32_t options; /* that it takes */
    ug_set gradients; /* inputs that it gives one for */
    ug_set clobbers;  /* tensors that it may overwrite */
    bool strided;
    bool streams;  /* it can be run on another stream, and from a CUDA graph */
    bool cramped;  /* it is to be given no vast tensor */
    bool unloaded; /* it declines every case, for the reason in its note */
    char note[512];
} ug_op_capabilities;

typedef struct ug_capabilities {
    double call_cost, row_cost, element_cost;
    ug_op_capabilities ops[UG_MAX_OPS];
} ug_capabilities;

/* The leading bytes of the structure that are in use. */
static inline size_t ug_capabilities_size(void)
{
    return offsetof(ug_capabilities, ops) + ug_op_count() * sizeof(ug_op_capabilities);
}

/* The layouts in which it takes a tensor of the op, as a mask. */
uint32_t ug_capabilities_layouts(const ug_op_capabilities *caps, int op, int tensor);

/* Binds the kernels' names to the ops', and refuses a name that matches nothing. `caps` starts as
 * {0}. */
bool ug_capabilities_read(const ug_open_target *target, ug_capabilities *caps, ug_error *error);

/* That of a kernel which takes every dtype, option and layout. */
ug_op_capabilities ug_capabilities_of_everything(int op);

/* Whether the target can be asked to run the case; if not, `why` says so unless it is null. */
bool ug_capabilities_covers(const ug_capabilities *caps, const ug_case *c, char *why, size_t size);

/* Puts what the target does not offer back to the default, but for the dtype. */
void ug_capabilities_conform(const ug_capabilities *caps, ug_case *c);

/* The nanoseconds that running and judging a case should take. No clock is read. */
double ug_capabilities_cost(const ug_capabilities *caps, const ug_case *c, const ug_plan *plan);
/* The same for the smallest of cases. */
double ug_capabilities_least_cost(const ug_capabilities *caps);
/* And for a small case of one op, which a reference makes dearer. */
double ug_capabilities_usual_cost(const ug_capabilities *caps, int op);

#endif
