/* A graph with a place for noise at each step: what its samples are runs of.
 *
 * Each place is a UG_SHAKE node, whose number says which of an evaluation's noises it takes. So one
 * plan, and on a GPU one set of kernels, serves every sample of every tier. A UG_DOT whose number
 * is not 0 gives what tensor cores lose of that product of fp8 codes. */
#ifndef UG_ORACLE_GRAPH_SHAKEN_H
#define UG_ORACLE_GRAPH_SHAKEN_H

#include "oracle/graph/plan.h"

typedef enum ug_shake_kind {
    UG_SHAKE_RESULT,  /* of an input, a constant or a step that rounds */
    UG_SHAKE_TERMS,   /* of a sum, or the first factor of a matrix product */
    UG_SHAKE_FACTOR,  /* its second */
    UG_SHAKE_SHIFTED, /* a softmax, or its logarithm, beside its operand */
    UG_SHAKE_TIE,     /* the first of two floats that are compared */
    /* These three are a 0, which noise may raise. */
    UG_SHAKE_FORMULA,  /* ug_either() then takes its second formula */
    UG_SHAKE_UNZEROED, /* of 0: above 0 where sums that are swamped are not set to 0 */
    UG_SHAKE_UNCOUPLED /* a sum of the backward pass then has exact terms: see below */
} ug_shake_kind;

typedef struct ug_shake {
    ug_shake_kind kind;
    int node; /* of the plain graph */
} ug_shake;

/* Made on first use, and freed with the plain plan. Its tensors and results are the same.
 *
 * With `twinned`, the plan has the same shakes, but works out the exact values beside the noisy
 * ones, for two things that noise alone does not do:
 *
 * - Where terms cancel, a kernel's sum is often exactly 0, and a norm or a softmax of zeros is far
 *   from that of any noise. So each sum that the noise swamps becomes 0.
 * - A derived backward pass takes errors out again that a kernel's simpler one keeps, as when it
 *   subtracts a mean that would be 0 if nothing rounded. So its sums can be made to ignore them. */
const ug_plan *ug_plan_shaken(const ug_plan *plan, bool twinned, ug_error *error);

#endif
