/* Cross entropy on rows of float32 logits, wherever they come from. A `loss` is the context of both
 * cross_entropy and linear_cross_entropy, and keeps two floats for each row. */
#ifndef ULPGATE_CPU_LOSS_H
#define ULPGATE_CPU_LOSS_H

#include "loss_options.h"
#include "matrix.h"

typedef struct loss loss;

/* Reads the options, labels and class weights. Sets *context, for loss_release(), if it can. */
ug_status loss_begin(const ug_call *call, int64_t classes, void **context);
/* Takes one whole row of logits, and overwrites it. */
void loss_add_row(loss *state, int64_t row, float *logits);
/* Writes the mean or the sum, once every row is in. */
void loss_finish(const loss *state);

/* Replaces `count` logits of a row, those of the classes from `first` on, by their gradients. */
void loss_gradient(const loss *state, const matrix *grad_loss, int64_t row, int64_t first,
                   int64_t count, float *logits);

void loss_release(void *context);

#endif
