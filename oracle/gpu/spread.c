/* Launches the kernels of spread.cu. */
#include "oracle/gpu/spread.h"

#include "base/embed.h"
#include "base/macros.h"
#include "oracle/gpu/kernels/arguments.h"
#include "oracle/gpu/spread_arguments.h"

#include <stdlib.h>

UG_EMBED(spread_cu, "oracle/gpu/spread.cu");
UG_EMBED(spread_arguments_h, "oracle/gpu/spread_arguments.h");
UG_EMBED(spread_noise_h, "oracle/budget/spread_noise.h");
UG_EMBED(spread_score_h, "oracle/budget/spread_score.h");
UG_EMBED(spread_codes_h, "oracle/budget/spread_codes.h");
UG_EMBED(spread_fp8_h, "oracle/budget/spread_fp8.h");
UG_EMBED(spread_random_h, "base/random.h");
const ug_gpu_file ug_spread_files[] = {{"spread.cu", spread_cu},
                                       {"oracle/gpu/spread_arguments.h", spread_arguments_h},
                                       {"oracle/budget/spread_noise.h", spread_noise_h},
                                       {"oracle/budget/spread_score.h", spread_score_h},
                                       {"oracle/budget/spread_codes.h", spread_codes_h},
                                       {"oracle/budget/spread_fp8.h", spread_fp8_h},
                                       {"base/random.h", spread_random_h},
                                       {0}};
static const ug_gpu_kernel shake_kernel = {ug_spread_files, "shake"},
                           pass_kernel = {ug_spread_files, "pass"},
                           lose_kernel = {ug_spread_files, "lose"};

/* A pass has no more blocks than the GPU holds at once, or the last few would run alone. Their
 * totals fit in the device's page-locked buffer. */
enum { MOST_BLOCKS = 512 };

typedef struct device {
    ug_spread_backend backend;
    ug_gpu *gpu;
    bool borrowed;
    void *own_stream;
    double *on_device, on_host[MOST_BLOCKS][UG_TERMS];
} device;

static bool shake(ug_spread_backend *backend, const ug_shaking *shaking, ug_error *error)
{
    ug_gpu *gpu = ug_spread_gpu_device(backend);
    ug_gpu_begin(gpu);
    ug_gpu_call(gpu, &shake_kernel, shaking->count, shaking);
    return ug_gpu_end(gpu, error);
}

static bool lose(ug_spread_backend *backend, const ug_fp8_product *product, ug_error *error)
{
    ug_gpu *gpu = ug_spread_gpu_device(backend);
    ug_gpu_begin(gpu);
    ug_gpu_call(gpu, &lose_kernel, product->batch * product->rows * product->columns, product);
    return ug_gpu_end(gpu, error);
}

static bool run_pass(ug_spread_backend *backend, const ug_spread_pass *pass, double *totals,
                     ug_error *error)
{
    device *d = (device *)backend;
    int64_t most = UG_MIN(UG_GPU_RESIDENT * d->gpu->multiprocessors, MOST_BLOCKS);
    int64_t blocks = UG_MAX(1, UG_MIN(ug_blocks_for(pass->count / 8), most));
    ug_gpu_pass argument = {*pass, blocks * UG_GPU_BLOCK, d->on_device};
    ug_gpu_begin(d->gpu);
    ug_gpu_call(d->gpu, &pass_kernel, argument.threads, &argument);
    ug_gpu_get(d->gpu, d->on_host, d->on_device, blocks * sizeof d->on_host[0]);
    for (int term = 0; term < UG_TERMS; term++) {
        totals[term] = 0;
        for (int i = 0; i < blocks; i++)
            totals[term] = ug_terms_join(term, totals[term], d->on_host[i][term]);
    }
    return ug_gpu_end(d->gpu, error);
}

ug_spread_backend *ug_spread_gpu_borrow(ug_gpu *gpu, ug_error *error)
{
    device *d = calloc(1, sizeof *d);
    if (!d) {
        (void)ug_fail_memory(error);
        return NULL;
    }
    d->backend = (ug_spread_backend){shake, run_pass, lose};
    d->gpu = gpu;
    d->borrowed = true;
    d->own_stream = gpu->stream;
    ug_gpu_begin(gpu);
    d->on_device = ug_gpu_allocate(gpu, sizeof d->on_host);
    if (ug_gpu_end(gpu, error))
        return &d->backend;
    free(d);
    return NULL;
}

ug_spread_backend *ug_spread_gpu_open(int ordinal, ug_error *error)
{
    ug_gpu *gpu = ug_gpu_open(ordinal, error);
    if (!gpu)
        return NULL;
    ug_gpu_begin(gpu);
    ug_gpu_function(gpu, ug_spread_files, shake_kernel.name);
    ug_spread_backend *backend = ug_gpu_end(gpu, error) ? ug_spread_gpu_borrow(gpu, error) : NULL;
    if (backend)
        ((device *)backend)->borrowed = false;
    else
        ug_gpu_close(gpu);
    return backend;
}

void ug_spread_gpu_close(ug_spread_backend *backend)
{
    device *d = (device *)backend;
    d->gpu->stream = d->own_stream;
    ug_gpu_release(d->gpu, d->on_device);
    if (!d->borrowed)
        ug_gpu_close(d->gpu);
    free(d);
}

ug_gpu *ug_spread_gpu_device(ug_spread_backend *backend)
{
    return ((device *)backend)->gpu;
}

void ug_spread_gpu_use_stream(ug_spread_backend *backend, void *stream)
{
    ug_spread_gpu_device(backend)->stream = stream;
}
