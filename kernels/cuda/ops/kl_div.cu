/* Kullback-Leibler divergence: terms p * (log p - input), where target holds p or log p. input and
 * target are (rows, classes). */
#include "device.cuh"
#include "kl_options.h"

static __device__ float term_of(float input, float target, bool log_target)
{
    if (log_target)
        return expf(target) * (target - input);
    return target == 0 ? 0 : target * (logf(target) - input);
}

/* A block takes a row. `terms` is absent where the loss is reduced. */
static __global__ void forward_rows(matrix terms, float *row_sums, matrix input, matrix target,
                                    bool log_target)
{
    for (int64_t row = blockIdx.x; row < input.rows; row += gridDim.x) {
        total part;
        for (int64_t c = threadIdx.x; c < input.columns; c += blockDim.x) {
            float term = term_of(load(input, row, c), load(target, row, c), log_target);
            store(terms, row, c, term);
            part.add(term);
        }
        float sum = block_sum(part);
        if (threadIdx.x == 0)
            row_sums[row] = sum;
    }
}

/* One block. */
static __global__ void total_rows(matrix loss, const float *row_sums, int64_t rows, float divisor)
{
    total part;
    for (int64_t row = threadIdx.x; row < rows; row += blockDim.x)
        part.add(row_sums[row]);
    float sum = block_sum(part);
    if (threadIdx.x == 0)
        store_at(loss, 0, sum / divisor);
}

static __global__ void backward_elements(matrix grad_input, matrix grad_loss, matrix target,
                                         kl_options options)
{
    for (int64_t index = grid_index(); index < target.rows * target.columns; index += grid_size()) {
        int64_t row = index / target.columns, c = index % target.columns;
        float given = load(target, row, c), p = options.log_target ? expf(given) : given;
        store(grad_input, row, c, -p * (load(grad_loss, row, c) / options.divisor));
    }
}

static ug_status forward(const ug_call *call, void **)
{
    kl_options options = kl_options_of(call);
    matrix input = matrix_named(call, "input"), loss = matrix_named(call, "loss");
    scratch row_sums(input.rows);
    if (!row_sums.data)
        return last_status(call);
    forward_rows<<<blocks_for(input.rows), threads_for_row(input.columns)>>>(
        options.reduces ? matrix_of(nullptr) : loss, row_sums.data, input,
        matrix_named(call, "target"), options.log_target);
    if (options.reduces)
        total_rows<<<1, THREADS>>>(loss, row_sums.data, input.rows, options.divisor);
    return last_status(call);
}

static ug_status backward(const ug_call *call, void *)
{
    matrix target = matrix_named(call, "target");
    backward_elements<<<blocks_for_elements(target.rows * target.columns), THREADS>>>(
        matrix_named(call, "grad_input"), matrix_named(call, "grad_loss"), target,
        kl_options_of(call));
    return last_status(call);
}

extern const ug_kernel kl_div_kernel = strided_kernel("kl_div", KL_OPTIONS, forward, backward);
