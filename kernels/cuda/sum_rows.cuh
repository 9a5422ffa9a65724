/* Sums over rows, as the gradients of parameters need, with no atomics: blocks sum their shares of
 * the rows, and a second launch sums the shares. */
#ifndef ULPGATE_CUDA_SUM_ROWS_CUH
#define ULPGATE_CUDA_SUM_ROWS_CUH

#include "device.cuh"

/* The simplest term: a matrix's own elements. */
struct elements_of {
    matrix m;

    __device__ float operator()(int64_t row, int64_t column) const
    {
        return load(m, row, column);
    }
};

/* A block takes WARP columns and one of gridDim.y shares, whose sums are that row of `out`. */
template <typename Term> static __global__ void sum_shares(matrix out, int64_t rows, Term term)
{
    constexpr int WARPS = THREADS / WARP;
    __shared__ float of_warp[WARPS][WARP];
    int lane = threadIdx.x % WARP, warp = threadIdx.x / WARP;
    int64_t column = (int64_t)blockIdx.x * WARP + lane;

    total part;
    if (column < out.columns)
        for (int64_t row = blockIdx.y * WARPS + warp; row < rows; row += gridDim.y * WARPS)
            part.add(term(row, column));
    of_warp[warp][lane] = part.sum;
    __syncthreads();

    if (warp == 0 && column < out.columns) {
        total share;
        for (int w = 0; w < WARPS; w++)
            share.add(of_warp[w][lane]);
        store(out, blockIdx.y, column, share.sum);
    }
}

/* out[column] = the sum of term(row, column) over the rows, if `out` is present. A failure is left
 * for last_status(). */
template <typename Term> static void sum_rows(matrix out, int64_t rows, Term term)
{
    constexpr int64_t LEAST_SHARE = 256, MOST_SHARES = 128;
    if (!out.data)
        return;
    unsigned tiles = (unsigned)divide_up(out.columns, WARP);
    int64_t shares = rows / LEAST_SHARE < MOST_SHARES ? rows / LEAST_SHARE : MOST_SHARES;
    if (shares <= 1) {
        sum_shares<<<tiles, THREADS>>>(out, rows, term);
        return;
    }
    scratch memory(shares * out.columns);
    if (!memory.data)
        return;
    matrix partial = matrix_of_floats(memory.data, shares, out.columns);
    sum_shares<<<dim3(tiles, (unsigned)shares), THREADS>>>(partial, rows, term);
    sum_shares<<<tiles, THREADS>>>(out, shares, elements_of{partial});
}

#endif
