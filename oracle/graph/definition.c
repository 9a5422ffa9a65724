/* Between definitions and graphs. */
#include "oracle/graph/definition.h"

#include "base/json_lists.h"
#include "oracle/graph/builder.h"
#include "oracle/graph/graph_json.h"
#include "oracle/graph/outline.h"

#include <string.h>

enum { FORMAT_OF_GRAPHS = 1, FORMAT = 2 };

/* The options that the definition has itself: `autocast` follows from its parameters. */
static int own_options(const ug_graph *graph)
{
    return graph->autocast < 0 ? graph->n_options : graph->autocast;
}

/* The values of the options in one variant. False past the last. */
static bool variant_options(const ug_graph *graph, int variant, double *options)
{
    memset(options, 0, UG_MAX_OPTIONS * sizeof *options);
    for (int i = own_options(graph) - 1; i >= 0; i--) {
        options[i] = graph->options[i].choices[variant % graph->options[i].n_choices];
        variant /= graph->options[i].n_choices;
    }
    return variant == 0;
}

json_t *ug_option_to_json(const ug_option_info *option, double value)
{
    if (option->kind == UG_OPTION_WORD)
        return json_string(option->words[(int)value]);
    if (option->kind == UG_OPTION_TENSOR || option->kind == UG_OPTION_FLAG)
        return json_boolean(value != 0);
    if (option->kind == UG_OPTION_INTEGER)
        return json_integer((json_int_t)value);
    return option->kind == UG_OPTION_NUMBER_OR_OFF && value == 0 ? json_null() : json_real(value);
}

json_t *ug_option_choices_to_json(const ug_option_info *option)
{
    json_t *choices = json_array();
    for (int choice = 0; choice < option->n_choices; choice++)
        json_array_append_new(choices, ug_option_to_json(option, option->choices[choice]));
    return choices;
}

json_t *ug_definition_of(const char *name, void (*define)(ug_graph *g), ug_error *error)
{
    ug_graph *first = ug_graph_define(define, NULL, error);
    if (!first)
        return NULL;
    json_t *options = json_object(), *graphs = json_array();
    json_t *definition = json_pack("{si so so so}", "format", FORMAT_OF_GRAPHS, "name",
                                   ug_json_text(name), "options", options, "graphs", graphs);
    bool ok = true;
    for (int i = 0; ok && i < own_options(first); i++) {
        const ug_option_info *option = &first->options[i];
        json_object_set_new(options, option->name, ug_option_choices_to_json(option));
        if (option->kind == UG_OPTION_TENSOR)
            ok = ug_fail(error, UG_BAD_INPUT,
                         "%s is optional, which only a shipped op's tensor can be", option->name);
    }
    double values[UG_MAX_OPTIONS];
    for (int variant = 0;
         ok && variant <= UG_MAX_VARIANTS && variant_options(first, variant, values); variant++) {
        ug_graph *graph = ug_graph_define(define, values, error);
        ok = graph && json_array_append_new(graphs, ug_graph_to_json(graph)) == 0;
        ug_graph_free(graph);
    }
    ug_graph_free(first);
    if (ok)
        return definition;
    json_decref(definition);
    return NULL;
}

/* The kind follows from the choices: words, true and false, integers, or numbers with or without
 * null for off. Gives the place of the one in force, or -1. */
static int declare_option(ug_graph *g, const char *name, const json_t *list)
{
    int count = (int)json_array_size(list), n_words = 0, n_flags = 0, n_integers = 0, n_numbers = 0,
        n_off = 0;
    if (count < 1 || count > UG_MAX_CHOICES)
        return -1;
    ug_words words = {.count = count};
    ug_choices choices = {.count = count};
    for (int i = 0; i < count; i++) {
        const json_t *choice = json_array_get(list, i);
        words.words[i] = json_string_value(choice);
        choices.values[i] = json_is_true(choice) ? 1 : json_number_value(choice);
        n_words += words.words[i] && ug_is_name(words.words[i]) &&
                   strlen(words.words[i]) < sizeof g->options->words[0];
        n_flags += json_is_boolean(choice);
        n_integers += json_is_integer(choice);
        n_numbers += json_is_number(choice);
        n_off += json_is_null(choice);
    }
    if (n_words == count)
        return ug_option_word(g, name, words);
    if (n_flags != count && n_numbers + n_off != count)
        return -1;
    ug_option_kind kind = n_flags               ? UG_OPTION_FLAG
                          : n_integers == count ? UG_OPTION_INTEGER
                          : n_off               ? UG_OPTION_NUMBER_OR_OFF
                                                : UG_OPTION_NUMBER;
    double value = ug_declare_option(g, name, kind, choices);
    for (int i = 0; i < count; i++)
        if (choices.values[i] == value)
            return i;
    ug_graph_complain(g, "%s was not defined for the value %g", name, value);
    return 0;
}

static bool load(ug_graph *g, const json_t *definition, ug_error *error)
{
    const json_t *outline = json_object_get(definition, "outline");
    size_t variant = 0, variants = 1;
    UG_EACH_MEMBER (name, list, json_object_get(definition, "options")) {
        int choice = declare_option(g, name, list);
        if (choice < 0)
            return ug_fail(error, UG_BAD_INPUT,
                           "option %.40s needs 1 to %d choices: all numbers, all short words, or "
                           "true and false",
                           name, UG_MAX_CHOICES);
        variant = variant * json_array_size(list) + choice;
        if (!outline && (variants *= json_array_size(list)) > UG_MAX_VARIANTS)
            return ug_fail(error, UG_BAD_INPUT, "its options have more than %d combinations",
                           UG_MAX_VARIANTS);
    }
    const json_t *graphs = json_object_get(definition, "graphs");
    if (g->problem[0])
        return ug_fail(error, UG_BAD_INPUT, "%s", g->problem);
    if (outline)
        return ug_outline_load(g, outline, error);
    if (json_array_size(graphs) != variants)
        return ug_fail(error, UG_BAD_INPUT, "its options need %zu graphs, not %zu", variants,
                       json_array_size(graphs));
    return ug_graph_load(g, json_array_get(graphs, variant), error);
}

ug_graph *ug_definition_graph(const json_t *definition, const double *options, ug_error *error)
{
    ug_graph *g = ug_graph_begin(options);
    if (g ? load(g, definition, error) : ug_fail_memory(error))
        return ug_graph_finish(g, error);
    ug_graph_free(g);
    return NULL;
}

static bool same_signature(const ug_graph *a, const ug_graph *b)
{
    bool same =
        a->n_inputs == b->n_inputs && a->n_outputs == b->n_outputs && a->autocast == b->autocast;
    /* Dimensions that only the inside of a graph uses may differ. */
    for (int i = 0; same && i < UG_MAX(a->n_dims, b->n_dims); i++) {
        bool in_a = i < a->n_dims && ug_dim_is_chosen(&a->dims[i]);
        bool in_b = i < b->n_dims && ug_dim_is_chosen(&b->dims[i]);
        same = in_a == in_b && (!in_a || strcmp(a->dims[i].name, b->dims[i].name) == 0);
    }
    for (int i = 0; same && i < ug_graph_ports(a); i++)
        same = strcmp(a->tensors[i].name, b->tensors[i].name) == 0 &&
               (i >= a->n_inputs || a->tensors[i].rank == b->tensors[i].rank);
    return same;
}

bool ug_definition_check(const json_t *definition, ug_error *error)
{
    if (!ug_json_expect_version(definition, "format", FORMAT, error))
        return false;
    if (!ug_is_name_within(ug_json_string_at(definition, "name"), UG_OP_NAME_SIZE))
        return ug_fail(error, UG_BAD_INPUT,
                       "its name must be of up to %d letters, digits and underscores",
                       UG_OP_NAME_SIZE - 1);
    ug_graph *first = ug_definition_graph(definition, NULL, error);
    bool ok = first != NULL;
    double values[UG_MAX_OPTIONS];
    for (int variant = 1; ok && !first->outline && variant_options(first, variant, values);
         variant++) {
        ug_graph *graph = ug_definition_graph(definition, values, error);
        ok = graph &&
             (same_signature(first, graph) ||
              ug_fail(error, UG_BAD_INPUT, "its dimensions or tensors change with its options"));
        ug_graph_free(graph);
    }
    ug_graph_free(first);
    return ok;
}
