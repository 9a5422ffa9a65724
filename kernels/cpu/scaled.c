/* y (rows, outputs) from x (rows, width) and weight (outputs, width). The product of two codes is
 * exact in float32. */
#include "scaled.h"

#include "codes.h"

ug_status scaled_product(const ug_call *call, void **context)
{
    (void)context;
    matrix xs = matrix_named(call, "x"), weights = matrix_named(call, "weight");
    matrix x_scales = matrix_named(call, "x_scales");
    matrix weight_scales = matrix_named(call, "weight_scales");
    matrix bias = matrix_named(call, "bias"), ys = matrix_named(call, "y");
    int64_t width = xs.columns, outputs = weights.rows;
    float *weight = allocate_rows(call, outputs + 1, width + 1);
    if (!weight)
        return UG_DECLINED;
    float *x = weight + outputs * width, *y = x + width;

    for (int64_t out = 0; out < outputs; out++)
        load_codes(&weights, out, weight + out * width);
    for (int64_t row = 0; row < xs.rows; row++) {
        load_codes(&xs, row, x);
        for (int64_t out = 0; out < outputs; out++) {
            float sum = row_dot(x, weight + out * width, width);
            sum *= load_element(&x_scales, 0, row);
            sum *= load_element(&weight_scales, 0, out);
            y[out] = sum + load_element(&bias, 0, out);
        }
        store_row(&ys, row, y);
    }
    free(weight);
    return UG_DONE;
}
