/* Joins the kernel's results to the oracle's verdicts. */
#include "fuzz/trial/trial.h"

#include "base/random.h"
#include "base/text.h"
#include "fuzz/case/earlier.h"
#include "fuzz/trial/reference.h"
#include "oracle/gpu/choice.h"
#include "oracle/gpu/judge.h"
#include "oracle/gpu/tensors.h"

void ug_context_init(ug_trial_context *context, const ug_open_target *target,
                     const ug_capabilities *caps)
{
    memset(context, 0, sizeof *context);
    context->target = target;
    context->caps = caps;
    context->caller.arena.device = &target->device;
    context->caller.arena.gpu = context->resident.gpu = ug_oracles_gpu();
}

void ug_context_free(ug_trial_context *context)
{
    ug_values_free(&context->values);
    ug_values_free(&context->resident);
    ug_caller_free(&context->caller);
    ug_oracle_free(&context->oracle);
}

static void decline(ug_outcome *outcome, const char *reason)
{
    ug_outcome_clear(outcome);
    outcome->declined = true;
    UG_FORMAT(outcome->reason, "%s", reason);
}

static bool is_resident(const ug_trial_context *context)
{
    return context->caller.arena.resident;
}

bool ug_context_bring_home(ug_trial_context *context, const ug_case *c, const ug_plan *plan,
                           const ug_outcome *outcome, ug_error *error)
{
    return !context->resident.on_gpu ||
           (ug_caller_bring_home(&context->caller, outcome->judged, error) &&
            ug_values_make(&context->values, c, plan->graph, error));
}

static bool measure(ug_trial_context *context, const ug_problem *problem, int r,
                    ug_result_outcome *result)
{
    ug_tensor got = context->caller.results[r];
    ug_examination examination;
    ug_expectation e;
    ug_error ignored;
    bool sampled = problem->plan->graph->outline;
    if (!(sampled ? ug_reference_examine(r, result->dtype, true, &examination, &got, &e)
                  : ug_expect(&context->oracle, problem, r, got.dtype, UG_EAGER, &e, &ignored)))
        return false;
    result->footprint = ug_footprint_of(&got, sampled ? result->dtype : got.dtype, &e);
    if (!sampled)
        ug_expectation_free(&e);
    return result->footprint.failing.count;
}

void ug_context_measure(ug_trial_context *context, const ug_case *c, const ug_plan *plan,
                        ug_outcome *outcome)
{
    const double most_steps = 1e8; /* for a case that the GPU has judged */
    ug_set failing = UG_NONE;
    UG_EACH_IN (r, outcome->judged)
        ug_set_put(&failing, r, outcome->results[r].verdict.tier >= UG_LOSSY);
    ug_error ignored; /* a failure stands without its footprint */
    if (!UG_ANY_IN(failing) || ug_outcome_has(outcome, UG_CRASH) ||
        (context->resident.on_gpu && ug_plan_work(plan, c->sizes, failing) > most_steps) ||
        !ug_context_bring_home(context, c, plan, outcome, &ignored))
        return;
    ug_problem problem = ug_case_problem(c, plan, context->values.tensors);
    UG_EACH_IN (r, failing)
        if (measure(context, &problem, r, &outcome->results[r]))
            ug_set_put(&outcome->measured, r, true);
}

static bool judge_on_host(ug_trial_context *context, const ug_case *c, const ug_plan *plan,
                          ug_set results, ug_verdict *verdicts, ug_error *error)
{
    ug_problem problem = ug_case_problem(c, plan, context->values.tensors);
    problem.hasty = context->hasty;
    ug_caller *caller = &context->caller;
    ug_verdict others[c->n_tensors];
    if (!ug_judge_fastest(&context->oracle, &problem, caller->results, results, verdicts, error) ||
        (UG_ANY_IN(caller->uneven) &&
         !ug_judge_fastest(&context->oracle, &problem, caller->greatest, caller->uneven, others,
                           error)))
        return false;
    UG_EACH_IN (r, caller->uneven) {
        if (others[r].tier > verdicts[r].tier) {
            verdicts[r] = others[r];
            caller->results[r] = caller->greatest[r];
        }
    }
    return true;
}

/* The results come to the host only to be searched for poison, or if the GPU cannot judge them. */
static bool judge_on_gpu(ug_trial_context *context, const ug_case *c, const ug_plan *plan,
                         ug_set results, ug_verdict *verdicts, ug_error *error)
{
    ug_problem problem = ug_case_problem(c, plan, context->resident.tensors);
    problem.hasty = context->hasty;
    ug_caller *caller = &context->caller;
    bool worked =
        ug_gpu_judge(caller->arena.gpu, &problem, caller->results, results, verdicts, error);
    bool stay = worked;
    ug_oracles_note(plan, worked);
    UG_EACH_IN (r, results)
        stay = stay && !verdicts[r].non_finite;
    caller->arena.failed = !stay && !ug_caller_bring_home(caller, results, error);
    if (worked || caller->arena.failed)
        return !caller->arena.failed;
    problem.tensors = context->values.tensors;
    return ug_values_make(&context->values, c, plan->graph, error) &&
           ug_judge(&context->oracle, &problem, caller->results, results, verdicts, error);
}

static void judge(ug_trial_context *context, const ug_case *c, const ug_plan *plan, ug_set results,
                  ug_outcome *outcome)
{
    ug_error error;
    ug_verdict verdicts[c->n_tensors];
    if ((is_resident(context) ? judge_on_gpu : judge_on_host)(context, c, plan, results, verdicts,
                                                              &error))
        ug_outcome_read_verdicts(outcome, plan->graph, context->caller.results, verdicts, results);
    else
        decline(outcome, error.message);
}

static ug_set call(ug_trial_context *context, const ug_case *c, const ug_plan *plan,
                   ug_outcome *outcome)
{
    const ug_op_capabilities *caps = &context->caps->ops[c->op];
    if (context->in_kernel)
        context->in_kernel(true);
    ug_set results = ug_call_kernel(
        &context->caller, &context->target->kernels[caps->kernel], caps->clobbers, c, plan->graph,
        (is_resident(context) ? &context->resident : &context->values)->tensors, outcome);
    if (context->in_kernel)
        context->in_kernel(false);
    return results;
}

static uint64_t hash_results(ug_trial_context *context, ug_set results)
{
    const ug_caller *caller = &context->caller;
    uint64_t hash = ug_hash_bytes(0, &results, sizeof results);
    ug_error ignored;
    if (caller->on_gpu)
        ug_gpu_begin(caller->arena.gpu);
    UG_EACH_IN (r, results) {
        const ug_tensor *result = &caller->results[r];
        hash = caller->on_gpu ? ug_hash_add(hash, ug_gpu_hash(caller->arena.gpu, result))
                              : ug_hash_bytes(hash, result->data, ug_tensor_bytes(result));
    }
    if (caller->on_gpu && !ug_gpu_end(caller->arena.gpu, &ignored))
        context->caller.arena.failed = true;
    return hash;
}

static void run_again(ug_trial_context *context, const ug_case *c, const ug_plan *plan,
                      ug_outcome *outcome)
{
    ug_set first_results = outcome->judged;
    if (is_resident(context) && !context->caller.on_gpu) /* the GPU could not judge them */
        context->caller.arena.resident = false;
    uint64_t first_hash = hash_results(context, first_results);
    if (context->caller.arena.failed)
        return;
    ug_set results = call(context, c, plan, outcome);
    if (outcome->declined || hash_results(context, results) == first_hash)
        return;
    ug_verdict first[c->n_tensors];
    UG_EACH_IN (r, first_results)
        first[r] = outcome->results[r].verdict;
    judge(context, c, plan, results, outcome);
    outcome->unstable = UG_SAME_SET(results, first_results);
    UG_EACH_IN (r, ug_set_and(results, first_results))
        if (first[r].tier > outcome->results[r].verdict.tier)
            outcome->results[r].verdict = first[r];
}

/* False if it was to stay on the GPU, and that failed. */
static bool try(ug_trial_context *context, const ug_case *c, const ug_plan *plan, bool repeat,
                bool resident, ug_outcome *outcome)
{
    ug_arena *arena = &context->caller.arena;
    ug_error error;
    ug_outcome_clear(outcome);
    if (!resident && context->resident.on_gpu)
        ug_values_free(&context->resident);
    if (!ug_values_make(resident ? &context->resident : &context->values, c, plan->graph, &error)) {
        decline(outcome, error.message);
        return false;
    }
    arena->resident = resident;
    ug_set results = call(context, c, plan, outcome);
    if (UG_ANY_IN(results))
        judge(context, c, plan, results, outcome);
    if (repeat && UG_ANY_IN(outcome->judged) && !ug_outcome_failed(outcome))
        run_again(context, c, plan, outcome);
    arena->resident = false;
    return !arena->failed;
}

static bool has_returned(const ug_outcome *outcome)
{
    return !outcome->declined && !ug_outcome_has(outcome, UG_CRASH) &&
           !ug_outcome_has(outcome, UG_EXCEPTION);
}

static void try_by_reference(ug_trial_context *context, const ug_case *c, const ug_plan *plan,
                             bool repeat, ug_outcome *outcome)
{
    if (context->resident.on_gpu)
        ug_values_free(&context->resident);
    if (!ug_reference_run(&context->values, &context->caller, c, plan->graph, context->timeout,
                          outcome))
        return;
    for (int again = 0; again <= repeat && !outcome->declined && !ug_outcome_failed(outcome);
         again++) {
        call(context, c, plan, outcome);
        if (has_returned(outcome))
            ug_reference_judge(plan->graph, again, context->hasty, outcome);
    }
}

/* They are not judged, since other cases are such calls. False if one has lost the device. */
static bool make_earlier_calls(ug_trial_context *context, const ug_case *c, ug_outcome *outcome)
{
    static ug_case earlier;
    const ug_plan *plan;
    for (int i = 0; (plan = ug_earlier_call(c, &context->caps->ops[c->op], i, &earlier)); i++) {
        const ug_graph *graph = plan->graph;
        if (!graph->outline)
            ug_reference_forget();
        if (graph->outline ? ug_reference_run(&context->values, &context->caller, &earlier, graph,
                                              context->timeout, outcome)
                           : ug_values_make(&context->values, &earlier, graph, UG_UNREAD))
            call(context, &earlier, plan, outcome);
        if (ug_outcome_has(outcome, UG_CRASH))
            return false;
        ug_outcome_clear(outcome);
    }
    return true;
}

static bool stays_on_gpu(ug_trial_context *context, const ug_case *c, const ug_plan *plan)
{
    ug_problem problem = ug_case_problem(c, plan, NULL);
    return context->caller.arena.gpu && c->repeats <= 1 && !c->n_literals && !UG_ANY_IN(c->filed) &&
           ug_oracles_prefer_gpu(&context->oracle, &problem,
                                 ug_graph_results(plan->graph, c->gradients));
}

void ug_trial(ug_trial_context *context, const ug_case *c, const ug_plan *plan, bool repeat,
              ug_outcome *outcome)
{
    ug_outcome_clear(outcome);
    if (!ug_capabilities_covers(context->caps, c, outcome->reason, sizeof outcome->reason)) {
        outcome->declined = true;
        return;
    }
    if (context->caps->ops[c->op].unloaded) {
        decline(outcome, context->caps->ops[c->op].note);
        return;
    }
    if (c->order && !make_earlier_calls(context, c, outcome))
        return;
    if (plan->graph->outline) {
        try_by_reference(context, c, plan, repeat, outcome);
        return;
    }
    ug_reference_forget();
    if (stays_on_gpu(context, c, plan)) {
        if (try(context, c, plan, repeat, true, outcome))
            return;
        /* The host's way needs less of the device, and lets the target say what is wrong with it.
         */
        ug_values_free(&context->resident);
        ug_caller_leave_gpu(&context->caller);
        ug_oracles_note(plan, false);
    }
    try(context, c, plan, repeat, false, outcome);
}
