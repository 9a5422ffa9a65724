/* Opens the target, and runs its kernels under a deadline that the supervisor watches. */
#include "fuzz/workers/worker.h"

#include "base/process.h"
#include "fuzz/trial/history.h"
#include "fuzz/workers/loaded.h"
#include "oracle/gpu/choice.h"

#include <stdlib.h>

static ug_worker self;
static double in_kernels; /* seconds, in the current trial */

static void in_kernel(bool inside)
{
    double now = ug_now(), running = now - self.services->compiled;
    self.slot->deadline = inside ? now + self.services->allowance : 0;
    in_kernels += inside ? -running : running;
    ug_note_libraries();
}

void ug_worker_recall(ug_worker *worker, int op)
{
    const ug_put_off *last = worker->put_off[op];
    worker->slot->put_off.variant = last ? last->variant : 0;
    if (last)
        ug_case_copy(&worker->slot->put_off.c, &last->c);
}

static void announce(ug_worker *worker, const ug_case *c, const ug_plan *plan, double timeout)
{
    const double slowest = 20e-9; /* seconds for each nanosecond that the case should take */
    worker->services->allowance = timeout + slowest * ug_capabilities_cost(&worker->caps, c, plan);
    ug_case_copy(&worker->slot->current, c);
    ug_worker_recall(worker, c->op);
    ug_services_begin();
}

void ug_worker_enter_kernel(ug_worker *worker, const ug_case *c)
{
    announce(worker, c, ug_case_plan(c), worker->shared->timeout);
    in_kernel(true);
}

void ug_worker_leave_kernel(ug_worker *worker)
{
    worker->slot->deadline = 0;
    ug_note_libraries();
}

/* Adds what the target asked of us to a trial's outcome. */
static void note_services(ug_worker *worker, const ug_case *c, ug_outcome *outcome)
{
    if (worker->services->put_off && !ug_outcome_has(outcome, UG_CRASH)) {
        ug_outcome_clear(outcome); /* whatever the kernel made of that */
        outcome->declined = outcome->put_off = true;
        ug_put_off **last = &worker->put_off[c->op];
        if (*last || (*last = malloc(sizeof **last))) {
            (*last)->variant = worker->services->put_off;
            ug_case_copy(&(*last)->c, c);
        }
    }
    outcome->broken_off = worker->slot->put_off.variant;
    outcome->variants = worker->services->variants;
    if (!worker->slot->tuned.kernels)
        return;
    outcome->tuned = worker->slot->tuned;
    if (!outcome->declined && !c->tuned_kernel && c->configuration < outcome->tuned.most)
        worker->shared->variants.ops[c->op].tried[c->configuration] = true;
}

void ug_worker_try(ug_worker *worker, const ug_case *c, const ug_plan *plan, bool repeat,
                   double timeout)
{
    ug_worker_slot *slot = worker->slot;
    ug_outcome *outcome = &worker->message.outcome;
    double start = ug_now();
    announce(worker, c, plan, timeout);
    in_kernels = 0;
    slot->in_trial = true;
    ug_trial(&worker->context, c, plan, repeat, outcome);
    slot->in_trial = false;
    worker->services->compiles = UG_COMPILES_ALL;
    worker->services->break_at = 0;
    worker->services->patience = 0;
    note_services(worker, c, outcome);

    double compiled = UG_MAX(worker->services->compiled, 0);
    slot->seconds[UG_ON_COMPILING] += compiled;
    slot->seconds[UG_ON_KERNELS] += in_kernels;
    slot->seconds[UG_ON_JUDGING] += ug_now() - start - compiled - in_kernels;
    if (*worker->shared->history.text && !outcome->put_off &&
        slot < worker->shared->slots + worker->shared->jobs)
        ug_history_note(worker->shared->history.text, c, repeat, outcome);
}

ug_worker *ug_this_worker(void)
{
    return &self;
}

bool ug_worker_open(ug_open_function *open, const json_t *ops, ug_error *error)
{
    if (!(self.shared = ug_shared_map(UG_WORKER_SHARED, error)) || !ug_ops_prepare(error) ||
        !ug_ops_add(ops, error))
        return false;
    const ug_target_spec *spec = &self.shared->target;
    ug_host host = ug_services_host();
    self.services = ug_these_services();
    self.services->shared = self.shared;
    if (!(open || (open = ug_target_load(spec, error))) ||
        !ug_target_open(spec, open, host, &self.target, error) ||
        !ug_capabilities_read(&self.target, &self.caps, error) ||
        !ug_oracles_start(ug_target_gpu(&self.target), host.compiling, &self.shared->judged_by,
                          error))
        return false;
    ug_note_libraries();
    ug_context_init(&self.context, &self.target, &self.caps);
    self.context.in_kernel = in_kernel;
    self.context.timeout = self.shared->timeout;
    memcpy(&self.shared->caps, &self.caps, ug_capabilities_size());
    return true;
}

void ug_worker_take_slot(int slot)
{
    self.services->slot = self.slot = &self.shared->slots[slot];
    self.context.caller.arena.host_limit = self.shared->memory_limit;
}

const char *ug_worker_loads(int declaration)
{
    if (!self.shared)
        return NULL;
    self.shared->loading = 0;
    for (int i = 0; i < self.shared->n_fatal; i++)
        if (self.shared->fatal[i].declaration == declaration)
            return self.shared->fatal[i].why;
    self.shared->loading = 1 + declaration;
    return NULL;
}

const char *ug_worker_only(void)
{
    return self.shared ? self.shared->only : NULL;
}

char *ug_worker_offers(size_t *room)
{
    *room = sizeof self.shared->offers;
    return self.shared ? self.shared->offers : NULL;
}

const char *ug_op_signature(const char *name)
{
    static ug_text text;
    ug_error ignored;
    int op = ug_op_find(name, &ignored);
    const ug_graph *graph = op < 0 || ug_op_at(op)->definition ? NULL : ug_op_graph(op);
    if (!graph)
        return NULL;
    json_t *tensors = json_array(), *options = json_array(), *outputs = json_array();
    for (int i = 0; i < graph->n_inputs; i++)
        if (graph->tensors[i].option < 0)
            json_array_append_new(tensors, json_string(graph->tensors[i].name));
    for (int i = 0; i < graph->n_options; i++)
        json_array_append_new(options, json_string(graph->options[i].name));
    for (int i = 0; i < graph->n_dims; i++)
        if (graph->dims[i].passed)
            json_array_append_new(options, json_string(graph->dims[i].name));
    for (int i = 0; i < graph->n_outputs; i++)
        json_array_append_new(outputs, json_string(graph->results[i].name));
    json_t *json =
        json_pack("{sososo}", "tensors", tensors, "options", options, "outputs", outputs);
    ug_text_free(&text);
    ug_json_format(&text, json);
    json_decref(json);
    return ug_text_get(&text);
}
