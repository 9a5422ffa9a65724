/* Sums over rows, as the gradients of parameters need, with no atomics: work-items sum their shares
 * of the rows, and a second launch sums the shares. */
#ifndef ULPGATE_XPU_SUM_ROWS_H
#define ULPGATE_XPU_SUM_ROWS_H

#include "runtime.h"

/* out[column] = the sum of some term over the rows, if `out` is present. The kernel takes
 * TENSOR(shares) and then `arguments`, and has the form of sum_elements in sum_rows.cl. */
void sum_terms(view out, int64_t rows, program *p, const char *name, const argument *arguments);

/* Where the terms are a matrix's own elements. */
void sum_rows(view out, view terms);

#endif
