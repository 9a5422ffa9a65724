/* A case's inputs, exact results and budgets, written out for other programs. */
#ifndef UG_FUZZ_TRIAL_TENSORS_H
#define UG_FUZZ_TRIAL_TENSORS_H

#include "base/json.h"
#include "fuzz/trial/trial.h"

/* Writes tensors.json, the input of every reproducer, with tensors.bin beside it for what is too
 * long to read. Gives the JSON, which begins with `heading`. `dtypes` are those of the results.
 * Only an op with an outline needs a context, for its reference. */
json_t *ug_write_tensors(const char *folder, ug_trial_context *context, const ug_case *c,
                         const ug_op_capabilities *caps, const ug_dtype *dtypes,
                         const json_t *heading, ug_error *error);

#endif
