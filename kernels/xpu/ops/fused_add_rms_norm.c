/* Launches the sum with a residual and its RMSNorm. The context keeps each row's factor. */
#include "sum_rows.h"

PROGRAM(code, "ops/fused_add_rms_norm.cl");

static ug_status forward(const ug_call *call, void **context)
{
    view x = view_named(call, "x");
    *context = allocate_floats(x.at.rows, 1).memory;
    LAUNCH(&code, "forward_rows", x.at.rows, named(call, "y"), named(call, "sum"),
           POINTER(*context), tensor(x), named(call, "residual"), named(call, "weight"),
           FLOAT(ug_call_number(call, "eps")), FLOAT(ug_call_number(call, "offset")));
    return last_status(call);
}

static ug_status backward(const ug_call *call, void *context)
{
    view x = view_named(call, "x"), residual = view_named(call, "residual");
    view grad_y = view_named(call, "grad_y");
    view grad_x = view_named(call, "grad_x"), grad_residual = view_named(call, "grad_residual");
    if (grad_x.memory || grad_residual.memory)
        LAUNCH(&code, "backward_rows", x.at.rows, tensor(grad_x), tensor(grad_residual),
               tensor(grad_y), named(call, "grad_sum"), POINTER(context), tensor(x),
               tensor(residual), named(call, "weight"), FLOAT(ug_call_number(call, "offset")));
    sum_terms(view_named(call, "grad_weight"), x.at.rows, &code, "sum_for_weight",
              ARGUMENTS(tensor(grad_y), POINTER(context), tensor(x), tensor(residual)));
    return last_status(call);
}

const ug_kernel fused_add_rms_norm_kernel =
    STRIDED_KERNEL("fused_add_rms_norm", "autocast eps offset", forward, backward);
