/* A whole CUDA plug-in: SwiGLU in fp32 and bf16, on contiguous tensors.
 *
 *   nvcc -O2 -shared -Xcompiler -fPIC -I kernels/include examples/cuda/swiglu.cu -o swiglu.so
 *   ulpgate fuzz --target ./swiglu.so
 */
#include <cuda_bf16.h>
#include <ulpgate/target.h>

/* ---- The kernel ---- */

/* Either direction: whichever of y, grad_gate and grad_up is not null is written. */
template <typename T>
static __global__ void swiglu(int64_t count, const T *gate, const T *up, const T *grad_y, T *y,
                              T *grad_gate, T *grad_up)
{
    int64_t i = (int64_t)blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= count)
        return;
    float x = gate[i], decay = expf(-fabsf(x));
    float larger = 1 / (1 + decay), smaller = decay * larger; /* sigmoid(|x|), sigmoid(-|x|) */
    float sigmoid = x < 0 ? smaller : larger;
    if (y)
        y[i] = x * sigmoid * (float)up[i];
    if (grad_gate)
        grad_gate[i] = (float)grad_y[i] * (float)up[i] * (sigmoid + x * (larger * smaller));
    if (grad_up)
        grad_up[i] = (float)grad_y[i] * (x * sigmoid);
}

/* An error that outlasts its report, such as an illegal access, needs a new process. */
static ug_status status_of(cudaError_t error, char *message)
{
    if (error == cudaSuccess)
        return UG_DONE;
    cudaGetLastError();
    ug_status status = cudaDeviceSynchronize() == cudaSuccess ? UG_FAILED : UG_DEVICE_LOST;
    return ug_say(status, message, "%s", cudaGetErrorString(error));
}

template <typename T> static void launch(const ug_call *call, bool is_forward)
{
    auto data = [call](const char *name) { return (T *)ug_call_data(call, name); };
    const int64_t *shape = ug_call_tensor(call, "gate")->shape; /* (rows, width), like all */
    int64_t count = shape[0] * shape[1];
    swiglu<T><<<(count + 255) / 256, 256>>>(count, data("gate"), data("up"), data("grad_y"),
                                            is_forward ? data("y") : nullptr, data("grad_gate"),
                                            data("grad_up"));
}

static ug_status run(const ug_call *call, bool is_forward)
{
    if (ug_call_tensor(call, "gate")->dtype.code == kDLBfloat)
        launch<__nv_bfloat16>(call, is_forward);
    else
        launch<float>(call, is_forward);
    return status_of(cudaGetLastError(), call->message);
}

/* ---- The device: the same for any CUDA plug-in ---- */

static void *allocate(size_t bytes)
{
    void *memory;
    if (cudaMalloc(&memory, bytes) == cudaSuccess)
        return memory;
    cudaGetLastError(); /* or the next kernel would be blamed */
    return nullptr;
}

static ug_status upload(void *handle, size_t offset, const void *from, size_t bytes, char *message)
{
    return status_of(cudaMemcpy((char *)handle + offset, from, bytes, cudaMemcpyDefault), message);
}

static ug_status download(void *to, void *handle, size_t offset, size_t bytes, char *message)
{
    return status_of(cudaMemcpy(to, (char *)handle + offset, bytes, cudaMemcpyDefault), message);
}

static ug_status open_device(const ug_host *host, ug_device *device)
{
    static cudaDeviceProp properties;
    int index = 0;
    if (host->device && strcmp(host->device, "cuda") != 0 &&
        sscanf(host->device, "cuda:%d", &index) != 1)
        return ug_say(UG_FAILED, host->message, "device \"%s\" is not cuda:N", host->device);
    cudaError_t error = cudaSetDevice(index);
    if (error == cudaSuccess)
        error = cudaGetDeviceProperties(&properties, index);
    if (error != cudaSuccess)
        return ug_say(UG_FAILED, host->message, "no usable CUDA GPU at cuda:%d: %s", index,
                      cudaGetErrorString(error));

    device->size = sizeof *device;
    device->where = {kDLCUDA, index};
    device->name = properties.name;
    device->allocate = allocate;
    device->deallocate = [](void *handle) { cudaFree(handle); };
    device->upload = upload;
    device->download = download;
    device->synchronize = [](char *message) { return status_of(cudaDeviceSynchronize(), message); };
    return UG_DONE;
}

/* ---- What it offers ---- */

const ug_target *ulpgate_open(const ug_host *host)
{
    static ug_device device;
    static ug_kernel kernel;
    static const ug_kernel *const kernels[] = {&kernel, nullptr};
    static ug_target target;
    if (open_device(host, &device) != UG_DONE)
        return nullptr;

    kernel.size = sizeof kernel;
    kernel.op = "swiglu";
    kernel.dtypes = UG_OFFERS_FP32 | UG_OFFERS_BF16;
    kernel.forward = [](const ug_call *call, void **) { return run(call, true); };
    kernel.backward = [](const ug_call *call, void *) { return run(call, false); };

    target.abi = UG_TARGET_ABI;
    target.size = sizeof target;
    target.kernels = kernels;
    target.device = &device;
    target.call_cost = 500e3; /* nanoseconds: a few allocations, copies and waits */
    return &target;
}
