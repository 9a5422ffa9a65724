/* 8-bit floats, one at a time. Integer arithmetic only, so that every host and device makes the
 * same bits: the GPU's kernels include this, as C++. */
#ifndef UG_BASE_NARROW_H
#define UG_BASE_NARROW_H

#include "base/dtype.h"

#include <math.h>
#include <string.h>

/* The table's columns, for code that cannot reach ug_dtypes[]. */
/* NOLINTBEGIN(bugprone-macro-parentheses): these are parts of one expression */
#define UG_BITS_IF(constant, n, t, f, d, bits, ...) +(dtype == constant) * (bits)
#define UG_ENCODING_IF(constant, n, t, f, d, b, encoding, ...) +(dtype == constant) * (encoding)
#define UG_FRACTION_IF(constant, n, t, f, d, b, e, fraction, ...) +(dtype == constant) * (fraction)
/* NOLINTEND(bugprone-macro-parentheses) */

static inline int ug_dtype_bits(ug_dtype dtype)
{
    return 0 UG_EACH_DTYPE(UG_BITS_IF);
}

static inline ug_encoding ug_dtype_encoding(ug_dtype dtype)
{
    return (ug_encoding)(0 UG_EACH_DTYPE(UG_ENCODING_IF));
}

static inline int ug_dtype_fraction_bits(ug_dtype dtype)
{
    return 0 UG_EACH_DTYPE(UG_FRACTION_IF);
}

static inline bool ug_dtype_is_fp8(ug_dtype dtype)
{
    return ug_dtype_bits(dtype) == 8 && ug_dtype_encoding(dtype) >= UG_IEEE;
}

static inline double ug_two_to_the(int power)
{
    const uint64_t bits = (uint64_t)(1023 + power) << 52;
    double value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static inline double ug_fp8_value(unsigned bits, ug_dtype dtype)
{
    const uint32_t nan_bits = 0x7FC00000;
    float nan;
    memcpy(&nan, &nan_bits, sizeof nan);
    ug_encoding encoding = ug_dtype_encoding(dtype);
    if (encoding == UG_POWER_OF_TWO)
        return bits == 0xFF ? nan : ug_two_to_the((int)bits - 127);
    int places = ug_dtype_fraction_bits(dtype), top = 0x7F >> places;
    int exponent = (int)(bits & 0x7F) >> places, fraction = (int)bits & ((1 << places) - 1);
    int bias = top / 2 + (encoding == UG_FINITE_UZ);
    double sign = bits & 0x80 ? -1 : 1;
    if (encoding == UG_IEEE && exponent == top)
        return fraction ? nan : sign * INFINITY;
    if (encoding == UG_FINITE_UZ ? bits == 0x80 : (bits & 0x7F) == 0x7F)
        return nan;
    return sign * (fraction + (exponent ? 1 << places : 0)) *
           ug_two_to_the((exponent ? exponent : 1) - bias - places);
}

/* To nearest even. What is too large becomes the largest value, unless it is an infinity that the
 * dtype has. A power of two has no sign. */
static inline uint8_t ug_fp8_bits(float value, ug_dtype dtype)
{
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    uint32_t magnitude = bits & 0x7FFFFFFF, sign = bits >> 31 << 7;
    ug_encoding encoding = ug_dtype_encoding(dtype);
    if (magnitude > 0x7F800000)
        return encoding == UG_FINITE_UZ ? 0x80 : encoding == UG_POWER_OF_TWO ? 0xFF : 0x7F;
    if (encoding == UG_POWER_OF_TWO)
        return (uint8_t)(magnitude >= 0x7F000000 ? 0xFE
                         : magnitude < 0x600000  ? 0
                                                 : (magnitude + 0x400000) >> 23);

    int places = ug_dtype_fraction_bits(dtype), top = 0x7F >> places;
    int exponent = (int)(magnitude >> 23) - 127 + top / 2 + (encoding == UG_FINITE_UZ);
    int dropped = 23 - places + (exponent < 1 ? 1 - exponent : 0);
    uint32_t digits = (magnitude & 0x7FFFFF) | 0x800000, code = 0;
    if (dropped < 26)
        code = (digits + (1U << (dropped - 1)) - 1 + (digits >> dropped & 1)) >> dropped;
    code += exponent > 1 ? (uint32_t)(exponent - 1) << places : 0;
    uint32_t largest = encoding == UG_IEEE ? ((uint32_t)top << places) - (magnitude < 0x7F800000)
                                           : 0x7FU - (encoding == UG_FINITE);
    code = code < largest ? code : largest;
    return (uint8_t)(code | (code || encoding != UG_FINITE_UZ ? sign : 0));
}

#endif
