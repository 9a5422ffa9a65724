/* Tells a kernel that is slow, as one that loops over a batch in Python is, from one that hangs. */
#include "fuzz/findings/probe.h"

#include <math.h>

enum { LEAST_SIZE = 4, STEP = 4 };
static const double least_growth = 2.5; /* of its time, in a step */

/* The kernel's seconds at that size. NAN if it did not run, and INFINITY if it did not return. */
static double time_at(ug_prober *prober, const ug_case *c, int dim, int64_t size)
{
    const double *spent = &prober->pool->shared->slots[prober->slot].seconds[UG_ON_KERNELS];
    const double before = *spent;
    ug_case smaller;
    ug_case_copy(&smaller, c);
    smaller.sizes[dim] = size;
    prober->budget = 1;
    ug_answer answer = ug_probe(prober, &smaller);
    return answer == UG_FAILS ? INFINITY : answer == UG_PASSES ? *spent - before : NAN;
}

/* The size that takes a tenth of the time-out, if the case's own would take most of it. 0 if it
 * would not, and -1 if a smaller one hangs too. Two steps must agree, since one may be a stall. */
static int64_t find_limit(ug_prober *prober, const ug_case *c, int dim)
{
    const double timeout = prober->pool->shared->timeout;
    int steps = 0;
    int64_t size = c->sizes[dim];
    for (; size / STEP >= LEAST_SIZE; size /= STEP)
        steps++;
    if (steps && isinf(time_at(prober, c, dim, size))) /* a new worker's first call is slow */
        return -1;
    for (double last = NAN, grew = 0; steps > 0; steps--, size *= STEP) {
        double seconds = time_at(prober, c, dim, size), grows = seconds / last;
        if (isinf(seconds))
            return -1;
        double rate = fmin(grew, grows);
        if (grew >= least_growth && grows >= least_growth && seconds >= timeout / 64 &&
            seconds * pow(rate, steps) >= timeout / 2)
            return (int64_t)((double)size * pow(timeout / 10 / seconds, log(STEP) / log(rate)));
        last = seconds;
        grew = grows;
    }
    return 0;
}

bool ug_excuse_as_slow(const ug_prober *prober, const ug_case *c)
{
    const ug_graph *graph = ug_op_graph(c->op);
    ug_shared *shared = prober->pool->shared;
    ug_prober timer = *prober;
    timer.timeout = shared->timeout / 2;
    int64_t limit = 0;
    for (int dim = 0; dim < graph->n_dims && !limit && c->repeats == 1; dim++)
        if (ug_dim_is_chosen(&graph->dims[dim]) && (limit = find_limit(&timer, c, dim)) > 0)
            shared->slow_past[c->op][dim] = UG_MIN(limit, c->sizes[dim] - 1);
    return limit > 0;
}
