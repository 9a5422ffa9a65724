/* The words in which an op is defined.
 *
 * A definition runs once for each choice of options and may branch on them, but it declares the
 * same dimensions, tensors and options every time. Mistakes are kept in the graph and reported by
 * ug_graph_finish(), so no call here needs checking. */
#ifndef UG_ORACLE_BUILDER_H
#define UG_ORACLE_BUILDER_H

#include "oracle/graph.h"

typedef struct ug_dim {
    int index;
} ug_dim;

typedef struct ug_node {
    ug_graph *graph;
    int index; /* -1 for an optional input that is absent */
} ug_node;

typedef struct ug_shape {
    int rank;
    ug_dim axes[UG_MAX_RANK];
} ug_shape;

typedef struct ug_choices {
    int count;
    double values[UG_MAX_CHOICES];
} ug_choices;

typedef struct ug_words {
    int count;
    const char *words[UG_MAX_CHOICES];
} ug_words;

#define UG_LIST(list, item, ...) ((list){UG_COUNT(((item[]){__VA_ARGS__})), {__VA_ARGS__}})
#define UG_SHAPE(...) UG_LIST(ug_shape, ug_dim, __VA_ARGS__)
#define UG_NO_AXES ((ug_shape){0})
#define UG_CHOICES(...) UG_LIST(ug_choices, double, __VA_ARGS__)
#define UG_WORDS(...) UG_LIST(ug_words, const char *, __VA_ARGS__)

/* `options` are values in the order of their declaration, or null for the defaults. */
ug_graph *ug_graph_begin(const double *options);
/* Derives the gradients. Frees the graph and gives null if the definition had a mistake. */
ug_graph *ug_graph_finish(ug_graph *g, ug_error *error);
UG_PRINTF(2) void ug_graph_complain(ug_graph *g, const char *format, ...);

/* ---- Dimensions. Declare outer ones first: evaluation runs along the last. ---- */

ug_dim ug_dim_batch(ug_graph *g, const char *name);
ug_dim ug_dim_feature(ug_graph *g, const char *name);
ug_dim ug_dim_count(ug_graph *g, const char *name);
ug_dim ug_dim_one_or(ug_graph *g, const char *name, ug_dim full);
ug_dim ug_dim_times(ug_graph *g, const char *name, ug_dim a, int factor);
/* Also makes `whole` a multiple of `parts`. */
ug_dim ug_dim_part(ug_graph *g, const char *name, ug_dim whole, int parts);
ug_dim ug_dim_product(ug_graph *g, const char *name, ug_dim a, ug_dim b);
ug_dim ug_dim_sum(ug_graph *g, const char *name, ug_dim a, ug_dim b);
ug_dim ug_declare_dim(ug_graph *g, const char *name, ug_dim_info info);

/* ---- Tensors ---- */

typedef struct ug_traits {
    ug_domain domain;
    ug_storage storage;
    bool no_gradient;
    bool optional; /* also declares an option of its name */
} ug_traits;

ug_node ug_input(ug_graph *g, const char *name, ug_shape shape);
ug_node ug_parameter(ug_graph *g, const char *name, ug_shape shape);
ug_node ug_input_with(ug_graph *g, const char *name, ug_shape shape, ug_traits traits);
/* `ignored` is an integer option's node, or UG_ABSENT. */
ug_node ug_labels(ug_graph *g, const char *name, ug_shape shape, ug_dim classes, ug_node ignored);
#define UG_ABSENT ((ug_node){NULL, -1})
bool ug_present(ug_node input);

/* Its axes are its dimensions in the order of their declaration. */
void ug_output(ug_graph *g, const char *name, ug_node value);
void ug_output_loss(ug_graph *g, const char *name, ug_node value);
void ug_output_with(ug_graph *g, const char *name, ug_node value, ug_shape shape,
                    ug_storage storage);

/* ---- Options. The first choice is the default. ---- */

ug_node ug_option(ug_graph *g, const char *name, ug_choices choices);
ug_node ug_option_or_off(ug_graph *g, const char *name, ug_choices choices);
ug_node ug_option_integer(ug_graph *g, const char *name, ug_choices choices);
/* The index of the word in force. */
int ug_option_word(ug_graph *g, const char *name, ug_words words);
/* Of an option or another constant. */
double ug_value(ug_node constant);

/* ---- Primitives: see ug_primitive ---- */

ug_node ug_number(ug_graph *g, double value);
ug_node ug_integer(ug_graph *g, double value);
ug_node ug_index(ug_graph *g, ug_dim dim);
ug_node ug_size(ug_graph *g, ug_dim dim);

ug_node ug_add(ug_node a, ug_node b);
ug_node ug_mul(ug_node a, ug_node b);
ug_node ug_neg(ug_node x);
ug_node ug_exp(ug_node x);
ug_node ug_log(ug_node x);
ug_node ug_sigmoid(ug_node x);
ug_node ug_tanh(ug_node x);
ug_node ug_erf(ug_node x);
ug_node ug_sqrt(ug_node x);
ug_node ug_rsqrt(ug_node x);
ug_node ug_recip(ug_node x);
ug_node ug_less(ug_node a, ug_node b);
ug_node ug_equal(ug_node a, ug_node b);
ug_node ug_select(ug_node mask, ug_node yes, ug_node no);
/* To UG_STORED or UG_WIDE. */
ug_node ug_cast(ug_node x, ug_precision precision);
ug_node ug_detach(ug_node x);
ug_node ug_expand(ug_node x, ug_dim dim);

ug_node ug_gather(ug_node x, ug_dim dim, ug_node index);
/* Sums over the index's dimensions, into `dim`. */
ug_node ug_scatter(ug_node x, ug_dim dim, ug_node index);
ug_node ug_sum(ug_node x, ug_dim dim);
ug_node ug_peak(ug_node x, ug_dim dim);
/* The other dimensions that a and b share are batch dimensions. */
ug_node ug_dot(ug_node a, ug_node b, ug_dim dim);

/* Checks a node and works out its dimensions. Its precision is promoted from its operands', but
 * for leaves, casts and sums. An equal node that already exists is reused. */
ug_node ug_apply(ug_graph *g, ug_node_info node);

/* ---- Shorthand ---- */

ug_node ug_sub(ug_node a, ug_node b);
ug_node ug_div(ug_node a, ug_node b);
ug_node ug_scale(ug_node x, double factor);
ug_node ug_shift(ug_node x, double term);
/* x where the mask is 1, else 0. */
ug_node ug_keep(ug_node mask, ug_node x);

#endif
