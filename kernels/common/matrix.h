/* Strided two-dimensional views of a call's tensors. Nothing here touches the elements, so a view
 * may point to a device's memory. Valid as C and as C++. */
#ifndef ULPGATE_KERNELS_MATRIX_H
#define ULPGATE_KERNELS_MATRIX_H

#include <ulpgate/target.h>

typedef enum element_type { FP32, BF16, FP16, INT64, INT32, INT8, FP8_E4M3, FP8_E5M2 } element_type;

/* A vector is one row, and a scalar one element. An axis that the tensor lacks has stride 0, so
 * any index along it broadcasts. */
typedef struct matrix {
    void *data; /* null for an absent tensor */
    element_type type;
    int64_t rows, columns;
    int64_t row_stride, column_stride; /* in elements */
} matrix;

static inline element_type element_type_of(DLDataType dtype)
{
    if (dtype.code == kDLInt)
        return dtype.bits == 8 ? INT8 : dtype.bits == 32 ? INT32 : INT64;
    if (dtype.bits == 8)
        return dtype.code == UG_DL_FP8_E4M3 ? FP8_E4M3 : FP8_E5M2;
    if (dtype.code == kDLBfloat)
        return BF16;
    return dtype.bits == 16 ? FP16 : FP32;
}

/* The last two axes of a tensor, which may be null. */
static inline matrix matrix_of(const DLTensor *tensor)
{
    matrix m = {NULL, FP32, 1, 1, 0, 0};
    if (!tensor)
        return m;
    m.data = (char *)tensor->data + tensor->byte_offset;
    m.type = element_type_of(tensor->dtype);
    if (tensor->ndim >= 1) {
        m.columns = tensor->shape[tensor->ndim - 1];
        m.column_stride = tensor->strides[tensor->ndim - 1];
    }
    if (tensor->ndim >= 2) {
        m.rows = tensor->shape[tensor->ndim - 2];
        m.row_stride = tensor->strides[tensor->ndim - 2];
    }
    return m;
}

static inline matrix matrix_named(const ug_call *call, const char *name)
{
    return matrix_of(ug_call_tensor(call, name));
}

static inline matrix matrix_of_floats(float *data, int64_t rows, int64_t columns)
{
    matrix m = {data, FP32, rows, columns, columns, 1};
    return m;
}

/* The same view, starting `elements` further on. An absent tensor stays absent. */
static inline matrix matrix_moved(matrix m, int64_t elements)
{
    int64_t bytes = m.type == INT64                     ? 8
                    : m.type == FP32 || m.type == INT32 ? 4
                    : m.type < INT8                     ? 2
                                                        : 1;
    if (m.data)
        m.data = (char *)m.data + elements * bytes;
    return m;
}

static inline matrix matrix_transposed(matrix m)
{
    matrix t = {m.data, m.type, m.columns, m.rows, m.column_stride, m.row_stride};
    return t;
}

/* Up to `count` rows from `first` on: fewer where the matrix ends. */
static inline matrix matrix_rows(matrix m, int64_t first, int64_t count)
{
    m.rows = m.rows - first < count ? m.rows - first : count;
    return matrix_moved(m, first * m.row_stride);
}

static inline matrix matrix_columns(matrix m, int64_t first, int64_t count)
{
    m.columns = m.columns - first < count ? m.columns - first : count;
    return matrix_moved(m, first * m.column_stride);
}

/* The step along a leading axis, which broadcasts if its size is 1. */
static inline int64_t broadcast_stride(const DLTensor *tensor, int axis)
{
    return tensor->shape[axis] == 1 ? 0 : tensor->strides[axis];
}

#endif
