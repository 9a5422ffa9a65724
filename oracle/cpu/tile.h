/* Walks a set of dimensions a tile at a time, and finds tiles in memory. */
#ifndef UG_ORACLE_CPU_TILE_H
#define UG_ORACLE_CPU_TILE_H

#include "oracle/graph/graph.h"

/* How memory is laid out: the stride along each of the graph's dimensions, 0 where it has none. */
typedef struct ug_strides {
    int64_t along[UG_MAX_DIMS];
} ug_strides;

/* The offset of a row-major position in a group of dimensions. */
int64_t ug_strides_offset(const ug_strides *strides, ug_dims dims, const int64_t *sizes,
                          int64_t position);

/* An input, a result or a slot. */
typedef struct ug_view {
    void *data;
    ug_dtype dtype;
    ug_strides strides;
} ug_view;

/* The value of each byte, in each dtype of that size: decoding one takes ten times as long. */
extern double ug_byte_values[UG_DTYPES][256];

/* Row-major, in the order of the graph's dimensions. */
void ug_view_of_dims(ug_view *view, void *data, ug_dtype dtype, ug_dims dims, const int64_t *sizes);
void ug_view_of_port(ug_view *view, const ug_port *port, const ug_tensor *tensor);

/* Whole rows that differ along the second-last axis only, or part of one long row. */
typedef struct ug_block {
    int start; /* in the tile */
    int rows, length;
    int64_t index[UG_MAX_DIMS]; /* of its first element, along each axis */
} ug_block;

typedef struct ug_tile {
    int rank;              /* at least 2: dimensions of size 1 are left out, but for padding */
    int axes[UG_MAX_DIMS]; /* -1 for padding */
    int64_t first[UG_MAX_DIMS], end[UG_MAX_DIMS], next[UG_MAX_DIMS];
    bool finished;
    int part; /* of the walk; tiles of different parts may be in different threads at once */

    int capacity, count, n_blocks;
    ug_block blocks[128];
} ug_tile;

void ug_tile_begin(ug_tile *tile, ug_dims dims, const int64_t *sizes, int capacity);
/* Keeps a walk that has just begun to one of `parts` stretches of a dimension, of which none is
 * empty. */
void ug_tile_restrict(ug_tile *tile, int dim, int part, int parts);
/* False after the last tile. */
bool ug_tile_next(ug_tile *tile);

#define UG_EACH_BLOCK(tile) \
    for (const ug_block *block = (tile)->blocks; block < (tile)->blocks + (tile)->n_blocks; block++)

/* `rows` runs of `length` elements, adjacent in a tile and strided in memory. */
typedef struct ug_runs {
    int64_t rows, length, row_stride, stride;
} ug_runs;

/* Where a block lies in memory: gives its first element's offset. */
static inline int64_t ug_tile_locate(const ug_tile *tile, const ug_block *block,
                                     const ug_strides *strides, ug_runs *runs)
{
    int64_t offset = 0;
    *runs = (ug_runs){block->rows, block->length, 0, 0};
    for (int axis = 0; axis < tile->rank; axis++) {
        runs->row_stride = runs->stride;
        runs->stride = tile->axes[axis] < 0 ? 0 : strides->along[tile->axes[axis]];
        offset += block->index[axis] * runs->stride;
    }
    return offset;
}

/* Likewise, with the rows as one run where they follow each other. */
static inline int64_t ug_tile_locate_merged(const ug_tile *tile, const ug_block *block,
                                            const ug_strides *strides, ug_runs *runs)
{
    int64_t offset = ug_tile_locate(tile, block, strides, runs);
    if (runs->row_stride == runs->length * runs->stride) {
        runs->length *= runs->rows;
        runs->rows = 1;
    }
    return offset;
}

/* The offset of each of the tile's elements. */
void ug_tile_offsets(const ug_tile *tile, const ug_strides *strides, int64_t *offsets);

/* Memory with the position along one dimension left to an index. */
typedef struct ug_indexed {
    ug_view others;
    int64_t stride, size;
    bool by_rows; /* the index is the same along each row of the tile */
} ug_indexed;

/* For a gather from that memory, or a scatter into it. */
ug_indexed ug_tile_indexed(const ug_tile *tile, const ug_view *memory, const ug_graph *graph,
                           const ug_node_info *node, const int64_t *sizes);

#endif
