/* The options of kl_div. Valid as C and as C++. */
#ifndef ULPGATE_KERNELS_KL_OPTIONS_H
#define ULPGATE_KERNELS_KL_OPTIONS_H

#include <stdbool.h>
#include <ulpgate/target.h>

#define KL_OPTIONS "reduction log_target"

typedef struct kl_options {
    bool log_target;
    bool reduces;  /* whether the loss is a scalar */
    float divisor; /* 1 unless the reduction is a mean */
} kl_options;

static inline kl_options kl_options_of(const ug_call *call)
{
    const int64_t *shape = ug_call_tensor(call, "input")->shape;
    kl_options options;
    options.log_target = ug_call_number(call, "log_target") != 0;
    options.reduces = !ug_call_is(call, "reduction", "none");
    options.divisor = ug_call_is(call, "reduction", "batchmean") ? (float)shape[0]
                      : ug_call_is(call, "reduction", "mean")    ? (float)(shape[0] * shape[1])
                                                                 : 1;
    return options;
}

#endif
