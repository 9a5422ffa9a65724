/* A tensor's values on a GPU, by the host's own functions: a thread makes a chunk of one. */
#include "oracle/gpu/kernels/elements.cuh"

#include "base/macros.h"
#include "base/narrow.h"
#undef UG_VECTORISED
#define UG_VECTORISED
#include "fuzz/case/patterns.h"

KERNEL(make, ug_maker)
{
    int64_t to = thread_number(), at = to < a.period ? to : to % a.period;
    if (to >= a.count)
        return;
    if (a.domain == UG_LABELS) {
        int64_t label = label_at(&a, at), bytes = ug_dtype_bits(a.dtype) / 8;
        for (int64_t i = 0; i < bytes; i++)
            ((uint8_t *)a.data)[to * bytes + i] = (uint8_t)(label >> 8 * i);
        return;
    }
    const char *guide = (const char *)a.guide + at * bytes_of(a.guide_dtype);
    double sign = a.guide ? widen(fetch_narrow(guide, a.guide_dtype), a.guide_dtype) : 0;
    float value;
    make_chunk(&a, &value, 1, at, &sign);
    if (a.sums)
        value = (float)(value / a.sums[at / a.width]);
    if (a.exact_in != UG_FP32)
        value = shorten(value, a.exact_in == UG_BF16 ? UG_BF16_DIGITS : UG_FP16_DIGITS);
    if (ug_dtype_is_fp8(a.dtype))
        ((uint8_t *)a.data)[to] = ug_fp8_bits(value, a.dtype);
    else
        put_element((char *)a.data + to * bytes_of(a.dtype), a.dtype, value);
}

/* One term after another, as on the host. */
KERNEL(add_rows, ug_maker)
{
    int64_t row = thread_number();
    if (row * a.width >= a.count)
        return;
    double sum = 0;
#pragma unroll 16
    for (int64_t i = 0; i < a.width; i++)
        sum += ((const float *)a.data)[row * a.width + i];
    a.sums[row] = sum;
}
