/* What came of running one case. Flat, so that a worker can send it. */
#ifndef UG_FUZZ_TRIAL_OUTCOME_H
#define UG_FUZZ_TRIAL_OUTCOME_H

#include "fuzz/trial/footprint.h"

#include <ulpgate/target.h>

/* The ways to fail, gravest first. */
typedef enum ug_symptom {
    /* Of the whole call. */
    UG_CRASH,
    UG_HANG,
    UG_EXCEPTION,
    UG_OUT_OF_BOUNDS,
    /* Of the tensors that it was given. */
    UG_OVERWRITTEN,
    /* Of its results. */
    UG_MISSHAPEN,
    UG_MISSING,
    UG_UNWRITTEN,
    UG_WRONG_VALUES,
    UG_NON_FINITE,
    UG_LOSSY_VALUES,
    UG_SYMPTOMS
} ug_symptom;

/* One of a target's precision_settings(). */
typedef struct ug_precision_setting {
    char name[96], value[32], line[160];
} ug_precision_setting;

/* What the target's autotuners did in a trial. */
typedef struct ug_tuned {
    int kernels, most; /* that had a choice; and the most choices of one that took the case's */
    int instead;       /* 1 + the one that a kernel took because the case's did not fit; or 0 */
    char lines[UG_MESSAGE_SIZE]; /* for each, its name, a space, and its configuration */
} ug_tuned;

typedef struct ug_result_outcome {
    ug_verdict verdict;
    ug_dtype dtype; /* that it came in */
    ug_footprint footprint;
} ug_result_outcome;

typedef struct ug_outcome {
    bool declined;
    bool no_case;    /* and not by the kernel: its reference does not take these inputs */
    bool unjudged;   /* nor by the kernel: its reference takes them, and cannot be judged by */
    bool put_off;    /* and by us, since it would have compiled */
    bool unstable;   /* a repeat gave other bits */
    ug_set judged;   /* the results that have a verdict */
    ug_set measured; /* the failing results that have a footprint */

    uint32_t shown; /* the symptoms that it has, as a mask */
    /* For those, the tensors or results that show it; 0 stands for the whole call. */
    ug_set ports[UG_SYMPTOMS];
    uint32_t cause;               /* tells exceptions and crashes apart */
    char reason[UG_MESSAGE_SIZE]; /* for declining */
    char messages[UG_SYMPTOMS][UG_MESSAGE_SIZE];
    /* That its wrong, lossy and non-finite values are due to; with no name if none is. */
    ug_precision_setting setting;
    ug_tuned tuned;
    int variants;    /* that it compiled */
    bool broken_off; /* an earlier call of the op in this process was, to put its case off */
    char history[8]; /* of a failure: the file that has the trials before it; or empty */
    int64_t trials_before;
    ug_result_outcome results[UG_MAX_TENSORS];
} ug_outcome;

/* The leading bytes of the structure that are in use. */
size_t ug_outcome_size(const ug_outcome *outcome);
void ug_outcome_copy(ug_outcome *to, const ug_outcome *from);

static inline bool ug_outcome_has(const ug_outcome *outcome, ug_symptom symptom)
{
    return UG_HAS(outcome->shown, symptom);
}

static inline ug_set ug_outcome_ports(const ug_outcome *outcome, ug_symptom symptom)
{
    return ug_outcome_has(outcome, symptom) ? outcome->ports[symptom] : UG_NONE;
}

/* One way in which a case fails. */
typedef struct ug_failure {
    ug_symptom symptom;
    ug_set ports;   /* as in ug_outcome */
    uint32_t cause; /* of values: 0, or the digest of the precision setting that they are due to */
} ug_failure;

/* Never 0. */
uint32_t ug_precision_digest(const char *name);

static inline bool ug_failure_is_of_setting(const ug_failure *failure)
{
    return failure->symptom >= UG_WRONG_VALUES && failure->cause;
}

void ug_outcome_clear(ug_outcome *outcome);
/* Records a symptom. The first message of each symptom stays. */
UG_PRINTF(4)
void ug_outcome_add(ug_outcome *outcome, ug_symptom symptom, int port, const char *format, ...);
/* Leaves a symptom only those of its ports. */
void ug_outcome_narrow(ug_outcome *outcome, ug_symptom symptom, ug_set ports);
/* A hash of a message's first line, less the numbers in it; and setting `cause` to that. */
uint32_t ug_message_cause(const char *message);
void ug_outcome_blame(ug_outcome *outcome, const char *message);

void ug_outcome_add_unwritten(ug_outcome *outcome, int result, const char *name, int64_t count,
                              int64_t elements);
void ug_outcome_add_missing(ug_outcome *outcome, const ug_graph *graph, int result);
/* Of one that is `lossy` or `wrong`. */
ug_symptom ug_verdict_symptom(const ug_verdict *verdict);

/* Takes the verdicts of `results`, and adds the symptoms that they show. */
void ug_outcome_read_verdicts(ug_outcome *outcome, const ug_graph *graph, const ug_tensor *got,
                              const ug_verdict *verdicts, ug_set results);

bool ug_outcome_failed(const ug_outcome *outcome);
/* Whether any of those results was judged sharply enough for a fault to have shown. */
bool ug_outcome_is_sharp(const ug_outcome *outcome, ug_set results);
/* The failure of that symptom; it has no ports if the outcome lacks that. */
ug_failure ug_outcome_failure(const ug_outcome *outcome, ug_symptom symptom);
/* The same, less the gradients that a failed output accounts for: they are made from it. */
ug_failure ug_outcome_primary_failure(const ug_outcome *outcome, ug_symptom symptom,
                                      const ug_graph *graph);
/* Of an outcome that has failed. */
ug_failure ug_outcome_gravest(const ug_outcome *outcome);
/* Whether one symptom of a result can be another in a milder or luckier case: poison, once read,
 * makes numbers wrong; and a wrong number is at times an infinite one, or only a lossy one. */
bool ug_symptom_includes(ug_symptom symptom, ug_symptom other);
/* The ports of `failure` that show it again; for a lossy one, that or worse. */
ug_set ug_outcome_shows(const ug_outcome *outcome, const ug_failure *failure);

/* A finding's kind in reports: "value", "non_finite", "crash" and so on. */
const char *ug_failure_kind(const ug_failure *failure);
ug_tier ug_failure_tier(const ug_failure *failure);
/* The name of one of its ports; null for a symptom of the whole call. */
const char *ug_failure_port_name(const ug_failure *failure, const ug_graph *graph, int port);

#endif
