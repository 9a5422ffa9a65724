/* One element against the spread of its samples. Every test is written so that a NaN fails it. As
 * with spread_noise.h, this must be C and C++ at once, and has no branches. */
#ifndef UG_ORACLE_BUDGET_SPREAD_SCORE_H
#define UG_ORACLE_BUDGET_SPREAD_SCORE_H

#include "oracle/budget/spread_noise.h"

/* A pass over a result gives each element these terms. The first is joined by its maximum, and the
 * others by their sum. */
enum { UG_TERMS = 15 };

/* Those of taking in a sample. Logarithms are to base 2, and rough. */
enum {
    UG_TERM_LARGEST_STRAY,
    UG_TERM_STRAYS,
    UG_TERM_VALUES_SIZE,
    UG_TERM_NOT_NOTHING, /* elements whose stray is more than dust */
    UG_TERM_LOG_STRAYS,
    UG_TERM_NOT_ZERO,
    UG_TERM_LOG_SHARES, /* of stray over value */
};

/* Those of scoring. Sizes are in units of each element's budget. */
enum {
    UG_TERM_WORST,
    UG_TERM_OUTSIDE,
    UG_TERM_UNDECIDED,
    UG_TERM_SPECIAL, /* elements that must be an infinity or NaN */
    UG_TERM_DWARFED, /* elements that are far outside their own spread, and under the floor */
    UG_TERM_SIZE,
    UG_TERM_BLIND_SIZE,
    UG_TERM_CLOSE_SIZE, /* of elements that are over their budget by a little */
    UG_TERM_ERROR_BULK,
    UG_TERM_STRAY_BULK,
    UG_TERM_ROUNDING_BULK,
    UG_TERM_ERROR_ALONG, /* times the exact value, as are the next three */
    UG_TERM_STRAY_ALONG,
    UG_TERM_ROUNDING_ALONG,
    UG_TERM_VALUE_ALONG,
};

/* No stray counts as more, so that sums and multiples of them stay finite. */
#define UG_VAST_STRAY 0x1p960

/* An error of more than this many times an element's own budget is not that element's. */
enum { UG_OWN_REACH = 8 };

/* What the elements of a result are. */
typedef enum ug_spread_sort {
    UG_MEASURES,     /* floats of 16 bits or more */
    UG_CODES,        /* see spread_codes.h */
    UG_PACKED_CODES, /* several to an element */
    UG_NIBBLES,      /* likewise, and known to be of 4 bits */
    UG_PLACES,       /* made from an index: where samples disagree, nothing is decided */
} ug_spread_sort;

/* An element's budget is the largest of three spreads, plus its rounding. */
typedef struct ug_allowance {
    double slack;        /* times its own furthest stray */
    double floor, share; /* the tensor's typical stray: absolute, and over the value */
    double zero_floor;   /* in place of `floor`, where the value is 0 */
    double reach;        /* `floor` is at most this many times an element's own budget */
    double roundoff, underflow, largest;
    double least_share; /* what a stray of 0 counts as, over the value */
    double dust;        /* a stray below this says nothing of the typical one */
    uint64_t sort, needs_nan;
} ug_allowance;

static inline bool ug_has_codes(const ug_allowance *allowance)
{
    return allowance->sort != UG_MEASURES && allowance->sort != UG_PLACES;
}

typedef enum ug_pass_kind { UG_TAKE_IN, UG_SCORE, UG_EXPLAIN } ug_pass_kind;

/* `furthest` is the running statistic: the largest finite distance of a sample from `exact`. Its
 * sign is set once a sample is infinite or NaN where `exact` is not, or the reverse. */
typedef struct ug_spread_pass {
    ug_pass_kind kind;
    int64_t count;
    const double *got, *exact, *sample;
    double *furthest;
    double *budgets, *scores; /* written by UG_EXPLAIN, which has no terms */
    ug_allowance allowance;
} ug_spread_pass;

static inline double ug_larger(double a, double b)
{
    return a > b ? a : b;
}

static inline double ug_smaller(double a, double b)
{
    return a < b ? a : b;
}

/* Exact at powers of two, and straight between them. */
static inline double ug_rough_log2(double x)
{
    return (int32_t)(ug_double_bits(x) >> 32) * 0x1p-20 - 1023;
}

/* Gives the new `furthest`. */
static inline double ug_spread_take_in(const ug_allowance *allowance, double exact, double sample,
                                       double furthest, double *terms)
{
    double distance = fabs(sample - exact), size = ug_finite_or_zero(fabs(exact));
    bool differs = (sample != exact) & (!isnan(sample) | !isnan(exact));
    double stray =
        ug_larger(fabs(furthest), ug_smaller(ug_finite_or_zero(distance), UG_VAST_STRAY));
    double counted = ug_larger(stray, allowance->least_share * size);
    terms[UG_TERM_LARGEST_STRAY] = terms[UG_TERM_STRAYS] = stray;
    terms[UG_TERM_VALUES_SIZE] = size;
    bool counts = counted > allowance->dust, has_share = counts & (size > 0);
    terms[UG_TERM_NOT_NOTHING] = ug_blend(counts, 1, 0);
    terms[UG_TERM_LOG_STRAYS] = ug_blend(counts, ug_rough_log2(counted), 0);
    terms[UG_TERM_NOT_ZERO] = ug_blend(has_share, 1, 0);
    terms[UG_TERM_LOG_SHARES] =
        ug_blend(has_share, ug_rough_log2(counted) - ug_rough_log2(size), 0);
    return ug_with_sign(stray, (differs & !(distance < INFINITY)) ? -1 : furthest);
}

/* Gives the budget. */
static inline double ug_spread_score(const ug_allowance *allowance, double got, double exact,
                                     double sample, double furthest, double *terms)
{
    /* Past the dtype's range, an infinity and a saturated value are both right, given the sign. */
    double value = ug_within(ug_finite_or_zero(exact), allowance->largest), size = fabs(value);
    double error = ug_within(got, allowance->largest) - value, stray = fabs(furthest);
    double rounding = allowance->roundoff * size + allowance->underflow;
    /* What is left where all cancels is a product of errors, and now and then far above the rest.
     */
    bool is_noise = (stray > 4 * size) & (size > 0) & (allowance->sort == UG_MEASURES);
    double own =
        ug_larger(ug_blend(is_noise, 3, 1) * allowance->slack * stray, allowance->share * size);
    double floor = ug_smaller(allowance->floor, allowance->reach * (own + rounding));
    double budget = ug_larger(own, ug_blend(size > 0, floor, allowance->zero_floor)) + rounding;

    bool finite = fabs(exact) < INFINITY, same = (got == exact) | (isnan(got) & isnan(exact));
    bool free_nan = isnan(exact) & (allowance->needs_nan == 0),
         unsteady = (ug_with_sign(1.0, furthest) < 0) | (stray > allowance->largest);
    bool excused = free_nan | (unsteady & (!finite | (stray == 0) | !(fabs(got) < INFINITY)));
    bool measured = finite & !excused & !isnan(got);
    double unit = ug_blend(measured, 1 / budget, 0);
    double z = ug_blend(measured, error * unit, 0), along = value * unit;
    double sample_z = ug_within(ug_finite_or_zero(sample - exact), UG_VAST_STRAY) * unit;
    double score = ug_blend(excused | same, 0, ug_blend(measured, fabs(z), INFINITY));

    terms[UG_TERM_WORST] = score;
    terms[UG_TERM_OUTSIDE] = ug_blend(score > 1, 1, 0);
    terms[UG_TERM_UNDECIDED] =
        ug_blend(excused | ((allowance->sort == UG_PLACES) & (stray > 0)), 1, 0);
    terms[UG_TERM_SPECIAL] = ug_blend(finite | excused, 0, 1);
    bool far = fabs(error) > UG_OWN_REACH * (own + rounding);
    terms[UG_TERM_DWARFED] = ug_blend(measured & far & (size > 0) & (score <= 1), 1, 0);
    terms[UG_TERM_SIZE] = size;
    terms[UG_TERM_BLIND_SIZE] = ug_blend(excused | (budget >= size), size, 0);
    terms[UG_TERM_CLOSE_SIZE] = ug_blend((score > 1) & (score <= 4), size, 0);
    terms[UG_TERM_ERROR_BULK] = fabs(z);
    terms[UG_TERM_STRAY_BULK] = fabs(sample_z);
    terms[UG_TERM_ROUNDING_BULK] = rounding * unit;
    terms[UG_TERM_ERROR_ALONG] = z * along;
    terms[UG_TERM_STRAY_ALONG] = sample_z * along;
    terms[UG_TERM_ROUNDING_ALONG] = rounding * unit * fabs(along);
    terms[UG_TERM_VALUE_ALONG] = along * along;
    return budget;
}

static inline double ug_terms_join(int term, double a, double b)
{
    return term == 0 ? ug_larger(a, b) : a + b;
}

#endif
