/* Each element-wise primitive's value over one tile, rounded as an arithmetic would. */
#ifndef UG_ORACLE_CPU_PLAIN_ELEMENTS_H
#define UG_ORACLE_CPU_PLAIN_ELEMENTS_H

#include "oracle/budget/rounding.h"
#include "oracle/cpu/vector.h"
#include "oracle/graph/primitives.h"

#include "oracle/budget/grid.h"

/* A tile's values. With `varies` 0 they are all the same, and only one vector is there. */
typedef struct operand {
    const real *at;
    int64_t varies; /* a mask for positions */
} operand;

INLINE vec rounded(vec x, ug_digits to)
{
#ifdef UG_SINGLE
    words bits = (words)x;
    if (to == UG_BF16_DIGITS)
        return to_bf16(x);
    if (to <= UG_FP32_DIGITS)
        return x;
    /* Floats near `shift` are as far apart as fp16s near x: the addition does the rounding. */
    vec binade = least(most((vec)(bits & 0x7F800000), splat(0x1p-14F)), splat(0x1p100F));
    vec shift = binade * 0x1.8p13F;
    x = (vec)((words)((x + shift) - shift) | (bits & 0x80000000));
    return to == UG_FP16_DIGITS ? x * 0x1p112F * 0x1p-112F : x; /* 2^16 overflows on the way */
#else
    (void)to;
    return x;
#endif
}

/* libmvec is slow where the result underflows, as it does for every masked score. */
INLINE vec exponential(vec x)
{
    mask normal = ~(mask)(x < BY_TYPE(-87.33F, -707.0));
    return only(normal, exp_of(only(normal, x)));
}

INLINE void apply(vec (*value_of)(vec, vec, vec), ug_digits to, real *out, const operand *in,
                  int64_t count)
{
    const operand a = in[0], b = in[1], c = in[2];
    EACH_VECTOR (count) {
        vec value = value_of(load(a.at + (i & a.varies)), load(b.at + (i & b.varies)),
                             load(c.at + (i & c.varies)));
        store(out + i, rounded(value, to));
    }
}

/* Runs on to the end of the last vector. */
typedef void step(ug_digits to, real *out, const operand *in, int64_t count);

#define STEP(constant, formula)                                                            \
    INLINE vec value_##constant(vec a, MAYBE_UNUSED vec b, MAYBE_UNUSED vec c)             \
    {                                                                                      \
        return (formula);                                                                  \
    }                                                                                      \
    static void step_##constant(ug_digits to, real *out, const operand *in, int64_t count) \
    {                                                                                      \
        if (BY_TYPE(to <= UG_FP32_DIGITS, true))                                           \
            apply(value_##constant, UG_ALL_DIGITS, out, in, count);                        \
        else if (to == UG_BF16_DIGITS)                                                     \
            apply(value_##constant, UG_BF16_DIGITS, out, in, count);                       \
        else                                                                               \
            apply(value_##constant, to, out, in, count);                                   \
    }
#define OPERATOR(constant, name, operands, rounds, formula, ...) STEP(constant, formula)
#define FUNCTION(constant, name, formula, ...) STEP(constant, formula)
#define ENTRY(constant, ...) [constant] = step_##constant,

UG_EACH_PRIMITIVE(UG_SKIP_ROW, OPERATOR, FUNCTION)
static step *const steps[UG_PRIMITIVES] = {UG_EACH_PRIMITIVE(UG_SKIP_ROW, ENTRY, ENTRY)};

static void round_all(real *values, int64_t count, ug_digits to)
{
    const operand all = {values, -1};
    if (to > UG_FP32_DIGITS)
        steps[UG_CAST](to, values, (operand[]){all, all, all}, count);
}

#endif
