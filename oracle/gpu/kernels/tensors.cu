/* Copies and hashes tensors. */
#include "oracle/gpu/kernels/elements.cuh"

#include "base/random.h"

template <typename T> INLINE void move(const ug_copying &a, offsets at)
{
    ((T *)a.to.data)[at.in[0]] = ((const T *)a.from.data)[at.in[1]];
}

KERNEL(copy, ug_copying)
{
    if (thread_number() >= a.walk.count)
        return;
    offsets at = locate(a.walk, thread_number());
    if (a.to.dtype != a.from.dtype) {
        uint64_t bits = fetch_any(address_in(a.from, at.in[1]), a.from.dtype);
        put_element(address_in(a.to, at.in[0]), a.to.dtype, widen(bits, a.from.dtype));
    } else if (a.bytes == 8) {
        move<uint64_t>(a, at);
    } else if (a.bytes == 4) {
        move<uint32_t>(a, at);
    } else if (a.bytes == 2) {
        move<uint16_t>(a, at);
    } else {
        move<uint8_t>(a, at);
    }
}

/* A sum of integers, which is the same in any order. */
KERNEL(hash, ug_hashing)
{
    unsigned long long sum = 0;
    for (int64_t i = thread_number(); thread_number() < a.threads && i < a.count; i += a.threads)
        sum += ug_mix64((uint64_t)i << 16 | a.halves[i]);
    if (thread_number() == 0 && a.odd)
        sum += ug_mix64((uint64_t)a.count << 16 | *(const uint8_t *)(a.halves + a.count));
    sum = among(sum, threadIdx.x, UG_GPU_BLOCK, 1, [](auto x, auto y) { return x + y; });
    if (threadIdx.x == 0)
        atomicAdd(a.sum, sum);
}
