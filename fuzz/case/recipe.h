/* How a case describes a tensor's values and layout. The GPU's kernels include this too. */
#ifndef UG_FUZZ_CASE_RECIPE_H
#define UG_FUZZ_CASE_RECIPE_H

#include "base/dtype.h"

#include <ulpgate/op.h>

/* An element is pattern × scale + mean, and then the accent applies. */
typedef enum ug_pattern {
    UG_NORMAL,
    UG_UNIFORM, /* in (-1, 1) */
    UG_WHOLE,   /* -3 to 3, so with ties and zeros */
    UG_SPREAD,  /* magnitudes over 16 octaves */
    UG_ROWS,    /* normal, each row at its own magnitude */
    UG_ALIGNED, /* normal, with the signs of the first input of its shape, so that sums grow */
    UG_CONSTANT_VALUE, /* 0, which leaves the mean */
    /* For labels. */
    UG_ANY_CLASS,
    UG_FIRST_CLASS,
    UG_LAST_CLASS,
    UG_END_CLASSES, /* first or last */
    UG_RUNS,        /* a few neighbours at a time are equal, or rise by one */
    UG_PATTERNS
} ug_pattern;

/* A row's favourite is its label's position, or where it has none a random one. */
typedef enum ug_accent {
    UG_NO_ACCENT,
    UG_ZEROS,        /* a share of `amount` is 0 */
    UG_ONE_ROW,      /* all other rows are 0 */
    UG_ONE_EACH_ROW, /* all but the favourite are 0 */
    UG_SPIKE_FIRST,  /* `amount` is added to one element of each row */
    UG_SPIKE_LAST,
    UG_SPIKE_FAVOURITE,
    UG_MASK_RANDOM, /* a share of `amount` is -inf, but never the favourite */
    UG_MASK_FRONT,
    UG_MASK_BACK,
    UG_IGNORED, /* a share of `amount` of the labels is the ignored value */
    /* A share of `amount` of the first axis is 0, or -inf: the same places in every tensor. */
    UG_ZERO_ROWS,
    UG_MASKED_ROWS,
    UG_NANS, /* a share of `amount` is NaN, or +inf */
    UG_INFINITIES,
    UG_ACCENTS
} ug_accent;

typedef enum ug_layout {
    UG_CONTIGUOUS,
    UG_TRANSPOSED, /* stored with two axes swapped: heads and positions, or else the last two */
    UG_SLICED,     /* each row is the middle of a longer one */
    UG_STEPPED,    /* every other element */
    UG_MISALIGNED, /* contiguous, from one element past an aligned address */
    UG_REPEATED,   /* stride 0 along the first axis */
    UG_BROADCAST,  /* stride 0 along every axis, as the gradient of a sum */
    UG_VAST, /* a slice of something so wide that its last element is over 2^31 from its first */
    UG_LAYOUTS
} ug_layout;

static inline bool ug_layout_overlaps(int layout)
{
    return layout == UG_REPEATED || layout == UG_BROADCAST;
}

typedef struct ug_recipe {
    float scale, mean, amount;
    uint8_t pattern, accent, layout;
    uint8_t example;                    /* where not 0, the values are those of that example */
    uint16_t first_literal, n_literals; /* where not 0, the case's `literals` replace the rest */
} ug_recipe;

/* Independent streams of random numbers for one tensor. */
enum { UG_OF_ELEMENTS, UG_OF_ACCENTS, UG_OF_ROWS, UG_OF_FAVOURITES, UG_STREAMS };

/* All that it takes to make one tensor, on the host or on a GPU. */
typedef struct ug_maker {
    ug_recipe recipe;
    ug_domain domain;
    void *data;
    ug_dtype dtype,
        exact_in; /* a loss's gradient is exact in both of the dtypes that it may have */
    int64_t count, width, slab; /* the last is the elements at one place of the first axis */
    int64_t period;             /* after which the values repeat, where a stride is 0 */
    uint64_t keys[UG_STREAMS], angles_key, rows_key;
    float least, largest;            /* the first is of positive values */
    int64_t first, classes, ignored; /* of labels */
    const int64_t *labels;           /* for favourites; or null */
    const void *guide;               /* for signs; or null */
    ug_dtype guide_dtype;
    double *sums; /* of each row of probabilities, on a GPU */
} ug_maker;

#endif
