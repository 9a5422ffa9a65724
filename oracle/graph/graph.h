/* An op's graph: plain data, for one choice of options and any sizes.
 *
 * Axes are named. A node has a set of dimensions, operands broadcast by name, and there is no
 * transposing: a matrix product is a sum over a shared dimension. */
#ifndef UG_ORACLE_GRAPH_GRAPH_H
#define UG_ORACLE_GRAPH_GRAPH_H

#include "base/error.h"
#include "base/set.h"
#include "base/tensor.h"
#include "oracle/graph/outline_data.h"
#include "oracle/graph/primitives.h"
#include "oracle/graph/storage.h"

#include <ulpgate/op.h>

enum {
    UG_NAME_SIZE = 32,
    UG_OP_NAME_SIZE = 64,
    UG_MAX_TENSORS = UG_SET_SIZE, /* inputs and outputs together */
    UG_FEW_TENSORS = 32,          /* what a GPU's oracle and a model's calls take */
    UG_MAX_NODES = 1 << 16,
    UG_MAX_SIZES = 32 /* that an outline lists for a dimension */
};

typedef uint32_t ug_dims; /* a bit for each dimension */

typedef enum ug_dim_kind {
    /* A case chooses these. The kind tells the generator which sizes are realistic. */
    UG_DIM_BATCH,   /* rows, tokens */
    UG_DIM_FEATURE, /* widths, vocabularies */
    UG_DIM_HEAD,    /* the width of one attention head, which kernels hold in a single block */
    UG_DIM_COUNT,   /* heads, sequences in a batch */
    UG_DIM_ONE_OR,  /* 1, or the size of a */
    /* These follow from others. */
    UG_DIM_TIMES,   /* a × factor */
    UG_DIM_PART,    /* a ÷ factor */
    UG_DIM_PRODUCT, /* a × b */
    UG_DIM_SUM,     /* a + b */
    UG_DIM_FIXED,   /* factor */
    UG_DIM_KINDS
} ug_dim_kind;

typedef struct ug_dim_info {
    char name[UG_NAME_SIZE];
    ug_dim_kind kind;
    int a, b, factor;
    int multiple; /* a chosen size must be a multiple of this */
    bool passed;  /* kernels are told its size, as a setting of its name */

    /* An outline may bound a chosen size, or list those that it takes. 0 stands for none. */
    int64_t least, most, usual; /* the last is an example's */
    int n_sizes;
    int64_t sizes[UG_MAX_SIZES];
} ug_dim_info;

/* A tensor that goes into the op or comes out of it. */
typedef struct ug_port {
    char name[UG_NAME_SIZE + 8];
    int rank;
    uint8_t axes[UG_MAX_RANK];
    int64_t fixed[UG_MAX_RANK]; /* in an outline, the size of an axis that has no dimension */
    bool open;                  /* an outline's output: each case gives its shape */
    ug_dims dims;
    ug_storage storage;
    ug_dtype dtype; /* none where it is that of the case */
    int node; /* -1 for an optional input that is absent, and for a gradient that does not exist */

    /* Of inputs only. */
    ug_domain domain;
    bool differentiable;
    int option;  /* the option that says whether it is present, or -1 */
    int classes; /* labels: the dimension that they index */
    bool can_ignore;
    double ignored; /* labels: the value that stands for none */
    ug_constraint constraint;
    uint32_t quirks;              /* a mask of ug_quirk */
    int64_t fixed_classes, first; /* labels: how many, if no dimension says; and the least */
    float scale, mean;            /* of the example's values; or 0 */
} ug_port;

typedef enum ug_option_kind {
    UG_OPTION_NUMBER,
    UG_OPTION_NUMBER_OR_OFF, /* 0 is off */
    UG_OPTION_INTEGER,
    UG_OPTION_WORD,   /* the value is the word's index */
    UG_OPTION_TENSOR, /* 1 if the input of that name is present */
    UG_OPTION_FLAG,   /* 0 or 1 */
    UG_OPTION_KINDS
} ug_option_kind;

typedef struct ug_option_info {
    char name[UG_NAME_SIZE];
    ug_option_kind kind;
    int n_choices;
    double choices[UG_MAX_CHOICES]; /* what the fuzzer tries; the first is the default */
    char words[UG_MAX_CHOICES][16];
    double value; /* in this graph */
} ug_option_info;

typedef struct ug_node_info {
    ug_primitive primitive;
    ug_precision precision;
    int operands[3]; /* earlier nodes */
    ug_dims dims, over;
    ug_dims keeps; /* a scatter's result has these dimensions besides `over` */
    double number;
} ug_node_info;

/* `tensors` are the inputs, then each output's upstream gradient.
 * `results` are the outputs, then each input's gradient. */
struct ug_graph {
    int n_dims, n_options, n_inputs, n_outputs;
    int autocast; /* the option of that name, which every op with a parameter has; or -1 */
    /* The dimension along which a case can be repeated, or -1: it is the first axis of every tensor
     * that has it, and nothing depends on a position along it. */
    int repeatable;
    ug_dim_info dims[UG_MAX_DIMS];
    ug_option_info options[UG_MAX_OPTIONS];
    ug_port *tensors, *results;
    int room; /* in each of those */

    ug_set differentiable; /* the inputs that are present and have a gradient */

    int n_nodes, n_forward, capacity; /* nodes from n_forward on were derived */
    ug_node_info *nodes;
    ug_outline *outline; /* for an op with a reference, whose nodes then say nothing; or null */

    const double *wanted_options; /* while it is being built; null for the defaults */
    char problem[160];            /* the first mistake in the definition */
};

/* The number of entries in `tensors`, and in `results`. */
static inline int ug_graph_ports(const ug_graph *graph)
{
    return graph->n_inputs + graph->n_outputs;
}

static inline bool ug_dim_is_chosen(const ug_dim_info *dim)
{
    return dim->kind <= UG_DIM_ONE_OR;
}

/* Whether a set of dimensions has the one along which cases are repeated. */
static inline bool ug_graph_repeats(const ug_graph *graph, ug_dims dims)
{
    return graph->repeatable >= 0 && UG_HAS(dims, graph->repeatable);
}

void ug_graph_free(ug_graph *graph);

/* Its index, or -1. */
int ug_graph_find_option(const ug_graph *graph, const char *name);

/* The least size from `size` on that a chosen dimension takes, or else its greatest. */
int64_t ug_dim_fit(const ug_dim_info *dim, int64_t size);

static inline bool ug_dim_is_bounded(const ug_dim_info *dim)
{
    return dim->least || dim->most || dim->n_sizes;
}

/* Fills in the sizes that follow from the chosen ones. */
void ug_graph_derive_sizes(const ug_graph *graph, int64_t *sizes);
/* At a tie of floats, such as relu's at 0, either side is right. */
bool ug_is_float_comparison(const ug_graph *graph, const ug_node_info *node);
/* The results of a call in which those inputs need gradients. */
ug_set ug_graph_results(const ug_graph *graph, ug_set gradients);

/* A plan notes in a mask which results each of its parts serves. With few, each has its own bit.
 * With more they share bits, so that some are evaluated unasked; but no output shares one with a
 * gradient, which needs other tensors. */
static inline uint32_t ug_result_bit(const ug_graph *graph, int result)
{
    bool few = ug_graph_ports(graph) <= UG_FEW_TENSORS;
    return UG_BIT(few ? result : result % 16 + (result < graph->n_outputs ? 0 : 16));
}
uint32_t ug_result_bits(const ug_graph *graph, ug_set results);

/* A double, since a case that is about to be refused may have more than 2^63. */
double ug_dims_elements(ug_dims dims, const int64_t *sizes);

double ug_port_elements(const ug_port *port, const int64_t *sizes);
int64_t ug_port_classes(const ug_port *port, const int64_t *sizes);

static inline int64_t ug_port_size(const ug_port *port, const int64_t *sizes, int axis)
{
    return port->fixed[axis] ? port->fixed[axis] : sizes[port->axes[axis]];
}

/* A contiguous tensor with no data. A loss is float32. */
ug_tensor ug_port_tensor(const ug_port *port, const int64_t *sizes, ug_dtype dtype);

#endif
