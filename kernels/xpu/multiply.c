/* Launches matrix products. */
#include "multiply.h"

#include "runtime.h"

PROGRAM(code, "multiply.cl");

void multiply_scaled(view out, float scale, view a, view b, view addend)
{
    int64_t tiles = divide_up(out.at.rows, TILE) * divide_up(out.at.columns, TILE);
    if (out.memory)
        LAUNCH(&code, "multiply_tiles", tiles, tensor(out), FLOAT(scale), tensor(a), tensor(b),
               tensor(addend));
}
