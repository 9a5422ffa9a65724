/* The product of two matrices of codes, with their scales and a bias. */
#ifndef ULPGATE_XPU_SCALED_H
#define ULPGATE_XPU_SCALED_H

#include "runtime.h"

ug_status scaled_product(const ug_call *call, void **context);

#endif
