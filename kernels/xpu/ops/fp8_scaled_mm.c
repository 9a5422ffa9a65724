/* A linear layer of fp8 codes. */
#include "scaled.h"

const ug_kernel fp8_scaled_mm_kernel = STRIDED_KERNEL("fp8_scaled_mm", NULL, scaled_product, NULL);
