/* The entry point of the `cuda` target, and its device. */
#include "runtime.cuh"

#include <ctype.h>
#include <dlfcn.h>
#include <stdlib.h>

#define KERNEL(op) extern const ug_kernel op##_kernel;
#include "ops/list.h"
#undef KERNEL

static const ug_kernel *const kernels[] = {
#define KERNEL(op) &op##_kernel,
#include "ops/list.h"
#undef KERNEL
    nullptr,
};

/* ---- The device ---- */

static void *allocate(size_t bytes)
{
    void *memory = pool_allocate(bytes ? bytes : 1);
    if (!memory)
        cudaGetLastError(); /* or the next kernel would be blamed */
    return memory;
}

static ug_status upload(void *handle, size_t offset, const void *from, size_t bytes, char *message)
{
    return status_of(cudaMemcpy((char *)handle + offset, from, bytes, cudaMemcpyHostToDevice),
                     message);
}

static ug_status download(void *to, void *handle, size_t offset, size_t bytes, char *message)
{
    return status_of(cudaMemcpy(to, (char *)handle + offset, bytes, cudaMemcpyDeviceToHost),
                     message);
}

static ug_status synchronize(char *message)
{
    return status_of(cudaStreamSynchronize(nullptr), message);
}

/* ---- Opening it ---- */

/* The N of "cuda:N", 0 for "cuda" or null, and -1 for anything else. */
static int device_index(const char *name)
{
    if (!name || strcmp(name, "cuda") == 0)
        return 0;
    if (strncmp(name, "cuda:", 5) != 0 || !isdigit((unsigned char)name[5]))
        return -1;
    char *end;
    long index = strtol(name + 5, &end, 10);
    return *end || index > INT32_MAX ? -1 : (int)index;
}

static ug_status choose_device(const ug_host *host, int *index)
{
    *index = device_index(host->device);
    if (*index < 0)
        return ug_say(UG_FAILED, host->message, "device \"%s\" is not \"cuda\" or \"cuda:N\"",
                      host->device);

    int driver = 0, count = 0;
    if (cudaDriverGetVersion(&driver) != cudaSuccess || driver == 0)
        return ug_say(UG_FAILED, host->message, "no CUDA GPU: no NVIDIA driver is installed");
    cudaError_t error = cudaGetDeviceCount(&count);
    if (error != cudaSuccess)
        return ug_say(UG_FAILED, host->message,
                      "no CUDA GPU: %s (built with CUDA %d.%d; the driver offers %d.%d)",
                      cudaGetErrorString(error), CUDART_VERSION / 1000, CUDART_VERSION % 1000 / 10,
                      driver / 1000, driver % 1000 / 10);
    if (*index >= count)
        return ug_say(UG_FAILED, host->message, "there is no cuda:%d: the number of GPUs is %d",
                      *index, count);
    return UG_DONE;
}

/* Stands for all kernels in the check that they were compiled for this GPU. */
static __global__ void probe()
{
}

static cudaError_t prepare_device(int index, cudaDeviceProp *properties)
{
    /* By default the pool hands its memory back at every synchronisation. */
    uint64_t bytes_to_keep = 1 << 30;
    cudaMemPool_t pool;
    cudaFuncAttributes attributes;
    cudaError_t error = cudaGetDeviceProperties(properties, index);
    if (error == cudaSuccess)
        error = cudaSetDevice(index);
    if (error == cudaSuccess)
        error = cudaFuncGetAttributes(&attributes, probe);
    if (error == cudaSuccess)
        error = cudaDeviceGetDefaultMemPool(&pool, index);
    if (error == cudaSuccess)
        error = cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &bytes_to_keep);
    return error;
}

/* The driver's own release, such as "580.65.06", which only its management library knows. */
static void read_driver_release(char *text, unsigned size)
{
    snprintf(text, size, "unknown");
    void *nvml = dlopen("libnvidia-ml.so.1", RTLD_NOW | RTLD_NODELETE);
    if (!nvml)
        return;
    auto start = (int (*)())dlsym(nvml, "nvmlInit_v2");
    auto read = (int (*)(char *, unsigned))dlsym(nvml, "nvmlSystemGetDriverVersion");
    auto stop = (int (*)())dlsym(nvml, "nvmlShutdown");
    if (start && read && stop && start() == 0) {
        read(text, size);
        stop();
    }
    dlclose(nvml);
}

static const char *const *describe_environment(const cudaDeviceProp &properties)
{
    static char capability[32], release[80], driver[32], runtime[32];
    static const char *const pairs[] = {
        "compute_capability", capability, "nvidia_driver", release, "cuda_driver", driver,
        "cuda_runtime",       runtime,    nullptr,
    };
    int version = 0;
    snprintf(capability, sizeof capability, "%d.%d", properties.major, properties.minor);
    read_driver_release(release, sizeof release);
    cudaDriverGetVersion(&version);
    snprintf(driver, sizeof driver, "%d.%d", version / 1000, version % 1000 / 10);
    cudaRuntimeGetVersion(&version);
    snprintf(runtime, sizeof runtime, "%d.%d", version / 1000, version % 1000 / 10);
    return pairs;
}

const ug_target *ulpgate_open(const ug_host *host)
{
    static cudaDeviceProp properties;
    static ug_device device;
    static ug_target target;

    int index;
    if (choose_device(host, &index) != UG_DONE)
        return nullptr;
    cudaError_t error = prepare_device(index, &properties);
    if (error != cudaSuccess) {
        ug_say(UG_FAILED, host->message, "cannot use cuda:%d (%s, compute capability %d.%d): %s",
               index, properties.name, properties.major, properties.minor,
               cudaGetErrorString(error));
        return nullptr;
    }

    device.size = sizeof device;
    device.where = {kDLCUDA, index};
    device.name = properties.name;
    device.allocate = allocate;
    device.deallocate = pool_free;
    device.upload = upload;
    device.download = download;
    device.synchronize = synchronize;

    target.abi = UG_TARGET_ABI;
    target.size = sizeof target;
    target.kernels = kernels;
    target.device = &device;
    target.environment = describe_environment(properties);
    target.call_cost = 100e3; /* an estimate: a few launches, copies and waits */
    return &target;
}
