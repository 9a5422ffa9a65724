/* Opens a GPU, and queues work on it. */
#include "oracle/gpu/device.h"

#include "base/text.h"
#include "oracle/gpu/kernels/arguments.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { PINNED_BYTES = 1 << 16 };

typedef struct ug_gpu_module {
    struct ug_gpu_module *next;
    ug_digest source;
    void *handle;
} ug_gpu_module;

typedef struct ug_gpu_bound {
    struct ug_gpu_bound *next;
    const ug_gpu_kernel *kernel;
    void *function;
} ug_gpu_bound;

void ug_gpu_fail(ug_gpu *gpu, const char *format, ...)
{
    if (gpu->failed)
        return;
    va_list values;
    va_start(values, format);
    vsnprintf(gpu->failure.message, sizeof gpu->failure.message, format, values);
    va_end(values);
    gpu->failed = true;
}

void ug_gpu_check(ug_gpu *gpu, int status)
{
    const char *text = NULL;
    if (!status)
        return;
    gpu->driver.cuGetErrorString(status, &text);
    ug_gpu_fail(gpu, "%s (CUDA error %d)", text ? text : "unknown error", status);
}

#define DRIVE(gpu, call, ...) \
    ((gpu)->failed ? (void)0 : ug_gpu_check(gpu, (gpu)->driver.call(__VA_ARGS__)))

void ug_gpu_begin(ug_gpu *gpu)
{
    gpu->failed = false;
    DRIVE(gpu, cuCtxPushCurrent_v2, gpu->context);
    gpu->current = !gpu->failed;
}

bool ug_gpu_end(ug_gpu *gpu, ug_error *error)
{
    void *popped;
    if (gpu->current)
        gpu->driver.cuCtxPopCurrent_v2(&popped);
    gpu->current = false;
    return !gpu->failed || ug_fail(error, UG_CANNOT_RUN, "%s: %s", gpu->name, gpu->failure.message);
}

static bool find(ug_gpu *gpu, int ordinal, ug_error *error)
{
    int version = 0, major = 0, minor = 0;
    if (!ug_driver_load(&gpu->driver, error))
        return false;
    DRIVE(gpu, cuInit, 0);
    DRIVE(gpu, cuDriverGetVersion, &version);
    DRIVE(gpu, cuDeviceGet, &gpu->device, ordinal);
    DRIVE(gpu, cuDeviceGetName, gpu->name, sizeof gpu->name, gpu->device);
    DRIVE(gpu, cuDeviceGetAttribute, &major, UG_CU_CAPABILITY_MAJOR, gpu->device);
    DRIVE(gpu, cuDeviceGetAttribute, &minor, UG_CU_CAPABILITY_MINOR, gpu->device);
    DRIVE(gpu, cuDeviceGetAttribute, &gpu->multiprocessors, UG_CU_MULTIPROCESSORS, gpu->device);
    return gpu->failed
               ? ug_fail(error, UG_CANNOT_RUN, "%s", gpu->failure.message)
               : ug_compiler_open(&gpu->compiler, version / 1000, 10 * major + minor, error);
}

bool ug_gpu_is_usable(int ordinal, ug_error *error)
{
    ug_gpu gpu = {0};
    return find(&gpu, ordinal, error) || ug_fail_at(error, "cannot use cuda:%d", ordinal);
}

static bool start(ug_gpu *gpu, ug_error *error)
{
    DRIVE(gpu, cuDevicePrimaryCtxRetain, &gpu->context, gpu->device);
    if (gpu->failed)
        return ug_fail(error, UG_CANNOT_RUN, "%s", gpu->failure.message);
    ug_gpu_begin(gpu);
    DRIVE(gpu, cuMemGetInfo_v2, &gpu->free_memory, &(size_t){0});
    DRIVE(gpu, cuStreamCreate, &gpu->stream, UG_CU_NON_BLOCKING);
    DRIVE(gpu, cuMemAllocHost_v2, &gpu->pinned, PINNED_BYTES);
    return ug_gpu_end(gpu, error);
}

ug_gpu *ug_gpu_open(int ordinal, ug_error *error)
{
    ug_gpu *gpu = calloc(1, sizeof *gpu);
    if (!gpu) {
        (void)ug_fail_memory(error);
        return NULL;
    }
    gpu->threads = 1 << 18; /* about what an H100 holds at once */
    gpu->chunk_bytes = 0x1p31;
    if (find(gpu, ordinal, error) && start(gpu, error))
        return gpu;
    ug_error_place(error, "cannot use cuda:%d", ordinal);
    ug_gpu_close(gpu);
    return NULL;
}

void ug_gpu_close(ug_gpu *gpu)
{
    if (gpu && gpu->context) {
        ug_gpu_begin(gpu);
        ug_gpu_release_all(gpu);
        if (gpu->blas)
            gpu->cublas.cublasDestroy_v2(gpu->blas);
        for (ug_gpu_module *module = gpu->modules, *next; module; module = next) {
            next = module->next;
            gpu->driver.cuModuleUnload(module->handle);
            free(module);
        }
        for (ug_gpu_bound *bound = gpu->bound, *next; bound; bound = next) {
            next = bound->next;
            free(bound);
        }
        ug_programs_free(gpu->programs);
        if (gpu->pinned)
            gpu->driver.cuMemFreeHost(gpu->pinned);
        if (gpu->stream)
            gpu->driver.cuStreamDestroy_v2(gpu->stream);
        ug_error ignored;
        ug_gpu_end(gpu, &ignored);
        gpu->driver.cuDevicePrimaryCtxRelease_v2(gpu->device);
    }
    free(gpu);
}

void ug_gpu_clear(ug_gpu *gpu, void *memory, size_t bytes)
{
    DRIVE(gpu, cuMemsetD8Async, memory, 0, bytes, gpu->stream);
}

void ug_gpu_move(ug_gpu *gpu, void *to, const void *from, size_t bytes)
{
    DRIVE(gpu, cuMemcpyDtoDAsync_v2, to, from, bytes, gpu->stream);
}

/* The driver has read pageable memory by the time that the call returns. */
void ug_gpu_put(ug_gpu *gpu, void *to, const void *from, size_t bytes)
{
    DRIVE(gpu, cuMemcpyHtoDAsync_v2, to, from, bytes, gpu->stream);
}

void ug_gpu_get(ug_gpu *gpu, void *to, const void *from, size_t bytes)
{
    bool small = bytes <= PINNED_BYTES;
    DRIVE(gpu, cuMemcpyDtoHAsync_v2, small ? gpu->pinned : to, from, bytes, gpu->stream);
    ug_gpu_wait(gpu);
    if (small && !gpu->failed)
        memcpy(to, gpu->pinned, bytes);
}

void ug_gpu_wait(ug_gpu *gpu)
{
    DRIVE(gpu, cuStreamSynchronize, gpu->stream);
}

static void *module_of(ug_gpu *gpu, const ug_gpu_file *files)
{
    ug_digest source = ug_digest_of(files->text, strlen(files->text));
    for (const ug_gpu_module *known = gpu->modules; known; known = known->next)
        if (strcmp(known->source.text, source.text) == 0)
            return known->handle;

    void *image = ug_compile(&gpu->compiler, files, &gpu->failure), *handle = NULL;
    gpu->failed = !image;
    ug_gpu_module *module = malloc(sizeof *module);
    if (!module)
        ug_gpu_fail(gpu, "the host is out of memory");
    DRIVE(gpu, cuModuleLoadData, &handle, image);
    free(image);
    if (!module || gpu->failed) {
        free(module);
        return NULL;
    }
    *module = (ug_gpu_module){gpu->modules, source, handle};
    gpu->modules = module;
    return handle;
}

void *ug_gpu_function(ug_gpu *gpu, const ug_gpu_file *files, const char *name)
{
    void *function = NULL, *module = gpu->failed ? NULL : module_of(gpu, files);
    DRIVE(gpu, cuModuleGetFunction, &function, module, name);
    return function;
}

void ug_gpu_launch(ug_gpu *gpu, void *function, int64_t threads, const void *argument)
{
    int64_t blocks = ug_blocks_for(threads);
    void *arguments[] = {(void *)argument};
    if (blocks > INT32_MAX)
        ug_gpu_fail(gpu, "the case is too large for one launch");
    DRIVE(gpu, cuLaunchKernel, function, (unsigned)blocks, 1, 1, UG_GPU_BLOCK, 1, 1, 0, gpu->stream,
          arguments, NULL);
}

void ug_gpu_call(ug_gpu *gpu, const ug_gpu_kernel *kernel, int64_t threads, const void *argument)
{
    ug_gpu_bound *bound = gpu->bound;
    while (bound && bound->kernel != kernel)
        bound = bound->next;
    void *function = bound ? bound->function : ug_gpu_function(gpu, kernel->files, kernel->name);
    if (!bound && !gpu->failed && (bound = malloc(sizeof *bound))) {
        *bound = (ug_gpu_bound){gpu->bound, kernel, function};
        gpu->bound = bound;
    }
    ug_gpu_launch(gpu, function, threads, argument);
}

void *ug_gpu_blas(ug_gpu *gpu)
{
    if (gpu->blas || gpu->failed)
        return gpu->blas;
    /* A newer one than NVRTC may have dropped this architecture. */
    gpu->failed = !ug_cublas_load(&gpu->cublas, gpu->compiler.cuda, &gpu->failure);
    void *handle = NULL;
    int status = gpu->failed ? 0 : gpu->cublas.cublasCreate_v2(&handle);
    if (handle && !status && (status = gpu->cublas.cublasSetStream_v2(handle, gpu->stream)))
        gpu->cublas.cublasDestroy_v2(handle);
    if (status)
        ug_gpu_fail(gpu, "cuBLAS did not start (status %d)", status);
    gpu->blas = gpu->failed ? NULL : handle;
    return gpu->blas;
}

const ug_gpu_plan *ug_gpu_program(ug_gpu *gpu, const ug_plan *plan, ug_mode mode)
{
    uint64_t key = ug_program_key(plan->graph, mode);
    for (const ug_gpu_plan *known = gpu->programs; known; known = known->next)
        if (known->key == key)
            return known;
    if (gpu->failed)
        return NULL;

    ug_text source = {0};
    ug_gpu_plan *program = ug_program_make(plan, mode, &source, &gpu->failure);
    gpu->failed = !program;
    const ug_program_files files = ug_files_of_program(source.data);
    for (int p = 0; program && p < program->n_passes; p++) {
        char name[32];
        UG_FORMAT(name, "pass%d", p);
        if (plan->stages[program->passes[p].stage].dot < 0)
            program->passes[p].function = ug_gpu_function(gpu, files.all, name);
    }
    ug_text_free(&source);
    if (!program || gpu->failed) {
        ug_programs_free(program);
        return NULL;
    }
    program->key = key;
    program->next = gpu->programs;
    gpu->programs = program;
    return program;
}
