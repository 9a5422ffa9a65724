/* The calls that a case's order puts before it. They follow from the case, so none is stored. */
#ifndef UG_FUZZ_CASE_EARLIER_H
#define UG_FUZZ_CASE_EARLIER_H

#include "fuzz/case/capabilities.h"

/* Makes the one of that number, from 0, and gives its plan; or null past the last. */
const ug_plan *ug_earlier_call(const ug_case *c, const ug_op_capabilities *caps, int number,
                               ug_case *earlier);

#endif
