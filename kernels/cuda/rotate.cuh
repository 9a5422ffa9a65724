/* The passes of rope and multimodal_rope, which differ only in their tables. */
#ifndef ULPGATE_CUDA_ROTATE_CUH
#define ULPGATE_CUDA_ROTATE_CUH

#include <ulpgate/target.h>

ug_status rotate_forward(const ug_call *call, void **context);
ug_status rotate_backward(const ug_call *call, void *context);

#endif
