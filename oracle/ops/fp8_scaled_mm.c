/* A linear layer of fp8 e4m3 codes, with a scale for each row of either factor. */
#include "oracle/ops/common/formulas.h"

static void define(ug_graph *g)
{
    ug_scaled_product(g, UG_CODES_E4M3);
}

UG_OP(fp8_scaled_mm, "(x @ weight.T) * x_scales * weight_scales + bias, of fp8 codes", define);
