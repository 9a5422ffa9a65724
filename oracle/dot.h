/* Matrix products with their errors, through OpenBLAS, a panel at a time. */
#ifndef UG_ORACLE_DOT_H
#define UG_ORACLE_DOT_H

#include "oracle/evaluate.h"

/* A node that can be read in any order: an input, or else planes in a slot. */
typedef struct ug_source {
    const ug_tensor *tensor;
    ug_planes planes;
    ug_strides strides;
    ug_rounding narrowing; /* of a float32 input that the arithmetic may first store in 16 bits */
} ug_source;

/* Gives an input's elements their errors. */
void ug_source_admit(const ug_source *source, const ug_steps *steps, ug_planes planes,
                     int64_t count);

/* Reads the elements at `base` plus each offset. `to` has room to the end of a vector. */
void ug_source_read(const ug_source *source, const ug_steps *steps, int64_t base,
                    const int64_t *offsets, int64_t count, ug_planes to);

typedef struct ug_product {
    const ug_source *a, *b, *out;
    ug_dims a_dims, b_dims, over;
    const int64_t *sizes;
    bool errors;
    double growth; /* see ug_tier_dot_growth() */
} ug_product;

/* Leaves the result unrounded. Fails only for want of memory. */
bool ug_multiply(ug_oracle *oracle, const ug_product *product);

#endif
