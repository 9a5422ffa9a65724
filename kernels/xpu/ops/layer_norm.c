/* Launches LayerNorm. The context keeps each row's mean and factor. */
#include "sum_rows.h"

PROGRAM(code, "ops/layer_norm.cl");

static ug_status forward(const ug_call *call, void **context)
{
    view x = view_named(call, "x");
    *context = allocate_floats(x.at.rows, 2).memory;
    LAUNCH(&code, "forward_rows", x.at.rows, named(call, "y"), POINTER(*context), tensor(x),
           named(call, "weight"), named(call, "bias"), FLOAT(ug_call_number(call, "eps")));
    return last_status(call);
}

static ug_status backward(const ug_call *call, void *context)
{
    view x = view_named(call, "x");
    view grad_y = view_named(call, "grad_y"), grad_x = view_named(call, "grad_x");
    if (grad_x.memory)
        LAUNCH(&code, "backward_rows", x.at.rows, tensor(grad_x), tensor(grad_y), POINTER(context),
               tensor(x), named(call, "weight"));
    sum_terms(view_named(call, "grad_weight"), x.at.rows, &code, "sum_for_weight",
              ARGUMENTS(tensor(grad_y), POINTER(context), tensor(x)));
    sum_rows(view_named(call, "grad_bias"), grad_y);
    return last_status(call);
}

const ug_kernel layer_norm_kernel = STRIDED_KERNEL("layer_norm", "autocast eps", forward, backward);
