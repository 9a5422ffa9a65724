/* The verdict by sampled budgets: a result is in a tier if its error is no larger than samples of
 * that tier stray from the exact value. Three tests say so, and it must pass all of them:
 *
 *   element  each element, against the furthest sample: a wrong tail, row or element
 *   bulk     the mean error, in units of each element's budget: precision lost everywhere
 *   slope    the error along the exact value: a wrong scale
 *
 * No sample is kept. A pass is final, and usually comes with the first; a failure only after many.
 * Nothing here knows how samples are made, so a graph's can be judged as a PyTorch function's are:
 *
 *     ug_spread_start(&spread, ...);
 *     for (tier = UG_FUSED; tier < UG_WRONG && spread.standing.state != UG_SPREAD_PASSED; tier++) {
 *         ug_spread_open(&spread, tier, ...);
 *         for (ug_sample sample = {tier}; spread.standing.state == UG_SPREAD_OPEN; sample.index++)
 *             ug_spread_observe(&spread, &sample, the result of that sample, ...);
 *     }
 */
#ifndef UG_ORACLE_BUDGET_SPREAD_H
#define UG_ORACLE_BUDGET_SPREAD_H

#include "oracle/budget/spread_sample.h"

typedef enum ug_spread_state { UG_SPREAD_OPEN, UG_SPREAD_PASSED, UG_SPREAD_FAILED } ug_spread_state;

/* How a result stands in one tier. python/ulpgate/reference/native.py has this structure too. */
typedef struct ug_spread_standing {
    ug_spread_state state;
    ug_tier tier;
    int samples;
    bool evidence;      /* whether it could have been told from zeros */
    bool rounded_often; /* at the start: whether its errors are those of several roundings */
    double element, bulk, slope; /* each test's score; at most 1 passes */
    double scale;                /* the error along the exact value, as a share of it */
    double resolution;           /* about the least such error that would have failed */
    double blind;                /* the share of its magnitude where a 0 would have passed */
    double size;                 /* the mean magnitude of its exact elements */
    int64_t outside, undecided;  /* elements over their budget, and those that decide nothing */
} ug_spread_standing;

typedef struct ug_spread {
    ug_spread_standing standing;
    ug_spread_backend *backend;
    ug_spread_pass pass;
    const ug_dtype_info *dtype;
    double beside, change;
    /* The most elements that a late sample had over the budgets, and its worst score. */
    double surprises, worst_surprise;
    int last_to_explain; /* how many samples there had been when one last explained an element */
} ug_spread;

/* For callers in other languages. */
size_t ug_spread_bytes(void);

/* Judges `count` adjacent elements, in the back end's memory, that were stored in `dtype`. The
 * result passes here, as `fused`, if it is within one rounding. `furthest` is zeros. All three must
 * last. An exact NaN decides nothing, unless `needs_nan`. */
bool ug_spread_start(ug_spread *spread, ug_spread_backend *backend, ug_dtype dtype, bool needs_nan,
                     const double *got, const double *exact, double *furthest, int64_t count,
                     ug_error *error);

/* Before the first tier, says what a result of integers or 8-bit floats holds. Unless told, it is
 * taken for UG_PLACES, which asks the least of it. */
void ug_spread_holds(ug_spread *spread, ug_spread_sort sort);

/* Before the first tier, gives the mean distance of a 16-bit output from an input as large,
 * where they differ. The least of these counts. */
void ug_spread_differs_by(ug_spread *spread, double change);

/* Begins a tier. The caller clears `furthest`. For a gradient, `beside` is the size of the others:
 * what is 0 in the reference may be a difference of such terms in a kernel. Otherwise it is 0. */
void ug_spread_open(ug_spread *spread, ug_tier tier, double beside);

/* `values` may be null, for a sample that the reference could not finish. */
bool ug_spread_observe(ug_spread *spread, const ug_sample *sample, const double *values,
                       ug_error *error);

/* Takes in the result of a real run in the tier's arithmetic, which has no loudness. */
bool ug_spread_observe_real(ug_spread *spread, const double *values, ug_error *error);

/* Writes each element's present budget, and its error over that. */
bool ug_spread_explain(ug_spread *spread, double *budgets, double *scores, ug_error *error);

#endif
