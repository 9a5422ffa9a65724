/* The supervisor's side of the native models: hands runs to workers, and outlives them. */
#include "ci/converge/native/native.h"

#include "base/json_lists.h"
#include "base/process.h"
#include "ci/converge/native/job.h"
#include "ci/converge/native/model.h"
#include "ci/converge/verdict/failure.h"
#include "fuzz/case/case_json.h"
#include "fuzz/findings/finding.h"
#include "fuzz/report/report.h"

#include <stdlib.h>

typedef struct run {
    ug_subject subject;
    bool begun;
    double shown;     /* when it began, or its step was last shown */
    json_t *assessed; /* null until it has ended */
} run;

typedef struct dispatcher {
    const ug_convergence *convergence;
    ug_pool *pool;
    int n_runs, n_ended;
    run *runs, *at_slot[UG_MAX_JOBS]; /* the last that each worker was given */
    uint64_t busy;
} dispatcher;

static bool list_runs(dispatcher *d, ug_error *error)
{
    const ug_convergence *c = d->convergence;
    int models = c->n_models ? c->n_models : ug_model_count;
    const char *size = ug_model_size_names[c->size];
    if (!(d->runs = calloc((size_t)models * UG_DTYPES * UG_VARIANTS, sizeof *d->runs)))
        return ug_fail_memory(error);
    for (int i = 0; i < models; i++) {
        const ug_model *model = c->n_models ? ug_model_find(c->models[i], error) : &ug_models[i];
        if (!model)
            return false;
        UG_EACH_BIT (dtype, c->dtypes)
            UG_EACH_BIT (variant, c->variants)
                d->runs[d->n_runs++].subject =
                    (ug_subject){model->name, variant, dtype, c->seed, size, c->findings};
    }
    return true;
}

/* How much of one run's baseline serves for another: nothing, the exact run, or all. */
static int kinship(const run *a, const run *b)
{
    return !a || a->subject.model != b->subject.model ? 0
           : a->subject.dtype != b->subject.dtype     ? 1
                                                      : 2;
}

/* The run that this worker's baseline does most for, and that of the others least. One whose whole
 * baseline another worker is making is left to that one. */
static run *choose_run(const dispatcher *d, int slot)
{
    run *chosen = NULL;
    int best = -2;
    for (run *r = d->runs; r < d->runs + d->n_runs; r++) {
        int theirs = 0;
        for (int other = 0; other < d->pool->options.jobs; other++)
            if (UG_HAS(d->busy, other))
                theirs = UG_MAX(theirs, kinship(d->at_slot[other], r));
        int own = kinship(d->at_slot[slot], r), worth = own ? own : -theirs;
        if (!r->begun && worth > best) {
            best = worth;
            chosen = r;
        }
    }
    return chosen;
}

static bool hand_out(dispatcher *d, ug_error *error)
{
    for (int slot = 0; slot < d->pool->options.jobs && !ug_pool_interrupted(d->pool); slot++) {
        run *r = UG_HAS(d->busy, slot) ? NULL : choose_run(d, slot);
        if (!r)
            continue;
        json_auto_t *order = ug_model_order(&r->subject, d->convergence->size);
        if (!ug_pool_send_with(d->pool, slot, UG_JOB, order, error))
            return false;
        r->begun = true;
        r->shown = ug_now();
        d->at_slot[slot] = r;
        d->busy |= UINT64_C(1) << slot;
    }
    return true;
}

/* Its activations went with it, so the case has the call's sizes and options, and plain values. */
static json_t *assess_death(const dispatcher *d, int slot, const ug_subject *subject,
                            ug_error *error)
{
    const ug_worker_slot *place = &d->pool->shared->slots[slot];
    const ug_message *message = &d->pool->message;
    if (!place->layer[0])
        return ug_assessment_not_made(subject, "error", message->outcome.messages[UG_CRASH]);
    ug_assessment *a = ug_assessment_begin(subject, error);
    if (!a)
        return ug_assessment_not_made(subject, "error", error->message);
    ug_assess_outcome(a, (ug_site){place->step, place->layer}, &message->c, NULL,
                      &message->outcome);
    return ug_assessment_finish(a);
}

static bool collect(dispatcher *d, ug_error *error)
{
    json_auto_t *answer = NULL;
    int slot = ug_pool_wait(d->pool, d->busy, &answer, error);
    if (slot < 0)
        return false;
    run *r = d->at_slot[slot];
    d->busy &= ~(UINT64_C(1) << slot);
    if (d->pool->message.kind == UG_FOUND)
        r->assessed = assess_death(d, slot, &r->subject, error);
    else if (json_object_get(answer, "error"))
        r->assessed =
            ug_assessment_not_made(&r->subject, "error", ug_json_string_at(answer, "error"));
    else
        r->assessed = json_incref(answer);
    if (json_object_get(answer, "error") || json_object_get(answer, "device_lost"))
        ug_pool_dismiss(d->pool, slot);
    d->pool->shared->slots[slot].layer[0] = '\0';
    d->convergence->show(json_object_get(r->assessed, "result"), ++d->n_ended, d->n_runs);
    return true;
}

static void show_steps(void *context)
{
    const dispatcher *d = context;
    for (int slot = 0; d->busy && slot < d->pool->options.jobs; slot++) {
        run *r = d->at_slot[slot];
        const ug_worker_slot *place = &d->pool->shared->slots[slot];
        if (!UG_HAS(d->busy, slot) || ug_now() - r->shown < UG_SECONDS_BETWEEN_STEPS_SHOWN ||
            !place->layer[0])
            continue;
        json_auto_t *step = ug_describe_step(&r->subject, place->step);
        d->convergence->show_step(step);
        r->shown = ug_now();
    }
}

/* Only for the first finding of its op and kind, since one takes many times the case's size. */
static void add_reproducer(const dispatcher *d, const json_t *earlier, json_t *finding)
{
    UG_EACH_ITEM (other, earlier)
        if (ug_json_agree(other, finding, "name") && ug_json_agree(other, finding, "kind") &&
            json_object_get(other, "reproduce"))
            return;
    ug_failure_store(finding);
    const char *folder = ug_json_string_at(finding, "folder");
    ug_path path = ug_path_of("%s/finding.json", folder);
    ug_case c;
    if (!*folder || !ug_case_load(path.text, &c, UG_UNREAD) ||
        !ug_pool_try(d->pool, 0, &c, (ug_attempt){0}, UG_UNREAD))
        return;
    ug_outcome outcome = d->pool->message.outcome;
    if (ug_outcome_failed(&outcome))
        ug_finding_add_reproducer(finding, d->pool, 0, folder, &c, &outcome);
    else
        json_object_set_new(finding, "no_reproducer",
                            json_string("by itself, this one call keeps its budgets"));
}

/* In the order that they were asked for, whichever ended first. */
static void report_runs(const dispatcher *d, json_t *report, const char *why_not)
{
    for (run *r = d->runs; r < d->runs + d->n_runs; r++) {
        json_t *finding = json_object_get(r->assessed, "finding");
        if (finding && !ug_pool_interrupted(d->pool))
            add_reproducer(d, json_object_get(report, "findings"), finding);
        ug_report_add_model(report, d->convergence,
                            r->assessed ? r->assessed
                                        : ug_assessment_not_made(&r->subject, "error", why_not));
    }
}

bool ug_converge_native(const ug_convergence *convergence, json_t *report, ug_error *error)
{
    dispatcher d = {.convergence = convergence};
    ug_pool_options options = convergence->pool;
    bool ok = list_runs(&d, error);
    options.only = " rms_norm"; /* so the catalogue's ops load, and none of the user's own */
    options.tick = show_steps;
    options.context = &d;
    options.jobs =
        UG_MAX(1, UG_MIN(options.jobs, d.n_runs / __builtin_popcount(convergence->variants)));
    if (ok && (ok = (d.pool = ug_pool_start(&options, error)) != NULL)) {
        json_object_update_missing(json_object_get(report, "environment"), d.pool->environment);
        bool going = hand_out(&d, error);
        while (going && d.busy)
            going = collect(&d, error) && hand_out(&d, error);
        for (int slot = 0; slot < options.jobs; slot++)
            if (UG_HAS(d.busy, slot))
                ug_pool_dismiss(d.pool, slot);
        report_runs(&d, report, going ? "interrupted" : error->message);
        ug_report_add_oracles(report, d.pool);
    }
    ug_pool_end(d.pool);
    free(d.runs);
    return ok;
}
