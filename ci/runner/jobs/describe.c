/* Gives a case that blocks a finding of its own, with a reproducer. */
#include "ci/runner/jobs/repeating.h"

#include "base/process.h"
#include "fuzz/findings/triage.h"

/* Leaves an outcome only the failures of one tensor. */
static void keep_only(ug_outcome *outcome, const ug_graph *graph, const char *tensor)
{
    for (int symptom = 0; symptom < UG_SYMPTOMS; symptom++) {
        ug_failure failure = ug_outcome_failure(outcome, symptom);
        UG_EACH_IN (port, failure.ports) {
            const char *name = ug_failure_port_name(&failure, graph, port);
            if (strcmp(name ? name : UG_WHOLE_CALL, tensor) != 0)
                ug_outcome_narrow(outcome, symptom, ug_set_minus(failure.ports, ug_set_of(port)));
        }
    }
}

bool ug_job_describe(const json_t *job, ug_pool *pool, json_t *report, ug_error *error)
{
    ug_repeating k;
    /* With its time gone, triage takes a case as it is. Shrinking could end in the older fault. */
    ug_triage triage = {
        pool,
        {ug_json_string_at(job, "findings"), .corpus = ug_json_string_at(job, "corpus")},
        .deadline = ug_now()};
    bool ok = ug_repeating_begin(&k, job, pool, error);
    k.blames = true;
    pool->shared->search.runs = 1;
    ug_doubt *one = k.doubts.items;
    ug_set shown = UG_NONE;
    while (ok && one && !UG_ANY_IN(shown) && one->runs + one->declined < one->most &&
           k.seconds < UG_OPTIONAL_SECONDS)
        ok = ug_doubt_run(&k, one, false, &shown, error);
    if (ok && one && UG_ANY_IN(shown)) {
        keep_only(&pool->message.outcome, ug_op_graph(one->c.op), one->damage.items->tensor);
        ug_case_copy(&pool->message.c, &one->c);
        pool->message.made_up = false;
        ok = ug_triage_failure(&triage, 0, error);
    }
    json_object_set_new(report, "findings", ug_triage_findings(&triage));
    ug_triage_free(&triage);
    ug_region_free(&k.region);
    return ok;
}
