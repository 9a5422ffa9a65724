/* The OpenCL 1.2 functions that this target uses, looked up at run time: clFinish is cl.Finish. */
#ifndef ULPGATE_XPU_OPENCL_H
#define ULPGATE_XPU_OPENCL_H

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <ulpgate/target.h>

#define OPENCL_FUNCTIONS(X)    \
    X(GetPlatformIDs)          \
    X(GetPlatformInfo)         \
    X(GetDeviceIDs)            \
    X(GetDeviceInfo)           \
    X(CreateContext)           \
    X(CreateCommandQueue)      \
    X(CreateBuffer)            \
    X(ReleaseMemObject)        \
    X(EnqueueWriteBuffer)      \
    X(EnqueueReadBuffer)       \
    X(CreateProgramWithSource) \
    X(BuildProgram)            \
    X(GetProgramBuildInfo)     \
    X(ReleaseProgram)          \
    X(CreateKernel)            \
    X(SetKernelArg)            \
    X(EnqueueNDRangeKernel)    \
    X(Finish)

typedef struct opencl {
#define DECLARE(name) __typeof__(cl##name) *(name);
    OPENCL_FUNCTIONS(DECLARE)
#undef DECLARE
} opencl;

extern opencl cl;

/* Fills in `cl`. */
ug_status opencl_load(char *message);

const char *opencl_error_name(cl_int error);

#endif
