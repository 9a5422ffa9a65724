/* The baseline's and the candidate's processes, as a model supervisor drives them. */
#ifndef UG_CI_CONVERGE_HF_RUNS_H
#define UG_CI_CONVERGE_HF_RUNS_H

#include "ci/converge/server/server.h"

typedef struct ug_hf_job {
    const ug_server *server;
    const json_t *target; /* what it offers: `fused_loss` and `ops` */
    const char *size;
    int socket; /* of a model supervisor, to the fork server */
} ug_hf_job;

/* Why a subject gets no verdict. */
typedef struct ug_refusal {
    const char *status; /* "skipped" or "error"; null while there is none */
    bool unchecked;     /* it is skipped, and not because the patch said so */
    ug_error error;
} ug_refusal;

typedef struct ug_hf_baseline {
    ug_child child;
    ug_frame plan;                       /* the first weights, and the batches */
    ug_frame answers[1 + UG_RIGHT_RUNS]; /* to the last request: exact, then the right runs */
} ug_hf_baseline;

bool ug_hf_baseline_start(ug_hf_baseline *b, const ug_hf_job *job, const ug_subject *subject,
                          ug_refusal *refusal);
/* `request` is a candidate's "probe" or "run". */
bool ug_hf_baseline_ask(ug_hf_baseline *b, const ug_frame *request, ug_refusal *refusal);
/* One tensor of each answer, and the candidate's if `request` is not null. */
bool ug_hf_baseline_compare(const ug_hf_baseline *b, const ug_frame *request, const char *group,
                            const char *name, ug_comparison *comparison, ug_error *error);
void ug_hf_baseline_end(ug_hf_baseline *b);

typedef struct ug_hf_candidate {
    ug_child child;
    ug_frame message; /* the last one that ug_hf_candidate_next() gave */
    json_t *counts;   /* so far, by kernel: [forward, backward] */
    double timeout;
    bool begun, compiling;
    const ug_hf_job *job;
    const ug_subject *subject;
    double shown; /* when it began, or its step was last shown */

    /* Where it was last heard of. `op` is empty outside a watched call. */
    int step, entries; /* into watched calls, forward or backward */
    char layer[256], op[UG_NAME_SIZE];

    bool failed;
    ug_symptom symptom; /* a crash, a hang or an exception */
    ug_error error;
} ug_hf_candidate;

/* With none of these, a candidate trains and shows its calls at the probed steps. */
typedef struct ug_hf_errand {
    bool between;          /* it shows those at the other steps instead */
    const ug_frame *probe; /* it takes one step, at these weights */
    const char *only;      /* for which it puts in this one op */
    bool every_module;     /* or in which it shows each module's call, changed or not */
    int stop_at;           /* in place of that entry it raises an exception, which shows the call */
} ug_hf_errand;

bool ug_hf_candidate_start(ug_hf_candidate *c, const ug_hf_job *job, const ug_subject *subject,
                           const ug_frame *plan, ug_hf_errand errand, ug_refusal *refusal);
/* Waits for a "call", a "probe" or the finished "run". False after a fault or a refusal. */
bool ug_hf_candidate_next(ug_hf_candidate *c, ug_refusal *refusal);
void ug_hf_candidate_end(ug_hf_candidate *c);

#endif
