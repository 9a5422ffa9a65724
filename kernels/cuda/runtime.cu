/* CUDA's errors as statuses, and the memory pool. */
#include "runtime.cuh"

ug_status status_of(cudaError_t error, char *message)
{
    if (error == cudaSuccess)
        return UG_DONE;
    /* The first wait may report an earlier, passing error. Only a sticky one comes twice. */
    cudaDeviceSynchronize();
    bool lost = cudaDeviceSynchronize() != cudaSuccess;
    cudaGetLastError();
    ug_status status = lost                                 ? UG_DEVICE_LOST
                       : error == cudaErrorMemoryAllocation ? UG_DECLINED
                                                            : UG_FAILED;
    return ug_say(status, message, "%s: %s", cudaGetErrorName(error), cudaGetErrorString(error));
}

void *pool_allocate(size_t bytes)
{
    void *memory = nullptr;
    return cudaMallocAsync(&memory, bytes, nullptr) == cudaSuccess ? memory : nullptr;
}

void pool_free(void *memory)
{
    if (memory)
        cudaFreeAsync(memory, nullptr);
}
