/* Reads predicates back. */
#include "fuzz/case/predicate.h"

#include "base/json_lists.h"
#include "fuzz/case/case_json.h"

#include <float.h>

static bool is_choice(const json_t *value, const ug_option_info *option, int choice)
{
    json_t *written = ug_option_to_json(option, option->choices[choice]);
    bool same = json_is_number(value) && json_is_number(written)
                    ? json_number_value(value) == json_number_value(written)
                    : json_equal(value, written);
    json_decref(written);
    return same;
}

static bool read_options(const json_t *json, const ug_graph *graph, ug_predicate *p,
                         ug_error *error)
{
    const char *names[UG_MAX_OPTIONS];
    for (int o = 0; o < graph->n_options; o++)
        names[o] = graph->options[o].name;
    if (json && !ug_json_expect_keys(json, "options", names, graph->n_options, error))
        return false;
    for (int o = 0; o < graph->n_options; o++) {
        const ug_option_info *option = &graph->options[o];
        const json_t *list = json_object_get(json, option->name);
        if (list && !ug_json_expect(list, option->name, JSON_ARRAY, error))
            return false;
        p->options[o] = list ? 0 : p->options[o];
        for (size_t i = 0; i < json_array_size(list); i++) {
            int choice = 0;
            while (choice < option->n_choices &&
                   !is_choice(json_array_get(list, i), option, choice))
                choice++;
            p->options[o] |= UG_BIT(choice);
        }
    }
    return true;
}

static bool read_tensors(const json_t *layouts, const json_t *gradients, const ug_graph *graph,
                         ug_predicate *p, ug_error *error)
{
    const char *names[UG_MAX_TENSORS];
    for (int t = 0; t < ug_graph_ports(graph); t++)
        names[t] = graph->tensors[t].name;
    if ((layouts &&
         !ug_json_expect_keys(layouts, "layouts", names, ug_graph_ports(graph), error)) ||
        (gradients && !ug_json_expect_keys(gradients, "gradients", names, graph->n_inputs, error)))
        return false;
    for (int t = 0; t < ug_graph_ports(graph); t++) {
        uint32_t allowed = p->layouts[t];
        if (!ug_json_read_mask(json_object_get(layouts, names[t]), "layout", ug_layout_names,
                               UG_LAYOUTS, &allowed, error))
            return false;
        p->layouts[t] = (uint8_t)allowed;
        ug_set_put(&p->with_gradient, t, json_is_true(json_object_get(gradients, names[t])));
        ug_set_put(&p->without_gradient, t, json_is_false(json_object_get(gradients, names[t])));
    }
    return true;
}

static bool read_size(const json_t *json, const char *name, ug_size_rule *rule, ug_error *error)
{
    static const char *const keys[] = {"least",   "most",      "not_multiple_of",
                                       "modulus", "remainder", "not_power_of_two"};
    int64_t *const numbers[] = {&rule->least, &rule->most, &rule->not_multiple_of, &rule->modulus,
                                &rule->remainder};
    if (!ug_json_expect_keys(json, name, keys, UG_COUNT(keys), error))
        return false;
    for (int i = 0; i < UG_COUNT(numbers); i++) {
        const json_t *value = json_object_get(json, keys[i]);
        if (value && !ug_json_read_integer(value, keys[i], 1, INT64_MAX, numbers[i], error))
            return false;
    }
    rule->not_power_of_two = json_is_true(json_object_get(json, "not_power_of_two"));
    return true;
}

static bool read_sizes(const json_t *json, const ug_graph *graph, ug_predicate *p, ug_error *error)
{
    const char *names[UG_MAX_DIMS];
    for (int i = 0; i < graph->n_dims; i++)
        names[i] = graph->dims[i].name;
    if (json && !ug_json_expect_keys(json, "sizes", names, graph->n_dims, error))
        return false;
    for (int i = 0; i < graph->n_dims; i++) {
        const json_t *rule = json_object_get(json, names[i]);
        if (rule && !read_size(rule, names[i], &p->sizes[i], error))
            return false;
    }
    return true;
}

static bool read_dtypes(const json_t *list, ug_predicate *p, ug_error *error)
{
    if (list && !ug_json_expect(list, "dtype", JSON_ARRAY, error))
        return false;
    p->dtypes = list ? 0 : p->dtypes;
    UG_EACH_ITEM (item, list) {
        const char *name;
        ug_dtype dtype;
        if (!ug_json_read_string(item, "dtype", &name, error) ||
            !ug_dtype_parse(name, &dtype, error))
            return false;
        p->dtypes |= UG_BIT(dtype);
    }
    return true;
}

static bool read_relations(const json_t *json, const ug_graph *graph, ug_predicate *p,
                           ug_error *error)
{
    const char *dims[UG_MAX_DIMS], *options[UG_MAX_OPTIONS];
    for (int i = 0; i < graph->n_dims; i++)
        dims[i] = graph->dims[i].name;
    for (int i = 0; i < graph->n_options; i++)
        options[i] = graph->options[i].name;
    const json_t *given = json_object_get(json, "order");
    int order = UG_ALONE;
    if (given && !ug_json_read_word(given, "order", ug_order_names, UG_ORDERS, &order, error))
        return false;
    p->order = order;
    return ug_json_read_mask(json_object_get(json, "factors"), "factors", dims, graph->n_dims,
                             &p->factors, error) &&
           (!p->factors ||
            ug_json_read_integer(json_object_get(json, "least_product"), "least_product", 1,
                                 INT64_MAX, &p->least_product, error)) &&
           ug_json_read_mask(json_object_get(json, "differing"), "differing", options,
                             graph->n_options, &p->differing, error) &&
           (!p->differing || __builtin_popcount(p->differing) == 2 ||
            ug_fail(error, UG_BAD_INPUT, "differing must name two options"));
}

static bool read_relation(const json_t *json, const ug_graph *graph, ug_relation *relation,
                          ug_error *error)
{
    static const char *const keys[] = {"left", "is", "right", "by"};
    const char *dims[UG_MAX_DIMS];
    for (int i = 0; i < graph->n_dims; i++)
        dims[i] = graph->dims[i].name;
    const json_t *by = json_object_get(json, "by");
    int kind = UG_UNRELATED;
    bool ok =
        !json || (ug_json_expect_keys(json, "relation", keys, UG_COUNT(keys), error) &&
                  ug_json_read_word(json_object_get(json, "is"), "relation", ug_relation_names,
                                    UG_RELATIONS, &kind, error) &&
                  ug_json_read_word(json_object_get(json, "left"), "left", dims, graph->n_dims,
                                    &relation->left, error) &&
                  ug_json_read_word(json_object_get(json, "right"), "right", dims, graph->n_dims,
                                    &relation->right, error) &&
                  (!by || ug_json_read_integer(by, "by", -1, INT32_MAX, &relation->by, error)));
    relation->kind = ok ? kind : UG_UNRELATED;
    return ok;
}

static bool read_amounts(const json_t *list, const ug_graph *graph, ug_amount *amounts,
                         ug_error *error)
{
    static const char *const keys[] = {"tensor", "measure", "least"};
    const char *names[UG_MEASURED_TENSORS];
    int count = UG_MIN(ug_graph_ports(graph), UG_MEASURED_TENSORS);
    for (int t = 0; t < count; t++)
        names[t] = graph->tensors[t].name;
    if (list && !ug_json_expect(list, "amounts", JSON_ARRAY, error))
        return false;
    if (json_array_size(list) > UG_MAX_AMOUNTS)
        return ug_fail(error, UG_BAD_INPUT, "a predicate has at most %d amounts", UG_MAX_AMOUNTS);
    UG_EACH_ITEM (item, list) {
        int tensor, measure;
        double least;
        if (!ug_json_expect_keys(item, "an amount", keys, UG_COUNT(keys), error) ||
            !ug_json_read_word(json_object_get(item, "tensor"), "tensor", names, count, &tensor,
                               error) ||
            !ug_json_read_word(json_object_get(item, "measure"), "measure", ug_extreme_names,
                               UG_EXTREMES, &measure, error) ||
            !ug_json_read_number(json_object_get(item, "least"), "least", &least, error))
            return false;
        if (!(least > 0 && least <= FLT_MAX))
            return ug_fail(error, UG_BAD_INPUT, "least must be positive and finite, not %g", least);
        amounts[item_at] = (ug_amount){tensor, measure, (float)least};
    }
    return true;
}

static bool read_configurations(const json_t *list, uint64_t *allowed, ug_error *error)
{
    if (list && !ug_json_expect(list, "configurations", JSON_ARRAY, error))
        return false;
    *allowed = json_array_size(list) ? 0 : *allowed;
    UG_EACH_ITEM (item, list) {
        int64_t number;
        if (!ug_json_read_integer(item, "a configuration", 0, 63, &number, error))
            return false;
        *allowed |= UINT64_C(1) << number;
    }
    return true;
}

bool ug_predicate_from_json(const json_t *json, const ug_graph *graph, ug_predicate *p,
                            ug_error *error)
{
    static const char *const keys[] = {"dtypes",        "options", "layouts",  "sizes",
                                       "gradients",     "values",  "factors",  "least_product",
                                       "differing",     "order",   "relation", "amounts",
                                       "configurations"};
    const char *traits[UG_TRAITS];
    for (int i = 0; i < UG_TRAITS; i++)
        traits[i] = ug_case_trait_info[i].name;
    ug_predicate_everywhere(p);
    return ug_json_expect_keys(json, "predicate", keys, UG_COUNT(keys), error) &&
           read_dtypes(json_object_get(json, "dtypes"), p, error) &&
           ug_json_read_mask(json_object_get(json, "values"), "values", traits, UG_TRAITS,
                             &p->traits, error) &&
           read_options(json_object_get(json, "options"), graph, p, error) &&
           read_tensors(json_object_get(json, "layouts"), json_object_get(json, "gradients"), graph,
                        p, error) &&
           read_sizes(json_object_get(json, "sizes"), graph, p, error) &&
           read_relations(json, graph, p, error) &&
           read_relation(json_object_get(json, "relation"), graph, &p->relation, error) &&
           read_amounts(json_object_get(json, "amounts"), graph, p->amounts, error) &&
           read_configurations(json_object_get(json, "configurations"), &p->configurations, error);
}
