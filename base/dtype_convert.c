/* Conversions between storage types. They use no branches, so that the loops vectorise, and no
 * float subnormals, so that the processor's flush-to-zero mode cannot change them. */
#include "base/dtype.h"

#include "base/macros.h"
#include "base/narrow.h"

#include <math.h>
#include <string.h>

static inline float from_bits(uint32_t bits)
{
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static inline uint32_t to_bits(float value)
{
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

static inline uint32_t pick(bool first, uint32_t a, uint32_t b)
{
    uint32_t mask = -(uint32_t)first;
    return (a & mask) | (b & ~mask);
}

static inline float widen_fp16(uint16_t half)
{
    int32_t magnitude = half & 0x7FFF;
    uint32_t normal = ((uint32_t)magnitude << 13) + ((127 - 15) << 23);
    uint32_t bits = pick(magnitude < 0x400, to_bits((float)magnitude * 0x1p-24F), normal);
    bits |= pick(magnitude >= 0x7C00, 0x7F800000, 0);
    return from_bits(bits | (uint32_t)(half & 0x8000) << 16);
}

static inline uint16_t narrow_fp16(float value)
{
    uint32_t sign = (to_bits(value) >> 16) & 0x8000;
    int32_t magnitude = (int32_t)(to_bits(value) & 0x7FFFFFFF);
    /* Floats near 0.5 are 2^-24 apart, as fp16's subnormals are: the addition does the rounding. */
    uint32_t subnormal = to_bits(from_bits(magnitude) + 0.5F) - to_bits(0.5F);
    uint32_t rebased = (uint32_t)magnitude - ((127 - 15) << 23);
    uint32_t normal = (rebased + 0xFFF + ((rebased >> 13) & 1)) >> 13;
    uint32_t bits = pick(magnitude < (int32_t)to_bits(0x1p-14F), subnormal, normal);
    bits = pick(magnitude >= (int32_t)to_bits(65520.0F), 0x7C00, bits);
    return (uint16_t)(sign | pick(magnitude > 0x7F800000, 0x7E00, bits));
}

static inline uint16_t narrow_bf16(float value)
{
    uint32_t bits = to_bits(value);
    bool nan = (int32_t)(bits & 0x7FFFFFFF) > 0x7F800000;
    return (uint16_t)pick(nan, 0x7FC0, (bits + 0x7FFF + ((bits >> 16) & 1)) >> 16);
}

static double widen(uint64_t bits, ug_dtype dtype)
{
    const ug_dtype_info *info = &ug_dtypes[dtype];
    if (info->encoding > UG_SIGNED)
        return ug_fp8_value((unsigned)bits, dtype);
    bool negative = info->encoding == UG_SIGNED && bits >> (info->bits - 1);
    return (double)bits - (negative ? ldexp(1, info->bits) : 0);
}

UG_VECTORISED void ug_dtype_load(double *to, const void *from, ug_dtype dtype, size_t count)
{
    const uint16_t *halves = from;
    switch (dtype) {
    case UG_FP32:
        for (size_t i = 0; i < count; i++)
            to[i] = ((const float *)from)[i];
        break;
    case UG_BF16:
        for (size_t i = 0; i < count; i++)
            to[i] = from_bits((uint32_t)halves[i] << 16);
        break;
    case UG_FP16:
        for (size_t i = 0; i < count; i++)
            to[i] = widen_fp16(halves[i]);
        break;
    case UG_FP64:
        memcpy(to, from, count * sizeof *to);
        break;
    case UG_INT64:
        for (size_t i = 0; i < count; i++)
            to[i] = (double)((const int64_t *)from)[i];
        break;
    default:
        for (size_t i = 0, bytes = ug_dtypes[dtype].bytes; i < count; i++) {
            uint64_t bits = 0;
            memcpy(&bits, (const char *)from + i * bytes, bytes);
            to[i] = widen(bits, dtype);
        }
    }
}

static void put_code(void *array, ug_dtype dtype, size_t index, double value)
{
    bool is_float = ug_dtypes[dtype].encoding > UG_SIGNED;
    int64_t whole = is_float ? ug_fp8_bits((float)value, dtype) : (int64_t)value;
    memcpy((char *)array + index * ug_dtypes[dtype].bytes, &whole, ug_dtypes[dtype].bytes);
}

UG_VECTORISED void ug_dtype_store(void *to, const float *from, ug_dtype dtype, size_t count)
{
    uint16_t *halves = to;
    switch (dtype) {
    case UG_FP32:
        memcpy(to, from, count * sizeof *from);
        break;
    case UG_BF16:
        for (size_t i = 0; i < count; i++)
            halves[i] = narrow_bf16(from[i]);
        break;
    case UG_FP16:
        for (size_t i = 0; i < count; i++)
            halves[i] = narrow_fp16(from[i]);
        break;
    case UG_FP64:
        for (size_t i = 0; i < count; i++)
            ((double *)to)[i] = from[i];
        break;
    default:
        for (size_t i = 0; i < count; i++)
            put_code(to, dtype, i, from[i]);
    }
}

UG_VECTORISED void ug_dtype_narrow(void *to, const double *from, ug_dtype dtype, size_t count)
{
    uint16_t *halves = to;
    switch (dtype) {
    case UG_FP32:
        for (size_t i = 0; i < count; i++)
            ((float *)to)[i] = (float)from[i];
        break;
    case UG_BF16:
        for (size_t i = 0; i < count; i++)
            halves[i] = narrow_bf16((float)from[i]);
        break;
    case UG_FP16:
        for (size_t i = 0; i < count; i++)
            halves[i] = narrow_fp16((float)from[i]);
        break;
    case UG_FP64:
        memcpy(to, from, count * sizeof *from);
        break;
    default:
        for (size_t i = 0; i < count; i++)
            put_code(to, dtype, i, from[i]);
    }
}

double ug_dtype_get(const void *array, ug_dtype dtype, int64_t index)
{
    switch (dtype) {
    case UG_FP32:
        return ((const float *)array)[index];
    case UG_BF16:
        return from_bits((uint32_t)((const uint16_t *)array)[index] << 16);
    case UG_FP16:
        return widen_fp16(((const uint16_t *)array)[index]);
    case UG_FP64:
        return ((const double *)array)[index];
    default: {
        double value;
        ug_dtype_load(&value, (const char *)array + index * ug_dtypes[dtype].bytes, dtype, 1);
        return value;
    }
    }
}

double ug_dtype_round(double value, ug_dtype dtype)
{
    switch (dtype) {
    case UG_FP32:
        return (float)value;
    case UG_BF16:
        return from_bits((uint32_t)narrow_bf16((float)value) << 16);
    case UG_FP16:
        return widen_fp16(narrow_fp16((float)value));
    default:
        return ug_dtype_is_fp8(dtype) ? ug_fp8_value(ug_fp8_bits((float)value, dtype), dtype)
                                      : value;
    }
}
