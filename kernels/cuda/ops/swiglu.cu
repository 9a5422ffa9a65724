/* SwiGLU: y = silu(gate) * up. All are (rows, width). */
#include "device.cuh"

static __device__ tangent silu(float x)
{
    tangent open = sigmoid(x);
    return {x * open.value, open.value + x * open.slope};
}

static __global__ void forward_elements(matrix y, matrix gate, matrix up)
{
    for (int64_t index = grid_index(); index < gate.rows * gate.columns; index += grid_size()) {
        int64_t row = index / gate.columns, i = index % gate.columns;
        store(y, row, i, silu(load(gate, row, i)).value * load(up, row, i));
    }
}

static __global__ void backward_elements(matrix grad_gate, matrix grad_up, matrix grad_y,
                                         matrix gate, matrix up)
{
    for (int64_t index = grid_index(); index < gate.rows * gate.columns; index += grid_size()) {
        int64_t row = index / gate.columns, i = index % gate.columns;
        tangent activation = silu(load(gate, row, i));
        float grad = load(grad_y, row, i);
        store(grad_gate, row, i, grad * load(up, row, i) * activation.slope);
        store(grad_up, row, i, grad * activation.value);
    }
}

static ug_status forward(const ug_call *call, void **)
{
    matrix gate = matrix_named(call, "gate");
    forward_elements<<<blocks_for_elements(gate.rows * gate.columns), THREADS>>>(
        matrix_named(call, "y"), gate, matrix_named(call, "up"));
    return last_status(call);
}

static ug_status backward(const ug_call *call, void *)
{
    matrix gate = matrix_named(call, "gate");
    backward_elements<<<blocks_for_elements(gate.rows * gate.columns), THREADS>>>(
        matrix_named(call, "grad_gate"), matrix_named(call, "grad_up"),
        matrix_named(call, "grad_y"), gate, matrix_named(call, "up"));
    return last_status(call);
}

extern const ug_kernel swiglu_kernel = strided_kernel("swiglu", nullptr, forward, backward);
