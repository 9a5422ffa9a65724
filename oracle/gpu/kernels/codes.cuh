/* Elements that are integers or 8-bit floats, for the kernels that meet any. */
#ifndef UG_ORACLE_GPU_CODES_CUH
#define UG_ORACLE_GPU_CODES_CUH

#include "oracle/gpu/kernels/elements.cuh"

#include "oracle/budget/code_score.h"

INLINE bool is_code(uint32_t dtype)
{
    return !is_short(dtype) && dtype != UG_FP32 && dtype != UG_FP64;
}

INLINE int bytes_of_code(uint32_t dtype)
{
    return dtype == UG_INT64 ? 8 : dtype == UG_INT32 ? 4 : 1;
}

OUTLINE double get_code(const char *at, uint32_t dtype)
{
    if (dtype == UG_INT64)
        return (double)*(const int64_t *)at;
    if (dtype == UG_INT32)
        return *(const int32_t *)at;
    if (dtype == UG_INT8)
        return *(const signed char *)at;
    uint8_t bits = *(const uint8_t *)at;
    return ug_dtype_is_fp8((ug_dtype)dtype) ? ug_fp8_value(bits, (ug_dtype)dtype) : bits;
}

/* A result of codes may also be asked for as floats, which are then not rounded. */
OUTLINE void put_code(char *at, uint32_t dtype, double value)
{
    if (!is_code(dtype))
        put_element(at, dtype, value);
    else if (dtype == UG_INT64)
        *(int64_t *)at = (int64_t)value;
    else if (dtype == UG_INT32)
        *(int32_t *)at = (int32_t)value;
    else if (ug_dtype_is_fp8((ug_dtype)dtype))
        *(uint8_t *)at = ug_fp8_bits((float)value, (ug_dtype)dtype);
    else
        *(uint8_t *)at = (uint8_t)(int64_t)value;
}

OUTLINE void score_code(ug_scores *scores, const char *got, uint32_t dtype, pair exact)
{
    ug_scores_add_code(scores, get_code(got, dtype), exact.value, exact.error, (ug_dtype)dtype);
}

#endif
