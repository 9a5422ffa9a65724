/* An fp8 code is a sign, an exponent and two or three bits of fraction, as in any IEEE float. */
#include "codes.h"

static inline int fraction_bits(element_type type)
{
    return type == FP8_E4M3 ? 3 : 2;
}

/* What to add to an exponent of fp8 for that of float32. */
static inline uint32_t rebias(int places)
{
    return 127 - ((1u << (6 - places)) - 1);
}

/* Floats from this one to twice it are as far apart as the subnormals of fp8. */
static inline float subnormal_grid(int places)
{
    return float_of((rebias(places) + 24 - places) << 23);
}

static inline float from_fp8(uint8_t code, int places)
{
    uint32_t magnitude = code & 0x7F;
    float grid = subnormal_grid(places);
    float size = magnitude >> places
                     ? float_of((magnitude << (23 - places)) + (rebias(places) << 23))
                     : float_of(bits_of(grid) + magnitude) - grid;
    return code & 0x80 ? -size : size;
}

static inline uint8_t to_fp8(float value, int places)
{
    int dropped = 23 - places;
    float size = fabsf(value), grid = subnormal_grid(places);
    uint32_t bits = bits_of(size), offset = rebias(places) << 23;
    uint32_t half = (1u << (dropped - 1)) - 1 + (bits >> dropped & 1);
    uint32_t normal = (bits - offset + half) >> dropped;
    uint32_t subnormal = bits_of(size + grid) - bits_of(grid); /* the addition rounds */
    return (uint8_t)((bits < offset + (1u << 23) ? subnormal : normal) |
                     (bits_of(value) >> 24 & 0x80));
}

void load_codes(const matrix *from, int64_t row, float *to)
{
    const uint8_t *codes = (const uint8_t *)from->data + row * from->row_stride;
    int places = fraction_bits(from->type);
    for (int64_t i = 0; i < from->columns; i++) {
        uint8_t code = codes[i * from->column_stride];
        to[i] = from->type == INT8 ? (float)(int8_t)code : from_fp8(code, places);
    }
}

void store_codes(const matrix *to, int64_t row, const float *from)
{
    uint8_t *codes = (uint8_t *)to->data + row * to->row_stride;
    int places = fraction_bits(to->type);
    for (int64_t i = 0, count = to->columns; i < count; i++)
        codes[i] = to_fp8(from[i], places);
}
