/* Every constant of the three tests is in this file. None belongs to an op. */
#include "oracle/budget/spread.h"

#include "base/macros.h"

#include <float.h>

/* Over an element's furthest sample, which is loud already: a flipped choice is the same size in a
 * kernel. And over the mean or the slope of a sample, once its loudness is taken out. */
static const double element_slack = 1.25, tensor_slack = 2.5;

/* From this many elements on, the typical stray of a single sample says what many would. */
enum { ENOUGH_ELEMENTS = 64 };

size_t ug_spread_bytes(void)
{
    return sizeof(ug_spread);
}

static bool run(ug_spread *spread, ug_pass_kind kind, double *totals, ug_error *error)
{
    spread->pass.kind = kind;
    return spread->backend->pass(spread->backend, &spread->pass, totals, error);
}

/* Integers and 8-bit floats are codes: the exact value is one too, and a kernel's is that or a
 * flip. */
static ug_allowance one_rounding(const ug_dtype_info *dtype, bool needs_nan)
{
    ug_allowance a = {.slack = element_slack, .reach = INFINITY, .needs_nan = needs_nan};
    bool discrete = dtype->encoding != UG_IEEE || dtype->bits < 16;
    a.sort = discrete ? UG_PLACES : UG_MEASURES;
    a.roundoff = discrete ? 0 : dtype->roundoff;
    a.underflow = discrete ? 0x1p-200 : dtype->underflow;
    a.largest = discrete ? DBL_MAX : dtype->largest;
    a.least_share = fmin(a.roundoff, UG_ROUNDOFF32) / 4;
    return a;
}

/* An output may be an input plus a small change, as after an optimizer's step. Its typical stray is
 * then the input's rounding, which in 16 bits would hide the whole change. So the floor is lowered
 * until the change shows, but stays above what the change itself can need, and above float32's. */
static double lowered_for_change(const ug_spread *spread, double floor, double typical_size)
{
    const double visible = 0.25, slack = 8, least_part = 0x1p-12;
    if (spread->standing.tier == UG_FUSED || !isfinite(typical_size))
        return floor;
    double part = fmax(slack * spread->change / typical_size, least_part);
    return fmin(floor, fmax(visible * spread->change, part * floor));
}

/* Another algorithm spreads its error otherwise, so no element's budget is under the typical one.
 * That is a geometric mean, which a few flipped choices do not move. */
static void set_floors(ug_spread *spread, const double *totals)
{
    ug_allowance *a = &spread->pass.allowance;
    if (a->sort != UG_MEASURES)
        return;
    a->underflow = spread->dtype->underflow;
    double typical = totals[UG_TERM_NOT_NOTHING]
                         ? exp2(totals[UG_TERM_LOG_STRAYS] / totals[UG_TERM_NOT_NOTHING])
                         : 0;
    double share =
        totals[UG_TERM_NOT_ZERO] ? exp2(totals[UG_TERM_LOG_SHARES] / totals[UG_TERM_NOT_ZERO]) : 0;
    double factor = totals[UG_TERM_NOT_NOTHING] < ENOUGH_ELEMENTS
                        ? element_slack
                        : 2 + 1.0 / spread->standing.samples;
    a->share = factor * fmin(share, totals[UG_TERM_STRAYS] / totals[UG_TERM_VALUES_SIZE]);
    /* Where sizes differ widely, a chunked kernel mixes the error of the large into the small. And
     * a gradient that is 0 in a loop, as a first gate's is, is there a difference of large terms.
     */
    double least = factor * typical, most = 8 * least;
    double mean = totals[UG_TERM_STRAYS] / fmax(totals[UG_TERM_NOT_NOTHING], 1);
    a->floor = fmax(least, fmin(most, fmin(factor, 2) * mean));
    a->floor = a->zero_floor = lowered_for_change(spread, a->floor, typical / share);
    if (spread->beside > 0)
        a->zero_floor = fmax(a->floor, fmin(most, 2 * totals[UG_TERM_LARGEST_STRAY]));

    /* Where the noise swamps the values, they are 0 by cancellation or the samples have saturated.
     * Samples then say little about any one element, and only a gross error is blamed. */
    bool swamped = !totals[UG_TERM_NOT_ZERO] ||
                   (share > 2 && totals[UG_TERM_STRAYS] > totals[UG_TERM_VALUES_SIZE]);
    if (swamped)
        a->underflow += fmax(4 * totals[UG_TERM_LARGEST_STRAY], sqrt(a->roundoff) * spread->beside);
    else if (spread->standing.tier == UG_LOSSY)
        a->underflow += 16 * a->least_share * spread->beside;
}

/* The floor is for a few elements. Were it for many, a mask of -1e9 would hide all the others, or
 * large rows a small one. Gradients keep it, for the reason above, and those elements are counted.
 */
static bool score_elements(ug_spread *spread, double *totals, ug_error *error)
{
    spread->pass.allowance.reach = INFINITY;
    if (!run(spread, UG_SCORE, totals, error))
        return false;
    if (spread->beside > 0 || totals[UG_TERM_DWARFED] <= (double)spread->pass.count / 256)
        return true;
    spread->pass.allowance.reach = UG_OWN_REACH / 2.0;
    return run(spread, UG_SCORE, totals, error);
}

static void score(ug_spread *spread, const double *totals, double loudness)
{
    ug_spread_standing *s = &spread->standing;
    double count = (double)spread->pass.count;
    s->element = totals[UG_TERM_WORST];
    s->outside = (int64_t)totals[UG_TERM_OUTSIDE];
    s->undecided = (int64_t)(totals[UG_TERM_UNDECIDED] + totals[UG_TERM_DWARFED]);
    s->blind = totals[UG_TERM_SIZE] > 0 ? totals[UG_TERM_BLIND_SIZE] / totals[UG_TERM_SIZE]
                                        : !totals[UG_TERM_SPECIAL];
    s->evidence = s->blind < 0.5;
    if (spread->pass.allowance.sort != UG_MEASURES) {
        s->bulk = s->slope = 0;
        return;
    }
    /* Each sample is held beside the result in the same units, and the most lenient counts. The
     * roots leave room for chance, and so leave small tensors to the test of elements. */
    double along = totals[UG_TERM_VALUE_ALONG];
    /* A sample that has lost the signal, as behind a norm, would stray no less if it were quiet. */
    double lost = along > 0 ? fmin(2 * fabs(totals[UG_TERM_STRAY_ALONG]) / along, 1) : 0;
    double slack = tensor_slack / (loudness + (1 - loudness) * lost * lost);
    double bulk =
        slack * totals[UG_TERM_STRAY_BULK] + totals[UG_TERM_ROUNDING_BULK] + 4 + sqrt(count) / 2;
    double slope =
        slack * fabs(totals[UG_TERM_STRAY_ALONG]) + totals[UG_TERM_ROUNDING_ALONG] + sqrt(along);
    s->bulk = fmin(s->bulk, totals[UG_TERM_ERROR_BULK] / bulk);
    s->slope = fmin(s->slope, along > 0 ? fabs(totals[UG_TERM_ERROR_ALONG]) / slope : 0);
    s->scale = along > 0 ? totals[UG_TERM_ERROR_ALONG] / along : 0;
    s->resolution = fmax(s->resolution, along > 0 ? fmin(slope / along, 1) : 1);
    s->evidence |= s->resolution < 0.5;
}

/* To fail `fused` blames nobody, so that is soon given up. To fail `eager` is a finding: the fewer
 * elements show it, the likelier it is a rare flip, and the more samples it must survive. */
static int samples_to_fail(const ug_spread *spread, ug_pace pace)
{
    const ug_spread_standing *s = &spread->standing;
    bool large = spread->pass.count >= ENOUGH_ELEMENTS;
    bool gross = s->element > 8 && s->outside > spread->pass.count / 8;
    /* Beside a 16-bit result's own rounding, more of float32's noise would change little. */
    const ug_allowance *a = &spread->pass.allowance;
    bool settled = 16 * a->share < a->roundoff && s->outside > spread->pass.count / 256;
    /* A code at a boundary flips in about every other sample, and there may be thousands. */
    if (s->tier == UG_FUSED && a->sort != UG_MEASURES && !(gross && large))
        return 24;
    if (s->tier == UG_FUSED) /* the third sample is the first that breaks ties */
        return settled && large && !gross ? 1 : gross || settled ? 3 : s->bulk > 2 ? 6 : 12;
    if (pace == UG_HASTY && s->tier == UG_LOSSY)
        return s->element > 4 ? 1 : 6;
    if (pace == UG_HASTY)
        return gross && large && isfinite(s->element) ? 1 : s->element > 4 ? 3 : 12;
    if (pace == UG_BRISK && s->element > 4)
        return 6;
    /* Each of thousands of tied choices needs a sample that makes it, and some are seldom made. */
    int for_ties = a->sort == UG_MEASURES ? 0 : UG_MIN(4 * spread->last_to_explain, 960);
    if (s->tier == UG_LOSSY)
        return gross && large ? 12 : 24;
    return UG_MAX(gross && large ? 36 : s->element > 2 && s->outside > 16 ? 48 : 96, for_ties);
}

bool ug_spread_start(ug_spread *spread, ug_spread_backend *backend, ug_dtype dtype, bool needs_nan,
                     const double *got, const double *exact, double *furthest, int64_t count,
                     ug_error *error)
{
    *spread = (ug_spread){.backend = backend, .dtype = &ug_dtypes[dtype], .change = INFINITY};
    spread->pass = (ug_spread_pass){.count = count, .got = got, .exact = exact, .sample = exact};
    spread->pass.furthest = furthest;
    spread->pass.allowance = one_rounding(spread->dtype, needs_nan);
    double totals[UG_TERMS];
    if (!run(spread, UG_SCORE, totals, error))
        return false;
    ug_spread_standing *s = &spread->standing;
    score(spread, totals, 1);
    s->size = totals[UG_TERM_SIZE] / fmax((double)count, 1);
    /* Such as float64's own error, in elements that cancel to 0. */
    spread->pass.allowance.dust = s->size * spread->pass.allowance.least_share * 0x1p-18;
    s->rounded_often = totals[UG_TERM_CLOSE_SIZE] > totals[UG_TERM_SIZE] / 64;
    s->state = s->element <= 1 ? UG_SPREAD_PASSED : UG_SPREAD_FAILED;
    return true;
}

void ug_spread_holds(ug_spread *spread, ug_spread_sort sort)
{
    if (spread->pass.allowance.sort != UG_MEASURES)
        spread->pass.allowance.sort = sort;
}

void ug_spread_differs_by(ug_spread *spread, double change)
{
    spread->change = fmin(spread->change, change);
}

void ug_spread_open(ug_spread *spread, ug_tier tier, double beside)
{
    double size = spread->standing.size;
    spread->standing = (ug_spread_standing){.tier = tier, .size = size};
    spread->standing.element = spread->standing.bulk = spread->standing.slope = INFINITY;
    spread->beside = beside;
    spread->surprises = spread->worst_surprise = 0;
    spread->last_to_explain = 0;
}

static bool take_in(ug_spread *spread, const double *values, double loudness, ug_error *error)
{
    ug_spread_standing *s = &spread->standing;
    double totals[UG_TERMS];
    s->samples++;
    spread->pass.sample = values;
    if (!run(spread, UG_TAKE_IN, totals, error))
        return false;
    set_floors(spread, totals);
    if (!score_elements(spread, totals, error))
        return false;
    score(spread, totals, loudness);
    spread->pass.sample = spread->pass.exact;
    if (s->element <= 1 && s->bulk <= 1 && s->slope <= 1)
        s->state = UG_SPREAD_PASSED;
    return true;
}

/* Some errors are rare in each element, and large: two values become equal before a norm, say. No
 * number of samples finds them all, but each sample has its own few. So a late one is first judged
 * as if it were the result. */
static bool note_surprises(ug_spread *spread, const double *values, ug_error *error)
{
    const double *got = spread->pass.got;
    double totals[UG_TERMS];
    spread->pass.got = values;
    bool ran = run(spread, UG_SCORE, totals, error);
    spread->pass.got = got;
    if (ran && isfinite(totals[UG_TERM_WORST])) {
        spread->surprises = fmax(spread->surprises, totals[UG_TERM_OUTSIDE]);
        spread->worst_surprise = fmax(spread->worst_surprise, totals[UG_TERM_WORST]);
    }
    return ran;
}

/* Elements over budget decide nothing, if samples have had about as many and as bad. */
static void excuse_surprises(ug_spread *spread)
{
    ug_spread_standing *s = &spread->standing;
    if (s->bulk <= 1 && s->slope <= 1 && (double)s->outside <= 2 * spread->surprises &&
        s->element <= 2 * spread->worst_surprise) {
        s->undecided += s->outside;
        s->outside = 0;
        s->element = 1;
        s->state = UG_SPREAD_PASSED;
    }
}

bool ug_spread_observe(ug_spread *spread, const ug_sample *sample, const double *values,
                       ug_error *error)
{
    ug_spread_standing *s = &spread->standing;
    s->state = UG_SPREAD_OPEN;
    bool is_late = s->samples >= 12 && spread->pass.allowance.sort == UG_MEASURES;
    if (values && is_late && ug_sample_really_rounds(sample) &&
        !note_surprises(spread, values, error))
        return false;
    int64_t outside = s->outside;
    if (values && !take_in(spread, values, ug_sample_loudness(sample), error))
        return false;
    if (s->outside < outside)
        spread->last_to_explain = s->samples;
    if (s->state == UG_SPREAD_OPEN)
        excuse_surprises(spread);
    if (s->state == UG_SPREAD_OPEN && sample->index + 1 >= samples_to_fail(spread, sample->pace))
        s->state = UG_SPREAD_FAILED;
    return true;
}

bool ug_spread_observe_real(ug_spread *spread, const double *values, ug_error *error)
{
    return take_in(spread, values, 1, error);
}

bool ug_spread_explain(ug_spread *spread, double *budgets, double *scores, ug_error *error)
{
    double totals[UG_TERMS];
    spread->pass.budgets = budgets;
    spread->pass.scores = scores;
    return run(spread, UG_EXPLAIN, totals, error);
}
