/* What a run tells: its progress, and its result. */
#include "ci/converge/verdict/convergence.h"

#include "ci/converge/verdict/failure.h"

json_t *ug_describe_step(const ug_subject *subject, int step)
{
    return json_pack("{ss so ss ss si}", "kind", "step", "name", ug_json_text(subject->model),
                     "variant", ug_variant_names[subject->variant], "dtype",
                     ug_dtypes[subject->dtype].name, "step", step);
}

void ug_report_add_model(json_t *report, const ug_convergence *convergence, json_t *assessed)
{
    json_t *result = json_object_get(assessed, "result"),
           *finding = json_object_get(assessed, "finding");
    if (finding) {
        json_object_update_new(finding,
                               json_pack("{so sO}", "target",
                                         ug_json_text(convergence->pool.target.argument.text),
                                         "environment", json_object_get(report, "environment")));
        ug_failure_store(finding);
        json_array_append(json_object_get(report, "findings"), finding);
    }
    json_array_append(json_object_get(report, "results"), result);
    json_decref(assessed);
}
