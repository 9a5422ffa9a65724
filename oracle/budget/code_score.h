/* One code against its budget: an integer or an 8-bit float, or a byte with two of 4 bits.
 *
 * A result's exact value and error are those before it is rounded, as a float's are. It may be any
 * code that some value within that error rounds to, and it saturates. The GPU's kernels include
 * this too, so it must be C and C++ at once. */
#ifndef UG_ORACLE_BUDGET_CODE_SCORE_H
#define UG_ORACLE_BUDGET_CODE_SCORE_H

#include "base/narrow.h"
#include "oracle/budget/rounding.h"

/* Among the results of a graph. */
static inline bool ug_holds_pairs(ug_dtype dtype)
{
    return dtype == UG_UINT8 || dtype == UG_FP4_X2;
}

/* Of a number that is not NaN. */
static inline double ug_nearest_code(double x, ug_dtype dtype)
{
    const double whole = 0x1.8p52; /* doubles of this size are 1 apart */
    if (ug_dtype_is_fp8(dtype)) {
        double least = dtype == UG_FP8_E8M0 ? 0 : -0x1p127;
        return ug_fp8_value(ug_fp8_bits((float)fmin(fmax(x, least), 0x1p127), dtype), dtype);
    }
    double end = ug_two_to_the(ug_dtype_bits(dtype) - 1);
    x = dtype == UG_BOOL ? fmin(fmax(x, 0.0), 1.0) : fmin(fmax(x, -end), end - 1);
    return fabs(x) < whole / 3 ? x + whole - whole : x;
}

/* The place of a nibble's value among the 16, up to a turn. The two zeros of fp4 share theirs. */
static inline int ug_nibble_place(int nibble, ug_dtype dtype)
{
    return dtype == UG_FP4_X2 && nibble >= 8 ? 8 - nibble : nibble;
}

/* Of the low nibble, or with a `shift` of 4 the high one. */
static inline int ug_nibble_doubt(double error, int shift)
{
    return error < 256 ? (int)error >> shift & UG_MAY_BE_ANY : UG_MAY_BE_ANY;
}

/* No other code is as near to `exact` as the furthest that is right. For a byte of two, this is
 * only the least distance that takes in all that are right. */
static inline double ug_code_budget(double exact, double error, ug_dtype dtype)
{
    const double room = UG_SLACK * error, dust = 0x1p-200;
    if (isnan(exact) || isinf(error))
        return INFINITY;
    if (ug_holds_pairs(dtype)) {
        double budget = 0.5;
        for (int shift = 0; shift <= 4; shift += 4) {
            bool either_zero = dtype == UG_FP4_X2 && ((int)exact >> shift & 7) == 0;
            budget += (ug_nibble_doubt(error, shift) ? 15 : 8 * either_zero) << shift;
        }
        return budget;
    }
    double down = exact - ug_nearest_code(exact - room, dtype);
    double up = ug_nearest_code(exact + room, dtype) - exact;
    return fmax(fabs(down), fabs(up)) * (1 + 0x1p-40) + dust;
}

/* Each nibble that is wrong adds 2. */
static inline double ug_pair_score(int got, int exact, double error, ug_dtype dtype)
{
    double score = 0;
    for (int shift = 0; shift <= 4; shift += 4) {
        int doubt = ug_nibble_doubt(error, shift);
        int rise = (ug_nibble_place(got >> shift & 15, dtype) -
                    ug_nibble_place(exact >> shift & 15, dtype) + 32) %
                   16;
        bool right = !rise || doubt == UG_MAY_BE_ANY || (rise == 1 && doubt == UG_MAY_RISE) ||
                     (rise == 15 && doubt == UG_MAY_FALL);
        score += right ? 0 : 2;
    }
    return score;
}

static inline void ug_scores_add_code(ug_scores *scores, double got, double exact, double error,
                                      ug_dtype dtype)
{
    double budget = ug_code_budget(exact, error, dtype);
    if (isinf(budget)) {
        scores->undecided++;
        return;
    }
    double size = fabs(ug_holds_pairs(dtype) ? exact : ug_nearest_code(exact, dtype));
    double score = fabs(got) < INFINITY ? fabs(got - exact) / budget : INFINITY;
    bool blind = budget >= fabs(exact);
    if (ug_holds_pairs(dtype)) {
        score = ug_pair_score((int)got, (int)exact, error, dtype);
        blind = ug_pair_score(0, (int)exact, error, dtype) == 0;
    }
    scores->worst = fmax(scores->worst, score);
    scores->non_finite += !(fabs(got) < INFINITY);
    scores->size += size;
    scores->blind_size += blind ? size : 0;
    scores->room += ug_holds_pairs(dtype) ? 0 : fmin(UG_SLACK * error, size);
}

#endif
