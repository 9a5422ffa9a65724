/* Lays out a network's memory and moves, and runs them. */
#include "ci/converge/native/network.h"

#include "base/buffer.h"
#include "base/text.h"
#include "ci/converge/native/pieces.h"

#include <stdlib.h>

/* Past a limit the last entry is used again, so that building can go on to its end. */
static int next(ug_network *n, int *count, int limit)
{
    if (*count < limit)
        return (*count)++;
    if (!n->failed)
        ug_error_set(&n->error, UG_CANNOT_RUN, "the model has too many layers");
    n->failed = true;
    return limit - 1;
}

static ug_wire *new_wire(ug_network *n, ug_wire wire)
{
    ug_wire *to = &n->wires[next(n, &n->n_wires, UG_MAX_WIRES)];
    *to = wire;
    return to;
}

static ug_tensor dense(ug_dtype dtype, ug_extents shape)
{
    ug_tensor tensor = {.dtype = dtype, .rank = shape.rank};
    memcpy(tensor.shape, shape.sizes, sizeof tensor.shape);
    ug_tensor_make_contiguous(&tensor);
    return tensor;
}

/* The tensor, in new memory. */
static ug_tensor place(ug_network *n, ug_tensor tensor)
{
    tensor.data = n->memory ? n->memory + n->used : NULL;
    n->used += UG_ROUND_UP(ug_tensor_bytes(&tensor), (size_t)UG_ALIGNMENT);
    return tensor;
}

/* The shape and strides of `form`, in the memory of `in` from the element `first` on. */
static ug_tensor within(const ug_tensor *in, int64_t first, ug_tensor form)
{
    form.dtype = in->dtype;
    form.data = in->data ? (char *)in->data + first * ug_dtypes[in->dtype].bytes : NULL;
    return form;
}

static ug_wire *view(ug_network *n, const ug_wire *of, int64_t first, ug_tensor form,
                     ug_layout layout)
{
    return new_wire(n,
                    (ug_wire){within(&of->tensor, first, form), within(&of->gradient, first, form),
                              of->differentiable, layout, .uses = 0});
}

ug_wire *ug_network_input(ug_network *n, ug_dtype dtype, ug_extents shape)
{
    return new_wire(n, (ug_wire){.tensor = place(n, dense(dtype, shape))});
}

ug_wire *ug_network_weight(ug_network *n, const char *layer, const char *name, ug_initial initial,
                           ug_extents shape)
{
    ug_weight *weight = &n->weights[next(n, &n->n_weights, UG_MAX_WEIGHTS)];
    ug_wire all = {n->all_weights, n->all_gradients, .differentiable = true};
    UG_FORMAT(weight->name, "%s.%s", layer, name);
    weight->initial = initial;
    weight->offset = n->elements;
    weight->wire = ug_network_reshape(n, &all, n->elements, shape);
    n->elements += ug_tensor_elements(&weight->wire->tensor);
    return weight->wire;
}

ug_wire *ug_network_columns(ug_network *n, const ug_wire *matrix, int64_t first, int64_t count)
{
    ug_tensor form = matrix->tensor;
    form.shape[1] = count;
    return view(n, matrix, first, form, UG_SLICED);
}

ug_wire *ug_network_heads(ug_network *n, const ug_wire *matrix, int64_t batch, int64_t size)
{
    const ug_tensor *m = &matrix->tensor;
    int64_t seq = m->shape[0] / batch, row = m->strides[0];
    ug_tensor form = {.dtype = m->dtype,
                      .rank = 4,
                      .shape = {batch, m->shape[1] / size, seq, size},
                      .strides = {seq * row, size, row, 1}};
    return view(n, matrix, 0, form, UG_TRANSPOSED);
}

ug_wire *ug_network_reshape(ug_network *n, const ug_wire *whole, int64_t first, ug_extents shape)
{
    return view(n, whole, first, dense(n->dtype, shape), UG_CONTIGUOUS);
}

static const ug_plan *find_plan(const ug_application *what, int op, ug_case *c, ug_error *error)
{
    const ug_plan *plain =
        op >= 0 ? ug_op_plan(op, NULL, error) : ug_piece_plan(what->name, NULL, error);
    if (!plain)
        return NULL;
    const ug_graph *graph = plain->graph;
    for (int i = 0; i < graph->n_options; i++)
        c->options[i] = graph->options[i].value;
    for (int i = 0; i < graph->n_inputs; i++)
        if (graph->tensors[i].option >= 0)
            c->options[graph->tensors[i].option] = what->inputs[i] != NULL;
    for (const ug_given *given = what->given;
         given < what->given + UG_COUNT(what->given) && given->name; given++) {
        int option = ug_graph_find_option(graph, given->name);
        if (option >= 0)
            c->options[option] = given->value;
        for (int i = 0; i < graph->n_dims; i++)
            if (strcmp(graph->dims[i].name, given->name) == 0)
                c->sizes[i] = (int64_t)given->value;
    }
    return op >= 0 ? ug_op_plan(op, c->options, error)
                   : ug_piece_plan(what->name, c->options, error);
}

static void connect_inputs(ug_model_call *call, ug_wire *const *inputs)
{
    const ug_graph *graph = call->plan->graph;
    call->c.gradients = UG_NONE;
    for (int i = 0; i < graph->n_inputs; i++) {
        ug_wire *input = call->inputs[i] = inputs[i];
        if (!input)
            continue;
        call->tensors[i] = input->tensor;
        call->c.recipes[i].layout = input->layout;
        for (int axis = 0; axis < input->tensor.rank; axis++)
            call->c.sizes[graph->tensors[i].axes[axis]] = input->tensor.shape[axis];
        if (call->phase == UG_FORWARD && input->differentiable &&
            graph->tensors[i].differentiable) {
            ug_set_put(&call->c.gradients, i, true);
            input->uses++;
        }
    }
    ug_graph_derive_sizes(graph, call->c.sizes);
}

static ug_wire *new_output(ug_network *n, ug_model_call *call, int r)
{
    const ug_graph *graph = call->plan->graph;
    ug_tensor form = ug_port_tensor(&graph->results[r], call->c.sizes, n->dtype);
    if (n->dtype == UG_FP64 || call->phase == UG_PREDICTION)
        form.dtype = UG_FP64;
    ug_wire wire = {.differentiable = UG_ANY_IN(call->c.gradients),
                    .layout = form.rank == 4 ? UG_TRANSPOSED : UG_CONTIGUOUS};
    ug_apply_layout(&form, wire.layout);
    wire.tensor = place(n, form);
    if (wire.differentiable)
        call->tensors[graph->n_inputs + r] = wire.gradient = place(n, form);
    call->c.recipes[graph->n_inputs + r].layout = wire.layout;
    return new_wire(n, wire);
}

static void add_move(ug_network *n, ug_model_call *call, ug_phase phase, uint32_t results)
{
    n->moves[next(n, &n->n_moves, UG_COUNT(n->moves))] = (ug_move){call, phase, results};
}

ug_wire *ug_network_apply(ug_network *n, const char *layer, ug_application what)
{
    ug_model_call *call = &n->calls[next(n, &n->n_calls, UG_MAX_CALLS)];
    int op = ug_is_piece(what.name) ? -1 : ug_op_find(what.name, UG_UNREAD);
    *call = (ug_model_call){.c.op = -1, .phase = what.phase ? what.phase : UG_FORWARD};
    if (op >= 0)
        ug_case_init(&call->c, op, n->dtype == UG_FP64 ? UG_FP32 : n->dtype);
    UG_FORMAT(call->layer, "%s", layer);
    if (n->failed || !(call->plan = find_plan(&what, op, &call->c, &n->error))) {
        n->failed = true;
        return what.inputs[0];
    }
    call->c.op = what.unfused ? -1 : op;
    connect_inputs(call, what.inputs);
    for (int r = 0; r < call->plan->graph->n_outputs; r++) {
        const ug_wire *output = what.into ? what.into : new_output(n, call, r);
        call->results[r] = output->tensor;
        call->outputs = r ? call->outputs : (ug_wire *)output;
    }
    add_move(n, call, call->phase, UG_BIT(call->plan->graph->n_outputs) - 1);
    return call->outputs;
}

/* The gradients from several uses of a matrix are added one by one, as autograd adds them. */
static void gather_gradient(ug_network *n, const ug_model_call *call, ug_wire *input,
                            ug_tensor part)
{
    if (!input->partial.rank) {
        input->partial = part;
        return;
    }
    ug_tensor sum = input->uses ? place(n, part) : input->gradient;
    ug_wire *a = new_wire(n, (ug_wire){.tensor = input->partial}),
            *b = new_wire(n, (ug_wire){.tensor = part});
    ug_network_apply(
        n, call->layer,
        (ug_application){
            "add", {a, b}, .phase = UG_BACKWARD, .into = new_wire(n, (ug_wire){.tensor = sum})});
    input->partial = sum;
}

static void lay_out_backward(ug_network *n)
{
    for (int at = n->n_calls - 1; at >= 0 && !n->failed; at--) {
        ug_model_call *call = &n->calls[at];
        const ug_graph *graph = call->plan->graph;
        if (UG_ANY_IN(call->c.gradients))
            add_move(n, call, UG_BACKWARD,
                     (uint32_t)call->c.gradients.words[0] << graph->n_outputs);
        UG_EACH_IN (i, call->c.gradients) {
            ug_wire *input = call->inputs[i];
            bool alone = --input->uses == 0 && !input->partial.rank;
            ug_tensor part = alone ? input->gradient : place(n, input->gradient);
            call->results[graph->n_outputs + i] = part;
            if (!alone)
                gather_gradient(n, call, input, part);
        }
    }
}

static void lay_out(ug_network *n, void (*build)(ug_network *n, const void *context),
                    const void *context)
{
    n->used = 0;
    n->all_weights = place(n, dense(n->dtype, UG_EXTENTS(1, n->elements)));
    n->all_gradients = place(n, n->all_weights);
    n->n_wires = n->n_calls = n->n_moves = n->n_weights = 0;
    n->elements = 0;
    build(n, context);
    lay_out_backward(n);
}

ug_network *ug_network_make(ug_backend *backend, ug_dtype dtype,
                            void (*build)(ug_network *n, const void *context), const void *context,
                            ug_error *error)
{
    ug_network *n = ug_allocate(sizeof *n, error);
    if (!n)
        return NULL;
    n->backend = backend;
    n->dtype = dtype;
    lay_out(n, build, context);
    size_t weights =
        UG_ROUND_UP((size_t)n->elements * ug_dtypes[dtype].bytes, (size_t)UG_ALIGNMENT);
    if (!n->failed && (n->memory = backend->allocate(backend, n->used + 2 * weights)))
        lay_out(n, build, context);
    if (n->memory && !n->failed)
        return n;
    if (n->failed)
        *error = n->error;
    else
        ug_error_set(error, UG_CANNOT_RUN, "%s has no room for the model", backend->name);
    ug_network_free(n);
    return NULL;
}

void ug_network_free(ug_network *n)
{
    if (n && n->memory)
        n->backend->release(n->backend, n->memory);
    free(n);
}

bool ug_network_run(ug_network *n, uint32_t phases, ug_arithmetic arithmetic,
                    ug_substitute *substitute, void *context, ug_error *error)
{
    for (const ug_move *move = n->moves; move < n->moves + n->n_moves; move++) {
        const ug_model_call *call = move->call;
        uint32_t results = move->results;
        if (!(move->phase & phases))
            continue;
        if (substitute && call->c.op >= 0 &&
            !substitute(context, call, move->phase, &results, error))
            return false;
        ug_problem problem = {call->plan, call->c.sizes, n->dtype == UG_FP64 ? UG_FP32 : n->dtype,
                              call->tensors, .repeats = 1};
        if (results && !n->backend->compute(n->backend, &problem,
                                            move->phase == UG_PREDICTION ? UG_AS_EXACT : arithmetic,
                                            results, call->results, error))
            return false;
    }
    return true;
}
