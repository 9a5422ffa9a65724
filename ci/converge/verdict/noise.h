/* The rule for a noise band, which models, routing and saved runs share. A run is inside it if
 *
 *     its distance from the reference <= margin * max(the farthest right run's, floor)
 *
 * docs/results/accuracy.md gives the measurements behind the margins. */
#ifndef UG_CI_CONVERGE_VERDICT_NOISE_H
#define UG_CI_CONVERGE_VERDICT_NOISE_H

#include "base/tensor.h"

#include <math.h>

/* The distance of fewer elements is a few draws, and the ratio of two such has no bound. */
enum { UG_FEWEST_ELEMENTS = 16 };

/* How far one tensor is from another, in three norms. Starts as {0}. */
typedef struct ug_distance {
    double sum, squares, largest;
} ug_distance;

/* One element's. NaN is infinitely far. */
static inline void ug_distance_add(ug_distance *d, double off)
{
    off = isnan(off) ? INFINITY : off;
    *d = (ug_distance){d->sum + off, d->squares + off * off, off > d->largest ? off : d->largest};
}

typedef enum ug_noise_kind {
    UG_NOISE_OF_GRADIENT, /* at the same weights */
    UG_NOISE_OF_TRAINING, /* after runs that went their own ways */
    UG_NOISE_OF_SAVED_RUN,
    UG_NOISE_OF_ROUTING, /* two scores can each be off, in opposite ways */
} ug_noise_kind;

/* In 16 bits the right runs round at the same size as any kernel does. In float32 a kernel also
 * shows what they do not have: fast functions, and other orders of summing. */
static inline double ug_noise_margin(ug_noise_kind noise, ug_dtype dtype)
{
    static const double margins[][2] = {[UG_NOISE_OF_GRADIENT] = {2.5, 16},
                                        [UG_NOISE_OF_TRAINING] = {8, 32},
                                        [UG_NOISE_OF_SAVED_RUN] = {8, 8},
                                        [UG_NOISE_OF_ROUTING] = {8, 8}};
    return margins[noise][dtype == UG_FP32];
}

/* The floor is for right runs that are exact by luck. */
static inline double ug_noise_limit(ug_noise_kind noise, ug_dtype dtype, double farthest,
                                    double floor)
{
    return ug_noise_margin(noise, dtype) * fmax(farthest, floor);
}

#endif
