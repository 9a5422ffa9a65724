/* RoPE: turns each pair (t[i], t[i + dim/2]) of q and k by its position's angle. q and k are
 * (batch, heads, seq, dim); cos and sin are (1 or batch, seq, dim), with both halves equal. */
#include "rotate.h"

const ug_kernel rope_kernel = {
    .size = sizeof(ug_kernel),
    .op = "rope",
    .dtypes = UG_OFFERS_ALL,
    .flags = UG_KERNEL_STRIDED,
    .forward = rotate_forward,
    .backward = rotate_backward,
};
