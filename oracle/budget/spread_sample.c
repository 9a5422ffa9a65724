/* Every constant of the noise is in this file. None belongs to an op. */
#include "oracle/budget/spread_sample.h"

#include "base/macros.h"
#include "base/text.h"

#include <stdlib.h>

/* Samples take these styles in turn. Loud ones flip every choice that a right kernel could, and
 * make one sample enough for most. Quieter ones show the error where it does not grow in proportion
 * to the noise, as behind a ReLU or in a deep network. */
static const struct style {
    double loudness;
    int lean;      /* the direction of a bias, which turns round each time */
    bool by_value; /* so that the errors of equal values add up, and do not average out */
    bool ties, ties_in_order;
    bool rounds; /* really, so that sums stall, values become equal, and they overflow */
} styles[] = {
    {.loudness = 4},
    {.loudness = 4, .lean = -1, .by_value = true},
    {.loudness = 4, .lean = 1, .ties = true},
    {.loudness = 1, .rounds = true},
    {.loudness = 2, .lean = 1, .by_value = true, .ties = true, .ties_in_order = true},
    {.loudness = 2, .lean = -1, .by_value = true},
};

/* In haste they begin with the three that excuse gross errors: ties, overflows and equal values. */
static const struct style *style_of(const ug_sample *sample)
{
    int first = sample->pace == UG_HASTY && sample->tier != UG_FUSED ? 2 : 0;
    return &styles[(first + sample->index) % UG_COUNT(styles)];
}

static int lean_of(const ug_sample *sample)
{
    return style_of(sample)->lean * (sample->index / UG_COUNT(styles) % 2 ? -1 : 1);
}

double ug_sample_loudness(const ug_sample *sample)
{
    return style_of(sample)->loudness;
}

bool ug_sample_really_rounds(const ug_sample *sample)
{
    return style_of(sample)->rounds;
}

bool ug_sample_breaks_ties(const ug_sample *sample)
{
    return style_of(sample)->ties;
}

ug_dtype ug_dtype_in_torch(const char *name)
{
    for (ug_dtype dtype = UG_NO_DTYPE + 1; dtype < UG_DTYPES; dtype++)
        if (strcmp(ug_dtypes[dtype].in_torch, name) == 0)
            return dtype;
    return UG_NO_DTYPE;
}

bool ug_sampled_step_make(ug_sampled_step *step, const char *kind, const char *stored,
                          const char *narrow, bool of_inputs, double terms, ug_error *error)
{
#define STEP_NAME(constant, name) name,
    static const char *const names[] = {UG_EACH_STEP_KIND(STEP_NAME)};
    *step = (ug_sampled_step){.stored = ug_dtype_in_torch(stored),
                              .narrow = ug_dtype_in_torch(narrow),
                              .of_inputs = of_inputs,
                              .terms = fmax(terms, 1)};
    while (step->kind < UG_STEP_KINDS && strcmp(names[step->kind], kind) != 0)
        step->kind++;
    if (step->kind == UG_STEP_KINDS)
        return ug_fail(error, UG_BAD_INPUT, "\"%s\" is not a kind of step", kind);
    return (ug_dtypes[step->stored].underflow > 0 && ug_dtypes[step->narrow].underflow > 0) ||
           ug_fail(error, UG_BAD_INPUT, "no tier computes in %s and %s", stored, narrow);
}

/* A tier's arithmetic for one step. */
typedef struct arithmetic {
    const ug_dtype_info *dtype; /* that its result is rounded to */
    double rounding;
    double fine; /* the roundoff of accumulators and library functions */
} arithmetic;

static const double tf32_roundoff = 0x1p-11;

static int64_t fp8_run(ug_tier tier)
{
    return tier == UG_FUSED ? 0 : tier == UG_EAGER ? 128 : INT32_MAX;
}

bool ug_sample_fp8_loss(ug_spread_backend *backend, const ug_sample *sample,
                        ug_fp8_product *product, ug_error *error)
{
    product->run = fp8_run(sample->tier);
    return !product->run || backend->lose(backend, product, error);
}

static arithmetic arithmetic_of(const ug_sample *sample, const ug_sampled_step *step)
{
    /* More noise can mean less error, as where it lifts a variance off 0. So every fourth round of
     * styles stays in float32, as a kernel of any tier may. */
    ug_tier tier = sample->tier;
    bool unrounded = tier == UG_FUSED || sample->index / UG_COUNT(styles) % 4 == 3;
    /* In float64 the exact run has errors of its own, as large as a right kernel's. */
    bool wide = step->narrow == UG_FP64;
    arithmetic a = {&ug_dtypes[unrounded && !wide ? UG_FP32 : step->narrow], 0,
                    wide ? 0x1p-52 : UG_ROUNDOFF32};
    double lossy = wide ? UG_ROUNDOFF32 : tf32_roundoff;
    a.rounding = fmax(a.dtype->roundoff, tier == UG_LOSSY && step->of_inputs ? lossy : a.fine);
    return a;
}

static uint64_t bits_beyond(const ug_dtype_info *dtype)
{
    return (UINT64_C(1) << (52 - dtype->fraction_bits)) - 1;
}

static bool is_sum(ug_step_kind kind)
{
    return kind == UG_STEP_SUM || kind == UG_STEP_SCATTER || kind == UG_STEP_PRODUCT;
}

static bool is_compound(ug_step_kind kind)
{
    return kind == UG_STEP_COMPOUND || kind == UG_STEP_LOG_SUM || kind == UG_STEP_SOFTMAX;
}

/* An error that is relative to the terms of a step, and so stays where they cancel. */
static void add_operand_noise(ug_noise *noise, ug_tier tier, const ug_sampled_step *step,
                              const arithmetic *a)
{
    const double most = 0x1p-5; /* past this a sum has stalled, and noise no longer models it */
    double n = step->terms;
    noise->relative = a->fine * (1 + log2(n));
    if (tier != UG_FUSED)
        noise->relative = fmax(noise->relative, a->fine * sqrt(n) / (is_sum(step->kind) ? 1 : 4));
    if (tier != UG_FUSED && is_compound(step->kind))
        noise->relative += 16 * a->fine; /* it may be a long algorithm */
    if (tier == UG_LOSSY && n > 1)
        noise->relative += fmin(ug_dtypes[step->narrow].roundoff * sqrt(n) / 4, most);
    /* These have intermediates, or operands that a kernel may scale and round again. */
    if (step->kind == UG_STEP_PRODUCT || is_compound(step->kind) || step->kind == UG_STEP_WHOLE)
        noise->relative += a->rounding;
    if (step->kind == UG_STEP_PRODUCT)
        noise->underflow = ug_tier_flush_limit(tier, step->narrow);
    if (step->of_fp8) /* for a kernel that takes the terms in another order, and so loses others */
        noise->relative += UG_FP8_LAST_BIT * sqrt(fmin(n, (double)fp8_run(tier))) / 6;
}

/* The error of adding terms of one sign, relative to their sum. Equal terms round alike, so theirs
 * grows with their number. Budgets allow for all of that only where terms may well be equal. */
static double sum_growth(const ug_sample *sample, const ug_sampled_step *step, const arithmetic *a)
{
    double n = step->terms, root = sqrt(n - 1);
    double roots = step->kind == UG_STEP_PRODUCT ? 16 : is_sum(step->kind) ? 2 : 0.5;
    if (sample->tier == UG_FUSED)
        return a->fine * root / 4;
    double in_order =
        style_of(sample)->by_value ? fmin(n / 8, sample->repeats ? 0x1p15 : roots * root) : 0;
    if (sample->tier == UG_EAGER)
        return a->fine * fmax(root / 2, in_order);
    return fmin(fmax(a->fine * n / 8, ug_dtypes[step->narrow].roundoff * root / 8), 0x1p-5);
}

static void add_result_noise(ug_noise *noise, const ug_sample *sample, const ug_sampled_step *step,
                             const arithmetic *a)
{
    const struct style *style = style_of(sample);
    ug_tier tier = sample->tier;
    double naive = tier == UG_LOSSY ? a->rounding / 2 : 0, bias = a->fine;
    double truncated = tier == UG_LOSSY && step->narrow != UG_FP64 ? 2 * tf32_roundoff : 0;
    noise->relative = sum_growth(sample, step, a) + (style->rounds ? 0 : a->rounding);
    noise->underflow = style->rounds ? 0 : a->dtype->underflow;
    switch (step->kind) {
    case UG_STEP_ADDITION:
        noise->spares_equal = noise->spares_zero = true;
        /* For x*a - m*a in place of (x - m)*a. It breaks ties at 0, so few samples have it. */
        noise->cancelled = style->ties && !style->ties_in_order ? a->fine : 0;
        bias = 0;
        break;
    case UG_STEP_SCATTER:
        noise->spares_equal = true;
        bias = 0;
        break;
    case UG_STEP_ARITHMETIC:
    case UG_STEP_SUM: /* a kernel has a product for (a * b).sum(), and for a sum of outer ones */
        bias = step->terms > 1 || step->is_outer ? truncated : 0;
        break;
    case UG_STEP_PRODUCT: /* tensor cores truncate their sums, and TF32 its operands */
        bias += tier == UG_FUSED ? 0 : a->fine * fmin(step->terms / 32, 4 * sqrt(step->terms));
        bias += truncated;
        noise->underflow += ug_tier_flush_limit(tier, step->narrow);
        noise->drift = step->of_fp8 && tier != UG_FUSED;
        break;
    case UG_STEP_NEAR_ZERO:
        noise->absolute = naive;
        break;
    case UG_STEP_ABSOLUTE:
        noise->absolute = tier == UG_FUSED ? 0 : fmax(2 * a->fine, naive);
        break;
    case UG_STEP_LOG_SUM: /* the sum's relative error */
        noise->absolute = noise->at_zero = a->rounding + sum_growth(sample, step, a);
        break;
    case UG_STEP_CANCELLING:
        noise->cancelled = (tier == UG_FUSED ? 1 : 8) * a->fine + a->rounding / 4;
        break;
    case UG_STEP_SOFTMAX: /* as fused attention works it out again in its backward pass */
        noise->exponent = tier == UG_FUSED ? 0 : 2 * a->fine;
        break;
    case UG_STEP_GATE:
        noise->absolute = noise->at_zero = (a->rounding + 16 * a->fine) * step->size;
        bias = 0;
        break;
    case UG_STEP_FUNCTION:
    case UG_STEP_COMPOUND:
    case UG_STEP_WHOLE:
    case UG_STEP_KINDS:
        break;
    }
    noise->relative += bias > 0 ? a->fine : 0;
    noise->bias = bias * lean_of(sample);
    if (style->rounds) {
        noise->dropped = bits_beyond(a->dtype);
        noise->least = a->dtype->underflow;
        noise->largest = fmax(ug_dtypes[step->stored].largest, a->dtype->largest);
    }
}

ug_noise ug_sample_noise(const ug_sample *sample, const ug_sampled_step *step, ug_shaken what,
                         uint64_t place, int64_t count)
{
    const struct style *style = style_of(sample);
    arithmetic a = arithmetic_of(sample, step);
    bool by_value = style->by_value && what != UG_SHAKEN_TIE;
    /* A value rounds alike in every step, as a decay does at each step of a recurrence. */
    uint64_t key = ug_hash_add(ug_hash_add(sample->index, what), by_value ? 0 : place);
    ug_noise noise = {.key = key, .by_value = by_value, .bound = INFINITY, .largest = INFINITY};
    if (what == UG_SHAKEN_TIE) {
        noise.relative = fmax(a.fine / 64, 0x1p-46);
        noise.at_zero = 0x1p-200;
        if (style->ties_in_order)
            noise.ramp = lean_of(sample) * (place % 2 ? -1.0 : 1.0) / (double)count;
        return noise;
    }
    if (what == UG_SHAKEN_RESULT)
        add_result_noise(&noise, sample, step, &a);
    else
        add_operand_noise(&noise, sample->tier, step, &a);
    if (what == UG_SHAKEN_POSITION)
        noise.absolute = noise.at_zero = 2 * a.rounding;
    /* A probability or a gate stays one, and the operand of acos stays in its domain. */
    if (!is_sum(step->kind) && step->kind != UG_STEP_ARITHMETIC && step->kind != UG_STEP_ADDITION &&
        step->kind != UG_STEP_GATE && what != UG_SHAKEN_POSITION)
        noise.bound = 1;
    if (!step->of_inputs && !step->of_fp8)
        noise.spared = bits_beyond(a.dtype);
    double *sizes[] = {&noise.relative, &noise.bias,      &noise.underflow, &noise.absolute,
                       &noise.at_zero,  &noise.cancelled, &noise.exponent,  &noise.drift};
    for (int i = 0; i < UG_COUNT(sizes); i++)
        *sizes[i] *= style->loudness;
    return noise;
}

bool ug_sample_shake(ug_spread_backend *backend, const ug_sample *sample,
                     const ug_sampled_step *step, ug_shaken what, uint64_t place, double *to,
                     const double *from, const double *beside, int64_t count, ug_error *error)
{
    ug_shaking shaking = {to, from, beside, count,
                          ug_sample_noise(sample, step, what, place, count)};
    return count == 0 || backend->shake(backend, &shaking, error);
}

/* Whether it has more digits than anyone types. */
static bool is_worked_out(double value)
{
    char digits[32];
    UG_FORMAT(digits, "%.12g", value);
    return strtod(digits, NULL) != value && (float)value != value;
}

double ug_constant_doubt(double value)
{
    double size = fabs(value);
    return size < 0.125 && 1 - (1 - size) == size && is_worked_out(size) ? UG_ROUNDOFF32 / size : 0;
}

double ug_sample_constant(const ug_sample *sample, ug_dtype dtype, double value)
{
    if (dtype == UG_FP64)
        return value;
    /* By its value, so that the forward and backward passes agree. */
    uint64_t hash = ug_hash_add(sample->index, ug_double_bits(fabs(value)));
    bool chosen = hash % 2;
    if (sample->tier != UG_FUSED && sample->doubt > 0 && is_worked_out(value))
        value *=
            1 + (hash & 2 ? 1 : -1) * fmin(ug_sample_loudness(sample) * sample->doubt, 0.5) / 2;
    double rounded = ug_dtype_round(value, sample->tier == UG_FUSED ? UG_FP32 : dtype);
    return (style_of(sample)->rounds || (chosen && sample->index)) && isfinite(rounded) ? rounded
                                                                                        : value;
}
