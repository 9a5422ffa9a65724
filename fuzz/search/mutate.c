/* The generator's whole knowledge of where kernels break: at the edges of powers of two, at real
 * models' sizes, at extremes of magnitude, and in every combination of options and layouts. */
#include "fuzz/search/mutate.h"

#include "base/narrow.h"

#include <math.h>

enum { LARGEST_SIZE = 1 << 19 };

/* Products of several such values stay well inside float32's range. */
static const float least_scale = 0x1p-20F, largest_value = 0x1p13F;

static int64_t near_power_of_two(ug_random *random, int most)
{
    int64_t power = INT64_C(1) << (1 + ug_random_below(random, most));
    return power + ug_random_below(random, 3) - 1;
}

static int64_t any_magnitude(ug_random *random, int most)
{
    int64_t power = INT64_C(1) << ug_random_below(random, most);
    return power + ug_random_below(random, power);
}

static int64_t next_prime(int64_t n)
{
    for (n = UG_MAX(n, 2);; n++) {
        int64_t divisor = 2;
        while (divisor * divisor <= n && n % divisor)
            divisor++;
        if (divisor * divisor > n)
            return n;
    }
}

static int64_t draw_for_kind(ug_dim_kind kind, ug_random *random)
{
    static const int64_t model_sizes[] = {80,   96,    320,   768,   896,   1376,   3584,   4096,
                                          5120, 11008, 14336, 32000, 50257, 128256, 151936, 262144};
    static const int64_t head_sizes[] = {32, 64, 80, 96, 128, 192, 256, 512};
    int64_t roll = ug_random_below(random, 100);
    switch (kind) {
    case UG_DIM_ONE_OR:
        return 1 + roll % 2;
    case UG_DIM_COUNT:
        return 1 + ug_random_below(random, roll < 85 ? 4 : 33);
    case UG_DIM_HEAD:
        if (roll < 65)
            return roll < 35 ? 1 + ug_random_below(random, 17) : near_power_of_two(random, 9);
        return roll < 80 ? any_magnitude(random, 9) : UG_RANDOM_PICK(random, head_sizes);
    case UG_DIM_BATCH:
        if (roll < 70)
            return 1 + ug_random_below(random, roll < 50 ? 4 : 20);
        return roll < 85 ? near_power_of_two(random, 17) : any_magnitude(random, 17);
    default:
        if (roll < 30)
            return 1 + ug_random_below(random, 17);
        if (roll < 60)
            return near_power_of_two(random, 17);
        if (roll < 70)
            return 8 * any_magnitude(random, 10);
        if (roll < 90)
            return roll < 80 ? any_magnitude(random, 17) : next_prime(any_magnitude(random, 14));
        return UG_RANDOM_PICK(random, model_sizes);
    }
}

static int64_t draw_size(const ug_dim_info *dim, ug_random *random)
{
    if (dim->n_sizes)
        return dim->sizes[ug_random_below(random, dim->n_sizes)];
    if (dim->usual && ug_random_chance(random, 0.15))
        return dim->usual;
    int64_t size = draw_for_kind(dim->kind, random);
    /* Settling takes one that is still outside its bounds to the edge. */
    for (int tries = 0; tries < 3 && (size < dim->least || (dim->most && size > dim->most));
         tries++)
        size = size < dim->least ? size + dim->least - 1 : draw_for_kind(dim->kind, random);
    return size;
}

static void draw_scale(ug_recipe *recipe, const ug_port *port, ug_random *random)
{
    static const float scales[] = {1,     1,     1, 1,  1,  1,   0.25F, 0.02F,
                                   1e-3F, 1e-5F, 3, 10, 40, 300, 1024};
    static const float moderate[] = {1, 1, 0.1F, 10};
    static const float loss_scales[] = {1, 1, 0.02F, 128, 1024, 4096};
    if (port->storage == UG_LOSS) /* fp16 training always has one */
        recipe->scale = UG_RANDOM_PICK(random, loss_scales);
    else if (port->domain == UG_POSITIVE && !ug_dtype_is_fp8(port->dtype))
        recipe->scale = UG_RANDOM_PICK(random, moderate);
    else
        recipe->scale = UG_RANDOM_PICK(random, scales);
    recipe->scale *= port->scale > 0 ? port->scale : 1;
}

static void draw_mean(ug_recipe *recipe, const ug_port *port, ug_random *random)
{
    static const float means[] = {1, 1, 0.37F, 3, 10, 30, 100, 1024, 2000};
    static const float moderate[] = {1, 0.37F, 3};
    recipe->mean = port->domain == UG_POSITIVE ? UG_RANDOM_PICK(random, moderate)
                                               : UG_RANDOM_PICK(random, means);
    if (ug_random_chance(random, 0.4))
        recipe->mean = -recipe->mean;
}

static void draw_accent(ug_recipe *recipe, const ug_port *port, ug_random *random)
{
    static const float shares[] = {0.1F, 0.3F, 0.5F, 0.9F, 1};
    static const float heights[] = {4, 8, 12, 17, 30, 100, 300, 5000, -10, -100, -5000};
    recipe->accent = (uint8_t)ug_random_bit(random, ug_accents_for(port));
    bool spike = recipe->accent >= UG_SPIKE_FIRST && recipe->accent <= UG_SPIKE_FAVOURITE;
    recipe->amount = spike ? UG_RANDOM_PICK(random, heights) : UG_RANDOM_PICK(random, shares);
}

static void draw_recipe(ug_recipe *recipe, const ug_port *port, ug_random *random)
{
    uint8_t layout = recipe->layout;
    *recipe = ug_plain_recipe(port);
    recipe->layout = layout;
    if (ug_random_chance(random, 0.4))
        return;
    if (ug_random_chance(random, 0.6))
        recipe->pattern = (uint8_t)ug_random_bit(random, ug_patterns_for(port));
    draw_scale(recipe, port, random);
    if (ug_random_chance(random, recipe->pattern == UG_CONSTANT_VALUE ? 0.9 : 0.3))
        draw_mean(recipe, port, random);
    if (ug_random_chance(random, port->domain == UG_ANY ? 0.35 : 0.7))
        draw_accent(recipe, port, random);
}

static void draw_option(ug_case *c, const ug_graph *graph, int option, ug_random *random)
{
    const ug_option_info *info = &graph->options[option];
    c->options[option] = info->choices[ug_random_below(random, info->n_choices)];
}

static void draw_gradients(ug_case *c, const ug_op_capabilities *caps, double all,
                           ug_random *random)
{
    c->gradients = caps->gradients;
    if (ug_random_chance(random, all))
        return;
    for (int word = 0; 64 * word < c->n_tensors; word++)
        c->gradients.words[word] &= ug_random_next(random);
    ug_set_trim(&c->gradients);
}

static ug_dims chosen_dims(const ug_graph *graph)
{
    ug_dims dims = 0;
    for (int i = 0; i < graph->n_dims; i++)
        dims |= ug_dim_is_chosen(&graph->dims[i]) ? UG_BIT(i) : 0;
    return dims;
}

/* A network whose every parameter has extreme values shows nothing but overflows. */
static bool is_varied(const ug_graph *graph, ug_random *random)
{
    const double at_once = 6;
    return !graph->outline || ug_random_chance(random, at_once / ug_graph_ports(graph));
}

/* As for padding, or a token that saw no key: the same rows of many tensors hold nothing. */
static void blank_rows(ug_case *c, const ug_graph *graph, ug_random *random)
{
    for (int i = 0; i < graph->n_inputs; i++) {
        uint32_t accents = ug_accents_for(&graph->tensors[i]);
        if (!UG_HAS(accents, UG_ZERO_ROWS) || ug_random_chance(random, 0.2))
            continue;
        c->recipes[i].accent = UG_HAS(accents, UG_MASKED_ROWS) ? UG_MASKED_ROWS : UG_ZERO_ROWS;
        c->recipes[i].amount = 0.5F;
    }
}

void ug_case_draw(ug_case *c, int op, const ug_op_capabilities *caps, ug_random *random)
{
    const ug_graph *graph = ug_op_fullest_graph(op);
    ug_case_init(c, op, ug_random_bit(random, caps->dtypes));
    c->seed = (uint32_t)ug_random_next(random);
    UG_EACH_BIT (i, chosen_dims(graph))
        c->sizes[i] = draw_size(&graph->dims[i], random);
    UG_EACH_BIT (i, caps->options)
        if (ug_random_chance(random, 0.7))
            draw_option(c, graph, i, random);
    for (int i = 0; i < ug_graph_ports(graph); i++) {
        if (!is_varied(graph, random))
            continue;
        draw_recipe(&c->recipes[i], &graph->tensors[i], random);
        if (ug_random_chance(random, 0.2))
            c->recipes[i].layout =
                (uint8_t)ug_random_bit(random, ug_capabilities_layouts(caps, op, i));
    }
    draw_gradients(c, caps, 0.75, random);
    if (!graph->outline)
        return;
    if (ug_random_chance(random, 0.05))
        blank_rows(c, graph, random);
    c->garbage = ug_random_chance(random, 0.15);
    if (ug_random_chance(random, 0.08))
        c->order = (uint8_t)(UG_SAME_BUFFERS +
                             ug_random_below(random, (caps->streams ? UG_ORDERS : UG_GRAPH_REPLAY) -
                                                         UG_SAME_BUFFERS));
}

int ug_case_aspects(int op, const ug_op_capabilities *caps, ug_aspect *aspects)
{
    const ug_graph *graph = ug_op_graph(op);
    int count = 0, tensors = UG_ANY_IN(caps->gradients) ? ug_graph_ports(graph) : graph->n_inputs;
    aspects[count++] = (ug_aspect){UG_ASPECT_DTYPE, 0};
    if (UG_ANY_IN(caps->gradients))
        aspects[count++] = (ug_aspect){UG_ASPECT_GRADIENTS, 0};
    UG_EACH_BIT (i, caps->options)
        aspects[count++] = (ug_aspect){UG_ASPECT_OPTION, i};
    UG_EACH_BIT (i, chosen_dims(graph))
        aspects[count++] = (ug_aspect){UG_ASPECT_SIZE, i};
    for (int i = 0; i < UG_MIN(tensors, UG_GUIDED_TENSORS); i++) {
        if (ug_patterns_for(&graph->tensors[i]) != UG_BIT(UG_NORMAL))
            aspects[count++] = (ug_aspect){UG_ASPECT_VALUES, i};
        if (ug_capabilities_layouts(caps, op, i) != UG_BIT(UG_CONTIGUOUS))
            aspects[count++] = (ug_aspect){UG_ASPECT_LAYOUT, i};
    }
    return count;
}

void ug_case_redraw(ug_case *c, ug_aspect aspect, const ug_op_capabilities *caps, ug_random *random)
{
    const ug_graph *graph = ug_op_fullest_graph(c->op);
    int i = aspect.index;
    switch (aspect.kind) {
    case UG_ASPECT_DTYPE:
        c->dtype = ug_random_bit(random, caps->dtypes);
        break;
    case UG_ASPECT_GRADIENTS:
        draw_gradients(c, caps, 0.5, random);
        break;
    case UG_ASPECT_OPTION:
        draw_option(c, graph, i, random);
        break;
    case UG_ASPECT_SIZE:
        c->sizes[i] = draw_size(&graph->dims[i], random);
        break;
    case UG_ASPECT_VALUES:
        draw_recipe(&c->recipes[i], &graph->tensors[i], random);
        break;
    case UG_ASPECT_LAYOUT:
        c->recipes[i].layout =
            (uint8_t)ug_random_bit(random, ug_capabilities_layouts(caps, c->op, i));
    }
}

static void mutate_size(ug_case *c, const ug_graph *graph, ug_random *random)
{
    int dim = ug_random_bit(random, chosen_dims(graph));
    int64_t size = c->sizes[dim], step = graph->dims[dim].multiple;
    int64_t drawn = draw_size(&graph->dims[dim], random);
    const int64_t sizes[] = {drawn, drawn, drawn, size + step, size - step, 2 * size, size / 2};
    size = UG_RANDOM_PICK(random, sizes);
    ug_dim_kind kind = graph->dims[dim].kind;
    int64_t largest = kind == UG_DIM_COUNT ? 64 : kind == UG_DIM_HEAD ? 1024 : LARGEST_SIZE;
    c->sizes[dim] = UG_MIN(size, UG_MAX(largest, drawn));
}

/* Climbs towards an edge: up to four times larger or smaller. */
static float nudge(float value, float least, ug_random *random)
{
    static const float factors[] = {0.25F, 0.5F, 0.75F, 1.5F, 2, 4};
    float size = fabsf(value) * UG_RANDOM_PICK(random, factors);
    return copysignf(fminf(fmaxf(size, least), largest_value), value);
}

static void mutate_recipe(ug_recipe *recipe, const ug_port *port, ug_random *random)
{
    bool spike = recipe->accent >= UG_SPIKE_FIRST && recipe->accent <= UG_SPIKE_FAVOURITE;
    bool bounded = port->domain == UG_POSITIVE;
    recipe->n_literals = recipe->example = 0;
    switch (ug_random_below(random, 8)) {
    case 0:
        recipe->pattern = (uint8_t)ug_random_bit(random, ug_patterns_for(port));
        if (recipe->scale == 0)
            recipe->scale = 1;
        break;
    case 1:
        draw_scale(recipe, port, random);
        break;
    case 2:
        if (!bounded)
            recipe->scale = nudge(recipe->scale, least_scale, random);
        break;
    case 3:
        if (recipe->mean == 0 || bounded)
            draw_mean(recipe, port, random);
        else
            recipe->mean =
                ug_random_chance(random, 0.3) ? 0 : nudge(recipe->mean, 0x1p-10F, random);
        break;
    case 4:
        if (spike)
            recipe->amount = nudge(recipe->amount, 1, random);
        else
            draw_accent(recipe, port, random);
        break;
    case 5:
        draw_accent(recipe, port, random);
        break;
    default:
        draw_recipe(recipe, port, random);
    }
}

void ug_case_mutate(ug_case *c, const ug_op_capabilities *caps, ug_random *random)
{
    const ug_graph *graph = ug_op_fullest_graph(c->op);
    do {
        int64_t roll = ug_random_below(random, 100);
        int tensor = (int)ug_random_below(random, ug_graph_ports(graph));
        const ug_port *port = &graph->tensors[tensor];
        uint32_t layouts = ug_capabilities_layouts(caps, c->op, tensor);
        if (roll < 25 && chosen_dims(graph))
            mutate_size(c, graph, random);
        else if (roll < 33)
            c->dtype = ug_random_bit(random, caps->dtypes);
        else if (roll < 38)
            draw_gradients(c, caps, 0.5, random);
        else if (roll < 48)
            c->seed = (uint32_t)ug_random_next(random);
        else if (roll < 60 && caps->options)
            draw_option(c, graph, ug_random_bit(random, caps->options), random);
        else if (roll < 68 && layouts != UG_BIT(UG_CONTIGUOUS))
            c->recipes[tensor].layout = (uint8_t)ug_random_bit(random, layouts);
        else
            mutate_recipe(&c->recipes[tensor], port, random);
    } while (ug_random_chance(random, 0.5));
}

void ug_case_mutate_values(ug_case *c, ug_random *random)
{
    const ug_graph *graph = ug_op_fullest_graph(c->op);
    c->seed = (uint32_t)ug_random_next(random);
    for (int i = 0; i < ug_graph_ports(graph); i++)
        if (ug_random_chance(random, 0.6))
            mutate_recipe(&c->recipes[i], &graph->tensors[i], random);
}

bool ug_case_lighten(ug_case *c, ug_random *random)
{
    const ug_graph *graph = ug_op_graph(c->op);
    ug_dims dims = 0;
    UG_EACH_BIT (i, chosen_dims(graph))
        dims |= c->sizes[i] > ug_case_least_size(c, graph, i) ? UG_BIT(i) : 0;
    if (!dims)
        return false;
    /* Any of them, not the largest: so cases that are long one way and short the other survive.
     * A dimension that is already small is spared more often. */
    int dim = ug_random_bit(random, dims);
    for (int tries = 0; tries < 2 && c->sizes[dim] <= 4; tries++)
        dim = ug_random_bit(random, dims);
    int64_t size = draw_size(&graph->dims[dim], random);
    c->sizes[dim] = size < c->sizes[dim] ? size : c->sizes[dim] / 2;
    return true;
}

const ug_plan *ug_case_fit(ug_case *c, ug_affordable *affordable, ug_random *random)
{
    ug_error ignored;
    const ug_plan *plan;
    do
        plan = ug_case_settle(c, &ignored);
    while (plan && !affordable(c, plan) && ug_case_lighten(c, random));
    return plan;
}

void ug_case_make_large(ug_case *c, int64_t least, ug_random *random)
{
    enum { WIDEST_HEAD = 128, SHORT = 4 };
    const ug_graph *graph = ug_op_graph(c->op);
    UG_EACH_BIT (i, chosen_dims(graph)) {
        ug_dim_kind kind = graph->dims[i].kind;
        int64_t usual = graph->dims[i].usual;
        if (usual && usual <= SHORT && ug_random_chance(random, 0.6)) {
            c->sizes[i] = usual;
            continue;
        }
        int64_t from = kind == UG_DIM_COUNT && !usual ? 2
                       : kind == UG_DIM_HEAD          ? UG_MIN(least, WIDEST_HEAD)
                                                      : least;
        const int64_t more[] = {0, 0, 1, from / 2, ug_random_below(random, from / 2 + 1)};
        c->sizes[i] = kind == UG_DIM_ONE_OR ? c->sizes[i] : from + UG_RANDOM_PICK(random, more);
    }
    ug_case_make_plain(c);
    c->order = UG_ALONE;
}

void ug_case_make_long(ug_case *c, int dim, int64_t size, bool thin, ug_random *random)
{
    const ug_graph *graph = ug_op_graph(c->op);
    UG_EACH_BIT (i, chosen_dims(graph)) {
        int64_t usual = graph->dims[i].usual, few = 2 + ug_random_below(random, 3);
        c->sizes[i] = i == dim                               ? size
                      : thin                                 ? 1
                      : usual && (usual <= 4 || size < 1024) ? usual
                                                             : few;
    }
    ug_case_make_plain(c);
    c->order = UG_ALONE;
    c->garbage = false;
}

const ug_plan *ug_case_make_huge(ug_case *c, ug_random *random, ug_error *error)
{
    enum { LONG = 1024, SHORT = 64, PERIOD = 1 << 19 };
    const ug_graph *graph = ug_op_graph(c->op);
    ug_dims features = 0;
    UG_EACH_BIT (i, chosen_dims(graph)) {
        features |= graph->dims[i].kind == UG_DIM_FEATURE ? UG_BIT(i) : 0;
        c->sizes[i] = 1 + (c->sizes[i] - 1) % SHORT;
    }
    for (int dim = features ? ug_random_bit(random, features) : -1;
         dim >= 0 && c->sizes[dim] < LONG;)
        c->sizes[dim] = draw_for_kind(UG_DIM_FEATURE, random);
    const ug_plan *plan = ug_case_settle(c, error);
    if (!plan || plan->graph->repeatable < 0)
        return NULL;
    int64_t *rows = &c->sizes[plan->graph->repeatable];
    *rows = next_prime(3 + (int64_t)(PERIOD * (double)*rows / ug_case_period(c, plan->graph)));
    c->repeats = 2 + (int32_t)(0x1p31 / ug_case_period(c, plan->graph));
    return ug_case_settle(c, error);
}
