/* Samples are runs of a shaken plan's kernels. Only the totals of each pass come to the host. */
#include "oracle/gpu/shaker.h"

#include "oracle/gpu/evaluate.h"
#include "oracle/gpu/spread.h"
#include "oracle/gpu/tensors.h"

static ug_gpu *gpu_of(ug_shaker *shaker)
{
    return ((ug_gpu_shaker *)shaker)->gpu;
}

static ug_spread_backend *backend(ug_shaker *shaker, ug_error *error)
{
    ug_gpu_shaker *own = (ug_gpu_shaker *)shaker;
    if (!own->backend)
        own->backend = ug_spread_gpu_borrow(own->gpu, error);
    return own->backend;
}

static double *allocate(ug_shaker *shaker, int64_t count, ug_error *error)
{
    ug_gpu *gpu = gpu_of(shaker);
    ug_gpu_begin(gpu);
    double *memory = ug_gpu_allocate(gpu, count * sizeof *memory);
    ug_gpu_clear(gpu, memory, count * sizeof *memory);
    if (ug_gpu_end(gpu, error))
        return memory;
    ug_gpu_release(gpu, memory);
    return NULL;
}

static void release(ug_shaker *shaker, double *memory)
{
    ug_gpu_release(gpu_of(shaker), memory);
}

static bool widen(ug_shaker *shaker, const ug_tensor *to, const ug_tensor *from, ug_error *error)
{
    ug_gpu *gpu = gpu_of(shaker);
    ug_gpu_begin(gpu);
    ug_gpu_copy(gpu, to, from);
    return ug_gpu_end(gpu, error);
}

static bool run(ug_shaker *shaker, const ug_problem *problem, const ug_sample *sample,
                const ug_noise *noises, ug_set results, const ug_tensor *to, ug_error *error)
{
    ug_gpu *gpu = gpu_of(shaker);
    size_t bytes = problem->plan->n_shakes * sizeof *noises;
    ug_gpu_begin(gpu);
    ug_gpu_request request = {.mode = UG_VALUES,
                              .results = ug_result_bits(problem->plan->graph, results),
                              .tensors = to,
                              .sample = sample,
                              .noises = ug_gpu_allocate(gpu, bytes)};
    ug_gpu_put(gpu, request.noises, noises, bytes);
    ug_gpu_evaluate(gpu, problem, &request);
    ug_gpu_release(gpu, request.noises);
    return ug_gpu_end(gpu, error);
}

ug_gpu_shaker ug_shaker_on_gpu(ug_gpu *gpu)
{
    return (ug_gpu_shaker){{1 << 30, backend, allocate, release, widen, run}, gpu, NULL};
}

void ug_gpu_shaker_free(ug_gpu_shaker *shaker)
{
    if (shaker->backend)
        ug_spread_gpu_close(shaker->backend);
    shaker->backend = NULL;
}
