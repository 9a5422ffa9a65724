/* What the host hands to kernels. This is C to the one and C++ to the others. */
#ifndef UG_ORACLE_GPU_ARGUMENTS_H
#define UG_ORACLE_GPU_ARGUMENTS_H

#include "base/dtype.h"
#include "oracle/budget/rounding.h"

#include <stdbool.h>

enum { UG_GPU_BLOCK = 256, UG_GPU_RANK = 10 };
/* The blocks that a multiprocessor has room for. Three were faster than two or four. */
enum { UG_GPU_RESIDENT = 3 };

static inline int64_t ug_blocks_for(int64_t threads)
{
    return (threads + UG_GPU_BLOCK - 1) / UG_GPU_BLOCK;
}

/* n / size is the high half of n × magic, wherever n × size is below 2^64. */
typedef struct ug_divisor {
    int64_t size;
    uint64_t magic;
} ug_divisor;

static inline ug_divisor ug_divisor_of(int64_t size)
{
    ug_divisor divisor = {size, ~(uint64_t)0 / (uint64_t)size + 1};
    return divisor;
}

/* Turns a position into offsets in up to three tensors. The fastest axis comes first. */
typedef struct ug_walk {
    int64_t count;
    int rank;
    ug_divisor axes[UG_GPU_RANK];
    int64_t strides[UG_GPU_RANK][3];
} ug_walk;

/* Adds a slower axis to a walk, which starts with a count of 1. */
static inline void ug_walk_add(ug_walk *walk, int64_t size, int64_t first, int64_t second,
                               int64_t third)
{
    const int64_t strides[] = {first, second, third};
    int last = walk->rank - 1;
    bool follows = last >= 0; /* so that the two are one axis */
    if (size == 1)
        return;
    walk->count *= size;
    for (int i = 0; i < 3; i++) {
        walk->strides[walk->rank][i] = strides[i];
        follows = follows && strides[i] == walk->strides[last][i] * walk->axes[last].size;
    }
    if (follows)
        walk->axes[last] = ug_divisor_of(walk->axes[last].size * size);
    else
        walk->axes[walk->rank++] = ug_divisor_of(size);
}

/* A sweep has `terms` elements for each of its `outputs`, and `parts` threads share them. Positions
 * and strides, which are in bytes, have 32 bits: an address then takes one instruction an axis. */
typedef struct ug_sweep {
    uint32_t tasks, results; /* those that are wanted */
    uint32_t threads, terms, parts;
    bool single;        /* the arithmetic is float32 */
    ug_divisor fastest; /* of neighbouring threads: the parts, or else the outputs */
} ug_sweep;

/* After that come the words that its source asked for. */
typedef union ug_word {
    uint32_t small;
    uint64_t large;
    double real;
    char *address;
} ug_word;

/* A node in memory, as planes: values; then errors, unless `plane` is 0. A sum that is not finished
 * has two more: magnitudes and numbers of terms. */
typedef struct ug_kept {
    char *data;
    int64_t plane; /* in elements */
    ug_dtype dtype;
} ug_kept;

/* Where a reduction goes. One over several chunks resumes from what is there, until the last. */
typedef struct ug_ending {
    ug_kept to;
    bool resumes, last;
    double repeats;
    ug_growth growth;
    ug_rounding rounding;
    ug_digits digits;
} ug_ending;

/* The parts that a sweep's threads left, `lanes` threads to each output. */
typedef struct ug_combining {
    ug_kept from;
    int64_t outputs, parts;
    int lanes;
    bool parts_fastest, peak;
    ug_ending ending;
} ug_combining;

/* A scatter's indices are `rows` of `length`, and each points at one of `targets`. The positions in
 * a row that point at one target are chained, so that they can be added in order. */
typedef struct ug_scattering {
    ug_kept terms, indices;
    int64_t rows, targets;
    ug_divisor length;
    unsigned *first, *last, *next;
    int64_t step;                /* from one position's term to the next one's */
    int64_t others, others_step; /* the terms that share an index, and are added too */
    ug_walk outputs;             /* to the first term, the row and the target */
    ug_ending ending;
} ug_scattering;

/* An operand of a matrix product, copied to where cuBLAS can read it: see ../product.c. */
typedef struct ug_packing {
    ug_kept from, to;
    ug_walk walk;
    bool input, second;
    double growth, flush_limit;
    double range; /* if it is above 0, what lies beyond it is marked */
    ug_rounding narrowing;
} ug_packing;

typedef struct ug_finishing {
    int64_t count;
    ug_ending ending;
} ug_finishing;

typedef struct ug_folding {
    const ug_scores *blocks;
    int64_t count;
    ug_scores *total;
} ug_folding;

typedef struct ug_copying {
    ug_kept to, from;
    ug_walk walk;
    int bytes; /* of an element of `to` */
} ug_copying;

typedef struct ug_hashing {
    const uint16_t *halves;
    int64_t count, threads;
    unsigned long long *sum;
    bool odd; /* one more byte follows */
} ug_hashing;

#endif
