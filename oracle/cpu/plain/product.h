/* Matrix products of `real`. OpenBLAS reads and writes memory in place wherever it is a matrix of
 * that type; anything else goes through a copy. */
#ifndef UG_ORACLE_CPU_PLAIN_PRODUCT_H
#define UG_ORACLE_CPU_PLAIN_PRODUCT_H

#include "base/buffer.h"
#include "oracle/cpu/plain/tiles.h"
#include "oracle/cpu/shake.h"

#include <cblas.h>
#include <limits.h>

/* A batch of matrices whose rows and columns are each a group of dimensions. */
typedef struct matrix {
    ug_view memory;
    ug_dims batch, rows, columns;
    int64_t row_stride, column_stride;
} matrix;

/* The stride of a group taken as one dimension; 0 if it has one element; -1 if there is none. */
static int64_t stride_of(const ug_view *memory, ug_dims group, const int64_t *sizes)
{
    int64_t stride = 0;
    UG_EACH_BIT (dim, group) {
        int64_t own = memory->strides.along[dim];
        if (sizes[dim] == 1)
            continue;
        if (own <= 0 || own > INT_MAX || (stride && stride != own * sizes[dim]))
            return -1;
        stride = own;
    }
    return stride;
}

/* Finds the strides, and says whether BLAS can take them. */
static bool is_usable(matrix *m, const int64_t *sizes)
{
    int64_t rows = (int64_t)ug_dims_elements(m->rows, sizes);
    int64_t columns = (int64_t)ug_dims_elements(m->columns, sizes);
    m->row_stride = stride_of(&m->memory, m->rows, sizes);
    m->column_stride = columns == 1 ? 1 : stride_of(&m->memory, m->columns, sizes);
    if (rows == 1)
        m->row_stride = m->column_stride == 1 ? columns : 1;
    return m->memory.dtype == NATIVE && ((m->column_stride == 1 && m->row_stride >= columns) ||
                                         (m->row_stride == 1 && m->column_stride >= rows));
}

/* Lays a matrix out anew: by rows, or else with its last dimension still the last if that can be.
 */
static void move_to(matrix *m, real *memory, const int64_t *sizes, bool by_rows)
{
    bool turned = !by_rows && m->rows > m->columns;
    const ug_dims groups[] = {turned ? m->columns : m->rows, turned ? m->rows : m->columns};
    m->memory = (ug_view){.data = memory, .dtype = NATIVE};
    int64_t stride = (int64_t)ug_dims_elements(m->batch | m->rows | m->columns, sizes);
    for (int i = -1; i < 2; i++)
        UG_EACH_BIT (dim, i < 0 ? m->batch : groups[i])
            m->memory.strides.along[dim] = stride /= sizes[dim];
    (void)is_usable(m, sizes);
}

static real *member_of(const matrix *m, int64_t member, ug_dims batch, const int64_t *sizes)
{
    return (real *)m->memory.data + ug_strides_offset(&m->memory.strides, batch, sizes, member);
}

/* Terms from `first` on, `count` of them, added to `kept` times what is there. */
static void add_terms(const matrix *m, real *const *at, const int64_t *sizes, int64_t first,
                      int64_t count, real kept)
{
    bool row_major = m[2].column_stride == 1 && m[2].row_stride >= 1 &&
                     (double)m[2].row_stride >= ug_dims_elements(m[2].columns, sizes);
    enum CBLAS_TRANSPOSE orders[3];
    int leading[3];
    for (int i = 0; i < 3; i++) {
        bool by_rows = m[i].column_stride == 1 &&
                       (double)m[i].row_stride >= ug_dims_elements(m[i].columns, sizes);
        orders[i] = by_rows == row_major ? CblasNoTrans : CblasTrans;
        leading[i] = (int)(by_rows ? m[i].row_stride : m[i].column_stride);
    }
    BY_TYPE(cblas_sgemm, cblas_dgemm)
    (row_major ? CblasRowMajor : CblasColMajor, orders[0], orders[1],
     (int)ug_dims_elements(m[2].rows, sizes), (int)ug_dims_elements(m[2].columns, sizes),
     (int)count, 1, at[0] + first * m[0].column_stride, leading[0], at[1] + first * m[1].row_stride,
     leading[1], kept, at[2], leading[2]);
}

/* m[2] = m[0] · m[1]. `in_halves` gives another order of additions: each half of the terms is
 * summed by itself. Fails only for want of memory. */
static bool multiply_matrices(matrix *m, const int64_t *sizes, bool in_halves, ug_buffer *room)
{
    const matrix result = m[2];
    int64_t ends[4] = {0};
    for (int i = 0; i < 3; i++) {
        UG_EACH_BIT (dim, m[i].batch)
            m[i].batch &= m[i].memory.strides.along[dim] ? m[i].batch : ~UG_BIT(dim);
        double elements = ug_dims_elements(m[i].batch | m[i].rows | m[i].columns, sizes);
        ends[i + 1] =
            ends[i] + (is_usable(&m[i], sizes) ? 0 : UG_ROUND_UP((int64_t)elements, LANES));
    }
    if (!ug_buffer_reserve(room, ends[3] * sizeof(real)))
        return false;
    for (int i = 0; i < 3; i++) {
        const ug_view before = m[i].memory;
        if (ends[i + 1] > ends[i])
            move_to(&m[i], (real *)room->data + ends[i], sizes, false);
        if (ends[i + 1] > ends[i] && i < 2)
            copy_view(&m[i].memory, &before, m[i].batch | m[i].rows | m[i].columns, sizes);
    }

    int64_t terms = (int64_t)ug_dims_elements(m[0].columns, sizes),
            half = in_halves ? terms / 2 : 0;
    for (int64_t member = 0; member < (int64_t)ug_dims_elements(result.batch, sizes); member++) {
        real *at[3];
        for (int i = 0; i < 3; i++)
            at[i] = member_of(&m[i], member, result.batch, sizes);
        add_terms(m, at, sizes, half, terms - half, 0);
        if (half)
            add_terms(m, at, sizes, 0, half, 1);
    }
    if (ends[3] > ends[2])
        copy_view(&result.memory, &m[2].memory, result.batch | result.rows | result.columns, sizes);
    return true;
}

#ifndef UG_SINGLE
/* m[2] is what a sample loses of that product of fp8 codes. Fails only for want of memory. */
static bool lose_in_fp8(matrix *m, const double *least, const int64_t *sizes,
                        const struct ug_sample *sample, ug_buffer *room)
{
    const ug_view result = m[2].memory;
    int64_t ends[4] = {0};
    for (int i = 0; i < 3; i++)
        ends[i + 1] = ends[i] + LANES +
                      (int64_t)ug_dims_elements(m[i].batch | m[i].rows | m[i].columns, sizes);
    if (!ug_buffer_reserve(room, ends[3] * sizeof(real)))
        return false;
    real *at[3];
    for (int i = 0; i < 3; i++) {
        const ug_view before = m[i].memory;
        move_to(&m[i], at[i] = (real *)room->data + ends[i], sizes, true);
        if (i < 2 && sample)
            copy_view(&m[i].memory, &before, m[i].batch | m[i].rows | m[i].columns, sizes);
    }
    if (!ug_lose_in_fp8(sample, at, least, (int64_t)ug_dims_elements(m[2].batch, sizes),
                        (int64_t)ug_dims_elements(m[2].rows, sizes),
                        (int64_t)ug_dims_elements(m[0].columns, sizes),
                        (int64_t)ug_dims_elements(m[2].columns, sizes)))
        return false;
    copy_view(&result, &m[2].memory, m[2].batch | m[2].rows | m[2].columns, sizes);
    return true;
}
#endif

#endif
