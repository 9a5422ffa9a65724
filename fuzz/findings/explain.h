/* `ulpgate explain`, less its arguments and its printing. */
#ifndef UG_FUZZ_FINDINGS_EXPLAIN_H
#define UG_FUZZ_FINDINGS_EXPLAIN_H

#include "fuzz/workers/pool.h"

/* Runs one case and says all that triage would, but stores nothing and does not shrink it. If it
 * passes, `kind` is null and the evidence is on the result nearest to its budget. It is then
 * `unchecked` if it could not have shown a fault of some result, unless it `failed_before`. */
json_t *ug_explain(ug_pool *pool, ug_case *c, bool failed_before, ug_error *error);

#endif
