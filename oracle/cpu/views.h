/* Moves tiles of `real` to and from memory of any dtype and strides, for the files that are
 * compiled once for each instruction set. Tiles have a vector to spare at their end; nothing here
 * writes past the end of a row in memory, since the next may be another thread's.
 *
 * `shift` is added to every offset: it chooses one of a slot's planes. */
#ifndef UG_ORACLE_CPU_VIEWS_H
#define UG_ORACLE_CPU_VIEWS_H

#include "oracle/cpu/tile.h"
#include "oracle/cpu/vector.h"

#define NATIVE BY_TYPE(UG_FP32, UG_FP64)

INLINE void fill(real *to, real value, int64_t count)
{
    EACH_VECTOR (count)
        store(to + i, splat(value));
}

INLINE real element(const ug_view *from, int64_t at)
{
    if (from->dtype == NATIVE)
        return ((const real *)from->data)[at];
    if (from->dtype == UG_FP32)
        return ((const float *)from->data)[at];
    if (from->dtype != UG_BF16 && ug_dtypes[from->dtype].bits == 8)
        return (real)ug_byte_values[from->dtype][((const uint8_t *)from->data)[at]];
    if (from->dtype != UG_BF16)
        return (real)ug_dtype_get(from->data, from->dtype, at);
    union {
        uint32_t bits;
        float value;
    } wide = {(uint32_t)((const uint16_t *)from->data)[at] << 16};
    return wide.value;
}

/* Reads leading elements, as many as fill vectors, and gives their number. */
INLINE int64_t read_vectors(real *to, const ug_view *from, int64_t at, int64_t count)
{
    const void *data = from->data;
    int64_t whole = count & -LANES;
    switch (from->dtype) {
    case NATIVE:
        EACH_VECTOR (whole)
            store(to + i, load((const real *)data + at + i));
        return whole;
#ifdef INTRINSIC
    case UG_BF16:
        EACH_VECTOR (whole)
            store(to + i, load_bf16((const uint16_t *)data + at + i));
        return whole;
    case UG_FP16:
        EACH_VECTOR (whole)
            store(to + i, load_fp16((const uint16_t *)data + at + i));
        return whole;
#endif
    case BY_TYPE(UG_FP64, UG_FP32):
        for (int64_t i = 0; i < whole; i++)
            to[i] = (real)((const BY_TYPE(double, float) *)data)[at + i];
        return whole;
    default:
        if (ug_dtypes[from->dtype].bits != 8)
            return 0;
        for (int64_t i = 0; i < whole; i++)
            to[i] = (real)ug_byte_values[from->dtype][((const uint8_t *)data)[at + i]];
        return whole;
    }
}

INLINE void read_run(real *to, const ug_view *from, int64_t at, int64_t stride, int64_t count)
{
    if (stride == 0)
        fill(to, element(from, at), count);
    else
        for (int64_t i = stride == 1 ? read_vectors(to, from, at, count) : 0; i < count; i++)
            to[i] = element(from, at + i * stride);
}

static inline void read_tile(real *to, const ug_view *from, int64_t shift, const ug_tile *tile)
{
    UG_EACH_BLOCK (tile) {
        ug_runs runs;
        int64_t at = shift + ug_tile_locate_merged(tile, block, &from->strides, &runs);
        for (int64_t row = 0; row < runs.rows; row++, at += runs.row_stride, to += runs.length)
            read_run(to, from, at, runs.stride, runs.length);
    }
}

/* The stride of a tile that is one run in memory, and its offset; or -1. */
INLINE int64_t as_one_run(const ug_view *memory, const ug_tile *tile, int64_t *at)
{
    ug_runs runs;
    *at = ug_tile_locate_merged(tile, tile->blocks, &memory->strides, &runs);
    return tile->n_blocks == 1 && runs.rows == 1 ? runs.stride : -1;
}

INLINE void write_run(const ug_view *to, int64_t at, const real *from, int64_t count)
{
    void *data = to->data;
    int64_t done = 0;
    if (to->dtype == NATIVE) {
        EACH_VECTOR (count)
            store_within((real *)data + at, i, count, load_within(from, i, count, 0));
        return;
    }
#ifdef UG_SINGLE
    if (to->dtype == UG_BF16) {
        done = count & -LANES;
        EACH_VECTOR (done)
            store_bf16((uint16_t *)data + at + i, load(from + i));
    }
#endif
    char *rest = (char *)data + (at + done) * ug_dtypes[to->dtype].bytes;
    if (done < count)
        BY_TYPE(ug_dtype_store, ug_dtype_narrow)(rest, from + done, to->dtype, count - done);
}

static inline void write_tile(const ug_view *to, int64_t shift, const real *from,
                              const ug_tile *tile)
{
    UG_EACH_BLOCK (tile) {
        ug_runs runs;
        int64_t at = shift + ug_tile_locate_merged(tile, block, &to->strides, &runs);
        for (int64_t row = 0; row < runs.rows; row++, at += runs.row_stride, from += runs.length) {
            if (runs.stride == 1)
                write_run(to, at, from, runs.length);
            else
                for (int64_t i = 0; i < runs.length; i++)
                    write_run(to, at + i * runs.stride, from + i, 1);
        }
    }
}

/* The position of each element along one dimension. */
static inline void number_tile(real *to, ug_dims along, const ug_tile *tile)
{
    ug_strides unit = {0};
    unit.along[__builtin_ctz(along)] = 1;
    UG_EACH_BLOCK (tile) {
        ug_runs runs;
        int64_t at = ug_tile_locate(tile, block, &unit, &runs);
        for (int64_t row = 0; row < runs.rows; row++, at += runs.row_stride, to += runs.length)
            EACH_VECTOR (runs.length)
                store(to + i, (real)at + (real)runs.stride * (lane_numbers() + (real)i));
    }
}

/* ---- Reductions into slots, in which a row's stride is 0 or 1 ---- */

INLINE void add_within(real *to, int64_t i, int64_t length, vec terms)
{
    store_within(to, i, length, load_within(to, i, length, 0) + terms);
}

static inline void raise_tile(const ug_view *to, const real *values, const ug_tile *tile)
{
    UG_EACH_BLOCK (tile) {
        ug_runs runs;
        real *at = (real *)to->data + ug_tile_locate(tile, block, &to->strides, &runs);
        for (int64_t row = 0; row < runs.rows;
             row++, at += runs.row_stride, values += runs.length) {
            vec top = splat(*at);
            EACH_VECTOR (runs.length) {
                vec x = load_within(values, i, runs.length, -INFINITY);
                if (runs.stride)
                    store_within(at, i, runs.length, most(x, load_within(at, i, runs.length, 0)));
                top = most(x, top);
            }
            if (!runs.stride)
                *at = highest(top);
        }
    }
}

/* ---- By index ---- */

INLINE bool is_inside(const ug_indexed *memory, real index)
{
    return index >= 0 && index < (real)memory->size;
}

/* `to` may be `index`. */
static inline void gather_tile(real *to, const ug_indexed *from, int64_t shift, const real *index,
                               const ug_tile *tile)
{
    UG_EACH_BLOCK (tile) {
        ug_runs runs;
        int64_t at = shift + ug_tile_locate(tile, block, &from->others.strides, &runs);
        for (int64_t row = 0; row < runs.rows; row++, at += runs.row_stride) {
            if (from->by_rows && runs.stride == 1 && is_inside(from, *index))
                read_run(to, &from->others, at + (int64_t)*index * from->stride, 1, runs.length);
            else
                for (int64_t i = 0; i < runs.length; i++)
                    to[i] = is_inside(from, index[i])
                                ? element(&from->others,
                                          at + i * runs.stride + (int64_t)index[i] * from->stride)
                                : 0;
            to += runs.length;
            index += runs.length;
        }
    }
}

static inline void scatter_tile(const ug_indexed *to, int64_t shift, const real *terms,
                                const real *index, const ug_tile *tile)
{
    UG_EACH_BLOCK (tile) {
        ug_runs runs;
        real *sums = (real *)to->others.data + shift +
                     ug_tile_locate(tile, block, &to->others.strides, &runs);
        for (int64_t row = 0; row < runs.rows; row++, sums += runs.row_stride) {
            if (to->by_rows && runs.stride == 1 && is_inside(to, *index))
                EACH_VECTOR (runs.length)
                    add_within(sums + (int64_t)*index * to->stride, i, runs.length,
                               load(terms + i));
            else
                for (int64_t i = 0; i < runs.length; i++)
                    if (is_inside(to, index[i]))
                        sums[i * runs.stride + (int64_t)index[i] * to->stride] += terms[i];
            terms += runs.length;
            index += runs.length;
        }
    }
}

#endif
