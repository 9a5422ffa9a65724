/* Cross entropy on logits, wherever they come from: the part that cross_entropy and
 * linear_cross_entropy share. Their context keeps four floats for each row.
 *
 * Checking the labels would mean waiting for the device, so one that is neither a class nor
 * ignore_index makes the loss NaN. */
#ifndef ULPGATE_XPU_LOSS_H
#define ULPGATE_XPU_LOSS_H

#include "loss_options.h"
#include "runtime.h"

typedef struct loss {
    loss_settings settings;
    view target, class_weight, out, grad_loss;
    cl_mem context;
} loss;

/* Makes the context, for buffer_free(), and totals the weights. */
loss loss_begin(const ug_call *call, int64_t classes, void **context);
loss loss_of(const ug_call *call, int64_t classes, void *context);

/* Takes whole rows of logits: those from `first_row` on. */
void loss_add_rows(const loss *state, view logits, int64_t first_row);
/* Writes the mean or the sum, once every row is in. */
void loss_finish(const loss *state);

/* The gradients of a block of logits that starts at that row and class. `grad` may be `logits`. */
void loss_gradient(const loss *state, view grad, view logits, int64_t first_row,
                   int64_t first_class);

#endif
