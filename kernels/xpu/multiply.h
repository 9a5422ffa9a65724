/* Matrix products of any dtypes and strides. */
#ifndef ULPGATE_XPU_MULTIPLY_H
#define ULPGATE_XPU_MULTIPLY_H

#include "view.h"

/* out (m, n) = scale * a (m, k) · b (k, n) + addend, rounded once, if `out` is present. `addend` is
 * (m, n), (n) or absent. An element's bits depend only on its own row and column, so a product may
 * be redone in other chunks. */
void multiply_scaled(view out, float scale, view a, view b, view addend);

static inline void multiply(view out, view a, view b, view bias)
{
    multiply_scaled(out, 1, a, b, bias);
}

#endif
