/* A tiled matrix product. Each tile's short sum goes into a compensated total. */
#include "multiply.h"

#include "rows.h"

enum { TILE = 32 };

/* out is one tile; a and b span the whole depth. */
VECTORISED static void multiply_tile(matrix out, float scale, matrix a, matrix b, matrix addend)
{
    float sum[TILE][TILE] = {{0}}, excess[TILE][TILE] = {{0}};
    float left[TILE], right[TILE][TILE] = {{0}}; /* columns past the edge stay 0 */

    for (int64_t first = 0; first < a.columns; first += TILE) {
        matrix a_tile = matrix_columns(a, first, TILE), b_tile = matrix_rows(b, first, TILE);
        for (int k = 0; k < b_tile.rows; k++)
            load_row(&b_tile, k, right[k]);
        for (int i = 0; i < out.rows; i++) {
            float part[TILE] = {0};
            load_row(&a_tile, i, left);
            for (int k = 0; k < b_tile.rows; k++)
                for (int j = 0; j < TILE; j++)
                    part[j] += left[k] * right[k][j];
            for (int j = 0; j < TILE; j++)
                add_compensated(&sum[i][j], &excess[i][j], part[j]);
        }
    }

    float shift[TILE] = {0};
    for (int i = 0; i < out.rows; i++) {
        if (addend.data)
            load_row(&addend, i, shift);
        for (int j = 0; j < TILE; j++)
            sum[i][j] = scale * sum[i][j] + shift[j];
        store_row(&out, i, sum[i]);
    }
}

void multiply_scaled(matrix out, float scale, matrix a, matrix b, matrix addend)
{
    if (!out.data)
        return;
    for (int64_t i = 0; i < out.rows; i += TILE)
        for (int64_t j = 0; j < out.columns; j += TILE)
            multiply_tile(matrix_columns(matrix_rows(out, i, TILE), j, TILE), scale,
                          matrix_rows(a, i, TILE), matrix_columns(b, j, TILE),
                          matrix_columns(matrix_moved(addend, i * addend.row_stride), j, TILE));
}
