/* What the kernel that passes over a result is given, on the host and on the device. */
#ifndef UG_ORACLE_GPU_SPREAD_ARGUMENTS_H
#define UG_ORACLE_GPU_SPREAD_ARGUMENTS_H

#include "oracle/budget/spread_codes.h"
#include "oracle/budget/spread_fp8.h"

typedef struct ug_gpu_pass {
    ug_spread_pass pass;
    int64_t threads;
    double *totals; /* (blocks, UG_TERMS) */
} ug_gpu_pass;

#endif
