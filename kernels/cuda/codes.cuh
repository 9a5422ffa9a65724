/* Elements that are 8-bit codes, to and from float32; and int32 ones. */
#ifndef ULPGATE_CUDA_CODES_CUH
#define ULPGATE_CUDA_CODES_CUH

#include "device.cuh"

#include <cuda_fp8.h>

__device__ inline __nv_fp8_interpretation_t format_of(const matrix &m)
{
    return m.type == FP8_E4M3 ? __NV_E4M3 : __NV_E5M2;
}

__device__ inline float load_code(const matrix &m, int64_t row, int64_t column)
{
    uint8_t code = ((const uint8_t *)m.data)[row * m.row_stride + column * m.column_stride];
    if (m.type == INT8)
        return (int8_t)code;
    return __half2float(__half(__nv_cvt_fp8_to_halfraw(code, format_of(m))));
}

/* As fp8: to nearest even, saturating. */
__device__ inline void store_code(const matrix &m, int64_t row, int64_t column, float value)
{
    ((uint8_t *)m.data)[row * m.row_stride + column * m.column_stride] =
        __nv_cvt_float_to_fp8(value, __NV_SATFINITE, format_of(m));
}

__device__ inline int64_t load_index(const matrix &m, int64_t row, int64_t column)
{
    return ((const int32_t *)m.data)[row * m.row_stride + column * m.column_stride];
}

#endif
