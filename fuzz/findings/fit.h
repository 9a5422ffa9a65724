/* Corrects a predicate by what was observed, with no further trial. */
#ifndef UG_FUZZ_FINDINGS_FIT_H
#define UG_FUZZ_FINDINGS_FIT_H

#include "fuzz/findings/conditions.h"

/* A condition that leaves out failing cases is loosened, replaced or dropped, unless that lets in
 * many that pass: those failures may have another cause. With `may_narrow`, one is added where it
 * leaves out many that pass. No failing case that was inside is ever left out. Says whether the
 * predicate has changed. */
bool ug_fit_predicate(ug_predicate *predicate, const ug_observations *observations,
                      bool may_narrow);

#endif
