/* Launches the product of codes. */
#include "scaled.h"

PROGRAM(code, "scaled.cl");

ug_status scaled_product(const ug_call *call, void **context)
{
    (void)context;
    view y = view_named(call, "y");
    LAUNCH(&code, "multiply_codes", groups_for_elements(y), tensor(y), named(call, "x"),
           named(call, "weight"), named(call, "x_scales"), named(call, "weight_scales"),
           named(call, "bias"));
    return last_status(call);
}
