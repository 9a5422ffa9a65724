/* The table of storages: what each means for a port and for its node. */
#ifndef UG_ORACLE_GRAPH_STORAGE_H
#define UG_ORACLE_GRAPH_STORAGE_H

#include "base/dtype.h"

#include <ulpgate/op.h>

/* The values of a code are those from `least` to `most` that are a multiple of `step`, and of
 * `relative_step` times their leading bit. */
typedef struct ug_storage_info {
    ug_dtype dtype;         /* none where it is that of the case */
    ug_precision precision; /* of an input */
    double least, most, step, relative_step;
} ug_storage_info;

extern const ug_storage_info ug_storages[UG_STORAGES];
extern const char *const ug_storage_names[UG_STORAGES];

static inline bool ug_storage_is_codes(ug_storage storage)
{
    return storage >= UG_CODES_E4M3;
}

/* Two codes to a byte. */
static inline bool ug_storage_is_packed(ug_storage storage)
{
    return storage >= UG_CODES_UINT4_X2;
}

#endif
