/* Says all about one case. */
#include "fuzz/findings/explain.h"

#include "fuzz/case/corpus.h"
#include "fuzz/findings/finding.h"
#include "fuzz/findings/inquiry.h"
#include "fuzz/report/report.h"

static void describe_pass(json_t *json, const ug_case *c, const ug_outcome *outcome,
                          bool failed_before)
{
    ug_tier tier = UG_FUSED;
    ug_text blind = {0};
    UG_EACH_IN (r, outcome->judged) {
        const ug_verdict *verdict = &outcome->results[r].verdict;
        if (ug_verdict_awards(verdict, UG_EAGER))
            tier = UG_MAX(tier, UG_MAX(verdict->tier, verdict->finest));
        else if (!failed_before)
            ug_text_join(&blind, ", ", "%s", ug_op_graph(c->op)->results[r].name);
        else
            tier = UG_MAX(tier, verdict->tier);
    }
    json_object_update_new(json, json_pack("{sn sn s[] ss?}", "kind", "tensor", "tensors", "tier",
                                           blind.length ? NULL : ug_tier_names[tier]));
    if (blind.length)
        ug_result_leave_unchecked(json, "the case is not sharp enough to judge %s",
                                  ug_text_get(&blind));
    ug_text_free(&blind);
}

json_t *ug_explain(ug_pool *pool, ug_case *c, bool failed_before, ug_error *error)
{
    const ug_outcome *outcome = &pool->message.outcome;
    ug_failure any = {UG_LOSSY_VALUES, ug_set_below(c->n_tensors), 0};
    json_t *evidence = NULL;
    c->gradients = ug_set_and(c->gradients, pool->caps.ops[c->op].gradients);
    if (!ug_case_settle(c, error) || !ug_case_check_memory(c, pool->shared->memory_limit, error) ||
        !ug_pool_try(pool, 0, c, (ug_attempt){.about = &any, .evidence = &evidence}, error))
        return NULL;
    if (outcome->declined) {
        ug_error_set(error, UG_CANNOT_RUN, "the case did not run: %s", outcome->reason);
        return NULL;
    }
    if (!ug_outcome_failed(outcome)) {
        json_t *json = ug_finding_describe(c, &any, outcome, evidence);
        describe_pass(json, c, outcome, failed_before);
        json_object_set(json, "environment", pool->environment);
        return json;
    }
    json_decref(evidence);
    ug_failure failure = ug_outcome_gravest(outcome);
    ug_inquiry q = {.prober = {pool, 0, failure, .attempts = 1},
                    .known = {.op = c->op, .failure = failure},
                    .outcome = *outcome,
                    .changes = json_array()};

    q.prober.fresh = ug_order_is_history(c->order);
    if (!UG_ANY_IN(c->filed) && !q.prober.fresh)
        ug_inquiry_learn(&q, c);
    json_t *json = ug_inquiry_describe(&q, c);
    /* The case was not shrunk, so its predicate would claim that everything about it matters. */
    json_object_del(json, "predicate");
    json_object_del(json, "fails_when");
    ug_inquiry_free(&q);
    return json;
}
