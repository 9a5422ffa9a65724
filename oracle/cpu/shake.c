/* An overflow gives NaN. That reaches every result which depends on it, where an infinity might be
 * absorbed in one formula and not in another. */
#include "oracle/cpu/shake.h"

#include "oracle/budget/spread_sample.h"

#include <stdlib.h>

static bool is_silent(const ug_noise *noise)
{
    return ug_noise_is_plain(noise, false) && noise->relative == 0 && noise->bias == 0 &&
           noise->underflow == 0;
}

void ug_shake_tile(const ug_noise *noises, int number, double *to, const double *from,
                   const double *beside, int count, uint32_t first)
{
    if (is_silent(&noises[number])) {
        memmove(to, from, count * sizeof *to);
        return;
    }
    ug_shaking shaking = {to, from, beside, count, noises[number]};
    ug_spread_backend *backend = ug_spread_on_cpu(1);
    ug_error none;
    double before[count];
    if (!shaking.noise.by_value) /* see ug_random_at() */
        shaking.noise.key = shaking.noise.key >> 32 << 32 | (uint32_t)(shaking.noise.key + first);
    if (shaking.noise.dropped)
        shaking.from = memcpy(before, from, sizeof before);
    backend->shake(backend, &shaking, &none);
    for (int i = 0; shaking.noise.dropped && i < count; i++)
        if (isinf(to[i]) && to[i] != shaking.from[i])
            to[i] = NAN;
}

bool ug_lose_in_fp8(const ug_sample *sample, double *const *matrices, const double *least,
                    int64_t batch, int64_t rows, int64_t terms, int64_t columns)
{
    memset(matrices[2], 0, batch * rows * columns * sizeof(double));
    if (!sample)
        return true;
    int64_t n_scales = batch * (terms / UG_FP8_GROUP + 1) * UG_MAX(rows, columns);
    double *ones = malloc(n_scales * sizeof *ones);
    if (!ones)
        return false;
    for (int64_t i = 0; i < n_scales; i++)
        ones[i] = 1;
    for (int side = 0; side < 2; side++) /* computed codes are NaN after an overflow */
        for (int64_t i = 0; i < batch * terms * (side ? columns : rows); i++)
            matrices[side][i] = ug_finite_or_zero(matrices[side][i]);
    ug_fp8_product product = {batch,       rows, terms, columns,     0,        matrices[0],
                              matrices[1], ones, ones,  matrices[2], least[0], least[1]};
    bool ok = ug_sample_fp8_loss(ug_spread_on_cpu(1), sample, &product, UG_UNREAD);
    free(ones);
    return ok;
}
