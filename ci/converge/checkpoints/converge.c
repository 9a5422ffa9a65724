/* `converge --checkpoints`: has Python train, judges each training as it ends, and reports. */
#include "ci/converge/checkpoints/converge.h"

#include "base/json_lists.h"
#include "ci/converge/checkpoints/kernel.h"
#include "ci/converge/checkpoints/training.h"
#include "fuzz/report/report.h"

#include <ctype.h>

typedef struct checker {
    const ug_convergence *convergence;
    json_t *report, *target; /* what Python says of it */
    ug_child server;
    ug_path folder;   /* with one for each training: "0", "1" and so on */
    json_t *finished; /* by those names, the outcomes of the trainings that have ended */
    ug_pool *pool;    /* null for a target that Python knows to have no lora_merge */
    bool used;        /* some kernel of the target has run */
} checker;

static json_t *list_trainings(const ug_convergence *convergence)
{
    static const char *const variants[] = {"full", "lora"};
    json_t *trainings = json_array();
    for (int i = 0; i < UG_MAX(convergence->n_models, 1); i++) {
        const char *name = convergence->n_models ? convergence->models[i] : "hf:llama";
        for (int variant = 0; variant < UG_COUNT(variants); variant++)
            UG_EACH_BIT (dtype, convergence->dtypes)
                json_array_append_new(trainings,
                                      json_pack("{so ss ss}", "model",
                                                ug_json_text(name + strlen("hf:")), "variant",
                                                variants[variant], "dtype", ug_dtypes[dtype].name));
    }
    return trainings;
}

static bool is_patched(const checker *c)
{
    return ug_json_flag_at(c->target, "patched");
}

static bool start_pool(checker *c, ug_error *error)
{
    ug_pool_options options = c->convergence->pool;
    options.jobs = 1;
    options.only = " lora_merge";
    if (!(c->pool = ug_pool_start(&options, error)))
        return false;
    return is_patched(c) || c->pool->caps.ops[ug_op_find("lora_merge", error)].listed ||
           ug_fail(error, UG_CANNOT_RUN,
                   "%s has neither a patch nor a kernel for lora_merge, so it has no part in a "
                   "checkpoint. Mark a function that puts it into a model with @ulpgate.patch, or "
                   "check transformers and PEFT alone with --target torch",
                   options.target.name);
}

static bool may_merge(const json_t *target)
{
    const json_t *ops = json_object_get(target, "ops");
    return !ops || ug_json_lists(ops, "lora_merge");
}

static bool hear_server(checker *c, ug_error *error)
{
    ug_frame frame = {0};
    bool ok = ug_server_listen(&c->server, c->convergence, "the Python process that trains has",
                               &frame, error);
    if (ok && ug_frame_is(&frame, "refusal"))
        ok = ug_fail(error, UG_CANNOT_RUN, "%s", ug_json_string_at(frame.json, "reason"));
    else if (ok && !c->target)
        c->target = json_incref(frame.json);
    else if (ok)
        json_object_update(c->finished, frame.json);
    ug_frame_free(&frame);
    return ok;
}

/* A shared library is opened first, so that one which does not load costs no training. */
static bool begin(checker *c, json_t *trainings, ug_error *error)
{
    const ug_target_spec *spec = &c->convergence->pool.target;
    if ((!spec->python && !start_pool(c, error)) ||
        !ug_folder_create_unique(c->convergence->scratch, "checkpoints", &c->folder, error))
        return false;
    json_t *job = json_pack("{ss ss so sO}", "device", "cpu", "size",
                            c->convergence->size == UG_SIZE_FULL ? "full" : "small", "folder",
                            ug_json_text(c->folder.text), "trainings", trainings);
    if (!ug_server_start(&c->server, c->convergence, job, error) || !hear_server(c, error))
        return false;
    if (!c->pool && may_merge(c->target) && !start_pool(c, error))
        return false;
    json_t *environment = json_object_get(c->report, "environment");
    json_object_update_new(environment, json_pack("{so so}", "target", ug_json_text(spec->name),
                                                  "device", ug_json_text(ug_processor_name())));
    json_object_update(environment, json_object_get(c->target, "environment"));
    if (c->pool)
        json_object_update(environment, c->pool->environment);
    return true;
}

/* The run that keeps the training from being judged, or null. With no patch, a run's failure is
 * none of the target's. A patch declines a training in its first run, or not at all. */
static const json_t *find_obstacle(const checker *c, const ug_saved_runs *training)
{
    UG_EACH_MEMBER (run, outcome, training->outcomes)
        if (!ug_training_ran(training, run) &&
            (!is_patched(c) || strcmp(run, "base") == 0 ||
             (strcmp(run, "calls") == 0 && ug_json_is(outcome, "status", "skipped"))))
            return outcome;
    return NULL;
}

static json_t *report_obstacle(const checker *c, const ug_checks *checks, const json_t *outcome)
{
    bool skipped = ug_json_is(outcome, "status", "skipped");
    json_t *result = json_pack("{ss ss ss ss ss sn sO si s{}}", "kind", "checkpoint", "name",
                               checks->name, "variant", checks->variant, "dtype", checks->dtype,
                               "status", skipped ? "skipped" : "error", "tier", "reason",
                               json_object_get(outcome, "message"), "cases", 0, "outputs");
    json_array_append_new(json_object_get(c->report, "results"), result);
    if (ug_json_flag_at(outcome, "unchecked"))
        ug_report_fall_short(c->report, "%s was not judged in %s: %s", checks->name, checks->dtype,
                             ug_json_string_at(outcome, "message"));
    return result;
}

/* Gives `kernels`, those of the target that ran, and `unfused`, as a model's result has them. */
static json_t *use_target(const checker *c, const ug_saved_runs *training, ug_checks *checks,
                          ug_error *error)
{
    ug_path base = ug_path_of("%s/base", training->folder);
    ug_path adapter = ug_path_of("%s/unbroken/export", training->folder);
    ug_path values = ug_path_of("%s/values.safetensors", c->folder.text);
    ug_kernel_merge merge = {c->convergence, c->pool,     base.text,
                             adapter.text,   values.text, .reason = "the target has no such op"};
    if (training->lora && c->pool) {
        bool sound = ug_training_ran(training, "unbroken") &&
                     checks->cell.outputs[UG_CHECK_ADAPTER].tier == UG_FUSED &&
                     checks->cell.outputs[UG_CHECK_ADAPTER].cases;
        UG_FORMAT(merge.reason, "there is no sound adapter to merge");
        if (sound && !ug_merge_by_kernel(&merge, checks, error))
            return NULL;
    }
    json_t *called = ug_json_at(training->outcomes, "calls", "kernels");
    if (is_patched(c) && !json_object_size(called))
        checks->moot = "none of the patch's kernels ran";
    json_t *kernels = called ? json_copy(called) : json_object(), *unfused = json_object();
    if (merge.calls)
        json_object_set_new(kernels, "lora_merge",
                            json_pack("{si si}", "forward", merge.calls, "backward", 0));
    else if (training->lora)
        json_object_set_new(unfused, "lora_merge", ug_json_text(merge.reason));
    return json_pack("{sb so so sI}", "patched", is_patched(c), "kernels", kernels, "unfused",
                     unfused, "seed", (json_int_t)c->convergence->seed);
}

/* Beside the findings, where `replay` does not look for cases. The next failure takes it over. */
static ug_path kept_folder(const checker *c, const ug_checks *checks)
{
    ug_path name = ug_path_of("%s-%s-%s-%s", c->convergence->pool.target.name,
                              checks->name + strlen("hf:"), checks->variant, checks->dtype);
    for (char *letter = name.text; *letter; letter++)
        *letter = isalnum((unsigned char)*letter) || strchr("_.-", *letter) ? *letter : '_';
    ug_path parent = ug_path_parent(c->convergence->findings);
    return ug_path_of("%s/checkpoints/%s", parent.text, name.text);
}

static void keep_files(const ug_saved_runs *training, const ug_checks *checks)
{
    ug_error error;
    ug_folder_remove(training->kept);
    if (ug_folder_copy(training->kept, training->folder, &error))
        return;
    UG_EACH_MEMBER (key, finding, checks->findings)
        if (json_object_del(finding, "reproduce") == 0)
            json_object_set_new(finding, "no_reproducer", ug_json_text(error.message));
}

static json_t *judge(const checker *c, const ug_saved_runs *training, ug_checks *checks,
                     ug_error *error)
{
    const json_t *obstacle = find_obstacle(c, training);
    if (obstacle)
        return report_obstacle(c, checks, obstacle);
    if (!ug_saved_runs_judge(training, checks, error))
        return NULL;
    if (checks->cell.failed)
        keep_files(training, checks);
    json_t *used = use_target(c, training, checks, error);
    if (!used)
        return NULL;
    json_t *result = ug_checks_report(checks, c->report);
    json_object_update_new(result, used);
    return result;
}

static bool take_training(checker *c, size_t index, const json_t *trainings, ug_error *error)
{
    const json_t *planned = json_array_get(trainings, index);
    ug_path key = ug_path_of("%zu", index);
    const json_t *outcomes;
    while (!(outcomes = json_object_get(c->finished, key.text)))
        if (!hear_server(c, error))
            return false;
    if (ug_convergence_interrupted(c->convergence))
        return ug_fail(error, UG_CANNOT_RUN, "interrupted");
    ug_path name = ug_path_of("hf:%s", ug_json_string_at(planned, "model"));
    ug_checks checks = {.name = name.text,
                        .variant = ug_json_string_at(planned, "variant"),
                        .dtype = ug_json_string_at(planned, "dtype")};
    ug_path folder = ug_path_of("%s/%zu", c->folder.text, index);
    ug_path kept = kept_folder(c, &checks);
    ug_saved_runs training = {folder.text, kept.text, strcmp(checks.variant, "lora") == 0, UG_FP32,
                              outcomes};
    const json_t *result = ug_dtype_parse(checks.dtype, &training.dtype, error)
                               ? judge(c, &training, &checks, error)
                               : NULL;
    c->used |= json_object_size(json_object_get(result, "kernels")) > 0;
    if (result)
        c->convergence->show(result, (int)index + 1, (int)json_array_size(trainings));
    ug_folder_remove(folder.text);
    ug_checks_free(&checks);
    return result != NULL;
}

bool ug_converge_checkpoints(const ug_convergence *convergence, json_t *report, ug_error *error)
{
    checker c = {.convergence = convergence, .report = report, .finished = json_object()};
    json_auto_t *trainings = list_trainings(convergence);
    bool ok = begin(&c, trainings, error);
    for (size_t i = 0; ok && i < json_array_size(trainings); i++)
        ok = take_training(&c, i, trainings, error);
    if (ok && !c.used && ug_report_total(report, NULL, "cases") &&
        !ug_report_total(report, NULL, "failed"))
        ug_report_fall_short(report, "no kernel of the target ran");
    ug_child_end(&c.server);
    if (c.folder.text[0])
        ug_folder_remove(c.folder.text);
    ug_pool_end(c.pool);
    json_decref(c.target);
    json_decref(c.finished);
    return ok;
}
