/* A footprint: where a result is wrong, and by how much. Two kernels that fail on one case have the
 * same fault only if their footprints agree. */
#ifndef UG_FUZZ_TRIAL_FOOTPRINT_H
#define UG_FUZZ_TRIAL_FOOTPRINT_H

#include "oracle/cpu/judge.h"

/* Times the `eager` budget. Two right orders of arithmetic differ by two budgets at most, so an
 * element that is this far out under one of them fails under the other too. */
#define UG_CLEAR_SCORE 4.0

/* Some elements and the box around them. Columns are the last axis, and rows all the others. */
typedef struct ug_box {
    int64_t count;
    int64_t rows[2], columns[2]; /* the first and the last; 0 if there is no element */
} ug_box;

typedef struct ug_footprint {
    int64_t height, width;
    ug_box failing, clear; /* past the `eager` budget; and UG_CLEAR_SCORE times past it */
    double size, total;    /* Σ|error| / Σ|exact|: of the failing elements, and of all */
} ug_footprint;

/* `got` is contiguous, and was stored in `dtype`. */
ug_footprint ug_footprint_of(const ug_tensor *got, ug_dtype dtype, const ug_expectation *e);

/* Widens `box` to hold the box of `other`, and takes the greater count. */
void ug_box_widen(ug_box *box, const ug_box *other);

/* One element's error over its budget; infinite if it lacks a NaN that must be passed on. */
double ug_score_at(const ug_expectation *e, int64_t i, double got, ug_dtype dtype);

#endif
