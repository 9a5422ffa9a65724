/* Reads outlines. Their ports are declared as any other's, and then given what only they have. */
#include "oracle/graph/outline.h"

#include "base/json_lists.h"
#include "oracle/graph/builder.h"
#include "oracle/graph/declare.h"
#include "oracle/graph/graph_json.h"

#include <math.h>
#include <stdlib.h>

enum { LARGEST_SIZE = INT32_MAX, HIGHEST_POWER = 4 };

const char *const ug_constraint_names[UG_CONSTRAINTS] = {
    "none",   "negative", "fractions", "unit_norm", "distinct", "distinct_in_rows",
    "sorted", "offsets",  "ends",      "counts",    "lengths"};

static const char *const quirk_names[UG_OF_OUTLINE] = {"empty", "nan", "inf", "by_columns"};

typedef bool reader(ug_graph *g, const json_t *json, ug_error *error);

/* A key that is left out leaves the value as it is. */
static bool read_integer(const json_t *json, const char *key, int64_t least, int64_t *value,
                         ug_error *error)
{
    const json_t *given = json_object_get(json, key);
    return !given || ug_json_read_integer(given, key, least, LARGEST_SIZE, value, error);
}

static bool read_number(const json_t *json, const char *key, double *value, ug_error *error)
{
    const json_t *given = json_object_get(json, key);
    return !given ||
           (ug_json_read_number(given, key, value, error) &&
            (isfinite((float)*value) || ug_fail(error, UG_BAD_INPUT, "%s must be finite", key)));
}

static bool read_word(const json_t *json, const char *key, const char *const *words, int count,
                      int *index, ug_error *error)
{
    const json_t *given = json_object_get(json, key);
    return !given || ug_json_read_word(given, key, words, count, index, error);
}

/* A number, which is then `*fixed`, or the name of a dimension. */
static bool read_size(const ug_graph *g, const json_t *json, const char *what, int64_t most,
                      int *dim, int64_t *fixed, ug_error *error)
{
    *dim = 0;
    *fixed = 0;
    return json_is_number(json) ? ug_json_read_integer(json, what, 1, most, fixed, error)
                                : ug_graph_read_dim(g, json, what, dim, error);
}

static bool read_dim(ug_graph *g, const json_t *json, ug_error *error)
{
    if (!ug_graph_load_dim(g, json, error) || g->problem[0])
        return g->problem[0];
    ug_dim_info *dim = &g->dims[g->n_dims - 1];
    int64_t multiple = 1;
    if (!read_integer(json, "multiple", 1, &multiple, error) ||
        !read_integer(json, "least", 1, &dim->least, error) ||
        !read_integer(json, "most", UG_MAX(dim->least, multiple), &dim->most, error) ||
        !read_integer(json, "usual", 1, &dim->usual, error))
        return false;
    dim->multiple = (int)UG_MIN(multiple, 1 << 20);
    UG_EACH_ITEM (size, json_object_get(json, "sizes")) {
        if (dim->n_sizes == UG_MAX_SIZES)
            return ug_fail(error, UG_BAD_INPUT, "sizes lists at most %d", UG_MAX_SIZES);
        int64_t least = dim->n_sizes ? dim->sizes[dim->n_sizes - 1] + 1 : 1;
        if (!ug_json_read_integer(size, "each of sizes, in rising order,", least, LARGEST_SIZE,
                                  &dim->sizes[dim->n_sizes++], error))
            return false;
    }
    return true;
}

static bool read_shape(const ug_graph *g, const json_t *list, ug_port *port, ug_error *error)
{
    if (!ug_json_expect(list, "shape", JSON_ARRAY, error))
        return false;
    if (json_array_size(list) > UG_MAX_RANK)
        return ug_fail(error, UG_BAD_INPUT, "shape has more than %d axes", UG_MAX_RANK);
    UG_EACH_ITEM (size, list) {
        int dim;
        if (!read_size(g, size, "shape", LARGEST_SIZE, &dim, &port->fixed[port->rank], error))
            return false;
        port->dims |= port->fixed[port->rank] ? 0 : UG_BIT(dim);
        port->axes[port->rank++] = (uint8_t)dim;
    }
    return true;
}

static bool read_dtype(const json_t *json, ug_port *port, ug_error *error)
{
    const char *names[UG_DTYPES];
    ug_dtype listed[UG_DTYPES];
    int count = 0, index = -1;
    for (ug_dtype dtype = UG_NO_DTYPE + 1; dtype < UG_DTYPES; dtype++) {
        bool whole = ug_dtypes[dtype].encoding <= UG_SIGNED;
        if (ug_dtype_is_computed(dtype) && (!whole || port->domain == UG_LABELS)) {
            listed[count] = dtype;
            names[count++] = ug_dtypes[dtype].in_torch;
        }
    }
    bool ok = read_word(json, "dtype", names, count, &index, error);
    /* A mask may be of the case's floats. */
    port->dtype = index >= 0                                  ? listed[index]
                  : ug_json_is(json, "storage", "activation") ? UG_NO_DTYPE
                                                              : port->dtype;
    return ok;
}

static bool read_values(const ug_graph *g, const json_t *json, ug_port *port, ug_error *error)
{
    bool labels = port->domain == UG_LABELS;
    int constraint = UG_UNCONSTRAINED;
    int64_t ignored = 0;
    double scale = 0, mean = 0;
    if (!read_word(json, "constraint", ug_constraint_names, UG_CONSTRAINTS, &constraint, error) ||
        !read_number(json, "scale", &scale, error) || !read_number(json, "mean", &mean, error) ||
        !read_integer(json, "first", INT32_MIN, &port->first, error) ||
        !read_integer(json, "ignored", -LARGEST_SIZE, &ignored, error) ||
        (labels && !read_size(g, json_object_get(json, "classes"), "classes", INT64_C(1) << 32,
                              &port->classes, &port->fixed_classes, error)))
        return false;
    if (constraint != UG_UNCONSTRAINED && labels != (constraint >= UG_DISTINCT))
        return ug_fail(error, UG_BAD_INPUT, "its constraint does not suit its domain");
    if (constraint != UG_UNCONSTRAINED && port->first)
        return ug_fail(error, UG_BAD_INPUT, "its constraint needs classes from 0");
    if (!ug_json_read_mask(json_object_get(json, "quirks"), "quirks", quirk_names,
                           UG_COUNT(quirk_names), &port->quirks, error))
        return false;
    port->quirks |= UG_BIT(UG_OF_OUTLINE);
    port->constraint = constraint;
    port->scale = (float)scale;
    port->mean = (float)mean;
    port->can_ignore = labels && json_object_get(json, "ignored");
    port->ignored = (double)ignored;
    /* Labels may be ignored by an option's value. */
    int option = ug_graph_find_option(g, ug_json_string_at(json, "ignored_by"));
    if (labels && option >= 0) {
        port->can_ignore = true;
        port->ignored = g->options[option].value;
    }
    return true;
}

static bool read_input(ug_graph *g, const json_t *json, ug_error *error)
{
    const char *name;
    int domain = UG_ANY, storage = UG_ACTIVATION;
    if (!ug_json_read_string(json_object_get(json, "name"), "name", &name, error) ||
        !read_word(json, "domain", ug_domain_names, UG_DOMAINS, &domain, error) ||
        !read_word(json, "storage", ug_storage_names, UG_STORAGES, &storage, error))
        return false;
    ug_declare_input(g, name, (ug_axes){0},
                     (ug_traits){.domain = domain,
                                 .storage = storage,
                                 .no_gradient = !json_is_true(json_object_get(json, "gradient")),
                                 .optional = json_is_true(json_object_get(json, "optional"))});
    if (g->problem[0])
        return true;
    ug_port *port = &g->tensors[g->n_inputs - 1];
    return read_shape(g, json_object_get(json, "shape"), port, error) &&
           read_dtype(json, port, error) && read_values(g, json, port, error);
}

/* Only a case's run of the reference gives its shape. Its rank says which layouts to try. */
static bool read_output(ug_graph *g, const json_t *json, ug_error *error)
{
    const char *name;
    int storage = UG_ACTIVATION;
    int64_t rank = 0;
    if (!ug_json_read_string(json_object_get(json, "name"), "name", &name, error) ||
        !read_word(json, "storage", ug_storage_names, UG_STORAGES, &storage, error) ||
        !read_integer(json, "rank", 0, &rank, error))
        return false;
    ug_declare_output(g, name, (ug_node){g, 0}, (ug_axes){0}, storage);
    if (g->problem[0])
        return true;
    ug_port *port = &g->results[g->n_outputs - 1];
    port->open = true;
    port->differentiable = json_is_true(json_object_get(json, "gradient"));
    for (; port->rank < UG_MIN(rank, UG_MAX_RANK); port->rank++)
        port->fixed[port->rank] = 1;
    return true;
}

static bool read_example(ug_graph *g, const json_t *json, ug_error *error)
{
    if (g->outline->n_examples == UG_MAX_EXAMPLES)
        return ug_fail(error, UG_BAD_INPUT, "an op has at most %d examples", UG_MAX_EXAMPLES);
    ug_example *example = &g->outline->examples[g->outline->n_examples++];
    for (int i = 0; i < g->n_dims; i++) {
        example->sizes[i] = 1;
        if (!read_integer(json_object_get(json, "sizes"), g->dims[i].name, 1, &example->sizes[i],
                          error))
            return false;
    }
    ug_graph_derive_sizes(g, example->sizes);
    for (int i = 0; i < g->n_options; i++) {
        const ug_option_info *option = &g->options[i];
        int64_t choice = 0;
        if (!read_integer(json_object_get(json, "choices"), option->name, 0, &choice, error))
            return false;
        example->options[i] = option->choices[UG_MIN(choice, option->n_choices - 1)];
    }
    return ug_dtype_parse(ug_json_string_at(json, "dtype"), &example->dtype, error);
}

static bool read_term(const ug_graph *g, const json_t *json, ug_cost *terms, int *count,
                      ug_error *error)
{
    if (*count == UG_MAX_COSTS)
        return ug_fail(error, UG_BAD_INPUT, "an op has at most %d", UG_MAX_COSTS);
    ug_cost *cost = &terms[(*count)++];
    for (int i = 0; i < g->n_dims; i++) {
        int64_t power = 0;
        if (!read_integer(json_object_get(json, "powers"), g->dims[i].name, 0, &power, error))
            return false;
        cost->powers[i] = (uint8_t)UG_MIN(power, HIGHEST_POWER);
    }
    return read_number(json, "nanoseconds", &cost->nanoseconds, error) &&
           read_number(json, "bytes", &cost->bytes, error) &&
           read_number(json, "elements", &cost->bytes, error);
}

static bool read_cost(ug_graph *g, const json_t *json, ug_error *error)
{
    return read_term(g, json, g->outline->costs, &g->outline->n_costs, error);
}

static bool read_repeated(ug_graph *g, const json_t *json, ug_error *error)
{
    return read_term(g, json, g->outline->repeated, &g->outline->n_repeated, error);
}

static bool read_each(ug_graph *g, const json_t *json, const char *key, reader *read,
                      ug_error *error)
{
    const json_t *list = json_object_get(json, key);
    if (!ug_json_expect(list, key, JSON_ARRAY, error))
        return false;
    UG_EACH_ITEM (item, list)
        if (!read(g, item, error) ||
            (g->problem[0] && !ug_fail(error, UG_BAD_INPUT, "%s", g->problem)))
            return ug_fail_at(error, "%s[%zu]", key, item_at);
    return true;
}

static bool read_repeatable(ug_graph *g, const json_t *json, ug_error *error)
{
    int dim;
    if (!json)
        return true;
    if (!ug_graph_read_dim(g, json_object_get(json, "dim"), "repeatable", &dim, error))
        return false;
    ug_dims had = 0;
    bool is_first = g->dims[dim].kind <= UG_DIM_COUNT && !g->dims[dim].passed;
    for (const ug_port *port = g->tensors; port < g->tensors + g->n_inputs; port++) {
        had |= port->dims;
        for (int axis = 1; axis < port->rank; axis++)
            is_first &= port->fixed[axis] || port->axes[axis] != dim;
    }
    if (!is_first || !UG_HAS(had, dim))
        return ug_fail(error, UG_BAD_INPUT, "%s cannot be repeated: it is not only a first axis",
                       g->dims[dim].name);
    g->outline->repeatable = dim;
    return read_each(g, json, "outputs", read_repeated, error);
}

bool ug_outline_load(ug_graph *graph, const json_t *json, ug_error *error)
{
    if (!(graph->outline = calloc(1, sizeof *graph->outline)))
        return ug_fail_memory(error);
    graph->outline->repeatable = -1;
    return read_each(graph, json, "dims", read_dim, error) &&
           read_each(graph, json, "inputs", read_input, error) &&
           read_each(graph, json, "outputs", read_output, error) &&
           read_each(graph, json, "examples", read_example, error) &&
           read_each(graph, json, "costs", read_cost, error) &&
           read_repeatable(graph, json_object_get(json, "repeatable"), error);
}

static double growth(const ug_cost *cost, const int64_t *sizes)
{
    double product = 1;
    for (int dim = 0; dim < UG_MAX_DIMS; dim++)
        for (int power = 0; power < cost->powers[dim]; power++)
            product *= (double)sizes[dim];
    return product;
}

double ug_outline_nanoseconds(const ug_outline *outline, const int64_t *sizes)
{
    double total = 0;
    for (int i = 0; i < outline->n_costs; i++)
        total += fabs(outline->costs[i].nanoseconds) * growth(&outline->costs[i], sizes);
    return total;
}

double ug_outline_bytes(const ug_outline *outline, const int64_t *sizes)
{
    double total = 0;
    for (int i = 0; i < outline->n_costs; i++)
        total += fabs(outline->costs[i].bytes) * growth(&outline->costs[i], sizes);
    return total;
}

double ug_outline_period(const ug_graph *graph, const int64_t *sizes)
{
    const ug_outline *outline = graph->outline;
    double longest = 1;
    for (const ug_port *port = graph->tensors; port < graph->tensors + graph->n_inputs; port++)
        if (port->node >= 0 && ug_graph_repeats(graph, port->dims))
            longest = fmax(longest, ug_port_elements(port, sizes));
    for (int i = 0; i < outline->n_repeated; i++)
        longest = fmax(longest, outline->repeated[i].bytes * growth(&outline->repeated[i], sizes));
    return longest;
}
