/* The verdict on one training run, native or Hugging Face's. Whoever trains hands over what it saw,
 * and every decision is made here. docs/internals/training.md gives the rule.
 *
 * - The right runs are eager, fused, and eager with its sums in another order. All runs take the
 *   same experts, since one near-tie that fell the other way would look like a bug.
 * - A `full` model has 4 layers of width 256, and 8 x 128 tokens a step. A `small` one has 2 of
 *   width 64, and 4 x 32 tokens, or 2 x 16 if it is Hugging Face's. If its images cannot be made, a
 *   model trains on text and says so. --seed picks the configuration of Triton's autotuners.
 * - The drift of one step is too noisy, and so is that of a parameter of fewer than 16 elements,
 *   which is left out. A drift is not traced to a precision setting.
 * - A check is undecided if its limit would pass a run that learnt nothing or gave zeros. The whole
 *   run is if all three tolerances are, or half of the parameters. It is unchecked if none of the
 *   patch's code ran.
 * - A changed module is judged by drift only if it takes other arguments than the original, or if
 *   it returns something over 25% away from it while the model does not drift. So are gradients
 *   under reentrant checkpointing.
 * - The process that makes the right runs checks that no foreign code computes in it, so a patch
 *   from sitecustomize or a .pth file is an `error`. */
#ifndef UG_CI_CONVERGE_VERDICT_ASSESSMENT_H
#define UG_CI_CONVERGE_VERDICT_ASSESSMENT_H

#include "ci/converge/verdict/band.h"
#include "fuzz/case/case.h"
#include "fuzz/trial/outcome.h"
#include "fuzz/trial/reference.h"

typedef struct ug_assessment ug_assessment;

/* The subject's strings must outlive it. */
ug_assessment *ug_assessment_begin(const ug_subject *subject, ug_error *error);

/* Counts a kernel's forward and backward calls, at every step. `name` is an op's, or for a kernel
 * that no op describes its own. A run in which none was counted has not passed. */
void ug_assess_count(ug_assessment *a, const char *name, int forward, int backward);
/* An op of the model that the target's kernel did not compute, at least once. */
void ug_assess_unfused(ug_assessment *a, const char *name, const char *why);

/* Judges `results` of one call by the op's rule. The settled case gives the op, dtype, sizes,
 * options and gradients; `tensors` are what the kernel was given, before it could overwrite them,
 * and `got` is contiguous. Give outputs in the forward pass and gradients in the backward pass, so
 * that the first failure is the earliest: it is stored as a case. */
bool ug_assess_call(ug_assessment *a, ug_site site, const ug_case *c, const ug_tensor *tensors,
                    const ug_tensor *got, ug_set results, ug_error *error);
/* The same, if another process has judged it. */
void ug_assess_verdicts(ug_assessment *a, ug_site site, const ug_case *c, const ug_tensor *tensors,
                        const ug_tensor *got, ug_set results, const ug_verdict *verdicts);
/* The same for an op with a reference, whose target has sampled the budgets. */
void ug_assess_sampled(ug_assessment *a, ug_site site, const ug_case *c, const ug_tensor *tensors,
                       const ug_sampled_result *results);

/* A call that failed before any value could be judged. `tensors` may be null. */
void ug_assess_outcome(ug_assessment *a, ug_site site, const ug_case *c, const ug_tensor *tensors,
                       const ug_outcome *outcome);
/* A failure with no case. `kind` is a finding's: "exception", "crash". `op` may be null. */
void ug_assess_fault(ug_assessment *a, ug_site site, const char *op, const char *kind,
                     const char *message);

/* One call of a module in which that kernel ran, held against the module that it replaced. `tiers`
 * has a tier's name, or "undecided", for each result. */
void ug_assess_module(ug_assessment *a, const char *name, const json_t *tiers);
void ug_assess_module_fault(ug_assessment *a, ug_site site, const char *name, ug_tier tier,
                            const char *tensor, const char *message);

/* For its gradients and figures. */
ug_band *ug_assessment_band(ug_assessment *a);

/* Names the op at fault for a drift that no call accounts for. */
void ug_assess_blame(ug_assessment *a, const char *op);
/* Likewise the one call, which is stored as a case. */
void ug_assess_blame_call(ug_assessment *a, ug_site site, const ug_case *c,
                          const ug_tensor *tensors);
/* The step of the failure that would be reported now, or -1; and whether it is one call's. */
int ug_assessment_failed_at(const ug_assessment *a, bool *in_place);

/* Frees it, and gives {"result": ..., "finding": ... or absent} for ug_report_add_model(). */
json_t *ug_assessment_finish(ug_assessment *a);

/* The same for a run that was not made. `status` is "skipped" or "error". */
json_t *ug_assessment_not_made(const ug_subject *subject, const char *status, const char *reason);

#endif
