/* The trial of an op that has an outline. Its target runs the reference and samples the budgets, as
 * oracle/budget/spread.h has it; this makes the values, and turns standings into verdicts.
 * python/ulpgate/target/sampled_abi.py has these structures too. */
#ifndef UG_FUZZ_TRIAL_REFERENCE_H
#define UG_FUZZ_TRIAL_REFERENCE_H

#include "fuzz/case/values.h"
#include "fuzz/trial/call.h"
#include "oracle/budget/spread.h"

/* The `kernel_data` of a reference's call. */
typedef struct ug_reference_request ug_reference_request;
struct ug_reference_request {
    int example;               /* the one that the case is, from 1; or 0 */
    const char *dtype, *order; /* the case's */
    /* The reference is given one period, and the kernel all. Adding up that many copies in float32
     * may move a sum by this share of it. */
    int repeats;
    double share_of_sums;
    /* The input that is to be moved apart for the kernel, or -1; along which axis; and how far. */
    int vast, vast_axis;
    int64_t vast_stride;
    bool is_small;  /* the CPU would judge it about as soon as a GPU that no other worker uses */
    double seconds; /* for one run of the reference, after which it is taken to hang */
    bool unjudged;  /* set with UG_DECLINED, if it takes the case and cannot be judged by */
    /* Makes the gradient that arrives at an output, contiguous on the host; null for want of
     * memory. Dtypes have PyTorch's names. */
    const void *(*upstream)(ug_reference_request *request, int output, const char *dtype, int rank,
                            const int64_t *shape);
};

typedef enum ug_sampled_state {
    UG_SAMPLED_ABSENT, /* neither gave it, or there is nothing in it to compare */
    UG_SAMPLED_JUDGED,
    UG_SAMPLED_MISSHAPEN,
    UG_SAMPLED_MISSING
} ug_sampled_state;

/* How one of the kernel's results stands. */
typedef struct ug_sampled_result {
    ug_sampled_state state;
    ug_dtype dtype;
    int64_t elements, unwritten;
    bool non_finite;                /* its worst element is, or should be */
    ug_spread_standing last, eager; /* in the last tier that was tried; and if it failed `eager` */
    /* If it is `wrong`, and so is the reference as it is shipped: that one's worst score. */
    double shipped;
    char remark[256]; /* what is wrong with its form */
} ug_sampled_result;

/* One result against its `eager` budgets. It lasts until the next is asked for. */
typedef struct ug_examination {
    int rank;
    int64_t shape[UG_MAX_RANK];
    bool repeated;         /* the result is this, as many times over as the case says */
    ug_dtype wanted;       /* the dtype that it should have */
    double *got, *shipped; /* the kernel's and the reference's own, if they were asked for */
    double *exact, *allowed, *excused;  /* a NaN that must be passed on is allowed -1 */
    double mean_allowed, scale_allowed; /* of errors over budgets; of the error along `exact` */
    /* With the kernel's results, `exact` follows the indices and codes that it chose. This is JSON
     * of each such result: its elements, or a checksum of many. */
    const char *choices;
} ug_examination;

/* A target's part. All but the first are about the last case that `run` was given. */
typedef struct ug_references {
    ug_example_reader *example;
    /* As a kernel's forward(), with the inputs alone, on the host. UG_FAILED says that they are no
     * case. */
    ug_status (*run)(const ug_call *call, void **context);
    /* After the kernel's call. With `again`, it declines if the results' bits are as before.
     * With `hasty`, a gross error fails after a few samples. */
    ug_status (*judge)(ug_sampled_result *results, bool again, bool hasty, char *message);
    /* `dtype` may be none. It declines a result that is absent. */
    ug_status (*examine)(int result, ug_dtype dtype, bool with_kernel, ug_examination *examination,
                         char *message);
    /* Sets a byte for each element of an input on which no result depends, or declines if none.
     * Labels have such elements only if an example pads them, and then `padding` is set. */
    ug_status (*unread)(int input, uint8_t *mask, double *padding, char *message);
} ug_references;

/* Called by a Python target as it opens. */
void ug_references_provide(const ug_references *provided);

/* Makes the case's values, and runs the reference on them unless they are the last ones. False if
 * the outcome says why that cannot be done. */
bool ug_reference_run(ug_values *values, ug_caller *caller, const ug_case *c, const ug_graph *graph,
                      double timeout, ug_outcome *outcome);

/* Once its values have been used for another case. */
void ug_reference_forget(void);

/* Adds the verdicts on the kernel's last call. With `again`, the worse of two calls counts. */
void ug_reference_judge(const ug_graph *graph, bool again, bool hasty, ug_outcome *outcome);

/* The same for results that were sampled elsewhere: one for each of the op's. */
void ug_outcome_read_sampled(ug_outcome *outcome, const ug_graph *graph,
                             const ug_sampled_result *results);

/* `got` and `expected` then describe the examination's memory. */
bool ug_reference_examine(int result, ug_dtype dtype, bool with_kernel, ug_examination *examination,
                          ug_tensor *got, ug_expectation *expected);

#endif
