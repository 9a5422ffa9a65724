/* Evidence: where a result is off, and by how much. */
#ifndef UG_FUZZ_EVIDENCE_H
#define UG_FUZZ_EVIDENCE_H

#include "base/json.h"
#include "fuzz/trial.h"

/* From the bench's last trial, which was of this case. It is about the first result that shows the
 * failure, or if none does the one nearest to its budget; null if no result was judged. */
json_t *ug_gather_evidence(ug_bench *bench, const ug_case *c, const ug_plan *plan,
                           const ug_outcome *outcome, const ug_failure *failure);

#endif
