/* Launches SwiGLU. */
#include "runtime.h"

PROGRAM(code, "ops/swiglu.cl");

static ug_status forward(const ug_call *call, void **context)
{
    (void)context;
    view gate = view_named(call, "gate");
    LAUNCH(&code, "forward_elements", groups_for_elements(gate), named(call, "y"), tensor(gate),
           named(call, "up"));
    return last_status(call);
}

static ug_status backward(const ug_call *call, void *context)
{
    (void)context;
    view gate = view_named(call, "gate");
    LAUNCH(&code, "backward_elements", groups_for_elements(gate), named(call, "grad_gate"),
           named(call, "grad_up"), named(call, "grad_y"), tensor(gate), named(call, "up"));
    return last_status(call);
}

const ug_kernel swiglu_kernel = STRIDED_KERNEL("swiglu", NULL, forward, backward);
