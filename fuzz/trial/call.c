/* Builds a ug_call, and runs a kernel on it. */
#include "fuzz/trial/call.h"

#include "base/text.h"
#include "fuzz/trial/calling.h"

#include <stdlib.h>

/* Places every tensor, and fills the arena. False if there is no room. */
static bool stage(calling *k, const ug_tensor *tensors, ug_set known, bool allocates)
{
    ug_caller *caller = k->caller;
    ug_arena *arena = &caller->arena;
    ug_arena_clear(arena);
    UG_EACH_IN (i, k->given) {
        const ug_port *port = &k->graph->tensors[i];
        ug_tensor view = port->open ? tensors[i] : ug_case_tensor(k->c, port);
        int64_t offset = ug_apply_layout(&view, k->c->recipes[i].layout);
        k->tensors[i].region = ug_arena_place(arena, port->name, &view, offset, copies_of(k, port));
    }
    size_t bytes = 0, offsets[ug_graph_ports(k->graph)];
    UG_EACH_IN (r, k->wanted) {
        const ug_port *port = &k->graph->results[r];
        caller->results[r] = ug_case_tensor(k->c, port);
        k->results[r].region = allocates ? NULL
                                         : ug_arena_place(arena, port->name, &caller->results[r], 0,
                                                          copies_of(k, port));
        offsets[r] = bytes;
        bytes += UG_ROUND_UP(ug_tensor_bytes(&caller->results[r]), 64) *
                 (port->storage == UG_PROMOTED ? 2 : 1);
    }
    char *memory = ug_results_reserve(k, k->c->repeats > 1 ? 2 * bytes : bytes);
    if (!memory || !ug_arena_prepare(arena))
        return false;
    UG_EACH_IN (i, k->given)
        ug_arena_fill(arena, k->tensors[i].region, UG_IN(known, i) ? &tensors[i] : NULL);
    UG_EACH_IN (r, k->wanted) {
        caller->results[r].data = memory + offsets[r];
        caller->greatest[r].data = k->c->repeats > 1 ? memory + bytes + offsets[r] : NULL;
        if (!allocates)
            ug_arena_fill(arena, k->results[r].region, NULL);
    }
    return true;
}

static void add_argument(calling *k, slot *s, const char *name, ug_role role, uint32_t flags)
{
    const ug_arena *arena = &k->caller->arena;
    s->argument = (ug_argument){name, role, flags, {.device = arena->device->where, .ndim = -1}};
    if (s->region) {
        const ug_tensor *view = &s->region->view;
        memcpy(s->shape, view->shape, sizeof s->shape);
        memcpy(s->strides, view->strides, sizeof s->strides);
        DLTensor *tensor = &s->argument.tensor;
        tensor->data = arena->handle;
        s->shape[0] *= s->region->copies;
        tensor->byte_offset = s->region->first + s->region->shift;
        tensor->ndim = view->rank;
        tensor->dtype = dlpack_dtype(view->dtype);
        tensor->shape = s->shape;
        tensor->strides = s->strides;
    }
    k->arguments[k->n_arguments++] = &s->argument;
    k->arguments[k->n_arguments] = NULL;
}

static void add_arguments(calling *k, bool backward)
{
    const ug_graph *graph = k->graph;
    UG_EACH_IN (i, k->given) {
        uint32_t flags = (UG_IN(k->c->gradients, i) ? UG_ARGUMENT_NEEDS_GRADIENT : 0) |
                         (graph->tensors[i].option >= 0 ? UG_ARGUMENT_OPTIONAL : 0);
        if (backward == (i >= graph->n_inputs))
            add_argument(k, &k->tensors[i], graph->tensors[i].name,
                         backward ? UG_ROLE_UPSTREAM : UG_ROLE_INPUT, flags);
    }
    UG_EACH_IN (r, k->wanted)
        if (backward == (r >= graph->n_outputs))
            add_argument(k, &k->results[r], graph->results[r].name,
                         backward ? UG_ROLE_GRADIENT : UG_ROLE_OUTPUT, 0);
}

/* Results are read at once: a backward pass may reuse the memory of an output. */
static ug_status finish_pass(calling *k, ug_status status, bool backward)
{
    ug_arena *arena = &k->caller->arena;
    if (status == UG_OVERRAN) {
        ug_outcome_add(k->outcome, UG_OUT_OF_BOUNDS, 0, "%.*s", UG_MESSAGE_SIZE - 1, k->message);
        k->message[0] = '\0';
        status = UG_DONE;
    }
    if (status == UG_DONE)
        status = ug_arena_synchronize(arena, k->message);
    /* The arena is about to be inspected, and one copy of it has these results too. */
    bool last = !UG_ANY_IN(k->c->gradients) || backward;
    if (status == UG_DONE && last && k->inspects && !arena->resident && !arena->shift)
        status = ug_arena_fetch(arena, k->message);
    UG_EACH_IN (r, k->wanted)
        if (status == UG_DONE && backward == (r >= k->graph->n_outputs))
            status = ug_results_collect(k, r);
    return status;
}

static ug_status inspect(calling *k, ug_set clobbers)
{
    ug_arena *arena = &k->caller->arena;
    ug_status status = ug_arena_fetch(arena, k->message);
    if (status != UG_DONE)
        return status;
    UG_EACH_IN (i, k->given)
        if (ug_arena_inspect(arena, k->tensors[i].region, k->outcome) && !UG_IN(clobbers, i))
            ug_outcome_add(k->outcome, UG_OVERWRITTEN, i,
                           "it overwrote %s, which is not among its declared clobbers",
                           k->graph->tensors[i].name);
    UG_EACH_IN (r, k->wanted)
        if (k->results[r].region)
            ug_arena_inspect(arena, k->results[r].region, k->outcome);
    return UG_DONE;
}

static void begin(calling *k, ug_caller *caller, const ug_kernel *kernel, const ug_case *c,
                  const ug_graph *graph, ug_outcome *outcome)
{
    k->caller = caller;
    k->kernel = kernel;
    k->context = NULL;
    k->c = c;
    k->graph = graph;
    k->outcome = outcome;
    k->given = ug_case_tensors(c, graph);
    k->wanted = graph->outline ? UG_NONE : ug_graph_results(graph, c->gradients);
    k->returned = UG_NONE;
    caller->uneven = UG_NONE;
    k->n_arguments = 0;
    k->inspects = false;
    k->message[0] = '\0';
    ug_case_settings(c, graph, &k->values);
    for (int i = 0; i < k->values.count; i++)
        k->settings[i] = &k->values.items[i];
    k->settings[k->values.count] = NULL;
    k->call = (ug_call){.size = sizeof k->call,
                        .op = kernel->op,
                        .kernel_data = kernel->data,
                        .arguments = k->arguments,
                        .settings = k->settings,
                        .message = k->message};
}

/* `known` are the tensors that have their values by now. */
static ug_status forward(calling *k, const ug_tensor *tensors, ug_set known)
{
    if (!stage(k, tensors, known, (k->kernel->flags & UG_KERNEL_ALLOCATES) != 0))
        return ug_arena_synchronize(&k->caller->arena, k->message) == UG_DEVICE_LOST
                   ? UG_DEVICE_LOST
                   : ug_say(UG_DECLINED, k->message,
                            "no room for its tensors on the device, or within --memory");
    add_arguments(k, false);
    ug_status status = ug_arena_send(&k->caller->arena, k->message);
    if (status == UG_DONE)
        status = ug_arena_hand_over(&k->caller->arena, k->message);
    return status == UG_DONE ? finish_pass(k, k->kernel->forward(&k->call, &k->context), false)
                             : status;
}

static ug_status backward(calling *k)
{
    add_arguments(k, true);
    ug_status status = ug_arena_hand_over(&k->caller->arena, k->message);
    return status == UG_DONE ? finish_pass(k, k->kernel->backward(&k->call, k->context), true)
                             : status;
}

static void release(calling *k)
{
    char ignored[UG_MESSAGE_SIZE];
    if (!k->context)
        return;
    if (k->caller->arena.queued && (k->kernel->flags & UG_KERNEL_ALLOCATES))
        ug_arena_hand_over(&k->caller->arena, ignored); /* its results are still being copied */
    if (k->kernel->release)
        k->kernel->release(k->context);
    k->context = NULL;
}

/* Puts any other status into the outcome. */
static bool is_done(calling *k, ug_status status)
{
    if (status == UG_DONE)
        return true;
    k->message[UG_MESSAGE_SIZE - 1] = '\0';
    const char *message = k->message[0] ? k->message : "the kernel gave no reason";
    if (status == UG_DECLINED) {
        /* A kernel may decline only the backward pass; the case then counts for nothing. */
        ug_outcome_clear(k->outcome);
        k->outcome->declined = true;
        UG_FORMAT(k->outcome->reason, "%s", message);
        return false;
    }
    ug_outcome_add(k->outcome, status == UG_DEVICE_LOST ? UG_CRASH : UG_EXCEPTION, 0, "%s",
                   message);
    ug_outcome_blame(k->outcome, message);
    return false;
}

ug_set ug_call_kernel(ug_caller *caller, const ug_kernel *kernel, ug_set clobbers, const ug_case *c,
                      const ug_graph *graph, const ug_tensor *tensors, ug_outcome *outcome)
{
    calling k; /* not cleared: most of it goes unused */
    begin(&k, caller, kernel, c, graph, outcome);
    k.inspects = true;
    UG_EACH_IN (i, k.given)
        if (graph->outline && !tensors[i].data)
            ug_set_put(&k.given, i, false);
    ug_status status = forward(&k, tensors, k.given);
    if (status == UG_DONE && ug_set_next(&k.given, graph->n_inputs) >= 0 &&
        (graph->outline || ug_set_count(&k.returned) == graph->n_outputs))
        status = backward(&k);
    if (status == UG_DONE)
        status = inspect(&k, clobbers);
    release(&k);
    return is_done(&k, status) ? k.returned : UG_NONE;
}

void ug_caller_leave_gpu(ug_caller *caller)
{
    ug_results_release(caller);
    ug_arena_clear(&caller->arena);
}

void ug_caller_free(ug_caller *caller)
{
    ug_results_release(caller);
    ug_arena_free(&caller->arena);
    ug_buffer_free(&caller->result_memory);
    ug_buffer_free(&caller->scratch);
}

struct ug_live_call {
    ug_caller caller;
    calling k;
    ug_tensor at_home[UG_FEW_TENSORS];
};

ug_live_call *ug_live_call_new(const ug_device *device, ug_gpu *gpu)
{
    ug_live_call *call = calloc(1, sizeof *call);
    if (!call)
        return NULL;
    call->caller.arena.device = device;
    call->caller.arena.gpu = gpu;
    call->caller.arena.resident = gpu != NULL;
    return call;
}

void ug_live_call_free(ug_live_call *call)
{
    if (!call)
        return;
    release(&call->k);
    ug_caller_free(&call->caller);
    free(call);
}

const ug_tensor *ug_live_forward(ug_live_call *call, const ug_kernel *kernel, const ug_case *c,
                                 const ug_tensor *tensors, ug_outcome *outcome)
{
    calling *k = &call->k;
    release(k);
    begin(k, &call->caller, kernel, c, ug_case_plan(c)->graph, outcome);
    bool done = is_done(k, forward(k, tensors, ug_set_below(k->graph->n_inputs)));
    return done && !ug_outcome_failed(outcome) ? call->caller.results : NULL;
}

const ug_tensor *ug_live_backward(ug_live_call *call, const ug_tensor *tensors, ug_outcome *outcome)
{
    calling *k = &call->k;
    ug_arena *arena = &call->caller.arena;
    ug_status status = UG_DONE;
    k->outcome = outcome;
    UG_EACH_IN (i, ug_set_minus(k->given, ug_set_below(k->graph->n_inputs))) {
        ug_arena_fill(arena, k->tensors[i].region, &tensors[i]);
        if (status == UG_DONE)
            status = ug_arena_send_region(arena, k->tensors[i].region, k->message);
    }
    bool done = is_done(k, status == UG_DONE ? backward(k) : status);
    return done && !ug_outcome_failed(outcome) ? call->caller.results : NULL;
}

const ug_tensor *ug_live_on_host(ug_live_call *call, ug_set results, ug_error *error)
{
    if (!call->caller.on_gpu)
        return call->caller.results;
    return ug_results_copy_home(&call->caller, results, call->at_home, error) ? call->at_home
                                                                              : NULL;
}

void ug_live_inspect(ug_live_call *call, ug_set clobbers, ug_outcome *outcome)
{
    call->k.outcome = outcome;
    (void)is_done(&call->k, inspect(&call->k, clobbers));
}

void ug_live_release(ug_live_call *call)
{
    release(&call->k);
}
