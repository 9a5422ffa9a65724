/* The kernels of this target. Each is defined as NAME_kernel in NAME.c. */
KERNEL(rms_norm)
KERNEL(layer_norm)
KERNEL(swiglu)
KERNEL(geglu)
KERNEL(rope)
KERNEL(softmax)
KERNEL(cross_entropy)
KERNEL(linear_cross_entropy)
