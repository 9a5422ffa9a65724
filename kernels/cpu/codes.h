/* Rows of 8-bit codes, to and from float32; and single int32 elements. */
#ifndef ULPGATE_CPU_CODES_H
#define ULPGATE_CPU_CODES_H

#include "rows.h"

/* Of int8 or fp8 codes that are numbers. */
void load_codes(const matrix *from, int64_t row, float *to);
/* As fp8, to nearest even. The values must be within its range. */
void store_codes(const matrix *to, int64_t row, const float *from);

static inline int64_t load_index(const matrix *from, int64_t row, int64_t column)
{
    return ((const int32_t *)from->data)[row * from->row_stride + column * from->column_stride];
}

#endif
