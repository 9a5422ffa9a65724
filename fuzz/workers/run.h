/* What a searching worker does with a case, once the loop has chosen it. A process has one such. */
#ifndef UG_FUZZ_WORKERS_RUN_H
#define UG_FUZZ_WORKERS_RUN_H

#include "fuzz/workers/worker.h"

void ug_run_start(ug_worker *worker);

typedef enum ug_run_result {
    UG_AVOIDED,   /* it lies in a known crash or hang, or would time out */
    UG_REDUNDANT, /* it passed, and had no new feature */
    UG_OF_USE
} ug_run_result;

/* Runs it, charges its time, and reports it to the supervisor if its failure is new. */
ug_run_result ug_run_case(const ug_case *c, const ug_plan *plan, ug_compiles compiles);

/* Whether to skip it. A known fault hides whatever else is wrong with a case, so it gets about a
 * quarter of them. */
bool ug_run_would_only_fail(const ug_case *c, const ug_plan *plan);
/* Notes that no case of the op could be run. */
void ug_run_pass_over(int op);

/* One of the failures that the supervisor put aside, if it is no longer busy with that op. */
bool ug_run_report_pending(void);
/* Reports the rest of those, and then that the worker has finished. */
_Noreturn void ug_run_finish(void);

#endif
