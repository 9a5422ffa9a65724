/* A tiled matrix product in float32. Each tile's short sum goes into a compensated total. */
#include "multiply.cuh"

#include "device.cuh"

constexpr int TILE = WARP, WARPS = THREADS / WARP, ROWS_PER_THREAD = TILE / WARPS;

/* The extra column keeps the elements of a column in different banks. */
using tile = float[TILE][TILE + 1];

/* Past the matrix's edge a tile is 0. A warp reads along whichever axis is nearer in memory. */
static __device__ void load_tile(tile &to, const matrix &from, int64_t top, int64_t left)
{
    int lane = threadIdx.x % WARP, warp = threadIdx.x / WARP;
    bool along_rows = from.column_stride <= from.row_stride;
    for (int step = 0; step < ROWS_PER_THREAD; step++) {
        int line = step * WARPS + warp;
        int i = along_rows ? line : lane, j = along_rows ? lane : line;
        bool inside = top + i < from.rows && left + j < from.columns;
        to[i][j] = inside ? load(from, top + i, left + j) : 0;
    }
}

/* A block makes one tile of `out` at a time, and a thread a few elements of one column. */
static __global__ void __launch_bounds__(THREADS)
    multiply_tiles(matrix out, float scale, matrix a, matrix b, matrix addend, int64_t tiles,
                   int64_t tiles_across)
{
    __shared__ tile a_tile, b_tile;
    int j = threadIdx.x % WARP, first_i = threadIdx.x / WARP * ROWS_PER_THREAD;

    for (int64_t index = blockIdx.x; index < tiles; index += gridDim.x) {
        int64_t top = index / tiles_across * TILE, left = index % tiles_across * TILE;
        total sums[ROWS_PER_THREAD];
        for (int64_t depth = 0; depth < a.columns; depth += TILE) {
            load_tile(a_tile, a, top, depth);
            load_tile(b_tile, b, depth, left);
            __syncthreads();
            for (int i = 0; i < ROWS_PER_THREAD; i++) {
                float part = 0;
                for (int k = 0; k < TILE; k++)
                    part = fmaf(a_tile[first_i + i][k], b_tile[k][j], part);
                sums[i].add(part);
            }
            __syncthreads();
        }
        for (int i = 0; i < ROWS_PER_THREAD; i++) {
            int64_t row = top + first_i + i, column = left + j;
            if (row < out.rows && column < out.columns)
                store(out, row, column,
                      scale * sums[i].sum + (addend.data ? load(addend, row, column) : 0));
        }
    }
}

void multiply_scaled(matrix out, float scale, matrix a, matrix b, matrix addend)
{
    if (!out.data)
        return;
    int64_t across = divide_up(out.columns, TILE), tiles = divide_up(out.rows, TILE) * across;
    multiply_tiles<<<blocks_for(tiles), THREADS>>>(out, scale, a, b, addend, tiles, across);
}
