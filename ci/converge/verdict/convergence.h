/* What `converge` was asked for. Each kind of run is given only its own models. It adds results and
 * findings to the report and its keys to the report's environment, and fails only if it could not
 * begin. */
#ifndef UG_CI_CONVERGE_VERDICT_CONVERGENCE_H
#define UG_CI_CONVERGE_VERDICT_CONVERGENCE_H

#include "ci/converge/verdict/assessment.h"
#include "fuzz/workers/pool.h"

/* Automatic is full on a GPU and small on a CPU. */
typedef enum ug_model_size { UG_SIZE_AUTOMATIC, UG_SIZE_SMALL, UG_SIZE_FULL } ug_model_size;
static const char *const ug_model_size_names[] = {NULL, "small", "full"};

typedef struct ug_convergence {
    ug_pool_options pool;      /* `jobs` is how many runs may go on at once */
    bool jobs_named;           /* by the user */
    const char *const *models; /* as typed */
    int n_models;
    uint32_t dtypes, variants; /* masks */
    bool dtypes_named;         /* by the user: each is then unchecked if no model is judged in it */
    uint64_t seed;
    ug_model_size size;
    bool checkpoints;
    const char *findings, *scratch; /* folders; what is put in the second is removed again */
    /* As each result comes in. Each kind of run counts its own. */
    void (*show)(const json_t *result, int number, int count);
    /* For a run that takes long: its `name`, `variant` and `dtype`, and the `step` that it is at.
     */
    void (*show_step)(const json_t *run);
} ug_convergence;

static inline bool ug_convergence_interrupted(const ug_convergence *convergence)
{
    return convergence->pool.interrupts && *convergence->pool.interrupts;
}

enum { UG_SECONDS_BETWEEN_STEPS_SHOWN = 5 };

/* What show_step() is given. */
json_t *ug_describe_step(const ug_subject *subject, int step);

/* Takes over what ug_assessment_finish() gave. */
void ug_report_add_model(json_t *report, const ug_convergence *convergence, json_t *assessed);

#endif
