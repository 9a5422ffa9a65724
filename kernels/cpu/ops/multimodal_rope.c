/* Multimodal RoPE: RoPE whose pairs fall into three sections, each with a table of its own. cos and
 * sin are (3, batch, seq, dim), with both halves equal. */
#include "rotate.h"

const ug_kernel multimodal_rope_kernel = {
    .size = sizeof(ug_kernel),
    .op = "multimodal_rope",
    .dtypes = UG_OFFERS_ALL,
    .flags = UG_KERNEL_STRIDED,
    .forward = rotate_forward,
    .backward = rotate_backward,
};
