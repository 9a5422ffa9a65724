/* Draws cases that try what has not been tried together yet.
 *
 * Each aspect of a case has a few levels: a layout, an option's value, "at least 17 rows". Most
 * bugs need one or two of them. The guide remembers which pairs have run, and redraws each aspect
 * of a new case a few times to bring in most new pairs. That takes microseconds, and no kernel
 * call. When few pairs are left, it forgets them all and begins another round. */
#ifndef UG_FUZZ_SEARCH_GUIDE_H
#define UG_FUZZ_SEARCH_GUIDE_H

#include "fuzz/search/mutate.h"

#include <stdatomic.h>

typedef struct ug_guide ug_guide;

/* Memory in which workers keep one record of each op, so that none seeks what another has tried.
 * They write to it with no lock: at worst a pair is tried twice. Starts as {0}. */
typedef struct ug_guide_store {
    _Atomic uint32_t starts[UG_MAX_OPS], used; /* 1 + a place in `words`, or 0 */
    uint64_t words[8 << 20];
} ug_guide_store;

/* For one op. `store` may be null. Null for want of memory. */
ug_guide *ug_guide_new(int op, const ug_op_capabilities *caps, ug_guide_store *store);
void ug_guide_free(ug_guide *guide);

/* Leaves the case to be settled. It may still cost a little too much. */
void ug_guide_draw(ug_guide *guide, ug_case *c, ug_affordable *affordable, ug_random *random);
/* Does the same for the values of a case, and changes nothing that a kernel is compiled for. */
void ug_guide_improve_values(const ug_guide *guide, ug_case *c, ug_random *random);
/* Any case that has run. It was `wasted` if it was declined or failed: levels that keep doing that
 * are drawn less, since a fault hides others. */
void ug_guide_note(ug_guide *guide, const ug_case *c, bool wasted);
int64_t ug_guide_cases(const ug_guide *guide);

#endif
