/* The options that cross_entropy and linear_cross_entropy share. Valid as C and as C++. */
#ifndef ULPGATE_KERNELS_LOSS_OPTIONS_H
#define ULPGATE_KERNELS_LOSS_OPTIONS_H

#include <ulpgate/target.h>

#define LOSS_OPTIONS "ignore_index reduction label_smoothing softcap z_loss class_weight"

typedef enum loss_reduction { REDUCE_MEAN, REDUCE_SUM, REDUCE_NONE } loss_reduction;

typedef struct loss_options {
    int64_t ignore_index;
    loss_reduction reduction;
    float on_label; /* the share of the target distribution that stays on the label */
    float on_each;  /* the share that smoothing gives to each class */
    float softcap;  /* 0 for none */
    float z_loss;
} loss_options;

static inline loss_options loss_options_of(const ug_call *call, int64_t classes)
{
    double smoothing = ug_call_number(call, "label_smoothing");
    loss_options options;
    options.ignore_index = (int64_t)ug_call_number(call, "ignore_index");
    options.reduction = ug_call_is(call, "reduction", "none")  ? REDUCE_NONE
                        : ug_call_is(call, "reduction", "sum") ? REDUCE_SUM
                                                               : REDUCE_MEAN;
    options.on_label = (float)(1 - smoothing);
    options.on_each = (float)(smoothing / (double)classes);
    options.softcap = (float)ug_call_number(call, "softcap");
    options.z_loss = (float)ug_call_number(call, "z_loss");
    return options;
}

#endif
