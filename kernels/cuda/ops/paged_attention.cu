/* Attention of each sequence's query, q (batch, heads, dim), to its keys in a paged cache. A block
 * takes one head of one sequence at a time, and has a row of scratch for its weights. */
#include "codes.cuh"
#include "paged_cache.h"

constexpr int MOST_BLOCKS = 1024;

struct attention {
    matrix y, q, table, lengths; /* y has a row for each head of each sequence */
    paged_cache k, v;
    int64_t q_stride, window;
    float *weights;

    __device__ float from(const paged_cache &cache, int64_t sequence, int64_t key, int64_t kv_head,
                          int64_t i) const
    {
        int64_t page = load_index(table, sequence, key / cache.page_size);
        return load_at(cache.heads,
                       page * cache.page_stride + key % cache.page_size * cache.place_stride +
                           kv_head * cache.heads.row_stride + i * cache.heads.column_stride);
    }
};

static __global__ void attend(attention a)
{
    int64_t heads = a.q.rows, dim = a.q.columns, group = heads / a.k.heads.rows;
    float *weights = a.weights + blockIdx.x * a.table.columns * a.k.page_size;
    for (int64_t row = blockIdx.x; row < a.y.rows; row += gridDim.x) {
        int64_t sequence = row / heads, head = row % heads;
        int64_t end = load_index(a.lengths, 0, sequence);
        int64_t first = a.window && end > a.window ? end - a.window : 0;
        int64_t query = sequence * a.q_stride + head * a.q.row_stride;

        float peak = -INFINITY, scale = 1 / sqrtf((float)dim);
        for (int64_t key = first + threadIdx.x; key < end; key += blockDim.x) {
            total products;
            for (int64_t i = 0; i < dim; i++)
                products.add(load_at(a.q, query + i * a.q.column_stride) *
                             a.from(a.k, sequence, key, head / group, i));
            weights[key] = products.sum * scale;
            peak = fmaxf(peak, weights[key]);
        }
        peak = block_max(peak);
        total exps;
        for (int64_t key = first + threadIdx.x; key < end; key += blockDim.x)
            exps.add(weights[key] = expf(weights[key] - peak));
        float share = 1 / block_sum(exps); /* which also waits for every weight */

        for (int64_t i = threadIdx.x; i < dim; i += blockDim.x) {
            total values;
            for (int64_t key = first; key < end; key++)
                values.add(weights[key] * share * a.from(a.v, sequence, key, head / group, i));
            store(a.y, row, i, values.sum);
        }
        __syncthreads(); /* before the next row's weights */
    }
}

static ug_status forward(const ug_call *call, void **)
{
    const DLTensor *q = ug_call_tensor(call, "q");
    matrix y = matrix_named(call, "y"), table = matrix_named(call, "page_table");
    paged_cache k = cache_named(call, "k_cache");
    y.rows *= q->shape[0];
    y.row_stride = y.columns;
    int64_t blocks = y.rows < MOST_BLOCKS ? y.rows : MOST_BLOCKS;
    scratch weights(blocks * table.columns * k.page_size);
    if (weights.data)
        attend<<<(unsigned)blocks, THREADS>>>(
            {y, matrix_of(q), table, matrix_named(call, "lengths"), k, cache_named(call, "v_cache"),
             q->strides[0], (int64_t)ug_call_number(call, "window"), weights.data});
    return last_status(call);
}

extern const ug_kernel paged_attention_kernel =
    strided_kernel("paged_attention", "window", forward, nullptr);
