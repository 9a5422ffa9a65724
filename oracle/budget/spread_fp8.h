/* What a tensor core of Ada or Hopper loses in a sum of fp8 products. It adds them 32 at a time to
 * an accumulator. Each of the 33 is first cut, towards zero, to 13 bits below the largest exponent
 * among them, and so is their sum. The loss grows with the accumulator, until that is promoted:
 * added to a float32, and cleared. It depends on the codes' very bits, so no noise stands in for
 * it.
 *
 * As with spread_noise.h, this must be C and C++ at once. */
#ifndef UG_ORACLE_BUDGET_SPREAD_FP8_H
#define UG_ORACLE_BUDGET_SPREAD_FP8_H

#include "oracle/budget/spread_score.h"

#define UG_FP8_LAST_BIT 0x1p-13
enum { UG_FP8_GROUP = 32, UG_FP8_LANES = 32 };

/* All are contiguous and finite. python/ulpgate/reference/native.py has this structure too. */
typedef struct ug_fp8_product {
    int64_t batch, rows, terms, columns;
    int64_t run;                      /* terms between promotions */
    const double *left, *right;       /* codes: (batch, rows, terms), (batch, terms, columns) */
    const double *of_left, *of_right; /* their scales, with one for each group in place of terms */
    double *loss;                     /* (batch, rows, columns): the hardware's less the exact */
    double least_left, least_right;   /* their dtypes' least normal numbers */
} ug_fp8_product;

static inline double ug_leading_bit(double x)
{
    return ug_double_of(ug_double_bits(x) & UINT64_C(0x7FF) << 52);
}

/* As a power of two. A subnormal code has that of the least normal one. */
static inline double ug_exponent_of(double code, double least)
{
    return ug_blend(code == 0, 0, ug_larger(ug_leading_bit(code), least));
}

/* `top` is a power of two, and at least a 256th of |x|. */
static inline double ug_cut_below(double x, double top)
{
    double unit = top * UG_FP8_LAST_BIT;
    double inverse = ug_double_of((UINT64_C(2046) << 52) - ug_double_bits(unit));
    return (int32_t)(x * inverse) * unit;
}

/* Writes up to UG_FP8_LANES adjacent elements of one row, which counts through the batch. */
static inline void ug_fp8_lose(const ug_fp8_product *p, int64_t row, int64_t column, int width)
{
    const double tiny = 0x1p-900;
    int64_t groups = (p->terms + UG_FP8_GROUP - 1) / UG_FP8_GROUP, member = row / p->rows;
    const double *left = p->left + row * p->terms;
    const double *right = p->right + member * p->terms * p->columns + column;
    double held[UG_FP8_LANES], top[UG_FP8_LANES], cut[UG_FP8_LANES], loss[UG_FP8_LANES];
    for (int j = 0; j < width; j++)
        held[j] = loss[j] = 0;
    for (int64_t group = 0; group < groups; group++) {
        int64_t first = group * UG_FP8_GROUP, last = first + UG_FP8_GROUP;
        last = last < p->terms ? last : p->terms;
        for (int j = 0; j < width; j++) {
            held[j] = ug_blend(first % p->run == 0, 0, held[j]);
            top[j] = ug_larger(ug_leading_bit(held[j]), tiny);
        }
        for (int64_t k = first; k < last; k++)
            for (int j = 0; j < width; j++)
                top[j] = ug_larger(top[j],
                                   ug_exponent_of(left[k], p->least_left) *
                                       ug_exponent_of(right[k * p->columns + j], p->least_right));
        for (int j = 0; j < width; j++)
            cut[j] = ug_cut_below(held[j], top[j]);
        for (int64_t k = first; k < last; k++) {
            for (int j = 0; j < width; j++) {
                double term = left[k] * right[k * p->columns + j];
                held[j] += term;
                cut[j] += ug_cut_below(term, top[j]);
            }
        }
        const double *scales = p->of_right + (member * groups + group) * p->columns + column;
        for (int j = 0; j < width; j++) {
            double sum = ug_cut_below(cut[j], ug_larger(ug_leading_bit(cut[j]), tiny));
            loss[j] += (sum - held[j]) * p->of_left[row * groups + group] * scales[j];
            held[j] = sum;
        }
    }
    for (int j = 0; j < width; j++)
        p->loss[row * p->columns + column + j] = loss[j];
}

#endif
