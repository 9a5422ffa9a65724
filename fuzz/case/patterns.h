/* Each element depends on the seed and its position alone, through integer hashes and correctly
 * rounded float32 operations with no contraction: the same bits on every host and device. This is
 * C to values.c, and C++ to values.cu. */
#ifndef UG_FUZZ_CASE_PATTERNS_H
#define UG_FUZZ_CASE_PATTERNS_H

#include "base/macros.h"
#include "base/random.h"
#include "fuzz/case/recipe.h"

#include <math.h>
#include <string.h>

static inline float unit(uint32_t bits)
{
    return (float)(int32_t)(bits >> 8) * 0x1p-24F;
}

/* The sum of four uniform values, scaled to a variance of 1. */
static inline float normal(uint32_t bits)
{
    uint32_t more = ug_mix32(bits + 0x68E31DA4);
    int32_t sum = (int32_t)((bits & 0xFFFF) + (bits >> 16) + (more & 0xFFFF) + (more >> 16));
    return (float)(sum - 2 * 0xFFFF) * 2.6428998e-5F;
}

/* 2^-13 to 2^2. */
static inline float octave(uint32_t bits)
{
    uint32_t exponent = (127 - 13 + (bits & 15)) << 23;
    float value;
    memcpy(&value, &exponent, sizeof value);
    return value;
}

static int64_t below(uint32_t bits, int64_t limit)
{
    return (int64_t)(((uint64_t)bits * (uint64_t)UG_MIN(limit, UINT32_MAX)) >> 32);
}

UG_VECTORISED static void draw(float *to, ug_pattern pattern, uint64_t key, uint32_t start, int n)
{
    switch (pattern) {
    case UG_UNIFORM:
        for (int i = 0; i < n; i++)
            to[i] = 2 * unit(ug_random_at(key, start + i)) - 1;
        break;
    case UG_WHOLE:
        for (int i = 0; i < n; i++)
            to[i] = (float)((int32_t)(((ug_random_at(key, start + i) >> 16) * 7) >> 16) - 3);
        break;
    case UG_SPREAD:
        for (int i = 0; i < n; i++) {
            uint32_t bits = ug_random_at(key, start + i);
            to[i] = (1 + unit(bits)) * octave(bits) * (float)((int32_t)((bits & 16) >> 3) - 1);
        }
        break;
    case UG_CONSTANT_VALUE:
        memset(to, 0, n * sizeof *to);
        break;
    default:
        for (int i = 0; i < n; i++)
            to[i] = normal(ug_random_at(key, start + i));
    }
}

UG_VECTORISED static void stretch(float *values, int n, float scale, float mean, float limit)
{
    for (int i = 0; i < n; i++) {
        float value = values[i] * scale + mean;
        value = value > limit ? limit : value;
        values[i] = value < -limit ? -limit : value;
    }
}

static int64_t favourite_of(const ug_maker *m, int64_t row)
{
    int64_t label = m->labels ? m->labels[row] : -1;
    return label >= 0 && label < m->width
               ? label
               : below(ug_random_at(m->keys[UG_OF_FAVOURITES], (uint32_t)row), m->width);
}

/* Sets a share of the values, chosen at random. */
UG_VECTORISED static void strew(float *values, int n, uint64_t key, uint32_t start, float share,
                                float value)
{
    for (int i = 0; i < n; i++)
        values[i] = unit(ug_random_at(key, start + i)) < share ? value : values[i];
}

static bool is_accented(const ug_maker *m, int64_t at)
{
    bool by_rows = m->recipe.accent == UG_ZERO_ROWS || m->recipe.accent == UG_MASKED_ROWS;
    return unit(by_rows ? ug_random_at(m->rows_key, (uint32_t)(at / m->slab))
                        : ug_random_at(m->keys[UG_OF_ACCENTS], (uint32_t)at)) < m->recipe.amount;
}

/* For n elements of one row, from a column on. */
static void accent(const ug_maker *m, float *values, int n, int64_t row, int64_t column)
{
    ug_accent kind = (ug_accent)m->recipe.accent;
    float amount = m->recipe.amount;
    int64_t favourite = favourite_of(m, row);
    if (kind >= UG_SPIKE_FIRST && kind <= UG_SPIKE_FAVOURITE) {
        int64_t at = kind == UG_SPIKE_FIRST ? 0 : kind == UG_SPIKE_LAST ? m->width - 1 : favourite;
        if (at >= column && at < column + n)
            stretch(values + at - column, 1, 1, amount, m->largest);
        return;
    }
    bool masks = kind >= UG_MASK_RANDOM;
    bool spares =
        (masks || kind == UG_ONE_EACH_ROW) && favourite >= column && favourite < column + n;
    float spared = spares ? values[favourite - column] : 0, value = masks ? -INFINITY : 0;
    int64_t masked = (int64_t)((double)amount * (double)m->width + 0.5);
    int64_t from = kind == UG_MASK_BACK ? m->width - masked - column : 0;
    int64_t to = kind == UG_MASK_FRONT ? UG_MIN(masked - column, n) : n;
    if (kind == UG_ZEROS || kind == UG_MASK_RANDOM)
        strew(values, n, m->keys[UG_OF_ACCENTS], (uint32_t)(row * m->width + column), amount,
              value);
    else if (kind != UG_ONE_ROW ||
             row != below(ug_random_at(m->keys[UG_OF_ACCENTS], 0), m->count / m->width))
        for (int64_t i = UG_MAX(from, 0); i < to; i++)
            values[i] = value;
    if (spares)
        values[favourite - column] = spared;
}

static void scale_row(const ug_maker *m, float *values, int n, int64_t row, int64_t column)
{
    (void)column;
    float magnitude = octave(ug_random_at(m->keys[UG_OF_ROWS], (uint32_t)row));
    for (int i = 0; i < n; i++)
        values[i] *= magnitude;
}

/* A point on the circle from one rational parameter, which needs no library function. The
 * cosines and sines of a case share their stream. */
static void rotate_row(const ug_maker *m, float *values, int n, int64_t row, int64_t column)
{
    int64_t half = UG_MAX(m->width / 2, 1);
    for (int i = 0; i < n; i++) {
        uint32_t bits = ug_random_at(m->angles_key, (uint32_t)(row * half + (column + i) % half));
        float t = 2 * unit(bits) - 1, square = t * t;
        float across = bits & 1 ? square - 1 : 1 - square;
        values[i] = (m->domain == UG_COSINES ? across : 2 * t) / (1 + square);
    }
}

static void by_rows(const ug_maker *m, float *values, int n, int64_t start,
                    void (*apply)(const ug_maker *, float *, int, int64_t, int64_t))
{
    int64_t row = start / m->width, column = start % m->width;
    for (int done = 0, length; done < n; done += length, row++, column = 0) {
        length = (int)UG_MIN(n - done, m->width - column);
        apply(m, values + done, length, row, column);
    }
}

UG_VECTORISED static void align(float *values, int n, const double *signs)
{
    for (int i = 0; i < n; i++)
        values[i] = signs[i] < 0 ? -fabsf(values[i]) : fabsf(values[i]);
}

/* As fminf(), for a limit that is no NaN; the library's is a call. */
static inline float at_most(float value, float limit)
{
    return value < limit ? value : limit;
}

UG_VECTORISED static void enter_domain(const ug_maker *m, float *values, int n)
{
    if (m->domain == UG_POSITIVE) {
        for (int i = 0; i < n; i++)
            values[i] = fabsf(values[i]) > m->least ? fabsf(values[i]) : m->least;
    } else if (m->domain == UG_LOG_PROBABILITIES) {
        /* Down from about 1 / width, as far as float32 can take the exponential. */
        float top = 0.625F * (float)ilogb((double)m->width);
        for (int i = 0; i < n; i++)
            values[i] = -at_most(fabsf(values[i]), 64) - top;
    } else if (m->domain == UG_PROBABILITIES) {
        /* Fourth powers, so that a wide recipe gives probabilities that underflow; -inf gives 0. */
        for (int i = 0; i < n; i++) {
            float square = at_most(values[i] * values[i], 0x1p40F) + 0x1p-30F;
            values[i] = fabsf(values[i]) == INFINITY ? 0 : square * square;
        }
    }
}

/* For an aligned pattern, `signs` are the guide's values, or zeros. */
static void make_chunk(const ug_maker *m, float *values, int n, int64_t start, const double *signs)
{
    const ug_recipe *recipe = &m->recipe;
    if (m->domain == UG_COSINES || m->domain == UG_SINES) {
        by_rows(m, values, n, start, rotate_row);
        return;
    }
    draw(values, (ug_pattern)recipe->pattern, m->keys[UG_OF_ELEMENTS], (uint32_t)start, n);
    if (recipe->pattern == UG_ROWS)
        by_rows(m, values, n, start, scale_row);
    if (recipe->pattern == UG_ALIGNED)
        align(values, n, signs);
    stretch(values, n, recipe->scale, recipe->mean, m->largest);
    if (recipe->accent != UG_NO_ACCENT && recipe->accent < UG_IGNORED)
        by_rows(m, values, n, start, accent);
    if (recipe->accent == UG_ZERO_ROWS || recipe->accent == UG_MASKED_ROWS)
        for (int i = 0; i < n; i++)
            if (is_accented(m, start + i))
                values[i] = recipe->accent == UG_ZERO_ROWS ? 0 : -INFINITY;
    enter_domain(m, values, n);
}

static int64_t label_at(const ug_maker *m, int64_t at)
{
    ug_pattern pattern = (ug_pattern)m->recipe.pattern;
    uint32_t bits = ug_random_at(m->keys[UG_OF_ELEMENTS], (uint32_t)at);
    bool last = pattern == UG_LAST_CLASS || (pattern == UG_END_CLASSES && bits >> 31);
    if (m->recipe.accent != UG_NO_ACCENT && is_accented(m, at))
        return m->recipe.accent == UG_IGNORED ? m->ignored : 0;
    if (pattern == UG_RUNS) {
        bits = ug_random_at(m->keys[UG_OF_ROWS], (uint32_t)(at / 4));
        return m->first + (below(bits, m->classes) + (bits & 1) * (at % 4)) % m->classes;
    }
    return m->first + (pattern == UG_ANY_CLASS ? below(bits, m->classes)
                       : last                  ? m->classes - 1
                                               : 0);
}

#endif
