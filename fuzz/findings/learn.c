/* Learns a finding's predicate by experiment. */
#include "fuzz/findings/probe.h"

#include "fuzz/case/case_json.h"

#include <inttypes.h>
#include <math.h>

typedef struct learner {
    ug_prober *prober;
    const ug_case *base;
    const ug_graph *graph;
    ug_predicate *predicate;
    json_t *changes;
    ug_set ports;   /* that have shown the failure */
    double dearest; /* the cost of the largest case worth a probe */
    bool lucky;     /* it fails only for some seeds, so that a pass says little */
    ug_case next;
} learner;

static ug_case *begin(learner *l)
{
    ug_case_copy(&l->next, l->base);
    return &l->next;
}

static bool is_affordable(const learner *l, ug_case *c)
{
    const ug_plan *plan = ug_case_settle(c, &l->prober->error);
    return plan && ug_capabilities_cost(&l->prober->pool->caps, c, plan) <= l->dearest;
}

/* One case may pass by luck, so a change passes only if it also does with other values, and with
 * more room along every dimension but `fixed`. */
static ug_answer run_variants(learner *l, int fixed)
{
    /* Settling undoes a change that cannot apply, such as autocast in fp32. */
    if (!is_affordable(l, &l->next) || ug_case_equal(&l->next, l->base))
        return UG_UNKNOWN;
    ug_answer answer = ug_probe(l->prober, &l->next);
    if (l->prober->failure.symptom < UG_WRONG_VALUES)
        return answer;
    for (int variant = 1; variant <= 2 && answer == UG_PASSES; variant++) {
        l->next.seed++;
        for (int dim = 0; dim < l->graph->n_dims && variant == 2; dim++)
            if (dim != fixed && l->graph->dims[dim].kind <= UG_DIM_COUNT)
                l->next.sizes[dim] = l->next.sizes[dim] == 1 ? 4 : 2 * l->next.sizes[dim];
        if (is_affordable(l, &l->next) && ug_probe(l->prober, &l->next) == UG_FAILS)
            answer = UG_FAILS;
    }
    return answer;
}

/* Asks about the case that begin() gave, as it has been changed. */
UG_PRINTF(3) static ug_answer ask(learner *l, int fixed, const char *format, ...)
{
    ug_answer answer = run_variants(l, fixed);
    if (answer == UG_UNKNOWN)
        return answer;
    if (answer == UG_FAILS)
        l->ports = ug_set_or(l->ports, ug_outcome_ports(&l->prober->pool->message.outcome,
                                                        l->prober->failure.symptom));
    char change[128];
    va_list values;
    va_start(values, format);
    vsnprintf(change, sizeof change, format, values);
    va_end(values);
    json_array_append_new(l->changes,
                          json_pack("{ss sb}", "change", change, "passes", answer == UG_PASSES));
    return answer;
}

static bool is_lucky(learner *l)
{
    for (uint32_t other = 1; other <= 3 && l->prober->failure.symptom >= UG_WRONG_VALUES; other++) {
        begin(l)->seed += other;
        if (ug_probe(l->prober, &l->next) == UG_PASSES)
            return true;
    }
    return false;
}

static void apply(const learner *l, uint32_t *allowed, int choice, ug_answer answer)
{
    if (answer == UG_FAILS)
        *allowed |= UG_BIT(choice);
    else if (answer == UG_PASSES && !l->lucky)
        *allowed &= ~UG_BIT(choice);
}

static void learn_choices(learner *l)
{
    ug_predicate *p = l->predicate;
    UG_EACH_BIT (dtype, UG_CASE_DTYPES) {
        begin(l)->dtype = dtype;
        if (l->next.dtype == l->base->dtype)
            continue;
        /* A fault that is wrong in fp32 may be lost in the budget of a 16-bit case this small. */
        ug_answer answer = ask(l, -1, "dtype %s", ug_dtypes[dtype].name);
        if (l->base->dtype != UG_FP32 || l->prober->failure.symptom < UG_WRONG_VALUES)
            apply(l, &p->dtypes, dtype, answer);
    }
    if (!(l->prober->pool->caps.ops[l->base->op].dtypes & ~p->dtypes))
        p->dtypes = UINT32_MAX; /* there is no other to tell it from */
    for (int i = 0; i < l->graph->n_options; i++) {
        const ug_option_info *option = &l->graph->options[i];
        for (int choice = 0; choice < option->n_choices; choice++) {
            if (option->choices[choice] == l->base->options[i])
                continue;
            ug_text value = {0};
            ug_describe_option(&value, option, option->choices[choice]);
            begin(l)->options[i] = option->choices[choice];
            apply(l, &p->options[i], choice,
                  ask(l, -1, "%s %s", option->name, ug_text_get(&value)));
            ug_text_free(&value);
        }
    }
    for (int i = 0; i < ug_graph_ports(l->graph); i++) {
        const ug_port *port = &l->graph->tensors[i];
        int own = l->base->recipes[i].layout;
        UG_EACH_BIT (layout, own == UG_CONTIGUOUS ? 0 : ug_layouts_for(port) & ~UG_BIT(own)) {
            begin(l)->recipes[i].layout = (uint8_t)layout;
            uint32_t allowed = p->layouts[i];
            apply(l, &allowed, layout, ask(l, -1, "%s %s", port->name, ug_layout_names[layout]));
            p->layouts[i] = (uint8_t)allowed;
        }
    }
}

/* Each is a kernel to compile, so only a few are tried, and the rest are taken to be as most were.
 */
static void learn_configurations(learner *l)
{
    enum { MOST = 8 };
    int count = l->prober->pool->shared->variants.ops[l->base->op].configurations;
    int own = l->base->configuration, step = (count + MOST - 1) / MOST;
    uint64_t fail = UINT64_C(1) << ug_configuration_bit(own), pass = 0;
    for (int other = 0; other < count; other += step) {
        begin(l)->configuration = (uint16_t)other;
        ug_answer answer = ask(l, -1, "configs[%d]", other);
        if (answer != UG_UNKNOWN && !l->prober->pool->message.outcome.tuned.instead)
            *(answer == UG_FAILS ? &fail : &pass) |= UINT64_C(1) << ug_configuration_bit(other);
    }
    pass &= ~fail;
    if (!pass || l->lucky)
        l->predicate->configurations = own ? l->predicate->configurations | fail : UINT64_MAX;
    else if (step == 1 || __builtin_popcountll(fail) <= __builtin_popcountll(pass))
        l->predicate->configurations = fail;
    else
        l->predicate->configurations = ~pass;
}

static bool have_same_choices(const ug_option_info *a, const ug_option_info *b)
{
    int shared = 0;
    for (int i = 0; i < a->n_choices; i++)
        shared += ug_option_choice(b, a->choices[i]) < b->n_choices;
    return a->kind == UG_OPTION_INTEGER && b->kind == UG_OPTION_INTEGER && shared > 2;
}

static ug_answer ask_pair(learner *l, int i, double first, int j, double second)
{
    begin(l)->options[i] = first;
    l->next.options[j] = second;
    return ask(l, -1, "%s %g with %s %g", l->graph->options[i].name, first,
               l->graph->options[j].name, second);
}

/* As for the counts in a list, of which a kernel takes one for all. */
static void learn_differing(learner *l)
{
    const ug_option_info *options = l->graph->options;
    for (int i = 0; i < l->graph->n_options && !l->predicate->differing; i++) {
        for (int j = 0; j < i && !l->predicate->differing; j++) {
            double a = l->base->options[i], b = l->base->options[j];
            if (a == b || !have_same_choices(&options[i], &options[j]) ||
                ask_pair(l, i, a, j, a) != UG_PASSES || ask_pair(l, i, b, j, b) != UG_PASSES ||
                ask_pair(l, i, b, j, a) != UG_FAILS)
                continue;
            l->predicate->differing = UG_BIT(i) | UG_BIT(j);
            l->predicate->options[i] = l->predicate->options[j] = UINT32_MAX;
        }
    }
}

static void learn_gradients(learner *l, ug_set differentiable)
{
    const ug_graph *graph = l->graph;
    ug_prober *prober = l->prober;
    ug_set offered = ug_set_and(differentiable, prober->pool->caps.ops[l->base->op].gradients);
    UG_EACH_IN (i, l->base->gradients) {
        /* That a wrong gradient was asked for goes without saying. */
        if (prober->failure.symptom > UG_OVERWRITTEN &&
            UG_IN(prober->failure.ports, graph->n_outputs + i))
            continue;
        begin(l)->gradients = ug_set_minus(offered, ug_set_of(i));
        if (ask(l, -1, "no gradient for %s", graph->tensors[i].name) == UG_PASSES)
            ug_set_put(&l->predicate->with_gradient, i, true);
    }
    begin(l)->gradients = offered;
    ug_answer answer =
        UG_SAME_SET(offered, l->base->gradients) ? UG_UNKNOWN : ask(l, -1, "every gradient");
    UG_EACH_IN (i, answer == UG_PASSES ? ug_set_minus(offered, l->base->gradients) : UG_NONE) {
        ug_set_put(&begin(l)->gradients, i, true);
        if (ask(l, -1, "a gradient for %s", graph->tensors[i].name) == UG_PASSES)
            ug_set_put(&l->predicate->without_gradient, i, true);
    }
}

static void learn_values(learner *l, ug_set given)
{
    UG_EACH_IN (i, given) {
        const ug_port *port = &l->graph->tensors[i];
        const ug_recipe *own = &l->base->recipes[i];
        ug_recipe plain = ug_plain_recipe(port);
        if (own->pattern == plain.pattern && own->scale == plain.scale && own->mean == plain.mean &&
            !own->example && own->accent == UG_NO_ACCENT)
            continue;
        ug_case_make_values_plain(begin(l), i);
        ask(l, -1, "plain values in %s", port->name);
    }
    if (!UG_ANY_IN(l->base->gradients))
        return;
    begin(l);
    for (int i = l->graph->n_inputs; i < ug_graph_ports(l->graph); i++)
        l->next.recipes[i] = (ug_recipe){
            .pattern = UG_CONSTANT_VALUE, .mean = 1, .layout = l->base->recipes[i].layout};
    if (!ug_case_equal(&l->next, l->base) &&
        ask(l, -1, "an upstream gradient of ones") == UG_PASSES && !l->lucky)
        l->predicate->traits |= UG_BIT(UG_UPSTREAM_NOT_ONES);
}

static ug_answer ask_size(learner *l, int dim, int64_t size)
{
    if (ug_dim_is_bounded(&l->graph->dims[dim]) && ug_dim_fit(&l->graph->dims[dim], size) != size)
        return UG_UNKNOWN;
    begin(l)->sizes[dim] = size;
    return ask(l, dim, "%s %" PRId64, l->graph->dims[dim].name, size);
}

/* The dimensions that can make up for half of this one, as heads can for sequences in a grid. */
static ug_dims find_factors(learner *l, int dim)
{
    ug_dims factors = 0;
    for (int other = 0; other < l->graph->n_dims; other++) {
        if (other == dim || l->graph->dims[other].kind > UG_DIM_COUNT)
            continue;
        begin(l)->sizes[dim] = (l->base->sizes[dim] + 1) / 2;
        l->next.sizes[other] *= 2;
        if (is_affordable(l, &l->next) && l->next.sizes[dim] < l->base->sizes[dim] &&
            ug_probe(l->prober, &l->next) == UG_FAILS)
            factors |= UG_BIT(other);
    }
    return factors ? factors | UG_BIT(dim) : 0;
}

/* Whether larger values can, as for a sum that overflows. */
static bool fails_if_louder(learner *l, int dim)
{
    if (!UG_HAS(l->predicate->traits, UG_LARGE_INPUTS))
        return false;
    begin(l)->sizes[dim] = (l->base->sizes[dim] + 1) / 2;
    for (int i = 0; i < l->graph->n_inputs; i++) {
        ug_recipe *recipe = &l->next.recipes[i];
        recipe->mean *= fabsf(recipe->mean) >= 8 ? 4 : 1;
        recipe->scale *= recipe->scale >= 8 ? 4 : 1;
        recipe->amount *= fabsf(recipe->amount) >= 8 ? 4 : 1;
    }
    return ug_probe(l->prober, &l->next) == UG_FAILS;
}

/* An outline's dimensions are only inferred, so the size at which shrinking stopped often says no
 * more than that the others were small. It must then not stand as a condition. */
static void doubt_threshold(learner *l, int dim, ug_answer below)
{
    ug_predicate *p = l->predicate;
    ug_dims factors = below == UG_FAILS && !l->lucky && !p->factors ? find_factors(l, dim) : 0;
    if (factors) {
        p->factors = factors;
        p->least_product = (int64_t)ug_case_product(l->base, l->graph, factors);
        p->sizes[dim].least = 0;
    } else if (UG_HAS(p->factors, dim)) {
        p->sizes[dim].least = below == UG_FAILS ? 0 : p->sizes[dim].least;
    } else if (below == UG_FAILS || fails_if_louder(l, dim)) {
        p->sizes[dim].least = 0;
        p->traits |= UG_BIT(UG_ONLY_SOME);
    }
}

/* Whether it fails at this size if the others keep pace, as when one must equal or exceed it. */
static bool fails_in_proportion(learner *l, int dim, int64_t size)
{
    begin(l);
    for (int i = 0; i < l->graph->n_dims; i++)
        if (l->graph->dims[i].kind <= UG_DIM_COUNT && l->base->sizes[i] >= l->base->sizes[dim])
            l->next.sizes[i] = l->base->sizes[i] * size / l->base->sizes[dim];
    return is_affordable(l, &l->next) && ug_probe(l->prober, &l->next) == UG_FAILS;
}

/* Shrinking showed that smaller sizes pass. Among larger ones, faults spare the powers of two, or
 * the multiples of a block, or everything past some size. */
static void learn_size(learner *l, int dim)
{
    const ug_dim_info *info = &l->graph->dims[dim];
    ug_size_rule *rule = &l->predicate->sizes[dim];
    int64_t size = l->base->sizes[dim], step = info->multiple, power = 2;
    if (UG_HAS(ug_case_example_dims(l->base), dim)) { /* a pass would be for want of its values */
        rule->least = 0;
        l->predicate->traits |= UG_BIT(UG_ONLY_SOME);
        return;
    }
    ug_answer below =
        size > step ? ask_size(l, dim, info->kind == UG_DIM_ONE_OR ? 1 : size - step) : UG_UNKNOWN;
    ug_failure failure = l->prober->failure;
    if (below == UG_FAILS && /* for another reason */
        !UG_ANY_IN(
            ug_shared_unexplained(l->prober->pool->shared, &l->next, l->graph, &failure, false)))
        below = UG_UNKNOWN;
    if (l->graph->outline && rule->least)
        doubt_threshold(l, dim, below);
    if (info->kind == UG_DIM_ONE_OR || l->lucky)
        return;

    while (power <= size)
        power *= 2;
    int64_t first = power, last = UG_MAX(2 * power, info->kind == UG_DIM_FEATURE ? 1024 : 32);
    ug_answer answer = UG_FAILS;
    while (power <= last && (answer = ask_size(l, dim, power)) == UG_FAILS)
        power *= power < 8 ? 2 : 4;
    if (answer != UG_PASSES || ask_size(l, dim, 2 * power) != UG_PASSES)
        return;

    if (l->graph->outline && fails_in_proportion(l, dim, 2 * power)) {
        l->predicate->traits |= UG_BIT(UG_ONLY_SOME);
        return;
    }

    ug_answer at_multiple = ask_size(l, dim, 3 * power);
    if (at_multiple == UG_FAILS) {
        rule->not_power_of_two = power == first && (size & (size - 1));
    } else if (ask_size(l, dim, 2 * power + step) == UG_FAILS) {
        int64_t block = power;
        while (block > 2 * step && size % (block / 2) &&
               ask_size(l, dim, 2 * power + block / 2) == UG_PASSES)
            block /= 2;
        rule->not_multiple_of = block;
    } else if (at_multiple == UG_PASSES) {
        bool only =
            power == first && (size + step == power || ask_size(l, dim, size + step) == UG_PASSES);
        rule->most = only ? size : power - 1;
        /* Cases inside a crash or a hang are not run, so it must claim none that would pass. */
        for (int64_t fails = size;
             l->prober->failure.symptom <= UG_HANG && rule->most - fails >= step;) {
            int64_t middle = fails + UG_ROUND_UP((rule->most - fails + 1) / 2, step);
            if (ask_size(l, dim, middle) == UG_FAILS)
                fails = middle;
            else
                rule->most = middle - 1;
        }
    }
}

void ug_learn_predicate(ug_prober *prober, const ug_case *c, ug_predicate *predicate,
                        json_t *changes)
{
    const ug_capabilities *caps = &prober->pool->caps;
    const ug_plan *plan = ug_case_plan(c);
    learner l = {.prober = prober,
                 .base = c,
                 .graph = plan->graph,
                 .predicate = predicate,
                 .changes = changes,
                 .ports = prober->failure.ports,
                 .dearest = 5 * ug_capabilities_cost(caps, c, plan) + 20e6};
    ug_predicate_around(predicate, c, plan->graph);
    if (c->repeats > 1) { /* too dear to probe in any other way */
        begin(&l)->repeats = 1;
        ask(&l, -1, "no repeats");
        return;
    }
    l.lucky = is_lucky(&l);
    /* Sizes first: if the budget runs out, they say the most. */
    for (int dim = plan->graph->n_dims - 1; dim >= 0; dim--)
        if (ug_dim_is_chosen(&plan->graph->dims[dim]))
            learn_size(&l, dim);
    learn_gradients(&l, plan->graph->differentiable);
    learn_choices(&l);
    learn_configurations(&l);
    if (plan->graph->outline)
        learn_differing(&l);
    learn_values(&l, ug_case_tensors(c, plan->graph));
    prober->failure.ports = l.ports;
}
