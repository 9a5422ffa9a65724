/* How extreme a tensor's values are, in the ways that break kernels. */
#ifndef UG_FUZZ_CASE_EXTREMES_H
#define UG_FUZZ_CASE_EXTREMES_H

#include "fuzz/case/case.h"

/* Each is larger for more extreme values. Only finite ones count, and a row is the last axis. */
typedef enum ug_extreme {
    UG_MAGNITUDE,  /* the largest */
    UG_HEIGHT,     /* the largest value */
    UG_DEPTH,      /* the least, negated */
    UG_SUNKENNESS, /* the largest value of the lowest row, negated */
    UG_SPAN,       /* of the widest row */
    UG_OFFSET,     /* the largest mean of a row, over its deviation */
    UG_FAINTNESS,  /* 1 over the magnitude of the smallest row */
    UG_FLATNESS,   /* 1 over the deviation of the flattest row */
    /* Of labels: 1 if it has such a one. */
    UG_HAS_LAST_CLASS,
    UG_HAS_IGNORED,
    UG_EXTREMES,
    /* No predicate has these. They are for hints, and say how much the values can show. */
    UG_RANGE = UG_EXTREMES, /* of the whole tensor */
    UG_FINEST,              /* the least magnitude but 0 */
    UG_MASKED_START,        /* the most -inf with which a row begins */
    UG_ROUNDEST, /* the greatest power of two that divides a label but 0, as at a block's edge */
    UG_ZERO_SHARE,
    UG_MASKED_SHARE, /* of -inf */
    UG_VALUE_MEASURES
} ug_extreme;

static inline bool ug_extreme_is_inverse(ug_extreme measure)
{
    return measure == UG_FAINTNESS || measure == UG_FLATNESS;
}

#define UG_MOST_EXTREME 1e12 /* stands for a division by 0 */

/* A value that a tensor's plain values do not reach, for one of the extremes. */
float ug_extreme_beyond_plain(ug_extreme measure, const ug_port *port);

enum { UG_MEASURED_TENSORS = 16 }; /* the first of an op */

/* 0 for a tensor that the case lacks. Labels have only their own, a height and a range. */
typedef struct ug_extremes {
    float of[UG_MEASURED_TENSORS][UG_VALUE_MEASURES];
} ug_extremes;

/* Of a settled case. A large one is measured at smaller sizes, and an example's values are taken to
 * be plain. */
void ug_case_measure(const ug_case *c, ug_extremes *measures);
/* `tensors` are among the first UG_MEASURED_TENSORS. `roughly` takes under a millisecond, and may
 * miss a rare value of a large case. */
void ug_case_measure_only(const ug_case *c, ug_set tensors, bool roughly, ug_extremes *measures);

#endif
