/* Writes cases: as JSON, and as one line for people. */
#include "fuzz/case/case_json.h"

#include "fuzz/case/values.h"

#include <math.h>

static json_t *recipe_to_json(const ug_case *c, int tensor)
{
    const ug_recipe *recipe = &c->recipes[tensor];
    json_t *json = json_object();
    if (UG_IN(c->filed, tensor)) {
        json_object_set_new(json, "values", json_string("file"));
    } else if (recipe->example) {
        json_object_update_new(
            json, json_pack("{ss si}", "values", "example", "example", recipe->example));
    } else if (recipe->n_literals) {
        json_t *values = json_array();
        for (int i = 0; i < recipe->n_literals; i++)
            json_array_append_new(values,
                                  ug_json_float(ug_case_literals(c)[recipe->first_literal + i]));
        json_object_set_new(json, "values", values);
    } else {
        json_object_set_new(json, "values", json_string(ug_pattern_names[recipe->pattern]));
        if (recipe->pattern < UG_CONSTANT_VALUE && recipe->scale != 1)
            json_object_set_new(json, "scale", ug_json_float(recipe->scale));
        if (recipe->mean != 0 || recipe->pattern == UG_CONSTANT_VALUE)
            json_object_set_new(json, "mean", ug_json_float(recipe->mean));
        if (recipe->accent != UG_NO_ACCENT)
            json_object_set_new(json, "accent", json_string(ug_accent_names[recipe->accent]));
        if (recipe->amount != 0)
            json_object_set_new(json, "amount", ug_json_float(recipe->amount));
    }
    if (recipe->layout != UG_CONTIGUOUS)
        json_object_set_new(json, "layout", json_string(ug_layout_names[recipe->layout]));
    return json;
}

json_t *ug_case_to_json(const ug_case *c)
{
    const ug_graph *graph = ug_case_plan(c)->graph;
    json_t *sizes = json_object(), *options = json_object(), *tensors = json_object();
    json_t *gradients = json_array();
    for (int i = 0; i < graph->n_dims; i++)
        if (ug_dim_is_chosen(&graph->dims[i]))
            json_object_set_new(sizes, graph->dims[i].name, json_integer(c->sizes[i]));
    for (int i = 0; i < graph->n_options; i++)
        json_object_set_new(options, graph->options[i].name,
                            ug_option_to_json(&graph->options[i], c->options[i]));
    UG_EACH_IN (i, ug_case_tensors(c, graph))
        json_object_set_new(tensors, graph->tensors[i].name, recipe_to_json(c, i));
    UG_EACH_IN (i, c->gradients)
        json_array_append_new(gradients, json_string(graph->tensors[i].name));
    json_t *tuning = !c->configuration && !c->tunes
                         ? NULL
                         : json_pack("{si so* so*}", "configuration", c->configuration, "kernel",
                                     c->tuned_kernel ? json_integer(c->tuned_kernel) : NULL,
                                     "tunes", c->tunes ? json_true() : NULL);
    return json_pack("{si ss ss so so so so sI si so* ss* so* so* so* sO*}", "format",
                     UG_CASE_FORMAT, "op", ug_op_at(c->op)->name, "dtype", ug_dtypes[c->dtype].name,
                     "sizes", sizes, "options", options, "tensors", tensors, "gradients", gradients,
                     "seed", (json_int_t)c->seed, "generator", UG_GENERATOR_VERSION, "repeats",
                     c->repeats > 1 ? json_integer(c->repeats) : NULL, "order",
                     c->order ? ug_order_names[c->order] : NULL, "garbage",
                     c->garbage ? json_true() : NULL, "autotuner", tuning, "file",
                     UG_ANY_IN(c->filed) ? ug_json_text(ug_case_file(c)) : NULL, "definition",
                     ug_op_at(c->op)->definition);
}

void ug_describe_option(ug_text *text, const ug_option_info *option, double value)
{
    if (option->kind == UG_OPTION_WORD)
        ug_text_add(text, "%s", option->words[(int)value]);
    else if (option->kind == UG_OPTION_TENSOR)
        ug_text_add(text, "%s", value != 0 ? "given" : "absent");
    else if (option->kind == UG_OPTION_FLAG)
        ug_text_add(text, "%s", value != 0 ? "on" : "off");
    else if (option->kind == UG_OPTION_NUMBER_OR_OFF && value == 0)
        ug_text_add(text, "off");
    else
        ug_text_add(text, "%g", value);
}

static void describe_literals(ug_text *text, const float *values, int count)
{
    enum { SHOWN = 12 };
    bool same = true;
    for (int i = 1; i < count; i++)
        same &= values[i] == values[0];
    if (same) {
        ug_text_add(text, " = %g", values[0]);
        return;
    }
    for (int i = 0; i < UG_MIN(count, SHOWN); i++)
        ug_text_add(text, "%s%g", i ? ", " : " = [", values[i]);
    ug_text_add(text, "%s]", count > SHOWN ? ", ..." : "");
}

static void describe_recipe(ug_text *text, const ug_recipe *recipe, const ug_port *port)
{
    if (recipe->pattern == UG_CONSTANT_VALUE) {
        ug_text_add(text, " = %g", recipe->mean);
    } else {
        ug_text_add(text, " = %s", ug_pattern_names[recipe->pattern]);
        if (recipe->pattern < UG_CONSTANT_VALUE && recipe->scale != 1)
            ug_text_add(text, " * %g", recipe->scale);
        if (recipe->mean != 0)
            ug_text_add(text, " %c %g", recipe->mean < 0 ? '-' : '+', fabsf(recipe->mean));
    }
    if (recipe->accent != UG_NO_ACCENT)
        ug_text_add(text, " with %s", ug_accent_names[recipe->accent]);
    if (recipe->amount != 0)
        ug_text_add(text, " %g", recipe->amount);
    if (port->constraint)
        ug_text_add(text, " made %s", ug_constraint_names[port->constraint]);
}

/* Of many tensors: the first, and a few that are neither plain nor constant. */
static ug_set worth_telling(const ug_case *c, const ug_graph *graph, ug_set given)
{
    enum { MOST = 8 };
    if (c->n_tensors <= UG_FEW_TENSORS)
        return given;
    ug_set told = ug_set_of(UG_MAX(UG_FIRST(given), 0));
    UG_EACH_IN (i, given) {
        ug_recipe plain = ug_plain_recipe(&graph->tensors[i]), own = c->recipes[i];
        bool dull =
            own.layout == UG_CONTIGUOUS && !own.n_literals && !own.accent &&
            (own.pattern == UG_CONSTANT_VALUE ||
             (own.pattern == plain.pattern && own.scale == plain.scale && own.mean == plain.mean));
        if (!dull && ug_set_count(&told) < MOST)
            ug_set_put(&told, i, true);
    }
    return told;
}

void ug_describe_case(ug_text *text, const ug_case *c)
{
    const ug_graph *graph = ug_case_plan(c)->graph;
    ug_dims shown = 0;
    ug_set given = ug_case_tensors(c, graph), told = worth_telling(c, graph, given);
    UG_EACH_IN (i, told) {
        const ug_port *port = &graph->tensors[i];
        const ug_recipe *recipe = &c->recipes[i];
        ug_text_add(text, "%s%s", i ? ", " : "", port->name);
        if ((port->dims & ~shown) ||
            (graph->outline && !port->open && (!i || port->dims != shown))) {
            ug_tensor tensor = ug_case_tensor(c, port);
            ug_text_add(text, " ");
            ug_text_add_shape(text, tensor.rank, tensor.shape);
            shown |= port->dims;
        }
        if (recipe->layout != UG_CONTIGUOUS)
            ug_text_add(text, " %s", ug_layout_names[recipe->layout]);
        if (UG_IN(c->filed, i))
            continue;
        if (recipe->example)
            ug_text_add(text, " of example %d", recipe->example);
        else if (recipe->n_literals)
            describe_literals(text, ug_case_literals(c) + recipe->first_literal,
                              recipe->n_literals);
        else if (port->domain == UG_COSINES || port->domain == UG_SINES)
            ug_text_add(text, " of random angles");
        else
            describe_recipe(text, recipe, port);
    }
    if (!UG_SAME_SET(told, given))
        ug_text_add(text, ", and %d more tensors", ug_set_count(&given) - ug_set_count(&told));
    for (int i = 0; i < graph->n_dims; i++)
        if (graph->dims[i].passed)
            ug_text_add(text, ", %s = %lld", graph->dims[i].name, (long long)c->sizes[i]);
    if (c->repeats > 1)
        ug_text_add(text, ", all %s repeated %d times to %lld", graph->dims[graph->repeatable].name,
                    c->repeats, (long long)c->sizes[graph->repeatable] * c->repeats);
    /* An option is left out where it is off, or an integer at its default. */
    for (int i = 0; i < graph->n_options; i++) {
        const ug_option_info *option = &graph->options[i];
        bool usual = c->options[i] == option->choices[0] && option->kind != UG_OPTION_WORD &&
                     (c->options[i] == 0 || (option->kind == UG_OPTION_INTEGER &&
                                             (!graph->outline || option->n_choices == 1)));
        if (option->kind != UG_OPTION_TENSOR && !usual) {
            ug_text_add(text, ", %s = ", option->name);
            ug_describe_option(text, option, c->options[i]);
        }
    }
    if (c->garbage)
        ug_text_add(text, ", with garbage in what the reference does not read");
    if (c->configuration)
        ug_text_add(text, ", with configs[%d]", c->configuration);
    if (c->tunes)
        ug_text_add(text, "; as a first call, which tunes");
    if (c->order)
        ug_text_add(text, "; %s", ug_order_words[c->order]);
}
