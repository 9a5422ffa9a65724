/* Attention of each sequence's query, q (batch, heads, dim), to its keys in a paged cache. */
#include "codes.h"
#include "paged_cache.h"

/* The keys that one head of one sequence sees. */
typedef struct history {
    matrix table;
    int64_t sequence, kv_head, first, end;
} history;

static void load_key(const paged_cache *cache, const history *h, int64_t key, float *to)
{
    int64_t page = load_index(&h->table, h->sequence, key / cache->page_size);
    int64_t place = key % cache->page_size;
    matrix heads =
        matrix_moved(cache->heads, page * cache->page_stride + place * cache->place_stride);
    load_row(&heads, h->kv_head, to);
}

/* `q` becomes the result, and has two more rows of scratch after it. */
static void attend(float *q, const paged_cache *k, const paged_cache *v, const history *h,
                   float *weights)
{
    int64_t dim = k->heads.columns, count = h->end - h->first;
    float *row = q + dim, *excess = row + dim, scale = 1 / sqrtf((float)dim);
    for (int64_t key = 0; key < count; key++) {
        load_key(k, h, h->first + key, row);
        weights[key] = row_dot(q, row, dim) * scale;
    }
    float peak = row_max(weights, count);
    for (int64_t key = 0; key < count; key++)
        weights[key] = exp_nonpositive(weights[key] - peak);
    float share = 1 / row_sum(weights, count);

    for (int64_t i = 0; i < dim; i++)
        q[i] = excess[i] = 0;
    for (int64_t key = 0; key < count; key++) {
        load_key(v, h, h->first + key, row);
        for (int64_t i = 0; i < dim; i++)
            add_compensated(&q[i], &excess[i], weights[key] * share * row[i]);
    }
}

static ug_status forward(const ug_call *call, void **context)
{
    (void)context;
    const DLTensor *qs = ug_call_tensor(call, "q"), *ys = ug_call_tensor(call, "y");
    paged_cache k = cache_named(call, "k_cache"), v = cache_named(call, "v_cache");
    matrix lengths = matrix_named(call, "lengths");
    history h = {.table = matrix_named(call, "page_table")};
    int64_t window = (int64_t)ug_call_number(call, "window");
    int64_t heads = qs->shape[1], dim = qs->shape[2], group = heads / k.heads.rows;
    float *q = allocate_rows(call, 1, 3 * dim + h.table.columns * k.page_size);
    if (!q)
        return UG_DECLINED;

    for (; h.sequence < qs->shape[0]; h.sequence++) {
        matrix from = matrix_moved(matrix_of(qs), h.sequence * qs->strides[0]);
        matrix to = matrix_moved(matrix_of(ys), h.sequence * ys->strides[0]);
        h.end = load_index(&lengths, 0, h.sequence);
        h.first = window && h.end > window ? h.end - window : 0;
        for (int64_t head = 0; head < heads; head++) {
            h.kv_head = head / group;
            load_row(&from, head, q);
            attend(q, &k, &v, &h, q + 3 * dim);
            store_row(&to, head, q);
        }
    }
    free(q);
    return UG_DONE;
}

const ug_kernel paged_attention_kernel =
    STRIDED_KERNEL("paged_attention", "window", forward, NULL, NULL);
