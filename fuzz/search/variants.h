/* What all workers know of a target that compiles or tunes its kernels as it goes. A variant is one
 * compiled form of a kernel, which the target names by a number.
 *
 * Flat and atomic, so that it can lie in shared memory. Starts as {0}. */
#ifndef UG_FUZZ_SEARCH_VARIANTS_H
#define UG_FUZZ_SEARCH_VARIANTS_H

#include "base/random.h"
#include "fuzz/case/case.h"

#include <stdatomic.h>

enum { UG_MAX_COMPILED = 1 << 16, UG_MAX_CONFIGURATIONS = 1024 };

typedef struct ug_op_variants {
    atomic_bool named;         /* it asks before it compiles, so a case can be put off */
    atomic_bool whole;         /* but must not be: a call that is broken off spoils the next */
    atomic_int configurations; /* the most that one of its autotuners has */
    atomic_int tuners;         /* the most that one call has launched */
    atomic_int turn;           /* of those */
    _Atomic int64_t slow_from; /* a size at which it has been too slow to compile; or 0 */
    atomic_bool tried[UG_MAX_CONFIGURATIONS];
    atomic_bool doubted[UG_MAX_CONFIGURATIONS]; /* it was declined before it was ever tried */
} ug_op_variants;

typedef struct ug_variants {
    atomic_int count;
    _Atomic uint64_t compiled[2 * UG_MAX_COMPILED]; /* a hash table */
    ug_op_variants ops[UG_MAX_OPS];
} ug_variants;

/* A variant is never 0. Once compiled, any worker finds it in the target's cache. */
bool ug_variant_is_compiled(const ug_variants *variants, uint64_t variant);
void ug_variant_add(ug_variants *variants, uint64_t variant);

/* Gives a case the op's next configuration: for all of its kernels, or for one, since they are
 * tuned apart and may have to agree. Now and then it tunes. */
void ug_variants_configure(ug_op_variants *op, ug_case *c, ug_random *random);
int ug_configurations_tried(const ug_op_variants *op);

#endif
