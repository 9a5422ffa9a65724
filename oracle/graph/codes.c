/* The words of <ulpgate/op.h> for codes: rounding to them, packing and unpacking. */
#include "oracle/graph/codes.h"

#include "oracle/graph/node.h"

double ug_least_normal_fp8(const ug_graph *graph, int index)
{
    const ug_node_info *nodes = graph->nodes, *node = &nodes[index];
    if (ug_primitives[node->primitive].form == UG_ALIAS || node->primitive == UG_GATHER ||
        node->primitive == UG_SHAKE)
        return ug_least_normal_fp8(graph, node->operands[0]);
    if (node->primitive == UG_ROUND && node->precision != UG_EXACT)
        return nodes[node->operands[2]].number / nodes[node->operands[1]].number;
    if (node->primitive != UG_INPUT)
        return 0;
    ug_storage storage = graph->tensors[(int)node->number].storage;
    bool is_fp8 = storage == UG_CODES_E4M3 || storage == UG_CODES_E5M2;
    return is_fp8 ? ug_storages[storage].step / ug_storages[storage].relative_step : 0;
}

bool ug_is_fp8_product(const ug_graph *graph, const ug_node_info *node)
{
    return node->primitive == UG_DOT && ug_least_normal_fp8(graph, node->operands[0]) > 0 &&
           ug_least_normal_fp8(graph, node->operands[1]) > 0;
}

static ug_node on_grid(ug_primitive primitive, ug_node x, double relative_step, double step)
{
    ug_node relative = ug_integer(x.graph, relative_step), least = ug_integer(x.graph, step);
    return ug_apply(x.graph, (ug_node_info){.primitive = primitive,
                                            .operands = {x.index, relative.index, least.index}});
}

ug_node ug_floor(ug_node x)
{
    return on_grid(UG_FLOOR, x, 0, 1);
}

ug_node ug_leading_power(ug_node x)
{
    return on_grid(UG_FLOOR, x, 1, 0x1p-149);
}

static const ug_storage_info *info_of(ug_node x, ug_storage codes, bool packed, const char *word)
{
    if (codes < UG_STORAGES && (packed ? ug_storage_is_packed(codes) : ug_storage_is_codes(codes)))
        return &ug_storages[codes];
    ug_graph_complain(x.graph, "%s needs %s", word,
                      packed ? "one of the UG_CODES_ that end in _X2" : "one of the UG_CODES_");
    return &ug_storages[UG_CODES_INT4_X2];
}

ug_node ug_quantise(ug_node x, ug_storage codes)
{
    const ug_storage_info *info = info_of(x, codes, false, "ug_quantise()");
    return on_grid(UG_ROUND, ug_clamp(x, info->least, info->most), info->relative_step, info->step);
}

ug_node ug_before_rounding(ug_node value, ug_storage codes)
{
    const ug_node_info *nodes = value.graph->nodes, *node = &nodes[value.index];
    bool alike = node->primitive == UG_ROUND &&
                 nodes[node->operands[1]].number == ug_storages[codes].relative_step &&
                 nodes[node->operands[2]].number == ug_storages[codes].step;
    return alike ? (ug_node){value.graph, node->operands[0]} : value;
}

static ug_node is_below(ug_node x, double limit)
{
    return ug_less(x, ug_integer(x.graph, limit));
}

static ug_node times_plus(ug_node x, double factor, double term)
{
    return ug_add(ug_mul(x, ug_integer(x.graph, factor)), ug_integer(x.graph, term));
}

/* The sizes of fp4 are 0, 0.5, 1, 1.5, 2, 3, 4 and 6: three straight lines of their places. */
static ug_node fp4_at(ug_node place)
{
    ug_node above =
        ug_select(is_below(place, 6), times_plus(place, 1, -2), times_plus(place, 2, -8));
    return ug_select(is_below(place, 4), times_plus(place, 0.5, 0), above);
}

static ug_node place_in_fp4(ug_node x)
{
    ug_node size = ug_abs(x);
    ug_node above =
        ug_select(is_below(size, 4), ug_shift(size, 2), ug_shift(ug_scale(size, 0.5), 4));
    ug_node place = ug_select(is_below(size, 2), ug_scale(size, 2), above);
    return ug_select(is_below(x, 0), ug_neg(place), place);
}

static bool is_half_of(ug_graph *g, ug_dim pairs, ug_dim whole, const char *word)
{
    const ug_dim_info *half = &g->dims[pairs.index], *full = &g->dims[whole.index];
    if ((half->kind == UG_DIM_PART && half->a == whole.index && half->factor == 2) ||
        (full->kind == UG_DIM_TIMES && full->a == pairs.index && full->factor == 2))
        return true;
    ug_graph_complain(g, "%s needs %s to be half of %s, by ug_dim_part() or ug_dim_times()", word,
                      half->name, full->name);
    return false;
}

ug_node ug_unpack(ug_node bytes, ug_dim pairs, ug_dim whole, ug_storage codes)
{
    info_of(bytes, codes, true, "ug_unpack()");
    if (!is_half_of(bytes.graph, pairs, whole, "ug_unpack()"))
        return bytes;
    ug_node at = ug_index(bytes.graph, whole), pair = ug_floor(times_plus(at, 0.5, 0));
    ug_node byte = ug_gather(bytes, pairs, pair), high = ug_floor(times_plus(byte, 1.0 / 16, 0));
    ug_node low = ug_add(byte, times_plus(high, -16, 0));
    ug_node nibble = ug_select(ug_equal(at, times_plus(pair, 2, 0)), low, high);
    ug_node positive = is_below(nibble, 8);
    if (codes != UG_CODES_FP4_X2)
        return codes == UG_CODES_UINT4_X2 ? nibble
                                          : ug_select(positive, nibble, times_plus(nibble, 1, -16));
    ug_node size = fp4_at(ug_select(positive, nibble, times_plus(nibble, 1, -8)));
    return ug_mul(size, ug_select(positive, ug_number(bytes.graph, 1), ug_number(bytes.graph, -1)));
}

ug_node ug_pack(ug_node x, ug_dim whole, ug_dim pairs, ug_storage codes)
{
    ug_graph *g = x.graph;
    const ug_storage_info *info = info_of(x, codes, true, "ug_pack()");
    if (!is_half_of(g, pairs, whole, "ug_pack()") || !ug_present(x) || g->problem[0])
        return x;
    x = ug_clamp(ug_before_rounding(x, codes), info->least, info->most);
    x = codes == UG_CODES_FP4_X2 ? place_in_fp4(x) : x;
    ug_node low = ug_gather(x, whole, times_plus(ug_index(g, pairs), 2, 0));
    ug_node high = ug_gather(x, whole, times_plus(ug_index(g, pairs), 2, 1));
    ug_node has_sign_bit = ug_integer(g, codes == UG_CODES_FP4_X2);
    return ug_apply(g, (ug_node_info){.primitive = UG_PACK,
                                      .operands = {low.index, high.index, has_sign_bit.index}});
}
