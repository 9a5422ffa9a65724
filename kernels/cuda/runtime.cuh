/* The host's side of a kernel: errors, memory and launch sizes. All work goes to the default
 * stream, and all memory comes from its pool, so a small call never waits for the driver. */
#ifndef ULPGATE_CUDA_RUNTIME_CUH
#define ULPGATE_CUDA_RUNTIME_CUH

#include <cuda_runtime.h>
#include <ulpgate/target.h>

constexpr int WARP = 32, THREADS = 256; /* THREADS: the most in a block */

/* A lack of memory declines the case, and an error that outlasts the call loses the device. */
ug_status status_of(cudaError_t error, char *message);

/* How the launches and allocations since the last check went. Does not wait for the device. */
inline ug_status last_status(const ug_call *call)
{
    return status_of(cudaGetLastError(), call->message);
}

/* Null on failure, which last_status() then reports. */
void *pool_allocate(size_t bytes);
/* Takes effect after the work that has been launched. Null is allowed. */
void pool_free(void *memory);

/* Floats for the kernels launched in one scope. */
struct scratch {
    float *const data;

    explicit scratch(int64_t count) : data((float *)pool_allocate(count * sizeof(float)))
    {
    }
    scratch(const scratch &) = delete;
    ~scratch()
    {
        pool_free(data);
    }
};

inline int64_t divide_up(int64_t count, int64_t step)
{
    return (count + step - 1) / step;
}

/* Kernels loop over the work that their grid does not cover. */
inline unsigned blocks_for(int64_t pieces)
{
    return (unsigned)(pieces < 32768 ? pieces : 32768);
}

inline unsigned blocks_for_elements(int64_t count)
{
    return blocks_for(divide_up(count, THREADS));
}

/* Whole warps, as the block reductions need. */
inline unsigned threads_for_row(int64_t width)
{
    return (unsigned)(width < THREADS ? divide_up(width, WARP) * WARP : THREADS);
}

/* A kernel for every dtype and layout, whose context is null or memory from the pool. */
constexpr ug_kernel strided_kernel(const char *op, const char *options,
                                   decltype(ug_kernel::forward) forward,
                                   decltype(ug_kernel::backward) backward)
{
    ug_kernel kernel = {};
    kernel.size = sizeof kernel;
    kernel.op = op;
    kernel.dtypes = UG_OFFERS_ALL;
    kernel.flags = UG_KERNEL_STRIDED;
    kernel.options = options;
    kernel.forward = forward;
    kernel.backward = backward;
    kernel.release = pool_free;
    return kernel;
}

#endif
