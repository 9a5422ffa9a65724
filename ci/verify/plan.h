/* The cases that a solution meets. They depend only on the problem and the seed, so all of a
 * problem's solutions share their references and samples. */
#ifndef UG_CI_VERIFY_PLAN_H
#define UG_CI_VERIFY_PLAN_H

#include "base/json.h"

enum { UG_MOST_PROBLEM_DIMS = 32 };

typedef struct ug_problem_dim {
    char name[128];
    int64_t size;
    bool builds; /* the model's constructor gets it */
} ug_problem_dim;

typedef struct ug_verify_plan {
    uint64_t seed;
    int examples; /* a definition's workloads; otherwise 1 */
    int base;     /* the one that other cases are made from */
    double elements;
    bool has_constants; /* parameters that start as all 0 or 1 */
    int n_dims;
    ug_problem_dim dims[UG_MOST_PROBLEM_DIMS];
} ug_verify_plan;

/* These are reported apart. */
typedef enum ug_case_group {
    UG_AS_GIVEN,
    UG_OTHER_VALUES,
    UG_OTHER_SIZES,
    UG_CASE_GROUPS
} ug_case_group;

typedef struct ug_planned_case {
    ug_case_group group;
    int example, draw;
    const char *values; /* a recipe of python/ulpgate/verifier/values.py, or "own" */
    bool trained;       /* parameters that start as all 0 or 1 are moved */
    bool repeats;       /* it is called many times, and the last call is judged */
    bool gives_way;     /* to the next attempt, even if no sizes would make a case of it */
    bool optional;      /* its values are outside the problem's domain: any exception declines it */
    int64_t sizes[UG_MOST_PROBLEM_DIMS];
} ug_planned_case;

/* From the judge's description of a problem. */
ug_verify_plan ug_verify_plan_of(const json_t *description, uint64_t seed);

/* The steps that every solution takes, the examples first. There is no last step. */
int ug_verify_usual_steps(const ug_verify_plan *plan);

/* A step has several attempts, each closer to the example, for when the reference or the solution
 * refuses one. False after the last. */
bool ug_verify_plan_case(const ug_verify_plan *plan, int step, int attempt, ug_planned_case *c);

/* With only the sizes that differ from the example's. */
json_t *ug_planned_case_to_json(const ug_verify_plan *plan, const ug_planned_case *c);

#endif
