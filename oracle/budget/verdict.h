/* The verdict: the tightest tier whose budgets a kernel's results keep. */
#ifndef UG_ORACLE_BUDGET_VERDICT_H
#define UG_ORACLE_BUDGET_VERDICT_H

#include "oracle/budget/sampling.h"
#include "oracle/budget/score.h"

typedef struct ug_verdict {
    ug_tier tier;
    bool non_finite; /* it is wrong for a NaN or an infinity, there or missing */
    bool sampled;    /* samples had a say in it */
    /* The worst error over budget in each tier, up to the one awarded. */
    double scores[UG_WRONG];
    /* The share of the tensor for which zeros would have passed too, at the tier awarded. */
    double blind;
    /* The best tier that those budgets could have told from the next worse one. */
    ug_tier finest;
    /* How many elements it has; and for how many the exact value is NaN, the budget is infinite or
     * an overflow is excused, so that they decide nothing. */
    int64_t elements, undecided;
    /* Unless 0, it left the `eager` budgets only as a whole: by this error along its exact value,
     * as a share of that, or else by a mean error of so many budgets. */
    double scale, bulk;
} ug_verdict;

/* Whether a pass says anything. */
static inline bool ug_verdict_is_evidence(const ug_verdict *verdict)
{
    return verdict->tier == UG_WRONG || verdict->blind < 0.5;
}

/* Whether the case could have shown the tier below `tier`, which it need not have been given. */
static inline bool ug_verdict_awards(const ug_verdict *verdict, ug_tier tier)
{
    return ug_verdict_is_evidence(verdict) && verdict->finest <= tier;
}

/* What compares results with their budgets: this processor, or a GPU. */
typedef struct ug_scorer ug_scorer;
struct ug_scorer {
    /* Writes `scores[r]` for each of `results`. */
    bool (*score)(ug_scorer *scorer, ug_tier tier, ug_set results, ug_scores *scores,
                  ug_error *error);
    /* Finds the elements whose own intermediates overflow in a tier, for the scores that follow. */
    bool (*excuse)(ug_scorer *scorer, ug_tier tier, ug_set results, ug_error *error);
    ug_shaker *shaker;
};

/* Whether a failure of it can take dozens of samples, where a pass takes one. */
bool ug_may_be_sampled(const ug_graph *graph);

/* Whether products make a bound with those scores blind, or could hide the next tier's errors. */
bool ug_bound_is_coarse(const ug_problem *problem, ug_tier tier, const ug_scores *scores,
                        int64_t elements, ug_dtype dtype);

/* Gives each of `results` its verdict. `got` is in the scorer's memory. */
bool ug_award(ug_scorer *scorer, const ug_problem *problem, const ug_tensor *got, ug_set results,
              ug_verdict *verdicts, ug_error *error);

#endif
