/* The storages' dtypes, ranges and names. */
#include "oracle/graph/storage.h"

const ug_storage_info ug_storages[UG_STORAGES] = {
    [UG_ACTIVATION] = {.precision = UG_STORED},
    [UG_PARAMETER] = {.precision = UG_STORED},
    [UG_FLOAT32] = {.dtype = UG_FP32, .precision = UG_STORED},
    [UG_LOSS] = {.dtype = UG_FP32, .precision = UG_STORED},
    [UG_INTEGERS] = {.dtype = UG_INT64, .precision = UG_EXACT},
    [UG_PROMOTED] = {.precision = UG_STORED},
    [UG_SCALES] = {.dtype = UG_FP32, .precision = UG_STATISTIC},
    [UG_CODES_E4M3] = {UG_FP8_E4M3, UG_SCALAR, -448, 448, 0x1p-9, 0x1p-3},
    [UG_CODES_E5M2] = {UG_FP8_E5M2, UG_SCALAR, -57344, 57344, 0x1p-16, 0x1p-2},
    [UG_CODES_E8M0] = {UG_FP8_E8M0, UG_SCALAR, 0x1p-127, 0x1p127, 0x1p-127, 1},
    [UG_CODES_BOOL] = {UG_BOOL, UG_EXACT, 0, 1, 1, 0},
    [UG_CODES_INT8] = {UG_INT8, UG_EXACT, -128, 127, 1, 0},
    [UG_CODES_INT32] = {UG_INT32, UG_EXACT, INT32_MIN, INT32_MAX, 1, 0},
    [UG_CODES_UINT4_X2] = {UG_UINT8, UG_EXACT, 0, 15, 1, 0},
    [UG_CODES_INT4_X2] = {UG_UINT8, UG_EXACT, -8, 7, 1, 0},
    [UG_CODES_FP4_X2] = {UG_FP4_X2, UG_EXACT, -6, 6, 0.5, 0.5},
};

const char *const ug_storage_names[UG_STORAGES] = {
    "activation", "parameter", "float32", "loss", "integers", "promoted", "scales",  "e4m3",
    "e5m2",       "e8m0",      "bool",    "int8", "int32",    "uint4_x2", "int4_x2", "fp4_x2"};
