/* The passes of rope and multimodal_rope, which differ only in their tables. */
#ifndef ULPGATE_XPU_ROTATE_H
#define ULPGATE_XPU_ROTATE_H

#include "runtime.h"

ug_status rotate_forward(const ug_call *call, void **context);
ug_status rotate_backward(const ug_call *call, void *context);

#endif
