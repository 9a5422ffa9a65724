/* Matches, words and stores hints. */
#include "fuzz/findings/hints.h"

#include "fuzz/case/case_json.h"

#include <math.h>
#include <stdlib.h>

enum { MEASURES = UG_HAS_LAST_CLASS }; /* those of floats */

typedef struct quantity {
    enum { DTYPE, OPTION, SIZE, MEASURE } kind;
    int of; /* the option, dimension or tensor */
    ug_extreme measure;
} quantity;

int ug_quantities(const ug_graph *graph)
{
    return 1 + graph->n_options + graph->n_dims +
           MEASURES * UG_MIN(ug_graph_ports(graph), UG_MEASURED_TENSORS);
}

static quantity quantity_of(const ug_hint *hint, const ug_graph *graph)
{
    int option = hint->quantity - 1, dim = option - graph->n_options, rest = dim - graph->n_dims;
    return option < 0 ? (quantity){.kind = DTYPE}
           : dim < 0  ? (quantity){OPTION, .of = option}
           : rest < 0 ? (quantity){SIZE, .of = dim}
                      : (quantity){MEASURE, rest / MEASURES, rest % MEASURES};
}

static float value_in(quantity q, const ug_case *c, const ug_extremes *measures)
{
    return q.kind == MEASURE ? measures->of[q.of][q.measure]
           : q.kind == SIZE  ? (float)c->sizes[q.of]
           : q.kind == DTYPE
               ? (float)c->dtype
               : (float)ug_option_choice(&ug_op_graph(c->op)->options[q.of], c->options[q.of]);
}

bool ug_hint_set(ug_hint *hint, const ug_case *c, const ug_extremes *measures)
{
    const ug_graph *graph = ug_op_graph(c->op);
    quantity q = quantity_of(hint, graph);
    hint->value = value_in(q, c, measures);
    if ((hint->is >= UG_IS) != (q.kind <= OPTION))
        return false;
    if (q.kind != MEASURE)
        return q.kind != OPTION || (int)hint->value < graph->options[q.of].n_choices;
    bool inverse = ug_extreme_is_inverse(q.measure);
    if (hint->value == 0)
        return !inverse;
    char shown[32];
    UG_FORMAT(shown, "%.2g", (double)(inverse ? 1 / hint->value : hint->value));
    hint->value = inverse ? 1 / strtof(shown, NULL) : strtof(shown, NULL);
    return isfinite(hint->value);
}

bool ug_hints_hold(const ug_hints *hints, const ug_case *c, const ug_extremes *measures)
{
    bool holds = true;
    for (int i = hints->count - 1; holds && i >= 0; i--) {
        const ug_hint *hint = &hints->items[i];
        float value = value_in(quantity_of(hint, ug_op_graph(c->op)), c, measures);
        holds = hint->is == UG_AT_LEAST  ? value >= hint->value
                : hint->is == UG_AT_MOST ? value <= hint->value
                                         : (value == hint->value) == (hint->is == UG_IS);
    }
    return holds;
}

int ug_hint_tensor(const ug_hint *hint, const ug_graph *graph)
{
    quantity q = quantity_of(hint, graph);
    return q.kind == MEASURE ? q.of : -1;
}

ug_amount ug_hints_amount(const ug_hints *hints, const ug_graph *graph)
{
    for (const ug_hint *hint = hints->items; hint < hints->items + hints->count; hint++) {
        quantity q = quantity_of(hint, graph);
        if (q.kind == MEASURE && hint->is == UG_AT_LEAST)
            return (ug_amount){q.of, q.measure, hint->value};
    }
    return (ug_amount){0};
}

static const char *name_of(quantity q, const ug_graph *graph)
{
    return q.kind == MEASURE  ? graph->tensors[q.of].name
           : q.kind == SIZE   ? graph->dims[q.of].name
           : q.kind == OPTION ? graph->options[q.of].name
                              : "dtype";
}

static void describe_measure(ug_text *text, const ug_hint *hint, quantity q, const char *name)
{
    /* Before the name, before the figure, and after it; for at least so extreme, and at most. */
    static const char *const words[MEASURES][2][3] = {
        [UG_MAGNITUDE] = {{"", "reaches ±", ""}, {"", "stays within ±", ""}},
        [UG_HEIGHT] = {{"", "goes up to ", ""}, {"", "never goes above ", ""}},
        [UG_DEPTH] = {{"", "goes down to ", ""}, {"", "never goes below ", ""}},
        [UG_SUNKENNESS] = {{"a row of ", "never goes above ", ""},
                           {"every row of ", "goes up to ", ""}},
        [UG_SPAN] = {{"a row of ", "spans at least ", ""}, {"no row of ", "spans more than ", ""}},
        [UG_OFFSET] = {{"a row of ", "has a mean of at least ", " times its deviation"},
                       {"no row of ", "has a mean of over ", " times its deviation"}},
        [UG_FAINTNESS] = {{"a row of ", "stays within ±", ""}, {"every row of ", "reaches ±", ""}},
        [UG_FLATNESS] = {{"a row of ", "has a deviation of at most ", ""},
                         {"every row of ", "has a deviation of at least ", ""}}};
    bool negated = q.measure == UG_DEPTH || q.measure == UG_SUNKENNESS;
    float shown = ug_extreme_is_inverse(q.measure) ? 1 / hint->value
                  : negated                        ? 0 - hint->value
                                                   : hint->value;
    const char *const *own = words[q.measure][hint->is];
    ug_amount amount = {q.of, q.measure, hint->value};
    if (hint->is != UG_AT_LEAST || !ug_describe_utmost(text, &amount, name))
        ug_text_join(text, " and ", "%s%s %s%g%s", own[0], name, own[1], (double)shown, own[2]);
}

static void describe(ug_text *text, const ug_hint *hint, const ug_graph *graph)
{
    static const char *const words[UG_COMPARISONS] = {"is at least", "is at most", "is", "is not"};
    quantity q = quantity_of(hint, graph);
    if (q.kind == MEASURE) {
        describe_measure(text, hint, q, name_of(q, graph));
        return;
    }
    ug_text_join(text, " and ", "%s %s ", name_of(q, graph), words[hint->is]);
    if (q.kind == SIZE)
        ug_text_add(text, "%.0f", (double)hint->value);
    else if (q.kind == DTYPE)
        ug_text_add(text, "%s", ug_dtypes[(int)hint->value].name);
    else
        ug_describe_option(text, &graph->options[q.of],
                           graph->options[q.of].choices[(int)hint->value]);
}

json_t *ug_hint_to_json(const ug_hint *hint, const ug_graph *graph)
{
    static const char *const names[UG_COMPARISONS] = {"at_least", "at_most", "equal", "unequal"};
    quantity q = quantity_of(hint, graph);
    json_t *value = q.kind == DTYPE ? json_string(ug_dtypes[(int)hint->value].name)
                    : q.kind == OPTION
                        ? ug_option_to_json(&graph->options[q.of],
                                            graph->options[q.of].choices[(int)hint->value])
                        : ug_json_float(hint->value);
    return json_pack("{ss ss* ss so}", "of", name_of(q, graph), "measure",
                     q.kind == MEASURE ? ug_extreme_names[q.measure] : NULL, "is", names[hint->is],
                     "value", value);
}

void ug_finding_set_hints(json_t *finding, const ug_hints *hints, const ug_graph *graph)
{
    json_object_del(finding, "hints");
    json_object_del(finding, "mostly_where");
    if (!hints->count)
        return;
    ug_text words = {0};
    json_t *list = json_array();
    for (int i = 0; i < hints->count; i++) {
        describe(&words, &hints->items[i], graph);
        json_array_append_new(list, ug_hint_to_json(&hints->items[i], graph));
    }
    json_object_set_new(finding, "mostly_where", ug_json_take_text(&words));
    json_object_set_new(finding, "hints", list);
}
