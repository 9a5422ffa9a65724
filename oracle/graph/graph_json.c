/* Loading goes through the builder, so a file is checked exactly as a definition in C is.
 * Options are not saved: a graph is for one choice of them, and has their values as constants. */
#include "oracle/graph/graph_json.h"

#include "oracle/graph/builder.h"
#include "oracle/graph/declare.h"

#include <stdlib.h>
#include <string.h>

enum { FORMAT = 1 };

static const char *const dim_kinds[UG_DIM_KINDS] = {
    "batch", "feature", "head", "count", "one_or", "times", "part", "product", "sum", "fixed"};
const char *const ug_domain_names[UG_DOMAINS] = {"any",           "logits",           "positive",
                                                 "probabilities", "labels",           "cosines",
                                                 "sines",         "log_probabilities"};
static const char *const precisions[UG_PRECISIONS] = {"exact", "scalar", "statistic", "stored",
                                                      "wide"};

static int dim_operands(ug_dim_kind kind)
{
    return kind < UG_DIM_ONE_OR || kind == UG_DIM_FIXED ? 0 : kind < UG_DIM_PRODUCT ? 1 : 2;
}

/* ---- Saving ---- */

static json_t *dim_names(const ug_graph *graph, ug_dims dims)
{
    json_t *names = json_array();
    UG_EACH_BIT (dim, dims)
        json_array_append_new(names, json_string(graph->dims[dim].name));
    return names;
}

static json_t *dim_to_json(const ug_graph *graph, const ug_dim_info *dim)
{
    json_t *json = json_pack("{ssss}", "name", dim->name, "kind", dim_kinds[dim->kind]);
    if (dim_operands(dim->kind) > 0)
        json_object_set_new(json, "a", json_string(graph->dims[dim->a].name));
    if (dim_operands(dim->kind) > 1)
        json_object_set_new(json, "b", json_string(graph->dims[dim->b].name));
    if (dim->factor)
        json_object_set_new(json, "factor", json_integer(dim->factor));
    if (dim->passed)
        json_object_set_new(json, "passed", json_true());
    return json;
}

static json_t *port_to_json(const ug_graph *graph, const ug_port *port)
{
    json_t *shape = json_array();
    for (int axis = 0; axis < port->rank; axis++)
        json_array_append_new(shape, json_string(graph->dims[port->axes[axis]].name));
    return json_pack("{sssoss}", "name", port->name, "shape", shape, "storage",
                     ug_storage_names[port->storage]);
}

static json_t *node_to_json(const ug_graph *graph, const ug_node_info *node)
{
    const ug_primitive_info *primitive = &ug_primitives[node->primitive];
    json_t *json = json_object();
    if (node->primitive == UG_INPUT) {
        const ug_port *port = &graph->tensors[(int)node->number];
        json_object_set_new(json, "is", json_string(primitive->name));
        json_object_update_new(json, port_to_json(graph, port));
        json_object_set_new(json, "domain", json_string(ug_domain_names[port->domain]));
        json_object_set_new(json, "gradient", json_boolean(port->differentiable));
        if (port->domain == UG_LABELS && !port->fixed_classes)
            json_object_set_new(json, "classes", json_string(graph->dims[port->classes].name));
        if (port->constraint)
            json_object_set_new(json, "constraint",
                                json_string(ug_constraint_names[port->constraint]));
        if (UG_HAS(port->quirks, UG_MAY_BE_EMPTY))
            json_object_set_new(json, "empty", json_true());
        if (port->can_ignore)
            json_object_set_new(json, "ignored", ug_json_number(port->ignored));
        return json;
    }
    json_t *operands = primitive->operands ? json_array() : NULL;
    for (int i = 0; i < primitive->operands; i++)
        json_array_append_new(operands, json_integer(node->operands[i]));
    bool constant = node->primitive == UG_CONSTANT;
    bool declared = constant || node->primitive == UG_CAST;
    json_object_update_new(
        json, json_pack("{ss so* so* so* so* ss*}", "is", primitive->name, "of", operands, "over",
                        node->over ? dim_names(graph, node->over) : NULL, "keeps",
                        node->keeps ? dim_names(graph, node->keeps) : NULL, "value",
                        constant ? ug_json_number(node->number) : NULL, "precision",
                        declared ? precisions[node->precision] : NULL));
    return json;
}

json_t *ug_graph_to_json(const ug_graph *graph)
{
    json_t *dims = json_array(), *nodes = json_array(), *outputs = json_array();
    for (int i = 0; i < graph->n_dims; i++)
        json_array_append_new(dims, dim_to_json(graph, &graph->dims[i]));
    for (int i = 0; i < graph->n_forward; i++)
        json_array_append_new(nodes, node_to_json(graph, &graph->nodes[i]));
    for (int i = 0; i < graph->n_outputs; i++) {
        json_t *output = port_to_json(graph, &graph->results[i]);
        json_object_set_new(output, "node", json_integer(graph->results[i].node));
        json_array_append_new(outputs, output);
    }
    return json_pack("{sisososo}", "format", FORMAT, "dims", dims, "nodes", nodes, "outputs",
                     outputs);
}

/* ---- Loading ---- */

typedef struct loader {
    ug_graph *graph;
    int count, nodes[UG_MAX_NODES]; /* where each of the file's nodes went */
    ug_error *error;
} loader;

static bool read_word(const loader *l, const json_t *json, const char *key,
                      const char *const *words, int count, int *index)
{
    return ug_json_read_word(json_object_get(json, key), key, words, count, index, l->error);
}

bool ug_graph_read_dim(const ug_graph *graph, const json_t *json, const char *what, int *dim,
                       ug_error *error)
{
    const char *names[UG_MAX_DIMS];
    for (int i = 0; i < graph->n_dims; i++)
        names[i] = graph->dims[i].name;
    return ug_json_read_word(json, what, names, graph->n_dims, dim, error);
}

static bool read_dim(const loader *l, const json_t *json, const char *what, int *dim)
{
    return ug_graph_read_dim(l->graph, json, what, dim, l->error);
}

/* A list of dimensions that is missing is empty. */
static bool read_shape(const loader *l, const json_t *json, const char *key, ug_axes *shape,
                       ug_dims *dims)
{
    const json_t *list = json_object_get(json, key);
    if (list && !ug_json_expect(list, key, JSON_ARRAY, l->error))
        return false;
    if (json_array_size(list) > UG_MAX_RANK)
        return ug_fail(l->error, UG_BAD_INPUT, "%s has more than %d axes", key, UG_MAX_RANK);
    *shape = (ug_axes){.rank = (int)json_array_size(list)};
    *dims = 0;
    for (int axis = 0; axis < shape->rank; axis++) {
        if (!read_dim(l, json_array_get(list, axis), key, &shape->dims[axis].index))
            return false;
        *dims |= UG_BIT(shape->dims[axis].index);
    }
    return true;
}

static bool read_node_index(const loader *l, const json_t *json, const char *what, int *node)
{
    int64_t index;
    if (!ug_json_read_integer(json, what, 0, l->count - 1, &index, l->error))
        return false;
    *node = l->nodes[index];
    return true;
}

static bool read_port(const loader *l, const json_t *json, const char **name, ug_axes *shape,
                      int *storage)
{
    ug_dims dims;
    return ug_json_read_string(json_object_get(json, "name"), "name", name, l->error) &&
           read_shape(l, json, "shape", shape, &dims) &&
           read_word(l, json, "storage", ug_storage_names, UG_STORAGES, storage);
}

bool ug_graph_load_dim(ug_graph *graph, const json_t *json, ug_error *error)
{
    const char *name;
    int kind;
    if (!ug_json_read_string(json_object_get(json, "name"), "name", &name, error) ||
        !ug_json_read_word(json_object_get(json, "kind"), "kind", dim_kinds, UG_DIM_KINDS, &kind,
                           error))
        return false;
    ug_dim_info info = {.kind = kind, .passed = json_is_true(json_object_get(json, "passed"))};
    int64_t factor = 0;
    if ((dim_operands(kind) > 0 &&
         !ug_graph_read_dim(graph, json_object_get(json, "a"), "a", &info.a, error)) ||
        (dim_operands(kind) > 1 &&
         !ug_graph_read_dim(graph, json_object_get(json, "b"), "b", &info.b, error)) ||
        ((kind == UG_DIM_TIMES || kind == UG_DIM_PART || kind == UG_DIM_FIXED) &&
         !ug_json_read_integer(json_object_get(json, "factor"), "factor", 1, 1024, &factor, error)))
        return false;
    info.factor = (int)factor;
    ug_declare_dim(graph, name, info);
    return true;
}

static bool load_dim(loader *l, const json_t *json)
{
    return ug_graph_load_dim(l->graph, json, l->error);
}

static bool load_indices(loader *l, const json_t *json, const char *name, ug_axes shape)
{
    ug_dim classes;
    int constraint = UG_UNCONSTRAINED;
    if (!read_dim(l, json_object_get(json, "classes"), "classes", &classes.index) ||
        (json_object_get(json, "constraint") &&
         !read_word(l, json, "constraint", ug_constraint_names, UG_CONSTRAINTS, &constraint)))
        return false;
    if (constraint != UG_UNCONSTRAINED && constraint < UG_DISTINCT)
        return ug_fail(l->error, UG_BAD_INPUT, "constraint %s is not one for integers",
                       ug_constraint_names[constraint]);
    l->nodes[l->count++] = ug_declare_indices(l->graph, name, shape, classes, constraint,
                                              json_is_true(json_object_get(json, "empty")))
                               .index;
    return true;
}

static bool load_input(loader *l, const json_t *json)
{
    const char *name;
    ug_axes shape;
    int storage, domain;
    if (!read_port(l, json, &name, &shape, &storage) ||
        !read_word(l, json, "domain", ug_domain_names, UG_DOMAINS, &domain))
        return false;
    if (storage == UG_CODES_INT32 && json_object_get(json, "classes"))
        return load_indices(l, json, name, shape);
    if (domain != UG_LABELS || ug_storage_is_codes(storage)) {
        ug_traits traits = {.domain = domain,
                            .storage = storage,
                            .no_gradient = json_is_false(json_object_get(json, "gradient"))};
        l->nodes[l->count++] = ug_declare_input(l->graph, name, shape, traits).index;
        return true;
    }
    ug_dim classes;
    int64_t value = 0;
    const json_t *ignored = json_object_get(json, "ignored");
    if (!read_dim(l, json_object_get(json, "classes"), "classes", &classes.index) ||
        (ignored &&
         !ug_json_read_integer(ignored, "ignored", -(1 << 24), 1 << 24, &value, l->error)))
        return false;
    ug_node none = ignored ? ug_integer(l->graph, (double)value) : UG_ABSENT;
    l->nodes[l->count++] = ug_declare_labels(l->graph, name, shape, classes, none).index;
    return true;
}

static bool load_node(loader *l, const json_t *json)
{
    const char *names[UG_PRIMITIVES];
    for (int i = 0; i < UG_PRIMITIVES; i++)
        names[i] = ug_primitives[i].name;
    int primitive, precision = 0;
    if (l->count == UG_MAX_NODES)
        return ug_fail(l->error, UG_BAD_INPUT, "a graph has at most %d nodes", UG_MAX_NODES);
    if (!read_word(l, json, "is", names, UG_SHAKE, &primitive))
        return false;
    if (primitive == UG_INPUT)
        return load_input(l, json);

    ug_node_info node = {.primitive = primitive};
    ug_axes unused;
    for (int i = 0; i < ug_primitives[primitive].operands; i++)
        if (!read_node_index(l, json_array_get(json_object_get(json, "of"), i), "an operand",
                             &node.operands[i]))
            return false;
    if (!read_shape(l, json, "over", &unused, &node.over) ||
        !read_shape(l, json, "keeps", &unused, &node.keeps) ||
        (primitive == UG_CONSTANT &&
         !ug_json_read_number(json_object_get(json, "value"), "value", &node.number, l->error)) ||
        ((primitive == UG_CONSTANT || primitive == UG_CAST) &&
         !read_word(l, json, "precision", precisions, UG_PRECISIONS, &precision)))
        return false;
    node.precision = precision;
    l->nodes[l->count++] = ug_apply(l->graph, node).index;
    return true;
}

static bool load_output(loader *l, const json_t *json)
{
    const char *name;
    ug_axes shape;
    int storage, node;
    if (!read_port(l, json, &name, &shape, &storage) ||
        !read_node_index(l, json_object_get(json, "node"), "node", &node))
        return false;
    ug_declare_output(l->graph, name, (ug_node){l->graph, node}, shape, storage);
    return true;
}

static bool load_each(loader *l, const json_t *json, const char *key,
                      bool (*load)(loader *, const json_t *))
{
    const json_t *list = json_object_get(json, key);
    if (!ug_json_expect(list, key, JSON_ARRAY, l->error))
        return false;
    for (size_t i = 0; i < json_array_size(list); i++) {
        bool ok = load(l, json_array_get(list, i));
        if (ok && l->graph->problem[0])
            ok = ug_fail(l->error, UG_BAD_INPUT, "%s", l->graph->problem);
        if (!ok)
            return ug_fail_at(l->error, "%s[%zu]", key, i);
    }
    return true;
}

bool ug_graph_load(ug_graph *graph, const json_t *json, ug_error *error)
{
    loader l = {.graph = graph, .error = error};
    return ug_json_expect_version(json, "format", FORMAT, error) &&
           load_each(&l, json, "dims", load_dim) && load_each(&l, json, "nodes", load_node) &&
           load_each(&l, json, "outputs", load_output);
}
