/* Attention of each sequence's query, q (batch, heads, dim), to its keys in a paged cache. A
 * work-group takes one head of one sequence. */

static inline long load_index(matrix m, long row, long column)
{
    return ((global const int *)m.data)[offset_of(m, row, column)];
}

static inline matrix moved(matrix m, long elements)
{
    m.at.start += elements;
    return m;
}

/* A key's (kv_heads, dim) in a cache with those strides. `table` is its sequence's. */
static inline matrix at_key(matrix cache, const long *strides, matrix table, long page_size,
                            long key)
{
    long page = load_index(table, 0, key / page_size);
    return moved(cache, page * strides[0] + key % page_size * strides[1]);
}

KERNEL attend(GRID, TENSOR(y), global float *weights, TENSOR(q), TENSOR(k), TENSOR(v),
              TENSOR(table), TENSOR(lengths), paging pages)
{
    local workspace space;
    long heads = q_layout.rows, dim = q_layout.columns;
    long sequence = GROUP_INDEX / heads, head = GROUP_INDEX % heads;
    long kv_head = head / (heads / k_layout.rows), end = load_index(MATRIX(lengths), 0, sequence);
    long first = pages.window && end > pages.window ? end - pages.window : 0;
    matrix q = moved(MATRIX(q), sequence * pages.q_stride);
    matrix table = moved(MATRIX(table), sequence * table_layout.row_stride);
    weights += GROUP_INDEX * table.at.columns * pages.size;

    float peak = -INFINITY, scale = 1 / sqrt((float)dim);
    for (long key = first + LANE; key < end; key += GROUP) {
        matrix k = at_key(MATRIX(k), pages.k_strides, table, pages.size, key);
        total products = {0, 0};
        for (long i = 0; i < dim; i++)
            add(&products, load(q, head, i) * load(k, kv_head, i));
        weights[key] = products.sum * scale;
        peak = fmax(peak, weights[key]);
    }
    peak = group_max(&space, peak);
    total exps = {0, 0};
    for (long key = first + LANE; key < end; key += GROUP)
        add(&exps, weights[key] = exp(weights[key] - peak));
    float share = 1 / group_sum(&space, exps);
    barrier(CLK_GLOBAL_MEM_FENCE);

    for (long i = LANE; i < dim; i += GROUP) {
        total values = {0, 0};
        for (long key = first; key < end; key++) {
            matrix v = at_key(MATRIX(v), pages.v_strides, table, pages.size, key);
            add(&values, weights[key] * share * load(v, kv_head, i));
        }
        store(moved(MATRIX(y), sequence * heads * dim), head, i, values.sum);
    }
}
