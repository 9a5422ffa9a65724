/* Judges a call that a patched model made, as a case of its op. */
#ifndef UG_CI_CONVERGE_HF_CALLS_H
#define UG_CI_CONVERGE_HF_CALLS_H

#include "base/channel.h"
#include "ci/converge/verdict/assessment.h"

/* The process that judges heavy calls on a GPU, which a model supervisor may not start: its forks
 * could then not use it. A layer of experts takes a core seconds. It is started when first needed.
 */
typedef struct ug_hf_gpu_judge {
    int ordinal; /* of the target's CUDA GPU, or -1 */
    pid_t (*fork)(void);
    ug_child child;
    bool has_failed;
} ug_hf_gpu_judge;

/* The message has `op`, `options` and the tensors `inputs`; with `outputs`, or with `upstream` and
 * `gradients`. False, with the reason, if the op does not describe that call. */
bool ug_hf_judge_call(ug_assessment *a, ug_hf_gpu_judge *gpu, ug_site site, const ug_frame *call,
                      ug_error *error);
/* Names it as the call at fault for a drift, so that it is stored as a case. */
void ug_hf_blame_call(ug_assessment *a, ug_site site, const ug_frame *call);

/* Stores the call that did not return as a case. False if `fault` has none that an op describes. */
bool ug_hf_assess_unfinished(ug_assessment *a, ug_site site, const ug_frame *fault,
                             ug_symptom symptom, const char *message);

#endif
