/* The verdict, on this processor. */
#ifndef UG_ORACLE_CPU_JUDGE_H
#define UG_ORACLE_CPU_JUDGE_H

#include "oracle/budget/verdict.h"
#include "oracle/cpu/evaluate.h"

/* Judges `got[r]`, which has the right shape and is contiguous, for each r in `results`. A looser
 * tier is evaluated only for results that fail the tighter one. */
bool ug_judge(ug_oracle *oracle, const ug_problem *problem, const ug_tensor *got, ug_set results,
              ug_verdict *verdicts, ug_error *error);

/* By the bound alone; and also by samples, where that is coarse. */
bool ug_expect_by_bound(ug_oracle *oracle, const ug_problem *problem, int result, ug_dtype dtype,
                        ug_tier tier, ug_expectation *expectation, ug_error *error);
bool ug_expect(ug_oracle *oracle, const ug_problem *problem, int result, ug_dtype dtype,
               ug_tier tier, ug_expectation *expectation, ug_error *error);
bool ug_expect_as_whole(ug_oracle *oracle, const ug_problem *problem, int result, ug_dtype dtype,
                        ug_tier tier, ug_expectation *expectation, ug_whole_budgets *whole,
                        ug_error *error);
void ug_expectation_free(ug_expectation *expectation);

#endif
