/* Launches softmax. The context keeps what turns each row's x into its y. */
#include "runtime.h"

PROGRAM(code, "ops/softmax.cl");

static ug_status forward(const ug_call *call, void **context)
{
    view x = view_named(call, "x");
    *context = allocate_floats(x.at.rows, 2).memory;
    LAUNCH(&code, "forward_rows", x.at.rows, named(call, "y"), POINTER(*context), tensor(x));
    return last_status(call);
}

static ug_status backward(const ug_call *call, void *context)
{
    view x = view_named(call, "x");
    LAUNCH(&code, "backward_rows", x.at.rows, named(call, "grad_x"), named(call, "grad_y"),
           POINTER(context), tensor(x));
    return last_status(call);
}

const ug_kernel softmax_kernel = STRIDED_KERNEL("softmax", NULL, forward, backward);
