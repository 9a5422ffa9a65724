/* What the products of codes share. */
#include "oracle/ops/common/formulas.h"

void ug_scaled_product(ug_graph *g, ug_storage codes)
{
    const int longest_int32_sum = INT32_MAX / (128 * 128);
    ug_dim rows = ug_dim_batch(g, "rows"), outputs = ug_dim_feature(g, "outputs");
    ug_dim width = ug_dim_feature(g, "width");
    ug_traits of_codes = {.storage = codes};
    ug_traits of_scales = {.domain = UG_POSITIVE, .storage = UG_SCALES, .no_gradient = true};
    ug_node x = ug_input_with(g, "x", UG_SHAPE(rows, width), of_codes);
    ug_node weight = ug_input_with(g, "weight", UG_SHAPE(outputs, width), of_codes);
    ug_node x_scales = ug_input_with(g, "x_scales", UG_SHAPE(rows), of_scales);
    ug_node weight_scales = ug_input_with(g, "weight_scales", UG_SHAPE(outputs), of_scales);
    ug_node bias = ug_input_with(g, "bias", UG_SHAPE(outputs), (ug_traits){.no_gradient = true});

    if (codes == UG_CODES_INT8) {
        g->dims[width.index].most = longest_int32_sum;
        x = ug_scale(x, 1); /* as a float, since adding in float32 is right too */
    }
    ug_node y = ug_mul(ug_mul(ug_dot(x, weight, width), x_scales), weight_scales);
    ug_output(g, "y", ug_add(y, bias));
}
