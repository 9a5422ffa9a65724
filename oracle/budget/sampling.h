/* Holds a graph's results to the spread of its samples, where its bound is too coarse to. */
#ifndef UG_ORACLE_BUDGET_SAMPLING_H
#define UG_ORACLE_BUDGET_SAMPLING_H

#include "oracle/budget/problem.h"
#include "oracle/budget/spread.h"

/* What runs shaken plans where the tensors are: this processor, or a GPU. */
typedef struct ug_shaker ug_shaker;
struct ug_shaker {
    int64_t most_elements; /* of a result that it samples; each takes four doubles */

    ug_spread_backend *(*backend)(ug_shaker *shaker, ug_error *error);
    /* Zeros. */
    double *(*allocate)(ug_shaker *shaker, int64_t count, ug_error *error);
    void (*release)(ug_shaker *shaker, double *memory);
    /* `to` is float64 and contiguous, as it is below. */
    bool (*widen)(ug_shaker *shaker, const ug_tensor *to, const ug_tensor *from, ug_error *error);
    /* Runs a shaken plan, and writes `to[r]` for each of `results`. `noises` are on the host, and
     * `sample` is null unless they are a sample's. */
    bool (*run)(ug_shaker *shaker, const ug_problem *problem, const ug_sample *sample,
                const ug_noise *noises, ug_set results, const ug_tensor *to, ug_error *error);
};

/* What samples say of one result in one tier. */
typedef struct ug_sampled {
    /* Not if zeros would have passed too, or if the result depends on how a tie of floats is
     * broken: samples cannot try all the ways. Nothing else here is set then. */
    bool decides;
    ug_spread_standing standing;
    double fineness; /* the least error that it could see, as a share of the values */
} ug_sampled;

/* Writes `sampled[r]` for each of `results`. */
bool ug_sample_results(ug_shaker *shaker, const ug_problem *problem, ug_tier tier,
                       const ug_tensor *got, ug_set results, ug_sampled *sampled, ug_error *error);

/* What one result should be, element by element and row-major. */
typedef struct ug_expectation {
    int64_t count;
    double *exact, *allowed, *excused; /* `excused` holds 0 or 1 */
} ug_expectation;

/* What it may be off by as a whole, unless these are 0: the mean of its errors over `allowed`, and
 * its error along `exact` as a share of that. */
typedef struct ug_whole_budgets {
    double mean, scale;
} ug_whole_budgets;

/* Narrows a bound's expectation to the spread of as many samples as a gross error gets, so that it
 * does not depend on the kernel. The shaker works in the host's memory. */
bool ug_sample_expectation(ug_shaker *shaker, const ug_problem *problem, ug_tier tier, int result,
                           ug_dtype dtype, ug_expectation *expectation, ug_whole_budgets *whole,
                           ug_error *error);

#endif
