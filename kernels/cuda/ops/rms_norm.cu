/* RMSNorm: y = x * rsqrt(mean(x^2) + eps) * (weight + offset). x is (rows, width). A block takes a
 * row, and the context keeps each row's factor. */
#include "sum_rows.cuh"

static __global__ void forward_rows(matrix y, float *scales, matrix x, matrix weight, float eps,
                                    float offset)
{
    for (int64_t row = blockIdx.x; row < x.rows; row += gridDim.x) {
        total squares;
        for (int64_t i = threadIdx.x; i < x.columns; i += blockDim.x) {
            float value = load(x, row, i);
            squares.add(value * value);
        }
        float scale = 1 / sqrtf(block_sum(squares) / (float)x.columns + eps);
        if (threadIdx.x == 0)
            scales[row] = scale;
        for (int64_t i = threadIdx.x; i < x.columns; i += blockDim.x)
            store(y, row, i, load(x, row, i) * scale * (load(weight, 0, i) + offset));
    }
}

static __global__ void backward_rows(matrix grad_x, matrix grad_y, const float *scales, matrix x,
                                     matrix weight, float offset)
{
    for (int64_t row = blockIdx.x; row < x.rows; row += gridDim.x) {
        float scale = scales[row];
        auto normal = [&](int64_t i) { return load(x, row, i) * scale; };
        auto grad = [&](int64_t i) { return load(grad_y, row, i) * (load(weight, 0, i) + offset); };

        total products;
        for (int64_t i = threadIdx.x; i < x.columns; i += blockDim.x)
            products.add(grad(i) * normal(i));
        float along_x = block_sum(products) / (float)x.columns;
        for (int64_t i = threadIdx.x; i < x.columns; i += blockDim.x)
            store(grad_x, row, i, (grad(i) - normal(i) * along_x) * scale);
    }
}

struct rms_weight_term {
    matrix grad_y, x;
    const float *scales;

    __device__ float operator()(int64_t row, int64_t i) const
    {
        return load(grad_y, row, i) * (load(x, row, i) * scales[row]);
    }
};

static ug_status forward(const ug_call *call, void **context)
{
    matrix x = matrix_named(call, "x");
    *context = pool_allocate(x.rows * sizeof(float));
    if (*context)
        forward_rows<<<blocks_for(x.rows), threads_for_row(x.columns)>>>(
            matrix_named(call, "y"), (float *)*context, x, matrix_named(call, "weight"),
            (float)ug_call_number(call, "eps"), (float)ug_call_number(call, "offset"));
    return last_status(call);
}

static ug_status backward(const ug_call *call, void *context)
{
    matrix x = matrix_named(call, "x");
    matrix grad_y = matrix_named(call, "grad_y"), grad_x = matrix_named(call, "grad_x");
    const float *scales = (const float *)context;
    if (grad_x.data)
        backward_rows<<<blocks_for(x.rows), threads_for_row(x.columns)>>>(
            grad_x, grad_y, scales, x, matrix_named(call, "weight"),
            (float)ug_call_number(call, "offset"));
    sum_rows(matrix_named(call, "grad_weight"), x.rows, rms_weight_term{grad_y, x, scales});
    return last_status(call);
}

extern const ug_kernel rms_norm_kernel =
    strided_kernel("rms_norm", "autocast eps offset", forward, backward);
