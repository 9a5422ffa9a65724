/* Each merge is a case with tensors from a file, which a worker runs and judges like any other. */
#include "ci/converge/checkpoints/kernel.h"

#include "ci/converge/checkpoints/merge.h"
#include "ci/converge/verdict/failure.h"
#include "fuzz/case/case_file.h"
#include "fuzz/findings/finding.h"

static bool record(const ug_kernel_merge *merge, ug_checks *checks, const ug_merger *m,
                   const char *tensor, const ug_outcome *outcome, ug_error *error)
{
    ug_failure failure = ug_outcome_gravest(outcome);
    json_t *evidence = NULL;
    ug_attempt how = {.about = &failure, .evidence = &evidence};
    if (failure.symptom >= UG_UNWRITTEN && !ug_pool_try(merge->pool, 0, &m->c, how, error))
        return false;
    ug_fault fault = {UG_CHECK_MERGE_KERNEL, ug_failure_kind(&failure), tensor,
                      ug_failure_tier(&failure)};
    json_t *finding = ug_check_add_finding(checks, fault,
                                           ug_finding_describe(&m->c, &failure, outcome, evidence));
    if (ug_json_number_at(finding, "cases") > 1)
        return true;
    ug_path run = ug_path_of("%s checkpoint %s %d", checks->name, fault.kind, fault.tier);
    ug_subject subject = {
        .model = run.text, .dtype = m->c.dtype, .findings = merge->convergence->findings};
    json_object_update_new(finding,
                           json_pack("{so so sO}", "model", ug_json_text(checks->name), "target",
                                     ug_json_text(merge->pool->options.target.argument.text),
                                     "environment", merge->pool->environment));
    ug_failure_attach_case(finding, &subject, &m->c, m->tensors);
    if (json_object_get(finding, "folder")) {
        ug_text command = {0};
        ug_failure_describe_replay(&command, finding);
        json_object_set_new(finding, "reproduce", ug_json_take_text(&command));
    }
    ug_failure_store(finding);
    return true;
}

static bool call(ug_kernel_merge *merge, ug_checks *checks, ug_merger *m, const ug_entry *weight,
                 ug_error *error)
{
    if (!ug_merger_read(m, weight, error))
        return false;
    ug_case_use_file(&m->c, ug_set_below(UG_MERGE_INPUTS), merge->values);
    if (!ug_case_settle(&m->c, error))
        return false;
    if (!ug_capabilities_covers(&merge->pool->caps, &m->c, merge->reason, sizeof merge->reason))
        return true;
    if (!ug_case_file_write(&m->c, m->tensors, error) ||
        !ug_pool_try(merge->pool, 0, &m->c, (ug_attempt){0}, error))
        return false;
    ug_outcome outcome;
    ug_outcome_copy(&outcome, &merge->pool->message.outcome);
    if (outcome.declined) {
        UG_FORMAT(merge->reason, "%s", outcome.reason);
        ug_check_note(checks, "declined by lora_merge", weight->name);
        merge->declined = true;
        return true;
    }
    merge->calls++;
    if (ug_outcome_failed(&outcome))
        return record(merge, checks, m, weight->name, &outcome, error);
    const ug_verdict *verdict = &outcome.results[0].verdict;
    ug_check_count(checks, UG_CHECK_MERGE_KERNEL, verdict->tier, verdict->scores[verdict->tier],
                   ug_verdict_is_evidence(verdict));
    return true;
}

bool ug_merge_by_kernel(ug_kernel_merge *merge, ug_checks *checks, ug_error *error)
{
    ug_checkpoint base = {0}, tensors = {0};
    ug_adapter adapter = {0};
    ug_merger merger = {0};
    ug_checks made_before = {.name = checks->name, .dtype = checks->dtype};
    bool ok = ug_checkpoint_open(&base, merge->base, error) &&
              ug_checkpoint_open(&tensors, merge->adapter, error) &&
              ug_adapter_open(&adapter, &tensors, error) &&
              ug_adapter_fit(&adapter, &base, &made_before, error);
    UG_EACH_ENTRY (entry, &adapter.merged) {
        const ug_low_rank *update = entry->update;
        if (ok && update && !update->misfit && update->a->dtype == entry->stored->dtype &&
            update->b->dtype == entry->stored->dtype)
            ok = call(merge, checks, &merger, entry, error);
    }
    if (merge->declined && !merge->calls)
        ug_check_doubt(checks, UG_CHECK_MERGE_KERNEL, "it declined every weight", merge->reason);
    ug_checks_free(&made_before);
    ug_merger_free(&merger);
    ug_adapter_close(&adapter);
    ug_checkpoint_close(&tensors);
    ug_checkpoint_close(&base);
    return ok;
}
