/* Launches the kernels of kernels/tensors.cu. */
#include "oracle/gpu/tensors.h"

#include "base/embed.h"
#include "oracle/gpu/kernels/arguments.h"

UG_EMBED(tensors_cu, "oracle/gpu/kernels/tensors.cu");
UG_EMBED(random_h, "base/random.h");
const ug_gpu_file ug_gpu_tensor_files[] = {
    {"tensors.cu", tensors_cu}, {"base/random.h", random_h}, {0}};
static const ug_gpu_kernel copy = {ug_gpu_tensor_files, "copy"},
                           hash = {ug_gpu_tensor_files, "hash"};

void ug_gpu_copy(ug_gpu *gpu, const ug_tensor *to, const ug_tensor *from)
{
    if (to->dtype == from->dtype && ug_tensor_is_contiguous(to) && ug_tensor_is_contiguous(from)) {
        ug_gpu_move(gpu, to->data, from->data, ug_tensor_bytes(to));
        return;
    }
    ug_copying c = {{to->data, 0, to->dtype},
                    {from->data, 0, from->dtype},
                    {.count = 1},
                    ug_dtypes[to->dtype].bytes};
    for (int axis = to->rank - 1; axis >= 0; axis--)
        ug_walk_add(&c.walk, to->shape[axis], to->strides[axis], from->strides[axis], 0);
    ug_gpu_call(gpu, &copy, c.walk.count, &c);
}

uint64_t ug_gpu_hash(ug_gpu *gpu, const ug_tensor *tensor)
{
    uint64_t sum = 0;
    ug_hashing h = {tensor->data, (int64_t)ug_tensor_bytes(tensor) / 2, 0,
                    ug_gpu_allocate(gpu, sizeof sum), ug_tensor_bytes(tensor) % 2};
    h.threads = h.count < gpu->threads ? h.count + 1 : gpu->threads;
    ug_gpu_clear(gpu, h.sum, sizeof sum);
    ug_gpu_call(gpu, &hash, h.threads, &h);
    ug_gpu_get(gpu, &sum, h.sum, sizeof sum);
    ug_gpu_release(gpu, h.sum);
    return sum;
}
