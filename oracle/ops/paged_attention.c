/* One step of decoding: each sequence's query attends to its keys, which lie in pages of a cache.
 */
#include "oracle/ops/common/formulas.h"

static void define(ug_graph *g)
{
    ug_dim batch = ug_dim_count(g, "batch"), kv_heads = ug_dim_count(g, "kv_heads");
    ug_dim group = ug_dim_count(g, "group"), heads = ug_dim_product(g, "heads", kv_heads, group);
    ug_dim pages = ug_dim_count(g, "pages"), entries = ug_dim_batch(g, "entries");
    ug_dim page_size = ug_dim_count(g, "page_size");
    ug_dim keys = ug_dim_product(g, "keys", entries, page_size), dim = ug_dim_head(g, "dim");
    ug_traits fixed = {.no_gradient = true};
    ug_node q = ug_input_with(g, "q", UG_SHAPE(batch, heads, dim), fixed);
    ug_node k = ug_input_with(g, "k_cache", UG_SHAPE(pages, page_size, kv_heads, dim), fixed);
    ug_node v = ug_input_with(g, "v_cache", UG_SHAPE(pages, page_size, kv_heads, dim), fixed);
    ug_node table = ug_input_indices(g, "page_table", UG_SHAPE(batch, entries), pages, true);
    ug_node lengths = ug_input_lengths(g, "lengths", UG_SHAPE(batch), keys, false);
    ug_node window = ug_option_integer(g, "window", UG_CHOICES(0, 2, 5, 64));

    ug_node scores = ug_dot(ug_split(q, heads, kv_heads, group), ug_gather(k, pages, table), dim);
    scores = ug_merge(ug_mul(scores, ug_rsqrt(ug_size(g, dim))), entries, page_size, keys);
    ug_node key = ug_index(g, keys), hidden = ug_number(g, -INFINITY);
    scores = ug_select(ug_less(key, lengths), scores, hidden);
    if (ug_value(window) > 0)
        scores = ug_select(ug_less(key, ug_sub(lengths, window)), hidden, scores);
    ug_node weights = ug_split(ug_softmax(scores, keys), keys, entries, page_size);
    ug_node y = ug_dot_over(weights, ug_gather(v, pages, table), UG_SHAPE(entries, page_size));
    ug_output(g, "y", ug_merge(y, kv_heads, group, heads));
}

UG_OP(paged_attention, "attention of one query to the first `lengths` keys of its pages", define);
