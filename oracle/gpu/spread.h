/* The loops of sampled budgets on a GPU, over memory that the caller has there. */
#ifndef UG_ORACLE_GPU_SPREAD_H
#define UG_ORACLE_GPU_SPREAD_H

#include "oracle/budget/spread_backend.h"
#include "oracle/gpu/device.h"

extern const ug_gpu_file ug_spread_files[];

/* Opens the GPU and compiles the kernels, or reads them from the cache. Not for several threads. */
ug_spread_backend *ug_spread_gpu_open(int ordinal, ug_error *error);
/* On a GPU that is open, and that closing this leaves so. */
ug_spread_backend *ug_spread_gpu_borrow(ug_gpu *gpu, ug_error *error);
void ug_spread_gpu_close(ug_spread_backend *backend);
ug_gpu *ug_spread_gpu_device(ug_spread_backend *backend);

/* Queues later work on the caller's stream, in order with what makes and reads the tensors. */
void ug_spread_gpu_use_stream(ug_spread_backend *backend, void *stream);

#endif
