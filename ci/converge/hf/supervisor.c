/* Has each subject trained, and feeds its assessment with the candidate's and baseline's values. */
#include "ci/converge/hf/supervisor.h"

#include "base/json_lists.h"
#include "ci/converge/hf/calls.h"
#include "ci/converge/hf/choices.h"
#include "ci/converge/hf/modules.h"
#include "fuzz/report/report.h"

#include <math.h>
#include <string.h>

typedef struct misrouting {
    bool found;
    int step;
    char layer[256];
    ug_error why;
} misrouting;

/* Of one subject. */
typedef struct trial {
    const ug_hf_job *job;
    const ug_subject *subject;
    ug_hf_baseline *baseline;
    ug_hf_gpu_judge *gpu;
    ug_assessment *assessment;
    ug_refusal refusal;
    ug_frame probes[UG_STEPS]; /* kept for their weights */
    ug_frame failed_call;      /* the first */
    misrouting misrouted;      /* the first */
    ug_hf_module_faults modules;
    bool shows_calls; /* at least one could be judged in place */
    json_t *unjudged; /* by op, why a call of it could not be judged in place */
} trial;

static bool offers_fused_loss(const ug_hf_job *job)
{
    return ug_json_flag_at(job->target, "fused_loss");
}

enum { MOST_SUBJECTS = UG_DTYPES * UG_VARIANTS };

/* Gives their number. */
static int list_subjects(const ug_hf_job *job, int model, ug_subject subjects[MOST_SUBJECTS])
{
    const json_t *json = job->server->job;
    const char *name = json_string_value(json_array_get(json_object_get(json, "models"), model));
    uint32_t variants = (uint32_t)ug_json_number_at(json, "variants");
    if (!offers_fused_loss(job) && UG_HAS(variants, UG_WITH_LOGITS))
        variants = UG_BIT(UG_WITH_LOGITS);
    uint64_t seed = (uint64_t)ug_json_integer_at(json, "seed");
    int count = 0;
    UG_EACH_BIT (dtype, (uint32_t)ug_json_number_at(json, "dtypes"))
        UG_EACH_BIT (variant, variants)
            subjects[count++] = (ug_subject){name, variant,   dtype,
                                             seed, job->size, ug_json_string_at(json, "findings")};
    return count;
}

int ug_hf_count_runs(const ug_hf_job *job)
{
    ug_subject subjects[MOST_SUBJECTS];
    return list_subjects(job, 0, subjects) *
           (int)json_array_size(json_object_get(job->server->job, "models"));
}

static bool compare(trial *t, const ug_frame *candidate, const char *group, const char *name,
                    ug_comparison *comparison)
{
    if (ug_hf_baseline_compare(t->baseline, candidate, group, name, comparison, &t->refusal.error))
        return true;
    t->refusal.status = "error";
    return false;
}

/* After the baseline has answered the probe. A choice is named "N layer". */
static void check_routing(trial *t, const ug_frame *probe, int step)
{
    misrouting *m = &t->misrouted;
    UG_EACH_MEMBER (name, place, ug_frame_group(&t->baseline->answers[0], "scores")) {
        ug_comparison scores;
        ug_tensor choices;
        if (m->found || !ug_frame_tensor(probe, "choices", name, &choices) ||
            !compare(t, NULL, "scores", name, &scores) ||
            ug_choices_are_right(&choices, &scores, &m->why))
            continue;
        m->found = true;
        m->step = step;
        UG_FORMAT(m->layer, "%s", name + strspn(name, "0123456789 "));
    }
}

/* After the baseline has answered a probe. */
static const json_t *module_calls(const trial *t)
{
    return json_object_get(t->baseline->answers[1].json, "modules");
}

static void assess_probe(trial *t, ug_hf_candidate *candidate)
{
    ug_frame *probe = &t->probes[candidate->step];
    ug_frame_move(probe, &candidate->message);
    if (ug_hf_modules_are_settled(&t->modules))
        json_object_del(probe->json, "modules");
    if (!ug_hf_baseline_ask(t->baseline, probe, &t->refusal))
        return;
    ug_hf_modules_count(t->assessment, module_calls(t), t->unjudged);
    ug_hf_modules_find_faults(&t->modules, module_calls(t), candidate->step);
    check_routing(t, probe, candidate->step);
    ug_comparison gradient;
    UG_EACH_MEMBER (name, place, ug_frame_group(probe, "gradients"))
        if (compare(t, probe, "gradients", name, &gradient))
            ug_band_add_gradient(ug_assessment_band(t->assessment),
                                 (ug_site){candidate->step, name}, &gradient);
}

static void assess_call(trial *t, ug_hf_candidate *candidate)
{
    const json_t *call = candidate->message.json;
    ug_site site = {candidate->step, ug_json_string_at(call, "layer")};
    bool in_place, was_sound = ug_assessment_failed_at(t->assessment, &in_place) < 0;
    ug_error why;
    ug_error_set(&why, UG_BAD_INPUT, "%s", ug_json_string_at(call, "unjudged"));
    bool judged =
        !*why.message && ug_hf_judge_call(t->assessment, t->gpu, site, &candidate->message, &why);
    t->shows_calls |= judged;
    if (!judged)
        json_object_set_new(t->unjudged, ug_json_string_at(call, "op"), ug_json_text(why.message));
    else if (was_sound && ug_assessment_failed_at(t->assessment, &in_place) >= 0)
        ug_frame_move(&t->failed_call, &candidate->message);
}

static void assess_run(trial *t, const ug_frame *run)
{
    ug_band *band = ug_assessment_band(t->assessment);
    ug_comparison values;
    UG_EACH_ITEM (each, json_object_get(run->json, "idle"))
        ug_assess_unfused(t->assessment, json_string_value(each),
                          "the patched model never called it");
    if (!ug_hf_baseline_ask(t->baseline, run, &t->refusal))
        return;
    if (compare(t, run, "figures", "losses", &values))
        ug_band_add_figure(band, UG_LOSSES, "losses", &values);
    if (compare(t, run, "figures", "log_probabilities", &values) &&
        ug_frame_tensor(&t->baseline->answers[0], "figures", "untrained", &values.untrained) &&
        ug_keep_top_classes(&values))
        ug_band_add_figure(band, UG_TOP_LOG_PROBABILITIES, "log_probabilities", &values);
    UG_EACH_MEMBER (name, each, ug_frame_group(run, "weights"))
        if (compare(t, run, "weights", name, &values) &&
            ug_frame_tensor(&t->baseline->plan, "weights", name, &values.untrained))
            ug_band_add_figure(band, UG_WEIGHTS, name, &values);
}

/* A crash or a hang took the call's tensors with it, so the run is made again up to that call. */
static bool assess_lost_call(trial *t, const ug_hf_candidate *lost)
{
    ug_hf_candidate c;
    ug_refusal ignored;
    bool going = ug_hf_candidate_start(&c, t->job, t->subject, &t->baseline->plan,
                                       (ug_hf_errand){.stop_at = lost->entries}, &ignored);
    while (going)
        going = ug_hf_candidate_next(&c, &ignored) && !ug_frame_is(&c.message, "run");
    bool stored = ug_frame_is(&c.message, "fault") && c.entries == lost->entries &&
                  strcmp(c.layer, lost->layer) == 0 && strcmp(c.op, lost->op) == 0 &&
                  ug_hf_assess_unfinished(t->assessment, (ug_site){lost->step, lost->layer},
                                          &c.message, lost->symptom, lost->error.message);
    ug_hf_candidate_end(&c);
    return stored;
}

static void assess_fault(trial *t, ug_hf_candidate *c)
{
    ug_site site = {c->step, c->layer};
    ug_child_end(&c->child);
    bool stored = c->symptom == UG_EXCEPTION
                      ? ug_hf_assess_unfinished(t->assessment, site, &c->message, c->symptom,
                                                c->error.message)
                      : *c->op && assess_lost_call(t, c);
    if (!stored)
        ug_assess_fault(t->assessment, site, *c->op ? c->op : NULL,
                        ug_failure_kind(&(ug_failure){.symptom = c->symptom}), c->error.message);
}

/* Whether it went to the end. */
static bool train(trial *t)
{
    ug_hf_candidate c;
    ug_hf_candidate_start(&c, t->job, t->subject, &t->baseline->plan, (ug_hf_errand){0},
                          &t->refusal);
    while (!t->refusal.status && ug_hf_candidate_next(&c, &t->refusal)) {
        if (ug_frame_is(&c.message, "call")) {
            assess_call(t, &c);
        } else if (ug_frame_is(&c.message, "probe")) {
            assess_probe(t, &c);
        } else {
            ug_child_end(&c.child);
            assess_run(t, &c.message);
            break;
        }
    }
    if (c.failed)
        assess_fault(t, &c);
    UG_EACH_MEMBER (name, counts, c.counts)
        ug_assess_count(t->assessment, name, (int)json_integer_value(json_array_get(counts, 0)),
                        (int)json_integer_value(json_array_get(counts, 1)));
    ug_hf_candidate_end(&c);
    return !c.failed && !t->refusal.status;
}

/* What a later probe or a curve showed may have begun in a call between two probes. */
static void look_between_probes(trial *t)
{
    bool in_place;
    if (ug_assessment_failed_at(t->assessment, &in_place) <= 0)
        return;
    ug_hf_candidate c;
    ug_refusal ignored;
    bool going = ug_hf_candidate_start(&c, t->job, t->subject, &t->baseline->plan,
                                       (ug_hf_errand){.between = true}, &ignored);
    while (going && ug_hf_candidate_next(&c, &ignored) && !ug_frame_is(&c.message, "run")) {
        going = c.step <= ug_assessment_failed_at(t->assessment, &in_place);
        if (going && ug_frame_is(&c.message, "call"))
            assess_call(t, &c);
    }
    ug_hf_candidate_end(&c);
}

typedef struct suspect {
    char op[UG_NAME_SIZE];
    double drift; /* its worst ratio; infinite if it routes wrongly */
} suspect;

/* A switch may put in another op than it is named for, as Liger's swiglu does moe. */
static const char *op_that_ran(json_t *counts, const char *named)
{
    const char *ran = json_object_iter_key(json_object_iter(counts));
    return json_object_size(counts) == 1 && ug_op_find(ran, UG_UNREAD) >= 0 ? ran : named;
}

/* Repeats a step with one op alone put in. */
static suspect try_alone(const trial *whole, const char *op, int step)
{
    trial t = {.job = whole->job, .subject = whole->subject, .baseline = whole->baseline};
    ug_hf_candidate c;
    suspect s = {0};
    if (ug_hf_candidate_start(&c, t.job, t.subject, &t.baseline->plan,
                              (ug_hf_errand){.only = op, .probe = &whole->probes[step]},
                              &t.refusal) &&
        ug_hf_candidate_next(&c, &t.refusal) &&
        ug_hf_baseline_ask(t.baseline, &c.message, &t.refusal)) {
        ug_comparison gradient;
        check_routing(&t, &c.message, step);
        s.drift = t.misrouted.found ? INFINITY : 0;
        UG_EACH_MEMBER (name, place, ug_frame_group(&c.message, "gradients"))
            if (compare(&t, &c.message, "gradients", name, &gradient))
                s.drift = fmax(s.drift, ug_drift_ratio(&gradient, t.subject->dtype));
    }
    UG_FORMAT(s.op, "%s", op_that_ran(c.counts, op));
    ug_hf_candidate_end(&c);
    return s;
}

/* The op that alone takes the gradients furthest out of the band; an empty name if none does. */
static suspect find_culprit(const trial *t, int step)
{
    suspect worst = {.drift = ug_band_drift_limit(ug_assessment_band(t->assessment))};
    const json_t *ops = json_object_get(t->job->target, "ops");
    for (size_t i = 0; i < json_array_size(ops) && t->baseline->child.pid; i++) {
        suspect s = try_alone(t, json_string_value(json_array_get(ops, i)), step);
        if (s.drift > worst.drift)
            worst = s;
    }
    return worst;
}

/* A module whose every kernel is right may still call them wrongly, or have other settings. */
static void search_every_module(trial *t, int step)
{
    ug_hf_candidate c;
    ug_refusal ignored;
    if (ug_hf_candidate_start(&c, t->job, t->subject, &t->baseline->plan,
                              (ug_hf_errand){.probe = &t->probes[step], .every_module = true},
                              &ignored) &&
        ug_hf_candidate_next(&c, &ignored) && ug_hf_baseline_ask(t->baseline, &c.message, &ignored))
        ug_hf_modules_find_faults(&t->modules, module_calls(t), step);
    ug_hf_candidate_end(&c);
}

/* `op` may be empty. */
static void blame_drift(trial *t, int step, const char *op)
{
    if (!t->modules.any && t->baseline->child.pid)
        search_every_module(t, step);
    if (!ug_hf_modules_blame(t->assessment, &t->modules, true, op))
        ug_assess_blame(t->assessment, op);
}

/* A wrong call is the best account of a failure, and then a wrong module. Drift comes before
 * routing, which it upsets. */
static void account_for_failure(trial *t)
{
    const misrouting *m = &t->misrouted;
    bool in_place;
    ug_departure drift;
    ug_assessment_failed_at(t->assessment, &in_place);
    bool drifted = ug_band_drifted(ug_assessment_band(t->assessment), &drift);
    bool misrouted = m->found && !(drifted && drift.site.step <= m->step);
    if (!drifted && !misrouted)
        ug_hf_modules_blame(t->assessment, &t->modules, !in_place, "");
    if (drifted ? in_place : !misrouted)
        return;
    suspect culprit = find_culprit(t, misrouted ? m->step : drift.site.step);
    const json_t *lossy = t->failed_call.json;
    if (misrouted)
        ug_assess_fault(t->assessment, (ug_site){m->step, m->layer},
                        *culprit.op ? culprit.op : NULL, "value", m->why.message);
    else if (lossy && (!*culprit.op || ug_json_is(lossy, "op", culprit.op)))
        ug_hf_blame_call(t->assessment,
                         (ug_site){drift.site.step, ug_json_string_at(lossy, "layer")},
                         &t->failed_call);
    else
        blame_drift(t, drift.site.step, culprit.op);
}

static void add_note(const trial *t, json_t *result)
{
    ug_auto_text note = {0};
    ug_text_add(&note, "%s", ug_json_string_at(t->baseline->plan.json, "note"));
    UG_EACH_MEMBER (op, why, t->unjudged)
        ug_text_join(&note, "; ", "calls of %s were not judged in place (%s)", op,
                     json_string_value(why));
    if (note.length)
        json_object_set_new(result, "note", ug_json_text(ug_text_get(&note)));
}

static json_t *not_made(const ug_subject *subject, const ug_refusal *refusal)
{
    json_t *assessed = ug_assessment_not_made(subject, refusal->status, refusal->error.message);
    if (refusal->unchecked)
        ug_result_leave_unchecked(json_object_get(assessed, "result"), "%s",
                                  refusal->error.message);
    return assessed;
}

static json_t *assess(const ug_hf_job *job, const ug_subject *subject, ug_hf_baseline *baseline,
                      ug_hf_gpu_judge *gpu)
{
    trial t = {.job = job, .subject = subject, .baseline = baseline, .gpu = gpu};
    if (subject->variant == UG_WITH_FUSED_LOSS && !offers_fused_loss(job))
        return ug_assessment_not_made(subject, "skipped", "the patch does not take fused_loss");
    if (!(t.assessment = ug_assessment_begin(subject, &t.refusal.error)))
        return ug_assessment_not_made(subject, "error", t.refusal.error.message);
    t.unjudged = json_object();
    if (train(&t) && t.shows_calls)
        look_between_probes(&t);
    if (!t.refusal.status)
        account_for_failure(&t);
    json_t *assessed = ug_assessment_finish(t.assessment);
    add_note(&t, json_object_get(assessed, "result"));
    json_decref(t.unjudged);
    ug_hf_modules_free(&t.modules);
    ug_frame_free(&t.failed_call);
    for (int step = 0; step < UG_STEPS; step++)
        ug_frame_free(&t.probes[step]);
    /* A wrong call stays wrong, whatever stopped the run afterwards. */
    if (!t.refusal.status || ug_json_is(json_object_get(assessed, "finding"), "check", "call"))
        return assessed;
    json_decref(assessed);
    return not_made(subject, &t.refusal);
}

void ug_hf_supervise(int socket, const void *shared, int model)
{
    ug_hf_job own = *(const ug_hf_job *)shared, *job = &own;
    own.socket = socket;
    ug_subject subjects[MOST_SUBJECTS];
    int count = list_subjects(job, model, subjects);
    ug_hf_baseline baseline = {0};
    ug_hf_gpu_judge gpu = {.ordinal = (int)ug_json_integer_at(job->target, "gpu"),
                           .fork = job->server->fork};
    ug_refusal unplanned = {0};
    for (const ug_subject *s = subjects; s < subjects + count; s++) {
        if (!baseline.child.pid && !unplanned.status)
            ug_hf_baseline_start(&baseline, job, s, &unplanned);
        ug_frame_send_json(socket, unplanned.status ? not_made(s, &unplanned)
                                                    : assess(job, s, &baseline, &gpu));
    }
    ug_child_end(&gpu.child);
    ug_hf_baseline_end(&baseline);
}

void ug_hf_give_up(const void *job, int model, int sent, const ug_error *how)
{
    ug_subject subjects[MOST_SUBJECTS];
    for (int count = list_subjects(job, model, subjects); sent < count; sent++)
        ug_frame_send_json(UG_PARENT_SOCKET,
                           ug_assessment_not_made(&subjects[sent], "error", how->message));
}
