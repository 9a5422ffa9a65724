/* Opens the target, and runs its kernels under a deadline that the supervisor watches. */
#include "fuzz/workers/worker.h"

#include "base/process.h"
#include "fuzz/trial/history.h"
#include "fuzz/workers/loaded.h"
#include "oracle/gpu/choice.h"

/* The host's callbacks take no context. */
static ug_worker self;
static double allowance; /* seconds, for the current trial's kernel call */

static void in_kernel(bool inside)
{
    self.slot->deadline = inside ? ug_now() + allowance : 0;
    ug_note_libraries();
}

static void compiling(int active)
{
    const double longest_compile = 600;
    static atomic_int depth;
    int now_active = atomic_fetch_add(&depth, active ? 1 : -1) + (active ? 1 : -1);
    if (now_active == (active ? 1 : 0)) /* the outermost begins or ends */
        self.compiled += active ? -ug_now() : ug_now();
    if (!self.slot)
        return;
    self.slot->compiling = now_active > 0;
    if (self.slot->deadline != 0)
        self.slot->deadline = ug_now() + (now_active > 0 ? longest_compile : allowance);
}

static void announce(ug_worker *worker, const ug_case *c, const ug_plan *plan, double timeout)
{
    const double slowest = 20e-9; /* seconds for each nanosecond that the case should take */
    allowance = timeout + slowest * ug_capabilities_cost(&worker->caps, c, plan);
    ug_case_copy(&worker->slot->current, c);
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

void ug_worker_try(ug_worker *worker, const ug_case *c, const ug_plan *plan, bool repeat,
                   double timeout)
{
    announce(worker, c, plan, timeout);
    worker->compiled = 0;
    worker->slot->in_trial = true;
    ug_trial(&worker->context, c, plan, repeat, &worker->message.outcome);
    worker->slot->in_trial = false;
    if (*worker->shared->history.text && worker->slot < worker->shared->slots + worker->shared->jobs)
        ug_history_note(worker->shared->history.text, c, repeat, &worker->message.outcome);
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
    if (!(open || (open = ug_target_load(spec, error))) ||
        !ug_target_open(spec, open, compiling, &self.target, error) ||
        !ug_capabilities_read(&self.target, &self.caps, error) ||
        !ug_oracles_start(ug_target_gpu(&self.target), compiling, &self.shared->judged_by, error))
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
    self.slot = &self.shared->slots[slot];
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
