/* The error rules that the table of primitives names. Every bound holds over the whole interval
 * that its operands may lie in, not just to first order. See docs/internals/budgets.md.
 *
 * It is written in the words of vector.h, which the including file brings: the processor's vectors
 * in steps.c, and single numbers on the GPU. So it must be C and C++ at once. */
#ifndef UG_ORACLE_BUDGET_RULE_H
#define UG_ORACLE_BUDGET_RULE_H

#include "oracle/budget/grid.h"
#include "oracle/budget/rounding.h"
#include "oracle/graph/primitives.h"

#ifndef ALL_BELOW
#define ALL_BELOW(x, limit) all((mask)((x) < (limit)))
#define PLUS_UNLESS_ZERO(x, term, test) ((x) + only((mask)((test) != 0), term))
#endif

typedef struct pair {
    vec value, error;
} pair;

INLINE pair pair_of(vec value, vec error)
{
    pair x = {value, error};
    return x;
}

/* An exact infinity has no error, and an error that cannot be told is unbounded. */
INLINE pair settled(vec value, vec error)
{
    return pair_of(value, only((mask)(absolute(value) != INFINITY), least(error, splat(INFINITY))));
}

/* An exact 0 stays exact. Anything else pays for an underflow in full, however small it is: an
 * equivalent formula may reach it as the difference of two larger terms that each underflowed. */
INLINE pair widened_by(vec value, vec error, ug_rounding rounding)
{
    vec size = absolute(value) + error;
    error += rounding.relative * size;
    return pair_of(value, PLUS_UNLESS_ZERO(error, splat(rounding.underflow), size));
}

/* Whether a widened pair is settled already, as nearly all are: its value is then finite too. */
#define IS_TAME(x) __builtin_expect(ALL_BELOW((x).error, splat(INFINITY)), 1)

INLINE pair rounded(vec value, vec error, ug_rounding rounding)
{
    pair y = widened_by(value, error, rounding);
    return IS_TAME(y) ? y : settled(y.value, y.error);
}

/* An input has one float32 rounding, which allows x*a - m*a for (x - m)*a. A subnormal may be
 * flushed. */
INLINE pair admitted(vec value)
{
    vec size = absolute(value);
    pair x = pair_of(value, choose((mask)(size < UG_UNDERFLOW32), size, UG_ROUNDOFF32 * size));
    return IS_TAME(x) ? x : settled(x.value, x.error);
}

/* A float32 input that the arithmetic may first store in 16 bits. */
INLINE pair narrowed(pair input, ug_rounding narrowing)
{
    return narrowing.relative > 0 ? rounded(input.value, input.error, narrowing) : input;
}

/* ---- Arithmetic ---- */

/* An infinity that a doubtful choice gave stays in doubt. */
INLINE pair still_doubtful(pair y, pair a, pair b)
{
    if (IS_TAME(y))
        return y;
    y = settled(y.value, y.error);
    if (all((mask)(absolute(y.value) != INFINITY)))
        return y;
    mask doubt = ((mask)(absolute(a.value) == INFINITY) & (mask)(a.error > 0)) |
                 ((mask)(absolute(b.value) == INFINITY) & (mask)(b.error > 0));
    return pair_of(y.value, choose(doubt, splat(INFINITY), y.error));
}

INLINE pair of_sum(pair a, pair b, vec value, ug_rounding rounding)
{
    vec error = a.error + b.error;
    if (rounding.own > 0)
        error += rounding.own * absolute(b.value);
    return still_doubtful(widened_by(value, error, rounding), a, b);
}

INLINE pair of_product(pair a, pair b, vec value, ug_rounding rounding)
{
    vec error = absolute(a.value) * b.error + (absolute(b.value) + b.error) * a.error;
    return still_doubtful(widened_by(value, error, rounding), a, b);
}

INLINE pair of_reciprocal(pair x, vec value, ug_rounding rounding)
{
    vec clearance = most(absolute(x.value) - x.error, splat(0));
    return rounded(value, absolute(value) * (x.error / clearance + rounding.own), rounding);
}

/* ---- Functions ---- */

/* libmvec is slow near the ends of the range, which are far outside float32's anyway. */
INLINE vec exponential(vec x)
{
    if (__builtin_expect(ALL_BELOW(absolute(x), splat(700)), 1))
        return exp_of(x);
    vec inside = exp_of(least(splat(700), most(splat(-700), x)));
    return choose((mask)(x > 700), splat(INFINITY), only(~(mask)(x < -700), inside));
}

/* The argument of a function that scales it first, as in exp2(x·log2 e). */
INLINE pair scaled(pair x)
{
    vec size = absolute(x.value);
    return pair_of(x.value, x.error + only((mask)(size < INFINITY), 2 * UG_ROUNDOFF32 * size));
}

/* `change` is the most that the exact function moves over its argument's interval. */
INLINE pair inaccurate(vec value, vec change, ug_rounding rounding)
{
    return rounded(value, change + (rounding.own * absolute(value) + rounding.floor), rounding);
}

INLINE vec change_to_ends(vec (*f)(vec), pair x, vec value)
{
    vec up = absolute(f(x.value + x.error) - value), down = absolute(f(x.value - x.error) - value);
    return most(least(up, splat(INFINITY)), least(down, splat(INFINITY)));
}

INLINE pair monotone(vec (*f)(vec), pair x, vec value, ug_rounding rounding)
{
    return inaccurate(value, change_to_ends(f, x, value), rounding);
}

/* For a monotone function whose slope changes by a factor of e^(2 × error) at most: over a short
 * interval, one evaluation does for three. Each lane chooses for itself, or a budget would depend
 * on the width of the machine's vectors. */
INLINE pair sloped(vec (*f)(vec), pair x, vec value, vec slope, ug_rounding rounding)
{
    vec change = slope * x.error * (1 + 2 * x.error);
    if (!__builtin_expect(ALL_BELOW(x.error, splat(0x1p-8)), 1))
        change = choose((mask)(x.error < 0x1p-8), change, change_to_ends(f, x, value));
    return inaccurate(value, change, rounding);
}

/* A sine or a cosine y moves by y' sin d - y (1 - cos d) over a distance d, and stays within ±1.
 * But an argument with no bound may be infinite, and then gives NaN. */
INLINE pair wave(pair x, vec value, ug_rounding rounding)
{
    vec size = absolute(value), slope = root(most(splat(0), 1 - value * value));
    vec change = least(slope * x.error + size * x.error * x.error / 2, 1 + size);
    return inaccurate(value, choose((mask)(x.error < INFINITY), change, splat(INFINITY)), rounding);
}

/* ---- Choices ---- */

/* 1 or 0, with an error of 1 where rounding could flip it. */
INLINE pair compared(pair a, pair b, vec value, ug_rounding rounding)
{
    vec doubt = a.error + b.error + rounding.floor;
    mask could_flip = (mask)(doubt > 0) & (mask)(absolute(a.value - b.value) <= doubt);
    return pair_of(value, only(could_flip, splat(1)));
}

/* Where the test could flip, either side is right. */
INLINE pair selected(pair test, pair yes, pair no, vec value)
{
    mask holds = (mask)(test.value != 0);
    if (all((mask)(test.error == 0)))
        return pair_of(value, choose(holds, yes.error, no.error));
    vec to_other = absolute(yes.value - no.value) + choose(holds, no.error, yes.error);
    vec error = most(only((mask)(test.error > 0), least(to_other, splat(INFINITY))),
                     choose(holds, yes.error, no.error));
    return pair_of(value, error);
}

/* ---- Codes. The slack is taken here, since no factor after a rounding makes up for it. ---- */

INLINE pair stepped(vec (*f)(vec, vec, vec), pair x, pair relative_step, pair step, vec value)
{
    vec up = f(x.value + UG_SLACK * x.error, relative_step.value, step.value) - value;
    vec down = value - f(x.value - UG_SLACK * x.error, relative_step.value, step.value);
    return settled(
        value, most(least(absolute(up), splat(INFINITY)), least(absolute(down), splat(INFINITY))));
}

INLINE vec doubt_of_nibble(pair x)
{
    vec whole = nearest_whole(x.value);
    vec up = nearest_whole(x.value + UG_SLACK * x.error) - whole;
    vec down = whole - nearest_whole(x.value - UG_SLACK * x.error);
    vec either = up * (double)UG_MAY_RISE + down * (double)UG_MAY_FALL;
    return choose((mask)(up + down <= 1), either, splat(UG_MAY_BE_ANY));
}

/* ---- rule_NAME() for each row, and a function's two halves, value_NAME() and bound_NAME() ---- */

#define OPERATOR_RULE(constant, name, operands, rounds, formula, error, to, derivative) \
    INLINE vec value_##name(vec a, MAYBE_UNUSED vec b, MAYBE_UNUSED vec c)              \
    {                                                                                   \
        return (formula);                                                               \
    }                                                                                   \
    INLINE pair rule_##name(pair a, pair b, pair c, MAYBE_UNUSED ug_rounding r)         \
    {                                                                                   \
        vec y = value_##name(a.value, b.value, c.value);                                \
        return (error);                                                                 \
    }
#define FUNCTION_RULE(constant, name, formula, error, roundings, fused, eager, lossy, derivative) \
    INLINE vec value_##name(vec a)                                                                \
    {                                                                                             \
        return (formula);                                                                         \
    }                                                                                             \
    INLINE pair bound_##name(MAYBE_UNUSED vec (*f)(vec), pair a, vec y, ug_rounding r)            \
    {                                                                                             \
        return (error);                                                                           \
    }                                                                                             \
    INLINE pair rule_##name(pair a, MAYBE_UNUSED pair b, MAYBE_UNUSED pair c, ug_rounding r)      \
    {                                                                                             \
        return bound_##name(value_##name, a, value_##name(a.value), r);                           \
    }

UG_EACH_PRIMITIVE(UG_SKIP_ROW, OPERATOR_RULE, FUNCTION_RULE)

/* ---- Sums ---- */

/* Adding an exact 0 rounds nothing, in any order: only the n other terms count. */
INLINE pair rule_sum(pair sum, vec magnitude, vec n, ug_growth growth, ug_rounding rounding)
{
    vec grown = least(n - 1, growth.roots * root(n)) * growth.unit * magnitude;
    return pair_of(sum.value,
                   choose((mask)(n > 1), rounded(sum.value, sum.error + grown, rounding).error,
                          settled(sum.value, sum.error).error));
}

#endif
