/* Measures saved runs for the rule in verdict/noise.h. If the right runs have the very same bits,
 * so must the one that is judged.
 *
 * Otherwise a tensor fails if its mean distance is more than 8 times the farthest right run's. It
 * also fails if one element is off by half its value, by more than the tensor's mean magnitude, and
 * by more than 8 times their worst. A NaN always fails. A tensor of under 16 elements gets at least
 * the checkpoint's median relative noise. If the band would pass an error of half a tensor's size,
 * the result is undecided. */
#include "ci/converge/checkpoints/compare.h"

#include "ci/converge/verdict/noise.h"

#include <stdlib.h>

static const char too_noisy[] = "right runs differ so much that zeros would pass too";

/* The first sees a small shift of everything, and the second one lost row among thousands. Under
 * Adam a few elements stray far more than the rest, which rules out a root mean square. */
typedef struct distance {
    double mean, largest;
} distance;

typedef struct survey {
    const ug_stored *expected, *got;
    double size;         /* the expected values' mean magnitude */
    distance off, noise; /* of `got`; of the farthest right run */
} survey;

/* A `candidate`'s element may be the next value in its dtype for nothing, and counts as the largest
 * only if it is off by half its value. */
static bool measure(survey *s, const ug_stored *other, bool candidate, distance *d, ug_error *error)
{
    ug_piece a, b;
    double size = 0, count = (double)UG_MAX(other->elements, 1);
    ug_distance all = {0}, gross = {0};
    for (int64_t first = 0; first < other->elements; first += UG_PIECE) {
        if (!ug_piece_read(&a, s->expected, first, error) ||
            !ug_piece_read(&b, other, first, error))
            return false;
        ug_piece_widen(&a, s->expected);
        ug_piece_widen(&b, other);
        for (size_t i = 0; i < a.count; i++) {
            double x = a.values[i], off = x == b.values[i] ? 0 : fabs(b.values[i] - x);
            if (candidate && off > 0)
                off = UG_MAX(off - ug_dtype_spacing(other->dtype, x), 0);
            size += isfinite(x) ? fabs(x) : 0;
            ug_distance_add(&all, off);
            if (!candidate || !(off < fabs(x) / 2))
                ug_distance_add(&gross, off);
        }
    }
    s->size = size / count;
    *d = (distance){all.sum / count, gross.largest};
    return true;
}

static const ug_stored *in_right_run(const ug_checkpoint *right, const ug_entry *entry,
                                     ug_error *error)
{
    const ug_stored *stored = ug_checkpoint_match(right, entry);
    if (stored && stored->dtype == entry->stored->dtype)
        return stored;
    ug_error_set(
        error, UG_BAD_INPUT,
        "%s cannot measure noise: it lacks tensor \"%.200s\" in the expected shape and dtype",
        right->path.text, entry->name);
    return NULL;
}

static bool take_survey(survey *s, const ug_entry *entry, const ug_checkpoint *right, int n_right,
                        ug_error *error)
{
    for (int i = 0; i < n_right; i++) {
        const ug_stored *other = in_right_run(&right[i], entry, error);
        distance d;
        if (!other || !measure(s, other, false, &d, error))
            return false;
        if (isinf(d.mean))
            return ug_fail(error, UG_BAD_INPUT,
                           "%s cannot measure noise: tensor \"%.200s\" has a NaN or an infinity, "
                           "there or in the expected run",
                           right[i].path.text, entry->name);
        s->noise = (distance){fmax(s->noise.mean, d.mean), fmax(s->noise.largest, d.largest)};
    }
    return measure(s, s->got, true, &s->off, error);
}

static int by_value(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

/* The median noise, relative to its size, of the tensors that have any; 0 if none has. */
static bool pool_noise(const survey *surveys, int count, double *pooled, ug_error *error)
{
    ug_auto_free double *ratios = ug_allocate((count + 1) * sizeof *ratios, error);
    if (!ratios)
        return false;
    int noisy = 0;
    for (const survey *s = surveys; s < surveys + count; s++)
        if (s->noise.mean > 0)
            ratios[noisy++] = s->noise.mean / s->size;
    qsort(ratios, noisy, sizeof *ratios, by_value);
    *pooled = ratios[noisy / 2];
    return true;
}

static double limit(const survey *s, double farthest)
{
    return ug_noise_limit(UG_NOISE_OF_SAVED_RUN, s->got->dtype, farthest, 0);
}

static bool is_sharp(const survey *s)
{
    return limit(s, s->noise.mean) < s->size / 2;
}

static void judge(ug_checks *checks, ug_check check, const survey *s)
{
    const distance allowed = {limit(s, s->noise.mean), fmax(limit(s, s->noise.largest), s->size)};
    const ug_fault fault = UG_FAULT(check, "value", s->got->name);
    if (isinf(s->off.mean))
        ug_check_fail(checks, UG_FAULT(check, "non_finite", s->got->name),
                      "it has a NaN or an infinity");
    else if (s->off.mean > allowed.mean)
        ug_check_fail(checks, fault,
                      "it is off by %.2g on average; right runs are off by %.2g, which allows %.2g",
                      s->off.mean, s->noise.mean, allowed.mean);
    else if (s->off.largest > allowed.largest)
        ug_check_fail(checks, fault,
                      "an element is off by %.2g; in right runs none is off by more than %.2g",
                      s->off.largest, s->noise.largest);
    else
        ug_check_count(checks, check, UG_EAGER,
                       s->off.mean > 0
                           ? fmax(s->off.mean / allowed.mean, s->off.largest / allowed.largest)
                           : 0,
                       is_sharp(s));
}

/* A user has asked about every tensor. A training is asked whether it resumes or shards as a whole,
 * and some of its tensors are only noise, as a key's bias is; but none may pass far astray. */
static void pass_over(ug_checks *checks, ug_check check, const survey *s)
{
    if (check == UG_CHECK_VALUES || (2 * s->off.mean >= s->size && 4 * s->noise.mean < s->size))
        ug_check_doubt(checks, check, s->got->name, too_noisy);
    else
        ug_check_note(checks, "too noisy to add evidence", s->got->name);
}

static bool judge_all(ug_checks *checks, ug_check check, survey *surveys, int count,
                      ug_error *error)
{
    double pooled;
    if (!pool_noise(surveys, count, &pooled, error))
        return false;
    int noisy = 0, sharp = 0;
    for (survey *s = surveys; s < surveys + count; s++) {
        if (s->got->elements < UG_FEWEST_ELEMENTS && s->noise.mean > 0)
            s->noise.mean = fmax(s->noise.mean, pooled * s->size);
        noisy += s->noise.mean > 0;
        sharp += s->noise.mean > 0 && is_sharp(s);
    }
    if (pooled > 0 && 2 * sharp <= noisy)
        ug_check_doubt(checks, check, NULL, too_noisy);
    for (const survey *s = surveys; s < surveys + count; s++) {
        if (s->noise.mean > 0 && !is_sharp(s))
            pass_over(checks, check, s);
        if (pooled > 0 || isinf(s->off.mean))
            judge(checks, check, s);
        else if (!ug_compare_values(checks, check, s->expected, s->got, error))
            return false;
    }
    return true;
}

bool ug_compare_runs(ug_checks *checks, ug_check check, const ug_checkpoint *expected,
                     const ug_checkpoint *got, const ug_checkpoint *right, int n_right,
                     ug_error *error)
{
    ug_auto_free survey *surveys =
        ug_allocate((expected->entries.count + 1) * sizeof *surveys, error);
    if (!surveys)
        return false;
    bool ok = true;
    int count = 0;
    UG_EACH_ENTRY (entry, expected) {
        const ug_stored *found = ug_checkpoint_match(got, entry);
        if (!ok || !found)
            continue;
        if (ug_dtype_is_trained(entry->stored->dtype) && ug_dtype_is_trained(found->dtype)) {
            surveys[count] = (survey){.expected = entry->stored, .got = found};
            ok = take_survey(&surveys[count++], entry, right, n_right, error);
        } else {
            ok = ug_compare_values(checks, check, entry->stored, found, error);
        }
    }
    return ok && judge_all(checks, check, surveys, count, error);
}
