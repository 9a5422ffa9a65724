/* Changes of tier, status and level, and shifts of a figure beyond the series' own noise.
 *
 * The figures are the score, which is the geometric mean of `mean_score` over the outputs in the
 * result's tier, the drift ratio and the loosest tolerance. The noise is taken from the last n
 * results, with n from 4 to 12. A figure has shifted when it is more than 4 + 24/n deviations from
 * the median of the last three, and by a factor of at least 1.25; for a score 1.5, and for a
 * tolerance its `noise`. A shift is "seen once" until the next result confirms it or takes it back.
 */
#include "dashboard/store/changes.h"

#include "base/macros.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { FEWEST_POINTS = 4, POINTS_IN_LEVEL = 3 };

/* A series whose bits repeat has no noise, and a smaller factor than these is not worth a look.
 * A score also moves when a change of code sends the fuzzer to other cases. */
static const double least_shifts[UG_MEASURES] = {1.5, 1.25, 1.25};

const char *const ug_state_names[UG_STATES] = {"skipped", "undecided", "fused", "eager",
                                               "error",   "lossy",     "wrong"};

ug_state ug_state_named(const char *name)
{
    ug_state state = 0;
    while (state < UG_STATES && strcmp(name, ug_state_names[state]) != 0)
        state++;
    return state;
}

bool ug_state_is_tier(ug_state state)
{
    return state >= UG_STATE_FUSED && state < UG_STATES && state != UG_STATE_ERROR;
}

static int by_value(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static double median(double *values, int count)
{
    qsort(values, count, sizeof *values, by_value);
    return (values[(count - 1) / 2] + values[count / 2]) / 2;
}

static bool is_comparable(const ug_point *a, const ug_point *b, ug_measure m)
{
    return a->state == b->state && a->basis == b->basis && a->figures[m] > 0 && b->figures[m] > 0;
}

/* On logarithms. The noise comes from the median step between neighbours, which earlier shifts
 * hardly move: for normal noise that step is 0.954 deviations. Few points give it poorly, so they
 * need a wider margin. */
static bool find_shift(const ug_point *points, int count, int at, ug_measure m, ug_change *change)
{
    double past[UG_POINTS_BEFORE], steps[UG_POINTS_BEFORE]; /* nearest first */
    int n = 0;
    for (; n < UG_MIN(at, UG_POINTS_BEFORE); n++) {
        if (!is_comparable(&points[at], &points[at - n - 1], m))
            break;
        past[n] = log(points[at - n - 1].figures[m]);
        if (n)
            steps[n - 1] = fabs(past[n] - past[n - 1]);
    }
    if (n < FEWEST_POINTS)
        return false;
    double margin = (4 + 24.0 / n) * median(steps, n - 1) / 0.954;
    margin = fmax(margin, log(fmax(least_shifts[m], m == UG_BY_TOLERANCE ? points[at].noise : 1)));
    double now = log(points[at].figures[m]), previous = past[0];
    double level = median(past, POINTS_IN_LEVEL), sign = now > level ? 1 : -1;
    if (sign * (now - level) <= margin || sign * (now - previous) <= margin / 2)
        return false;
    bool followed = at + 1 < count && is_comparable(&points[at], &points[at + 1], m);
    if (followed && sign * (log(points[at + 1].figures[m]) - level) <= 0.75 * margin)
        return false;
    static const char *const names[UG_MEASURES] = {"score", "drift", "tolerance"};
    *change = (ug_change){.what = names[m],
                          .worse = sign > 0,
                          .confirmed = followed,
                          .before = exp(level),
                          .after = points[at].figures[m]};
    return true;
}

/* Not being judged is worse than passing, and no better than failing. */
static bool is_worse(ug_state before, ug_state after)
{
    if (before >= UG_STATE_FUSED && after >= UG_STATE_FUSED)
        return after > before || after == UG_STATE_ERROR;
    return after != UG_STATE_FUSED && after != UG_STATE_EAGER;
}

bool ug_change_at(const ug_point *points, int count, int at, ug_change *change)
{
    if (at == 0)
        return false;
    const ug_point *before = &points[at - 1], *after = &points[at];
    if (before->state != after->state) {
        bool tiers = ug_state_is_tier(before->state) && ug_state_is_tier(after->state);
        *change = (ug_change){.what = tiers ? "tier" : "status",
                              .of_state = true,
                              .worse = is_worse(before->state, after->state),
                              .confirmed = true};
        return true;
    }
    if (before->level > 0 && after->level > 0 && before->level != after->level) {
        *change = (ug_change){.what = "level",
                              .worse = after->level > before->level,
                              .confirmed = true,
                              .before = before->level,
                              .after = after->level};
        return true;
    }
    /* A wrong kernel's figures are whatever its bug makes them. */
    for (ug_measure m = 0; after->state != UG_STATE_WRONG && m < UG_MEASURES; m++)
        if (find_shift(points, count, at, m, change))
            return true;
    return false;
}
