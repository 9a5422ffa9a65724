/* Each kind of condition: where a predicate keeps it, and how observations bound it. */
#include "fuzz/findings/conditions.h"

#include <math.h>

typedef struct sample {
    ug_condition condition;
    const ug_graph *graph;
    const ug_observation *const *items;
    int count;
} sample;

#define EACH_FAILING(seen, s)                                     \
    for (const ug_observation *const *at_ = (s)->items, *(seen);  \
         at_ < (s)->items + (s)->count && ((seen) = *at_); at_++) \
        if ((seen)->fails)

/* How many values each of a condition's numbers has. */
static ug_condition limits_of(ug_condition_kind kind, const ug_graph *graph)
{
    int tensors = UG_MIN(ug_graph_ports(graph), UG_MEASURED_TENSORS);
    switch (kind) {
    case UG_IF_DTYPE:
    case UG_IF_CONFIGURATION:
        return (ug_condition){kind, 1, 1, 1};
    case UG_IF_OPTION:
        return (ug_condition){kind, graph->n_options, 1, 1};
    case UG_IF_NOT_MULTIPLE:
    case UG_IF_NOT_POWER:
    case UG_IF_LEAST:
    case UG_IF_MOST:
    case UG_IF_REMAINDER:
        return (ug_condition){kind, graph->n_dims, 1, 1};
    case UG_IF_RELATED:
        return (ug_condition){kind, graph->n_dims, graph->n_dims, UG_RELATIONS};
    case UG_IF_PRODUCT:
        return (ug_condition){kind, graph->n_dims, graph->n_dims, 1};
    case UG_IF_LAYOUT:
        return (ug_condition){kind, tensors, 1, 1};
    case UG_IF_GRADIENT:
        return (ug_condition){kind, UG_MIN(graph->n_inputs, tensors), 1, 1};
    case UG_IF_TRAIT:
        return (ug_condition){kind, UG_ONLY_SOME, 1, 1};
    case UG_IF_AMOUNT:
        return (ug_condition){kind, tensors, 1, UG_EXTREMES};
    case UG_CONDITION_KINDS:
        break;
    }
    return (ug_condition){0};
}

bool ug_condition_next(ug_condition *c, const ug_graph *graph)
{
    ug_condition limits = limits_of(c->kind, graph);
    if (c->of >= 0 && ++c->how < limits.how)
        return true;
    c->how = 0;
    if (c->of >= 0 && ++c->other < limits.other)
        return true;
    c->other = 0;
    for (c->of++; c->kind < UG_CONDITION_KINDS; c->kind++, c->of = 0)
        if (c->of < limits_of(c->kind, graph).of)
            return true;
    return false;
}

static ug_amount *amount_in(const ug_predicate *p, ug_condition c)
{
    for (const ug_amount *each = p->amounts; each < p->amounts + UG_MAX_AMOUNTS; each++)
        if (each->least > 0 && each->tensor == c.of && (int)each->measure == c.how)
            return (ug_amount *)each;
    return NULL;
}

static uint32_t every(int choices)
{
    return UG_BIT(choices) - 1;
}

bool ug_condition_is_in(ug_condition c, const ug_predicate *p, const ug_graph *graph)
{
    switch (c.kind) {
    case UG_IF_DTYPE:
        return UG_CASE_DTYPES & ~p->dtypes;
    case UG_IF_OPTION:
        return every(graph->options[c.of].n_choices) & ~p->options[c.of];
    case UG_IF_CONFIGURATION:
        return p->configurations != UINT64_MAX;
    case UG_IF_NOT_MULTIPLE:
        return p->sizes[c.of].not_multiple_of;
    case UG_IF_NOT_POWER:
        return p->sizes[c.of].not_power_of_two;
    case UG_IF_LEAST:
        return p->sizes[c.of].least > 1;
    case UG_IF_MOST:
        return p->sizes[c.of].most;
    case UG_IF_RELATED:
        return c.how && (int)p->relation.kind == c.how && p->relation.left == c.of &&
               p->relation.right == c.other;
    case UG_IF_PRODUCT: /* by its first two factors */
        return c.of == ug_next_bit(p->factors, 0) && c.other == ug_next_bit(p->factors, c.of + 1);
    case UG_IF_REMAINDER:
        return p->sizes[c.of].modulus;
    case UG_IF_LAYOUT:
        return ug_layouts_for(&graph->tensors[c.of]) & ~(uint32_t)p->layouts[c.of];
    case UG_IF_GRADIENT:
        return UG_IN(p->with_gradient, c.of) || UG_IN(p->without_gradient, c.of);
    case UG_IF_TRAIT:
        return UG_HAS(p->traits, c.of);
    case UG_IF_AMOUNT:
        return amount_in(p, c);
    case UG_CONDITION_KINDS:
        break;
    }
    return false;
}

void ug_condition_remove(ug_condition c, ug_predicate *p)
{
    switch (c.kind) {
    case UG_IF_DTYPE:
        p->dtypes = UINT32_MAX;
        break;
    case UG_IF_OPTION:
        p->options[c.of] = UINT32_MAX;
        break;
    case UG_IF_CONFIGURATION:
        p->configurations = UINT64_MAX;
        break;
    case UG_IF_NOT_MULTIPLE:
        p->sizes[c.of].not_multiple_of = 0;
        break;
    case UG_IF_NOT_POWER:
        p->sizes[c.of].not_power_of_two = false;
        break;
    case UG_IF_LEAST:
        p->sizes[c.of].least = 0;
        break;
    case UG_IF_MOST:
        p->sizes[c.of].most = 0;
        break;
    case UG_IF_RELATED:
        p->relation = (ug_relation){0};
        break;
    case UG_IF_PRODUCT:
        p->factors = 0;
        break;
    case UG_IF_REMAINDER:
        p->sizes[c.of].modulus = p->sizes[c.of].remainder = 0;
        break;
    case UG_IF_LAYOUT:
        p->layouts[c.of] = UINT8_MAX;
        break;
    case UG_IF_GRADIENT:
        ug_set_put(&p->with_gradient, c.of, false);
        ug_set_put(&p->without_gradient, c.of, false);
        break;
    case UG_IF_TRAIT:
        p->traits &= ~UG_BIT(c.of);
        break;
    case UG_IF_AMOUNT:
        if (amount_in(p, c))
            *amount_in(p, c) = (ug_amount){0};
        break;
    case UG_CONDITION_KINDS:
        break;
    }
}

static int level_of(const sample *s, const ug_case *c)
{
    int of = s->condition.of;
    ug_condition_kind kind = s->condition.kind;
    return kind == UG_IF_DTYPE    ? (int)c->dtype
           : kind == UG_IF_OPTION ? ug_option_choice(&s->graph->options[of], c->options[of])
           : kind == UG_IF_LAYOUT ? c->recipes[of].layout
                                  : ug_configuration_bit(c->configuration);
}

/* Of a choice: the levels that have passed more than once, and never failed. */
static uint64_t harmless_levels(const sample *s)
{
    uint64_t failed = 0, once = 0, twice = 0;
    for (int i = 0; i < s->count; i++) {
        uint64_t level = UINT64_C(1) << level_of(s, &s->items[i]->c);
        failed |= s->items[i]->fails ? level : 0;
        twice |= once & level;
        once |= level;
    }
    return twice & ~failed;
}

static bool set_size(const sample *s, ug_size_rule *rule)
{
    enum { WIDEST_BLOCK = 256 }; /* a multiple of more is rare enough to pass by luck */
    int64_t least = INT64_MAX, most = 0, first = 0, alignment = 1, differences = 0;
    bool has_power = false;
    EACH_FAILING(seen, s)
    {
        int64_t size = seen->c.sizes[s->condition.of];
        first = first ? first : size;
        least = UG_MIN(least, size);
        most = UG_MAX(most, size);
        alignment = UG_MAX(alignment, size & -size);
        differences |= size - first;
        has_power |= !(size & (size - 1));
    }
    int64_t modulus = differences & -differences;
    ug_condition_kind kind = s->condition.kind;
    if (kind == UG_IF_LEAST)
        return (rule->least = least) > 1;
    if (kind == UG_IF_MOST)
        return (rule->most = most);
    if (kind == UG_IF_NOT_POWER)
        return (rule->not_power_of_two = !has_power);
    if (kind == UG_IF_NOT_MULTIPLE)
        return (rule->not_multiple_of = 2 * alignment) <= UG_MIN(UG_MAX(most, 2), WIDEST_BLOCK);
    bool has_third = false; /* any two sizes agree under some modulus */
    EACH_FAILING(seen, s)
    has_third |= seen->c.sizes[s->condition.of] > least && seen->c.sizes[s->condition.of] < most;
    if (!has_third || modulus < 2 || (modulus == 2 && first % 2))
        return false;
    rule->modulus = modulus;
    rule->remainder = first % modulus;
    return true;
}

static bool set_relation(const sample *s, ug_relation *relation)
{
    ug_condition c = s->condition;
    bool symmetric = c.how == UG_EQUALS || c.how == UG_DIFFERS;
    bool sharpens = c.how == UG_EXCEEDS_TIMES && relation->kind == UG_EXCEEDS &&
                    relation->left == c.of && relation->right == c.other;
    if ((relation->kind && !sharpens) || !c.how || (symmetric && c.of > c.other))
        return false;
    *relation = (ug_relation){c.how, c.of, c.other, c.how <= UG_EXCEEDS_TIMES ? INT32_MAX : 0};
    bool holds = true;
    EACH_FAILING(seen, s)
    {
        int64_t left = seen->c.sizes[c.of], right = seen->c.sizes[c.other];
        if (c.how <= UG_EXCEEDS_TIMES)
            relation->by =
                UG_MIN(relation->by, c.how == UG_EXCEEDS ? left - right - 1 : (left - 1) / right);
        holds &= ug_relation_holds(relation, seen->c.sizes);
    }
    return holds && relation->by >= (c.how == UG_EXCEEDS_TIMES ? 2 : -1);
}

static bool set_product(const sample *s, ug_predicate *p)
{
    if (p->factors || s->condition.of > s->condition.other)
        return false;
    p->factors = UG_BIT(s->condition.of) | UG_BIT(s->condition.other);
    p->least_product = INT64_MAX;
    EACH_FAILING(seen, s)
    p->least_product =
        UG_MIN(p->least_product, (int64_t)ug_case_product(&seen->c, s->graph, p->factors));
    return p->least_product > 2;
}

static bool set_gradient(const sample *s, ug_predicate *p)
{
    bool with = false, without = false;
    EACH_FAILING(seen, s)
    *(UG_IN(seen->c.gradients, s->condition.of) ? &with : &without) = true;
    ug_set_put(with ? &p->with_gradient : &p->without_gradient, s->condition.of, true);
    return with != without;
}

/* Only one that plain values do not reach. That degenerate ones hide a fault goes without saying.
 */
static bool set_amount(const sample *s, ug_predicate *p)
{
    const ug_extreme measure = s->condition.how;
    float least = INFINITY;
    EACH_FAILING(seen, s)
    least = fminf(least, seen->measures.of[s->condition.of][measure]);
    ug_amount *place = NULL;
    for (ug_amount *each = p->amounts; each < p->amounts + UG_MAX_AMOUNTS; each++) {
        if (each->least > 0 && each->tensor == s->condition.of)
            return false;
        place = place || each->least > 0 ? place : each;
    }
    if (!place || least < ug_extreme_beyond_plain(measure, &s->graph->tensors[s->condition.of]))
        return false;
    *place = (ug_amount){s->condition.of, measure, ug_amount_round(measure, least)};
    return true;
}

bool ug_condition_set(ug_condition c, ug_predicate *p, const ug_observation *const *observations,
                      int count)
{
    const sample s = {c, ug_op_graph(observations[0]->c.op), observations, count};
    const ug_dim_info *dims = s.graph->dims;
    uint32_t traits = UINT32_MAX;
    switch (c.kind) {
    case UG_IF_DTYPE:
        p->dtypes &= ~(uint32_t)harmless_levels(&s);
        break;
    case UG_IF_OPTION:
        p->options[c.of] &= ~(uint32_t)harmless_levels(&s);
        break;
    case UG_IF_CONFIGURATION:
        p->configurations &= ~harmless_levels(&s);
        break;
    case UG_IF_LAYOUT:
        p->layouts[c.of] &= (uint8_t)~harmless_levels(&s);
        break;
    case UG_IF_NOT_MULTIPLE:
    case UG_IF_NOT_POWER:
    case UG_IF_LEAST:
    case UG_IF_MOST:
    case UG_IF_REMAINDER:
        return ug_dim_is_chosen(&dims[c.of]) && set_size(&s, &p->sizes[c.of]);
    case UG_IF_RELATED:
    case UG_IF_PRODUCT:
        return c.of != c.other && ug_dim_is_chosen(&dims[c.of]) &&
               ug_dim_is_chosen(&dims[c.other]) &&
               (c.kind == UG_IF_PRODUCT ? set_product(&s, p) : set_relation(&s, &p->relation));
    case UG_IF_GRADIENT:
        return UG_IN(s.graph->differentiable, c.of) && set_gradient(&s, p);
    case UG_IF_TRAIT:
        EACH_FAILING(seen, &s)
        traits &= ug_case_traits(&seen->c, ug_case_plan(&seen->c)->graph);
        p->traits |= traits & UG_BIT(c.of);
        break;
    case UG_IF_AMOUNT:
        return set_amount(&s, p);
    case UG_CONDITION_KINDS:
        break;
    }
    return ug_condition_is_in(c, p, s.graph);
}
