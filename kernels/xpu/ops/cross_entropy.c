/* Cross entropy of logits (rows, classes) against target (rows). loss.cl has the arithmetic. */
#include "loss.h"

static ug_status forward(const ug_call *call, void **context)
{
    view logits = view_named(call, "logits");
    loss state = loss_begin(call, logits.at.columns, context);
    loss_add_rows(&state, logits, 0);
    loss_finish(&state);
    return last_status(call);
}

static ug_status backward(const ug_call *call, void *context)
{
    view logits = view_named(call, "logits");
    loss state = loss_of(call, logits.at.columns, context);
    loss_gradient(&state, view_named(call, "grad_logits"), logits, 0, 0);
    return last_status(call);
}

const ug_kernel cross_entropy_kernel =
    STRIDED_KERNEL("cross_entropy", LOSS_OPTIONS, forward, backward);
