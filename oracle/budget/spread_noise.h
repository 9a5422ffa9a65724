/* Rounding noise on one element. It depends only on a key, the element's position and its value, so
 * a sample repeats exactly. The GPU's kernels include this too, so it must be C and C++ at once;
 * and it has no branches, so that the CPU's loops over it become vector instructions. */
#ifndef UG_ORACLE_BUDGET_SPREAD_NOISE_H
#define UG_ORACLE_BUDGET_SPREAD_NOISE_H

#include "base/random.h"

#include <math.h>

/* Each element draws one number r in [-1, 1), which every size here but `bias` and `drift` is
 * multiplied by. Flags are as wide as the values, for the vectoriser. */
typedef struct ug_noise {
    uint64_t key;
    bool by_value; /* equal values draw alike, as they round alike */
    double ramp;   /* unless 0, r is the position from 1 times this, and not drawn */

    double relative, bias;
    double underflow;         /* absolute, but it does not change the sign */
    double absolute, at_zero; /* for elements that are not 0, and those that are */
    double cancelled;         /* relative to the element beside it */
    double exponent;          /* relative to the product of the two */
    double drift;             /* times the element beside it, with its sign */

    double bound;    /* rounding does not carry a value out of [-bound, bound] */
    uint64_t spared; /* unless 0: a value with none of these bits set is exact */
    /* It is also exact where it equals the element beside it, or where that is 0. */
    uint64_t spares_equal, spares_zero;

    /* Unless `dropped` is 0, those bits are then really rounded away, in this range. */
    uint64_t dropped;
    double least, largest;
} ug_noise;

/* Noise on adjacent elements. `to` may be `from`, and `beside` may be null. */
typedef struct ug_shaking {
    double *to;
    const double *from, *beside;
    int64_t count;
    ug_noise noise;
} ug_shaking;

static inline uint64_t ug_double_bits(double x)
{
    uint64_t bits;
    memcpy(&bits, &x, sizeof bits);
    return bits;
}

static inline double ug_double_of(uint64_t bits)
{
    double x;
    memcpy(&x, &bits, sizeof x);
    return x;
}

/* `?:` by masks. GCC turns a few `?:` in a row into jumps, and then leaves the loop scalar. */
static inline double ug_blend(bool first, double a, double b)
{
    uint64_t mask = -(uint64_t)first;
    return ug_double_of((ug_double_bits(a) & mask) | (ug_double_bits(b) & ~mask));
}

static inline double ug_with_sign(double size, double sign)
{
    const uint64_t top = UINT64_C(1) << 63;
    return ug_double_of((ug_double_bits(size) & ~top) | (ug_double_bits(sign) & top));
}

static inline double ug_within(double x, double bound)
{
    return ug_blend(fabs(x) > bound, ug_with_sign(bound, x), x);
}

static inline double ug_finite_or_zero(double x)
{
    return ug_blend(fabs(x) < INFINITY, x, 0);
}

/* To nearest even. `x` is finite. */
static inline double ug_noise_round(const ug_noise *noise, double x)
{
    uint64_t bits = ug_double_bits(x);
    bits += (noise->dropped >> 1) + ((bits & (noise->dropped + 1)) != 0);
    double rounded = ug_double_of(bits & ~noise->dropped);
    double size = ug_blend(fabs(rounded) < noise->least, 0, fabs(rounded));
    return ug_with_sign(ug_blend(size > noise->largest, INFINITY, size), x);
}

static inline double ug_noise_draw(const ug_noise *noise, double x, uint32_t position)
{
    float size = (float)fabs(x);
    uint32_t value;
    memcpy(&value, &size, sizeof value);
    uint32_t of_value = noise->by_value ? UINT32_MAX : 0;
    return (int32_t)ug_random_at(noise->key, (value & of_value) | (position & ~of_value)) * 0x1p-31;
}

/* All that most steps need. Zeros, infinities and NaNs stay as they are. */
static inline double ug_noise_add_plain(const ug_noise *noise, double x, double r)
{
    double size = fabs(x);
    double moved = size * (1 + r * noise->relative + noise->bias) + r * noise->underflow;
    moved = ug_blend((moved < 0) | (size == 0), 0, moved);
    moved = ug_blend((size <= noise->bound) & (moved > noise->bound), noise->bound, moved);
    return ug_with_sign(moved, x);
}

/* Whether it needs none of what only a few samples and steps have. */
static inline bool ug_noise_is_usual(const ug_noise *noise)
{
    return noise->ramp == 0 && noise->at_zero == 0 && noise->drift == 0 && !noise->spared &&
           !noise->dropped;
}

static inline bool ug_noise_is_plain(const ug_noise *noise, bool has_beside)
{
    return ug_noise_is_usual(noise) && !has_beside && noise->absolute == 0;
}

/* `beside` is NaN where there is none. `usual` must be a constant, and only saves time. */
static inline double ug_noise_add(const ug_noise *noise, bool usual, double x, double beside,
                                  uint32_t position)
{
    double r = ug_noise_draw(noise, x, position), other = ug_finite_or_zero(fabs(beside));
    if (!usual)
        r = ug_blend(noise->ramp == 0, r, noise->ramp * ((int32_t)(position & 0x7FFFFFFF) + 1.0));
    double y = ug_noise_add_plain(noise, x, r);
    y += r * (ug_blend(x == 0, usual ? 0 : noise->at_zero, noise->absolute) +
              (noise->cancelled + noise->exponent * fabs(x)) * other);
    if (!usual)
        y += noise->drift * ug_finite_or_zero(beside);
    y = ug_within(y, ug_blend(fabs(x) <= noise->bound, noise->bound, INFINITY));
    bool stays =
        ((noise->spares_equal != 0) & (beside == x)) | ((noise->spares_zero != 0) & (beside == 0));
    if (!usual) {
        y = ug_blend(noise->dropped != 0, ug_noise_round(noise, y), y);
        stays |= ((ug_double_bits(x) & noise->spared) | !noise->spared) == 0;
    }
    return ug_blend(!stays & (fabs(x) < INFINITY) & (y != x), y, x);
}

#endif
