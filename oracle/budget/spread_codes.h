/* Codes: results that are integers or 8-bit floats. A kernel's may differ from the exact one only
 * as some sample's does: 10.4 may become 11 and never 9, and a flip of one nibble excuses nothing
 * in its neighbour. So a code's running statistic is no distance. Its bits are
 *
 *   63       as for any result: a sample was infinite or NaN where the exact value is not
 *   62..32   how far samples have gone down, as a float32
 *   31..0    how far they have gone up; for packed codes, the bits that they have flipped
 *
 * As with spread_noise.h, this must be C and C++ at once. */
#ifndef UG_ORACLE_BUDGET_SPREAD_CODES_H
#define UG_ORACLE_BUDGET_SPREAD_CODES_H

#include "oracle/budget/spread_score.h"

static inline uint32_t ug_float_word(double size)
{
    float narrow = (float)ug_smaller(size, 0x1p127);
    uint32_t word;
    memcpy(&word, &narrow, sizeof word);
    return word & 0x7FFFFFFF;
}

static inline double ug_word_float(uint32_t word)
{
    float narrow;
    memcpy(&narrow, &word, sizeof narrow);
    return narrow;
}

static inline uint32_t ug_flipped_bits(double a, double b)
{
    return (uint32_t)((int64_t)ug_finite_or_zero(a) ^ (int64_t)ug_finite_or_zero(b));
}

/* A step from 7 to 8, or from 0 to -1, flips a whole nibble. That allows no other value in it. */
static inline bool ug_carries_are_steps(double got, double exact, uint32_t flipped)
{
    uint32_t ours = ug_flipped_bits(exact, 0), theirs = ug_flipped_bits(got, 0);
    bool are_steps = true;
    for (int at = 0; at < 32; at += 4) {
        uint32_t step = ((theirs >> at) - (ours >> at)) & 15, flips = (theirs ^ ours) >> at & 15;
        are_steps &= (flipped >> at & 15) != 15 || step <= 1 || step == 15 || flips == 15;
    }
    return are_steps;
}

/* Gives the new statistic. */
static inline double ug_code_take_in(const ug_allowance *allowance, double exact, double sample,
                                     double statistic)
{
    uint64_t bits = ug_double_bits(statistic), unsteady = bits >> 63;
    uint32_t down = bits >> 32 & 0x7FFFFFFF, up = (uint32_t)bits;
    double stray = sample - exact;
    if (!(fabs(stray) < INFINITY))
        unsteady |= sample != exact && !(isnan(sample) && isnan(exact));
    else if (allowance->sort != UG_CODES)
        up |= ug_flipped_bits(sample, exact);
    else if (stray > 0)
        up = ug_float_word(ug_larger(stray, ug_word_float(up)));
    else
        down = ug_float_word(ug_larger(-stray, ug_word_float(down)));
    return ug_double_of(unsteady << 63 | (uint64_t)down << 32 | up);
}

/* What ug_spread_score() takes as the furthest sample. For a `got` of NaN, that is the furthest
 * that any right code could be. */
static inline double ug_code_furthest(const ug_allowance *allowance, double got, double exact,
                                      double statistic)
{
    uint64_t bits = ug_double_bits(statistic);
    double down = ug_word_float(bits >> 32 & 0x7FFFFFFF), up = ug_word_float((uint32_t)bits);
    double furthest = got > exact ? up : got < exact ? down : ug_larger(down, up);
    if (allowance->sort != UG_CODES) {
        bool as_samples = !(ug_flipped_bits(got, exact) & ~(uint32_t)bits);
        if (allowance->sort == UG_NIBBLES)
            as_samples &= ug_carries_are_steps(got, exact, (uint32_t)bits);
        furthest = isnan(got) ? (uint32_t)bits : as_samples ? fabs(got - exact) : 0;
    }
    return ug_with_sign(furthest, statistic);
}

/* One element of any pass over codes. */
static inline void ug_code_pass(const ug_spread_pass *p, int64_t i, double *terms)
{
    const ug_allowance *a = &p->allowance;
    if (p->kind == UG_TAKE_IN) {
        p->furthest[i] = ug_code_take_in(a, p->exact[i], p->sample[i], p->furthest[i]);
        return;
    }
    double furthest = ug_code_furthest(a, p->got[i], p->exact[i], p->furthest[i]);
    double budget = ug_spread_score(a, p->got[i], p->exact[i], p->sample[i], furthest, terms);
    double of_zero[UG_TERMS]; /* a code is blind only if samples have taken it to 0 */
    furthest = ug_code_furthest(a, 0, p->exact[i], p->furthest[i]);
    ug_spread_score(a, 0, p->exact[i], p->sample[i], furthest, of_zero);
    terms[UG_TERM_BLIND_SIZE] = of_zero[UG_TERM_BLIND_SIZE];
    if (p->kind == UG_EXPLAIN) {
        p->budgets[i] = budget;
        p->scores[i] = terms[UG_TERM_WORST];
    }
}

#endif
