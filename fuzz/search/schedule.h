/* Shares a worker's time out between ops, and between small and large cases.
 *
 * A large case costs as much as thousands of small ones, and both find bugs that the other cannot.
 * Cases are classed by cost, in steps of four, and each larger class may use a fixed share of what
 * the smallest has used. So a run starts fast, and reaches larger cases the longer it goes.
 *
 * Where new shapes compile new kernels, those that are compiled already get two seconds for every
 * three of compiling: see revisit.h. */
#ifndef UG_FUZZ_SEARCH_SCHEDULE_H
#define UG_FUZZ_SEARCH_SCHEDULE_H

#include "oracle/graph/op.h"

enum { UG_COST_CLASSES = 16, UG_ROW_OCTAVES = 32 };

/* In nanoseconds. Starts as {0} but for `least_cost` and `surplus`. */
typedef struct ug_schedule {
    double least_cost;
    double by_class[UG_COST_CLASSES], by_op[UG_MAX_OPS];
    /* Of an op with many tensors or a reference: how many usual cases its smallest is worth, beyond
     * one. Its cases are classed by a share of their cost, or they could never grow. */
    float surplus[UG_MAX_OPS];
    double revisiting, compiling, running_of[UG_MAX_OPS];
    float quickest[UG_MAX_OPS][UG_ROW_OCTAVES]; /* measured, by the number of rows; or 0 */
    /* For each unit of a size, in the last two cases that were long along it; 0 unless slow. */
    float along[UG_MAX_OPS][UG_MAX_DIMS][2];
} ug_schedule;

/* A kernel that loops over rows in Python costs far more than its target can have declared. So a
 * timed run measures, and expects no less of a case than fewer rows have taken, in proportion. */
void ug_schedule_measure(ug_schedule *schedule, int op, double rows, double spent);
double ug_schedule_expects(const ug_schedule *schedule, int op, double rows, double cost);
/* It may loop over only one of the rows' axes. That shows in cases that are long along no other,
 * when two in a row take far longer than their cost. */
void ug_schedule_measure_along(ug_schedule *schedule, int op, int dim, int64_t size, double cost,
                               double spent);
double ug_schedule_expects_along(const ug_schedule *schedule, int op, int dim, int64_t size);

bool ug_schedule_affords(const ug_schedule *schedule, int op, double cost);
/* Among those ops, one is due if its `by_op` is no more than this. */
double ug_schedule_share(const ug_schedule *schedule, ug_set ops);
/* `cost` was expected and `spent` is charged: the same, unless the run may read clocks. */
void ug_schedule_charge(ug_schedule *schedule, int op, double cost, double spent);
/* A worker that has few variants visits them often, which must not cost their ops new ones. */
void ug_schedule_charge_revisit(ug_schedule *schedule, int op, double cost, double spent);
void ug_schedule_charge_compiling(ug_schedule *schedule, int op, double spent);
bool ug_schedule_affords_compiling(const ug_schedule *schedule);

#endif
