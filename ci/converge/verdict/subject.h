/* The training run that is judged, and what is measured of it. */
#ifndef UG_CI_CONVERGE_VERDICT_SUBJECT_H
#define UG_CI_CONVERGE_VERDICT_SUBJECT_H

#include "base/tensor.h"

enum { UG_STEPS = 32, UG_RIGHT_RUNS = 3, UG_TOP_K = 20 };

/* The steps, counted from 0, at which calls are judged in place and gradients are compared. */
static inline bool ug_step_is_probed(int step)
{
    return step == 0 || step == UG_STEPS / 2 || step == UG_STEPS - 1;
}

/* How a model's loss is computed. */
typedef enum ug_variant { UG_WITH_LOGITS, UG_WITH_FUSED_LOSS, UG_VARIANTS } ug_variant;
static const char *const ug_variant_names[UG_VARIANTS] = {"logits", "fused_loss"};

typedef struct ug_subject {
    const char *model; /* "mini_llama3", "hf:llama" */
    ug_variant variant;
    ug_dtype dtype;
    uint64_t seed;
    const char *size;     /* "small" or "full" */
    const char *findings; /* the folder in which a failure is stored */
} ug_subject;

typedef struct ug_site {
    int step;
    const char *layer; /* "layers.2.input_layernorm" */
} ug_site;

/* One tensor from every run: on the host, contiguous, of one shape and in any float dtypes. The
 * right runs round in different ways and owe nothing to the candidate; the first is eager. */
typedef struct ug_comparison {
    ug_tensor exact, candidate, right[UG_RIGHT_RUNS];
    ug_tensor untrained; /* only of final weights and predictions: the same before the first step */
} ug_comparison;

typedef enum ug_figure { UG_LOSSES, UG_TOP_LOG_PROBABILITIES, UG_WEIGHTS, UG_FIGURES } ug_figure;

#endif
