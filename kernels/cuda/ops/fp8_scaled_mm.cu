/* A linear layer of fp8 codes. */
#include "scaled.cuh"

extern const ug_kernel fp8_scaled_mm_kernel =
    strided_kernel("fp8_scaled_mm", nullptr, scaled_product, nullptr);
