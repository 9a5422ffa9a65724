/* Launches the Kullback-Leibler divergence. */
#include "kl_options.h"
#include "runtime.h"

PROGRAM(code, "ops/kl_div.cl");

static ug_status forward(const ug_call *call, void **context)
{
    (void)context;
    kl_options options = kl_options_of(call);
    view input = view_named(call, "input"), loss = view_named(call, "loss");
    cl_mem row_sums = allocate_floats(input.at.rows, 1).memory;
    LAUNCH(&code, "forward_rows", input.at.rows, tensor(options.reduces ? view_of(NULL) : loss),
           POINTER(row_sums), tensor(input), named(call, "target"), LONG(options.log_target));
    if (options.reduces)
        LAUNCH(&code, "total_rows", 1, tensor(loss), POINTER(row_sums), LONG(input.at.rows),
               FLOAT(options.divisor));
    buffer_free(row_sums);
    return last_status(call);
}

static ug_status backward(const ug_call *call, void *context)
{
    (void)context;
    kl_options options = kl_options_of(call);
    view target = view_named(call, "target");
    LAUNCH(&code, "backward_elements", groups_for_elements(target), named(call, "grad_input"),
           named(call, "grad_loss"), tensor(target), LONG(options.log_target),
           FLOAT(options.divisor));
    return last_status(call);
}

const ug_kernel kl_div_kernel = STRIDED_KERNEL("kl_div", KL_OPTIONS, forward, backward);
