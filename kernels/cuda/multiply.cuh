/* Matrix products of any dtypes and strides. */
#ifndef ULPGATE_CUDA_MULTIPLY_CUH
#define ULPGATE_CUDA_MULTIPLY_CUH

#include "matrix.h"

/* out (m, n) = scale * a (m, k) · b (k, n) + addend, rounded once, if `out` is present. `addend` is
 * (m, n), (n) or absent. An element's bits depend only on its own row and column, so a product may
 * be redone in other chunks. */
void multiply_scaled(matrix out, float scale, matrix a, matrix b, matrix addend);

inline void multiply(matrix out, matrix a, matrix b, matrix bias)
{
    multiply_scaled(out, 1, a, b, bias);
}

#endif
