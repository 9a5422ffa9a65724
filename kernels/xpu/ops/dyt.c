/* Launches dynamic tanh. */
#include "sum_rows.h"

PROGRAM(code, "ops/dyt.cl");

static ug_status forward(const ug_call *call, void **context)
{
    (void)context;
    view x = view_named(call, "x");
    LAUNCH(&code, "forward_elements", groups_for_elements(x), named(call, "y"), tensor(x),
           named(call, "alpha"), named(call, "gamma"), named(call, "beta"));
    return last_status(call);
}

static ug_status backward(const ug_call *call, void *context)
{
    (void)context;
    view x = view_named(call, "x"), grad_y = view_named(call, "grad_y");
    view grad_x = view_named(call, "grad_x"), grad_alpha = view_named(call, "grad_alpha");
    argument alpha = named(call, "alpha"), gamma = named(call, "gamma");
    if (grad_x.memory)
        LAUNCH(&code, "backward_elements", groups_for_elements(x), tensor(grad_x), tensor(grad_y),
               tensor(x), alpha, gamma);
    if (grad_alpha.memory) {
        view of_column = allocate_floats(1, x.at.columns);
        sum_terms(of_column, x.at.rows, &code, "sum_for_alpha",
                  ARGUMENTS(tensor(grad_y), tensor(x), alpha, gamma));
        sum_rows(grad_alpha, view_transposed(of_column));
        buffer_free(of_column.memory);
    }
    sum_terms(view_named(call, "grad_gamma"), x.at.rows, &code, "sum_for_gamma",
              ARGUMENTS(tensor(grad_y), tensor(x), alpha));
    sum_rows(view_named(call, "grad_beta"), grad_y);
    return last_status(call);
}

const ug_kernel dyt_kernel = STRIDED_KERNEL("dyt", "autocast", forward, backward);
