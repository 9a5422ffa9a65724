/* The table of the primitives that graphs are made of. Every evaluator, the GPU's too, and the
 * derivation of gradients expand it, so a row that lacks a column does not compile.
 *
 *   FUNCTION(constant, name, value, error, roundings, fused, eager, lossy, derivative)
 *   OPERATOR(constant, name, operands, rounds, value, error, to, derivative)
 *   STRUCTURE(constant, name, form, operands, rounds, to, derivative)
 *
 * The first two kinds work element by element. A structure reads, moves or adds up elements, which
 * each evaluator does in its own way.
 *
 * value       of the operands a, b and c, in the words of cpu/vector.h
 * error       a rule of budget/rule.h. a, b and c now carry their errors; y is the value, r its
 *             rounding, and f the function itself
 * roundings   how far libraries and fast forms stray, in float32 roundings of the value; `fused`,
 *             `eager` and `lossy` are how far they do besides, absolutely, in that tier
 * to          the operands that get a gradient
 * derivative  what the operand `own` gets of y's gradient g, in the words of <ulpgate/op.h> */
#ifndef UG_ORACLE_GRAPH_PRIMITIVES_H
#define UG_ORACLE_GRAPH_PRIMITIVES_H

#include <stdbool.h>

/* clang-format off */
#define UG_EACH_PRIMITIVE(STRUCTURE, OPERATOR, FUNCTION) \
    STRUCTURE(UG_INPUT, input, UG_LEAF, 0, false, NONE, zero) /* tensor `number` */ \
    STRUCTURE(UG_CONSTANT, constant, UG_LEAF, 0, true, NONE, zero) /* `number` */ \
    STRUCTURE(UG_INDEX, index, UG_LEAF, 0, false, NONE, zero) /* the position along `over` */ \
    STRUCTURE(UG_SIZE, size, UG_LEAF, 0, false, NONE, zero) /* the size of `over` */ \
 \
    OPERATOR(UG_ADD, add, 2, true, a + b, of_sum(a, b, y, r), A | B, g) \
    OPERATOR(UG_MUL, mul, 2, true, a * b, of_product(a, b, y, r), A | B, ug_mul(g, other)) \
    OPERATOR(UG_NEG, neg, 1, false, -a, pair_of(y, a.error), A, ug_neg(g)) \
    OPERATOR(UG_LESS, less, 2, false, only((mask)(a < b), splat(1)), compared(a, b, y, r), \
             NONE, zero) \
    OPERATOR(UG_EQUAL, equal, 2, false, only((mask)(a == b), splat(1)), compared(a, b, y, r), \
             NONE, zero) \
    OPERATOR(UG_SELECT, select, 3, false, choose((mask)(a != 0), b, c), selected(a, b, c, y), \
             B | C, operand == 1 ? ug_keep(a, g) : ug_select(a, ug_integer(g.graph, 0), g)) \
    /* Two formulas for one value. */ \
    OPERATOR(UG_EITHER, either, 2, false, a, pair_of(y, most(a.error, b.error)), \
             A | B, through_formula(g, operand)) \
    /* To the node's precision, in every tier. */ \
    OPERATOR(UG_CAST, cast, 1, true, a, rounded(y, a.error, r), \
             A, ug_cast(g, UG_MAX(info_of(a).precision, UG_STORED))) \
    /* To the nearest code, or the one below. Their relative step is b, and their least c. */ \
    OPERATOR(UG_ROUND, round, 3, false, nearest_whole(a / spacing(a, b, c)) * spacing(a, b, c), \
             stepped(value_round, a, b, c, y), NONE, zero) \
    OPERATOR(UG_FLOOR, floor, 3, false, whole_below(a / spacing(a, b, c)) * spacing(a, b, c), \
             stepped(value_floor, a, b, c, y), NONE, zero) \
    /* A byte of two nibbles, which have a sign bit if c is 1. */ \
    OPERATOR(UG_PACK, pack, 3, false, nibble_of(a, c) + 16 * nibble_of(b, c), \
             pair_of(y, doubt_of_nibble(a) + 16 * doubt_of_nibble(b)), NONE, zero) \
    /* For a maximum: the most that a may be; and a, which may be as far off as b is. */ \
    OPERATOR(UG_UPPER, upper, 1, false, a, pair_of(y + a.error, splat(0)), NONE, zero) \
    OPERATOR(UG_NEAR, near, 2, false, a, settled(y, absolute(b.value - y)), NONE, zero) \
 \
    FUNCTION(UG_RECIP, recip, 1 / a, of_reciprocal(a, y, r), 4, 0, 0, 0, \
             ug_neg(ug_mul(ug_mul(g, y), y))) \
    FUNCTION(UG_SQRT, sqrt, root(most(splat(0), a)), monotone(f, a, y, r), 4, 0, 0, 0, \
             ug_scale(ug_div(g, y), 0.5)) \
    FUNCTION(UG_RSQRT, rsqrt, 1 / root(a), monotone(f, a, y, r), 4, 0, 0, 0, \
             ug_scale(ug_mul(ug_mul(ug_mul(g, y), y), y), -0.5)) \
    FUNCTION(UG_EXP, exp, exponential(a), sloped(f, scaled(a), y, y, r), 4, 0, 0, 0, \
             ug_mul(g, y)) \
    /* `eager` allows exp(a) - 1. */ \
    FUNCTION(UG_EXPM1, expm1, LIBM(expm1, a), sloped(f, scaled(a), y, y + 1, r), \
             4, 0, 0x1p-22, 0x1p-22, ug_mul(g, ug_either(ug_exp(a), ug_shift(y, 1)))) \
    /* The hardware's is off by that much near 1. */ \
    FUNCTION(UG_LOG, log, LIBM(log, a), monotone(f, a, y, r), 4, 0x1p-21, 0x1p-21, 0x1p-21, \
             ug_div(g, a)) \
    /* `eager` allows log(1 + a). */ \
    FUNCTION(UG_LOG1P, log1p, LIBM(log1p, a), monotone(f, a, y, r), 4, 0, 0x1p-21, 0x1p-21, \
             ug_div(g, ug_shift(a, 1))) \
    /* `eager` allows tanh by way of exp; `lossy` the hardware's, and a sigmoid made from that. */ \
    FUNCTION(UG_TANH, tanh, LIBM(tanh, a), sloped(f, a, y, 1 - y * y, r), 4, 0, 0x1p-22, 0x1p-11, \
             ug_mul(g, ug_shift(ug_neg(ug_mul(y, y)), 1))) \
    FUNCTION(UG_SIGMOID, sigmoid, 1 / (1 + exponential(-a)), \
             sloped(f, scaled(a), y, y * (1 - y), r), 4, 0, 0, 0x1p-12, \
             ug_mul(g, ug_mul(y, ug_shift(ug_neg(y), 1)))) \
    FUNCTION(UG_ERF, erf, LIBM(erf, a), monotone(f, a, y, r), 4, 0, 0x1p-22, 0x1p-11, \
             ug_mul(g, ug_scale(ug_exp(ug_neg(ug_mul(a, a))), M_2_SQRTPI))) \
    /* The hardware's are off by that much anywhere. */ \
    FUNCTION(UG_SIN, sin, LIBM(sin, a), wave(scaled(a), y, r), 4, 0x1p-21, 0x1p-21, 0x1p-21, \
             ug_mul(g, ug_cos(a))) \
    FUNCTION(UG_COS, cos, LIBM(cos, a), wave(scaled(a), y, r), 4, 0x1p-21, 0x1p-21, 0x1p-21, \
             ug_neg(ug_mul(g, ug_sin(a)))) \
 \
    /* a at position b along `over`; 0 outside it. */ \
    STRUCTURE(UG_GATHER, gather, UG_ELEMENTWISE, 2, false, A, scattered_like(a, g, b, over)) \
    /* Aliases have the value of a: repeated along `over`; with no gradient; or which is that */ \
    /* function of b along `over`, and is differentiated as a whole. */ \
    STRUCTURE(UG_EXPAND, expand, UG_ALIAS, 1, false, A, g) \
    STRUCTURE(UG_DETACH, detach, UG_ALIAS, 1, false, NONE, zero) \
    STRUCTURE(UG_SOFTMAX, softmax, UG_ALIAS, 2, false, \
              B, ug_mul(y, ug_sub(g, expectation(g, y, over)))) \
    STRUCTURE(UG_LOG_SOFTMAX, log_softmax, UG_ALIAS, 2, false, \
              B, ug_sub(g, ug_mul(ug_exp(y), ug_along(UG_SUM, g, 0, over)))) \
    STRUCTURE(UG_LOGSUMEXP, logsumexp, UG_ALIAS, 2, false, B, ug_mul(g, ug_exp(ug_sub(b, y)))) \
    /* Along `over`: the sum; the maximum, as a shift that cancels; a summed into position b; */ \
    /* and the sum of a * b. */ \
    STRUCTURE(UG_SUM, sum, UG_REDUCTION, 1, true, A, ug_along(UG_EXPAND, g, 0, over)) \
    STRUCTURE(UG_PEAK, peak, UG_REDUCTION, 1, false, NONE, zero) \
    STRUCTURE(UG_SCATTER, scatter, UG_REDUCTION, 2, true, \
              A, ug_along(UG_EXPAND, ug_along(UG_GATHER, g, b.index, over), 0, info_of(a).dims)) \
    STRUCTURE(UG_DOT, dot, UG_REDUCTION, 2, true, \
              A | B, ug_along(UG_DOT, g, other.index, info_of(other).dims & ~info_of(own).dims)) \
    /* a with noise `number`, beside b. It is last, since no definition has it: see shaken.h. */ \
    STRUCTURE(UG_SHAKE, shake, UG_ELEMENTWISE, 2, false, NONE, zero)
/* clang-format on */

#define UG_SKIP_ROW(...)
#define UG_ROW_CONSTANT(constant, ...) constant,

typedef enum ug_primitive {
    UG_EACH_PRIMITIVE(UG_ROW_CONSTANT, UG_ROW_CONSTANT, UG_ROW_CONSTANT) UG_PRIMITIVES
} ug_primitive;

typedef enum ug_form { UG_LEAF, UG_ELEMENTWISE, UG_ALIAS, UG_REDUCTION } ug_form;

typedef struct ug_primitive_info {
    const char *name;
    ug_form form;
    int operands;
    bool rounds, is_function;
} ug_primitive_info;

extern const ug_primitive_info ug_primitives[UG_PRIMITIVES];

#endif
