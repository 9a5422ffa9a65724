/* Samples. A sample is a run of a reference in float64, with the rounding noise of a tier's
 * arithmetic in each step. Whoever runs the steps says what kind each is, and calls
 * ug_sample_shake() around it; how much noise that adds is decided here. */
#ifndef UG_ORACLE_BUDGET_SPREAD_SAMPLE_H
#define UG_ORACLE_BUDGET_SPREAD_SAMPLE_H

#include "oracle/budget/spread_backend.h"
#include "oracle/budget/tier.h"

/* Kinds of step, with the tensor that goes beside the result of some. One that only moves or
 * chooses values adds no noise, and has no kind. */
#define UG_EACH_STEP_KIND(X)                                                                       \
    X(UG_STEP_ARITHMETIC, "arithmetic") /* one rounding */                                         \
    X(UG_STEP_ADDITION, "addition")     /* likewise, but adding 0 is exact; beside: an operand */  \
    X(UG_STEP_FUNCTION, "function")     /* of one operand, accurate relatively */                  \
    X(UG_STEP_NEAR_ZERO, "near zero")   /* expm1: the naive formula is accurate only absolutely */ \
    X(UG_STEP_ABSOLUTE, "absolute")     /* log, tanh: so is the usual fast one */                  \
    X(UG_STEP_CANCELLING, "cancelling") /* gelu: a factor cancels; beside: what it multiplies */   \
    X(UG_STEP_WHOLE, "whole")           /* floor_divide: rounds inside, to a whole result */       \
    X(UG_STEP_SUM, "sum")                                                                          \
    X(UG_STEP_SCATTER, "scatter") /* a sum into some elements; beside: what they were */           \
    X(UG_STEP_PRODUCT, "product")                                                                  \
    X(UG_STEP_LOG_SUM, "log of a sum") /* compound, and accurate only absolutely */                \
    X(UG_STEP_COMPOUND, "compound")    /* any other: it is exact for nearby operands */            \
    X(UG_STEP_SOFTMAX, "softmax")      /* compound, and may be exp(x - log sum); beside: x */      \
    X(UG_STEP_GATE, "gate") /* a log decay's gradient: may be a difference of terms of `size` */

#define UG_STEP_CONSTANT(constant, name) constant,
typedef enum ug_step_kind { UG_EACH_STEP_KIND(UG_STEP_CONSTANT) UG_STEP_KINDS } ug_step_kind;

typedef struct ug_sampled_step {
    ug_step_kind kind;
    ug_dtype stored; /* of its result in the reference, which limits its range */
    ug_dtype narrow; /* the narrowest of that and the inputs that it depends on */
    bool of_inputs;  /* if it depends on no float input, results that `narrow` holds are exact */
    bool of_fp8;     /* a product of two such factors; beside: ug_sample_fp8_loss() */
    bool is_outer;   /* a column times a row */
    double terms;    /* about how many each element sums */
    double size;     /* of a gate's terms; the caller sets it */
} ug_sampled_step;

/* Takes the names above, and PyTorch's for dtypes. */
bool ug_sampled_step_make(ug_sampled_step *step, const char *kind, const char *stored,
                          const char *narrow, bool of_inputs, double terms, ug_error *error);
/* By PyTorch's name; UG_NO_DTYPE for none. */
ug_dtype ug_dtype_in_torch(const char *name);

/* How many samples a failure must survive. */
typedef enum ug_pace {
    UG_PATIENT,
    UG_BRISK, /* a gross error, one of each style */
    UG_HASTY  /* as few as will mostly do, where a patient verdict has found the fault already */
} ug_pace;

typedef struct ug_sample {
    ug_tier tier;
    int index;    /* from 0, in each tier */
    bool repeats; /* whether the inputs have few values, many times each */
    ug_pace pace;
    double doubt; /* the largest ug_constant_doubt() among the reference's constants */
} ug_sample;

/* How many times the tier's noise it has. */
double ug_sample_loudness(const ug_sample *sample);
/* Whether it rounds as a kernel does, and is no louder. */
bool ug_sample_really_rounds(const ug_sample *sample);
bool ug_sample_breaks_ties(const ug_sample *sample);
/* Python works out 1 - beta in float64, and a kernel in float32, where it cancels. For a constant
 * with the bits of such a difference, this is the relative error that it may then have. So may any
 * other that Python worked out beside it, such as sqrt(1 - beta^t). */
double ug_constant_doubt(double value);
/* A constant of the reference, which an operator in that dtype may round first. */
double ug_sample_constant(const ug_sample *sample, ug_dtype dtype, double value);

typedef enum ug_shaken {
    UG_SHAKEN_OPERAND,
    UG_SHAKEN_POSITION, /* an operand that places samples in [-1, 1], and is first shifted by 1 */
    UG_SHAKEN_RESULT,
    UG_SHAKEN_TIE, /* an operand that is chosen among; far less than a rounding */
} ug_shaken;

/* `place` tells a sample's calls apart; that of a tie is odd for a second operand. */
bool ug_sample_shake(ug_spread_backend *backend, const ug_sample *sample,
                     const ug_sampled_step *step, ug_shaken what, uint64_t place, double *to,
                     const double *from, const double *beside, int64_t count, ug_error *error);
/* Sets the product's `run` to the tier's, and works out its `loss`. `fused` has none. */
bool ug_sample_fp8_loss(ug_spread_backend *backend, const ug_sample *sample,
                        ug_fp8_product *product, ug_error *error);
/* What ug_sample_shake() adds, for an evaluator that adds it as it goes. Only a tie's depends on
 * `count`. */
ug_noise ug_sample_noise(const ug_sample *sample, const ug_sampled_step *step, ug_shaken what,
                         uint64_t place, int64_t count);

#endif
