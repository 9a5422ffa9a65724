/* Formulas that several ops share, written in the primitives. An op includes only this file. */
#ifndef UG_ORACLE_FORMULAS_H
#define UG_ORACLE_FORMULAS_H

#include "oracle/builder.h"
#include "oracle/op.h"

ug_node ug_mean(ug_node x, ug_dim dim);
ug_node ug_softmax(ug_node x, ug_dim dim);
ug_node ug_log_softmax(ug_node x, ug_dim dim);
ug_node ug_logsumexp(ug_node x, ug_dim dim);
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
/* From a dimension made by ug_dim_one_or() to its full one. */
ug_node ug_broadcast(ug_node x, ug_dim one_or, ug_dim full);

/* The labels and options of cross entropy. Declaring them is apart from using them, so that an op
 * can put its own optional tensors between the two. */
typedef struct ug_loss {
    ug_dim rows, classes;
    ug_node target, ignore_index;
} ug_loss;

ug_loss ug_loss_target(ug_graph *g, ug_dim rows, ug_dim classes);
ug_node ug_cross_entropy(ug_node logits, ug_loss loss);

#endif
