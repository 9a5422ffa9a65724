/* Matches cases against predicates. */
#include "fuzz/case/predicate.h"

#include <math.h>

_Static_assert(UG_LAYOUTS <= 8, "a byte holds a mask of layouts");

static const float large = 8, small = 1 / 16.0F;
static const uint32_t any = UINT32_MAX;

typedef struct extent {
    float most; /* magnitude */
    bool masked, zeros, ignored, ones, nans, infinities;
} extent;

static extent extent_of_literals(const float *values, int count, const ug_port *port)
{
    extent e = {.ones = true};
    for (int i = 0; i < count; i++) {
        e.most = isinf(values[i]) ? e.most : fmaxf(e.most, fabsf(values[i]));
        e.masked |= values[i] == -INFINITY;
        e.infinities |= values[i] == INFINITY;
        e.nans |= isnan(values[i]) != 0;
        bool rises = port->constraint == UG_OFFSETS || port->constraint == UG_ENDS;
        e.zeros |= rises && i ? values[i] == values[i - 1]
                              : values[i] == 0 && port->constraint != UG_OFFSETS;
        e.ignored |= port->can_ignore && values[i] == port->ignored;
        e.ones &= values[i] == 1;
    }
    return e;
}

static extent extent_of_recipe(const ug_recipe *r, const ug_port *port, int64_t classes)
{
    bool spike = r->accent >= UG_SPIKE_FIRST && r->accent <= UG_SPIKE_FAVOURITE;
    bool uneven = r->pattern == UG_SPREAD || r->pattern == UG_ROWS;
    extent e = {.most = fabsf(r->scale) + fabsf(r->mean) + (spike ? fabsf(r->amount) : 0)};
    e.masked =
        (r->accent >= UG_MASK_RANDOM && r->accent <= UG_MASK_BACK) || r->accent == UG_MASKED_ROWS;
    e.nans = r->accent == UG_NANS;
    e.infinities = r->accent == UG_INFINITIES;
    e.zeros = (r->accent >= UG_ZEROS && r->accent <= UG_ONE_EACH_ROW) || r->pattern == UG_WHOLE ||
              r->accent == UG_ZERO_ROWS || uneven || (e.most == 0 && port->domain != UG_LABELS);
    e.ignored = r->accent == UG_IGNORED ||
                (port->can_ignore && port->ignored >= 0 && port->ignored < (double)classes);
    e.ones = r->pattern == UG_CONSTANT_VALUE && r->mean == 1 && r->accent == UG_NO_ACCENT;
    return e;
}

uint32_t ug_case_traits(const ug_case *c, const ug_graph *graph)
{
    uint32_t traits =
        ug_case_is_huge(c, graph) << UG_HUGE | c->garbage << UG_GARBAGE | c->tunes << UG_TUNES;
    UG_EACH_IN (i, ug_case_tensors(c, graph)) {
        const ug_port *port = &graph->tensors[i];
        const ug_recipe *recipe = &c->recipes[i];
        extent e = recipe->n_literals
                       ? extent_of_literals(ug_case_literals(c) + recipe->first_literal,
                                            recipe->n_literals, port)
                       : extent_of_recipe(recipe, port, ug_port_classes(port, c->sizes));
        float usual = port->scale > 0 ? port->scale + fabsf(port->mean) : 1;
        bool is_large = e.most >= large * fmaxf(usual, 1);
        bool is_small = e.most > 0 && e.most <= small * fminf(usual, 1);
        if (port->domain == UG_LABELS)
            traits |= e.ignored << UG_IGNORED_LABELS | (e.zeros && port->constraint >= UG_OFFSETS)
                                                           << UG_EMPTY_SEQUENCES;
        else if (i >= graph->n_inputs)
            traits |= is_large << UG_LARGE_UPSTREAM | is_small << UG_SMALL_UPSTREAM |
                      !e.ones << UG_UPSTREAM_NOT_ONES;
        else
            traits |= is_large << UG_LARGE_INPUTS | is_small << UG_SMALL_INPUTS |
                      e.zeros << UG_ZERO_INPUTS | e.masked << UG_MASKED_INPUTS |
                      e.nans << UG_NAN_INPUTS | e.infinities << UG_INFINITE_INPUTS;
    }
    return traits;
}

int ug_option_choice(const ug_option_info *option, double value)
{
    int choice = 0;
    while (choice < option->n_choices && option->choices[choice] != value)
        choice++;
    return choice;
}

static int64_t real_size(const ug_case *c, const ug_graph *graph, int dim)
{
    return c->sizes[dim] * ug_case_repeats(c, graph, UG_BIT(dim));
}

double ug_case_product(const ug_case *c, const ug_graph *graph, ug_dims factors)
{
    return ug_dims_elements(factors, c->sizes) * (double)ug_case_repeats(c, graph, factors);
}

void ug_predicate_everywhere(ug_predicate *predicate)
{
    *predicate = (ug_predicate){.dtypes = any, .configurations = UINT64_MAX};
    for (int i = 0; i < UG_MAX_OPTIONS; i++)
        predicate->options[i] = any;
    memset(predicate->layouts, UINT8_MAX, sizeof predicate->layouts);
}

void ug_predicate_around(ug_predicate *predicate, const ug_case *c, const ug_graph *graph)
{
    ug_predicate_everywhere(predicate);
    predicate->order = c->order;
    if (c->configuration)
        predicate->configurations = UINT64_C(1) << ug_configuration_bit(c->configuration);
    predicate->dtypes = c->dtype == UG_FP32 ? any : UG_BIT(c->dtype);
    predicate->traits = ug_case_traits(c, graph) & ~UG_BIT(UG_UPSTREAM_NOT_ONES);
    for (int i = 0; i < graph->n_options; i++) {
        int choice = ug_option_choice(&graph->options[i], c->options[i]);
        predicate->options[i] = choice ? UG_BIT(choice) : any;
    }
    for (int i = 0; i < ug_graph_ports(graph); i++)
        predicate->layouts[i] =
            c->recipes[i].layout == UG_CONTIGUOUS ? UINT8_MAX : UG_BIT(c->recipes[i].layout);
    /* A repeated case's other sizes were not shrunk. */
    for (int i = 0; i < graph->n_dims && !ug_case_is_huge(c, graph); i++)
        if (ug_dim_is_chosen(&graph->dims[i]) &&
            real_size(c, graph, i) > ug_case_least_size(c, graph, i) &&
            (c->repeats == 1 || i == graph->repeatable))
            predicate->sizes[i].least = real_size(c, graph, i);
    if (ug_case_is_huge(c, graph))
        predicate->dtypes = any;
}

static bool size_fits(const ug_size_rule *rule, int64_t size)
{
    return size >= rule->least && (!rule->most || size <= rule->most) &&
           (!rule->not_multiple_of || size % rule->not_multiple_of) &&
           (!rule->modulus || size % rule->modulus == rule->remainder) &&
           (!rule->not_power_of_two || (size & (size - 1)));
}

bool ug_relation_holds(const ug_relation *relation, const int64_t *sizes)
{
    int64_t left = sizes[relation->left], right = sizes[relation->right];
    switch (relation->kind) {
    case UG_EXCEEDS:
        return left - right > relation->by;
    case UG_EXCEEDS_TIMES:
        return left > relation->by * right;
    case UG_EQUALS:
        return left == right;
    case UG_DIFFERS:
        return left != right;
    case UG_IS_NO_MULTIPLE:
        return left % right;
    case UG_UNRELATED:
    case UG_RELATIONS:
        break;
    }
    return true;
}

float ug_amount_round(ug_extreme measure, float least)
{
    bool inverse = ug_extreme_is_inverse(measure);
    double shown = inverse ? 1.0 / least : least, unit = pow(10, floor(log10(shown)) - 1);
    shown = unit * (inverse ? ceil : floor)(shown / unit);
    return fminf((float)(inverse ? 1 / shown : shown), least);
}

static bool reaches(const ug_predicate *predicate, const ug_extremes *measures, float slack)
{
    bool reached = true;
    for (const ug_amount *a = predicate->amounts; a < predicate->amounts + UG_MAX_AMOUNTS; a++)
        reached &= slack * measures->of[a->tensor][a->measure] >= a->least;
    return reached;
}

bool ug_predicate_reached(const ug_predicate *predicate, const ug_extremes *measures)
{
    return reaches(predicate, measures, 1);
}

bool ug_predicate_holds(const ug_predicate *predicate, const ug_case *c, const ug_graph *graph)
{
    bool holds = UG_HAS(predicate->dtypes, c->dtype) &&
                 UG_HAS(predicate->configurations, ug_configuration_bit(c->configuration)) &&
                 ug_relation_holds(&predicate->relation, c->sizes) &&
                 UG_WITHIN(predicate->with_gradient, c->gradients) &&
                 !UG_MEET(predicate->without_gradient, c->gradients);
    for (int i = 0; holds && i < graph->n_options; i++)
        holds = UG_HAS(predicate->options[i], ug_option_choice(&graph->options[i], c->options[i]));
    for (int i = 0; holds && i < ug_graph_ports(graph); i++)
        holds = UG_HAS(predicate->layouts[i], c->recipes[i].layout);
    for (int i = 0; holds && i < graph->n_dims; i++)
        holds = size_fits(&predicate->sizes[i], real_size(c, graph, i));
    int one = ug_next_bit(predicate->differing, 0);
    return holds && (!predicate->order || predicate->order == c->order) &&
           (one < 0 || c->options[one] != c->options[ug_next_bit(predicate->differing, one + 1)]) &&
           (!predicate->factors ||
            ug_case_product(c, graph, predicate->factors) >= (double)predicate->least_product) &&
           !(predicate->traits & ~UG_BIT(UG_ONLY_SOME) & ~ug_case_traits(c, graph));
}

bool ug_predicate_holds_loosely(const ug_predicate *predicate, const ug_case *c)
{
    const ug_graph *graph = ug_case_plan(c)->graph;
    ug_predicate loose = *predicate;
    loose.dtypes = UINT32_MAX;
    loose.configurations = UINT64_MAX;
    loose.relation.kind = UG_UNRELATED;
    loose.factors = loose.differing = 0;
    loose.traits &= ~UG_TRAITS_OF_DEGREE;
    for (int i = 0; i < c->n_tensors; i++)
        loose.layouts[i] |= (uint8_t)~UG_BIT(UG_CONTIGUOUS);
    for (int i = 0; i < graph->n_options; i++)
        if (graph->options[i].kind < UG_OPTION_WORD)
            loose.options[i] |= graph->options[i].choices[0] == 0 ? ~UG_BIT(0) : UINT32_MAX;
    for (int i = 0; i < UG_MAX_DIMS; i++)
        loose.sizes[i].least = loose.sizes[i].most = loose.sizes[i].modulus = 0;
    return ug_predicate_holds(&loose, c, graph);
}

/* Measuring makes the case's values, so it is done only for a predicate that has amounts. */
static bool case_reaches(const ug_predicate *predicate, const ug_case *c, float slack, bool roughly)
{
    ug_set tensors = UG_NONE;
    for (int i = 0; i < UG_MAX_AMOUNTS; i++)
        if (predicate->amounts[i].least > 0)
            ug_set_put(&tensors, predicate->amounts[i].tensor, true);
    if (!UG_ANY_IN(tensors))
        return true;
    ug_extremes measures;
    ug_case_measure_only(c, tensors, roughly, &measures);
    return reaches(predicate, &measures, slack);
}

bool ug_predicate_reached_by(const ug_predicate *predicate, const ug_case *c)
{
    return case_reaches(predicate, c, 1, false);
}

bool ug_predicate_holds_exactly(const ug_predicate *predicate, const ug_case *c,
                                const ug_graph *graph)
{
    return ug_predicate_holds(predicate, c, graph) && ug_predicate_reached_by(predicate, c);
}

bool ug_predicate_holds_roughly(const ug_predicate *predicate, const ug_case *c,
                                const ug_graph *graph)
{
    return ug_predicate_holds(predicate, c, graph) && case_reaches(predicate, c, 1, true);
}

bool ug_predicate_covers(const ug_predicate *predicate, const ug_case *c, const ug_graph *graph)
{
    return ug_predicate_holds(predicate, c, graph) && case_reaches(predicate, c, 2, false);
}

static void unite_relations(ug_relation *relation, const ug_relation *other)
{
    bool same = relation->kind == other->kind && relation->left == other->left &&
                relation->right == other->right;
    relation->by = UG_MIN(relation->by, other->by);
    *relation = same ? *relation : (ug_relation){0};
}

static void unite_amounts(ug_amount *amount, const ug_amount *others)
{
    float theirs = 0;
    for (const ug_amount *other = others; other < others + UG_MAX_AMOUNTS; other++)
        if (other->tensor == amount->tensor && other->measure == amount->measure)
            theirs = fmaxf(theirs, other->least);
    amount->least = fminf(amount->least, theirs);
    *amount = amount->least > 0 ? *amount : (ug_amount){0};
}

void ug_predicate_unite(ug_predicate *predicate, const ug_predicate *other)
{
    unite_relations(&predicate->relation, &other->relation);
    for (int i = 0; i < UG_MAX_AMOUNTS; i++)
        unite_amounts(&predicate->amounts[i], other->amounts);
    predicate->configurations |= other->configurations;
    predicate->dtypes |= other->dtypes;
    predicate->with_gradient = ug_set_and(predicate->with_gradient, other->with_gradient);
    predicate->without_gradient = ug_set_and(predicate->without_gradient, other->without_gradient);
    predicate->traits = (predicate->traits & other->traits) |
                        ((predicate->traits | other->traits) & UG_BIT(UG_ONLY_SOME));
    predicate->order = predicate->order == other->order ? other->order : UG_ALONE;
    predicate->differing = predicate->differing == other->differing ? other->differing : 0;
    predicate->factors =
        predicate->factors && other->factors ? predicate->factors | other->factors : 0;
    predicate->least_product = UG_MIN(predicate->least_product, other->least_product);
    for (int i = 0; i < UG_MAX_OPTIONS; i++)
        predicate->options[i] |= other->options[i];
    for (int i = 0; i < UG_MAX_TENSORS; i++)
        predicate->layouts[i] |= other->layouts[i];
    for (int i = 0; i < UG_MAX_DIMS; i++) {
        ug_size_rule *rule = &predicate->sizes[i];
        const ug_size_rule *more = &other->sizes[i];
        rule->least = UG_MIN(rule->least, more->least);
        rule->most = rule->most && more->most ? UG_MAX(rule->most, more->most) : 0;
        rule->not_multiple_of = rule->not_multiple_of && more->not_multiple_of
                                    ? UG_MAX(rule->not_multiple_of, more->not_multiple_of)
                                    : 0;
        if (rule->modulus != more->modulus || rule->remainder != more->remainder)
            rule->modulus = rule->remainder = 0;
        rule->not_power_of_two &= more->not_power_of_two;
    }
}
