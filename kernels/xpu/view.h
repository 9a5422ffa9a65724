/* Strided two-dimensional views of a call's tensors. A cl_mem is a handle and not an address, so a
 * view keeps its offset beside it. */
#ifndef ULPGATE_XPU_VIEW_H
#define ULPGATE_XPU_VIEW_H

#include "matrix.h"
#include "shared.h"

typedef struct view {
    cl_mem memory; /* null for an absent tensor */
    layout at;
} view;

/* The last two axes of a tensor, which may be null. */
static inline view view_of(const DLTensor *tensor)
{
    static const cl_long types[] = {
        [FP32] = TYPE_FP32,   [BF16] = TYPE_BF16, [FP16] = TYPE_FP16,     [INT64] = TYPE_INT64,
        [INT32] = TYPE_INT32, [INT8] = TYPE_INT8, [FP8_E4M3] = TYPE_E4M3, [FP8_E5M2] = TYPE_E5M2};
    matrix m = matrix_of(tensor);
    view v = {NULL, {types[m.type], 0, m.rows, m.columns, m.row_stride, m.column_stride}};
    if (tensor) {
        v.memory = tensor->data;
        v.at.start = (cl_long)(tensor->byte_offset / (tensor->dtype.bits / 8));
    }
    return v;
}

static inline view view_named(const ug_call *call, const char *name)
{
    return view_of(ug_call_tensor(call, name));
}

static inline view view_of_floats(cl_mem memory, int64_t rows, int64_t columns)
{
    return (view){memory, {TYPE_FP32, 0, rows, columns, columns, 1}};
}

static inline view view_transposed(view v)
{
    layout at = v.at;
    return (view){v.memory,
                  {at.type, at.start, at.columns, at.rows, at.column_stride, at.row_stride}};
}

/* Up to `count` rows from `first` on: fewer where the matrix ends. */
static inline view view_rows(view v, int64_t first, int64_t count)
{
    v.at.rows = v.at.rows - first < count ? v.at.rows - first : count;
    v.at.start += first * v.at.row_stride;
    return v;
}

static inline view view_columns(view v, int64_t first, int64_t count)
{
    return view_transposed(view_rows(view_transposed(v), first, count));
}

#endif
