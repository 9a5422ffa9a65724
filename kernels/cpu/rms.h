/* What the kernels of RMSNorm share, a row at a time. Inline, so that each clone vectorises it. */
#ifndef ULPGATE_CPU_RMS_H
#define ULPGATE_CPU_RMS_H

#include "rows.h"

static inline void load_gain(const ug_call *call, float *gain)
{
    matrix weight = matrix_named(call, "weight");
    float offset = (float)ug_call_number(call, "offset");
    load_row(&weight, 0, gain);
    for (int64_t i = 0; i < weight.columns; i++)
        gain[i] += offset;
}

static inline float inverse_rms(const float *x, int64_t width, float eps)
{
    return 1 / sqrtf(row_dot(x, x, width) / (float)width + eps);
}

/* Divides x by its root mean square, and gives the factor. */
static inline float normalise(float *x, int64_t width, float eps)
{
    float scale = inverse_rms(x, width, eps);
    for (int64_t i = 0; i < width; i++)
        x[i] *= scale;
    return scale;
}

/* Turns the gradient of y into that of x. `normal` and `scale` are from normalise(). */
static inline void pull_back(float *grad, const float *normal, float scale, const float *gain,
                             int64_t width)
{
    for (int64_t i = 0; i < width; i++)
        grad[i] *= gain[i];
    float along = row_dot(grad, normal, width) / (float)width;
    for (int64_t i = 0; i < width; i++)
        grad[i] = (grad[i] - normal[i] * along) * scale;
}

#endif
