/* Matrix products of any dtypes and strides. */
#ifndef ULPGATE_CUDA_MULTIPLY_CUH
#define ULPGATE_CUDA_MULTIPLY_CUH

#include "matrix.h"

/* out (m, n) = a (m, k) · b (k, n) + bias (n), rounded once. `bias` may be absent. An element's
 * bits depend only on its own row and column, so a product may be redone in other chunks. */
void multiply(matrix out, matrix a, matrix b, matrix bias);

#endif
