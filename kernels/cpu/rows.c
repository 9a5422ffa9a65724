/* Loads, stores and reductions of rows. */
#include "rows.h"

#include <inttypes.h>

/* A reduction keeps LANES partial results, which fill vector registers. Sums halve their range
 * until it is at most LEAF long. */
enum { LANES = 16, LEAF = 256 };

float *allocate_rows(const ug_call *call, int64_t count, int64_t width)
{
    float *rows = calloc((size_t)(count * width), sizeof *rows);
    if (!rows)
        ug_say(UG_DECLINED, call->message, "no memory for %" PRId64 " rows of %" PRId64 " floats",
               count, width);
    return rows;
}

/* ---- Loads and stores ---- */

static inline void widen(const matrix *from, int64_t start, int64_t step, int64_t count,
                         float *restrict to)
{
    const float *words = from->data;
    const uint16_t *halves = from->data;
    if (from->type == FP32)
        for (int64_t i = 0; i < count; i++)
            to[i] = words[start + i * step];
    else if (from->type == BF16)
        for (int64_t i = 0; i < count; i++)
            to[i] = from_bf16(halves[start + i * step]);
    else
        for (int64_t i = 0; i < count; i++)
            to[i] = from_fp16(halves[start + i * step]);
}

VECTORISED static void widen_adjacent(const matrix *from, int64_t start, float *restrict to)
{
    widen(from, start, 1, from->columns, to);
}

void load_row(const matrix *from, int64_t row, float *to)
{
    int64_t start = row * from->row_stride;
    if (from->column_stride == 1)
        widen_adjacent(from, start, to);
    else
        widen(from, start, from->column_stride, from->columns, to);
}

float load_element(const matrix *from, int64_t row, int64_t column)
{
    float value;
    widen(from, row * from->row_stride + column * from->column_stride, 0, 1, &value);
    return value;
}

VECTORISED static void narrow(const matrix *to, int64_t start, const float *restrict from)
{
    int64_t count = to->columns;
    float *words = to->data;
    uint16_t *halves = to->data;
    if (to->type == FP32)
        memcpy(words + start, from, (size_t)count * sizeof *from);
    else if (to->type == BF16)
        for (int64_t i = 0; i < count; i++)
            halves[start + i] = to_bf16(from[i]);
    else
        for (int64_t i = 0; i < count; i++)
            halves[start + i] = to_fp16(from[i]);
}

void store_row(const matrix *to, int64_t row, const float *from)
{
    if (to->data)
        narrow(to, row * to->row_stride, from);
}

/* ---- Reductions ---- */

static inline float add_lanes(const float *lanes)
{
    float quarter[4];
    for (int i = 0; i < 4; i++)
        quarter[i] = (lanes[i] + lanes[i + 8]) + (lanes[i + 4] + lanes[i + 12]);
    return (quarter[0] + quarter[2]) + (quarter[1] + quarter[3]);
}

VECTORISED static float leaf_sum(const float *values, int64_t count)
{
    float lanes[LANES] = {0};
    for (; count >= LANES; count -= LANES, values += LANES)
        for (int i = 0; i < LANES; i++)
            lanes[i] += values[i];
    for (int i = 0; i < count; i++)
        lanes[i] += values[i];
    return add_lanes(lanes);
}

VECTORISED static float leaf_dot(const float *a, const float *b, int64_t count)
{
    float lanes[LANES] = {0};
    for (; count >= LANES; count -= LANES, a += LANES, b += LANES)
        for (int i = 0; i < LANES; i++)
            lanes[i] += a[i] * b[i];
    for (int i = 0; i < count; i++)
        lanes[i] += a[i] * b[i];
    return add_lanes(lanes);
}

/* About half, in whole sets of lanes. */
static int64_t first_half(int64_t count)
{
    return count / 2 / LANES * LANES;
}

float row_sum(const float *values, int64_t count)
{
    if (count <= LEAF)
        return leaf_sum(values, count);
    int64_t half = first_half(count);
    return row_sum(values, half) + row_sum(values + half, count - half);
}

float row_dot(const float *a, const float *b, int64_t count)
{
    if (count <= LEAF)
        return leaf_dot(a, b, count);
    int64_t half = first_half(count);
    return row_dot(a, b, half) + row_dot(a + half, b + half, count - half);
}

/* Integers that are ordered as the floats with these bits are, and back again. Compilers vectorise
 * the maximum of integers, but not that of floats, where a NaN makes the order matter. */
static inline int32_t flip_negative(int32_t bits)
{
    return bits < 0 ? bits ^ INT32_MAX : bits;
}

VECTORISED static float largest(const float *values, int64_t count)
{
    int32_t best = flip_negative((int32_t)bits_of(-INFINITY));
    for (int64_t i = 0; i < count; i++) {
        int32_t rank = flip_negative((int32_t)bits_of(values[i]));
        best = rank > best ? rank : best;
    }
    return float_of((uint32_t)flip_negative(best));
}

float row_max(const float *values, int64_t count)
{
    return largest(values, count);
}
