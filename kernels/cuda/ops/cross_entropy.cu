/* Cross entropy of logits (rows, classes) against target (rows). loss.cu has the arithmetic. */
#include "loss.cuh"
#include "runtime.cuh"

static ug_status forward(const ug_call *call, void **context)
{
    matrix logits = matrix_named(call, "logits");
    ug_status status = loss_begin(call, logits.columns, context);
    if (status != UG_DONE)
        return status;
    loss state = loss_of(call, logits.columns, *context);
    loss_add_rows(state, logits, 0);
    loss_finish(state);
    return last_status(call);
}

static ug_status backward(const ug_call *call, void *context)
{
    matrix logits = matrix_named(call, "logits");
    loss state = loss_of(call, logits.columns, context);
    loss_gradient(state, matrix_named(call, "grad_logits"), logits, 0, 0);
    return last_status(call);
}

extern const ug_kernel cross_entropy_kernel =
    strided_kernel("cross_entropy", LOSS_OPTIONS, forward, backward);
