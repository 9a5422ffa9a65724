/* Cross entropy of logits = x · weight^T + bias, which exist only a chunk at a time. x is
 * (rows, width), weight (classes, width) and bias (classes).
 *
 * The gradient of x sums over classes, and those of the parameters over rows. So backward() makes
 * the logits twice, in chunks of rows and in chunks of classes: each sum then ends within a chunk,
 * and needs no float32 copy of the weight to accumulate in. */
#include "loss.cuh"
#include "multiply.cuh"
#include "sum_rows.cuh"

constexpr int64_t CHUNK_LOGITS = 1 << 20, LEAST_CHUNK = 128;

/* How much of one axis of the logits to take at a time, with the whole of the other. */
static int64_t chunk_size(int64_t chunked, int64_t whole)
{
    int64_t size = CHUNK_LOGITS / whole > LEAST_CHUNK ? CHUNK_LOGITS / whole : LEAST_CHUNK;
    return size < chunked ? size : chunked;
}

struct projection {
    matrix x, weight, bias;
};

static projection projection_of(const ug_call *call)
{
    return {matrix_named(call, "x"), matrix_named(call, "weight"), matrix_named(call, "bias")};
}

static matrix project(matrix x, matrix weight, matrix bias, const scratch &memory)
{
    matrix logits = matrix_of_floats(memory.data, x.rows, weight.rows);
    multiply(logits, x, matrix_transposed(weight), bias);
    return logits;
}

static ug_status forward(const ug_call *call, void **context)
{
    projection p = projection_of(call);
    ug_status status = loss_begin(call, p.weight.rows, context);
    if (status != UG_DONE)
        return status;
    loss state = loss_of(call, p.weight.rows, *context);
    int64_t chunk = chunk_size(p.x.rows, state.classes);
    scratch memory(chunk * state.classes);
    if (!memory.data)
        return last_status(call);

    for (int64_t first = 0; first < p.x.rows; first += chunk) {
        matrix logits = project(matrix_rows(p.x, first, chunk), p.weight, p.bias, memory);
        loss_add_rows(state, logits, first);
    }
    loss_finish(state);
    return last_status(call);
}

static void backward_to_x(const projection &p, const loss &state, matrix grad_x)
{
    int64_t chunk = chunk_size(p.x.rows, state.classes);
    scratch memory(chunk * state.classes);
    if (!memory.data)
        return;
    for (int64_t first = 0; first < p.x.rows; first += chunk) {
        matrix grad = project(matrix_rows(p.x, first, chunk), p.weight, p.bias, memory);
        loss_gradient(state, grad, grad, first, 0);
        multiply(matrix_rows(grad_x, first, chunk), grad, p.weight, matrix_of(nullptr));
    }
}

static void backward_to_parameters(const projection &p, const loss &state, matrix grad_weight,
                                   matrix grad_bias)
{
    int64_t chunk = chunk_size(state.classes, p.x.rows);
    scratch memory(chunk * p.x.rows);
    if (!memory.data)
        return;
    for (int64_t first = 0; first < state.classes; first += chunk) {
        matrix grad = project(p.x, matrix_rows(p.weight, first, chunk),
                              matrix_columns(p.bias, first, chunk), memory);
        loss_gradient(state, grad, grad, 0, first);
        sum_rows(matrix_columns(grad_bias, first, chunk), grad.rows, elements_of{grad});
        if (grad_weight.data)
            multiply(matrix_rows(grad_weight, first, chunk), matrix_transposed(grad), p.x,
                     matrix_of(nullptr));
    }
}

static ug_status backward(const ug_call *call, void *context)
{
    projection p = projection_of(call);
    loss state = loss_of(call, p.weight.rows, context);
    matrix grad_x = matrix_named(call, "grad_x"), grad_weight = matrix_named(call, "grad_weight");
    matrix grad_bias = matrix_named(call, "grad_bias");
    if (grad_x.data)
        backward_to_x(p, state, grad_x);
    if (grad_weight.data || grad_bias.data)
        backward_to_parameters(p, state, grad_weight, grad_bias);
    return last_status(call);
}

extern const ug_kernel linear_cross_entropy_kernel =
    strided_kernel("linear_cross_entropy", "autocast bias " LOSS_OPTIONS, forward, backward);
