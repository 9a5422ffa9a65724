/* One GPU: its primary context, which PyTorch and the `cuda` target use too, with a stream, memory
 * and kernels of our own. Not for use from several threads.
 *
 * Work is queued between ug_gpu_begin() and ug_gpu_end(). After the first failure the calls between
 * them do nothing, and ug_gpu_end() reports it; so they need no checks of their own. */
#ifndef UG_ORACLE_GPU_DEVICE_H
#define UG_ORACLE_GPU_DEVICE_H

#include "oracle/gpu/program.h"

#include <stdint.h>

enum { UG_GPU_SIZE_CLASSES = 512, UG_GPU_BUCKETS = 1024 };

typedef struct ug_gpu_pool {
    struct ug_gpu_block *idle[UG_GPU_SIZE_CLASSES], *lent[UG_GPU_BUCKETS];
    size_t held, idle_bytes, peak; /* bytes taken from the driver; those not lent; the most held */
} ug_gpu_pool;

/* Kernels that are written out in a file, and compiled when the first is launched. */
typedef struct ug_gpu_kernel {
    const ug_gpu_file *files; /* its source; then the headers that it adds, up to a null name */
    const char *name;
} ug_gpu_kernel;

typedef struct ug_gpu {
    char name[96];
    int device, multiprocessors;
    size_t free_memory; /* when it was opened */
    ug_driver driver;
    ug_compiler compiler;
    ug_cublas cublas;
    void *context, *stream, *blas;
    void *pinned; /* a small copy comes back sooner into page-locked memory */

    int64_t threads;    /* that a kernel aims for; it decides the order of sums */
    double chunk_bytes; /* a larger evaluation is done in chunks */

    ug_gpu_pool pool;
    struct ug_gpu_module *modules;
    struct ug_gpu_bound *bound;
    ug_gpu_plan *programs;
    bool current, failed;
    ug_error failure;
} ug_gpu;

/* Whether that GPU is there and can be compiled for. It makes no context, which takes far longer.
 */
bool ug_gpu_is_usable(int ordinal, ug_error *error);
ug_gpu *ug_gpu_open(int ordinal, ug_error *error);
void ug_gpu_close(ug_gpu *gpu);

void ug_gpu_begin(ug_gpu *gpu);
bool ug_gpu_end(ug_gpu *gpu, ug_error *error);
UG_PRINTF(2) void ug_gpu_fail(ug_gpu *gpu, const char *format, ...);
/* Takes the status of a call to the driver. */
void ug_gpu_check(ug_gpu *gpu, int status);

/* Memory may be released while queued work still uses it. Releasing null does nothing. */
void *ug_gpu_allocate(ug_gpu *gpu, size_t bytes);
void ug_gpu_release(ug_gpu *gpu, void *memory);
/* Gives released memory back to the driver, if there is more of it than `spare` bytes. */
void ug_gpu_trim(ug_gpu *gpu, size_t spare);
void ug_gpu_release_all(ug_gpu *gpu);

void ug_gpu_clear(ug_gpu *gpu, void *memory, size_t bytes);
void ug_gpu_move(ug_gpu *gpu, void *to, const void *from, size_t bytes); /* within the device */
void ug_gpu_put(ug_gpu *gpu, void *to, const void *from, size_t bytes);
/* These two wait for all queued work. */
void ug_gpu_get(ug_gpu *gpu, void *to, const void *from, size_t bytes);
void ug_gpu_wait(ug_gpu *gpu);

/* A kernel of that source, which is compiled or read from the cache if it is new. */
void *ug_gpu_function(ug_gpu *gpu, const ug_gpu_file *files, const char *name);
/* Compiled and loaded, once for each GPU; null if that failed. */
const ug_gpu_plan *ug_gpu_program(ug_gpu *gpu, const ug_plan *plan, ug_mode mode);
/* A kernel takes one structure, and runs in whole blocks. */
void ug_gpu_launch(ug_gpu *gpu, void *function, int64_t threads, const void *argument);
void ug_gpu_call(ug_gpu *gpu, const ug_gpu_kernel *kernel, int64_t threads, const void *argument);

/* Loading cuBLAS takes long, and so waits until this is first called. */
void *ug_gpu_blas(ug_gpu *gpu);

#endif
