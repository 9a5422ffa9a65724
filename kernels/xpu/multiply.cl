/* A tiled matrix product in float32. Each tile's short sum goes into a compensated total. */

#define ROWS_PER_ITEM (TILE * TILE / GROUP)

/* The extra column keeps the elements of a column in different banks. */
typedef struct tile {
    float at[TILE][TILE + 1];
} tile;

/* Past the matrix's edge a tile is 0. Neighbours read along whichever axis is nearer in memory. */
static inline void load_tile(local tile *to, matrix from, long top, long left)
{
    bool along_rows = from.at.column_stride <= from.at.row_stride;
    for (int index = LANE; index < TILE * TILE; index += GROUP) {
        int line = index / TILE, place = index % TILE;
        int i = along_rows ? line : place, j = along_rows ? place : line;
        bool inside = top + i < from.at.rows && left + j < from.at.columns;
        to->at[i][j] = inside ? load(from, top + i, left + j) : 0;
    }
}

/* A work-group makes one tile of `out`, and a work-item a few elements of one column. */
KERNEL multiply_tiles(GRID, TENSOR(out), float scale, TENSOR(a), TENSOR(b), TENSOR(addend))
{
    local tile a_tile, b_tile;
    matrix out = MATRIX(out), a = MATRIX(a), b = MATRIX(b), addend = MATRIX(addend);
    long across = (out.at.columns + TILE - 1) / TILE;
    long top = GROUP_INDEX / across * TILE, left = GROUP_INDEX % across * TILE;
    int j = LANE % TILE, first_i = LANE / TILE * ROWS_PER_ITEM;

    total sums[ROWS_PER_ITEM] = {{0, 0}};
    for (long depth = 0; depth < a.at.columns; depth += TILE) {
        load_tile(&a_tile, a, top, depth);
        load_tile(&b_tile, b, depth, left);
        barrier(CLK_LOCAL_MEM_FENCE);
#pragma unroll
        for (int i = 0; i < ROWS_PER_ITEM; i++) {
            float part = 0;
#pragma unroll
            for (int k = 0; k < TILE; k++)
                part = fma(a_tile.at[first_i + i][k], b_tile.at[k][j], part);
            add(&sums[i], part);
        }
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    for (int i = 0; i < ROWS_PER_ITEM; i++) {
        long row = top + first_i + i, column = left + j;
        if (row < out.at.rows && column < out.at.columns)
            store(out, row, column,
                  scale * sums[i].sum + (addend.data ? load(addend, row, column) : 0));
    }
}
