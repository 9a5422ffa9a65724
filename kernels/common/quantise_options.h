/* The options of fp8_quantise. Valid as C and as C++. */
#ifndef ULPGATE_KERNELS_QUANTISE_OPTIONS_H
#define ULPGATE_KERNELS_QUANTISE_OPTIONS_H

#include <math.h>
#include <ulpgate/target.h>

/* A row's scale is its largest size, kept from `least` to `most`, over `largest_code`. */
typedef struct quantise_options {
    float least, most, largest_code;
} quantise_options;

static inline quantise_options quantise_options_of(const ug_call *call)
{
    float limit = (float)ug_call_number(call, "limit");
    quantise_options options = {1e-4f, limit > 0 ? limit : INFINITY,
                                ug_call_is(call, "format", "e5m2") ? 57344.0f : 448.0f};
    return options;
}

#endif
