/* Samples of a graph, on a GPU. */
#ifndef UG_ORACLE_GPU_SHAKER_H
#define UG_ORACLE_GPU_SHAKER_H

#include "oracle/budget/sampling.h"
#include "oracle/gpu/device.h"

typedef struct ug_gpu_shaker {
    ug_shaker shaker;
    ug_gpu *gpu;
    ug_spread_backend *backend; /* null until it is needed */
} ug_gpu_shaker;

ug_gpu_shaker ug_shaker_on_gpu(ug_gpu *gpu);
void ug_gpu_shaker_free(ug_gpu_shaker *shaker);

#endif
