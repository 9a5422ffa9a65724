/* Samples of a graph, on this processor. */
#ifndef UG_ORACLE_CPU_SHAKER_H
#define UG_ORACLE_CPU_SHAKER_H

#include "oracle/budget/sampling.h"
#include "oracle/cpu/request.h"

typedef struct ug_host_shaker {
    ug_shaker shaker;
    ug_oracle *oracle;
} ug_host_shaker;

ug_host_shaker ug_shaker_on_host(ug_oracle *oracle);

#endif
