/* Runs samples until each result has passed or failed. Small results share their runs.
 *
 * The worst case of a matrix product over k terms is about sqrt(k) times its real error, and that
 * compounds. So a result that is inside a tier's bound is sampled too if that bound is blind or
 * coarse; verdict.c has the thresholds, and the sizes past which nothing is sampled. An op with no
 * product is never sampled: its bound is blind only where terms cancel, and right kernels really
 * are that far off there. Nor are results of codes.
 *
 * - Samples take the two formulas of ug_either() in turn, in both passes.
 * - In some, a sum that cancels to within its noise is exactly 0, as a kernel's often is.
 * - In some, a sum of the backward pass ignores the noise of its terms. A derived gradient cancels
 *   errors that the usual formula keeps, as a layer norm's does on a constant row.
 * - They decide nothing if zeros would pass them too, or if the result depends on how a tie of
 *   floats is broken. The bound's verdict then stands. */
#include "oracle/budget/sampling.h"

#include "oracle/budget/graph_noise.h"
#include "oracle/graph/shaken.h"

#include <stdlib.h>

enum { GOT, EXACT, FURTHEST, SAMPLE, PLANES };

typedef struct track {
    ug_spread spread;
    int64_t count;
    ug_dtype dtype;
    double *planes[PLANES];
    bool abstains;
    bool is_plainly_eager; /* its errors are those of several roundings to 16 bits */
} track;

typedef struct sampling {
    ug_shaker *shaker;
    ug_spread_backend *backend;
    const ug_problem *problem;
    ug_problem shaken;
    const ug_sample *sample; /* that the noises are of; or null */
    ug_noise *noises;
    track *tracks; /* by result, as is `to` */
    ug_tensor *to;
    ug_error *error;
} sampling;

static bool begin(sampling *s, ug_shaker *shaker, const ug_problem *problem, ug_error *error)
{
    int ports = ug_graph_ports(problem->plan->graph);
    *s = (sampling){.shaker = shaker, .problem = problem, .shaken = *problem, .error = error};
    if (!(s->shaken.plan = ug_plan_shaken(problem->plan, false, error)) ||
        !(s->backend = shaker->backend(shaker, error)))
        return false;
    s->noises = malloc((s->shaken.plan->n_shakes + 1) * sizeof *s->noises);
    s->tracks = calloc(ports, sizeof *s->tracks);
    s->to = calloc(ports, sizeof *s->to);
    return (s->noises && s->tracks && s->to) || ug_fail_memory(error);
}

static void end(const sampling *s)
{
    free(s->noises);
    free(s->tracks);
    free(s->to);
}

static ug_tensor plane_of(const sampling *s, int r, int plane)
{
    const ug_port *port = &s->problem->plan->graph->results[r];
    ug_tensor tensor = ug_port_tensor(port, s->problem->sizes, UG_FP64);
    tensor.dtype = UG_FP64;
    tensor.data = s->tracks[r].planes[plane];
    return tensor;
}

static bool add_track(const sampling *s, int r, int64_t count, ug_dtype dtype)
{
    double *memory = s->shaker->allocate(s->shaker, PLANES * count, s->error);
    s->tracks[r] = (track){.count = count, .dtype = dtype};
    for (int plane = 0; memory && plane < PLANES; plane++)
        s->tracks[r].planes[plane] = memory + plane * count;
    return memory != NULL;
}

static void drop_track(const sampling *s, int r)
{
    s->shaker->release(s->shaker, s->tracks[r].planes[0]);
    s->tracks[r] = (track){0};
}

static bool run(const sampling *s, ug_set results, int plane)
{
    UG_EACH_IN (r, results)
        s->to[r] = plane_of(s, r, plane);
    bool ok = s->shaker->run(s->shaker, &s->shaken, s->sample, s->noises, results, s->to, s->error);
    UG_EACH_IN (r, results)
        s->to[r].data = NULL;
    return ok;
}

/* Compares one plane with the exact values, to within a rounding. */
static bool start(const sampling *s, const track *t, ug_spread *spread, int plane, ug_dtype dtype)
{
    return ug_spread_start(spread, s->backend, dtype, false, t->planes[plane], t->planes[EXACT],
                           t->planes[FURTHEST], t->count, s->error);
}

/* Takes out of `open` the results that a tie of floats decides. */
static bool leave_out_tied(const sampling *s, ug_set *open)
{
    for (int sign = -1; sign <= 1 && UG_ANY_IN(*open); sign += 2) {
        if (!ug_noises_of_ties(s->shaken.plan, sign, s->noises))
            return true;
        if (!run(s, *open, SAMPLE))
            return false;
        UG_EACH_IN (r, *open) {
            ug_spread parted;
            if (!start(s, &s->tracks[r], &parted, SAMPLE, UG_FP32))
                return false;
            s->tracks[r].abstains = parted.standing.state != UG_SPREAD_PASSED;
            ug_set_put(open, r, !s->tracks[r].abstains);
        }
    }
    return true;
}

/* A twinned plan takes twice the work, and kernels of its own, so it waits until a failure is near.
 * Only a result that is plainly `eager` fails `fused` without a good many such samples. */
enum { FIRST_TWINNED = 2, LEAST_TO_FAIL = 24 };

static bool needs_twin(const track *t, ug_tier tier)
{
    return tier > UG_FUSED || !t->is_plainly_eager;
}

static bool run_sample(const sampling *s, const ug_sample *sample, ug_set results)
{
    sampling own = *s;
    own.sample = sample;
    bool twinned = false;
    UG_EACH_IN (r, results)
        twinned |= needs_twin(&s->tracks[r], sample->tier);
    twinned &= sample->index >= FIRST_TWINNED && sample->index % 2 == 0;
    if (!(own.shaken.plan = ug_plan_shaken(s->problem->plan, twinned, s->error)))
        return false;
    ug_noises_of_sample(s->problem, own.shaken.plan, sample, s->noises);
    return run(&own, results, SAMPLE);
}

/* Budgets only grow, so a result that is blind stays so. */
static bool observe(const sampling *s, const ug_sample *sample, ug_set *open)
{
    if (!run_sample(s, sample, *open))
        return false;
    UG_EACH_IN (r, *open) {
        track *t = &s->tracks[r];
        if (!ug_spread_observe(&t->spread, sample, t->planes[SAMPLE], s->error))
            return false;
        t->abstains = !t->spread.standing.evidence;
        ug_spread_state state = t->spread.standing.state;
        bool too_soon =
            sample->tier == UG_FUSED && !t->is_plainly_eager && sample->index + 1 < LEAST_TO_FAIL;
        ug_set_put(open, r,
                   !t->abstains &&
                       (too_soon ? state != UG_SPREAD_PASSED : state == UG_SPREAD_OPEN));
    }
    return true;
}

/* The tracks have what the kernel gave. */
static bool settle(const sampling *s, ug_tier tier, ug_set open)
{
    ug_noises_clear(s->shaken.plan, s->noises);
    if (!run(s, open, EXACT))
        return false;
    UG_EACH_IN (r, open) {
        track *t = &s->tracks[r];
        if (!start(s, t, &t->spread, GOT, t->dtype))
            return false;
        t->abstains = !t->spread.standing.evidence;
        t->is_plainly_eager = t->spread.standing.rounded_often && ug_dtypes[t->dtype].bytes == 2;
        ug_set_put(&open, r, !t->abstains && t->spread.standing.state != UG_SPREAD_PASSED);
    }
    if (!leave_out_tied(s, &open))
        return false;
    UG_EACH_IN (r, open) {
        ug_spread *spread = &s->tracks[r].spread;
        bool is_gradient = r >= s->problem->plan->graph->n_outputs;
        ug_spread_open(spread, tier, is_gradient ? spread->standing.size : 0);
    }
    /* As the bound does, samples allow for sums of equal terms whatever the inputs are. */
    ug_pace pace = s->problem->hasty ? UG_HASTY : UG_PATIENT;
    for (ug_sample sample = {.tier = tier, .repeats = true, .pace = pace}; UG_ANY_IN(open);
         sample.index++)
        if (!observe(s, &sample, &open))
            return false;
    return true;
}

static bool sample_together(const sampling *s, ug_tier tier, const ug_tensor *got, ug_set results,
                            ug_sampled *sampled)
{
    bool ok = true;
    UG_EACH_IN (r, results) {
        ok = ok && add_track(s, r, ug_tensor_elements(&got[r]), got[r].dtype);
        ug_tensor wide = plane_of(s, r, GOT);
        ok = ok && s->shaker->widen(s->shaker, &wide, &got[r], s->error);
    }
    ok = ok && settle(s, tier, results);
    UG_EACH_IN (r, results) {
        const ug_spread *spread = &s->tracks[r].spread;
        const ug_allowance *a = &spread->pass.allowance;
        if (ok && !s->tracks[r].abstains)
            sampled[r] = (ug_sampled){true, spread->standing,
                                      fmin(spread->standing.resolution, a->share + a->roundoff)};
        drop_track(s, r);
    }
    return ok;
}

bool ug_sample_results(ug_shaker *shaker, const ug_problem *problem, ug_tier tier,
                       const ug_tensor *got, ug_set results, ug_sampled *sampled, ug_error *error)
{
    const int64_t most_together = 1 << 25;
    sampling s;
    bool ok = begin(&s, shaker, problem, error);
    while (ok && UG_ANY_IN(results)) {
        ug_set together = UG_NONE;
        int64_t elements = 0;
        UG_EACH_IN (r, results) {
            int64_t count = ug_tensor_elements(&got[r]);
            if (elements && elements + count > most_together)
                continue;
            sampled[r].decides = false;
            ug_set_put(&results, r, false);
            ug_set_put(&together, r, count <= shaker->most_elements);
            elements += count;
        }
        ok = !UG_ANY_IN(together) || sample_together(&s, tier, got, together, sampled);
    }
    end(&s);
    return ok;
}

/* `budgets` and `scores` are those of the gross error. */
static ug_whole_budgets narrow(ug_expectation *e, const track *t, const double *budgets,
                               const double *scores)
{
    const ug_spread_standing *standing = &t->spread.standing;
    double errors = 0, room = 0;
    for (int64_t i = 0; i < e->count; i++)
        errors += ug_finite_or_zero(scores[i]);
    double mean = errors / (double)e->count / standing->bulk;
    for (int64_t i = 0; i < e->count; i++) {
        bool unsteady = signbit(t->planes[FURTHEST][i]) != 0;
        if (!unsteady || t->planes[FURTHEST][i] != 0)
            e->allowed[i] = fmin(e->allowed[i], budgets[i]);
        e->excused[i] = e->excused[i] != 0 && unsteady;
        room += fmin(1, mean * budgets[i] / e->allowed[i]);
    }
    return (ug_whole_budgets){room / (double)e->count, standing->slope > 0
                                                           ? fabs(standing->scale) / standing->slope
                                                           : INFINITY};
}

static bool expect(const sampling *s, ug_tier tier, int result, ug_expectation *e,
                   ug_whole_budgets *whole)
{
    const double grossly = 65;
    track *t = &s->tracks[result];
    double size = 1, *budgets = s->shaker->allocate(s->shaker, 2 * e->count, s->error);
    for (int64_t i = 0; i < e->count; i++)
        size += ug_finite_or_zero(fabs(e->exact[i])) / (double)e->count;
    for (int64_t i = 0; i < e->count; i++)
        t->planes[GOT][i] = e->exact[i] == 0 ? size : grossly * e->exact[i];
    bool ok = budgets && settle(s, tier, ug_set_of(result));
    if (ok && !t->abstains && t->spread.standing.samples &&
        (ok = ug_spread_explain(&t->spread, budgets, budgets + e->count, s->error)))
        *whole = narrow(e, t, budgets, budgets + e->count);
    s->shaker->release(s->shaker, budgets);
    return ok;
}

bool ug_sample_expectation(ug_shaker *shaker, const ug_problem *problem, ug_tier tier, int result,
                           ug_dtype dtype, ug_expectation *expectation, ug_whole_budgets *whole,
                           ug_error *error)
{
    sampling s;
    bool ok = begin(&s, shaker, problem, error);
    if (ok && expectation->count <= shaker->most_elements) {
        ok = add_track(&s, result, expectation->count, dtype) &&
             expect(&s, tier, result, expectation, whole);
        drop_track(&s, result);
    }
    end(&s);
    return ok;
}
