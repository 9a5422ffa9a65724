/* What ops of one family share. An op includes only this file. */
#ifndef UG_ORACLE_OPS_COMMON_FORMULAS_H
#define UG_ORACLE_OPS_COMMON_FORMULAS_H

#include "oracle/graph/op.h"

#include <math.h>
#include <ulpgate/op.h>

/* ---- Losses ---- */

/* The labels of a loss. Declaring them is apart from using them, so that an op can put its own
 * optional tensors between the two. */
typedef struct ug_loss {
    ug_dim rows, classes;
    ug_node target, ignore_index;
} ug_loss;

ug_loss ug_loss_labels(ug_graph *g, const char *name, ug_dim rows, ug_dim classes);
/* These declare their own options. */
ug_node ug_cross_entropy(ug_node logits, ug_loss loss);
ug_node ug_jensen_shannon(ug_node log_q, ug_node log_p, ug_loss loss);
ug_node ug_reduce_terms(ug_node terms, ug_dim rows, ug_dim classes);

/* ---- Rotary embeddings ---- */

typedef struct ug_heads {
    ug_dim batch, tables, q_heads, k_heads, seq;
} ug_heads;

typedef struct ug_rotary {
    ug_node q, k, cos, sin;
} ug_rotary;

/* `n_tables` is 0 for tables that are either shared by the batch or its own. */
ug_heads ug_declare_heads(ug_graph *g, int n_tables);
/* The tables come out along `batch`, or along both if their number is fixed. */
ug_rotary ug_declare_rotary(ug_graph *g, ug_heads heads, ug_dim dim, ug_dim table_dim);
/* Turns element i of each head with element i + half. */
ug_node ug_rotate_halves(ug_node x, ug_node cos, ug_node sin, ug_dim dim, ug_dim half);

/* ---- Products of codes ---- */

/* Declares x and weight, their scales and a bias, and gives y. */
void ug_scaled_product(ug_graph *g, ug_storage codes);

/* ---- MLPs ---- */

/* Declares x and the three weights, and gives y. */
void ug_gated_mlp(ug_graph *g, ug_node (*activation)(ug_node gate));

#endif
