/* The table of dtypes, and their conversions. */
#ifndef UG_BASE_DTYPE_H
#define UG_BASE_DTYPE_H

#include "base/error.h"

#include <stddef.h>
#include <stdint.h>

typedef enum ug_encoding {
    UG_UNSIGNED,
    UG_SIGNED,
    UG_IEEE,
    UG_FINITE,       /* a float with no infinity; all ones is NaN */
    UG_FINITE_UZ,    /* likewise; NaN takes the place of -0 */
    UG_POWER_OF_TWO, /* a block's scale */
    UG_OPAQUE,       /* packed or complex: only its bytes are read */
} ug_encoding;

/* Every dtype. Nothing is stored or sent to another build by its number, so the order is free.
 *
 * `underflow` is the largest absolute error of an underflow; fp32 and bf16 may flush. It is 0 for
 * codes: integers and 8-bit floats. `largest` is 0 for a dtype of which only the bytes are read.
 * `offer` is the target interface's bit for a dtype in
 * which cases run, and 0 for the others. UG_FP4_X2 is two e2m1 codes, the first in the low half;
 * like any packed codes, it is drawn and compared as the byte that holds them. */
/* clang-format off */
#define UG_EACH_DTYPE(X) \
  /* constant        name            in PyTorch         in files       DLPack bits encoding    fraction underflow largest   offer */ \
    X(UG_BOOL,        "bool",         "bool",            "BOOL",        6,   8, UG_UNSIGNED,      0, 0,         1,              0) \
    X(UG_UINT8,       "uint8",        "uint8",           "U8",          1,   8, UG_UNSIGNED,      0, 0,         255,            0) \
    X(UG_UINT16,      "uint16",       "uint16",          "U16",         1,  16, UG_UNSIGNED,      0, 0,         65535,          0) \
    X(UG_UINT32,      "uint32",       "uint32",          "U32",         1,  32, UG_UNSIGNED,      0, 0,         0xFFFFFFFF,     0) \
    X(UG_UINT64,      "uint64",       "uint64",          "U64",         1,  64, UG_UNSIGNED,      0, 0,         0x1p64,         0) \
    X(UG_INT8,        "int8",         "int8",            "I8",          0,   8, UG_SIGNED,        0, 0,         127,            0) \
    X(UG_INT16,       "int16",        "int16",           "I16",         0,  16, UG_SIGNED,        0, 0,         32767,          0) \
    X(UG_INT32,       "int32",        "int32",           "I32",         0,  32, UG_SIGNED,        0, 0,         0x7FFFFFFF,     0) \
    X(UG_INT64,       "int64",        "int64",           "I64",         0,  64, UG_SIGNED,        0, 0,         0x1p63,         0) \
    X(UG_FP64,        "fp64",         "float64",         "F64",         2,  64, UG_IEEE,         52, 0x1p-1022, DBL_MAX,        0) \
    X(UG_FP32,        "fp32",         "float32",         "F32",         2,  32, UG_IEEE,         23, 0x1p-126,  0x1.fffffep127, 1) \
    X(UG_BF16,        "bf16",         "bfloat16",        "BF16",        4,  16, UG_IEEE,          7, 0x1p-126,  0x1.fep127,     2) \
    X(UG_FP16,        "fp16",         "float16",         "F16",         2,  16, UG_IEEE,         10, 0x1p-25,   65504,          4) \
    X(UG_FP8_E5M2,    "fp8_e5m2",     "float8_e5m2",     "F8_E5M2",     12,  8, UG_IEEE,          2, 0,         57344,          0) \
    X(UG_FP8_E4M3,    "fp8_e4m3",     "float8_e4m3fn",   "F8_E4M3",     10,  8, UG_FINITE,        3, 0,         448,            0) \
    X(UG_FP8_E5M2_UZ, "fp8_e5m2fnuz", "float8_e5m2fnuz", "F8_E5M2FNUZ", 13,  8, UG_FINITE_UZ,     2, 0,         57344,          0) \
    X(UG_FP8_E4M3_UZ, "fp8_e4m3fnuz", "float8_e4m3fnuz", "F8_E4M3FNUZ", 11,  8, UG_FINITE_UZ,     3, 0,         240,            0) \
    X(UG_FP8_E8M0,    "fp8_e8m0",     "float8_e8m0fnu",  "F8_E8M0",     14,  8, UG_POWER_OF_TWO,  0, 0,         0x1p127,        0) \
    X(UG_FP4_X2,      "fp4_e2m1x2",   "float4_e2m1fn_x2", "",           17,  8, UG_UNSIGNED,      0, 0,         255,            0) \
    X(UG_FP6_E2M3,    "fp6_e2m3",     "",                "F6_E2M3",     15,  6, UG_OPAQUE,        0, 0,         0,              0) \
    X(UG_FP6_E3M2,    "fp6_e3m2",     "",                "F6_E3M2",     16,  6, UG_OPAQUE,        0, 0,         0,              0) \
    X(UG_FP4,         "fp4",          "",                "F4",          17,  4, UG_OPAQUE,        0, 0,         0,              0) \
    X(UG_COMPLEX64,   "complex64",    "complex64",       "C64",         5,  64, UG_OPAQUE,        0, 0,         0,              0)
/* clang-format on */

/* NOLINTBEGIN(bugprone-macro-parentheses): these are parts of lists */
#define UG_DTYPE_CONSTANT(constant, ...) constant,
#define UG_DTYPE_IF_OFFERED(constant, n, t, f, d, b, e, fr, u, l, offer) \
    | ((offer) ? 1 << constant : 0)
#define UG_DTYPE_COUNT_OFFERED(constant, n, t, f, d, b, e, fr, u, l, offer) +((offer) != 0)
/* NOLINTEND(bugprone-macro-parentheses) */

typedef enum ug_dtype { UG_NO_DTYPE, UG_EACH_DTYPE(UG_DTYPE_CONSTANT) UG_DTYPES } ug_dtype;

/* The mask of those in which cases run, and their number. */
enum {
    UG_CASE_DTYPES = 0 UG_EACH_DTYPE(UG_DTYPE_IF_OFFERED),
    UG_N_CASE_DTYPES = 0 UG_EACH_DTYPE(UG_DTYPE_COUNT_OFFERED)
};

typedef struct ug_dtype_info {
    double roundoff; /* the largest relative error of one rounding; 0 for an integer */
    double underflow, largest;
    const char *name, *in_torch, *in_files;
    int dlpack_code, bits, bytes; /* `bytes` is 0 for a packed dtype */
    ug_encoding encoding;
    int fraction_bits;
    uint32_t offer;
} ug_dtype_info;

extern const ug_dtype_info ug_dtypes[UG_DTYPES];

/* Whether tensors of it can be made and judged, and not only read from a file. */
bool ug_dtype_is_computed(ug_dtype dtype);
/* Of a dtype of cases: a small number that never changes, for seeds. */
int ug_dtype_number(ug_dtype dtype);

/* By its code in a safetensors file. */
bool ug_dtype_in_file(const char *code, ug_dtype *dtype, ug_error *error);
/* Takes a dtype of cases as people spell it: bf16, BF16, bfloat16, torch.bfloat16. */
bool ug_dtype_parse(const char *name, ug_dtype *dtype, ug_error *error);

/* Widens `count` adjacent, aligned elements that are not opaque: exactly, but for integers past
 * 2^53. */
void ug_dtype_load(double *to, const void *from, ug_dtype dtype, size_t count);

/* ---- For the dtypes that are computed ---- */

/* Narrows `count` floats, to nearest even. 8-bit floats saturate. */
void ug_dtype_store(void *to, const float *from, ug_dtype dtype, size_t count);

/* Narrows `count` doubles; to 16 or 8 bits by way of float32. */
void ug_dtype_narrow(void *to, const double *from, ug_dtype dtype, size_t count);

double ug_dtype_get(const void *array, ug_dtype dtype, int64_t index);
/* The value as it would be stored, by way of float32. */
double ug_dtype_round(double value, ug_dtype dtype);

#endif
