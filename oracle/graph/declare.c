/* Declares an op's signature: its dimensions, tensors and options. */
#include "oracle/graph/declare.h"

#include "base/text.h"
#include "oracle/graph/builder.h"
#include "oracle/graph/codes.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

/* Names reach Python keywords, C strings, file names and space-separated lists. */
bool ug_is_name_within(const char *name, size_t size)
{
    bool plain = *name && strlen(name) < size && !isdigit((unsigned char)*name);
    for (const char *c = name; *c; c++)
        plain = plain && (isalnum((unsigned char)*c) || *c == '_');
    return plain;
}

bool ug_is_name(const char *name)
{
    return ug_is_name_within(name, UG_NAME_SIZE);
}

static void set_name(ug_graph *g, char *to, const char *name)
{
    if (!ug_is_name(name))
        ug_graph_complain(g, "\"%.40s\" is not a name of up to %d letters, digits and underscores",
                          name, UG_NAME_SIZE - 1);
    ug_format(to, UG_NAME_SIZE, "%s", name);
}

static bool has_room(ug_graph *g, int count, int limit, const char *what)
{
    if (count >= limit)
        ug_graph_complain(g, "an op has at most %d %s", limit, what);
    return count < limit;
}

ug_dim ug_declare_dim(ug_graph *g, const char *name, ug_dim_info info)
{
    if (!has_room(g, g->n_dims, UG_MAX_DIMS, "dimensions"))
        return (ug_dim){0};
    set_name(g, info.name, name);
    for (int i = 0; i < g->n_dims; i++)
        if (strcasecmp(g->dims[i].name, name) == 0)
            ug_graph_complain(g, "dimension %s is declared twice", name);
    info.multiple = 1;
    bool scaled =
        info.kind == UG_DIM_TIMES || info.kind == UG_DIM_PART || info.kind == UG_DIM_FIXED;
    if (info.kind >= UG_DIM_ONE_OR && info.kind != UG_DIM_FIXED &&
        UG_MAX(info.a, info.b) >= g->n_dims)
        ug_graph_complain(g, "dimension %s follows from one that is not declared yet", name);
    else if (scaled && (info.factor < 1 || info.factor > 1024))
        ug_graph_complain(g, "dimension %s needs a factor from 1 to 1024", name);
    else if (info.kind == UG_DIM_PART && g->dims[info.a].kind > UG_DIM_COUNT)
        ug_graph_complain(g, "dimension %s is part of one that a case does not choose", name);
    else if (info.kind == UG_DIM_PART && g->dims[info.a].multiple % info.factor != 0)
        g->dims[info.a].multiple = UG_MIN(g->dims[info.a].multiple * info.factor, 1 << 20);
    g->dims[g->n_dims] = info;
    return (ug_dim){g->n_dims++};
}

ug_dim ug_dim_batch(ug_graph *g, const char *name)
{
    return ug_declare_dim(g, name, (ug_dim_info){.kind = UG_DIM_BATCH});
}

ug_dim ug_dim_feature(ug_graph *g, const char *name)
{
    return ug_declare_dim(g, name, (ug_dim_info){.kind = UG_DIM_FEATURE});
}

ug_dim ug_dim_head(ug_graph *g, const char *name)
{
    return ug_declare_dim(g, name, (ug_dim_info){.kind = UG_DIM_HEAD});
}

ug_dim ug_dim_count(ug_graph *g, const char *name)
{
    return ug_declare_dim(g, name, (ug_dim_info){.kind = UG_DIM_COUNT});
}

ug_dim ug_dim_one_or(ug_graph *g, const char *name, ug_dim full)
{
    return ug_declare_dim(g, name, (ug_dim_info){.kind = UG_DIM_ONE_OR, .a = full.index});
}

ug_dim ug_dim_times(ug_graph *g, const char *name, ug_dim a, int factor)
{
    return ug_declare_dim(g, name,
                          (ug_dim_info){.kind = UG_DIM_TIMES, .a = a.index, .factor = factor});
}

ug_dim ug_dim_part(ug_graph *g, const char *name, ug_dim whole, int parts)
{
    return ug_declare_dim(g, name,
                          (ug_dim_info){.kind = UG_DIM_PART, .a = whole.index, .factor = parts});
}

ug_dim ug_dim_product(ug_graph *g, const char *name, ug_dim a, ug_dim b)
{
    return ug_declare_dim(g, name,
                          (ug_dim_info){.kind = UG_DIM_PRODUCT, .a = a.index, .b = b.index});
}

ug_dim ug_dim_sum(ug_graph *g, const char *name, ug_dim a, ug_dim b)
{
    return ug_declare_dim(g, name, (ug_dim_info){.kind = UG_DIM_SUM, .a = a.index, .b = b.index});
}

ug_dim ug_dim_fixed(ug_graph *g, const char *name, int size)
{
    return ug_declare_dim(g, name, (ug_dim_info){.kind = UG_DIM_FIXED, .factor = size});
}

ug_dim ug_dim_passed(ug_graph *g, ug_dim dim)
{
    g->dims[dim.index].passed = true;
    return dim;
}

double ug_declare_option(ug_graph *g, const char *name, ug_option_kind kind, ug_choices choices)
{
    if (!has_room(g, g->n_options, UG_MAX_OPTIONS, "options"))
        return 0;
    if (ug_graph_find_option(g, name) >= 0)
        ug_graph_complain(g, "option %s is declared twice", name);
    ug_option_info *option = &g->options[g->n_options];
    set_name(g, option->name, name);
    option->kind = kind;
    option->n_choices = choices.count;
    memcpy(option->choices, choices.values, sizeof option->choices);
    option->value = g->wanted_options ? g->wanted_options[g->n_options] : choices.values[0];
    g->n_options++;
    return option->value;
}

ug_node ug_option(ug_graph *g, const char *name, ug_choices choices)
{
    return ug_number(g, ug_declare_option(g, name, UG_OPTION_NUMBER, choices));
}

ug_node ug_option_or_off(ug_graph *g, const char *name, ug_choices choices)
{
    return ug_number(g, ug_declare_option(g, name, UG_OPTION_NUMBER_OR_OFF, choices));
}

ug_node ug_option_integer(ug_graph *g, const char *name, ug_choices choices)
{
    return ug_integer(g, ug_declare_option(g, name, UG_OPTION_INTEGER, choices));
}

bool ug_option_flag(ug_graph *g, const char *name)
{
    return ug_declare_option(g, name, UG_OPTION_FLAG, UG_CHOICES(0, 1)) != 0;
}

void ug_declare_autocast(ug_graph *g)
{
    bool has_parameter = false;
    for (int i = 0; i < g->n_inputs; i++)
        has_parameter |= g->tensors[i].storage == UG_PARAMETER;
    g->autocast = has_parameter ? g->n_options : -1;
    if (!has_parameter || !ug_option_flag(g, "autocast"))
        return;
    for (int i = 0; i < g->n_inputs; i++)
        if (g->tensors[i].storage == UG_PARAMETER) {
            g->tensors[i].storage = UG_FLOAT32;
            g->tensors[i].dtype = UG_FP32;
        }
    for (int i = 0; i < g->n_outputs; i++)
        if (g->results[i].storage == UG_ACTIVATION)
            g->results[i].storage = UG_PROMOTED;
}

int ug_option_word(ug_graph *g, const char *name, ug_words words)
{
    ug_choices indices = {.count = words.count};
    for (int i = 0; i < words.count; i++)
        indices.values[i] = i;
    int chosen = (int)ug_declare_option(g, name, UG_OPTION_WORD, indices);
    for (int i = 0; i < words.count; i++)
        UG_FORMAT(g->options[g->n_options - 1].words[i], "%s", words.words[i]);
    return chosen;
}

static bool reserve_port(ug_graph *g)
{
    if (!has_room(g, ug_graph_ports(g), UG_MAX_TENSORS, "inputs and outputs"))
        return false;
    if (ug_graph_ports(g) < g->room)
        return true;
    int room = UG_MAX(2 * g->room, 8);
    for (int side = 0; side < 2; side++) {
        ug_port **ports = side ? &g->results : &g->tensors,
                *grown = realloc(*ports, room * sizeof *grown);
        if (!grown) {
            ug_graph_complain(g, "out of memory");
            return false;
        }
        memset(grown + g->room, 0, (room - g->room) * sizeof *grown);
        *ports = grown;
    }
    g->room = room;
    return true;
}

static ug_axes axes_of(ug_shape shape)
{
    ug_axes axes = {.rank = shape.rank};
    memcpy(axes.dims, shape.axes, sizeof shape.axes);
    return axes;
}

static ug_port make_port(ug_graph *g, const char *name, ug_axes shape, ug_storage storage)
{
    if ((unsigned)storage >= UG_STORAGES) {
        ug_graph_complain(g, "%.40s has a storage that this release does not know", name);
        storage = UG_ACTIVATION;
    }
    ug_port port = {.rank = shape.rank,
                    .storage = storage,
                    .dtype = ug_storages[storage].dtype,
                    .node = -1,
                    .option = -1};
    set_name(g, port.name, name);
    if (strncmp(name, "grad_", 5) == 0)
        ug_graph_complain(g, "%s has the name of a gradient", name);
    for (int axis = 0; axis < shape.rank; axis++) {
        if (UG_HAS(port.dims, shape.dims[axis].index))
            ug_graph_complain(g, "%s has one dimension twice; ug_dim_times() makes a twin", name);
        port.axes[axis] = (uint8_t)shape.dims[axis].index;
        port.dims |= UG_BIT(shape.dims[axis].index);
    }
    for (int i = 0; i < ug_graph_ports(g); i++)
        if (strcmp(g->tensors[i].name, name) == 0 || strcmp(g->results[i].name, name) == 0)
            ug_graph_complain(g, "two tensors are named %s", name);
    return port;
}

/* Integers take all their dtype's values. Plain fp8 codes fill their range, as a quantiser's do,
 * and plain scales bring them back to about 1. */
static void choose_values(ug_graph *g, ug_port *port)
{
    const float usual_code = 64;
    const ug_storage_info *info = &ug_storages[port->storage];
    if (port->storage == UG_SCALES)
        port->scale = 1 / usual_code;
    if (!ug_storage_is_codes(port->storage))
        return;
    port->differentiable = false;
    if (info->precision == UG_EXACT) {
        bool packed = ug_storage_is_packed(port->storage);
        port->domain = UG_LABELS;
        port->first = packed ? 0 : (int64_t)info->least;
        port->fixed_classes = packed ? 256 : (int64_t)(info->most - info->least) + 1;
    } else if (port->domain != UG_ANY && port->domain != UG_POSITIVE) {
        ug_graph_complain(g, "%s is of 8-bit floats, whose domain is any or positive", port->name);
    } else if (info->least > 0) {
        port->domain = UG_POSITIVE;
    } else if (port->domain == UG_ANY) {
        port->scale = usual_code;
    }
}

ug_node ug_declare_input(ug_graph *g, const char *name, ug_axes shape, ug_traits traits)
{
    if (!reserve_port(g))
        return ug_integer(g, 0);
    bool labels = traits.domain == UG_LABELS && !ug_storage_is_codes(traits.storage);
    ug_port port = make_port(g, name, shape, labels ? UG_INTEGERS : traits.storage);
    port.domain = traits.domain;
    port.differentiable = !traits.no_gradient && port.storage != UG_INTEGERS;
    choose_values(g, &port);
    if (traits.optional)
        port.option = g->n_options;
    bool present =
        !traits.optional || ug_declare_option(g, name, UG_OPTION_TENSOR, UG_CHOICES(0, 1)) != 0;
    int index = g->n_inputs++;
    g->tensors[index] = port;
    if (present)
        g->tensors[index].node =
            ug_apply(g, (ug_node_info){.primitive = UG_INPUT, .number = index}).index;
    return (ug_node){g, g->tensors[index].node};
}

ug_node ug_input_with(ug_graph *g, const char *name, ug_shape shape, ug_traits traits)
{
    return ug_declare_input(g, name, axes_of(shape), traits);
}

ug_node ug_input(ug_graph *g, const char *name, ug_shape shape)
{
    return ug_input_with(g, name, shape, (ug_traits){0});
}

ug_node ug_parameter(ug_graph *g, const char *name, ug_shape shape)
{
    return ug_input_with(g, name, shape, (ug_traits){.storage = UG_PARAMETER});
}

ug_node ug_declare_labels(ug_graph *g, const char *name, ug_axes shape, ug_dim classes,
                          ug_node ignored)
{
    ug_node labels = ug_declare_input(g, name, shape, (ug_traits){.domain = UG_LABELS});
    if (g->problem[0])
        return labels;
    ug_port *port = &g->tensors[g->n_inputs - 1];
    port->classes = classes.index;
    port->can_ignore = ug_present(ignored);
    port->ignored = port->can_ignore ? ug_value(ignored) : 0;
    return labels;
}

ug_node ug_labels(ug_graph *g, const char *name, ug_shape shape, ug_dim classes, ug_node ignored)
{
    return ug_declare_labels(g, name, axes_of(shape), classes, ignored);
}

ug_node ug_declare_indices(ug_graph *g, const char *name, ug_axes shape, ug_dim classes,
                           ug_constraint constraint, bool may_be_empty)
{
    ug_node indices = ug_declare_input(g, name, shape, (ug_traits){.storage = UG_CODES_INT32});
    if (g->problem[0])
        return indices;
    ug_port *port = &g->tensors[g->n_inputs - 1];
    port->classes = classes.index;
    port->first = port->fixed_classes = 0;
    port->constraint = constraint;
    port->quirks = may_be_empty && constraint >= UG_OFFSETS ? UG_BIT(UG_MAY_BE_EMPTY) : 0;
    return indices;
}

ug_node ug_input_indices(ug_graph *g, const char *name, ug_shape shape, ug_dim into, bool distinct)
{
    return ug_declare_indices(g, name, axes_of(shape), into,
                              distinct ? UG_DISTINCT : UG_UNCONSTRAINED, false);
}

ug_node ug_input_lengths(ug_graph *g, const char *name, ug_shape shape, ug_dim longest,
                         bool may_be_empty)
{
    return ug_declare_indices(g, name, axes_of(shape), longest, UG_LENGTHS, may_be_empty);
}

ug_node ug_input_offsets(ug_graph *g, const char *name, ug_shape shape, ug_dim into,
                         bool may_be_empty)
{
    return ug_declare_indices(g, name, axes_of(shape), into, UG_OFFSETS, may_be_empty);
}

bool ug_present(ug_node input)
{
    return input.index >= 0;
}

void ug_declare_output(ug_graph *g, const char *name, ug_node value, ug_axes shape,
                       ug_storage storage)
{
    if (!reserve_port(g))
        return;
    ug_port port = make_port(g, name, shape, storage);
    port.node = value.index;
    if (!ug_present(value) || g->nodes[value.index].dims != port.dims)
        ug_graph_complain(g, "output %s does not have the dimensions of its shape", name);
    else if (ug_storage_is_packed(port.storage) && g->nodes[value.index].primitive != UG_PACK)
        ug_graph_complain(g, "output %s is packed, so it must be made by ug_pack()", name);
    else if (ug_storage_is_codes(port.storage))
        port.node = ug_before_rounding(value, port.storage).index;
    g->results[g->n_outputs++] = port;
}

void ug_output_with(ug_graph *g, const char *name, ug_node value, ug_shape shape,
                    ug_storage storage)
{
    ug_declare_output(g, name, value, axes_of(shape), storage);
}

static ug_axes declared_order(ug_node value)
{
    ug_axes shape = {0};
    UG_EACH_BIT (dim, ug_present(value) ? value.graph->nodes[value.index].dims : 0)
        if (shape.rank < UG_MAX_RANK)
            shape.dims[shape.rank++].index = dim;
    return shape;
}

void ug_output(ug_graph *g, const char *name, ug_node value)
{
    ug_declare_output(g, name, value, declared_order(value), UG_ACTIVATION);
}

void ug_output_loss(ug_graph *g, const char *name, ug_node value)
{
    ug_declare_output(g, name, value, declared_order(value), UG_LOSS);
}
