/* Keeps cases consistent, and derives their tensors. */
#include "fuzz/case/case.h"

#include "base/text.h"
#include "fuzz/case/constraint.h"
#include "oracle/graph/outline.h"

#include <string.h>

const char *const ug_pattern_names[UG_PATTERNS] = {
    "normal",   "uniform",   "whole",       "spread",     "rows",        "aligned",
    "constant", "any_class", "first_class", "last_class", "end_classes", "runs"};
const char *const ug_accent_names[UG_ACCENTS] = {
    "none",       "zeros",           "one_row",     "one_each_row", "spike_first",
    "spike_last", "spike_favourite", "mask_random", "mask_front",   "mask_back",
    "ignored",    "zero_rows",       "masked_rows", "nans",         "infinities"};
const char *const ug_layout_names[UG_LAYOUTS] = {"contiguous", "transposed", "sliced",    "stepped",
                                                 "misaligned", "repeated",   "broadcast", "vast"};

void ug_case_copy(ug_case *to, const ug_case *from)
{
    memmove(to, from, ug_case_size(from));
}

bool ug_case_equal(const ug_case *a, const ug_case *b)
{
    return ug_case_size(a) == ug_case_size(b) &&
           memcmp((const char *)a, (const char *)b, ug_case_size(a)) == 0;
}

ug_recipe ug_plain_recipe(const ug_port *port)
{
    return port->domain == UG_LABELS ? (ug_recipe){.pattern = UG_ANY_CLASS}
                                     : (ug_recipe){.pattern = UG_NORMAL,
                                                   .scale = port->scale > 0 ? port->scale : 1,
                                                   .mean = port->mean};
}

void ug_case_init(ug_case *c, int op, ug_dtype dtype)
{
    const ug_graph *graph = ug_op_graph(op);
    memset(c, 0, offsetof(ug_case, recipes));
    c->n_tensors = ug_graph_ports(graph);
    c->op = op;
    c->dtype = dtype;
    c->repeats = 1;
    c->gradients = ug_set_below(graph->n_inputs);
    for (int i = 0; i < graph->n_dims; i++)
        c->sizes[i] = 1;
    for (int i = 0; i < graph->n_options; i++)
        c->options[i] = graph->options[i].value;
    ug_case_make_plain(c);
}

void ug_case_make_plain(ug_case *c)
{
    const ug_graph *graph = ug_op_graph(c->op);
    for (int i = 0; i < ug_graph_ports(graph); i++) {
        c->recipes[i] = ug_plain_recipe(&graph->tensors[i]);
        if (UG_HAS(graph->tensors[i].quirks, UG_BY_COLUMNS))
            c->recipes[i].layout = UG_TRANSPOSED;
    }
    c->filed = UG_NONE;
    c->n_literals = 0;
}

void ug_case_make_values_plain(ug_case *c, int tensor)
{
    uint8_t layout = c->recipes[tensor].layout;
    c->recipes[tensor] = ug_plain_recipe(&ug_op_graph(c->op)->tensors[tensor]);
    c->recipes[tensor].layout = layout;
}

void ug_case_of_example(ug_case *c, int op, int example)
{
    const ug_graph *graph = ug_op_graph(op);
    const ug_example *given = &graph->outline->examples[example - 1];
    ug_case_init(c, op, given->dtype);
    memcpy(c->sizes, given->sizes, sizeof c->sizes);
    memcpy(c->options, given->options, sizeof c->options);
    for (int i = 0; i < graph->n_inputs; i++) {
        c->recipes[i].example = (uint8_t)example;
        c->recipes[i].layout = UG_CONTIGUOUS;
    }
}

int ug_case_example(const ug_case *c, const ug_graph *graph)
{
    ug_set inputs = ug_set_and(ug_case_tensors(c, graph), ug_set_below(graph->n_inputs));
    int example = UG_ANY_IN(inputs) ? c->recipes[UG_FIRST(inputs)].example : 0;
    if (!example)
        return 0;
    const ug_example *given = &graph->outline->examples[example - 1];
    bool same = c->dtype == given->dtype && c->repeats == 1 && !c->garbage && !c->order;
    for (int i = 0; i < graph->n_dims; i++)
        same &= c->sizes[i] == given->sizes[i];
    for (int i = 0; i < graph->n_options; i++)
        same &= c->options[i] == given->options[i];
    UG_EACH_IN (i, inputs)
        same &= c->recipes[i].example == example && c->recipes[i].layout == UG_CONTIGUOUS;
    return same ? example : 0;
}

ug_dims ug_case_example_dims(const ug_case *c)
{
    const ug_graph *graph = ug_op_graph(c->op);
    ug_dims dims = 0;
    for (int i = 0; i < graph->n_inputs; i++)
        dims |= c->recipes[i].example ? graph->tensors[i].dims : 0;
    return dims;
}

bool ug_example_fits(const ug_case *c, const ug_graph *graph, int tensor, int example)
{
    const ug_port *port = &graph->tensors[tensor];
    if (!graph->outline || example > graph->outline->n_examples || tensor >= graph->n_inputs)
        return false;
    const ug_example *given = &graph->outline->examples[example - 1];
    bool fits = ug_port_classes(port, c->sizes) == ug_port_classes(port, given->sizes) &&
                (port->option < 0 || given->options[port->option] != 0) &&
                !ug_layout_overlaps(c->recipes[tensor].layout);
    UG_EACH_BIT (dim, port->dims)
        fits &= c->sizes[dim] == given->sizes[dim];
    return fits;
}

static bool is_table(const ug_port *port)
{
    return port->domain == UG_COSINES || port->domain == UG_SINES;
}

/* Of a kind of op that has rows which are all 0, runs of labels and the like in real use. */
static bool is_structured(const ug_port *port)
{
    return port->quirks || port->constraint || (port->dtype && ug_dtypes[port->dtype].bytes == 1);
}

uint32_t ug_patterns_for(const ug_port *port)
{
    uint32_t numbers = UG_BIT(UG_ANY_CLASS) - 1;
    if (port->domain == UG_LABELS)
        return (UG_BIT(is_structured(port) ? UG_PATTERNS : UG_RUNS) - 1) & ~numbers;
    return is_table(port) ? UG_BIT(UG_NORMAL) : numbers;
}

static uint32_t bit_if(bool condition, int bit)
{
    return condition ? UG_BIT(bit) : 0;
}

uint32_t ug_accents_for(const ug_port *port)
{
    uint32_t accents = UG_BIT(UG_NO_ACCENT);
    if (port->domain == UG_LABELS) {
        bool has_zero = is_structured(port) && !port->constraint && port->first <= 0 &&
                        port->first + port->fixed_classes > 0;
        return accents | bit_if(port->can_ignore && port->constraint < UG_SORTED, UG_IGNORED) |
               bit_if(has_zero || UG_HAS(port->quirks, UG_MAY_BE_EMPTY), UG_ZEROS) |
               bit_if(has_zero && port->rank, UG_ZERO_ROWS);
    }
    bool logits = port->domain == UG_LOGITS, any = port->domain == UG_ANY && port->rank;
    if (logits || port->domain == UG_PROBABILITIES)
        accents = UG_BIT(UG_IGNORED) - 1;
    else if (any)
        accents = UG_BIT(UG_MASK_RANDOM) - 1;
    return accents | bit_if(is_structured(port) && (any || logits), UG_ZERO_ROWS) |
           bit_if(is_structured(port) && logits, UG_MASKED_ROWS) |
           bit_if(UG_HAS(port->quirks, UG_MAY_BE_NAN), UG_NANS) |
           bit_if(UG_HAS(port->quirks, UG_MAY_BE_INFINITE), UG_INFINITIES);
}

uint32_t ug_layouts_for(const ug_port *port)
{
    uint32_t layouts = (UG_BIT(UG_VAST) - 1) | bit_if(UG_HAS(port->quirks, UG_OF_OUTLINE), UG_VAST);
    if (port->rank == 0)
        return UG_BIT(UG_CONTIGUOUS);
    if (port->rank == 1)
        layouts &= ~(UG_BIT(UG_TRANSPOSED) | UG_BIT(UG_SLICED) | UG_BIT(UG_REPEATED));
    if (port->domain == UG_PROBABILITIES)
        layouts &= ~UG_BIT(UG_BROADCAST);
    if (port->constraint >= UG_DISTINCT)
        layouts &= ~(UG_BIT(UG_REPEATED) | UG_BIT(UG_BROADCAST));
    return layouts;
}

int ug_vast_axis(const ug_tensor *tensor)
{
    int axis = 0;
    while (axis < tensor->rank - 1 && tensor->shape[axis] == 1)
        axis++;
    return axis;
}

int64_t ug_vast_stride(const ug_tensor *tensor)
{
    enum { ALIGNMENT = 256 };
    int64_t steps = UG_MAX(tensor->shape[ug_vast_axis(tensor)] - 1, 1);
    return UG_ROUND_UP((INT64_C(1) << 31) / steps + 1, ALIGNMENT);
}

int64_t ug_apply_layout(ug_tensor *tensor, ug_layout layout)
{
    enum { MARGIN = 8 }; /* keeps a slice's start as aligned as its rows are */
    int last = tensor->rank - 1, order[UG_MAX_RANK];
    for (int axis = 0; axis <= last; axis++)
        order[axis] = axis;
    if (layout == UG_TRANSPOSED && last > 0) {
        int inner = last >= 3 ? last - 1 : last;
        order[inner] = inner - 1;
        order[inner - 1] = inner;
    }
    int64_t stride = layout == UG_BROADCAST ? 0 : layout == UG_STEPPED ? 2 : 1;
    for (int place = last; place >= 0; place--) {
        int axis = order[place];
        stride += layout == UG_VAST && axis == ug_vast_axis(tensor) ? 2 * MARGIN : 0;
        tensor->strides[axis] = layout == UG_REPEATED && axis == 0 ? 0 : stride;
        stride *= tensor->shape[axis] + (layout == UG_SLICED && axis == last ? 2 * MARGIN : 0);
    }
    return layout == UG_SLICED ? MARGIN : layout == UG_MISALIGNED;
}

static void settle_recipe(ug_recipe *recipe, const ug_port *port)
{
    ug_recipe plain = ug_plain_recipe(port);
    if (!UG_HAS(ug_layouts_for(port), recipe->layout))
        recipe->layout = UG_CONTIGUOUS;
    if (recipe->n_literals || recipe->example || is_table(port) ||
        !UG_HAS(ug_patterns_for(port), recipe->pattern)) {
        plain.layout = recipe->layout;
        plain.first_literal = recipe->first_literal;
        plain.n_literals = recipe->n_literals;
        plain.example = recipe->n_literals ? 0 : recipe->example;
        *recipe = plain;
    }
    if (!UG_HAS(ug_accents_for(port), recipe->accent))
        recipe->accent = UG_NO_ACCENT;
    if (recipe->accent == UG_NO_ACCENT || recipe->accent == UG_ONE_ROW ||
        recipe->accent == UG_ONE_EACH_ROW)
        recipe->amount = 0;
    if (recipe->pattern >= UG_CONSTANT_VALUE)
        recipe->scale = 0;
    if (port->domain == UG_LABELS)
        recipe->mean = 0;
}

/* Literal values hold only while the sizes and options are those that they were written for. */
static bool literal_fits(const ug_case *c, const ug_port *port, const ug_recipe *recipe)
{
    if (port->open || recipe->n_literals != ug_port_elements(port, c->sizes))
        return port->open;
    ug_error ignored;
    ug_tensor values = ug_case_tensor(c, port);
    values.dtype = UG_FP32;
    values.data = ug_case_literals(c) + recipe->first_literal;
    return ug_values_allowed(port, c->sizes, &values, &ignored);
}

static void settle_literals(ug_case *c, const ug_graph *graph)
{
    float kept[UG_MAX_LITERALS];
    int count = 0;
    for (int i = 0; i < ug_graph_ports(graph); i++) {
        ug_recipe *recipe = &c->recipes[i];
        if (!literal_fits(c, &graph->tensors[i], recipe))
            recipe->n_literals = 0;
        memcpy(kept + count, ug_case_literals(c) + recipe->first_literal,
               recipe->n_literals * sizeof *kept);
        recipe->first_literal = recipe->n_literals ? count : 0;
        count += recipe->n_literals;
    }
    memcpy(ug_case_literals(c), kept, count * sizeof *kept);
    c->n_literals = count;
}

/* One tensor at most, since a device needs the whole stretch; and a small one. */
static void settle_vast(ug_case *c, const ug_graph *graph)
{
    enum { MOST_ELEMENTS = 1 << 20, MOST_SLABS = 1 << 10 };
    bool taken = c->order >= UG_GRAPH_REPLAY;
    for (int i = 0; graph->outline && i < graph->n_inputs; i++) {
        if (c->recipes[i].layout != UG_VAST)
            continue;
        double elements = ug_port_elements(&graph->tensors[i], c->sizes);
        bool suits = !taken && elements > 1 && elements <= MOST_ELEMENTS;
        if (suits) {
            ug_tensor tensor = ug_case_tensor(c, &graph->tensors[i]);
            taken = suits = tensor.shape[ug_vast_axis(&tensor)] <= MOST_SLABS;
        }
        c->recipes[i].layout = suits ? UG_VAST : UG_CONTIGUOUS;
    }
}

const ug_plan *ug_case_settle(ug_case *c, ug_error *error)
{
    int autocast = ug_op_graph(c->op)->autocast;
    if (autocast >= 0 && c->dtype == UG_FP32)
        c->options[autocast] = 0;
    const ug_plan *plan = ug_op_plan(c->op, c->options, error);
    if (!plan)
        return NULL;
    const ug_graph *graph = plan->graph;
    for (int i = 0; i < graph->n_dims; i++)
        c->sizes[i] = ug_dim_fit(&graph->dims[i], c->sizes[i]);
    ug_make_room(graph, c->sizes);
    /* Those orders call again on the same tensors, whose history autograd would keep. */
    c->gradients =
        c->order >= UG_GRAPH_REPLAY ? UG_NONE : ug_set_and(c->gradients, graph->differentiable);
    ug_set given = ug_case_tensors(c, graph);
    c->filed = ug_set_and(c->filed, given);
    c->repeats = graph->repeatable < 0 ? 1 : UG_MAX(c->repeats, 1);
    c->garbage &= graph->outline && c->repeats == 1;
    c->tuned_kernel = c->configuration ? c->tuned_kernel : 0;
    c->order = c->repeats > 1 ? UG_ALONE : c->order;
    for (int i = 0; i < ug_graph_ports(graph); i++) {
        if (c->repeats > 1)
            c->recipes[i].layout = UG_CONTIGUOUS;
        if (c->recipes[i].example && !ug_example_fits(c, graph, i, c->recipes[i].example))
            c->recipes[i].example = 0;
        if (UG_IN(given, i))
            settle_recipe(&c->recipes[i], &graph->tensors[i]);
        else
            c->recipes[i] = ug_plain_recipe(&graph->tensors[i]);
    }
    settle_vast(c, graph);
    if (c->n_literals)
        settle_literals(c, graph);
    return plan;
}

int64_t ug_case_least_size(const ug_case *c, const ug_graph *graph, int dim)
{
    int64_t sizes[UG_MAX_DIMS];
    memcpy(sizes, c->sizes, sizeof sizes);
    sizes[dim] = ug_dim_fit(&graph->dims[dim], 1);
    ug_make_room(graph, sizes);
    return sizes[dim];
}

const ug_plan *ug_case_plan(const ug_case *c)
{
    ug_error ignored;
    return ug_op_plan(c->op, c->options, &ignored);
}

void ug_case_settings(const ug_case *c, const ug_graph *graph, ug_settings *settings)
{
    static const ug_setting_kind kinds[UG_OPTION_KINDS] = {[UG_OPTION_INTEGER] = UG_SETTING_INTEGER,
                                                           [UG_OPTION_WORD] = UG_SETTING_WORD,
                                                           [UG_OPTION_FLAG] = UG_SETTING_FLAG};
    settings->count = 0;
    for (int i = 0; i < graph->n_options; i++) {
        const ug_option_info *option = &graph->options[i];
        double value = c->options[i];
        bool off = option->kind == UG_OPTION_NUMBER_OR_OFF && value == 0,
             word = option->kind == UG_OPTION_WORD;
        if (option->kind != UG_OPTION_TENSOR)
            settings->items[settings->count++] =
                (ug_setting){option->name, off ? UG_SETTING_OFF : kinds[option->kind],
                             word ? 0 : value, word ? option->words[(int)value] : NULL};
    }
    for (int i = 0; i < graph->n_dims; i++)
        if (graph->dims[i].passed)
            settings->items[settings->count++] =
                (ug_setting){graph->dims[i].name, UG_SETTING_INTEGER, (double)c->sizes[i], NULL};
}

bool ug_case_set_literal(ug_case *c, int tensor, const float *values, int count)
{
    if (c->n_literals + count > UG_MAX_LITERALS)
        return false;
    memcpy(ug_case_literals(c) + c->n_literals, values, count * sizeof *values);
    c->recipes[tensor].first_literal = (uint16_t)c->n_literals;
    c->recipes[tensor].n_literals = (uint16_t)count;
    c->n_literals += count;
    return true;
}

void ug_case_use_file(ug_case *c, ug_set tensors, const char *path)
{
    c->n_literals = 0;
    for (int i = 0; i < c->n_tensors; i++)
        c->recipes[i].first_literal = c->recipes[i].n_literals = 0;
    c->filed = tensors;
    char padded[UG_MAX_LITERALS * sizeof(float)] = {0};
    UG_FORMAT(padded, "%s", path);
    memcpy(ug_case_literals(c), padded, sizeof padded);
}

int64_t ug_case_repeats(const ug_case *c, const ug_graph *graph, ug_dims dims)
{
    return ug_graph_repeats(graph, dims) ? c->repeats : 1;
}

double ug_case_period(const ug_case *c, const ug_graph *graph)
{
    if (graph->outline)
        return ug_outline_period(graph, c->sizes);
    double longest = 0;
    for (const ug_node_info *node = graph->nodes; node < graph->nodes + graph->n_nodes; node++)
        if ((node->primitive == UG_INPUT || node->primitive == UG_DOT) &&
            ug_graph_repeats(graph, node->dims))
            longest = UG_MAX(longest, ug_dims_elements(node->dims, c->sizes));
    return longest;
}

bool ug_case_is_huge(const ug_case *c, const ug_graph *graph)
{
    return c->repeats > 1 && c->repeats * ug_case_period(c, graph) > 0x1p31;
}

ug_problem ug_case_problem(const ug_case *c, const ug_plan *plan, const ug_tensor *tensors)
{
    return (ug_problem){plan, c->sizes, c->dtype, tensors, .repeats = c->repeats};
}

ug_set ug_case_tensors(const ug_case *c, const ug_graph *graph)
{
    ug_set given = UG_NONE;
    int count = UG_ANY_IN(c->gradients) ? ug_graph_ports(graph) : graph->n_inputs;
    for (int i = 0; i < count; i++)
        ug_set_put(&given, i, graph->tensors[i].node >= 0);
    return given;
}

ug_tensor ug_case_tensor(const ug_case *c, const ug_port *port)
{
    return ug_port_tensor(port, c->sizes, c->dtype);
}

double ug_case_rows(const ug_case *c, const ug_graph *graph)
{
    const ug_port *first = &graph->tensors[0];
    return first->rank ? ug_port_elements(first, c->sizes) /
                             (double)ug_port_size(first, c->sizes, first->rank - 1)
                       : 1;
}

double ug_case_elements(const ug_case *c, const ug_graph *graph)
{
    double elements = 0;
    UG_EACH_IN (i, ug_case_tensors(c, graph))
        elements += ug_port_elements(&graph->tensors[i], c->sizes);
    UG_EACH_IN (r, ug_graph_results(graph, c->gradients))
        elements += ug_port_elements(&graph->results[r], c->sizes);
    return elements;
}

double ug_case_memory(const ug_case *c, const ug_plan *plan)
{
    /* A tensor is held plain, laid out (at twice its size, if stepped), and in the kernel's copy.
     */
    const double copies = c->order == UG_AFTER_LARGER ? 12 : 4;
    return copies * ug_dtypes[c->dtype].bytes * ug_case_elements(c, plan->graph) +
           (plan->graph->outline ? ug_outline_bytes(plan->graph->outline, c->sizes) : 0) +
           ug_plan_memory(plan, c->sizes, ug_graph_results(plan->graph, c->gradients));
}
