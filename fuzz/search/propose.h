/* Proposes a worker's next case: one that the quota is owed, a mutant of a kept case, or one that
 * the op's guide draws. A process has one proposer. */
#ifndef UG_FUZZ_SEARCH_PROPOSE_H
#define UG_FUZZ_SEARCH_PROPOSE_H

#include "fuzz/case/capabilities.h"
#include "fuzz/search/guide.h"
#include "fuzz/search/kept.h"
#include "fuzz/search/quota.h"
#include "fuzz/search/schedule.h"
#include "fuzz/search/variants.h"

typedef struct ug_proposer {
    ug_random random;
    const ug_capabilities *caps;
    uint32_t dtypes; /* a mask */
    bool huge;
    bool cramped; /* it draws no vast tensor */
    double memory_limit;
    ug_schedule *schedule;
    ug_guide_store *guides; /* may be null */
    ug_variants *variants;
    ug_kept_cases *kept;
    ug_quota *quota;
} ug_proposer;

void ug_propose_start(const ug_proposer *proposer);

/* Whether the quota has the next case, and then for which of `ops` and which dtype. `progress` is
 * the share of the run that has gone, and `undecided` is as for ug_quota_next(). */
bool ug_propose_is_owed(ug_set ops, bool undecided, double progress, int *op, ug_dtype *dtype);

/* One of those that have not had their share of the time. */
int ug_propose_op(ug_set ops);

/* Each gives the plan of the case; or null, when the one that it made costs too much. */
const ug_plan *ug_propose_owed(ug_case *c, int op, ug_dtype dtype);
const ug_plan *ug_propose(ug_case *c, int op);

/* Whether the next case should be for a kernel that is compiled already. `*plan` is then as above.
 */
bool ug_propose_compiled(ug_case *c, ug_set ops, const ug_plan **plan);

/* For a proposal that is not going to run. */
void ug_propose_drop(void);

/* In nanoseconds. A run that must not read a clock has estimates, and no compiling. */
typedef struct ug_case_time {
    double running, compiling;
} ug_case_time;

/* Any case that was tried; or, with no outcome, one that was avoided because it would crash. */
void ug_propose_note(const ug_case *c, const ug_outcome *outcome, ug_case_time took);

/* In nanoseconds. */
double ug_propose_cost(const ug_case *c, const ug_plan *plan);

#endif
