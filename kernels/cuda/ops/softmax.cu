/* Softmax of each row of x (rows, width). A block takes a row, and the context keeps what turns
 * that row's x into its y. */
#include "device.cuh"

struct row_softmax {
    float max, scale;

    __device__ float operator()(float x) const
    {
        return expf(x - max) * scale;
    }
};

static __global__ void forward_rows(matrix y, row_softmax *saved, matrix x)
{
    for (int64_t row = blockIdx.x; row < x.rows; row += gridDim.x) {
        float max = -INFINITY;
        for (int64_t i = threadIdx.x; i < x.columns; i += blockDim.x)
            max = fmaxf(max, load(x, row, i));
        max = block_max(max);

        total exps;
        for (int64_t i = threadIdx.x; i < x.columns; i += blockDim.x)
            exps.add(expf(load(x, row, i) - max));
        row_softmax softmax = {max, 1 / block_sum(exps)};
        if (threadIdx.x == 0)
            saved[row] = softmax;
        for (int64_t i = threadIdx.x; i < x.columns; i += blockDim.x)
            store(y, row, i, softmax(load(x, row, i)));
    }
}

/* Starts again from x: the stored y has been rounded, and the subtraction would magnify that. */
static __global__ void backward_rows(matrix grad_x, matrix grad_y, const row_softmax *saved,
                                     matrix x)
{
    for (int64_t row = blockIdx.x; row < x.rows; row += gridDim.x) {
        row_softmax softmax = saved[row];
        total products;
        for (int64_t i = threadIdx.x; i < x.columns; i += blockDim.x)
            products.add(load(grad_y, row, i) * softmax(load(x, row, i)));
        float expected = block_sum(products);
        for (int64_t i = threadIdx.x; i < x.columns; i += blockDim.x)
            store(grad_x, row, i, softmax(load(x, row, i)) * (load(grad_y, row, i) - expected));
    }
}

static ug_status forward(const ug_call *call, void **context)
{
    matrix x = matrix_named(call, "x");
    *context = pool_allocate(x.rows * sizeof(row_softmax));
    if (*context)
        forward_rows<<<blocks_for(x.rows), threads_for_row(x.columns)>>>(
            matrix_named(call, "y"), (row_softmax *)*context, x);
    return last_status(call);
}

static ug_status backward(const ug_call *call, void *context)
{
    matrix x = matrix_named(call, "x");
    backward_rows<<<blocks_for(x.rows), threads_for_row(x.columns)>>>(
        matrix_named(call, "grad_x"), matrix_named(call, "grad_y"), (const row_softmax *)context,
        x);
    return last_status(call);
}

extern const ug_kernel softmax_kernel = strided_kernel("softmax", nullptr, forward, backward);
