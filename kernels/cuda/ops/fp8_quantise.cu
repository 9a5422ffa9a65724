/* Each row of x (rows, width) as fp8 codes, with a scale. A block takes a row. */
#include "codes.cuh"
#include "quantise_options.h"

static __global__ void quantise_rows(matrix codes, matrix scales, matrix x,
                                     quantise_options options)
{
    for (int64_t row = blockIdx.x; row < x.rows; row += gridDim.x) {
        float size = options.least;
        for (int64_t i = threadIdx.x; i < x.columns; i += blockDim.x)
            size = fmaxf(size, fabsf(load(x, row, i)));
        float scale = fminf(block_max(size), options.most) / options.largest_code;
        if (threadIdx.x == 0)
            store(scales, 0, row, scale);
        for (int64_t i = threadIdx.x; i < x.columns; i += blockDim.x)
            store_code(codes, row, i, load(x, row, i) / scale);
    }
}

static ug_status forward(const ug_call *call, void **)
{
    matrix x = matrix_named(call, "x");
    quantise_rows<<<blocks_for(x.rows), threads_for_row(x.columns)>>>(
        matrix_named(call, "codes"), matrix_named(call, "scales"), x, quantise_options_of(call));
    return last_status(call);
}

extern const ug_kernel fp8_quantise_kernel =
    strided_kernel("fp8_quantise", "format limit", forward, nullptr);
