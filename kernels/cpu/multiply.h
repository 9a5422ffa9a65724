/* Matrix products of any dtypes and strides. */
#ifndef ULPGATE_CPU_MULTIPLY_H
#define ULPGATE_CPU_MULTIPLY_H

#include "matrix.h"

/* out (m, n) = a (m, k) · b (k, n) + bias (n), rounded once. `bias` may be absent. An element's
 * bits depend only on its own row and column, so a product may be redone in other chunks. */
void multiply(matrix out, matrix a, matrix b, matrix bias);

#endif
