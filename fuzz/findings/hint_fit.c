/* Each hint is the cut through one quantity that parts the cases best. It must part them far better
 * than chance would, and the hints together must keep most of the failures. */
#include "fuzz/findings/hint_fit.h"

#include <math.h>
#include <stdlib.h>

enum { LEAST_CASES = 4 }; /* passing ones that a hint must leave out, and failing ones that stay */
static const double least_gain = 0.003, least_share_of_failures = 0.5, worth_of_all_failures = 0.05;
/* Chance reaches it once in 30,000 tries, and a hint is the best of some hundreds. */
static const double least_evidence = 8;

/* Observations, and the share of all cases that they stand for. */
typedef struct counts {
    int passes, failures;
    double passing, failing;
} counts;

static counts count_one(const ug_weighted_cases *sample, int i)
{
    return sample->seen.items[i]->fails ? (counts){.failures = 1, .failing = sample->shares[i]}
                                        : (counts){.passes = 1, .passing = sample->shares[i]};
}

static counts plus(counts a, counts b, int times)
{
    return (counts){a.passes + times * b.passes, a.failures + times * b.failures,
                    a.passing + times * b.passing, a.failing + times * b.failing};
}

/* Of those outcomes, at their own rate of failure. */
static double log_likelihood(counts n)
{
    double total = n.passes + n.failures;
    return (n.passes ? n.passes * log(n.passes / total) : 0) +
           (n.failures ? n.failures * log(n.failures / total) : 0);
}

/* The search for one hint, beside some others. */
typedef struct chooser {
    const ug_weighted_cases *sample;
    const ug_graph *graph;
    counts all, within; /* the others */
    int cases[UG_MAX_OBSERVATIONS], n_cases;
    ug_hint best;
    double most; /* worth */
} chooser;

/* The mean of the share that fail among the cases kept, and of the share of all others that pass;
 * and a little for each failure kept, which leaves later hints some to spare. */
static double worth_of(const chooser *ch, counts kept)
{
    double inside = kept.passing + kept.failing, cases = kept.passes + kept.failures;
    double failing = kept.failing / inside * cases / (cases + 1); /* the next may pass */
    double passing =
        inside > 1 - 1e-9 ? failing : 1 - (ch->all.failing - kept.failing) / (1 - inside);
    return (failing + passing) / 2 + worth_of_all_failures * kept.failing / ch->all.failing;
}

/* A cut that keeps those cases, between those two values of the hint's quantity. */
static void consider(chooser *ch, ug_hint hint, counts kept, float in, float out)
{
    counts left_out = plus(ch->within, kept, -1);
    if (left_out.passes < LEAST_CASES || kept.failures < LEAST_CASES ||
        kept.failing < least_share_of_failures * ch->all.failing)
        return;
    double worth = worth_of(ch, kept);
    if (worth <= ch->most ||
        log_likelihood(kept) + log_likelihood(left_out) - log_likelihood(ch->within) <
            least_evidence ||
        !ug_hint_part(&hint, ch->graph, in, out))
        return;
    worth -= least_gain * ug_hint_intricacy(&hint, ch->graph);
    if (worth > ch->most) {
        ch->best = hint;
        ch->most = worth;
    }
}

/* The cases that have one value of a quantity. */
typedef struct level {
    float value;
    counts n;
} level;

static int by_value(const void *a, const void *b)
{
    float first = ((const level *)a)->value, second = ((const level *)b)->value;
    return (first > second) - (first < second);
}

/* Tries each comparison and value. */
static void consider_quantity(chooser *ch, ug_hint hint)
{
    static level levels[UG_MAX_OBSERVATIONS];
    bool makes_sense = false;
    for (hint.is = 0; hint.is < UG_COMPARISONS; hint.is++)
        makes_sense |= ug_hint_makes_sense(&hint, ch->graph);
    int read = 0, count = 0;
    counts exempt = ch->within;
    for (int i = 0; makes_sense && i < ch->n_cases; i++) {
        const ug_observation *each = ch->sample->seen.items[ch->cases[i]];
        if (!hint.in_16_bits || each->c.dtype != UG_FP32)
            levels[read++] = (level){ug_hint_read(&hint, &each->c, &each->measures),
                                     count_one(ch->sample, ch->cases[i])};
    }
    qsort(levels, read, sizeof *levels, by_value);
    for (int i = 0; i < read; i++) {
        exempt = plus(exempt, levels[i].n, -1);
        if (count && levels[count - 1].value == levels[i].value)
            levels[count - 1].n = plus(levels[count - 1].n, levels[i].n, 1);
        else
            levels[count++] = levels[i];
    }
    for (hint.is = 0; hint.is < UG_COMPARISONS; hint.is++) {
        counts below = {0};
        for (int i = 0; i < count && ug_hint_makes_sense(&hint, ch->graph); i++) {
            float value = levels[i].value;
            if (hint.is == UG_AT_LEAST && i)
                consider(ch, hint, plus(ch->within, below, -1), value, levels[i - 1].value);
            else if (hint.is == UG_AT_MOST && i)
                consider(ch, hint, plus(exempt, below, 1), levels[i - 1].value, value);
            else if (hint.is == UG_IS)
                consider(ch, hint, plus(exempt, levels[i].n, 1), value, NAN);
            else if (hint.is == UG_IS_NOT)
                consider(ch, hint, plus(ch->within, levels[i].n, -1), NAN, value);
            below = plus(below, levels[i].n, 1);
        }
    }
}

/* The hint that adds most to the others. False if none adds enough. */
static bool choose(const ug_weighted_cases *sample, ug_set idle, const ug_hints *others,
                   ug_hint *hint)
{
    chooser ch = {sample, ug_op_graph(sample->seen.items[0]->c.op), .best.quantity = -1};
    for (int i = 0; i < sample->seen.count; i++) {
        const ug_observation *each = sample->seen.items[i];
        ch.all = plus(ch.all, count_one(sample, i), 1);
        if (ug_hints_hold(others, &each->c, &each->measures)) {
            ch.within = plus(ch.within, count_one(sample, i), 1);
            ch.cases[ch.n_cases++] = i;
        }
    }
    if (ch.within.failures < LEAST_CASES || ch.within.passes < LEAST_CASES)
        return false;
    ch.most = worth_of(&ch, ch.within) + least_gain;
    for (int quantity = 0; quantity < ug_quantities(ch.graph); quantity++) {
        ug_hint tried = {.quantity = quantity};
        if (UG_MEET(idle, ug_hint_tensors(&tried, ch.graph)))
            continue;
        consider_quantity(&ch, tried);
        tried.in_16_bits = true;
        consider_quantity(&ch, tried);
    }
    *hint = ch.best;
    return ch.best.quantity >= 0;
}

/* An early hint also did the work of later ones, so it may now be too narrow, or needless. */
static void choose_again(const ug_weighted_cases *sample, ug_set idle, ug_hints *hints)
{
    for (int i = 0; i < hints->count - 1;) {
        ug_hints others = {0};
        for (int j = 0; j < hints->count; j++)
            if (j != i)
                others.items[others.count++] = hints->items[j];
        if (choose(sample, idle, &others, &hints->items[i]))
            i++;
        else
            *hints = others;
    }
}

ug_hints ug_fit_hints(const ug_weighted_cases *sample, ug_set idle)
{
    ug_hints hints = {0};
    for (int turn = 0; turn <= UG_MAX_HINTS && hints.count < UG_MAX_HINTS &&
                       choose(sample, idle, &hints, &hints.items[hints.count]);
         turn++) {
        hints.count++;
        choose_again(sample, idle, &hints);
    }
    return hints;
}
