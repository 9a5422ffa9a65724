/* Counts and worst tiers, for each op and dtype. Flat, so that it can lie in shared memory. */
#ifndef UG_FUZZ_TRIAL_TALLY_H
#define UG_FUZZ_TRIAL_TALLY_H

#include "fuzz/case/case.h"
#include "fuzz/trial/outcome.h"

typedef struct ug_output_tally {
    int64_t cases, evidence;
    ug_tier tier;
    /* Of the cases in that tier. */
    int64_t scored;
    double worst_score, total_score;
    /* Of all cases: those that could award `fused` and `eager`, their elements, and those of the
     * elements that decided nothing. */
    int64_t sharp[UG_LOSSY], elements, undecided;
    /* Of all cases, over the `fused` budget, so that it rises from tier to tier. */
    double worst_error;
} ug_output_tally;

typedef struct ug_cell {
    int64_t cases, failed, declined, unstable;
    int64_t unjudged; /* of the declined ones, those that are our failing */
    int64_t avoided;  /* not run, because a known crash or hang would have followed */
    ug_tier tier;
    char reason[256]; /* why the first unjudged case was, or else the first declined one */
    int n_outputs;    /* later ones are 0 */
    ug_output_tally outputs[UG_MAX_TENSORS];
} ug_cell;

/* Starts as {0}. A cell is made when it is first needed, with room for its op's results alone. */
typedef struct ug_tally {
    uint32_t starts[UG_MAX_OPS][UG_DTYPES], used; /* 1 + a place in `words`, or 0 */
    uint64_t
        words[UG_N_CASE_DTYPES *
              (UG_MAX_OPS * offsetof(ug_cell, outputs) + UG_MAX_PORTS * sizeof(ug_output_tally)) /
              8];
} ug_tally;

ug_cell *ug_tally_cell(ug_tally *tally, int op, ug_dtype dtype);
/* Makes none. */
const ug_cell *ug_tally_read(const ug_tally *tally, int op, ug_dtype dtype);

void ug_cell_count(ug_cell *cell, const ug_outcome *outcome);
void ug_tally_count(ug_tally *tally, const ug_case *c, const ug_outcome *outcome);
/* Takes the tiers of an outcome that is not one of the run's cases: that of a shrunk case. */
void ug_tally_note(ug_tally *tally, const ug_case *c, const ug_outcome *outcome);
void ug_cell_merge(ug_cell *into, const ug_cell *other);

#endif
