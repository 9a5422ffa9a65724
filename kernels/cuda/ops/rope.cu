/* RoPE: turns each pair (t[i], t[i + dim/2]) of q and k by its position's angle. q and k are
 * (batch, heads, seq, dim); cos and sin are (1 or batch, seq, dim), with both halves equal. */
#include "rotate.cuh"
#include "runtime.cuh"

extern const ug_kernel rope_kernel =
    strided_kernel("rope", nullptr, rotate_forward, rotate_backward);
