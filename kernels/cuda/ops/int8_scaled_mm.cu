/* A linear layer of int8 codes. */
#include "scaled.cuh"

extern const ug_kernel int8_scaled_mm_kernel =
    strided_kernel("int8_scaled_mm", nullptr, scaled_product, nullptr);
