/* What every kernel here is made of: loads that widen to float32, stores that round once, and sums
 * in a fixed order, so that a repeat gives the same bits. */
#ifndef ULPGATE_CUDA_DEVICE_CUH
#define ULPGATE_CUDA_DEVICE_CUH

#include "matrix.h"
#include "runtime.cuh"

#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <math.h>

/* ---- Elements ---- */

__device__ inline float load_at(const matrix &m, int64_t offset)
{
    if (m.type == FP32)
        return ((const float *)m.data)[offset];
    if (m.type == BF16)
        return __bfloat162float(((const __nv_bfloat16 *)m.data)[offset]);
    return __half2float(((const __half *)m.data)[offset]);
}

/* An absent tensor is skipped. */
__device__ inline void store_at(const matrix &m, int64_t offset, float value)
{
    if (!m.data)
        return;
    if (m.type == FP32)
        ((float *)m.data)[offset] = value;
    else if (m.type == BF16)
        ((__nv_bfloat16 *)m.data)[offset] = __float2bfloat16_rn(value);
    else
        ((__half *)m.data)[offset] = __float2half_rn(value);
}

__device__ inline float load(const matrix &m, int64_t row, int64_t column)
{
    return load_at(m, row * m.row_stride + column * m.column_stride);
}

__device__ inline void store(const matrix &m, int64_t row, int64_t column, float value)
{
    store_at(m, row * m.row_stride + column * m.column_stride, value);
}

/* For loops over elements: for (i = grid_index(); i < count; i += grid_size()) */
__device__ inline int64_t grid_index()
{
    return (int64_t)blockIdx.x * blockDim.x + threadIdx.x;
}

__device__ inline int64_t grid_size()
{
    return (int64_t)gridDim.x * blockDim.x;
}

/* ---- Functions ---- */

/* A function and its derivative at one point. */
struct tangent {
    float value, slope;
};

/* From exp(-|x|), which cannot overflow; the slope has no 1 - value to cancel. */
__device__ inline tangent sigmoid(float x)
{
    float decay = expf(-fabsf(x));
    float upper = 1 / (1 + decay), lower = decay * upper;
    return {x < 0 ? lower : upper, lower * upper};
}

/* ---- Sums ---- */

/* One thread's sum, by Kahan's method: `excess` is what rounding has added so far. */
struct total {
    float sum = 0, excess = 0;

    __device__ void add(float term)
    {
        float corrected = term - excess;
        float next = sum + corrected;
        excess = isfinite(next) ? (next - sum) - corrected : 0; /* or inf would turn into NaN */
        sum = next;
    }
};

template <typename Combine> __device__ float warp_reduce(float value, Combine combine)
{
    for (int distance = WARP / 2; distance > 0; distance /= 2)
        value = combine(value, __shfl_xor_sync(0xFFFFFFFF, value, distance));
    return value;
}

/* Every thread of the block must call this, and each gets the same result. */
template <typename Combine>
__device__ float block_reduce(float value, float neutral, Combine combine)
{
    __shared__ float of_warp[THREADS / WARP];
    unsigned lane = threadIdx.x % WARP;
    value = warp_reduce(value, combine);
    if (lane == 0)
        of_warp[threadIdx.x / WARP] = value;
    __syncthreads();
    value = lane < blockDim.x / WARP ? of_warp[lane] : neutral;
    __syncthreads(); /* before the next call writes */
    return warp_reduce(value, combine);
}

__device__ inline float block_sum(total part)
{
    return block_reduce(part.sum, 0, [](float a, float b) { return a + b; });
}

__device__ inline float block_max(float value)
{
    return block_reduce(value, -INFINITY, [](float a, float b) { return fmaxf(a, b); });
}

#endif
