/* Reads a target's declarations. */
#include "fuzz/case/capabilities.h"

#include "base/text.h"
#include "oracle/graph/definition.h"
#include "oracle/graph/outline.h"

/* "*" stands for all of the names. */
static bool read_names(const char *list, const char *what, const char *const *names, int count,
                       ug_set *named, ug_error *error)
{
    char word[128];
    *named = UG_NONE;
    while (ug_next_word(&list, word, sizeof word)) {
        int index = strcmp(word, "*") == 0 ? count : ug_choose(what, word, names, count, error);
        if (index < 0)
            return false;
        *named = ug_set_or(*named, index == count ? ug_set_below(count) : ug_set_of(index));
    }
    return true;
}

static bool read_kernel(const ug_kernel *kernel, const ug_graph *graph, ug_op_capabilities *caps,
                        ug_error *error)
{
    const char *options[UG_MAX_OPTIONS + UG_MAX_DIMS], *tensors[UG_MAX_TENSORS];
    int n_options = 0;
    for (; n_options < graph->n_options; n_options++)
        options[n_options] = graph->options[n_options].name;
    for (int i = 0; i < graph->n_dims; i++) /* these are always given, and may be listed */
        if (graph->dims[i].passed)
            options[n_options++] = graph->dims[i].name;
    for (int i = 0; i < ug_graph_ports(graph); i++)
        tensors[i] = graph->tensors[i].name;
    ug_set taken, withheld;
    if (!read_names(kernel->options, "option", options, n_options, &taken, error) ||
        !read_names(kernel->clobbers, "clobbered tensor", tensors, ug_graph_ports(graph),
                    &caps->clobbers, error) ||
        !read_names(kernel->no_gradients, "input with no gradient", tensors, graph->n_inputs,
                    &withheld, error))
        return false;
    caps->options = (uint32_t)taken.words[0] & (UG_BIT(graph->n_options) - 1);
    if (graph->autocast >= 0 && caps->options && !strstr(kernel->options, "autocast"))
        caps->options &= ~UG_BIT(graph->autocast); /* "*" does not offer it */
    caps->listed = true;
    caps->strided = kernel->flags & UG_KERNEL_STRIDED;
    UG_EACH_BIT (dtype, UG_CASE_DTYPES)
        caps->dtypes |= kernel->dtypes & ug_dtypes[dtype].offer ? UG_BIT(dtype) : 0;
    caps->gradients =
        kernel->backward ? ug_set_minus(ug_set_below(graph->n_inputs), withheld) : UG_NONE;
    UG_FORMAT(caps->note, "%s", kernel->note ? kernel->note : "");
    return true;
}

static int add_op(const ug_kernel *kernel, bool *unloaded, ug_error *error)
{
    json_error_t problem;
    json_t *definition = kernel->define ? ug_definition_of(kernel->op, kernel->define, error)
                                        : json_loads(kernel->definition, 0, &problem);
    if (!definition && !kernel->define)
        ug_error_set(error, UG_BAD_INPUT, "its definition is not valid JSON: %s", problem.text);
    if (!definition) {
        ug_error_place(error, "op %s", kernel->op);
        return -1;
    }
    json_object_set_new(definition, "name", ug_json_text(kernel->op));
    /* Its definition only stands in, so any that is known is better: stored cases then still read.
     */
    *unloaded = json_is_true(json_object_get(definition, "unloaded"));
    int op = *unloaded ? ug_op_find(kernel->op, error) : -1;
    op = op < 0 ? ug_op_add(definition, error) : op;
    json_decref(definition);
    return op;
}

bool ug_capabilities_read(const ug_open_target *target, ug_capabilities *caps, ug_error *error)
{
    memset(caps, 0, ug_capabilities_size());
    caps->call_cost = target->target.call_cost;
    caps->row_cost = target->target.row_cost;
    caps->element_cost = target->target.element_cost;
    for (int i = 0; i < target->n_kernels; i++) {
        const ug_kernel *kernel = &target->kernels[i];
        bool unloaded = false;
        int op = kernel->define || kernel->definition ? add_op(kernel, &unloaded, error)
                                                      : ug_op_find(kernel->op, error);
        if (op < 0)
            return false;
        if (caps->ops[op].listed)
            return ug_fail(error, UG_CANNOT_RUN,
                           "it has two kernels for %s; put each in a target of its own",
                           kernel->op);
        caps->ops[op].kernel = i;
        caps->ops[op].unloaded = unloaded && kernel->dtypes; /* else it is only listed */
        caps->ops[op].streams =
            ug_op_graph(op)->outline && target->device.where.device_type == kDLCUDA;
        if (!read_kernel(kernel, ug_op_fullest_graph(op), &caps->ops[op], error))
            return ug_fail_at(error, "kernel %s", kernel->op);
    }
    return true;
}

ug_op_capabilities ug_capabilities_of_everything(int op)
{
    const ug_graph *graph = ug_op_fullest_graph(op);
    return (ug_op_capabilities){.listed = true,
                                .dtypes = UG_CASE_DTYPES,
                                .options = UG_BIT(graph->n_options) - 1,
                                .gradients = ug_set_below(graph->n_inputs),
                                .strided = true};
}

uint32_t ug_capabilities_layouts(const ug_op_capabilities *caps, int op, int tensor)
{
    const ug_graph *graph = ug_op_fullest_graph(op);
    uint32_t layouts =
        caps->strided ? ug_layouts_for(&graph->tensors[tensor]) : UG_BIT(UG_CONTIGUOUS);
    /* Nobody passes overlapping memory to be overwritten; but autograd does, after a sum. */
    if (UG_IN(caps->clobbers, tensor) && tensor < graph->n_inputs)
        layouts &= ~(UG_BIT(UG_REPEATED) | UG_BIT(UG_BROADCAST));
    return caps->cramped ? layouts & ~UG_BIT(UG_VAST) : layouts;
}

bool ug_capabilities_covers(const ug_capabilities *caps, const ug_case *c, char *why, size_t size)
{
    const ug_op_capabilities *op = &caps->ops[c->op];
    const ug_graph *graph = ug_op_graph(c->op);
    const char *lacking = NULL;
    for (int i = 0; i < ug_graph_ports(graph); i++)
        if (!UG_HAS(ug_capabilities_layouts(op, c->op, i), c->recipes[i].layout))
            lacking = "this layout";
    for (int i = 0; i < graph->n_options; i++)
        if (!UG_HAS(op->options, i) && c->options[i] != graph->options[i].choices[0])
            lacking = graph->options[i].name;
    if (c->order >= UG_GRAPH_REPLAY && !op->streams)
        lacking = "CUDA's graphs and streams";
    if (!UG_HAS(op->dtypes, c->dtype))
        lacking = op->dtypes ? ug_dtypes[c->dtype].name : ug_op_at(c->op)->name;
    if (lacking && why)
        ug_format(why, size, "the target does not offer %s", lacking);
    return !lacking;
}

void ug_capabilities_conform(const ug_capabilities *caps, ug_case *c)
{
    const ug_op_capabilities *op = &caps->ops[c->op];
    const ug_graph *graph = ug_op_graph(c->op);
    c->gradients = ug_set_and(c->gradients, op->gradients);
    for (int i = 0; i < ug_graph_ports(graph); i++)
        if (!UG_HAS(ug_capabilities_layouts(op, c->op, i), c->recipes[i].layout))
            c->recipes[i].layout = UG_CONTIGUOUS;
    for (int i = 0; i < graph->n_options; i++)
        if (!UG_HAS(op->options, i))
            c->options[i] = graph->options[i].choices[0];
}

double ug_capabilities_least_cost(const ug_capabilities *caps)
{
    const double own_overhead = 10e3;
    return own_overhead + caps->call_cost;
}

double ug_capabilities_usual_cost(const ug_capabilities *caps, int op)
{
    const ug_graph *graph = ug_op_graph(op);
    int64_t sizes[UG_MAX_DIMS] = {0};
    for (int i = 0; i < graph->n_dims; i++)
        sizes[i] = ug_dim_fit(&graph->dims[i], 2);
    return ug_capabilities_least_cost(caps) +
           (graph->outline ? ug_outline_nanoseconds(graph->outline, sizes) : 0);
}

double ug_capabilities_cost(const ug_capabilities *caps, const ug_case *c, const ug_plan *plan)
{
    /* Measured on one AVX2 core with the `cpu` target. */
    const double per_step = 0.7, per_element = 3, per_row = 200, per_repeated = 0.5;
    const ug_graph *graph = plan->graph;
    double elements = ug_port_elements(&graph->tensors[0], c->sizes), rows = ug_case_rows(c, graph);
    double calls = 1 + ug_order_earlier_calls(c->order) + c->garbage;
    return ug_capabilities_least_cost(caps) + per_row * rows +
           (graph->outline ? calls * ug_outline_nanoseconds(graph->outline, c->sizes) : 0) +
           c->repeats * (caps->row_cost * rows + caps->element_cost * elements) +
           (per_element + per_repeated * (c->repeats - 1)) * ug_case_elements(c, graph) +
           per_step * ug_plan_work(plan, c->sizes, ug_graph_results(graph, c->gradients));
}
