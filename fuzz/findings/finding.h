/* A finding as it is reported and stored. docs/reference/formats.md describes the JSON. */
#ifndef UG_FUZZ_FINDINGS_FINDING_H
#define UG_FUZZ_FINDINGS_FINDING_H

#include "fuzz/workers/pool.h"

/* What there is to say about a failing case, without running anything. Takes `evidence` over; it
 * may be null. */
json_t *ug_finding_describe(const ug_case *c, const ug_failure *failure, const ug_outcome *outcome,
                            json_t *evidence);

/* Says that the failure is due to the outcome's precision setting, and adds the op to those that
 * showed it. */
void ug_finding_blame_setting(json_t *finding, const ug_outcome *outcome, int op);

/* Sets what says when it fails, and in which tensors. */
void ug_finding_set_predicate(json_t *finding, const ug_known *known);

/* Writes the reproducer into `folder` and names it in the finding. If that cannot be done, the
 * finding says why, and is none the less a finding. */
void ug_finding_add_reproducer(json_t *finding, ug_pool *pool, int slot, const char *folder,
                               const ug_case *c, const ug_outcome *outcome);

/* From a finding's folder or file, or from its id under `findings`. */
json_t *ug_finding_load(const char *name, const char *findings, ug_path *path, ug_error *error);

#endif
