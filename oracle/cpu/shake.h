/* What the interpreter of plain values does for a sample: noise on a tile, and fp8's losses. */
#ifndef UG_ORACLE_CPU_SHAKE_H
#define UG_ORACLE_CPU_SHAKE_H

#include <stdbool.h>
#include <stdint.h>

struct ug_noise;
struct ug_sample;

/* With noise `number`. `first` is the position of the first element. `to` may be either of the
 * others, and `beside` may be null. */
void ug_shake_tile(const struct ug_noise *noises, int number, double *to, const double *from,
                   const double *beside, int count, uint32_t first);

/* Of contiguous (batch, rows, terms) and (batch, terms, columns), which it may change, into (batch,
 * rows, columns). `least` is each factor's least normal number. With no sample, nothing is lost.
 * Fails only for want of memory. */
bool ug_lose_in_fp8(const struct ug_sample *sample, double *const *matrices, const double *least,
                    int64_t batch, int64_t rows, int64_t terms, int64_t columns);

#endif
