/* y (rows, outputs) from x (rows, width) and weight (outputs, width). A warp makes one element at a
 * time. The product of two codes is exact in float32. */
#include "scaled.cuh"

#include "codes.cuh"

static __global__ void multiply_codes(matrix y, matrix x, matrix weight, matrix x_scales,
                                      matrix weight_scales, matrix bias)
{
    int lane = threadIdx.x % WARP;
    for (int64_t at = grid_index() / WARP; at < y.rows * y.columns; at += grid_size() / WARP) {
        int64_t row = at / y.columns, out = at % y.columns;
        total products;
        for (int64_t i = lane; i < x.columns; i += WARP)
            products.add(load_code(x, row, i) * load_code(weight, out, i));
        float sum = warp_reduce(products.sum, [](float a, float b) { return a + b; });
        sum = sum * load(x_scales, 0, row) * load(weight_scales, 0, out);
        if (lane == 0)
            store(y, row, out, sum + load(bias, 0, out));
    }
}

ug_status scaled_product(const ug_call *call, void **)
{
    matrix y = matrix_named(call, "y");
    multiply_codes<<<blocks_for_elements(y.rows * y.columns * WARP), THREADS>>>(
        y, matrix_named(call, "x"), matrix_named(call, "weight"), matrix_named(call, "x_scales"),
        matrix_named(call, "weight_scales"), matrix_named(call, "bias"));
    return last_status(call);
}
