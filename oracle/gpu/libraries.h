/* The few calls of the CUDA driver, NVRTC and cuBLAS that the oracle makes. They are declared here
 * and found at run time, so that ulpgate builds and starts without CUDA. Each gives 0 for success.
 * Handles and device addresses are plain pointers. */
#ifndef UG_ORACLE_GPU_LIBRARIES_H
#define UG_ORACLE_GPU_LIBRARIES_H

#include "base/error.h"

#include <stddef.h>

#define UG_DRIVER_CALLS(CALL)                                                                     \
    CALL(cuInit, unsigned flags)                                                                  \
    CALL(cuDriverGetVersion, int *version)                                                        \
    CALL(cuGetErrorString, int status, const char **text)                                         \
    CALL(cuDeviceGet, int *device, int ordinal)                                                   \
    CALL(cuDeviceGetName, char *name, int size, int device)                                       \
    CALL(cuMemGetInfo_v2, size_t *free, size_t *total)                                            \
    CALL(cuDeviceGetAttribute, int *value, int attribute, int device)                             \
    CALL(cuDevicePrimaryCtxRetain, void **context, int device)                                    \
    CALL(cuDevicePrimaryCtxRelease_v2, int device)                                                \
    CALL(cuCtxPushCurrent_v2, void *context)                                                      \
    CALL(cuCtxPopCurrent_v2, void **context)                                                      \
    CALL(cuStreamCreate, void **stream, unsigned flags)                                           \
    CALL(cuStreamDestroy_v2, void *stream)                                                        \
    CALL(cuStreamSynchronize, void *stream)                                                       \
    CALL(cuMemAlloc_v2, void **memory, size_t bytes)                                              \
    CALL(cuMemFree_v2, void *memory)                                                              \
    CALL(cuMemAllocHost_v2, void **memory, size_t bytes)                                          \
    CALL(cuMemFreeHost, void *memory)                                                             \
    CALL(cuMemcpyHtoDAsync_v2, void *to, const void *from, size_t bytes, void *stream)            \
    CALL(cuMemcpyDtoHAsync_v2, void *to, const void *from, size_t bytes, void *stream)            \
    CALL(cuMemcpyDtoDAsync_v2, void *to, const void *from, size_t bytes, void *stream)            \
    CALL(cuMemsetD8Async, void *to, unsigned char value, size_t bytes, void *stream)              \
    CALL(cuModuleLoadData, void **module, const void *image)                                      \
    CALL(cuModuleUnload, void *module)                                                            \
    CALL(cuModuleGetFunction, void **function, void *module, const char *name)                    \
    CALL(cuLaunchKernel, void *function, unsigned blocks_x, unsigned blocks_y, unsigned blocks_z, \
         unsigned threads_x, unsigned threads_y, unsigned threads_z, unsigned shared_bytes,       \
         void *stream, void **arguments, void **extra)

#define UG_NVRTC_CALLS(CALL)                                                                  \
    CALL(nvrtcVersion, int *major, int *minor)                                                \
    CALL(nvrtcCreateProgram, void **program, const char *source, const char *name, int count, \
         const char *const *headers, const char *const *header_names)                         \
    CALL(nvrtcDestroyProgram, void **program)                                                 \
    CALL(nvrtcCompileProgram, void *program, int count, const char *const *options)           \
    CALL(nvrtcGetProgramLogSize, void *program, size_t *size)                                 \
    CALL(nvrtcGetProgramLog, void *program, char *log)                                        \
    CALL(nvrtcGetCUBINSize, void *program, size_t *size)                                      \
    CALL(nvrtcGetCUBIN, void *program, char *image)

#define UG_CUBLAS_CALLS(CALL)                                                                      \
    CALL(cublasCreate_v2, void **handle)                                                           \
    CALL(cublasDestroy_v2, void *handle)                                                           \
    CALL(cublasSetStream_v2, void *handle, void *stream)                                           \
    CALL(cublasGemmStridedBatchedEx, void *handle, int transpose_a, int transpose_b, int m, int n, \
         int k, const void *alpha, const void *a, int a_type, int a_leading, long long a_stride,   \
         const void *b, int b_type, int b_leading, long long b_stride, const void *beta, void *c,  \
         int c_type, int c_leading, long long c_stride, int count, int arithmetic, int algorithm)

/* Their constants. */
enum {
    UG_CU_OUT_OF_MEMORY = 2,
    UG_CU_NON_BLOCKING = 1,
    UG_CU_MULTIPROCESSORS = 16,
    UG_CU_CAPABILITY_MAJOR = 75,
    UG_CU_CAPABILITY_MINOR = 76,
    UG_CUBLAS_FLOATS = 0,
    UG_CUBLAS_DOUBLES = 1,
    UG_CUBLAS_32F_PEDANTIC = 69, /* never TF32, whatever the environment says */
    UG_CUBLAS_64F = 70,
    UG_CUBLAS_ANY_ALGORITHM = -1
};

#define UG_POINTER(name, ...) int (*(name))(__VA_ARGS__);
typedef struct ug_driver {
    UG_DRIVER_CALLS(UG_POINTER)
} ug_driver;

typedef struct ug_nvrtc {
    UG_NVRTC_CALLS(UG_POINTER)
} ug_nvrtc;

typedef struct ug_cublas {
    UG_CUBLAS_CALLS(UG_POINTER)
} ug_cublas;
#undef UG_POINTER

/* Whether the copy of a library that has just been loaded can do the work. */
typedef struct ug_library_trial {
    bool (*passes)(void *context, ug_error *why_not);
    void *context;
} ug_library_trial;

/* Libraries stay loaded for good. `newest` is the highest major version of CUDA that will do. */
bool ug_driver_load(ug_driver *driver, ug_error *error);
/* Takes the newest that passes the trial, and gives its major version; or 0. */
int ug_nvrtc_load(ug_nvrtc *nvrtc, int newest, ug_library_trial trial, ug_error *error);
bool ug_cublas_load(ug_cublas *cublas, int newest, ug_error *error);

#endif
