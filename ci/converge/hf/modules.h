/* Rules on the modules that a patch has changed, which the baseline has held against its own. */
#ifndef UG_CI_CONVERGE_HF_MODULES_H
#define UG_CI_CONVERGE_HF_MODULES_H

#include "ci/converge/verdict/assessment.h"

/* The earliest calls of the worst tier, or nulls. Starts as {0}.
 *
 * A patch may move work between modules, as when it adds the residual in its MLP. Such a module
 * returns something quite unlike the original's, and is at fault only if the model is wrong too. */
typedef struct ug_hf_module_faults {
    json_t *any, *alike;
} ug_hf_module_faults;

/* `calls` are as python/ulpgate/converge/hf/originals.py gives them. */
void ug_hf_modules_find_faults(ug_hf_module_faults *faults, const json_t *calls, int step);
/* Counts those that were judged, and sets or clears their kernels' reasons in `unjudged`. */
void ug_hf_modules_count(ug_assessment *a, const json_t *calls, json_t *unjudged);

/* Whether no later call could take the place of those found. */
bool ug_hf_modules_are_settled(const ug_hf_module_faults *faults);

/* Makes one of them the run's failure, if one is at fault. `op` may be empty. */
bool ug_hf_modules_blame(ug_assessment *a, const ug_hf_module_faults *faults, bool left_band,
                         const char *op);

void ug_hf_modules_free(ug_hf_module_faults *faults);

#endif
