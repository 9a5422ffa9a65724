/* Dynamic tanh: y = gamma * tanh(alpha * x) + beta. x is (rows, width), and alpha one number. */
#include "sum_rows.cuh"

struct dyt_inputs {
    matrix x, alpha, gamma, grad_y;

    __device__ float squashed(int64_t row, int64_t i) const
    {
        return tanhf(load_at(alpha, 0) * load(x, row, i));
    }

    /* The gradient of alpha * x. */
    __device__ float inner_gradient(int64_t row, int64_t i) const
    {
        float t = squashed(row, i);
        return load(grad_y, row, i) * load(gamma, 0, i) * ((1 - t) * (1 + t));
    }
};

static dyt_inputs inputs_of(const ug_call *call)
{
    return {matrix_named(call, "x"), matrix_named(call, "alpha"), matrix_named(call, "gamma"),
            matrix_named(call, "grad_y")};
}

static __global__ void forward_elements(matrix y, dyt_inputs in, matrix beta)
{
    for (int64_t index = grid_index(); index < in.x.rows * in.x.columns; index += grid_size()) {
        int64_t row = index / in.x.columns, i = index % in.x.columns;
        store(y, row, i, load(in.gamma, 0, i) * in.squashed(row, i) + load(beta, 0, i));
    }
}

static __global__ void backward_elements(matrix grad_x, dyt_inputs in)
{
    for (int64_t index = grid_index(); index < in.x.rows * in.x.columns; index += grid_size()) {
        int64_t row = index / in.x.columns, i = index % in.x.columns;
        store(grad_x, row, i, in.inner_gradient(row, i) * load_at(in.alpha, 0));
    }
}

struct dyt_alpha_term {
    dyt_inputs in;

    __device__ float operator()(int64_t row, int64_t i) const
    {
        return in.inner_gradient(row, i) * load(in.x, row, i);
    }
};

struct dyt_gamma_term {
    dyt_inputs in;

    __device__ float operator()(int64_t row, int64_t i) const
    {
        return load(in.grad_y, row, i) * in.squashed(row, i);
    }
};

static ug_status forward(const ug_call *call, void **)
{
    dyt_inputs in = inputs_of(call);
    forward_elements<<<blocks_for_elements(in.x.rows * in.x.columns), THREADS>>>(
        matrix_named(call, "y"), in, matrix_named(call, "beta"));
    return last_status(call);
}

static void backward_to_alpha(matrix grad_alpha, const dyt_inputs &in)
{
    scratch memory(in.x.columns);
    if (!memory.data)
        return;
    matrix of_column = matrix_of_floats(memory.data, 1, in.x.columns);
    sum_rows(of_column, in.x.rows, dyt_alpha_term{in});
    sum_rows(grad_alpha, in.x.columns, elements_of{matrix_transposed(of_column)});
}

static ug_status backward(const ug_call *call, void *)
{
    dyt_inputs in = inputs_of(call);
    matrix grad_x = matrix_named(call, "grad_x"), grad_alpha = matrix_named(call, "grad_alpha");
    if (grad_x.data)
        backward_elements<<<blocks_for_elements(in.x.rows * in.x.columns), THREADS>>>(grad_x, in);
    if (grad_alpha.data)
        backward_to_alpha(grad_alpha, in);
    sum_rows(matrix_named(call, "grad_gamma"), in.x.rows, dyt_gamma_term{in});
    sum_rows(matrix_named(call, "grad_beta"), in.x.rows, elements_of{in.grad_y});
    return last_status(call);
}

extern const ug_kernel dyt_kernel = strided_kernel("dyt", "autocast", forward, backward);
