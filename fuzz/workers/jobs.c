/* Shares a machine out. */
#include "fuzz/workers/jobs.h"

#include "oracle/graph/outline.h"

#include <math.h>

static const double gibibyte = 0x1p30;

static double largest_example(const ug_capabilities *caps)
{
    double most = 0;
    for (int op = 0; op < ug_op_count(); op++) {
        const ug_outline *outline = caps->ops[op].listed ? ug_op_graph(op)->outline : NULL;
        for (int example = 1; outline && example <= outline->n_examples; example++) {
            ug_case c;
            ug_case_of_example(&c, op, example);
            const ug_plan *plan = ug_case_settle(&c, UG_UNREAD);
            most = plan ? fmax(most, ug_case_memory(&c, plan)) : most;
        }
    }
    return most;
}

int ug_jobs_that_fit(const ug_resources *resources, const ug_capabilities *caps, bool python,
                     double case_memory)
{
    enum { ON_AN_UNKNOWN_DEVICE = 4 };
    const double worker = (python ? 2 : 1) * gibibyte, on_device = 4 * gibibyte;
    double each = fmax(worker, case_memory > 0 ? case_memory : largest_example(caps));
    double jobs = fmin(resources->cores, resources->memory / 2 / each);
    if (resources->has_device)
        jobs = fmin(jobs, resources->device_memory > 0 ? resources->device_memory / on_device
                                                       : ON_AN_UNKNOWN_DEVICE);
    return (int)fmax(jobs, 1);
}

ug_set ug_ops_of_worker(ug_set ops, int worker, int jobs)
{
    int count = ug_set_count(&ops);
    if (!worker || jobs <= 3 || count <= 2)
        return ops;
    /* The ops lie on a circle, and so do the arcs of the other workers, which overlap by half. */
    int others = jobs - 1, around = count * others, place = 0;
    ug_set own = UG_NONE;
    UG_EACH_IN (op, ops) {
        int along = (place++ * others - (worker - 1) * count + around) % around;
        ug_set_put(&own, op, along < 2 * UG_MAX(count, others));
    }
    return own;
}

int ug_most_neglected(const ug_shared *shared, ug_set ops, ug_set own)
{
    const double over_own = 1.5, a_second = 1e9;
    double least = INFINITY;
    int chosen = UG_FIRST(ops);
    UG_EACH_IN (op, ops) {
        double spent = 0;
        for (int i = 0; i < shared->jobs; i++) {
            const ug_worker_slot *slot = &shared->slots[i];
            spent +=
                slot->schedule.by_op[op] + a_second * (slot->compiling && slot->current.op == op);
        }
        spent = UG_IN(own, op) ? spent : over_own * spent + a_second;
        chosen = spent < least ? op : chosen;
        least = fmin(least, spent);
    }
    return chosen;
}
