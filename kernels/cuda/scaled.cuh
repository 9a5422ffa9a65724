/* The product of two matrices of codes, with their scales and a bias. */
#ifndef ULPGATE_CUDA_SCALED_CUH
#define ULPGATE_CUDA_SCALED_CUH

#include "runtime.cuh"

ug_status scaled_product(const ug_call *call, void **context);

#endif
