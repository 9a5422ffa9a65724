/* GeGLU: y = gelu(gate) * up. All are (rows, width). */
#include "device.cuh"

/* (1 + tanh(z)) / 2 is sigmoid(2z), which does not cancel where z is negative. */
static __device__ tangent gelu_tanh(float x)
{
    const float linear = 1.59576912f, cubic = 0.0713548163f; /* 2 sqrt(2/pi) * (1, 0.044715) */
    tangent open = sigmoid(x * (linear + cubic * x * x));
    return {x * open.value, open.value + x * open.slope * (linear + 3 * cubic * x * x)};
}

/* Likewise erfc(-z) for 1 + erf(z). */
static __device__ tangent gelu_exact(float x)
{
    const float inverse_root_2 = 0.707106781f, inverse_root_2_pi = 0.398942280f;
    float below = 0.5f * erfcf(-x * inverse_root_2);
    float density = inverse_root_2_pi * expf(-0.5f * x * x);
    return {x * below, below + x * density};
}

static __device__ tangent gelu(float x, bool exact)
{
    return exact ? gelu_exact(x) : gelu_tanh(x);
}

static __global__ void forward_elements(matrix y, matrix gate, matrix up, bool exact)
{
    for (int64_t index = grid_index(); index < gate.rows * gate.columns; index += grid_size()) {
        int64_t row = index / gate.columns, i = index % gate.columns;
        store(y, row, i, gelu(load(gate, row, i), exact).value * load(up, row, i));
    }
}

static __global__ void backward_elements(matrix grad_gate, matrix grad_up, matrix grad_y,
                                         matrix gate, matrix up, bool exact)
{
    for (int64_t index = grid_index(); index < gate.rows * gate.columns; index += grid_size()) {
        int64_t row = index / gate.columns, i = index % gate.columns;
        tangent activation = gelu(load(gate, row, i), exact);
        float grad = load(grad_y, row, i);
        store(grad_gate, row, i, grad * load(up, row, i) * activation.slope);
        store(grad_up, row, i, grad * activation.value);
    }
}

static ug_status forward(const ug_call *call, void **)
{
    matrix gate = matrix_named(call, "gate");
    forward_elements<<<blocks_for_elements(gate.rows * gate.columns), THREADS>>>(
        matrix_named(call, "y"), gate, matrix_named(call, "up"),
        ug_call_is(call, "approximate", "none"));
    return last_status(call);
}

static ug_status backward(const ug_call *call, void *)
{
    matrix gate = matrix_named(call, "gate");
    backward_elements<<<blocks_for_elements(gate.rows * gate.columns), THREADS>>>(
        matrix_named(call, "grad_gate"), matrix_named(call, "grad_up"),
        matrix_named(call, "grad_y"), gate, matrix_named(call, "up"),
        ug_call_is(call, "approximate", "none"));
    return last_status(call);
}

extern const ug_kernel geglu_kernel = strided_kernel("geglu", "approximate", forward, backward);
