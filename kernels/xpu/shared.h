/* What the host and the kernels must agree on. Valid as C and as OpenCL C. The structures are
 * kernel arguments, so they have no padding, pointers, bools or enums. */
#ifndef ULPGATE_XPU_SHARED_H
#define ULPGATE_XPU_SHARED_H

#if defined(__OPENCL_VERSION__) || defined(__OPENCL_C_VERSION__)
typedef long cl_long;
#else
#include "opencl.h"
#endif

/* The size of every work-group. Any GPU can run it, and PoCL compiles again for each new size. */
#define GROUP 64
/* A work-group makes a square of this side in a matrix product. */
#define TILE 16

enum { TYPE_FP32, TYPE_BF16, TYPE_FP16, TYPE_INT64, TYPE_INT32, TYPE_INT8, TYPE_E4M3, TYPE_E5M2 };

/* Where a matrix lies in its buffer, in elements. A vector is one row, and a scalar one element. An
 * axis that the tensor lacks has stride 0, so any index along it broadcasts. */
typedef struct layout {
    cl_long type, start;
    cl_long rows, columns;
    cl_long row_stride, column_stride;
} layout;

/* ---- Paged attention ---- */

/* A cache's strides are those of a page, and of a place in it; q's is that of a sequence. */
typedef struct paging {
    cl_long size, window;
    cl_long q_stride, k_strides[2], v_strides[2];
} paging;

/* ---- Cross entropy ---- */

/* loss_options.h explains the options. */
typedef struct loss_settings {
    cl_long classes, ignore_index;
    cl_long reduces, averages;
    float on_label, on_each, softcap, z_loss;
} loss_settings;

/* The context holds one loss_totals, and then a loss_row for each row. */
typedef struct loss_totals {
    float weight_sum;         /* over classes */
    float divisor, z_divisor; /* 1 unless the reduction is a mean */
} loss_totals;

typedef struct loss_row {
    float peak, exp_sum; /* exp_sum: of exp(logit - peak) */
    float entropy, z;    /* the two parts of the row's loss */
} loss_row;

#endif
