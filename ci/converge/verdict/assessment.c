/* Gathers what a run showed, and decides. */
#include "ci/converge/verdict/assessment.h"

#include "base/json_lists.h"
#include "ci/converge/verdict/failure.h"
#include "fuzz/report/report.h"
#include "fuzz/trial/evidence.h"
#include "oracle/gpu/choice.h"

#include <stdlib.h>

struct ug_assessment {
    ug_subject subject;
    ug_oracle oracle;
    ug_outcome outcome;
    ug_tally tally; /* under the subject's dtype, whichever a call has */
    json_t *kernels, *unfused;
    json_t *of_modules; /* their results, as a report's `outputs` */
    ug_tier modules_tier;
    ug_band band;

    /* Of the calls and faults, the earliest of the worst tier. */
    json_t *failure;
    ug_tier failure_tier;
    int failure_step;

    char blamed[UG_NAME_SIZE * 4];
    json_t *blamed_call; /* the keys that its case adds to a finding */
};

ug_assessment *ug_assessment_begin(const ug_subject *subject, ug_error *error)
{
    ug_assessment *a = ug_allocate(sizeof *a, error);
    if (!a)
        return NULL;
    a->subject = *subject;
    a->band.dtype = subject->dtype;
    a->kernels = json_object();
    a->unfused = json_object();
    a->of_modules = json_object();
    return a;
}

static void raise_count(ug_assessment *a, const char *name, const char *key, int by)
{
    if (!json_object_get(a->kernels, name))
        json_object_set_new(a->kernels, name,
                            json_pack("{si si si}", "forward", 0, "backward", 0, "judged", 0));
    json_t *count = ug_json_at(a->kernels, name, key);
    json_integer_set(count, json_integer_value(count) + by);
}

void ug_assess_count(ug_assessment *a, const char *name, int forward, int backward)
{
    if (!forward && !backward)
        return;
    raise_count(a, name, "forward", forward);
    raise_count(a, name, "backward", backward);
}

void ug_assess_unfused(ug_assessment *a, const char *name, const char *why)
{
    if (!json_object_get(a->unfused, name))
        json_object_set_new(a->unfused, name, ug_json_text(why));
}

/* Whether such a failure would be the one to report. If so, the last one is dropped. */
static bool takes_over(ug_assessment *a, ug_tier tier, int step)
{
    if (a->failure &&
        (tier < a->failure_tier || (tier == a->failure_tier && step >= a->failure_step)))
        return false;
    ug_failure_discard(a->failure);
    a->failure = NULL;
    a->failure_tier = tier;
    a->failure_step = step;
    return true;
}

/* `got` may be null. */
static void note_outcome(ug_assessment *a, ug_site site, const ug_case *c, const ug_tensor *tensors,
                         const ug_tensor *got, const ug_outcome *outcome)
{
    ug_cell_count(ug_tally_cell(&a->tally, c->op, a->subject.dtype), outcome);
    if (!ug_outcome_failed(outcome))
        return;
    ug_failure failure = ug_outcome_gravest(outcome);
    if (!takes_over(a, ug_failure_tier(&failure), site.step))
        return;
    ug_problem problem = ug_case_problem(c, ug_case_plan(c), tensors);
    json_t *evidence =
        got ? ug_gather_evidence(&a->oracle, &problem, got, outcome, &failure) : NULL;
    a->failure = ug_failure_of_call(&a->subject, site, c, outcome, &failure, evidence);

    /* Before the backward pass there are no upstream gradients. */
    ug_tensor known[c->n_tensors];
    memset(known, 0, sizeof known);
    const ug_graph *graph = problem.plan->graph;
    bool forward = got && UG_WITHIN(outcome->judged, ug_set_below(graph->n_outputs));
    UG_EACH_IN (i, tensors ? ug_case_tensors(c, graph) : UG_NONE)
        if (i < graph->n_inputs || !forward)
            known[i] = tensors[i];
    ug_failure_attach_case(a->failure, &a->subject, c, known);
}

void ug_assess_sampled(ug_assessment *a, ug_site site, const ug_case *c, const ug_tensor *tensors,
                       const ug_sampled_result *results)
{
    const ug_graph *graph = ug_case_plan(c)->graph;
    ug_outcome_clear(&a->outcome);
    ug_outcome_read_sampled(&a->outcome, graph, results);
    note_outcome(a, site, c, tensors, NULL, &a->outcome);
    raise_count(a, ug_op_at(c->op)->name, "judged",
                UG_MEET(a->outcome.judged, ug_set_below(graph->n_outputs)));
}

bool ug_assess_call(ug_assessment *a, ug_site site, const ug_case *c, const ug_tensor *tensors,
                    const ug_tensor *got, ug_set results, ug_error *error)
{
    ug_problem problem = ug_case_problem(c, ug_case_plan(c), tensors);
    ug_verdict verdicts[ug_graph_ports(problem.plan->graph)];
    if (!ug_judge_fastest(&a->oracle, &problem, got, results, verdicts, error))
        return false;
    ug_assess_verdicts(a, site, c, tensors, got, results, verdicts);
    return true;
}

void ug_assess_verdicts(ug_assessment *a, ug_site site, const ug_case *c, const ug_tensor *tensors,
                        const ug_tensor *got, ug_set results, const ug_verdict *verdicts)
{
    const ug_graph *graph = ug_case_plan(c)->graph;
    ug_outcome_clear(&a->outcome);
    ug_outcome_read_verdicts(&a->outcome, graph, got, verdicts, results);
    note_outcome(a, site, c, tensors, got, &a->outcome);
    raise_count(a, ug_op_at(c->op)->name, "judged",
                UG_MEET(results, ug_set_below(graph->n_outputs)));
}

void ug_assess_outcome(ug_assessment *a, ug_site site, const ug_case *c, const ug_tensor *tensors,
                       const ug_outcome *outcome)
{
    note_outcome(a, site, c, tensors, NULL, outcome);
}

void ug_assess_fault(ug_assessment *a, ug_site site, const char *op, const char *kind,
                     const char *message)
{
    if (takes_over(a, UG_WRONG, site.step))
        a->failure = ug_failure_in_words(&a->subject, site, "run", op, kind, message);
}

static int tier_at(const json_t *object, const char *key)
{
    return ug_choose("tier", ug_json_string_at(object, key), ug_tier_names, UG_TIERS, UG_UNREAD);
}

void ug_assess_module(ug_assessment *a, const char *name, const json_t *tiers)
{
    raise_count(a, name, "judged", 1);
    UG_EACH_MEMBER (result, word, tiers) {
        ug_path key = ug_path_of("%s.%s", name, result);
        const json_t *before = json_object_get(a->of_modules, key.text);
        int own = tier_at(tiers, result), worst = UG_MAX(own, tier_at(before, "tier"));
        json_object_set_new(a->of_modules, key.text,
                            json_pack("{ss? sI sI}", "tier",
                                      worst < 0 ? NULL : ug_tier_names[worst], "cases",
                                      ug_json_integer_at(before, "cases") + 1, "evidence",
                                      ug_json_integer_at(before, "evidence") + (own >= 0)));
        if (own >= UG_EAGER) /* what is worse comes with its fault */
            a->modules_tier = UG_EAGER;
    }
}

void ug_assess_module_fault(ug_assessment *a, ug_site site, const char *name, ug_tier tier,
                            const char *tensor, const char *message)
{
    a->modules_tier = UG_MAX(a->modules_tier, tier);
    if (!takes_over(a, tier, site.step))
        return;
    a->failure = ug_failure_in_words(&a->subject, site, "module", name, "value", message);
    json_object_update_new(a->failure, json_pack("{ss so}", "tier", ug_tier_names[tier], "tensor",
                                                 ug_json_text(tensor)));
}

ug_band *ug_assessment_band(ug_assessment *a)
{
    return &a->band;
}

void ug_assess_blame(ug_assessment *a, const char *op)
{
    UG_FORMAT(a->blamed, "%s", op);
}

void ug_assess_blame_call(ug_assessment *a, ug_site site, const ug_case *c,
                          const ug_tensor *tensors)
{
    ug_assess_blame(a, ug_op_at(c->op)->name);
    ug_failure_discard(a->blamed_call);
    a->blamed_call = json_pack("{so ss}", "layer", ug_json_text(site.layer), "check", "drift");
    ug_failure_attach_case(a->blamed_call, &a->subject, c, tensors);
}

/* A wrong call is the better proof, and comes before a departure from the band. */
static bool departure_counts(const ug_assessment *a, ug_departure *departure)
{
    return !(a->failure && a->failure_tier == UG_WRONG) && ug_band_left(&a->band, departure);
}

int ug_assessment_failed_at(const ug_assessment *a, bool *in_place)
{
    ug_departure departure;
    *in_place = !departure_counts(a, &departure);
    return !*in_place ? departure.site.step : a->failure ? a->failure_step : -1;
}

static json_t *take_finding(ug_assessment *a)
{
    ug_departure departure;
    if (!departure_counts(a, &departure)) {
        ug_failure_discard(a->blamed_call);
        return a->failure;
    }
    ug_failure_discard(a->failure);
    bool blamed = *a->blamed && ug_band_drifted(&a->band, &(ug_departure){0});
    json_t *finding = ug_failure_of_departure(&a->subject, &departure, blamed ? a->blamed : NULL);
    if (blamed)
        json_object_update_new(finding, a->blamed_call);
    else
        ug_failure_discard(a->blamed_call);
    return finding;
}

static json_t *begin_result(const ug_subject *s, const char *status, const char *tier,
                            const char *reason, int64_t cases)
{
    return json_pack("{ss so ss ss ss ss? so* sI sI ss* si}", "kind", "model", "name",
                     ug_json_text(s->model), "variant", ug_variant_names[s->variant], "dtype",
                     ug_dtypes[s->dtype].name, "status", status, "tier", tier, "reason",
                     reason ? ug_json_text(reason) : NULL, "cases", (json_int_t)cases, "seed",
                     (json_int_t)s->seed, "size", s->size, "steps", UG_STEPS);
}

json_t *ug_assessment_not_made(const ug_subject *subject, const char *status, const char *reason)
{
    return json_pack("{so}", "result", begin_result(subject, status, NULL, reason, 0));
}

static json_t *describe_outputs(const ug_assessment *a)
{
    json_t *outputs = a->of_modules;
    for (int op = 0; op < ug_op_count(); op++) {
        const ug_graph *graph = ug_op_graph(op);
        for (int r = 0; r < ug_graph_ports(graph); r++) {
            char name[3 * UG_NAME_SIZE];
            UG_FORMAT(name, "%s.%s", ug_op_at(op)->name, graph->results[r].name);
            if (ug_tally_read(&a->tally, op, a->subject.dtype)->outputs[r].cases)
                json_object_set_new(
                    outputs, name,
                    ug_output_to_json(&ug_tally_read(&a->tally, op, a->subject.dtype)->outputs[r]));
        }
    }
    return outputs;
}

/* Of a kernel that was not judged in place, all that is known is that it is as good as eager. */
static ug_tier worst_tier(const ug_assessment *a, int64_t *judged)
{
    ug_tier tier = a->modules_tier;
    for (int op = 0; op < ug_op_count(); op++)
        tier = UG_MAX(tier, ug_tally_read(&a->tally, op, a->subject.dtype)->tier);
    *judged = 0;
    UG_EACH_MEMBER (name, counts, a->kernels) {
        int64_t calls = ug_json_integer_at(counts, "judged");
        tier = UG_MAX(tier, calls ? UG_FUSED : UG_EAGER);
        *judged += calls;
    }
    return tier;
}

json_t *ug_assessment_finish(ug_assessment *a)
{
    json_t *finding = take_finding(a);
    int64_t calls, probes = __builtin_popcount(a->band.probed);
    ug_tier tier = worst_tier(a, &calls);
    if (ug_json_is(finding, "tier", ug_tier_names[UG_WRONG]))
        tier = UG_WRONG;
    const char *reason = finding                        ? NULL
                         : json_object_size(a->kernels) ? ug_band_lacks(&a->band)
                                                        : "no kernel of the target ran";

    json_t *result = begin_result(&a->subject, reason ? "undecided" : "judged",
                                  reason ? NULL : ug_tier_names[tier], reason,
                                  reason ? 0 : UG_MAX(calls + probes, 1));
    json_object_update_new(
        result, json_pack("{ss so so so}", "judging", calls ? "in_place" : "drift_only", "kernels",
                          a->kernels, "unfused", a->unfused, "outputs", describe_outputs(a)));
    ug_band_describe(&a->band, result);
    if (finding)
        json_object_set_new(result, "failure", ug_failure_summarise(finding, &a->subject));
    ug_band_free(&a->band);
    ug_oracle_free(&a->oracle);
    free(a);
    return json_pack("{so so*}", "result", result, "finding", finding);
}
