/* Reproducers: programs that show a finding with no ulpgate installed. */
#ifndef UG_FUZZ_FINDINGS_REPRODUCER_H
#define UG_FUZZ_FINDINGS_REPRODUCER_H

#include "fuzz/workers/pool.h"

/* Writes repro.c and the header that it includes. */
bool ug_write_c_reproducer(const char *folder, const char *library, const ug_case *c,
                           const ug_op_capabilities *caps, const json_t *tensors, ug_error *error);

#endif
