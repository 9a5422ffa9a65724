/* The table of dtypes, and finding one by name. */
#include "base/dtype.h"

#include "base/macros.h"
#include "base/text.h"

#include <float.h>
#include <string.h>
#include <strings.h>

#define ROW(constant, name, torch, files, dlpack, bits, encoding, fraction, underflow, largest, \
            offer)                                                                              \
    {(fraction) ? 1.0 / (2ULL << (fraction)) : 0,                                               \
     underflow,                                                                                 \
     largest,                                                                                   \
     name,                                                                                      \
     torch,                                                                                     \
     files,                                                                                     \
     dlpack,                                                                                    \
     bits,                                                                                      \
     (bits) / 8,                                                                                \
     encoding,                                                                                  \
     fraction,                                                                                  \
     offer},
const ug_dtype_info ug_dtypes[UG_DTYPES] = {{.name = "none"}, UG_EACH_DTYPE(ROW)};
_Static_assert(UG_DTYPES < 32, "a set of dtypes is a mask");
_Static_assert(UG_CASE_DTYPES == (1 << UG_FP32 | 1 << UG_BF16 | 1 << UG_FP16),
               "cases need conversions and roundings for it: see A dtype in CONTRIBUTING.md");

bool ug_dtype_is_computed(ug_dtype dtype)
{
    return ug_dtypes[dtype].largest > 0;
}

int ug_dtype_number(ug_dtype dtype)
{
    return __builtin_ctz(ug_dtypes[dtype].offer);
}

bool ug_dtype_in_file(const char *code, ug_dtype *dtype, ug_error *error)
{
    const char *codes[UG_DTYPES];
    ug_dtype listed[UG_DTYPES];
    int count = 0;
    for (ug_dtype each = UG_NO_DTYPE + 1; each < UG_DTYPES; each++) {
        listed[count] = each;
        codes[count] = ug_dtypes[each].in_files;
        count += *codes[count] != 0;
    }
    int index = ug_choose("dtype", code, codes, count, error);
    *dtype = index < 0 ? UG_NO_DTYPE : listed[index];
    return index >= 0;
}

bool ug_dtype_parse(const char *name, ug_dtype *dtype, ug_error *error)
{
    const char *bare = strncasecmp(name, "torch.", 6) == 0 ? name + 6 : name, *names[UG_DTYPES];
    bare = strcasecmp(bare, "float") == 0 ? "fp32" : strcasecmp(bare, "half") == 0 ? "fp16" : bare;
    ug_dtype listed[UG_DTYPES];
    int count = 0;
    UG_EACH_BIT (each, UG_CASE_DTYPES) {
        const ug_dtype_info *info = &ug_dtypes[each];
        if (strcasecmp(bare, info->name) == 0 || strcasecmp(bare, info->in_torch) == 0 ||
            strcasecmp(bare, info->in_files) == 0)
            name = info->name;
        listed[count] = each;
        names[count++] = info->name;
    }
    int index = ug_choose("dtype", name, names, count, error);
    *dtype = index < 0 ? UG_FP32 : listed[index];
    return index >= 0;
}
