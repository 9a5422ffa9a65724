/* The one more word that the kernels of a shaken plan have. */
#include "oracle/budget/spread_noise.h"

/* An overflow gives NaN, as in ../../cpu/shake.c. */
OUTLINE double shaken(const char *its_noise, double x, double beside, uint32_t position)
{
    const ug_noise *noise = (const ug_noise *)its_noise;
    double y = ug_noise_add(noise, false, x, beside, position);
    return noise->dropped && fabs(y) == INFINITY && y != x ? y - y : y;
}
