/* A linear layer of int8 codes. */
#include "scaled.h"

const ug_kernel int8_scaled_mm_kernel =
    STRIDED_KERNEL("int8_scaled_mm", NULL, scaled_product, NULL);
