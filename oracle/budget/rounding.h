/* The numbers that the rule in rule.h and score.h works with. The GPU's kernels include this too.
 */
#ifndef UG_ORACLE_BUDGET_ROUNDING_H
#define UG_ORACLE_BUDGET_ROUNDING_H

#include <stdint.h>

/* Room for an equivalent formula that rounds at other places. */
#define UG_SLACK 2.0
#define UG_ROUNDOFF32 0x1p-24
#define UG_UNDERFLOW32 0x1p-126

/* What one operation adds to the error that it is given. */
typedef struct ug_rounding {
    double relative, underflow; /* rounding the result */
    double own, floor;          /* a function's inaccuracy, relative and absolute */
} ug_rounding;

/* What a simulated arithmetic rounds a value to. A statistic has fp16's digits, not its range. */
typedef enum ug_digits {
    UG_ALL_DIGITS,
    UG_FP32_DIGITS,
    UG_BF16_DIGITS,
    UG_FP16_DIGITS,
    UG_FP16_STATISTIC
} ug_digits;

/* Adding n terms is off by at most min(n - 1, roots × √n) × unit of their total magnitude. */
typedef struct ug_growth {
    double unit, roots;
} ug_growth;

/* The error of a matrix product's operand, which is read as 0 if its size may be below `limit`. */
static inline double ug_flushed_error(double size, double error, double limit)
{
    return size - error < limit && size > error ? size : error;
}

/* The error of a byte of two codes says what each may do, in four bits: nothing, or one of these.
 */
enum { UG_MAY_RISE = 1, UG_MAY_FALL = 2, UG_MAY_BE_ANY = 3 };

/* How one result compares with its budgets, so far. */
typedef struct ug_scores {
    double worst;
    double size, blind_size; /* Σ|exact|; and that of the elements where 0 would have passed */
    double room;             /* Σ min(budget, |exact|) */
    int64_t undecided, non_finite;
} ug_scores;

#endif
