/* The product of two matrices of codes, with their scales and a bias. */
#ifndef ULPGATE_CPU_SCALED_H
#define ULPGATE_CPU_SCALED_H

#include "rows.h"

ug_status scaled_product(const ug_call *call, void **context);

#endif
