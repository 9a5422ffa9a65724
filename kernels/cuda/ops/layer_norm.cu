/* LayerNorm: y = (x - mean(x)) * rsqrt(variance(x) + eps) * weight + bias. x is (rows, width). A
 * block takes a row, and the context keeps each row's mean and factor. */
#include "sum_rows.cuh"

struct row_normaliser {
    float mean, scale;

    __device__ float operator()(float x) const
    {
        return (x - mean) * scale;
    }
};

static __global__ void forward_rows(matrix y, row_normaliser *saved, matrix x, matrix weight,
                                    matrix bias, float eps)
{
    for (int64_t row = blockIdx.x; row < x.rows; row += gridDim.x) {
        /* Two passes, because mean(x^2) - mean(x)^2 cancels when the mean is large. */
        total values, squares;
        for (int64_t i = threadIdx.x; i < x.columns; i += blockDim.x)
            values.add(load(x, row, i));
        float mean = block_sum(values) / (float)x.columns;
        for (int64_t i = threadIdx.x; i < x.columns; i += blockDim.x) {
            float centred = load(x, row, i) - mean;
            squares.add(centred * centred);
        }
        row_normaliser normalise = {mean, 1 / sqrtf(block_sum(squares) / (float)x.columns + eps)};
        if (threadIdx.x == 0)
            saved[row] = normalise;
        for (int64_t i = threadIdx.x; i < x.columns; i += blockDim.x)
            store(y, row, i, normalise(load(x, row, i)) * load(weight, 0, i) + load(bias, 0, i));
    }
}

static __global__ void backward_rows(matrix grad_x, matrix grad_y, const row_normaliser *saved,
                                     matrix x, matrix weight)
{
    for (int64_t row = blockIdx.x; row < x.rows; row += gridDim.x) {
        row_normaliser normalise = saved[row];
        auto normal = [&](int64_t i) { return normalise(load(x, row, i)); };
        auto grad = [&](int64_t i) { return load(grad_y, row, i) * load(weight, 0, i); };

        total grads, products;
        for (int64_t i = threadIdx.x; i < x.columns; i += blockDim.x) {
            grads.add(grad(i));
            products.add(grad(i) * normal(i));
        }
        float grad_mean = block_sum(grads) / (float)x.columns;
        float along_x = block_sum(products) / (float)x.columns;
        for (int64_t i = threadIdx.x; i < x.columns; i += blockDim.x)
            store(grad_x, row, i, (grad(i) - grad_mean - normal(i) * along_x) * normalise.scale);
    }
}

struct layer_weight_term {
    matrix grad_y, x;
    const row_normaliser *saved;

    __device__ float operator()(int64_t row, int64_t i) const
    {
        return load(grad_y, row, i) * saved[row](load(x, row, i));
    }
};

static ug_status forward(const ug_call *call, void **context)
{
    matrix x = matrix_named(call, "x");
    *context = pool_allocate(x.rows * sizeof(row_normaliser));
    if (*context)
        forward_rows<<<blocks_for(x.rows), threads_for_row(x.columns)>>>(
            matrix_named(call, "y"), (row_normaliser *)*context, x, matrix_named(call, "weight"),
            matrix_named(call, "bias"), (float)ug_call_number(call, "eps"));
    return last_status(call);
}

static ug_status backward(const ug_call *call, void *context)
{
    matrix x = matrix_named(call, "x");
    matrix grad_y = matrix_named(call, "grad_y"), grad_x = matrix_named(call, "grad_x");
    const row_normaliser *saved = (const row_normaliser *)context;
    if (grad_x.data)
        backward_rows<<<blocks_for(x.rows), threads_for_row(x.columns)>>>(
            grad_x, grad_y, saved, x, matrix_named(call, "weight"));
    sum_rows(matrix_named(call, "grad_weight"), x.rows, layer_weight_term{grad_y, x, saved});
    sum_rows(matrix_named(call, "grad_bias"), x.rows, elements_of{grad_y});
    return last_status(call);
}

extern const ug_kernel layer_norm_kernel =
    strided_kernel("layer_norm", "autocast eps", forward, backward);
