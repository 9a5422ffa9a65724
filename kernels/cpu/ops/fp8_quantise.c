/* Each row of x (rows, width) as fp8 codes, with a scale. */
#include "codes.h"
#include "quantise_options.h"

static ug_status forward(const ug_call *call, void **context)
{
    (void)context;
    matrix xs = matrix_named(call, "x"), codes = matrix_named(call, "codes");
    float *scales = ug_call_data(call, "scales");
    quantise_options options = quantise_options_of(call);
    int64_t width = xs.columns;
    float *x = allocate_rows(call, 1, width);
    if (!x)
        return UG_DECLINED;

    for (int64_t row = 0; row < xs.rows; row++) {
        load_row(&xs, row, x);
        float size = options.least, largest = options.largest_code;
        for (int64_t i = 0; i < width; i++)
            size = fabsf(x[i]) > size ? fabsf(x[i]) : size;
        float scale = scales[row] = fminf(size, options.most) / largest;
        for (int64_t i = 0; i < width; i++) {
            float code = x[i] / scale;
            x[i] = fabsf(code) > largest ? copysignf(largest, code) : code;
        }
        store_codes(&codes, row, x);
    }
    free(x);
    return UG_DONE;
}

const ug_kernel fp8_quantise_kernel =
    STRIDED_KERNEL("fp8_quantise", "format limit", forward, NULL, NULL);
