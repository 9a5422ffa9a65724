/* Reads cases. People write these by hand, so what is left out has a default, and nothing that is
 * there is ignored or silently changed. */
#include "fuzz/case/case_json.h"

#include "base/json_lists.h"
#include "fuzz/case/case_file.h"
#include "fuzz/case/constraint.h"
#include "fuzz/case/values.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

static const int64_t largest_size = INT32_MAX;

static bool read_sizes(const json_t *json, const ug_graph *graph, ug_case *c, ug_error *error)
{
    const char *names[UG_MAX_DIMS];
    int count = 0;
    for (int i = 0; i < graph->n_dims; i++)
        if (ug_dim_is_chosen(&graph->dims[i]))
            names[count++] = graph->dims[i].name;
    if ((json || !graph->outline) && !ug_json_expect_keys(json, "sizes", names, count, error))
        return false;
    for (int i = 0; i < graph->n_dims; i++) {
        const ug_dim_info *dim = &graph->dims[i];
        const json_t *size = json_object_get(json, dim->name);
        c->sizes[i] = UG_MAX(dim->usual, 1);
        if (!ug_dim_is_chosen(dim) || (!size && (dim->kind == UG_DIM_ONE_OR || dim->usual)))
            continue;
        if (!ug_json_read_integer(size, dim->name, 1, largest_size, &c->sizes[i], error))
            return ug_fail_at(error, "sizes");
        if (c->sizes[i] % dim->multiple)
            return ug_fail(error, UG_BAD_INPUT, "sizes: %s must be a multiple of %d, not %" PRId64,
                           dim->name, dim->multiple, c->sizes[i]);
        if (c->sizes[i] != ug_dim_fit(dim, c->sizes[i]))
            return ug_fail(error, UG_BAD_INPUT,
                           "sizes: the op does not take %" PRId64 " for %s; it takes %" PRId64,
                           c->sizes[i], dim->name, ug_dim_fit(dim, c->sizes[i]));
        if (dim->kind == UG_DIM_ONE_OR && c->sizes[i] != 1 && c->sizes[i] != c->sizes[dim->a])
            return ug_fail(error, UG_BAD_INPUT, "sizes: %s must be 1 or equal to %s, not %" PRId64,
                           dim->name, graph->dims[dim->a].name, c->sizes[i]);
    }
    ug_graph_derive_sizes(graph, c->sizes);
    return true;
}

static bool read_option(const json_t *json, const ug_option_info *option, double *value,
                        ug_error *error)
{
    if (option->kind == UG_OPTION_WORD) {
        const char *words[UG_MAX_CHOICES];
        for (int i = 0; i < option->n_choices; i++)
            words[i] = option->words[i];
        int index;
        bool ok = ug_json_read_word(json, option->name, words, option->n_choices, &index, error);
        *value = index;
        return ok;
    }
    if (option->kind == UG_OPTION_INTEGER) {
        int64_t integer;
        bool ok = ug_json_read_integer(json, option->name, -(1 << 24), 1 << 24, &integer, error);
        *value = (double)integer;
        return ok;
    }
    *value = json_is_true(json);
    if (option->kind == UG_OPTION_TENSOR || option->kind == UG_OPTION_FLAG)
        return json_is_boolean(json) ||
               ug_fail(error, UG_BAD_INPUT, "%s must be true or false", option->name);
    if (option->kind == UG_OPTION_NUMBER_OR_OFF && json_is_null(json))
        return true;
    if (!ug_json_read_number(json, option->name, value, error))
        return false;
    *value += 0.0; /* no negative zero */
    bool signed_choices = false;
    for (int i = 0; i < option->n_choices; i++)
        signed_choices |= option->choices[i] < 0;
    return (isfinite(*value) && (*value >= 0 || signed_choices)) ||
           ug_fail(error, UG_BAD_INPUT, "%s must be finite%s", option->name,
                   signed_choices ? "" : " and not negative");
}

/* An optional tensor that has a recipe is present, unless the options say otherwise. */
static bool read_options(const json_t *json, const json_t *tensors, const ug_graph *graph,
                         ug_case *c, ug_error *error)
{
    const char *names[UG_MAX_OPTIONS];
    for (int i = 0; i < graph->n_options; i++)
        names[i] = graph->options[i].name;
    if (json && !ug_json_expect_keys(json, "options", names, graph->n_options, error))
        return false;
    for (int i = 0; i < graph->n_options; i++) {
        const json_t *value = json_object_get(json, names[i]);
        if (value && !read_option(value, &graph->options[i], &c->options[i], error))
            return ug_fail_at(error, "options");
        if (!value && graph->options[i].kind == UG_OPTION_TENSOR)
            c->options[i] = json_object_get(tensors, names[i]) != NULL;
    }
    return true;
}

static bool read_gradients(const json_t *json, const ug_graph *graph, ug_case *c, ug_error *error)
{
    const char *names[UG_MAX_TENSORS];
    int inputs[UG_MAX_TENSORS], count = 0;
    c->gradients = graph->differentiable;
    UG_EACH_IN (i, c->gradients) {
        inputs[count] = i;
        names[count++] = graph->tensors[i].name;
    }
    if (!json)
        return true;
    if (!ug_json_expect(json, "gradients", JSON_ARRAY, error))
        return false;
    c->gradients = UG_NONE;
    for (size_t i = 0; i < json_array_size(json); i++) {
        int index;
        if (!ug_json_read_word(json_array_get(json, i), "input", names, count, &index, error))
            return ug_fail_at(error, "gradients");
        ug_set_put(&c->gradients, inputs[index], true);
    }
    return true;
}

/* Lists may be nested as the tensor's axes are. */
static bool flatten(const json_t *json, int depth, float *values, int *count, ug_error *error)
{
    for (size_t i = 0; i < json_array_size(json); i++) {
        const json_t *item = json_array_get(json, i);
        double value;
        if (json_is_array(item) && depth < UG_MAX_RANK) {
            if (!flatten(item, depth + 1, values, count, error))
                return false;
        } else if (!ug_json_read_number(item, "each value", &value, error)) {
            return false;
        } else if (*count == UG_MAX_LITERALS) {
            return ug_fail(error, UG_BAD_INPUT, "a case spells out at most %d values",
                           UG_MAX_LITERALS);
        } else {
            values[(*count)++] = isnan(value) ? NAN : (float)value;
        }
    }
    return true;
}

static bool check_literals(const ug_case *c, const ug_port *port, const float *values, int i,
                           ug_error *error)
{
    double value = values[i];
    if (port->domain == UG_COSINES || port->domain == UG_SINES) {
        int64_t width = port->rank ? ug_port_size(port, c->sizes, port->rank - 1) : 1;
        if (i % width >= width / 2 && value != values[i - width / 2])
            return ug_fail(error, UG_BAD_INPUT, "the two halves of each row must be equal");
    }
    bool narrow = port->dtype && ug_dtypes[port->dtype].bytes == 1;
    ug_dtype dtype = narrow ? port->dtype : c->dtype;
    return (narrow ? fabs(value) <= ug_dtypes[dtype].largest
                   : isfinite(ug_dtype_round(value, dtype))) ||
           (port->domain == UG_LOGITS && value == -INFINITY) ||
           (UG_HAS(port->quirks, UG_MAY_BE_INFINITE) && value == INFINITY) ||
           (UG_HAS(port->quirks, UG_MAY_BE_NAN) && isnan(value)) ||
           ug_fail(error, UG_BAD_INPUT, "value %g is not finite in %s", value,
                   ug_dtypes[dtype].name);
}

static bool read_literals(const json_t *json, ug_case *c, int tensor, const ug_port *port,
                          ug_error *error)
{
    float values[UG_MAX_LITERALS];
    int count = 0;
    if (!flatten(json, 1, values, &count, error))
        return false;
    double elements = ug_port_elements(port, c->sizes);
    if (port->open ? !count : count != elements)
        return ug_fail(error, UG_BAD_INPUT, "%d values are given for %.0f elements", count,
                       elements);
    ug_tensor given = ug_case_tensor(c, port);
    given.dtype = UG_FP32;
    given.data = values;
    if (!ug_values_allowed(port, c->sizes, &given, error))
        return false;
    for (int i = 0; i < count && port->domain != UG_LABELS; i++)
        if (!check_literals(c, port, values, i, error))
            return false;
    return ug_case_set_literal(c, tensor, values, count) ||
           ug_fail(error, UG_BAD_INPUT, "a case spells out at most %d values", UG_MAX_LITERALS);
}

/* One of the words in `allowed`; unchanged if the key is missing. */
static bool read_choice(const json_t *json, const char *key, const char *const *names,
                        uint32_t allowed, uint8_t *choice, ug_error *error)
{
    const char *words[32];
    int choices[32], count = 0, index;
    UG_EACH_BIT (i, allowed) {
        choices[count] = i;
        words[count++] = names[i];
    }
    const json_t *value = json_object_get(json, key);
    if (value && !ug_json_read_word(value, key, words, count, &index, error))
        return false;
    *choice = value ? (uint8_t)choices[index] : *choice;
    return true;
}

static bool read_float(const json_t *json, const char *key, float *value, ug_error *error)
{
    const json_t *given = json_object_get(json, key);
    double number = *value;
    if (given && !ug_json_read_number(given, key, &number, error))
        return false;
    *value = (float)number + 0.0F;
    return isfinite(*value) || ug_fail(error, UG_BAD_INPUT, "%s must be finite", key);
}

static bool read_example(const json_t *json, ug_case *c, const ug_graph *graph, int tensor,
                         ug_error *error)
{
    static const char *const keys[] = {"values", "layout", "example"};
    const json_t *given = json_object_get(json, "example");
    int64_t example = 1;
    if (!ug_json_expect_keys(json, "its recipe", keys, UG_COUNT(keys), error) ||
        !read_choice(json, "layout", ug_layout_names, ug_layouts_for(&graph->tensors[tensor]),
                     &c->recipes[tensor].layout, error) ||
        (given && !ug_json_read_integer(given, "example", 1, UG_MAX_EXAMPLES, &example, error)))
        return false;
    c->recipes[tensor].example = (uint8_t)example;
    return ug_example_fits(c, graph, tensor, (int)example) ||
           ug_fail(error, UG_BAD_INPUT, "the op has no example %d with this tensor at these sizes",
                   (int)example);
}

static bool read_recipe(const json_t *json, ug_case *c, int tensor, const ug_port *port,
                        ug_error *error)
{
    static const char *const keys[] = {"values", "layout", "accent", "amount", "scale", "mean"};
    ug_recipe *recipe = &c->recipes[tensor];
    const json_t *values = json_object_get(json, "values");
    bool table = port->domain == UG_COSINES || port->domain == UG_SINES;
    bool filed = strcmp(ug_json_string_at(json, "values"), "file") == 0;
    int n_keys = json_is_array(values) || table || filed ? 2 : port->domain == UG_LABELS ? 4 : 6;
    if (!ug_json_expect_keys(json, "its recipe", keys, n_keys, error) ||
        !read_choice(json, "layout", ug_layout_names, ug_layouts_for(port), &recipe->layout, error))
        return false;
    if (filed) {
        ug_set_put(&c->filed, tensor, true);
        return true;
    }
    if (json_is_array(values))
        return read_literals(values, c, tensor, port, error);
    recipe->scale = port->domain != UG_LABELS; /* and not the example's */
    recipe->mean = 0;
    if (!read_choice(json, "values", ug_pattern_names, ug_patterns_for(port), &recipe->pattern,
                     error) ||
        !read_choice(json, "accent", ug_accent_names, ug_accents_for(port), &recipe->accent,
                     error) ||
        !read_float(json, "scale", &recipe->scale, error) ||
        !read_float(json, "mean", &recipe->mean, error) ||
        !read_float(json, "amount", &recipe->amount, error))
        return false;
    bool share = recipe->accent == UG_ZEROS || recipe->accent >= UG_MASK_RANDOM;
    return !share || (recipe->amount >= 0 && recipe->amount <= 1) ||
           ug_fail(error, UG_BAD_INPUT, "amount must be a share from 0 to 1, not %g",
                   recipe->amount);
}

static bool read_tensors(const json_t *json, const ug_graph *graph, ug_case *c, ug_error *error)
{
    const char *names[UG_MAX_TENSORS];
    int count = 0;
    for (int i = 0; i < ug_graph_ports(graph); i++)
        if (graph->tensors[i].node >= 0)
            names[count++] = graph->tensors[i].name;
    if (json && !ug_json_expect_keys(json, "tensors", names, count, error))
        return false;
    for (int i = 0; i < ug_graph_ports(graph); i++) {
        const ug_port *port = &graph->tensors[i];
        const json_t *recipe = json_object_get(json, port->name);
        c->recipes[i].layout = recipe ? UG_CONTIGUOUS : c->recipes[i].layout;
        if (recipe &&
            !(ug_json_is(recipe, "values", "example") ? read_example(recipe, c, graph, i, error)
                                                      : read_recipe(recipe, c, i, port, error)))
            return ug_fail_at(error, "tensor %s", port->name);
    }
    return true;
}

static bool read_file(const json_t *json, ug_case *c, ug_error *error)
{
    const char *path;
    if (!UG_ANY_IN(c->filed))
        return !json ||
               ug_fail(error, UG_BAD_INPUT, "file is given, but no tensor's values are \"file\"");
    if (c->n_literals)
        return ug_fail(error, UG_BAD_INPUT, "a case with a file spells out no values");
    if (!ug_json_read_string(json, "file", &path, error))
        return false;
    ug_case_use_file(c, c->filed, path);
    return true;
}

static bool read_repeats(const json_t *json, const ug_graph *graph, ug_case *c, ug_error *error)
{
    int64_t repeats = 1;
    if (json && !ug_json_read_integer(json, "repeats", 1, 1 << 20, &repeats, error))
        return false;
    c->repeats = (int32_t)repeats;
    for (int i = 0; repeats > 1 && i < ug_graph_ports(graph); i++)
        if (c->recipes[i].layout != UG_CONTIGUOUS)
            return ug_fail(error, UG_BAD_INPUT, "a case with repeats has only contiguous tensors");
    return repeats == 1 || graph->repeatable >= 0 ||
           ug_fail(error, UG_BAD_INPUT, "this op has no independent rows to repeat");
}

static bool read_order(const json_t *json, const ug_graph *graph, ug_case *c, ug_error *error)
{
    const json_t *garbage = json_object_get(json, "garbage");
    c->garbage = json_is_true(garbage);
    if (garbage && !json_is_boolean(garbage))
        return ug_fail(error, UG_BAD_INPUT, "garbage must be true or false");
    if (!read_choice(json, "order", ug_order_names, UG_BIT(UG_ORDERS) - 1, &c->order, error))
        return false;
    if (c->garbage && !graph->outline)
        return ug_fail(error, UG_BAD_INPUT, "only an op with a reference takes garbage");
    return c->repeats == 1 || !(c->order || c->garbage) ||
           ug_fail(error, UG_BAD_INPUT, "a case with repeats has no order and no garbage");
}

static bool read_autotuner(const json_t *json, ug_case *c, ug_error *error)
{
    static const char *const keys[] = {"configuration", "kernel", "tunes"};
    static const int64_t most[] = {UINT16_MAX, UINT8_MAX};
    if (json && !ug_json_expect_keys(json, "autotuner", keys, UG_COUNT(keys), error))
        return false;
    int64_t numbers[UG_COUNT(most)] = {0};
    for (int i = 0; i < UG_COUNT(most); i++) {
        const json_t *given = json_object_get(json, keys[i]);
        if (given && !ug_json_read_integer(given, keys[i], 0, most[i], &numbers[i], error))
            return ug_fail_at(error, "autotuner");
    }
    const json_t *tunes = json_object_get(json, "tunes");
    c->configuration = (uint16_t)numbers[0];
    c->tuned_kernel = (uint8_t)numbers[1];
    c->tunes = json_is_true(tunes);
    return !tunes || json_is_boolean(tunes) ||
           ug_fail(error, UG_BAD_INPUT, "autotuner: tunes must be true or false");
}

/* It is refused where settling would take its layout away. */
static bool settle(ug_case *c, const ug_graph *graph, ug_error *error)
{
    ug_set vast = UG_NONE;
    UG_EACH_IN (i, ug_case_tensors(c, graph))
        ug_set_put(&vast, i, c->recipes[i].layout == UG_VAST);
    if (!ug_case_settle(c, error))
        return false;
    UG_EACH_IN (i, vast)
        if (c->recipes[i].layout != UG_VAST)
            return ug_fail(error, UG_BAD_INPUT,
                           "tensor %s: one tensor at most is vast, of 2 to 2^20 elements and with "
                           "at most 1,024 along its first axis that is longer than 1",
                           graph->tensors[i].name);
    return true;
}

static bool has_room(const ug_case *c, const ug_graph *graph, ug_error *error)
{
    int64_t sizes[UG_MAX_DIMS];
    memcpy(sizes, c->sizes, sizeof sizes);
    ug_make_room(graph, sizes);
    for (int i = 0; i < graph->n_dims; i++)
        if (sizes[i] != c->sizes[i])
            return ug_fail(error, UG_BAD_INPUT,
                           "sizes: %s must be at least %" PRId64 ", for its indices to be valid",
                           graph->dims[i].name, sizes[i]);
    return true;
}

/* The definition that a case carries serves unless the op is known, as it is once a target that
 * defines it is open: a case then follows its op's reference as that is today. */
static int find_op(const char *name, json_t *definition, ug_error *error)
{
    int op = ug_op_find(name, error);
    bool carried = strcmp(ug_json_string_at(definition, "name"), name) == 0;
    return op < 0 && carried ? ug_op_add(definition, error) : op;
}

bool ug_case_from_json(const json_t *json, ug_case *c, ug_error *error)
{
    static const char *const keys[] = {"format",    "op",      "dtype",      "sizes",
                                       "options",   "tensors", "gradients",  "seed",
                                       "generator", "note",    "definition", "repeats",
                                       "file",      "order",   "garbage",    "autotuner"};
    const char *op_name, *dtype_name;
    ug_dtype dtype;
    int op;
    if (!ug_json_expect(json, "a case", JSON_OBJECT, error) ||
        !ug_json_expect_version(json, "format", UG_CASE_FORMAT, error) ||
        !ug_json_expect_keys(json, "a case", keys, UG_COUNT(keys), error) ||
        (json_object_get(json, "generator") &&
         !ug_json_expect_version(json, "generator", UG_GENERATOR_VERSION, error)) ||
        !ug_json_read_string(json_object_get(json, "op"), "op", &op_name, error) ||
        (op = find_op(op_name, json_object_get(json, "definition"), error)) < 0 ||
        !ug_json_read_string(json_object_get(json, "dtype"), "dtype", &dtype_name, error) ||
        !ug_dtype_parse(dtype_name, &dtype, error))
        return false;

    ug_case_init(c, op, dtype);
    int64_t seed = 0;
    const json_t *given_seed = json_object_get(json, "seed");
    const json_t *tensors = json_object_get(json, "tensors");
    if ((given_seed && !ug_json_read_integer(given_seed, "seed", 0, UINT32_MAX, &seed, error)) ||
        !read_sizes(json_object_get(json, "sizes"), ug_op_graph(op), c, error) ||
        !read_options(json_object_get(json, "options"), tensors, ug_op_graph(op), c, error))
        return false;
    c->seed = (uint32_t)seed;
    const ug_plan *plan = ug_op_plan(op, c->options, error);
    if (plan)
        ug_graph_derive_sizes(plan->graph, c->sizes);
    return plan && has_room(c, plan->graph, error) &&
           read_gradients(json_object_get(json, "gradients"), plan->graph, c, error) &&
           read_tensors(tensors, plan->graph, c, error) &&
           read_file(json_object_get(json, "file"), c, error) &&
           read_repeats(json_object_get(json, "repeats"), plan->graph, c, error) &&
           read_order(json, plan->graph, c, error) &&
           read_autotuner(json_object_get(json, "autotuner"), c, error) &&
           settle(c, plan->graph, error);
}

/* A relative path is from the case's own folder. */
static bool find_file(const char *case_path, ug_case *c, ug_error *error)
{
    ug_path folder = ug_path_parent(case_path), whole;
    ug_path path = ug_case_file(c)[0] == '/' ? ug_path_of("%s", ug_case_file(c))
                                             : ug_path_of("%s/%s", folder.text, ug_case_file(c));
    ug_case_use_file(c, c->filed, realpath(path.text, whole.text) ? whole.text : path.text);
    return ug_case_file_read(c, NULL, error);
}

bool ug_case_load(const char *path, ug_case *c, ug_error *error)
{
    json_t *json = ug_json_load(path, error);
    if (!json)
        return false;
    const json_t *inner = json_object_get(json, "case");
    bool ok = (!inner || ug_json_expect_version(json, "format", UG_FINDING_FORMAT, error)) &&
              ug_case_from_json(inner ? inner : json, c, error) &&
              (!UG_ANY_IN(c->filed) || find_file(path, c, error));
    json_decref(json);
    return ok || ug_fail_at(error, "%s", path);
}

bool ug_case_file_is_finding(const char *path)
{
    ug_error ignored;
    json_t *json = ug_json_load(path, &ignored);
    bool is_finding = json_object_get(json, "case") != NULL;
    json_decref(json);
    return is_finding;
}
