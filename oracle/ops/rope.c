/* Rotary position embedding as in Llama: element i of each head turns with element i + dim / 2. */
#include "oracle/formulas.h"

static ug_node rotate(ug_node x, ug_node cos, ug_node sin, ug_dim dim, ug_dim half)
{
    ug_node at = ug_index(x.graph, dim), step = ug_size(x.graph, half);
    ug_node in_front = ug_less(at, step);
    ug_node partner = ug_gather(x, dim, ug_add(at, ug_select(in_front, step, ug_neg(step))));
    ug_node along = ug_mul(x, cos);
    return ug_add(along, ug_mul(ug_select(in_front, ug_neg(partner), partner), sin));
}

static void define(ug_graph *g)
{
    ug_dim batch = ug_dim_count(g, "batch"), tables = ug_dim_one_or(g, "tables", batch);
    ug_dim q_heads = ug_dim_count(g, "q_heads"), k_heads = ug_dim_count(g, "k_heads");
    ug_dim seq = ug_dim_batch(g, "seq"), dim = ug_dim_feature(g, "dim");
    ug_dim half = ug_dim_part(g, "half", dim, 2);
    ug_node q = ug_input(g, "q", UG_SHAPE(batch, q_heads, seq, dim));
    ug_node k = ug_input(g, "k", UG_SHAPE(batch, k_heads, seq, dim));
    ug_traits cosines = {.domain = UG_COSINES, .no_gradient = true};
    ug_traits sines = {.domain = UG_SINES, .no_gradient = true};
    ug_node cos = ug_input_with(g, "cos", UG_SHAPE(tables, seq, dim), cosines);
    ug_node sin = ug_input_with(g, "sin", UG_SHAPE(tables, seq, dim), sines);

    cos = ug_broadcast(cos, tables, batch);
    sin = ug_broadcast(sin, tables, batch);
    ug_output(g, "q_out", rotate(q, cos, sin, dim, half));
    ug_output(g, "k_out", rotate(k, cos, sin, dim, half));
}

UG_OP(rope, "t * cos + rotate_half(t) * sin, for t = q and k", define);
