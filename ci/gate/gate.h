/* The gate: a function from reports and the ledger to a decision. It runs nothing, and changes
 * neither. docs/reference/gate.md gives the rule. */
#ifndef UG_CI_GATE_GATE_H
#define UG_CI_GATE_GATE_H

#include "ci/gate/decision.h"

/* The decision points into its arguments, and lasts as long as they and the region do. If the
 * region runs out of memory, it does not pass. */
ug_decision ug_gate_decide(ug_region *region, const ug_reports *reports, const ug_ledger *ledger,
                           const ug_gate_options *options);

#endif
