/* What a solution's cases come to: its status, its tiers and its findings. */
#ifndef UG_CI_VERIFY_RULING_H
#define UG_CI_VERIFY_RULING_H

#include "base/json.h"
#include "ci/verify/plan.h"
#include "oracle/budget/tier.h"

/* One result of one call, as the judge measured it. Texts point into its JSON. */
typedef struct ug_measured {
    ug_tier tier;
    bool evidence;  /* it could be told from zeros */
    bool zero;      /* its exact value is all zeros */
    bool by_values; /* it is outside the `eager` budgets, and not of the wrong shape or sort */
    double score;   /* then, its worst element's error over its budget */
    const char *symptoms;
} ug_measured;

/* Null gives `fused`, with no evidence. */
ug_measured ug_measured_of(const json_t *json);

/* Why a solution's process gave no results. */
typedef enum ug_mishap {
    UG_MISHAP_EXCEPTION,
    UG_MISHAP_REFUSAL, /* an assertion, or the like */
    UG_MISHAP_BUILD,
    UG_MISHAP_CRASH,
    UG_MISHAP_HANG,
    UG_MISHAP_UNABLE,    /* this machine cannot run it, which is no fault of its own */
    UG_MISHAP_UNTRAINED, /* it cannot be given the case's parameters, which is none either */
    UG_MISHAPS
} ug_mishap;
extern const char *const ug_mishap_names[UG_MISHAPS];

/* The case that the next calls are about. */
typedef struct ug_ruled_case {
    ug_case_group group;
    const json_t *json; /* null while the solution loads */
    const char *arguments;
    bool resized, trained, optional;
} ug_ruled_case;

typedef struct ug_solution_ruling {
    const char *path;
    ug_ruled_case now;
    int tiers[UG_CASE_GROUPS]; /* the worst that had evidence, or -1 */
    int reference_tier;        /* as it is shipped, if that had to be asked; or -1 */
    int cases, failed, declined, undecided, pieces;
    bool is_over; /* more cases could not change its tier, or cannot be run */
    bool unbuilt, unable;
    bool reuses; /* an earlier result's memory, which fails it but is in no group's tier */
    struct {
        bool declined, judged;
    } resized, trained; /* whether any such case was */
    /* `refusal` is of other values at the example's sizes, which leaves it undecided. */
    char declined_reason[512], doubt[1024], refusal[1024];
    json_t *outputs, *kernels, *findings;
} ug_solution_ruling;

ug_solution_ruling ug_solution_ruling_begin(const char *path);

/* Each gives whether the case is settled. If not, the step's next attempt should be made. */
bool ug_rule_on_mishap(ug_solution_ruling *ruling, ug_mishap mishap, const char *message);
/* The case could not be made or judged. */
bool ug_rule_on_doubt(ug_solution_ruling *ruling, const char *why);

/* Gives the judge's `outputs` for the reference as it is shipped, on the present case or else on
 * the base example; or null. They stay the caller's. */
typedef const json_t *ug_shipped_outputs(void *context, bool on_example);

/* `call` is the answer of the solution's process, and `measured` the judge's. */
void ug_rule_on_results(ug_solution_ruling *ruling, const json_t *call, const json_t *measured,
                        ug_shipped_outputs *shipped, void *context);

/* Frees the ruling, and gives {"result", "findings"}. */
json_t *ug_solution_ruling_end(ug_solution_ruling *ruling, const char *dtype, double seconds);
/* The same for a solution that did not get its turn. */
json_t *ug_solution_unjudged(const char *path, const char *dtype, const char *why);

#endif
