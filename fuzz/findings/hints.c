/* Matches, words and stores hints. */
#include "fuzz/findings/hints.h"

#include "fuzz/case/case_json.h"

#include <math.h>
#include <stdlib.h>

/* Stand for "more than 0" and "less than UG_MOST_EXTREME". */
static const float any_at_all = 1e-30F, short_of_utmost = UG_MOST_EXTREME / 2;

typedef enum quantity_kind {
    DTYPE,
    OPTION,
    LAYOUT,
    SIZE,
    ALIGNMENT, /* the greatest power of two that divides a size */
    ELEMENTS,
    /* The rest are of values. */
    MEASURE,
    OVERREACH, /* 1 if a tensor of labels goes above a size */
    PRODUCT,   /* of two tensors' magnitudes */
    KINDS
} quantity_kind;

typedef struct quantity {
    quantity_kind kind;
    int of;             /* the option, dimension or tensor */
    int other;          /* the second tensor, or the dimension */
    ug_extreme measure; /* UG_MAGNITUDE for other kinds */
} quantity;

/* How many there are of each kind: for each value of `of`, so many. */
typedef struct family {
    int firsts, seconds;
} family;

static family family_of(quantity_kind kind, const ug_graph *graph)
{
    int tensors = UG_MIN(ug_graph_ports(graph), UG_MEASURED_TENSORS), dims = graph->n_dims;
    const family all[KINDS] = {[DTYPE] = {1, 1},
                               [OPTION] = {graph->n_options, 1},
                               [LAYOUT] = {tensors, 1},
                               [SIZE] = {dims, 1},
                               [ALIGNMENT] = {dims, 1},
                               [ELEMENTS] = {tensors, 1},
                               [MEASURE] = {tensors, UG_VALUE_MEASURES},
                               [OVERREACH] = {tensors, dims},
                               [PRODUCT] = {tensors, tensors}};
    return all[kind];
}

int ug_quantities(const ug_graph *graph)
{
    int count = 0;
    for (quantity_kind kind = 0; kind < KINDS; kind++)
        count += family_of(kind, graph).firsts * family_of(kind, graph).seconds;
    return count;
}

static quantity quantity_of(const ug_hint *hint, const ug_graph *graph)
{
    quantity_kind kind = 0;
    int rest = hint->quantity;
    family own = family_of(kind, graph);
    for (; rest >= own.firsts * own.seconds; own = family_of(++kind, graph))
        rest -= own.firsts * own.seconds;
    return kind == MEASURE ? (quantity){kind, rest / own.seconds, .measure = rest % own.seconds}
                           : (quantity){kind, rest / own.seconds, .other = rest % own.seconds};
}

static bool has_labels(const ug_graph *graph, int tensor)
{
    return graph->tensors[tensor].domain == UG_LABELS;
}

uint32_t ug_hint_choices(const ug_hint *hint, const ug_graph *graph)
{
    quantity q = quantity_of(hint, graph);
    return q.kind == DTYPE    ? UG_CASE_DTYPES
           : q.kind == OPTION ? UG_BIT(graph->options[q.of].n_choices) - 1
           : q.kind == LAYOUT ? UG_BIT(UG_LAYOUTS) - 1
                              : 0;
}

bool ug_hint_makes_sense(const ug_hint *hint, const ug_graph *graph)
{
    quantity q = quantity_of(hint, graph);
    if (q.kind == OVERREACH)
        return hint->is == UG_AT_LEAST && has_labels(graph, q.of) &&
               ug_dim_is_chosen(&graph->dims[q.other]);
    if (q.kind == PRODUCT)
        return hint->is == UG_AT_LEAST && q.of < q.other && !has_labels(graph, q.of) &&
               !has_labels(graph, q.other);
    if (q.kind == ALIGNMENT || q.measure == UG_ROUNDEST) /* the other way mostly says a size */
        return hint->is == (q.kind == ALIGNMENT ? UG_AT_MOST : UG_AT_LEAST);
    return (hint->is >= UG_IS) == (q.kind <= LAYOUT) && !(q.kind == DTYPE && hint->in_16_bits) &&
           q.measure != UG_HAS_LAST_CLASS && q.measure != UG_HAS_IGNORED;
}

float ug_hint_read(const ug_hint *hint, const ug_case *c, const ug_extremes *measures)
{
    const ug_graph *graph = ug_op_graph(c->op);
    quantity q = quantity_of(hint, graph);
    switch (q.kind) {
    case DTYPE:
        return (float)c->dtype;
    case OPTION:
        return (float)ug_option_choice(&graph->options[q.of], c->options[q.of]);
    case LAYOUT:
        return c->recipes[q.of].layout;
    case SIZE:
        return (float)c->sizes[q.of];
    case ALIGNMENT:
        return (float)(c->sizes[q.of] & -c->sizes[q.of]);
    case ELEMENTS:
        return (float)ug_port_elements(&ug_case_plan(c)->graph->tensors[q.of], c->sizes);
    case OVERREACH:
        return measures->of[q.of][UG_HEIGHT] > (float)c->sizes[q.other];
    case PRODUCT:
        return fminf(measures->of[q.of][UG_MAGNITUDE] * measures->of[q.other][UG_MAGNITUDE],
                     UG_MOST_EXTREME);
    case MEASURE:
    case KINDS:
        break;
    }
    return measures->of[q.of][q.measure];
}

static bool admits(const ug_hint *hint, float value)
{
    return hint->is == UG_AT_LEAST  ? value >= hint->value
           : hint->is == UG_AT_MOST ? value <= hint->value
                                    : (value == hint->value) == (hint->is == UG_IS);
}

/* A measure needs no figure if it only tells 0 or UG_MOST_EXTREME from the rest. */
static bool is_at_an_end(const ug_hint *hint)
{
    return hint->value <= any_at_all || hint->value >= short_of_utmost;
}

static bool parts_at(ug_hint *hint, float value, float kept, float left_out)
{
    hint->value = value;
    return admits(hint, kept) && !admits(hint, left_out);
}

bool ug_hint_part(ug_hint *hint, const ug_graph *graph, float kept, float left_out)
{
    quantity q = quantity_of(hint, graph);
    if (q.kind < MEASURE || q.kind == OVERREACH || q.measure == UG_ROUNDEST) {
        hint->value = hint->is == UG_IS_NOT ? left_out : kept;
        return q.kind > LAYOUT || UG_HAS(ug_hint_choices(hint, graph), (int)hint->value);
    }
    /* A smaller product would only say of two tensors at once that they are not faint. */
    if (q.kind == PRODUCT &&
        left_out < ug_extreme_beyond_plain(UG_MAGNITUDE, &graph->tensors[q.of]))
        return false;
    bool inverse = ug_extreme_is_inverse(q.measure);
    /* Only these have words for that end. */
    bool has_utmost = inverse || q.measure == UG_FINEST,
         has_0 = !has_utmost && q.measure != UG_OFFSET;
    if (kept == 0 || left_out == 0)
        return has_0 && parts_at(hint, kept == 0 ? 0 : any_at_all, kept, left_out);
    if (kept > short_of_utmost || left_out > short_of_utmost)
        return has_utmost &&
               parts_at(hint, kept > left_out ? kept : short_of_utmost, kept, left_out);
    bool counts =
        q.measure == UG_MASKED_START || (has_labels(graph, q.of) && q.measure != UG_OFFSET &&
                                         !inverse && q.measure < UG_ZERO_SHARE);
    if (counts)
        return parts_at(hint, kept, kept, left_out);
    double middle = sqrt((double)kept * left_out);
    for (int digits = 1; digits <= 2; digits++) {
        char shown[32];
        UG_FORMAT(shown, "%.*g", digits, inverse ? 1 / middle : middle);
        if (parts_at(hint, inverse ? 1 / strtof(shown, NULL) : strtof(shown, NULL), kept, left_out))
            return !is_at_an_end(hint);
    }
    return false;
}

int ug_hint_intricacy(const ug_hint *hint, const ug_graph *graph)
{
    quantity_kind kind = quantity_of(hint, graph).kind;
    return hint->in_16_bits + (kind >= MEASURE && !is_at_an_end(hint)) + (kind == PRODUCT);
}

static bool holds(const ug_hint *hint, const ug_case *c, const ug_extremes *measures)
{
    return (hint->in_16_bits && c->dtype == UG_FP32) ||
           admits(hint, ug_hint_read(hint, c, measures));
}

bool ug_hints_hold(const ug_hints *hints, const ug_case *c, const ug_extremes *measures)
{
    for (const ug_hint *hint = hints->items; hint < hints->items + hints->count; hint++)
        if (!holds(hint, c, measures))
            return false;
    return true;
}

bool ug_hints_may_hold(const ug_hints *hints, const ug_case *c)
{
    static const ug_extremes unread;
    for (const ug_hint *hint = hints->items; hint < hints->items + hints->count; hint++)
        if (quantity_of(hint, ug_op_graph(c->op)).kind < MEASURE && !holds(hint, c, &unread))
            return false;
    return true;
}

ug_set ug_hint_tensors(const ug_hint *hint, const ug_graph *graph)
{
    quantity q = quantity_of(hint, graph);
    return q.kind < MEASURE
               ? UG_NONE
               : ug_set_or(ug_set_of(q.of), ug_set_of(q.kind == PRODUCT ? q.other : q.of));
}

void ug_hints_amounts(const ug_hints *hints, const ug_graph *graph, ug_amount amounts[2])
{
    for (const ug_hint *hint = hints->items; hint < hints->items + hints->count; hint++) {
        quantity q = quantity_of(hint, graph);
        /* Less only says that the values are not degenerate; but a negative row is unusual. */
        const float mildest = q.measure == UG_SUNKENNESS ? 0 : 1 / 6.0F;
        if ((q.kind != MEASURE && q.kind != PRODUCT) || q.measure >= UG_EXTREMES ||
            hint->is != UG_AT_LEAST ||
            hint->value < mildest * ug_extreme_beyond_plain(q.measure, &graph->tensors[q.of]))
            continue;
        amounts[0] = (ug_amount){q.of, q.measure, hint->value};
        if (q.kind == PRODUCT)
            amounts[1] = (ug_amount){q.other, q.measure, hint->value};
        return;
    }
}

static const char *name_of(quantity q, const ug_graph *graph)
{
    return q.kind >= ELEMENTS || q.kind == LAYOUT ? graph->tensors[q.of].name
           : q.kind >= SIZE                       ? graph->dims[q.of].name
           : q.kind == OPTION                     ? graph->options[q.of].name
                                                  : "dtype";
}

/* Null if it has none. */
static const char *other_name_of(quantity q, const ug_graph *graph)
{
    return q.kind == PRODUCT     ? graph->tensors[q.other].name
           : q.kind == OVERREACH ? graph->dims[q.other].name
                                 : NULL;
}

static void describe_end(ug_text *text, const ug_hint *hint, quantity q, const char *name)
{
    /* Before the name, and after it; for at least so extreme, and at most. */
    static const char *const words[UG_VALUE_MEASURES][2][2] = {
        [UG_MAGNITUDE] = {{"", "is not all zeros"}, {"", "is all zeros"}},
        [UG_HEIGHT] = {{"", "goes above 0"}, {"", "never goes above 0"}},
        [UG_DEPTH] = {{"", "goes below 0"}, {"", "never goes below 0"}},
        [UG_SUNKENNESS] = {{"a row of ", "is all negative"}, {"no row of ", "is all negative"}},
        [UG_SPAN] = {{"a row of ", "is not constant"}, {"every row of ", "is constant"}},
        [UG_FAINTNESS] = {{"a row of ", "is all zeros"}, {"no row of ", "is all zeros"}},
        [UG_FLATNESS] = {{"a row of ", "is constant"}, {"no row of ", "is constant"}},
        [UG_RANGE] = {{"", "is not constant"}, {"", "is constant"}},
        [UG_FINEST] = {{"", "is all zeros"}, {"", "is not all zeros"}},
        [UG_MASKED_START] = {{"a row of ", "begins with -inf"}, {"no row of ", "begins with -inf"}},
        [UG_ZERO_SHARE] = {{"", "holds a 0"}, {"", "holds no 0"}},
        [UG_MASKED_SHARE] = {{"", "holds -inf"}, {"", "holds no -inf"}}};
    const char *const *own = words[q.measure][hint->is];
    ug_text_join(text, " and ", "%s%s %s", own[0], name, own[1]);
}

static void describe_measure(ug_text *text, const ug_hint *hint, quantity q, const char *name)
{
    /* Before the name, before the figure, and after it; for at least so extreme, and at most. */
    static const char *const words[UG_VALUE_MEASURES][2][3] = {
        [UG_MAGNITUDE] = {{"", "reaches ±", ""}, {"", "stays within ±", ""}},
        [UG_HEIGHT] = {{"", "reaches ", " or more"}, {"", "never goes above ", ""}},
        [UG_DEPTH] = {{"", "reaches ", " or less"}, {"", "never goes below ", ""}},
        [UG_SUNKENNESS] = {{"a row of ", "never goes above ", ""},
                           {"every row of ", "reaches ", " or more"}},
        [UG_SPAN] = {{"a row of ", "spans at least ", ""}, {"no row of ", "spans more than ", ""}},
        [UG_OFFSET] = {{"a row of ", "has a mean of at least ", " times its deviation"},
                       {"no row of ", "has a mean of over ", " times its deviation"}},
        [UG_FAINTNESS] = {{"a row of ", "stays within ±", ""}, {"every row of ", "reaches ±", ""}},
        [UG_FLATNESS] = {{"a row of ", "has a deviation of at most ", ""},
                         {"every row of ", "has a deviation of at least ", ""}},
        [UG_RANGE] = {{"", "spans at least ", ""}, {"", "spans at most ", ""}},
        [UG_FINEST] = {{"", "has no value within ±", " but 0"},
                       {"", "has a value within ±", " that is not 0"}},
        [UG_MASKED_START] = {{"a row of ", "begins with at least ", " times -inf"},
                             {"no row of ", "begins with more than ", " times -inf"}},
        [UG_ROUNDEST] = {{"", "holds a multiple of ", " that is not 0"}},
        [UG_ZERO_SHARE] = {{"", "is at least ", "% zeros"}, {"", "is at most ", "% zeros"}},
        [UG_MASKED_SHARE] = {{"", "is at least ", "% -inf"}, {"", "is at most ", "% -inf"}}};
    bool negated = q.measure == UG_DEPTH || q.measure == UG_SUNKENNESS;
    float shown = ug_extreme_is_inverse(q.measure) ? 1 / hint->value
                  : q.measure >= UG_ZERO_SHARE     ? 100 * hint->value
                  : negated                        ? -hint->value
                                                   : hint->value;
    const char *const *own = words[q.measure][hint->is];
    ug_text_join(text, " and ", "%s%s %s%g%s", own[0], name, own[1], (double)shown, own[2]);
}

static void describe(ug_text *text, const ug_hint *hint, const ug_graph *graph)
{
    static const char *const words[UG_COMPARISONS] = {"at least ", "at most ", "", "not "};
    quantity q = quantity_of(hint, graph);
    const char *name = name_of(q, graph), *other = other_name_of(q, graph), *is = words[hint->is];
    double value = hint->value;
    switch (q.kind) {
    case DTYPE:
        ug_text_join(text, " and ", "dtype is %s%s", is, ug_dtypes[(int)value].name);
        break;
    case OPTION:
        ug_text_join(text, " and ", "%s is %s", name, is);
        ug_describe_option(text, &graph->options[q.of], graph->options[q.of].choices[(int)value]);
        break;
    case LAYOUT:
        ug_text_join(text, " and ", "%s is %s%s", name, is, ug_layout_names[(int)value]);
        break;
    case SIZE:
        ug_text_join(text, " and ", "%s is %s%.0f", name, is, value);
        break;
    case ALIGNMENT:
        ug_text_join(text, " and ", "%s is not a multiple of %.0f", name, 2 * value);
        break;
    case ELEMENTS:
        ug_text_join(text, " and ", "%s has %s%.0f elements", name, is, value);
        break;
    case MEASURE:
        (is_at_an_end(hint) ? describe_end : describe_measure)(text, hint, q, name);
        break;
    case OVERREACH:
        ug_text_join(text, " and ", "%s goes above %s", name, other);
        break;
    case PRODUCT:
        ug_text_join(text, " and ", "max|%s| * max|%s| is %s%g", name, other, is, value);
        break;
    case KINDS:
        break;
    }
    if (hint->in_16_bits)
        ug_text_add(text, " (or dtype is fp32)");
}

json_t *ug_hint_to_json(const ug_hint *hint, const ug_graph *graph)
{
    static const char *const names[UG_COMPARISONS] = {"at_least", "at_most", "equal", "unequal"};
    quantity q = quantity_of(hint, graph);
    json_t *value = q.kind == DTYPE    ? json_string(ug_dtypes[(int)hint->value].name)
                    : q.kind == LAYOUT ? json_string(ug_layout_names[(int)hint->value])
                    : q.kind == OPTION
                        ? ug_option_to_json(&graph->options[q.of],
                                            graph->options[q.of].choices[(int)hint->value])
                        : ug_json_float(hint->value);
    static const char *const kinds[KINDS] = {[LAYOUT] = "layout",
                                             [ALIGNMENT] = "alignment",
                                             [ELEMENTS] = "elements",
                                             [OVERREACH] = "overreach",
                                             [PRODUCT] = "product"};
    const char *measure = q.kind == MEASURE ? ug_extreme_names[q.measure] : kinds[q.kind];
    return json_pack("{ss ss* ss* ss so so*}", "of", name_of(q, graph), "measure", measure, "other",
                     other_name_of(q, graph), "is", names[hint->is], "value", value, "in_16_bits",
                     hint->in_16_bits ? json_true() : NULL);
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
