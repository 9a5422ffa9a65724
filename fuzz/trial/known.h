/* Known findings, and which failures they account for. */
#ifndef UG_FUZZ_TRIAL_KNOWN_H
#define UG_FUZZ_TRIAL_KNOWN_H

#include "fuzz/case/predicate.h"
#include "fuzz/trial/outcome.h"

/* A finding as the workers know it. */
typedef struct ug_known {
    int op;
    ug_failure failure;
    uint32_t also; /* the symptoms of the findings that were merged into it */
    bool stray;    /* a crash or hang that its case did not cause: it says nothing of other cases */
    bool any_cause; /* of an exception or a crash: its wording may change between releases */
    ug_predicate predicate;
    /* A precision setting's finding accounts for all that is due to the setting in these ops,
     * whatever its predicate says. */
    ug_set ops;
} ug_known;

/* From a finding's JSON. One with no predicate is known around its case. */
bool ug_known_from_json(const json_t *finding, ug_known *known, ug_error *error);

/* The ports of a failure that this finding accounts for. */
ug_set ug_known_explains(const ug_known *known, const ug_case *c, const ug_graph *graph,
                         const ug_failure *failure);

/* Of a finding of non-finite values, with its shrunk case: whether a 16-bit type's range is to
 * blame. A kernel that lacks fp32 cannot show that by passing in it. */
bool ug_known_overflows(const ug_known *known, const ug_case *c);

/* Of a case beyond a finding's predicate: whether both only lose digits in one tensor; or else the
 * finding needs extreme values, and the case has its symptom first in the same tensor, under
 * conditions that differ only in degree. */
bool ug_known_is_kin(const ug_known *known, const ug_case *c, const ug_failure *failure);

/* Whether two findings, each with its shrunk case, differ only in degree: in dtypes, thresholds,
 * or by one being a special case of the other. */
bool ug_known_alike(const ug_known *a, const ug_case *a_case, const ug_known *b,
                    const ug_case *b_case);

#endif
