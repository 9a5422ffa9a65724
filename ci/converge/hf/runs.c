/* Speaks with python/ulpgate/converge/hf/baseline.py and candidate.py. */
#include "ci/converge/hf/runs.h"

#include "base/json_lists.h"
#include "base/process.h"

/* In seconds. The first is for any one kernel call or stretch between two. */
static const double default_timeout = 120, longest_baseline_run = 3600;

static bool refuse(ug_refusal *refusal)
{
    refusal->status = "error";
    return false;
}

static bool read_refusal(const ug_frame *message, ug_refusal *refusal)
{
    refusal->status = ug_json_is(message->json, "status", "skipped") ? "skipped" : "error";
    refusal->unchecked = !ug_json_flag_at(message->json, "by_target");
    return ug_fail(&refusal->error, UG_CANNOT_RUN, "%s",
                   ug_json_string_at(message->json, "reason"));
}

static json_t *describe(const char *role, const ug_subject *subject)
{
    return json_pack("{ss ss ss sI si}", "role", role, "model", subject->model + strlen("hf:"),
                     "size", subject->size, "seed", (json_int_t)subject->seed, "steps", UG_STEPS);
}

static bool hear_baseline(ug_hf_baseline *b, ug_frame *message, ug_refusal *refusal)
{
    ug_heard heard = ug_child_listen(&b->child, longest_baseline_run, message);
    if (heard == UG_HEARD_FRAME)
        return !ug_frame_is(message, "refusal") || read_refusal(message, refusal);
    if (heard == UG_HEARD_DEATH)
        ug_child_fail(&b->child, "the baseline's process", &refusal->error);
    else
        ug_error_set(&refusal->error, UG_CANNOT_RUN, "the baseline took too long");
    ug_child_end(&b->child);
    return refuse(refusal);
}

bool ug_hf_baseline_start(ug_hf_baseline *b, const ug_hf_job *job, const ug_subject *subject,
                          ug_refusal *refusal)
{
    if (!ug_server_fork(job->server, &b->child, describe("baseline", subject), &refusal->error))
        return refuse(refusal);
    return hear_baseline(b, &b->plan, refusal);
}

bool ug_hf_baseline_ask(ug_hf_baseline *b, const ug_frame *request, ug_refusal *refusal)
{
    ug_frame_send(b->child.socket, request); /* if not, listening will tell */
    for (int i = 0; i < UG_COUNT(b->answers); i++)
        if (!hear_baseline(b, &b->answers[i], refusal))
            return false;
    return true;
}

bool ug_hf_baseline_compare(const ug_hf_baseline *b, const ug_frame *request, const char *group,
                            const char *name, ug_comparison *comparison, ug_error *error)
{
    const ug_tensor *exact = &comparison->exact;
    bool ok = ug_frame_tensor(&b->answers[0], group, name, &comparison->exact);
    for (int i = 0; ok && i < UG_RIGHT_RUNS; i++)
        ok = ug_frame_tensor(&b->answers[1 + i], group, name, &comparison->right[i]) &&
             ug_tensor_same_shape(&comparison->right[i], exact);
    if (ok && request)
        ok = ug_frame_tensor(request, group, name, &comparison->candidate) &&
             ug_tensor_same_shape(&comparison->candidate, exact);
    return ok ||
           ug_fail(error, UG_CANNOT_RUN, "%s does not have the same shape in every run", name);
}

void ug_hf_baseline_end(ug_hf_baseline *b)
{
    ug_child_end(&b->child);
    ug_frame_free(&b->plan);
    for (int i = 0; i < UG_COUNT(b->answers); i++)
        ug_frame_free(&b->answers[i]);
}

bool ug_hf_candidate_start(ug_hf_candidate *c, const ug_hf_job *job, const ug_subject *subject,
                           const ug_frame *plan, ug_hf_errand errand, ug_refusal *refusal)
{
    double timeout = ug_json_number_at(job->server->job, "timeout");
    *c = (ug_hf_candidate){.timeout = timeout > 0 ? timeout : default_timeout,
                           .job = job,
                           .subject = subject,
                           .shown = ug_now()};
    json_t *task = describe("candidate", subject), *probed = json_array();
    for (int step = 0; step < UG_STEPS; step++)
        if (ug_step_is_probed(step))
            json_array_append_new(probed, json_integer(step));
    json_object_update_new(task, json_pack("{sO ss ss so sb si ss* sb sb}", "target",
                                           json_object_get(job->server->job, "target"), "dtype",
                                           ug_dtypes[subject->dtype].name, "variant",
                                           ug_variant_names[subject->variant], "probed", probed,
                                           "between", errand.between, "stop_at", errand.stop_at,
                                           "only", errand.only, "repeats", errand.probe != NULL,
                                           "every_module", errand.every_module));
    if (!ug_server_fork(job->server, &c->child, task, &refusal->error))
        return refuse(refusal);
    if (ug_frame_send(c->child.socket, plan) && errand.probe)
        ug_frame_send(c->child.socket, errand.probe);
    return true;
}

static void show_step(ug_hf_candidate *c)
{
    if (ug_now() - c->shown < UG_SECONDS_BETWEEN_STEPS_SHOWN)
        return;
    ug_frame_send_json(c->job->socket, ug_describe_step(c->subject, c->step));
    c->shown = ug_now();
}

/* Whether the message only says how the candidate is getting on. */
static bool note_progress(ug_hf_candidate *c)
{
    const json_t *json = c->message.json;
    if (ug_frame_is(&c->message, "compiling")) {
        c->compiling = ug_json_flag_at(json, "active");
    } else if (ug_frame_is(&c->message, "counts")) {
        json_decref(c->counts);
        c->counts = json_incref(json_object_get(json, "counts"));
    } else if (ug_frame_is(&c->message, "at")) {
        json_int_t step = ug_json_integer_at(json, "step");
        c->step = (int)UG_MIN(UG_MAX(step, c->step), UG_STEPS - 1);
        c->begun = true;
        UG_FORMAT(c->layer, "%s", ug_json_string_at(json, "layer"));
        UG_FORMAT(c->op, "%s", ug_json_string_at(json, "op"));
        c->entries += *c->op != '\0';
        show_step(c);
    } else {
        return false;
    }
    return true;
}

bool ug_hf_candidate_next(ug_hf_candidate *c, ug_refusal *refusal)
{
    ug_heard heard;
    double patience;
    do {
        patience = c->begun && !c->compiling ? c->timeout : UG_LONGEST_START;
        heard = ug_child_listen(&c->child, patience, &c->message);
    } while (heard == UG_HEARD_FRAME && note_progress(c));

    if (heard == UG_HEARD_DEATH) {
        c->symptom = UG_CRASH;
        ug_child_fail(&c->child, "the process", &c->error);
    } else if (heard == UG_HEARD_NOTHING) {
        c->symptom = UG_HANG;
        ug_error_set(&c->error, UG_CANNOT_RUN, "the patched model made no progress in %g s",
                     patience);
    } else if (ug_frame_is(&c->message, "fault")) {
        c->symptom = ug_json_flag_at(c->message.json, "device_lost") ? UG_CRASH : UG_EXCEPTION;
        ug_error_set(&c->error, UG_CANNOT_RUN, "%s", ug_json_string_at(c->message.json, "message"));
    } else {
        return !ug_frame_is(&c->message, "refusal") || read_refusal(&c->message, refusal);
    }
    c->failed = true;
    return false;
}

void ug_hf_candidate_end(ug_hf_candidate *c)
{
    ug_child_end(&c->child);
    ug_frame_free(&c->message);
    json_decref(c->counts);
    c->counts = NULL;
}
