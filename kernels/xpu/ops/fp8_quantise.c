/* Launches the quantiser. */
#include "quantise_options.h"
#include "runtime.h"

PROGRAM(code, "ops/fp8_quantise.cl");

static ug_status forward(const ug_call *call, void **context)
{
    (void)context;
    view x = view_named(call, "x");
    quantise_options options = quantise_options_of(call);
    LAUNCH(&code, "quantise_rows", x.at.rows, named(call, "codes"), named(call, "scales"),
           tensor(x), FLOAT(options.least), FLOAT(options.most), FLOAT(options.largest_code));
    return last_status(call);
}

const ug_kernel fp8_quantise_kernel = STRIDED_KERNEL("fp8_quantise", "format limit", forward, NULL);
