/* Cases for the kernels that this process has compiled: hundreds for the price of one more variant.
 *
 * Each starts from a case that compiled something, the least visited first. It gets new values, and
 * mostly one more change: of a size, a layout, an option, the dtype or the gradients. Which changes
 * make an op compile again is learnt from trying them. A process has one such record. */
#ifndef UG_FUZZ_SEARCH_REVISIT_H
#define UG_FUZZ_SEARCH_REVISIT_H

#include "fuzz/search/mutate.h"

/* A case that has compiled or loaded a kernel, and was not declined. */
void ug_revisit_add(const ug_case *c);

/* Starts from a case of the one of those ops that has `spent` least. False if there is none. */
bool ug_revisit_choose(ug_case *c, ug_set ops, const double *spent, ug_random *random);
/* Changes it, and leaves it to be settled. With `may_miss`, a case that would compile is only put
 * off, so changes that sometimes do are still worth trying. */
void ug_revisit_change(ug_case *c, const ug_op_capabilities *caps, bool may_miss,
                       ug_random *random);
/* What came of the last one. A failure says little more about its variant, and one that always
 * fails is given up. */
void ug_revisit_note(const ug_case *c, bool compiles, bool failed);

#endif
