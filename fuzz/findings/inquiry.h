/* A failure on its way to being a finding: the experiments that are made on it. */
#ifndef UG_FUZZ_FINDINGS_INQUIRY_H
#define UG_FUZZ_FINDINGS_INQUIRY_H

#include "fuzz/findings/probe.h"

typedef struct ug_inquiry {
    ug_prober prober;
    int slot;                  /* of the worker that found it */
    const ug_put_off *put_off; /* the last of its op in that worker */
    ug_case shrunk, smallest;  /* with recipes, and with values for people */
    ug_known known;
    json_t *changes;
    bool flaky;
    bool needs_past;              /* it fails in its worker, and in no order in a new process */
    bool confirmed;               /* it failed again, and so could be shrunk */
    bool cut_short;               /* the run ended before its predicate had been learnt */
    ug_outcome outcome;           /* the last that showed it */
    ug_observations observations; /* since it was shrunk */
    ug_agreement agreement;
} ug_inquiry;

void ug_inquiry_free(ug_inquiry *q);

/* Whether it fails again. If not at once, it is flaky, and each probe gets more attempts. */
ug_answer ug_inquiry_confirm(ug_inquiry *q);
/* Whether the order of calls is what makes it fail. The inquiry then goes on in new processes. */
bool ug_inquiry_blame_order(ug_inquiry *q);
/* Shrinks it, and learns its predicate. */
void ug_inquiry_reduce(ug_inquiry *q);
/* Changes one thing at a time about its case, as the first step of that. */
void ug_inquiry_learn(ug_inquiry *q, const ug_case *c);
/* Tests a predicate on fresh cases, unless they would say nothing or cost too much, and corrects
 * it.
 */
ug_agreement ug_inquiry_test(ug_inquiry *q, ug_predicate *predicate, ug_leeway leeway);
/* The hints of the finding that it has become part of, whose predicate has that agreement. */
ug_hints ug_inquiry_survey(ug_inquiry *q, const ug_known *known, ug_agreement agreement);

/* Makes `smallest` from `shrunk`, and gives all that there is to say about it. */
json_t *ug_inquiry_conclude(ug_inquiry *q);
/* Runs a case once more for its evidence; without it, the last outcome that showed it serves. */
json_t *ug_inquiry_describe(ug_inquiry *q, const ug_case *c);

#endif
