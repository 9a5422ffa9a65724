/* Float32 arithmetic on single values, written without calls or loops so that a loop which uses it
 * vectorises: 16-bit conversions, compensated addition, exp, sigmoid and tanh. */
#ifndef ULPGATE_CPU_SCALAR_H
#define ULPGATE_CPU_SCALAR_H

#include <math.h>
#include <stdint.h>
#include <string.h>

static inline uint32_t bits_of(float value)
{
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

static inline float float_of(uint32_t bits)
{
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

/* ---- Conversions: to nearest, ties to even ---- */

static inline float from_bf16(uint16_t bits)
{
    return float_of((uint32_t)bits << 16);
}

static inline uint16_t to_bf16(float value)
{
    uint32_t bits = bits_of(value);
    uint32_t rounded = bits + 0x7FFF + (bits >> 16 & 1);
    return (uint16_t)((isnan(value) ? 0x7FC00000 : rounded) >> 16);
}

enum { FP16_REBIAS = (127 - 15) << 23, FP16_INFINITY = 0x7C00, FP16_NAN = 0x7E00 };

static inline float from_fp16(uint16_t bits)
{
    int32_t magnitude = bits & 0x7FFF;
    int32_t normal = (magnitude << 13) + (magnitude < FP16_INFINITY ? 1 : 2) * FP16_REBIAS;
    float value = magnitude < 0x400 ? (float)magnitude * 0x1p-24f : float_of((uint32_t)normal);
    return float_of(bits_of(value) | (uint32_t)(bits & 0x8000) << 16);
}

static inline uint16_t to_fp16(float value)
{
    float size = fabsf(value);
    uint32_t bits = bits_of(size);
    uint32_t normal = (bits - FP16_REBIAS + 0xFFF + (bits >> 13 & 1)) >> 13;
    /* Floats just above 0.5 are 2^-24 apart, as fp16's subnormals are: the addition rounds. */
    uint32_t subnormal = bits_of(size + 0.5f) - bits_of(0.5f);
    uint32_t magnitude = size < 0x1p-14f ? subnormal : normal;
    magnitude = size >= 65520.0f ? FP16_INFINITY : magnitude;
    magnitude = isnan(value) ? FP16_NAN : magnitude;
    return (uint16_t)(magnitude | (bits_of(value) >> 16 & 0x8000));
}

/* ---- Sums ---- */

/* Kahan's summation: `excess` is what rounding has added to `sum` so far. Both start at 0. */
static inline void add_compensated(float *sum, float *excess, float term)
{
    float corrected = term - *excess;
    float next = *sum + corrected;
    float added = (next - *sum) - corrected;
    *excess = fabsf(next) < INFINITY ? added : 0; /* or an infinite sum would turn into NaN */
    *sum = next;
}

/* ---- Functions ---- */

/* exp(x) = power * (1 + rest), where power is a power of two and |rest| < 0.42. */
typedef struct exp_parts {
    float power, rest;
} exp_parts;

/* For |x| up to 87.34. */
static inline exp_parts exp_split(float x)
{
    const float integer_grid = 0x1.8p23f; /* floats of this size are 1 apart */
    const float ln2_high = 0x1.62e4p-1f;  /* short, so that n * ln2_high is exact */
    const float ln2_low = 0x1.7f7d1cp-20f;
    float on_grid = x * 1.44269504f + integer_grid;
    float n = on_grid - integer_grid;
    float r = (x - n * ln2_high) - n * ln2_low;

    /* Taylor's series to r^7, in pairs to shorten the chain of dependent operations. */
    float r2 = r * r;
    float high = (1.0f / 24 + r * (1.0f / 120)) + r2 * (1.0f / 720 + r * (1.0f / 5040));
    float rest = r + r2 * ((0.5f + r * (1.0f / 6)) + r2 * high);
    return (exp_parts){float_of((bits_of(on_grid) + 127) << 23), rest};
}

/* For x <= 0, -inf included. A result below the smallest normal float is 0. */
static inline float exp_nonpositive(float x)
{
    exp_parts parts = exp_split(x);
    return x < -87.3365f ? 0 : parts.power * (1 + parts.rest);
}

/* A function and its derivative at one point. */
typedef struct tangent {
    float value, slope;
} tangent;

/* From exp(-|x|), which cannot overflow; the slope has no 1 - value to cancel. */
static inline tangent sigmoid(float x)
{
    float decay = exp_nonpositive(-fabsf(x));
    float upper = 1 / (1 + decay), lower = decay * upper;
    return (tangent){x < 0 ? lower : upper, lower * upper};
}

/* From exp(-2|x|) - 1, formed so that it keeps its relative accuracy near 0. */
static inline tangent hyperbolic_tangent(float x)
{
    float size = fabsf(x) > 20 ? 20 : fabsf(x);
    exp_parts parts = exp_split(-2 * size);
    float less_one = parts.power * parts.rest + (parts.power - 1);
    float value = copysignf(less_one / (less_one + 2), x);
    return (tangent){value, (1 - value) * (1 + value)};
}

#endif
