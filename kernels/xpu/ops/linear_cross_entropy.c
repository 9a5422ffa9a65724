/* Cross entropy of logits = x · weight^T + bias, which exist only a chunk at a time. x is
 * (rows, width), weight (classes, width) and bias (classes).
 *
 * The gradient of x sums over classes, and those of the parameters over rows. So backward() makes
 * the logits twice, in chunks of rows and in chunks of classes: each sum then ends within a chunk,
 * and needs no float32 copy of the weight to accumulate in. */
#include "loss.h"
#include "multiply.h"
#include "sum_rows.h"

enum { CHUNK_LOGITS = 1 << 20, LEAST_CHUNK = 128 };

/* How much of one axis of the logits to take at a time, with the whole of the other. */
static int64_t chunk_size(int64_t chunked, int64_t whole)
{
    int64_t size = CHUNK_LOGITS / whole > LEAST_CHUNK ? CHUNK_LOGITS / whole : LEAST_CHUNK;
    return size < chunked ? size : chunked;
}

typedef struct projection {
    view x, weight, bias;
    int64_t rows, classes;
} projection;

static projection projection_of(const ug_call *call)
{
    view x = view_named(call, "x"), weight = view_named(call, "weight");
    return (projection){x, weight, view_named(call, "bias"), x.at.rows, weight.at.rows};
}

static view project(view x, view weight, view bias, cl_mem scratch)
{
    view logits = view_of_floats(scratch, x.at.rows, weight.at.rows);
    multiply(logits, x, view_transposed(weight), bias);
    return logits;
}

static ug_status forward(const ug_call *call, void **context)
{
    projection p = projection_of(call);
    loss state = loss_begin(call, p.classes, context);
    int64_t chunk = chunk_size(p.rows, p.classes);
    cl_mem scratch = allocate_floats(chunk, p.classes).memory;
    for (int64_t first = 0; first < p.rows; first += chunk) {
        view logits = project(view_rows(p.x, first, chunk), p.weight, p.bias, scratch);
        loss_add_rows(&state, logits, first);
    }
    loss_finish(&state);
    buffer_free(scratch);
    return last_status(call);
}

static void backward_to_x(const projection *p, const loss *state, view grad_x)
{
    int64_t chunk = chunk_size(p->rows, p->classes);
    cl_mem scratch = allocate_floats(chunk, p->classes).memory;
    for (int64_t first = 0; first < p->rows; first += chunk) {
        view grad = project(view_rows(p->x, first, chunk), p->weight, p->bias, scratch);
        loss_gradient(state, grad, grad, first, 0);
        multiply(view_rows(grad_x, first, chunk), grad, p->weight, view_of(NULL));
    }
    buffer_free(scratch);
}

static void backward_to_parameters(const projection *p, const loss *state, view grad_weight,
                                   view grad_bias)
{
    int64_t chunk = chunk_size(p->classes, p->rows);
    cl_mem scratch = allocate_floats(p->rows, chunk).memory;
    for (int64_t first = 0; first < p->classes; first += chunk) {
        view grad = project(p->x, view_rows(p->weight, first, chunk),
                            view_columns(p->bias, first, chunk), scratch);
        loss_gradient(state, grad, grad, 0, first);
        sum_rows(view_columns(grad_bias, first, chunk), grad);
        multiply(view_rows(grad_weight, first, chunk), view_transposed(grad), p->x, view_of(NULL));
    }
    buffer_free(scratch);
}

static ug_status backward(const ug_call *call, void *context)
{
    projection p = projection_of(call);
    loss state = loss_of(call, p.classes, context);
    view grad_x = view_named(call, "grad_x"), grad_weight = view_named(call, "grad_weight");
    view grad_bias = view_named(call, "grad_bias");
    if (grad_x.memory)
        backward_to_x(&p, &state, grad_x);
    if (grad_weight.memory || grad_bias.memory)
        backward_to_parameters(&p, &state, grad_weight, grad_bias);
    return last_status(call);
}

const ug_kernel linear_cross_entropy_kernel =
    STRIDED_KERNEL("linear_cross_entropy", "autocast bias " LOSS_OPTIONS, forward, backward);
