/* Multimodal RoPE: RoPE whose pairs fall into three sections, each with a table of its own. cos and
 * sin are (3, batch, seq, dim), with both halves equal. */
#include "rotate.cuh"
#include "runtime.cuh"

extern const ug_kernel multimodal_rope_kernel =
    strided_kernel("multimodal_rope", nullptr, rotate_forward, rotate_backward);
