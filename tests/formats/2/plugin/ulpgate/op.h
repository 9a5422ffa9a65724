/* The words in which an op is defined: by the files in oracle/ops/, and by a plug-in that brings
 * its own op through ug_kernel.define. A plug-in links to nothing for these; the program that
 * loads it has them. docs/guide/plug-ins.md is the guide.
 *
 * Axes are named: operands broadcast by name, and there is no transposing. A definition runs once
 * for each choice of options and may branch on them, but it declares the same dimensions, tensors
 * and options every time. Mistakes are kept in the graph and reported at the end, so no call here
 * needs checking.
 *
 * Compatibility: the structures here are passed by value, so they never change; what is new comes
 * as new functions. Members of an enumeration keep their values, but for the last, which only
 * counts the others. */
#ifndef ULPGATE_OP_H
#define ULPGATE_OP_H

#include <stdbool.h>
#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

enum { UG_MAX_CHOICES = 6 };

typedef struct ug_graph ug_graph;

/* The values that an input may hold. */
typedef enum ug_domain {
    UG_ANY,
    UG_LOGITS, /* any, and -inf */
    UG_POSITIVE,
    UG_PROBABILITIES, /* positive, summing to 1 along the last axis */
    UG_LABELS,        /* int64: a class, or the value that is ignored */
    UG_COSINES,       /* rotation tables, whose two halves are equal */
    UG_SINES,
    UG_LOG_PROBABILITIES, /* at most 0, and not normalised */
    UG_DOMAINS
} ug_domain;

/* The dtype of a tensor that crosses the target interface. */
typedef enum ug_storage {
    UG_ACTIVATION, /* the case's */
    UG_PARAMETER,  /* the case's; float32 under autocast */
    UG_FLOAT32,
    UG_LOSS, /* float32 or the case's: the kernel chooses */
    UG_INTEGERS,
    UG_PROMOTED, /* the case's, or float32 if the kernel chooses: an output under autocast */
    UG_SCALES,   /* float32, and never narrowed */
    /* Codes. As inputs they are exact, and have no gradient. An output is declared with the value
     * that it is rounded from: to the nearest code, saturating. */
    UG_CODES_E4M3,
    UG_CODES_E5M2,
    UG_CODES_E8M0, /* powers of two */
    UG_CODES_BOOL,
    UG_CODES_INT8,
    UG_CODES_INT32,
    /* Two to a byte, the first in its low half: see ug_unpack() and ug_pack(). */
    UG_CODES_UINT4_X2, /* uint8; from 0 to 15 */
    UG_CODES_INT4_X2,  /* uint8; from -8 to 7, in two's complement */
    UG_CODES_FP4_X2,   /* e2m1 */
    UG_STORAGES
} ug_storage;

/* A node's declared dtype. An operation takes the last of its operands' in this order. */
typedef enum ug_precision {
    UG_EXACT,     /* integers and masks */
    UG_SCALAR,    /* constants: float32 in every tier */
    UG_STATISTIC, /* sums: from `eager` on, the storage dtype's digits with float32's range */
    UG_STORED,    /* from `eager` on, the storage dtype */
    UG_WIDE,      /* float32 in every tier */
    UG_PRECISIONS
} ug_precision;

typedef struct ug_dim {
    int index;
} ug_dim;

typedef struct ug_node {
    ug_graph *graph;
    int index; /* -1 for an optional input that is absent */
} ug_node;

typedef struct ug_shape {
    int rank;
    ug_dim axes[6];
} ug_shape;

typedef struct ug_choices {
    int count;
    double values[UG_MAX_CHOICES];
} ug_choices;

typedef struct ug_words {
    int count;
    const char *words[UG_MAX_CHOICES];
} ug_words;

#define UG_LIST(list, item, ...) \
    ((list){sizeof((item[]){__VA_ARGS__}) / sizeof(item), {__VA_ARGS__}})
#define UG_SHAPE(...) UG_LIST(ug_shape, ug_dim, __VA_ARGS__)
#define UG_NO_AXES ((ug_shape){0})
#define UG_CHOICES(...) UG_LIST(ug_choices, double, __VA_ARGS__)
#define UG_WORDS(...) UG_LIST(ug_words, const char *, __VA_ARGS__)

/* ---- Dimensions. Declare outer ones first: evaluation runs along the last. ---- */

ug_dim ug_dim_batch(ug_graph *g, const char *name);
ug_dim ug_dim_feature(ug_graph *g, const char *name);
ug_dim ug_dim_head(ug_graph *g, const char *name);
ug_dim ug_dim_count(ug_graph *g, const char *name);
ug_dim ug_dim_one_or(ug_graph *g, const char *name, ug_dim full);
ug_dim ug_dim_times(ug_graph *g, const char *name, ug_dim a, int factor);
/* Also makes `whole` a multiple of `parts`. */
ug_dim ug_dim_part(ug_graph *g, const char *name, ug_dim whole, int parts);
ug_dim ug_dim_product(ug_graph *g, const char *name, ug_dim a, ug_dim b);
ug_dim ug_dim_sum(ug_graph *g, const char *name, ug_dim a, ug_dim b);
ug_dim ug_dim_fixed(ug_graph *g, const char *name, int size);
/* For a size that no shape gives away: kernels get it as an integer setting of its name. */
ug_dim ug_dim_passed(ug_graph *g, ug_dim dim);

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

/* These three are int32. Positions along `into`. No two that are `distinct` are equal, as in a
 * table of pages, and cases make `into` large enough for that. */
ug_node ug_input_indices(ug_graph *g, const char *name, ug_shape shape, ug_dim into, bool distinct);
/* From 1 to the size of `longest`. */
ug_node ug_input_lengths(ug_graph *g, const char *name, ug_shape shape, ug_dim longest,
                         bool may_be_empty);
/* Rising along the last axis, from 0 to the size of `into`. */
ug_node ug_input_offsets(ug_graph *g, const char *name, ug_shape shape, ug_dim into,
                         bool may_be_empty);

/* Its axes are its dimensions in the order of their declaration. */
void ug_output(ug_graph *g, const char *name, ug_node value);
void ug_output_loss(ug_graph *g, const char *name, ug_node value);
void ug_output_with(ug_graph *g, const char *name, ug_node value, ug_shape shape,
                    ug_storage storage);

/* ---- Options. The first choice is the default. ---- */

ug_node ug_option(ug_graph *g, const char *name, ug_choices choices);
ug_node ug_option_or_off(ug_graph *g, const char *name, ug_choices choices);
ug_node ug_option_integer(ug_graph *g, const char *name, ug_choices choices);
/* Off by default. */
bool ug_option_flag(ug_graph *g, const char *name);
/* The index of the word in force. */
int ug_option_word(ug_graph *g, const char *name, ug_words words);
/* Of an option or another constant. */
double ug_value(ug_node node);

/* ---- Primitives ---- */

ug_node ug_number(ug_graph *g, double value);
ug_node ug_integer(ug_graph *g, double value);
ug_node ug_index(ug_graph *g, ug_dim dim);
ug_node ug_size(ug_graph *g, ug_dim dim);

ug_node ug_add(ug_node a, ug_node b);
ug_node ug_mul(ug_node a, ug_node b);
ug_node ug_neg(ug_node x);
ug_node ug_exp(ug_node x);
ug_node ug_expm1(ug_node x);
ug_node ug_log(ug_node x);
ug_node ug_log1p(ug_node x);
ug_node ug_sin(ug_node x);
ug_node ug_cos(ug_node x);
ug_node ug_sigmoid(ug_node x);
ug_node ug_tanh(ug_node x);
ug_node ug_erf(ug_node x);
ug_node ug_sqrt(ug_node x);
ug_node ug_rsqrt(ug_node x);
ug_node ug_recip(ug_node x);
/* Masks. Where rounding could flip one, or two floats tie, either side of a select is right. */
ug_node ug_less(ug_node a, ug_node b);
ug_node ug_equal(ug_node a, ug_node b);
ug_node ug_select(ug_node mask, ug_node yes, ug_node no);
/* For a value that kernels reach by two formulas which round differently: it is a, with the
 * larger of the two errors. Samples take each in turn, and its gradient. */
ug_node ug_either(ug_node a, ug_node b);
/* To UG_STORED or UG_WIDE. */
ug_node ug_cast(ug_node x, ug_precision precision);
ug_node ug_detach(ug_node x);
ug_node ug_expand(ug_node x, ug_dim dim);

/* x at that position along `dim`; 0 outside it. */
ug_node ug_gather(ug_node x, ug_dim dim, ug_node index);
/* Sums over the index's dimensions, into `dim`. */
ug_node ug_scatter(ug_node x, ug_dim dim, ug_node index);
ug_node ug_sum(ug_node x, ug_dim dim);
/* The maximum, as a shift that cancels: exact, and with no gradient. */
ug_node ug_peak(ug_node x, ug_dim dim);
/* The other dimensions that a and b share are batch dimensions. */
ug_node ug_dot(ug_node a, ug_node b, ug_dim dim);
ug_node ug_dot_over(ug_node a, ug_node b, ug_shape dims);

/* ---- Shorthand ---- */

ug_node ug_sub(ug_node a, ug_node b);
ug_node ug_div(ug_node a, ug_node b);
ug_node ug_scale(ug_node x, double factor);
ug_node ug_shift(ug_node x, double term);
/* x where the mask is 1, else 0. */
ug_node ug_keep(ug_node mask, ug_node x);

/* ---- Formulas, made of the primitives ---- */

ug_node ug_mean(ug_node x, ug_dim dim);
ug_node ug_softmax(ug_node x, ug_dim dim);
ug_node ug_log_softmax(ug_node x, ug_dim dim);
ug_node ug_logsumexp(ug_node x, ug_dim dim);
ug_node ug_abs(ug_node x);
ug_node ug_relu(ug_node x);
ug_node ug_maximum(ug_node a, ug_node b);
ug_node ug_clamp(ug_node x, double least, double most);
/* The maximum, with the error of what it is taken of, and with no gradient. */
ug_node ug_largest(ug_node x, ug_dim dim);
/* x over its root mean square. */
ug_node ug_rms_normalise(ug_node x, ug_dim dim, ug_node eps);
ug_node ug_silu(ug_node x);
ug_node ug_gelu(ug_node x, bool tanh_form);
/* x itself if the cap is off. */
ug_node ug_softcap(ug_node x, ug_node cap);

/* As ug_gather(), but by a sum over all of `dim`, so that x is never held whole. */
ug_node ug_pick(ug_node x, ug_dim dim, ug_node index);
/* The stretch of `whole` from position `start` on, as the dimension `part`. */
ug_node ug_slice(ug_node x, ug_dim whole, ug_dim part, ug_node start);
/* a along `first` and then b along `second`, as the dimension `whole`. */
ug_node ug_join(ug_node a, ug_dim first, ug_node b, ug_dim second, ug_dim whole);
/* Between a dimension made by ug_dim_product(outer, inner) and those two. */
ug_node ug_split(ug_node x, ug_dim whole, ug_dim outer, ug_dim inner);
ug_node ug_merge(ug_node x, ug_dim outer, ug_dim inner, ug_dim whole);
/* The same values along another dimension of the same size. */
ug_node ug_rename(ug_node x, ug_dim from, ug_dim to);
/* From a dimension made by ug_dim_one_or() to its full one. */
ug_node ug_broadcast(ug_node x, ug_dim one_or, ug_dim full);

/* ---- Codes. None of these has a gradient. Where rounding could give either of two, so may what
 * depends on it. ---- */

/* The value of the code nearest to x, saturating. */
ug_node ug_quantise(ug_node x, ug_storage codes);
ug_node ug_floor(ug_node x);
/* The power of two at or below a positive x, as in the scale of an MX block. */
ug_node ug_leading_power(ug_node x);
/* The values of packed codes, along `whole`, which is twice `pairs`. */
ug_node ug_unpack(ug_node bytes, ug_dim pairs, ug_dim whole, ug_storage codes);
/* The bytes of the codes nearest to x, for an output. */
ug_node ug_pack(ug_node x, ug_dim whole, ug_dim pairs, ug_storage codes);

#ifdef __cplusplus
}
#endif

#endif
