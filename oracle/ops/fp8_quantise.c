/* Each row as fp8 codes and a scale, which takes the row's largest size to the largest code. */
#include "oracle/ops/common/formulas.h"

static void define(ug_graph *g)
{
    ug_dim rows = ug_dim_batch(g, "rows"), width = ug_dim_feature(g, "width");
    ug_node x = ug_input_with(g, "x", UG_SHAPE(rows, width), (ug_traits){.no_gradient = true});
    bool wide_range = ug_option_word(g, "format", UG_WORDS("e4m3", "e5m2"));
    ug_node limit = ug_option_or_off(g, "limit", UG_CHOICES(0, 1, 1200));
    double largest = wide_range ? 57344 : 448;

    /* What is above the limit saturates, so that an outlier does not cost the rest their digits. */
    ug_node size = ug_largest(ug_abs(x), width);
    size = ug_clamp(size, 1e-4, ug_value(limit) > 0 ? ug_value(limit) : INFINITY);
    ug_node scales = ug_scale(size, 1 / largest);
    ug_output_with(g, "codes", ug_clamp(ug_div(x, scales), -largest, largest),
                   UG_SHAPE(rows, width), wide_range ? UG_CODES_E5M2 : UG_CODES_E4M3);
    ug_output_with(g, "scales", scales, UG_SHAPE(rows), UG_SCALES);
}

UG_OP(fp8_quantise, "codes = fp8(x / scales), with scales = max(|x|) / the largest code", define);
