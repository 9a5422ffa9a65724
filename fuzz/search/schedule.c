/* The scheduler. */
#include "fuzz/search/schedule.h"

#include <math.h>

static const double dearest_case = 4e9, share_of_smallest = 0.5, leeway = 1.25;
static const double compiling_over_revisiting = 1.5, first_compiles = 3e9;
static const double longest_compile = 1.5e9; /* a slower variant needs no more cases than another */

static int class_of(const ug_schedule *schedule, double cost)
{
    int class = ilogb(fmax(cost / schedule->least_cost, 1)) / 2;
    return UG_MIN(class, UG_COST_CLASSES - 1);
}

static int octave_of(double rows)
{
    return UG_MIN(ilogb(fmax(rows, 1)), UG_ROW_OCTAVES - 1);
}

void ug_schedule_measure(ug_schedule *schedule, int op, double rows, double spent)
{
    float *quickest = &schedule->quickest[op][octave_of(rows)];
    *quickest = *quickest > 0 ? fminf(*quickest, (float)spent) : (float)spent;
}

/* Infinite in a run that does not measure. */
static double overhead_of(const ug_schedule *schedule, int op)
{
    const float *quickest = schedule->quickest[op];
    double overhead = INFINITY;
    for (int octave = 0; octave < UG_ROW_OCTAVES; octave++)
        overhead = quickest[octave] > 0 ? fmin(overhead, quickest[octave]) : overhead;
    return overhead;
}

void ug_schedule_measure_along(ug_schedule *schedule, int op, int dim, int64_t size, double cost,
                               double spent)
{
    const double beyond_noise = 0.1e9, times_over = 8;
    bool is_slow = spent > fmax(beyond_noise, times_over * fmax(cost, overhead_of(schedule, op)));
    float *last = schedule->along[op][dim];
    last[1] = last[0];
    last[0] = is_slow ? (float)(spent / (double)size) : 0;
}

double ug_schedule_expects_along(const ug_schedule *schedule, int op, int dim, int64_t size)
{
    const float *last = schedule->along[op][dim];
    return (double)size * fminf(last[0], last[1]);
}

double ug_schedule_expects(const ug_schedule *schedule, int op, double rows, double cost)
{
    const float *quickest = schedule->quickest[op];
    double overhead = overhead_of(schedule, op), per_row = INFINITY;
    /* Below 16 rows, the noise of the overhead would pass for their cost. */
    for (int octave = 4; octave < UG_ROW_OCTAVES; octave++)
        if (quickest[octave] > 0)
            per_row = fmin(per_row, ldexp(quickest[octave] - overhead / 2, -octave));
    /* But rows cost no more than a whole case with few did, whatever made a large one slow. */
    for (int octave = 0; octave < 4 && !isinf(per_row); octave++)
        if (quickest[octave] > 0)
            per_row = fmin(per_row, ldexp(quickest[octave], -octave));
    return isinf(per_row) ? cost : fmax(cost, rows * per_row);
}

bool ug_schedule_affords(const ug_schedule *schedule, int op, double cost)
{
    double part = cost / (1 + schedule->surplus[op]);
    int class = class_of(schedule, part);
    return class == 0 || (cost <= dearest_case && schedule->by_class[class] + part <=
                                                      share_of_smallest * schedule->by_class[0]);
}

double ug_schedule_share(const ug_schedule *schedule, ug_set ops)
{
    double least = INFINITY;
    UG_EACH_IN (op, ops)
        least = UG_MIN(least, schedule->by_op[op]);
    return leeway * least + 4 * schedule->least_cost;
}

static void charge_running(ug_schedule *schedule, int op, double cost, double spent)
{
    double weight = 1 + schedule->surplus[op];
    schedule->by_class[class_of(schedule, cost / weight)] += spent / weight;
    schedule->running_of[op] += spent;
}

void ug_schedule_charge(ug_schedule *schedule, int op, double cost, double spent)
{
    charge_running(schedule, op, cost, spent);
    /* One large case must not cost an op all of its small ones for the rest of the run. But it may
     * cost as much as another op's variant. */
    double usual = fmax(16 * schedule->least_cost, fmin(schedule->compiling, longest_compile));
    schedule->by_op[op] += fmin(spent, schedule->by_op[op] / 4 + usual);
}

void ug_schedule_charge_revisit(ug_schedule *schedule, int op, double cost, double spent)
{
    charge_running(schedule, op, cost, spent);
    schedule->revisiting += spent;
}

void ug_schedule_charge_compiling(ug_schedule *schedule, int op, double spent)
{
    schedule->by_op[op] += spent;
    schedule->compiling += fmin(spent, longest_compile);
}

bool ug_schedule_affords_compiling(const ug_schedule *schedule)
{
    return schedule->compiling <= compiling_over_revisiting * schedule->revisiting + first_compiles;
}
