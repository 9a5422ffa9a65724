/* Writes predicates: as JSON, and in words. Only conditions that exclude something appear. */
#include "fuzz/case/predicate.h"

#include "fuzz/case/case_json.h"

#include <inttypes.h>

const ug_trait_info ug_case_trait_info[UG_TRAITS] = {
    [UG_LARGE_INPUTS] = {"large_inputs", "an input has large values"},
    [UG_SMALL_INPUTS] = {"small_inputs", "an input is small"},
    [UG_ZERO_INPUTS] = {"zero_inputs", "an input has values at or near 0"},
    [UG_LARGE_UPSTREAM] = {"large_upstream", "the upstream gradient is large"},
    [UG_SMALL_UPSTREAM] = {"small_upstream", "the upstream gradient is small"},
    [UG_MASKED_INPUTS] = {"masked_inputs", "an input holds -inf"},
    [UG_IGNORED_LABELS] = {"ignored_labels", "labels are ignored"},
    [UG_UPSTREAM_NOT_ONES] = {"upstream_not_ones", "the upstream gradient is not all ones"},
    [UG_HUGE] = {"huge", "a tensor has more than 2^31 elements"},
    [UG_NAN_INPUTS] = {"nan_inputs", "an input holds NaN"},
    [UG_INFINITE_INPUTS] = {"infinite_inputs", "an input holds +inf"},
    [UG_EMPTY_SEQUENCES] = {"empty_sequences", "a sequence is empty"},
    [UG_GARBAGE] = {"garbage", "elements that the reference does not read hold NaN or garbage"},
    [UG_TUNES] = {"tunes", "it is the first call for its sizes, on which the autotuner tunes"},
    [UG_ONLY_SOME] = {"only_some", "only for some sizes or values"},
};

const char *const ug_relation_names[UG_RELATIONS] = {"none",   "exceeds", "exceeds_times",
                                                     "equals", "differs", "no_multiple"};
const char *const ug_extreme_names[UG_VALUE_MEASURES] = {
    "magnitude",    "height",   "depth",      "sunkenness",    "span",  "offset",
    "faintness",    "flatness", "last_label", "ignored_label", "range", "finest",
    "masked_start", "roundest", "zero_share", "masked_share"};

static bool excludes(uint32_t allowed, uint32_t all)
{
    return (all & ~allowed) != 0;
}

static uint32_t choices_of(const ug_option_info *option)
{
    return UG_BIT(option->n_choices) - 1;
}

/* A scalar's layout is restricted only if it has dimensions under other options. */
static uint32_t layouts_of(const ug_port *port)
{
    return port->rank ? ug_layouts_for(port) : UG_BIT(UG_VAST) - 1;
}

static const char *separator(uint32_t mask, int bit)
{
    return bit == ug_next_bit(mask, 0) ? "" : ug_next_bit(mask, bit + 1) < 0 ? " or " : ", ";
}

/* Begins "NAME is " or, where that is shorter, "NAME is not "; gives the choices to list. */
static uint32_t begin_choice(ug_text *text, const char *name, uint32_t allowed, uint32_t all)
{
    bool negated = __builtin_popcount(all & ~allowed) == 1 && __builtin_popcount(all) > 3;
    negated |= !(all & allowed); /* a value that the fuzzer does not try */
    ug_text_join(text, " and ", "%s is %s", name, negated ? "not " : "");
    return all & (negated ? ~allowed : allowed);
}

static void describe_size(ug_text *text, const char *name, const ug_size_rule *rule)
{
    if (rule->most && rule->most == UG_MAX(rule->least, 1))
        ug_text_join(text, " and ", "%s is %" PRId64, name, rule->most);
    else if (rule->most)
        ug_text_join(text, " and ", "%s is from %" PRId64 " to %" PRId64, name,
                     UG_MAX(rule->least, 1), rule->most);
    else if (rule->least > UG_MAX(rule->not_power_of_two ? 3 : 1, rule->remainder) &&
             rule->least != rule->modulus)
        ug_text_join(text, " and ", "%s is at least %" PRId64, name, rule->least);
    if (rule->not_power_of_two)
        ug_text_join(text, " and ", "%s is not a power of two", name);
    if (rule->not_multiple_of)
        ug_text_join(text, " and ", "%s is not a multiple of %" PRId64, name,
                     rule->not_multiple_of);
    if (rule->remainder)
        ug_text_join(text, " and ", "%s is %" PRId64 " more than a multiple of %" PRId64, name,
                     rule->remainder, rule->modulus);
    else if (rule->modulus)
        ug_text_join(text, " and ", "%s is a multiple of %" PRId64, name, rule->modulus);
}

static void describe_relation(ug_text *text, const ug_relation *relation, const ug_graph *graph)
{
    static const char *const words[UG_RELATIONS] = {
        "", "is more than", "is more than", "equals", "differs from", "is not a multiple of"};
    ug_text_join(text, " and ", "%s %s %s", graph->dims[relation->left].name,
                 relation->by < 0 ? "is at least" : words[relation->kind],
                 graph->dims[relation->right].name);
    if (relation->by > 0)
        ug_text_add(text, " %c %" PRId64, relation->kind == UG_EXCEEDS ? '+' : '*', relation->by);
}

static void describe_configurations(ug_text *text, uint64_t allowed)
{
    bool negated = UG_HAS(allowed, 63) && __builtin_popcountll(allowed) > 32;
    uint64_t left = negated ? ~allowed : allowed;
    ug_text_join(text, " and ", "the autotuner %s", negated ? "does not pick" : "picks");
    for (const char *between = " "; left; between = left & (left - 1) ? ", " : " or ") {
        int number = __builtin_ctzll(left);
        ug_text_add(text, "%sconfigs[%d%s]", between, number, number == 63 ? ":" : "");
        left &= left - 1;
    }
}

/* Adds "a row of x is all zeros", or "constant", if the amount is one of those. */
static bool describe_utmost(ug_text *text, const ug_amount *amount, const char *name)
{
    bool is_utmost = amount->least >= UG_MOST_EXTREME / 2 && amount->measure >= UG_OFFSET;
    if (is_utmost)
        ug_text_join(text, " and ", "a row of %s is %s", name,
                     amount->measure == UG_FAINTNESS ? "all zeros" : "constant");
    return is_utmost;
}

/* Gives the traits that it says more exactly. */
static uint32_t describe_amount(ug_text *text, const ug_amount *amount, const ug_graph *graph)
{
    static const char *const words[UG_EXTREMES][3] = {
        [UG_MAGNITUDE] = {"", " has large values, past about ±", ""},
        [UG_HEIGHT] = {"", " has large values, above about ", ""},
        [UG_DEPTH] = {"", " has large values, below about -", ""},
        [UG_SUNKENNESS] = {"a row of ", " has only values below about -", ""},
        [UG_SPAN] = {"a row of ", " spans more than about ", ""},
        [UG_OFFSET] = {"a row of ", " has a large mean, over about ", " times its deviation"},
        [UG_FAINTNESS] = {"a row of ", " is small, within about ±", ""},
        [UG_FLATNESS] = {"a row of ", " varies by less than about ", ""}};
    const char *const *own = words[amount->measure];
    const char *name = graph->tensors[amount->tensor].name;
    bool small = ug_extreme_is_inverse(amount->measure);
    if (amount->measure == UG_HAS_LAST_CLASS) {
        ug_text_join(text, " and ", "%s holds its last class", name);
        return 0;
    }
    if (amount->measure == UG_HAS_IGNORED) {
        ug_text_join(text, " and ", "%s", ug_case_trait_info[UG_IGNORED_LABELS].words);
        return UG_BIT(UG_IGNORED_LABELS);
    }
    if (!describe_utmost(text, amount, name))
        ug_text_join(text, " and ", "%s%s%s%g%s", own[0], name, own[1],
                     (double)(small ? 1 / amount->least : amount->least), own[2]);
    if (amount->tensor >= graph->n_inputs)
        return UG_BIT(small ? UG_SMALL_UPSTREAM : UG_LARGE_UPSTREAM);
    return small ? UG_BIT(UG_SMALL_INPUTS) | UG_BIT(UG_ZERO_INPUTS) : UG_BIT(UG_LARGE_INPUTS);
}

void ug_describe_predicate(ug_text *text, const ug_predicate *p, const ug_graph *graph)
{
    if (excludes(p->dtypes, UG_CASE_DTYPES)) {
        uint32_t listed = begin_choice(text, "dtype", p->dtypes, UG_CASE_DTYPES);
        UG_EACH_BIT (i, listed)
            ug_text_add(text, "%s%s", separator(listed, i), ug_dtypes[i].name);
    }
    for (int o = 0; o < graph->n_options; o++) {
        const ug_option_info *option = &graph->options[o];
        if (!excludes(p->options[o], choices_of(option)))
            continue;
        uint32_t listed = begin_choice(text, option->name, p->options[o], choices_of(option));
        UG_EACH_BIT (i, listed) {
            ug_text_add(text, "%s", separator(listed, i));
            ug_describe_option(text, option, option->choices[i]);
        }
    }
    for (int t = 0; t < ug_graph_ports(graph); t++) {
        const ug_port *port = &graph->tensors[t];
        if (!excludes(p->layouts[t], layouts_of(port)))
            continue;
        uint32_t listed = begin_choice(text, port->name, p->layouts[t], layouts_of(port));
        UG_EACH_BIT (i, listed)
            ug_text_add(text, "%s%s", separator(listed, i), ug_layout_names[i]);
    }
    for (int i = 0; i < graph->n_dims; i++)
        describe_size(text, graph->dims[i].name, &p->sizes[i]);
    UG_EACH_BIT (i, p->factors)
        ug_text_join(text, i == ug_next_bit(p->factors, 0) ? " and " : " * ", "%s",
                     graph->dims[i].name);
    if (p->factors)
        ug_text_add(text, " is at least %" PRId64, p->least_product);
    if (p->relation.kind)
        describe_relation(text, &p->relation, graph);
    if (p->configurations != UINT64_MAX)
        describe_configurations(text, p->configurations);
    UG_EACH_BIT (i, p->differing)
        ug_text_join(text, i == ug_next_bit(p->differing, 0) ? " and " : " differs from ", "%s",
                     graph->options[i].name);
    if (p->order)
        ug_text_join(text, " and ", "%s", ug_order_words[p->order]);
    UG_EACH_IN (i, ug_set_or(p->with_gradient, p->without_gradient))
        ug_text_join(text, " and ", "%s needs %s gradient", graph->tensors[i].name,
                     UG_IN(p->with_gradient, i) ? "a" : "no");
    uint32_t traits = p->traits;
    for (int i = 0; i < UG_MAX_AMOUNTS; i++)
        if (p->amounts[i].least > 0)
            traits &= ~describe_amount(text, &p->amounts[i], graph);
    UG_EACH_BIT (i, traits)
        ug_text_join(text, " and ", "%s", ug_case_trait_info[i].words);
    if (!text->length)
        ug_text_add(text, "always");
}

/* Takes `value` over, and leaves it out if it is empty. */
static void set_unless_empty(json_t *object, const char *key, json_t *value)
{
    if (json_array_size(value) || json_object_size(value))
        json_object_set(object, key, value);
    json_decref(value);
}

static json_t *size_to_json(const ug_size_rule *rule)
{
    return json_pack("{so* so* so* so* so* so*}", "least",
                     rule->least > 1 ? json_integer(rule->least) : NULL, "most",
                     rule->most ? json_integer(rule->most) : NULL, "not_multiple_of",
                     rule->not_multiple_of ? json_integer(rule->not_multiple_of) : NULL, "modulus",
                     rule->modulus ? json_integer(rule->modulus) : NULL, "remainder",
                     rule->remainder ? json_integer(rule->remainder) : NULL, "not_power_of_two",
                     rule->not_power_of_two ? json_true() : NULL);
}

static void add_relation_and_amounts(json_t *json, const ug_predicate *p, const ug_graph *graph)
{
    const ug_relation *r = &p->relation;
    if (r->kind)
        json_object_set_new(json, "relation",
                            json_pack("{ss ss ss so*}", "left", graph->dims[r->left].name, "is",
                                      ug_relation_names[r->kind], "right",
                                      graph->dims[r->right].name, "by",
                                      r->by ? json_integer(r->by) : NULL));
    json_t *amounts = json_array(), *configurations = json_array();
    for (const ug_amount *a = p->amounts; a < p->amounts + UG_MAX_AMOUNTS; a++)
        if (a->least > 0)
            json_array_append_new(amounts,
                                  json_pack("{ss ss so}", "tensor", graph->tensors[a->tensor].name,
                                            "measure", ug_extreme_names[a->measure], "least",
                                            ug_json_float(a->least)));
    for (int i = 0; i < 64 && p->configurations != UINT64_MAX; i++)
        if (UG_HAS(p->configurations, i))
            json_array_append_new(configurations, json_integer(i));
    set_unless_empty(json, "amounts", amounts);
    set_unless_empty(json, "configurations", configurations);
}

json_t *ug_predicate_to_json(const ug_predicate *p, const ug_graph *graph)
{
    json_t *json = json_object(), *dtypes = json_array(), *options = json_object();
    json_t *layouts = json_object(), *sizes = json_object(), *gradients = json_object();
    json_t *values = json_array();
    UG_EACH_BIT (i, excludes(p->dtypes, UG_CASE_DTYPES) ? p->dtypes & UG_CASE_DTYPES : 0)
        json_array_append_new(dtypes, json_string(ug_dtypes[i].name));
    for (int o = 0; o < graph->n_options; o++) {
        const ug_option_info *option = &graph->options[o];
        json_t *allowed = json_array();
        uint32_t all = choices_of(option);
        UG_EACH_BIT (i, excludes(p->options[o], all) ? p->options[o] & all : 0)
            json_array_append_new(allowed, ug_option_to_json(option, option->choices[i]));
        set_unless_empty(options, option->name, allowed);
    }
    for (int t = 0; t < ug_graph_ports(graph); t++) {
        json_t *allowed = json_array();
        uint32_t all = layouts_of(&graph->tensors[t]);
        UG_EACH_BIT (i, excludes(p->layouts[t], all) ? p->layouts[t] & all : 0)
            json_array_append_new(allowed, json_string(ug_layout_names[i]));
        set_unless_empty(layouts, graph->tensors[t].name, allowed);
    }
    for (int i = 0; i < graph->n_dims; i++)
        set_unless_empty(sizes, graph->dims[i].name, size_to_json(&p->sizes[i]));
    UG_EACH_IN (i, ug_set_or(p->with_gradient, p->without_gradient))
        json_object_set_new(gradients, graph->tensors[i].name,
                            json_boolean(UG_IN(p->with_gradient, i)));
    UG_EACH_BIT (i, p->traits)
        json_array_append_new(values, json_string(ug_case_trait_info[i].name));
    set_unless_empty(json, "dtypes", dtypes);
    set_unless_empty(json, "options", options);
    set_unless_empty(json, "layouts", layouts);
    set_unless_empty(json, "sizes", sizes);
    set_unless_empty(json, "gradients", gradients);
    set_unless_empty(json, "values", values);
    json_t *factors = json_array(), *differing = json_array();
    UG_EACH_BIT (i, p->factors)
        json_array_append_new(factors, json_string(graph->dims[i].name));
    UG_EACH_BIT (i, p->differing)
        json_array_append_new(differing, json_string(graph->options[i].name));
    set_unless_empty(json, "factors", factors);
    set_unless_empty(json, "differing", differing);
    json_object_update_new(json, json_pack("{so* ss*}", "least_product",
                                           p->factors ? json_integer(p->least_product) : NULL,
                                           "order", p->order ? ug_order_names[p->order] : NULL));
    add_relation_and_amounts(json, p, graph);
    return json;
}
