/* sum = x + residual, and y = RMSNorm(sum). All are (rows, width). A block takes a row, and the
 * context keeps each row's factor. */
#include "sum_rows.cuh"

/* Added again wherever it is needed, because the stored sum has been rounded. */
struct residual_sum {
    matrix x, residual;

    __device__ float operator()(int64_t row, int64_t i) const
    {
        return load(x, row, i) + load(residual, row, i);
    }
};

static __global__ void forward_rows(matrix y, matrix stored_sum, float *scales, residual_sum sum,
                                    matrix weight, float eps, float offset)
{
    for (int64_t row = blockIdx.x; row < y.rows; row += gridDim.x) {
        total squares;
        for (int64_t i = threadIdx.x; i < y.columns; i += blockDim.x) {
            float value = sum(row, i);
            store(stored_sum, row, i, value);
            squares.add(value * value);
        }
        float scale = 1 / sqrtf(block_sum(squares) / (float)y.columns + eps);
        if (threadIdx.x == 0)
            scales[row] = scale;
        for (int64_t i = threadIdx.x; i < y.columns; i += blockDim.x)
            store(y, row, i, sum(row, i) * scale * (load(weight, 0, i) + offset));
    }
}

static __global__ void backward_rows(matrix grad_x, matrix grad_residual, matrix grad_y,
                                     matrix grad_sum, const float *scales, residual_sum sum,
                                     matrix weight, float offset)
{
    for (int64_t row = blockIdx.x; row < grad_y.rows; row += gridDim.x) {
        float scale = scales[row];
        auto normal = [&](int64_t i) { return sum(row, i) * scale; };
        auto grad = [&](int64_t i) { return load(grad_y, row, i) * (load(weight, 0, i) + offset); };

        total products;
        for (int64_t i = threadIdx.x; i < grad_y.columns; i += blockDim.x)
            products.add(grad(i) * normal(i));
        float along_sum = block_sum(products) / (float)grad_y.columns;
        for (int64_t i = threadIdx.x; i < grad_y.columns; i += blockDim.x) {
            float both = (grad(i) - normal(i) * along_sum) * scale + load(grad_sum, row, i);
            store(grad_x, row, i, both);
            store(grad_residual, row, i, both);
        }
    }
}

struct residual_weight_term {
    matrix grad_y;
    residual_sum sum;
    const float *scales;

    __device__ float operator()(int64_t row, int64_t i) const
    {
        return load(grad_y, row, i) * (sum(row, i) * scales[row]);
    }
};

static ug_status forward(const ug_call *call, void **context)
{
    matrix x = matrix_named(call, "x");
    residual_sum sum = {x, matrix_named(call, "residual")};
    *context = pool_allocate(x.rows * sizeof(float));
    if (*context)
        forward_rows<<<blocks_for(x.rows), threads_for_row(x.columns)>>>(
            matrix_named(call, "y"), matrix_named(call, "sum"), (float *)*context, sum,
            matrix_named(call, "weight"), (float)ug_call_number(call, "eps"),
            (float)ug_call_number(call, "offset"));
    return last_status(call);
}

static ug_status backward(const ug_call *call, void *context)
{
    matrix x = matrix_named(call, "x"), grad_y = matrix_named(call, "grad_y");
    matrix grad_x = matrix_named(call, "grad_x");
    matrix grad_residual = matrix_named(call, "grad_residual");
    residual_sum sum = {x, matrix_named(call, "residual")};
    const float *scales = (const float *)context;
    if (grad_x.data || grad_residual.data)
        backward_rows<<<blocks_for(x.rows), threads_for_row(x.columns)>>>(
            grad_x, grad_residual, grad_y, matrix_named(call, "grad_sum"), scales, sum,
            matrix_named(call, "weight"), (float)ug_call_number(call, "offset"));
    sum_rows(matrix_named(call, "grad_weight"), x.rows, residual_weight_term{grad_y, sum, scales});
    return last_status(call);
}

extern const ug_kernel fused_add_rms_norm_kernel =
    strided_kernel("fused_add_rms_norm", "autocast eps offset", forward, backward);
