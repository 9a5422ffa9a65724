/* A linear layer of int8 codes, with a scale for each row of either factor. */
#include "oracle/ops/common/formulas.h"

static void define(ug_graph *g)
{
    ug_scaled_product(g, UG_CODES_INT8);
}

UG_OP(int8_scaled_mm, "(x @ weight.T) * x_scales * weight_scales + bias, of int8 codes", define);
