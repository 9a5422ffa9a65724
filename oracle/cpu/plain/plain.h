/* The interpreter of plans for values alone, and the host's only simulator of rounding. It is
 * compiled for each instruction set: on doubles for exact values, and on floats to simulate. */
#ifndef UG_ORACLE_PLAIN_H
#define UG_ORACLE_PLAIN_H

#include "base/buffer.h"
#include "oracle/budget/problem.h"
#include "oracle/cpu/steps.h"

typedef struct ug_plain_request {
    ug_mode mode; /* UG_VALUES or UG_SIMULATED */
    ug_tier tier;
    bool in_order;       /* see UG_AS_REORDERED */
    uint32_t results;    /* see ug_result_bit() */
    const ug_tensor *to; /* for each result; one with no data is not written */
    ug_buffer *workspace, *scratch;
    const struct ug_noise *noises;  /* for the shakes of a shaken plan, in UG_VALUES */
    const struct ug_sample *sample; /* that they are of; or null */
} ug_plain_request;

typedef bool ug_plain(const ug_problem *problem, const ug_plain_request *request);

/* With the instruction set of those steps. Fails only for want of memory. */
bool ug_plain_run(const ug_steps *steps, const ug_problem *problem, const ug_plain_request *request,
                  ug_error *error);

#endif
