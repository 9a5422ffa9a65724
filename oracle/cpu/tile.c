/* Tiles. */
#include "oracle/cpu/tile.h"

#include <string.h>

double ug_byte_values[UG_DTYPES][256];

__attribute__((constructor)) static void decode_bytes(void)
{
    uint8_t bytes[256];
    for (int i = 0; i < UG_COUNT(bytes); i++)
        bytes[i] = (uint8_t)i;
    for (ug_dtype dtype = UG_NO_DTYPE + 1; dtype < UG_DTYPES; dtype++)
        if (ug_dtypes[dtype].bits == 8)
            ug_dtype_load(ug_byte_values[dtype], bytes, dtype, sizeof bytes);
}

void ug_view_of_dims(ug_view *view, void *data, ug_dtype dtype, ug_dims dims, const int64_t *sizes)
{
    *view = (ug_view){.data = data, .dtype = dtype};
    for (int64_t stride = 1; dims;) {
        int dim = 31 - __builtin_clz(dims);
        view->strides.along[dim] = stride;
        stride *= sizes[dim];
        dims &= ~UG_BIT(dim);
    }
}

void ug_view_of_port(ug_view *view, const ug_port *port, const ug_tensor *tensor)
{
    *view = (ug_view){.data = tensor->data, .dtype = tensor->dtype};
    for (int axis = 0; axis < port->rank; axis++)
        view->strides.along[port->axes[axis]] = tensor->strides[axis];
}

int64_t ug_strides_offset(const ug_strides *strides, ug_dims dims, const int64_t *sizes,
                          int64_t position)
{
    int64_t offset = 0;
    while (dims) {
        int dim = 31 - __builtin_clz(dims);
        dims &= ~UG_BIT(dim);
        offset += (dims ? position % sizes[dim] : position) * strides->along[dim];
        position = dims ? position / sizes[dim] : 0;
    }
    return offset;
}

static void add_axis(ug_tile *tile, int dim, int64_t size)
{
    tile->axes[tile->rank] = dim;
    tile->end[tile->rank] = size;
    tile->first[tile->rank] = tile->next[tile->rank] = 0;
    tile->rank++;
}

void ug_tile_begin(ug_tile *tile, ug_dims dims, const int64_t *sizes, int capacity)
{
    tile->capacity = capacity;
    UG_EACH_BIT (dim, dims)
        if (sizes[dim] == 1)
            dims &= ~UG_BIT(dim);
    tile->rank = tile->part = 0;
    tile->finished = false;
    if (!dims)
        add_axis(tile, -1, 1);
    if (!(dims & (dims - 1)))
        add_axis(tile, -1, 1);
    UG_EACH_BIT (dim, dims)
        add_axis(tile, dim, sizes[dim]);
}

void ug_tile_restrict(ug_tile *tile, int dim, int part, int parts)
{
    enum { WHOLE_VECTORS = 16 };
    tile->part = part;
    for (int axis = 0; axis < tile->rank; axis++) {
        int64_t size = tile->end[axis], step = size / parts >= WHOLE_VECTORS ? WHOLE_VECTORS : 1;
        if (tile->axes[axis] != dim)
            continue;
        tile->first[axis] = tile->next[axis] = size / step * part / parts * step;
        tile->end[axis] = part + 1 < parts ? size / step * (part + 1) / parts * step : size;
    }
}

static void advance(ug_tile *tile, int axis, int64_t by)
{
    for (; axis >= 0; axis--, by = 1) {
        tile->next[axis] += by;
        if (tile->next[axis] < tile->end[axis])
            return;
        tile->next[axis] = tile->first[axis];
    }
    tile->finished = true;
}

static void add_block(ug_tile *tile, int rows, int length)
{
    ug_block *block = &tile->blocks[tile->n_blocks++];
    block->start = tile->count;
    block->rows = rows;
    block->length = length;
    memcpy(block->index, tile->next, sizeof block->index);
    tile->count += rows * length;
}

bool ug_tile_next(ug_tile *tile)
{
    if (tile->finished)
        return false;
    int last = tile->rank - 1;
    tile->count = tile->n_blocks = 0;
    if (tile->end[last] - tile->first[last] > tile->capacity) {
        add_block(tile, 1, (int)UG_MIN(tile->capacity, tile->end[last] - tile->next[last]));
        advance(tile, last, tile->count);
        return true;
    }
    int length = (int)(tile->end[last] - tile->first[last]);
    for (int room = tile->capacity / length;
         room && !tile->finished && tile->n_blocks < UG_COUNT(tile->blocks);) {
        int rows = (int)UG_MIN(room, tile->end[last - 1] - tile->next[last - 1]);
        add_block(tile, rows, length);
        advance(tile, last - 1, rows);
        room -= rows;
    }
    return true;
}

void ug_tile_offsets(const ug_tile *tile, const ug_strides *strides, int64_t *offsets)
{
    UG_EACH_BLOCK (tile) {
        ug_runs runs;
        int64_t offset = ug_tile_locate_merged(tile, block, strides, &runs);
        for (int64_t row = 0; row < runs.rows; row++)
            for (int64_t i = 0; i < runs.length; i++)
                *offsets++ = offset + row * runs.row_stride + i * runs.stride;
    }
}

ug_indexed ug_tile_indexed(const ug_tile *tile, const ug_view *memory, const ug_graph *graph,
                           const ug_node_info *node, const int64_t *sizes)
{
    int dim = __builtin_ctz(node->over), last = tile->axes[tile->rank - 1];
    ug_indexed indexed = {*memory, memory->strides.along[dim], sizes[dim],
                          last >= 0 && !UG_HAS(graph->nodes[node->operands[1]].dims, last)};
    indexed.others.strides.along[dim] = 0;
    return indexed;
}
