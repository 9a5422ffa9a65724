/* Where paged attention finds its keys and values. Valid as C and as C++. */
#ifndef ULPGATE_KERNELS_PAGED_CACHE_H
#define ULPGATE_KERNELS_PAGED_CACHE_H

#include "matrix.h"

/* (pages, page_size, kv_heads, dim), as a matrix of heads for each place in each page. */
typedef struct paged_cache {
    matrix heads;
    int64_t page_size, page_stride, place_stride;
} paged_cache;

static inline paged_cache cache_named(const ug_call *call, const char *name)
{
    const DLTensor *tensor = ug_call_tensor(call, name);
    paged_cache cache = {matrix_of(tensor), tensor->shape[1], tensor->strides[0],
                         tensor->strides[1]};
    return cache;
}

#endif
